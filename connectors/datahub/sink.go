package datahub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	sdk "github.com/aliyun/aliyun-datahub-sdk-go/datahub"
	"golang.org/x/sync/errgroup"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/mapping"
)

// DataHub's limits. Its 4 MB is taken in the smaller sense.
const (
	maxRequestBytes   = 4_000_000
	maxRequestRecords = 10_000
	maxStringBytes    = 2 << 20
)

// Sink is the `datahub` sink.
var Sink = connectors.SinkType{
	Name:     "datahub",
	Summary:  "Writes records to a DataHub topic.",
	Rule:     connectors.Rule{Interval: time.Second, Size: 4 * connectors.MB},
	Settings: func() connectors.SinkSettings { return &SinkSettings{} },
}

// SinkSettings is the sink's part of a definition.
type SinkSettings struct {
	Project
	Topic    string   `yaml:"topic" required:"true" target:"true" example:"orders" help:"The TUPLE or BLOB topic, which must exist."`
	ShardKey []string `yaml:"shard_key" help:"The fields that pick each row's shard. By default the record's key does or, with none, its partition."`
}

// Validate checks what needs no connection.
func (s *SinkSettings) Validate() error {
	if err := format.CheckColumns(s.ShardKey); err != nil && len(s.ShardKey) > 0 {
		return fmt.Errorf("shard_key: %w", err)
	}
	return s.check(mapping.Example(s.Topic))
}

// MixesTables implements connectors.Mixer.
func (*SinkSettings) MixesTables() {}

// Open implements connectors.SinkSettings.
func (s *SinkSettings) Open(env connectors.Env) (connectors.Sink, error) {
	return &sink{settings: s, env: env, client: s.client(), layouts: map[string]*layout{}}, s.Validate()
}

type sink struct {
	settings *SinkSettings
	env      connectors.Env
	client   *client
	layouts  map[string]*layout
}

// layout is a topic's active shards, in the order that the SDK's producer keeps them.
type layout struct {
	topic  *sdk.GetTopicResult
	shards []sdk.ShardEntry
	at     time.Time
}

func (s *sink) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	if err := s.settings.check(name); err != nil {
		return nil, connectors.TargetFault(err)
	}
	topic, err := s.client.topic(ctx, name)
	if err != nil {
		return nil, err
	}
	// The table has no key and is not independent: every row is appended, in order.
	table, key := &connectors.Table{Name: name, Judges: true}, s.settings.ShardKey
	if topic.RecordType == sdk.BLOB {
		table.Open, table.NoTombstones, table.Raw = true, true, len(key) == 0 || !s.env.Changes
		for _, field := range key {
			table.Columns = append(table.Columns, connectors.Column{Name: field, Type: connectors.Type{Kind: connectors.Any}, NotNull: true})
		}
		return table, nil
	}
	if table.Columns, err = columnsOf(topic.RecordSchema, s.env.Columns); err != nil {
		return nil, connectors.TargetFault(fmt.Errorf("topic %s: %w", name, err))
	}
	if s.env.Live && table.Find(connectors.TableColumn) < 0 {
		table.Columns = append(table.Columns, connectors.Column{Name: connectors.TableColumn, Type: connectors.Type{Kind: connectors.Text}, Native: tableAttribute})
	}
	for _, field := range key {
		at := table.Find(field)
		if at < 0 {
			return nil, connectors.TargetFault(fmt.Errorf("topic %s has no field %s, which is in shard_key", name, connectors.Quote(field)))
		}
		table.Columns[at].NotNull = true
	}
	return table, nil
}

func (s *sink) layout(ctx context.Context, name string) (*layout, error) {
	if known := s.layouts[name]; known != nil && time.Since(known.at) < 10*time.Second {
		return known, nil
	}
	topic, err := s.client.topic(ctx, name)
	if err != nil {
		return nil, err
	}
	shards, err := s.client.shards(ctx, name)
	if err != nil {
		return nil, err
	}
	shards = slices.DeleteFunc(shards, func(shard sdk.ShardEntry) bool { return shard.State == sdk.CLOSED })
	if len(shards) == 0 {
		return nil, fmt.Errorf("topic %s has no active shard", name)
	}
	for _, shard := range shards {
		// To write round it would send its keys to another shard for a while.
		if shard.State != sdk.ACTIVE {
			return nil, fmt.Errorf("shard %s of topic %s is %s", shard.ShardId, name, shard.State)
		}
	}
	if topic.ExpandMode != sdk.ONLY_EXTEND {
		slices.SortFunc(shards, func(a, b sdk.ShardEntry) int { return cmp.Compare(a.BeginHashKey, b.BeginHashKey) })
	}
	s.layouts[name] = &layout{topic, shards, time.Now()}
	return s.layouts[name], nil
}

// shardOf keeps a partition's keyless records together, since a source such as DataHub orders keys that it does not show.
func (l *layout) shardOf(record sdk.IRecord, partition int32) string {
	return cmp.Or(sdk.DefaultPartitionFunc(l.topic, l.shards, record), l.shards[int(partition)%len(l.shards)].ShardId)
}

// outgoing is a row on its way to a shard.
type outgoing struct {
	record  sdk.IRecord
	size    int
	verdict *error
}

func (s *sink) Write(ctx context.Context, batch *connectors.Batch) error {
	name := batch.Table.Name
	layout, err := s.layout(ctx, name)
	if err != nil {
		return err
	}
	var key []int
	for _, field := range s.settings.ShardKey {
		key = append(key, batch.Table.Find(field))
	}
	verdicts, queues := make(connectors.Verdicts, len(batch.Rows)), map[string][]outgoing{}
	for i := range batch.Rows {
		row := &batch.Rows[i]
		record, size, why := encode(batch.Table, row)
		if why != nil {
			verdicts[i] = why
			continue
		}
		record.SetPartitionKey(partitionKey(batch.Table, row, key))
		shard := layout.shardOf(record, row.Record.Partition)
		queues[shard] = append(queues[shard], outgoing{record, size, &verdicts[i]})
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for shard, queue := range queues {
		group.Go(func() error { return s.writeShard(ctx, name, shard, queue) })
	}
	if group.Wait() != nil {
		delete(s.layouts, name) // a shard may have been closed
	}
	return verdicts.Err()
}

// writeShard sends a shard's rows in order, and nothing after a failure. A request is stored whole or
// not at all, so one that is refused for its content is halved.
func (s *sink) writeShard(ctx context.Context, topic, shard string, queue []outgoing) (failure error) {
	defer func() {
		for _, unsent := range queue {
			*unsent.verdict = failure
		}
	}()
	defer connectors.Contain(&failure)
	for most := maxRequestRecords; len(queue) > 0; {
		var records []sdk.IRecord
		for size := 0; len(records) < min(most, len(queue)) && size+queue[len(records)].size <= maxRequestBytes; {
			size, records = size+queue[len(records)].size, append(records, queue[len(records)].record)
		}
		_, err := call(ctx, s.client, func(api *sdk.DataHubPB) (*sdk.PutRecordsByShardResult, error) {
			return api.PutRecordsByShard(s.client.project, topic, shard, records)
		})
		switch refused := is[*sdk.MalformedRecordError](err) || errors.Is(err, errTooLarge); {
		case err == nil:
			queue, most = queue[len(records):], min(2*most, maxRequestRecords)
		case refused && len(records) > 1:
			most = len(records) / 2
		case refused:
			*queue[0].verdict, queue = connectors.Refuse(connectors.Refused, "DataHub refused the record: %v", err), queue[1:]
		default:
			if err = fmt.Errorf("shard %s of topic %s: %w", shard, topic, err); is[*sdk.InvalidParameterError](err) {
				err = connectors.TargetFault(err)
			}
			return err
		}
	}
	return nil
}

func (s *sink) Close() error { return nil }
