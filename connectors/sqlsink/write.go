package sqlsink

import (
	"context"
	"errors"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// write is one call of Write.
type write struct {
	*Sink
	*target
	batch   *connectors.Batch
	version int // its column, or -1
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*connectors.RowError](err)
	return refused
}

func (w *write) all(ctx context.Context) error {
	w.version = -1
	if w.settings.Version != "" {
		w.version = w.batch.Table.Find(w.settings.Version)
	}
	groups := w.groups()
	if w.Atomic {
		return w.attempt(ctx, groups...)
	}

	// Without one transaction, repeating the batch would apply early rows on top of later ones.
	// So each group is settled before the next, and each row gets its own verdict.
	verdicts := make(connectors.Verdicts, len(w.batch.Rows))
	var failure error
	var settle func(rows []int)
	settle = func(rows []int) {
		err := failure
		if err == nil {
			err = w.attempt(ctx, rows)
		}
		if !isRefusal(err) {
			failure = err
		} else if half := len(rows) / 2; half > 0 {
			settle(rows[:half])
			settle(rows[half:])
			return
		}
		for _, row := range rows {
			verdicts[row] = err
		}
	}
	for _, rows := range groups {
		settle(rows)
	}
	if failure != nil && !slices.Contains(verdicts, nil) {
		return failure
	}
	return verdicts.Err()
}

// groups splits the batch into statements.
func (w *write) groups() [][]int {
	groups := w.batch.Groups(connectors.Grouping{RepeatKeys: w.InOrder && w.Atomic})
	if w.LateChecks {
		return slices.Collect(slices.Chunk(slices.Concat(groups...), 1))
	}
	return groups
}

func (w *write) attempt(ctx context.Context, groups ...[]int) error {
	applied := false
	err := w.fenced(ctx, w.batch.Lease, func() error {
		for _, rows := range groups {
			if err := w.apply(ctx, rows); err != nil {
				return err
			}
		}
		applied = true
		return nil
	})
	if err != nil && !isRefusal(err) && (w.Atomic && !applied || w.skipsRepeats) {
		return connectors.Harmless(err)
	}
	if len(groups) > 1 || len(groups[0]) > 1 || !w.mayBeStored(&w.batch.Rows[groups[0][0]], err) {
		return err
	}
	var found bool
	if again := w.fenced(ctx, w.batch.Lease, func() (err error) {
		found, err = w.update(ctx, groups[0])
		return err
	}); again != nil || found {
		return again
	}
	return err
}

// mayBeStored reports whether an insert could have been refused only because it was an insert.
// Servers test the row that they would add, defaults and all, before they see that its key is stored.
func (w *write) mayBeStored(row *connectors.Row, err error) bool {
	table := w.batch.Table
	refusal, refused := errors.AsType[*connectors.RowError](err)
	return refused && len(table.Key) > 0 && !table.Replaces && row.Op == connectors.Upsert && table.Missing(row) == nil && w.hasVersion(row) &&
		(!table.Whole(row) || refusal.Cause == connectors.Conflict)
}

func (w *write) hasVersion(row *connectors.Row) bool {
	return w.version < 0 || row.Cells[w.version].Kind != connectors.Absent && row.Cells[w.version].Kind != connectors.Null
}

// apply writes rows of one shape.
func (w *write) apply(ctx context.Context, rows []int) error {
	table, first := w.batch.Table, &w.batch.Rows[rows[0]]
	keyless := len(table.Key) == 0
	switch {
	case first.Op == connectors.Delete && keyless:
		return connectors.Refuse(connectors.Refused, "rows are appended to this table, so a delete has no key to go by")
	case first.Op == connectors.Delete && w.Entangled:
		// A server deletes a statement's rows in an order of its own.
		for row := range slices.Chunk(rows, 1) {
			if err := w.run(ctx, Delete, row); err != nil {
				return err
			}
		}
		return nil
	case first.Op == connectors.Delete:
		return w.run(ctx, Delete, rows)
	case keyless && w.skipsRepeats && table.HasOrigin() && first.Cells[table.Find(connectors.OffsetColumn)].Kind != connectors.Absent:
		return w.run(ctx, InsertNew, rows)
	case keyless:
		return w.run(ctx, Insert, rows)
	case slices.ContainsFunc(rows, func(i int) bool { return !w.hasVersion(&w.batch.Rows[i]) }):
		return connectors.Refuse(connectors.MissingValue, "the row has no version").In(table.Columns[w.version].Name)
	}
	if first.Op == connectors.Move {
		if done, err := w.move(ctx, rows); done || err != nil {
			return err
		}
	}
	if table.Replaces && slices.ContainsFunc(rows, func(i int) bool { return w.batch.Rows[i].Partial }) {
		return connectors.Refuse(connectors.MissingValue, "the change leaves out values that mode: replace would erase")
	}
	if missing := table.Missing(first); missing != nil && table.Replaces {
		return connectors.Refuse(connectors.MissingValue, "the record has no value for it").In(missing.Name)
	} else if missing != nil {
		found, err := w.update(ctx, rows)
		if err == nil && !found {
			return connectors.Refuse(connectors.MissingValue, "no row has this key, and a new one needs a value here").In(missing.Name)
		}
		return err
	}
	switch {
	case w.settings.Mode == ModeKeepFirst:
		return w.run(ctx, InsertNew, rows)
	case w.version >= 0 && w.PlainUpsert:
		if err := w.run(ctx, InsertNew, rows); err != nil {
			return err
		}
		_, err := w.update(ctx, rows)
		return err
	default:
		return w.run(ctx, Upsert, rows)
	}
}

func (w *write) run(ctx context.Context, verb Verb, rows []int) error {
	_, err := w.Runner.Run(ctx, w.statement(verb, rows))
	return err
}

// update changes stored rows as the mode allows. It stops, with found false, at a key that is not stored.
func (w *write) update(ctx context.Context, rows []int) (found bool, err error) {
	verb, step := Update, len(rows)
	if w.settings.Mode == ModeKeepFirst {
		verb = Count
	}
	if w.InOrder || !w.batch.Table.Independent {
		step = 1
	}
	for part := range slices.Chunk(rows, step) {
		matched, err := w.Runner.Run(ctx, w.statement(verb, part))
		if err == nil && matched < int64(len(part)) && verb == Update {
			// A row that is newer, or that a trigger left alone, did not match but is stored.
			matched, err = w.Runner.Run(ctx, w.statement(Count, part))
		}
		if err != nil || matched < int64(len(part)) {
			return false, err
		}
	}
	return true, nil
}
