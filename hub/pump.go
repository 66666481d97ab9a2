package hub

import (
	"context"
	"errors"
	"time"

	"github.com/sinkhub/sinkhub/batching"
	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	// lastFlushTime bounds a flush once the connector is to stop. It is within the group's rebalance timeout.
	lastFlushTime = 45 * time.Second
	// commitEvery spaces commits while batches follow each other. A crash repeats that much more.
	commitEvery = 250 * time.Millisecond
	// mostReadAhead is how much of the next batch is gathered while one is being written.
	mostReadAhead = 4 * connectors.MB
)

// errRestart asks for the feed to be read again from its last commit.
var errRestart = errors.New("read-ahead was given up")

// pump moves a feed's records to a target. Batches are written by flights, and are settled and
// committed here, in order.
type pump struct {
	*connector
	feed    feed
	lease   *connectors.Lease
	targets *targets
	account *batching.Account
	queue   *batching.Queue[connectors.Record]
	// ctx ends when the connector is to stop, and writes a while later, so that stopping causes no repeats.
	ctx, writes context.Context
	// reader is nil once the feed has ended or the read-ahead has been given up.
	reader *reader
	// gaveUp says that records were received which will never be settled.
	gaveUp bool
	// ordered says that the queue has a copy order, which waits for no batch to fill.
	ordered bool
	// pairer is nil unless an update can span two records. It is the pump's own, as flights use theirs.
	pairer format.Pairer
	// opened has the partitions whose last queued record is the first half of an update.
	opened  map[int32]bool
	flights []*flight
	// settled is what the next commit will cover. Its since is zero if that is nothing.
	settled struct {
		records int
		totals  Totals
		since   time.Time
	}
}

// deliver pumps until the feed ends or ctx does. Either way it first flushes what it has read.
func (c *connector) deliver(ctx context.Context, from feed, to *target) (err error) {
	if err := c.passGate(ctx); err != nil {
		return err
	}
	if to.order, err = c.loadLogOrder(ctx); err != nil {
		return err
	}
	to.mapper.Position = to.order.position
	writes, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(lastFlushTime, abort)
		if from.lost() {
			abort()
		}
	})()
	lease := from.lease()
	if err := c.takeOver(ctx, to, lease); ctx.Err() != nil {
		return nil // nothing has been read
	} else if err != nil {
		return stagedError{err, writing}
	}
	decoder, err := c.hub.decoderFor(c.definition)
	if err != nil {
		return err
	}
	pairer, _ := decoder.(format.Pairer)
	pool := &targets{hub: c.hub, first: to, idle: []*target{to}}
	defer pool.shrink(0)
	for {
		from.forget()
		rule := batching.Rule{Interval: c.definition.Rule.Interval, Size: int64(c.definition.Rule.Size)}
		p := &pump{
			connector: c, feed: from, lease: lease, targets: pool, pairer: pairer, opened: map[int32]bool{}, ctx: ctx, writes: writes,
			account: c.hub.budget.Open(), queue: batching.NewQueue[connectors.Record](rule),
		}
		if err := p.run(); !errors.Is(err, errRestart) {
			return err
		} else if ctx.Err() != nil {
			return nil
		}
	}
}

func (p *pump) run() (err error) {
	defer p.account.Close()
	defer p.progress.update(func(v *progressView) { v.waiting, v.readPoints, v.due = 0, nil, time.Time{} })
	source := p.startReading(p.ctx, p.feed, p.account)
	p.reader = source
	defer p.giveUp(0)

	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for err == nil {
		p.shedBacklog()
		for p.isDue() && p.mayLaunch() {
			p.launch()
		}
		idle := len(p.flights) == 0
		switch since := p.settled.since; {
		case !since.IsZero() && (idle || time.Since(since) >= commitEvery):
			err = p.commit()
		case p.gaveUp:
			err = errRestart
		case idle && p.reader == nil && source.err != nil && p.ctx.Err() == nil:
			err = stagedError{source.err, reading}
		case idle && p.reader == nil:
			return nil
		default:
			err = p.await(timer)
		}
	}
	return err
}

// isDue reports whether the queue's first batch should be written now.
func (p *pump) isDue() bool {
	due := p.queue.Due()
	p.ordered = p.ordered && !due.IsZero()
	return !due.IsZero() && (p.reader == nil || p.ordered || !due.After(time.Now()))
}

// await deals with the next event: a chunk, the end of the oldest write, a timer, or a full budget.
func (p *pump) await(timer *time.Timer) error {
	var (
		chunks          <-chan chunk
		written         <-chan struct{}
		pressure, asked <-chan struct{}
		wake            time.Time
	)
	if len(p.flights) > 0 {
		written = p.flights[0].done
	} else if !p.queue.Empty() {
		pressure, asked = p.account.Pressure(), p.flushNow
	}
	p.progress.update(func(v *progressView) { v.due = p.queue.Due() })
	if due := p.isDue(); due && written == nil {
		return nil // it fell due just now
	} else if !due {
		wake = p.queue.Due()
		if p.reader != nil && (written == nil || p.queue.Size() < int64(mostReadAhead)) {
			chunks = p.reader.chunks
		}
	}
	if since := p.settled.since; !since.IsZero() && (wake.IsZero() || since.Add(commitEvery).Before(wake)) {
		wake = since.Add(commitEvery)
	}
	if timer.Stop(); !wake.IsZero() {
		timer.Reset(time.Until(wake))
	}

	select {
	case <-timer.C:
	case <-written:
		return p.land()
	case <-pressure:
		p.launch()
	case <-asked:
		p.launch()
	case next, more := <-chunks:
		if more {
			p.receive(next)
		} else {
			p.reader = nil
		}
	}
	return nil
}

func (p *pump) receive(next chunk) {
	now := time.Now()
	next.unpack(func(record connectors.Record) {
		size := p.weight(int64(len(record.Key) + len(record.Value)))
		p.ordered = p.ordered || p.live != nil && captured.ReadOrder(record.Value, record.Offset) != nil
		if p.pairer != nil && p.follow(new(record)) {
			p.queue.AddOpening(record, size, now)
		} else {
			p.queue.Add(record, size, now)
		}
	})
	p.progress.wait(int(next.count))
	p.health.passed(reading)
	if next.count == 0 && p.queue.Empty() {
		p.settle(nil, Totals{}) // only offsets moved
	}
}

// follow reports whether the batch should stay open after a record, for the second half of an update.
func (p *pump) follow(record *connectors.Record) bool {
	if !p.opened[record.Partition] && p.pairer.Opens(record) {
		p.opened[record.Partition] = true
	} else {
		delete(p.opened, record.Partition)
	}
	// A change of key sends the second half to another partition, so it is not awaited for ever.
	if p.queue.Size() > int64(p.definition.Rule.Size+mostReadAhead) {
		clear(p.opened)
	}
	return len(p.opened) > 0
}

func (p *pump) settle(records []connectors.Record, rows Totals) {
	p.feed.settle(records)
	s := &p.settled
	if s.since.IsZero() {
		s.since = time.Now()
	}
	s.records += len(records)
	s.totals.add(rows)
}

// commit records what is settled, trying until it succeeds or must stop.
func (p *pump) commit() error {
	for {
		err := p.tryCommit()
		if err == nil {
			p.health.passed(writing)
			return nil
		}
		if err := p.failed(err); err != nil {
			return err
		}
	}
}

func (p *pump) tryCommit() error {
	if p.settled.since.IsZero() {
		return nil
	}
	if err := p.targets.first.order.save(p.writes); err != nil {
		return err
	}
	if err := p.feed.commit(p.writes, !p.gaveUp && len(p.flights) == 0 && p.queue.Empty()); err != nil {
		return err
	}
	p.progress.committed(p.settled.records, p.settled.totals)
	p.settled.records, p.settled.totals, p.settled.since = 0, Totals{}, time.Time{}
	return nil
}

// failed waits to try again after an error, or returns why not to.
func (p *pump) failed(err error) error {
	switch {
	case p.feed.lost():
		return subscription.ErrClaimLost
	case errors.Is(err, subscription.ErrClaimLost) || errors.Is(err, subscription.ErrReplaced) || errors.Is(err, errTooDirty) || errors.As(err, new(orderMet)):
		return err
	case errors.Is(err, errInDoubt):
		return stagedError{err, writing}
	}
	if gaveUp := p.health.failed(p.ctx, stagedError{err, writing}); gaveUp != nil || p.live == nil || p.live.repeating == nil {
		return gaveUp
	} else if errors.As(err, new(hopelessError)) || connectors.IsTargetFault(err) {
		return nil // a streak of refusals must go on blocking
	}
	return p.live.repeating(p.writes)
}

// giveUp drops every record but those of the oldest flights, so that a blocked connector starves no other.
func (p *pump) giveUp(keep int) {
	if p.gaveUp = true; p.reader != nil {
		p.reader.stop()
		p.reader = nil
	}
	p.ground(keep)
	for _, later := range p.flights[keep:] {
		p.targets.put(later.target)
		p.drop(later.batch.Items)
	}
	for p.flights = p.flights[:keep]; !p.queue.Empty(); {
		p.drop(p.queue.Take().Items)
	}
}

// ground waits for all but the oldest flights to end: a write that is under way must not land after
// the same rows are written again.
func (p *pump) ground(keep int) {
	for _, later := range p.flights[keep:] {
		later.place.cancel()
	}
	for _, later := range p.flights[keep:] {
		<-later.done
	}
}

func (p *pump) drop(records []connectors.Record) {
	p.release(records)
	p.progress.wait(-len(records))
}

func (p *pump) release(records []connectors.Record) {
	var cost int64
	for i := range records {
		cost += costOf(&records[i])
	}
	p.account.Release(cost)
}
