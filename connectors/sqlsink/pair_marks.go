package sqlsink

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
)

const (
	marksFormat = 1
	// markRows is how many rows the marks are spread over, so that writers seldom wait for each other.
	markRows = 256
	// progressPlace is the place of a table's progress. An entry at any other is about one change.
	progressPlace = -1
	// refused is the outcome of a change that the server would not store.
	refused = "refused"
)

// Announcer is a Driver that marks a transaction without changing a row.
type Announcer interface {
	Announce(ctx context.Context) error
}

// The columns of a marks table. The first three are its key.
const (
	streamColumn = iota
	targetColumn
	placeColumn
	appliedColumn
	refusedColumn
	outcomeColumn
	noteColumn
	timeColumn
	formatColumn
)

func marksColumns() []connectors.Column {
	text := func(length int) connectors.Type { return connectors.Type{Kind: connectors.Text, Length: length} }
	number := connectors.Type{Kind: connectors.Int, Bits: 64}
	return []connectors.Column{
		{Name: "stream", Type: text(120)}, {Name: "target", Type: text(140)}, {Name: "place", Type: number},
		{Name: "applied", Type: number}, {Name: "refused", Type: number}, {Name: "outcome", Type: text(16)}, {Name: "note", Type: text(0)},
		{Name: "noted_utc", Type: connectors.Type{Kind: connectors.Timestamp}}, {Name: "format", Type: number},
	}
}

// entry is a row of a marks table.
type entry struct {
	place int64
	// applied is the place of the last change that the table has had, and refused the highest that it has refused.
	applied, refused int64
	outcome, note    string
}

// decision is what an operator has put in the place of a stop.
func (e *entry) decision() connectors.Policy {
	if policy := connectors.Policy(strings.ToLower(e.outcome)); policy == connectors.Ignore || policy == connectors.Overwrite {
		return policy
	}
	return ""
}

// placeOf orders a log's rows. The delete of a former key comes after its insert.
func placeOf(row *connectors.Row) int64 {
	if row.Index < 0 {
		return 2*row.Record.Offset + 1
	}
	return 2 * row.Record.Offset
}

// marks is one table's part of a marks table, within a transaction.
type marks struct {
	*Sink
	table *target
	// stream is set by progress.
	stream, about string
}

// marked runs work in a transaction that the other direction's log passes over.
func (s *Sink) marked(ctx context.Context, table string, lease *connectors.Lease, work func(*marks) error) error {
	schema, bare := SplitName(table)
	if s.pair.marks[schema] == nil {
		found, err := s.openMarks(ctx, schema)
		if err != nil {
			return fmt.Errorf("two-way sync needs the table %s beside %s: %w", connectors.WriterMark, connectors.Quote(table), blameTarget(err))
		}
		s.pair.marks[schema] = found
	}
	m := &marks{Sink: s, table: s.pair.marks[schema], about: bare}
	err := s.fenced(ctx, lease, func() error {
		if err := m.begin(ctx); err != nil {
			return err
		}
		return work(m)
	})
	if err != nil && !isRefusal(err) {
		clear(s.pair.marks) // it may have been dropped
	}
	return err
}

// blameTarget keeps a failure of the marks from being taken for a row's, or for the lack of its table.
func blameTarget(err error) error {
	if isRefusal(err) || errors.Is(err, connectors.ErrNoTable) {
		return connectors.TargetFault(errors.New(err.Error()))
	}
	return err
}

func (s *Sink) openMarks(ctx context.Context, schema string) (*target, error) {
	name, columns := connectors.WriterMark, marksColumns()
	if schema != "" {
		name = s.driver.Repeats().Quote.Name(schema) + "." + name
	}
	found, err := s.driver.Inspect(ctx, name)
	if errors.Is(err, connectors.ErrNoTable) {
		uncreated := s.driver.Create(ctx, &NewTable{Table: connectors.Table{Name: name, Columns: columns, Key: []int{streamColumn, targetColumn, placeColumn}}})
		if found, err = s.driver.Inspect(ctx, name); err != nil && uncreated != nil { // or another writer was first
			err = uncreated
		}
	}
	if err != nil {
		return nil, err
	}
	if !found.Atomic || !sameNames(found.Columns, columns) {
		return nil, connectors.TargetFault(errors.New("the table of that name has other columns, or an engine without transactions"))
	}
	found.Name = name
	return (&Settings{Mode: ModeUpsert}).resolve(found)
}

func (m *marks) begin(ctx context.Context) error {
	if announcer, announces := m.driver.(Announcer); announces {
		return announcer.Announce(ctx)
	}
	// An update that leaves a row as it was is not logged.
	nameless := marks{Sink: m.Sink, table: m.table}
	return nameless.save(ctx, entry{place: rand.Int64N(markRows), applied: rand.Int64()})
}

func (m *marks) rows(entries []entry) []connectors.Row {
	rows, now := make([]connectors.Row, len(entries)), connectors.TimestampValue(time.Now().Truncate(time.Second))
	for i, e := range entries {
		rows[i].Cells = []connectors.Value{
			connectors.TextValue(m.stream), connectors.TextValue(m.about), connectors.IntValue(e.place),
			connectors.IntValue(e.applied), connectors.IntValue(e.refused), connectors.TextValue(e.outcome), connectors.TextValue(e.note),
			now, connectors.IntValue(marksFormat),
		}
	}
	return rows
}

func (m *marks) run(ctx context.Context, verb Verb, entries ...entry) error {
	if len(entries) == 0 {
		return nil
	}
	w := write{Sink: m.Sink, target: m.table, batch: &connectors.Batch{Table: &m.table.Table, Rows: m.rows(entries)}, version: -1}
	return blameTarget(w.run(ctx, verb, upTo(len(entries))))
}

func (m *marks) save(ctx context.Context, entries ...entry) error {
	return m.run(ctx, Upsert, entries...)
}

// load locks and returns those of the entries that exist.
func (m *marks) load(ctx context.Context, wanted ...entry) (found []entry, err error) {
	err = m.table.lock(ctx, m.table.Key, m.rows(wanted), func(i int, cells []connectors.Value) error {
		number := func(column int) int64 { return m.table.Columns[column].Type.ReadAs(cells[column]).Int }
		if format := number(formatColumn); format != marksFormat {
			return connectors.TargetFault(fmt.Errorf("%s has format %d, and this sinkhub reads %d", m.table.Name, format, marksFormat))
		}
		found = append(found, entry{wanted[i].place, number(appliedColumn), number(refusedColumn), cells[outcomeColumn].Text, cells[noteColumn].Text})
		return nil
	})
	return found, blameTarget(err)
}

// progress locks and returns how far the table has got in a record's stream. It waits for a write of the
// same rows that is still under way behind a lost connection.
func (m *marks) progress(ctx context.Context, record *connectors.Record) (entry, error) {
	sum := sha256.Sum256([]byte(m.pair.env.Hub + "/" + record.Stream.Incarnation))
	m.stream = fmt.Sprintf("%s/%x", m.pair.env.Connector, sum[:8])
	start := entry{place: progressPlace, applied: -1, refused: -1}
	for {
		found, err := m.load(ctx, start)
		if err != nil {
			return start, err
		} else if len(found) > 0 {
			return found[0], nil
		} else if err := m.run(ctx, InsertNew, start); err != nil {
			return start, err
		}
	}
}

// refusedBefore is the refusal of a row that the table has gone past.
type refusedBefore struct{ *connectors.RowError }

func (r refusedBefore) Unwrap() error { return r.RowError }

// noteRefusal keeps a row from passing for stored if its batch comes again before it is among the dead letters.
func (m *marks) noteRefusal(ctx context.Context, row *connectors.Row, err error) error {
	why, _ := errors.AsType[*connectors.RowError](err)
	at, err := m.progress(ctx, row.Record)
	if err != nil {
		return err
	}
	at.refused = max(at.refused, placeOf(row))
	return m.save(ctx, at, entry{place: placeOf(row), outcome: refused, note: string(why.Cause) + ": " + clip(why.Error(), longestShown)})
}

// recallRefusals refuses again a row that later ones have passed. Any other gets a new try.
func (m *marks) recallRefusals(ctx context.Context, at entry, rows []connectors.Row) error {
	var wanted []entry
	for i := 0; i < len(rows) && placeOf(&rows[i]) <= at.refused; i++ {
		wanted = append(wanted, entry{place: placeOf(&rows[i])})
	}
	found, err := m.load(ctx, wanted...)
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(found, func(e entry) bool { return e.outcome != refused })
	for _, e := range found {
		if cause, detail, _ := strings.Cut(e.note, ": "); e.place <= at.applied {
			return refusedBefore{connectors.Refuse(connectors.Cause(cause), "%s", detail)}
		}
	}
	return m.run(ctx, Delete, found...)
}
