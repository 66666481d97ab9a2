package hub

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

// A live source's copy goes through Log like any change, and a merge that follows makes it a Base.

var errCopying = errors.New("it is being copied, and is merged when that ends")

// endRound ends the first round, and in the same step notes the merges that it is owed.
func (a *applier) endRound(ctx context.Context, ended round) (err error) {
	var copied map[string][]*connectors.SourceTable
	if a.target.merges() {
		if copied, err = a.targetsOf(ctx, a.target, ended.Tables); err != nil {
			return err
		}
	}
	return a.change(ctx, func(r *rounds) {
		unmerged := map[string]int64{}
		maps.Copy(unmerged, r.Unmerged)
		for name := range copied {
			unmerged[name] = ended.At
		}
		r.Queue, r.Unmerged = r.Queue[1:], unmerged
	})
}

// keepMerging merges copies as they end, while delivery goes on. Under `run` that waits for the end.
func (a *applier) keepMerging(ctx context.Context) error {
	for retry := firstMergeRetry; a.target.merges() && !a.once && pause(ctx, gatePoll); {
		if err := a.mergeCopies(ctx); err == nil {
			retry = firstMergeRetry
		} else if ctx.Err() == nil {
			a.logger.Warn("the merge failed", "cause", a.definition.Secrets.Redact(err.Error()), "retry_in", retry)
			pause(ctx, retry)
			retry = min(2*retry, lastMergeRetry)
		}
	}
	return nil
}

// mergeCopies notes each merge once it is done, so a kill repeats at most those of this call.
func (a *applier) mergeCopies(ctx context.Context) error {
	now := a.current()
	if len(now.Unmerged) == 0 || len(now.Queue) > 0 && now.Queue[0].All {
		return nil
	}
	m, err := a.openMerger()
	if err != nil {
		return err
	}
	defer m.to.close()
	owed := maps.Clone(now.Unmerged)
	for name := range now.Unmerged {
		if copying, err := m.isCopying(ctx, name); err != nil {
			return err
		} else if copying {
			delete(owed, name) // that round will ask again
		}
	}
	if len(owed) == 0 {
		return nil
	}
	merged, err := m.merge(ctx, func(table string, _ connectors.Merged) bool { _, is := owed[table]; return is })
	if err != nil {
		maps.DeleteFunc(owed, func(name string, _ int64) bool {
			return !slices.ContainsFunc(merged, func(done TableMerge) bool { return done.Table == name })
		})
	}
	_, err = m.report(ctx, err)
	return errors.Join(err, a.change(ctx, func(r *rounds) {
		r.Unmerged = maps.Clone(r.Unmerged)
		maps.DeleteFunc(r.Unmerged, func(name string, at int64) bool { done, is := owed[name]; return is && done == at })
	}))
}

// queuedRounds are those that any node has met and not carried out yet.
func (c *connector) queuedRounds(ctx context.Context) ([]round, error) {
	if c.live == nil {
		return nil, nil
	} else if err := c.live.store.state.Sync(ctx, 0); err != nil {
		return nil, err
	}
	now, _, err := subscription.LoadOwned[rounds](c.live.store.state, c.live.store.roundsKey())
	return now.Queue, err
}

// isCopying reports whether a table lacks rows although the sync point has passed them. Its Base would be of no one time.
func (m *merger) isCopying(ctx context.Context, table string) (bool, error) {
	queue, err := m.queuedRounds(ctx)
	for _, r := range queue {
		if m.copied[r.At] == nil {
			if m.copied[r.At], err = m.targetsOf(ctx, m.to, r.Tables); err != nil {
				return false, err
			}
		}
		if m.copied[r.At][table] != nil {
			return true, nil
		}
	}
	return false, err
}
