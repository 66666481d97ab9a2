package mapping

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Chooses spells what decides which of a table's rows are delivered, and which columns they have. Neither
// depends on the table's own columns, nor on the order in which the definition lists things.
func (m *Mapper) Chooses(source *connectors.SourceTable) (rows, columns string) {
	v := m.viewOf(source)
	var filters, names, edits []string
	for _, filter := range v.filters {
		filters = append(filters, filter.text())
	}
	list := func(setting string, listed []string) {
		for _, name := range listed {
			names = append(names, setting+" "+strings.ToLower(name))
		}
	}
	for _, entry := range v.entries {
		list("keep", entry.Columns)
		list("drop", entry.Drop)
	}
	list("drop", m.sink.Drop)
	for _, rule := range m.rules {
		list("rule", []string{rule.Column})
	}
	for _, edit := range m.shaper.Transform {
		edits = append(edits, fmt.Sprintf("%q %q %v %q %q", edit.Field, edit.Replace, edit.Match.Regexp, edit.With, edit.Expr.text()))
	}
	slices.Sort(filters)
	slices.Sort(names)
	if len(filters) > 0 {
		rows = fmt.Sprintf("%q %q", filters, edits)
	}
	return rows, fmt.Sprintf("%q %q %q", slices.Compact(names), v.renames, edits)
}

func (e Expression) text() string {
	if e.Program == nil {
		return ""
	}
	return e.String()
}
