package connectors

import "context"

// Lease is a writer's right to its partitions. It can lapse at any moment, unknown to the writer.
type Lease struct {
	// Scope is the same for every writer of one connector, and differs between hubs.
	Scope string
	// Epoch is shared by the writers that own partitions together, and never recurs.
	Epoch string
	// Node tells those writers apart.
	Node string
	// Mends says that the rows are dead letters, which come after later ones.
	Mends bool
	// Ask is nil where no other writer can take over.
	Ask func(context.Context) error
}

// Confirm asks the brokers, and returns nil if no other writer had taken over when they answered.
// A write that has no lease always passes.
func (l *Lease) Confirm(ctx context.Context) error {
	if l == nil || l.Ask == nil {
		return ctx.Err()
	}
	return l.Ask(ctx)
}

// Fencer is a sink that keeps a former owner's writes from landing late. Each write first marks its
// session at the target, and only then confirms its lease. So a late one either fails to confirm, or
// was marked before the takeover and is found by Evict. The hub confirms for any other sink.
type Fencer interface {
	// Evict ends the writes of other epochs, and those that this node has lost track of. It returns
	// once none of them can land or holds a lock. This node has no write under way meanwhile.
	Evict(ctx context.Context, lease *Lease) error
}
