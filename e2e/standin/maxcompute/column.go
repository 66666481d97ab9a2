package maxcompute

import "slices"

// alterColumn takes the statements that change or drop a column, as in a project that allows schema evolution.
// Of the changes of type it has only those that need no conversion here.
func (x *execution) alterColumn(t *table) bool {
	dropping := x.accept("drop column")
	if !dropping && !x.accept("change column") {
		return false
	}
	name, after := x.name(), *t
	at := slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
	require(at >= 0, "ODPS-0130071:column %s cannot be resolved, or is a partition column", name)
	from := slices.Clone(t.columns)
	after.columns = slices.Clone(t.columns)
	switch changed := &after.columns[at]; {
	case dropping:
		after.columns, from = slices.Delete(after.columns, at, at+1), slices.Delete(from, at, at+1)
	case x.accept("null"):
		changed.notNull = false
	case x.accept("rename to"):
		changed.name = x.name()
	default:
		changed.name, changed.kind = x.name(), x.kind(x.hints["odps.sql.type.system.odps2"] == "true")
		require(changed.kind.storage() == from[at].kind.storage(), "ODPS-0130071:cannot change %s to %s", from[at].kind, changed.kind)
	}
	x.end()
	x.exec("CREATE TEMP TABLE evolving AS SELECT " + names(slices.Concat(from, t.partitionBy)) + " FROM " + quote(t.name))
	x.exec("DROP TABLE " + quote(t.name))
	*t = after
	x.store(t)
	x.exec("INSERT INTO " + quote(t.name) + " SELECT * FROM evolving")
	x.exec("DROP TABLE evolving")
	return true
}
