package mapping

import (
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Use is what a definition does with one of a source's columns.
type Use struct {
	// ByName is the target's column that takes it for its name, and Mapped are those that a rule gives it to.
	ByName string
	Mapped []string
	// Computed says that a filter, a transform or an expression needs it.
	Computed bool
}

// Columns lists all that it is written to.
func (u Use) Columns() []string {
	if u.ByName == "" {
		return u.Mapped
	}
	return append([]string{u.ByName}, u.Mapped...)
}

// UseOf goes by names alone, so the table need not have the column.
func (m *Mapper) UseOf(source *connectors.SourceTable, column string) (use Use) {
	v := m.viewOf(source)
	for _, filter := range v.filters {
		use.Computed = use.Computed || hasName(filter.Fields(), column)
	}
	for _, edit := range m.shaper.Transform {
		use.Computed = use.Computed || strings.EqualFold(edit.Field, column) || edit.Expr.Program != nil && hasName(edit.Expr.Fields(), column)
	}
	name := v.nameOf(column)
	if name == "" {
		return use
	} else if len(m.sink.Mapping) == 0 && !m.drops(name) && !slices.ContainsFunc(m.rules, func(r Rule) bool { return r.Column == name }) {
		use.ByName = name
	}
	for i := range m.rules {
		if _, reads := m.rules[i].compile(); hasName(reads, name) && m.rules[i].readsField() {
			use.Mapped = append(use.Mapped, m.rules[i].Column)
		} else if hasName(reads, name) {
			use.Computed = true
		}
	}
	return use
}

// Ignores reports whether a field is left out when its table has no column for it.
func (m *Mapper) Ignores(field string) bool {
	return m.sink.UnknownFields == "ignore" || m.consumed[strings.ToLower(field)]
}

// AddsColumns reports whether the hub gives a table the columns that it lacks.
func (m *Mapper) AddsColumns(table *connectors.Table) bool {
	return m.sink.UnknownFields == "add" || m.sink.UnknownFields == "" && table.Owned
}

// Written is ColumnsFor with the columns that rows fill, whether or not they are declared.
func (m *Mapper) Written(in *format.Row, record *connectors.Record) (columns []connectors.Column, key []string) {
	undeclared := *m
	undeclared.sink.Columns = nil
	return undeclared.ColumnsFor(in, record)
}
