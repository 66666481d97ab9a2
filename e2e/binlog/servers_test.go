package binlog_test

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/mysql"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

// These tests do to servers of their own what would upset the others.

func (f *follower) value(query string) string { return harness.Rows(f, f.db.DB, query)[0][0] }

func (f *follower) purge() {
	f.exec("FLUSH BINARY LOGS")
	harness.Eventually(f, func() error { // a file stays while a reader or a checkpoint needs it
		files := harness.Rows(f, f.db.DB, "SHOW BINARY LOGS")
		f.exec("PURGE BINARY LOGS TO '" + files[len(files)-1][0] + "'")
		return harness.Differ("files", len(harness.Rows(f, f.db.DB, "SHOW BINARY LOGS")), 1)
	})
}

// losesItsLog purges and resets the log, and leaves the follower at its end.
func losesItsLog(f *follower, hasGTIDs bool) {
	if f.purge(); hasGTIDs {
		f.exec("INSERT INTO t VALUES (10, 0)")
		f.gives("insert t {id:10,v:0}")
		f.exec("INSERT INTO t VALUES (11, 0)")
		f.purge()
	}
	f.loses("purged")
	reset := map[bool]string{true: "RESET MASTER", false: "RESET BINARY LOGS AND GTIDS"}[f.maria]
	f.exec("DELETE FROM t")
	f.restart()
	f.exec(reset)
	f.loses("reset")
	f.restart()
	time.Sleep(time.Second) // a file is known by the second in which it was begun
	f.exec(reset, "INSERT INTO t VALUES (12, 0)", "DELETE FROM t")
	f.loses("reset")
	f.restart()
}

// leavesNoGap begins while a commit is in the log and not yet in the table.
func leavesNoGap(f *follower, slow, quick string) {
	var writer sync.WaitGroup
	status := map[bool]string{true: "SHOW MASTER STATUS", false: "SHOW BINARY LOG STATUS"}[f.maria]
	offset := func() string { return harness.Rows(f, f.db.DB, status)[0][1] }
	for id, settle := range []func(){f.restart, func() { harness.Must(f, f.log.Settle(f.Context())) }} {
		f.exec("DELETE FROM t", slow)
		was := offset()
		writer.Go(func() { _, _ = f.db.DB.Exec("INSERT INTO t VALUES (?, 0)", id) })
		for offset() == was {
			time.Sleep(time.Millisecond)
		}
		settle()
		harness.Equal(f, "rows that a scan sees", f.value("SELECT COUNT(*) FROM t"), "1")
		writer.Wait()
		f.exec(quick)
	}
	f.restart()
}

func TestMySQLWithAndWithoutGTIDs(t *testing.T) {
	t.Parallel()
	server := servers.StartMySQL(t, append(slices.Clone(servers.BinlogOptions), "--gtid-mode=OFF", "--enforce-gtid-consistency=OFF")...)
	const slow, quick = "SET GLOBAL sync_binlog = 1, GLOBAL binlog_group_commit_sync_delay = 600000", "SET GLOBAL sync_binlog = 0, GLOBAL binlog_group_commit_sync_delay = 0"
	f := &follower{TB: t, db: server.NewDatabase(t)}
	rollsBack(f)
	leavesNoGap(f, slow, quick)
	losesItsLog(f, false)
	byFile := f.at

	f.exec("SET PERSIST enforce_gtid_consistency = ON", "SET GLOBAL gtid_mode = OFF_PERMISSIVE", "SET GLOBAL gtid_mode = ON_PERMISSIVE", "SET GLOBAL gtid_mode = ON")
	f.exec("INSERT INTO t VALUES (1, 1)")
	f.gives("insert t {id:1,v:1}")
	leavesNoGap(f, slow, quick)
	losesItsLog(f, true)
	f.exec("SET gtid_next = 'AUTOMATIC:tagged'", "INSERT INTO t VALUES (1, 1)", "SET gtid_next = AUTOMATIC", "INSERT INTO t VALUES (2, 2)")
	f.gives("insert t {id:1,v:1}", "insert t {id:2,v:2}")
	harness.Contains(t, f.places[0], ":tagged:1 ")

	// A promoted replica has another identity and other files, and the same GTIDs.
	executed := f.value("SELECT @@gtid_executed")
	server.Stop()
	harness.Must(t, os.Remove(server.Dir+"/data/auto.cnf"))
	server.Command = append(server.Command, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	server.Start(t)
	f.exec("RESET BINARY LOGS AND GTIDS")
	f.loses("no GTIDs in common")
	f.exec("SET GLOBAL gtid_purged = '"+executed+"'", "INSERT INTO t VALUES (3, 3)")
	f.gives("insert t {id:3,v:3}")
	f.at = byFile
	f.loses("no GTIDs in common")
}

func TestMariaDBAndItsReplica(t *testing.T) {
	t.Parallel()
	primary := servers.StartMariaDB(t, servers.BinlogOptions...)
	f := &follower{TB: t, db: primary.NewDatabase(t), maria: true}
	f.exec(pairs)
	f.begin("")
	const waits = "SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_master_timeout = 600, GLOBAL rpl_semi_sync_master_enabled = ON"
	leavesNoGap(f, waits, "SET GLOBAL rpl_semi_sync_master_enabled = OFF")
	losesItsLog(f, true)

	second := servers.StartMariaDB(t, append(slices.Clone(servers.BinlogOptions), "--log-bin=second", "--server-id=2", "--binlog-ignore-db=test2")...)
	replica := &follower{TB: t, db: second.NewDatabase(t), maria: true}
	replica.exec(pairs)
	f.open(replica.db.URL, "")
	f.loses("")
	host, port, _ := strings.Cut(primary.Addr, ":")
	replica.exec("RESET MASTER", fmt.Sprintf("CHANGE MASTER TO master_host = '%s', master_port = %s, master_user = 'root', master_use_gtid = slave_pos", host, port), "START SLAVE")
	awaitRows := func(count string) {
		harness.Eventually(t, func() error {
			return harness.Differ("the position", replica.value("SELECT @@gtid_slave_pos"), f.value("SELECT @@gtid_binlog_pos"))
		})
		harness.Equal(t, "rows", replica.value("SELECT COUNT(*) FROM t"), count)
	}
	awaitRows("0")
	harness.Contains(t, f.findings(), "!the server is a replica", "--log-slave-updates")
	ignored := &follower{TB: t, db: second.NewDatabase(t)}
	ignored.exec(pairs)
	ignored.open(ignored.db.URL, "")
	harness.Contains(t, ignored.findings(), "!binlog-ignore-db leaves test2 out")
	second.Stop()
	second.Command = append(second.Command, "--log-slave-updates")
	second.Start(t)

	f.open(f.db.URL, "")
	f.exec("INSERT INTO t VALUES (1, 1)", "SET gtid_domain_id = 7", "INSERT INTO t VALUES (2, 2)")
	f.gives("insert t {id:1,v:1}", "insert t {id:2,v:2}")
	f.exec("INSERT INTO t VALUES (3, 3)")
	awaitRows("3")
	replica.exec("STOP SLAVE", "INSERT INTO t VALUES (4, 4)")
	f.open(replica.db.URL, "")
	f.gives("insert t {id:3,v:3}", "insert t {id:4,v:4}")

	f.open(f.db.URL, "")
	f.restart()
	f.exec("SET GLOBAL binlog_row_metadata = NO_LOG, GLOBAL binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_expire_logs_seconds = 3600",
		"INSERT INTO t VALUES (5, 5)")
	harness.Contains(t, f.findings(), "SET GLOBAL binlog_row_metadata = 'FULL'", "!binlog_format is MIXED", "!binlog_row_image is MINIMAL", "\nthe binlog is kept for only 1h")
	if err := f.follow(); !connectors.IsTargetFault(err) {
		t.Errorf("got %v", err)
	}
	f.exec("SET GLOBAL binlog_row_metadata = FULL, GLOBAL binlog_format = ROW, GLOBAL binlog_row_image = FULL")
	f.gives("shape t id*,v replaced")
}

func TestThreeGrantsAreEnough(t *testing.T) {
	on(t, both, func(f *follower) {
		account := "reader_" + f.db.Name
		f.exec(pairs, "CREATE USER "+account+"@localhost IDENTIFIED BY 'secret'", "GRANT SELECT ON "+f.db.Name+".* TO "+account+"@localhost")
		address, err := url.Parse(f.db.URL)
		harness.Must(f, err)
		address.User = url.UserPassword(account, "secret")
		f.open(address.String(), "")
		_, fix, _ := strings.Cut(f.findings(), "!the account may not read the binlog → ")
		f.exec(fix)
		for i, options := range []string{"", "tls=false", "socket=" + f.db.Server.Dir + "/s.sock"} {
			address.RawQuery = options
			f.open(address.String(), "")
			harness.Equal(f, "findings", f.findings(), "")
			f.restart()
			f.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 0)", i))
			f.gives(fmt.Sprintf("insert t {id:%d,v:0}", i))
		}
	})
}

func TestTablesThatCannotBeFollowed(t *testing.T) {
	on(t, "mariadb", func(f *follower) {
		f.exec(pairs + " COMMENT 'ENGINE=FEDERATED ON DELETE CASCADE'")
		f.begin("")
		harness.Equal(f, "findings", f.findings(), "")
		f.exec("CREATE TABLE packed (id int PRIMARY KEY, v text COMPRESSED, w varchar(9) COMPRESSED, x char(9))", "INSERT INTO packed VALUES (1, 'a', 'b', 'c')",
			"CREATE TABLE exact (id int PRIMARY KEY, s bigint unsigned AS ROW START, e bigint unsigned AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING")
		harness.Contains(f, f.findings(), "!the column `v` of", "!the column `w` of", "exact is versioned by transaction")
		if err := f.follow(); !connectors.IsTargetFault(err) || !strings.Contains(err.Error(), "COMPRESSED") {
			f.Errorf("got %v", err)
		}
		f.exec("ALTER TABLE packed MODIFY v text, MODIFY w varchar(9)", "DROP TABLE exact")
		f.gives("shape packed id*,v,w,x replaced")
	})
}

func TestAnalyticDBHasNoLog(t *testing.T) {
	settings := mysql.AnalyticDBSource.Settings().(*mysql.SourceSettings)
	settings.Servers = sqlsource.Servers{URL: "mysql://127.0.0.1:1/unused"}
	source, err := settings.Open(connectors.Env{})
	harness.Must(t, err)
	_, err = source.(connectors.Logged).Logs()
	harness.Contains(t, fmt.Sprint(err), "AnalyticDB has no change log")
}

func TestACutConnectionIsTriedAgain(t *testing.T) {
	on(t, "mariadb", func(f *follower) {
		proxy := harness.NewProxy(f, f.db.Server.Addr)
		f.exec(pairs)
		f.open(f.db.URLVia(proxy.Addr), "")
		f.restart()
		f.exec("INSERT INTO t VALUES (1, 1)")
		f.before = func(*connectors.LogEvent) error { proxy.Cut(); return nil }
		err := f.log.Follow(f.Context(), f.at, f)
		if _, lost := err.(*connectors.LostLog); err == nil || lost || connectors.IsTargetFault(err) { //nolint:errorlint // it is not wrapped
			f.Errorf("got %v", err)
		}
		f.before = nil
		f.exec("INSERT INTO t VALUES (2, 2)")
		f.open(f.db.URLVia(proxy.Addr), "")
		f.gives("insert t {id:2,v:2}")
	})
}
