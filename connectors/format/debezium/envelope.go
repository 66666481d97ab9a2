// Package debezium reads and writes Debezium's change events. Reader and Layout work on fields, so that any
// encoding of the events can use them; Decoder is the one for JSON.
package debezium

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
	"github.com/sinkhub/sinkhub/connectors/format/internal/message"
)

// Event is an envelope taken apart. A value may be spelled as in JSON, or be an Int or Bytes.
type Event struct {
	Op string
	// Before and After are empty for null. Reader changes them in place.
	Before, After []format.Field
	Source        []format.Field
	// Key has the fields of the record's key, if it has any.
	Key []format.Field
	// Layout is nil for an event with no schema.
	Layout *Layout
}

// Reader turns events into rows. Its zero value is ready.
type Reader struct {
	Settings Settings

	rows     message.Rows
	sources  message.Cache[*connectors.SourceTable]
	arena    message.Arena
	keyNames []byte
	// connector is that of the event in hand.
	connector string
	guess     func(*connectors.Value, *connectors.Column) *connectors.RowError
}

var actions = map[string]format.Action{"c": format.Insert, "r": format.Insert, "u": format.Update, "d": format.Delete, "t": format.Truncate}

// Rows returns an event's row, or none, as format.Decoder does.
func (r *Reader) Rows(e *Event) ([]format.Row, *connectors.RowError) {
	action, known := actions[e.Op]
	if e.Op == "m" { // a message that an application wrote to PostgreSQL's log
		return nil, nil
	} else if !known {
		return nil, connectors.Refuse(connectors.Malformed, "op is %s rather than c, r, u, d or t", connectors.Quote(e.Op))
	}
	r.rows.Reset()
	row := r.rows.Add(action, r.source(e))
	r.connector = connectorOf(e.Source)
	row.Change.Position = r.position(e.Source)
	if action != format.Truncate {
		row.Err = r.fill(row, e)
	}
	return r.rows.All(), nil
}

func (r *Reader) fill(row *format.Row, e *Event) (err *connectors.RowError) {
	change, image := row.Change, e.After
	if change.Action == format.Delete {
		if image = e.Before; len(image) == 0 {
			image = e.Key
		}
	}
	switch {
	case len(image) == 0 && change.Action == format.Delete:
		return connectors.Refuse(connectors.MissingValue, "the delete has neither before nor a record key, so its row is unknown")
	case len(image) == 0:
		return connectors.Refuse(connectors.Malformed, "the %s has no after", change.Action)
	}
	if at := slices.IndexFunc(image, isUnavailable); at >= 0 {
		if change.Action == format.Insert {
			return connectors.Refuse(connectors.MissingValue, "the source left this value out of an insert, as it does when a key changes, "+
				"so there is no stored value to keep; give the source's table REPLICA IDENTITY FULL").In(image[at].Name)
		}
		image, change.Partial = slices.DeleteFunc(image, isUnavailable), true
	}
	if row.Fields = image; change.Action == format.Update {
		change.Before = slices.DeleteFunc(e.Before, isUnavailable)
	}
	if e.Layout == nil {
		if r.guess == nil {
			r.guess = r.adaptUntyped
		}
		row.Adapt = r.guess
		return nil
	}
	row.Adapt = adaptTyped
	if err = e.Layout.read(row.Fields, &r.Settings, &r.arena); err != nil {
		return err
	}
	return e.Layout.read(change.Before, &r.Settings, &r.arena)
}

func (r *Reader) source(e *Event) *connectors.SourceTable {
	r.keyNames = r.keyNames[:0]
	for _, field := range e.Key {
		// Topic routing adds a field of its own to the key.
		if message.Has(e.After, field.Name) || message.Has(e.Before, field.Name) || len(e.After)+len(e.Before) == 0 && !strings.HasPrefix(field.Name, "__dbz__") {
			r.keyNames = append(append(r.keyNames, 0), field.Name...)
		}
	}
	key := message.Key{message.Text(e.Source, "db"), message.Text(e.Source, "schema"), message.Text(e.Source, "table"), connectors.View(r.keyNames)}
	if e.Layout != nil {
		key[4] = e.Layout.id
	}
	source, known := r.sources.Get(key)
	if !known {
		if source = message.NewSource(key[0], key[1], key[2]); len(r.keyNames) > 0 {
			source.Key = strings.Split(string(r.keyNames[1:]), "\x00")
		}
		if e.Layout != nil {
			source.Columns = e.Layout.Columns
		}
		r.sources.Put(key, source)
	}
	return source
}

const mysql, postgres = "mysql", "postgresql"

// connectorOf goes by the source's fields for versions that do not name their connector.
func connectorOf(source []format.Field) string {
	switch name := message.Text(source, "connector"); {
	case name == "mariadb", name == "" && message.Has(source, "file"):
		return mysql
	case name == "" && message.Has(source, "lsn"):
		return postgres
	default:
		return name
	}
}

// position is the binlog's file, place and row, or PostgreSQL's LSN. Other sources have none here.
func (r *Reader) position(source []format.Field) format.Position {
	at := format.Position{Number: "0", Interleaved: r.connector == postgres}
	at.Snapshot = !slices.Contains([]string{"", "false", "incremental"}, message.Get(source, "snapshot").String())
	at.Steady = message.Text(source, "version") == emit.LogName
	at.Time, _ = message.Integer(message.Get(source, "ts_ms"))
	switch r.connector {
	case mysql:
		file := message.Text(source, "file")
		number := r.arena.Room(format.PositionDigits)
		for _, part := range [...]struct {
			digits string
			width  int
		}{{file[strings.LastIndexByte(file, '.')+1:], 10}, {message.Text(source, "pos"), 20}, {cmp.Or(message.Text(source, "row"), "0"), 10}} {
			if !message.IsDigits(part.digits) || len(part.digits) > part.width {
				return at
			}
			number = append(append(number, "00000000000000000000"[:part.width-len(part.digits)]...), part.digits...)
		}
		at.Number = connectors.View(number)
	case postgres:
		if lsn := message.Text(source, "lsn"); message.IsDigits(lsn) && len(lsn) <= format.PositionDigits {
			at.Number = lsn
		}
	default:
		return format.Position{}
	}
	return at
}
