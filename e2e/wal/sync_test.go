package wal_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestTheTargetEndsEqualAfterWhatTheLogLeavesOut(t *testing.T) {
	r := newRig(t, largeTable, "INSERT INTO t SELECT n, 0, "+large+" FROM generate_series(1, 50) n",
		"CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); INSERT INTO p VALUES (1)",
		"CREATE TABLE u (code text NOT NULL UNIQUE, n int); ALTER TABLE u REPLICA IDENTITY USING INDEX u_code_key; INSERT INTO u VALUES ('a', 1)")
	s := harness.NewSync(t, r.db, servers.LoggedPostgreSQL(t))
	hub := s.Serve(nil)
	hub.Sinkhub("apply", s.Define()).Exits(0)
	tables := []string{"TABLE t ORDER BY 1", "TABLE p ORDER BY 1", "TABLE u ORDER BY 1"}
	s.AwaitEqual(tables...)
	hub.Kill()
	r.exec("UPDATE t SET n = 1", "UPDATE t SET id = id + 100 WHERE id < 20", "UPDATE t SET id = id + 100 WHERE id > 110",
		"CREATE TABLE p2 (LIKE p); INSERT INTO p2 VALUES (2); ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2)",
		"UPDATE u SET code = 'b'", "ALTER TABLE u ADD since date DEFAULT '2024-01-01'", "CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)")
	hub.Start()
	s.AwaitEqual(append(tables, "TABLE late")...)
}

// TestNoRowIsMissedAsTablesAppear plays the hub's part under writes: it copies a table when it is shaped, and
// every row that the table ends with must be in that copy or in the log.
func TestNoRowIsMissedAsTablesAppear(t *testing.T) {
	const tables, writers = 6, 3
	r := newRig(t, plainTable)
	var (
		seen    sync.Map
		created atomic.Int32
		done    atomic.Bool
		writing sync.WaitGroup
	)
	r.onRow = func(e *connectors.LogEvent) { seen.Store(e.Table.Table+" "+e.After[0].Text, true) }
	ids := func(table string) (ids []string) {
		_, rows, err := harness.Query(r.db.DB, "SELECT id FROM "+table)
		if err != nil {
			t.Error(err)
		}
		for _, row := range rows {
			ids = append(ids, table+" "+row[0])
		}
		return ids
	}
	r.onNew = func(table string) {
		if err := r.log.Settle(t.Context()); err != nil {
			t.Error(err)
		}
		for _, id := range ids(table) {
			seen.Store(id, true)
		}
	}
	r.begin()
	for writer := range writers {
		writing.Go(func() {
			for !done.Load() {
				table := "t"
				if last := created.Load(); last > 0 {
					table = fmt.Sprint("n", last)
				}
				insert := "INSERT INTO " + table + " SELECT txid_current() * 2"
				if _, err := r.db.DB.Exec(fmt.Sprint(insert, "; SELECT pg_sleep(0.01 + 0.1 * ", writer, "); ", insert, " + 1")); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for n := 1; n <= tables; n++ {
		r.exec(fmt.Sprintf("CREATE TABLE n%d (id int PRIMARY KEY)", n))
		created.Add(1)
		time.Sleep(50 * time.Millisecond)
		r.expect(fmt.Sprintf("new n%d(id integer!)[id]", n))
		time.Sleep(50 * time.Millisecond)
	}
	done.Store(true)
	writing.Wait()
	r.expect()
	rows := 0
	for n := 1; n <= tables; n++ {
		for _, id := range ids(fmt.Sprint("n", n)) {
			if _, found := seen.Load(id); !found {
				t.Errorf("%s was missed", id)
			}
			rows++
		}
	}
	harness.Equal(t, "some were written", rows > 0, true)
}
