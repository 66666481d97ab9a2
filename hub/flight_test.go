package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// sharedSink is a memorySink that several writers reach, each after a delay of its own.
type sharedSink struct {
	mu             sync.Mutex
	table          memorySink
	random         *rand.Rand
	writing, most  int
	reliable, undo bool
}

func (s *sharedSink) Open(connectors.Env) (connectors.Sink, error) { return s, nil }
func (s *sharedSink) Close() error                                 { return nil }

func (s *sharedSink) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	table, err := s.table.Describe(ctx, name)
	table.Concurrent = true
	return table, err
}

func (s *sharedSink) Write(ctx context.Context, batch *connectors.Batch) error {
	s.mu.Lock()
	s.writing++
	s.most = max(s.most, s.writing)
	delay, fails := time.Duration(s.random.IntN(1500))*time.Microsecond, !s.reliable && s.random.IntN(150) == 0
	s.mu.Unlock()
	time.Sleep(delay)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writing--; fails {
		return errors.New("busy")
	}
	before := s.table.rows
	err := s.table.Write(ctx, batch)
	for id, row := range s.table.rows {
		s.undo = s.undo || row[1] < before[id][1]
	}
	return err
}

func TestBatchesSideBySideKeepEachKeysOrder(t *testing.T) {
	for round := range uint64(6) {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			t.Parallel()
			h, random := testHub(t), rand.New(rand.NewPCG(round, 1))
			var records []subscription.Record
			want, bad := map[int64][2]int64{}, int64(0)
			for n := range int64(1500) {
				id, a := random.Int64N(120), 13+random.Int64N(200)
				if records = append(records, subscription.Record{Value: fmt.Appendf(nil, `{"id":%d,"a":%d,"b":%d}`, id, a, n)}); a == 13 {
					bad++
				} else {
					want[id] = [2]int64{a, n}
				}
			}
			if err := errors.Join(h.cluster.CreateTopic("t", 1, nil), h.cluster.ProduceAll(t.Context(), "t", records)); err != nil {
				t.Fatal(err)
			}
			sink := &sharedSink{random: random, reliable: round%2 == 0, table: memorySink{rows: map[int64][2]int64{}, flaky: func() bool { return false }}}
			h.instance, h.connectors = "test", []*connector{newConnector(h, &definition.Definition{
				Name: "c", InFlight: 4, Rule: connectors.Rule{Interval: time.Second, Size: 150}, Sink: definition.Sink{Settings: sink},
				Source: definition.Source{Topic: &definition.TopicSettings{Topic: "t", Format: "json", Start: definition.Moment{Moment: subscription.Earliest}}},
			})}

			summary := h.Run(t.Context(), time.Minute)[0]
			if summary.Error != "" || summary.Totals != (Totals{Read: 1500, Delivered: 1500 - bad, Dead: bad}) || !maps.Equal(sink.table.rows, want) {
				t.Fatalf("%+v with %d bad; the rows are right: %v", summary, bad, maps.Equal(sink.table.rows, want))
			}
			// After a failure, batches that were stored and not settled are written again.
			if sink.most < 2 || sink.reliable && sink.undo {
				t.Fatalf("at most %d writes at once; an older row replaced a newer: %v", sink.most, sink.undo)
			}
		})
	}
}
