package hub

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/connectors/reshape"
	"github.com/sinkhub/sinkhub/subscription"
)

// shapeStep is a change of a table, at its place in the topic.
type shapeStep struct {
	Incarnation string `json:"incarnation"`
	Offset      int64  `json:"offset"`
	// Table is the source's full name for it, and MovedTo has the names that a rename gave it.
	Table string `json:"table"`
	reshape.Diff
	MovedTo *connectors.SourceTable `json:"moved_to,omitempty"`
	// ahead marks one that is not carried out yet.
	ahead bool
}

// shapeHistory lets a change be applied to a target that is in a later shape. The hub's state has the steps that
// were carried out. Those still to come are read from the topic, when a target seems to be past them.
type shapeHistory struct {
	// generation rises whenever a target may have changed its shape.
	generation atomic.Int64

	mu sync.Mutex
	// ahead has the steps between two offsets of one topic.
	incarnation string
	from, to    int64
	ahead       []shapeStep
}

func (s captureStore) stepPrefix(target string) string {
	return s.prefix + "step/" + subscription.Digest(target) + "/"
}

// remember stores that the event was carried out at a target.
func (e *tableEvent) remember(ctx context.Context, target string, step *shapeStep) error {
	live := e.connector.live
	step.Incarnation, step.Offset = e.record.Stream.Incarnation, e.record.Offset
	if err := e.lease.Confirm(ctx); err != nil {
		return err
	}
	defer live.shapes.generation.Add(1)
	key := fmt.Sprint(live.store.stepPrefix(target), subscription.Digest(step.Table, step.Incarnation), "/", step.Offset)
	return subscription.Save(ctx, live.store.state, map[string]*shapeStep{key: step})
}

// steps gives those carried out at a target, in order. Any of a former topic come first.
func (s captureStore) steps(target, incarnation string) (steps []shapeStep, err error) {
	for _, key := range s.state.Keys(s.stepPrefix(target)) {
		step, _, err := subscription.Load[shapeStep](s.state, key)
		if err != nil {
			return nil, err
		} else if step.Incarnation != incarnation {
			step.Offset += math.MinInt64
		}
		steps = append(steps, step)
	}
	sortSteps(steps)
	return steps, nil
}

func sortSteps(steps []shapeStep) {
	slices.SortStableFunc(steps, func(a, b shapeStep) int { return cmp.Compare(a.Offset, b.Offset) })
}

// story is what is known of a table's changes, as seen from one record.
type story struct {
	record *connectors.Record
	// source is the record's table under its latest known name, which goes to the target name.
	source *connectors.SourceTable
	name   string
	// earlier and later are its steps on either side, and met says that the record's own was carried out.
	earlier, later []shapeStep
	met            bool
	// shared are the renames that other tables have made in the same target.
	shared []reshape.Rename
}

// followsShapes reports whether a record is among a live source's changes, on its way to the real target.
func (c *converter) followsShapes(record *connectors.Record) bool {
	_, previews := c.target.sink.(*rehearsal)
	_, verifies := c.target.sink.(*recorder)
	return c.connector.live != nil && record.Stream.Table == nil && !previews && !verifies
}

// storyOf must come when every earlier batch is settled.
func (c *converter) storyOf(ctx context.Context, record *connectors.Record, source *connectors.SourceTable) (*story, error) {
	if err := c.turn.awaitFirst(); err != nil {
		return nil, err
	}
	store := c.connector.live.store
	if err := store.state.Sync(ctx, 0); err != nil {
		return nil, err
	}
	s := &story{record: record, source: source}
	for since, first := record.Offset, true; ; first = false {
		to, err := c.target.routes.plan(s.source)
		if s.name = to.name; err != nil || !to.included {
			return s, nil
		}
		steps, err := store.steps(to.name, record.Stream.Incarnation)
		if err != nil {
			return nil, err
		}
		moved := s.take(steps, since, first)
		if moved == nil {
			return s, nil
		}
		renamed := *moved.MovedTo
		renamed.Key, renamed.Columns = source.Key, source.Columns
		s.source, since = &renamed, moved.Offset
	}
}

// take sorts a target's steps into the story, up to one by which the table left it.
func (s *story) take(steps []shapeStep, since int64, first bool) (moved *shapeStep) {
	for i, step := range steps {
		switch {
		case step.Table != s.source.FullName():
			s.shared = append(s.shared, step.Renamed...)
		case step.Offset > since:
			if s.later = append(s.later, step); step.MovedTo != nil {
				return &steps[i]
			}
		case first && step.Offset == since:
			s.met = true
		case first && step.MovedTo != nil:
			s.earlier = nil // they were another table's
		case first:
			s.earlier = append(s.earlier, step)
		}
	}
	return nil
}

// kept lists the columns that were dropped and have not come back.
func (s *story) kept() (names []string) {
	for _, step := range s.earlier {
		names = slices.DeleteFunc(append(names, step.Dropped...), step.adds)
	}
	return names
}

func (s *shapeStep) adds(name string) bool {
	return slices.ContainsFunc(s.Added, func(added string) bool { return strings.EqualFold(added, name) }) ||
		slices.ContainsFunc(s.Renamed, func(r reshape.Rename) bool { return strings.EqualFold(r.To, name) })
}

// lookAhead adds the steps that are still to come, if the target differs from the story's table as one past them would.
func (c *converter) lookAhead(ctx context.Context, s *story, table *connectors.Table) error {
	if table.Open || !c.target.seemsNewer(table, s.source) {
		return nil
	}
	h := &c.connector.live.shapes
	h.mu.Lock()
	defer h.mu.Unlock()
	if at := s.record.Offset; h.incarnation != s.record.Stream.Incarnation || at < h.from || at > h.to {
		h.incarnation, h.from, h.to, h.ahead = s.record.Stream.Incarnation, at, at, nil
	}
	if err := c.connector.readSteps(ctx, h); err != nil {
		return err
	}
	for _, step := range h.ahead {
		known := slices.ContainsFunc(s.later, func(other shapeStep) bool { return other.Offset >= step.Offset && !other.ahead })
		if step.Offset > s.record.Offset && step.Table == s.source.FullName() && !known {
			s.later = append(s.later, step)
		}
	}
	return nil
}

func (t *target) seemsNewer(table *connectors.Table, source *connectors.SourceTable) bool {
	plan := t.planFor(table, source)
	return len(plan.Was.Columns) > 0 || slices.ContainsFunc(plan.Now.Columns, func(column connectors.Column) bool {
		at := table.Find(column.Name)
		if at < 0 {
			return true
		}
		stored := &table.Columns[at]
		return table.Owned && (stored.NotNull && !column.NotNull && !slices.Contains(table.Key, at) ||
			stored.Type.Kind != column.Type.Kind && !stored.Type.Akin(column.Type) && column.Type.Kind != connectors.Bool ||
			stored.Type.Akin(column.Type) && !stored.Type.Covers(column.Type))
	})
}

// readSteps reads on to the topic's end.
func (c *connector) readSteps(ctx context.Context, h *shapeHistory) error {
	span, err := c.changesSpan()
	if err != nil {
		return err
	}
	for records, err := range c.hub.cluster.Scan(ctx, c.subscription.Topic, []int64{max(h.to, span.First)}, []int64{span.End}) {
		if err != nil {
			return err
		}
		for i := range records {
			if entry := captured.ReadAlter(records[i].Value, records[i].Offset); entry != nil {
				was, err := c.live.store.shape(ctx, entry.Was)
				if err != nil {
					return err
				}
				now, err := c.live.store.shape(ctx, entry.Shape)
				if err != nil {
					return err
				}
				h.ahead = append(h.ahead, shapeStep{Offset: entry.At, Table: now.FullName(), Diff: reshape.Compare(was, now, entry.Statement), ahead: true})
			}
			h.to = records[i].Offset + 1
		}
	}
	return ctx.Err()
}
