package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// The source goes on changing while its tables are copied, and the changes that say so wait behind the copy.
// So a copy that cannot go on takes the news from the capture's book.

// tablesSince gives the book's tables as of some time after a round's order.
func (a *applier) tablesSince(ctx context.Context, r round) (map[logTable]captured.Table, error) {
	for store := a.live.store; ctx.Err() == nil; pause(ctx, gatePoll/4) {
		if err := store.state.Sync(ctx, 0); err != nil {
			return nil, err
		} else if mark, err := store.mark(); err != nil {
			return nil, err
		} else if mark.Next > r.At {
			tables, err := store.tables()
			maps.DeleteFunc(tables, func(at logTable, _ captured.Table) bool { return r.Tables[at.name] == 0 })
			return tables, err
		}
	}
	return nil, ctx.Err()
}

// copyUntilNews gives a blocked copy up once its tables have changed, or have been ordered again.
func (a *applier) copyUntilNews(ctx context.Context, r round) error {
	// A run ends at its first block, so one that takes up a copy needs the news beforehand.
	if head, _ := a.copier(r).loadHead(); a.once && head.ID != "" {
		if _, err := a.awaitCaptured(ctx); err != nil {
			return err
		}
	}
	for {
		tables, err := a.tablesSince(ctx, r)
		if err != nil {
			return err
		}
		attempt, giveUp := context.WithCancel(ctx)
		watching := a.start(attempt, func(ctx context.Context) error {
			for pause(ctx, time.Second) {
				if cause, _ := a.live.copying.blocked(); cause == "" {
					continue
				} else if now, err := a.tablesSince(ctx, r); err == nil && !maps.Equal(now, tables) {
					giveUp()
				}
			}
			return nil
		})
		err = a.copyRound(attempt, a.current().Queue[0], tables)
		watching.stop()
		outdated := attempt.Err() != nil && ctx.Err() == nil
		if giveUp(); err == nil || !outdated {
			return err
		}
		a.live.copying.passed(writing)
	}
}

// stillDue leaves out of a round the tables that a later order copies anew.
func (a *applier) stillDue(r round, tables map[logTable]captured.Table) map[string]captured.Due {
	due := maps.Clone(r.Tables)
	for _, table := range tables {
		if table.Anew > r.At && a.target.empties() {
			delete(due, table.Name)
		}
	}
	return due
}

// amendPlan readies a copy's unfinished plan for its tables as they are now.
func (p *part) amendPlan(ctx context.Context, plan *jobPlan) error {
	store, needless := p.hub.captureStore(p.definition.Name), map[string]subscription.Tally{}
	mark, err := store.mark()
	if err != nil {
		return err
	}
	fitted := map[int]bool{}
	for i, split := range plan.Splits {
		if split.Source < 0 || plan.has(doneMark, i) {
			continue
		}
		listed := plan.Sources[split.Source]
		table, known := p.job.tables[logTable{listed.Server, listed.Name()}]
		// A table that comes back is new to the capture, which has it copied.
		if _, logged := mark.Logs[listed.Server]; logged && !known || !p.definition.Source.Includes(listed) {
			needless[plan.mark(doneMark, i)] = subscription.Tally{}
		} else if known && !fitted[split.Source] {
			now, err := store.shape(ctx, table.Shape)
			if err != nil {
				return err
			} else if err := p.refit(ctx, plan.Tables[split.Target].Name, listed, now); err != nil {
				return err
			}
			fitted[split.Source] = true
		}
	}
	if err := p.lease.Confirm(ctx); err != nil {
		return err
	}
	maps.Copy(plan.marks, needless)
	return p.job.store.Commit(ctx, needless)
}

// refit makes room for what a scan now gives: the listed columns that are left, in their present types.
func (p *part) refit(ctx context.Context, name string, listed, now *connectors.SourceTable) error {
	if !slices.Equal(listed.Key, now.Key) {
		return hopeless(fmt.Errorf("the key of %[1]s has changed during its copy; `sinkhub recopy %[2]s %[1]s` has it emptied and copied again", now.Name(), p.definition.Name))
	}
	read := *now
	read.Columns = slices.DeleteFunc(slices.Clone(now.Columns), func(column connectors.Column) bool {
		return !slices.ContainsFunc(listed.Columns, func(c connectors.Column) bool { return c.Name == column.Name })
	})
	if sameColumns(listed, &read) {
		return nil
	}
	table, err := p.target.describe(ctx, name)
	if errors.Is(err, connectors.ErrNoTable) {
		return nil // the plan is made anew
	} else if err == nil {
		_, err = p.target.makeRoom(ctx, table, []*connectors.SourceTable{&read}, p.lease)
	}
	return opaque(err)
}

// refuseSecondSnapshot keeps a table that is copied and not followed from being added to its earlier copy, as after a rewind.
func (p *part) refuseSecondSnapshot(ctx context.Context, plan *jobPlan) error {
	seen := map[int]bool{-1: true}
	for _, split := range plan.Splits {
		planned := plan.Tables[split.Target]
		if seen[split.Source] || planned.Repeatable {
			continue
		}
		seen[split.Source] = true
		source := plan.Sources[split.Source]
		if known, is := p.job.tables[logTable{source.Server, source.Name()}]; !is || known.Followed || p.target.merged(source) {
			continue
		}
		if table, err := p.target.describe(ctx, planned.Name); err != nil && !errors.Is(err, connectors.ErrNoTable) {
			return err
		} else if err == nil && table.Owned && !table.AppendsByChoice && !p.isEmpty(ctx, planned.Name) {
			return hopeless(fmt.Errorf("%s has no key and already holds a copy, so each row would be there twice; `sinkhub recopy %s %s` replaces its rows",
				planned.Name, p.definition.Name, source.Name()))
		}
	}
	return nil
}
