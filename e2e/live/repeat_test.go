package live

import (
	"regexp"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

// PostgreSQL logs no large value with a change of key, and the row has moved on before the hub can look it up.
// So when those changes come a second time, the first finds no row and cannot make one.
func TestRepeatedChangesOfKeyLeaveNoDeadLetter(t *testing.T) {
	t.Parallel()
	s := harness.NewSync(t, servers.LoggedPostgreSQL(t), servers.LoggedMariaDB(t))
	s.From.Exec(t, `CREATE TABLE t (id int PRIMARY KEY, body text NOT NULL); ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
		INSERT INTO t VALUES (1, repeat('a', 3000)), (11, repeat('b', 3000))`)
	proxy := harness.NewProxy(t, s.To.Server.Addr)
	s.To.URL, s.Rest = s.To.URLVia(proxy.Addr), "batch: {interval: 1s}\n"
	hub := s.Serve(nil, s.Define())
	s.AwaitEqual("SELECT * FROM t ORDER BY id")
	hub.Await("shop", "idle", func(s harness.Status) bool { return s.State == "idle" })
	time.Sleep(2 * time.Second) // in which it stops expecting refusals from the copy

	defer proxy.DropReply(regexp.MustCompile(`(?i)commit$`).Match).End()
	s.From.Exec(t, `UPDATE t SET id = 2 WHERE id = 1; UPDATE t SET id = 3 WHERE id = 2;
		UPDATE t SET id = 12 WHERE id = 11; DELETE FROM t WHERE id = 12`)
	broker := harness.Connect(t, hub.Brokers[0])
	harness.Eventually(t, func() error { return harness.Differ("refused repeats", len(broker.DeadLetters("shop")), 2) })
	hub.Await("shop", "left with no dead letter", func(s harness.Status) bool { return s.State == "idle" && s.Dead == 0 })
	harness.Must(t, s.Differs("SELECT * FROM t ORDER BY id"))
}
