package hub

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/mapping"
)

// lane gathers a flush's rows for one table.
type lane struct {
	name    string
	table   *described
	source  *connectors.SourceTable
	binding *mapping.Binding
	batch   outgoing
	// settledSchema says that the table was read after every earlier batch was written.
	settledSchema bool
}

// lanes are a flush's tables.
type lanes struct {
	byName map[string]*lane
	last   *lane
	// waiting are the lanes that have rows, by their first.
	waiting []*lane
	// linked says that some table depends on others, so that rows must be written in the order they came.
	linked bool
}

// spareBatches holds the storage of finished flushes.
var spareBatches = sync.Pool{New: func() any { return &outgoing{Batch: &connectors.Batch{}} }}

func (l *lanes) release() {
	for _, done := range l.byName {
		spareBatches.Put(done.batch.slice(0, 0))
	}
}

// route finds a row's lane, which is nil if the row is not to be written.
func (c *converter) route(ctx context.Context, id rowID, in *format.Row) (*lane, error) {
	t, record := c.target, &c.records[id.record]
	if in.Change == nil {
		if in.Err != nil {
			return nil, in.Err
		} else if t.routed() {
			return nil, connectors.Refuse(connectors.MissingValue, "the record names no table")
		}
		return c.lane(ctx, t.definition.Sink.Target, nil, sample{in, record})
	}
	if !in.Change.Action.IsRow() && t.definition.Publishing().On {
		return nil, c.announce(ctx, id, in.Change)
	}
	if done, err := c.meetPairsSchema(ctx, id, in.Change); done {
		return nil, err
	}
	if !in.Change.Action.IsRow() && !t.passes {
		return nil, c.reshape(ctx, id, in.Change)
	} else if err := c.update(ctx, id, in); err != nil {
		return nil, err
	}
	to, err := t.routes.take(ctx, in.Change.Source)
	if err != nil || !to.included {
		return nil, err
	} else if err := t.mapper.Admits(in.Change.Source); err != nil {
		return nil, hopeless(err)
	} else if in.Err != nil && !t.passes {
		return nil, in.Err
	}
	if in.Op == connectors.Delete && t.creates() && t.tables[to.name] == nil && len(in.Change.Source.Columns) == 0 {
		// A delete may carry only its key, which is too little to make a table from.
		if _, err := t.describe(ctx, to.name); errors.Is(err, connectors.ErrNoTable) && len(in.Change.Source.Key) > 0 {
			return nil, nil
		}
	}
	return c.lane(ctx, to.name, in.Change.Source, sample{in, record})
}

// lane returns a table's lane, ready for a row from source.
func (c *converter) lane(ctx context.Context, name string, source *connectors.SourceTable, like sample) (*lane, error) {
	to := c.last
	if to == nil || to.name != name {
		if to = c.byName[name]; to == nil {
			to = &lane{name: name}
		}
	}
	rekeyed := source != nil && to.table != nil && to.table.AdoptsKey && len(source.Key) > 0 && (to.source == nil || !slices.Equal(to.source.Key, source.Key))
	if to.binding == nil || to.binding.Crowded() || rekeyed {
		to.source = source
		if err := c.rebind(ctx, to, func() (*described, error) {
			if table := c.target.tables[name]; table != nil && c.began.Sub(table.at) < table.life {
				return table, nil
			}
			return c.target.refresh(ctx, name, like)
		}); err != nil {
			return nil, opaque(err)
		}
		c.byName[name] = to
	}
	c.last = to
	return to, nil
}

// rebind writes a lane's rows so far, then changes or rereads its table and starts a new batch for it.
func (c *converter) rebind(ctx context.Context, to *lane, change func() (*described, error)) error {
	if to.batch.Batch != nil && len(to.batch.Rows) > 0 {
		if err := c.sendAll(ctx); err != nil {
			return err
		}
	}
	table, err := change()
	if err != nil {
		return err
	}
	binding, err := c.target.mapper.Bind(table.Table, to.source)
	if err != nil {
		return err
	}
	if !c.target.routed() {
		c.connector.progress.setNotes(table.Notes)
	}
	if to.batch.Batch == nil {
		to.batch = *spareBatches.Get().(*outgoing)
	}
	to.table, to.binding = table, binding
	to.batch = outgoing{&connectors.Batch{Table: binding.Table, Rows: to.batch.Rows[:0]}, to.batch.owners[:0]}
	c.linked = c.linked || table.Linked && c.connector.job == nil // which loads them in stages
	return nil
}

// enter makes a lane the one that takes the next row.
func (c *converter) enter(ctx context.Context, to *lane) error {
	if c.linked && len(c.waiting) > 0 && c.waiting[len(c.waiting)-1] != to {
		if err := c.sendAll(ctx); err != nil {
			return err
		}
	}
	if len(to.batch.Rows) == 0 {
		c.waiting = append(c.waiting, to)
	}
	return nil
}

// sendLast ends a flush. Only here can it go ahead of earlier ones.
func (c *converter) sendLast(ctx context.Context) error {
	var keys tableKeys
	if c.refusals == 0 {
		if keys = c.waitingKeys(); keys == nil && c.unordered() {
			keys = tableKeys{}
		}
	}
	if err := c.turn.awaitKeys(keys); err != nil {
		return err
	}
	return c.sendWaiting(ctx)
}

// waitingKeys is nil unless the waiting rows depend on nothing but their own keys.
func (c *converter) waitingKeys() tableKeys {
	source := &c.target.definition.Source
	routesChanges := source.Live != nil && c.connector.job == nil && c.target.routed()
	if len(c.waiting) == 0 || len(c.waiting) > 1 && !routesChanges {
		return nil
	}
	keys := tableKeys{}
	for _, to := range c.waiting {
		batch, name := to.batch.SplitMoves(), strings.ToLower(to.name)
		if table := batch.Table; !table.Concurrent || !table.Independent || batch.HasMove() || keys[name] != nil || routesChanges && !keyedApart(table) {
			return nil
		}
		keys[name] = batch.Keys()
	}
	return keys
}

// keyedApart reports whether a change to a table need only follow those to its own key, of all tables' changes.
func keyedApart(table *connectors.Table) bool {
	return table.Concurrent && table.Independent && !table.Linked && len(table.Key) > 0
}

// unordered reports whether the waiting rows may pass any others. A scan's rows come in no order, so that
// holds unless they may refer to each other, or share keys with another table's.
func (c *converter) unordered() bool {
	source := &c.target.definition.Source
	return source.Scans && !slices.ContainsFunc(c.waiting, func(to *lane) bool {
		table := to.batch.Table
		if len(table.Key) == 0 {
			return !table.Concurrent || !table.Independent && table.Linked
		}
		return !table.Concurrent || !table.Independent || source.Mapping.MergeTables
	})
}

func (c *converter) sendAll(ctx context.Context) error {
	if err := c.turn.awaitFirst(); err != nil {
		return err
	}
	return c.sendWaiting(ctx)
}

func (c *converter) sendWaiting(ctx context.Context) error {
	var first *standoff
	for _, to := range c.waiting {
		err := c.send(ctx, &to.batch)
		if at, stands := errors.AsType[*standoff](err); !stands && err != nil {
			return opaque(err)
		} else if stands && (first == nil || at.owner < first.owner) {
			first = at
		}
		to.batch = *to.batch.slice(0, 0)
	}
	if c.waiting = c.waiting[:0]; first != nil {
		return c.haltAt(first)
	}
	return nil
}

// halt blocks the connector at a record. What came before it is written and committed.
type halt struct {
	error
	record int32
}
