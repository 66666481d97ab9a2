package hub

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

// A merge may be costly, so one that fails is tried again ever more rarely.
const (
	firstMergeRetry = 2 * time.Second
	lastMergeRetry  = 30 * time.Minute
)

// attendMerges does a claim's part in merges and cutovers until stop is called. Whoever holds partition 0 keeps the schedule.
func (c *connector) attendMerges(claim *subscription.Claim, to *target) (stop func()) {
	if !to.merges() && c.live == nil || c.once {
		return func() {}
	}
	ctx, cancel := context.WithCancel(claim.Context())
	var running sync.WaitGroup
	running.Go(func() { c.flushWhenAsked(ctx, claim) })
	if to.merges() && slices.ContainsFunc(claim.Synced(), func(m subscription.Mark) bool { return m.Partition == 0 }) {
		running.Go(func() {
			for retry := firstMergeRetry; ; retry = min(2*retry, lastMergeRetry) {
				err := c.keepSchedule(ctx, retry > firstMergeRetry, func() { retry = firstMergeRetry })
				if err == nil || ctx.Err() != nil {
					return
				}
				c.logger.Warn("the merge failed", "cause", c.definition.Secrets.Redact(err.Error()), "retry_in", retry)
				pause(ctx, retry)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// keepSchedule merges each table whose last merge is before a time on the schedule that has come.
// So after days without a merge there is one at once, which takes in all of them.
func (c *connector) keepSchedule(ctx context.Context, retrying bool, succeeded func()) (err error) {
	defer c.contain(&err)
	m, err := c.openMerger()
	if err != nil {
		return err
	}
	defer m.to.close()
	due := func(_ string, last connectors.Merged) bool {
		next := m.sink.NextMerge(last.Cut)
		return !next.IsZero() && !next.After(time.Now())
	}
	for merging := retrying; ; merging = true {
		if merging {
			_, err = m.merge(ctx, due)
		}
		status, err := m.report(ctx, err)
		if err != nil || status.Next.IsZero() {
			return err
		} else if merging {
			succeeded()
		}
		if !pause(ctx, time.Until(status.Next)) {
			return nil
		}
	}
}

func (t *target) merges() bool {
	sink := t.sink
	if r, rehearses := sink.(*rehearsal); rehearses {
		sink = r.Sink
	}
	_, merges := sink.(connectors.Merger)
	return merges
}

// creates reports whether the hub makes a table that is missing.
func (t *target) creates() bool { return t.definition.Sink.Mapping.Create || t.merges() }
