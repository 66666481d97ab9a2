package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

// MergeRequest asks for a merge now.
type MergeRequest struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// TableMerge is the merge of one table, with the SQL that it ran or would run.
type TableMerge struct {
	Table string    `json:"table"`
	Cut   time.Time `json:"cut"`
	SQL   []string  `json:"sql"`
}

// MergeStatus is where a Base+Log connector's merges stand.
type MergeStatus struct {
	// Last is the cut of the last merge. Of many tables, it is the oldest.
	Last time.Time `json:"last,omitzero"`
	Next time.Time `json:"next,omitzero"`
	// Cause is why the last attempt failed.
	Cause string `json:"cause,omitempty"`
}

// merger merges a connector's tables through a sink of its own, so that delivery goes on.
type merger struct {
	*connector
	to   *target
	sink connectors.Merger
	// copied has, by the offset of a copy order, its tables by target.
	copied map[int64]map[string][]*connectors.SourceTable
}

func (c *connector) openMerger() (*merger, error) {
	to, err := c.hub.openTarget(c.definition)
	if err != nil {
		return nil, err
	}
	sink, merges := to.sink.(connectors.Merger)
	if !merges {
		to.close()
		return nil, fmt.Errorf("%w: %s has nothing to merge, since its sink is not in mode: base-log", ErrBadRequest, c.definition.Name)
	}
	to.routes.state = c.hub.cluster.State()
	return &merger{c, to, sink, map[int64]map[string][]*connectors.SourceTable{}}, nil
}

// Merge folds Log into Base for each of a connector's tables, once all that is in its topic now is delivered.
func (h *Hub) Merge(ctx context.Context, name string, request MergeRequest) (merged []TableMerge, err error) {
	c, err := h.findDefined(ctx, name)
	if err != nil {
		return nil, err
	}
	defer func() { err = c.definition.Secrets.RedactError(err) }()
	m, err := c.openMerger()
	if err != nil {
		return nil, err
	}
	defer m.to.close()
	all := func(string, connectors.Merged) bool { return true }
	if request.DryRun {
		merged, err = m.mergeEach(ctx, time.Now(), all, true)
	} else {
		merged, err = m.merge(ctx, all)
		_, err = m.report(ctx, err)
	}
	if err == nil && len(merged) == 0 {
		err = fmt.Errorf("%s has made no table yet; run it first", name)
	}
	return merged, err
}

// merge takes the lock, waits at the gate, and merges the tables that are wanted.
func (m *merger) merge(ctx context.Context, wanted func(string, connectors.Merged) bool) (merged []TableMerge, err error) {
	lock := m.subscription
	if lock == nil {
		lock = m.hub.cluster.Subscription(m.definition.Name, "")
	}
	err = lock.Exclusively(ctx, "merge", func(ctx context.Context) (err error) {
		cut := time.Now()
		if err = m.awaitDelivery(ctx); err == nil {
			merged, err = m.mergeEach(ctx, cut, wanted, false)
		}
		return err
	})
	return merged, err
}

// mergeEach lets no table's failure hold up the others.
func (m *merger) mergeEach(ctx context.Context, cut time.Time, wanted func(string, connectors.Merged) bool, dryRun bool) (merged []TableMerge, err error) {
	err = m.eachTable(ctx, func(table string, last connectors.Merged) error {
		if !wanted(table, last) {
			return nil
		} else if copying, err := m.isCopying(ctx, table); err != nil || copying && !dryRun {
			return cmp.Or(err, errCopying)
		}
		began := time.Now()
		script, err := m.sink.Merge(ctx, table, cut, dryRun)
		if err != nil {
			return err
		}
		if merged = append(merged, TableMerge{table, cut.UTC(), script}); !dryRun {
			m.logger.Info("merged", "table", table, "took", time.Since(began).Round(time.Millisecond))
		}
		return nil
	})
	return merged, err
}

// eachTable visits the tables that exist, and gives the first failure with a count of the rest.
func (m *merger) eachTable(ctx context.Context, visit func(table string, last connectors.Merged) error) error {
	tables, err := m.to.routes.targets(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, table := range tables {
		last, err := m.sink.LastMerge(ctx, table)
		if errors.Is(err, connectors.ErrNoTable) {
			continue
		} else if err == nil {
			err = visit(table, last)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("merging %s: %w", table, err))
		}
	}
	if len(failures) > 1 {
		return fmt.Errorf("%w; %d more tables failed", failures[0], len(failures)-1)
	}
	return errors.Join(failures...)
}

func (c *connector) mergeKey() string { return "merge/" + c.definition.Name }

// report reads how the tables stand, and copies that and a failure to the hub's state for every
// node's status. It returns the failure, or else its own.
func (m *merger) report(ctx context.Context, failure error) (MergeStatus, error) {
	var cuts []time.Time
	status := MergeStatus{Next: m.sink.NextMerge(time.Now())}
	err := m.eachTable(ctx, func(_ string, last connectors.Merged) error {
		if next := m.sink.NextMerge(last.Cut); next.Before(status.Next) {
			status.Next = next
		}
		if !last.Never {
			cuts = append(cuts, last.Cut)
		}
		return nil
	})
	if len(cuts) > 0 {
		status.Last = slices.MinFunc(cuts, time.Time.Compare)
	} else if known := m.mergeStatus(); err != nil && known != nil {
		status.Last = known.Last
	}
	if failure == nil {
		failure = err
	}
	if failure != nil {
		status.Cause = m.definition.Secrets.Redact(failure.Error())
	}
	err = subscription.Save(ctx, m.hub.cluster.State(), map[string]MergeStatus{m.mergeKey(): status})
	if failure == nil {
		failure = err
	}
	return status, failure
}

// mergeStatus is nil for a connector that does not merge.
func (c *connector) mergeStatus() *MergeStatus {
	status, found, _ := subscription.Load[MergeStatus](c.hub.cluster.State(), c.mergeKey())
	if !found {
		return nil
	}
	return &status
}
