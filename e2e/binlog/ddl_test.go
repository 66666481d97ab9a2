package binlog_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

func TestTablesComeAndGo(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs, "INSERT INTO t VALUES (1, 1)")
		f.begin("")
		f.exec("/* a; note */ create table `a``b` (id int NOT NULL, UNIQUE (id))", "CREATE TABLE IF NOT EXISTS t (id int)", "CREATE VIEW w AS SELECT 1")
		f.gives("shape a`b id* created")
		f.exec("CREATE TABLE u (PRIMARY KEY (id)) SELECT * FROM t", "TRUNCATE t", "DROP TABLE IF EXISTS nothing, `a``b`")
		f.gives("shape u id*,v created", "insert u {id:1,v:1}", "truncate t", "drop a`b")
		f.exec("RENAME TABLE t TO spare, u TO t", "INSERT INTO t VALUES (2, 2)")
		f.gives("rename t spare", "shape spare id*,v", "rename u t", "shape t id*,v", "insert t {id:2,v:2}")
		f.exec("SET sql_mode = 'ANSI_QUOTES'", "USE mysql", `ALTER TABLE `+f.db.Name+`."spare" ADD w int, RENAME TO `+f.db.Name+`.u`)
		f.gives("rename spare u", "shape u id*,v,w")
		f.exec("ALTER TABLE u RENAME spare", "TRUNCATE spare", "ALTER TABLE spare RENAME u")
		f.gives("rename u spare", "shape u id*,v,w replaced")
		f.exec("SET NAMES gbk", "CREATE TABLE \xb1\xed (id int PRIMARY KEY)", "TRUNCATE \xb1\xed", "INSERT INTO \xb1\xed VALUES (1)", "DROP TABLE \xb1\xed, u")
		f.gives("shape 表 id* created", "insert 表 {id:1}", "drop 表", "drop u")
		if f.maria {
			f.exec("CREATE OR REPLACE TABLE t (n int PRIMARY KEY)", "CREATE SEQUENCE s", "SELECT NEXTVAL(s)")
			f.gives("drop t", "shape t n* created")
		}
		f.exec("DROP DATABASE "+f.db.Name, "CREATE DATABASE "+f.db.Name)
		f.gives("drop t")
	})
}

func TestAlterSaysWhatBecameOfTheRows(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, v varchar(5)) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (5), PARTITION b VALUES LESS THAN (9))")
		f.begin("")
		for _, step := range [][2]string{
			{"ADD a int DEFAULT NULL COMMENT 'NOT NULL, DEFAULT 1'", "id*,v,a"},
			{"ADD b decimal(5,2) DEFAULT 1, DROP a", "id*,v,b rewritten"},
			{"MODIFY v varchar(50), MODIFY b decimal(9,3), ADD INDEX (v)", "id*,v,b"},
			{"MODIFY b decimal(9,1)", "id*,v,b rewritten"},
			{"DROP b, ADD b decimal(9,1)", "id*,v,b rewritten"},
			{"DROP b, ADD (c int, d int NOT NULL)", "id*,v,c,d rewritten"},
			{"RENAME COLUMN c TO e", "id*,v,e,d rewritten"},
			{"DROP e; ALTER TABLE t ADD e int AFTER v", "id*,v,e,d rewritten"},
			{"MODIFY d tinyint NOT NULL; ALTER TABLE t MODIFY d int NOT NULL", "id*,v,e,d rewritten"},
			{"TRUNCATE PARTITION a", "id*,v,e,d replaced"},
		} {
			f.exec("ALTER TABLE t " + step[0])
			f.gives("shape t " + step[1])
		}
	})
}

func TestRowsThatLoseTheirKeysOrPartitionsAreReplaced(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL)", "INSERT INTO t VALUES (7, 8)",
			"CREATE TABLE u (id int PRIMARY KEY) PARTITION BY LIST (id) (PARTITION a VALUES IN (1), PARTITION b VALUES IN (2))", "INSERT INTO u VALUES (1), (2)")
		f.begin("")
		f.exec("ALTER TABLE t DROP id", "ALTER TABLE t ADD ID int AUTO_INCREMENT PRIMARY KEY FIRST")
		f.gives("shape t ID*,v replaced")
		f.exec("ALTER TABLE t CHANGE id former int, CHANGE v id int, DROP PRIMARY KEY, ADD PRIMARY KEY (id)")
		f.gives("shape t former,id* replaced")
		f.exec("ALTER TABLE t RENAME COLUMN id TO code")
		f.gives("shape t former,code* rewritten")

		f.exec("ALTER TABLE u REORGANIZE PARTITION a, b INTO (PARTITION c VALUES IN (1))")
		harness.Equal(f, "rows that the server kept", f.value("SELECT COUNT(*) FROM u"), "1")
		f.gives("shape u id* replaced")
	})
}

func TestOldRowsKeepTheirShape(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, e enum('a', 'b'), j json)")
		f.begin("")
		f.exec("INSERT INTO t VALUES (1, 'b', '[1]')", "ALTER TABLE t ADD n int unsigned FIRST", "INSERT INTO t VALUES (4294967295, 2, 'a', '[2]')",
			"ALTER TABLE t DROP j, DROP n, MODIFY e enum('b', 'a')", "ALTER TABLE t ADD z int")
		f.gives("insert t {id:1,e:b,j:[1]}", "shape t n,id*,e,j", "insert t {n:4294967295,id:2,e:a,j:[2]}", "shape t id*,e,z rewritten")
	})
}

func TestACopyThatIsOwedOutlastsARestart(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs, "CREATE TABLE u LIKE t")
		f.begin("")
		f.exec("ALTER TABLE t ADD w int DEFAULT 1", "INSERT INTO u VALUES (1, 1)")
		stop := errors.New("stop")
		f.before = func(*connectors.LogEvent) error { return stop }
		if err := f.follow(); !errors.Is(err, stop) {
			f.Fatal(err)
		}
		f.before = nil
		f.gives("insert u {id:1,v:1}", "shape t id*,v,w rewritten")
	})
}

func TestAStartFindsWhatTheLogDoesNotTell(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs, "CREATE TABLE u LIKE t", "CREATE TABLE gone LIKE t")
		f.begin("exclude: [u]")
		f.exec("SET sql_log_bin = 0", "DROP TABLE gone")
		f.open(f.db.URL, "")
		f.gives("drop gone", "shape u id*,v")
	})
}

func TestOnlineSchemaChanges(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs, "INSERT INTO t VALUES (1, 1)")
		f.begin("")
		f.exec("create /* gh-ost */ table `_t_ghc` (id bigint auto_increment primary key, hint varchar(64), value text)",
			"create /* gh-ost */ table `_t_gho` like `t`", "alter /* gh-ost */ table `_t_gho` add column w int",
			"insert /* gh-ost */ into _t_ghc values (1, 'heartbeat', 'now')", "insert /* gh-ost */ ignore into _t_gho (id, v) (select id, v from t lock in share mode)")
		f.gives()
		tables, err := f.source.Tables(f.Context())
		if err != nil || len(tables) != 1 {
			f.Errorf("a scan lists %v, %v", tables, err)
		}
		f.exec("create /* gh-ost */ table `_t_del` (id int auto_increment primary key) comment='ghost-cut-over-sentry'", "drop /* gh-ost */ table if exists `_t_del`",
			"rename /* gh-ost */ table `t` to `_t_del`, `_t_gho` to `t`", "INSERT INTO t VALUES (2, 2, 2)", "drop /* gh-ost */ table if exists `_t_ghc`, `_t_del`")
		f.gives("shape t id*,v,w", "insert t {id:2,v:2,w:2}")

		f.exec("CREATE TABLE `_t_new` (id int NOT NULL, v int, w int, PRIMARY KEY (id))", "ALTER TABLE `_t_new` ADD x int NOT NULL DEFAULT 5",
			"CREATE TRIGGER pt_osc_t_ins AFTER INSERT ON t FOR EACH ROW REPLACE INTO _t_new (id, v, w) VALUES (NEW.id, NEW.v, NEW.w)",
			"INSERT LOW_PRIORITY IGNORE INTO _t_new (id, v, w) SELECT id, v, w FROM t LOCK IN SHARE MODE", "INSERT INTO t VALUES (3, 3, 3)",
			"ANALYZE TABLE _t_new", "RENAME TABLE `t` TO `_t_old`, `_t_new` TO `t`", "DROP TABLE IF EXISTS `_t_old`")
		f.gives("insert t {id:3,v:3,w:3}", "shape t id*,v,w,x rewritten")

		f.exec("CREATE TABLE _t_gho LIKE t", "ALTER TABLE _t_gho ADD UNIQUE (x)", "ALTER TABLE t RENAME _t_20260101000000_del", "ALTER TABLE _t_gho RENAME t")
		f.gives("shape t id*,v,w,x replaced")

		f.exec("CREATE TABLE tp_12_ogt_t LIKE t", "CREATE TABLE tp_12_ogl_t (n int)", "ALTER TABLE tp_12_ogt_t DROP x", "RENAME TABLE t TO tp_12_del_t, tp_12_ogt_t TO t")
		f.gives("shape t id*,v,w")
	})
}

func TestTablesWithoutKeys(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs)
		f.begin("")
		from := f.at
		f.exec("CREATE TABLE u (id int NOT NULL)", "INSERT INTO u VALUES (1)")
		harness.Contains(f, f.findings(), "!"+f.db.Name+".u has no key", "ADD PRIMARY KEY")
		if err := f.follow(); !connectors.IsTargetFault(err) || !strings.Contains(err.Error(), "has no key") {
			f.Errorf("got %v", err)
		}
		f.open(f.db.URL, "keyless: copy")
		f.gives("unfollowed u")
		f.at = from
		f.open(f.db.URL, "keyless: log")
		f.gives("shape u id created", "insert u {id:1}")

		f.at = from
		delete(f.known, f.db.Name+".u")
		f.open(f.db.URL, "")
		f.exec("ALTER TABLE u ADD PRIMARY KEY (id)")
		f.gives("shape u id* replaced")

		f.open(f.db.URL, "keyless: copy")
		f.exec("ALTER TABLE u DROP PRIMARY KEY", "INSERT INTO u VALUES (2)", "ALTER TABLE u ADD PRIMARY KEY (id)")
		f.gives("shape u id* replaced")
	})
}

func TestCascades(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs, "CREATE TABLE child LIKE t", "INSERT INTO t VALUES (1, 1)", "INSERT INTO child VALUES (1, 1)")
		f.begin("")
		f.exec("ALTER TABLE child ADD CONSTRAINT parent FOREIGN KEY (v) REFERENCES t (id) ON DELETE CASCADE", "DELETE FROM t")
		if !f.maria {
			harness.Equal(f, "findings", f.findings(), "")
			harness.Must(f, f.follow())
			harness.Contains(f, strings.Join(f.lines, "\n"), `delete child {"id":1,"v":1}`)
			return
		}
		harness.Contains(f, f.findings(), "!the foreign key `parent`", "ON DELETE CASCADE", "cascades: target", "sinkhub recopy")
		if err := f.follow(); !connectors.IsTargetFault(err) {
			f.Errorf("got %v", err)
		}
		f.open(f.db.URL, "cascades: target")
		harness.Equal(f, "findings", f.findings(), "")
		f.open(f.db.URL, "cascades: target, tables: [child]")
		harness.Contains(f, f.findings(), "!the foreign key `parent`", f.db.Name+".t is not selected")
		f.open(f.db.URL, "")
		f.exec("ALTER TABLE child DROP FOREIGN KEY parent")
		f.gives("shape child id*,v replaced")
	})
}
