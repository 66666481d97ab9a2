// Package live tests live sources from end to end: the copy, the changes after it, kills and frozen nodes.
package live

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

type database = func(servers.T) *servers.Database

var databases = map[string]database{"MariaDB": servers.LoggedMariaDB, "MySQL": servers.LoggedMySQL, "PostgreSQL": servers.LoggedPostgreSQL}

// eachFamily runs a test from MariaDB to PostgreSQL, and the other way.
func eachFamily(t *testing.T, test func(*testing.T, *harness.Sync)) {
	t.Parallel()
	for from, to := range map[string]string{"MariaDB": "PostgreSQL", "PostgreSQL": "MariaDB"} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			test(t, harness.NewSync(t, databases[from](t), databases[to](t)))
		})
	}
}

// fill inserts rows numbered from 1.
func fill(t *testing.T, db *servers.Database, table string, rows int, row func(n int) string) {
	t.Helper()
	for first := 1; first <= rows; first += 2000 {
		var values []string
		for n := first; n < first+2000 && n <= rows; n++ {
			values = append(values, "("+row(n)+")")
		}
		db.Exec(t, "INSERT INTO "+table+" VALUES "+strings.Join(values, ","))
	}
	if db.Server.Scheme == "postgres" {
		db.Exec(t, "ANALYZE "+table)
	} else {
		db.Exec(t, "ANALYZE TABLE "+table)
	}
}

func plain(t *testing.T, db *servers.Database, table string, rows int) {
	t.Helper()
	db.Exec(t, "CREATE TABLE "+table+" (id int PRIMARY KEY, v varchar(40))")
	fill(t, db, table, rows, func(n int) string { return fmt.Sprintf("%d, 'v%d'", n, n) })
}

// count is 0 for a table that is not there.
func count(db *servers.Database, from string) int {
	_, rows, err := harness.Query(db.DB, "SELECT count(*) FROM "+from)
	if err != nil {
		return 0
	}
	n, _ := strconv.Atoi(rows[0][0])
	return n
}

func awaitCount(t *testing.T, db *servers.Database, from string, least int) {
	t.Helper()
	harness.Eventually(t, func() error {
		return harness.Differ(fmt.Sprint("at least ", least, " rows in ", from), count(db, from) >= least, true)
	})
}

// keepWriting runs statements until stop is called, which returns how many changed a row. The server may refuse some.
func keepWriting(t *testing.T, db *servers.Database, pause time.Duration, next func(*rand.Rand) string) (stop func() int) {
	ctx, cancel := context.WithCancel(context.Background())
	var (
		writing sync.WaitGroup
		changed int
	)
	writing.Go(func() {
		for random := rand.New(rand.NewPCG(1, 2)); ctx.Err() == nil; time.Sleep(pause) {
			if result, err := db.DB.Exec(next(random)); err == nil {
				rows, _ := result.RowsAffected()
				changed += int(min(rows, 1))
			}
		}
	})
	stop = func() int {
		cancel()
		writing.Wait()
		return changed
	}
	t.Cleanup(func() { stop() })
	return stop
}

// capturedOnce checks that no change of the source stands twice in the topic, and returns how many there are.
func capturedOnce(t *testing.T, broker *harness.Broker) int {
	t.Helper()
	seen := map[captured.Place]int64{}
	for _, record := range broker.Read("shop.changes") {
		entry := captured.ReadEntry(record.Value, record.Offset)
		if entry == nil || !entry.Op.IsRow() {
			continue
		}
		entry.From = ""
		if first, twice := seen[entry.Place]; twice {
			t.Fatalf("offsets %d and %d hold the same change: %s", first, record.Offset, record.Value)
		}
		seen[entry.Place] = record.Offset
	}
	return len(seen)
}
