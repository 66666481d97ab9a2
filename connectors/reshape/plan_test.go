package reshape

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
)

// columnsOf reads "a int; b text!", where ! is NOT NULL.
func columnsOf(t *testing.T, text string) (columns []connectors.Column) {
	for part := range strings.SplitSeq("id int!;"+text, ";") {
		part, notNull := strings.CutSuffix(strings.TrimSpace(part), "!")
		if name, spelled, given := strings.Cut(part, " "); given {
			of, err := connectors.ParseType(spelled)
			if err != nil {
				t.Fatal(err)
			}
			columns = append(columns, connectors.Column{Name: name, Type: of, NotNull: notNull})
		}
	}
	return columns
}

func TestTheNextStep(t *testing.T) {
	users := func(p *Plan, table *connectors.Table) { p.MayAdd, p.MayAlter, table.Owned = false, false, false }
	renamed := func(p *Plan, _ *connectors.Table) { p.Renamed = []Rename{{From: "a", To: "b"}} }
	returned := func(p *Plan, _ *connectors.Table) { p.Returned = map[string]string{"a": "old"} }
	applies := func(p *Plan, _ *connectors.Table) { p.Drops = "apply" }
	met := func(p *Plan, _ *connectors.Table) { p.Met = true }
	rekeyed := func(p *Plan, _ *connectors.Table) { p.Now.Key = []string{"a", "id"} }
	later := func(p *Plan, _ *connectors.Table) { p.Later = []string{"a"} }
	type with = []func(*Plan, *connectors.Table)
	for _, c := range []struct {
		was, now, target, want string
		with
	}{
		{"", "a int", "", "add a int", nil},
		{"", "a int", "a bigint", "", nil},
		{"", "a bigint", "a int", "widen a bigint", nil},
		{"", "a int", "", "add a int by hand", with{users}},
		{"", "a bigint", "a int", "", with{users}},
		{"a int", "a bigint", "a int", "widen a bigint", nil},
		{"a int", "a bigint", "a int", "widen a bigint by hand", with{users}},
		{"a int", "a bigint", "a smallint", "", with{users}},
		{"a int", "a bigint", "a decimal(19,0)", "", nil},
		{"a int", "a bigint", "a text", "", nil},
		{"a bigint", "a int", "a bigint", "", nil},
		{"a int", "a int unsigned", "a int", "widen a bigint", nil},
		{"a bigint", "a bigint unsigned", "a bigint", "widen a decimal(20,0)", nil},
		{"a int", "a decimal(8,2)", "a int", "widen a decimal(12,2)", nil},
		{"a decimal(10,2)", "a decimal(10,4)", "a decimal(10,2)", "widen a decimal(12,4)", nil},
		{"a varchar(5)", "a text", "a varchar(5)", "widen a text", nil},
		{"a float", "a double", "a float", "widen a double", nil},
		{"a time(0)", "a time(3)", "a time(0)", "widen a time(3)", nil},
		{"a int!", "a int", "a int!", "null a", nil},
		{"a int", "a int!", "a int", "", nil},
		{"a int", "a double", "a int", "retype a double by hand", nil},
		{"a text", "a int", "a text", "retype a int by hand", nil},
		{"a text", "a int", "a text", "", with{later}},
		{"a text", "a int", "a int", "", nil},
		{"a int", "a text", "a smallint", "retype a text by hand", with{users}},
		{"a datetime(0)", "a timestamp(0)", "a datetime(0)", "retype a timestamp(0) by hand", nil},
		{"a int", "", "a int", "", nil},
		{"a int!", "", "a int!", "null a", nil},
		{"a int", "", "a int", "drop a", with{applies}},
		{"a int", "", "", "", with{applies}},
		{"a int", "", "a int", "", with{applies, met}},
		{"", "a int", "a int", "rename a", with{returned}},
		{"", "a int", "a int; old int", "", with{returned}},
		{"", "a int", "a int", "", with{returned, met}},
		{"b int", "b int", "a int", "rename a by hand", with{renamed}},
		{"b int", "b int", "a int", "rename a by hand", with{renamed, met}},
		{"b int", "b int", "a int; b int", "none by hand", with{renamed}},
		{"b int", "b int", "a int; b int", "", with{renamed, met}},
		{"b int", "b bigint", "b int", "widen b bigint", with{renamed}},
		{"a int", "a int", "a int", "key by hand", with{rekeyed}},
	} {
		key := []string{"id"}
		plan := &Plan{Was: Shape{columnsOf(t, c.was), key}, Now: Shape{columnsOf(t, c.now), key}, MayAdd: true, MayAlter: true, Types: Plain{}}
		table := &connectors.Table{Columns: columnsOf(t, c.target), Key: []int{0}, Owned: true}
		for _, change := range c.with {
			change(plan, table)
		}
		step, got := plan.Removal(table), ""
		if step == nil {
			var err error
			if step, err = plan.Growth(t.Context(), table); err != nil {
				t.Fatal(err)
			}
		}
		if step != nil {
			kind := []string{"none", "add", "widen", "retype", "null", "drop", "rename", "key"}[step.Kind]
			got = strings.Join(strings.Fields(fmt.Sprintln(kind, step.Column, step.As.Name, map[bool]string{true: "by hand"}[step.ByHand])), " ")
		}
		if got != c.want {
			t.Errorf("%q to %q at a target with %q: got %q, want %q", c.was, c.now, c.target, got, c.want)
		}
	}
}
