package subscription

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// Claim is a member's partitions for one generation of its group.
type Claim struct {
	// Start is the subscription as it stood when the claim began.
	Start *Progress
	// Incarnation changes when the topic is made anew.
	Incarnation string
	// Epoch is the same for the members of one generation of the group, and never recurs.
	Epoch string

	member  *Member
	session sarama.ConsumerGroupSession
	ctx     context.Context
	leaving context.Context // the caller's, which ends when the member is to stop

	mu      sync.Mutex
	synced  map[int32]Mark
	unsaved map[int32]bool
	// attempts counts commits. unsure is set while one is under way, or failed and may still have been stored.
	attempts int
	unsure   bool
	// foreign is set once someone else's commit is seen, so that ours does not hide it.
	foreign bool
}

func (m *Member) claim(leaving context.Context, session sarama.ConsumerGroupSession, work func(*Claim) error) error {
	s := m.subscription
	ctx, end := context.WithCancel(session.Context())
	defer end()
	progress, err := s.Progress(ctx)
	if err == nil {
		err = s.Problem(progress)
	}
	if err != nil {
		return err
	}
	if assigned, _ := m.client.Partitions(s.Topic); len(assigned) != progress.Topic.Partitions {
		sleep(ctx, 100*time.Millisecond)
		return nil // the topic grew while the partitions were shared out, so join again
	}
	epoch, err := s.epoch(session.GenerationID())
	if err != nil || epoch == "" {
		return err // or a rebalance has begun, so join again
	}
	c := &Claim{
		Start: progress, Incarnation: progress.plan.Incarnation, Epoch: epoch,
		member: m, session: session, ctx: ctx, leaving: leaving,
		synced: map[int32]Mark{}, unsaved: map[int32]bool{},
	}
	var uncommitted []Mark
	for _, partition := range session.Claims()[s.Topic] {
		if int(partition) >= len(progress.Partitions) {
			return fmt.Errorf("topic %s has no partition %d yet", s.Topic, partition)
		}
		p := progress.Partitions[partition]
		c.synced[partition], c.unsaved[partition] = p.Sync, true
		if !p.committed {
			uncommitted = append(uncommitted, p.Sync)
		}
	}
	// With a commit and a checkpoint for every partition, a later loss of either is noticed.
	if err := c.Commit(ctx, uncommitted); err != nil {
		return err
	}
	if err := c.checkpoint(ctx); err != nil {
		return err
	}

	go func() {
		c.watch()
		end()
	}()
	defer c.lastCheckpoint()
	return work(c)
}

// epoch takes in the members' IDs, which are random, because a generation's number recurs once the
// brokers have forgotten the group. It is empty during a rebalance, when those who are joining are listed too.
func (s *Subscription) epoch(generation int32) (string, error) {
	members, stable, err := s.describe()
	if !stable {
		return "", err
	}
	parts := []string{fmt.Sprint(generation)}
	for _, member := range members {
		parts = append(parts, member.MemberId)
	}
	slices.Sort(parts[1:])
	return Digest(parts...), nil
}

// Context ends when the claim should be given up.
func (c *Claim) Context() context.Context { return c.ctx }

// Synced returns the sync point of each claimed partition.
func (c *Claim) Synced() []Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.synced))
}

// Read starts reading at the sync points. With ends it stops at those offsets, and leaves out
// partitions that have none.
func (c *Claim) Read(ctx context.Context, memory Memory, ends []int64) *Reader {
	var cursors []*cursor
	for _, mark := range c.Synced() {
		next := c.cursor(mark, noEnd)
		if ends != nil {
			if next.end = 0; int(mark.Partition) < len(ends) {
				next.end = ends[mark.Partition]
			}
		}
		cursors = append(cursors, next)
	}
	if len(cursors) == 0 && ends == nil {
		return idleReader(ctx)
	}
	return c.member.subscription.cluster.read(ctx, c.member.subscription.Topic, cursors, memory)
}

// Reread reads a partition from a mark up to an offset, with the versions that Read gives.
func (c *Claim) Reread(ctx context.Context, memory Memory, from Mark, end int64) *Reader {
	return c.member.subscription.cluster.read(ctx, c.member.subscription.Topic, []*cursor{c.cursor(from, end)}, memory)
}

func (c *Claim) cursor(from Mark, end int64) *cursor {
	begin := c.Start.plan.start(int(from.Partition))
	return &cursor{Mark: from, end: end, floorFrom: begin.FloorFrom, floor: begin.Floor}
}
