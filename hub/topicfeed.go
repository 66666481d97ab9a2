package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/batching"
	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

// followTopic delivers this process's share of the topic, through every rebalance.
func (c *connector) followTopic(ctx context.Context, to *target) error {
	if c.once {
		// Sharing the partitions would send some records to the other process's target instead.
		if others, err := c.subscription.Others(c.hub.instance); err != nil {
			return err
		} else if len(others) > 0 {
			return fmt.Errorf("a process at %s is already running this connector; stop it, or use another name", strings.Join(others, ", "))
		}
	}
	member, err := c.subscription.Join(ctx, c.hub.instance)
	if err != nil {
		return err
	}
	defer member.Leave()
	for caughtUp := false; !caughtUp && ctx.Err() == nil; {
		err := member.Hold(ctx, func(claim *subscription.Claim) (err error) {
			defer c.attendMerges(claim, to)()
			from := &topicFeed{connector: c, claim: claim, stream: &connectors.Stream{Name: c.subscription.Topic, Incarnation: claim.Incarnation}}
			if c.health.passed(starting); from.reached(func(p int32) int64 { return claim.Start.Partitions[p].End }) {
				c.health.passed(writing)
			}
			if c.live != nil {
				caughtUp, err = c.apply(from, to)
				return err
			} else if err := c.deliver(claim.Context(), from, to); err != nil || !c.once {
				return err
			}
			if len(claim.Synced()) < len(c.ends) {
				return errors.New("another process has started to run this connector")
			}
			caughtUp = from.reached(c.endOf)
			return nil
		})
		if errors.Is(err, subscription.ErrClaimLost) && !c.once {
			c.logger.Info("rejoining; records since the last commit will be read again", "cause", err)
		} else if err != nil {
			return sourceError(err)
		}
	}
	return nil
}

func (c *connector) endOf(partition int32) int64 {
	if int(partition) < len(c.ends) {
		return c.ends[partition]
	}
	return 0
}

// topicFeed reads a claim.
type topicFeed struct {
	connector *connector
	claim     *subscription.Claim
	stream    *connectors.Stream
	// received is how far each partition has been read since it was last committed in full.
	received map[int32]subscription.Mark
	// settled is what the next commit stores.
	settled map[int32]subscription.Mark
}

func (f *topicFeed) partitions() int { return f.claim.Start.Topic.Partitions }
func (f *topicFeed) forget() {
	f.received, f.settled = map[int32]subscription.Mark{}, map[int32]subscription.Mark{}
}
func (f *topicFeed) lost() bool { return f.claim.Lost() }

func (f *topicFeed) lease() *connectors.Lease {
	return f.connector.newLease(f.claim.Epoch, f.claim.Confirm)
}

func (f *topicFeed) reached(end func(partition int32) int64) bool {
	return !slices.ContainsFunc(f.claim.Synced(), func(m subscription.Mark) bool { return m.Offset < end(m.Partition) })
}

func (f *topicFeed) read(ctx context.Context, account *batching.Account, send func(chunk) bool) error {
	return f.relay(f.claim.Read(ctx, account, f.connector.ends), send)
}

func (f *topicFeed) relay(reader *subscription.Reader, send func(chunk) bool) error {
	defer reader.Close()
	for fetched := range reader.Chunks {
		next := chunk{count: int64(len(fetched.Records)), cost: fetched.Cost, unpack: func(add func(connectors.Record)) {
			for i := range fetched.Records {
				add(fromMessage(f.stream, &fetched.Records[i]))
			}
			for _, mark := range fetched.Reached {
				f.received[mark.Partition] = mark
			}
			f.connector.progress.readTo(fetched.Reached)
			fetched.Release()
		}}
		if !send(next) {
			return nil
		}
	}
	return reader.Err()
}

func (f *topicFeed) settle(records []connectors.Record) {
	for i := range records {
		if r := &records[i]; i+1 == len(records) || records[i+1].Partition != r.Partition {
			f.settled[r.Partition] = subscription.Mark{Partition: r.Partition, Offset: r.Offset + 1, Version: r.Version}
		}
	}
}

// due is what a commit is to store.
func (f *topicFeed) due(all bool) []subscription.Mark {
	if all {
		maps.Copy(f.settled, f.received)
		clear(f.received)
	}
	return slices.Collect(maps.Values(f.settled))
}

func (f *topicFeed) commit(ctx context.Context, all bool) error {
	if err := f.claim.Commit(ctx, f.due(all)); err != nil {
		return err
	}
	clear(f.settled)
	return nil
}
