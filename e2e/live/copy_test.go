package live

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

func TestRunCopiesAndThenTakesOnlyWhatIsNew(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		plain(t, s.From, "t", 100)
		plain(t, s.From, "vacant", 0)
		s.Rest = "" // the end of a run flushes
		harness.Equal(t, "copied", s.Run(nil, s.Define()).Delivered, 100)
		s.From.Exec(t, "UPDATE t SET v = 'new' WHERE id = 1; DELETE FROM t WHERE id = 2; UPDATE t SET id = 300 WHERE id = 3; CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)")
		if delivered := s.Run(nil, s.Define()).Delivered; delivered < 4 || delivered > 5 { // the new table's row may be copied too
			t.Errorf("the second run delivered %d rows", delivered)
		}
		for _, table := range []string{"t", "vacant", "late"} {
			harness.Must(t, s.Differs("SELECT * FROM "+table+" ORDER BY id"))
		}
		harness.Equal(t, "delivered with nothing new", s.Run(nil, s.Define()).Delivered, 0)
	})
}

func TestChangesAloneCopyNothing(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		plain(t, s.From, "t", 100)
		s.Source = "read: changes"
		s.Run(nil, s.Define())
		s.From.Exec(t, "UPDATE t SET v = 'new' WHERE id = 7")
		s.Run(nil, s.Define())
		harness.Equal(t, "rows", harness.Rows(t, s.To.DB, "SELECT * FROM t"), [][]string{{"7", "new"}})
	})
}

func TestAnAddedTableIsCopiedWhileTheRestFlow(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		plain(t, s.From, "t", 10)
		plain(t, s.From, "added", 2000)
		s.Source = "read: full+changes, split_rows: 100, tables: [t]"
		hub := s.Serve(nil, s.Define())
		s.AwaitEqual("SELECT * FROM t ORDER BY id")
		s.To.Exec(t, "UPDATE t SET v = 'local' WHERE id = 1")

		s.Source = "read: full+changes, split_rows: 100, tables: [t, added]"
		usual := s.Rest
		s.Rest += "job: {rows_per_second: 20, concurrency: 1}\n"
		s.Define()
		awaitCount(t, s.To, "added", 5)
		s.From.Exec(t, "UPDATE added SET v = 'during' WHERE id IN (1, 1999); DELETE FROM added WHERE id = 2; UPDATE t SET v = 'flows' WHERE id = 2")
		awaitCount(t, s.To, "t WHERE v = 'flows'", 1)
		harness.Equal(t, "the copy is still under way", count(s.To, "added") < 1900, true)

		hub.Kill()
		s.Rest = usual
		s.Define()
		hub.Start()
		s.AwaitEqual("SELECT * FROM added ORDER BY id")
		harness.Equal(t, "rows of t that were not copied again", count(s.To, "t WHERE v = 'local'"), 1)
	})
}

func TestATargetWithConstraintsEndsEqual(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		const schema = `CREATE TABLE parent (id int PRIMARY KEY, seat int NOT NULL UNIQUE);
			CREATE TABLE child (id int PRIMARY KEY, parent int NOT NULL, FOREIGN KEY (parent) REFERENCES parent (id))`
		s.From.Exec(t, schema)
		s.To.Exec(t, schema)
		fill(t, s.From, "parent", 300, func(n int) string { return fmt.Sprint(n, ",", n) })
		fill(t, s.From, "child", 300, func(n int) string { return fmt.Sprint(n, ",", (n+1)/2) })
		s.Source += ", split_rows: 20"
		s.Rest += "job: {rows_per_second: 200}\ndead_letters: {max_in_a_row: 3}\n"
		newest := 300
		stop := keepWriting(t, s.From, 3*time.Millisecond, func(r *rand.Rand) string {
			switch id := 1 + r.IntN(newest); r.IntN(6) {
			case 0:
				newest++
				return fmt.Sprintf("INSERT INTO parent VALUES (%[1]d, -%[1]d); INSERT INTO child VALUES (%[1]d, %[1]d)", newest)
			case 1:
				return fmt.Sprint("DELETE FROM parent WHERE id = ", id)
			case 2:
				return fmt.Sprintf("UPDATE child SET parent = %d WHERE id = %d", newest-r.IntN(20), id)
			default:
				return fmt.Sprintf("UPDATE parent SET seat = %d WHERE id = %d", r.IntN(450), id)
			}
		})
		hub := s.Serve(nil, s.Define())
		awaitCount(t, s.To, "child", 200)
		harness.Eventually(t, func() error {
			return harness.Differ("some row was refused", len(harness.Connect(t, hub.Brokers[0]).DeadLetters("shop")) > 0, true)
		})
		stop()
		s.AwaitEqual("SELECT * FROM parent ORDER BY id", "SELECT * FROM child ORDER BY id")
		hub.Await("shop", "left with no dead letter", func(s harness.Status) bool { return s.State == "idle" && s.Dead == 0 })
	})
}

func TestACopysDeadLetterIsReplayedUnderLaterChanges(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		plain(t, s.From, "t", 12)
		s.To.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, v varchar(2))")
		hub := s.Serve(nil, s.Define())
		hub.Await("shop", "left with three dead letters", func(s harness.Status) bool { return s.State == "idle" && s.Dead == 3 })
		s.From.Exec(t, "DELETE FROM t WHERE id = 10; UPDATE t SET v = 'ok' WHERE id = 11")
		awaitCount(t, s.To, "t WHERE v = 'ok'", 1)
		if s.To.Server.Scheme == "postgres" {
			s.To.Exec(t, "ALTER TABLE t ALTER v TYPE varchar(40)")
		} else {
			s.To.Exec(t, "ALTER TABLE t MODIFY v varchar(40)")
		}
		hub.Sinkhub("dead", "replay", "shop", "--yes").Exits(0)
		harness.Must(t, s.Differs("SELECT * FROM t ORDER BY id"))
	})
}
