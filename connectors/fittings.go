package connectors

import (
	"context"
	"math/big"
)

// Fittings are what a SQL table has beside its columns and rows, which a copy does not carry.
type Fittings struct {
	// Family is the kind of server in whose SQL the expressions are.
	Family      string
	Counters    []Counter
	Defaults    []Default
	Indexes     []Index
	ForeignKeys []ForeignKey
	// Checks are expressions, and Triggers names.
	Checks, Triggers []string
}

// Counter is a sequence or an AUTO_INCREMENT that fills a column.
type Counter struct {
	Column string
	// Next is the value that it would give now, and Step what it adds.
	Next *big.Int
	Step int64
	// Sequence names it, if it is one, as a statement would.
	Sequence string
}

// Default is the expression that fills a column which an insert leaves out, or that always computes it.
type Default struct {
	Column, Expression string
	Generated          bool
	// OnUpdate says that each update also sets the column to the time.
	OnUpdate bool
	// Type is the column's, in its server's SQL. Undelivered says that the source's rows come without the column.
	Type        string
	Undelivered bool
}

// Index has Columns if it is a plain one on whole columns. Definition is its server's own text.
type Index struct {
	Name       string
	Columns    []string
	Unique     bool
	Definition string
}

// ForeignKey refers to the columns To of a table. Actions are its ON DELETE and ON UPDATE clauses.
type ForeignKey struct {
	Columns, To []string
	Table       SourceTable
	Actions     string
}

// Fitted is a Scanner that can tell of its tables' fittings.
type Fitted interface {
	// Fittings has, by SourceTable.Name, those of each selected table. A table in several shards has one for each.
	Fittings(ctx context.Context) (map[string][]*Fittings, error)
}

// Successor is a sink whose tables an application can take over from the source's.
type Successor interface {
	// HasRows gives an error that wraps ErrNoTable for a table that is not there.
	HasRows(ctx context.Context, table string) (bool, error)
	// Succeed moves each of a table's counters past the source's and past the column's largest value, and never
	// back. A table that the hub made gets those that it lacks. The fittings are in the target's names.
	Succeed(ctx context.Context, table string, source *Fittings) (Succession, error)
}

// Succession is what was done to a table, and what is left to do.
type Succession struct {
	Set     []CounterSet
	Lacking []Lack
}

// CounterSet is a counter as it was left. Made says that the column had none.
type CounterSet struct {
	Table  string `json:"table"`
	Column string `json:"column"`
	Next   string `json:"next"`
	Made   bool   `json:"made,omitempty"`
}

// Lack is something that the source's table has and the target's does not.
type Lack struct {
	Table string `json:"table"`
	What  string `json:"what"`
	// Statement makes it, if it can be spelled for the target.
	Statement string `json:"statement,omitempty"`
	// Counter says that it is one, without which an application's inserts fail.
	Counter bool `json:"counter,omitempty"`
	// Values says that it is a generated column, whose values the target has neither been given nor computes.
	Values bool `json:"values,omitempty"`
}
