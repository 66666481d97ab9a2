package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// follower is one call of Follow.
type follower struct {
	*binlog
	ctx    context.Context
	to     connectors.Receiver
	logger *slog.Logger
	vars   variables
	maria  bool
	traits *traits
	at     position

	// given is reused for each event, and has the transaction at hand.
	given     connectors.LogEvent
	rowsEvent event
	// run is the transaction's run at hand, and images the rows that its earlier steps had.
	run, images int64
	// prepared has the XA transactions that await their outcome, and preparedBytes what is held of them.
	prepared      map[string]*transaction
	preparedBytes int
	// searched is the oldest place from which prepared is complete.
	searched place

	tables
	// maps has each table map by its bytes, and mapsOf those with a layout by their tables.
	maps   map[string]*tableMap
	mapsOf map[tableName][]*tableMap
	*charsets
	serverOffsets map[int64]int64
}

func (l *binlog) Follow(ctx context.Context, from connectors.Position, to connectors.Receiver) error {
	f := &follower{
		binlog: l, ctx: ctx, to: to, logger: l.Env.Logger,
		prepared: map[string]*transaction{}, maps: map[string]*tableMap{}, mapsOf: map[tableName][]*tableMap{}, serverOffsets: map[int64]int64{},
	}
	err := f.follow(from)
	return cmp.Or(ctx.Err(), err)
}

func (f *follower) follow(from connectors.Position) (err error) {
	defer func() {
		// Events are read without bounds checks, by the library too.
		if failure := recover(); failure != nil {
			err = fmt.Errorf("the binlog cannot be read after %s:%d: %v", f.at.file, f.at.offset, failure)
		}
	}()
	var noted notes
	if f.at, noted, err = parsePosition(from); err != nil {
		return err
	}
	end, v, err := f.head(f.ctx)
	if err != nil {
		return err
	} else if err := f.verify(f.ctx, &f.at, &end, v); err != nil {
		return err
	}
	if f.vars, f.maria, f.at.server = v, v.maria(), end.server; end.gtids == nil {
		f.at.gtids = nil
	}
	if f.traits, err = f.db.traits(f.ctx); err != nil {
		return err
	} else if f.charsets, err = f.readCharsets(f.ctx, f.traits); err != nil {
		return err
	} else if err := f.takeUp(noted); err != nil {
		return err
	}
	s, err := f.dump(f.ctx, f.at.place, f.at.gtids, f.replicaID)
	if err != nil {
		return err
	}
	defer s.close()
	g := &grouper{stream: s, follower: f}
	for hold := g.hold; ; {
		ended, err := g.read(hold)
		if errors.Is(err, io.EOF) {
			return errors.New("the server has ended the connection for the binlog")
		} else if ended && err == nil {
			err = f.conclude(&g.transaction)
		}
		// A file is known only by its first event, and no stream can start past 32 bits.
		if err == nil && !g.transaction.open && s.born != 0 && (f.at.gtids != nil || s.offset <= math.MaxUint32) {
			err = f.reach(s)
		}
		if err != nil {
			return err
		}
	}
}

func (f *follower) reach(s *stream) error {
	moved, noted := s.place != f.at.place || f.given.Transaction != "", f.at.notes
	f.at.place, f.at.born, f.given = s.place, s.born, connectors.LogEvent{}
	if len(f.stale) > 0 {
		// The catalog's events must not come before the receiver knows that the transaction is over.
		if f.note(); moved {
			if err := f.to.Reached(f.at.spell()); err != nil {
				return err
			}
			moved, noted = false, f.at.notes
		}
		if err := f.refresh(); err != nil {
			return err
		}
	}
	if f.note(); !moved && noted == f.at.notes {
		return nil
	}
	return f.to.Reached(f.at.spell())
}

// conclude gives what a transaction has committed.
func (f *follower) conclude(t *transaction) (err error) {
	if f.at.gtids != nil && t.id.number != 0 {
		f.at.gtids.add(t.id)
	}
	if f.searched.file == "" {
		f.searched = t.start
	}
	committed := t
	if t.prepares {
		f.prepare(t)
		return nil
	} else if t.decides {
		if committed, err = f.decide(t); committed == nil {
			return err
		}
	}
	if len(committed.steps) == 0 && !committed.overflowed {
		return nil
	}
	f.given, f.run = connectors.LogEvent{Transaction: t.name(), Time: t.millis}, -1
	give := func(s step) error {
		switch {
		case !committed.counts(&s):
			return nil
		case s.statement != nil:
			return f.apply(s.statement, s.run)
		case s.run != f.run:
			f.run, f.images = s.run, 0
		}
		return f.giveRows(&s)
	}
	if committed.overflowed {
		return f.readAgain(committed.start, func(g *grouper) (bool, error) { return g.read(give) })
	}
	for _, s := range committed.steps {
		if err := give(s); err != nil {
			return err
		}
	}
	return nil
}

// readAgain reads the log on a second connection until it is done.
func (f *follower) readAgain(from place, read func(*grouper) (done bool, err error)) error {
	s, err := f.dump(f.ctx, from, nil, 0)
	if err != nil {
		return err
	}
	defer s.close()
	g := &grouper{stream: s, follower: f}
	for done := false; !done && err == nil; {
		done, err = read(g)
	}
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("the binlog ended early when it was read again from %s:%d", from.file, from.offset)
	}
	return err
}

func (f *follower) prepare(t *transaction) {
	kept := *t
	kept.steps, kept.held = nil, nil
	if kept.overflowed = t.overflowed || len(t.steps) > 0 && f.preparedBytes+len(t.held) > heldBytes; !kept.overflowed {
		for _, s := range t.steps {
			_ = kept.hold(s) // it fits
		}
	}
	f.prepared[t.xid] = &kept
	f.preparedBytes += len(kept.held)
}

// decide gives the prepared transaction that t commits, if any.
func (f *follower) decide(t *transaction) (*transaction, error) {
	if f.prepared[t.xid] == nil && !t.rollsBack {
		if err := f.search(t.xid); err != nil {
			return nil, err
		}
	}
	prepared := f.prepared[t.xid]
	if delete(f.prepared, t.xid); prepared != nil {
		f.preparedBytes -= len(prepared.held)
	} else if !t.rollsBack {
		f.logger.Warn("an XA transaction was committed whose rows the binlog no longer has, so every table is copied again", "xid", t.xid)
		f.owe(tableName{}, replaced)
	}
	if t.rollsBack {
		return nil, nil
	}
	return prepared, nil
}

// search goes back through the files for an XA transaction that was prepared before Follow began.
func (f *follower) search(xid string) error {
	files, err := f.files(f.ctx)
	for _, end := range slices.Backward(files) {
		first := place{end.file, firstOffset}
		if f.prepared[xid] != nil || err != nil {
			break
		}
		if !first.before(f.searched) {
			continue
		} else if f.searched.before(end) {
			end = f.searched
		}
		undecided := map[string]*transaction{}
		err = f.readAgain(first, func(g *grouper) (bool, error) {
			ended, err := g.read(func(step) error { return nil })
			if t := g.transaction; ended && t.prepares {
				t.overflowed, undecided[t.xid] = true, &t
			} else if ended && t.decides {
				delete(undecided, t.xid)
			}
			return !g.transaction.open && g.born != 0 && !g.before(end), err
		})
		// Some were decided later, and are never asked for: an XID's next use is prepared anew.
		for other, t := range undecided {
			f.prepared[other] = cmp.Or(f.prepared[other], t)
		}
		f.searched = first
	}
	return err
}

// give hands on an event of the transaction at hand, or of the catalog if there is none.
func (f *follower) give(e connectors.LogEvent, run, within int64) error {
	if e.Transaction, e.Time = f.given.Transaction, f.given.Time; e.Transaction != "" {
		// Rows of other tables are not even counted, so each run has a range of its own.
		e.Index = run<<32 + within + 1
	}
	f.given = e
	return f.to.Take(&f.given)
}
