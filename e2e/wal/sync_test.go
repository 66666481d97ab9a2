package wal_test

import (
	"testing"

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
