package mapping

import (
	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// fill makes one row. If all that it lacks is a column that the hub may add, wanted is that column.
func (b *Binding) fill(in *format.Row, row *connectors.Row) (wanted *connectors.Column, err *connectors.RowError) {
	m, table := b.mapper, b.Table
	b.rows++
	b.setSpelling(in.Untyped || row.Record.Stream.Untyped, row.Record.Stream.Table != nil || in.Change != nil && in.Change.Spelled)
	row.Op, row.Verbatim = in.Op, table.Raw && in.Whole && !m.reshapes()
	if table.Lines && in.Line && in.Op == connectors.Upsert && !m.reshapes() && b.ownFields(in) {
		row.Verbatim, in = true, &noFields
	}
	if b.logsOps {
		row.Op = connectors.Upsert
	}
	b.makeRoom(row, len(in.Fields))

	var stray *format.Field
	if in.KeyOnly && len(in.Fields) == 0 {
		err = b.putRecordKey(row, in.Key)
	} else {
		if len(m.sink.Mapping) == 0 {
			stray, err = b.putFields(in, row)
		}
		if err == nil {
			err = b.putRules(in, row)
		}
	}
	for i := 0; i < len(b.stamps) && err == nil; i++ {
		err = b.put(row, b.stamps[i].column, new(b.stamps[i].get(m, in, row)))
	}
	for i := 0; i < len(b.needed) && err == nil; i++ {
		if column := b.needed[i]; (b.filledBy[column] != b.rows || row.Cell(column).Kind == connectors.Null) && !b.excused(column) {
			err = connectors.Refuse(connectors.MissingValue, "the record has no value for it").In(table.Columns[column].Name)
		}
	}
	if stray != nil && (err == nil || !b.addsColumns()) {
		return b.strayField(in, stray)
	}
	if err == nil {
		row.Cells = m.use(row.Cells)
	}
	return nil, err
}

func (b *Binding) makeRoom(row *connectors.Row, fields int) {
	m, table := b.mapper, b.Table
	if table.Open {
		row.Cells = m.room(fields + len(b.ruled) + len(b.stamps) + 1)
	} else {
		row.Cells = m.room(len(table.Columns))[:len(table.Columns)]
		for i := range row.Cells {
			row.Cells[i] = connectors.Value{Column: uint16(i)}
		}
	}
}

// columnOf resolves the field at a position of its row.
func (b *Binding) columnOf(position int, name string) int {
	if position < len(b.recent) && b.recent[position].name == name {
		return b.recent[position].column
	}
	return b.resolve(position, name)
}

var noFields format.Row

// ownFields reports whether each of a row's fields has a column to itself.
func (b *Binding) ownFields(in *format.Row) bool {
	same := len(in.Fields) == b.vetted
	for i := 0; i < len(in.Fields) && same; i++ {
		same = b.recent[i].name == in.Fields[i].Name
	}
	if same {
		return true
	}
	b.vetted = 0
	defer func() { b.rows++ }() // so that these marks are not taken for the row's
	for i := range in.Fields {
		column := b.resolve(i, in.Fields[i].Name)
		if column < 0 || b.filledBy[column] == b.rows {
			return false
		}
		b.filledBy[column] = b.rows
	}
	b.vetted = len(in.Fields)
	return true
}

func (b *Binding) setSpelling(untyped, scanned bool) {
	if b.untyped != untyped || b.scanned != scanned {
		b.untyped, b.scanned = untyped, scanned
		for i := range b.readings {
			b.readings[i].Untyped, b.readings[i].Scanned = untyped, scanned
		}
	}
}

func (b *Binding) put(row *connectors.Row, column int, value *connectors.Value) *connectors.RowError {
	if value.Kind == connectors.Absent {
		return nil
	}
	if b.filledBy[column] == b.rows {
		return givenTwice(b.Table.Columns[column].Name)
	}
	b.filledBy[column] = b.rows
	at := column
	if b.Table.Open {
		at, row.Cells = len(row.Cells), append(row.Cells, *value)
	}
	cell := &row.Cells[at]
	*cell = *value
	if how := &b.readings[column]; b.mapper.loose && how.Unit == 0 {
		b.mapper.loosen(cell, &b.Table.Columns[column])
	}
	if cell.Kind >= connectors.Date && b.Table.Columns[column].Type.Kind == connectors.Any {
		b.mapper.sink.TimeText.spell(cell, b.readings[column].Zone)
	}
	err := b.Table.Columns[column].Convert(cell, &b.readings[column])
	cell.Column = uint16(column)
	return err
}

// putFields matches fields by name, and returns the first that has no column.
func (b *Binding) putFields(in *format.Row, row *connectors.Row) (stray *format.Field, err *connectors.RowError) {
	for i := range in.Fields {
		field := &in.Fields[i]
		switch column := b.columnOf(i, field.Name); {
		case column >= 0 && in.Adapt == nil && row.Op != connectors.Delete:
			err = b.put(row, column, &field.Value)
		case column >= 0:
			err = b.putField(in, row, column, field.Value)
		case column == reserved:
			err = connectors.Refuse(connectors.Conflict, "the record has a field %s, and the hub fills that column itself; "+
				"list it under the sink's drop, and give it another name under set to keep it", field.Name)
		case column == unknown && stray == nil && row.Op != connectors.Delete:
			// A null has no type, and is what the column will hold once another row adds it.
			if field.Value.Kind != connectors.Null || !b.addsColumns() {
				stray = field
			} else {
				b.droppedNull = len(b.Table.Key) > 0 && !b.Table.Logs
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return stray, nil
}

func (b *Binding) putRules(in *format.Row, row *connectors.Row) *connectors.RowError {
	for i, column := range b.ruled {
		if row.Op == connectors.Delete && !b.deleteNeeds(column) || b.excused(column) {
			continue
		}
		value, err := b.mapper.gets[i](in.Fields, row.Record)
		if err != nil {
			return err.In(b.Table.Columns[column].Name)
		}
		if value.Kind == connectors.Text && b.Table.Columns[column].Type.Kind == connectors.JSON && b.mapper.rules[i].Encoding == "json" {
			value.Kind = connectors.Bytes // which such a column reads as a document
		}
		if b.mapper.rules[i].readsField() {
			err = b.putField(in, row, column, value)
		} else {
			err = b.put(row, column, &value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Binding) deleteNeeds(column int) bool {
	return column < len(b.deleteTakes) && b.deleteTakes[column]
}

// putField is put for a value that is still spelled as its format spells it.
func (b *Binding) putField(in *format.Row, row *connectors.Row, column int, value connectors.Value) *connectors.RowError {
	// A log may give a deleted row's other columns as null, which is no version.
	if row.Op == connectors.Delete && (!b.deleteNeeds(column) || value.Kind == connectors.Null) {
		return nil
	}
	how := &b.readings[column]
	if in.Adapt != nil && value.Kind > connectors.Null && how.Unit == 0 && !how.Base64 {
		b.adapted = value
		if err := in.Adapt(&b.adapted, &b.Table.Columns[column]); err != nil {
			return err.In(b.Table.Columns[column].Name)
		}
		value = b.adapted
	}
	return b.put(row, column, &value)
}

// putRecordKey takes a tombstone's key as the value of the table's one key column.
func (b *Binding) putRecordKey(row *connectors.Row, decoded connectors.Value) *connectors.RowError {
	switch key := b.Table.Key; {
	case row.Record.Key == nil:
		return connectors.Refuse(connectors.Tombstone, "the tombstone has no key")
	case len(key) == 0:
		return nil
	case len(key) > 1:
		return connectors.Refuse(connectors.Tombstone, "the key of %s has %d columns, so a tombstone's key must be a JSON object", b.Table.Name, len(key))
	case decoded.Kind != connectors.Absent:
		return b.put(row, key[0], &decoded)
	default:
		return b.put(row, key[0], new(format.BytesValue(row.Record.Key)))
	}
}

func (b *Binding) addsColumns() bool { return b.mapper.AddsColumns(b.Table) }

func (b *Binding) strayField(in *format.Row, field *format.Field) (*connectors.Column, *connectors.RowError) {
	err := connectors.Refuse(connectors.UnknownField, "%s has no column for this field; add one, or set unknown_fields: ignore or add",
		b.Table.Name).In(field.Name)
	if !b.addsColumns() {
		return nil, err
	}
	return &connectors.Column{Name: field.Name, Type: b.mapper.newType(in, field)}, err
}
