package mapping

import (
	"errors"
	"fmt"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

func orders() *connectors.Table {
	text := connectors.Type{Kind: connectors.Text}
	return &connectors.Table{Name: "orders", Key: []int{0}, Columns: []connectors.Column{
		{Name: "Id", Type: connectors.Type{Kind: connectors.Int, Bits: 64}, NotNull: true},
		{Name: "city", Type: text},
		{Name: "slug", Type: text, Generated: true},
	}}
}

func archive() *connectors.Table {
	return &connectors.Table{Open: true, Columns: connectors.OriginColumns()[2:3]}
}

// mapped is the row as JSON, the wanted column after a "+", or the cause and column after a "!".
func mapped(t *testing.T, table *connectors.Table, settings SinkSettings, value string) string {
	t.Helper()
	binding, err := New(SourceSettings{}, settings, false).Bind(table, nil)
	if err != nil {
		return err.Error()
	}
	record := &connectors.Record{
		Stream: &connectors.Stream{}, Offset: 5, Key: []byte("7"),
		Headers: []connectors.Header{{Key: "h", Value: []byte("1")}, {Key: "h", Value: []byte("2")}},
	}
	if value != "" {
		record.Value = []byte(value)
	}
	rows, why := (&format.Tombstones{Decoder: &format.JSON{}, Policy: "delete"}).Decode(record)
	if why != nil {
		t.Fatal(why)
	}
	var out Mapped
	if why := binding.Map(&rows[0], record, 0, &out); out.Wanted != nil {
		return "+" + out.Wanted.Name + " " + out.Wanted.Type.String()
	} else if why != nil {
		return "!" + string(why.Cause) + " " + why.Column
	}
	return string(binding.Table.AppendJSON(nil, &out.Rows[0]))
}

func TestMap(t *testing.T) {
	city := func(rule Rule) SinkSettings {
		rule.Column = "city"
		return SinkSettings{Set: []Rule{rule}}
	}
	add := SinkSettings{UnknownFields: "add"}
	for _, c := range []struct {
		table       *connectors.Table
		settings    SinkSettings
		value, want string
	}{
		{orders(), SinkSettings{}, `{"CITY":null,"id":1,"slug":"x"}`, `{"Id":1,"city":null}`},
		{orders(), SinkSettings{}, `{"id":1,"ID":2}`, "!malformed "},
		{orders(), SinkSettings{}, `{"city":"x"}`, "!missing-value Id"},
		{orders(), SinkSettings{}, `{"id":1,"extra":null}`, "!unknown-field extra"},
		{orders(), SinkSettings{}, ``, `{"Id":7}`},
		{orders(), SinkSettings{UnknownFields: "ignore"}, `{"id":1,"extra":1}`, `{"Id":1}`},
		{orders(), SinkSettings{Drop: []string{"city", "extra"}}, `{"id":1,"city":"x","Extra":1}`, `{"Id":1}`},
		{orders(), add, `{"id":1,"extra":1.5}`, "+extra decimal"},
		{orders(), add, `{"id":1,"extra":null}`, `{"Id":1}`},
		{orders(), add, `{"id":"x","extra":1}`, "!wrong-type Id"},
		{orders(), city(Rule{From: "to[1].Town"}), `{"id":1,"city":"no","to":[0,{"town":"Köln"}]}`, `{"Id":1,"city":"Köln"}`},
		{orders(), city(Rule{From: "a.b"}), `{"id":1,"a.b":"dotted"}`, `{"Id":1,"city":"dotted"}`},
		{orders(), city(Rule{From: "a.b"}), `{"id":1,"a":{}}`, `{"Id":1}`},
		{orders(), city(Rule{From: "a.b"}), `{"id":1,"a":null}`, `{"Id":1,"city":null}`},
		{orders(), city(Rule{From: "a.b"}), `{"id":1,"a":5}`, "!wrong-type city"},
		{orders(), city(Rule{Meta: "header.h"}), `{"id":1}`, `{"Id":1,"city":"2"}`},
		{orders(), SinkSettings{Mapping: []Rule{{Column: "id", Meta: "key"}}}, `{"city":"x","extra":1}`, `{"Id":7}`},
		{orders(), SinkSettings{Mapping: []Rule{{Column: "city"}}}, `{}`, `the mapping leaves out "Id", which is in the key of orders`},
		{orders(), SinkSettings{Set: []Rule{{Column: "town"}}}, `{}`, `table orders has no column "town", which the definition maps`},
		{archive(), SinkSettings{}, `{"b":1.10,"B":[1],"a":null}`, `{"b":1.10,"B":[1],"a":null,"_offset":5}`},
		{archive(), SinkSettings{}, `{"_offset":1}`, "!conflict "},
		{archive(), SinkSettings{}, ``, "!tombstone "},
		{archive(), city(Rule{Meta: "headers"}), `{}`, `{"city":{"h":["1","2"]},"_offset":5}`},
		{archive(), city(Rule{Unit: "ms"}), `{"city":1500}`, `{"city":"1970-01-01T00:00:01.5Z","_offset":5}`},
		{connectors.OpenTable("index", "id"), SinkSettings{}, `{"a":1}`, "!missing-value id"},
	} {
		if got := mapped(t, c.table, c.settings, c.value); got != c.want {
			t.Errorf("%s with %+v gave %s, want %s", c.value, c.settings, got, c.want)
		}
	}
}

func TestExpressionsReadTimesInTheSourcesZone(t *testing.T) {
	var source SourceSettings
	if err := errors.Join(source.TimeZone.UnmarshalText([]byte("+08:00")),
		source.Filter.UnmarshalText([]byte(`date(at) == date("2025-01-01T00:05:00Z")`))); err != nil {
		t.Fatal(err)
	}
	row := &format.Row{Fields: []format.Field{{Name: "at", Value: connectors.TextValue("2025-01-01 08:05:00")}}}
	if keep, why := New(source, SinkSettings{}, false).viewOf(nil).keep(row.Fields, &connectors.Record{}); !keep || why != nil {
		t.Fatal(keep, why)
	}
}

func TestARecordThatIsAlreadyALineKeepsOnlyItsOrigin(t *testing.T) {
	table := archive()
	table.Lines = true
	binding, err := New(SourceSettings{}, SinkSettings{}, false).Bind(table, nil)
	if err != nil {
		t.Fatal(err)
	}
	// One binding takes them in turn, since it remembers the last row's fields.
	for _, c := range [][2]string{
		{`{"a":1,"b":2}`, `true {"_offset":0}`}, {`{"a":3,"b":4}`, `true {"_offset":0}`}, {`{"a":1,"a":2}`, "malformed"}, {`{"a":1,"a":2}`, "malformed"},
		{`{"a":1,"_offset":2}`, "conflict"}, {"{\"a\":\n1}", `false {"a":1,"_offset":0}`}, {`{}`, `false {"_offset":0}`}, {`{"a":1} `, `false {"a":1,"_offset":0}`},
	} {
		record := &connectors.Record{Stream: &connectors.Stream{}, Value: []byte(c[0])}
		rows, _ := (&format.JSON{}).Decode(record)
		var out Mapped
		var got string
		if why := binding.Map(&rows[0], record, 0, &out); why != nil {
			got = string(why.Cause)
		} else {
			got = fmt.Sprint(out.Rows[0].Verbatim, " ", string(binding.Table.AppendJSON(nil, &out.Rows[0])))
		}
		if got != c[1] {
			t.Errorf("%q gave %s, want %s", c[0], got, c[1])
		}
	}
}

func TestAKeyThatTheTargetMayTakeAsUnchangedIsNotDeletedLast(t *testing.T) {
	loose := &connectors.Table{Key: []int{0}, LooseKey: true, Columns: []connectors.Column{{Name: "k", Type: connectors.Type{Kind: connectors.Text}}}}
	for _, c := range []struct {
		table         *connectors.Table
		before, after connectors.Value
		want          string
	}{
		{loose, connectors.TextValue("a"), connectors.TextValue("A"), "-a +A "},
		{loose, connectors.TextValue("a"), connectors.TextValue("á"), "-a +á "},
		{loose, connectors.TextValue("a"), connectors.TextValue("b"), "+b -a "},
		{connectors.OpenTable("index", "k"), connectors.IntValue(1), connectors.TextValue("1"), "+1 "},
	} {
		binding, err := New(SourceSettings{}, SinkSettings{}, true).Bind(c.table, nil)
		if err != nil {
			t.Fatal(err)
		}
		var out Mapped
		why, got := binding.Map(&format.Row{
			Fields: []format.Field{{Name: "k", Value: c.after}},
			Change: &format.Change{Action: format.Update, Source: &connectors.SourceTable{}, Before: []format.Field{{Name: "k", Value: c.before}}},
		}, &connectors.Record{Stream: &connectors.Stream{}}, 0, &out), ""
		for _, row := range out.Rows {
			got += fmt.Sprintf("%c%s ", "+-"[row.Op], row.Cells[0])
		}
		if why != nil || got != c.want {
			t.Errorf("%s to %s gave %q (%v), want %q", c.before, c.after, got, why, c.want)
		}
	}
}
