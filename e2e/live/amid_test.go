package live

import (
	"fmt"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

// amidACopy serves until the first rows of a have arrived. Most of a, and all of b, are still to be read.
func amidACopy(t *testing.T, s *harness.Sync) *harness.Hub {
	for _, table := range []string{"a", "b"} {
		s.From.Exec(t, "CREATE TABLE "+table+" (id int PRIMARY KEY, v int NOT NULL)")
		fill(t, s.From, table, 300, func(n int) string { return fmt.Sprint(n, ",", n) })
	}
	s.Source += ", split_rows: 20"
	s.Rest += "job: {rows_per_second: 150, concurrency: 1}\ndead_letters: {max_in_a_row: 3}\n"
	hub := s.Serve(nil, s.Define())
	awaitCount(t, s.To, "a", 1)
	return hub
}

func TestACopyGoesOnWithoutATableThatIsDropped(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		s.Source += ", truncates: skip"
		amidACopy(t, s)
		s.From.Exec(t, "DROP TABLE b; INSERT INTO a VALUES (0, 0)")
		s.AwaitEqual("SELECT * FROM a ORDER BY id")
	})
}

func TestATableThatIsRenamedDuringItsCopyArrives(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		s.Source += ", renames: keep"
		amidACopy(t, s)
		s.From.Exec(t, "ALTER TABLE b RENAME TO c")
		s.AwaitEqual("SELECT * FROM a ORDER BY id", "SELECT * FROM c ORDER BY id")
	})
}

func TestACopyGoesOnWithoutARequiredColumnThatIsDropped(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		amidACopy(t, s)
		s.From.Exec(t, "ALTER TABLE b DROP COLUMN v")
		s.AwaitEqual("SELECT id FROM b ORDER BY id")
	})
}

func TestRecopyGetsPastACopyWhoseKeyHasChanged(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		hub := amidACopy(t, s)
		drop := map[string]string{"postgres": "CONSTRAINT b_pkey", "mysql": "PRIMARY KEY"}[s.From.Server.Scheme]
		s.From.Exec(t, "ALTER TABLE b DROP "+drop+", ADD PRIMARY KEY (v)")
		hub.AwaitBlocked("shop")
		hub.Sinkhub("recopy", "shop", "b", "--yes").Exits(0)
		s.AwaitEqual("SELECT * FROM a ORDER BY id", "SELECT * FROM b ORDER BY id")
	})
}

func TestATableThatIsNotFollowedIsNeverCopiedOverItself(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		plain(t, s.From, "t", 1)
		s.From.Exec(t, "CREATE TABLE loose (n int); INSERT INTO loose VALUES (1), (2)")
		s.Source += ", keyless: copy"
		file := s.Define()
		s.Run(nil, file)
		s.Sinkhub("rewind", "shop", file, "--to", "earliest", "--yes").Exits(0)
		again := s.Sinkhub("run", file)
		harness.Equal(t, "rows", count(s.To, "loose"), 2)
		harness.Contains(t, again.Exits(1).Stderr, "loose has no key", "sinkhub recopy shop")
		s.Sinkhub("recopy", "shop", "loose", file, "--yes").Exits(0)
		s.Run(nil, file)
		harness.Must(t, s.Differs("SELECT n FROM loose ORDER BY n"))
	})
}

func TestPartialUpdatesOfRowsThatACopyNoLongerFindsBlockNothing(t *testing.T) {
	t.Parallel()
	s := harness.NewSync(t, databases["PostgreSQL"](t), databases["MariaDB"](t))
	s.From.Exec(t, `CREATE TABLE b_tasks (id int PRIMARY KEY, tries int, body text NOT NULL); ALTER TABLE b_tasks ALTER body SET STORAGE EXTERNAL;
		INSERT INTO b_tasks SELECT n, 0, repeat('x', 9000) FROM generate_series(1, 6) n`)
	hub := amidACopy(t, s)
	s.From.Exec(t, "UPDATE b_tasks SET tries = 1; DELETE FROM b_tasks WHERE id < 6")
	s.AwaitEqual("SELECT * FROM b_tasks")
	hub.Await("shop", "left with no dead letter", func(s harness.Status) bool { return s.State == "idle" && s.Dead == 0 })
}
