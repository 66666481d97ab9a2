// Package emit holds what the encoders of change messages share.
package emit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Encoder writes changes in one format. It is for one goroutine at a time.
type Encoder interface {
	// Encode appends an event's messages, of which there may be none. A *connectors.RowError says that
	// the format cannot spell it.
	Encode(ctx context.Context, to []Message, e *Event) ([]Message, error)
}

// Message is one record of a topic. Value is nil in a tombstone.
type Message struct {
	Key, Value []byte
	Headers    []connectors.Header
	// Apart says that the format keeps it out of the rows' topic.
	Apart bool
}

// Event is what happened to one row, or to a table.
type Event struct {
	Kind  connectors.EventKind
	Table *Table
	Topic string
	// Before and After have a cell for each column, which is absent if its value is not known.
	// An insert has no Before, and a delete no After.
	Before, After []connectors.Value
	// Partial says that After lacks values that the row has.
	Partial bool
	Copied  bool
	// OtherKey is a row with the other key, where the event is half of a change of key.
	OtherKey []connectors.Value
	// Time is when the source committed it, and Sent is now, in Unix milliseconds.
	Time, Sent  int64
	Transaction string
	// Row gives its origin and version.
	Row *connectors.Row

	// Was is the table before it was altered or renamed. A shaped table that has none is new.
	Was *Table
	// Statement is the source's own DDL, if it may be passed on.
	Statement string
}

// IsRow reports whether the event is about one row.
func (e *Event) IsRow() bool { return e.Kind <= connectors.RowDeleted }

// Image is the row as it is, or as it was if it is deleted.
func (e *Event) Image() []connectors.Value {
	if e.Kind == connectors.RowDeleted {
		return e.Before
	}
	return e.After
}

// Changed reports whether an update is known to have changed a column.
func (e *Event) Changed(column int) bool {
	return e.Before[column].Kind != connectors.Absent && e.After[column].Kind != connectors.Absent && e.Before[column] != e.After[column]
}

// Needs reports whether a message is of no use without a column of its Image. A delete needs only its key.
func (e *Event) Needs(column int) bool {
	return e.Kind != connectors.RowDeleted || len(e.Table.Key) == 0 || slices.Contains(e.Table.Key, column)
}

// LogName is that of the log that positions pretend to be in.
const LogName = "sinkhub"

// Binlog gives the event's version as a file and a place in it, each small enough for a float to hold.
// The source's own position would not do: a copied row has none that is below the changes that follow it.
func (e *Event) Binlog() (file string, place int64) {
	version := e.Row.Record.Version
	return fmt.Sprintf("%s.%010d", LogName, version>>32), version & (1<<32 - 1)
}

// Key spells a message's key as Maxwell does. What has no key gets a UUID that is the same in a repeat,
// so that compaction keeps it.
func (e *Event) Key(lowerCase bool) []byte {
	t := e.Table
	key := append(append(make([]byte, 0, 96), '{'), t.Names...)
	if !e.IsRow() || len(t.Key) == 0 {
		id := sha256.Sum256([]byte(e.Row.Origin()))
		id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80
		return fmt.Appendf(key, `,"_uuid":"%x-%x-%x-%x-%x"}`, id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
	}
	for _, at := range t.Key {
		column := &t.Columns[at]
		name := column.Name
		if lowerCase {
			name = strings.ToLower(name)
		}
		key = append(connectors.AppendJSONString(append(key, ','), "pk."+name), ':')
		key = column.AppendJSON(key, column.Typed(e.Image()[at]))
	}
	return append(key, '}')
}

// AppendNames appends a JSON array of strings.
func AppendNames(dst []byte, names []string) []byte {
	dst = append(dst, '[')
	for _, name := range names {
		dst = connectors.AppendJSONString(Comma(dst), name)
	}
	return append(dst, ']')
}

// Comma starts the next member of the JSON object or array that dst ends in.
func Comma(dst []byte) []byte {
	if last := dst[len(dst)-1]; last != '{' && last != '[' {
		return append(dst, ',')
	}
	return dst
}

// Memo keeps what an encoder derives from each table. Its zero value is ready.
type Memo[K comparable, V any] struct{ known map[K]V }

// Get returns what derive gave for the key. An error is not kept.
func (m *Memo[K, V]) Get(key K, derive func() (V, error)) (value V, err error) {
	const most = 10_000
	value, known := m.known[key]
	if known {
		return value, nil
	} else if value, err = derive(); err != nil {
		return value, err
	} else if m.known == nil || len(m.known) >= most {
		m.known = map[K]V{}
	}
	m.known[key] = value
	return value, nil
}
