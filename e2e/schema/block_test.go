package schema_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/mysql"
	"github.com/sinkhub/sinkhub/connectors/postgres"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/standin/tablestore"
	"github.com/sinkhub/sinkhub/e2e/targets"
)

// Each statement that a block offers is run as it is printed.
func TestWhatCannotBeFollowedBlocksUntilTheTargetFits(t *testing.T) {
	each(t, func(tr *trial) {
		tr.after("CREATE TABLE t (id int PRIMARY KEY, a int, kind int, z int); INSERT INTO t VALUES (1, 1, 1, 1)")
		tr.source("INSERT INTO t VALUES (2, 2, 2, 2); ALTER TABLE t RENAME COLUMN a TO b; INSERT INTO t VALUES (3, 3, 3, 3)")
		statement := tr.blocks(`renamed the column "a" to "b"`, "renames: keep", "`sinkhub recopy shop "+tr.From.Name+".")
		tr.holds("SELECT id, a FROM t ORDER BY id", "1|1;2|2")
		tr.target(statement)
		tr.run()

		tr.source("ALTER TABLE t MODIFY kind varchar(9); INSERT INTO t VALUES (4, 4, 'four', 4)")
		tr.target(tr.blocks(`changed the column "kind" from int`))
		tr.run()
		tr.equal("SELECT * FROM t ORDER BY id")

		tr.source("INSERT INTO t VALUES (5, 5, 'five', 5); ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (6, 6, 'six', 6)")
		tr.target(tr.blocks("renamed the table"))
		tr.run()
		tr.equal("SELECT * FROM u ORDER BY id")
	}, "maria to postgres", "postgres to maria", "postgres to sqlite")
}

func TestAChangedKeyBlocks(t *testing.T) {
	each(t, func(tr *trial) {
		tr.after("CREATE TABLE t (id int PRIMARY KEY, part int NOT NULL); INSERT INTO t VALUES (1, 1)")
		tr.source("ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (id, part); INSERT INTO t VALUES (1, 2)")
		tr.target(tr.blocks("changed the key from (id) to (id, part)"))
		tr.run()
		tr.equal("SELECT * FROM t ORDER BY part")
	}, "maria to postgres", "maria to maria")
}

func TestADroppedPartitionEmptiesNothingUnasked(t *testing.T) {
	for policy, want := range map[string]string{"skip": "1;11;12", "apply": "11;12"} {
		t.Run(policy, func(t *testing.T) {
			tr := newTrial(t, "maria to postgres")
			tr.after(`CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION old VALUES LESS THAN (10), PARTITION new VALUES LESS THAN (20));
				INSERT INTO t VALUES (1), (11)`)
			tr.source("ALTER TABLE t DROP PARTITION old; INSERT INTO t VALUES (12)")
			tr.blocks("may have removed rows", "truncates: apply")
			tr.holds("SELECT id FROM t ORDER BY id", "1;11")
			tr.Source += ", truncates: " + policy
			tr.run()
			tr.holds("SELECT id FROM t ORDER BY id", want)
		})
	}
}

func TestAWiderKeyIsFollowed(t *testing.T) {
	each(t, func(tr *trial) {
		tr.after("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
		tr.after("ALTER TABLE t MODIFY id bigint; INSERT INTO t VALUES (9000000000)")
		tr.equal("SELECT id FROM t ORDER BY id")
	}, "maria to postgres", "postgres to maria")
}

func TestRenamesKeep(t *testing.T) {
	tr := newTrial(t, "maria to postgres")
	tr.Source += ", renames: keep, dropped_columns: apply"
	tr.after("CREATE TABLE t (id int PRIMARY KEY, a int NOT NULL); INSERT INTO t VALUES (1, 1)")
	tr.after("ALTER TABLE t RENAME COLUMN a TO b; INSERT INTO t VALUES (2, 2); RENAME TABLE t TO u")
	tr.holds("SELECT id, coalesce(a, 0), coalesce(b, 0) FROM t ORDER BY id", "1|1|0;2|0|2")
	tr.equal("SELECT * FROM u ORDER BY id")
}

func TestAUsersTableIsNotAlteredUnasked(t *testing.T) {
	each(t, func(tr *trial) {
		tr.target("CREATE TABLE t (id int PRIMARY KEY, n int4, tight smallint, gone int NOT NULL)")
		tr.after("CREATE TABLE t (id int PRIMARY KEY, n int, tight int, gone int NOT NULL); INSERT INTO t VALUES (1, 1, 1, 1)")
		tr.source(`ALTER TABLE t MODIFY tight bigint; ALTER TABLE t ADD COLUMN s text; INSERT INTO t VALUES (2, 2, 2, 2, 's');
			ALTER TABLE t MODIFY n bigint; INSERT INTO t VALUES (3, 9000000000, 3, 3, 's'); ALTER TABLE t DROP COLUMN gone; INSERT INTO t VALUES (4, 4, 4, 's')`)
		for _, words := range []string{`added the column "s"`, `changed the column "n"`, `dropped the column "gone"`} {
			tr.target(tr.blocks(words, "unknown_fields: add"))
		}
		tr.Sink = "unknown_fields: add"
		tr.after("ALTER TABLE t MODIFY id bigint NOT NULL; INSERT INTO t VALUES (9000000000, 5, 5, 's')")
		tr.equal("SELECT id, n, tight, s FROM t ORDER BY id")
	}, "maria to postgres", "maria to sqlite", "maria to maria")
}

func TestARefusedStatementBlocksWithItsCause(t *testing.T) {
	tr := newTrial(t, "maria to postgres")
	tr.after("CREATE TABLE t (id int PRIMARY KEY, n int)")
	tr.target("CREATE VIEW v AS SELECT n FROM t")
	tr.source("ALTER TABLE t MODIFY n bigint; INSERT INTO t VALUES (1, 9000000000)")
	tr.blocks("could not follow", "used by a view", `ALTER COLUMN "n" TYPE bigint`)
	tr.target("DROP VIEW v")
	tr.run()
	tr.equal("SELECT * FROM t")
}

func TestANewCopyGetsATableThatFits(t *testing.T) {
	tr := newTrial(t, "maria to postgres")
	tr.target("CREATE TABLE mine (id int PRIMARY KEY, a int)")
	tr.source("CREATE TABLE t (id int PRIMARY KEY, a int); CREATE TABLE mine LIKE t; INSERT INTO t VALUES (1, 1); INSERT INTO mine VALUES (1, 1)")
	hub := tr.Serve(nil, tr.define())
	tr.AwaitEqual("SELECT * FROM t", "SELECT * FROM mine")
	hub.Await("shop", "past its first copy", func(s harness.Status) bool { return s.State == "idle" })
	blockedBy := func(words string) {
		hub.Await("shop", "blocked by "+words, func(s harness.Status) bool { return strings.Contains(s.Cause, words) })
	}
	recopy := func(table string) { hub.Sinkhub("recopy", "shop", tr.From.Name+"."+table, "--yes").Exits(0) }

	tr.source("ALTER TABLE t CHANGE a b text; INSERT INTO t VALUES (2, 'two')")
	blockedBy("renamed the column")
	recopy("t")
	tr.AwaitEqual("SELECT * FROM t ORDER BY id")

	tr.source("ALTER TABLE mine RENAME COLUMN a TO b; INSERT INTO mine VALUES (2, 2)")
	blockedBy("renamed the column")
	recopy("mine")
	blockedBy("has not been emptied")
	tr.holds("SELECT * FROM mine", "1|1")
	tr.target("ALTER TABLE mine RENAME COLUMN a TO b")
	tr.AwaitEqual("SELECT * FROM mine ORDER BY id")
}

func TestACopyDoesNotMergeRowsUnderAFormerKey(t *testing.T) {
	tr := newTrial(t, "postgres to maria")
	tr.target("CREATE TABLE t (id int PRIMARY KEY, part int) COMMENT 'created by sinkhub'")
	tr.source("CREATE TABLE t (id int, part int, PRIMARY KEY (id, part)); INSERT INTO t VALUES (1, 1), (1, 2)")
	tr.blocks("different rows could become one")
}

func TestRowsThatAreKeptByKeyBlockAtARename(t *testing.T) {
	tr, server := newTrial(t, "maria to tablestore"), tablestore.Start(t)
	tr.sink = targets.TablestoreSettings(server.Addr) + ", create: true, key: [id], columns: {id: bigint}"
	tr.after("CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 1, 1)")
	tr.source("ALTER TABLE t DROP b, ADD c int; INSERT INTO t VALUES (2, 2, 2); ALTER TABLE t RENAME COLUMN a TO d; INSERT INTO t VALUES (3, 3, 3)")
	tr.blocks("stored rows have the former name", "sinkhub recopy")
	harness.Equal(t, "rows", len(server.Rows(targets.TablestoreTable)), 2)
	tr.Source += ", renames: keep"
	tr.run()
	harness.Equal(t, "the last row's d", server.Rows(targets.TablestoreTable)[2]["d"].String(), "3")
}

func TestAFormerOwnerAltersNothing(t *testing.T) {
	each(t, func(tr *trial) {
		tr.target("CREATE TABLE t (id int PRIMARY KEY, a int)")
		var settings connectors.SinkSettings = &mysql.Settings{URL: tr.To.URL}
		if tr.To.Server.Scheme == "postgres" {
			settings = &postgres.Settings{URL: tr.To.URL}
		}
		sink, err := settings.Open(connectors.Env{})
		harness.Must(tr, err)
		defer sink.Close()
		lost := errors.New("the lease is lost")
		err = sink.(connectors.Alterer).Alter(tr.Context(), &connectors.Table{Name: "t"}, &connectors.Alteration{Kind: connectors.DropColumn, Column: "a"},
			&connectors.Lease{Ask: func(context.Context) error { return lost }})
		harness.Equal(tr, "refused for the lease", errors.Is(err, lost), true)
		tr.columns("t", "id a")
	}, "maria to postgres", "maria to maria")
}
