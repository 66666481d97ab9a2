package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// Driver is one kind of server. It connects when it must, and its errors are classed as a sink's.
type Driver interface {
	Inspect(ctx context.Context, table string) (*Schema, error)
	// Transact makes the statements that work runs one transaction, if the server has them.
	Transact(ctx context.Context, work func() error) error
	// Declare gives each column its Native type, and returns the statement that Create would then run.
	Declare(ctx context.Context, table *NewTable) (string, error)
	Create(ctx context.Context, table *NewTable) error
	Add(ctx context.Context, table string, column connectors.Column) error
	Altering
	// Narrows is connectors.Narrower's.
	Narrows(connectors.Type) string
	// Script runs a user's statements in turn, on a connection that is then closed, for as long as they take.
	Script(ctx context.Context, statements []string) error
	// Empty removes every row.
	Empty(ctx context.Context, table string) error
	// Referrers is connectors.Referenced's.
	Referrers(ctx context.Context, table string) ([]string, error)
	// Each passes on a query's rows as they arrive, as text that lasts only for the call. A null is nil.
	Each(ctx context.Context, query string, row func([]sql.RawBytes) error) error
	// Repeats returns the server's Quote and Exact.
	Repeats() Repeats
	// RemoveRepeats leaves one row for each record, in one transaction, and returns how many went.
	RemoveRepeats(ctx context.Context, repeats *Repeats) (int64, error)
	Close() error
}

// Sink writes batches through a Driver.
type Sink struct {
	settings Settings
	driver   Driver
	targets  map[string]*target // as last described
	// unmarked is set once the server has refused a Marker its locks.
	unmarked bool
	// pair is nil unless the sink is one direction of a two-way pair.
	pair *pair
}

// New returns a sink that has not yet connected.
func New(settings Settings, driver Driver) *Sink {
	return &Sink{settings: settings, driver: driver, targets: map[string]*target{}}
}

// Describe reads the table and gives it the key that the settings ask for.
func (s *Sink) Describe(ctx context.Context, table string) (*connectors.Table, error) {
	schema, err := s.driver.Inspect(ctx, table)
	if err != nil {
		return nil, err
	}
	schema.Name = table
	resolved, err := s.settings.resolve(schema)
	if err == nil {
		err = s.pair.suit(resolved)
	}
	if err != nil {
		return nil, connectors.TargetFault(fmt.Errorf("table %s: %w", connectors.Quote(table), err))
	}
	s.targets[table] = resolved
	described := schema.Table
	if s.unmarked {
		described.Notes = append(slices.Clip(described.Notes), unmarkedNote)
	}
	return &described, nil
}

// Write stores the batch, in one transaction if the table allows.
func (s *Sink) Write(ctx context.Context, batch *connectors.Batch) error {
	if len(batch.Rows) == 0 {
		return nil
	}
	if s.targets[batch.Table.Name] == nil {
		if _, err := s.Describe(ctx, batch.Table.Name); err != nil {
			return err
		}
	}
	if s.pair != nil {
		return s.writeInPair(ctx, s.targets[batch.Table.Name], batch)
	}
	w := write{Sink: s, target: s.targets[batch.Table.Name], batch: batch}
	return w.all(ctx)
}

// Close drops the connection.
func (s *Sink) Close() error { return s.driver.Close() }

// NoTable is the error for a table that is not there.
func NoTable(table string) error {
	return connectors.TargetFault(fmt.Errorf("%s: %w", connectors.Quote(table), connectors.ErrNoTable))
}
