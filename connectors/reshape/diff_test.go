package reshape

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
)

func tableOf(family, names string) *connectors.SourceTable {
	table := &connectors.SourceTable{}
	for name := range strings.FieldsSeq(names) {
		name, wide := strings.CutSuffix(name, "+")
		table.Columns = append(table.Columns, connectors.Column{Name: name, Type: connectors.Type{Kind: connectors.Int, Unsigned: wide, Native: connectors.NativeType{Family: family}}})
	}
	return table
}

func (d Diff) spell() string {
	var words []string
	for _, group := range []struct {
		mark  string
		names []string
	}{{"+", d.Added}, {"-", d.Dropped}, {"~", d.Changed}, {"!", d.Reused}} {
		for _, name := range group.names {
			words = append(words, group.mark+name)
		}
	}
	for _, r := range d.Renamed {
		words = append(words, fmt.Sprint(r.From, map[bool]string{true: ">", false: "?"}[r.Sure], r.To))
	}
	return strings.Join(words, " ")
}

func TestCompare(t *testing.T) {
	for _, c := range [][5]string{
		{"mysql", "id a", "id a b", "", "+b"},
		{"mysql", "id a b", "id b a+", "", "~a"},
		{"mysql", "id a", "id A", "ALTER TABLE t CHANGE a A int", ""},
		{"mysql", "id a z", "id b z", "", "a?b"},
		{"mysql", "id a z", "id z b", "", "a?b"},
		{"mysql", "id a z", "id z b+", "ALTER TABLE t CHANGE COLUMN `a` `b` int unsigned AFTER z", "~b a>b"},
		{"mysql", "id a b", "id y x", "alter table t rename column b to y, rename column a to x", "b>y a>x"},
		{"mysql", "id a", "id b", "ALTER TABLE t DROP a, ADD b int", "+b -a"},
		{"mysql", "id a", "id b", "ALTER TABLE t DROP INDEX a, ADD b int COMMENT 'drop a, change a b' /* drop a, */", "a?b"},
		{"mysql", "id a b", "id b a", "ALTER TABLE t RENAME COLUMN a TO b, RENAME COLUMN b TO a", "!b !a"},
		{"mysql", "id a", "id b a", "ALTER TABLE t RENAME COLUMN a TO b, ADD a int", "+b !a"},
		{"mysql", "id a", "id a", "ALTER TABLE t DROP COLUMN a, ADD COLUMN a int", "+a -a"},
		{"mysql", "id a b", "id a", "ALTER TABLE t DROP a;\nALTER TABLE t RENAME COLUMN b TO a", "-b !a"},
		{"postgres", "id a z", "id b z", "", "a>b"},
		{"postgres", "id a z", "id z b", "", "+b -a"},
		{"postgres", "id a", "id b", "", "a?b"},
		{"postgres", "id a b z", "id c z", "", "-b a?c"},
		{"postgres", "id a z", "id z a", "", "!a"},
		{"postgres", "id a c", "id b a", "", "+b -c !a"},
	} {
		if got := Compare(tableOf(c[0], c[1]), tableOf(c[0], c[2]), c[3]).spell(); got != c[4] {
			t.Errorf("%q: got %q", c, got)
		}
	}
}

func FuzzCompare(f *testing.F) {
	f.Add("ALTER TABLE t CHANGE `a` \"c\" int, DROP b, RENAME COLUMN b TO d")
	f.Fuzz(func(t *testing.T, statement string) {
		d := Compare(tableOf("mysql", "id a b"), tableOf("mysql", "id c d"), statement)
		if len(d.Dropped) != len(d.Added) || len(d.Added)+len(d.Renamed) < 2 || len(d.Added)+len(d.Renamed) > 3 {
			t.Errorf("not every column is accounted for: %s", d.spell())
		}
	})
}
