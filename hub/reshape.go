package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/reshape"
)

// reshape carries out a change of a table, once every row before it is written.
func (c *converter) reshape(ctx context.Context, id rowID, change *format.Change) error {
	if _, done := c.earlier[id]; done {
		return nil
	}
	e := &tableEvent{converter: c, id: id, record: &c.records[id.record], Change: change}
	switch {
	case change.Action == format.Truncate, change.Action == format.Drop:
		if c.followsShapes(e.record) {
			story, err := c.storyOf(ctx, e.record, change.Source)
			if err != nil {
				return err
			}
			change.Source = story.source
		}
		if change.Rewritten {
			return e.truncate(ctx, "may have removed rows of "+change.Source.Name()+" without logging them, as when a partition is dropped or the key is changed, so the table will be copied again")
		}
		return e.truncate(ctx, "ran "+strings.ToUpper(string(change.Action))+" on "+change.Source.Name())
	case !c.followsShapes(e.record) || c.picks != nil:
		return nil
	case change.Action == format.Rename:
		return e.renameTable(ctx)
	}
	return e.alter(ctx)
}

// tableEvent is a change of a table, at its record.
type tableEvent struct {
	*converter
	*format.Change
	id     rowID
	record *connectors.Record
}

// block halts at the record. did is what the source did, and choices are the ways on.
func (e *tableEvent) block(did string, choices ...string) error {
	choices = slices.DeleteFunc(choices, func(choice string) bool { return choice == "" })
	return halt{hopeless(fmt.Errorf("the source %s, at %s: %s", did, placeOf(e.record), strings.Join(choices, "; or "))), e.id.record}
}

// recopyChoice is "" where a new copy would leave the target's rows as they are.
func (c *converter) recopyChoice(source *connectors.SourceTable) string {
	if !c.target.empties() {
		return ""
	}
	return fmt.Sprintf("have the table emptied and copied again, with `sinkhub recopy %s %s`", c.target.definition.Name, source.Name())
}

// blockAt halts at a step that takes a person, or that the target has refused.
func (e *tableEvent) blockAt(ctx context.Context, table *connectors.Table, step *reshape.Step, refusal error) error {
	byHand := ""
	if alterer, alters := e.target.sink.(connectors.Alterer); alters && step.Kind != 0 {
		statements, err := alterer.Spell(ctx, table, &step.Alteration)
		if _, never := errors.AsType[*connectors.RowError](err); err != nil && !never && refusal == nil {
			return err
		} else if err == nil && len(statements) > 0 {
			byHand = "run this at the target, and the connector goes on: " + strings.Join(statements, "; ")
		}
	}
	did, recopy := step.Why+" in "+e.Source.Name(), e.recopyChoice(e.Source)
	if refusal != nil {
		did += fmt.Sprintf(", and the hub could not follow in %s (%v)", table.Name, refusal)
	}
	// A copy makes only the hub's own tables anew.
	if step.Kind != 0 && !table.Owned {
		recopy = ""
	}
	if byHand == "" && recopy == "" {
		byHand = "change " + table.Name + " to match, and the connector goes on"
	}
	return e.block(did, byHand, step.Or, recopy)
}

// alter follows a Create or an Alter.
func (e *tableEvent) alter(ctx context.Context) error {
	t := e.target
	if to, err := t.routes.plan(e.Source); err != nil || !to.included {
		return nil // its rows are filtered, or say what is wrong
	} else if err := e.sendAll(ctx); err != nil {
		return err
	}
	story, err := e.storyOf(ctx, e.record, e.Source)
	if err != nil {
		return err
	}
	to, err := t.routes.take(ctx, story.source)
	if err != nil || !to.included {
		return opaque(err)
	}
	defer e.unbind(to.name)
	table, err := t.describe(ctx, to.name)
	if errors.Is(err, connectors.ErrNoTable) {
		if !t.creates() {
			return nil // its first row blocks, if one comes
		} else if err = cmp.Or(e.lease.Confirm(ctx), t.mapper.Admits(story.source)); err == nil && e.Action == format.Alter {
			err = e.connector.refill(ctx, story.source)
		}
		if err == nil {
			_, err = t.refresh(ctx, to.name, sampleOf(story.source))
		}
		return opaque(err)
	} else if err != nil {
		return opaque(err)
	} else if table, err = t.keepChanges(ctx, table); err != nil {
		return err
	} else if err := e.lookAhead(ctx, story, table.Table); err != nil {
		return err
	}
	// A column that is dropped further on is still added, so that the target does not depend on the backlog.
	edit, _ := story.edit(t, table.Table, e.Action == format.Alter && t.mapper.AddsColumns(table.Table))
	plan, step := t.planFor(table.Table, edit.Apply(story.source)), (*shapeStep)(nil)
	plan.Later = story.touched(t)
	if e.Action == format.Alter {
		if step, err = e.planAlter(plan, story, edit, table.Table); err != nil {
			return err
		}
	} else if table.Owned && !t.merged(e.Source) && len(story.later) == 0 && len(t.definition.Sink.Key) == 0 {
		plan.Was.Key = keyOf(table.Table)
	}
	if table.Open {
		return e.alterOpen(ctx, plan, story, step)
	}
	if table, err = e.carryOutOrBlock(ctx, table, func(table *connectors.Table) (*reshape.Step, error) { return plan.Removal(table), nil }); err != nil {
		return err
	} else if step != nil && !plan.Met {
		// What follows could not tell a column that it has just added from one with a former life's values.
		if err := e.remember(ctx, story.name, step.settled(t, story.source, table.Table)); err != nil {
			return err
		}
	}
	_, err = e.carryOutOrBlock(ctx, table, func(table *connectors.Table) (*reshape.Step, error) { return plan.Growth(ctx, table) })
	return err
}

func keyOf(table *connectors.Table) (names []string) {
	for _, at := range table.Key {
		names = append(names, table.Columns[at].Name)
	}
	return names
}

// unbind has a table's next row read the target's last description.
func (c *converter) unbind(name string) {
	if to := c.byName[name]; to != nil {
		to.binding = nil
	}
}

// alterOpen follows a change in a target with no columns. One that keeps rows by key would be left with
// some rows in the former shape, where any other has each change in the shape of its time.
func (e *tableEvent) alterOpen(ctx context.Context, plan *reshape.Plan, story *story, step *shapeStep) error {
	if step == nil || plan.Met || !e.target.empties() {
		return nil
	}
	recopy, in := e.recopyChoice(e.Source), " in "+e.Source.Name()
	for _, r := range plan.Renamed {
		return e.block(fmt.Sprintf("renamed the column %q to %q%s, and stored rows have the former name", r.From, r.To, in), recopy, reshape.RenamesSetting)
	}
	for name := range plan.Returned {
		return e.block(fmt.Sprintf("added the column %q%s, and stored rows have the values of one that was dropped under that name", name, in), recopy)
	}
	table := e.target.tables[story.name].Table
	if table.AdoptsKey && len(table.Key) == 0 && !slices.Equal(plan.Was.Key, plan.Now.Key) || reshape.HasKey(table, plan.Was.Key) && !reshape.HasKey(table, plan.Now.Key) && len(e.target.definition.Sink.Key) == 0 {
		return e.block(fmt.Sprintf("changed the key from (%s) to (%s)%s", strings.Join(plan.Was.Key, ", "), strings.Join(plan.Now.Key, ", "), in), recopy)
	}
	return e.remember(ctx, story.name, step)
}

func (e *tableEvent) carryOutOrBlock(ctx context.Context, table *described, next func(*connectors.Table) (*reshape.Step, error)) (*described, error) {
	after, step, err := e.target.carryOut(ctx, table, e.lease, next)
	if _, refused := errors.AsType[*connectors.RowError](err); step != nil && (err == nil || refused || connectors.IsTargetFault(err)) {
		return nil, e.blockAt(ctx, after.Table, step, err)
	}
	return after, opaque(err)
}

// carryOut takes steps until there is no next. It returns one that takes a person, or that has failed.
func (t *target) carryOut(ctx context.Context, table *described, lease *connectors.Lease, next func(*connectors.Table) (*reshape.Step, error)) (*described, *reshape.Step, error) {
	var last connectors.Alteration
	for {
		step, err := next(table.Table)
		if err != nil || step == nil || step.ByHand {
			return table, step, err
		} else if step.Kind == last.Kind && step.Column == last.Column {
			return table, step, connectors.TargetFault(errors.New("the statement ran, and the column is as it was"))
		} else if err := t.alter(ctx, table.Table, &step.Alteration, lease); err != nil {
			return table, step, err
		}
		if table, err = t.describe(ctx, table.Name); err != nil {
			return nil, nil, err
		}
		last = step.Alteration
	}
}

func (t *target) alter(ctx context.Context, table *connectors.Table, a *connectors.Alteration, lease *connectors.Lease) error {
	column := connectors.Column{Name: a.Column, Type: a.Type}
	alterer, alters := t.sink.(connectors.Alterer)
	switch {
	case alters:
		if a.Kind == connectors.AddColumn {
			t.warnOfNarrowing(table.Name, column)
		}
		return alterer.Alter(ctx, table, a, lease)
	case a.Kind != connectors.AddColumn:
		return connectors.TargetFault(errors.New("this target's columns cannot be changed"))
	}
	if err := lease.Confirm(ctx); err != nil {
		return err
	}
	_, err := t.addColumn(ctx, table.Name, column)
	return err
}

// renameTable leaves the new name to the capture, which has it made and copied as any new table.
func (e *tableEvent) renameTable(ctx context.Context) error {
	t, did := e.target, fmt.Sprintf("renamed the table %s to %s", e.Was.Name(), e.Source.Name())
	from, err := t.routes.plan(e.Was)
	if err != nil || !from.included {
		return nil
	}
	to, err := t.routes.plan(e.Source)
	if selected, unknown := e.selects(e.Source); unknown != nil {
		return unknown
	} else if err != nil || !to.included || !selected {
		e.Source = e.Was
		return e.truncate(ctx, did+", which is not selected")
	} else if err := e.sendAll(ctx); err != nil {
		return err
	}
	story, err := e.storyOf(ctx, e.record, e.Was)
	if err != nil || story.met {
		return err
	}
	table, err := t.describe(ctx, from.name)
	switch sieve := e.sieve(); {
	case errors.Is(err, connectors.ErrNoTable), from.name == to.name, t.definition.Source.Mapping.Renames == "keep":
	case err != nil:
		return opaque(err)
	case table.Open && !t.empties(), sieve != nil && sieve.anew[e.Source.Name()] > e.record.Offset:
	default:
		return e.blockAtRename(ctx, table.Table, to.name, did)
	}
	if err := t.routes.release(ctx, e.Was, from.name); err != nil {
		return err
	}
	moved := &shapeStep{Table: e.Was.FullName(), MovedTo: &connectors.SourceTable{Server: e.Source.Server, Database: e.Source.Database, Schema: e.Source.Schema, Table: e.Source.Table}}
	if kept := story.kept(); len(kept) > 0 && from.name != to.name {
		if err := e.remember(ctx, to.name, &shapeStep{Table: e.Source.FullName(), Diff: reshape.Diff{Dropped: kept}}); err != nil {
			return err
		}
	}
	return e.remember(ctx, from.name, moved)
}

func (e *tableEvent) blockAtRename(ctx context.Context, table *connectors.Table, name, did string) error {
	byHand := fmt.Sprintf("remove %s at the target, and the table is copied to %s", table.Name, name)
	if e.target.merged(e.Was) {
		byHand = ""
		did += ", and " + table.Name + " has other tables' rows too"
	} else if alterer, alters := e.target.sink.(connectors.Alterer); alters {
		if _, err := describeSink(ctx, e.target.sink, name); errors.Is(err, connectors.ErrNoTable) {
			statements, err := alterer.Spell(ctx, table, &connectors.Alteration{Kind: connectors.RenameTable, NewName: name})
			if err != nil {
				return opaque(err)
			}
			if len(statements) > 0 {
				byHand = "run this at the target, and the connector goes on: " + strings.Join(statements, "; ")
			}
		}
	}
	return e.block(did, byHand, reshape.RenamesSetting, e.recopyChoice(e.Source))
}

// selects asks the logs, since a source's own settings name tables too.
func (e *tableEvent) selects(source *connectors.SourceTable) (bool, error) {
	logs, closeLogs, err := e.connector.hub.openLogs(e.target.definition)
	if err != nil {
		return false, err
	}
	defer closeLogs()
	return slices.ContainsFunc(logs, func(log connectors.Log) bool { return log.Selects(source) }), nil
}

// truncate deals with the loss of all of a table's rows as the definition says.
func (e *tableEvent) truncate(ctx context.Context, did string) error {
	t, tables := e.target, &e.target.definition.Source.Mapping
	to, err := t.routes.plan(e.Source)
	if err != nil || !to.included || tables.Truncates == "skip" {
		return nil
	}
	if err := e.sendAll(ctx); err != nil {
		return err
	}
	if displaced, err := t.routes.displaced(ctx, e.Source, to.name); displaced || err != nil {
		return err
	}
	table, err := t.describe(ctx, to.name)
	if errors.Is(err, connectors.ErrNoTable) {
		return nil // none of its rows are there
	} else if err != nil {
		return opaque(err)
	}
	truncater, truncates := t.sink.(connectors.Truncater)
	marks := t.marks(table, e.Source)
	advice := "set the source's truncates: apply to remove every row of the target, or skip to keep them"
	switch skipOnly := "; empty the target yourself if you wish, and set the source's truncates: skip"; {
	case !marks && (!truncates || table.Logs || len(table.Key) == 0 && !table.Open && table.Find(connectors.OpColumn) >= 0):
		advice = "this target cannot follow that" + skipOnly
	case t.merged(e.Source):
		advice = "the target may hold other tables' rows" + skipOnly
	case e.partitions > 1:
		advice = "rows in the topic's other partitions may have come before or after it" + skipOnly
	case tables.Truncates == "apply":
		if marks {
			err = t.void(ctx, e.lease, table, e.Change, e.record, e.id.index)
		} else if once, shared := truncater.(connectors.OnceTruncater); shared {
			err = once.TruncateOnce(ctx, table.Table, e.record, e.lease)
		} else {
			err = truncater.Truncate(ctx, table.Table, e.lease)
		}
		if err == nil {
			// A retry must not remove the rows that followed it.
			e.earlier[e.id] = outcome{rowID: e.id, fate: filtered}
		}
		return opaque(err)
	}
	switch live := e.connector.live != nil; {
	case live && e.Action == format.Truncate:
		return e.block(did, advice, e.recopyChoice(e.Source))
	case live && !t.merged(e.Source) && !table.Open:
		return e.block(did, advice, "drop or rename "+to.name+" at the target")
	}
	return e.block(did, advice)
}

// merged reports whether a table's target may have other tables' rows.
func (t *target) merged(source *connectors.SourceTable) bool {
	return t.definition.Source.Mapping.Merges(source)
}
