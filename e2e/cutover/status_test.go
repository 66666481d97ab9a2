package cutover_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/hub"
)

func TestALagOfZeroMeansThatTheTargetHasIt(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]func(servers.T) *servers.Database{"PostgreSQL": servers.LoggedPostgreSQL, "MariaDB": servers.LoggedMariaDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &shop{Sync: harness.NewSync(t, source(t), servers.LoggedPostgreSQL(t)), t: t}
			s.source("CREATE TABLE orders (id int PRIMARY KEY, item varchar(20))", "INSERT INTO orders VALUES (1, 'tea')")
			// Another table keeps the log's end moving.
			s.Source += ", tables: [orders]"
			noise := &shop{Sync: harness.NewSync(t, source(t), nil), t: t}
			noise.source("CREATE TABLE orders (id int PRIMARY KEY, item varchar(20))")
			defer noise.keepWriting()()
			s.hub = s.Serve(nil)
			s.hub.Sinkhub("apply", s.Define()).Exits(0)
			for n := 2; n < 5; n++ {
				s.await("caught up", func(status hub.Status) bool { return status.Lag == 0 })
				harness.Must(t, s.Differs(orders))
				s.source(fmt.Sprintf("INSERT INTO orders VALUES (%d, 'rice')", n))
			}
		})
	}
}

func TestStatusGivesEachTablesDelayFromAnyNode(t *testing.T) {
	s := newShop(t)
	s.source("CREATE VIEW items AS SELECT item FROM orders")
	s.Source, s.Rest = s.Source+", tables: [orders, users, items]", "batch: {interval: 1h}\n"
	s.Env = append(s.Env, "SINKHUB_KEY=one-key-for-both-of-the-nodes-0123456789")
	proxy, broker := s.through(), harness.Embedded(t)
	s.hub = s.Serve(broker)
	nodes := []*harness.Hub{s.hub, s.Serve(broker)}
	s.hub.Sinkhub("apply", s.Define()).Exits(0)
	s.awaitIdle()
	// The second node may join only now, which flushes.
	held, err := s.To.DB.Begin()
	harness.Must(t, err)
	_, err = held.Exec("LOCK orders, users IN SHARE MODE")
	harness.Must(t, err)
	s.source("INSERT INTO orders SELECT n, 'more' FROM generate_series(10, 1009) AS n", "UPDATE users SET name = 'eve'")
	for _, s.hub = range nodes {
		status := s.await("counted", func(status hub.Status) bool { return status.Lag >= 1001 && status.Live.Uncounted == 0 })
		var tables []string
		for _, table := range status.Live.Tables {
			tables = append(tables, fmt.Sprint(strings.TrimPrefix(table.Name, s.From.Name), " ", table.Stage, " ", table.Pending, " ", table.DelaySeconds != nil))
		}
		harness.Equal(t, "tables", tables, []string{".public.orders following 1000 true", ".public.users following 1 true", ".public.items not followed 0 false"})
	}
	harness.Contains(t, s.hub.Sinkhub("status", "shop").Exits(0).Stdout, "slot sinkhub_shop_", "not captured yet", "PENDING", "1000")
	_, metrics := s.hub.Get("/metrics", "")
	harness.Contains(t, metrics, `sinkhub_live_table_pending_changes{connector="shop",table="`+s.From.Name+`.public.orders"} 1000`, `sinkhub_live_held_bytes{connector="shop"}`)

	harness.Must(t, held.Rollback())
	harness.Contains(t, s.hub.Sinkhub("pause", "shop").Exits(0).Stdout, "holds ever more of the source's log")
	proxy.Hang()
	var status hub.Status
	harness.Must(t, json.Unmarshal([]byte(s.hub.Sinkhub("status", "shop", "--json").Exits(0).Stdout), &status))
	harness.Equal(t, "a silent source", fmt.Sprint(status.Lag > 0, " ", status.Live.Logs[0].Cause), "true the source did not answer in time")
}

func TestCheckNamesEachFaultAndWritesNothing(t *testing.T) {
	s := newShop(t)
	long := strings.Repeat("x", 62)
	s.source("CREATE TABLE visits (at int)", `CREATE TABLE "Users" (id int PRIMARY KEY)`, "CREATE VIEW items AS SELECT item FROM orders",
		"CREATE TABLE "+long+"a (id int PRIMARY KEY)", "CREATE TABLE "+long+"b (id int PRIMARY KEY)")
	s.To.Exec(t, "CREATE TABLE t_orders (id int PRIMARY KEY, item text); INSERT INTO t_orders VALUES (1, 'old')")
	s.Source, s.Sink = s.Source+`, tables: ["*", items]`, `table: "t_{table}", create: true`
	printed := s.Sinkhub("check", s.Define()).Exits(1).Stdout
	harness.Contains(t, printed, "visits has no key", "\n          ALTER TABLE ", "would both go to t_users", "would cut the name",
		"t_orders has rows before the first copy", "items is copied and not followed")
	harness.Equal(t, "slots and publications", made(t, s.From), "0")
	harness.Equal(t, "the target's tables", harness.Rows(t, s.To.DB, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), [][]string{{"t_orders"}})
}
