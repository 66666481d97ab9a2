package sqlsink

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// pairRun is how many rows are locked and judged at a time.
const pairRun = 1000

// pair is what a sink has for two-way sync.
type pair struct {
	env connectors.Env
	// marks has the marks tables that are known to exist, by schema.
	marks map[string]*target
}

// InPair makes the sink one direction of a two-way pair, if env says that it is. Its Runners must be Lockers.
func (s *Sink) InPair(env connectors.Env) *Sink {
	if env.TwoWay {
		s.pair = &pair{env: env, marks: map[string]*target{}}
	}
	return s
}

// CheckPair refuses settings that a two-way pair cannot have.
func (s *Settings) CheckPair() error {
	switch {
	case s.Mode != ModeUpsert || s.Version != "":
		return errors.New("the conflict policy decides what happens to a stored row; remove the sink's mode and version")
	case s.Script() != "":
		return fmt.Errorf("what %s does would be sent back to the source; remove it", s.Script())
	}
	return nil
}

// suit readies a table for a pair.
func (p *pair) suit(t *target) error {
	switch {
	case p == nil:
		return nil
	case !t.Atomic:
		return errors.New("its engine has no transactions, so its writes cannot be marked for two-way sync; use InnoDB")
	case t.LooseKey && !t.Moves:
		return errors.New("two-way sync cannot follow a key that has both an identity that is GENERATED ALWAYS and a text that is compared loosely")
	}
	// Progress is one place for each table, so its changes must arrive in order.
	t.WantsBefore, t.Foldable, t.SplitsMoves, t.Concurrent = true, false, false, t.Concurrent && p.env.Scans
	return nil
}

// exchange is one attempt to write a batch in a pair.
type exchange struct {
	*Sink
	*target
	batch *connectors.Batch
	// careful is set for a single row that the server has refused once.
	careful bool
	marks   *marks
	// decision is the operator's, for the row at which the last attempt stopped.
	decision connectors.Policy
	// stored has the target's rows by key, as the steps so far leave them. A key with no row has nil.
	stored map[string][]connectors.Value
	// steps are the writes that have been decided on and not yet made.
	steps     []step
	conflicts []conflict
	standoff  *connectors.Standoff
}

// step is a write. A fresh one adds a row whose key was not there to lock.
type step struct {
	connectors.Row
	fresh bool
}

func (s *Sink) writeInPair(ctx context.Context, to *target, batch *connectors.Batch) error {
	if !sameNames(to.Columns, batch.Table.Columns) {
		return connectors.Harmless(fmt.Errorf("the columns of %s have just changed", connectors.Quote(to.Name)))
	}
	x := &exchange{Sink: s, target: to, batch: batch}
	err := x.attempt(ctx)
	if !isRefusal(err) || len(batch.Rows) > 1 || errors.As(err, new(refusedBefore)) {
		return err
	}
	x = &exchange{Sink: s, target: to, batch: batch, careful: true}
	if err = x.attempt(ctx); !isRefusal(err) || !x.inOrder() {
		return err
	}
	if unnoted := s.marked(ctx, batch.Table.Name, batch.Lease, func(m *marks) error { return m.noteRefusal(ctx, &batch.Rows[0], err) }); unnoted != nil {
		return fmt.Errorf("noting a refused row: %s", unnoted.Error())
	}
	return err
}

func sameNames(a, b []connectors.Column) bool {
	return slices.EqualFunc(a, b, func(a, b connectors.Column) bool { return a.Name == b.Name })
}

// inOrder reports whether the rows are the next of a change log's, and not a copy's or a repair's.
func (x *exchange) inOrder() bool {
	change := x.batch.Rows[0].Change
	return change != nil && !change.Copied && (x.batch.Lease == nil || !x.batch.Lease.Mends)
}

// errIdle rolls back a transaction that has nothing to keep, so that it leaves nothing in the log.
var errIdle = connectors.Refuse(connectors.Refused, "there is nothing to write")

func (x *exchange) attempt(ctx context.Context) error {
	err := x.marked(ctx, x.batch.Table.Name, x.batch.Lease, func(m *marks) error {
		if x.marks = m; x.inOrder() {
			return x.writeOnce(ctx)
		}
		_, err := x.writeFrom(ctx, 0)
		return err
	})
	switch {
	case err == nil:
		x.report()
	case isRefusal(err) && !errors.Is(err, errIdle):
		return err
	case !errors.Is(err, errIdle):
		return connectors.Harmless(err)
	}
	if x.standoff != nil {
		return x.standoff
	}
	return nil
}

// writeOnce writes the rows that the target has not had, and notes how far it got.
func (x *exchange) writeOnce(ctx context.Context) error {
	rows := x.batch.Rows
	at, err := x.marks.progress(ctx, rows[0].Record)
	if err == nil {
		err = x.marks.recallRefusals(ctx, at, rows)
	}
	if err != nil {
		return err
	}
	first := slices.IndexFunc(rows, func(row connectors.Row) bool { return placeOf(&row) > at.applied })
	if first < 0 {
		return errIdle
	}
	x.decision = at.decision()
	end, err := x.writeFrom(ctx, first)
	if err != nil {
		return err
	}
	next := entry{place: progressPlace, applied: at.applied, refused: at.refused}
	if end > first {
		next.applied = placeOf(&rows[end-1])
	}
	if x.standoff != nil {
		next.outcome, next.note = string(connectors.Stop), x.standoff.Text
	}
	if next == at {
		return errIdle
	}
	entries := []entry{next}
	for _, c := range x.conflicts {
		if c.outcome != overtaken {
			entries = append(entries, entry{place: c.place, outcome: c.outcome, note: c.describe(x.batch.Table, longestNote)})
		}
	}
	return x.marks.save(ctx, entries...)
}

// writeFrom judges and writes rows until the batch ends or one stands off, and returns where it ended.
func (x *exchange) writeFrom(ctx context.Context, next int) (int, error) {
	for rows := x.batch.Rows; next < len(rows) && x.standoff == nil; {
		start, end := next, min(next+pairRun, len(rows))
		if err := x.lockRows(ctx, rows[start:end]); err != nil {
			return 0, err
		}
		for ; next < end; next++ {
			v := x.judge(&rows[next])
			if x.batch.Table.LooseKey && v.doubtful && next > start {
				break // an earlier row may have spelled its key another way
			}
			if err := x.findClashes(ctx, &rows[next], &v); err != nil {
				return 0, err
			} else if err := x.resolve(next, &v); err != nil {
				return 0, err
			} else if x.standoff != nil {
				break
			}
			x.decision = ""
		}
		if err := x.takeSteps(ctx); err != nil {
			return 0, err
		}
	}
	return next, nil
}

func (x *exchange) takeSteps(ctx context.Context) error {
	steps, batch := x.steps, &connectors.Batch{Table: x.batch.Table, Rows: make([]connectors.Row, len(x.steps))}
	for i := range steps {
		batch.Rows[i] = steps[i].Row
	}
	x.steps = x.steps[:0]
	w := write{Sink: x.Sink, target: x.target, batch: batch, version: -1}
	for _, group := range w.groups() {
		if batch.Table.Independent && !batch.Keys().Unsure {
			// A key's fresh row is the first of its group, so it still comes before the others.
			fresh := slices.DeleteFunc(slices.Clone(group), func(i int) bool { return !steps[i].fresh })
			group = slices.Concat(fresh, slices.DeleteFunc(group, func(i int) bool { return steps[i].fresh }))
		}
		for len(group) > 0 {
			first, length := &steps[group[0]], 1
			for length < len(group) && steps[group[length]].fresh == first.fresh {
				length++
			}
			var err error
			switch rows := group[:length]; {
			case first.fresh:
				// If the application has added the key meanwhile this fails, where an upsert would overwrite it.
				err = w.run(ctx, Insert, rows)
			case x.careful && first.Op == connectors.Upsert && len(batch.Table.Key) > 0 && first.Change != nil:
				_, err = w.update(ctx, rows) // see mayBeStored
			default:
				err = w.apply(ctx, rows)
			}
			if group = group[length:]; err != nil {
				return err
			}
		}
	}
	return nil
}

// report logs a committed transaction's conflicts, a line for each outcome.
func (x *exchange) report() {
	counts := map[string]int{}
	for _, c := range x.conflicts {
		counts[c.outcome]++
	}
	for _, c := range x.conflicts {
		log, text := x.pair.env.Logger.Warn, "conflicts were "+c.outcome
		switch {
		case counts[c.outcome] == 0:
			continue
		case c.outcome == overtaken:
			log, text = x.pair.env.Logger.Info, "changes from the time of the copy were passed over, since the target's rows are newer"
		case c.outcome == kept:
			text = "the copy kept rows that the target already had with other values"
		}
		log(text, "table", x.batch.Table.Name, "rows", counts[c.outcome], "first", c.describe(x.batch.Table, longestShown))
		delete(counts, c.outcome)
	}
}

// TruncateOnce implements connectors.OnceTruncater.
func (s *Sink) TruncateOnce(ctx context.Context, table *connectors.Table, record *connectors.Record, lease *connectors.Lease) error {
	if s.pair == nil {
		return s.Truncate(ctx, table, lease)
	}
	return s.marked(ctx, table.Name, lease, func(m *marks) error {
		at, err := m.progress(ctx, record)
		place := placeOf(&connectors.Row{Record: record})
		if err != nil || place <= at.applied {
			return err
		} else if err := s.driver.Empty(ctx, table.Name); err != nil {
			return err
		}
		return m.save(ctx, entry{place: progressPlace, applied: place, refused: at.refused})
	})
}

// refuseDDL is nil unless the sink is the direction of a pair that follows no schema changes.
func (p *pair) refuseDDL(what string) error {
	if p == nil || !p.env.KeepsSchema {
		return nil
	}
	return connectors.TargetFault(fmt.Errorf("the target has no %s, and in a two-way pair only a definition with read: full+changes "+
		"changes the schema; make it at the target, drop it at the source, or leave it out of this definition", what))
}
