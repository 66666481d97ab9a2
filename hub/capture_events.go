package hub

import (
	"cmp"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
)

// receiver turns one log's events into the scribe's records. It is a connectors.Receiver.
type receiver struct {
	*scribe
	log string
	// reached is the last position between transactions. The topic has the events past it up to repeats.
	reached connectors.Position
	repeats captured.Place
	met     bool
	// spelled is the transaction whose position the records have given last.
	spelled string
	// encoders has, by name, each table as its last row had it, and last the one that was used last.
	encoders map[logTable]*tableEncoder
	last     *tableEncoder
}

type tableEncoder struct {
	*captured.Encoder
	table *connectors.SourceTable
}

func (r *receiver) Known() map[string]connectors.KnownTable {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := map[string]connectors.KnownTable{}
	for at, table := range r.tables {
		if at.log == r.log && table.Followed {
			known[at.name] = connectors.KnownTable{SourceTable: r.shapes[table.Shape], Memo: table.Memo}
		}
	}
	return known
}

func (r *receiver) Reached(at connectors.Position) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.met {
		r.repeats = captured.Place{}
	}
	// Until the transaction that was cut short has come again, the topic's place in it is kept.
	r.reached, r.Logs[r.log] = at, captured.Place{From: at, Transaction: r.repeats.Transaction, Index: r.repeats.Index}
	return r.ctx.Err()
}

// place gives an event's place, with From only if the topic's last record for this log does not give it.
func (r *receiver) place(event *connectors.LogEvent) captured.Place {
	place := captured.Place{From: r.reached, Transaction: event.Transaction, Index: event.Index}
	if event.Transaction == "" {
		return r.Logs[r.log]
	} else if r.spelled == event.Transaction {
		place.From = ""
	}
	r.spelled = event.Transaction
	return place
}

func (r *receiver) Take(event *connectors.LogEvent) error {
	if event.Transaction != "" && r.repeats.Transaction != "" {
		if event.Transaction == r.repeats.Transaction && event.Index <= r.repeats.Index {
			r.met = true
			return nil
		}
		r.repeats = captured.Place{}
	}
	if err := r.room(); err != nil {
		return err
	}
	defer r.mu.Unlock()
	switch event.Kind {
	case connectors.TableShaped:
		r.shaped(event)
	case connectors.TableTruncated, connectors.TableDropped, connectors.TableRenamed:
		r.ended(event)
	case connectors.TableUnfollowed:
		r.unfollowed(r.log, event.Table, r.keep)
	default:
		r.row(event)
	}
	return nil
}

func (r *receiver) row(event *connectors.LogEvent) {
	if r.last == nil || r.last.table != event.Table {
		at := logTable{event.Table.Database + "." + event.Table.Schema, event.Table.Table}
		if r.last = r.encoders[at]; r.last == nil || r.last.table != event.Table {
			// A log says that a shape has changed before its first row does, so this is mostly no news.
			r.shaped(&connectors.LogEvent{Table: event.Table, Time: event.Time, Memo: r.tables[logTable{r.log, event.Table.Name()}].Memo})
			r.last = &tableEncoder{captured.NewEncoder(r.log, r.keep(event.Table), event.Table), event.Table}
			r.encoders[at] = r.last
		}
	}
	if len(r.due) > 0 {
		r.order("", copyRequest{})
	}
	place, start := r.place(event), len(r.pending.text)
	text := r.last.Append(r.pending.text, r.Next, place.From, event)
	if size := len(text) - start; size > r.largest {
		why := connectors.Refuse(connectors.TooLong, "the change takes %s, and the topic %s takes %s", connectors.Size(size), r.subscription.Topic, connectors.Size(r.largest))
		text = r.last.Append(slices.Clone(text[:start]), r.Next, place.From, r.last.Refused(event, why))
	}
	r.pass(r.log, place)
	r.added(text)
}

func (r *receiver) entry(op format.Action, event *connectors.LogEvent, tables ...captured.Table) *captured.Entry {
	clear(r.encoders)
	r.last = nil
	return &captured.Entry{Op: op, Log: r.log, Place: r.place(event), Time: event.Time, Table: event.Table.Name(), Statement: event.Statement, Tables: tables}
}

// shaped tells a new table and a changed one from one that is as it was.
func (r *receiver) shaped(event *connectors.LogEvent) {
	was := r.tables[logTable{r.log, event.Table.Name()}]
	now := was
	now.Name, now.Shape, now.Memo, now.Followed = event.Table.Name(), r.keep(event.Table), event.Memo, true
	switch truncates := r.definition.Source.Mapping.Truncates; {
	case r.withholdsCopy(event, was.Followed):
	case event.Replaced && truncates == "apply" || was.Shape != "" && !was.Followed:
		now.Due = captured.Anew
	case event.Replaced:
		// Emptying the target is the user's to allow, as for a TRUNCATE. The record has no place, so a kill repeats it.
		emptied := r.entry(format.Truncate, &connectors.LogEvent{Table: event.Table, Time: event.Time, Statement: event.Statement})
		emptied.Shape, emptied.Rewritten, now.Due = cmp.Or(was.Shape, now.Shape), true, max(now.Due, captured.Over)
		r.add(emptied)
	case was.Shape == "" && !event.Created && r.deselected[now.Name]:
		now.Due = captured.Anew
	case event.Rewritten || was.Shape == "" && !event.Created:
		now.Due = max(now.Due, captured.Over)
	}
	if now == was {
		return
	}
	entry := r.entry(captured.Note, event, now)
	if was.Shape == "" {
		entry.Op, entry.Shape = format.Create, now.Shape
	} else if was.Shape != now.Shape {
		entry.Op, entry.Shape, entry.Was, entry.Rewritten = format.Alter, now.Shape, was.Shape, event.Rewritten
	}
	r.add(entry)
}

func (r *receiver) ended(event *connectors.LogEvent) {
	was, known := r.tables[logTable{r.log, event.Table.Name()}]
	if !known {
		return
	}
	entry := r.entry(format.Drop, event, captured.Table{Name: was.Name})
	switch entry.Shape = was.Shape; event.Kind {
	case connectors.TableTruncated:
		entry.Op, entry.Tables = format.Truncate, nil
	case connectors.TableRenamed:
		renamed := *r.shapes[was.Shape]
		renamed.Database, renamed.Schema, renamed.Table = event.NewName.Database, event.NewName.Schema, event.NewName.Table
		entry.Op, entry.Shape, entry.Was = format.Rename, r.keep(&renamed), was.Shape
	}
	r.add(entry)
}
