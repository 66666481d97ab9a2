//go:build unix

package binlog_test

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

const orders = `CREATE TABLE %s (id bigint AUTO_INCREMENT PRIMARY KEY, customer int, status varchar(16), total decimal(12,2), note varchar(100), placed datetime(3))`

// counter takes rows and does nothing with them.
type counter struct {
	*follower
	left     int
	mostHeap uint64
}

func (c *counter) Reached(connectors.Position) error { return nil }

func (c *counter) Take(e *connectors.LogEvent) error {
	if e.Kind != connectors.RowInserted {
		return nil
	} else if c.left--; c.left%50_000 == 0 {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		c.mostHeap = max(c.mostHeap, memory.HeapInuse)
	}
	return map[bool]error{true: errCaughtUp}[c.left == 0]
}

func cpu(b *testing.B) time.Duration {
	var used syscall.Rusage
	harness.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &used))
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// drain reads the same backlog again and again, and reports this process's CPU time.
func drain(b *testing.B, f *follower, rows int) {
	began, c := cpu(b), &counter{follower: f}
	for b.Loop() {
		c.left = rows
		if err := f.log.Follow(b.Context(), f.at, c); c.left != 0 {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(cpu(b)-began)/float64(b.N*rows), "cpu-ns/row")
	b.ReportMetric(float64(c.mostHeap>>20), "heap-MB")
}

func BenchmarkSingleRowTransactions(b *testing.B) {
	const rows = 50_000
	for kind := range strings.FieldsSeq(both) {
		b.Run(kind, func(b *testing.B) {
			f := newFollower(b, kind)
			f.exec(fmt.Sprintf(orders, "t"), fmt.Sprintf(`CREATE PROCEDURE fill() BEGIN DECLARE i int DEFAULT 0; WHILE i < %d DO
				INSERT INTO t VALUES (NULL, i, 'paid', i / 7, 'leave it with the neighbour', NOW(3)); SET i = i + 1; END WHILE; END`, rows))
			f.begin("")
			f.exec("CALL fill()")
			drain(b, f, rows)
		})
	}
}

func BenchmarkATransactionOfAMillionRows(b *testing.B) {
	f := newFollower(b, "mariadb")
	f.exec(fmt.Sprintf(orders, "t"))
	f.begin("")
	f.exec("INSERT INTO t SELECT NULL, seq, 'paid', seq / 7, 'leave it with the neighbour', NOW(3) FROM seq_1_to_1000000")
	drain(b, f, 1_000_000)
}

func BenchmarkCheckOf500Tables(b *testing.B) {
	f := newFollower(b, "mariadb")
	for i := range 500 {
		f.exec(fmt.Sprintf(orders, fmt.Sprint("t", i)))
	}
	f.open(f.db.URL, "")
	for b.Loop() {
		harness.Equal(b, "findings", f.findings(), "")
	}
}
