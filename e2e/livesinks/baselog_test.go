package livesinks_test

import (
	"cmp"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/sinkhub/sinkhub/e2e/contract"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/e2e/standin/maxcompute"
)

// warehouse is an empty database for Base+Log.
type warehouse struct {
	settings string
	query    func(statement string) ([]string, [][]string, error)
}

func onMaxCompute(t *testing.T) warehouse {
	server := maxcompute.Start(t)
	return warehouse{maxcompute.Settings(server.Addr), func(statement string) ([]string, [][]string, error) { return server.Query(statement + ";") }}
}

func onPostgreSQL(t *testing.T) warehouse {
	db := servers.LoggedPostgreSQL(t)
	return warehouse{fmt.Sprintf("type: postgres, url: %q", db.URL), func(statement string) ([]string, [][]string, error) { return harness.Query(db.DB, statement) }}
}

func onSQLite(t *testing.T) warehouse {
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(20000)")
	harness.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return warehouse{fmt.Sprintf("type: sqlite, path: %q", path), func(statement string) ([]string, [][]string, error) { return harness.Query(db, statement) }}
}

func eachEngine(t *testing.T, test func(*testing.T, warehouse)) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) warehouse{"MaxCompute stand-in": onMaxCompute, "PostgreSQL": onPostgreSQL, "SQLite": onSQLite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t))
		})
	}
}

func (w warehouse) target() contract.LiveTarget {
	return contract.LiveTarget{Settings: w.settings + ", mode: base-log", Read: func(table string) ([]contract.Row, error) {
		columns, rows, err := w.query("SELECT * FROM " + table)
		return contract.Zip(columns, rows), err
	}}
}

// bases gives the number of live rows in each Base of orders, oldest first.
func (w warehouse) bases() (string, error) {
	_, rows, err := w.query("SELECT COUNT(*) AS n FROM orders_base WHERE _merged < 't' AND _sequence > COALESCE(_delete_sequence, '') GROUP BY _merged ORDER BY _merged")
	return strings.Trim(fmt.Sprint(rows), "[]"), err
}

func (w warehouse) awaitNewestBase(t *testing.T, rows int) {
	t.Helper()
	harness.Eventually(t, func() error {
		sizes, err := w.bases()
		return cmp.Or(err, harness.Differ("the newest Base of "+sizes, sizes[strings.LastIndex(sizes, "[")+1:], fmt.Sprint(rows)))
	})
}

func TestBaseAndLog(t *testing.T) {
	eachEngine(t, func(t *testing.T, w warehouse) {
		l, hub := contract.RunLive(t, w.target())
		w.awaitNewestBase(t, len(harness.Rows(t, l.From.DB, "SELECT id FROM orders")))
		hub.Sinkhub("merge", "shop").Exits(0)
		for _, table := range []string{"orders", "users", "shifts"} {
			harness.Must(t, l.Differs(table))
		}
	})
}

func TestARunLeavesItsCopyAsTheFirstBase(t *testing.T) {
	eachEngine(t, func(t *testing.T, w warehouse) {
		l := contract.NewLive(t, w.target())
		l.Run(nil, l.Define())
		l.From.Exec(t, "DELETE FROM orders WHERE id = 1")
		l.Run(nil, "shop.yaml")
		sizes, err := w.bases()
		harness.Must(t, err)
		harness.Equal(t, "the Bases' rows", sizes, fmt.Sprint(contract.LiveOrders))
		harness.Must(t, l.Differs("orders"))
	})
}

func TestACopyWaitsForNeitherItsBatchNorTheSchedule(t *testing.T) {
	t.Parallel()
	w := onMaxCompute(t)
	l := contract.NewLive(t, w.target())
	l.Serve(nil, l.Define())
	w.awaitNewestBase(t, contract.LiveOrders)
}

func TestNoMergeCutsAcrossACopy(t *testing.T) {
	t.Parallel()
	w := onPostgreSQL(t)
	target := w.target()
	target.Settings += ", merge: {schedule: '@every 1s'}"
	l := contract.NewLive(t, target)
	l.Rest = "batch: {interval: 100ms}\njob: {rows_per_second: 2}\n"
	hub := l.Serve(nil, l.Define())
	harness.Eventually(t, func() error {
		rows, err := target.Read("orders")
		return cmp.Or(err, harness.Differ("some order is copied", len(rows) > 0, true))
	})
	harness.Contains(t, hub.Sinkhub("merge", "shop").Exits(1).Output(), "being copied")
	hub.Kill()
	l.Rest = ""
	l.Define()
	hub.Start()
	w.awaitNewestBase(t, contract.LiveOrders)
	sizes, err := w.bases()
	harness.Must(t, err)
	harness.Equal(t, "Bases of part of the copy", strings.Trim(strings.ReplaceAll(sizes, fmt.Sprint(contract.LiveOrders), ""), "[] "), "")
}

func TestBaseAndLogFollowSchemaChanges(t *testing.T) {
	eachEngine(t, func(t *testing.T, w warehouse) {
		l := contract.NewLive(t, w.target())
		l.Source = "dropped_columns: apply"
		l.Run(nil, l.Define())
		onPostgres := strings.Contains(w.settings, "postgres")
		if onPostgres {
			_, _, err := w.query("GRANT SELECT ON users TO PUBLIC")
			harness.Must(t, err)
		}
		l.From.Exec(t, `ALTER TABLE orders ALTER note TYPE varchar(40), DROP body; UPDATE orders SET note = repeat('w', 40) WHERE id = 1;
			ALTER TABLE users ALTER id TYPE bigint, ADD paid int DEFAULT 7; INSERT INTO users VALUES (5000000000, 'Far')`)
		harness.Equal(t, "dead letters", l.Run(nil, "shop.yaml").Dead, 0)
		harness.Must(t, cmp.Or(l.Differs("orders"), l.Differs("users")))
		if onPostgres {
			_, rows, err := w.query("SELECT has_table_privilege('public', 'users', 'SELECT')")
			harness.Must(t, err)
			harness.Equal(t, "the view's grant", rows, [][]string{{"true"}})
		}

		l.From.Exec(t, "ALTER TABLE users RENAME city TO town; DELETE FROM users WHERE id = 1")
		harness.Contains(t, l.Sinkhub("run", "shop.yaml").Exits(1).Output(), "town", "recopy")
		l.Sinkhub("recopy", "shop", "users", "shop.yaml", "--yes").Exits(0)
		l.Run(nil, "shop.yaml")
		l.AwaitEqual("users") // the test's own driver fails once on a query whose columns have changed
	})
}

func TestATableOfChangesNeverShowsALeftOutValueAsNull(t *testing.T) {
	t.Parallel()
	for mode, dead := range map[string]int{"upsert": 1, "append": 0} {
		w := onPostgreSQL(t)
		_, _, err := w.query("CREATE TABLE orders (id bigint, note text, qty int, body text, _op varchar(8), _sequence varchar(80))")
		harness.Must(t, err)
		l := contract.NewLive(t, contract.LiveTarget{Settings: w.settings + ", mode: " + mode})
		l.Source = "tables: [orders]"
		l.Run(nil, l.Define())
		l.From.Exec(t, "UPDATE orders SET qty = 0 WHERE id = 1")
		harness.Equal(t, mode+": dead letters", l.Run(nil, "shop.yaml").Dead, dead)
		_, rows, err := w.query("SELECT COUNT(*), COUNT(body) FROM orders WHERE _op = 'update'")
		harness.Must(t, err)
		harness.Equal(t, mode+": updates, and their bodies", rows[0], []string{fmt.Sprint(1 - dead), fmt.Sprint(1 - dead)})
	}
}
