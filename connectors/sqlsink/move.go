package sqlsink

import (
	"context"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// move gives a stored row another key, and reports whether it found either key. An UPDATE keeps the
// columns that the change leaves out, frees the row's other unique values, and lets references follow.
func (w *write) move(ctx context.Context, rows []int) (done bool, err error) {
	stored, err := w.Runner.Run(ctx, w.statement(Count, rows))
	if err != nil {
		return false, err
	}
	var same int64
	if stored > 0 && w.batch.Table.LooseKey {
		// The server may take both keys, such as "a" and "A", for one row.
		both := w.atFormerKey(Count, rows[0])
		both.Key, both.Columns = slices.Concat(both.Key, w.batch.Table.Key), slices.Concat(both.Columns, w.batch.Table.Key)
		if same, err = w.Runner.Run(ctx, both); err != nil {
			return false, err
		}
	}
	if stored == same {
		moved, err := w.Runner.Run(ctx, w.atFormerKey(Update, rows[0]))
		return moved > 0, err
	}
	// The change has been applied before, as on a replay.
	if _, err := w.Runner.Run(ctx, w.atFormerKey(Delete, rows[0])); err != nil {
		return false, err
	}
	return w.update(ctx, rows)
}

// atFormerKey plans a verb for the row that a Move starts from. Its table has each key column a
// second time, to hold the former value.
func (w *write) atFormerKey(verb Verb, index int) *Statement {
	row, table := w.batch.Rows[index], *w.batch.Table
	s := &Statement{Verb: verb, Table: &table, Version: -1, rows: []int{0}}
	for i := range table.Columns {
		if verb == Update && row.Cells[i].Kind != connectors.Absent && i != w.version {
			s.Set = append(s.Set, i)
		}
	}
	if verb != Count && w.version >= 0 {
		s.Version, s.Set = w.version, append(s.Set, w.version)
	}
	table.Columns, row.Cells = slices.Clip(table.Columns), slices.Clip(row.Cells)
	for _, column := range table.Key {
		s.Key = append(s.Key, len(table.Columns))
		table.Columns, row.Cells = append(table.Columns, table.Columns[column]), append(row.Cells, row.Before[column])
	}
	s.Columns, s.batch = slices.Concat(s.Set, s.Key), []connectors.Row{row}
	return s
}

// Truncate implements connectors.Truncater.
func (s *Sink) Truncate(ctx context.Context, table *connectors.Table, lease *connectors.Lease) error {
	if s.pair != nil {
		return s.marked(ctx, table.Name, lease, func(*marks) error { return s.driver.Empty(ctx, table.Name) })
	}
	return s.fenced(ctx, lease, func() error { return s.driver.Empty(ctx, table.Name) })
}
