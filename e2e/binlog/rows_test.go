package binlog_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

const pairs = "CREATE TABLE t (id int PRIMARY KEY, v int)"

func TestRowsComeOnceAndInOrder(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs, "CREATE TABLE other (id int PRIMARY KEY)", "CREATE TABLE plain (id int PRIMARY KEY) ENGINE MyISAM", "INSERT INTO t VALUES (0, 0)")
		f.begin("exclude: [other]")
		harness.Equal(f, "findings", f.findings(), "")
		f.exec("INSERT INTO t VALUES (1, 1), (2, NULL)", "INSERT INTO other VALUES (1)", "UPDATE t SET id = 3 WHERE id = 1", "INSERT INTO plain VALUES (1)")
		standing, err := f.log.Standing(f.Context(), f.at)
		if err != nil || standing.Behind < 500 {
			f.Errorf("standing: %+v, %v", standing, err)
		}
		f.gives("insert t {id:1,v:1}", "insert t {id:2,v:null}", "update t {id:1,v:1} {id:3,v:1}", "insert plain {id:1}")
		f.exec("FLUSH BINARY LOGS", "DELETE FROM t WHERE id = 2", "FLUSH BINARY LOGS")
		f.gives("delete t {id:2,v:null}")
		f.gives()
	})
}

func TestPlacesDoNotDependOnTheSelection(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs, "CREATE TABLE u LIKE t")
		f.begin("")
		from := f.at
		f.exec("BEGIN", "INSERT INTO u VALUES (1, 1), (2, 2)", "INSERT INTO t VALUES (1, 1)", "COMMIT")
		f.gives("insert u {id:1,v:1}", "insert u {id:2,v:2}", "insert t {id:1,v:1}")
		want := f.places[2:]
		f.open(f.db.URL, "tables: [t]")
		f.at = from
		f.gives("insert t {id:1,v:1}")
		harness.Equal(f, "places", f.places, want)
	})
}

// A replica that is promoted may have cut the same rows into other events.
func TestPlacesDoNotDependOnHowRowsAreCutIntoEvents(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs, "CREATE TABLE other LIKE t")
		f.begin("exclude: [other]")
		indexes := func(statements ...string) (indexes []string) {
			f.exec(slices.Concat([]string{"BEGIN"}, statements, []string{"DELETE FROM other", "DELETE FROM t", "COMMIT"})...)
			harness.Must(f, f.follow())
			for _, place := range f.places {
				indexes = append(indexes, strings.Fields(place)[1])
			}
			return indexes
		}
		whole := indexes("INSERT INTO other VALUES (1, 1), (2, 2)", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
		harness.Equal(f, "places", len(slices.Compact(slices.Clone(whole))), 6)
		harness.Equal(f, "indexes", indexes("INSERT INTO other VALUES (1, 1)", "INSERT INTO other VALUES (2, 2)",
			"INSERT INTO t VALUES (1, 1)", "INSERT INTO t VALUES (2, 2), (3, 3)"), whole)
	})
}

// MySQL lets a transaction change a MyISAM table only where GTIDs are off.
func TestWhatWasRolledBackIsNotGiven(t *testing.T) { on(t, "mariadb", rollsBack) }

func rollsBack(f *follower) {
	f.exec(pairs, "CREATE TABLE plain (id int PRIMARY KEY) ENGINE MyISAM")
	f.begin("")
	// A table with no transactions makes the server log the rows that it then takes back.
	f.exec("BEGIN", "INSERT INTO t VALUES (1, 1)", "SAVEPOINT `a b`", "INSERT INTO t VALUES (2, 2)", "INSERT INTO plain VALUES (1)",
		"ROLLBACK TO `A b`", "INSERT INTO t VALUES (3, 3)", "COMMIT",
		"BEGIN", "SAVEPOINT first", "INSERT INTO t VALUES (4, 4)", "INSERT INTO plain VALUES (2)", "ROLLBACK TO first", "INSERT INTO t VALUES (5, 5)", "COMMIT",
		"BEGIN", "INSERT INTO t VALUES (6, 6)", "INSERT INTO plain VALUES (3)", "CREATE TEMPORARY TABLE t (id int)", "ROLLBACK", "DROP TABLE t")
	f.gives("insert plain {id:1}", "insert t {id:1,v:1}", "insert t {id:3,v:3}", "insert plain {id:2}", "insert t {id:5,v:5}", "insert plain {id:3}")
}

func TestXARowsComeAtTheCommit(t *testing.T) {
	on(t, both, func(f *follower) {
		prepare := func(xid string, id int) {
			f.exec("XA START "+xid, fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", id), "XA END "+xid, "XA PREPARE "+xid)
		}
		// It is another session's until the server has seen that one end.
		decide := func(statement string) {
			harness.Eventually(f, func() error { _, err := f.db.DB.Exec(statement); return err })
		}
		f.exec(pairs)
		prepare("'early'", 1)
		f.exec("FLUSH BINARY LOGS")
		f.begin("")
		prepare("'a', 'b', 7", 2)
		prepare("'undone'", 3)
		prepare("'soon'", 4)
		f.exec("XA START 'one'", "INSERT INTO t VALUES (5, 0)", "XA END 'one'", "XA COMMIT 'one' ONE PHASE")
		decide("XA COMMIT 'soon'")
		f.gives("insert t {id:5,v:0}", "insert t {id:4,v:0}")
		decide("XA ROLLBACK 'undone'")
		decide("XA COMMIT 'a', 'b', 7")
		decide("XA COMMIT 'early'")
		f.gives("insert t {id:2,v:0}", "insert t {id:1,v:0}")
	})
}

func TestLargeAndCompressedTransactions(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, v mediumtext)", "CREATE TABLE plain (id int PRIMARY KEY) ENGINE MyISAM")
		f.begin("exclude: [plain]")
		packs, pin := "SET binlog_transaction_compression = ON", "DO 0"
		if f.maria {
			packs, pin = "SET GLOBAL log_bin_compress = ON", "INSERT INTO plain VALUES (1)"
			defer f.exec("SET GLOBAL log_bin_compress = OFF")
		}
		insert := func(id int) string { return fmt.Sprintf("INSERT INTO t VALUES (%d, REPEAT('x', 3000000))", id) }
		f.exec("BEGIN", insert(1), "SAVEPOINT a", insert(2), pin, "ROLLBACK TO a", insert(3), "COMMIT",
			packs, "BEGIN", insert(4), insert(5), "COMMIT", "INSERT INTO t VALUES (6, REPEAT('x', 3000000))",
			"ALTER TABLE t ADD w int COMMENT '"+strings.Repeat("long ", 100)+"'")
		harness.Must(f, f.follow())
		for i := range f.lines {
			f.lines[i] = strings.Replace(f.lines[i], `,"v":"`+strings.Repeat("x", 3000000)+`"`, "", 1)
		}
		harness.Equal(f, "lines", f.lines, []string{`insert t {"id":1}`, `insert t {"id":3}`, `insert t {"id":4}`, `insert t {"id":5}`, `insert t {"id":6}`, "shape t id*,v,w"})
	})
}

func TestASessionThatLogsLessLosesNothing(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, v int, w int DEFAULT 7, j json)", `INSERT INTO t VALUES (1, 1, 1, '{"a": "long enough to patch", "b": 2}')`)
		f.begin("")
		const minimal = "SET binlog_row_image = MINIMAL"
		f.exec(minimal, "UPDATE t SET v = 2")
		f.gives("update t {id:1} {id:1,v:2}")
		f.exec(minimal, "INSERT INTO t (id, v) VALUES (2, 2)", "DELETE FROM t WHERE id = 2")
		f.gives("insert t {id:2,v:2}", "delete t {id:2}", "shape t id*,v,w,j rewritten")
		f.exec("SET binlog_format = STATEMENT", "UPDATE t SET v = 3", "USE mysql", "DELETE FROM "+f.db.Name+".t WHERE id = 9 OR v = 9")
		f.gives("shape t id*,v,w,j replaced")
		if f.maria {
			f.exec("SET binlog_format = MIXED", "CREATE TEMPORARY TABLE t (id int)", "TRUNCATE t")
			f.gives("shape t id*,v,w,j replaced")
		} else {
			f.exec("SET binlog_row_value_options = PARTIAL_JSON", "UPDATE t SET j = JSON_SET(j, '$.b', 3)")
			f.gives("update t {id:1,v:3,w:1,j:{a: long enough to patch, b: 2}} {id:1,v:3,w:1}", "shape t id*,v,w,j rewritten")
		}
	})
}

func TestTheOtherWriterOfAPairIsPassedOver(t *testing.T) {
	on(t, both, func(f *follower) {
		f.twoWay = true
		f.exec(pairs, "CREATE TABLE "+connectors.WriterMark+" LIKE t")
		f.begin("")
		f.exec("BEGIN", "INSERT INTO "+connectors.WriterMark+" VALUES (1, 1)", "INSERT INTO t VALUES (1, 1)", "COMMIT",
			"BEGIN", "INSERT INTO t VALUES (2, 2)", "UPDATE "+connectors.WriterMark+" SET v = 2", "COMMIT")
		f.gives("insert t {id:2,v:2}")
		harness.Equal(f, "tables", len(f.known), 1)
	})
}

func TestSystemVersioningGivesThePresentRows(t *testing.T) {
	on(t, "mariadb", func(f *follower) {
		f.exec(pairs+" WITH SYSTEM VERSIONING", `CREATE TABLE u (id int PRIMARY KEY, s timestamp(6) AS ROW START, e timestamp(6) AS ROW END,
			PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING`)
		f.begin("")
		f.exec("INSERT INTO t VALUES (1, 1)", "UPDATE t SET v = 2", "DELETE FROM t", "DELETE HISTORY FROM t", "INSERT INTO u (id) VALUES (1)", "DELETE FROM u")
		harness.Must(f, f.follow())
		rows := slices.DeleteFunc(f.lines, func(line string) bool { return line == "shape t id*,v" || line == "shape u id*,s,e*" })
		harness.Equal(f, "rows", rows[:3], []string{`insert t {"id":1,"v":1}`, `update t {"id":1,"v":1} {"id":1,"v":2}`, `delete t {"id":1,"v":2}`})
		harness.Equal(f, "the rest", rows[4:], []string{"delete" + strings.TrimPrefix(rows[3], "insert")})
	})
}

func TestAReceiversErrorEndsFollow(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs)
		f.begin("")
		f.exec("INSERT INTO t VALUES (1, 1), (2, 2)")
		full := errors.New("full")
		f.before = func(*connectors.LogEvent) error { return map[int]error{1: full}[len(f.lines)] }
		if err := f.follow(); !errors.Is(err, full) {
			f.Fatal(err)
		}
		first := f.places[0]
		f.before = nil
		f.gives("insert t {id:1,v:1}", "insert t {id:2,v:2}")
		harness.Equal(f, "the repeat's place", f.places[0], first)
	})
}
