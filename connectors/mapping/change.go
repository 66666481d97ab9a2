package mapping

import (
	"cmp"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Mapped is what one decoded row becomes: no row if it is filtered, one, or for a change of key that
// the table cannot make in one step, the row and then the delete of its former key.
type Mapped struct {
	Rows []connectors.Row
	// Wanted is set with an error if all that the row lacks is a column that the hub may add.
	Wanted *connectors.Column
	// DroppedNull says that a null was left out because the table has no column for it yet.
	DroppedNull bool
	storage     [2]connectors.Row
}

// Map filters and converts a decoded row into out.
func (b *Binding) Map(in *format.Row, record *connectors.Record, index int32, out *Mapped) (err *connectors.RowError) {
	out.Rows, out.Wanted, out.DroppedNull = nil, nil, false
	v, change := b.mapper.viewOfRow(in), in.Change
	if in, err = b.mapper.shaper.shape(in, record); in == nil || err != nil {
		return err
	}
	if in, err = b.filter(v, in, record); in == nil || err != nil {
		return err
	}
	if in, err = b.place(b.mapper.project(v, in)); err != nil {
		return err
	}
	if err := b.suits(in); err != nil {
		return err
	}
	if in, err = b.derive(in); err != nil {
		return err
	}
	row := &out.storage[0]
	*row = connectors.Row{Record: record, Index: index, Partial: in.Change != nil && in.Change.Partial}
	b.droppedNull = false
	if out.Wanted, err = b.fill(in, row); err != nil {
		return err
	}
	out.DroppedNull = b.droppedNull
	out.Rows = out.storage[:1]
	if b.Table.WantsBefore && in.Change != nil {
		b.tell(in, row)
	}
	if b.Table.Publishes {
		return b.publish(v, change.Source, out)
	}
	if in.Op == connectors.Delete || in.Change == nil || len(in.Change.Before) == 0 || !b.keyMayChange(in) {
		return nil
	}

	former := &out.storage[1]
	*former = connectors.Row{Record: record, Index: -1 - index}
	// A former key that the table cannot hold was never stored.
	if _, unfit := b.fill(b.deleteOfFormer(in, nil), former); unfit != nil || len(b.Table.Key) > 0 && b.Table.SameKey(row, former) {
		return nil
	}
	switch {
	case b.Table.Moves && b.Table.WantsBefore:
		row.Op = connectors.Move
	case b.Table.Moves:
		row.Op, row.Before = connectors.Move, former.Cells
	case row.Partial && len(b.Table.Key) > 0:
		return connectors.Refuse(connectors.MissingValue, "the row's key changed and the message leaves out some of its columns, "+
			"which this target cannot carry over to the new key")
	default:
		out.Rows = out.storage[:2]
		splitChange(row, former)
		// If the target may take both keys as one, a delete that came last would remove the row.
		if keys := (&connectors.Batch{Table: b.Table, Rows: out.Rows}).Keys(); b.Table.LooseKey && (keys.Unsure || !keys.Distinct) {
			slices.Reverse(out.Rows)
		} else if !keys.Distinct {
			out.Rows = out.Rows[:1]
		}
	}
	return nil
}

// suits refuses a row that the table has no way to hold.
func (b *Binding) suits(in *format.Row) *connectors.RowError {
	table, m := b.Table, b.mapper
	switch {
	case table.Publishes && in.Change == nil:
		return connectors.Refuse(connectors.MissingValue, "the record names no table")
	case table.Publishes:
		return nil
	case b.logsOps && m.AwaitsParts && !table.Open && in.Op == connectors.Upsert && in.Change != nil && in.Change.Partial:
		return connectors.Refuse(connectors.MissingValue, "the change leaves out values, which %s would show as null; set the sink's mode: append", table.Name)
	case len(table.Key) > 0 || table.Raw || b.logsOps:
	case in.Change != nil && in.Change.Action != format.Insert:
		return connectors.Refuse(connectors.Refused, "%s has no key, so it cannot take this %s; give it one, or add the columns "+
			"_op varchar(8) and _sequence varchar(80) to keep each change as a row", table.Name, in.Change.Action)
	case in.Op == connectors.Delete:
		return connectors.Refuse(connectors.Tombstone, "%s has no key, so no row can be deleted from it", table.Name)
	}
	// Such a table would take an envelope's own id for a row's key, and say nothing.
	lenient := table.Open && len(table.Key) > 0 && !table.Raw || !table.Open && (b.addsColumns() || m.sink.UnknownFields == "ignore")
	if lenient && !m.changes && len(m.rules) == 0 {
		if name := format.Envelope(in.Fields); name != "" && slices.ContainsFunc(in.Fields, func(f format.Field) bool { return table.Open || table.Find(f.Name) < 0 }) {
			return connectors.Refuse(connectors.Malformed, "the record is a change message rather than a row; to store it as it is, name its fields under mapping or set")
		}
	}
	return nil
}

// keyMayChange spares most updates a second conversion.
func (b *Binding) keyMayChange(in *format.Row) bool {
	if slices.ContainsFunc(b.ruled, func(column int) bool { return slices.Contains(b.Table.Key, column) }) {
		return true
	}
	return slices.ContainsFunc(in.Change.Before, func(old format.Field) bool {
		column, known := b.byName[old.Name]
		isKey := known && slices.Contains(b.Table.Key, column) || b.logsOps && slices.Contains(in.Change.Source.Key, old.Name)
		return isKey && !slices.Contains(in.Fields, old)
	})
}

// typeOf is the type for a field's new column: the source's if the message gives it.
func typeOf(in *format.Row, field *format.Field) connectors.Type {
	if in.Change != nil {
		for _, column := range in.Change.Source.Columns {
			if column.Name == field.Name {
				return column.Type
			}
		}
	}
	return connectors.TypeFor(field.Value)
}

// ColumnsFor returns the columns and the source's key for a table that is to hold rows like this one.
func (m *Mapper) ColumnsFor(in *format.Row, record *connectors.Record) (columns []connectors.Column, key []string) {
	var v *view
	if in != nil && in.Change != nil {
		v = m.viewOfRow(in)
		placed := *m.project(v, in)
		change := *placed.Change
		change.Source, placed.Change = m.placed(in.Change.Source), &change
		in = &placed
		key = in.Change.Source.Key
	}
	if columns = m.sink.DeclaredColumns(); len(columns) > 0 || in == nil || in.Change == nil {
		return columns, key
	}
	if len(m.sink.Mapping) == 0 {
		if columns = slices.Clone(in.Change.Source.Columns); len(columns) == 0 {
			for i := range in.Fields {
				if field := &in.Fields[i]; v.shard != nil && field.Name == v.shard.Column {
					columns = append(columns, v.shardColumn())
				} else if field.Value.Kind != connectors.Null { // a later row adds the rest
					columns = append(columns, connectors.Column{Name: field.Name, Type: connectors.TypeFor(field.Value)})
				}
			}
		}
	}
	columns = slices.DeleteFunc(columns, func(c connectors.Column) bool { return m.drops(c.Name) })
	for i := range m.rules {
		rule := &m.rules[i]
		value, _ := m.gets[i](in.Fields, record)
		column := connectors.Column{Name: rule.Column, Type: typeOf(in, &format.Field{Value: value})}
		if rule.readsField() {
			column.Type = typeOf(in, &format.Field{Name: cmp.Or(rule.From, rule.Column), Value: value})
		}
		if column.Type = rule.implied(column.Type); column.Type.Kind <= connectors.Null {
			column.Type = connectors.Type{Kind: connectors.Text}
		}
		if at := slices.IndexFunc(columns, func(c connectors.Column) bool { return c.Name == rule.Column }); at >= 0 {
			columns[at] = column
		} else {
			columns = append(columns, column)
		}
	}
	return columns, key
}
