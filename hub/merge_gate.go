package hub

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	gatePoll = 200 * time.Millisecond
	// A merge gives up on a connector that nobody runs after unattended, and on one that does not move after stalled.
	unattended = 5 * time.Second
	stalled    = 15 * time.Minute
)

func (c *connector) flushKey() string { return "flush/" + c.definition.Name }

// awaitDelivery returns once each partition's sync point has reached the end that it has now.
// An idle partition is there already. The ends go in the hub's state, which asks every node to flush.
func (c *connector) awaitDelivery(ctx context.Context) error {
	if c.subscription == nil || c.once { // a run merges once it has caught up
		return nil
	}
	var (
		ends   []int64
		behind int64
		moved  time.Time
	)
	for {
		progress, err := c.subscription.Progress(ctx)
		if err == nil {
			err = c.subscription.Problem(progress)
		}
		if err != nil {
			return err
		}
		first, left := ends == nil, int64(0)
		for i, p := range progress.Partitions {
			if first {
				ends = append(ends, p.End)
			}
			if i < len(ends) {
				left += max(ends[i]-p.Sync.Offset, 0)
			}
		}
		switch {
		case left == 0:
			return nil
		case first:
			err = subscription.Save(ctx, c.hub.cluster.State(), map[string][]int64{c.flushKey(): ends})
		case left == behind:
			err = c.whyStill(ctx, left, time.Since(moved))
		}
		if err != nil {
			return err
		} else if left != behind {
			behind, moved = left, time.Now()
		}
		if !pause(ctx, gatePoll) {
			return ctx.Err()
		}
	}
}

// whyStill is nil while there is reason to wait on.
func (c *connector) whyStill(ctx context.Context, left int64, still time.Duration) error {
	if still < unattended {
		return nil
	}
	blocked, _ := c.anyNode(ctx, func(r report) bool { return r.Cause != "" })
	why := blocked.Cause
	if nodes, err := c.subscription.Others(""); why == "" && err == nil && len(nodes) == 0 {
		why = "nothing is running the connector; start it with `sinkhub serve` or `sinkhub run`"
	} else if queue, _ := c.queuedRounds(ctx); why == "" && len(queue) > 0 && queue[0].All {
		why = "the tables are being copied, and are merged when that ends"
	} else if why == "" && still > stalled {
		why = "none has been for " + stalled.String()
	}
	if why == "" {
		return nil
	}
	return fmt.Errorf("no merge, because %d records from before the cut are not delivered: %s", left, why)
}

// flushWhenAsked has the pump flush once it has read up to the ends that a merge or a cutover waits for.
func (c *connector) flushWhenAsked(ctx context.Context, claim *subscription.Claim) {
	state := c.hub.cluster.State()
	for pause(ctx, gatePoll) {
		view := c.progress.snapshot()
		if view.waiting == 0 || state.Sync(ctx, time.Second) != nil {
			continue
		}
		ends, _, _ := subscription.Load[[]int64](state, c.flushKey())
		awaited := slices.DeleteFunc(claim.Synced(), func(m subscription.Mark) bool {
			return int(m.Partition) >= len(ends) || m.Offset >= ends[m.Partition]
		})
		unread := func(m subscription.Mark) bool { return view.readPoints[m.Partition] < ends[m.Partition] }
		if len(awaited) > 0 && !slices.ContainsFunc(awaited, unread) {
			select {
			case c.flushNow <- struct{}{}:
			default:
			}
		}
	}
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, length time.Duration) bool {
	return connectors.Sleep(ctx, length) == nil
}
