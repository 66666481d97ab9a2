package hub

import (
	"context"

	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// round is a copy order on its way: the tables are copied, and then given the changes that followed the order.
type round struct {
	captured.Order
	// At is the order's place in the topic, whose version the copied rows get.
	At      int64 `json:"at"`
	Version int64 `json:"version"`
	// Renewed says that the targets which were to be emptied have been.
	Renewed bool `json:"renewed,omitempty"`
	// Caught is set once the copy is done, and is how far the changes have been applied.
	Caught *subscription.Mark `json:"caught,omitempty"`
}

// rounds are the orders that the pump has met and that are not carried out yet.
type rounds struct {
	// Generation is the subscription's. After a rewind, orders are met and carried out again.
	Generation int64 `json:"generation"`
	// Next is past the last order that was met.
	Next  int64   `json:"next"`
	Queue []round `json:"queue,omitempty"`
	// Unmerged has, by Base+Log table, the order of a copy that has ended and is not in its Base yet.
	Unmerged map[string]int64 `json:"unmerged,omitempty"`
	// Writes is the fingerprint of the sink that was last written.
	Writes string `json:"writes,omitempty"`
	// Unsettled is set until the target has caught up with its copies, and is where its dead letters ended before.
	Unsettled *int64 `json:"unsettled,omitempty"`
	// Overlaps has, by table of a two-way pair, an offset past the changes that its last copy may have seen.
	Overlaps map[string]int64 `json:"overlaps,omitempty"`
}

// sieve says which changes a pump applies.
type sieve struct {
	rounds
	// catching is the round whose changes those are, or -1 for the changes of no round.
	catching int
	// anew has, by table, the offset of its last order that empties the target.
	anew map[string]int64
}

// takes reports whether a change is applied now. One that a later copy replaces whole never is, so it cannot block.
func (s *sieve) takes(offset int64, change *format.Change, empties bool) bool {
	if len(s.Queue)+len(s.anew) == 0 {
		return true
	}
	name, within := change.Source.Name(), -1
	if change.Action == format.Rename {
		name = change.Was.Name()
	}
	for i := range s.Queue {
		if s.Queue[i].At < offset && s.Queue[i].Tables[name] != 0 {
			within = i
		}
	}
	return within == s.catching && (offset > s.anew[name] || !empties)
}

// orderMet stops the pump at a copy order.
type orderMet struct{ round }

func (orderMet) Error() string { return "a copy is ordered" }

// meetOrder halts at an order that is new, once all before it is written.
func (c *converter) meetOrder(ctx context.Context, at int) error {
	record, sieve := &c.records[at], c.sieve()
	if sieve == nil || record.Offset < sieve.Next {
		return nil
	}
	order := captured.ReadOrder(record.Value, record.Offset)
	if order == nil {
		return nil
	} else if err := c.sendAll(ctx); err != nil {
		return err
	}
	return halt{orderMet{round{Order: *order, At: record.Offset, Version: record.Version}}, int32(at)}
}

// sieve is nil unless the flush is a live connector's pump's.
func (f *flush) sieve() *sieve {
	if !f.sifts {
		return nil
	}
	return f.connector.live.sieve.Load()
}
