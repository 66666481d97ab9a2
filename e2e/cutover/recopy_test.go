package cutover_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/hub"
)

func TestRecopyMendsOnlyTheNamedTables(t *testing.T) {
	s := newShop(t).serve()
	s.AwaitEqual(users)
	s.To.Exec(t, "UPDATE orders SET item = 'wrong'; INSERT INTO orders VALUES (9, 'stray'); INSERT INTO users VALUES (9, 'stray')")

	harness.Contains(t, s.hub.Sinkhub("recopy", "shop", "order", "--yes").Exits(2).Stderr, `no table "order"; did you mean "orders"?`)
	harness.Contains(t, s.hub.Sinkhub("recopy", "shop", "ORDERS").Exits(2).Output(), "would be emptied at the target: orders\n", "--yes")

	harness.Contains(t, s.hub.Sinkhub("recopy", "shop", "public.orders", "--keep-rows", "--yes").Exits(0).Stdout, "will stay")
	s.AwaitEqual("SELECT id, item FROM orders WHERE id < 9 ORDER BY id")
	harness.Equal(t, "rows that were kept", harness.Rows(t, s.To.DB, "SELECT item FROM orders WHERE id = 9"), [][]string{{"stray"}})

	s.hub.Sinkhub("recopy", "shop", "orders", "--yes").Exits(0)
	s.AwaitEqual(orders)
	harness.Equal(t, "rows of the other table", len(harness.Rows(t, s.To.DB, users)), 2)
}

func TestRecopyRestartsALostLogForRun(t *testing.T) {
	s := newShop(t)
	file := s.Define()
	s.Run(nil, file)
	s.source("DELETE FROM orders WHERE id = 1", "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()")
	harness.Contains(t, s.Sinkhub("run", file).Exits(1).Stderr, "sinkhub recopy shop")
	harness.Contains(t, s.Sinkhub("recopy", "shop", "users", file, "--yes").Exits(2).Stderr, "name none")
	harness.Contains(t, s.Sinkhub("recopy", "shop", file, "--yes").Exits(0).Stdout, "emptied at the target: orders, users", "lost log", "when it next runs")
	s.Run(nil, file)
	harness.Must(t, s.Differs(orders))
}

func TestOnlyACopyGetsPastChangesThatRetentionTook(t *testing.T) {
	s := newShop(t)
	broker := harness.Embedded(t)
	s.hub = s.Serve(broker)
	s.hub.Sinkhub("apply", s.Define()).Exits(0)
	s.awaitIdle()
	s.hub.Sinkhub("pause", "shop").Exits(0)
	s.Rest = "batch: {interval: 1h}\n"
	s.hub.Sinkhub("apply", s.Define()).Exits(0)
	s.hub.Sinkhub("resume", "shop").Exits(0)
	s.source("DELETE FROM orders WHERE id = 1", "INSERT INTO orders VALUES (3, 'salt')")
	waiting := s.await("holding two changes", func(status hub.Status) bool { return status.Totals.InFlight == 2 })
	harness.Contains(t, s.hub.Sinkhub("rewind", "shop", "--to", "latest").Exits(2).Stdout, "never gets these changes of", "public.orders", "sinkhub recopy shop")

	s.hub.Kill()
	var upTo kadm.Offsets
	upTo.AddOffset("shop.changes", 0, waiting.Partitions[0].End, -1)
	_, err := kadm.NewClient(broker.Client()).DeleteRecords(broker.Context(), upTo)
	harness.Must(t, err)
	s.hub.Start()
	harness.Contains(t, s.hub.AwaitBlocked("shop").Cause, "retention removed", "sinkhub recopy shop")
	for _, move := range [][]string{{"skip", "shop", "--yes"}, {"rewind", "shop", "--to", "latest", "--yes"}, {"rewind", "shop", "--to", "sync-point", "--yes"}} {
		harness.Contains(t, s.hub.Sinkhub(move...).Exits(2).Stderr, "sinkhub recopy shop")
	}
	s.hub.Sinkhub("recopy", "shop", "--yes").Exits(0)
	s.awaitIdle()
}
