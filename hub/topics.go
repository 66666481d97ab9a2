package hub

import (
	"context"
	"errors"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

// topics lets a sink write to the hub's brokers.
type topics struct{ cluster *subscription.Cluster }

func (t topics) Ensure(topic string, partitions int) error {
	return t.cluster.EnsureTopic(topic, partitions, nil)
}

func (t topics) Produce(ctx context.Context, topic string, records []connectors.Record) error {
	if err := CheckProducible(ctx, t.cluster, topic); err != nil {
		return connectors.TargetFault(err)
	}
	messages := make([]subscription.Record, len(records))
	for i := range records {
		messages[i] = toMessage(&records[i])
	}
	verdicts := connectors.Verdicts(t.cluster.Produce(ctx, topic, messages))
	for i, err := range verdicts {
		if errors.Is(err, subscription.ErrUnfit) {
			verdicts[i] = connectors.Refuse(connectors.Refused, "%v", err)
		}
	}
	return verdicts.Err()
}

func toMessage(r *connectors.Record) subscription.Record {
	message := subscription.Record{Key: r.Key, Value: r.Value, Time: r.Time, Spread: r.Spread}
	for _, header := range r.Headers {
		message.Headers = append(message.Headers, subscription.Header(header))
	}
	return message
}

func fromMessage(stream *connectors.Stream, m *subscription.Record) connectors.Record {
	record := connectors.Record{Stream: stream, Partition: m.Partition, Offset: m.Offset, Time: m.Time, Version: m.Version, Key: m.Key, Value: m.Value}
	for _, header := range m.Headers {
		record.Headers = append(record.Headers, connectors.Header(header))
	}
	return record
}

// costOf is what holding a record is charged, as the subscription's reader counts it.
func costOf(r *connectors.Record) int64 {
	cost := len(r.Key) + len(r.Value) + subscription.RecordOverhead
	for _, header := range r.Headers {
		cost += len(header.Key) + len(header.Value) + subscription.HeaderOverhead
	}
	return int64(cost)
}
