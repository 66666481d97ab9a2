package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

func (s *SinkSettings) allPositions() bool { return slices.Equal(s.ByPosition, []string{"*"}) }

// bindPositions finds the name that each of a row's fields is to take.
func (b *Binding) bindPositions(source *connectors.SourceTable, width int) error {
	m, table := b.mapper, b.Table
	if len(m.sink.ByPosition) > 0 && m.changes {
		return errors.New("a change may leave fields out, so by_position is not for a change stream; use mapping")
	}
	if !m.sink.allPositions() {
		b.positions = m.sink.ByPosition
	} else if !table.Open {
		for _, column := range table.Columns {
			if b.byName[column.Name] >= 0 && !column.Filled || column.Generated && source != nil && len(source.Columns) == len(table.Columns) {
				b.positions = append(b.positions, column.Name)
			}
		}
	}
	for _, name := range b.positions {
		if !table.Open && !b.addsColumns() && b.role(name, table.Find(name)) == unknown {
			return fmt.Errorf("table %s has no column %q, which is to be written", table.Name, name)
		}
	}
	if source != nil && len(source.Columns) > 0 && !source.Open {
		width = len(source.Columns)
	}
	if b.positions != nil && width > 0 && width != len(b.positions) {
		return errors.New(b.unequal(width))
	}
	return nil
}

func (b *Binding) unequal(fields int) string {
	return fmt.Sprintf("%d columns are read and %d are written (%s); they are matched by position, so their numbers must be equal",
		fields, len(b.positions), strings.Join(b.positions, ", "))
}

// place names a row's fields after the columns in their positions.
func (b *Binding) place(in *format.Row) (*format.Row, *connectors.RowError) {
	if b.positions == nil || in.KeyOnly {
		return in, nil
	} else if len(in.Fields) != len(b.positions) {
		return nil, connectors.Refuse(connectors.Malformed, "%s", b.unequal(len(in.Fields)))
	}
	fields := b.placed.Fields[:0]
	fields = append(fields, in.Fields...)
	for i := range fields {
		fields[i].Name = b.positions[i]
	}
	b.placed = *in
	b.placed.Fields, b.placed.Whole, b.placed.Line = fields, false, false
	return &b.placed, nil
}

// placed is a source's table as the sink gets it: shaped, as per_table says, and with the names under by_position.
func (m *Mapper) placed(source *connectors.SourceTable) *connectors.SourceTable {
	source = m.viewOf(source).table
	if source == nil || len(source.Columns) != len(m.sink.ByPosition) || m.sink.allPositions() {
		return source
	}
	named := *source
	named.Columns, named.Key = slices.Clone(source.Columns), slices.Clone(source.Key)
	for i, name := range m.sink.ByPosition {
		if part := slices.Index(source.Key, source.Columns[i].Name); part >= 0 {
			named.Key[part] = name
		}
		named.Columns[i].Name = name
	}
	return &named
}
