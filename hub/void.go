package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/subscription"
)

// A target that only appends cannot be emptied. It is given a marker instead, whose sequence says that
// the table's earlier rows no longer count. That makes a marker safe to repeat, and to land late.

// marks reports whether a table takes markers.
func (t *target) marks(table *described, source *connectors.SourceTable) bool {
	if !t.appends || t.voids {
		return t.voids
	}
	binding, err := t.mapper.Bind(table.Table, source)
	return err == nil && binding.LogsOps()
}

// void writes a marker for the change at an index of a record.
func (t *target) void(ctx context.Context, lease *connectors.Lease, table *described, change *format.Change, record *connectors.Record, index int32) error {
	binding, err := t.mapper.Bind(table.Table, change.Source)
	if err != nil {
		return err
	}
	if placed := *change; t.order != nil {
		placed.Position, change = t.order.orLatest(record, change.Position), &placed
	}
	marker, unfit := binding.Marker(change, record, index)
	switch {
	case unfit != nil:
		err = unfit
	case t.voids:
		marker.Lease = lease
		err = t.sink.(connectors.Voider).Void(ctx, marker)
	default:
		err = t.write(ctx, lease, marker)
	}
	if verdicts, judged := errors.AsType[connectors.Verdicts](err); judged {
		err = errors.Join(verdicts...)
	}
	if err != nil {
		return opaque(fmt.Errorf("marking the former rows of %s as gone: %w", change.Source.Name(), err))
	}
	return nil
}

// voidBeforeCopy has a table's rows from before a copy's order stop counting.
func (c *connector) voidBeforeCopy(ctx context.Context, to *target, name string, source *connectors.SourceTable, lease *connectors.Lease) error {
	table, err := to.describe(ctx, name)
	switch {
	case errors.Is(err, connectors.ErrNoTable):
		return nil
	case err != nil:
		return err
	case !to.marks(table, source):
		c.logger.Warn("the target has no column _op, so nothing tells its readers which rows the source no longer has", "table", source.Name())
		return nil
	}
	defer to.mapper.Release()
	// Each table's marker has an origin of its own, or a reader would drop the others as repeats.
	stream := &connectors.Stream{Name: source.Name(), Incarnation: subscription.Digest(c.job.order.incarnation, source.FullName())}
	record := &connectors.Record{Stream: stream, Offset: c.job.order.offset, Version: c.job.version, Time: time.Now().UnixMilli()}
	return to.void(ctx, lease, table, &format.Change{Source: source}, record, 0)
}
