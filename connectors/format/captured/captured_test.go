package captured

import (
	"context"
	"reflect"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

var (
	table = &connectors.SourceTable{Database: "shop", Table: "t", Key: []string{"id"}, Columns: []connectors.Column{
		{Name: "id", Type: connectors.Type{Kind: connectors.Int}}, {Name: `a "b"`, Type: connectors.Type{Kind: connectors.Bytes}},
		{Name: "doc", Type: connectors.Type{Kind: connectors.JSON}},
	}}
	one, two = connectors.Value{Kind: connectors.Decimal, Text: "1"}, connectors.Value{Kind: connectors.Decimal, Text: "18446744073709551615"}
	raw      = connectors.Value{Kind: connectors.Bytes, Text: "\x00\xff"}
	nullDoc  = connectors.Value{Kind: connectors.JSON, Text: "null"}
	null     = connectors.Value{Kind: connectors.Null}
	absent   = connectors.Value{}
)

func decode(t *testing.T, value []byte, offset int64) ([]format.Row, *connectors.RowError) {
	t.Helper()
	d := NewDecoder(func(context.Context, string) (*connectors.SourceTable, error) { return table, nil })
	record := &connectors.Record{Stream: &connectors.Stream{}, Offset: offset, Value: value}
	if err := d.Prepare(t.Context(), record); err != nil {
		return nil, connectors.Refuse(connectors.Refused, "%v", err)
	}
	return d.Decode(record)
}

func spell(event connectors.LogEvent) []byte {
	event.Transaction, event.Index, event.Time = "0-1-7", 2, 1000
	return NewEncoder("", "s", table).Append(nil, 5, "from", &event)
}

func values(fields []format.Field) map[string]string {
	out := map[string]string{}
	for _, f := range fields {
		out[f.Name] = f.Value.Kind.String() + " " + f.Value.String()
	}
	return out
}

func TestARowComesBackAsItWas(t *testing.T) {
	type cells = []connectors.Value
	type fields = map[string]string
	for name, test := range map[string]struct {
		event          connectors.LogEvent
		row, before    fields
		partial, whole bool
	}{
		"insert": {
			event: connectors.LogEvent{Kind: connectors.RowInserted, After: cells{two, raw, nullDoc}},
			row:   fields{"id": "number " + two.Text, `a "b"`: "bytes AP8=", "doc": "JSON null"}, before: fields{},
		},
		"update keeps what changed": {
			event: connectors.LogEvent{Kind: connectors.RowUpdated, Before: cells{two, raw, nullDoc}, After: cells{two, null, nullDoc}},
			row:   fields{"id": "number " + two.Text, `a "b"`: "null ", "doc": "JSON null"}, before: fields{`a "b"`: "bytes AP8="}, whole: true,
		},
		"key change with values left out": {
			event: connectors.LogEvent{Kind: connectors.RowUpdated, Before: cells{one, absent, absent}, After: cells{two, absent, null}},
			row:   fields{"id": "number " + two.Text, "doc": "null "}, before: fields{"id": "number 1"}, partial: true,
		},
		"delete by key": {
			event: connectors.LogEvent{Kind: connectors.RowDeleted, Before: cells{two, absent, absent}},
			row:   fields{"id": "number " + two.Text}, before: fields{}, partial: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			value := spell(test.event)
			rows, err := decode(t, value, 5)
			if err != nil || len(rows) != 1 || rows[0].Err != nil {
				t.Fatalf("%s gave %v, %v", value, rows, err)
			}
			row, change := rows[0], rows[0].Change
			if !reflect.DeepEqual(values(row.Fields), test.row) || !reflect.DeepEqual(values(change.Before), test.before) ||
				change.Partial != test.partial || change.WholeBefore != test.whole || change.Position.Time != 1000 ||
				(row.Op == connectors.Delete) != (test.event.Kind == connectors.RowDeleted) {
				t.Errorf("%s gave %v and %+v", value, values(row.Fields), change)
			}
			if entry := ReadEntry(value, 5); entry == nil || entry.Place != (Place{"from", "0-1-7", 2}) {
				t.Errorf("its entry is %+v", entry)
			}
		})
	}
}

func TestARecordAtAnotherOffsetIsVoid(t *testing.T) {
	row := spell(connectors.LogEvent{Kind: connectors.RowInserted, After: []connectors.Value{one, null, null}})
	if rows, err := decode(t, row, 6); len(rows) != 0 || err != nil || ReadEntry(row, 6) != nil {
		t.Errorf("the row counts: %v, %v", rows, err)
	}
	order := (&Entry{Op: Copy, At: 5, Order: &Order{All: true}}).Spell()
	if ReadOrder(order, 5) == nil || ReadOrder(order, 6) != nil || ReadOrder(row, 5) != nil {
		t.Errorf("%s must be an order at offset 5 alone", order)
	}
}

func TestAStrangersRecordIsRefused(t *testing.T) {
	for _, value := range []string{``, `{"id":1}`, `{"v":2,"op":"insert","at":0}`, `{"v":1,"op":"vacuum","at":0,"shape":"s"}`} {
		if rows, err := decode(t, []byte(value), 0); err == nil {
			t.Errorf("%q gave %v", value, rows)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(spell(connectors.LogEvent{Kind: connectors.RowUpdated, Before: []connectors.Value{one, raw, null}, After: []connectors.Value{two, null, nullDoc}}))
	f.Add((&Entry{Op: format.Alter, At: 5, Shape: "s", Was: "r"}).Spell())
	f.Fuzz(func(t *testing.T, value []byte) {
		rows, _ := decode(t, value, 5)
		for _, row := range rows {
			if row.Change == nil || row.Change.Source == nil || !row.Change.Action.IsRow() && len(row.Fields) > 0 {
				t.Errorf("%q gave %+v", value, row)
			}
		}
	})
}
