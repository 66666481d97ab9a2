package mapping

import (
	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// LogsOps reports whether the table appends, and has a column for what each row did.
func (b *Binding) LogsOps() bool { return b.logsOps }

// Marker makes the row which says that a table's rows of a lower sequence no longer count. It has only
// the columns that the hub fills, and those whose rules read no field.
func (b *Binding) Marker(change *format.Change, record *connectors.Record, index int32) (*connectors.Batch, *connectors.RowError) {
	m, truncate := b.mapper, *change
	truncate.Action = format.Truncate
	// With this index it sorts just before the rows that share its version, as a copy's do.
	in, row := &format.Row{Change: &truncate}, &connectors.Row{Record: record, Index: -1 - index}
	b.rows++
	b.makeRoom(row, 0)
	for i, column := range b.ruled {
		if value, err := m.gets[i](nil, record); err == nil && len(m.reads[i]) == 0 {
			if err := b.put(row, column, &value); err != nil {
				return nil, err
			}
		}
	}
	for _, s := range b.stamps {
		if err := b.put(row, s.column, new(s.get(m, in, row))); err != nil {
			return nil, err
		}
	}
	// A target that judges its rows knows best which columns may be empty.
	if missing := b.Table.Missing(row); missing != nil && b.logsOps && !b.Table.Judges {
		return nil, connectors.Refuse(connectors.MissingValue, "the row that marks a truncate has no value for it; let it take null").In(missing.Name)
	}
	row.Cells = m.use(row.Cells)
	return &connectors.Batch{Table: b.Table, Rows: []connectors.Row{*row}}, nil
}
