package api

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/hub"
)

// scrapeLife bounds the work that callers with no token can cause.
const scrapeLife = 2 * time.Second

var processStart = time.Now()

// addMonitoring serves what needs no token. None of it holds a cause, a setting or a record's contents.
func (s *Server) addMonitoring(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if s.Hub.Ready(r.Context()) != nil {
			http.Error(w, "the hub is stopping, or its brokers do not answer", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	var (
		mu   sync.Mutex
		text []byte
		made time.Time
	)
	latest := func(ctx context.Context) []byte {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(made) > scrapeLife {
			text = scrape(hub.As(context.WithoutCancel(ctx), hub.Admin), s.Hub)
			made = time.Now()
		}
		return text
	}
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = w.Write(latest(r.Context())) // the scraper has gone
	})
}

// exposition is Prometheus's text format.
type exposition struct{ bytes.Buffer }

func (e *exposition) family(name, help string) {
	kind := "gauge"
	if strings.HasSuffix(name, "_total") {
		kind = "counter"
	}
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// sample takes labels as pairs of name and value.
func (e *exposition) sample(name string, value float64, labels ...string) {
	var pairs []string
	for i := 0; i < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+`="`+labelEscapes.Replace(strings.ToValidUTF8(labels[i+1], "?"))+`"`)
	}
	if len(pairs) > 0 {
		name += "{" + strings.Join(pairs, ",") + "}"
	}
	fmt.Fprintln(e, name, strconv.FormatFloat(value, 'f', -1, 64))
}

func (e *exposition) single(name, help string, value float64) {
	e.family(name, help)
	e.sample(name, value)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func count(n int64) *float64 { return new(float64(n)) }

// measured leaves out a figure that the brokers have never given, since zero would look healthy.
func measured(s *hub.Status, n int64) *float64 {
	if s.Stale && s.MeasuredAt.IsZero() {
		return nil
	}
	return count(n)
}

// connectorMetrics have one sample for each connector whose value is known. Those of "this node" add up over a hub's
// nodes, and the rest are the same on each.
var connectorMetrics = []struct {
	name, help string
	value      func(*hub.Status) *float64
}{
	{"lag_records", "Records past the sync point.", func(s *hub.Status) *float64 { return measured(s, s.Lag) }},
	{"lag_seconds", "Age of the first record past the sync point, by its timestamp.", func(s *hub.Status) *float64 { return s.LagSeconds }},
	{"dead_letters", "Dead letters that are not replayed or discarded.", func(s *hub.Status) *float64 { return measured(s, s.Dead) }},
	{"retention_left_seconds", "Least time before age can take an undelivered record.", func(s *hub.Status) *float64 {
		if s.Retention == nil {
			return nil
		}
		return s.Retention.SecondsLeft
	}},
	{"stale", "1 if the brokers gave no new figures.", func(s *hub.Status) *float64 { return new(oneIf(s.Stale)) }},
	{"node_partitions", "Partitions that this node reads.", func(s *hub.Status) *float64 { return count(int64(len(s.Here().Partitions))) }},
	{"node_blocked", "1 if this node is blocked, or cannot use the definition.", func(s *hub.Status) *float64 { return new(oneIf(s.Here().Cause != "")) }},
	{"in_flight_records", "Records read by this node and not yet committed.", func(s *hub.Status) *float64 { return count(s.Here().Totals.InFlight) }},
	{"delivered_rows_total", "Rows that this node has stored.", func(s *hub.Status) *float64 { return count(s.Here().Totals.Delivered) }},
	{"filtered_rows_total", "Rows that this node has left out by a filter.", func(s *hub.Status) *float64 { return count(s.Here().Totals.Filtered) }},
	{"dead_rows_total", "Rows that this node has set aside.", func(s *hub.Status) *float64 { return count(s.Here().Totals.Dead) }},
}

func unixTime(t time.Time) *float64 {
	if t.IsZero() {
		return nil
	}
	return count(t.Unix())
}

func ofLastRun(value func(*hub.Run) float64) func(*hub.JobStatus) *float64 {
	return func(j *hub.JobStatus) *float64 {
		if j.Last == nil {
			return nil
		}
		return new(value(j.Last))
	}
}

// jobMetrics are the same on each node.
var jobMetrics = []struct {
	name, help string
	value      func(*hub.JobStatus) *float64
}{
	{"running", "1 while a run is under way.", func(j *hub.JobStatus) *float64 { return new(oneIf(j.Current != nil)) }},
	{"done_rows", "Rows in the finished splits of that run.", func(j *hub.JobStatus) *float64 { return count(j.Done) }},
	{"expected_rows", "About how many rows that run has.", func(j *hub.JobStatus) *float64 { return count(j.Expected) }},
	{"queued_runs", "Runs that were asked for and have not started.", func(j *hub.JobStatus) *float64 { return count(int64(j.Queued)) }},
	{"failed_times", "Scheduled times whose tries are used up.", func(j *hub.JobStatus) *float64 { return count(int64(len(j.Failed))) }},
	{"last_run_failed", "1 if the last run to end failed.", ofLastRun(func(r *hub.Run) float64 { return oneIf(r.State == hub.RunFailed) })},
	{"last_run_seconds", "How long that run took.", ofLastRun(func(r *hub.Run) float64 { return r.End.Sub(r.Start).Seconds() })},
	{"last_success_timestamp_seconds", "When a run last succeeded, in Unix seconds.", func(j *hub.JobStatus) *float64 { return unixTime(j.LastSuccess) }},
	{"next_run_timestamp_seconds", "When the next scheduled run or retry is due, in Unix seconds.", func(j *hub.JobStatus) *float64 { return unixTime(j.Next) }},
}

func (e *exposition) jobs(statuses []hub.Status) {
	for _, metric := range jobMetrics {
		name := "sinkhub_job_" + metric.name
		e.family(name, metric.help)
		for _, s := range statuses {
			if s.Job == nil {
				continue
			} else if value := metric.value(s.Job); value != nil {
				e.sample(name, *value, "connector", s.Name)
			}
		}
	}
}

func scrape(ctx context.Context, h *hub.Hub) []byte {
	var e exposition
	ready := make(chan bool, 1)
	go func() { ready <- h.Ready(ctx) == nil }()
	statuses, _ := h.Statuses(ctx) // sinkhub_ready shows the outage
	e.single("sinkhub_ready", "1 if the hub is serving and its brokers answer.", oneIf(<-ready))

	e.family("sinkhub_connector_state", "1 for the state that the connector is in.")
	for _, s := range statuses {
		for _, state := range []hub.State{hub.Running, hub.Idle, hub.Blocked, hub.Paused, hub.Stopped} {
			e.sample("sinkhub_connector_state", oneIf(s.State == state), "connector", s.Name, "topic", s.Topic, "state", string(state))
		}
	}
	for _, metric := range connectorMetrics {
		name := "sinkhub_connector_" + metric.name
		e.family(name, metric.help)
		for i := range statuses {
			if value := metric.value(&statuses[i]); value != nil {
				e.sample(name, *value, "connector", statuses[i].Name, "topic", statuses[i].Topic)
			}
		}
	}
	e.jobs(statuses)
	e.live(statuses)
	used, budget := h.Memory()
	e.single("sinkhub_memory_used_bytes", "Memory that records hold or have reserved.", float64(used))
	e.single("sinkhub_memory_budget_bytes", "The budget for records in memory.", float64(budget))
	e.process()
	return e.Bytes()
}

func (e *exposition) process() {
	samples := []metrics.Sample{{Name: "/sched/goroutines:goroutines"}, {Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	e.single("go_goroutines", "Goroutines that exist.", float64(samples[0].Value.Uint64()))
	e.single("go_memstats_heap_alloc_bytes", "Heap objects, live or not yet swept.", float64(samples[1].Value.Uint64()))
	e.single("go_gc_heap_live_bytes", "Heap objects that the last collection found alive.", float64(samples[2].Value.Uint64()))
	e.single("process_start_time_seconds", "When the process started, in Unix seconds.", float64(processStart.Unix()))

	// Only Linux has these. proc(5) numbers the fields from 1, and the third follows the name.
	const userTime, systemTime, residentPages, ticksPerSecond = 14, 15, 24, 100
	stat, _ := os.ReadFile("/proc/self/stat")
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < residentPages {
		return
	}
	field := func(number int) float64 {
		value, _ := strconv.ParseFloat(fields[number-3], 64)
		return value
	}
	e.single("process_cpu_seconds_total", "User and system CPU time.", (field(userTime)+field(systemTime))/ticksPerSecond)
	e.single("process_resident_memory_bytes", "Resident memory.", field(residentPages)*float64(os.Getpagesize()))
	if open, err := os.ReadDir("/proc/self/fd"); err == nil {
		e.single("process_open_fds", "Open file descriptors.", float64(len(open)))
	}
}
