package captured

import (
	"testing"
	"unicode/utf8"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

func FuzzGlance(f *testing.F) {
	for _, text := range []string{"orders", `a","table":"b`, `,"time":7,`, `back\`, "表<\n"} {
		f.Add(text, text, int64(1700000000000))
	}
	f.Add("orders", "", int64(0))
	f.Fuzz(func(t *testing.T, name, other string, millis int64) {
		Glance([]byte(opening+name), 0)
		if name == "" || !utf8.ValidString(name) {
			return
		}
		table := &connectors.SourceTable{Table: name, Columns: []connectors.Column{{Name: "x"}, {Name: "time"}, {Name: "table"}}}
		cell := connectors.TextValue(other)
		event := &connectors.LogEvent{Kind: connectors.RowInserted, Transaction: other, Time: millis, After: []connectors.Value{cell, cell, cell}}
		for _, record := range [][]byte{
			NewEncoder(other, "shape", table).Append(nil, 5, connectors.Position(other), event),
			(&Entry{Op: format.Alter, At: 5, Log: other, Time: millis, Table: name, Statement: other}).Spell(),
		} {
			if got, at := Glance(record, 5); string(got) != name || at != millis {
				t.Errorf("%s gives %q at %d", record, got, at)
			}
			if got, _ := Glance(record, 6); got != nil {
				t.Errorf("%s counts at another offset", record)
			}
		}
		if got, _ := Glance((&Entry{Op: Note, At: 5, Table: name}).Spell(), 5); got != nil {
			t.Error("a note counts as a change")
		}
	})
}
