package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinkhub/sinkhub/subscription"
)

// measuredAtOnce is how many connectors the brokers are asked about side by side.
const measuredAtOnce = 8

// Status reports on one connector.
func (h *Hub) Status(ctx context.Context, name string) (Status, error) {
	c, err := h.find(ctx, name)
	if err != nil {
		return Status{}, err
	}
	_, outage := h.subscriptions(ctx)
	ctx, cancel := h.patient(ctx)
	defer cancel()
	return c.status(ctx, h.peersUnless(ctx, outage), outage), nil
}

// Statuses reports on every connector, by name.
func (h *Hub) Statuses(ctx context.Context) ([]Status, error) {
	all, _, outage := h.known(ctx)
	if outage != nil && len(all) == 0 {
		return nil, outage
	}
	ctx, cancel := h.patient(ctx)
	defer cancel()
	// The oldest figures come first, so that slow brokers still get round to every connector.
	order, measured := make([]int, len(all)), make([]time.Time, len(all))
	for i, c := range all {
		order[i], measured[i] = i, c.gauge().latest().at
	}
	slices.SortStableFunc(order, func(a, b int) int { return measured[a].Compare(measured[b]) })
	statuses := make([]Status, len(all))
	peers := h.peersUnless(ctx, outage)
	var group, live errgroup.Group
	group.SetLimit(measuredAtOnce)
	for _, i := range order {
		among := &group
		if all[i].live != nil { // which may wait for its source, and must hold up no other
			among = &live
		}
		among.Go(func() error {
			statuses[i] = all[i].status(ctx, peers, outage)
			return nil
		})
	}
	return statuses, errors.Join(group.Wait(), live.Wait())
}

// peersUnless does not ask brokers that have just failed.
func (h *Hub) peersUnless(ctx context.Context, outage error) []string {
	if outage != nil {
		return h.reporters()
	}
	peers, _ := h.peers(ctx)
	return peers
}

// status asks the brokers, unless outage says that they have just failed.
func (c *connector) status(ctx context.Context, peers []string, outage error) Status {
	status := Status{Name: c.definition.Name, Sink: c.definition.Sink.Type, SubscriptionID: c.subscriptionID(), Merge: c.mergeStatus()}
	m, err := c.measure(ctx, outage)
	reports := c.reports(peers)
	view := status.addUp(reports, c.hub.instance)
	isLive := c.subscription != nil && c.isLive()
	if !isLive {
		status.Job = c.jobStatus(reports)
	}
	status.Notes = append(status.Notes, m.weaknesses...)
	if status.Merge != nil && (!view.runs || c.subscription == nil) {
		status.Merge.Next = time.Time{} // nothing keeps the schedule
	}
	if c.subscription != nil {
		status.Topic = c.subscription.Topic
	}
	status.Stale = err != nil && !errors.Is(err, subscription.ErrNoTopic)
	if status.setFigures(m, view); isLive {
		c.setLive(ctx, &status, m, reports, outage)
	}

	if isLive && errors.Is(err, subscription.ErrNoTopic) {
		err = nil // the connector makes it
	}
	if errors.Is(err, errSlow) || errors.Is(err, context.Canceled) {
		status.Notes, err = append(status.Notes, errSlow.Error()), nil
	} else if err == nil && len(view.readPoints) == 0 {
		err = m.problem // while the records are in hand, retention passing them loses nothing
	}
	if err != nil {
		status.Cause = c.definition.Secrets.Redact(err.Error())
	}
	if c.stored != nil {
		status.Owner = c.stored.Owner
	}
	c.setState(&status, view)
	return status
}

func (s *Status) setFigures(m measurement, view whole) {
	s.Dead, s.MeasuredAt, s.Partitions = m.dead, m.at.UTC(), append([]PartitionStatus{}, m.partitions...)
	for i := range s.Partitions {
		p := &s.Partitions[i]
		p.ReadPoint, p.Node = max(view.readPoints[p.Partition], p.SyncPoint), view.holders[p.Partition]
		s.Lag += p.Lag
	}
	switch {
	case len(s.Partitions) == 0:
		s.Lag = s.Totals.InFlight
		return
	case m.undated:
	case !m.oldest.IsZero():
		s.DoneTime, s.LagSeconds = minTime(m.oldest, m.at).UTC(), wholeSeconds(time.Since(m.oldest))
	case s.Stale:
		s.DoneTime = s.MeasuredAt // records may have come since
	default:
		s.DoneTime, s.LagSeconds = s.MeasuredAt, wholeSeconds(0)
	}
	if !m.expiry.IsZero() {
		s.Retention = &Retention{wholeSeconds(time.Until(m.expiry)), m.basis, m.bySize}
	} else if m.bySize {
		s.Retention = &Retention{BySize: true}
	}
}

func wholeSeconds(d time.Duration) *float64 { return new(max(d, 0).Truncate(time.Second).Seconds()) }

func (c *connector) setState(status *Status, view whole) {
	var since time.Time // if more is known than that it is so now
	switch {
	case c.stored != nil && c.stored.Pause != "":
		status.State, status.Cause, since = Paused, c.stored.Pause, c.stored.PauseSince
	case len(status.Nodes) == 0:
		status.State, since = Stopped, c.hub.observer.began
	case c.unresolved != nil && c.stopped != nil:
		status.State, status.Cause = Blocked, "this node cannot run it: "+c.unresolved.Error()
		since = lastOf(c.hub.observer.began, c.stored.Changed)
	case len(view.unresolved) == len(status.Nodes):
		status.State, status.Cause = Blocked, view.unresolved[0]
		since = lastOf(c.hub.observer.began, c.stored.Changed)
	default:
		status.Notes = append(status.Notes, view.unresolved...)
		settled := time.Since(lastOf(c.hub.observer.began, c.stored.Changed)) > 5*reportEvery // reports have had time to come
		if view.cause != "" {
			status.Cause, since = view.cause, view.failing
		} else if !view.runs && !view.expected && c.subscription == nil && settled && status.Cause == "" {
			status.Cause = "the node that stored it is not running it, and no other has found the same files; start that node, or apply a change on one that has them"
		}
		if job := status.Job; job != nil {
			status.Cause, view.busy = cmp.Or(status.Cause, c.jobFailure(job)), job.Current != nil || job.Queued > 0
		}
		switch {
		case status.Cause != "":
			status.State = Blocked
		case status.Lag > 0 || view.busy || !view.runs:
			status.State = Running
		default:
			status.State = Idle
		}
		if status.State != Blocked && view.busy == (status.State == Running) {
			since = lastOf(c.hub.observer.began, view.turned)
		}
	}
	if c.hub.isServing() {
		status.Since = c.gauge().observe(status, since).UTC()
	} else if status.State == Paused {
		status.Since = since.UTC()
	}
}

// observe remembers what only a status shows: a state that the connector's own work gives no time for,
// and an error that the brokers gave. It returns when the state began.
func (g *gauge) observe(status *Status, since time.Time) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if status.State == Blocked && status.Cause != status.LastError.Cause {
		g.lastError = Failure{status.Cause, time.Now().UTC()}
	}
	if g.lastError.Time.After(status.LastError.Time) {
		status.LastError = g.lastError
	}
	switch changed := status.State != g.state; {
	case changed && (since.IsZero() || since.Before(g.seen) && status.State != Blocked && status.State != Paused):
		g.since = time.Now()
	case changed || since.After(g.since):
		g.since = since
	}
	g.state, g.seen = status.State, time.Now()
	return g.since
}

func (g *gauge) latest() measurement {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.last
}
