package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/connectors/mapping"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	// How often a node looks for a run, and for other nodes' progress in one.
	idleJobPoll, busyJobPoll = time.Second, 100 * time.Millisecond
	// mostTakeBacks is how often `run` starts a table again before it gives up.
	mostTakeBacks = 5
)

// job is what a connector that is a job keeps from one epoch to the next.
type job struct {
	store *subscription.Job
	runs  runBook
	// run, anew and backfill are those of `sinkhub run`.
	run            Run
	anew, backfill bool
	// planned is the last plan that this process made or took up, and takeBacks how often it has undone some of it.
	planned   string
	takeBacks int
	// dirty says that the run has failed for its rows.
	dirty bool
	// A live source's copy stands at one place among its changes, whose version every row has.
	order   *orderPlace
	version int64
	// tables are what its capture knows of those that it copies.
	tables map[logTable]captured.Table
}

var (
	errJobDone = errors.New("the run has ended")
	// errNewEpoch asks for a rebalance, which stops every node's writes.
	errNewEpoch = errors.New("the job needs a new epoch")
)

// followJob takes this process's share of each run. The group's first member leads: it starts and ends runs.
// A node that fails leaves the group, so a leader finds unfinished splits only as an epoch begins, when nobody writes.
func (c *connector) followJob(ctx context.Context) error {
	if c.once {
		if others, err := c.job.store.Group.Others(c.hub.instance); err != nil {
			return err
		} else if len(others) > 0 {
			return fmt.Errorf("a process at %s is already running this job; stop it, or use another name", strings.Join(others, ", "))
		}
	}
	if err := c.reachTarget(ctx); err != nil {
		return err
	}
	for {
		switch err := c.sitInJob(ctx); {
		case errors.Is(err, errJobDone) && c.job.run.State == RunFailed:
			return hopeless(errors.New(c.job.run.Error))
		case errors.Is(err, errJobDone) || ctx.Err() != nil:
			return nil
		case errors.Is(err, subscription.ErrClaimLost) && !c.once:
			c.logger.Info("rejoining; unfinished splits will be read again", "cause", err)
		case !errors.Is(err, errNewEpoch):
			return sourceError(err)
		}
	}
}

// reachTarget keeps a node that is blocked out of the group, where each of its tries would interrupt the others.
func (c *connector) reachTarget(ctx context.Context) error {
	if cause, _ := c.health.blocked(); cause == "" || c.once {
		return nil
	}
	to, err := c.hub.openTarget(c.definition)
	if err != nil {
		return hopeless(err)
	}
	defer to.close()
	if _, err := describeSink(ctx, to.sink, mapping.Example(c.definition.Sink.Target)); !errors.Is(err, connectors.ErrNoTable) {
		return err
	}
	return nil
}

func (c *connector) sitInJob(ctx context.Context) error {
	member, err := c.job.store.Join(ctx, c.hub.instance)
	if err != nil {
		return err
	}
	defer member.Leave()
	for err == nil && ctx.Err() == nil {
		err = member.Share(ctx, func(share subscription.Share) (err error) {
			defer c.contain(&err)
			return c.workShare(share)
		})
	}
	return err
}

func (c *connector) workShare(share subscription.Share) error {
	ctx := share.Context()
	if !c.job.run.End.IsZero() {
		return errJobDone
	} else if c.once && share.Members > 1 {
		return errors.New("another process has started to run this job")
	} else if err := c.passGate(ctx); err != nil {
		return err
	}
	for maxAge := time.Duration(0); ctx.Err() == nil; maxAge = idleJobPoll / 2 {
		if err := c.hub.cluster.State().Sync(ctx, maxAge); err != nil {
			return err
		}
		run, err := c.nextRun(ctx, share)
		if err != nil {
			return err
		} else if run.State == RunRunning {
			if err := c.takePart(share, run); err != nil {
				return err
			}
			continue
		}
		c.health.passed(writing)
		c.progress.update(func(v *progressView) { v.started = true })
		c.awaitState(ctx, idleJobPoll)
	}
	return nil
}

func (c *connector) awaitState(ctx context.Context, most time.Duration) {
	select {
	case <-c.hub.cluster.State().Updated():
	case <-time.After(most):
	case <-ctx.Done():
	}
}

func (c *connector) textDigest() string { return subscription.Digest(c.definition.Text) }

// nextRun returns the latest run. A leader first starts one, if one is due.
func (c *connector) nextRun(ctx context.Context, share subscription.Share) (Run, error) {
	run, err := c.job.runs.latest()
	switch {
	case err != nil || share.Rank > 0:
		return run, err
	case c.once && run.ID == c.job.run.ID && run.State == RunSucceeded: // and the reply to that record was lost
		c.job.run = run
		return run, errJobDone
	case c.once:
		run, err = c.ownRun(ctx, run)
	case run.State == RunRunning && run.Definition == c.textDigest():
		return run, nil
	case run.State != RunRunning:
		var due Run
		if due, err = c.dueRun(ctx, share, run); due.ID != "" {
			run = due
		} else if c.definition.Schedule == nil && run.Definition != c.textDigest() {
			run = newRun("applied", time.Now().UTC().Truncate(time.Second))
		} else {
			return run, err
		}
	}
	if err = cmp.Or(err, share.Confirm(ctx)); err != nil {
		return run, err
	}
	run.State, run.Definition, run.Start = RunRunning, c.textDigest(), cmp.Or(run.Start, time.Now().UTC())
	run.End, run.Error, run.Copies = time.Time{}, "", c.definition.Job.Copies
	if c.once {
		c.job.run = run
	}
	return run, c.job.runs.record(ctx, run)
}

// ownRun is the run of `sinkhub run`: the latest if it is unfinished and copies the same, or else a new one.
func (c *connector) ownRun(ctx context.Context, latest Run) (Run, error) {
	if c.job.run.ID != "" {
		return c.job.run, nil
	}
	head, err := c.loadHead()
	switch unfinished := head.Run == latest.ID && !head.Spent && !c.job.anew && latest.State != RunSucceeded; {
	case err != nil, unfinished && head.Copies == c.definition.Job.Copies:
		return latest, err
	case unfinished:
		if err := c.mayPass(latest); err != nil {
			return latest, err
		}
	}
	if latest.State == RunRunning {
		latest.State, latest.End, latest.Error = RunFailed, time.Now().UTC(), "it was cut short, and another run took its place"
		err = c.job.runs.record(ctx, latest)
	}
	run := newRun("run", c.definition.Scheduled)
	if run.Anew = c.job.anew; c.job.backfill {
		run.Cause = causeBackfill
	}
	return run, err
}

// leaveRun notes why `sinkhub run` has given up. The next one resumes all the same.
func (c *connector) leaveRun(ctx context.Context, cause string) {
	if run := &c.job.run; run.State == RunRunning {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
		defer cancel()
		run.State, run.End, run.Error = RunFailed, time.Now().UTC(), cause
		_ = c.job.runs.record(ctx, *run) // at worst it stays running, as after a kill
	}
}
