package subscription

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/IBM/sarama"
)

// Job is what the brokers hold of a job: a consumer group that deals its splits out, a topic for the
// list of them, and each split's progress in the hub's state.
type Job struct {
	// Group has nothing to read or commit.
	Group *Subscription
	// Prefix starts the job's keys in the hub's state.
	Prefix  string
	topic   string
	cluster *Cluster
}

// Job names a connector's job.
func (c *Cluster) Job(connector string) *Job {
	return &Job{Group: c.Subscription(connector, "").lock("job"), Prefix: "job/" + connector + "/", topic: "_sinkhub.splits." + connector, cluster: c}
}

// Share is a member's place in one generation of a job's group.
type Share struct {
	*Claim
	// Rank counts from 0, and differs among the members.
	Rank, Members int
}

// Alone is a share of a whole job, in an epoch of its own, that lasts while ctx and the claim do.
func (c *Claim) Alone(ctx context.Context) Share {
	return Share{&Claim{Epoch: rand.Text(), member: c.member, session: c.session, ctx: ctx, leaving: c.leaving}, 0, 1}
}

// Join takes a seat in the job's group.
func (j *Job) Join(ctx context.Context, instance string) (*Member, error) {
	if err := j.cluster.state.ensure(); err != nil {
		return nil, err
	}
	return j.Group.Join(ctx, instance)
}

// Share is Hold for a job's group. Every member has returned from work before any begins it in another epoch.
func (m *Member) Share(ctx context.Context, work func(Share) error) error {
	return m.session(ctx, func(session sarama.ConsumerGroupSession) error {
		members, stable, err := m.subscription.describe()
		var ids []string
		for _, member := range members {
			ids = append(ids, member.MemberId)
		}
		slices.Sort(ids)
		rank := slices.Index(ids, session.MemberID())
		if !stable || rank < 0 {
			return err // or a rebalance has begun, so join again
		}
		epoch := Digest(append(ids, fmt.Sprint(session.GenerationID()))...)
		err = work(Share{&Claim{Epoch: epoch, member: m, session: session, ctx: session.Context(), leaving: ctx}, rank, len(ids)})
		if m.subscription.Awaited() && !errors.Is(err, ErrReplaced) {
			return nil // it keeps its seat, or members would unseat each other for ever
		}
		return err
	})
}

const planPiece = 256 << 10

// StorePlan keeps a run's list of splits, and returns a function that drops the lists before it.
func (j *Job) StorePlan(ctx context.Context, id string, plan []byte) (dropOlder func(), err error) {
	if err := j.cluster.EnsureLasting(j.topic, "delete", nil); err != nil {
		return nil, err
	}
	span, err := j.span()
	if err != nil {
		return nil, err
	}
	var pieces []Record
	for piece := range slices.Chunk(plan, planPiece) {
		pieces = append(pieces, Record{Key: fmt.Appendf(nil, "%s/%d", id, len(pieces)), Value: piece})
	}
	return func() { j.trim(span.End) }, j.cluster.ProduceAll(ctx, j.topic, pieces)
}

// LoadPlan returns as much of a list as the topic still has.
func (j *Job) LoadPlan(ctx context.Context, id string) (plan []byte, err error) {
	span, err := j.span()
	if errors.Is(err, ErrNoTopic) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	next := 0
	for records, err := range j.cluster.Scan(ctx, j.topic, []int64{span.First}, []int64{span.End}) {
		if err != nil {
			return nil, err
		}
		for i := range records {
			if bytes.Equal(records[i].Key, []byte(id+"/"+strconv.Itoa(next))) {
				plan, next = append(plan, records[i].Value...), next+1
			}
		}
	}
	return plan, ctx.Err()
}

// DropPlans empties the topic.
func (j *Job) DropPlans() {
	if span, err := j.span(); err == nil {
		j.trim(span.End)
	}
}

func (j *Job) span() (Span, error) {
	topic, err := j.cluster.Topic(j.topic)
	if err != nil {
		return Span{}, err
	}
	spans, err := j.cluster.Spans(topic)
	if err != nil {
		return Span{}, err
	}
	return spans[0], nil
}

// trim may fail, as the next one takes what is left.
func (j *Job) trim(before int64) {
	if before > 0 {
		_ = j.cluster.admin.DeleteRecords(j.topic, map[int32]int64{0: before})
	}
}

// Tally counts rows, and their bytes.
type Tally struct {
	Delivered int64 `json:"delivered,omitempty"`
	Filtered  int64 `json:"filtered,omitempty"`
	Dead      int64 `json:"dead,omitempty"`
	Bytes     int64 `json:"bytes,omitempty"`
}

// Add adds another's counts.
func (t *Tally) Add(other Tally) {
	*t = Tally{t.Delivered + other.Delivered, t.Filtered + other.Filtered, t.Dead + other.Dead, t.Bytes + other.Bytes}
}

func (j *Job) markPrefix() string { return j.Prefix + "mark/" }

// Commit stores marks by name. Each is a fact that never changes, so one from a former member does no harm.
func (j *Job) Commit(ctx context.Context, marks map[string]Tally) error {
	if len(marks) == 0 {
		return nil
	}
	keyed := make(map[string]Tally, len(marks))
	for name, mark := range marks {
		keyed[j.markPrefix()+name] = mark
	}
	return Save(ctx, j.cluster.state, keyed)
}

// Marks adds to known those that the state had at its last Sync.
func (j *Job) Marks(known map[string]Tally) (err error) {
	prefix := j.markPrefix()
	for _, key := range j.cluster.state.Keys(prefix) {
		if _, has := known[key[len(prefix):]]; has {
			continue
		}
		mark, found, failure := Load[Tally](j.cluster.state, key)
		if err = cmp.Or(err, failure); found {
			known[key[len(prefix):]] = mark
		}
	}
	return err
}

// DropMarks removes every mark.
func (j *Job) DropMarks(ctx context.Context) error {
	state := j.cluster.state
	if err := state.Sync(ctx, 0); err != nil {
		return err
	} else if keys := state.Keys(j.markPrefix()); len(keys) > 0 {
		return state.Delete(ctx, keys...)
	}
	return nil
}
