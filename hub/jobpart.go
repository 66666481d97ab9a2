package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

// part is one node's part in a run, for one epoch. Its connector has the definition as of the run's time.
type part struct {
	*connector
	run    Run
	share  subscription.Share
	lease  *connectors.Lease
	source connectors.Source
	target *target
	plan   *jobPlan
}

// takePart returns when the run has ended, or the epoch has.
func (c *connector) takePart(share subscription.Share, run Run) error {
	ctx := share.Context()
	p := &part{run: run, share: share, lease: c.newLease(share.Epoch, share.Confirm), connector: &connector{
		hub: c.hub, definition: c.definition, logger: c.logger, health: c.health, progress: c.progress, once: c.once, job: c.job,
	}}
	p.gate.interrupt = c.gate.interrupt
	defer p.close()
	err := p.open(ctx)
	if err == nil {
		err = p.work(ctx)
	}
	if ctx.Err() != nil && !errors.Is(err, errJobDone) && !share.Lost() {
		return nil
	}
	_, needsPerson := errors.AsType[hopelessError](err)
	if _, final := errors.AsType[runFailure](err); share.Rank == 0 && (final || needsPerson && !c.once && (c.definition.Schedule != nil || run.Cause == causeBackfill)) {
		return p.end(ctx, err)
	}
	return err
}

// runFailure ends a run, where other errors have it tried again.
type runFailure struct {
	error
	// dirty says that rows may be mended at the source, so the next run must read them all again.
	dirty bool
}

func (p *part) open(ctx context.Context) (err error) {
	if !p.once {
		timed, err := p.definition.At(p.run.Scheduled)
		if err != nil {
			return hopeless(err)
		}
		p.definition = timed
	}
	if p.target, err = p.hub.openTarget(p.definition); err != nil {
		return hopeless(err)
	}
	p.target.routes.state = p.hub.cluster.State()
	if p.source, err = p.definition.Source.Bounded.Open(p.hub.env(p.definition)); err != nil {
		return hopeless(err)
	}
	return ctx.Err()
}

func (p *part) close() {
	if p.target != nil {
		p.target.close()
	}
	if closer, is := p.source.(io.Closer); is {
		_ = closer.Close() // it was only read
	}
}

// work delivers this node's splits, a stage at a time.
func (p *part) work(ctx context.Context) (err error) {
	leads := p.share.Rank == 0
	if leads {
		err = p.lead(ctx)
	} else {
		err = p.follow(ctx)
	}
	if err != nil || p.plan == nil {
		return err
	}
	if p.health.passed(starting); p.once {
		defer func() { p.job.run.count(p.plan.standing().rows) }()
	}
	for ctx.Err() == nil {
		if err := p.refresh(ctx, 0); err != nil {
			return err
		}
		stand, excess := p.plan.standing(), p.tooDirty(0)
		p.progress.update(func(v *progressView) { v.done, v.expected, v.started = rowsOf(stand.rows), stand.expected(), true })
		tasks := p.plan.tasks(stand.stage, p.share.Rank, p.share.Members)
		switch latest, _ := p.job.runs.latest(); {
		case !leads && (latest.ID != p.run.ID || latest.State != RunRunning):
			return nil
		case leads && excess != nil:
			return excess
		case leads && stand.unfinished == 0:
			return p.finish(ctx, stand.rows)
		case len(tasks) == 0 || excess != nil:
			p.health.passed(writing)
			pause(ctx, busyJobPoll)
		default:
			if err := p.copySplits(ctx, tasks); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *part) refresh(ctx context.Context, maxAge time.Duration) error {
	if err := p.hub.cluster.State().Sync(ctx, maxAge); err != nil {
		return err
	}
	return p.job.store.Marks(p.plan.marks)
}

// follow waits until the leader has the run ready for this epoch. It leaves no plan if the run ends first.
func (p *part) follow(ctx context.Context) error {
	for ; ctx.Err() == nil; pause(ctx, busyJobPoll) {
		if err := p.hub.cluster.State().Sync(ctx, 0); err != nil {
			return err
		} else if latest, err := p.job.runs.latest(); err != nil || latest.ID != p.run.ID || latest.State != RunRunning {
			return err
		}
		head, err := p.loadHead()
		if err != nil {
			return err
		} else if head.Epoch != p.share.Epoch || head.Run != p.run.ID || head.Text != p.textDigest() || head.Spent {
			continue
		}
		plan, err := p.loadPlan(ctx, head)
		if err != nil {
			return err
		} else if !plan.genuine {
			return errors.New("the run's list of splits is not one that this hub made")
		}
		if !p.definition.Source.Scans { // which alone can read a split that it has not listed
			_, err = p.source.Splits(ctx)
		}
		p.plan = plan
		return splitError(err)
	}
	return nil
}

func rowsOf(t subscription.Tally) int64 { return t.Delivered + t.Filtered + t.Dead }

// tooDirty says why the run must fail, given the dirty rows of this node's unfinished splits.
func (p *part) tooDirty(unmarked int64) error {
	stand, most := p.plan.standing(), p.definition.Job.Tolerance().Most()
	if dead := stand.rows.Dead + unmarked; dead > most || stand.halted {
		return p.dirtyFailure(dead, fmt.Sprint(most), "tolerate")
	}
	return nil
}

func (p *part) dirtyFailure(dead int64, limit, setting string) error {
	return runFailure{dirty: true, error: fmt.Errorf("dirty rows: %d, and the job tolerates %s. `sinkhub dead list %s` shows their causes; "+
		"mend them and run the job again, or raise dead_letters.%s", dead, limit, p.definition.Name, setting)}
}

// finish comes when every split is delivered. A kill has all of it done again.
func (p *part) finish(ctx context.Context, rows subscription.Tally) error {
	if most := p.definition.Job.Tolerance().Fraction; most != nil && rows.Dead > 0 && float64(rows.Dead)/float64(rowsOf(rows)) > float64(*most) {
		return p.dirtyFailure(rows.Dead, fmt.Sprintf("%v of its %d rows", float64(*most), rowsOf(rows)), "tolerate_fraction")
	} else if err := p.countMerged(ctx, rows.Dead); err != nil {
		return err
	} else if err := p.lease.Confirm(ctx); err != nil {
		return err
	}
	if scripter, is := p.target.sink.(connectors.Scripter); is {
		if err := scripter.After(ctx, p.plan.tableNames()); err != nil {
			return scriptError("after", err)
		}
	}
	return p.end(ctx, nil)
}

// countMerged fails a run if a keyed table that merges several has fewer rows than were written to it.
func (p *part) countMerged(ctx context.Context, dead int64) error {
	prober, probes := p.target.sink.(connectors.Prober)
	if !probes || !p.definition.Source.Scans || p.definition.Source.Mapping.Sifts != nil {
		return nil
	}
	firsts, merged := map[int]planSplit{}, map[int]bool{}
	for _, split := range p.plan.Splits {
		if first, met := firsts[split.Target]; !met {
			firsts[split.Target] = split
		} else if first.Shard != split.Shard || first.Source != split.Source && p.plan.Sources[first.Source].Name() != p.plan.Sources[split.Source].Name() {
			merged[split.Target] = true
		}
	}
	for _, index := range slices.Sorted(maps.Keys(merged)) {
		planned, written := p.plan.Tables[index], p.plan.mostWritten(index)
		if !planned.Repeatable || written == 0 {
			continue
		}
		table, err := p.target.describe(ctx, planned.Name)
		if err != nil {
			return opaque(err)
		} else if table.Logs {
			continue
		}
		enough, err := prober.HasMore(ctx, planned.Name, written-1)
		if spare := p.definition.Job.Tolerance().Most() - dead; err == nil && !enough && spare > 0 && !p.definition.IsCopy() {
			p.logger.Warn("some of the merged tables' rows have the same key, and have become one", "table", planned.Name)
			if enough = spare >= written; !enough {
				enough, err = prober.HasMore(ctx, planned.Name, written-spare-1)
			}
		}
		switch {
		case connectors.IsTargetFault(err):
			p.logger.Warn("the rows of a merged table cannot be counted, so equal keys go unnoticed", "table", planned.Name, "cause", err)
		case err != nil:
			return opaque(err)
		case !enough:
			return runFailure{dirty: true, error: fmt.Errorf("%d rows were written to %s and it holds fewer, so some of the merged tables' rows have the same key. "+
				"Add a column that tells them apart to its key; or if they are the same rows, raise dead_letters.tolerate", written, planned.Name)}
		}
	}
	return nil
}

// end records the run's outcome. A failed run keeps its plan, which says what it has left in the target.
func (p *part) end(ctx context.Context, failure error) error {
	if err := p.lease.Confirm(ctx); err != nil {
		return err
	}
	run := p.run
	run.State, run.End = RunSucceeded, time.Now().UTC()
	if failure != nil {
		run.State, run.Error = RunFailed, p.definition.Secrets.Redact(failure.Error())
	}
	if p.plan != nil {
		run.count(p.plan.standing().rows)
		if ending, _ := errors.AsType[runFailure](failure); ending.dirty {
			p.plan.head.Spent, p.job.dirty = true, true
			if err := p.saveHead(ctx, p.plan.head); err != nil {
				return err
			}
		}
	}
	if err := p.job.runs.record(ctx, run); err != nil {
		return err
	}
	if failure == nil {
		_ = p.retire(ctx, p.plan) // or else the next run does
	}
	switch {
	case p.once:
		p.job.run = run
		return errJobDone
	case failure != nil:
		p.logger.Warn("run failed", "run", run.ID, "cause", run.Error)
		return errNewEpoch
	}
	p.logger.Info("run succeeded", "run", run.ID, "read", run.Read, "dead", run.Dead, "took", run.End.Sub(run.Start).Round(time.Millisecond))
	return nil
}

// scriptError keeps a statement that the server has refused from being run over and over.
func scriptError(when string, err error) error {
	wrapped := fmt.Errorf("%s the run: %w", when, opaque(err))
	if connectors.IsTargetFault(wrapped) {
		return runFailure{error: wrapped}
	}
	return stagedError{wrapped, writing}
}
