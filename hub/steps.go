package hub

import (
	"context"
	"fmt"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/steps"
)

const (
	// A preview asks about this many rows, and waits this long for them.
	previewedRows = 3
	previewTime   = time.Minute
)

// stepper is a target's part in its definition's steps.
type stepper struct {
	*steps.Worker
	// silent targets call no endpoint, and sparing ones only for a batch's last few rows.
	silent, sparing bool
	warned          bool
}

func (t *target) withSteps() *target {
	if chain := t.definition.Steps; chain != nil {
		t.steps.Worker = chain.NewWorker()
		t.mapper.Use(t.steps.Worker)
	}
	return t
}

// ask reads a flush's records ahead of their conversion, so that the steps' calls can be made together.
// It notes the rows that get results. The others are converted without.
func (c *converter) ask(ctx context.Context) error {
	s := &c.target.steps
	if s.Worker == nil || s.silent {
		return nil
	}
	ids, inputs, err := c.inputs(ctx)
	if err != nil {
		return err
	}
	if s.sparing {
		spared := max(len(ids)-previewedRows, 0)
		ids, inputs = ids[spared:], inputs[spared:]
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, previewTime)
		defer cancel()
	}
	for _, id := range ids {
		c.unasked[id] = false
	}
	if c.answers == nil {
		c.answers = steps.Answers{}
	}
	s.Answers = c.answers
	if err := s.Ask(ctx, inputs); err != nil {
		return err
	}
	if starved := s.Starved(); starved != "" && len(ids) > 0 && !s.warned {
		s.warned = true
		c.target.warn(fmt.Sprintf("no row so far has the fields that the step for %s reads, so it has filled nothing", connectors.Quote(starved)))
	}
	return nil
}

// inputs lists the rows that are worth a call.
func (c *converter) inputs(ctx context.Context) (ids []rowID, inputs []steps.Input, _ error) {
	defer clear(c.openers)
	c.unasked = map[rowID]bool{}
	for at := range c.records {
		rows, err := c.decode(ctx, at)
		if err != nil {
			return nil, nil, err
		}
		for i := range rows {
			id, in := rowID{int32(at), int32(i)}, &rows[i]
			if in.Change != nil && !in.Change.Action.IsRow() || c.picks != nil && !c.picks(id, in) {
				continue
			} else if in = c.target.mapper.ToDerive(in, &c.records[at]); in == nil {
				continue
			}
			if in.Change != nil {
				if to, err := c.target.routes.plan(in.Change.Source); err == nil && !to.included {
					continue
				}
			}
			c.unasked[id] = true
			if _, settled := c.earlier[id]; !settled && (c.worthAsking == nil || c.worthAsking[id]) {
				ids, inputs = append(ids, id), append(inputs, steps.InputOf(in))
			}
		}
	}
	return ids, inputs, nil
}

// aim readies the steps for a row's conversion.
func (c *converter) aim(id rowID) {
	if s := &c.target.steps; s.Worker != nil {
		s.Withhold = s.silent || c.unasked[id]
	}
}

// forgetAnswers keeps an idle target from holding its last batch's.
func (t *target) forgetAnswers() {
	if t.steps.Worker != nil {
		t.steps.Answers = nil
	}
}

// withResults adds the steps' columns to those of a table to create.
func (t *target) withResults(ctx context.Context, columns []connectors.Column) ([]connectors.Column, error) {
	if t.steps.Worker != nil && !t.steps.silent && len(columns) > 0 {
		if err := t.steps.Measure(ctx); err != nil {
			return nil, err
		}
	}
	return t.mapper.WithDerived(columns), nil
}

// trySteps comes before a script removes rows that a step might then be unable to replace.
func (t *target) trySteps(ctx context.Context) error {
	if scripter, is := t.sink.(connectors.Scripter); !is || !scripter.Resets() || t.steps.Worker == nil {
		return nil
	}
	return t.steps.Try(ctx)
}

// weight is what a record counts for in a batch. Steps take long and make rows far larger, so their batches are short.
func (p *pump) weight(size int64) int64 {
	if chain := p.definition.Steps; chain != nil {
		return max(size, (int64(p.definition.Rule.Size)-1)/int64(chain.Records)+1)
	}
	return size
}

// shedBacklog leaves the records that no step has been asked about to whoever reads next, once the connector is to stop.
func (p *pump) shedBacklog() {
	if p.definition.Steps != nil && p.ctx.Err() != nil && len(p.flights) == 0 && !p.queue.Empty() {
		p.giveUp(0)
	}
}

// stepless is a verifier that does not judge what steps have made, since they need not give the same twice.
type stepless struct {
	connectors.Verifier
	target *target
}

func (t *target) withoutSteps(verifier connectors.Verifier) connectors.Verifier {
	if t.steps.silent = true; t.steps.Worker == nil {
		return verifier
	}
	return stepless{verifier, t}
}

func (s stepless) Storage(table *connectors.Table) connectors.Storage {
	storage := s.Verifier.Storage(table)
	for _, column := range s.target.mapper.DerivedColumns() {
		if at := table.Find(column.Name); at >= 0 {
			column = table.Columns[at]
		}
		storage.Unjudged = append(storage.Unjudged, column.Name)
	}
	if table.Raw {
		storage.Unjudged = append(storage.Unjudged, connectors.RawColumn)
	}
	return storage
}

// laterChanges finds, without a call, the rows that change the letters' keys. Only those are worth one.
func (r *replay) laterChanges(ctx context.Context, records []connectors.Record, undelivered func(*connectors.Record, int32) bool) (map[rowID]bool, error) {
	if r.target.steps.Worker == nil {
		return nil, nil
	}
	found, renamed := map[rowID]bool{}, map[string]bool{}
	f := r.newFlush(records)
	f.worthAsking = map[rowID]bool{}
	f.picks = func(_ rowID, in *format.Row) bool { return !truncates(in) }
	f.diverts = func(batch *outgoing) bool {
		if appends(batch.Table) {
			return true
		}
		for i, c := range changesOf(batch.Batch) {
			tracked := r.histories[c.key.loose] != nil || r.histories[c.former.loose] != nil || renamed[c.key.loose] || renamed[c.former.loose]
			if tracked && !undelivered(c.Record, c.Index) {
				found[f.outcomes[batch.owners[i]].rowID], renamed[c.key.loose] = true, true
				renamed[c.former.loose] = c.Op == connectors.Move
			}
		}
		return true
	}
	return found, f.write(ctx)
}
