package hub

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/hub/reconcile"
)

// recorder stands in for a sink, and enters in a book what delivery gives it.
type recorder struct {
	*rehearsal
	real     connectors.Sink
	verifier connectors.Verifier
	book     *reconcile.Book
	// letters is nil for a job, whose target is to have every row of the source.
	letters *letterIndex
	// unsettled says that the records are past the sync point.
	unsettled bool
}

func newRecorder(to *target, verifier connectors.Verifier, book *reconcile.Book) *recorder {
	r := &recorder{real: to.sink, verifier: to.withoutSteps(verifier), book: book, rehearsal: &rehearsal{
		Sink: &snapshot{to.sink, map[string]*connectors.Table{}}, definition: to.definition,
		created: map[string]*connectors.Table{}, added: map[string][]connectors.Column{},
	}}
	to.sink, to.warn = r, func(string) {}
	return r
}

// snapshot describes each table once, and asks for every row, unfolded and with all its cells.
type snapshot struct {
	connectors.Sink
	tables map[string]*connectors.Table
}

func (s *snapshot) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	if s.tables[name] == nil {
		table, err := describeSink(ctx, s.Sink, name)
		if err != nil {
			return nil, err
		}
		table.Foldable, table.Lines, table.Concurrent = false, false, false
		s.tables[name] = table
	}
	return new(*s.tables[name]), nil
}

var errStillDead = connectors.Refuse(connectors.Refused, "it is a dead letter")

// isDead reports whether a row was set aside and has not been delivered since.
func (r *recorder) isDead(record *connectors.Record, index int32) (bool, error) {
	if r.letters == nil {
		return false, nil
	}
	state, err := r.letters.stateOf(record, index)
	return state == LetterOpen || state == LetterDiscarded, err
}

func (r *recorder) Write(_ context.Context, batch *connectors.Batch) error {
	table, err := r.book.Open(batch.Table, r.verifier.Storage)
	if err != nil {
		return err
	} else if r.unsettled {
		return r.book.Touch(table, batch)
	}
	verdicts := make(connectors.Verdicts, len(batch.Rows))
	for i := range batch.Rows {
		if dead, err := r.isDead(batch.Rows[i].Record, batch.Rows[i].Index); err != nil {
			return err
		} else if dead {
			verdicts[i] = errStillDead
		}
	}
	if err := r.book.Expect(table, batch, verdicts); err != nil {
		return err
	}
	return verdicts.Err()
}

func (r *recorder) Truncate(_ context.Context, table *connectors.Table, _ *connectors.Lease) error {
	r.book.Truncate(table.Name, !r.unsettled)
	return nil
}

func (r *recorder) Void(ctx context.Context, marker *connectors.Batch) error {
	return r.Truncate(ctx, marker.Table, nil)
}

// expect enters every settled record, and opens each table that the connector has written.
func (v *verification) expect(ctx context.Context) error {
	to := v.target
	to.routes.state = v.connector.hub.cluster.State()
	names, err := to.routes.targets(ctx)
	if to.routes.state = nil; err != nil { // so that no route is stored
		return err
	}
	order, err := v.connector.loadLogOrder(ctx)
	if err != nil {
		return err
	}
	to.mapper.Position = order.position
	if err := v.convert(ctx, v.first, v.synced); err != nil {
		return err
	}
	if v.unfit > 1 {
		v.note("%d rows in all are like that", v.unfit)
	}
	return v.open(ctx, names)
}

func (v *verification) open(ctx context.Context, names []string) error {
	for _, name := range names {
		table, err := v.target.describe(ctx, name)
		if errors.Is(err, connectors.ErrNoTable) {
			continue
		} else if err != nil {
			return err
		}
		if _, err := v.recorder.book.Open(table.Table, v.recorder.verifier.Storage); err != nil {
			return err
		}
	}
	return nil
}

// convert takes a range of the topic through the conversion that delivery uses.
func (v *verification) convert(ctx context.Context, from, to []int64) error {
	pairer, pairs := v.target.decoder.(format.Pairer)
	// held has the first half of an update whose second is in a later fetch.
	held := map[int32]connectors.Record{}
	var records []connectors.Record
	for fetched, err := range v.connector.hub.cluster.Scan(ctx, v.stream.Name, from, to) {
		if err != nil {
			return fmt.Errorf("reading %s: %w", v.stream.Name, err)
		}
		records = records[:0]
		for i := range fetched {
			record := fromMessage(v.stream, &fetched[i])
			if half, waits := held[record.Partition]; waits {
				records = append(records, half)
				delete(held, record.Partition)
			}
			if last := i+1 == len(fetched) || fetched[i+1].Partition != record.Partition; last && pairs && pairer.Opens(&record) {
				held[record.Partition] = record
			} else {
				records = append(records, record)
			}
		}
		if err := v.enter(ctx, records); err != nil {
			return err
		}
	}
	for _, half := range held {
		if err := v.enter(ctx, []connectors.Record{half}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (v *verification) newFlush(to *target, records []connectors.Record) *flush {
	f := newFlush(&connector{definition: v.connector.definition, progress: &progress{}}, to, records)
	f.waived, f.partitions = true, max(len(v.seen), 1)
	return f
}

func (v *verification) enter(ctx context.Context, records []connectors.Record) error {
	for len(records) > 0 {
		f := v.newFlush(v.target, records)
		f.outcomes = make([]outcome, 0, len(records))
		err, taken := f.write(ctx), len(records)
		// Delivery passes a truncate that it would block at only by being told to skip it.
		if stop, halted := errors.AsType[halt](err); halted {
			taken = int(stop.record) + 1
		} else if err != nil {
			return err
		}
		if !v.recorder.unsettled {
			v.report.Records += int64(taken)
			if err := v.tally(f); err != nil {
				return err
			}
		}
		records = records[taken:]
	}
	return nil
}

func (v *verification) tally(f *flush) error {
	for _, o := range f.outcomes {
		if o.fate == filtered {
			v.report.Filtered++
		}
		if o.fate != refused {
			continue
		}
		record := &f.records[o.record]
		if dead, err := v.recorder.isDead(record, o.index); err != nil {
			return err
		} else if dead {
			v.report.Dead++
		} else if v.unfit++; v.unfit == 1 && v.recorder.letters == nil {
			v.note("the definition and the table do not take row %d of %s: %v", record.Offset, record.Stream.Name, o.why)
		} else if v.unfit == 1 {
			v.note("the row at %s is no dead letter, yet today's definition and table do not take it: %v", placeOf(record), o.why)
		}
	}
	return nil
}
