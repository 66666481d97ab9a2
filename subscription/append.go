package subscription

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/IBM/sarama"
)

// ErrOvertaken says that records were stored at another offset than their writer meant.
var ErrOvertaken = errors.New("someone else has written to the topic")

// Append stores values as one batch in a topic's first partition, and waits for every replica. It never
// tries again, so after any error the caller must read the topic to learn what it holds.
func (c *Cluster) Append(ctx context.Context, topic string, offset int64, at time.Time, values [][]byte) error {
	batch := &sarama.RecordBatch{
		Version: 2, FirstTimestamp: at, MaxTimestamp: at, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		LastOffsetDelta: int32(len(values) - 1), Records: make([]*sarama.Record, len(values)),
	}
	records := make([]sarama.Record, len(values))
	for i, value := range values {
		records[i].OffsetDelta, records[i].Value, batch.Records[i] = int64(i), value, &records[i]
	}
	request := &sarama.ProduceRequest{Version: 7, RequiredAcks: sarama.WaitForAll, Timeout: 10_000}
	request.AddBatch(topic, 0, batch)
	stored := make(chan error, 1)
	go func() { stored <- c.appendBatch(topic, offset, request) }()
	select {
	case err := <-stored:
		return topicError(topic, err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Cluster) appendBatch(topic string, offset int64, request *sarama.ProduceRequest) error {
	leader, err := c.client.Leader(topic, 0)
	if err != nil {
		return err
	}
	response, err := leader.Produce(request)
	if err != nil {
		_ = leader.Close()
		_ = c.client.RefreshMetadata(topic)
		return err
	}
	switch block := response.GetBlock(topic, 0); {
	case block == nil:
		return sarama.ErrIncompleteResponse
	case block.Err != sarama.ErrNoError:
		_ = c.client.RefreshMetadata(topic)
		return block.Err
	case block.Offset != offset:
		return fmt.Errorf("%w: offset %d was next, and the brokers gave %d", ErrOvertaken, offset, block.Offset)
	}
	return nil
}
