package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// A copy shares no snapshot, and the changes that follow it, or that a kill or a lost reply repeats, may be older than the
// target's rows. Until they have caught up, the target is unsettled: its constraints can refuse rows that
// are sound. Those are dead letters for a while, and are then replayed with their keys' later changes.

// orderPlace is where in the topic a copied row belongs.
type orderPlace struct {
	incarnation string
	offset      int64
}

// unsettle notes where the letters begin that may be only for the time being.
func (a *applier) unsettle(ctx context.Context) error {
	if a.live.unsettled.Store(true); a.current().Unsettled != nil {
		return nil
	}
	span, err := a.hub.firstSpan(definition.DeadTopic(a.definition.Name))
	if err != nil {
		return err
	}
	return a.change(ctx, func(r *rounds) { r.Unsettled = &span.End })
}

// repeating keeps the target unsettled until it has caught up once more.
func (a *applier) repeating(ctx context.Context) error {
	if a.once || a.definition.Paired() { // the one mends only at its end, and the other judges each repeat
		return nil
	}
	a.repeats.Add(1)
	return a.unsettle(ctx)
}

func (a *applier) passing() DeadSelection { return DeadSelection{passingFrom: a.current().Unsettled} }

// awaitSettled returns once an unsettled target has caught up, and has letters to mend.
func (a *applier) awaitSettled(ctx context.Context) error {
	for ; ctx.Err() == nil; pause(ctx, time.Second) {
		if a.current().Unsettled != nil && a.awaitLetters(ctx) {
			return nil
		}
	}
	return ctx.Err()
}

// awaitLetters waits until the target has caught up with the source as it is now. With no letters, that settles it.
func (a *applier) awaitLetters(ctx context.Context) (found bool) {
	a.covered.Store(a.repeats.Load())
	end, err := a.awaitCaptured(ctx)
	for ; err != nil && pause(ctx, lastRetry); end, err = a.awaitCaptured(ctx) { // the capture reports the source's faults
	}
	if a.definition.Paired() {
		// A later change to a letter's row would stop as a conflict, and the end would never come.
		end = slices.Max(slices.AppendSeq([]int64{0}, maps.Values(a.current().Overlaps)))
	}
	for a.synced() < end && pause(ctx, gatePoll/4) {
	}
	for ; ctx.Err() == nil; pause(ctx, time.Second) {
		if count, err := a.countPassing(ctx); count > 0 {
			return true
		} else if err == nil && a.settled(ctx) == nil {
			break
		}
	}
	return false
}

func (a *applier) countPassing(ctx context.Context) (int64, error) {
	ledger, err := a.hub.deadLedger(ctx, a.definition.Name)
	if err != nil {
		return 0, err
	}
	count, _, err := ledger.count(a.passing())
	return count, err
}

func (a *applier) settled(ctx context.Context) error {
	err := a.change(ctx, func(r *rounds) {
		if a.covered.Load() == a.repeats.Load() {
			r.Unsettled = nil
		}
	})
	a.live.unsettled.Store(a.current().Unsettled != nil)
	return err
}

// mend replays those letters while that helps, since one may need another's row. The pump is not running.
func (a *applier) mend(ctx context.Context) error {
	if a.current().Unsettled == nil {
		return nil
	}
	for {
		var done Replayed
		if count, err := a.countPassing(ctx); err != nil {
			return err
		} else if count == 0 {
			break
		} else if err := a.replay(ctx, a.feed.lease(), a.passing(), &done); err != nil {
			return stagedError{err, writing}
		} else if done.Replayed == 0 {
			break
		}
		a.logger.Info("delivered rows that the target refused while it was catching up", "rows", done.Replayed)
		if a.once { // whose summary should tell of the letters that are left
			a.progress.update(func(v *progressView) {
				mended := min(done.Replayed, v.totals.Dead)
				v.totals.Dead, v.totals.Delivered = v.totals.Dead-mended, v.totals.Delivered+mended
			})
		}
	}
	return a.settled(ctx)
}

// bears notes a target's refusal. While it is unsettled, a streak of conflicts says nothing of the definition.
// Nor does one of updates that leave out values, of rows that the copy no longer found.
func (f *flush) bears(why *connectors.RowError) {
	c := f.connector
	unsettled := c.live != nil && c.live.unsettled.Load()
	if why.Cause == connectors.Conflict && (c.definition.IsCopy() || unsettled) || why.Cause == connectors.MissingValue && unsettled {
		f.waived, f.borne = true, true
	}
}

// closeCopied closes the letters of rows that a round's copy has read again.
func (a *applier) closeCopied(ctx context.Context, r round) error {
	ledger, err := a.hub.deadLedger(ctx, a.definition.Name)
	if err != nil {
		return err
	}
	return ledger.each(DeadSelection{}, replayLot, func(entries []entry) (int, error) {
		letters, err := ledger.fetch(ctx, entries)
		var marks []letterMark
		for _, l := range letters {
			table, inserts := l.Source, l.copied
			if entry := captured.ReadEntry(l.record.Value, l.Offset); entry != nil && !l.copied {
				table, inserts = entry.Table, entry.Op == format.Insert
			}
			earlier := l.belongs.offset < r.At || l.belongs.incarnation != a.feed.claim.Incarnation
			if due := r.Tables[table]; earlier && (due != 0 && inserts || due == captured.Anew && a.target.empties()) {
				marks = append(marks, letterMark{origin: l.Origin, Copies: l.copies, State: LetterReplayed})
			}
		}
		return len(letters), errors.Join(err, ledger.save(ctx, marks))
	})
}

// describeCopied gives the letters of a copy their tables, by which their values are read.
func (r *replay) describeCopied(ctx context.Context) error {
	live := r.connector.live
	if live == nil {
		return nil
	} else if err := live.store.state.Sync(ctx, 0); err != nil {
		return err
	}
	tables, err := live.store.tables()
	if err != nil {
		return err
	}
	shapes := map[string]*connectors.SourceTable{}
	for at, table := range tables {
		if shapes[at.name], err = live.store.shape(ctx, table.Shape); err != nil {
			return err
		}
	}
	for _, l := range r.letters {
		if l.copied {
			if l.record.Stream.Table = shapes[l.Source]; l.record.Stream.Table == nil {
				l.record.Unreadable = connectors.Refuse(connectors.Refused, "its table is no longer followed; discard the letter")
			}
		}
	}
	return nil
}

// withholdAcrossLoss deals with the record at which a log is begun anew. What it lost is in a copy, and not in the topic.
func (r *replay) withholdAcrossLoss(record *connectors.Record) {
	if r.connector.live == nil {
		return
	}
	begun := captured.ReadBegin(record.Value, record.Offset)
	if begun == nil || begun.From == "" {
		return
	}
	for _, l := range r.waiting() {
		if entry := captured.ReadEntry(l.record.Value, l.Offset); entry != nil && !l.copied && entry.Log == begun.Log && l.Offset < record.Offset {
			l.withheld = fmt.Sprintf("the source's log was lost after it, so %v", errUnknowable)
		}
	}
}

func (h *Hub) firstSpan(name string) (subscription.Span, error) {
	topic, err := h.cluster.Topic(name)
	if err != nil {
		return subscription.Span{}, err
	}
	spans, err := h.cluster.Spans(topic)
	if err != nil {
		return subscription.Span{}, err
	}
	return spans[0], nil
}
