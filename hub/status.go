package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/hub/definition"
)

// State is whether a connector's data is moving.
type State string

// The states.
const (
	Running State = "running" // it has records to deliver
	Idle    State = "idle"    // it has caught up
	Blocked State = "blocked" // it cannot go on, and says why
	Paused  State = "paused"  // it was told to stop, and says by whom
	Stopped State = "stopped" // it has progress on the brokers, and no node of this hub runs it
)

// Status is one connector as it stands on every node. What is not known is left out.
type Status struct {
	Name  string `json:"name"`
	Owner string `json:"owner,omitempty"`
	State State  `json:"state"`
	Cause string `json:"cause,omitempty"`
	// Since is when the state began, as far as this process has seen.
	Since time.Time `json:"since,omitzero"`
	// LastError stays after the connector has recovered.
	LastError      Failure `json:"last_error,omitzero"`
	Topic          string  `json:"topic,omitempty"`
	Sink           string  `json:"sink,omitempty"`
	SubscriptionID string  `json:"subscription_id"`
	// Lag is the number of records past the sync point, and LagSeconds the age of the first by its timestamp.
	Lag        int64    `json:"lag"`
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
	// DoneTime is the time up to which the topic is delivered, if its timestamps rise.
	DoneTime  time.Time  `json:"done_time,omitzero"`
	NextFlush time.Time  `json:"next_flush,omitzero"`
	Retention *Retention `json:"retention,omitempty"`
	// Dead is the number of distinct dead letters.
	Dead int64 `json:"dead"`
	// Stale says that the brokers gave no figures just now, so these are the ones of MeasuredAt, if any.
	Stale      bool              `json:"stale,omitempty"`
	MeasuredAt time.Time         `json:"measured_at,omitzero"`
	Totals     LiveTotals        `json:"totals"`
	Partitions []PartitionStatus `json:"partitions"`
	Nodes      []NodeStatus      `json:"nodes,omitempty"`
	Merge      *MergeStatus      `json:"merge,omitempty"`
	Job        *JobStatus        `json:"job,omitempty"`
	Live       *LiveStatus       `json:"live,omitempty"`
	Notes      []string          `json:"notes,omitempty"`
}

// Failure is an error and when it last happened.
type Failure struct {
	Cause string    `json:"cause"`
	Time  time.Time `json:"time"`
}

// LiveTotals are Totals with the records in memory, each as one row. Read is the sum of the other four.
type LiveTotals struct {
	Totals
	InFlight int64 `json:"in_flight"`
}

// Retention is what threatens the undelivered records.
type Retention struct {
	// SecondsLeft is the least time before age can take one, or absent if it never does or is not known.
	SecondsLeft *float64 `json:"seconds_left,omitempty"`
	// Basis is what the age counts from: when the record was stored, or its timestamp.
	Basis string `json:"basis,omitempty"`
	// BySize says that the topic also has a size limit, which may take them at any time.
	BySize bool `json:"by_size,omitempty"`
}

// PartitionStatus is a connector's place in one partition.
type PartitionStatus struct {
	Partition int32 `json:"partition"`
	First     int64 `json:"first"`
	SyncPoint int64 `json:"sync_point"`
	ReadPoint int64 `json:"read_point"`
	End       int64 `json:"end"`
	Lag       int64 `json:"lag"`
	// Node is the one that reads it.
	Node string `json:"node,omitempty"`
	// Oldest is the timestamp of the first record past the sync point.
	Oldest time.Time `json:"oldest,omitzero"`
}

// ErrNotFound says that the hub has nothing by a name.
var ErrNotFound = errors.New("there is no")

// known lists the connectors that the caller may see, and stands in for those that have only left progress behind.
func (h *Hub) known(ctx context.Context) (mine, others []*connector, err error) {
	subscriptions, err := h.subscriptions(ctx)
	if err == nil && h.vault != nil {
		h.reconcile()
	}
	defined := h.all()
	all := slices.Clone(defined)
	for _, s := range subscriptions {
		if !slices.ContainsFunc(defined, func(c *connector) bool { return c.definition.Name == s.Connector }) {
			all = append(all, &connector{hub: h, definition: &definition.Definition{Name: s.Connector}, subscription: s})
			if all[len(all)-1].isLive() {
				s.Remedy = recopyRemedy(s.Connector)
			}
		}
	}
	for _, name := range h.jobNames() {
		if !slices.ContainsFunc(all, func(c *connector) bool { return c.definition.Name == name }) {
			all = append(all, &connector{hub: h, definition: &definition.Definition{Name: name}})
		}
	}
	slices.SortStableFunc(all, func(a, b *connector) int { return cmp.Compare(a.definition.Name, b.definition.Name) })
	for _, c := range all {
		if h.mayUse(ctx, c) == nil {
			mine = append(mine, c)
		} else {
			others = append(others, c)
		}
	}
	return mine, others, err
}

// find returns a connector that the caller may act on.
func (h *Hub) find(ctx context.Context, name string) (*connector, error) {
	c := h.lookUp(name)
	if c == nil {
		mine, others, err := h.known(ctx)
		if err != nil {
			return nil, err
		}
		all := slices.Concat(mine, others)
		at := slices.IndexFunc(all, func(c *connector) bool { return c.definition.Name == name })
		if at < 0 {
			return nil, noConnector(name, mine)
		}
		c = all[at]
	}
	if err := h.mayUse(ctx, c); err != nil {
		return nil, err
	}
	return c, nil
}

func noConnector(name string, known []*connector) error {
	var names []string
	for _, c := range known {
		names = append(names, c.definition.Name)
	}
	if len(names) == 0 {
		return fmt.Errorf("%w connector %q, nor any other", ErrNotFound, name)
	}
	return fmt.Errorf("%w connector %q; did you mean %q?", ErrNotFound, name, definition.Nearest(name, names))
}

// findDefined is find for work that needs the connector's definition.
func (h *Hub) findDefined(ctx context.Context, name string) (*connector, error) {
	c, err := h.find(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case c.health == nil:
		return nil, fmt.Errorf("%w: the hub has no definition of %s; give the path of one after its name", ErrBadRequest, name)
	}
	if err := h.mayReach(c.definition); errors.Is(err, ErrForbidden) {
		return nil, err
	}
	return c, c.unresolved
}
