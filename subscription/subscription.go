package subscription

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Subscription is one connector's place in one topic.
type Subscription struct {
	// ID is the consumer group's name.
	ID        string
	Connector string
	Topic     string
	// Remedy, if set, is what Problem offers in place of a skip or a rewind.
	Remedy  string
	cluster *Cluster
}

// plan says where a subscription starts. A rewind replaces it in one write, under a new generation,
// which voids every earlier commit; so members need not stop, and only they ever commit.
type plan struct {
	Generation  int64  `json:"generation"`
	TopicID     string `json:"topic_id"`
	Incarnation string `json:"incarnation"`
	// Floor is below every version in this incarnation, and above those of the ones before.
	Floor int64 `json:"floor"`
	// Starts has an entry for each partition that existed. Later ones start at 0.
	Starts []start `json:"starts"`
}

type start struct {
	Offset int64 `json:"offset"`
	// Records from FloorFrom on get versions above Floor, the highest given before the rewind.
	FloorFrom int64 `json:"floor_from,omitempty"`
	Floor     int64 `json:"floor,omitempty"`
	// Since is where this incarnation began, if a restore or a move left it records that were delivered under another.
	Since int64 `json:"since,omitempty"`
}

func (p *plan) start(partition int) start {
	if partition < len(p.Starts) {
		return p.Starts[partition]
	}
	return start{}
}

const planPrefix = "subscription/"

// Digest returns 16 hex digits that depend on every part.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

var subscriptionID = regexp.MustCompile(`^sinkhub-.+-[0-9a-f]{10}$`)

// Subscription names a connector's subscription to a topic, which need not exist yet. The ID is
// derived from both names, so nodes that start together agree on it.
func (c *Cluster) Subscription(connector, topic string) *Subscription {
	id := "sinkhub-" + connector + "-" + Digest(connector, topic)[:10]
	return &Subscription{ID: id, Connector: connector, Topic: topic, cluster: c}
}

// Subscriptions lists those that exist.
func (c *Cluster) Subscriptions(ctx context.Context) ([]*Subscription, error) {
	if err := c.state.Sync(ctx, 0); err != nil {
		return nil, err
	}
	var all []*Subscription
	for _, key := range c.state.Keys(planPrefix) {
		connector, topic, _ := strings.Cut(strings.TrimPrefix(key, planPrefix), "/")
		all = append(all, c.Subscription(connector, topic))
	}
	return all, nil
}

func (s *Subscription) planKey() string { return planPrefix + s.Connector + "/" + s.Topic }

func (s *Subscription) loadPlan(ctx context.Context, maxAge time.Duration) (plan, bool, error) {
	if err := s.cluster.state.Sync(ctx, maxAge); err != nil {
		return plan{}, false, err
	}
	return Load[plan](s.cluster.state, s.planKey())
}

// Create makes the subscription, starting at a moment, unless it exists.
func (s *Subscription) Create(ctx context.Context, at Moment) error {
	if _, found, err := s.loadPlan(ctx, 0); err != nil || found {
		return err
	}
	first, err := s.Preview(at)
	if err != nil {
		return err
	}
	return Save(ctx, s.cluster.state, map[string]plan{s.planKey(): first.plan})
}

// incarnation falls back on the plan's generation where the brokers give no topic IDs.
func incarnation(topic Topic, generation int64) string {
	if topic.ID != "" {
		return Digest(topic.ID)
	}
	return Digest(topic.Name, fmt.Sprint(generation))
}

// Preview returns where the subscription would stand if it were created now.
func (s *Subscription) Preview(at Moment) (*Progress, error) {
	topic, err := s.cluster.Topic(s.Topic)
	if err != nil {
		return nil, err
	}
	offsets, err := s.cluster.Offsets(topic, at)
	if err != nil {
		return nil, err
	}
	spans, err := s.cluster.Spans(topic)
	if err != nil {
		return nil, err
	}
	progress := &Progress{Topic: topic, plan: plan{Generation: 1, TopicID: topic.ID, Incarnation: incarnation(topic, 1)}}
	for partition, offset := range offsets {
		progress.plan.Starts = append(progress.plan.Starts, start{Offset: offset})
		progress.Partitions = append(progress.Partitions, PartitionProgress{Span: spans[partition], Sync: Mark{Partition: int32(partition), Offset: offset}})
	}
	return progress, nil
}
