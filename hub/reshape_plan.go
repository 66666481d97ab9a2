package hub

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/reshape"
)

// shapeOf is a source's table as the definition writes it.
func (t *target) shapeOf(source *connectors.SourceTable) reshape.Shape {
	like := sampleOf(source)
	columns, key := t.mapper.Written(like.row, like.record)
	return reshape.Shape{Columns: columns, Key: key}
}

// planFor fits a table to a source, with nothing known of what it was made for. Its other columns that every
// row needs count as dropped.
func (t *target) planFor(table *connectors.Table, source *connectors.SourceTable) *reshape.Plan {
	sink := &t.definition.Sink.Mapping
	plan := &reshape.Plan{
		Now: t.shapeOf(source), Types: reshape.Plain{},
		MayAdd: t.mapper.AddsColumns(table), MayAlter: table.Owned || sink.UnknownFields == "add",
	}
	if t.definition.KeepsSchema() {
		plan.MayAdd, plan.MayAlter = false, false
	}
	if types, alters := t.sink.(connectors.Alterer); alters {
		plan.Types = types
	}
	for _, declared := range sink.DeclaredColumns() {
		plan.Declared = append(plan.Declared, declared.Name)
	}
	for _, column := range plan.Now.Columns {
		if t.mapper.Ignores(column.Name) {
			plan.Ignored = append(plan.Ignored, column.Name)
		}
	}
	filled := &connectors.Table{Columns: slices.Concat(t.mapper.WithDerived(plan.Now.Columns), connectors.OriginColumns(), connectors.ChangeColumns())}
	for _, column := range table.Columns {
		if column.Required() && !column.Filled && filled.Find(column.Name) < 0 {
			plan.Was.Columns = append(plan.Was.Columns, column)
		}
	}
	return plan
}

// planAlter tells a plan what the table was, and returns the step to remember. edit is how later changes have left the table.
func (e *tableEvent) planAlter(plan *reshape.Plan, story *story, edit reshape.Edit, table *connectors.Table) (*shapeStep, error) {
	t, tables := e.target, &e.target.definition.Source.Mapping
	step := &shapeStep{Table: e.Source.FullName(), Diff: reshape.Compare(e.Was, e.Source, e.Statement)}
	plan.Met, plan.Returned = story.met, map[string]string{}
	// Rows that are only appended each have the names of their time.
	keeps := tables.Renames == "keep" || table.Open && !t.empties()
	if len(step.Reused) > 0 && !keeps && !story.met {
		return nil, e.block(fmt.Sprintf("gave the name %q to another column in %s", step.Reused[0], e.Source.Name()),
			e.recopyChoice(e.Source), "mend the target by hand, and set the source's renames: keep")
	}
	renamed := reshape.Edit{}
	for _, r := range step.Renamed {
		from, to := t.mapper.UseOf(story.source, r.From), t.mapper.UseOf(story.source, edit.Name(r.To))
		former := from.Columns()
		if len(former) == 0 && table.Find(r.From) >= 0 {
			former = []string{r.From} // the definition has the new name already
		}
		if !table.Open {
			former = slices.DeleteFunc(former, func(name string) bool { return table.Find(name) < 0 && len(to.Columns()) == 0 })
		}
		did := fmt.Sprintf("renamed the column %q to %q in %s", r.From, r.To, e.Source.Name())
		switch {
		case story.met:
		case tables.Renames != "keep" && (from.Computed || len(from.Mapped) > 0 || len(former) > 0 && len(to.Columns()) == 0 && edit.Name(r.To) != ""):
			return nil, e.block(did+", and the definition names the former", "give the definition the new name", reshape.RenamesSetting)
		case tables.Renames != "keep" && len(former) == 0 && to.ByName != "" && table.Find(to.ByName) < 0 && !t.mapper.Ignores(to.ByName):
			return nil, e.block(did+", and the definition leaves out only the former", "leave out the new name too", reshape.RenamesSetting)
		}
		if keeps {
			step.Split(r)
			plan.Spared = append(plan.Spared, former...)
			continue
		}
		renamed[r.From] = r.To
		if len(former) > 0 && to.ByName != "" && !strings.EqualFold(former[0], to.ByName) {
			plan.Renamed = append(plan.Renamed, reshape.Rename{From: former[0], To: to.ByName, Sure: r.Sure})
		}
	}
	was := *renamed.Apply(e.Was)
	was.Server, was.Database, was.Schema, was.Table = story.source.Server, story.source.Database, story.source.Schema, story.source.Table
	plan.Was = t.shapeOf(edit.Apply(&was))
	for _, r := range plan.Renamed {
		if table.Find(r.From) < 0 && table.Find(r.To) < 0 { // it was no rename, so the latter is new
			plan.Was.Columns = slices.DeleteFunc(plan.Was.Columns, func(c connectors.Column) bool { return c.Name == r.To })
		}
	}
	for _, name := range step.Dropped {
		if step.adds(name) {
			continue
		}
		use := t.mapper.UseOf(story.source, name)
		if use.Computed && !story.met && tables.Renames != "keep" {
			return nil, e.block(fmt.Sprintf("dropped the column %q in %s, and the definition computes with it", name, e.Source.Name()), "take it out of the definition")
		}
		plan.Spared = append(plan.Spared, use.Mapped...)
		plan.Now.Columns = slices.DeleteFunc(plan.Now.Columns, func(c connectors.Column) bool { return slices.Contains(use.Mapped, c.Name) })
	}
	if len(t.definition.Sink.Key) > 0 {
		plan.Was.Key = nil
	}
	if t.merged(e.Source) {
		return step, nil
	}
	plan.Drops = tables.DroppedColumns
	for _, name := range step.Added {
		if slices.ContainsFunc(append(story.kept(), step.Dropped...), func(kept string) bool { return strings.EqualFold(kept, name) }) {
			for _, column := range t.mapper.UseOf(story.source, name).Columns() {
				plan.Returned[column] = asideName(column, e.record.Offset)
				plan.Was.Columns = slices.DeleteFunc(plan.Was.Columns, func(c connectors.Column) bool { return c.Name == column })
			}
		}
	}
	return step, nil
}

// asideName is where a dropped column's values stay once its name is taken again. It fits any server's 63 bytes.
func asideName(column string, offset int64) string {
	suffix := "_before_" + strconv.FormatInt(offset, 10)
	return strings.ToValidUTF8(column[:min(len(column), 63-len(suffix))], "") + suffix
}

// settled says of each rename whether it was one, by what a person has made of the target.
func (s *shapeStep) settled(t *target, source *connectors.SourceTable, table *connectors.Table) *shapeStep {
	for _, r := range s.Renamed {
		if !r.Sure && (!t.writes(table, source, r.To) || copiedAfterRename(source) && !t.merged(source)) {
			s.Split(r)
		}
	}
	for i := range s.Renamed {
		s.Renamed[i].Sure = true
	}
	return s
}

// copiedAfterRename reports whether the table's log orders a copy when a column is renamed. Older changes then
// need not fill it, so it does not matter whether it was one.
func copiedAfterRename(source *connectors.SourceTable) bool {
	return len(source.Columns) > 0 && source.Columns[0].Type.Native.Family == "postgres"
}

// writes reports whether a table has a use for a source's column.
func (t *target) writes(table *connectors.Table, source *connectors.SourceTable, column string) bool {
	use := t.mapper.UseOf(source, column)
	return use.Computed || slices.ContainsFunc(use.Columns(), func(name string) bool { return table.Find(name) >= 0 })
}
