package hub

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	// A backlog is counted in stretches, so that one which is being delivered is not read again.
	stretchLength, mostStretches = 20_000, 500
	// countingTime is what one status spends on that. The next goes on from there.
	countingTime = 250 * time.Millisecond
)

// stretch is what some offsets of a live connector's topic hold.
type stretch struct {
	from, to int64
	tables   map[string]*pendingChanges
	orders   []round
}

// pendingChanges counts one table's, and has the commit time of the first.
type pendingChanges struct{ count, oldest int64 }

func (c *connector) tallyChanges(ctx context.Context, from, to int64) (stretch, error) {
	s := stretch{from: from, to: to, tables: map[string]*pendingChanges{}}
	if from >= to {
		return s, nil
	}
	err := c.hub.scanPartition(ctx, c.subscription.Topic, 0, from, to, func(r *subscription.Record) bool {
		if name, millis := captured.Glance(r.Value, r.Offset); name != nil {
			table := s.tables[string(name)]
			if table == nil {
				table = &pendingChanges{oldest: cmp.Or(millis, r.Time)}
				s.tables[string(name)] = table
			}
			table.count++
		} else if order := captured.ReadOrder(r.Value, r.Offset); order != nil {
			s.orders = append(s.orders, round{Order: *order, At: r.Offset})
		}
		return true
	})
	return s, cmp.Or(err, ctx.Err())
}

// join adds the stretch that follows.
func (s *stretch) join(next stretch) {
	s.to, s.orders = next.to, append(s.orders, next.orders...)
	for name, more := range next.tables {
		if s.tables[name] == nil {
			s.tables[name] = &pendingChanges{oldest: more.oldest}
		}
		s.tables[name].count += more.count
	}
}

// backlog is the stretches from the sync point on that have been counted.
type backlog struct {
	topicID   string
	stretches []stretch
}

// count sums up the changes from an offset on. The sum stops short of end if there is no time for more.
func (b *backlog) count(ctx context.Context, c *connector, topicID string, from, end int64) (stretch, error) {
	began, sum := time.Now(), stretch{from: from, to: from, tables: map[string]*pendingChanges{}}
	b.stretches = slices.DeleteFunc(b.stretches, func(s stretch) bool { return s.to <= from })
	if b.topicID != topicID || len(b.stretches) > 0 && (b.stretches[0].from > from || b.stretches[len(b.stretches)-1].to > end) {
		b.topicID, b.stretches = topicID, nil
	}
	if len(b.stretches) > 0 && b.stretches[0].from < from {
		rest, err := c.tallyChanges(ctx, from, b.stretches[0].to)
		if err != nil {
			return sum, err
		}
		b.stretches[0] = rest
	}
	for _, s := range b.stretches {
		sum.join(s)
	}
	for sum.to < end && len(b.stretches) < mostStretches && time.Since(began) < countingTime {
		next, err := c.tallyChanges(ctx, sum.to, min(sum.to+stretchLength, end))
		if err != nil {
			return sum, err
		}
		sum.join(next)
		if last := len(b.stretches) - 1; last >= 0 && next.to-b.stretches[last].from <= stretchLength {
			b.stretches[last].join(next)
		} else {
			b.stretches = append(b.stretches, next)
		}
	}
	return sum, nil
}
