package schema_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
	standin "github.com/sinkhub/sinkhub/e2e/standin/maxcompute"
)

func TestColumnsAreAddedWidenedAndKept(t *testing.T) {
	each(t, func(tr *trial) {
		tr.after(`CREATE TABLE t (id int PRIMARY KEY, n smallint NOT NULL, s varchar(3), d decimal(5,2), at datetime(0), gone int NOT NULL, less varchar(9));
			INSERT INTO t VALUES (1, 1, 'abc', 1.25, '2025-01-01 00:00:00', 7, 'a')`)
		tr.after("ALTER TABLE t MODIFY id bigint NOT NULL")
		tr.after(`INSERT INTO t VALUES (2, 2, 'de', 2.25, '2025-01-01 00:00:00', 8, 'b');
			ALTER TABLE t MODIFY n bigint NULL; ALTER TABLE t MODIFY s varchar(300);
			ALTER TABLE t MODIFY d decimal(30,4); ALTER TABLE t MODIFY at datetime(6); ALTER TABLE t MODIFY less varchar(2);
			ALTER TABLE t DROP COLUMN gone;
			INSERT INTO t VALUES (9000000000, 9000000000, 'longer than it was', 12345678901234567890.1234, '2025-01-01 00:00:00.123456', 'c');
			ALTER TABLE t ADD COLUMN unused date; ALTER TABLE t ADD COLUMN extra varchar(5);
			INSERT INTO t (id, extra) VALUES (3, 'new');
			CREATE TABLE bare (id int PRIMARY KEY, v text)`)
		tr.equal("SELECT id, n, s, d, less, unused, extra FROM t ORDER BY id")
		tr.holds("SELECT id FROM t WHERE at = '2025-01-01 00:00:00.123456'", "9000000000")
		tr.holds("SELECT id, gone FROM t WHERE gone IS NOT NULL ORDER BY id", "1|7;2|8")
		tr.columns("bare", "id v")
		tr.target("UPDATE t SET less = 'as it was'")

		tr.after("ALTER TABLE t ADD COLUMN gone varchar(5); UPDATE t SET gone = 'back' WHERE id = 2")
		tr.equal("SELECT id, gone FROM t ORDER BY id")
		tr.columns("t", "id n s d at gone_before_N less unused extra gone")

		tr.source("ALTER TABLE t DROP COLUMN extra, ADD COLUMN extra varchar(5); INSERT INTO t (id, extra) VALUES (4, 'anew')")
		if tr.From.Server.Scheme == "postgres" { // whose log has no DDL to tell this from a swap
			tr.blocks(`gave the name "extra" to another column`)
			return
		}
		tr.run()
		tr.equal("SELECT id, extra FROM t ORDER BY id")
	}, "maria to postgres", "maria to maria", "postgres to maria", "postgres to postgres", "postgres to sqlite", "mysql to mysql")
}

func TestMySQLsOwnTypesAreWidened(t *testing.T) {
	tr := newTrial(t, "maria to maria")
	tr.after(`CREATE TABLE t (id varchar(5) COLLATE utf8mb4_general_ci PRIMARY KEY, e enum('a','old'), l varchar(5) CHARSET latin1, c char(3), u int NOT NULL, x text);
		INSERT INTO t VALUES ('k', 'a', 'é', 'c', 1, 'x')`)
	tr.target("ALTER TABLE t MODIFY u int NOT NULL DEFAULT 5 COMMENT 'mine'")
	tr.after(`ALTER TABLE t MODIFY id varchar(5) COLLATE utf8mb4_bin, MODIFY e enum('it''s','a'), MODIFY l varchar(5) CHARSET utf8mb4,
		MODIFY c varchar(3), MODIFY u int unsigned NOT NULL, MODIFY x mediumtext;
		INSERT INTO t VALUES ('K', 'it''s', '😀', 'c ', 4000000000, REPEAT('x', 70000))`)
	tr.equal("SELECT id, e, l, c, u, LENGTH(x) FROM t ORDER BY u")
	harness.Contains(t, spell(harness.Rows(t, tr.to, "SHOW CREATE TABLE t")), "enum('it''s','a','old')", "`u` bigint(20) NOT NULL DEFAULT 5 COMMENT 'mine'")
}

func TestPostgreSQLsOwnTypesAreWidened(t *testing.T) {
	tr := newTrial(t, "postgres to postgres")
	tr.after(`CREATE TYPE mood AS ENUM ('low', 'high'); CREATE TABLE t (id int PRIMARY KEY, m mood, a int[], u uuid, f real);
		INSERT INTO t VALUES (1, 'low', '{1}', gen_random_uuid(), 0.5)`)
	tr.after(`ALTER TYPE mood ADD VALUE 'mid' BEFORE 'high'; ALTER TABLE t MODIFY a bigint[]; ALTER TABLE t MODIFY u text; ALTER TABLE t MODIFY f float8;
		INSERT INTO t VALUES (2, 'high', '{9000000000}', 'none', 0.1234567890123), (3, 'mid', NULL, NULL, NULL)`)
	tr.equal("SELECT * FROM t ORDER BY m")
}

func TestDroppedColumnsSetting(t *testing.T) {
	each(t, func(tr *trial) {
		tr.Source += ", dropped_columns: block"
		tr.after("CREATE TABLE t (id int PRIMARY KEY, a int, b int, c int); INSERT INTO t VALUES (1, 1, 1, 1)")
		tr.source("INSERT INTO t VALUES (2, 2, 2, 2); ALTER TABLE t DROP COLUMN a; INSERT INTO t VALUES (3, 3, 3)")
		statement := tr.blocks(`dropped the column "a"`, "dropped_columns: keep")
		tr.holds("SELECT id, a FROM t ORDER BY id", "1|1;2|2")
		tr.target(statement)
		tr.run()
		tr.Source = "read: full+changes, dropped_columns: apply"
		tr.after("ALTER TABLE t DROP COLUMN b; INSERT INTO t VALUES (4, 4); ALTER TABLE t ADD COLUMN b text; INSERT INTO t VALUES (5, 5, 'x')")
		tr.equal("SELECT * FROM t ORDER BY id")
	}, "maria to postgres", "postgres to sqlite")
}

func TestTheDefinitionIsRespected(t *testing.T) {
	tr := newTrial(t, "maria to postgres")
	tr.Source += ", per_table: {t: {rename: {a: alpha}}}"
	tr.Sink = "drop: [secret, hidden], set: {copy: {from: b}}"
	tr.after("CREATE TABLE t (id int PRIMARY KEY, a int, b int, secret text); INSERT INTO t VALUES (1, 1, 1, 's')")
	tr.after("ALTER TABLE t MODIFY a bigint, MODIFY b bigint, ADD hidden int; INSERT INTO t VALUES (2, 9000000000, 9000000001, 's', 1)")
	tr.holds("SELECT * FROM t ORDER BY id", "1|1|1|1;2|9000000000|9000000001|9000000001")
	tr.source("ALTER TABLE t RENAME COLUMN secret TO private; UPDATE t SET a = 5")
	tr.blocks("leaves out only the former")
	tr.Sink = "drop: [private, hidden], set: {copy: {from: b}}"
	tr.run()
	tr.columns("t", "id alpha b copy")
}

func TestShardsChangeOneAfterAnother(t *testing.T) {
	tr := newTrial(t, "maria to postgres")
	tr.Source, tr.Sink = tr.Source+", merge_tables: true, dropped_columns: apply", "table: t, create: true"
	tr.after("CREATE TABLE s1 (id int PRIMARY KEY, a int NOT NULL, r int); CREATE TABLE s2 LIKE s1; INSERT INTO s1 VALUES (1, 1, 1); INSERT INTO s2 VALUES (2, 2, 2)")
	tr.after(`ALTER TABLE s1 DROP a; ALTER TABLE s1 ADD b int; INSERT INTO s1 VALUES (3, 3, 3); INSERT INTO s2 VALUES (4, 4, 4);
		ALTER TABLE s2 ADD b bigint; INSERT INTO s2 VALUES (5, 5, 5, 9000000000)`)
	tr.source("ALTER TABLE s1 RENAME COLUMN r TO q; INSERT INTO s1 VALUES (6, 6, 6); INSERT INTO s2 VALUES (7, 7, 7, 7); ALTER TABLE s2 RENAME COLUMN r TO q")
	tr.target(tr.blocks(`renamed the column "r" to "q"`))
	tr.run()
	tr.holds("SELECT id, coalesce(a, 0), q, coalesce(b, 0) FROM t ORDER BY id", "1|1|1|0;2|2|2|0;3|0|3|3;4|4|4|0;5|5|5|9000000000;6|0|6|6;7|7|7|7")
	tr.holds("SELECT count(*) FROM information_schema.columns WHERE table_name = 't' AND column_name = 'r'", "0")
}

func TestFilesGoOn(t *testing.T) {
	tr := newTrial(t, "maria to files")
	tr.sink = "type: file, path: out"
	tr.after("CREATE TABLE t (id int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 1, 1)")
	tr.after("ALTER TABLE t RENAME COLUMN a TO c; ALTER TABLE t DROP b; ALTER TABLE t ADD d text; INSERT INTO t VALUES (2, 2, 'x'); RENAME TABLE t TO u; INSERT INTO u VALUES (3, 3, 'y')")
	written := ""
	harness.Must(t, filepath.WalkDir(tr.Path("out"), func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var text []byte
			text, err = os.ReadFile(path)
			written += string(text)
		}
		return err
	}))
	harness.Contains(t, written, `"id":1,"a":1,"b":1`, `"id":2,"c":2,"d":"x"`, `"id":3,"c":3,"d":"y"`)
}

func TestMaxComputeFollows(t *testing.T) {
	tr, server := newTrial(t, "maria to maxcompute"), standin.Start(t)
	tr.sink = standin.Settings(server.Addr)
	tr.after("CREATE TABLE t (id int PRIMARY KEY, n int, gone int NOT NULL, r int); INSERT INTO t VALUES (1, 1, 1, 1)")
	tr.source("ALTER TABLE t MODIFY n bigint; ALTER TABLE t DROP gone; ALTER TABLE t ADD s text; ALTER TABLE t RENAME COLUMN r TO q; INSERT INTO t VALUES (2, 9000000000, 2, 'x')")
	_, _, err := server.Query(tr.blocks(`renamed the column "r" to "q"`) + ";")
	harness.Must(t, err)
	tr.run()
	_, rows, err := server.Query("SELECT id, n, coalesce(gone, 0), q, coalesce(s, '') FROM t ORDER BY id, _sequence LIMIT 9;")
	harness.Must(t, err)
	// The table only appends, and a renamed column has its rows copied again.
	harness.Equal(t, "rows", spell(rows), "1|1|1|1|;1|1|0|1|;2|9000000000|0|2|x;2|9000000000|0|2|x")
}
