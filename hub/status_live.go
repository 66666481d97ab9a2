package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	// sourcePatience is how long a status waits for a source, which is left alone for sourceRest if it fails.
	sourcePatience, sourceRest = 2 * time.Second, 5 * time.Second
	// passingTime is how long a status that would otherwise be idle gives the capture to reach the log's end.
	passingTime = 1700 * time.Millisecond
	// A connector follows while it is within followingDelay, beside its batch interval, and followingBytes.
	followingDelay, followingBytes = 10 * time.Second, 16 << 20
)

// Stage is how far a live connector, or one of its tables, has got.
type Stage string

// The stages.
const (
	Starting    Stage = "starting"    // it has not begun to follow the log
	Copying     Stage = "copying"     // a copy is due or under way
	CatchingUp  Stage = "catching up" // older changes are being applied
	Following   Stage = "following"
	Lost        Stage = "lost"         // changes are gone, and only a new copy can go on
	NotFollowed Stage = "not followed" // the table is only copied
)

// LiveStatus is where a connector stands that follows a database's change log.
type LiveStatus struct {
	Stage Stage `json:"stage"`
	// Done counts the rows of the copy under way, out of about Expected.
	Done     int64         `json:"done"`
	Expected int64         `json:"expected"`
	Logs     []LogStatus   `json:"logs"`
	Tables   []TableStatus `json:"tables"`
	// Uncounted is how many records at the end of the backlog are not in the tables' figures yet.
	Uncounted int64 `json:"uncounted,omitempty"`
}

// LogStatus is one server's log. Its figures are left out if the server has not given them.
type LogStatus struct {
	Name string `json:"name,omitempty"`
	// Behind is the bytes of log that are not captured, and Held those that the server keeps for Holder.
	Behind *int64 `json:"behind_bytes,omitempty"`
	Held   *int64 `json:"held_bytes,omitempty"`
	Holder string `json:"holder,omitempty"`
	// Cause is why it is lost, or why there are no figures.
	Cause string `json:"cause,omitempty"`
}

// TableStatus is one table of the source. The most delayed come first.
type TableStatus struct {
	Name  string `json:"name"`
	Stage Stage  `json:"stage"`
	// Pending counts its captured changes past the sync point, and DelaySeconds is since the first was committed.
	Pending      int64    `json:"pending"`
	DelaySeconds *float64 `json:"delay_seconds,omitempty"`
}

// liveGauge is what a gauge remembers of a live connector. backlog belongs to whoever is through the turnstile.
type liveGauge struct {
	backlog backlog

	mu      sync.Mutex
	failure error
	failed  time.Time
}

// setLive adds what the topic alone does not show. Until the target has all that the source had
// when the status was asked for, the lag is at least 1.
func (c *connector) setLive(ctx context.Context, status *Status, m measurement, reports []report, outage error) {
	store, live := c.hub.captureStore(c.definition.Name), &LiveStatus{Logs: []LogStatus{}, Tables: []TableStatus{}}
	status.Live = live
	if outage == nil {
		_, _ = c.hub.subscriptions(ctx) // an order that the sync point has passed is then among the rounds
	}
	for _, r := range reports {
		live.Done, live.Expected = max(live.Done, r.Done), max(live.Expected, r.Expected, r.Done)
	}
	mark, _ := store.mark() // the capture reports what cannot be read
	c.setStages(live, store, mark, m)
	runs := slices.ContainsFunc(reports, func(r report) bool { return r.Runs && r.Cause == "" })
	behind := c.setLogs(ctx, status, store, &mark, runs && outage == nil && live.Stage == Following && status.Lag == 0)
	if live.Stage == Following && (behind > followingBytes || m.longestDelay() > c.definition.Rule.Interval+followingDelay) {
		live.Stage = CatchingUp
	}

	if len(m.partitions) > 0 {
		status.Lag = max(status.Lag, mark.Next-max(m.partitions[0].SyncPoint, m.partitions[0].First))
		live.Uncounted = max(live.Uncounted, mark.Next-m.pending.to)
	}
	if live.Stage == Copying {
		status.Lag += live.Expected - live.Done
	} else {
		live.Done, live.Expected = 0, 0
	}
	if live.Stage != Following || behind > 0 {
		status.Lag = max(status.Lag, 1)
	}
	switch delay := m.longestDelay(); {
	case status.Lag == 0:
	case delay > 0 && live.Stage != Copying && live.Stage != Lost:
		status.DoneTime, status.LagSeconds = time.Now().Add(-delay).UTC(), wholeSeconds(delay)
	default: // the age of what is not captured, or not copied, is not known
		status.DoneTime, status.LagSeconds = time.Time{}, nil
	}
}

func (m *measurement) longestDelay() (longest time.Duration) {
	for _, table := range m.pending.tables {
		longest = max(longest, time.Since(time.UnixMilli(table.oldest)), 1)
	}
	return longest
}

func (c *connector) setStages(live *LiveStatus, store captureStore, mark captureMark, m measurement) {
	now, _, _ := subscription.LoadOwned[rounds](store.state, store.roundsKey())
	stages, allAsked := map[string]Stage{}, false
	unmet := slices.DeleteFunc(slices.Clone(m.pending.orders), func(r round) bool { return r.At < now.Next && now.Generation == c.subscription.Generation() })
	for _, r := range slices.Concat(now.Queue, unmet) {
		for name := range r.Tables {
			if stages[name] = Copying; r.Caught != nil {
				stages[name] = CatchingUp
			}
		}
	}
	for _, key := range store.state.Keys(store.askedPrefix()) {
		if request, found, _ := subscription.Load[copyRequest](store.state, key); found && key != store.askedPrefix()+mark.Answered {
			allAsked = allAsked || len(request.Tables) == 0
			for _, name := range request.Tables {
				stages[name] = Copying
			}
		}
	}
	known, _ := store.tables()
	listed, some := map[string]bool{}, map[Stage]bool{}
	for _, table := range known {
		shown := TableStatus{Name: table.Name, Stage: cmp.Or(stages[table.Name], Following)}
		if table.Due != 0 || allAsked {
			shown.Stage = Copying
		} else if !table.Followed && shown.Stage == Following {
			shown.Stage = NotFollowed
		}
		if pending := m.pending.tables[table.Name]; pending != nil {
			shown.Pending, shown.DelaySeconds = pending.count, wholeSeconds(time.Since(time.UnixMilli(pending.oldest)))
		}
		if some[shown.Stage] = true; !listed[table.Name] { // shards share names
			listed[table.Name], live.Tables = true, append(live.Tables, shown)
		}
	}
	slices.SortFunc(live.Tables, func(a, b TableStatus) int {
		return cmp.Or(cmp.Compare(b.delay(), a.delay()), cmp.Compare(a.Name, b.Name))
	})
	first := int64(0)
	if len(m.partitions) > 0 {
		first, live.Uncounted = m.partitions[0].First, max(m.partitions[0].End-m.pending.to, 0)
	}
	switch {
	case len(mark.Lost) > 0 || m.problem != nil || store.lostRound(first):
		live.Stage = Lost
	case len(mark.Logs) == 0:
		live.Stage = Starting
	case some[Copying] || mark.Due:
		live.Stage = Copying
	case some[CatchingUp] || len(now.Queue) > 0 || live.Uncounted > 0:
		live.Stage = CatchingUp
	default:
		live.Stage = Following
	}
}

func (t *TableStatus) delay() float64 {
	if t.DelaySeconds == nil {
		return -1
	}
	return *t.DelaySeconds
}

// setLogs asks the source, and returns how many bytes are not captured: at least 1 if that is not known.
// With awaits, it leaves mark at a later one if that has passed what the source had at first.
func (c *connector) setLogs(ctx context.Context, status *Status, store captureStore, mark *captureMark, awaits bool) (behind int64) {
	var logs []connectors.Log
	if c.live != nil && c.unresolved == nil {
		opened, closeLogs, err := c.hub.openLogs(c.definition)
		if err != nil {
			return 1 // the capture reports it
		}
		defer closeLogs()
		logs = opened
	}
	status.Notes = append(status.Notes, store.leftovers(logs)...)
	if logs == nil {
		status.Notes = append(status.Notes, "its definition is not at hand, so the lag leaves out what the source has that is not captured")
	}
	status.Live.Logs = make([]LogStatus, len(logs))
	marks, asking := make([]captureMark, len(logs)), sync.WaitGroup{}
	for i, log := range logs {
		asking.Go(func() { status.Live.Logs[i], marks[i] = c.askLog(ctx, log, *mark, awaits) })
	}
	asking.Wait()
	for i, log := range status.Live.Logs {
		if mark.Next, mark.Due = max(mark.Next, marks[i].Next), mark.Due || marks[i].Due; log.Behind == nil {
			behind++
		} else {
			behind += *log.Behind
		}
		if log.Held != nil && c.stored != nil && c.stored.Pause != "" {
			status.Notes = append(status.Notes, "while it is paused, "+log.Holder+" holds ever more of the source's log; `sinkhub delete "+status.Name+"` drops it")
		}
	}
	return behind
}

func (c *connector) askLog(ctx context.Context, log connectors.Log, mark captureMark, awaits bool) (LogStatus, captureMark) {
	name := log.Name()
	status := LogStatus{Name: name, Cause: mark.Lost[name]}
	place, begun := mark.Logs[name]
	if !begun {
		return status, mark
	}
	standing, err := c.measureLog(ctx, log, place.From)
	if err != nil {
		status.Cause = cmp.Or(status.Cause, c.definition.Secrets.Redact(err.Error()))
		return status, mark
	}
	if standing.Holder != "" {
		status.Holder, status.Held = standing.Holder, &standing.Held
	}
	if status.Cause != "" {
		return status, mark
	} else if status.Behind = &standing.Behind; !awaits || standing.Behind == 0 {
		return status, mark
	}
	// Writes to a server's other tables keep its end moving, so what counts is to pass the end as it was.
	ctx, cancel := context.WithTimeout(ctx, passingTime)
	defer cancel()
	for seen := place.From; pause(ctx, gatePoll/4); {
		_, _ = c.hub.subscriptions(ctx) // without news, it stays behind
		later, _ := c.live.store.mark()
		if later.Logs[name].From == seen {
			continue
		}
		seen = later.Logs[name].From
		before, beforeErr := log.Standing(ctx, place.From)
		after, afterErr := log.Standing(ctx, seen)
		if cmp.Or(beforeErr, afterErr) == nil && before.Behind-after.Behind >= standing.Behind {
			status.Behind = new(int64(0))
			return status, later
		}
	}
	return status, mark
}

var errSourceSilent = errors.New("the source did not answer in time")

func (c *connector) measureLog(ctx context.Context, log connectors.Log, at connectors.Position) (standing connectors.LogStanding, err error) {
	defer c.contain(&err)
	g := &c.gauge().live
	g.mu.Lock()
	failure, failed := g.failure, g.failed
	if g.mu.Unlock(); time.Since(failed) < sourceRest {
		return standing, failure
	}
	patient, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	if standing, err = log.Standing(patient, at); err != nil && patient.Err() != nil {
		if err = errSourceSilent; ctx.Err() == nil {
			g.mu.Lock()
			defer g.mu.Unlock()
			g.failure, g.failed = err, time.Now()
		}
	}
	return standing, err
}
