package baselog

import (
	"context"

	"github.com/sinkhub/sinkhub/connectors"
)

// Engine is a database. As a sink it describes plain tables and appends to them.
type Engine interface {
	connectors.Sink
	connectors.Describer
	connectors.Alterer
	Dialect
	// Exec runs one statement, for as long as it takes.
	Exec(ctx context.Context, statement string) error
	// Values returns a query's one column.
	Values(ctx context.Context, query string) ([]string, error)
	// ViewText returns a view's query, "" for a table, and for neither an error that wraps ErrNoTable.
	ViewText(ctx context.Context, name string) (string, error)
	// Partitions lists the values of a table's partition column.
	Partitions(ctx context.Context, table Partitioned) ([]string, error)
	// Detach spells what takes a view out of the way of a change to its tables, and what is to follow its return.
	Detach(ctx context.Context, view string) (before, after []string, err error)
	// Exclusively makes work one transaction under a lock on the name, if the engine has such things.
	Exclusively(ctx context.Context, name string, work func() error) error
}

// Partitioned is a table with one partition column.
type Partitioned struct{ Name, By string }

// Dialect spells what engines spell differently. Names are given unquoted.
type Dialect interface {
	Quote(column string) string
	QuoteTable(name string) string
	// Sibling names a table beside another.
	Sibling(name, suffix string) (string, error)
	// MaxColumns allows for two columns of Base, and three expressions in a merge, for each of the user's.
	MaxColumns() int
	CheckColumn(name string) error
	// TypeOf keeps the type of a column that the engine has described.
	TypeOf(column connectors.Column) string
	// SequenceType is text that compares bytewise.
	SequenceType() string
	// Position is the function of (text, part) that gives the part's place from 1, or 0.
	Position() string
	// Pick aggregates a group to the value in the rows that meet a condition, or to null.
	Pick(column connectors.Column, value, condition string) string
	// Whole is what follows FROM to read every row of a described table.
	Whole(table *connectors.Table) string

	// Create makes an owned table from column declarations. The indexes are advice.
	Create(table Partitioned, columns []string, indexes [][]string) []string
	AddColumn(table, declaration string) string
	// Fill makes a partition, whole or not at all. The columns are all of the table's others, in order.
	Fill(table Partitioned, partition string, columns []string, values, from string) []string
	// ReplaceView takes effect in one step.
	ReplaceView(name, query string) []string
	// Drop removes partitions, which are the table's oldest, in order.
	Drop(table Partitioned, partitions []string) []string
}
