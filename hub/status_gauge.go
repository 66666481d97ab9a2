package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	// brokerPatience is how long a serving hub's status waits for one step. A hub that is opened for
	// one command has no earlier figures to show, and waits for as long as the work may take.
	brokerPatience, longestAsk = 3 * time.Second, 2 * time.Minute
	retentionLife              = time.Minute
)

var (
	errBrokersDown = errors.New("the brokers do not answer")
	// errSlow is no outage: the brokers have just answered something else.
	errSlow = errors.New("the brokers were too slow to give new figures")
)

func (h *Hub) isServing() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.serving != nil
}

func (h *Hub) patient(ctx context.Context) (context.Context, context.CancelFunc) {
	if h.isServing() {
		return context.WithTimeoutCause(ctx, brokerPatience, errSlow)
	}
	return context.WithTimeoutCause(ctx, longestAsk, errSlow)
}

// turnstile lets one call to the brokers through at a time.
type turnstile struct {
	once sync.Once
	busy chan struct{}
}

// through waits for ask only until ctx ends. Calls to the brokers cannot be interrupted, so ask then
// goes on alone, and the turnstile keeps such calls from piling up.
func through[T any](ctx context.Context, g *turnstile, ask func(context.Context) (T, error)) (none T, _ error) {
	g.once.Do(func() { g.busy = make(chan struct{}, 1) })
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	select {
	case g.busy <- struct{}{}:
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	var (
		answer T
		err    error
		done   = make(chan struct{})
	)
	go func() {
		defer func() { <-g.busy; close(done) }()
		defer connectors.Contain(&err)
		alone, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestAsk)
		defer cancel()
		answer, err = ask(alone)
	}()
	select {
	case <-done:
		return answer, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// observer is what a hub remembers for status, history and metrics.
type observer struct {
	began   time.Time
	memory  int64
	syncing turnstile
	calling turnstile // the roll of nodes
	gauges  sync.Map  // by gaugeKey, *gauge
}

type gaugeKey struct{ connector, topic string }

// gauge outlives edits to its connector.
type gauge struct {
	asking turnstile
	// heads, rules and weak belong to whoever is through the turnstile.
	heads map[int32]head
	rules retentionRules
	weak  struct {
		at    time.Time
		notes []string
	}

	live liveGauge

	mu        sync.Mutex
	last      measurement
	lastError Failure
	state     State
	since     time.Time
	seen      time.Time // when state was last observed
	series    series
}

func (c *connector) gauge() *gauge {
	key := gaugeKey{connector: c.definition.Name}
	if c.subscription != nil {
		key.topic = c.subscription.Topic
	}
	g, found := c.hub.observer.gauges.Load(key)
	if !found {
		g, _ = c.hub.observer.gauges.LoadOrStore(key, &gauge{})
	}
	return g.(*gauge)
}

// measurement is what the brokers said of a connector at one time.
type measurement struct {
	at         time.Time
	dead       int64
	partitions []PartitionStatus
	weaknesses []string
	// problem is why reading cannot go on from the sync point.
	problem error
	// oldest is the earliest time of a partition's first undelivered record; undated says that one has none.
	oldest  time.Time
	undated bool
	// expiry is the earliest that age can take an undelivered record, or zero.
	expiry time.Time
	basis  string
	bySize bool
	// pending is what a live connector's topic has past the sync point.
	pending stretch
}

// head is a partition's first record at or past a sync point.
type head struct {
	topicID string
	sync    int64
	found   bool
	// stamp is its timestamp, or zero, and seen when the hub first read it.
	stamp, seen time.Time
}

type retentionRules struct {
	at     time.Time
	age    time.Duration // negative for none
	bySize bool
}

// measure returns the latest figures, which are old if there is an error.
func (c *connector) measure(ctx context.Context, outage error) (measurement, error) {
	g, asked := c.gauge(), time.Now()
	if outage != nil {
		return g.latest(), outage
	}
	_, err := through(ctx, &g.asking, func(ctx context.Context) (none struct{}, _ error) {
		if g.latest().at.After(asked) {
			return none, nil // another caller has just asked
		}
		m, err := c.askBrokers(ctx, g)
		g.mu.Lock()
		defer g.mu.Unlock()
		if err == nil {
			g.last = m
		} else if errors.Is(err, subscription.ErrNoTopic) || errors.Is(err, ErrForbidden) {
			g.last = measurement{dead: m.dead}
		}
		return none, err
	})
	return g.latest(), err
}

func minTime(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func lastOf(times ...time.Time) (last time.Time) {
	for _, t := range times {
		if t.After(last) {
			last = t
		}
	}
	return last
}

func (c *connector) askPlace(ctx context.Context) (*subscription.Progress, error) {
	progress, err := c.subscription.Progress(ctx)
	if errors.Is(err, subscription.ErrNoSubscription) && c.definition.Source.Topic != nil {
		return c.subscription.Preview(c.definition.Source.Topic.Start.Moment)
	}
	return progress, err
}

func (c *connector) askBrokers(ctx context.Context, g *gauge) (m measurement, err error) {
	m.at, m.weaknesses = time.Now(), c.weaknesses(g)
	if m.dead, err = c.hub.countDead(ctx, c.definition.Name); err != nil {
		return m, err
	} else if c.subscription == nil {
		c.measureSplits(ctx, &m)
		return m, nil
	}
	if err := c.hub.mayReach(c.definition); err != nil {
		return m, err
	}
	progress, err := c.askPlace(ctx)
	if err != nil {
		return m, err
	}
	m.problem = c.subscription.Problem(progress)
	for _, p := range progress.Partitions {
		place := PartitionStatus{Partition: p.Sync.Partition, First: p.First, End: p.End, Lag: p.Lag(), SyncPoint: p.Sync.Offset}
		if place.Lag > 0 {
			// Retention may take the record meanwhile, which costs only its time.
			first, err := c.headOf(ctx, g, progress.Topic, place)
			m.undated = m.undated || err != nil || first.found && first.stamp.IsZero()
			if first.found {
				place.Oldest = first.stamp
				m.note(first, c.retentionOf(g), c.hub.storedAt(progress.Topic.Name, place))
			}
		}
		m.partitions = append(m.partitions, place)
	}
	if c.isLive() {
		p := m.partitions[0]
		m.pending, _ = g.live.backlog.count(ctx, c, progress.Topic.ID, max(p.SyncPoint, p.First), p.End) // what is not counted is shown as such
	}
	return m, nil
}

// weaknesses names the topics that the connector writes which are not safely replicated.
func (c *connector) weaknesses(g *gauge) []string {
	if time.Since(g.weak.at) > retentionLife {
		cluster, name := c.hub.cluster, c.definition.Name
		notes := []string{cluster.State().Weakness(), cluster.Weakness(definition.DeadTopic(name)), cluster.Weakness(marksTopic(name))}
		if topic := c.definition.WritesTopic(); topic != "" {
			notes = append(notes, cluster.Weakness(topic))
		}
		g.weak.at, g.weak.notes = time.Now(), slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	}
	return g.weak.notes
}

// headOf reads a record only when the sync point has moved.
func (c *connector) headOf(ctx context.Context, g *gauge, topic subscription.Topic, p PartitionStatus) (head, error) {
	first := head{topicID: topic.ID, sync: max(p.SyncPoint, p.First), seen: time.Now()}
	if known := g.heads[p.Partition]; known.found && known.topicID == first.topicID && known.sync == first.sync {
		return known, nil
	}
	err := c.hub.scanPartition(ctx, topic.Name, p.Partition, first.sync, p.End, func(r *subscription.Record) bool {
		if first.found = true; r.Time > 0 {
			first.stamp = time.UnixMilli(min(r.Time, lastMillisecond)).UTC()
		}
		return false
	})
	if g.heads == nil {
		g.heads = map[int32]head{}
	}
	g.heads[p.Partition] = first
	return first, err
}

// retentionOf foretells nothing if the brokers keep a topic's settings from this account.
func (c *connector) retentionOf(g *gauge) retentionRules {
	if time.Since(g.rules.at) > retentionLife {
		g.rules = retentionRules{at: time.Now(), age: -1}
		if configs, err := c.hub.cluster.TopicConfigs(c.subscription.Topic); err == nil && strings.Contains(configs["cleanup.policy"], "delete") {
			const century = 100 * 365 * 24 * int64(time.Hour/time.Millisecond)
			if millis, err := strconv.ParseInt(configs["retention.ms"], 10, 64); err == nil && millis < century {
				g.rules.age = time.Duration(millis) * time.Millisecond
			}
			bytes, err := strconv.ParseInt(configs["retention.bytes"], 10, 64)
			g.rules.bySize = err == nil && bytes >= 0
		}
	}
	return g.rules
}

func (h *Hub) storedAt(topic string, p PartitionStatus) time.Time {
	if h.StoredAt == nil {
		return time.Time{}
	}
	return h.StoredAt(topic, p.Partition, max(p.SyncPoint, p.First))
}

// note takes in one partition's first undelivered record. Segments go oldest first, so no later one can go before it.
func (m *measurement) note(first head, rules retentionRules, stored time.Time) {
	if !first.stamp.IsZero() && (m.oldest.IsZero() || first.stamp.Before(m.oldest)) {
		m.oldest = first.stamp
	}
	from, basis := stored, "stored"
	if stored.IsZero() {
		from, basis = minTime(first.stamp, first.seen), "timestamp"
	}
	m.bySize = rules.bySize
	if expiry := from.Add(rules.age); rules.age >= 0 && !from.IsZero() && (m.expiry.IsZero() || expiry.Before(m.expiry)) {
		m.expiry, m.basis = expiry, basis
	}
}

// Ready returns nil if the hub is serving and its brokers answer.
func (h *Hub) Ready(ctx context.Context) error {
	h.mu.Lock()
	serving := h.serving
	h.mu.Unlock()
	if serving == nil || serving.Err() != nil {
		return errors.New("the hub is starting or stopping")
	}
	_, err := h.subscriptions(ctx)
	return err
}

// subscriptions reads the hub's state afresh, which also shows whether the brokers answer.
func (h *Hub) subscriptions(ctx context.Context) ([]*subscription.Subscription, error) {
	ctx, cancel := h.patient(ctx)
	defer cancel()
	all, err := through(ctx, &h.observer.syncing, h.cluster.Subscriptions)
	if errors.Is(err, errSlow) {
		err = fmt.Errorf("%w; they may be down or out of reach", errBrokersDown)
	}
	return all, err
}
