package mapping

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Published is a source's table as subscribers see it. It lacks the columns whose types only their values
// show. same says that the definition leaves the table as it is.
func (m *Mapper) Published(source *connectors.SourceTable) (table *connectors.SourceTable, same bool) {
	v := m.viewOf(source)
	if v.published == nil {
		v.published = m.publishedOf(source, v)
	}
	return v.published, v.published.Table == source.Table && slices.EqualFunc(v.published.Columns, source.Columns,
		func(a, b connectors.Column) bool { return a.Name == b.Name && a.Type == b.Type })
}

func (m *Mapper) publishedOf(source *connectors.SourceTable, v *view) *connectors.SourceTable {
	from := m.placed(source)
	to := *from
	to.Table, to.Columns, to.Key = cmp.Or(v.as, from.Table), nil, slices.Clone(from.Key)
	kept := func(name string) bool { return len(m.sink.Mapping) == 0 && !m.drops(name) }
	for _, column := range from.Columns {
		if kept(column.Name) {
			to.Columns = append(to.Columns, column)
		}
	}
	for i := range m.rules {
		rule := &m.rules[i]
		column := connectors.Column{Name: rule.Column}
		reads := func(name string) bool {
			return rule.readsField() && strings.EqualFold(name, cmp.Or(rule.From, rule.Column))
		}
		if at := slices.IndexFunc(from.Columns, func(c connectors.Column) bool { return reads(c.Name) }); at >= 0 {
			column.Type = from.Columns[at].Type
		}
		if part := slices.IndexFunc(from.Key, reads); part >= 0 && !kept(from.Key[part]) {
			to.Key[part] = rule.Column
		}
		column.Type = rule.implied(column.Type)
		to.Columns = withColumn(to.Columns, column)
	}
	for _, declared := range m.sink.DeclaredColumns() {
		if at := slices.IndexFunc(to.Columns, func(c connectors.Column) bool { return c.Name == declared.Name }); at >= 0 {
			to.Columns[at] = declared
		}
	}
	to.Columns = slices.DeleteFunc(to.Columns, func(c connectors.Column) bool { return c.Type.Kind == connectors.Absent })
	return &to
}

func withColumn(columns []connectors.Column, column connectors.Column) []connectors.Column {
	if at := slices.IndexFunc(columns, func(c connectors.Column) bool { return c.Name == column.Name }); at >= 0 {
		columns[at] = column
		return columns
	}
	return append(columns, column)
}

// publish completes a row for a table that Publishes. A change of key becomes a delete and then an insert,
// so that each key's messages can have one partition.
func (b *Binding) publish(v *view, source *connectors.SourceTable, out *Mapped) *connectors.RowError {
	if v.published == nil {
		v.published = b.mapper.publishedOf(source, v)
	}
	row, moved := &out.storage[0], false
	if row.Change.Source = v.published; row.Op == connectors.Delete {
		row.Cells = row.Before
	}
	for _, name := range v.published.Key {
		now, was := b.named(row.Cells, name), b.named(row.Before, name)
		if now.Kind <= connectors.Null {
			return connectors.Refuse(connectors.MissingValue, "it is in the key of %s, so every message needs it; a definition cannot leave it out", source.Name()).In(name)
		}
		moved = moved || was.Kind > connectors.Null && was != now
	}
	if moved {
		out.storage[1], out.Rows = *row, out.storage[:2]
		*row = connectors.Row{Op: connectors.Delete, Record: row.Record, Index: -1 - row.Index, Cells: row.Before}
		splitChange(&out.storage[1], row)
	}
	return nil
}

func (b *Binding) named(cells []connectors.Value, name string) connectors.Value {
	if column, known := b.byName[name]; known && column >= 0 {
		return (&connectors.Row{Cells: cells}).Cell(column)
	}
	return connectors.Value{}
}

// keyed reports whether the target will hold a row by a key.
func (b *Binding) keyed(in *format.Row) bool {
	if b.Table.Publishes {
		return in.Change != nil && len(in.Change.Source.Key) > 0
	}
	return len(b.Table.Key) > 0 && !b.Table.Raw
}
