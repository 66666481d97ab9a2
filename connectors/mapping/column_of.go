package mapping

import (
	"cmp"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// ColumnOf names the column of a target that gets a source table's column as it is, or is "".
func (m *Mapper) ColumnOf(target *connectors.Table, source *connectors.SourceTable, column string) string {
	name := m.viewOf(source).nameOf(column)
	for _, rule := range m.sink.Mapping {
		plain := rule.Meta == "" && rule.Expr.Program == nil && strings.EqualFold(cmp.Or(rule.From, rule.Column), name)
		if plain && target.Find(rule.Column) >= 0 {
			return target.Columns[target.Find(rule.Column)].Name
		}
	}
	if at := target.Find(name); at >= 0 && name != "" && len(m.sink.Mapping) == 0 && !m.drops(name) {
		return target.Columns[at].Name
	}
	return ""
}

// WouldName is the column that would get a source table's column if the target had it, or "".
func (m *Mapper) WouldName(source *connectors.SourceTable, column string) string {
	if name := m.viewOf(source).nameOf(column); len(m.sink.Mapping) == 0 && !m.drops(name) {
		return name
	}
	return ""
}
