package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// applier delivers a live connector's topic under one claim, and carries out the copy orders in it.
type applier struct {
	*connector
	feed   *topicFeed
	target *target
	// mu guards rounds, which a copy changes beside the pump.
	mu     sync.Mutex
	rounds rounds
	saved  *subscription.Owned[rounds]
	// copying and awaiting run beside the pump. The latter finds the end that `run` stops at, or the time to mend.
	copying, awaiting *task
	end               int64
	// repeats counts the writes that were tried again, and covered those that came before the awaited end.
	repeats, covered atomic.Int64
}

// task is work on a goroutine of its own.
type task struct {
	// over ends when the work has, with err.
	over context.Context
	err  error
	stop func()
}

func (c *connector) start(ctx context.Context, work func(context.Context) error) *task {
	over, done := context.WithCancel(context.Background())
	ctx, cancel := context.WithCancel(ctx)
	t := &task{over: over, stop: func() { cancel(); <-over.Done() }}
	go func() {
		defer done()
		defer c.contain(&t.err)
		t.err = work(ctx)
	}()
	return t
}

// apply returns when the claim ends or, under `run`, once the target has caught up with the source.
func (c *connector) apply(from *topicFeed, to *target) (caughtUp bool, err error) {
	ctx := from.claim.Context()
	if len(from.claim.Synced()) == 0 {
		<-ctx.Done() // another node has the one partition
		return false, nil
	}
	a := &applier{connector: c, feed: from, target: to}
	if err := a.load(ctx); err != nil {
		return false, err
	}
	c.live.repeating = a.repeating
	defer func() { c.live.repeating = nil }()
	defer c.start(ctx, a.watchTables).stop()
	defer c.start(ctx, a.keepMerging).stop()
	defer func() { a.drop(&a.copying); a.drop(&a.awaiting) }()
	for c.ends = nil; ctx.Err() == nil && err == nil; {
		if c.ends != nil && from.reached(c.endOf) {
			// A copy that this very run has asked for comes before its end.
			if c.live.refilling.Swap(false) {
				a.drop(&a.awaiting)
				c.ends = nil
				continue
			}
			return true, errors.Join(a.mend(ctx), a.mergeCopies(ctx))
		}
		err = a.step(ctx)
	}
	return false, err
}

func (a *applier) drop(t **task) {
	if *t != nil {
		(*t).stop()
		*t = nil
	}
}

func (a *applier) synced() int64 { return a.feed.claim.Synced()[0].Offset }

func (a *applier) load(ctx context.Context) (err error) {
	store := a.live.store
	if err := store.state.Sync(ctx, 0); err != nil {
		return err
	} else if a.rounds, a.saved, err = subscription.LoadOwned[rounds](store.state, store.roundsKey()); err != nil {
		return err
	}
	if generation := a.subscription.Generation(); generation != a.rounds.Generation {
		a.rounds.Generation, a.rounds.Next = generation, a.synced()
		replaced, _, err := subscription.Load[int64](store.state, store.replacedKey())
		if err != nil {
			return err
		}
		a.rounds.Queue = slices.DeleteFunc(a.rounds.Queue, func(r round) bool { return r.At >= a.synced() || r.At < replaced })
		if err := a.change(ctx, func(*rounds) {}); err != nil { // for status
			return err
		}
	}
	if err := a.refillMoved(ctx); err != nil {
		return err
	} else if err := store.state.Sync(ctx, 0); err != nil {
		return err
	}
	// A run would end at the very change that a copy has been asked for to get past.
	for a.once && len(store.state.Keys(store.askedPrefix())) > 0 && pause(ctx, gatePoll/4) {
		if err := store.state.Sync(ctx, 0); err != nil {
			return err
		}
	}
	a.live.sieve.Store(&sieve{})
	return errors.Join(a.unsettle(ctx), a.readTables())
}

func (a *applier) readTables() error {
	tables, err := a.live.store.tables()
	anew := map[string]int64{}
	for _, table := range tables {
		if table.Anew > 0 {
			anew[table.Name] = table.Anew
		}
	}
	a.resift(func(s *sieve) { s.anew = anew })
	return err
}

// watchTables lets a pump that is blocked at a table's change hear that the table is to be copied again.
func (a *applier) watchTables(ctx context.Context) error {
	for pause(ctx, time.Second) {
		if cause, _ := a.health.blocked(); cause != "" && a.live.store.state.Sync(ctx, time.Second) == nil {
			_ = a.readTables() // the capture reports what cannot be read
		}
	}
	return nil
}

func (a *applier) resift(change func(*sieve)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := *a.live.sieve.Load()
	change(&next)
	a.live.sieve.Store(&next)
}

// change stores the rounds as edit leaves them.
func (a *applier) change(ctx context.Context, edit func(*rounds)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	next := a.rounds
	next.Queue = slices.Clone(next.Queue)
	edit(&next)
	if err := a.saved.Save(ctx, a.feed.claim.Confirm, next); err != nil {
		return err
	}
	a.rounds = next
	return nil
}

func (a *applier) current() rounds {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.rounds
}

// step does what the first round needs next, or pumps until there is another thing to do.
func (a *applier) step(ctx context.Context) error {
	now := a.current()
	if len(now.Queue) == 0 {
		return a.flow(ctx, now)
	}
	first := now.Queue[0]
	a.drop(&a.awaiting) // the copy may be newer than that end
	if err := a.unsettle(ctx); err != nil {
		return err
	} else if a.ends = nil; first.Caught != nil {
		a.drop(&a.copying)
		return a.catchUp(ctx, now)
	} else if a.copying == nil {
		// A former owner's late write must not land on the copy.
		if err := a.takeOver(ctx, a.target, a.feed.lease()); err != nil {
			return stagedError{err, writing}
		}
		a.copying = a.start(ctx, func(ctx context.Context) error { return a.keepCopying(ctx, first) })
	}
	if flows, err := a.flowsBeside(ctx, now.Queue); err != nil {
		return err
	} else if !flows {
		a.health.passed(writing)
		<-a.copying.over.Done()
	} else if err := a.pump(ctx, now, a.copying); err != nil {
		return err
	}
	if a.copying.over.Err() == nil || ctx.Err() != nil {
		return nil
	}
	return a.copying.err
}

// flowsBeside reports whether other tables' changes may be applied while those of the rounds' tables wait.
func (a *applier) flowsBeside(ctx context.Context, queue []round) (bool, error) {
	if queue[0].All {
		return false, nil
	} else if _, err := a.tablesSince(ctx, queue[len(queue)-1]); err != nil {
		return false, err
	}
	waiting := map[string]captured.Due{}
	for _, r := range queue {
		maps.Copy(waiting, r.Tables)
	}
	targets, err := a.targetsOf(ctx, a.target, waiting)
	for _, name := range slices.Sorted(maps.Keys(targets)) {
		// Rows that refer to each other must be written in order.
		if table, err := a.target.describe(ctx, name); err == nil && table.Linked {
			return false, nil
		} else if err != nil && !errors.Is(err, connectors.ErrNoTable) && !errors.As(err, new(misfit)) {
			return false, opaque(err)
		} else if referrers, err := a.target.referrers(ctx, name); err != nil || len(referrers) > 0 {
			return false, err
		}
	}
	return true, err
}

// flow pumps while no copy is under way.
func (a *applier) flow(ctx context.Context, now rounds) error {
	if a.ends != nil {
		return a.pump(ctx, now, nil)
	}
	if a.awaiting == nil {
		a.awaiting = a.start(ctx, func(ctx context.Context) (err error) {
			if !a.once {
				return a.awaitSettled(ctx)
			}
			a.end, err = a.awaitCaptured(ctx)
			return err
		})
	}
	if err := a.pump(ctx, now, a.awaiting); err != nil || a.awaiting.over.Err() == nil || ctx.Err() != nil {
		return err
	} else if a.awaiting.err != nil || len(a.current().Queue) > 0 {
		return a.awaiting.err
	} else if !a.once {
		a.drop(&a.awaiting)
		return a.mend(ctx)
	}
	a.ends = []int64{a.end}
	a.progress.update(func(v *progressView) { v.expected = v.done + a.end - a.synced() })
	return nil
}

// pump applies the changes of the tables that are in no round, until it meets an order or until ends.
func (a *applier) pump(ctx context.Context, now rounds, until *task) error {
	turn, cancel := context.WithCancel(ctx)
	defer cancel()
	if until != nil {
		defer context.AfterFunc(until.over, cancel)()
	}
	a.resift(func(s *sieve) { s.rounds, s.catching = now, -1 })
	err := a.deliver(turn, a.feed, a.target)
	met, is := errors.AsType[orderMet](err)
	if !is && (errors.Is(err, context.Canceled) || errors.As(err, new(*connectors.Standoff))) && turn.Err() != nil {
		return nil
	} else if !is {
		return err
	} else if a.synced() != met.At {
		return fmt.Errorf("the changes before a copy could not be committed: %w", err)
	} else if err := a.readTables(); err != nil {
		return err
	}
	a.health.passed(writing)
	return a.change(ctx, func(r *rounds) { r.Next, r.Queue = met.At+1, append(r.Queue, met.round) })
}
