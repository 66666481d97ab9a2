package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	holdPurpose = "hold"
	// holdPatience is how long a repair waits for every node to flush and stop.
	holdPatience = lastFlushTime + 30*time.Second
	// A bounded source has no consumer group to show that it is read, so its reader signs the hub's state.
	signEvery, signLasts = 5 * time.Second, 20 * time.Second
)

var (
	errHeld  = errors.New("a repair is holding the connector")
	errMoved = errors.New("the subscription was moved")
)

// gate is what a running connector knows of repairs.
type gate struct {
	// generation is the subscription's as the connector last started.
	generation atomic.Int64
	interrupt  context.CancelCauseFunc
	// lettered is how far dead letters reached when delivery began.
	lettered map[strand]int64
	ledger   *letterIndex
}

func (c *connector) holdKey() string    { return "hold/" + c.definition.Name }
func (c *connector) readingKey() string { return "reading/" + c.definition.Name }

func (c *connector) holdLock() *subscription.Subscription {
	return c.hub.cluster.Subscription(c.definition.Name, "")
}

// holding runs work while no node delivers for a connector. The hold counts only while this process has a
// lock on the brokers, so it ends by itself if the process dies. Work starts again if the lock is lost.
func (h *Hub) holding(ctx context.Context, c *connector, work func(context.Context, *connectors.Lease) error) error {
	if c.stored == nil && h.serving == nil {
		// The other process may have another definition, and so another target.
		if running, err := c.isDelivering(ctx); err != nil {
			return err
		} else if running {
			return fmt.Errorf("another process is running %s; stop it, or leave out the path to use its hub's definition", c.definition.Name)
		}
	}
	state := h.cluster.State()
	return c.holdLock().Own(ctx, holdPurpose, rand.Text(), func(lock *subscription.Claim) error {
		locked := lock.Context()
		if err := subscription.Save(locked, state, map[string]string{c.holdKey(): CallerOf(ctx).Name}); err != nil {
			return err
		}
		// If this fails or the lock is gone, the key is left; without the lock it means nothing.
		defer func() { _ = state.Delete(locked, c.holdKey()) }()
		_ = state.Sync(locked, 0) // so that this node sees it at once
		for deadline := time.Now().Add(holdPatience); ; {
			switch running, err := c.isDelivering(locked); {
			case err != nil:
				return err
			case !running:
				return work(locked, c.newLease(lock.Epoch, lock.Confirm))
			case time.Now().After(deadline):
				return fmt.Errorf("%s has not stopped on every node within %s, so nothing was changed", c.definition.Name, holdPatience)
			case !pause(locked, gatePoll/2):
				return locked.Err()
			}
		}
	})
}

// group is the consumer group that shows the connector to be running, or nil if it signs instead.
func (c *connector) group() *subscription.Subscription {
	if c.job != nil {
		return c.job.store.Group
	}
	return c.subscription
}

func (c *connector) isDelivering(ctx context.Context) (bool, error) {
	if group := c.group(); group != nil {
		members, err := group.Others("")
		return len(members) > 0, err
	}
	if err := c.hub.cluster.State().Sync(ctx, 0); err != nil {
		return false, err
	}
	signed, _, err := subscription.Load[time.Time](c.hub.cluster.State(), c.readingKey())
	return time.Since(signed) < signLasts, err
}

func (c *connector) isHeld(ctx context.Context, maxAge time.Duration) (bool, error) {
	state := c.hub.cluster.State()
	if err := state.Sync(ctx, maxAge); err != nil {
		return false, err
	}
	if _, asked, err := subscription.Load[string](state, c.holdKey()); !asked {
		return false, err
	}
	return c.holdLock().Locked(holdPurpose)
}

// run keeps the connector delivering until ctx ends or its health gives up. It stands aside for a
// hold, and starts afresh after a rewind.
func (c *connector) run(ctx context.Context) error {
	if c.live != nil {
		return c.runLive(ctx)
	}
	return c.keepDelivering(ctx)
}

func (c *connector) keepDelivering(ctx context.Context) error {
	c.noteGeneration()
	for {
		turn, interrupt := context.WithCancelCause(ctx)
		c.gate.interrupt = interrupt
		var watching sync.WaitGroup
		watching.Go(func() { c.watchGate(turn, interrupt) })
		err := c.persist(turn)
		cause := context.Cause(turn)
		interrupt(nil)
		if watching.Wait(); c.group() == nil && c.gate.ledger != nil {
			signing, cancel := context.WithTimeout(context.WithoutCancel(ctx), signEvery)
			_ = c.hub.cluster.State().Delete(signing, c.readingKey()) // at worst it runs out
			cancel()
		}
		switch {
		case ctx.Err() != nil || cause == nil:
			return err
		case errors.Is(cause, errMoved):
			c.health.passed(writing) // what blocked it was about the former place
			c.deadInARow = 0
			c.noteGeneration()
		}
		for held, _ := c.isHeld(ctx, 0); held && pause(ctx, gatePoll); {
			held, _ = c.isHeld(ctx, time.Second)
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

func (c *connector) noteGeneration() {
	if c.subscription != nil {
		c.gate.generation.Store(max(c.subscription.Generation(), 1)) // subscribing is no move
	}
}

// watchGate takes a failed look-up as no news, since delivery reports outages.
func (c *connector) watchGate(ctx context.Context, interrupt context.CancelCauseFunc) {
	tick := time.NewTicker(signEvery)
	defer tick.Stop()
	for signed := time.Now(); ctx.Err() == nil; {
		updated := c.hub.cluster.State().Updated()
		if held, _ := c.isHeld(ctx, time.Second); held {
			interrupt(errHeld)
		} else if c.subscription != nil {
			if c.subscription.Generation() > c.gate.generation.Load() && !c.once {
				interrupt(errMoved)
			}
		} else if c.job == nil && time.Since(signed) >= signEvery/2 {
			_, signed = c.sign(ctx), time.Now()
		}
		select {
		case <-updated:
		case <-tick.C:
		case <-ctx.Done():
		}
	}
}

func (c *connector) sign(ctx context.Context) error {
	return subscription.Save(ctx, c.hub.cluster.State(), map[string]time.Time{c.readingKey(): time.Now()})
}

// passGate comes once the connector can be seen to be delivering, and before its first write. So
// either a holder sees the connector, or the connector sees the hold.
func (c *connector) passGate(ctx context.Context) (err error) {
	if c.group() == nil {
		if err := c.sign(ctx); err != nil {
			return err
		}
	}
	if c.gate.ledger, err = c.hub.deadLedger(ctx, c.definition.Name); err != nil {
		return err
	}
	c.gate.lettered = c.gate.ledger.highWater()
	held, err := c.isHeld(ctx, 0)
	if held {
		c.gate.interrupt(errHeld)
		return errHeld
	}
	return err
}

// awaitGeneration gives a connector that runs here a moment to follow a rewind, so that the next status tells of the new place.
func (c *connector) awaitGeneration(ctx context.Context, generation int64) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	for waiting := c.served && c.hub.cluster.State().Sync(ctx, 0) == nil; waiting && c.gate.generation.Load() < generation; {
		waiting = pause(ctx, gatePoll/10)
	}
}
