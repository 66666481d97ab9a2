package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/baselog"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// Validate checks what needs no file.
func (s *Settings) Validate() error {
	if len(s.Session) > 0 {
		return errors.New("session: SQLite takes no SET")
	}
	return s.Merge.CheckSQL(&s.Settings)
}

// engine is a baselog.Engine.
type engine struct {
	baselog.Relational
	file *database
}

func newEngine(d *database) engine { return engine{baselog.NewRelational(d, quote.Name), d} }

func (e engine) Exec(ctx context.Context, statement string) error {
	_, err := e.file.Exec(ctx, statement)
	return err
}

func (e engine) ViewText(ctx context.Context, name string) (string, error) {
	if err := e.file.open(); err != nil {
		return "", err
	}
	found, err := e.file.Query(ctx, "SELECT iif(type = 'view', sql, '') AS text FROM sqlite_schema WHERE type <> 'trigger' AND name = ? COLLATE NOCASE", name)
	if len(found) == 0 {
		return "", cmp.Or(err, sqlsink.NoTable(name))
	}
	return found[0]["text"], err
}

func (engine) Detach(_ context.Context, view string) (before, after []string, err error) {
	return []string{"DROP VIEW " + quote.Name(view)}, nil, nil
}

// Exclusively needs no lock of its own: a transaction here locks out every other writer.
func (e engine) Exclusively(ctx context.Context, _ string, work func() error) error {
	if err := e.file.createFile(ctx); err != nil {
		return err
	}
	return e.file.Transact(ctx, work)
}

func (engine) Sibling(name, suffix string) (string, error) { return name + suffix, nil }

func (engine) CheckColumn(name string) error {
	if name == "" || strings.Contains(name, "\x00") {
		return fmt.Errorf("%s cannot be a column's name", connectors.Quote(name))
	}
	return nil
}

func (engine) TypeOf(column connectors.Column) string {
	if column.Type.Kind == connectors.Any {
		return "" // any name would convert values
	}
	return cmp.Or(column.Native, nativeType(column.Type))
}

func (engine) MaxColumns() int      { return 500 }
func (engine) SequenceType() string { return "TEXT" }
func (engine) Position() string     { return "INSTR" }

func (engine) Pick(_ connectors.Column, value, condition string) string {
	return fmt.Sprintf("MAX(%s) FILTER (WHERE %s)", value, condition)
}

func (e engine) Create(table baselog.Partitioned, columns []string, indexes [][]string) []string {
	name := quote.Name(table.Name)
	statements := []string{fmt.Sprintf("CREATE TABLE %s ( %s %s, %s TEXT NOT NULL)", name, ownerComment, strings.Join(columns, ", "), quote.Name(table.By))}
	for i, index := range indexes {
		statements = append(statements, fmt.Sprintf("CREATE INDEX %s ON %s (%s)", quote.Name(fmt.Sprint(table.Name, "_index", i+1)), name, e.QuoteAll(index)))
	}
	return statements
}

func (engine) ReplaceView(name, query string) []string {
	return []string{"DROP VIEW IF EXISTS " + quote.Name(name), "CREATE VIEW " + quote.Name(name) + " AS\n" + query}
}
