package hub

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/connectors/mapping"
	"github.com/sinkhub/sinkhub/hub/definition"
)

// rowsByTransaction is a log. Its position n is just before transaction n.
var rowsByTransaction = []int{2, 1, 0, 3, 1}

// captureAfter is what a new owner adds to a topic that holds these records.
func captureAfter(t *testing.T, topic [][]byte) [][]byte {
	d := &definition.Definition{Name: "shop"}
	s := &scribe{
		connector: &connector{definition: d, live: &live{}}, ctx: t.Context(), largest: pageSize, routes: newRoutes(d),
		mapper: mapping.New(d.Source.Mapping, d.Sink.Mapping, true), shapes: map[string]*connectors.SourceTable{},
		book: &book{tables: map[logTable]captured.Table{}, unsaved: map[logTable]bool{}, due: map[logTable]bool{}},
	}
	s.Logs, s.Next = map[string]captured.Place{"": {From: "0"}}, int64(len(topic))
	table := &connectors.SourceTable{Table: "t", Key: []string{"id"}, Columns: []connectors.Column{{Name: "id"}}}
	s.keep(table)
	for offset, value := range topic {
		s.enter(captured.ReadEntry(value, int64(offset)))
	}
	from := s.Logs[""]
	to := &receiver{scribe: s, reached: from.From, repeats: from, encoders: map[logTable]*tableEncoder{}}
	for n := int(from.From[0] - '0'); n < len(rowsByTransaction); n++ {
		err := to.Reached(connectors.Position(fmt.Sprint(n))) // as a heartbeat does, before a transaction comes again
		for i := 1; i <= rowsByTransaction[n] && err == nil; i++ {
			err = to.Take(&connectors.LogEvent{
				Kind: connectors.RowInserted, Table: table, Transaction: fmt.Sprint("tx", n), Index: int64(i), After: []connectors.Value{connectors.IntValue(1)},
			})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	start := 0
	for _, end := range s.pending.ends {
		topic, start = append(slices.Clip(topic), s.pending.text[start:end]), end
	}
	return topic
}

func TestWhereverCapturesAreCutTheTopicHasEachChangeOnce(t *testing.T) {
	want := []string{"create", "copy", "tx0/1", "tx0/2", "tx1/1", "tx3/1", "tx3/2", "tx3/3", "tx4/1"}
	for first := range len(want) + 1 {
		for second := first; second <= len(want); second++ {
			var got []string
			for offset, value := range captureAfter(t, captureAfter(t, captureAfter(t, nil)[:first])[:second]) {
				if entry := captured.ReadEntry(value, int64(offset)); entry.Op.IsRow() {
					got = append(got, fmt.Sprint(entry.Transaction, "/", entry.Index))
				} else {
					got = append(got, string(entry.Op))
				}
			}
			if !slices.Equal(got, want) {
				t.Fatalf("cut after %d and %d records, the topic has %v", first, second, got)
			}
		}
	}
}
