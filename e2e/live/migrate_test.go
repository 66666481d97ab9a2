package live

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

var full = flag.Bool("full", false, "migrate 400,000 rows between every pair of servers")

func TestAMigrationUnderWritesAndKillsEndsEqual(t *testing.T) {
	rows, pause, usual := 8000, 5*time.Millisecond, map[string]string{"MariaDB": "PostgreSQL", "PostgreSQL": "MySQL", "MySQL": "MariaDB"}
	if *full {
		rows, pause, harness.Patience = 400_000, 0, 10*time.Minute
	} else {
		t.Parallel()
	}
	for from, source := range databases {
		for to, target := range databases {
			if !*full && usual[from] != to {
				continue
			}
			t.Run(from+" to "+to, func(t *testing.T) {
				if !*full {
					t.Parallel()
				}
				migrate(t, harness.NewSync(t, source(t), target(t)), rows, pause)
			})
		}
	}
}

func migrate(t *testing.T, s *harness.Sync, rows int, pause time.Duration) {
	s.From.Exec(t, "CREATE TABLE orders (id bigint PRIMARY KEY, amount decimal(20,4) NOT NULL, note varchar(60), body text)")
	// PostgreSQL stores a long text that will not compress apart, and leaves it out of an update.
	random := rand.New(rand.NewPCG(3, 4))
	var long strings.Builder
	for range 400 {
		fmt.Fprintf(&long, "%016x", random.Uint64())
	}
	row := func(n int) string {
		body := "NULL"
		if n%50 == 0 {
			body = fmt.Sprintf("'%d%s'", n, &long)
		}
		return fmt.Sprintf("%d, %d.%04d, '订单 %d', %s", 2*n, n, n%10000, n, body)
	}
	fill(t, s.From, "orders", rows, row)
	s.Source += fmt.Sprint(", split_rows: ", rows/40)
	s.Rest += fmt.Sprintf("job: {rows_per_second: %d}\n", rows/4)

	newest := rows
	stop := keepWriting(t, s.From, pause, func(r *rand.Rand) string {
		id := 2 * (1 + r.IntN(newest))
		switch kind := r.IntN(10); {
		case kind < 2:
			newest++
			return "INSERT INTO orders (id, amount, note, body) VALUES (" + row(newest) + ")"
		case kind < 3:
			return fmt.Sprint("DELETE FROM orders WHERE id = ", id)
		case kind < 4: // into a chunk that may have been copied already
			return fmt.Sprintf("UPDATE orders SET id = %d WHERE id = %d", 1+2*r.IntN(newest), id/100*100)
		case kind < 5:
			return fmt.Sprintf("UPDATE orders SET amount = amount + 1 WHERE id BETWEEN %d AND %d", id, id+40)
		default:
			return fmt.Sprintf("UPDATE orders SET amount = amount + 0.0001, note = 'n%d' WHERE id = %d", r.Int64(), id)
		}
	})

	hub := s.Serve(nil, s.Define())
	kill := func() {
		hub.Kill()
		hub.Start()
	}
	// awaitBeat returns once a change that is made now has arrived.
	beats := 0
	awaitBeat := func() {
		beats--
		s.From.Exec(t, fmt.Sprintf("INSERT INTO orders (id, amount) VALUES (%d, 0)", beats))
		awaitCount(t, s.To, fmt.Sprint("orders WHERE id = ", beats), 1)
	}
	for _, copied := range []int{rows / 8, rows / 2} {
		awaitCount(t, s.To, "orders", copied)
		kill()
	}
	awaitBeat()
	kill()
	s.From.Exec(t, "ALTER TABLE orders ADD COLUMN region varchar(8) DEFAULT 'east'")
	s.From.Exec(t, "UPDATE orders SET region = 'west' WHERE id < 400")
	awaitCount(t, s.To, "orders WHERE region = 'east'", rows/4)
	kill()
	for range 2 {
		awaitBeat()
		kill()
	}
	written := stop()
	awaitBeat()
	s.AwaitEqual("SELECT id, amount, note, body, region FROM orders ORDER BY id")
	hub.Await("shop", "caught up with no dead letter", func(s harness.Status) bool { return s.State == "idle" && s.Dead == 0 })
	t.Logf("%d rows are equal after %d writes, which made %d changes", count(s.To, "orders"), written, capturedOnce(t, harness.Connect(t, hub.Brokers[0])))
}
