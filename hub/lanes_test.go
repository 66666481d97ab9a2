package hub

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/hub/definition"
)

// shorthand decodes "table id", "table id former-id" and "table truncate".
type shorthand struct{}

func (shorthand) Decode(record *connectors.Record) ([]format.Row, *connectors.RowError) {
	words := strings.Fields(string(record.Value))
	id := func(word string) []format.Field {
		n, _ := strconv.ParseInt(word, 10, 64)
		return []format.Field{{Name: "id", Value: connectors.IntValue(n)}}
	}
	change := &format.Change{Action: format.Insert, Source: &connectors.SourceTable{Table: words[0], Key: []string{"id"}}}
	if words[1] == "truncate" {
		change.Action = format.Truncate
		return []format.Row{{Change: change}}, nil
	} else if len(words) > 2 {
		change.Action, change.Before = format.Update, id(words[2])
	}
	return []format.Row{{Change: change, Fields: id(words[1])}}, nil
}

// journal is a sink whose tables are all alike. It notes each call, and refuses the id 13.
type journal struct {
	connectors.Table
	calls []string
	// mostCells is the size of the largest batch.
	mostCells int
}

func (j *journal) Open(connectors.Env) (connectors.Sink, error) { return j, nil }
func (j *journal) Close() error                                 { return nil }

func (j *journal) Describe(_ context.Context, name string) (*connectors.Table, error) {
	if name == "missing" {
		return nil, connectors.ErrNoTable
	}
	table := j.Table
	table.Name, table.Key = name, []int{0}
	table.Columns = append([]connectors.Column{{Name: "id", Type: connectors.Type{Kind: connectors.Int, Bits: 32}}}, j.Columns...)
	return &table, nil
}

func (j *journal) Truncate(_ context.Context, table *connectors.Table, _ *connectors.Lease) error {
	j.calls = append(j.calls, table.Name+":truncate")
	return nil
}

func (j *journal) Write(_ context.Context, batch *connectors.Batch) error {
	var ids []string
	for _, row := range batch.Rows {
		if row.Cells[0].Int == 13 {
			return connectors.Refuse(connectors.Refused, "unlucky")
		}
		ids = append(ids, []string{"", "-", ">"}[row.Op]+row.Cells[0].String())
	}
	j.calls = append(j.calls, batch.Table.Name+":"+strings.Join(ids, ","))
	j.mostCells = max(j.mostCells, len(batch.Rows)*len(batch.Table.Columns))
	return nil
}

func routedFlush(t *testing.T, h *Hub, sink *journal, values ...string) *flush {
	t.Helper()
	d := &definition.Definition{Name: "c", Rule: connectors.StoreRule, Sink: definition.Sink{Settings: sink, Target: "{table}"}}
	d.Source.Mapping.Truncates = "apply"
	to, err := h.openTarget(d)
	if err != nil {
		t.Fatal(err)
	}
	to.decoder = shorthand{}
	f := newFlush(newConnector(h, d), to, nil)
	for i, value := range values {
		f.records = append(f.records, connectors.Record{Stream: &connectors.Stream{Name: "t"}, Offset: int64(i), Value: []byte(value)})
	}
	return f
}

func TestTheOrderOfWritesToManyTables(t *testing.T) {
	h := testHub(t)
	for _, c := range []struct {
		name          string
		table         connectors.Table
		records, want string
	}{
		{"gathered", connectors.Table{}, "a 1;b 1;a 2;b 2", "a:1,2 b:1,2"},
		{"linked", connectors.Table{Linked: true}, "a 1;b 1;b 2;a 2", "a:1 b:1,2 a:2"},
		{"around a truncate", connectors.Table{}, "a 1;b 1;a truncate;a 2", "a:1 b:1 a:truncate a:2"},
		{"a move", connectors.Table{Moves: true}, "a 1;a 2 1;a 2 2", "a:1,>2,2"},
		{"a split move", connectors.Table{Moves: true, SplitsMoves: true}, "a 1;a 2 1;a 1", "a:1,-1,2,1"},
		{"a folded move", connectors.Table{Moves: true, SplitsMoves: true, Foldable: true}, "a 1;a 2 1;a 3 2", "a:-1,-2,3"},
		{"a refused split move", connectors.Table{Moves: true, SplitsMoves: true}, "a 1;a 13 1;a 2", "a:1 a:2"},
		{"a move in two steps", connectors.Table{}, "a 1;a 2 1;a 1", "a:1,2 a:-1,1"},
		{"a refused move", connectors.Table{}, "a 1;a 13 1;a 2", "a:1 a:2"},
		{"a logged move", connectors.Table{Logs: true}, "a 1;a 2 1", "a:1,2,-1"},
	} {
		sink := &journal{Table: c.table}
		err := routedFlush(t, h, sink, strings.Split(c.records, ";")...).write(t.Context())
		if got := strings.Join(sink.calls, " "); err != nil || got != c.want {
			t.Errorf("%s: wrote %q (%v), want %q", c.name, got, err, c.want)
		}
	}
}

func TestATruncateIsNotRepeatedOverTheRowsThatFollowedIt(t *testing.T) {
	sink := &journal{}
	f := routedFlush(t, testHub(t), sink, "a truncate", "a 1", "a 13", "a 13")
	f.connector.definition.MaxDeadInARow = 2
	for range 3 {
		if err := f.attempt(t.Context(), func([]connectors.Record, Totals) {}); err == nil {
			t.Fatal("the streak did not block")
		}
	}
	if want := []string{"a:truncate", "a:1"}; !slices.Equal(sink.calls, want) || len(f.records) != 2 {
		t.Errorf("calls %v with %d records left, want %v", sink.calls, len(f.records), want)
	}
}

func TestATruncateThatCouldRemoveOtherRowsBlocks(t *testing.T) {
	h := testHub(t)
	for words, change := range map[string]func(*flush, *journal){
		"other partitions":   func(f *flush, _ *journal) { f.partitions = 2 },
		"other tables' rows": func(f *flush, _ *journal) { f.target.definition.Source.Mapping.MergeTables = true },
		"cannot follow":      func(_ *flush, j *journal) { j.Logs = true },
	} {
		sink := &journal{}
		f := routedFlush(t, h, sink, "a 1", "missing truncate", "a truncate", "a 2")
		change(f, sink)
		if err := f.write(t.Context()); err == nil || !strings.Contains(err.Error(), words) || !slices.Equal(sink.calls, []string{"a:1"}) {
			t.Errorf("%s: %v after %v", words, err, sink.calls)
		}
	}
}

func TestAWideTablesCellsStayWithinABound(t *testing.T) {
	sink := &journal{}
	for i := range 1000 {
		sink.Columns = append(sink.Columns, connectors.Column{Name: fmt.Sprint("c", i), Type: connectors.Type{Kind: connectors.Text}})
	}
	// These 40 KB of records are some 300 MB of cells.
	f := routedFlush(t, testHub(t), sink, slices.Repeat([]string{"a 1"}, 10_000)...)
	err := f.write(t.Context())
	if held := connectors.Size(sink.mostCells) * connectors.Size(unsafe.Sizeof(connectors.Value{})); err != nil || held > 33*connectors.MB {
		t.Errorf("a batch held %s of cells (%v)", held, err)
	}
	if i := slices.IndexFunc(f.outcomes, func(o outcome) bool { return o.fate != stored }); i >= 0 || len(f.outcomes) != 10_000 {
		t.Errorf("row %d of %d is not stored", i, len(f.outcomes))
	}
}

func TestAPreviewCallsNothingThatWrites(t *testing.T) {
	sink, report := &journal{}, &Report{}
	f := routedFlush(t, testHub(t), sink, "a 1", "a truncate", "a 9999999999", "b 2 1")
	f.target.sink = &rehearsal{Sink: sink, definition: f.target.definition}
	preview(t.Context(), f.target, f.records, report)
	var got []string
	for _, finding := range report.Findings {
		got = append(got, fmt.Sprintf("%.40s", finding.Text))
	}
	want := []string{
		"sink: a will be emptied", `row: a {"id":1}`, `row: b {"id":2}`, `row: b delete {"id":1}`,
		"refused: t partition 0 offset 2: column ", "preview of 4 records: 2 rows would be st",
	}
	if !slices.Equal(got, want) || sink.calls != nil {
		t.Errorf("found %q after %v, want %q", got, sink.calls, want)
	}
}
