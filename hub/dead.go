package hub

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
)

const (
	// A page of letters ends at either limit.
	mostLetters     = 1000
	mostLetterBytes = 16 << 20
	// mostGroups allows for records whose every unknown field has another name.
	mostGroups = 100
	sampleSize = 2000
)

// DeadSelection picks open dead letters. Each part that is given must match.
type DeadSelection struct {
	Cause  string `json:"cause,omitempty"`
	Column string `json:"column,omitempty"`
	Origin string `json:"origin,omitempty"`
	// passingFrom, if set, picks those from a place on whose cause may pass.
	passingFrom *int64
}

func (s DeadSelection) where(state LetterState) (string, []any) {
	condition, args := "state = ?", []any{string(state)}
	for _, part := range [][2]string{{"cause", s.Cause}, {"col", s.Column}, {"origin", s.Origin}} {
		if part[1] != "" {
			condition, args = condition+" AND "+part[0]+" = ?", append(args, part[1])
		}
	}
	if s.passingFrom != nil {
		condition, args = condition+" AND place >= ? AND cause IN (?, ?)", append(args, *s.passingFrom, string(connectors.Conflict), string(connectors.MissingValue))
	}
	return condition, args
}

// DeadSummary is a connector's open dead letters. Groups has the hundred largest.
type DeadSummary struct {
	Name   string      `json:"name"`
	Total  int64       `json:"total"`
	Groups []DeadGroup `json:"groups"`
}

// DeadGroup is the letters with one cause and column. Its sample's bytes are cut short.
type DeadGroup struct {
	Cause  connectors.Cause `json:"cause"`
	Column string           `json:"column"`
	Count  int64            `json:"count"`
	Sample Letter           `json:"sample"`
}

func (h *Hub) ledgerOf(ctx context.Context, name string) (*letterIndex, error) {
	c, err := h.find(ctx, name)
	if err == nil && c.subscription != nil {
		err = h.mayRead(ctx, c.subscription.Topic)
	}
	if err != nil {
		return nil, err
	}
	return h.deadLedger(ctx, name)
}

// Dead groups a connector's open dead letters by cause and column.
func (h *Hub) Dead(ctx context.Context, name string, selection DeadSelection) (DeadSummary, error) {
	summary := DeadSummary{Name: name, Groups: []DeadGroup{}}
	l, err := h.ledgerOf(ctx, name)
	if err != nil {
		return summary, err
	}
	condition, args := selection.where(LetterOpen)
	var firsts []entry
	err = l.query(func(r *sql.Rows) error {
		var first entry
		var count int64
		err := r.Scan(&first.place, &first.detail, &first.cause, &first.column, &count, &summary.Total)
		firsts, summary.Groups = append(firsts, first), append(summary.Groups, DeadGroup{Cause: first.cause, Column: first.column, Count: count})
		return err
	}, `SELECT min(place), detail, cause, col, count(*), sum(count(*)) OVER () FROM letters WHERE `+condition+
		` GROUP BY cause, col ORDER BY 5 DESC, 3, 4 LIMIT ?`, append(args, mostGroups)...)
	if err != nil {
		return summary, err
	}
	for i, first := range firsts {
		first.state = LetterOpen
		found, err := l.fetch(ctx, []entry{first})
		if err != nil {
			return summary, err
		}
		summary.Groups[i].Sample = found[0].show(sampleSize)
	}
	return summary, nil
}

// LettersRequest asks for a page of dead letters.
type LettersRequest struct {
	Cause  string `json:"cause,omitempty"`
	Column string `json:"column,omitempty"`
	Origin string `json:"origin,omitempty"`
	// State is open unless given.
	State LetterState `json:"state,omitempty"`
	// From is the Next of the page before.
	From  int64 `json:"from,omitempty"`
	Limit int   `json:"limit,omitempty"`
}

// Letters is a page of dead letters, oldest first. Next is absent on the last.
type Letters struct {
	Letters []Letter `json:"letters"`
	Next    int64    `json:"next,omitempty"`
}

// DeadLetters returns dead letters in full.
func (h *Hub) DeadLetters(ctx context.Context, name string, request LettersRequest) (Letters, error) {
	page, state := Letters{Letters: []Letter{}}, cmp.Or(request.State, LetterOpen)
	if !slices.Contains([]LetterState{LetterOpen, LetterReplayed, LetterDiscarded}, state) || request.Limit < 0 {
		return page, fmt.Errorf("%w: the state is open, replayed or discarded, and the limit is not negative", ErrBadRequest)
	}
	l, err := h.ledgerOf(ctx, name)
	if err != nil {
		return page, err
	}
	limit := min(cmp.Or(request.Limit, 100), mostLetters)
	entries, err := l.entries(DeadSelection{Cause: request.Cause, Column: request.Column, Origin: request.Origin}, state, request.From, limit+1)
	if err != nil {
		return page, err
	}
	found, err := l.fetch(ctx, entries[:min(limit, len(entries))])
	for _, letter := range found {
		page.Letters = append(page.Letters, letter.show(0))
	}
	if len(found) < len(entries) {
		page.Next = entries[len(found)].place
	}
	return page, err
}

// DeadRequest asks for open letters to be replayed or discarded. Without Apply they are only counted.
type DeadRequest struct {
	Cause  string `json:"cause,omitempty"`
	Column string `json:"column,omitempty"`
	Origin string `json:"origin,omitempty"`
	Apply  bool   `json:"apply,omitempty"`
}

func (r DeadRequest) selection() DeadSelection {
	return DeadSelection{Cause: r.Cause, Column: r.Column, Origin: r.Origin}
}

// Discarded is the outcome of a discard, or its plan.
type Discarded struct {
	Selected int64 `json:"selected"`
	Applied  bool  `json:"applied"`
}

// Discard gives up on dead letters. Their records stay in the dead-letter topic.
func (h *Hub) Discard(ctx context.Context, name string, request DeadRequest) (done Discarded, err error) {
	l, err := h.ledgerOf(ctx, name)
	if err != nil {
		return done, err
	} else if !request.Apply {
		done.Selected, _, err = l.count(request.selection())
		return done, err
	}
	err = l.each(request.selection(), 10*mostLetters, func(entries []entry) (int, error) {
		marks := make([]letterMark, len(entries))
		for i, e := range entries {
			marks[i] = letterMark{origin: e.origin, Copies: e.copies, State: LetterDiscarded, Cause: e.cause, Column: e.column, Detail: e.detail}
		}
		err := l.save(ctx, marks)
		if err == nil {
			done.Selected += int64(len(marks))
		}
		return len(entries), err
	})
	done.Applied = true
	h.audit(ctx, "dead letters discarded", name, "letters", done.Selected)
	return done, err
}

// entry is a letter as the ledger has it. Its detail is empty unless a replay gave a new one.
type entry struct {
	origin, column, detail string
	cause                  connectors.Cause
	state                  LetterState
	place, copies          int64
}

func (l *letterIndex) count(selection DeadSelection) (letters, lastPlace int64, err error) {
	condition, args := selection.where(LetterOpen)
	err = l.query(func(r *sql.Rows) error { return r.Scan(&letters, &lastPlace) },
		`SELECT count(*), ifnull(max(place), -1) FROM letters WHERE `+condition, args...)
	return letters, lastPlace, err
}

func (l *letterIndex) entries(selection DeadSelection, state LetterState, from int64, limit int) (entries []entry, err error) {
	condition, args := selection.where(state)
	err = l.query(func(r *sql.Rows) error {
		e := entry{state: state}
		err := r.Scan(&e.origin, &e.place, &e.copies, &e.cause, &e.column, &e.detail)
		entries = append(entries, e)
		return err
	}, `SELECT origin, place, copies, cause, col, detail FROM letters WHERE `+condition+` AND place >= ? ORDER BY place LIMIT ?`, append(args, from, limit)...)
	return entries, err
}

// each passes on the selected letters that are there now, in lots. take says how many of a lot it dealt with.
func (l *letterIndex) each(selection DeadSelection, lot int, take func([]entry) (int, error)) error {
	_, last, err := l.count(selection)
	for from := int64(0); err == nil; {
		var entries []entry
		entries, err = l.entries(selection, LetterOpen, from, lot)
		if entries = slices.DeleteFunc(entries, func(e entry) bool { return e.place > last }); err != nil || len(entries) == 0 {
			break
		}
		var taken int
		if taken, err = take(entries); err == nil {
			from = entries[taken-1].place + 1
		}
	}
	return err
}

// fetch reads the letters of entries that are in order of place: all, or as many as fit in a page.
func (l *letterIndex) fetch(ctx context.Context, entries []entry) (found []*letter, err error) {
	if len(entries) == 0 {
		return nil, nil
	}
	partition := entries[0].place >> placeBits
	entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.place>>placeBits != partition })
	from, to := make([]int64, partition+1), make([]int64, partition+1)
	from[partition], to[partition] = entries[0].place-partition<<placeBits, entries[len(entries)-1].place-partition<<placeBits+1
	var size int64
	for records, err := range l.cluster.Scan(ctx, definition.DeadTopic(l.connector), from, to) {
		if err != nil {
			return nil, err
		}
		for i := range records {
			e := entries[len(found)]
			if partition<<placeBits|records[i].Offset != e.place {
				continue
			}
			next, _ := readLetter(&records[i])
			next.record = detach(&next.record)
			next.State, next.Cause, next.Column, next.Detail, next.copies = e.state, e.cause, e.column, cmp.Or(e.detail, next.Detail), e.copies
			if found, size = append(found, next), size+costOf(&next.record); len(found) == len(entries) || size >= mostLetterBytes {
				return found, nil
			}
		}
	}
	return nil, fmt.Errorf("%s has changed while it was read; try again", definition.DeadTopic(l.connector))
}

// detach copies a record's bytes, so that it does not keep its whole fetch in memory.
func detach(r *connectors.Record) connectors.Record {
	own := *r
	own.Key, own.Value, own.Headers = slices.Clone(r.Key), slices.Clone(r.Value), slices.Clone(r.Headers)
	for i := range own.Headers {
		own.Headers[i].Value = slices.Clone(own.Headers[i].Value)
	}
	return own
}

// spell gives bytes as text if they are UTF-8, and otherwise as they are. A limit of 0 keeps them all.
func spell(data []byte, limit int) (text *string, binary []byte) {
	switch valid := utf8.Valid(data); {
	case data == nil:
		return nil, nil
	case limit > 0 && len(data) > limit && valid:
		return new(clip(string(data[:limit])) + "…"), nil
	case valid:
		return new(string(data)), nil
	}
	return nil, data[:min(len(data), cmp.Or(limit, len(data)))]
}
