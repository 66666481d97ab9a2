package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

const tableQuery = `SELECT c.oid, c.relkind::text, c.relpersistence = 'u',
  coalesce(obj_description(c.oid, 'pg_class'), ''),
  current_setting('server_version_num')::int,
  c.relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal),
  EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND (confrelid = c.oid OR condeferrable AND contype <> 'f')),
  EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND c.oid IN (conrelid, confrelid)),
  NOT (c.relhastriggers OR c.relrowsecurity OR c.relhassubclass OR c.relispartition OR c.relkind = 'p'),
  c.relchecks > 0 OR current_setting('server_encoding') <> 'UTF8',
  ARRAY(SELECT confrelid::regclass::text FROM pg_constraint WHERE contype = 'f' AND conrelid = c.oid)
FROM pg_class c WHERE c.oid = to_regclass($1)`

// Hologres is PostgreSQL 11, which has neither generated columns nor inexact collations.
const (
	columnQuery = `SELECT attnum, attname::text, atttypid, atttypmod, format_type(atttypid, atttypmod),
  attnotnull, atthasdef, attidentity::text, %s
FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`
	since12  = `attgenerated <> '', EXISTS (SELECT FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic)`
	before12 = `false, false`
)

const indexQuery = `SELECT indkey::text, indnkeyatts, indisunique, indisexclusion, indisprimary,
  indimmediate AND indisvalid AND indpred IS NULL AND indexprs IS NULL
FROM pg_index WHERE indrelid = $1 ORDER BY indexrelid`

func (s *server) Inspect(ctx context.Context, name string) (schema *sqlsink.Schema, err error) {
	// The server would find a table by the cut name, which two long ones can share.
	if _, bare := sqlsink.SplitName(name); checkName(bare) != nil {
		return nil, connectors.TargetFault(errors.New(checkName(bare).Error()))
	}
	err = s.use(ctx, sqlsink.ConnectTimeout+sqlsink.LockTimeout, func(ctx context.Context) error {
		schema, err = s.inspect(ctx, name)
		return err
	})
	return schema, err
}

func (s *server) inspect(ctx context.Context, name string) (*sqlsink.Schema, error) {
	var (
		oid                        uint32
		kind, comment              string
		version                    int
		unlogged, triggers, strict bool
	)
	t := &table{server: s, types: map[string]*columnType{}}
	schema := &sqlsink.Schema{Table: connectors.Table{TimeDigits: 6, Moves: !s.hologres, Concurrent: true}, Runner: t, Atomic: !s.hologres}
	err := s.conn.QueryRow(ctx, tableQuery, quote.Table(name)).
		Scan(&oid, &kind, &unlogged, &comment, &version, &triggers, &schema.LateChecks, &schema.Linked, &schema.Unwatched, &strict, &schema.References)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil, sqlsink.NoTable(name)
	case err != nil:
		return nil, err
	case kind != "r" && kind != "p":
		return nil, connectors.TargetFault(fmt.Errorf("%s is not a table", connectors.Quote(name)))
	case unlogged:
		schema.Notes = append(schema.Notes, "the table is unlogged, so a crash of the server empties it")
	}
	schema.Owned, schema.Entangled, schema.Predictable = comment == sqlsink.OwnerMark, triggers || schema.LateChecks, schema.Unwatched && !strict
	schema.Linked = schema.Linked || triggers
	numbers, err := t.inspectColumns(ctx, oid, version, schema)
	if err != nil {
		return nil, err
	}
	return schema, t.inspectIndexes(ctx, oid, numbers, schema)
}

func (s *server) Referrers(ctx context.Context, table string) (names []string, err error) {
	if s.hologres {
		return nil, nil // it has no foreign keys
	}
	err = s.use(ctx, sqlsink.ConnectTimeout+sqlsink.LockTimeout, func(ctx context.Context) error {
		return s.conn.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT conrelid::regclass::text FROM pg_constraint
WHERE contype = 'f' AND confrelid = to_regclass($1) AND conparentid = 0 ORDER BY 1)`, quote.Table(table)).Scan(&names)
	})
	return names, err
}

// inspectColumns returns the server's number for each column.
func (t *table) inspectColumns(ctx context.Context, oid uint32, version int, schema *sqlsink.Schema) ([]int, error) {
	type attribute struct {
		Number                         int
		Name                           string
		Type                           uint32
		Modifier                       int
		Native                         string
		NotNull, HasDefault            bool
		Identity                       string
		Generated, HasInexactCollation bool
	}
	recent := since12
	if version < 120000 {
		recent = before12
	}
	rows, _ := t.conn.Query(ctx, fmt.Sprintf(columnQuery, recent), oid) // CollectRows returns its error
	attributes, err := pgx.CollectRows(rows, pgx.RowToStructByPos[attribute])
	if err != nil {
		return nil, err
	}
	var numbers []int
	catalog := map[uint32]catalogType{}
	for at, a := range attributes {
		kind, err := t.describeType(ctx, catalog, a.Type, a.Modifier)
		if err != nil {
			return nil, err
		}
		column := kind.Column
		column.Name, column.Native, column.Generated = a.Name, a.Native, a.Generated
		column.NotNull = column.NotNull || a.NotNull
		column.HasDefault = column.HasDefault || a.HasDefault || a.Identity != ""
		if a.Identity == "a" {
			schema.Identity, t.overrides = append(schema.Identity, at), true
		}
		if kind.loose || a.HasInexactCollation {
			schema.Loose = append(schema.Loose, at)
		}
		if kind.loose && (kind.parsed || column.Type.Kind == connectors.JSON) || a.HasInexactCollation {
			schema.Opaque = append(schema.Opaque, at)
		}
		schema.Predictable = schema.Predictable && !kind.parsed && !a.Generated
		schema.Columns, numbers, t.types[a.Name] = append(schema.Columns, column), append(numbers, a.Number), kind
	}
	return numbers, nil
}

func (t *table) inspectIndexes(ctx context.Context, oid uint32, numbers []int, schema *sqlsink.Schema) error {
	var (
		list                              string
		keyCount                          int
		unique, exclusion, primary, plain bool
	)
	rows, _ := t.conn.Query(ctx, indexQuery, oid) // ForEachRow returns its error
	_, err := pgx.ForEachRow(rows, []any{&list, &keyCount, &unique, &exclusion, &primary, &plain}, func() error {
		index := sqlsink.Index{Primary: primary}
		for i, field := range strings.Fields(list) {
			number, _ := strconv.Atoi(field)
			at := slices.Index(numbers, number)
			if !plain || at < 0 || (!primary || i >= keyCount) && mayOutgrowIndex(schema.Columns[at].Type) {
				schema.Predictable = false
			}
			if plain && unique && at >= 0 && i < keyCount {
				index.Columns = append(index.Columns, at)
			}
		}
		if unique || exclusion {
			schema.Unique = append(schema.Unique, index)
		}
		return nil
	})
	return err
}

// mayOutgrowIndex reports whether values can near the 2,704 bytes of an index entry.
func mayOutgrowIndex(t connectors.Type) bool {
	switch t.Kind {
	case connectors.Text, connectors.Bytes, connectors.JSON:
		return t.Length == 0 || t.Length > 255
	default:
		return t.Kind == connectors.Decimal && t.Precision == 0
	}
}
