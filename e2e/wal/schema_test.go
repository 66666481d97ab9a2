package wal_test

import (
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

// step is statements, parted by ";;", that run while the hub is down, and the events that it then gives, parted by "|".
type step struct{ statements, events string }

func (r *rig) replay(steps ...step) {
	r.Helper()
	for _, s := range steps {
		r.Log(s.statements)
		r.offline(strings.Split(s.statements, ";;")...)
		r.expect(strings.FieldsFunc(s.events, func(c rune) bool { return c == '|' })...)
	}
}

func TestColumnChanges(t *testing.T) {
	newRig(t, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (0)").begin().replay(
		step{"ALTER TABLE t ADD c int DEFAULT 1;; ALTER TABLE t ALTER c DROP DEFAULT", "shape t(id integer!, c integer)[id]|rewritten t"},
		step{"VACUUM FULL t;; CLUSTER t USING t_pkey", ""},
		step{"ALTER TABLE t DROP c, ADD a varchar(5)", "shape t(id integer!, a character varying(5))[id]"},
		step{"ALTER TABLE t ALTER a TYPE varchar(9);; VACUUM FULL t", "shape t(id integer!, a character varying(9))[id]"},
		step{"ALTER TABLE t ALTER a TYPE text;; CREATE INDEX ON t (a);; ALTER TABLE t ALTER a SET DEFAULT 'x'", "shape t(id integer!, a text)[id]"},
		step{"ALTER TABLE t ALTER a TYPE text USING 'y'", "rewritten t"},
		step{"ALTER TABLE t DROP a;; ALTER TABLE t ADD a text", "rewritten t"},
		step{"ALTER TABLE t RENAME a TO b", "shape t(id integer!, b text)[id]|rewritten t"},
		step{"ALTER TABLE t DROP b", "shape t(id integer!)[id]"},
		step{"ALTER TABLE t ADD d int DEFAULT 1;; VACUUM FULL t", "shape t(id integer!, d integer)[id]|rewritten t"},
		step{"ALTER TABLE t DROP d, ADD e serial", "shape t(id integer!, e integer!)[id]|rewritten t"},
		step{"ALTER TABLE t ALTER id TYPE int USING id + 1", "replaced t"},
		step{"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (e, id)", "shape t(id integer!, e integer!)[e id]|replaced t"},
		step{"ALTER TABLE t ADD g int GENERATED ALWAYS AS (id) STORED", ""},
		step{"ALTER TABLE t ALTER g DROP EXPRESSION", "shape t(id integer!, e integer!, g integer)[e id]|rewritten t"},
		step{"TRUNCATE t", "truncate t"},
	)
}

func TestOldRowsKeepTheirShapes(t *testing.T) {
	newRig(t, "CREATE TABLE t (id int PRIMARY KEY, a bool NOT NULL)").begin().replay(
		step{"INSERT INTO t VALUES (1, true);; ALTER TABLE t ALTER a DROP NOT NULL;; INSERT INTO t VALUES (2, NULL)",
			"t >{id:1,a:true}|shape t(id integer!, a boolean)[id]|t >{id:2,a:null}"},
		step{"INSERT INTO t VALUES (3, false); ALTER TABLE t ADD b bytea; INSERT INTO t VALUES (4, true, 'x');; ALTER TABLE t DROP a, DROP b",
			"t >{id:3,a:false}|shape t(id integer!, a boolean, b bytea)[id]|t >{id:4,a:true,b:eA==}|shape t(id integer!)[id]"},
		step{"CREATE DOMAIN flag AS bool; CREATE TYPE e AS ENUM ('x'); ALTER TABLE t ADD f flag, ADD g e[];; INSERT INTO t VALUES (5, true, '{x}');; DROP TYPE flag, e CASCADE",
			"shape t(id integer!, f boolean, g text[])[id]|t >{id:5,f:true,g:[x]}|shape t(id integer!)[id]"},
	)
}

func TestLabelsAndFields(t *testing.T) {
	newRig(t, "CREATE TYPE e AS ENUM ('a'); CREATE TYPE pair AS (x e); CREATE TABLE t (id int PRIMARY KEY, v e[]); CREATE TABLE u (id int PRIMARY KEY, p pair)").begin().replay(
		step{"ALTER TYPE e ADD VALUE 'b';; INSERT INTO t VALUES (1, '{a,b}')", "shape t(id integer!, v e[] a b)[id]|t >{id:1,v:[a,b]}"},
		step{"INSERT INTO t VALUES (2, '{a}');; ALTER TYPE e RENAME VALUE 'a' TO 'c';; INSERT INTO t VALUES (3, '{c}')",
			"t >{id:2,v:[a]}|shape t(id integer!, v e[] a b c)[id]|t >{id:3,v:[c]}|shape t(id integer!, v e[] c b)[id]|rewritten t|rewritten u"},
		step{"ALTER TYPE pair ADD ATTRIBUTE y int", "rewritten u"},
	)
}

func TestTablesComeAndGo(t *testing.T) {
	r := newRig(t, "CREATE TABLE t1 (id int PRIMARY KEY)", "CREATE TABLE other (n int)")
	r.env.Patterns = []string{"t*"}
	r.begin().replay(
		step{"CREATE TABLE t2 (id int PRIMARY KEY); INSERT INTO t2 VALUES (1)", "new t2(id integer!)[id]"},
		step{"INSERT INTO t2 VALUES (2);; DROP TABLE t2;; CREATE TABLE t2 (n int PRIMARY KEY)", "t2 >{id:2}|drop t2|new t2(n integer!)[n]|replaced t2"},
		step{"INSERT INTO t2 VALUES (3);; ALTER TABLE t2 RENAME TO t3;; DELETE FROM t3", "t2 >{n:3}|rename t2 t3|new t3(n integer!)[n]|t3 {n:3}>"},
		step{"ALTER TABLE t3 RENAME TO x; ALTER TABLE t1 RENAME TO t3; ALTER TABLE x RENAME TO t1",
			"rename t1 t3|rename t3 t1|new t1(n integer!)[n]|replaced t1|new t3(id integer!)[id]|replaced t3"},
		step{"ALTER TABLE t3 RENAME TO away;; INSERT INTO away VALUES (1)", "rename t3 away"},
	)
	harness.Equal(t, "published", r.published(), "t1")
}

func TestAChangeIsGivenThoughNoRowFollows(t *testing.T) {
	r := newRig(t, plainTable, "CREATE TABLE locked (id int PRIMARY KEY)").begin()
	r.hold("LOCK locked")
	r.exec("ALTER TABLE t DROP note", "CREATE TABLE u (id int PRIMARY KEY)")
	harness.Eventually(t, func() error { return harness.Differ("tables", len(r.Known()), 3) })
	r.expect("shape t(id integer!)[id]", "new u(id integer!)[id]")
}

func TestANamedTableIsFoundAsAScanFindsIt(t *testing.T) {
	r := newRig(t, plainTable, "CREATE SCHEMA s; CREATE TABLE s.t (n int)")
	r.settings.Table = "T"
	r.begin().exec("INSERT INTO t VALUES (1); INSERT INTO s.t VALUES (2)")
	r.expect("t >{id:1,note:null}")
	r.exec("CREATE TABLE heir () INHERITS (t)")
	harness.Contains(t, r.failure().Error(), "tables that inherit from it")
}

func TestPartitionsAreOneTable(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF t FOR VALUES IN (0, 1)", "INSERT INTO t VALUES (0, 0)").begin()
	const attach = "; ALTER TABLE t ATTACH PARTITION "
	r.replay(
		step{"CREATE TABLE p2 PARTITION OF t FOR VALUES IN (2);; INSERT INTO t VALUES (1, 1);; UPDATE t SET id = 2 WHERE id = 1", "t >{id:1,n:1}|t {id:1}>|t >{id:2,n:1}"},
		step{"CREATE TABLE p3 (n int, id int NOT NULL); INSERT INTO p3 VALUES (0, 3)" + attach + "p3 FOR VALUES IN (3)", "rewritten t"},
	)
	r.exec("UPDATE p3 SET n = 7")
	r.expect("t {id:3}>{id:3,n:7}")
	r.replay(
		step{"CREATE TABLE p4 (LIKE t)" + attach + "p4 FOR VALUES IN (4)", ""},
		step{"VACUUM FULL p1", ""},
		step{"TRUNCATE p2", "replaced t"},
		step{"ALTER TABLE t REPLICA IDENTITY FULL;; DELETE FROM p3", "t {id:3}>"},
		step{"ALTER TABLE t ADD c int DEFAULT 1", "shape t(id integer!, n integer, c integer)[id]|rewritten t"},
		step{"DROP TABLE p3", "replaced t"},
		step{"ALTER TABLE t DETACH PARTITION p1", "new p1(id integer!, n integer, c integer)[id]|replaced t"},
	)
}

func TestAPartitionThatNoPollHasSeenMayLoseRows(t *testing.T) {
	newRig(t, "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id)").begin().replay(
		step{"CREATE TABLE p1 PARTITION OF t FOR VALUES IN (1);; INSERT INTO t VALUES (1);; DROP TABLE p1", "t >{id:1}|replaced t"},
		step{"CREATE TABLE p2 PARTITION OF t FOR VALUES IN (2);; INSERT INTO t VALUES (2);; TRUNCATE p2", "t >{id:2}|replaced t"},
		step{"CREATE TABLE p3 PARTITION OF t FOR VALUES IN (3);; INSERT INTO t VALUES (3)", "t >{id:3}"},
		step{"CREATE TABLE p4 (LIKE t); INSERT INTO p4 VALUES (4); ALTER TABLE t ATTACH PARTITION p4 DEFAULT;; INSERT INTO t VALUES (5)", "t >{id:5}|rewritten t"},
	)
}

func TestANewTableWaitsForTransactionsFromBeforeItWasPublished(t *testing.T) {
	r := newRig(t, plainTable).begin()
	r.stop()
	r.exec("CREATE TABLE u (id int PRIMARY KEY)")
	open := r.hold("INSERT INTO u VALUES (1)")
	r.follow()
	end := r.end()
	harness.Eventually(t, func() error { return harness.Differ("published", r.published(), "t u") })
	r.exec("ALTER TABLE t DROP note") // it shows that a later poll has been given
	harness.Eventually(t, func() error { return harness.Differ("columns", len(r.Known()[r.db.Name+".public.t"].Columns), 1) })
	harness.Equal(t, "tables", len(r.Known()), 1)
	harness.Equal(t, "passed", r.log.Passed(r.position(), end), false)
	_, err := open.Exec("INSERT INTO u VALUES (3)") // after this, older servers go on taking u for unpublished
	harness.Must(t, err)
	harness.Must(t, open.Commit())
	r.expect("shape t(id integer!)[id]", "new u(id integer!)[id]")
	r.exec("INSERT INTO u VALUES (2)")
	r.expect("u >{id:2}")
}

func TestTheApplicationsWritesNeverFail(t *testing.T) {
	r := newRig(t, plainTable, "INSERT INTO t VALUES (1)").begin()
	r.exec("CREATE TABLE k (n int); INSERT INTO k VALUES (1)")
	err := r.failure()
	harness.Equal(t, "blocks", connectors.IsTargetFault(err), true)
	harness.Contains(t, err.Error(), "public.k has no key", "ADD PRIMARY KEY")
	r.exec("UPDATE k SET n = 2", "ALTER TABLE k ADD PRIMARY KEY (n)")
	r.follow()
	r.expect("new k(n integer!)[n]")

	r.exec("ALTER TABLE t REPLICA IDENTITY NOTHING")
	harness.Contains(t, r.failure().Error(), `ALTER TABLE "public"."t" REPLICA IDENTITY DEFAULT`)
	r.exec("UPDATE t SET note = 'missed'")

	// While it is blocked, the check lets Follow run for long enough to unpublish.
	r.exec("ALTER TABLE k DROP CONSTRAINT k_pkey")
	harness.Equal(t, "faults", len(r.faults()), 0)
	r.follow()
	harness.Equal(t, "blocks", connectors.IsTargetFault(r.failure()), true)
	harness.Equal(t, "faults", len(r.faults()), 2)
	r.exec("DELETE FROM k", "ALTER TABLE k ADD PRIMARY KEY (n)", "ALTER TABLE t REPLICA IDENTITY DEFAULT")
	r.follow()
	r.expect("replaced k", "replaced t")
}

func TestKeylessTablesThatAreOnlyCopiedAreNotPublished(t *testing.T) {
	r := newRig(t, plainTable, "CREATE TABLE k (n int); INSERT INTO k VALUES (1)")
	r.settings.Keyless = "copy"
	r.begin().replay(
		step{"UPDATE k SET n = 2", ""},
		step{"ALTER TABLE t DROP CONSTRAINT t_pkey", "shape t(id integer!, note text)[]|replaced t|unfollowed t"},
		step{"INSERT INTO t VALUES (1); DELETE FROM t", ""},
	)
}
