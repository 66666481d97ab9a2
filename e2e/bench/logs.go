package main

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

const liveMemory = 300 << 20

// catchUp times `sinkhub run`, with the broker inside.
func (s *shop) catchUp(rows int) measurement {
	command := s.b.profiled(s.Command("run", "--data-dir", s.Path("data"), s.Define()), s.b.newName())
	syscall.Sync()
	m := measure(s.b, command, 0)
	m.rows = rows
	return m
}

// serve goes on from where catchUp has ended.
func (s *shop) serve() *harness.Hub {
	if s.b.profiles != "" {
		s.Env = append(s.Env, s.b.profileSetting(s.b.newName()))
	}
	hub := s.NewHub(nil, s.Path("data"), s.Path("log"), s.Define())
	hub.Start()
	hub.Await("shop", "idle", func(s harness.Status) bool { return s.State == "idle" })
	return hub
}

// backlog drains changes that were committed while the hub, and any replicas, were stopped.
func (b *bench) backlog(name string, from *servers.Database) {
	const tables, goal = 4, 50_000
	s := b.newShop(from, tables, max(b.records/10, 4))
	defer s.close()
	s.catchUp(0)
	var replicas []*replica
	if from.Server.Scheme == "mysql" {
		replicas = []*replica{s.newReplica(0), s.newReplica(4)}
	}
	s.churn(b.records)

	source, target := familyCPU(from.Server.PID()), familyCPU(s.To.Server.PID())
	hub := s.catchUp(b.records)
	source, target = familyCPU(from.Server.PID())-source, familyCPU(s.To.Server.PID())-target
	harness.Must(b, s.differs(s.To))
	s.To.Server.Close() // so that it does not vacuum while a replica is timed
	row(name, hub, fmt.Sprintf("The source took %.1f CPU-s, and the target %.1f", source.Seconds(), target.Seconds()), "50,000 a second", hub.rate() >= goal)
	for _, r := range replicas {
		rate := r.apply(b.records).rate()
		row(name, "", fmt.Sprintf("A replica with `slave_parallel_threads=%d`: %s rows/s; %.2f×", r.threads, thousands(rate), hub.rate()/rate), "1×", hub.rate() >= rate)
	}
}

// replica is a MariaDB that is set up for speed: it keeps no binlog, syncs no commit, and holds all in memory.
type replica struct {
	*shop
	db      *servers.Database
	threads int
}

func (s *shop) newReplica(threads int) *replica {
	server := servers.StartMariaDB(s.b, "--server-id=2", "--innodb-flush-log-at-trx-commit=0", "--innodb-buffer-pool-size=1G", "--innodb-log-file-size=1G",
		"--slave-parallel-mode=optimistic", fmt.Sprint("--slave-parallel-threads=", threads))
	r := &replica{s, server.NewDatabase(s.b), threads}
	host, port, _ := net.SplitHostPort(s.From.Server.Addr)
	// The source's first transaction made the database.
	r.db.Exec(s.b, fmt.Sprintf("SET GLOBAL gtid_slave_pos = '0-1-1'; CHANGE MASTER TO master_host = '%s', master_port = %s, master_user = 'root', master_use_gtid = slave_pos", host, port))
	r.follow()
	r.db.Exec(s.b, "STOP SLAVE")
	return r
}

func (r *replica) follow() {
	end := harness.Rows(r.b, r.From.DB, "SELECT @@gtid_binlog_pos")[0][0]
	r.db.Exec(r.b, "START SLAVE")
	harness.Equal(r.b, "the replica's wait", harness.Rows(r.b, r.db.DB, "SELECT master_gtid_wait('"+end+"', 600)")[0][0], "0")
}

func (r *replica) apply(changes int) measurement {
	defer r.db.Server.Close()
	defer r.db.DB.Close()
	syscall.Sync()
	start := time.Now()
	r.follow()
	m := measurement{rows: changes, elapsed: time.Since(start)}
	harness.Must(r.b, r.differs(r.db))
	return m
}

// liveDelay times each insert among the changes, from the moment that it was due to be sent to the source until a query of the target first sees it.
func (b *bench) liveDelay(name string, from *servers.Database) {
	const tables, perSecond, total, perCall = 4, 5000, 150_000, 10
	s := b.newShop(from, tables, 20_000)
	defer s.close()
	s.Rest = "batch: {interval: 100ms}\n"
	s.catchUp(0)
	hub := s.serve()
	defer hub.Terminate()
	syscall.Sync()

	start, cpu := time.Now(), cpuTime(hub.PID())
	due := func(at int) time.Time { return start.Add(time.Duration(at-at%perCall) * time.Second / perSecond) }
	written := make(chan error, 1)
	go func() {
		var err error
		for first := 0; first < total && err == nil; first += perCall {
			var statements string
			for at := first; at < first+perCall; at++ {
				statements += s.change(at%tables, at/tables)
			}
			time.Sleep(time.Until(due(first)))
			_, err = from.DB.Exec(statements)
		}
		written <- err
	}()
	var delays []time.Duration
	seen := make([]bool, total)
	for at := range seen {
		seen[at] = !inserts(at / tables)
	}
	for unseen := 0; unseen >= 0; unseen = slices.Index(seen, false) {
		if time.Sleep(10 * time.Millisecond); time.Since(due(total)) > time.Minute {
			b.Fatalf("change %d has not arrived", unseen)
		}
		var queries []string
		for table := range tables {
			queries = append(queries, fmt.Sprintf("SELECT (id - %d) * %d + %d FROM %s WHERE id BETWEEN %d AND %d",
				s.rows, tables, table, tableName(table), s.rows+unseen/tables, s.rows+unseen/tables+perSecond))
		}
		rows := harness.Rows(b, s.To.DB, strings.Join(queries, " UNION ALL "))
		now := time.Now()
		for _, cells := range rows {
			if at, _ := strconv.Atoi(cells[0]); !seen[at] {
				seen[at], delays = true, append(delays, now.Sub(due(at)))
			}
		}
	}
	share := coreShare(hub.PID(), cpu, start)
	harness.Must(b, <-written)
	harness.Eventually(b, func() error { return s.differs(s.To) })
	slices.Sort(delays)
	p50, p99 := delays[len(delays)/2], delays[len(delays)*99/100]
	row(name+", at 5,000 a second", fmt.Sprintf("p50 %d ms, p99 %d ms, most %d ms; %.0f%% of a core", p50.Milliseconds(), p99.Milliseconds(), slices.Max(delays).Milliseconds(), share),
		"", "p99 under 500 ms", p99 < 500*time.Millisecond)
}

// manyTables copies them, follows changes to all of them, and then watches the hub do nothing.
func (b *bench) manyTables(name string, from *servers.Database) {
	const tables, rows, changes, watch = 500, 1000, 200_000, 15 * time.Second
	s := b.newShop(from, tables, rows)
	defer s.close()
	s.Rest = "batch: {interval: 1s}\n"
	copied, again := s.catchUp(tables*rows), s.catchUp(0)
	row(name+", copied", fmt.Sprintf("%.1f s, %v", copied.elapsed.Seconds(), copied), fmt.Sprintf("A run with nothing to do: %.1f s", again.elapsed.Seconds()),
		"Under 300 MB", copied.peakRSS < liveMemory)

	s.churn(changes)
	drained := s.catchUp(changes)
	row(name+", a backlog for all", drained, "", "Under 300 MB", drained.peakRSS < liveMemory)

	hub := s.serve()
	defer hub.Terminate()
	s.churn(changes / 2)
	harness.Eventually(b, func() error { return s.differs(s.To) })
	peak := peakRSS(hub.PID())
	row(name+", all changing under `serve`", fmt.Sprintf("%d MB", peak>>20), "", "Under 300 MB", peak < liveMemory)

	time.Sleep(watch / 5)
	start, cpu := time.Now(), cpuTime(hub.PID())
	time.Sleep(watch)
	row(name+", idle", fmt.Sprintf("%.1f%% of a core", coreShare(hub.PID(), cpu, start)), "", "", true)
}

// oneTransaction has the log alone bring a table's rows, all of one commit.
func (b *bench) oneTransaction(name string, from *servers.Database) {
	s := b.newShop(from, 1, 0)
	defer s.close()
	s.catchUp(0)
	s.load(0, b.records)
	m := s.catchUp(b.records)
	harness.Must(b, s.differs(s.To))
	row(name, m, "", "Under 300 MB", m.peakRSS < liveMemory)
}
