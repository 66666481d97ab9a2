// Package twoway_test checks two-way sync on real servers: the sinks when called directly, and pairs under the binary.
package twoway_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/mysql"
	"github.com/sinkhub/sinkhub/connectors/postgres"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

var kinds = map[string]func(servers.T) *servers.Database{
	"mariadb": servers.LoggedMariaDB, "mysql": servers.LoggedMySQL, "postgres": servers.LoggedPostgreSQL,
}

// side is a database with a table t, and a two-way sink for it.
type side struct {
	*testing.T
	db      *servers.Database
	sink    *sqlsink.Sink
	table   *connectors.Table
	stream  *connectors.Stream
	next    int64
	columns string
}

func onEach(t *testing.T, test func(*side)) {
	t.Parallel()
	for kind, open := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(&side{T: t, db: open(t)})
		})
	}
}

// start makes t anew, and opens a sink that has a stream of its own.
func (s *side) start(policy connectors.Policy, columns, rows string) {
	s.Helper()
	if columns != s.columns {
		s.db.Exec(s, "DROP TABLE IF EXISTS t")
		s.db.Exec(s, "CREATE TABLE t ("+columns+")")
	}
	s.db.Exec(s, "DELETE FROM t")
	if s.columns = columns; rows != "" {
		s.db.Exec(s, "INSERT INTO t VALUES "+rows)
	}
	common := sqlsink.Settings{Mode: sqlsink.ModeUpsert}
	var settings connectors.SinkSettings = &mysql.Settings{URL: s.db.URL, Settings: common}
	if s.db.Server.Scheme == "postgres" {
		settings = &postgres.Settings{URL: s.db.URL, Settings: common}
	}
	if s.sink != nil {
		_ = s.sink.Close()
	}
	sink, err := settings.Open(connectors.Env{Connector: "pair", Changes: true, TwoWay: true, Conflicts: policy, Logger: slog.New(slog.DiscardHandler)})
	harness.Must(s, err)
	s.Cleanup(func() { _ = sink.Close() })
	s.sink, s.stream = sink.(*sqlsink.Sink), &connectors.Stream{Incarnation: fmt.Sprint(s.next)}
	s.table, err = s.sink.Describe(s.Context(), "t")
	harness.Must(s, err)
}

// cells reads a row's values as the inside of a JSON array.
func (s *side) cells(text string) []connectors.Value {
	var members []string
	for i, value := range strings.Split(text, ",") {
		members = append(members, fmt.Sprintf(`"%d":%s`, i, strings.ReplaceAll(value, "'", `"`)))
	}
	fields, why := format.AppendObject(nil, "{"+strings.Join(members, ",")+"}")
	var cells []connectors.Value
	for i := 0; i < len(fields) && why == nil; i++ {
		why, fields[i].Value.Column = s.table.Columns[i].Convert(&fields[i].Value, &connectors.Reading{Base64: true}), uint16(i)
		cells = append(cells, fields[i].Value)
	}
	if why != nil {
		s.Fatal(text, why)
	}
	return cells
}

// changes reads the stream's next ones, each as before>after. An insert has no before, and a delete no after.
func (s *side) changes(list string) *connectors.Batch {
	batch := &connectors.Batch{Table: s.table}
	for text := range strings.SplitSeq(list, "; ") {
		before, after, _ := strings.Cut(text, ">")
		row := connectors.Row{Record: &connectors.Record{Stream: s.stream, Offset: s.next}, Change: &connectors.Change{Kind: connectors.RowUpdated}}
		switch s.next++; {
		case before == "":
			row.Change.Kind, row.Cells = connectors.RowInserted, s.cells(after)
		case after == "":
			row.Change.Kind, row.Op, row.Before, row.Cells = connectors.RowDeleted, connectors.Delete, s.cells(before), s.cells(before)
		default:
			if row.Before, row.Cells = s.cells(before), s.cells(after); row.Before[0] != row.Cells[0] {
				row.Op = connectors.Move
			}
		}
		batch.Rows = append(batch.Rows, row)
	}
	return batch
}

// deliver writes a batch, halving it as the hub does. It gives the offsets of the rows that were refused.
func (s *side) deliver(batch *connectors.Batch) (refused []int64, stop *connectors.Standoff) {
	s.Helper()
	err := s.sink.Write(s.Context(), batch)
	if _, bad := errors.AsType[*connectors.RowError](err); bad && len(batch.Rows) == 1 {
		return []int64{batch.Rows[0].Record.Offset}, nil
	} else if half := len(batch.Rows) / 2; bad {
		if refused, stop = s.deliver(batch.Slice(0, half)); stop != nil {
			return refused, stop
		}
		later, stop := s.deliver(batch.Slice(half, len(batch.Rows)))
		return append(refused, later...), stop
	} else if !errors.As(err, &stop) {
		harness.Must(s, err)
	}
	return nil, stop
}

// apply delivers a batch that must neither stop nor have a row refused.
func (s *side) apply(batch *connectors.Batch) {
	s.Helper()
	if refused, stop := s.deliver(batch); refused != nil || stop != nil {
		s.Fatalf("refused %v, stopped at %v", refused, stop)
	}
}

func spell(t *testing.T, db *servers.Database, query string) string {
	t.Helper()
	return join(harness.Rows(t, db.DB, query))
}

func join(table [][]string) string {
	var rows []string
	for _, row := range table {
		rows = append(rows, strings.Join(row, ""))
	}
	return strings.Join(rows, " ")
}

func (s *side) expect(what, want string) {
	s.Helper()
	// The comment keeps the driver from reusing a plan for a table that has been made anew.
	harness.Equal(s, what, spell(s.T, s.db, fmt.Sprint("SELECT id, v FROM t ORDER BY id -- ", s.next)), want)
}

const plain = "id int PRIMARY KEY, v varchar(9)"

func TestEachConflictUnderEachPolicy(t *testing.T) {
	onEach(t, func(s *side) {
		for _, c := range []struct{ change, problem, ignored, overwritten string }{
			{">1,'s'", "an insert found its key with other values", "1a 2b", "1s 2b"},
			{"1,'x'>1,'s'", "an update found other values", "1a 2b", "1s 2b"},
			{"3,'x'>3,'s'", "an update found no row", "1a 2b", "1a 2b 3s"},
			{"1,'x'>", "a delete found other values", "1a 2b", "2b"},
			{">3,'b'", "the same value in a unique index", "1a 2b", "1a 3b"},
			{"1,'a'>1,'b'", "the same value in a unique index", "1a 2b", "1b"},
			{"1,'x'>3,'s'", "a change of key found other values", "1a 2b 3s", "2b 3s"},
			{"1,'a'>2,'s'", "a change of key found its new key", "2b", "2s"},
		} {
			for policy, want := range map[connectors.Policy]string{connectors.Stop: "1a 2b", connectors.Ignore: c.ignored, connectors.Overwrite: c.overwritten} {
				s.start(policy, plain+" UNIQUE", "(1, 'a'), (2, 'b')")
				batch := s.changes(">0,'first'; " + c.change + "; >9,'last'")
				if policy == connectors.Stop {
					_, stop := s.deliver(batch)
					harness.Contains(s, fmt.Sprint(stop), "conflict in t at {\"id\":", c.problem)
					s.expect(c.change+" under stop", "0first "+want)
					s.db.Exec(s, "UPDATE _sinkhub_marks SET outcome = 'overwrite' WHERE outcome = 'stop' AND target = 't'")
					want = c.overwritten
				}
				s.apply(batch)
				s.expect(c.change+" under "+string(policy), "0first "+want+" 9last")
				harness.Contains(s, spell(s.T, s.db, fmt.Sprint("SELECT note FROM _sinkhub_marks WHERE target = 't' AND place = ", 2*(s.next-2))), c.problem)
			}
		}
	})
}

func TestWhatIsNoConflict(t *testing.T) {
	onEach(t, func(s *side) {
		s.start(connectors.Stop, plain, "(1, 'a'), (2, 'b')")
		s.apply(s.changes(">1,'a'; 2,'x'>2,'b'; 7,'gone'>; 8,'b'>2,'b'; >3,'c'; 3,'c'>3,null; 3,null>3,'d'; 3,'d'>4,'e'; 1,'a'>; >1,'f'; 1,'f'>1,'g'"))
		s.expect("rows", "1g 2b 4e")

		// MySQL's default collations take these keys for one.
		s.start(connectors.Stop, "id varchar(9) PRIMARY KEY, v varchar(9)", "('e', '1'), ('o', '1')")
		s.apply(s.changes("'e','1'>; >'é','2'; 'é','2'>'E','3'; 'E','3'>'E','4'; 'o','1'>'O','1'; 'O','1'>"))
		s.expect("rows", "E4")
	})
}

func TestADecisionIsForOneConflict(t *testing.T) {
	onEach(t, func(s *side) {
		s.start(connectors.Stop, plain, "(1, 'a'), (2, 'b')")
		batch := s.changes("1,'x'>1,'s'; 2,'x'>2,'s'")
		_, stop := s.deliver(batch)
		harness.Contains(s, fmt.Sprint(stop), `changed {"id":1,"v":"x"} to {"id":1,"v":"s"}, and the target has {"id":1,"v":"a"}`)
		s.db.Exec(s, "UPDATE _sinkhub_marks SET outcome = 'ignore' WHERE outcome = 'stop'")
		for range 2 {
			_, stop = s.deliver(batch)
			harness.Contains(s, fmt.Sprint(stop), `t at {"id":2}`)
		}
		s.db.Exec(s, "UPDATE t SET v = 's' WHERE id = 2")
		s.apply(batch)
		s.expect("rows", "1a 2s")
	})
}

func TestABatchThatComesAgain(t *testing.T) {
	onEach(t, func(s *side) {
		for _, policy := range []connectors.Policy{connectors.Stop, connectors.Overwrite} {
			s.start(policy, plain+", CHECK (v <> 'bad')", "(1, 'a'), (5, 'old')")
			emptied := s.changes(">0,'unused'").Rows[0].Record
			batch := s.changes(">1,'a'; 1,'a'>1,'b'; >2,'bad'; >3,'c'; 3,'c'>; >4,'d'; >6,'new'")
			for _, part := range []*connectors.Batch{batch.Slice(0, 6), batch} {
				harness.Must(s, s.sink.TruncateOnce(s.Context(), s.table, emptied, nil))
				refused, stop := s.deliver(part)
				harness.Equal(s, "refused", fmt.Sprint(refused, stop), fmt.Sprint([]int64{s.next - 5}, nil))
				if part != batch {
					s.db.Exec(s, "UPDATE t SET v = 'a' WHERE id = 1")
					s.db.Exec(s, "UPDATE t SET id = 3, v = 'local' WHERE id = 4")
				}
			}
			s.expect("rows", "1a 3local 6new")
		}
	})
}

func TestARefusedRowIsTriedAgainUntilALaterOnePasses(t *testing.T) {
	onEach(t, func(s *side) {
		s.start(connectors.Stop, plain+", CONSTRAINT good CHECK (v <> 'bad')", "")
		batch := s.changes(">1,'bad'")
		refused, _ := s.deliver(batch)
		harness.Equal(s, "refused", len(refused), 1)
		s.db.Exec(s, "ALTER TABLE t DROP CONSTRAINT good")
		s.apply(batch)
		s.apply(batch)
		s.expect("rows", "1bad")
	})
}

func TestChangesOverANewerCopy(t *testing.T) {
	onEach(t, func(s *side) {
		for _, policy := range []connectors.Policy{connectors.Stop, connectors.Overwrite} {
			s.start(policy, plain, "")
			copied := s.changes(">1,'c'; >2,'b'; >3,'a'")
			for _, row := range copied.Rows {
				row.Change.Copied = true
			}
			s.apply(copied)
			s.apply(copied)
			s.db.Exec(s, "UPDATE t SET v = 'local' WHERE id = 2")
			batch := s.changes(">1,'a'; 1,'a'>1,'b'; 1,'b'>1,'c'; 1,'c'>1,'d'; 2,'a'>2,'b'; 3,'a'>4,'a'; 5,'a'>5,'b'; 5,'b'>")
			for _, row := range batch.Rows {
				row.Change.Overlaps = true
			}
			s.apply(batch)
			s.expect("rows", "1d 2local 4a")
		}
	})
}

// The sink finds no row, and so has none to lock. Its insert then waits for the application's.
func TestAKeyThatIsAddedDuringAWrite(t *testing.T) {
	onEach(t, func(s *side) {
		s.start(connectors.Stop, plain, "")
		s.apply(s.changes(">0,'a'"))
		application, err := s.db.DB.Begin()
		harness.Must(s, err)
		_, err = application.Exec("INSERT INTO t VALUES (1, 'local')")
		harness.Must(s, err)
		waiting := "SELECT count(*) FROM information_schema.processlist WHERE db = database() AND info LIKE '%`t`%' AND id <> connection_id()"
		if s.db.Server.Scheme == "postgres" {
			waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
		}
		written := make(chan error)
		go func() { written <- s.sink.Write(s.Context(), s.changes(">1,'s'")) }()
		harness.Eventually(s, func() error { return harness.Differ("waiting", spell(s.T, s.db, waiting), "1") })
		harness.Must(s, application.Commit())
		harness.Contains(s, fmt.Sprint(<-written), "an insert found its key with other values")
		s.expect("rows", "0a 1local")
	})
}

func TestABatchOfSeveralLookups(t *testing.T) {
	onEach(t, func(s *side) {
		s.start(connectors.Stop, plain, "")
		var adds, updates []string
		for id := range 2500 {
			adds, updates = append(adds, fmt.Sprintf(">%d,'a%[1]d'", id)), append(updates, fmt.Sprintf("%d,'a%[1]d'>%[1]d,'b'", id))
		}
		s.apply(s.changes(strings.Join(adds, "; ")))
		s.db.Exec(s, "UPDATE t SET v = 'local' WHERE id = 2345")
		_, stop := s.deliver(s.changes(strings.Join(updates, "; ")))
		harness.Contains(s, fmt.Sprint(stop), `{"id":2345}`)
		harness.Equal(s, "rows before the stop", spell(s.T, s.db, "SELECT count(*) FROM t WHERE v = 'b'"), "2345")
	})
}
