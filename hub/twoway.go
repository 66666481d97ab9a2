package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/reshape"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/hub/definition"
)

// checkPair refuses a live definition that another mirrors, unless the two make a sound pair. The others
// are those that are given, and the rest of the hub's.
func (h *Hub) checkPair(ctx context.Context, d *definition.Definition, others ...*definition.Definition) error {
	for _, c := range h.all() {
		if !slices.ContainsFunc(others, func(given *definition.Definition) bool { return given.Name == c.definition.Name }) {
			others = append(slices.Clip(others), c.definition)
		}
	}
	for _, other := range others {
		if other.Name == d.Name || !opposed(d, other) {
			continue
		}
		var problem string
		switch {
		case !d.Paired() || !other.Paired():
			problem = "each would send the other's writes back without end; give both two_way: true"
		case d.Source.Live.CopiesFirst && other.Source.Live.CopiesFirst:
			problem = "only one of them may copy and follow schema changes; give the other read: changes"
		case d.TwoWay.Conflicts == connectors.Overwrite && other.TwoWay.Conflicts == connectors.Overwrite:
			problem = "with conflicts: overwrite in both, a row that is written on both sides would swap values; give the losing side's definition conflicts: ignore"
		case d.TwoWay.Conflicts == connectors.Ignore && other.TwoWay.Conflicts == connectors.Ignore:
			h.loggerFor(d).Warn("both directions ignore conflicts, so a row that is written on both sides stays different", "other", other.Name)
			fallthrough
		default:
			continue
		}
		if shared, err := h.shareTables(ctx, d, other); err != nil {
			return err
		} else if shared {
			return hopeless(fmt.Errorf("%s writes the same tables in the other direction, and %s", other.Name, problem))
		}
	}
	return nil
}

// opposed reports whether each definition writes to the server that the other reads.
func opposed(a, b *definition.Definition) bool {
	aSource, aSink := a.Ends()
	bSource, bSink := b.Ends()
	return aSink.Server != "" && aSink.Server == bSource.Server && bSink.Server != "" && bSink.Server == aSource.Server
}

// shareTables reports whether some table's changes would come back to it, be it one that exists or one that a pattern names.
func (h *Hub) shareTables(ctx context.Context, pair ...*definition.Definition) (bool, error) {
	var (
		logs   [2]connectors.Log
		tables [2][]*connectors.SourceTable
	)
	for i, d := range pair {
		opened, closeLogs, err := h.openLogs(d)
		if err != nil {
			return false, err
		}
		defer closeLogs()
		logs[i] = opened[0]
		present, err := logs[i].Tables(ctx)
		if err != nil && !connectors.IsTargetFault(err) { // as while the other direction has yet to make the tables
			return false, splitError(err)
		}
		for _, table := range present {
			tables[i] = append(tables[i], table.SourceTable)
		}
		source, _ := d.Ends()
		for _, pattern := range slices.Concat(h.env(pair[0]).Patterns, h.env(pair[1]).Patterns, []string{"*"}) {
			tables[i] = append(tables[i], tableIn(d.Source.Type, source, strings.NewReplacer("*", "t", "?", "t").Replace(pattern)))
		}
	}
	// pass gives the table that one direction writes for another, or nil.
	pass := func(i int, table *connectors.SourceTable) *connectors.SourceTable {
		if table == nil || !logs[i].Selects(table) {
			return nil
		} else if to, err := newRoutes(pair[i]).plan(table); err == nil && to.included {
			_, sink := pair[i].Ends()
			return tableIn(pair[i].Sink.Type, sink, to.name)
		}
		return nil
	}
	for i := range pair {
		for _, table := range tables[i] {
			if back := pass(1-i, pass(i, table)); back != nil && back.Name() == table.Name() {
				return true, nil
			}
		}
	}
	return false, nil
}

// tableIn names a table as a log would.
func tableIn(kind string, home definition.Database, name string) *connectors.SourceTable {
	schema, table := sqlsink.SplitName(name)
	if kind == "postgres" {
		return &connectors.SourceTable{Database: home.Name, Schema: cmp.Or(schema, "public"), Table: table}
	}
	return &connectors.SourceTable{Database: cmp.Or(schema, home.Name), Table: table}
}

// withholdsCopy reports whether a pair does without the copy that an event calls for. The copy could not tell
// a row that the source has rewritten from one that is newer at the target.
func (r *receiver) withholdsCopy(event *connectors.LogEvent, known bool) bool {
	switch d := r.definition; {
	case !d.Paired(), !known && !d.KeepsSchema():
		return false
	case !known && !event.Created:
		r.logger.Info("a new table is followed from here on, without the rows that it already has", "table", event.Table.Name())
	case event.Rewritten || event.Replaced:
		r.logger.Warn("rows may have changed with no trace in the log, as by a schema change, and a two-way pair copies nothing unasked; "+
			"make the same change on both sides, and compare them", "table", event.Table.Name())
	}
	return true
}

// meetPairsSchema deals with a change of schema in a pair, and reports whether nothing else is to be done for it.
func (c *converter) meetPairsSchema(ctx context.Context, id rowID, change *format.Change) (done bool, err error) {
	t := c.target
	if !t.definition.Paired() || change.Action.IsRow() || change.Action == format.Truncate {
		return false, nil
	} else if t.definition.KeepsSchema() {
		return true, nil // it is most likely the other direction's own work
	}
	to, err := t.routes.plan(change.Source)
	if err != nil || !to.included || !change.Rewritten || change.Was == nil || c.picks != nil {
		return false, nil
	}
	table, err := t.describe(ctx, to.name)
	if errors.Is(err, connectors.ErrNoTable) {
		return false, nil
	} else if err != nil {
		return true, opaque(err)
	}
	added := reshape.Compare(change.Was, change.Source, change.Statement).Added
	for _, column := range change.Source.Columns {
		name := t.mapper.UseOf(change.Source, column.Name).ByName
		if name == "" || table.Find(name) >= 0 || t.mapper.Ignores(name) || !slices.Contains(added, column.Name) {
			continue
		} else if err := c.sendAll(ctx); err != nil {
			return true, err
		}
		return true, halt{hopeless(fmt.Errorf("the source has added the column %s to %s with a value for every row. In a two-way pair, rows that are "+
			"written at the target need that value too; add the column to the target's %s with the same default, and delivery goes on",
			connectors.Quote(column.Name), change.Source.Name(), to.name)), id.record}
	}
	return false, nil
}

// noteOverlap records, once a pair's round is copied, how far the changes reach that the copy may have seen.
func (a *applier) noteOverlap(ctx context.Context, r round) error {
	if !a.definition.Paired() {
		return nil
	}
	end, err := a.awaitCaptured(ctx)
	if err != nil {
		return err
	}
	return a.change(ctx, func(now *rounds) {
		overlaps := map[string]int64{}
		maps.Copy(overlaps, now.Overlaps)
		maps.DeleteFunc(overlaps, func(_ string, end int64) bool { return end <= r.At })
		for name := range r.Tables {
			overlaps[name] = end
		}
		now.Overlaps = overlaps
	})
}

// markOverlap tells the sink which of a change's rows a copy may have brought already.
func (c *converter) markOverlap(record *connectors.Record) {
	sieve := c.sieve()
	if sieve == nil || len(sieve.Overlaps) == 0 {
		return
	}
	for _, row := range c.mapped.Rows {
		if row.Change != nil {
			row.Change.Overlaps = record.Offset < sieve.Overlaps[row.Change.Source.Name()]
		}
	}
}
