package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinkhub/sinkhub/batching"
	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// paceStep is how much of a rate limit one chunk may use.
const paceStep = 50 * time.Millisecond

// pacer holds a node to its share of a job's rate limits.
type pacer struct {
	limits *definition.Job
	// nodes counts those that are reading.
	nodes atomic.Int64
	mu    sync.Mutex
	next  time.Time
}

// takes is how long the limits give this node for some rows.
func (p *pacer) takes(rows, bytes int) time.Duration {
	var seconds float64
	if p.limits.RowsPerSecond > 0 {
		seconds = float64(rows) / float64(p.limits.RowsPerSecond)
	}
	if p.limits.BytesPerSecond > 0 {
		seconds = max(seconds, float64(bytes)/float64(p.limits.BytesPerSecond))
	}
	return time.Duration(seconds * float64(max(p.nodes.Load(), 1)) * float64(time.Second))
}

func (p *pacer) wait(ctx context.Context, rows, bytes int) error {
	length := p.takes(rows, bytes)
	if length == 0 {
		return nil
	}
	p.mu.Lock()
	// Time that went unused is not saved up for a burst.
	if earliest := time.Now().Add(-paceStep); p.next.Before(earliest) {
		p.next = earliest
	}
	p.next = p.next.Add(length)
	until := p.next
	p.mu.Unlock()
	return connectors.Sleep(ctx, time.Until(until))
}

var errOtherRows = errors.New("its reading broke off, and it no longer starts with the same rows")

func (f *jobFeed) read(ctx context.Context, account *batching.Account, send func(chunk) bool) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(f.definition.Job.Concurrency)
	// After either of these, splits under way are finished, and no other is begun.
	var changed atomic.Pointer[error]
	ending := func() bool { return changed.Load() != nil || f.share.Context().Err() != nil || ctx.Err() != nil }
	for _, task := range f.tasks {
		group.Go(func() (err error) {
			defer f.contain(&err)
			version := int64(0)
			for i := 0; i < len(task) && err == nil && !ending(); i++ {
				r := &splitReading{jobFeed: f, index: task[i], account: account, send: send, version: version, seed: maphash.MakeSeed()}
				err, version = r.all(ctx), r.version
			}
			if errors.Is(err, errOtherRows) {
				changed.Store(new(err))
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || changed.Load() == nil {
		return err
	}
	return *changed.Load()
}

// splitReading reads one split to its end.
type splitReading struct {
	*jobFeed
	index   int
	stream  *connectors.Stream
	account *batching.Account
	send    func(chunk) bool
	// taken counts the records so far, and sum is their checksum.
	taken, version int64
	sum            uint64
	seed           maphash.Seed
	// ceiling is how many records its marks allow for, and ceilings counts those marks.
	ceiling  int64
	ceilings int
	// records are gathered for the next chunk.
	records     *[]connectors.Record
	cost, bytes int64
}

var spareChunks = sync.Pool{New: func() any { return new([]connectors.Record) }}

// incarnation is new for each reading of a keyed table whose earlier readings stay at the target. The table may have
// changed between them, and a reader who drops repeats by origin would drop the rows that have moved up.
func (r *splitReading) incarnation(split connectors.Split) string {
	planned := r.plan.incarnation(r.index)
	_, withdraws := r.target.sink.(connectors.Withdrawer)
	_, relays := r.definition.Sink.Settings.(connectors.Mixer)
	stays := relays || r.definition.IsCopy() && !r.plan.Tables[r.plan.Splits[r.index].Target].Repeatable
	if withdraws || !stays || split.Table == nil || len(split.Table.Key) == 0 {
		return planned
	}
	return subscription.Digest(planned, rand.Text())
}

// all tries again when the source fails. Rows that were taken already are skipped, if they come again as they were.
func (r *splitReading) all(ctx context.Context) error {
	split := r.plan.split(r.index)
	r.stream = &connectors.Stream{Name: split.Name, Incarnation: r.incarnation(split), Untyped: split.Untyped, Table: split.Table}
	if split.Table != nil && split.Table.Name() != "" {
		r.stream.Name = split.Table.Name()
	}
	r.version, r.records = subscription.NextVersion(r.version, time.Now().UnixMilli()), spareChunks.Get().(*[]connectors.Record)
	for {
		err := r.pass(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		} else if err = fmt.Errorf("reading %s: %w", split.Name, err); errors.Is(err, errOtherRows) || connectors.IsTargetFault(err) {
			return splitError(err)
		} else if err := r.health.failed(ctx, stagedError{splitError(err), reading}); err != nil {
			return err
		}
	}
}

func (r *splitReading) pass(ctx context.Context) error {
	var (
		count int64
		sum   uint64
	)
	limited := r.pace.takes(1, 1<<20) > 0
	for record, err := range r.source.Read(ctx, r.plan.split(r.index)) {
		if err != nil {
			return err
		}
		if count, sum = count+1, sum*31+maphash.Bytes(r.seed, record.Value); count <= r.taken {
			if count == r.taken && sum != r.sum {
				return errOtherRows
			}
			continue
		}
		r.taken, r.sum, r.version = count, sum, r.version+1
		record.Stream, record.Version = r.stream, cmp.Or(r.job.version, r.version)
		*r.records, r.cost, r.bytes = append(*r.records, record), r.cost+costOf(&record), r.bytes+int64(len(record.Value))
		if r.cost >= sourceChunk || limited && r.pace.takes(len(*r.records), int(r.bytes)) >= paceStep {
			if err := r.hand(ctx, false); err != nil {
				return err
			}
		}
	}
	if err := ctx.Err(); err != nil {
		return err // a source may end in silence then
	} else if count < r.taken {
		return errOtherRows
	}
	return r.hand(ctx, true)
}

func (r *splitReading) hand(ctx context.Context, last bool) error {
	records, cost := r.records, r.cost
	if err := r.pace.wait(ctx, len(*records), int(r.bytes)); err != nil {
		return err
	}
	if r.taken > r.ceiling && !r.plan.Tables[r.plan.Splits[r.index].Target].Repeatable {
		ceiling := r.taken
		if !last {
			ceiling *= 2 // so that a split waits for few marks
		}
		if err := r.job.store.Commit(ctx, map[string]subscription.Tally{r.plan.ceiling(r.index, r.ceilings): {Delivered: ceiling}}); err != nil {
			return err
		}
		r.ceiling, r.ceilings = ceiling, r.ceilings+1
	}
	granted, err := r.account.Reserve(ctx, max(cost, 1))
	if err != nil {
		return err
	}
	r.account.Settle(granted, cost)
	r.records, r.cost, r.bytes = spareChunks.Get().(*[]connectors.Record), 0, 0
	next := piece{split: r.index, stream: r.stream, count: len(*records), last: last}
	if !r.send(chunk{count: int64(next.count), cost: cost, unpack: func(add func(connectors.Record)) {
		for i := range *records {
			add((*records)[i])
		}
		r.receive(next)
		clear(*records)
		*records = (*records)[:0]
		spareChunks.Put(records)
	}}) {
		return ctx.Err()
	}
	return nil
}
