package mapping

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// told spells each row that a change becomes as its kind, its former values and its cells.
func told(t *testing.T, binding *Binding, in *format.Row) string {
	t.Helper()
	var (
		out Mapped
		got []string
	)
	if why := binding.Map(in, &connectors.Record{Stream: &connectors.Stream{}}, 0, &out); why != nil {
		return "!" + string(why.Cause)
	}
	for _, row := range out.Rows {
		got = append(got, fmt.Sprintf("%c%s%s", " +~-"[row.Change.Kind],
			binding.Table.AppendJSON(nil, &connectors.Row{Cells: row.Before}), binding.Table.AppendJSON(nil, &row)))
	}
	return strings.Join(got, " ")
}

func TestATableThatWantsFormerValues(t *testing.T) {
	for _, c := range []struct {
		action        format.Action
		before, after string
		whole, moves  bool
		want          string
	}{
		{format.Insert, `{}`, `{"id":1,"city":"b"}`, false, false, `+{}{"Id":1,"city":"b"}`},
		{format.Update, `{"city":"a"}`, `{"id":1,"city":"b"}`, false, false, `~{"Id":1,"city":"a"}{"Id":1,"city":"b"}`},
		{format.Update, `{}`, `{"id":1,"city":"b"}`, false, false, `~{"Id":1}{"Id":1,"city":"b"}`},
		{format.Update, `{}`, `{"id":1,"city":"b"}`, true, false, `~{"Id":1,"city":"b"}{"Id":1,"city":"b"}`},
		{format.Update, `{"id":"x","city":"a"}`, `{"id":1,"city":"b"}`, true, false, `~{"city":"a"}{"Id":1,"city":"b"}`},
		{format.Update, `{"id":1}`, `{"id":2,"city":"b"}`, true, true, `~{"Id":1,"city":"b"}{"Id":2,"city":"b"}`},
		{format.Update, `{"id":1}`, `{"id":2,"city":"b"}`, true, false, `+{}{"Id":2,"city":"b"} -{"Id":1,"city":"b"}{"Id":1}`},
		{format.Delete, `{}`, `{"id":1,"city":"b"}`, false, false, `-{"Id":1,"city":"b"}{"Id":1}`},
	} {
		in, table := updateOf(t, c.before, c.after), orders()
		in.Change.Action, in.Change.WholeBefore, table.WantsBefore, table.Moves = c.action, c.whole, true, c.moves
		if c.action == format.Delete {
			in.Op = connectors.Delete
		}
		binding, err := New(SourceSettings{}, SinkSettings{}, true).Bind(table, in.Change.Source)
		if err != nil {
			t.Fatal(err)
		}
		if got := told(t, binding, in); got != c.want {
			t.Errorf("%s of %s to %s gave %s, want %s", c.action, c.before, c.after, got, c.want)
		}
	}
}
