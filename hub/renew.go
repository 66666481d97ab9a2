package hub

import (
	"context"
	"errors"
	"io"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// empties reports whether a table that is copied anew loses all of its former rows.
func (t *target) empties() bool {
	_, truncates := t.sink.(connectors.Truncater)
	return truncates || t.merges()
}

// renewAll readies the targets of the tables that a copier is to copy anew.
func (c *connector) renewAll(ctx context.Context, order map[string]captured.Due, share subscription.Share) error {
	source, err := c.definition.Source.Bounded.Open(c.hub.env(c.definition))
	if err != nil {
		return hopeless(err)
	}
	defer source.(io.Closer).Close()
	tables, err := source.(connectors.Scanner).Tables(ctx)
	if err != nil {
		return splitError(err)
	}
	to, err := c.hub.openTarget(c.definition)
	if err != nil {
		return hopeless(err)
	}
	defer to.close()
	lease, renewed := c.newLease(share.Epoch, share.Confirm), map[string]bool{}
	for _, table := range tables {
		planned, err := to.routes.plan(table)
		if order[table.Name()] == captured.Anew && c.definition.Publishing().On {
			if err := c.announceCopy(ctx, to, table, lease); err != nil {
				return err
			}
		} else if due := err == nil && order[table.Name()] == captured.Anew; due && to.appends {
			if err := c.voidBeforeCopy(ctx, to, planned.name, table, lease); err != nil {
				return opaque(err)
			}
		} else if due && !renewed[planned.name] {
			if err := to.renew(ctx, planned.name, table, lease); err != nil {
				return opaque(err)
			}
			renewed[planned.name] = true
		}
	}
	return nil
}

// renew empties a target before its table is copied again.
func (t *target) renew(ctx context.Context, name string, _ *connectors.SourceTable, lease *connectors.Lease) error {
	if !t.empties() {
		return nil
	}
	table, err := t.describe(ctx, name)
	if errors.Is(err, connectors.ErrNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	return t.sink.(connectors.Truncater).Truncate(ctx, table.Table, lease)
}
