package contract

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

// LiveTarget takes every table of a live source.
type LiveTarget struct {
	// Settings is the inside of the definition's `sink: {…}`.
	Settings string
	// Read returns one source table's rows. Where they have _op, they are all of its changes.
	Read func(table string) ([]Row, error)
}

// Live is a connector, named shop, from a PostgreSQL database with the tables orders and users to a target.
type Live struct {
	*harness.Project
	From *servers.Database
	// Source has the source's further settings, and Rest the definition's further top-level lines.
	Source, Rest string
	t            *testing.T
	target       LiveTarget
}

// LiveOrders is how many orders there are at first.
const LiveOrders = 200

// NewLive fills the source. The first orders have a body that the log leaves out of an update.
func NewLive(t *testing.T, target LiveTarget) *Live {
	l := &Live{Project: harness.NewProject(t), From: servers.LoggedPostgreSQL(t), t: t, target: target}
	l.From.Exec(t, fmt.Sprintf(`CREATE TABLE orders (id bigint PRIMARY KEY, note varchar(12) NOT NULL, qty int, body text);
		ALTER TABLE orders ALTER body SET STORAGE EXTERNAL;
		INSERT INTO orders SELECT n, 'n' || n, n, CASE WHEN n < 10 THEN repeat(n::text, 3000) END FROM generate_series(1, %d) n;
		CREATE TABLE users (id int PRIMARY KEY, city text); INSERT INTO users VALUES (1, 'Oslo'), (2, '杭州'), (3, NULL)`, LiveOrders))
	return l
}

// Define stores the definition, and returns its file's name.
func (l *Live) Define() string {
	return l.Write("shop.yaml", fmt.Sprintf("name: shop\nsource: {type: postgres, url: %q, read: full+changes, truncates: apply, %s}\nsink: {%s}\n%s",
		l.From.URL, l.Source, l.target.Settings, l.Rest))
}

// AwaitEqual waits until the target gives these tables as the source has them.
func (l *Live) AwaitEqual(tables ...string) {
	l.t.Helper()
	for _, table := range tables {
		harness.Eventually(l.t, func() error { return l.Differs(table) })
	}
}

// Differs is nil if the target gives a table as the source has it.
func (l *Live) Differs(table string) error {
	want, err := ReadSQL(l.From.DB, "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	stored, err := l.target.Read(table)
	if err != nil {
		return err
	}
	got, wanted := spellRows(current(stored)), spellRows(want)
	for i := range min(len(got), len(wanted)) {
		if got[i] != wanted[i] {
			return fmt.Errorf("%s has %.200s where the source has %.200s", table, got[i], wanted[i])
		}
	}
	return harness.Differ("rows of "+table, len(got), len(wanted))
}

// current is the manual's query for the rows that a list of changes leaves.
func current(rows []Row) []Row {
	if len(rows) == 0 || rows[0]["_op"] == "" {
		return rows
	}
	newest := map[string]Row{}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a["_sequence"], b["_sequence"]) })
	for _, row := range rows {
		switch row["_op"] {
		case "truncate":
			clear(newest)
		case "delete":
			delete(newest, row["id"])
		default:
			newest[row["id"]] = row
		}
	}
	return slices.Collect(maps.Values(newest))
}

// spellRows leaves out nulls and the hub's own columns.
func spellRows(rows []Row) (lines []string) {
	for _, row := range rows {
		line := row["id"]
		for _, name := range slices.Sorted(maps.Keys(row)) {
			if row[name] != harness.Null && !strings.HasPrefix(name, "_") {
				line += " " + name + "=" + row[name]
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// OfTable picks one source table's rows from a target that takes them all.
func OfTable(rows []Row, table string) []Row {
	return slices.DeleteFunc(rows, func(row Row) bool { return !strings.HasSuffix(row["_table"], ".public."+table) })
}

// RunLive takes a target through a copy, every kind of change, kills, a truncate and a lost log.
func RunLive(t *testing.T, target LiveTarget) (*Live, *harness.Hub) {
	l := NewLive(t, target)
	l.Rest = "batch: {interval: 100ms}\njob: {rows_per_second: 100}\n"
	hub := l.Serve(nil, l.Define())
	harness.Eventually(t, func() error {
		rows, err := target.Read("orders")
		return cmp.Or(err, harness.Differ("some order is copied", len(rows) > 0, true))
	})
	hub.Kill()
	if strings.Contains(hub.Log(), "copied") {
		t.Log("the copy was over before the kill")
	}
	// These rows are read a second time, with other values.
	l.From.Exec(t, `UPDATE orders SET qty = 0, note = 'a' WHERE id IN (1, 150); DELETE FROM orders WHERE id IN (2, 151);
		UPDATE orders SET id = -id WHERE id IN (3, 152); UPDATE orders SET qty = NULL WHERE id = 4`)
	l.Rest = "batch: {interval: 100ms}\n"
	l.Define()
	hub.Start()
	l.AwaitEqual("orders", "users")

	l.From.Exec(t, `INSERT INTO orders VALUES (2, 'again', 2, NULL); UPDATE orders SET qty = -1 WHERE id IN (5, 6); DELETE FROM users WHERE id = 1`)
	l.From.Exec(t, `ALTER TABLE orders ADD tag text; UPDATE orders SET tag = 'new' WHERE id = 6; UPDATE orders SET id = 1007 WHERE id = 7`)
	l.AwaitEqual("users")
	hub.Kill()
	l.From.Exec(t, `CREATE TABLE shifts (id int PRIMARY KEY, who text); INSERT INTO shifts VALUES (1, 'Ann');
		TRUNCATE users; INSERT INTO users VALUES (3, 'Lima'), (4, 'Pune')`)
	hub.Start()
	l.AwaitEqual("orders", "users", "shifts")

	hub.Terminate()
	harness.Eventually(t, func() error {
		_, err := l.From.DB.Exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()")
		return err
	})
	l.From.Exec(t, `DELETE FROM orders WHERE id > 20; INSERT INTO orders VALUES (151, 'back', 1, NULL); DELETE FROM users WHERE id = 4; DELETE FROM shifts`)
	hub.Start()
	harness.Contains(t, hub.AwaitBlocked("shop").Cause, "sinkhub recopy shop")
	hub.Sinkhub("recopy", "shop", "--yes").Exits(0)
	l.From.Exec(t, `UPDATE orders SET qty = 8000 WHERE id = 8`)
	l.AwaitEqual("orders", "users", "shifts")
	harness.Equal(t, "dead letters", hub.Await("shop", "caught up", func(s harness.Status) bool { return s.Lag == 0 && s.State != "blocked" }).Dead, 0)
	return l, hub
}
