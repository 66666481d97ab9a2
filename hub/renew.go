package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/connectors/reshape"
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
	to.routes.state = c.hub.cluster.State()
	lease, sourcesOf := c.newLease(share.Epoch, share.Confirm), map[string][]*connectors.SourceTable{}
	for _, table := range tables {
		if order[table.Name()] != captured.Anew {
			continue
		} else if c.definition.Publishing().On {
			if err := c.announceCopy(ctx, to, table, lease); err != nil {
				return err
			}
			continue
		}
		// A target that is another table's is refused here, before it is emptied.
		planned, err := to.routes.take(ctx, table)
		if _, unfit := errors.AsType[*connectors.RowError](err); unfit {
			continue // the copy reports a name that does not fit
		} else if err != nil {
			return err
		}
		sourcesOf[planned.name] = append(sourcesOf[planned.name], table)
	}
	return to.emptyInTurn(ctx, sortedKeys(sourcesOf), func(name string) error {
		err := to.renew(ctx, name, sourcesOf[name][0], lease)
		for _, table := range sourcesOf[name] {
			if err == nil && to.appends {
				err = c.voidBeforeCopy(ctx, to, name, table, lease)
			}
		}
		return opaque(err)
	})
}

// renew leaves an emptied target that fits a source as it is now, or none if the copy is to make it.
func (t *target) renew(ctx context.Context, name string, source *connectors.SourceTable, lease *connectors.Lease) error {
	if !t.empties() {
		return nil
	}
	// The definition need not suit a table that is about to go.
	table, err := describeSink(ctx, t.sink, name)
	if errors.Is(err, connectors.ErrNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	alterer, alters := t.sink.(connectors.Alterer)
	if alters && table.Owned && t.creates() {
		if fits, err := t.canGrow(ctx, table, source); err != nil {
			return err
		} else if !fits {
			if err := alterer.Alter(ctx, table, &connectors.Alteration{Kind: connectors.DropTable}, lease); err != nil {
				return fmt.Errorf("%s no longer fits %s, and cannot be dropped to be made anew: %w", name, source.Name(), opaque(err))
			}
			return nil
		}
	} else if alters {
		if err := t.vet(table, source); err != nil {
			return hopeless(fmt.Errorf("%s does not fit %s as it is now, so it has not been emptied: %w", name, source.Name(), opaque(err)))
		}
	}
	if t.appends {
		return nil // a marker does the rest
	}
	return t.sink.(connectors.Truncater).Truncate(ctx, table, lease)
}

// canGrow reports whether a table of the hub's own fits a source, or would with the steps that makeRoom takes.
// Such a table keeps its grants and indexes.
func (t *target) canGrow(ctx context.Context, table *connectors.Table, source *connectors.SourceTable) (bool, error) {
	plan := t.planFor(table, source)
	if _, err := t.mapper.Bind(table, source); err != nil {
		return false, nil
	} else if len(t.definition.Sink.Key) == 0 && !table.AppendsByChoice && !reshape.HasKey(table, plan.Now.Key) {
		return false, nil
	}
	for _, column := range plan.Now.Columns {
		alone := *plan
		alone.Was, alone.Now.Columns = reshape.Shape{}, []connectors.Column{column}
		// A new column may be a renamed one, whose former self should not stay behind.
		if step, err := alone.Growth(ctx, table); err != nil || step != nil && (step.Kind == connectors.RetypeColumn || step.Kind == connectors.AddColumn && !step.ByHand) {
			return false, err
		}
	}
	return true, nil
}

// vet says why a table that is not the hub's to make anew could not take a source's rows.
func (t *target) vet(table *connectors.Table, source *connectors.SourceTable) error {
	binding, err := t.mapper.Bind(table, source)
	if err != nil {
		return err
	} else if err := binding.Fits(source); err != nil {
		return err
	}
	plan := t.planFor(table, source)
	if err := t.keepsApart(table, plan.Now.Key); err != nil {
		return err
	}
	for _, column := range plan.Was.Columns {
		if column.Required() && !slices.ContainsFunc(plan.Now.Columns, func(c connectors.Column) bool { return strings.EqualFold(c.Name, column.Name) }) {
			return fmt.Errorf("every row needs %s, and nothing gives it; drop that column, or let it take null", connectors.Quote(column.Name))
		}
	}
	return nil
}

// keepsApart says why rows with different keys at the source could become one.
func (t *target) keepsApart(table *connectors.Table, key []string) error {
	if len(t.definition.Sink.Key) > 0 || len(table.Key) == 0 || !slices.ContainsFunc(key, func(part string) bool {
		return (table.Owned || table.Find(part) >= 0) && !slices.Contains(table.Key, table.Find(part))
	}) {
		return nil
	}
	return fmt.Errorf("the source's key is (%s) and that of %s is (%s), so different rows could become one; change the target's key, or if it is meant so, name it under the sink's key",
		strings.Join(key, ", "), table.Name, strings.Join(keyOf(table), ", "))
}

// makeRoom widens a table of the hub's own before a copy, which may be newer than the changes applied so far.
func (t *target) makeRoom(ctx context.Context, table *described, sources []*connectors.SourceTable, lease *connectors.Lease) (_ *described, err error) {
	for _, source := range sources {
		if !table.Owned || table.Open {
			break
		}
		plan := t.planFor(table.Table, source)
		if err := t.keepsApart(table.Table, plan.Now.Key); err != nil {
			return nil, hopeless(err)
		}
		// What would take a person is left to the change itself.
		for _, column := range plan.Now.Columns {
			plan.Later = append(plan.Later, column.Name)
		}
		if !plan.MayAdd {
			plan.Ignored = plan.Later
		}
		if table, _, err = t.carryOut(ctx, table, lease, func(table *connectors.Table) (*reshape.Step, error) { return plan.Growth(ctx, table) }); err != nil {
			return nil, err
		}
	}
	return table, nil
}
