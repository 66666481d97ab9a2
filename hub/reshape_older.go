package hub

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/reshape"
)

// age is how the rows of one of a source's shapes are written, between two offsets.
type age struct {
	from, until int64
	// It is void once another owner, or a step, may have changed the target.
	epoch      string
	generation int64
	// source is the table as the target has it, and edit what that does to a row's fields.
	source *connectors.SourceTable
	edit   reshape.Edit
}

// update gives a live source's row the names that its target has, which may be of a later time: after a
// rewind or a kill, in a replay, or over a copy.
func (c *converter) update(ctx context.Context, id rowID, in *format.Row) (err error) {
	record := &c.records[id.record]
	if !c.followsShapes(record) {
		return nil
	}
	epoch, source := "", in.Change.Source
	if c.lease != nil {
		epoch = c.lease.Epoch
	}
	a := c.target.ages[source]
	if a == nil || record.Offset < a.from || record.Offset >= a.until || a.epoch != epoch || a.generation != c.connector.live.shapes.generation.Load() {
		if a, err = c.ageOf(ctx, id, in.Change); err != nil {
			return opaque(err)
		}
		a.epoch, c.target.ages[source] = epoch, a
	}
	if in.Change.Source = a.source; len(a.edit) > 0 {
		in.Fields, in.Change.Before = editFields(in.Fields, a.edit), editFields(in.Change.Before, a.edit)
	}
	return nil
}

func editFields(fields []format.Field, edit reshape.Edit) []format.Field {
	kept := fields[:0]
	for _, field := range fields {
		if field.Name = edit.Name(field.Name); field.Name != "" {
			kept = append(kept, field)
		}
	}
	return kept
}

// ageOf also reads the target again. Another of the connector's sinks may just have widened it, and the
// description that this one has would refuse or round what now fits.
func (c *converter) ageOf(ctx context.Context, id rowID, change *format.Change) (*age, error) {
	t, record := c.target, &c.records[id.record]
	if err := c.turn.awaitFirst(); err != nil {
		return nil, err
	}
	a := &age{until: math.MaxInt64, generation: c.connector.live.shapes.generation.Load()}
	story, err := c.storyOf(ctx, record, change.Source)
	if err != nil {
		return nil, err
	}
	if _, hasColumns := t.sink.(connectors.Editor); hasColumns && story.name != "" {
		if a.edit, err = c.fitOlder(ctx, &tableEvent{c, change, id, record}, story); err != nil {
			return nil, err
		}
	}
	if a.source, a.from = a.edit.Apply(story.source), record.Offset; len(story.later) > 0 {
		a.until = story.later[0].Offset
	}
	return a, nil
}

// fitOlder makes room for a row in a target that is past its time, and says what becomes of its fields.
func (c *converter) fitOlder(ctx context.Context, e *tableEvent, story *story) (reshape.Edit, error) {
	t := c.target
	c.unbind(story.name)
	table, err := t.describe(ctx, story.name)
	if errors.Is(err, connectors.ErrNoTable) {
		delete(t.tables, story.name)
		return nil, nil
	} else if err != nil || table.Open {
		return nil, err
	} else if table, err = t.keepChanges(ctx, table); err != nil {
		return nil, err
	} else if err := c.lookAhead(ctx, story, table.Table); err != nil {
		return nil, err
	}
	edit, doubt := story.edit(t, table.Table, false)
	if doubt != nil {
		if err := c.sendAll(ctx); err != nil {
			return nil, err
		}
		return nil, e.block(fmt.Sprintf("either renamed the column %q to %q in %s or dropped the one and added the other, and the target is in the later shape, "+
			"so it is not known where an earlier change belongs", doubt.From, doubt.To, e.Source.Name()), c.recopyChoice(e.Source), reshape.RenamesSetting)
	}
	plan := t.planFor(table.Table, edit.Apply(story.source))
	if plan.Later = story.touched(t); len(plan.Later) == 0 {
		return edit, nil
	}
	// The target gets what it would have had, had the changes come in their order.
	untouched := func(column connectors.Column) bool {
		return !slices.ContainsFunc(plan.Later, func(name string) bool { return strings.EqualFold(name, column.Name) })
	}
	plan.Ignored = plan.Later
	plan.Was.Columns, plan.Now.Columns = slices.DeleteFunc(plan.Was.Columns, untouched), slices.DeleteFunc(plan.Now.Columns, untouched)
	if plan.MayAlter {
		_, _, err = t.carryOut(ctx, table, c.lease, func(table *connectors.Table) (*reshape.Step, error) { return plan.Growth(ctx, table) })
	}
	return edit, err
}

// touched lists the target's columns that later steps add or change.
func (s *story) touched(t *target) (columns []string) {
	var names []string
	for _, step := range s.later {
		for _, r := range step.Renamed {
			if slices.Contains(names, r.From) {
				names = append(names, r.To)
			}
		}
		names = slices.Concat(names, step.Added, step.Changed)
	}
	for _, name := range names {
		columns = append(columns, t.mapper.UseOf(s.source, name).Columns()...)
	}
	return columns
}

// edit follows each column through those later steps that the target has taken. With sparing, only a step that was
// carried out takes a column away. doubt is a step that the target has taken, and that may have been no rename.
func (s *story) edit(t *target, table *connectors.Table, sparing bool) (edit reshape.Edit, doubt *reshape.Rename) {
	edit, merged := reshape.Edit{}, t.merged(s.source)
	keeps := t.definition.Source.Mapping.Renames == "keep"
	for _, column := range s.source.Columns {
		name, replaced, gone := column.Name, false, false
		var (
			names  []string
			unsure *reshape.Rename
		)
		for _, step := range s.later {
			replaced = replaced || !step.ahead && !merged && step.adds(column.Name)
			at := slices.IndexFunc(step.Renamed, func(r reshape.Rename) bool { return r.From == name })
			switch {
			case gone:
			case at >= 0 && (!step.ahead || !keeps):
				if r := &step.Renamed[at]; !r.Sure && unsure == nil {
					unsure = r
				}
				name = step.Renamed[at].To
				names = append(names, name)
			case at >= 0 || slices.Contains(step.Dropped, name):
				gone = !sparing || !step.ahead
			}
		}
		for _, r := range s.shared {
			if merged && r.From == name && !slices.ContainsFunc(s.source.Columns, func(c connectors.Column) bool { return c.Name == r.To }) {
				name, names = r.To, append(names, r.To)
			}
		}
		if !replaced && t.writes(table, s.source, column.Name) {
			continue
		}
		at := slices.IndexFunc(names, func(name string) bool { return t.writes(table, s.source, name) })
		switch {
		case at >= 0 && unsure != nil && copiedAfterRename(s.source):
			edit[column.Name] = ""
		case at >= 0 && unsure != nil:
			edit[column.Name], doubt = "", unsure
		case at >= 0:
			edit[column.Name] = names[at]
		case (gone || replaced) && len(t.mapper.UseOf(s.source, column.Name).Columns()) > 0:
			edit[column.Name] = ""
		}
	}
	return edit, doubt
}
