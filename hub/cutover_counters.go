package hub

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// heir is a source table with its target.
type heir struct {
	source *connectors.SourceTable
	target *connectors.Table
}

// succeed sets the target's counters, and notes what else its tables lack.
func (o *cutover) succeed(ctx context.Context) error {
	d := o.definition.Copy("", nil)
	to, err := o.hub.openTarget(d)
	if err != nil {
		return err
	}
	defer to.close()
	successor, succeeds := to.sink.(connectors.Successor)
	if !succeeds {
		return nil
	}
	source, err := d.Source.Bounded.Open(o.hub.env(d))
	if err != nil {
		return err
	}
	defer source.(io.Closer).Close()
	tables, err := source.(connectors.Scanner).Tables(ctx)
	if err != nil {
		return err
	}
	fittings, err := source.(connectors.Fitted).Fittings(ctx)
	if err != nil {
		return err
	}
	heirs := map[string]heir{}
	for _, table := range tables {
		planned, err := to.routes.plan(table)
		if err != nil || !planned.included {
			continue
		}
		target, err := describeSink(ctx, to.sink, planned.name)
		if err != nil {
			return err
		}
		heirs[table.Name()] = heir{table, target}
	}
	wanted := map[string]*connectors.Fittings{}
	for _, name := range sortedKeys(heirs) {
		for _, theirs := range fittings[name] {
			renamed, target := to.inherit(heirs, heirs[name], theirs), heirs[name].target.Name
			if first := wanted[target]; first != nil { // shards are alike but for their counters
				first.Counters = append(first.Counters, renamed.Counters...)
			} else {
				wanted[target] = renamed
			}
		}
	}
	for _, target := range sortedKeys(wanted) {
		done, err := successor.Succeed(ctx, target, wanted[target])
		o.Counters, o.Lacking = append(o.Counters, done.Set...), append(o.Lacking, done.Lacking...)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			o.against("the counters of %s are not set: %v", target, err)
		}
		if slices.ContainsFunc(done.Lacking, func(l connectors.Lack) bool { return l.Counter }) {
			o.against("%s has no counter where the source has one, so inserts would fail; the hub alters only tables that it made", target)
		}
		if slices.ContainsFunc(done.Lacking, func(l connectors.Lack) bool { return l.Values }) {
			o.against("%s lacks the values of a generated column, which are not in the source's log; generate it at the target, or list it under the sink's drop", target)
		}
	}
	return nil
}

// inherit puts a table's fittings in its target's names, without those of columns that are not delivered.
func (t *target) inherit(heirs map[string]heir, h heir, theirs *connectors.Fittings) *connectors.Fittings {
	columns := func(h heir, names ...string) (renamed []string) {
		for _, name := range names {
			renamed = append(renamed, t.mapper.ColumnOf(h.target, h.source, name))
		}
		return renamed
	}
	f := &connectors.Fittings{Family: theirs.Family, Checks: theirs.Checks, Triggers: theirs.Triggers}
	for _, counter := range theirs.Counters {
		if counter.Column = columns(h, counter.Column)[0]; counter.Column != "" {
			f.Counters = append(f.Counters, counter)
		}
	}
	for _, filling := range theirs.Defaults {
		name := filling.Column
		filling.Undelivered = filling.Generated && !slices.ContainsFunc(h.source.Columns, func(c connectors.Column) bool { return c.Name == name })
		if filling.Column = columns(h, name)[0]; filling.Column == "" && filling.Undelivered {
			filling.Column = t.mapper.WouldName(h.source, name)
		}
		if filling.Column != "" {
			f.Defaults = append(f.Defaults, filling)
		}
	}
	for _, index := range theirs.Indexes {
		// A key that the target has widened, as with a shard's name, is not lacking.
		isKey := index.Unique && slices.Equal(index.Columns, h.source.Key) && len(h.target.Key) > 0
		if index.Columns = columns(h, index.Columns...); !isKey && !slices.Contains(index.Columns, "") {
			f.Indexes = append(f.Indexes, index)
		}
	}
	for _, key := range theirs.ForeignKeys {
		parent, delivered := heirs[key.Table.Name()]
		if key.Columns = columns(h, key.Columns...); delivered && !slices.Contains(columns(parent, key.To...), "") {
			key.Table, key.To = connectors.SourceTable{Table: parent.target.Name}, columns(parent, key.To...)
		} else {
			key.Table, key.To = connectors.SourceTable{Table: fmt.Sprint(key.Table.Name(), ", which is not delivered")}, nil
		}
		if !slices.Contains(key.Columns, "") {
			f.ForeignKeys = append(f.ForeignKeys, key)
		}
	}
	return f
}
