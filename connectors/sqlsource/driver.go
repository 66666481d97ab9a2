package sqlsource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// Driver is one server. It only reads, serves several goroutines at once, and classes its errors as its sink does.
type Driver interface {
	Dialect() Dialect
	Ping(ctx context.Context) error
	// List names the tables of the URL's database, and of the server's others too if everywhere is set.
	List(ctx context.Context, everywhere bool) ([]Entry, error)
	// Describe reads a table or view. alone leaves out the rows of tables that inherit from it.
	Describe(ctx context.Context, schema, name string, alone bool) (*Table, error)
	// Probe describes a query's result.
	Probe(ctx context.Context, query string) ([]Column, error)
	// Each streams a result that has these columns. A cell is Null, a number or the server's own text,
	// and lasts only for the call. An error from row ends the query at once, and is returned.
	Each(ctx context.Context, query string, columns []Column, row func([]connectors.Value) error) error
	Close() error
}

// Dialect is how a server's conditions are spelled.
type Dialect struct {
	Quote sqlsink.Quoter
	// IsNull follows an expression.
	IsNull string
	// ComparesRows says that (a, b) > (1, 2) uses an index.
	ComparesRows bool
}

// Entry is a table in a server's list.
type Entry struct {
	Database, Schema, Table string
	// Derived says that its rows are other tables', as a view's are.
	Derived bool
	// Foreign says that it is not in the URL's database.
	Foreign bool
	// PartOf names the partitioned table whose rows include this one's.
	PartOf string
}

// Table is a table, view or query as its server describes it.
type Table struct {
	Database, Schema, Name string
	// From names it in a SELECT.
	From    string
	Columns []Column
	Key     []string
	// Indexed are the columns that lead an index.
	Indexed []string
	// Rows and Size are the server's estimates.
	Rows, Size int64
	Notes      []string
}

// Column is a column, with the way to read and to compare its values.
type Column struct {
	connectors.Column
	// Spell turns a cell that is not null from what Each gives into what a Speller takes. Nil leaves it.
	Spell func(*connectors.Value) *connectors.RowError
	// Garbled, if set, is a condition on %[1]s that holds where the server cannot send the value unchanged.
	Garbled string
	// Pick, if set, is an expression of %s that gives a value as Literal needs it.
	Pick string
	// Literal spells such a value so that the server finds it equal. It is nil if the type has no order.
	Literal func(picked string) string
}

// Find returns the column that a user's name stands for, in any letter case or in quotes, or nil.
func (t *Table) Find(name string) *Column {
	name = strings.TrimSpace(name)
	_, bare := sqlsink.SplitName(name)
	for _, same := range []func(Column) bool{
		func(c Column) bool { return c.Name == name },
		func(c Column) bool { return c.Name == bare && len(name) == len(bare)+2 },
		func(c Column) bool { return strings.EqualFold(c.Name, name) },
	} {
		if at := slices.IndexFunc(t.Columns, same); at >= 0 {
			return &t.Columns[at]
		}
	}
	return nil
}

// Source gives the table as a scan of all its columns does.
func (t *Table) Source() *connectors.SourceTable {
	table := &connectors.SourceTable{Database: t.Database, Schema: t.Schema, Table: t.Name, Key: t.Key}
	for _, column := range t.dataColumns() {
		table.Columns = append(table.Columns, column.Column)
	}
	return table
}

// Plain returns a sink's description of a column without the rules that are only for writing it.
func Plain(c connectors.Column) Column {
	return Column{Column: connectors.Column{Name: c.Name, Type: c.Type, Native: c.Native, NotNull: c.NotNull}}
}

// As returns a Spell that only says what the server's text is.
func As(kind connectors.Kind) func(*connectors.Value) *connectors.RowError {
	return func(v *connectors.Value) *connectors.RowError {
		v.Kind = kind
		return nil
	}
}

var instant = connectors.Column{Type: connectors.Type{Kind: connectors.Timestamp, Scale: 9}}

// Instant makes a Timestamp of a time's text. One outside the calendar stays text, for the sink to judge.
func Instant(v *connectors.Value, how *connectors.Reading) {
	text := *v
	if instant.Convert(v, how) != nil {
		*v = text
	}
}

// shard is the servers that hold one part of the data.
type shard struct {
	Shard
	// label tells its tables from other shards', and has no secret in it.
	label string
	// server is its tables' Server.
	server  string
	servers []Driver
	current atomic.Int32
}

// reach returns a server that answers. It keeps to the last that did, as another may lag behind it.
func (s *shard) reach(ctx context.Context) (Driver, int, error) {
	var failures []error
	first := int(s.current.Load())
	for i := range s.servers {
		at := (first + i) % len(s.servers)
		err := s.servers[at].Ping(ctx)
		if err == nil {
			s.current.Store(int32(at))
			return s.servers[at], at, nil
		} else if len(s.servers) > 1 {
			err = fmt.Errorf("%s: %w", place(s.URLs()[at]), err)
		}
		failures = append(failures, err)
	}
	err := errors.Join(failures...)
	if slices.ContainsFunc(failures, func(err error) bool { return !connectors.IsTargetFault(err) }) {
		err = errors.New(err.Error()) // one of them may come back
	}
	return nil, 0, err
}

// blame says what was being read. What a sink would take for a bad row or a table to create is a source's fault.
func blame(what string, err error) error {
	if err == nil {
		return nil
	}
	err = fmt.Errorf("reading %s: %w", what, err)
	if _, refused := errors.AsType[*connectors.RowError](err); refused || errors.Is(err, connectors.ErrNoTable) {
		return connectors.TargetFault(errors.New(err.Error()))
	}
	return err
}
