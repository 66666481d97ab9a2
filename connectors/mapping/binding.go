package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// What a field resolves to, besides a column's index.
const (
	ignored  = -1 - iota
	unknown  // it has no column
	reserved // it is named like a column that the hub fills
)

// Binding maps rows to one table.
type Binding struct {
	// Table grows as fields are met, if it is open.
	Table *connectors.Table

	mapper   *Mapper
	readings []connectors.Reading // by column
	untyped  bool
	scanned  bool
	ruled    []int // the column of each rule
	stamps   []stamp
	needed   []int // the columns that every row must have
	// deleteTakes says, by column, whether a delete carries it.
	deleteTakes []bool
	// logsOps says that the table appends, and has a column for what each row did.
	logsOps bool
	byName  map[string]int
	// recent remembers what each field of the last row resolved to. Rows mostly repeat it.
	recent []resolved
	// vetted is how many of those ownFields has passed.
	vetted int
	// filledBy holds, by column, the number of the last row that gave it.
	filledBy    []uint64
	rows        uint64
	droppedNull bool
	// derived are the columns that the deriver fills, and withheld says that it has not for this row.
	derived  []int
	withheld bool
	// adapted and former are storage that each row reuses.
	adapted connectors.Value
	former  []format.Field
	placed  format.Row
	// changes is storage for the rows' Change.
	changes []connectors.Change
	entered format.Row
	entry   format.Change
	// positions are the names that a row's fields take, in order, or nil if they keep their own.
	positions []string
}

type resolved struct {
	name   string
	column int
}

// Bind prepares to map rows to a table, or says why the definition does not suit it.
// source is the table that the rows come from, if they are changes that name one.
func (m *Mapper) Bind(table *connectors.Table, source *connectors.SourceTable) (*Binding, error) {
	width := 0
	if source != nil && !source.Open {
		width = len(source.Columns)
	}
	if err := m.shaper.check(width, m.changes); err != nil {
		return nil, err
	}
	if err := m.Admits(source); err != nil {
		return nil, err
	}
	v := m.viewOf(source)
	if source = m.placed(source); table.Open {
		table = m.declare(table, source)
	}
	if err := v.suitsKey(table); err != nil {
		return nil, err
	}
	b := &Binding{Table: table, mapper: m, byName: map[string]int{}, needed: slices.Clone(table.Key)}
	for i := range table.Columns {
		b.track(i)
	}
	for _, rule := range m.rules {
		column := table.Find(rule.Column)
		if column < 0 {
			return nil, fmt.Errorf("table %s has no column %q, which the definition maps", table.Name, rule.Column)
		} else if table.Columns[column].Generated {
			return nil, fmt.Errorf("column %q of %s is generated and cannot be mapped", rule.Column, table.Name)
		}
		b.ruled = append(b.ruled, column)
		b.readings[column].Unit, b.readings[column].Base64 = units[rule.Unit], rule.Encoding == "base64"
	}
	for i := range table.Columns {
		column := &table.Columns[i]
		if get := stampValues[strings.ToLower(column.Name)]; get != nil && !slices.Contains(b.ruled, i) && m.stampsColumn(table, column) {
			b.stamps = append(b.stamps, stamp{i, get})
			b.logsOps = b.logsOps || len(table.Key) == 0 && strings.EqualFold(column.Name, connectors.OpColumn)
		} else if len(m.sink.Mapping) > 0 && slices.Contains(table.Key, i) && !slices.Contains(b.ruled, i) {
			return nil, fmt.Errorf("the mapping leaves out %q, which is in the key of %s", column.Name, table.Name)
		}
		b.deleteTakes = append(b.deleteTakes, slices.Contains(table.Key, i) || table.Version != "" && table.Find(table.Version) == i)
		if len(table.Key) == 0 && column.Required() {
			b.needed = append(b.needed, i)
		}
	}
	// From here on, a name that byName lacks is new to an open table.
	for i := range table.Columns {
		b.byName[table.Columns[i].Name] = b.role(table.Columns[i].Name, i)
	}
	if err := b.bindDerived(); err != nil {
		return nil, err
	}
	return b, b.bindPositions(source, len(m.shaper.Select))
}

// declare copies an open table and gives it the definition's columns.
func (m *Mapper) declare(described *connectors.Table, source *connectors.SourceTable) *connectors.Table {
	table := *described
	if table.AdoptsKey && len(table.Key) == 0 && source != nil && len(source.Key) > 0 {
		keyed := connectors.OpenTable(table.Name, source.Key...)
		table.Columns, table.Key = keyed.Columns, keyed.Key
	}
	table.Columns = slices.Clone(table.Columns)
	if passes := table.Raw && !m.reshapes() && !m.source.Filters(); m.changes && len(table.Key) == 0 && !passes && !table.Publishes {
		table.Columns = append(table.Columns, connectors.ChangeColumns()...)
	}
	if m.Mixes && table.Find(connectors.TableColumn) < 0 {
		table.Columns = append(table.Columns, connectors.Column{Name: connectors.TableColumn, Type: connectors.Type{Kind: connectors.Text}})
	}
	for _, declared := range m.sink.DeclaredColumns() {
		if at := table.Find(declared.Name); at < 0 {
			table.Columns = append(table.Columns, declared)
		} else if column := &table.Columns[at]; column.Type.Kind == connectors.Any {
			column.Type, column.NotNull = declared.Type, column.NotNull || declared.NotNull
		}
	}
	for _, rule := range m.rules {
		at := table.Find(rule.Column)
		if at < 0 {
			at, table.Columns = len(table.Columns), append(table.Columns, anyColumn(rule.Column))
		}
		if column := &table.Columns[at]; column.Type.Kind == connectors.Any {
			column.Type = rule.implied(column.Type)
		}
	}
	m.declareVectors(&table)
	return &table
}

func anyColumn(name string) connectors.Column {
	return connectors.Column{Name: name, Type: connectors.Type{Kind: connectors.Any}}
}

func (b *Binding) track(column int) {
	m := b.mapper
	reading := m.source.Reading()
	reading.Untyped, reading.Scanned = b.untyped, b.scanned
	if !slices.Contains(b.Table.Key, column) {
		reading.CutTime, reading.TimeDigits = m.sink.TimePrecision == "cut", b.Table.TimeDigits
	}
	b.readings, b.filledBy = append(b.readings, reading), append(b.filledBy, 0)
}

// Crowded reports whether an open table has met so many names that the next row needs a new binding.
func (b *Binding) Crowded() bool {
	return b.Table.Open && len(b.Table.Columns) > 4*connectors.MaxFields
}

// PassesRecords reports whether records go to this table as they are, without being decoded.
func (b *Binding) PassesRecords() bool {
	return b.Table.Raw && len(b.Table.Columns) == 0 && !b.mapper.reshapes() && !b.mapper.source.Filters()
}

// Passes is PassesRecords for one record.
func (b *Binding) Passes(record *connectors.Record) bool {
	return b.PassesRecords() && (record.Value != nil || !b.Table.NoTombstones)
}

// resolve finds the column of a row's field at a position, when the last row had another there.
func (b *Binding) resolve(position int, name string) int {
	column, known := b.byName[name]
	if !known {
		if column = b.Table.FindKey(name); !b.Table.Open {
			column = b.Table.Find(name)
		}
		if column = b.role(name, column); column == unknown && b.Table.Open {
			column, b.Table.Columns = len(b.Table.Columns), append(b.Table.Columns, anyColumn(name))
			b.track(column)
		}
		b.byName[name] = column
	}
	if position == len(b.recent) {
		b.recent = append(b.recent, resolved{})
	}
	b.recent[position], b.vetted = resolved{name, column}, 0
	return column
}

// role decides what becomes of a field, given the column of that name or -1.
func (b *Binding) role(name string, column int) int {
	m, table := b.mapper, b.Table
	switch {
	case m.drops(name):
		return ignored
	case column < 0 && !table.Open && m.Ignores(name):
		return ignored
	case column < 0:
		return unknown
	case slices.Contains(b.ruled, column) || table.Columns[column].Generated:
		return ignored
	case slices.ContainsFunc(b.stamps, func(s stamp) bool { return s.column == column }):
		return reserved
	}
	return column
}
