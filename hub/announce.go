package hub

import (
	"context"
	"errors"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

var tableEvents = map[format.Action]connectors.EventKind{
	format.Create: connectors.TableShaped, format.Alter: connectors.TableShaped, format.Rename: connectors.TableRenamed,
	format.Truncate: connectors.TableTruncated, format.Drop: connectors.TableDropped,
}

// announce passes a change of table on to subscribers, after the rows that came before it.
func (c *converter) announce(ctx context.Context, id rowID, change *format.Change) error {
	if _, done := c.earlier[id]; done {
		return nil
	} else if err := c.sendAll(ctx); err != nil {
		return err
	}
	err := c.target.announce(ctx, c.lease, change, &c.records[id.record], id.index)
	if err == nil {
		// A retry must not send it after the rows that followed it.
		c.earlier[id] = outcome{rowID: id, fate: filtered}
	}
	return err
}

func (t *target) announce(ctx context.Context, lease *connectors.Lease, change *format.Change, record *connectors.Record, index int32) error {
	told := connectors.TableChange{
		Change: connectors.Change{Kind: tableEvents[change.Action], Time: change.Position.Time, Transaction: change.Transaction},
		Record: record, Index: index,
	}
	known, same := change.Source, true // the name that subscribers know it by
	if change.Was != nil {
		known = change.Was
		told.Was, same = t.mapper.Published(known)
	}
	tables := &t.definition.Source.Mapping
	announcer, announces := t.sink.(connectors.Announcer) // which a rehearsal is not
	to, err := t.routes.plan(known)
	removes := told.Kind == connectors.TableTruncated || told.Kind == connectors.TableDropped
	if err != nil || !to.included || !announces || removes && tables.Truncates == "skip" {
		return err
	}
	source, sameNow := t.mapper.Published(change.Source)
	if told.Source = source; same && sameNow {
		told.Statement = change.Statement
	}
	if told.Kind != connectors.TableShaped && tables.Merges(known) && (known.Server != "" || !tables.KeepsName(known)) {
		return connectors.Refuse(connectors.Conflict, "subscribers know %s only as one shard of a table, so its %s cannot be published", known.FullName(), change.Action)
	} else if err := lease.Confirm(ctx); err != nil {
		return err
	}
	return announcer.Announce(ctx, to.name, &told)
}

// announceCopy tells subscribers to forget a table's rows, as some may have gone unseen and the rest follow.
func (c *connector) announceCopy(ctx context.Context, to *target, table *connectors.SourceTable, lease *connectors.Lease) error {
	order := &connectors.Record{
		Stream: &connectors.Stream{Incarnation: c.job.order.incarnation + "/" + table.FullName()}, Offset: c.job.order.offset, Version: c.job.version,
	}
	err := to.announce(ctx, lease, &format.Change{Action: format.Truncate, Source: table}, order, -1)
	if why, unfit := errors.AsType[*connectors.RowError](err); unfit {
		c.logger.Warn("subscribers may keep rows that the source no longer has", "cause", why)
		return nil
	}
	return err
}
