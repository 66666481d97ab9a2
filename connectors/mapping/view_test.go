package mapping

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// people has the columns a, b and c, and the key a.
func people() *connectors.SourceTable {
	return &connectors.SourceTable{Database: "shop", Table: "people", Key: []string{"a"}, Columns: typedTable("smallint", "varchar(9)", "text").Columns}
}

func perTable(rules ...TableRule) SourceSettings {
	for i := range rules {
		if rules[i].Pattern == "" {
			rules[i].Pattern = "*"
		}
	}
	return SourceSettings{TableSettings: TableSettings{PerTable: rules}}
}

// updated maps one update of people, and spells the rows that it becomes.
func updated(t *testing.T, source SourceSettings, table *connectors.Table, before, after string, edit func(*format.Change)) string {
	t.Helper()
	in := updateOf(t, before, after)
	in.Change.Source = people()
	edit(in.Change)
	binding, err := New(source, SinkSettings{}, true).Bind(table, in.Change.Source)
	if err != nil {
		return err.Error()
	}
	var out Mapped
	for range 2 {
		if why := binding.Map(in, &connectors.Record{Stream: &connectors.Stream{}}, 0, &out); why != nil {
			return "!" + string(why.Cause)
		}
	}
	var rows []string
	for _, row := range out.Rows {
		var cells []string
		for _, cell := range row.Cells {
			if name := binding.Table.Columns[cell.Column].Name; name != connectors.SequenceColumn {
				cells = append(cells, name+"="+cell.String())
			}
		}
		rows = append(rows, map[bool]string{true: "-"}[row.Op == connectors.Delete]+strings.Join(cells, ","))
	}
	return strings.Join(rows, " ")
}

func whole(c *format.Change)   { c.WholeBefore = true }
func partial(c *format.Change) { c.Partial = true }
func plain(*format.Change)     {}

func TestAnUpdateCrossesAFilterOnAColumnThatIsNotDelivered(t *testing.T) {
	source := perTable(TableRule{Drop: []string{"C"}, Rename: map[string]string{"a": "b", "b": "a"}, Filter: parsed[Expression](`c == "in"`)})
	const in, out = `{"a":2,"b":"x","c":"in"}`, `{"a":2,"b":"x","c":"out"}`
	for _, c := range []struct {
		before, after string
		edit          func(*format.Change)
		keyed, logged string
	}{
		{`{"a":1}`, in, whole, "b=2,a=x -b=1", "b=2,a=x,_op=update b=1,a=x,_op=delete"},
		{`{"a":1,"c":"in"}`, out, whole, "-b=1", "b=1,a=x,_op=delete"},
		{`{"a":1,"c":"out"}`, in, whole, "b=2,a=x -b=1", "b=2,a=x,_op=insert"},
		{`{"c":"out"}`, in, whole, "b=2,a=x", "b=2,a=x,_op=insert"},
		{`{"b":"w"}`, out, whole, "", ""},
		{`{"a":1}`, out, whole, "-b=1", ""},
		{`{"c":"in"}`, out, plain, "-b=2", "b=2,a=x,_op=delete"},
		{`{"a":null,"b":null,"c":null}`, out, plain, "-b=2", "b=2,_op=delete"},
		{`{}`, out, plain, "-b=2", "b=2,_op=delete"},
		{`{"c":"out"}`, `{"a":2,"c":"in"}`, partial, "!missing-value", "!missing-value"},
		{`{}`, `{"a":2}`, partial, "!bad-expression", "!bad-expression"},
	} {
		if got := updated(t, source, &connectors.Table{Open: true, AdoptsKey: true}, c.before, c.after, c.edit); got != c.keyed {
			t.Errorf("%s to %s gave %q, want %q", c.before, c.after, got, c.keyed)
		}
		if got := updated(t, source, &connectors.Table{Open: true}, c.before, c.after, c.edit); got != c.logged {
			t.Errorf("%s to %s logged %q, want %q", c.before, c.after, got, c.logged)
		}
	}
}

func TestAFormerKeyIsTransformedWithItsWholeRow(t *testing.T) {
	for _, c := range [][4]string{
		{`concat(b, text)`, `{"a":1}`, `{"a":2,"b":"x"}`, "a=x2,b=x -a=x1"},
		{`concat(b, text)`, `{"b":"w"}`, `{"a":2,"b":"x"}`, "a=x2,b=x -a=w2"},
		{`number(text)`, `{"a":"bad"}`, `{"a":"2"}`, "a=2"},
	} {
		source := SourceSettings{ShapeSettings: ShapeSettings{Transform: []Edit{{Place: Place{Field: "a"}, Expr: parsed[Expression](c[0])}}}}
		if got := updated(t, source, &connectors.Table{Open: true, AdoptsKey: true}, c[1], c[2], plain); got != c[3] {
			t.Errorf("%s of %s to %s gave %q, want %q", c[0], c[1], c[2], got, c[3])
		}
	}
}

func TestTheColumnsAndKeyOfATable(t *testing.T) {
	names := func(from, to string) map[string]string { return map[string]string{from: to} }
	for want, source := range map[string]SourceSettings{
		"id smallint, b varchar(9), [id]":                       perTable(TableRule{Rename: names("A", "id")}, TableRule{Pattern: "shop.people", Drop: []string{"c"}}, TableRule{Pattern: "pets", Drop: []string{"b"}}),
		"a smallint, c text, from varchar(255), [a from]":       perTable(TableRule{Columns: []string{"c", "a"}, ShardKey: &ShardKey{Column: "from"}}),
		`it has no column "d", which is under drop`:             perTable(TableRule{Drop: []string{"d"}}),
		`it has no column "d", which is under columns`:          perTable(TableRule{Columns: []string{"a", "d"}}),
		`it has no column "d", which is under rename`:           perTable(TableRule{Rename: names("d", "e")}),
		`it has no column "d", which is under filter`:           perTable(TableRule{Filter: parsed[Expression]("d == 1")}),
		`"a" is in its key and cannot be left out`:              perTable(TableRule{Columns: []string{"b"}}),
		`"b" is renamed to "C", and it has a column of that`:    perTable(TableRule{Rename: names("b", "C")}),
		`"a" and "b" are both renamed to "x"`:                   perTable(TableRule{Rename: names("a", "x")}, TableRule{Rename: names("b", "x")}),
		`"b" is renamed and not delivered`:                      perTable(TableRule{Drop: []string{"b"}}, TableRule{Rename: names("b", "x")}),
		`it has a column "b", so its shard_key needs another`:   perTable(TableRule{ShardKey: &ShardKey{Column: "b"}}),
		"it has nothing for {schema} in the value of its shard": perTable(TableRule{ShardKey: &ShardKey{Column: "s", Value: "{schema}"}}),
		"it is named both x and y":                              perTable(TableRule{As: "x"}, TableRule{As: "y"}),
	} {
		m, got := New(source, SinkSettings{}, true), ""
		columns, key := m.ColumnsFor(&format.Row{Change: &format.Change{Source: people()}}, &connectors.Record{})
		for _, column := range columns {
			got += fmt.Sprintf("%s %s, ", column.Name, column.Type)
		}
		if err := m.Admits(people()); err != nil && !strings.Contains(err.Error(), want) || err == nil && got+fmt.Sprint(key) != want {
			t.Errorf("got %s%v (%v), want %s", got, key, err, want)
		}
	}
}

func TestALiveSourcesMergedTablesGetAWiderKeyUnlessTheyDecline(t *testing.T) {
	for _, c := range []struct {
		source SourceSettings
		table  *connectors.Table
		want   string
	}{
		{perTable(), &connectors.Table{Open: true, AdoptsKey: true}, "a=2,_shard=shop.people -a=1,_shard=shop.people"},
		{perTable(), connectors.OpenTable("t", "a"), `the key of t lacks "_shard"`},
		{perTable(TableRule{ShardKey: &ShardKey{Column: "none"}}), connectors.OpenTable("t", "a"), "a=2 -a=1"},
	} {
		c.source.Live, c.source.MergeTables = true, true
		if got := updated(t, c.source, c.table, `{"a":1}`, `{"a":2}`, whole); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestASubscriberIsNotShownTheDeleteOfAFilteredRow(t *testing.T) {
	table := orders()
	table.WantsBefore = true
	for deleted, want := range map[string]string{
		`{"id":1,"city":"in"}`: `-{"Id":1,"city":"in"}{"Id":1}`, `{"id":1,"city":"out"}`: "", `{"id":1}`: `-{"Id":1}{"Id":1}`,
	} {
		in := updateOf(t, `{}`, deleted)
		in.Op, in.Change.Action = connectors.Delete, format.Delete
		binding, err := New(perTable(TableRule{Filter: parsed[Expression](`city == "in"`)}), SinkSettings{}, true).Bind(table, in.Change.Source)
		if err != nil {
			t.Fatal(err)
		}
		if got := told(t, binding, in); got != want {
			t.Errorf("%s gave %s, want %s", deleted, got, want)
		}
	}
}
