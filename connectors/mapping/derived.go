package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Deriver gives rows further fields, after the filter and before conversion.
type Deriver interface {
	// Columns are the fields that it makes. A vector's length is 0 until it is known.
	Columns() []connectors.Column
	// Reads are the top-level fields that it reads.
	Reads() []string
	// Derive returns the row with those fields. It is valid until the next call. withheld says that
	// they were left out on purpose, so the row is not to be judged by their absence.
	Derive(in *format.Row) (out *format.Row, withheld bool, err *connectors.RowError)
}

// Use has every row that is kept, and is no delete, pass through a deriver. It comes before Bind.
func (m *Mapper) Use(deriver Deriver) {
	m.deriver = deriver
	for _, column := range deriver.Columns() {
		ruled := slices.ContainsFunc(m.rules, func(rule Rule) bool { return rule.Column == column.Name })
		if len(m.sink.Mapping) > 0 && !ruled && m.needsColumn(column.Name) {
			rule := Rule{Column: column.Name}
			get, reads := rule.compile()
			m.rules, m.gets, m.reads = append(m.rules, rule), append(m.gets, get), append(m.reads, reads)
		}
	}
	for _, field := range deriver.Reads() {
		if m.derives(field) {
			m.consumed[strings.ToLower(field)] = true
		}
	}
}

// ToDerive returns a row as the deriver would be given it, or nil if it would not. It is valid until the next call.
func (m *Mapper) ToDerive(in *format.Row, record *connectors.Record) *format.Row {
	if in.Err != nil || in.Op == connectors.Delete {
		return nil
	}
	v := m.viewOfRow(in)
	in, err := m.shaper.shape(in, record)
	if in == nil || err != nil {
		return nil
	} else if keep, err := v.keep(in.Fields, record); !keep || err != nil {
		return nil
	}
	return m.project(v, in)
}

// Path returns a function that finds a field, or a path into one, as a rule's from does, and the fields that it reads.
func Path(path string) (func([]format.Field) (connectors.Value, *connectors.RowError), []string) {
	get, reads := (&Rule{From: path}).compile()
	return func(fields []format.Field) (connectors.Value, *connectors.RowError) { return get(fields, nil) }, reads
}

func (m *Mapper) derivedFields() []connectors.Column {
	if m.deriver == nil {
		return nil
	}
	return m.deriver.Columns()
}

func (m *Mapper) derives(field string) bool {
	return slices.ContainsFunc(m.derivedFields(), func(c connectors.Column) bool { return strings.EqualFold(c.Name, field) })
}

// needsColumn reports whether a derived field would be made for nothing if it had no column.
func (m *Mapper) needsColumn(field string) bool {
	feeds := slices.ContainsFunc(m.deriver.Reads(), func(read string) bool { return strings.EqualFold(read, field) })
	return !feeds && !m.drops(field) && !m.consumed[strings.ToLower(field)]
}

// DerivedColumns lists the columns whose values come from the deriver, directly or by a rule. The
// type is zero where a rule computes the value.
func (m *Mapper) DerivedColumns() (columns []connectors.Column) {
	for _, field := range m.derivedFields() {
		if len(m.sink.Mapping) == 0 && !m.drops(field.Name) && !slices.ContainsFunc(m.rules, func(rule Rule) bool { return rule.Column == field.Name }) {
			columns = append(columns, field)
		}
		for i := range m.rules {
			rule := &m.rules[i]
			if _, reads := rule.compile(); slices.ContainsFunc(reads, func(read string) bool { return strings.EqualFold(read, field.Name) }) {
				column := connectors.Column{Name: rule.Column}
				if rule.readsField() && strings.EqualFold(reads[0], field.Name) {
					column.Type = field.Type
				}
				columns = append(columns, column)
			}
		}
	}
	return columns
}

// WithDerived completes the columns of a table to create. Those that the definition declares stay as they are.
func (m *Mapper) WithDerived(columns []connectors.Column) []connectors.Column {
	for _, derived := range m.DerivedColumns() {
		switch at := (&connectors.Table{Columns: columns}).Find(derived.Name); {
		case derived.Type.Kind == connectors.Absent || len(columns) == 0:
		case at < 0:
			columns = append(columns, derived)
		case len(m.sink.Columns) == 0:
			columns[at].Type = derived.Type
		}
	}
	return columns
}

// declareVectors lets an open table's sink know which fields are vectors.
func (m *Mapper) declareVectors(table *connectors.Table) {
	for _, derived := range m.DerivedColumns() {
		switch at := table.Find(derived.Name); {
		case !derived.Type.Vector:
		case at < 0:
			table.Columns = append(table.Columns, derived)
		case table.Columns[at].Type.Kind == connectors.Any:
			table.Columns[at].Type = derived.Type
		}
	}
}

// bindDerived refuses a table that would turn every result, each of them paid for, into a dead letter.
func (b *Binding) bindDerived() error {
	table := b.Table
	for _, derived := range b.mapper.DerivedColumns() {
		at := table.Find(derived.Name)
		if at < 0 {
			if !table.Open && !b.addsColumns() && b.mapper.needsColumn(derived.Name) {
				return fmt.Errorf("table %s has no column %q for a step's result", table.Name, derived.Name)
			}
			continue
		}
		switch has := table.Columns[at].Type; {
		case slices.Contains(table.Key, at):
			return fmt.Errorf("a step's result may differ from call to call, so it cannot fill %q, which is in the key of %s", derived.Name, table.Name)
		case has.Vector && derived.Type.Vector && has.Length > 0 && derived.Type.Length > 0 && has.Length != derived.Type.Length:
			return fmt.Errorf("the step gives vectors of %d dimensions, and column %q of %s has %d", derived.Type.Length, derived.Name, table.Name, has.Length)
		}
		b.derived = append(b.derived, at)
	}
	return nil
}

func (b *Binding) derive(in *format.Row) (out *format.Row, err *connectors.RowError) {
	if b.withheld = false; b.mapper.deriver == nil || in.Op == connectors.Delete {
		return in, nil
	}
	out, b.withheld, err = b.mapper.deriver.Derive(in)
	return out, err
}

// excused reports whether the row in hand is not expected to fill a column.
func (b *Binding) excused(column int) bool { return b.withheld && slices.Contains(b.derived, column) }

// newType is the type for a field's new column.
func (m *Mapper) newType(in *format.Row, field *format.Field) connectors.Type {
	for _, derived := range m.derivedFields() {
		if derived.Name == field.Name {
			return derived.Type
		}
	}
	return typeOf(in, field)
}
