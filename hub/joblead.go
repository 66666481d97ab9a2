package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// lead gets the run ready for this epoch: it resumes the plan if that is safe, and otherwise makes a new one.
func (p *part) lead(ctx context.Context) error {
	old, err := p.unfinishedPlan(ctx)
	if err != nil {
		return err
	} else if old != nil {
		if err := p.takeOver(ctx, p.target, p.lease); err != nil {
			return err
		}
	}
	if resumed, err := p.resume(ctx, old); resumed || err != nil {
		return err
	}

	if err := p.target.trySteps(ctx); err != nil {
		return err
	}
	plan, err := p.survey(ctx)
	if err != nil {
		return err
	}
	if old != nil {
		if err := p.abandon(ctx, old, plan); err != nil {
			return err
		}
	}
	reclaimed, err := p.reclaim(ctx, plan)
	if err != nil {
		return err
	}
	if err := p.refuseSecondCopy(ctx, plan); err != nil {
		return err
	}
	if scripter, is := p.target.sink.(connectors.Scripter); is {
		if err := p.lease.Confirm(ctx); err != nil {
			return err
		} else if err := scripter.Before(ctx, plan.tableNames()); err != nil {
			return scriptError("before", err)
		} else if err := p.fitTargets(ctx, plan, false); err != nil { // which it may have made anew
			return err
		}
	}
	for i := range plan.Tables {
		if table := &plan.Tables[i]; !table.Repeatable && !table.Own {
			table.Own = p.isEmpty(ctx, table.Name)
		}
	}
	plan.head = planHead{ID: rand.Text()[:12], Run: p.run.ID, Scheduled: p.run.Scheduled, Copies: p.definition.Job.Copies, Text: p.textDigest(), Epoch: p.share.Epoch}
	if err := p.storePlan(ctx, plan); err != nil {
		return err
	} else if len(reclaimed) > 0 {
		if err := p.hub.cluster.State().Delete(ctx, reclaimed...); err != nil {
			return err
		}
	}
	p.plan, p.job.planned = plan, plan.head.ID
	return nil
}

// unfinishedPlan is nil unless the last run to have a plan has not succeeded.
func (p *part) unfinishedPlan(ctx context.Context) (*jobPlan, error) {
	if err := p.hub.cluster.State().Sync(ctx, 0); err != nil {
		return nil, err
	}
	head, err := p.loadHead()
	if err != nil || head.ID == "" {
		return nil, err
	}
	plan, err := p.loadPlan(ctx, head)
	if run, _ := p.job.runs.ended(head.Run); err == nil && run.State == RunSucceeded {
		return nil, p.retire(ctx, plan)
	}
	return plan, err
}

func (p *part) resets() bool {
	scripter, is := p.target.sink.(connectors.Scripter)
	return is && scripter.Resets()
}

// resume goes on with a plan, once the rows of its unfinished splits are harmless or gone.
func (p *part) resume(ctx context.Context, old *jobPlan) (resumed bool, err error) {
	if old == nil || !old.genuine || old.head.Spent || old.head.Copies != p.definition.Job.Copies {
		return false, nil
	}
	if old.head.Run != p.run.ID {
		// Another try of a failed run takes up its plan.
		if failed, _ := p.job.runs.ended(old.head.Run); p.run.Anew || !p.once && !failed.Scheduled.Equal(p.run.Scheduled) {
			return false, nil
		}
	}
	// The script may have been run by hand since, and whoever runs the job again expects it to be.
	takenUp := p.job.planned != old.head.ID
	if takenUp && p.resets() && (p.once || old.head.Run != p.run.ID) {
		return false, nil
	}
	if !p.definition.Source.Scans {
		splits, err := p.source.Splits(ctx)
		if err != nil || !slices.EqualFunc(splits, old.Splits, func(now connectors.Split, then planSplit) bool {
			return now.Name == then.Name && now.Revision == then.Revision
		}) {
			return false, splitError(err)
		}
	}
	if lost, err := p.lostRows(ctx, old); lost || err != nil {
		return false, err
	}
	if p.definition.IsCopy() {
		if err := p.amendPlan(ctx, old); err != nil {
			return false, err
		}
	}
	emptied, left, err := p.takeBack(ctx, old, func(split int) bool { return old.has(begunMark, split) && !old.has(doneMark, split) })
	switch {
	case err != nil:
		return false, err
	case len(left) > 0 && p.resets():
		return false, nil
	case len(left) > 0:
		return false, p.leftOver(left)
	}
	old.head.Run, old.head.Text, old.head.Epoch = p.run.ID, p.textDigest(), p.share.Epoch
	for _, table := range emptied {
		if old.head.Rounds == nil {
			old.head.Rounds = map[int]string{}
		}
		old.head.Rounds[table] = p.share.Epoch
	}
	if err := p.saveHead(ctx, old.head); err != nil {
		return false, err
	}
	if stand := old.standing(); takenUp {
		p.logger.Info("resuming", "run", p.run.ID, "splits", len(old.Splits), "finished", len(old.Splits)-stand.unfinished)
	}
	p.plan, p.job.planned = old, old.head.ID
	return true, nil
}

// lostRows reports whether someone has dropped a table, or emptied one that finished splits were written to.
func (p *part) lostRows(ctx context.Context, plan *jobPlan) (bool, error) {
	written := map[int]bool{}
	for i := range plan.Splits {
		if plan.marks[plan.mark(doneMark, i)].Delivered > 0 {
			written[plan.Splits[i].Target] = true
		}
	}
	for i, table := range plan.Tables {
		_, err := p.target.describe(ctx, table.Name)
		if errors.Is(err, connectors.ErrNoTable) || err == nil && written[i] && p.isEmpty(ctx, table.Name) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}
