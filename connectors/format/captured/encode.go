package captured

import (
	"slices"
	"strconv"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Encoder spells the records of one table's rows, while it has one shape.
type Encoder struct {
	// naming is the members that every record has alike.
	naming  []byte
	speller *connectors.Speller
	key     []bool
	cells   []connectors.Value
}

// NewEncoder is given the name of the table's log, and that of its stored shape.
func NewEncoder(log, shape string, table *connectors.SourceTable) *Encoder {
	e := &Encoder{speller: connectors.NewSpeller(table.Columns)}
	e.naming = appendText(appendText(appendText(nil, "log", log), "table", table.Name()), "shape", shape)
	for _, column := range table.Columns {
		e.key = append(e.key, slices.Contains(table.Key, column.Name))
	}
	return e
}

func appendName(text []byte, name string) []byte {
	return append(append(append(text, `,"`...), name...), `":`...)
}

func appendText(text []byte, name, value string) []byte {
	if value == "" {
		return text
	}
	return connectors.AppendJSONString(appendName(text, name), value)
}

func appendNumber(text []byte, name string, value int64) []byte {
	return strconv.AppendInt(appendName(text, name), value, 10)
}

func isAbsent(v connectors.Value) bool { return v.Kind == connectors.Absent }

// Append spells the record that is to have an offset. from is empty if the record before it has given it.
func (e *Encoder) Append(text []byte, offset int64, from connectors.Position, event *connectors.LogEvent) []byte {
	action, row := format.Insert, event.After
	switch event.Kind {
	case connectors.RowUpdated:
		action = format.Update
	case connectors.RowDeleted:
		action, row = format.Delete, event.Before
	}
	text = append(append(append(text, opening...), action...), '"')
	text = appendText(appendText(appendNumber(text, "at", offset), "from", string(from)), "tx", event.Transaction)
	text = append(appendNumber(appendNumber(text, "n", event.Index), "time", event.Time), e.naming...)
	text = e.speller.Append(appendName(text, "row"), row)
	if action == format.Update && len(event.Before) == len(row) {
		e.cells = append(e.cells[:0], event.Before...)
		for i := range e.cells {
			if e.cells[i] == row[i] {
				e.cells[i] = connectors.Value{}
			}
		}
		if text = e.speller.Append(appendName(text, "before"), e.cells); !slices.ContainsFunc(event.Before, isAbsent) {
			text = append(text, `,"whole":true`...)
		}
	}
	if why := event.Unreadable; why != nil {
		text = appendText(appendText(appendText(text, "cause", string(why.Cause)), "column", why.Column), "detail", why.Detail)
	}
	return append(text, '}')
}

// Refused returns the event with only its key, to stand for a row that cannot be passed on.
func (e *Encoder) Refused(event *connectors.LogEvent, why *connectors.RowError) *connectors.LogEvent {
	keyOf := func(cells []connectors.Value) []connectors.Value {
		cells = slices.Clone(cells)
		for i := range cells {
			if !e.key[i] {
				cells[i] = connectors.Value{}
			}
		}
		return cells
	}
	refused := *event
	refused.Before, refused.After, refused.Unreadable = keyOf(event.Before), keyOf(event.After), why
	return &refused
}
