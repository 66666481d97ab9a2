package binlog_test

import (
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

func TestATargetKeepsUpThroughAKill(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs, "INSERT INTO t VALUES (1, 1), (2, 2)")
		sync := harness.NewSync(f, f.db, f.db.Server.NewDatabase(f))
		file := sync.Define()
		hub := sync.Serve(nil)
		hub.Sinkhub("apply", file).Exits(0)
		const rows = "SELECT * FROM t ORDER BY id"
		sync.AwaitEqual(rows)
		f.exec("UPDATE t SET id = 3 WHERE id = 1", "ALTER TABLE t ADD w varchar(9) CHARSET gbk DEFAULT '中'")
		hub.Kill()
		f.exec("INSERT INTO t VALUES (4, 4, '文')", "CREATE TABLE u (PRIMARY KEY (id)) SELECT * FROM t", "DELETE FROM t WHERE id = 2")
		hub.Start()
		sync.AwaitEqual(rows, "SELECT * FROM u ORDER BY id")
	})
}
