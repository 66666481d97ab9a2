package live

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

// tied gives both databases customers, their orders and those orders' parts. Only the target has the foreign keys.
func tied(t *testing.T, s *harness.Sync, onDelete string) (queries []string) {
	parent := ""
	for _, table := range []string{"customers", "orders", "parts"} {
		columns := "id int PRIMARY KEY, parent int"
		s.From.Exec(t, "CREATE TABLE "+table+" ("+columns+")")
		if parent != "" {
			columns += ", FOREIGN KEY (parent) REFERENCES " + parent + " (id) ON DELETE " + onDelete
		}
		s.To.Exec(t, "CREATE TABLE "+table+" ("+columns+")")
		fill(t, s.From, table, 40, func(n int) string { return fmt.Sprint(n, ",", n) })
		parent, queries = table, append(queries, "SELECT * FROM "+table+" ORDER BY id")
	}
	return queries
}

func TestRecopyTakesAlongTheTablesThatReferToOne(t *testing.T) {
	t.Parallel()
	for _, onDelete := range []string{"CASCADE", "RESTRICT"} {
		t.Run(onDelete, func(t *testing.T) {
			eachFamily(t, func(t *testing.T, s *harness.Sync) {
				queries := tied(t, s, onDelete)
				file := s.Define()
				s.Run(nil, file)
				plan := s.Sinkhub("recopy", "shop", "customers", file, "--yes").Exits(0).Stdout
				s.Run(nil, file)
				for _, query := range queries {
					harness.Must(t, s.Differs(query))
				}
				harness.Contains(t, plan, "emptied at the target: customers, orders, parts")
			})
		})
	}
}

func TestRecopyLeavesTheRowsOfOthersTables(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		queries := tied(t, s, "CASCADE")
		file := s.Define()
		s.Run(nil, file)
		s.To.Exec(t, "CREATE TABLE notes (part int, FOREIGN KEY (part) REFERENCES parts (id) ON DELETE CASCADE)")
		s.Sinkhub("recopy", "shop", "orders", file, "--yes").Exits(0)
		s.To.Exec(t, "INSERT INTO notes VALUES (1)")
		harness.Contains(t, s.Sinkhub("run", file).Exits(1).Stderr, "notes refers to parts")
		harness.Contains(t, s.Sinkhub("recopy", "shop", file, "--yes").Exits(2).Stderr, "notes refers to parts", "--keep-rows")
		harness.Equal(t, "notes", count(s.To, "notes"), 1)

		s.To.Exec(t, "DROP TABLE notes")
		s.Run(nil, file)
		harness.Must(t, s.Differs(queries[2]))
	})
}

func TestAChildWaitsForItsParentsCopy(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		queries := tied(t, s, "CASCADE")
		s.Rest += "job: {rows_per_second: 40}\n"
		file := s.Define()
		s.Run(nil, file)
		s.Sinkhub("recopy", "shop", "customers", file, "--keep-rows", "--yes").Exits(0)
		s.From.Exec(t, `DELETE FROM parts WHERE id = 1; DELETE FROM orders WHERE id = 1; DELETE FROM customers WHERE id = 1;
			INSERT INTO customers VALUES (1, 0); INSERT INTO orders VALUES (1, 1)`)
		s.Run(nil, file)
		harness.Must(t, s.Differs(queries[1]))
	})
}

func TestALetterFromBeforeALostLogIsNotReplayedOverTheCopy(t *testing.T) {
	t.Parallel()
	s := harness.NewSync(t, databases["PostgreSQL"](t), databases["MariaDB"](t))
	plain(t, s.From, "t", 2)
	s.To.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, v varchar(2))")
	file := s.Define()
	s.Run(nil, file)
	s.From.Exec(t, "UPDATE t SET v = 'too long' WHERE id = 1")
	s.Sinkhub("run", file)
	s.From.Exec(t, "UPDATE t SET v = 'ok' WHERE id = 1")
	harness.Eventually(t, func() error {
		_, err := s.From.DB.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()")
		return err
	})
	s.Sinkhub("run", file).Exits(1)
	s.To.Exec(t, "ALTER TABLE t MODIFY v varchar(40)")
	s.Sinkhub("recopy", "shop", file, "--keep-rows", "--yes").Exits(0)
	s.Run(nil, file)
	replayed := s.Sinkhub("dead", "replay", "shop", file, "--yes")
	harness.Must(t, s.Differs("SELECT * FROM t ORDER BY id"))
	harness.Contains(t, replayed.Output(), "log was lost")
}

func TestRecopyDoesNotEmptyAnotherTablesTarget(t *testing.T) {
	t.Parallel()
	s := harness.NewSync(t, databases["PostgreSQL"](t), databases["MariaDB"](t))
	plain(t, s.From, "t", 2)
	s.From.Exec(t, "CREATE SCHEMA other; CREATE TABLE other.u (id int PRIMARY KEY)")
	s.Source += `, tables: ["public.*", "other.*"]`
	hub := s.Serve(nil, s.Define())
	s.AwaitEqual("SELECT * FROM t ORDER BY id")
	s.From.Exec(t, "CREATE TABLE other.t (id int PRIMARY KEY, v varchar(40))")
	hub.AwaitBlocked("shop")
	hub.Sinkhub("recopy", "shop", "other.t", "--yes").Exits(0)
	hub.Await("shop", "blocked in the copy", func(s harness.Status) bool { return strings.HasPrefix(s.Cause, "copy: ") })
	harness.Equal(t, "rows", count(s.To, "t"), 2)
}

func TestRecopyEmptiesATableThatRefersToItself(t *testing.T) {
	t.Parallel()
	for name, target := range databases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.NewSync(t, databases["PostgreSQL"](t), target(t))
			s.From.Exec(t, "CREATE TABLE staff (id int PRIMARY KEY, boss int); INSERT INTO staff VALUES (1, NULL), (2, 1)")
			s.To.Exec(t, "CREATE TABLE staff (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES staff (id))")
			file := s.Define()
			s.Run(nil, file)
			s.To.Exec(t, "INSERT INTO staff VALUES (3, 2)")
			s.Sinkhub("recopy", "shop", "staff", file, "--yes").Exits(0)
			s.Run(nil, file)
			harness.Must(t, s.Differs("SELECT * FROM staff ORDER BY id"))
		})
	}
}

func TestATableThatIsSelectedAgainLosesTheRowsDeletedMeanwhile(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		plain(t, s.From, "t", 3)
		plain(t, s.From, "u", 3)
		s.Run(nil, s.Define())
		s.Source = "read: full+changes, exclude: [u]"
		s.Run(nil, s.Define())
		s.From.Exec(t, "DELETE FROM u WHERE id = 2")
		s.Run(nil, s.Define())
		s.Source = "read: full+changes"
		s.Run(nil, s.Define())
		harness.Must(t, s.Differs("SELECT * FROM u ORDER BY id"))
	})
}

func TestATargetThatHasGoneIsCopiedAgain(t *testing.T) {
	eachFamily(t, func(t *testing.T, s *harness.Sync) {
		plain(t, s.From, "t", 3)
		plain(t, s.From, "quiet", 3)
		s.Run(nil, s.Define())
		s.To = s.To.Server.NewDatabase(t)
		s.Run(nil, s.Define())
		harness.Must(t, s.Differs("SELECT * FROM quiet ORDER BY id"))

		s.To.Exec(t, "DROP TABLE t")
		s.From.Exec(t, "UPDATE t SET v = 'new' WHERE id = 1")
		s.Run(nil, s.Define())
		harness.Must(t, s.Differs("SELECT * FROM t ORDER BY id"))
	})
}
