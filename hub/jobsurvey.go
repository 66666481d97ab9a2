package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/subscription"
)

// survey lists the splits, and checks all that can be checked. Only if all is well does it make the missing tables.
func (p *part) survey(ctx context.Context) (*jobPlan, error) {
	plan := &jobPlan{Version: planVersion, Writes: p.definition.Job.Writes, genuine: true, marks: map[string]subscription.Tally{}}
	splits, err := p.listSplits(ctx, plan)
	if err != nil {
		return nil, splitError(err)
	}
	sources, targets := map[string]int{}, map[string]int{}
	for i, source := range plan.Sources {
		sources[source.Name()] = i
	}
	targetOf := func(source *connectors.SourceTable) (int, error) {
		name, err := p.targetName(ctx, source)
		if _, known := targets[name]; !known && err == nil {
			targets[name], plan.Tables = len(plan.Tables), append(plan.Tables, planTable{Name: name})
		}
		return targets[name], err
	}
	for _, source := range plan.Sources {
		if _, err := targetOf(source); err != nil {
			return nil, err
		}
	}
	if !p.target.routed() {
		_, _ = targetOf(nil) // its scripts run even if there is nothing to read
	}
	seen := map[*connectors.SourceTable]int{nil: -1}
	for _, split := range splits {
		index, known := seen[split.Table]
		if !known {
			// Shards and queries may differ in their columns, under one name.
			if index, known = sources[split.Table.Name()]; !known || !sameColumns(plan.Sources[index], split.Table) {
				index, plan.Sources = len(plan.Sources), append(plan.Sources, split.Table)
			}
			seen[split.Table] = index
		}
		target, err := targetOf(split.Table)
		if err != nil {
			return nil, err
		}
		split.Table = nil
		plan.Splits = append(plan.Splits, planSplit{split, index, target})
	}
	if err = p.target.mapper.Vet(plan.Sources...); !p.definition.IsCopy() { // which may have only some of the tables
		err = errors.Join(err, p.definition.Source.Mapping.Unmatched(plan.Sources))
	}
	if err != nil {
		return nil, hopeless(err)
	}
	return plan, p.fitTargets(ctx, plan, true)
}

func sameColumns(a, b *connectors.SourceTable) bool {
	return a.Server == b.Server && slices.Equal(a.Key, b.Key) && slices.EqualFunc(a.Columns, b.Columns, func(x, y connectors.Column) bool { return x.Name == y.Name && x.Type == y.Type })
}

// listSplits also gives the plan its source tables, of which an empty one may have no split.
func (p *part) listSplits(ctx context.Context, plan *jobPlan) (splits []connectors.Split, err error) {
	included := func(table *connectors.SourceTable) bool {
		return table == nil || p.definition.Source.Includes(table)
	}
	if scanner, scans := p.source.(connectors.Scanner); scans {
		tables, err := scanner.Tables(ctx)
		if err != nil {
			return nil, err
		}
		plan.Sources = slices.DeleteFunc(slices.Clone(tables), func(table *connectors.SourceTable) bool { return !included(table) })
	}
	if resumer, resumes := p.source.(connectors.Resumer); resumes && p.run.Cause != causeBackfill {
		state, since := p.hub.cluster.State(), map[string]connectors.Position{}
		for _, key := range state.Keys(p.reachedPrefix()) {
			if since[strings.TrimPrefix(key, p.reachedPrefix())], _, err = subscription.Load[connectors.Position](state, key); err != nil {
				return nil, err
			}
		}
		splits, plan.Reached, err = resumer.SplitsSince(ctx, since)
	} else {
		splits, err = p.source.Splits(ctx)
	}
	return slices.DeleteFunc(slices.Clone(splits), func(split connectors.Split) bool { return !included(split.Table) }), err
}

func (p *part) targetName(ctx context.Context, source *connectors.SourceTable) (string, error) {
	if source == nil {
		return p.definition.Sink.Target, nil
	}
	to, err := p.target.routes.take(ctx, source)
	if _, unfit := errors.AsType[*connectors.RowError](err); unfit {
		err = hopeless(fmt.Errorf("table %s: %s", source.Name(), err.Error()))
	}
	return to.name, err
}

// fitTargets checks each source table against its target, makes those that are missing, and notes in the plan
// what it finds. With early set the sink's script has yet to run, and is left the tables that it may make or alter.
func (p *part) fitTargets(ctx context.Context, plan *jobPlan, early bool) error {
	sourcesOf := map[string][]*connectors.SourceTable{}
	for _, source := range plan.Sources {
		name, err := p.targetName(ctx, source)
		if err != nil {
			return err
		}
		sourcesOf[name] = append(sourcesOf[name], source)
	}
	var (
		missing    []*planTable
		problems   []error
		references = map[string][]string{}
	)
	fit := func(planned *planTable, table *described) {
		problems = append(problems, p.fitTarget(planned, table.Table, sourcesOf[planned.Name]))
		references[planned.Name] = table.References
	}
	for i := range plan.Tables {
		planned := &plan.Tables[i]
		timed, returned := p.health.await(ctx, 0)
		table, err := p.target.describe(timed, planned.Name)
		returned()
		switch absent := errors.Is(err, connectors.ErrNoTable); {
		case early && (err == nil || absent) && shapes(p.target.sink, planned.Name):
		case err == nil && p.definition.IsCopy():
			if table, err = p.target.makeRoom(ctx, table, sourcesOf[planned.Name], p.lease); err != nil {
				return opaque(err)
			}
			fit(planned, table)
		case err == nil:
			fit(planned, table)
		case absent && p.target.creates():
			missing = append(missing, planned)
		case absent && (!early || !p.resets()):
			problems = append(problems, fmt.Errorf("%w; make it, or give the sink create: true", err))
		case errors.As(err, new(misfit)):
			problems = append(problems, err)
		case !absent:
			return err
		}
	}
	if err := errors.Join(problems...); err != nil {
		return hopeless(err)
	}
	for _, planned := range missing {
		like := sample{}
		if sources := sourcesOf[planned.Name]; len(sources) > 0 {
			if like = sampleOf(sources[0]); len(sources[0].Columns)+len(p.definition.Sink.Mapping.Columns) == 0 {
				planned.Own = true
				continue // its first row gives its columns
			}
		}
		table, err := p.target.refresh(ctx, planned.Name, like)
		if err != nil {
			return opaque(err)
		}
		fit(planned, table)
	}
	if err := errors.Join(problems...); err != nil {
		return hopeless(err)
	}
	orderTables(plan.Tables, references)
	return nil
}

func shapes(sink connectors.Sink, table string) bool {
	shaper, is := sink.(connectors.Shaper)
	return is && shaper.Shapes(table)
}

// sampleOf is a row of nulls, which stands for a table's rows before any is read.
func sampleOf(source *connectors.SourceTable) sample {
	row := &format.Row{Change: &format.Change{Action: format.Insert, Source: source}}
	for _, column := range source.Columns {
		row.Fields = append(row.Fields, format.Field{Name: column.Name, Value: connectors.Value{Kind: connectors.Null}})
	}
	return sample{row, &connectors.Record{Stream: &connectors.Stream{Name: source.Name(), Table: source}}}
}

func (p *part) fitTarget(planned *planTable, table *connectors.Table, sources []*connectors.SourceTable) error {
	if len(sources) == 0 {
		sources = []*connectors.SourceTable{nil}
	}
	planned.Repeatable = true
	for _, source := range sources {
		binding, err := p.target.mapper.Bind(table, source)
		if err == nil && source != nil {
			err = binding.Fits(source)
		}
		if err != nil {
			return err
		}
		// A topic has a key, and keeps every record all the same.
		keyed := len(binding.Table.Key) > 0 && !table.Raw
		planned.Repeatable = planned.Repeatable && (keyed || table.Ephemeral || table.Publishes || p.definition.IsCopy() && len(binding.Table.Key) > 0)
		// Files may hold a key more than once, and the last must win.
		planned.Serial = keyed && !p.definition.Source.Scans
	}
	return nil
}

// orderTables puts each table in a later stage than those that it refers to. A ring is cut anywhere.
func orderTables(tables []planTable, references map[string][]string) {
	bare := func(name string) string {
		return strings.ToLower(strings.Trim(name[strings.LastIndex(name, ".")+1:], "\"`"))
	}
	byName := map[string][]*planTable{}
	for i := range tables {
		byName[bare(tables[i].Name)] = append(byName[bare(tables[i].Name)], &tables[i])
	}
	placed := map[*planTable]bool{} // false while it is being placed
	var place func(*planTable)
	place = func(table *planTable) {
		if _, met := placed[table]; met {
			return
		}
		placed[table], table.Stage = false, 0
		for _, name := range references[table.Name] {
			for _, parent := range byName[bare(name)] {
				if place(parent); placed[parent] {
					table.Stage = max(table.Stage, parent.Stage+1)
				}
				table.Serial = table.Serial || parent == table
			}
		}
		placed[table] = true
	}
	for i := range tables {
		place(&tables[i])
	}
}
