package subscription

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/IBM/sarama"
)

// ErrUnfit marks a record that its topic can never take.
var ErrUnfit = errors.New("the topic refuses the record")

// batchOverhead covers a record batch's header and sarama's own margin.
const batchOverhead = 128

// producer writes to one topic, because the size of a batch must follow that topic's limit.
type producer struct {
	mu        sync.Mutex
	client    sarama.SyncProducer
	cut       context.CancelFunc
	maxBytes  int
	compacted bool
}

func (p *producer) reset() {
	if p.client != nil {
		p.cut()
		go p.client.Close() // waits for retries that no longer matter
		p.client = nil
	}
}

func (c *Cluster) openProducer(p *producer, topic string) error {
	// Kafka's default stands in where the account may write but not read settings.
	configs, err := c.TopicConfigs(topic)
	if err != nil && !errors.Is(err, sarama.ErrTopicAuthorizationFailed) {
		return err
	}
	p.maxBytes, p.compacted = 1<<20, strings.Contains(configs["cleanup.policy"], "compact")
	if limit, err := strconv.Atoi(configs["max.message.bytes"]); err == nil {
		p.maxBytes = min(limit, 64<<20)
	}
	var ctx context.Context
	ctx, p.cut = context.WithCancel(context.Background())
	config, err := c.config.sarama(ctx)
	if err != nil {
		return err
	}
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Idempotent, config.Net.MaxOpenRequests = true, 1
	config.Producer.Return.Successes = true
	// Long enough for a leader's election.
	config.Producer.Retry.Max = 10
	config.Producer.Retry.BackoffFunc = func(retries, _ int) time.Duration { return min(25*time.Millisecond<<retries, time.Second) }
	config.Producer.MaxMessageBytes = p.maxBytes
	config.Producer.Partitioner = func(topic string) sarama.Partitioner { return spreader{sarama.NewMurmur2Partitioner(topic)} }
	p.client, err = sarama.NewSyncProducer(c.config.Brokers, config)
	return err
}

// sending goes with a message through the client.
type sending struct {
	index  int
	spread uint32
}

// spreader places a message by its record's Spread, or else by its key as Java's client does.
type spreader struct{ sarama.Partitioner }

func (s spreader) Partition(message *sarama.ProducerMessage, partitions int32) (int32, error) {
	if spread := message.Metadata.(sending).spread; spread > 0 {
		return int32((spread - 1) % uint32(partitions)), nil
	}
	return s.Partitioner.Partition(message, partitions)
}

// MessageRequiresConsistency keeps a placed message from another partition while its own has no leader.
func (spreader) MessageRequiresConsistency(message *sarama.ProducerMessage) bool {
	return message.Key != nil || message.Metadata.(sending).spread > 0
}

// Produce stores records in order and waits for every replica. If any fails, it returns an outcome
// for each: nil, an error that wraps ErrUnfit, or one worth retrying. A Time of 0 means now.
func (c *Cluster) Produce(ctx context.Context, topic string, records []Record) []error {
	outcomes := c.produce(ctx, topic, records)
	first := slices.IndexFunc(outcomes, func(err error) bool { return err != nil && !errors.Is(err, ErrUnfit) })
	if first < 0 {
		return outcomes
	}
	rest, failure := outcomes[first:], outcomes[first]
	if code, _ := errors.AsType[sarama.KError](failure); code != sarama.ErrInvalidRecord && code != sarama.ErrInvalidTimestamp &&
		code != sarama.ErrMessageSizeTooLarge {
		// Later records may be stored, but must follow this one again or a key's order is lost.
		for i := range rest {
			rest[i] = failure
		}
	} else if len(records) == 1 {
		rest[0] = fmt.Errorf("%w: %w", ErrUnfit, failure)
	} else {
		// A broker refuses a whole batch for one record.
		clear(rest)
		half := (len(rest) + 1) / 2
		copy(rest, c.Produce(ctx, topic, records[first:first+half]))
		if failure = rest[half-1]; failure == nil || errors.Is(failure, ErrUnfit) {
			copy(rest[half:], c.Produce(ctx, topic, records[first+half:]))
		} else {
			copy(rest[half:], slices.Repeat([]error{failure}, len(rest)))
		}
	}
	return outcomes
}

func (c *Cluster) produce(ctx context.Context, topic string, records []Record) []error {
	c.mu.Lock()
	p := c.producers[topic]
	if p == nil {
		p = &producer{}
		c.producers[topic] = p
	}
	c.mu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()

	var outcomes []error
	fail := func(i int, err error) {
		if outcomes == nil {
			outcomes = make([]error, len(records))
		}
		if outcomes[i] == nil {
			outcomes[i] = err
		}
	}
	failAll := func(err error) []error {
		for i := range records {
			fail(i, topicError(topic, err))
		}
		return outcomes
	}
	if p.client == nil {
		if err := c.openProducer(p, topic); err != nil {
			return failAll(err)
		}
	}
	messages := make([]*sarama.ProducerMessage, 0, len(records))
	for i := range records {
		message := records[i].message(topic)
		message.Metadata = sending{i, records[i].Spread}
		switch size := message.ByteSize(2) + batchOverhead; {
		case size > p.maxBytes:
			fail(i, fmt.Errorf("%w: it takes %d bytes and max.message.bytes of %s is %d", ErrUnfit, size, topic, p.maxBytes))
		case p.compacted && message.Key == nil:
			fail(i, fmt.Errorf("%w: it has no key and %s is compacted", ErrUnfit, topic))
		default:
			messages = append(messages, message)
		}
	}

	sent := make(chan error, 1)
	go func(client sarama.SyncProducer) { sent <- client.SendMessages(messages) }(p.client)
	var err error
	select {
	case err = <-sent:
	case <-ctx.Done():
		p.cut()
		<-sent
		err = ctx.Err()
	}
	if failures, ok := errors.AsType[sarama.ProducerErrors](err); ok {
		for _, failure := range failures {
			fail(failure.Msg.Metadata.(sending).index, topicError(topic, failure.Err))
		}
	} else if err != nil {
		failAll(err)
	}
	if outcomes != nil {
		// A failure leaves sequence numbers in doubt, and the topic's limit may be raised meanwhile.
		p.reset()
	}
	return outcomes
}

// ProduceAll is Produce for callers to whom any failure is the failure of all.
func (c *Cluster) ProduceAll(ctx context.Context, topic string, records []Record) error {
	for _, err := range c.Produce(ctx, topic, records) {
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Record) message(topic string) *sarama.ProducerMessage {
	message := &sarama.ProducerMessage{Topic: topic}
	if r.Key != nil {
		message.Key = sarama.ByteEncoder(r.Key)
	}
	if r.Value != nil {
		message.Value = sarama.ByteEncoder(r.Value)
	}
	if r.Time > 0 {
		message.Timestamp = time.UnixMilli(r.Time)
	}
	for _, header := range r.Headers {
		message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(header.Key), Value: header.Value})
	}
	return message
}
