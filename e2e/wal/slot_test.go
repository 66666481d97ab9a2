package wal_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func (r *rig) slot(columns string) string {
	return r.value("SELECT " + columns + " FROM pg_replication_slots WHERE database = current_database()")
}

func (r *rig) awaitReleased() {
	r.Helper()
	r.stop()
	harness.Eventually(r, func() error { return harness.Differ("active", r.slot("active"), "false") })
}

func (r *rig) expectLost(why string) {
	r.Helper()
	r.follow()
	err := r.failure()
	if _, lost := errors.AsType[*connectors.LostLog](err); !lost {
		r.Fatalf("Follow: %v", err)
	}
	harness.Contains(r, err.Error(), why)
}

func TestALostLogIsNeverSkipped(t *testing.T) {
	for why, statement := range map[string]string{
		"is gone":           "SELECT pg_drop_replication_slot('%s')",
		"has been moved on": "SELECT pg_replication_slot_advance('%s', pg_current_wal_lsn())",
		"has been dropped":  "DROP PUBLICATION %s",
		"publication":       "DROP PUBLICATION %s; INSERT INTO t VALUES (2); CREATE PUBLICATION %[1]s FOR TABLE t",
	} {
		t.Run(why, func(t *testing.T) {
			r := newRig(t, plainTable).begin()
			r.awaitReleased()
			r.exec("INSERT INTO t VALUES (1)", fmt.Sprintf(statement, r.slot("slot_name")))
			if why == "publication" && r.version() >= 18 { // which passes over what it cannot decode
				r.follow()
				r.expect("t >{id:1,note:null}", "replaced t")
				return
			}
			r.expectLost(why)
			r.events = nil
			r.begin().exec("INSERT INTO t VALUES (3)")
			r.expect("t >{id:3,note:null}")
		})
	}
}

func TestAPositionFromElsewhereIsRefused(t *testing.T) {
	r := newRig(t, plainTable).begin()
	r.stop()
	parts := strings.Split(string(r.at), ":")
	for why, at := range map[string][]string{
		"another server": {parts[0], "1", parts[2], parts[3], parts[4]},
		"restored":       {parts[0], parts[1], parts[2], "ffffffffffff", parts[4]},
		"this version":   {"wal2", parts[1], parts[2], parts[3], parts[4]},
	} {
		r.at = connectors.Position(strings.Join(at, ":"))
		r.expectLost(why)
	}
}

func TestATableThatWasOutOfThePublicationIsCopied(t *testing.T) {
	r := newRig(t, plainTable).begin()
	alter := "ALTER PUBLICATION " + r.slot("slot_name")
	r.replay(
		step{alter + " DROP TABLE t;; INSERT INTO t VALUES (1)", "replaced t"},
		step{alter + " DROP TABLE t;; INSERT INTO t VALUES (2);;" + alter + " ADD TABLE t", "replaced t"},
		step{alter + " SET (publish = 'insert');; DELETE FROM t;;" + alter + " SET (publish = 'insert, update, delete, truncate')", "replaced t"},
	)
}

func TestOnlyWhatIsStoredIsAcknowledged(t *testing.T) {
	r := newRig(t, plainTable, "CREATE TABLE unselected (n int)")
	r.settings.Table = "t"
	from, confirmed := r.begin().position(), r.slot("confirmed_flush_lsn")
	r.exec("INSERT INTO t VALUES (1)", "INSERT INTO unselected SELECT generate_series(1, 20000)")
	r.expect("t >{id:1,note:null}")
	standing, err := r.log.Standing(t.Context(), from)
	harness.Must(t, err)
	harness.Equal(t, "holder", standing.Holder, "slot "+r.slot("slot_name"))
	if standing.Behind < 1<<20 || standing.Held < standing.Behind {
		t.Errorf("standing is %+v", standing)
	}
	harness.Equal(t, "confirmed", r.slot("confirmed_flush_lsn"), confirmed)

	// With no change to give and no call of End, the slot still moves on.
	r.exec("INSERT INTO unselected SELECT generate_series(1, 20000)")
	written := r.value("SELECT pg_current_wal_lsn()")
	harness.Eventually(t, func() error {
		r.log.Stored(r.position())
		return harness.Differ("past", r.slot("confirmed_flush_lsn >= '"+written+"'"), "true")
	})
}

func TestAStalledReceiverKeepsItsStreamAndItsTableWritable(t *testing.T) {
	r := newRig(t, plainTable, "CREATE TABLE u (id int PRIMARY KEY)")
	r.exec("ALTER DATABASE " + r.db.Name + " SET wal_sender_timeout = '3s'")
	rows, resume := 0, make(chan struct{})
	r.onRow = func(*connectors.LogEvent) {
		<-resume
		rows++
	}
	r.settings.Keyless = "copy"
	sender := r.begin().slot("active_pid")
	r.exec("INSERT INTO t SELECT n, repeat('x', 500) FROM generate_series(1, 30000) n", "ALTER TABLE u DROP CONSTRAINT u_pkey")
	time.Sleep(5 * time.Second)
	harness.Eventually(t, func() error { return harness.Differ("published", r.published(), "t") })
	close(resume)
	r.await(r.end())
	harness.Equal(t, "rows", rows, 30000)
	harness.Equal(t, "sender", r.slot("active_pid"), sender)
}

func TestTheSlotIsTakenFromAFormerOwnerAndDroppedWhileActive(t *testing.T) {
	former := newRig(t, plainTable).begin()
	next := rigOn(t, former.db).open()
	next.at, next.known = former.position(), former.Known()
	next.follow()
	harness.Contains(t, former.failure().Error(), "reading the slot")
	next.exec("INSERT INTO t VALUES (1)")
	next.expect("t >{id:1,note:null}")
	harness.Must(t, former.log.Drop(t.Context()))
	harness.Equal(t, "left", next.slot("slot_name")+next.value("SELECT pubname FROM pg_publication"), "")
	harness.Equal(t, "ended", next.failure() != nil, true)
}

func TestALargeTransactionPassesInBoundedMemory(t *testing.T) {
	const rows = 1_000_000
	r := rigOn(t, servers.LoggedPostgreSQL(t), "CREATE TABLE t (id int); ALTER TABLE t REPLICA IDENTITY FULL")
	var (
		seen        int
		first, most uint64
	)
	r.onRow = func(*connectors.LogEvent) {
		if seen++; seen%(rows/4) == 1 {
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			if most = max(most, memory.HeapAlloc); first == 0 {
				first = most
			}
		}
	}
	r.settings.Keyless = "log"
	r.begin().exec(fmt.Sprint("COPY t FROM PROGRAM 'seq ", rows, "'"))
	r.expect()
	harness.Equal(t, "rows", seen, rows)
	if most-first > 2<<20 {
		t.Errorf("the heap grew from %d to %d", first, most)
	}
}

// TestOnAServerOfItsOwn has what changes a whole server.
func TestOnAServerOfItsOwn(t *testing.T) {
	t.Parallel()
	server := servers.StartPostgreSQL(t, "--max_replication_slots=1", "--synchronous_commit=local")
	r := rigOn(t, server.NewDatabase(t), largeTable, "INSERT INTO t VALUES (1, 0, "+large+")", "SELECT pg_create_physical_replication_slot('other')").open()
	set := func(setting, value string) {
		r.exec("ALTER SYSTEM SET "+setting+" = '"+value+"'", "SELECT pg_reload_conf()")
	}
	set("synchronous_standby_names", "ANY 1 (*)")
	harness.Eventually(t, func() error { return harness.Differ("faults", len(r.faults()), 3) })
	harness.Contains(t, fmt.Sprint(r.faults()), "ALTER SYSTEM SET wal_level = logical", "ALTER SYSTEM SET max_replication_slots = 11", "take the hub for a standby")
	r.exec("SELECT pg_drop_replication_slot('other')")
	set("wal_level", "logical")
	set("synchronous_standby_names", "absent")
	server.Stop()
	server.Start(t)
	harness.Eventually(t, r.db.DB.Ping)
	r.begin()
	harness.Equal(t, "faults", len(r.faults()), 0)

	// A commit that waits for a standby is in the log, and not yet visible.
	unseen := func(statement string) (release func()) {
		tx := r.hold("SET LOCAL synchronous_commit = on; " + statement)
		go func() { _ = tx.Commit() }()
		const waiting = " FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
		harness.Eventually(t, func() error { return harness.Differ("waiting", r.value("SELECT count(*)"+waiting), "1") })
		return func() { r.exec("SELECT pg_cancel_backend(pid)" + waiting) }
	}
	release := unseen("INSERT INTO t VALUES (7)")
	r.expect("t >{id:7,n:null,body:null}")
	briefly, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	harness.Equal(t, "settled", r.log.Settle(briefly) == nil, false)
	release()
	idle := r.hold("INSERT INTO t VALUES (8)")
	harness.Must(t, r.log.Settle(t.Context()))
	harness.Must(t, idle.Rollback())
	harness.Equal(t, "visible", r.value("SELECT id FROM t ORDER BY 1"), "1 7")

	// Neither a lookup nor a poll goes by what it cannot see yet.
	release = unseen("UPDATE t SET id = 2 WHERE id = 1")
	time.Sleep(300 * time.Millisecond)
	release()
	r.expect("t {id:1}>{id:2,n:0,body:5000B}")
	release = unseen("ALTER TABLE t DROP body; DELETE FROM t WHERE id = 7")
	r.end()
	time.Sleep(300 * time.Millisecond)
	release()
	r.expect("shape t(id integer!, n integer)[id]", "t {id:7}>")

	r.awaitReleased()
	set("max_slot_wal_keep_size", "0")
	harness.Eventually(t, func() error {
		r.exec("INSERT INTO t SELECT max(id) + 1 FROM t", "SELECT pg_switch_wal()", "CHECKPOINT")
		return harness.Differ("status", r.slot("wal_status"), "lost")
	})
	r.expectLost("has removed WAL")
}
