package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/steps"
)

// fate is what has become of a row.
type fate uint8

const (
	pending fate = iota
	stored
	filtered
	refused
)

// rowID finds a row in a flush.
type rowID struct{ record, index int32 }

type outcome struct {
	rowID
	fate fate
	// lettered is set once a refused row is in the dead-letter topic.
	lettered bool
	why      *connectors.RowError
}

// flush is one batch of records on its way: to the target or the dead letters, and then to a commit.
type flush struct {
	connector *connector
	target    *target
	// lease is nil where nothing reaches the target.
	lease *connectors.Lease
	size  int64
	// partitions is how many the source has, as far as order goes.
	partitions int
	turn       *turn
	// sifts says that the connector's sieve applies.
	sifts bool
	// refusalsBefore is how many rows are known to have been refused just before these.
	refusalsBefore int
	// found counts the bad rows that halving has found.
	found int64
	// records are those that are not settled yet.
	records []connectors.Record
	// outcomes has an entry for each row that this attempt has reached, in order.
	outcomes []outcome
	// earlier has the rows that failed attempts settled, so that a retry repeats only the rest.
	earlier map[rowID]outcome
	// complete says that the attempt reached every record, and endsRefused that the last row it judged was refused.
	complete, endsRefused bool
	// written is set when nothing is left but the dead letters and the commit.
	written bool
	// waived is set when rows after a streak are already stored. Blocking would repeat them on every retry.
	waived bool
	// borne says that its refusals start no streak in the next batch either.
	borne bool
	// overflow is why the first of the records cannot be set aside. Later rows may be stored, so nothing is tried again.
	overflow error
	// A replay converts only the rows that picks allows, and takes the batches for which diverts is true
	// in the sink's place. Both are nil in delivery.
	picks   func(rowID, *format.Row) bool
	diverts func(*outgoing) bool
	// answers are the steps', kept so that a retry pays for none again. If worthAsking is set, no other row gets any.
	answers     steps.Answers
	worthAsking map[rowID]bool
}

func newFlush(c *connector, to *target, records []connectors.Record) *flush {
	return &flush{connector: c, target: to, records: records, earlier: map[rowID]outcome{}}
}

// settler takes records whose every row is stored, filtered or among the dead letters.
type settler func(records []connectors.Record, rows Totals)

// attempt tries once to settle every record. Every earlier batch must be settled.
func (f *flush) attempt(ctx context.Context, settle settler) error {
	f.turn, f.refusalsBefore = nil, f.connector.deadInARow
	return f.conclude(ctx, f.try(ctx), settle)
}

// try is the part of an attempt that can run beside earlier batches.
func (f *flush) try(ctx context.Context) error {
	if f.written {
		return nil
	}
	f.outcomes, f.complete = make([]outcome, 0, len(f.records)), false
	timed, returned := f.connector.health.await(ctx, f.size)
	defer returned()
	return f.write(timed)
}

// conclude is the rest of an attempt, given try's error.
func (f *flush) conclude(ctx context.Context, err error, settle settler) error {
	if f.overflow != nil {
		return f.overflow
	}
	start, streak := f.deadStreak()
	if streak == nil && err == nil && !f.complete || streak != nil && slices.ContainsFunc(f.outcomes[start:], func(o outcome) bool { return o.fate == stored }) {
		f.waived = true
		f.remember(f.outcomes, 0)
		return f.attempt(ctx, settle)
	}
	stop, halted := errors.AsType[halt](err)
	switch {
	case streak != nil:
		return f.stopAt(ctx, f.outcomes[start].record, start, streak, settle)
	case halted:
		return f.stopAt(ctx, stop.record, len(f.outcomes), stop.error, settle)
	case errors.Is(err, errTooDirty):
		f.connector.tally(f.records, f.outcomes)
		return cmp.Or(f.storeDeadLetters(ctx, f.outcomes), err)
	case err != nil:
		clear(f.target.tables)
		clear(f.target.ages) // the topic may have a later change of schema by the next attempt
		f.remember(f.outcomes, 0)
		return err
	}
	f.written = true
	return f.finish(ctx, len(f.records), f.outcomes, settle)
}

// stopAt settles the records before one, and blocks with cause. The outcomes from an index on are
// judged afresh next time.
func (f *flush) stopAt(ctx context.Context, record int32, from int, cause error, settle settler) error {
	rows := from
	for rows > 0 && f.outcomes[rows-1].record == record {
		rows--
	}
	// A truncate that has run must not run again over the rows that are remembered as stored.
	maps.DeleteFunc(f.earlier, func(_ rowID, o outcome) bool { return o.fate != filtered })
	if err := f.finish(ctx, int(record), f.outcomes[:rows], settle); err != nil {
		f.remember(f.outcomes[:from], 0)
		return err
	}
	clear(f.earlier)
	f.remember(f.outcomes[rows:from], record)
	return cause
}

// remember keeps settled outcomes for the next attempt, before which skipped records will have gone.
func (f *flush) remember(outcomes []outcome, skipped int32) {
	// A refusal stands only if a later row is stored: delivering the row after that would be out of order.
	stands := false
	for i := len(outcomes) - 1; i >= 0; i-- {
		o := outcomes[i]
		if stands = stands || o.fate == stored || o.lettered; o.fate == stored || o.fate == refused && stands {
			o.record -= skipped
			f.earlier[o.rowID] = o
		}
	}
}

func (f *flush) finish(ctx context.Context, records int, outcomes []outcome, settle settler) error {
	if at, cause := f.overflowing(outcomes); cause != nil {
		if err := f.finish(ctx, int(outcomes[at].record), outcomes[:at], settle); err != nil {
			return err
		}
		f.written, f.overflow = true, cause
		return cause
	}
	var totals Totals
	deadInARow := f.connector.deadInARow
	for i := range outcomes {
		switch o := &outcomes[i]; o.fate {
		case stored:
			if deadInARow = 0; o.index >= 0 { // the delete of a former key is part of its row
				totals.Delivered++
			}
		case filtered:
			totals.Filtered++
		case refused:
			totals.Dead, deadInARow = totals.Dead+1, deadInARow+1
		default:
			f.written = false
			return fmt.Errorf("a fault in sinkhub itself: the row at offset %d was neither stored nor set aside", f.records[o.record].Offset)
		}
	}
	if err := f.storeDeadLetters(ctx, outcomes); err != nil {
		return err
	}
	if records > 0 {
		if tally := f.connector.tally; tally != nil {
			tally(f.records, outcomes)
		}
		settle(f.records[:records], totals)
	}
	if f.records, f.connector.deadInARow = f.records[records:], deadInARow; f.borne {
		f.connector.deadInARow = 0
	}
	return nil
}

// streakLimit is how many refusals in a row block the connector, or 0.
func (f *flush) streakLimit() int {
	if f.waived {
		return 0
	}
	return f.connector.definition.MaxDeadInARow
}

// deadStreak finds where a run of refused rows that reaches the limit starts, and the error to block with.
func (f *flush) deadStreak() (start int, err error) {
	limit, length := f.streakLimit(), f.connector.deadInARow
	for i := 0; i < len(f.outcomes) && limit > 0; i++ {
		switch o := &f.outcomes[i]; o.fate {
		case pending:
			return 0, nil
		case stored:
			start, length = i+1, 0
		case refused:
			if length++; length >= limit {
				return start, hopeless(fmt.Errorf("%d rows in a row cannot be stored, so the definition or the table is probably wrong. "+
					"The last is at %s: %v. If the data is at fault, raise dead_letters.max_in_a_row", limit, placeOf(&f.records[o.record]), o.why))
			}
		}
	}
	return 0, nil
}

func placeOf(record *connectors.Record) string {
	return fmt.Sprintf("%s partition %d offset %d", record.Stream.Name, record.Partition, record.Offset)
}
