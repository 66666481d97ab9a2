package live

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestTheLogIsCapturedWhileTheTargetIsDown(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		plain(t, s.From, "t", 10)
		proxy := harness.NewProxy(t, s.To.Server.Addr)
		s.To.URL = s.To.URLVia(proxy.Addr)
		proxy.Down()
		hub := s.Serve(nil, s.Define())
		broker := harness.Connect(t, hub.Brokers[0])
		hub.AwaitBlocked("shop")
		harness.Eventually(t, func() error { return harness.Differ("begun", len(broker.Read("shop.changes")) > 0, true) })
		s.From.Exec(t, "UPDATE t SET v = 'new'")
		harness.Eventually(t, func() error { return harness.Differ("changes", capturedOnce(t, broker), 10) })
		proxy.Up()
		s.AwaitEqual("SELECT * FROM t ORDER BY id")
	})
}

func TestAFrozenOwnersLateRecordsAreVoid(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		plain(t, s.From, "t", 20)
		broker := harness.Embedded(t)
		s.Env = append(s.Env, "SINKHUB_KEY=the-nodes-share-this-key-0123456789")
		first := s.Serve(broker, s.Define())
		s.AwaitEqual("SELECT * FROM t ORDER BY id")
		s.Serve(broker)
		stop := keepWriting(t, s.From, 2*time.Millisecond, func(r *rand.Rand) string {
			return fmt.Sprintf("UPDATE t SET v = 'n%d' WHERE id = %d", r.Int64(), 1+r.IntN(20))
		})
		awaitCount(t, s.To, "t WHERE v LIKE 'n%'", 20)
		thaw := first.Freeze()
		s.From.Exec(t, "INSERT INTO t VALUES (21, 'frozen')")
		awaitCount(t, s.To, "t", 21)
		written := stop()
		s.AwaitEqual("SELECT * FROM t ORDER BY id")
		thaw()
		// What it may have had on its way to the brokers.
		for _, late := range broker.Read("shop.changes")[:10] {
			broker.Produce("shop.changes", harness.Records(string(late.Value))...)
		}
		s.From.Exec(t, "INSERT INTO t VALUES (22, 'thawed')")
		awaitCount(t, s.To, "t", 22)
		first.Await("shop", "idle", func(s harness.Status) bool { return s.State == "idle" })
		harness.Must(t, s.Differs("SELECT * FROM t ORDER BY id"))
		harness.Equal(t, "changes", capturedOnce(t, broker), written+2)
	})
}

func TestAChangeTooLargeForTheTopicIsADeadLetter(t *testing.T) {
	t.Parallel()
	s := harness.NewSync(t, servers.LoggedPostgreSQL(t), servers.LoggedPostgreSQL(t))
	s.From.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, v text)")
	s.Run(nil, s.Define())
	s.From.Exec(t, "INSERT INTO t VALUES (1, 'a'), (2, repeat('x', 34000000)), (3, repeat('y', 2000000))")
	harness.Equal(t, "summary", s.Run(nil, s.Define()).Dead, 1)
	harness.Contains(t, s.Sinkhub("dead", "show", "shop", "shop.yaml").Output(), "too-long", `{"id":2}`)
	harness.Must(t, s.Differs("SELECT id, length(v) FROM t WHERE id <> 2 ORDER BY id"))
}
