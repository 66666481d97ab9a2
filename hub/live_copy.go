package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/batching"
	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// targetsOf gives, by target, the known tables of an order that go there.
func (c *connector) targetsOf(ctx context.Context, sink *target, order map[string]captured.Due) (map[string][]*connectors.SourceTable, error) {
	if err := c.live.store.state.Sync(ctx, 0); err != nil {
		return nil, err
	}
	tables, err := c.live.store.tables()
	targets := map[string][]*connectors.SourceTable{}
	for _, table := range tables {
		if order[table.Name] == 0 {
			continue
		}
		source, err := c.live.store.shape(ctx, table.Shape)
		if err != nil {
			return nil, err
		} else if to, err := sink.routes.plan(source); err == nil && to.included {
			targets[to.name] = append(targets[to.name], source)
		}
	}
	return targets, err
}

// copier is the connector that copies a round's tables, as a job that this node runs alone.
func (a *applier) copier(r round) *connector {
	name := a.definition.Name
	c := &connector{
		hub: a.hub, logger: a.logger, health: a.live.copying, progress: &progress{}, once: true,
		definition: a.definition.Copy(fmt.Sprint(a.feed.claim.Incarnation, "/", a.current().Generation, "/", r.At), r.Tables),
		job:        &job{store: a.hub.cluster.Job(name), runs: a.hub.runBook(name), order: &orderPlace{a.feed.claim.Incarnation, r.At}, version: r.Version},
	}
	c.gate.interrupt = a.gate.interrupt
	return c
}

// keepCopying returns nil once the first round's copy is done, and recorded so.
func (a *applier) keepCopying(ctx context.Context, r round) error {
	health := a.live.copying
	defer health.passed(writing)
	a.logger.Info("copying", "tables", len(r.Tables))
	for {
		err := a.live.spent
		if err == nil {
			err = a.copyUntilNews(ctx, r)
		}
		if err == nil || ctx.Err() != nil || errors.Is(err, subscription.ErrClaimLost) {
			return err
		} else if err := health.failed(ctx, fmt.Errorf("copy: %w", err)); err != nil {
			return hopeless(err)
		}
	}
}

func (a *applier) copyRound(ctx context.Context, r round, tables map[logTable]captured.Table) error {
	r.Tables = a.stillDue(r, tables)
	c := a.copier(r)
	c.job.tables = tables
	defer a.progress.include(c.progress)()
	defer a.live.shapes.generation.Add(1) // it may leave a target in a newer shape
	if err := a.settleLogs(ctx); err != nil {
		return err
	} else if !r.Renewed && slices.Contains(slices.Collect(maps.Values(r.Tables)), captured.Anew) {
		if err := c.renewAll(ctx, r.Tables, a.feed.claim.Alone(ctx)); err != nil {
			return err
		} else if err := a.change(ctx, func(now *rounds) { now.Queue[0].Renewed = true }); err != nil {
			return err
		}
	}
	if err := a.live.store.state.Sync(ctx, 0); err != nil {
		return err
	}
	last, err := c.job.runs.latest()
	if err != nil {
		return err
	} else if last.Copies != c.definition.Job.Copies || last.State != RunSucceeded {
		if err := c.workShare(a.feed.claim.Alone(ctx)); !errors.Is(err, errJobDone) {
			return errors.Join(err, ctx.Err())
		} else if c.job.run.State != RunSucceeded {
			failure := hopeless(errors.New(c.job.run.Error))
			if c.job.dirty {
				a.live.spent = failure
			}
			return failure
		}
	}
	// No write of the copy, by any node, may land on the changes that follow it.
	to, err := a.hub.openTarget(c.definition)
	if err != nil {
		return err
	}
	defer to.close()
	if err := c.takeOver(ctx, to, c.newLease(rand.Text(), a.feed.claim.Confirm)); err != nil {
		return err
	} else if err := a.noteOverlap(ctx, r); err != nil {
		return err
	}
	return a.change(ctx, func(now *rounds) { now.Queue[0].Caught = &subscription.Mark{Offset: r.At + 1, Version: r.Version} })
}

// settleLogs returns once a scan would see every change from before the order.
func (a *applier) settleLogs(ctx context.Context) error {
	logs, closeLogs, err := a.hub.openLogs(a.definition)
	if err != nil {
		return err
	}
	defer closeLogs()
	slow := time.AfterFunc(stallAfter, func() { a.logger.Warn("the copy is waiting for transactions that are open at the source") })
	defer slow.Stop()
	for _, log := range logs {
		if err := log.Settle(ctx); err != nil {
			return splitError(err)
		}
	}
	return nil
}

// catchUp applies the changes that the pump has passed over for the first round, and ends that round.
func (a *applier) catchUp(ctx context.Context, now rounds) error {
	if from, end := *now.Queue[0].Caught, a.synced(); from.Offset < end && !a.superseded(now.Queue[0], end) {
		if span, err := a.changesSpan(); err != nil {
			return err
		} else if span.First > from.Offset {
			return hopeless(fmt.Errorf("retention has taken changes that came during a copy; `sinkhub recopy %s` copies the tables again", a.definition.Name))
		}
		a.resift(func(s *sieve) { s.rounds, s.catching = now, 0 })
		if err := a.deliver(ctx, &catchUpFeed{topicFeed: a.feed, applier: a, end: end}, a.target); err != nil || ctx.Err() != nil {
			return err
		}
	}
	if err := a.closeCopied(ctx, now.Queue[0]); err != nil {
		return err
	}
	a.logger.Info("copied", "tables", len(now.Queue[0].Tables))
	return a.endRound(ctx, now.Queue[0])
}

// superseded reports whether each of a round's tables is to be copied anew, by an order that comes after end.
func (a *applier) superseded(r round, end int64) bool {
	if a.readTables() != nil || !a.target.empties() {
		return false
	}
	anew := a.live.sieve.Load().anew
	for name := range r.Tables {
		if anew[name] < end {
			return false
		}
	}
	return true
}

// catchUpFeed reads the topic again from a round's order up to the sync point.
type catchUpFeed struct {
	*topicFeed
	applier *applier
	end     int64
}

func (f *catchUpFeed) read(ctx context.Context, account *batching.Account, send func(chunk) bool) error {
	return f.relay(f.claim.Reread(ctx, account, *f.applier.current().Queue[0].Caught, f.end), send)
}

func (f *catchUpFeed) commit(ctx context.Context, all bool) error {
	for _, mark := range f.due(all) {
		if err := f.applier.change(ctx, func(r *rounds) { r.Queue[0].Caught = &mark }); err != nil {
			return err
		}
	}
	clear(f.settled)
	return nil
}
