package mapping

import (
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// tell gives a row its Change and its former values.
func (b *Binding) tell(in *format.Row, row *connectors.Row) {
	if len(b.changes) == 0 {
		b.changes = make([]connectors.Change, 64)
	}
	from := in.Change
	row.Change, b.changes = &b.changes[0], b.changes[1:]
	*row.Change = connectors.Change{
		Kind: connectors.RowInserted, Source: from.Source, Time: from.Position.Time,
		Copied: from.Copied || from.Position.Snapshot, Transaction: from.Transaction,
	}
	switch {
	case in.Op == connectors.Delete:
		row.Change.Kind, row.Before = connectors.RowDeleted, b.formerCells(in, row.Record)
	case from.Action == format.Update:
		row.Change.Kind, row.Before = connectors.RowUpdated, b.formerCells(b.deleteOfFormer(in, nil), row.Record)
	}
}

// formerCells converts a row that is gone, leaving out each value that does not fit.
func (b *Binding) formerCells(in *format.Row, record *connectors.Record) []connectors.Value {
	m, row := b.mapper, &connectors.Row{Record: record}
	b.rows++
	b.makeRoom(row, len(in.Fields))
	put := func(column int, value connectors.Value, spelled bool) {
		had := len(row.Cells)
		var err *connectors.RowError
		if spelled {
			err = b.putField(in, row, column, value)
		} else {
			err = b.put(row, column, &value)
		}
		if err != nil && b.Table.Open {
			row.Cells = row.Cells[:had]
		} else if err != nil {
			row.Cells[column] = connectors.Value{Column: uint16(column)}
		}
	}
	for i := 0; i < len(in.Fields) && len(m.sink.Mapping) == 0; i++ {
		field := &in.Fields[i]
		if column := b.columnOf(i, field.Name); column >= 0 && (knowsFormer(in.Change, field.Name) || slices.Contains(b.Table.Key, column)) {
			put(column, field.Value, true)
		}
	}
	for i, column := range b.ruled {
		if slices.Contains(b.Table.Key, column) || !slices.ContainsFunc(m.reads[i], func(name string) bool {
			return !knowsFormer(in.Change, name) && slices.ContainsFunc(in.Fields, func(f format.Field) bool { return f.Name == name })
		}) {
			if value, err := m.gets[i](in.Fields, record); err == nil {
				put(column, value, m.rules[i].readsField())
			}
		}
	}
	return m.use(row.Cells)
}

// knowsFormer reports whether a field of a change's former row is what the source had, and not just what it has now.
func knowsFormer(change *format.Change, field string) bool {
	return change.Action != format.Update || change.WholeBefore || slices.Contains(change.Source.Key, field) ||
		slices.ContainsFunc(change.Before, func(old format.Field) bool { return old.Name == field })
}

// splitChange makes an update into the insert of its new key and the delete of its former one.
func splitChange(row, former *connectors.Row) {
	if row.Change == nil {
		return
	}
	former.Change, former.Before = new(*row.Change), row.Before
	former.Change.Kind, row.Change.Kind, row.Before = connectors.RowDeleted, connectors.RowInserted, nil
}
