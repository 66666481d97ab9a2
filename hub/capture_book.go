package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// captureStore is a live connector's part of the hub's state.
type captureStore struct {
	state  *subscription.State
	prefix string
}

func (h *Hub) captureStore(connector string) captureStore {
	return newCaptureStore(h.cluster.State(), connector)
}

func newCaptureStore(state *subscription.State, connector string) captureStore {
	return captureStore{state, "capture/" + connector + "/"}
}

func (s captureStore) hubKey() string              { return s.prefix + "hub" }
func (s captureStore) deselectedKey() string       { return s.prefix + "deselected" }
func (s captureStore) markKey() string             { return s.prefix + "mark" }
func (s captureStore) roundsKey() string           { return s.prefix + "rounds" }
func (s captureStore) askedPrefix() string         { return s.prefix + "asked/" }
func (s captureStore) shapeKey(name string) string { return s.prefix + "shape/" + name }
func (s captureStore) tablePrefix() string         { return s.prefix + "table/" }
func (s captureStore) tableKey(at logTable) string {
	return s.tablePrefix() + subscription.Digest(at.log, at.name)
}

// shapeName is the same for equal tables, so a stored shape never changes.
func shapeName(table *connectors.SourceTable) string {
	text, _ := json.Marshal(table) // it has only texts and numbers
	return subscription.Digest(string(text))
}

func (s captureStore) shape(ctx context.Context, name string) (*connectors.SourceTable, error) {
	table, found, err := subscription.Load[*connectors.SourceTable](s.state, s.shapeKey(name))
	if !found && err == nil {
		if err := s.state.Sync(ctx, 0); err != nil {
			return nil, err
		}
		table, found, err = subscription.Load[*connectors.SourceTable](s.state, s.shapeKey(name))
	}
	if err == nil && (!found || table == nil) {
		err = captured.ErrNoShape
	}
	return table, err
}

// captureMark is how far the topic reached at some moment, and where each log stood then.
type captureMark struct {
	Next int64 `json:"next"`
	// Logs has, by name, where each is read from, and the last event past that which the topic has.
	Logs map[string]captured.Place `json:"logs"`
	// Answered is the ID of the last request for a copy that was ordered.
	Answered string `json:"answered,omitempty"`
	// Due says that some table awaited an order.
	Due bool `json:"due,omitempty"`
	// Lost has, by log, why it cannot be followed any further.
	Lost map[string]string `json:"lost,omitempty"`
}

func (m captureMark) clone() captureMark {
	m.Logs, m.Lost = maps.Clone(m.Logs), maps.Clone(m.Lost)
	return m
}

func (m captureMark) equal(other captureMark) bool {
	return m.Next == other.Next && m.Due == other.Due && maps.Equal(m.Logs, other.Logs) && maps.Equal(m.Lost, other.Lost)
}

// mark is as of the last Sync.
func (s captureStore) mark() (captureMark, error) {
	mark, _, err := subscription.LoadOwned[captureMark](s.state, s.markKey())
	return mark, err
}

type logTable struct{ log, name string }

type storedTable struct {
	Log string `json:"log,omitempty"`
	captured.Table
}

// tables is as of the last Sync.
func (s captureStore) tables() (map[logTable]captured.Table, error) {
	tables := map[logTable]captured.Table{}
	for _, key := range s.state.Keys(s.tablePrefix()) {
		table, found, err := subscription.Load[storedTable](s.state, key)
		if err != nil {
			return nil, err
		} else if found {
			tables[logTable{table.Log, table.Name}] = table.Table
		}
	}
	return tables, nil
}

// copyRequest asks for tables to be copied again, or for all if it names none.
type copyRequest struct {
	Tables []string     `json:"tables,omitempty"`
	Due    captured.Due `json:"due"`
}

// nextRequest gives the oldest, or no ID.
func (s captureStore) nextRequest() (id string, request copyRequest, err error) {
	keys := s.state.Keys(s.askedPrefix())
	if len(keys) == 0 {
		return "", request, nil
	}
	request, _, err = subscription.Load[copyRequest](s.state, keys[0])
	return strings.TrimPrefix(keys[0], s.askedPrefix()), request, err
}

// book is what the topic's records add up to. The hub's state has it as of a recent offset.
type book struct {
	captureMark
	saved  *subscription.Owned[captureMark]
	tables map[logTable]captured.Table
	// unsaved are the tables that have changed since they were stored, and due those that await an order.
	unsaved, due map[logTable]bool
}

// readBook takes up the stored book and the records after it.
func (c *connector) readBook(ctx context.Context) (*book, error) {
	store, cluster := c.live.store, c.hub.cluster
	if err := store.state.Sync(ctx, 0); err != nil {
		return nil, err
	}
	mark, saved, err := subscription.LoadOwned[captureMark](store.state, store.markKey())
	if err != nil {
		return nil, err
	}
	tables, err := store.tables()
	if err != nil {
		return nil, err
	}
	b := &book{captureMark: mark, saved: saved, tables: tables, unsaved: map[logTable]bool{}, due: map[logTable]bool{}}
	b.Logs, b.Lost = map[string]captured.Place{}, map[string]string{}
	maps.Copy(b.Logs, mark.Logs)
	maps.Copy(b.Lost, mark.Lost)
	span, err := c.changesSpan()
	if err != nil {
		return nil, err
	}
	for at, table := range tables {
		if table.Anew >= span.End {
			table.Anew = 0
			b.set(at.log, table)
		} else if table.Due != 0 {
			b.due[at] = true
		}
	}
	if b.Next < span.First || b.Next > span.End { // the latter in a topic that was made anew
		b.Next = span.First
	}
	for records, err := range cluster.Scan(ctx, c.subscription.Topic, []int64{b.Next}, []int64{span.End}) {
		if err != nil {
			return nil, err
		}
		for i := range records {
			if entry := captured.ReadEntry(records[i].Value, records[i].Offset); entry != nil {
				b.enter(entry)
			}
		}
	}
	b.Next = span.End
	return b, ctx.Err()
}

func (b *book) set(log string, table captured.Table) {
	at := logTable{log, table.Name}
	if b.tables[at], b.unsaved[at] = table, true; table.Shape == "" {
		delete(b.tables, at)
	}
	if b.due[at] = true; table.Due == 0 {
		delete(b.due, at)
	}
}

// pass notes an event's place in its log.
func (b *book) pass(log string, place captured.Place) {
	place.From = cmp.Or(place.From, b.Logs[log].From)
	b.Logs[log] = place
}

func (b *book) enter(entry *captured.Entry) {
	if entry.Op == captured.Begin {
		delete(b.Lost, entry.Log)
		delete(b.Logs, entry.Log)
		for at := range b.tables {
			if at.log == entry.Log {
				b.set(at.log, captured.Table{Name: at.name})
			}
		}
	}
	if entry.Place != (captured.Place{}) {
		b.pass(entry.Log, entry.Place)
	}
	for _, table := range entry.Tables {
		b.set(entry.Log, table)
	}
	if entry.Order == nil {
		return
	}
	b.Answered = cmp.Or(entry.Order.Asked, b.Answered)
	for at, table := range b.tables {
		if due := entry.Order.Tables[at.name]; due != 0 {
			if table.Due = 0; due == captured.Anew {
				table.Anew = entry.At
			}
			b.set(at.log, table)
		}
	}
}
