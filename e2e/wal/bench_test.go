//go:build unix

package wal_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	harness.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkFollow reads a backlog of rows with six columns. cpu-ns/change leaves out the server's time.
func BenchmarkFollow(b *testing.B) {
	const changes = 100_000
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint(size, "-row-transactions"), func(b *testing.B) {
			r := rigOn(b, servers.LoggedPostgreSQL(b), "CREATE TABLE t (id bigint PRIMARY KEY, name text, price numeric(12,2), paid bool, at timestamptz, note varchar(80))")
			seen := 0
			r.onRow = func(*connectors.LogEvent) { seen++ }
			r.begin().stop()
			r.exec(fmt.Sprintf(`DO $$ BEGIN FOR i IN 0..%d BY %d LOOP
				INSERT INTO t SELECT n, 'name ' || n, n / 7.0, n %% 2 = 0, now(), repeat('x', 60) FROM generate_series(i, i + %[2]d - 1) n; COMMIT; END LOOP; END $$`, changes-1, size))
			from, end, spent := r.position(), r.end(), cpuTime(b)
			for b.Loop() {
				r.at = from
				r.follow()
				r.await(end)
				r.stop()
			}
			harness.Equal(b, "changes", seen, b.N*changes)
			b.ReportMetric(float64(cpuTime(b)-spent)/float64(seen), "cpu-ns/change")
			b.ReportMetric(float64(seen)/b.Elapsed().Seconds(), "changes/s")
		})
	}
}

// BenchmarkCatalog has 500 tables of 20 columns. A poll is End's round trip, after a commit that changes no table.
func BenchmarkCatalog(b *testing.B) {
	columns := "id int PRIMARY KEY"
	for i := range 19 {
		columns += fmt.Sprintf(", c%d varchar(%d)", i, i+1)
	}
	r := rigOn(b, servers.LoggedPostgreSQL(b), "DO $$ BEGIN FOR i IN 1..500 LOOP EXECUTE 'CREATE TABLE t' || i || ' ("+columns+")'; COMMIT; END LOOP; END $$").begin()
	b.Run("check", func(b *testing.B) {
		for b.Loop() {
			harness.Equal(b, "faults", len(r.faults()), 0)
		}
	})
	b.Run("poll", func(b *testing.B) {
		for b.Loop() {
			r.expect()
		}
	})
}
