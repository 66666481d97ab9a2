package subscription

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/IBM/sarama"
)

// position is a sync point as the hub wrote it. It rides on each commit as its metadata, which is
// how a commit by someone else is told apart. A copy is saved in the hub's state now and then, to
// say what was lost if the commit is overwritten or vanishes.
type position struct {
	Generation int64 `json:"generation"`
	Offset     int64 `json:"offset"`
	Version    int64 `json:"record_version"`
}

const metadataFormat = "sinkhub/1 generation=%d offset=%d version=%d"

func (p position) metadata() string {
	return fmt.Sprintf(metadataFormat, p.Generation, p.Offset, p.Version)
}

// commit is what the group holds for a partition. Its offset is negative if there is none.
type commit struct {
	offset   int64
	metadata string
}

func (c commit) ours() (p position, ok bool) {
	_, err := fmt.Sscanf(c.metadata, metadataFormat, &p.Generation, &p.Offset, &p.Version)
	return p, err == nil && p.Offset == c.offset
}

func (s *Subscription) checkpointKey(partition int32) string {
	return fmt.Sprintf("checkpoint/%s/%d", s.ID, partition)
}

// Progress is where a subscription stands.
type Progress struct {
	Topic      Topic
	Partitions []PartitionProgress
	plan       plan
	anew       bool
}

// PartitionProgress is where it stands in one partition.
type PartitionProgress struct {
	Span
	// Sync is the sync point: everything before it is delivered or set aside.
	Sync Mark
	// Problem is why reading cannot go on from there, or empty.
	Problem string
	// committed is false until the sync point has been committed under the present plan.
	committed bool
	vanished  bool
	gap       bool
}

// Lag is the number of offsets past the sync point.
func (p *PartitionProgress) Lag() int64 { return max(p.End-max(p.Sync.Offset, p.First), 0) }

// ErrUndecided marks a loss of place that only an operator can settle, by a rewind.
var ErrUndecided = errors.New("the subscription has lost its place")

// ErrNoSubscription says that a connector has not read its topic yet.
var ErrNoSubscription = errors.New("the connector has not subscribed yet")

// Problem names what keeps the subscription from reading on, as an ErrUndecided, or is nil.
func (s *Subscription) Problem(p *Progress) error {
	const mostNamed = 8
	var problems []string
	for partition := range p.Partitions {
		if problem := p.Partitions[partition].Problem; problem != "" {
			problems = append(problems, fmt.Sprintf("partition %d: %s", partition, problem))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	if len(problems) > mostNamed {
		problems = append(problems[:mostNamed], fmt.Sprintf("and %d more partitions", len(problems)-mostNamed))
	}
	if s.Remedy != "" {
		return fmt.Errorf("%w in topic %s: %s. %s", ErrUndecided, s.Topic, strings.Join(problems, "; "), s.Remedy)
	} else if p.OnlyGaps() {
		return fmt.Errorf("%w in topic %s: %s. To give those records up and go on, run `sinkhub skip %s`",
			ErrUndecided, s.Topic, strings.Join(problems, "; "), s.Connector)
	}
	return fmt.Errorf("%w in topic %s: %s. To go on from the nearest record that is left, run `sinkhub rewind %s --to sync-point`; "+
		"--to also takes earliest, latest or a time", ErrUndecided, s.Topic, strings.Join(problems, "; "), s.Connector)
}

// Progress reads the subscription's place from the brokers.
func (s *Subscription) Progress(ctx context.Context) (*Progress, error) {
	topic, err := s.cluster.Topic(s.Topic)
	if err != nil {
		return nil, err
	}
	// The state is read before the commits and the spans after them, so that what members do
	// meanwhile never looks like a problem.
	current, found, err := s.loadPlan(ctx, 0)
	if err != nil {
		return nil, err
	} else if !found {
		return nil, ErrNoSubscription
	}
	saved := make([]position, max(topic.Partitions, len(current.Starts)))
	for partition := range saved {
		if saved[partition], _, err = Load[position](s.cluster.state, s.checkpointKey(int32(partition))); err != nil {
			return nil, err
		}
	}
	commits, err := s.commits(ctx, topic)
	if err != nil {
		return nil, err
	}
	spans, err := s.cluster.Spans(topic)
	if err != nil {
		return nil, err
	}
	// An upgraded cluster gives IDs to topics that had none.
	progress := &Progress{Topic: topic, plan: current, anew: current.TopicID != "" && topic.ID != current.TopicID}
	for partition, span := range spans {
		progress.Partitions = append(progress.Partitions, progress.judge(partition, span, commits[partition], saved[partition]))
	}
	if !progress.anew && s.Problem(progress) != nil {
		// Deleting a topic deletes its commits, which would be blamed if it went after it was looked up.
		if now, err := s.cluster.Topic(s.Topic); err != nil {
			return nil, err
		} else if now.ID != topic.ID {
			return s.Progress(ctx)
		}
	}
	return progress, nil
}

func (p *Progress) judge(partition int, span Span, held commit, saved position) PartitionProgress {
	known := position{p.plan.Generation, p.plan.start(partition).Offset, p.plan.Floor}
	begun := saved.Generation == p.plan.Generation
	if begun {
		known = saved
	}
	written, ours := held.ours()
	committed := ours && written.Generation >= p.plan.Generation
	if committed {
		known = written
	}
	out := PartitionProgress{Span: span, Sync: Mark{int32(partition), known.Offset, known.Version}}
	out.committed = committed && written.Generation == p.plan.Generation
	switch {
	case p.anew:
		out.Problem = fmt.Sprintf("the topic was deleted and made anew; offsets from %d on of the old one were not delivered, if it had any", known.Offset)
		out.Sync.Offset = span.First
	case begun && !committed && held.offset < 0:
		out.vanished = true
		out.Problem = fmt.Sprintf("the committed offset has vanished; it was last seen at %d, and the partition holds offsets %d to %d",
			known.Offset, span.First, span.End)
	case begun && !committed:
		out.Problem = fmt.Sprintf("someone else committed offset %d; the sync point was last seen at %d, so offsets %d to %d are in doubt",
			held.offset, known.Offset, min(held.offset, known.Offset), max(held.offset, known.Offset))
	case known.Offset < span.First:
		out.gap = true
		out.Problem = fmt.Sprintf("retention removed offsets %d to %d before they were delivered; the first one left is %d",
			known.Offset, span.First-1, span.First)
	case known.Offset > span.End:
		out.vanished = true
		out.Problem = fmt.Sprintf("the sync point %d is past the end %d, so the brokers have lost records", known.Offset, span.End)
	}
	return out
}

func (s *Subscription) commits(ctx context.Context, topic Topic) ([]commit, error) {
	partitions := make([]int32, topic.Partitions)
	for i := range partitions {
		partitions[i] = int32(i)
	}
	commits := make([]commit, topic.Partitions)
	client := s.cluster.client
	err := onCoordinator(ctx, client, s.ID, func(broker *sarama.Broker) error {
		request := sarama.NewOffsetFetchRequest(client.Config().Version, s.ID, map[string][]int32{topic.Name: partitions})
		response, err := broker.FetchOffset(request)
		if err != nil {
			return err
		}
		if errors.Is(response.Err, sarama.ErrGroupIDNotFound) {
			for i := range commits {
				commits[i].offset = -1
			}
			return nil
		} else if err := asError(response.Err); err != nil {
			return err
		}
		for _, partition := range partitions {
			block := response.GetBlock(topic.Name, partition)
			if block == nil {
				return sarama.ErrIncompleteResponse
			} else if err := asError(block.Err); err != nil {
				return err
			}
			commits[partition] = commit{block.Offset, block.Metadata}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the offsets of %s: %w", s.ID, err)
	}
	return commits, nil
}
