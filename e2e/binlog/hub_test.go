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

func TestATargetWithTheSameForeignKeysCascadesAlike(t *testing.T) {
	on(t, "mariadb", func(f *follower) {
		const schema = pairs + "; CREATE TABLE child (id int PRIMARY KEY, t int, FOREIGN KEY (t) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE)"
		sync := harness.NewSync(f, f.db, f.db.Server.NewDatabase(f))
		sync.To.Exec(f, schema)
		f.exec(schema, "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)", "INSERT INTO child SELECT * FROM t")
		sync.Source += ", cascades: target"
		sync.Serve(nil, sync.Define())
		rows := []string{"SELECT * FROM child ORDER BY id", "SELECT * FROM t ORDER BY id"}
		sync.AwaitEqual(rows...)
		f.exec("BEGIN", "DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (1, 9)", "UPDATE t SET id = 4 WHERE id = 2", "REPLACE INTO t VALUES (3, 9)", "COMMIT")
		sync.AwaitEqual(rows...)
	})
}
