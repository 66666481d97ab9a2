package hub

import (
	"context"

	"github.com/sinkhub/sinkhub/connectors"
)

func (c *connector) newLease(epoch string, ask func(context.Context) error) *connectors.Lease {
	scope := c.hub.cluster.ID + "/" + c.definition.Name
	if c.definition.IsCopy() {
		scope += "/copy" // it writes beside the pump
	}
	return &connectors.Lease{Scope: scope, Epoch: epoch, Node: c.hub.instance, Ask: ask}
}

// takeOver returns once no earlier owner's write can land at a target that fences. Every member stops
// writing before a new epoch begins, so a write of any other epoch is stale, whatever its partition.
func (c *connector) takeOver(ctx context.Context, to *target, lease *connectors.Lease) error {
	fencer, fences := to.sink.(connectors.Fencer)
	if !fences {
		return nil
	}
	// A node that is itself stale would end its successors' writes. Asking is bounded, and cutting it short would cost the seat.
	if err := lease.Confirm(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	timed, returned := c.health.await(ctx, 0)
	defer returned()
	return opaque(fencer.Evict(timed, lease))
}

// write gives the sink a batch under a lease.
func (t *target) write(ctx context.Context, lease *connectors.Lease, batch *connectors.Batch) error {
	if _, confirms := t.sink.(connectors.Fencer); !confirms {
		if err := lease.Confirm(ctx); err != nil {
			return err
		}
	}
	batch.Lease = lease
	return t.sink.Write(ctx, batch)
}
