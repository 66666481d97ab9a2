package hub

import (
	"errors"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/batching"
	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
)

const mostInFlight = 8 * connectors.MB

// flight is a batch whose first attempt runs on a goroutine, and a sink, of its own.
type flight struct {
	*flush
	batch batching.Batch[connectors.Record]
	// place is the first attempt's turn.
	place *turn
	// reshapes says that it may change a table, which later batches' rows must be converted for.
	reshapes bool
	// err is the attempt's, once done is closed.
	err  error
	done chan struct{}
}

func (p *pump) mayLaunch() bool {
	most := min(p.definition.InFlight, max(2, int(mostInFlight/p.definition.Rule.Size)))
	flying := len(p.flights)
	return flying == 0 || flying < most && p.targets.concurrent && !p.flights[flying-1].reshapes && p.targets.ready()
}

func (p *pump) launch() {
	batch := p.queue.Take()
	if p.queue.Empty() {
		clear(p.opened)
	}
	f := &flight{flush: newFlush(p.connector, p.targets.take(), batch.Items), batch: batch, done: make(chan struct{})}
	f.lease, f.partitions, f.size, f.sifts = p.lease, p.feed.partitions(), batch.Size, p.live != nil
	f.reshapes = p.live != nil && slices.ContainsFunc(batch.Items, func(record connectors.Record) bool { return !captured.IsRow(record.Value) })
	var earlier []*turn
	for _, other := range p.flights {
		earlier = append(earlier, other.place)
	}
	f.place = newTurn(earlier)
	if f.turn = f.place; len(earlier) == 0 {
		f.refusalsBefore = p.deadInARow
	}
	p.flights = append(p.flights, f)
	p.account.SetFlushing(true)
	go func() {
		defer close(f.done)
		defer p.contain(&f.err)
		// One that ends in refusals may have stopped early, or be judged again.
		if f.err = f.try(p.writes); f.err == nil && f.complete && !f.endsRefused && f.outcomes[len(f.outcomes)-1].fate != refused {
			f.place.finish()
		}
	}()
}

// land settles the oldest flight. If its first attempt failed, it tries until it succeeds or must stop.
func (p *pump) land() error {
	f := p.flights[0]
	for err := f.conclude(p.writes, f.err, p.settle); err != nil; err = p.retry(f) {
		if p.job == nil {
			p.giveUp(1)
		} else if p.ground(1); errors.Is(err, errCanceled) {
			continue // A job keeps what it has read, since a table may not give the same rows again.
		}
		if err := p.failed(errors.Join(err, p.tryCommit())); err != nil {
			return err
		}
	}
	p.flights = slices.Delete(p.flights, 0, 1)
	if len(p.flights) > 0 {
		p.flights[0].place.begin()
	}
	p.targets.landed(f.target)
	p.release(f.batch.Items)
	p.queue.Reuse(f.batch)
	p.account.SetFlushing(len(p.flights) > 0)
	return nil
}

// retry first ends what failed attempts may have left running behind a lost connection.
func (p *pump) retry(f *flight) error {
	if err := p.takeOver(p.writes, f.target, p.lease); err != nil {
		return err
	}
	return f.attempt(p.writes, p.settle)
}

// targets are a connector's open sinks: one, and more while a backlog is written side by side.
type targets struct {
	hub   *Hub
	first *target
	idle  []*target
	// concurrent says that the table, as last described, takes several batches at once.
	concurrent bool
	lastShared time.Time
}

// ready reports whether a sink is free, and opens one if none is.
func (t *targets) ready() bool {
	if t.lastShared = time.Now(); len(t.idle) == 0 {
		another, err := t.hub.openTarget(t.first.definition)
		if err != nil {
			return false // the one that is open goes on alone
		}
		another.routes, t.idle = t.first.routes, append(t.idle, another)
	}
	return true
}

// take prefers the first, which alone follows the source's log.
func (t *targets) take() *target {
	at := max(slices.Index(t.idle, t.first), 0)
	taken := t.idle[at]
	t.idle = slices.Delete(t.idle, at, at+1)
	return taken
}

func (t *targets) put(free *target) { t.idle = append(t.idle, free) }

func (t *targets) landed(free *target) {
	t.put(free)
	t.concurrent = free.concurrent()
	t.shrink(30 * time.Second)
}

// shrink closes the further sinks, if none was needed for a while.
func (t *targets) shrink(unused time.Duration) {
	t.idle = slices.DeleteFunc(t.idle, func(free *target) bool {
		surplus := free != t.first && time.Since(t.lastShared) >= unused
		if surplus {
			free.close()
		}
		return surplus
	})
}

// concurrent reports whether batches may be converted side by side. Their turns decide whether they
// are also written so.
func (t *target) concurrent() bool {
	if t.definition.Job != nil {
		for _, table := range t.tables {
			return table.Concurrent // as the sink's others are
		}
	} else if t.definition.Source.Live != nil && t.routed() {
		// Only its own topic tells of a new table before that table's rows.
		for _, table := range t.tables {
			if keyedApart(table.Table) {
				return true
			}
		}
	}
	table := t.tables[t.definition.Sink.Target]
	if table == nil || !table.Concurrent || !table.Independent {
		return false
	}
	// Sequences are worked out from each change and those before it.
	return !t.definition.Source.Changes() || len(table.Key) > 0 && table.Find(connectors.SequenceColumn) < 0
}
