package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

// remnant is what an abandoned plan has left in tables that are appended to. It matters to a run that copies the same again.
type remnant struct {
	Plan      string    `json:"plan"`
	Copies    string    `json:"copies"`
	Scheduled time.Time `json:"scheduled"`
	Tables    []string  `json:"tables"`
	Splits    int       `json:"splits"`
	// Seal vouches for Plan, which decides what files are deleted.
	Seal []byte `json:"seal,omitempty"`
}

func (c *connector) remnantPrefix() string { return c.job.store.Prefix + "left/" }

// abandon removes what an unfinished plan has written that the next one would write a second time, and notes what stays.
func (p *part) abandon(ctx context.Context, old, next *jobPlan) error {
	old.head.Spent = true
	if err := p.saveHead(ctx, old.head); err != nil {
		return err
	}
	if !p.run.Anew || old.head.Run == p.run.ID {
		staying, err := p.clearFor(ctx, old, next)
		if err != nil {
			return err
		} else if err := p.noteRemnant(ctx, old, staying); err != nil {
			return err
		}
	}
	p.logger.Info("starting again whole", "run", p.run.ID)
	return p.dropPlan(ctx)
}

// passesOver reports whether this run is for other dates, and so would write the same whether or not a plan had succeeded.
func (p *part) passesOver(old *jobPlan) bool {
	d := p.definition
	onlyByClock := p.once && !d.TimeGiven || !p.once && p.run.Cause == "applied"
	return old.Version > 0 && len(old.Reached) == 0 && d.Dates(old.head.Scheduled) != d.Dates(p.run.Scheduled) &&
		(!onlyByClock || old.head.Text == p.textDigest())
}

// clearFor names the tables in which rows of the old plan may stay.
func (p *part) clearFor(ctx context.Context, old, next *jobPlan) (staying []string, err error) {
	written := map[int]bool{}
	for i, split := range old.Splits {
		if !old.Tables[split.Target].Repeatable && old.wrote(i) {
			written[split.Target] = true
		}
	}
	appended := next.appended()
	for i := range old.Tables {
		old.Tables[i].Repeatable = !appended[old.Tables[i].Name]
	}
	var (
		emptied []int
		left    []string
	)
	passes, sameSink := p.passesOver(old), old.Writes == next.Writes
	if sameSink || !passes {
		emptied, left, err = p.takeBack(ctx, old, old.wrote)
	}
	if old.Version == 0 && len(old.marks) > 0 { // nothing says which tables they were
		left = slices.DeleteFunc(slices.Sorted(maps.Keys(appended)), func(name string) bool { return !appended[name] || p.isEmpty(ctx, name) })
	}
	if err != nil {
		return nil, err
	} else if len(left) > 0 && !passes && !p.resets() {
		return nil, p.leftOver(left)
	}
	for i, table := range old.Tables {
		if written[i] && !slices.Contains(emptied, i) && (!sameSink || !appended[table.Name] || passes && slices.Contains(left, table.Name)) {
			staying = append(staying, table.Name)
		}
	}
	return staying, nil
}

func (p *jobPlan) appended() map[string]bool {
	appended := map[string]bool{}
	for _, table := range p.Tables {
		appended[table.Name] = !table.Repeatable
	}
	return appended
}

func (p *part) noteRemnant(ctx context.Context, old *jobPlan, tables []string) (err error) {
	if len(tables) == 0 {
		return nil
	}
	key, state := p.remnantPrefix()+old.head.ID, p.hub.cluster.State()
	left := remnant{Plan: old.head.ID, Copies: old.head.Copies, Scheduled: old.head.Scheduled, Tables: tables, Splits: len(old.Splits)}
	if old.genuine {
		if left.Seal, err = p.hub.seal(key, []byte(left.Plan)); err != nil {
			return err
		}
	}
	if err := subscription.Save(ctx, state, map[string]remnant{key: left}); err != nil {
		return err
	}
	return state.Sync(ctx, 0)
}

// reclaim takes back the remnants that a new plan would write again. It returns their keys, to be deleted once the plan is stored.
func (p *part) reclaim(ctx context.Context, next *jobPlan) (keys []string, err error) {
	d, state, appended := p.definition, p.hub.cluster.State(), next.appended()
	dates := d.Dates(p.run.Scheduled)
	for _, key := range state.Keys(p.remnantPrefix()) {
		r, _, err := subscription.Load[remnant](state, key)
		if err != nil {
			return nil, err
		}
		old := &jobPlan{head: planHead{ID: r.Plan}, genuine: p.hub.isSealed(key, []byte(r.Plan), r.Seal)}
		for _, name := range r.Tables {
			if appended[name] {
				old.Tables = append(old.Tables, planTable{Name: name})
			}
		}
		if len(old.Tables) == 0 || r.Copies != d.Job.Copies && (dates == "" || dates != d.Dates(r.Scheduled)) {
			continue
		} else if keys = append(keys, key); p.run.Anew {
			continue
		}
		incarnations, spoiled := map[string]bool{}, map[int]map[string]bool{}
		for i := range r.Splits {
			incarnations[old.incarnation(i)] = true
		}
		for i := range old.Tables {
			spoiled[i] = incarnations
		}
		if _, left, err := p.remove(ctx, old, spoiled); err != nil {
			return nil, err
		} else if len(left) > 0 && !p.resets() {
			return nil, p.leftOver(left)
		}
	}
	return keys, nil
}

// takeBack removes the rows of some splits from the tables in which they would be doubled. Where that
// takes emptying a table, all of its splits must be read again. It names the tables that it had to leave.
func (p *part) takeBack(ctx context.Context, plan *jobPlan, chosen func(split int) bool) (emptied []int, left []string, err error) {
	spoiled := map[int]map[string]bool{}
	for i := range plan.Splits {
		if target := plan.Splits[i].Target; !plan.Tables[target].Repeatable && chosen(i) {
			if spoiled[target] == nil {
				spoiled[target] = map[string]bool{}
			}
			spoiled[target][plan.incarnation(i)] = true
		}
	}
	if len(spoiled) > 0 && p.once {
		if p.job.takeBacks++; p.job.takeBacks > mostTakeBacks {
			return nil, nil, hopeless(fmt.Errorf("gave up after starting a table again %d times: %s", mostTakeBacks, p.health.lastFailure().Cause))
		}
	}
	return p.remove(ctx, plan, spoiled)
}

// remove is takeBack for some incarnations, by table.
func (p *part) remove(ctx context.Context, plan *jobPlan, spoiled map[int]map[string]bool) (emptied []int, left []string, err error) {
	withdrawer, withdraws := p.target.sink.(connectors.Withdrawer)
	truncater, truncates := p.target.sink.(connectors.Truncater)
	sameTarget := plan.genuine && plan.Writes == p.definition.Job.Writes
	// Rows that refer to others go first.
	for _, index := range slices.SortedFunc(maps.Keys(spoiled), func(a, b int) int { return cmp.Or(plan.Tables[b].Stage-plan.Tables[a].Stage, a-b) }) {
		planned := plan.Tables[index]
		table, err := p.target.describe(ctx, planned.Name)
		own := err == nil && truncates && planned.Own && sameTarget
		if prober, probes := p.target.sink.(connectors.Prober); own && probes {
			// Someone else may have written to it since.
			var shared bool
			shared, err = prober.HasMore(ctx, planned.Name, plan.mostWritten(index))
			own = !shared
		}
		switch {
		case errors.Is(err, connectors.ErrNoTable):
			err, emptied = nil, append(emptied, index)
		case err != nil:
		case withdraws && plan.genuine:
			if err = p.lease.Confirm(ctx); err == nil {
				err = withdrawer.Withdraw(ctx, planned.Name, spoiled[index])
			}
		case own:
			p.logger.Info("emptying a table that holds only an unfinished run's rows", "table", planned.Name)
			err, emptied = truncater.Truncate(ctx, table.Table, p.lease), append(emptied, index)
		case p.isEmpty(ctx, planned.Name):
			emptied = append(emptied, index)
		case p.definition.IsCopy() && (!truncates || table.Open): // repeats are promised there, as of the changes
		default:
			left = append(left, planned.Name)
		}
		if err != nil {
			return nil, nil, opaque(err)
		}
	}
	return emptied, left, nil
}

// isEmpty is false where that cannot be known, as for an account that may only write.
func (p *part) isEmpty(ctx context.Context, table string) bool {
	prober, probes := p.target.sink.(connectors.Prober)
	if !probes {
		return false
	}
	filled, err := prober.HasMore(ctx, table, 0)
	return !filled && err == nil
}

func (p *part) leftOver(tables []string) error {
	return runFailure{error: fmt.Errorf("an unfinished run has left rows in %s, where rows are only appended, so reading them again would store them twice. "+
		"The target may hold other rows too, so none of these were removed. Either remove that run's rows yourself and start a run with --anew, "+
		"which copies everything again; or have the job clear them, as with pre_sql; or write by a key",
		cmp.Or(strings.Join(tables[:min(len(tables), 10)], ", "), "the target"))}
}

// refuseSecondCopy keeps a finished copy from being added again to a table that the hub made without a key.
// Replacing its rows would be wrong too, for a source that is emptied between runs.
func (p *part) refuseSecondCopy(ctx context.Context, plan *jobPlan) error {
	if _, probes := p.target.sink.(connectors.Prober); !probes || p.run.Anew || p.resets() || len(plan.Reached) > 0 {
		return nil
	} else if p.definition.IsCopy() {
		return p.refuseSecondSnapshot(ctx, plan)
	}
	runs, err := p.job.runs.all()
	if err != nil || !slices.ContainsFunc(runs, func(run Run) bool { return run.State == RunSucceeded && run.Copies == p.run.Copies }) {
		return err
	}
	for _, planned := range plan.Tables {
		if planned.Repeatable {
			continue
		}
		if table, err := p.target.describe(ctx, planned.Name); err != nil && !errors.Is(err, connectors.ErrNoTable) {
			return err
		} else if err == nil && table.Owned && !table.AppendsByChoice && !p.isEmpty(ctx, planned.Name) {
			return runFailure{error: fmt.Errorf("%s has no key and already holds this copy, so nothing was written. To replace its rows in each run, give the sink "+
				`pre_sql: ["DELETE FROM @table"]; to add them again, give it mode: append, or pass --anew this once`, planned.Name)}
		}
	}
	return nil
}
