package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

const (
	// replayLot is how many letters share one reading of the source.
	replayLot    = 50_000
	mostWithheld = 100
)

// Replayed is the outcome of a replay, or its plan.
type Replayed struct {
	Selected int64 `json:"selected"`
	// Replayed letters are closed: written, filtered, or found to be overtaken by later changes.
	Replayed int64 `json:"replayed"`
	// Refused letters still cannot be stored, and stay open with today's cause.
	Refused int64 `json:"refused"`
	// Withheld letters stay open because writing them might overwrite a newer row. Keys names the first hundred.
	Withheld int64         `json:"withheld"`
	Keys     []WithheldKey `json:"keys,omitempty"`
	Applied  bool          `json:"applied"`
}

// WithheldKey is a row that a replay would not write.
type WithheldKey struct {
	Origin string `json:"origin"`
	Key    string `json:"key"`
	Reason string `json:"reason"`
}

// Replay delivers open dead letters through today's definition, and never over a newer row.
func (h *Hub) Replay(ctx context.Context, name string, request DeadRequest) (done Replayed, err error) {
	c, err := h.findDefined(ctx, name)
	if err != nil {
		return done, err
	}
	if c.job != nil {
		return done, fmt.Errorf("%w: %s is a job, and its source may have changed these rows since. Mend the cause and run the job again; "+
			"then `sinkhub dead discard %[2]s` closes the letters", ErrBadRequest, name)
	}
	l, err := h.ledgerOf(ctx, name)
	if err != nil {
		return done, err
	}
	done.Applied = request.Apply
	if done.Selected, _, err = l.count(request.selection()); err != nil || !request.Apply || done.Selected == 0 {
		return done, err
	}
	err = h.holding(ctx, c, func(ctx context.Context, lease *connectors.Lease) error {
		done = Replayed{Replayed: done.Replayed, Applied: true}
		return c.replay(ctx, lease, request.selection(), &done)
	})
	done.Selected = done.Replayed + done.Refused + done.Withheld
	h.audit(ctx, "dead letters replayed", name, "replayed", done.Replayed, "refused", done.Refused, "withheld", done.Withheld)
	if err != nil {
		err = fmt.Errorf("the replay stopped after %d letters, and the rest stay open: %s", done.Replayed, c.definition.Secrets.Redact(err.Error()))
	}
	return done, err
}

func (c *connector) replay(ctx context.Context, lease *connectors.Lease, selection DeadSelection, done *Replayed) error {
	l, err := c.hub.deadLedger(ctx, c.definition.Name) // with what the last flush set aside
	if err != nil {
		return err
	}
	to, err := c.hub.openTarget(c.definition)
	if err != nil {
		return err
	}
	defer to.close()
	to.routes.state = c.hub.cluster.State()
	order, err := c.loadLogOrder(ctx)
	if err != nil {
		return err
	}
	to.mapper.Position = order.position
	if _, err := to.prepare(ctx); err != nil {
		return err
	}
	if err := c.takeOver(ctx, to, lease); err != nil {
		return err
	}
	return l.each(selection, replayLot, func(entries []entry) (int, error) {
		letters, err := l.fetch(ctx, entries)
		if err != nil {
			return 0, err
		}
		r := &replay{connector: c, target: to, lease: lease, ledger: l, histories: map[string]*keyHistory{}}
		for _, found := range letters {
			r.letters = append(r.letters, &replaying{letter: found, order: found.record.Version})
		}
		if err = r.describeCopied(ctx); err == nil {
			err = r.convert(ctx)
		}
		if err == nil {
			err = r.readLater(ctx)
		}
		if err == nil {
			err = r.writeFolded(ctx)
		}
		return len(letters), errors.Join(err, r.conclude(ctx, done))
	})
}

// replay is one lot of letters on its way.
type replay struct {
	connector *connector
	target    *target
	lease     *connectors.Lease
	ledger    *letterIndex
	letters   []*replaying
	// histories has, by loose key, all that has happened to the letters' rows.
	histories map[string]*keyHistory
	truncates []*change
	// held counts the bytes of the later changes.
	held int64
}

// replaying is a letter and how far it has got.
type replaying struct {
	*letter
	// order places it among the source's other records.
	order int64
	// changes are its rows for tables with a key, which must be folded before they are written.
	changes []*change
	// settled says that nothing of it is left to write; why is set if it was refused.
	settled  bool
	why      *connectors.RowError
	withheld string
	// compacted says that its record is no longer in a range that the topic still has.
	compacted bool
}

func (l *replaying) covers(index int32) bool {
	return l.whole || index == l.Row || index == -1-l.Row && l.Row >= 0
}

func (l *replaying) pending() bool { return !l.settled && l.why == nil && l.withheld == "" }

func (r *replay) newFlush(records []connectors.Record) *flush {
	f := newFlush(r.connector, r.target, records)
	f.waived, f.lease = true, new(*r.lease)
	f.lease.Mends = true
	return f
}

func truncates(in *format.Row) bool {
	return in.Change != nil && (in.Change.Action == format.Truncate || in.Change.Action == format.Drop)
}

// convert passes the letters' rows through delivery's own path. Those for a table that appends are
// written there and then, under their first origin and version; the rest are kept back.
func (r *replay) convert(ctx context.Context) error {
	slices.SortFunc(r.letters, func(a, b *replaying) int {
		return cmp.Or(cmp.Compare(a.record.Stream.Incarnation, b.record.Stream.Incarnation), cmp.Compare(a.Partition, b.Partition),
			cmp.Compare(a.Offset, b.Offset), cmp.Compare(a.Row, b.Row))
	})
	var (
		records []connectors.Record
		owners  [][]*replaying
	)
	for i, l := range r.letters {
		if i == 0 || strandOf(&l.record) != strandOf(&r.letters[i-1].record) || l.Offset != r.letters[i-1].Offset {
			if opener := r.opener(ctx, l); opener != nil {
				records, owners = append(records, *opener), append(owners, nil)
			}
			records, owners = append(records, l.record), append(owners, nil)
		}
		owners[len(owners)-1] = append(owners[len(owners)-1], l)
	}
	ownerOf := func(id rowID) *replaying {
		if at := slices.IndexFunc(owners[id.record], func(l *replaying) bool { return l.covers(id.index) }); at >= 0 {
			return owners[id.record][at]
		}
		return nil
	}
	f := r.newFlush(records)
	f.picks = func(id rowID, in *format.Row) bool {
		l := ownerOf(id)
		if l == nil {
			// Only the delete of its former key may be dead.
			if l = ownerOf(rowID{id.record, -1 - id.index}); l != nil {
				f.earlier[id] = outcome{rowID: id, fate: stored}
			}
		}
		if l != nil && in.Change != nil && !in.Change.Action.IsRow() {
			l.why = connectors.Refuse(connectors.Refused, "a replay never empties or alters a table; rewind instead, or discard the letter")
		}
		return l != nil && l.why == nil
	}
	f.diverts = func(batch *outgoing) bool {
		if appends(batch.Table) {
			return false
		}
		for i, taken := range changesOf(batch.Batch) {
			taken.letter = ownerOf(f.outcomes[batch.owners[i]].rowID)
			taken.letter.changes = append(taken.letter.changes, taken.keep())
		}
		return true
	}
	err := f.write(ctx)
	unfinished := map[*replaying]bool{}
	for i, o := range f.outcomes {
		l := ownerOf(o.rowID)
		switch {
		case l == nil:
		case o.fate == refused:
			l.why = cmp.Or(l.why, o.why)
		case o.fate == pending || err != nil && i+1 == len(f.outcomes):
			unfinished[l], l.settled = true, false
		default:
			l.settled = len(l.changes) == 0 && !unfinished[l]
		}
	}
	for _, l := range r.letters {
		if err == nil && l.pending() && len(l.changes) == 0 {
			l.why = connectors.Refuse(connectors.Malformed, "as it is read today, the record has no row %d", l.Row)
		}
	}
	return err
}

// appends reports whether a late row is harmless to a table.
func appends(table *connectors.Table) bool {
	return len(table.Key) == 0 && !table.Publishes || table.Logs
}

// opener returns the first half of an update whose second half is the letter, if the topic still has it.
func (r *replay) opener(ctx context.Context, l *replaying) *connectors.Record {
	pairer, pairs := r.target.decoder.(format.Pairer)
	if !pairs || l.Offset == 0 || r.connector.subscription == nil {
		return nil
	}
	if progress, err := r.connector.subscription.Progress(ctx); err != nil || !progress.Holds(l.record.Stream.Incarnation) {
		return nil
	}
	from, to := make([]int64, l.Partition+1), make([]int64, l.Partition+1)
	from[l.Partition], to[l.Partition] = l.Offset-1, l.Offset
	for messages := range r.connector.hub.cluster.Scan(ctx, l.Source, from, to) {
		for i := range messages {
			if record := fromMessage(l.record.Stream, &messages[i]); pairer.Opens(&record) {
				return new(detach(&record))
			}
		}
	}
	return nil
}

// conclude marks what is known, even if the replay was cut short: a row that was appended must not be again.
func (r *replay) conclude(ctx context.Context, done *Replayed) error {
	var marks []letterMark
	for _, l := range r.letters {
		mark := letterMark{origin: l.Origin, Copies: l.copies, State: LetterReplayed}
		switch {
		case l.why != nil:
			done.Refused++
			mark.State, mark.Cause, mark.Column = LetterOpen, l.why.Cause, clip(l.why.Column)
			mark.Detail = clip(r.connector.definition.Secrets.Redact(l.why.Detail))
		case l.withheld != "":
			if done.Withheld++; len(done.Keys) < mostWithheld {
				done.Keys = append(done.Keys, WithheldKey{l.Origin, l.changes[0].key.exact, r.connector.definition.Secrets.Redact(l.withheld)})
			}
			continue
		case l.settled:
			done.Replayed++
		default:
			continue
		}
		marks = append(marks, mark)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return r.ledger.save(ctx, marks)
}
