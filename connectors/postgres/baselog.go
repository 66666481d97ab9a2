package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/baselog"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

const mergeTimeout = 24 * time.Hour

// engine is a baselog.Engine.
type engine struct {
	baselog.Relational
	server *server
}

func newEngine(s *server) engine { return engine{baselog.NewRelational(s, quote.Table), s} }

func (e engine) Exec(ctx context.Context, statement string) error {
	return e.server.use(ctx, mergeTimeout, func(ctx context.Context) error { return e.server.conn.PgConn().Exec(ctx, statement).Close() })
}

func (e engine) ViewText(ctx context.Context, name string) (text string, err error) {
	err = e.server.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context) error {
		return e.server.conn.QueryRow(ctx, "SELECT coalesce(pg_get_viewdef(oid), '') FROM pg_class WHERE oid = to_regclass($1)", quote.Table(name)).Scan(&text)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		err = sqlsink.NoTable(name)
	}
	return text, err
}

// Detach gives the view its grants back, which would go with it.
func (e engine) Detach(ctx context.Context, view string) (before, after []string, err error) {
	after, err = e.Values(ctx, `SELECT format('GRANT %s ON %s TO %s%s', privilege_type, oid::regclass,
		CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
		FROM pg_class, aclexplode(relacl) WHERE grantee <> relowner AND oid = to_regclass(`+literal(quote.Table(view))+`)`)
	return []string{"DROP VIEW " + quote.Table(view)}, after, err
}

func (e engine) Exclusively(ctx context.Context, name string, work func() error) error {
	return e.server.Transact(ctx, func() error {
		// The schema is left out, since one table can be named with it and without.
		_, bare := sqlsink.SplitName(name)
		// The server ends the session of a node that freezes here, which would hold up every merge and reader.
		if err := e.Exec(ctx, fmt.Sprintf("SET LOCAL idle_in_transaction_session_timeout = %d; SELECT pg_advisory_xact_lock(%d)",
			sqlsink.SilenceTimeout.Milliseconds(), crc32.ChecksumIEEE([]byte("sinkhub base-log "+bare)))); err != nil {
			return fmt.Errorf("waiting for another merge of %s: %w", connectors.Quote(name), err)
		}
		return work()
	})
}

func (engine) Sibling(name, suffix string) (string, error) {
	schema, bare := sqlsink.SplitName(name)
	if err := checkName(bare + suffix); err != nil {
		return "", errors.New(err.Error())
	}
	if strings.ContainsAny(name, "\"`") {
		return strings.TrimPrefix(`"`+schema+`"."`+bare+suffix+`"`, `"".`), nil
	}
	return name + suffix, nil
}

func (engine) CheckColumn(name string) error {
	if name == "" || strings.Contains(name, "\x00") {
		return fmt.Errorf("%s cannot be a column's name", connectors.Quote(name))
	} else if err := checkName(name); err != nil {
		return errors.New(err.Error())
	}
	return nil
}

func (e engine) TypeOf(column connectors.Column) string {
	return cmp.Or(column.Native, e.server.nativeType(column.Type))
}

// MaxColumns lets any row of Base fit a page, in which a value or a sequence takes up to 24 bytes.
func (engine) MaxColumns() int { return 150 }

func (engine) SequenceType() string { return `text COLLATE "C"` }
func (engine) Position() string     { return "STRPOS" }

// Pick goes through an array because booleans, JSON and bytes have no MAX. An array would not nest, so goes through text.
func (engine) Pick(column connectors.Column, value, condition string) string {
	if strings.HasSuffix(column.Native, "[]") {
		return fmt.Sprintf("(MAX(%s::text) FILTER (WHERE %s))::%s", value, condition, column.Native)
	}
	return fmt.Sprintf("(ARRAY_AGG(%s) FILTER (WHERE %s))[1]::%s", value, condition, column.Native)
}

func (e engine) Create(table baselog.Partitioned, columns []string, indexes [][]string) []string {
	name := quote.Table(table.Name)
	statements := []string{
		fmt.Sprintf("CREATE TABLE %s (%s, %s %s NOT NULL)", name, strings.Join(columns, ", "), quote.Name(table.By), e.SequenceType()),
		"COMMENT ON TABLE " + name + " IS '" + sqlsink.OwnerMark + "'",
	}
	for _, index := range indexes {
		statements = append(statements, "CREATE INDEX ON "+name+" ("+e.QuoteAll(index)+")")
	}
	return statements
}

// Fill also tells the planner of the new partition, which it would otherwise take for empty.
func (e engine) Fill(table baselog.Partitioned, partition string, columns []string, values, from string) []string {
	return append(e.Relational.Fill(table, partition, columns, values, from), "ANALYZE "+quote.Table(table.Name))
}

func (engine) ReplaceView(name, query string) []string {
	return []string{"CREATE OR REPLACE VIEW " + quote.Table(name) + " AS\n" + query}
}
