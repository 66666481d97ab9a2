package hub

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// Rewind is a move of a connector's sync points.
type Rewind struct {
	// From and To are offsets by partition.
	From []int64 `json:"from"`
	To   []int64 `json:"to"`
	// Repeated and Skipped count the offsets that will be read again, and never.
	Repeated int64 `json:"repeated"`
	Skipped  int64 `json:"skipped"`
	// Repeats is yes, no or unknown: whether the target will hold rows twice. Effect says it in words.
	Repeats string `json:"repeats"`
	Effect  string `json:"effect,omitempty"`
	Applied bool   `json:"applied"`
}

// ErrBadRequest marks a request that can never succeed as it is.
var ErrBadRequest = errors.New("bad request")

// RewindRequest asks for a move.
type RewindRequest struct {
	// To is earliest, latest, sync-point, a time, or with Partition an offset.
	To string `json:"to"`
	// Partition is the only one to move.
	Partition *int `json:"partition,omitempty"`
	Apply     bool `json:"apply,omitempty"`
}

// SkipRequest asks for a move past the records that retention has removed.
type SkipRequest struct {
	Apply bool `json:"apply,omitempty"`
}

// Rewind works out a move, and makes it if asked to.
func (h *Hub) Rewind(ctx context.Context, name string, request RewindRequest) (Rewind, error) {
	moment := definition.Moment{Moment: subscription.SyncPoint}
	var offset *int64
	if number, err := strconv.ParseInt(request.To, 10, 64); err == nil {
		if offset = &number; request.Partition == nil {
			return Rewind{}, fmt.Errorf("%w: an offset needs its partition, as in --partition 0", ErrBadRequest)
		}
	} else if request.To != "sync-point" && moment.UnmarshalText([]byte(request.To)) != nil {
		return Rewind{}, fmt.Errorf("%w: %q is not earliest, latest, sync-point, an offset or a time such as 2025-06-01T00:00:00Z", ErrBadRequest, request.To)
	}
	return h.move(ctx, name, moment.Moment, request.Apply, func(move *subscription.Move) error {
		if request.Partition == nil {
			return nil
		}
		return move.Narrow(*request.Partition, offset)
	})
}

// Skip gives up the records that retention removed before they were delivered, and no others.
func (h *Hub) Skip(ctx context.Context, name string, request SkipRequest) (Rewind, error) {
	if c, err := h.findDefined(ctx, name); err == nil && c.subscription == nil {
		return h.skipGaps(ctx, c, request.Apply)
	}
	return h.move(ctx, name, subscription.SyncPoint, request.Apply, func(move *subscription.Move) error {
		if !move.Progress.OnlyGaps() {
			return fmt.Errorf("%s is not held up by a retention gap alone; see `sinkhub status %s`", name, name)
		}
		return nil
	})
}

func (h *Hub) move(ctx context.Context, name string, to subscription.Moment, apply bool, adjust func(*subscription.Move) error) (Rewind, error) {
	c, err := h.find(ctx, name)
	if err != nil {
		return Rewind{}, err
	} else if c.subscription == nil {
		return Rewind{}, fmt.Errorf("%w: %s does not read a topic; give it a new name to read its source again", ErrBadRequest, name)
	} else if err := h.mayRead(ctx, c.subscription.Topic); err != nil {
		return Rewind{}, err
	}
	move, err := c.subscription.PlanMove(ctx, to)
	if err != nil {
		return Rewind{}, err
	} else if err := adjust(move); err != nil {
		return Rewind{}, fmt.Errorf("%w: %w", ErrBadRequest, err)
	}
	rewind := Rewind{From: move.From, To: move.To, Repeats: "no", Applied: apply}
	if c.isLive() {
		if rewind.Effect, err = c.judgeLiveMove(ctx, move); err != nil {
			return Rewind{}, err
		}
	}
	for partition, from := range move.From {
		rewind.Repeated += max(from-move.To[partition], 0)
		rewind.Skipped += max(move.To[partition]-from, 0)
	}
	if rewind.Repeated > 0 {
		rewind.Repeats, rewind.Effect = c.repeats(ctx)
	}
	if !apply {
		return rewind, nil
	}
	if err := move.Apply(ctx); err != nil {
		return Rewind{}, err
	}
	h.audit(ctx, "connector rewound", name, "to", move.To, "repeated", rewind.Repeated, "skipped", rewind.Skipped)
	c.awaitGeneration(ctx, move.Generation())
	return rewind, nil
}

// repeats says what reading records again does to the target.
func (c *connector) repeats(ctx context.Context) (answer, effect string) {
	table, err := c.lookAtTarget(ctx)
	switch {
	case err != nil:
		return "unknown", "A target with a key gets no repeats, and one that only appends does. This one could not be looked at: " + c.definition.Secrets.Redact(err.Error())
	case table.Logs:
		return "yes", "Log gets repeats; the merge keeps each change once, so Base and the view get none."
	case len(table.Key) > 0 && !table.Raw:
		return "no", "The target gets no repeats: rows are written by key. Until the connector has caught up, a row may show an older value."
	case table.HasOrigin():
		return "yes", "The target only appends, so it gets repeats. They carry the same origin; see `sinkhub dedup " + c.definition.Name + "`."
	}
	return "yes", "The target has no key, so it gets repeats, and they do not carry their origin."
}

func (c *connector) lookAtTarget(ctx context.Context) (*connectors.Table, error) {
	if c.health == nil || c.unresolved != nil {
		return nil, errors.New("its definition is not at hand")
	}
	to, err := c.hub.openTarget(c.definition)
	if err != nil {
		return nil, err
	}
	defer to.close()
	if to.routed() {
		return nil, errors.New("it is many tables")
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	return describeSink(ctx, to.sink, c.definition.Sink.Target)
}
