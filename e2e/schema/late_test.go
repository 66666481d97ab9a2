package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

const (
	first = "CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL, gone int NOT NULL, w int, tight int, z int); INSERT INTO t VALUES (1, 1, 1, 1, 1, 1), (2, 2, 2, 2, 2, 2)"
	// A row that is deleted and inserted again loses whatever its older change does not give it.
	history = `DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, 10, 10, 10, NULL, 10); UPDATE t SET tight = 10 WHERE id = 1;
		INSERT INTO t VALUES (3, 3, 3, 3, 3, 3); DELETE FROM t WHERE id = 3;
		ALTER TABLE t RENAME COLUMN a TO b; UPDATE t SET z = 20 WHERE id = 2;
		ALTER TABLE t DROP COLUMN gone; UPDATE t SET z = 21 WHERE id = 2;
		ALTER TABLE t MODIFY w bigint; ALTER TABLE t ADD COLUMN must int NOT NULL DEFAULT 7; INSERT INTO t VALUES (4, 4, 9000000000, 4, 4, 4)`
	final = "SELECT id, b, w, tight, z, must FROM t ORDER BY id"
)

func settled(hub *harness.Hub) harness.Status {
	return hub.Await("shop", "caught up", func(s harness.Status) bool { return s.State != "blocked" && s.State != "copying" && s.Lag == 0 })
}

func TestACopyInANewerShape(t *testing.T) {
	each(t, func(tr *trial) {
		tr.source(first)
		url := tr.To.URL
		tr.To.URL = strings.Replace(url, tr.To.Name, "missing", 1)
		hub := tr.Serve(nil, tr.define())
		before := hub.Await("shop", "capturing", func(s harness.Status) bool { return s.Lag > 1 })
		tr.source(history)
		hub.Await("shop", "at the last row", func(s harness.Status) bool { return s.Lag >= before.Lag+11 })
		hub.Kill()
		tr.To.URL = url
		tr.define()
		hub.Start()
		tr.source("INSERT INTO t VALUES (5, 5, 5, 5, 5, 5)")
		tr.AwaitEqual(final)
		harness.Equal(tr, "dead letters", settled(hub).Dead, 0)
		tr.equal(final)
		tr.columns("t", "id b w tight z must")
	}, "maria to postgres", "postgres to maria")
}

func TestARewindMeetsEveryChangeAgain(t *testing.T) {
	each(t, func(tr *trial) {
		tr.source(first)
		hub := tr.Serve(nil, tr.define())
		tr.AwaitEqual("SELECT * FROM t ORDER BY id")
		tr.source(history + "; ALTER TABLE t ADD COLUMN gone int; UPDATE t SET gone = 44 WHERE id = 4; ALTER TABLE t ADD COLUMN a int; UPDATE t SET a = 45 WHERE id = 4")
		tr.target(offered.FindStringSubmatch(hub.AwaitBlocked("shop").Cause)[1])
		all := strings.Replace(final, "must", "must, gone, a", 1)
		tr.AwaitEqual(all)
		settled(hub)
		tr.target("UPDATE t SET z = 0")
		hub.Sinkhub("rewind", "shop", "--to", "earliest", "--yes").Exits(0)
		tr.source("INSERT INTO t (id, b) VALUES (5, 5)")
		tr.AwaitEqual(all)
		harness.Equal(tr, "dead letters", settled(hub).Dead, 0)
		tr.equal(all)
		columns, _, err := harness.Query(tr.to, "SELECT * FROM t")
		harness.Must(tr, err)
		harness.Equal(tr, fmt.Sprint("the number of ", columns), len(columns), len(strings.Fields("id b gone_before_N w tight z must gone a")))
	}, "maria to postgres", "postgres to maria")
}

// Small batches of a backlog are converted side by side, each on a sink with its own description of the table.
func TestBatchesBesideAWideningAreNotRoundedOrRefused(t *testing.T) {
	tr := newTrial(t, "maria to postgres")
	tr.Sink, tr.Rest = "table: t, create: true", "batch: {interval: 50ms, size: 4KB}\n"
	tr.after("CREATE TABLE t (id int PRIMARY KEY, n int, f float)")
	insert := "INSERT INTO t SELECT seq, %s FROM seq_%d_to_%d"
	tr.after(fmt.Sprintf(insert+"; ALTER TABLE t MODIFY n bigint, MODIFY f double; "+insert, "1, 0.5", 1, 2000, "9000000000, 0.1234567890123", 2001, 4000))
	tr.holds("SELECT count(*) FROM t WHERE n = 9000000000 AND f = 0.1234567890123", "2000")
}
