package campaign

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhub/sinkhub/e2e/campaign/history"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

const (
	firstPartitions = 3
	// mostPartitions is as many as the hub names in one message.
	mostPartitions = 8
	// callTime bounds one call to a broker or a node, either of which may be frozen.
	callTime = 4 * time.Second
)

// topicLoad is an idempotent producer of JSON records and tombstones, on a topic named after its connector.
type topicLoad struct {
	name       string
	broker     *harness.Broker
	client     *kgo.Client
	partitions int32
	epoch      int
	// group is the connector's subscription.
	group string
}

func newTopicLoad(t harness.T, broker *harness.Broker, name string) *topicLoad {
	l := &topicLoad{name: name, broker: broker, partitions: firstPartitions}
	broker.CreateTopic(name, l.partitions)
	l.reconnect()
	t.Cleanup(func() { l.client.Close() })
	return l
}

func (l *topicLoad) reconnect() {
	if l.client != nil {
		l.client.Close()
	}
	// Uncompressed, so that a record can be found on disk.
	l.client = l.broker.Client(kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
}

func (l *topicLoad) source(*lane) string { return "type: topic, tombstones: delete, topic: " + l.name }

func (l *topicLoad) turn(own *lane) {
	writes := own.keys.next()
	l.write(writes)
	own.history.Add(writes...)
	own.keys.follow(writes)
}

func (l *topicLoad) judge(own *lane) (verdict history.Verdict, err error) {
	if err := retry(settleTime, func() error {
		passed, err := l.mark()
		if err != nil {
			return err
		}
		return retry(callTime, passed)
	}); err != nil {
		return verdict, fmt.Errorf("it does not catch up: %w", err)
	}
	var rows []history.Row
	if err := retry(harness.Patience, func() (err error) {
		rows, err = own.rows()
		return err
	}); err != nil {
		return verdict, fmt.Errorf("its target cannot be read: %w", err)
	}
	check := history.CheckAppended
	if own.keyed {
		check = history.CheckKeyed
	}
	verdict = check(own.history.Writes(), rows)
	for _, letter := range l.broker.DeadLetters(l.name) {
		verdict.Findings = append(verdict.Findings, history.Finding{Harm: history.Lost, Subject: letter.String(), Detail: "it became a dead letter"})
	}
	return verdict, nil
}

// write makes the writes, which have distinct keys, and fills in the outcome and place of each.
func (l *topicLoad) write(writes []history.Write) {
	answered := make(chan struct{}, len(writes))
	for i := range writes {
		w := &writes[i]
		// A key stays on its partition when the topic grows, since order holds only within one.
		if w.Place.Epoch = l.epoch; w.Step == 1 {
			w.Place.Partition = int32(w.Key % int64(l.partitions))
		}
		record := &kgo.Record{Topic: l.name, Partition: w.Place.Partition, Key: fmt.Append(nil, w.Key), Value: recordValue(*w)}
		l.client.Produce(context.Background(), record, func(stored *kgo.Record, err error) {
			if err == nil {
				w.Outcome, w.Place.Offset = history.Acknowledged, stored.Offset
			}
			answered <- struct{}{}
		})
	}
	// Only closing the client gives up a record that is on its way.
	giveUp := time.AfterFunc(callTime, l.client.Close)
	failed := false
	for range writes {
		<-answered
	}
	for _, w := range writes {
		failed = failed || w.Outcome == history.Unknown
	}
	if !giveUp.Stop() {
		l.client, failed = nil, true
	}
	if failed {
		l.reconnect()
	}
}

func recordValue(w history.Write) []byte {
	if w.Delete {
		return nil
	}
	return fmt.Appendf(nil, `{"id":%d,"v":%d,"note":%[3]q,%[4]q:%[3]q}`, w.Key, w.Step, w.Token(), history.StepColumn(w.Step))
}

// admin makes one call. It has a client of its own, whose metadata is not cached.
func (l *topicLoad) admin(call func(context.Context, *kadm.Client) error) error {
	client := l.broker.Client()
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), callTime)
	defer cancel()
	return call(ctx, kadm.NewClient(client))
}

func (l *topicLoad) ends() (ends kadm.Offsets, err error) {
	err = l.admin(func(ctx context.Context, admin *kadm.Client) error {
		listed, err := admin.ListEndOffsets(ctx, l.name)
		ends = listed.Offsets()
		return errors.Join(err, listed.Error())
	})
	if err == nil && len(ends[l.name]) == 0 {
		err = fmt.Errorf("%s has no partitions", l.name)
	}
	return ends, err
}

// mark notes where the topic ends now. passed returns nil once the hub has recorded its progress that far.
func (l *topicLoad) mark() (passed func() error, err error) {
	ends, err := l.ends()
	return func() error { return l.passed(ends) }, err
}

// commits is the broker's account of the connector's progress, not the hub's.
func (l *topicLoad) commits() (kadm.OffsetResponses, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTime)
	defer cancel()
	return l.broker.Admin.FetchOffsets(ctx, l.group)
}

func (l *topicLoad) passed(offsets kadm.Offsets) error {
	committed, err := l.commits()
	for partition, end := range offsets[l.name] {
		if at, _ := committed.Lookup(l.name, partition); err == nil && max(at.At, 0) < end.At {
			err = fmt.Errorf("partition %d of %s is at %d of %d", partition, l.name, at.At, end.At)
		}
	}
	return err
}

// generations has that of each partition's commit, which rises with every rewind. It is 0 where there is no commit.
func (l *topicLoad) generations() ([]int64, error) {
	committed, err := l.commits()
	generations := make([]int64, l.partitions)
	for partition := range generations {
		at, _ := committed.Lookup(l.name, int32(partition))
		_, _ = fmt.Sscanf(at.Metadata, "sinkhub/1 generation=%d", &generations[partition])
	}
	return generations, err
}

// member gives the instance name of one of a group's members.
func (l *topicLoad) member(group string, choice int) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTime)
	defer cancel()
	groups, err := l.broker.Admin.DescribeGroups(ctx, group)
	members := groups[group].Members
	if err != nil || len(members) == 0 {
		return "", errors.Join(err, errors.New("no member is known"))
	}
	return *members[choice%len(members)].InstanceID, nil
}

// expel removes one member from a group behind its back, which starts a rebalance.
func (l *topicLoad) expel(group string, choice int) error {
	instance, err := l.member(group, choice)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTime)
	defer cancel()
	left, err := l.broker.Admin.LeaveGroup(ctx, kadm.LeaveGroup(group).InstanceIDs(instance))
	return errors.Join(err, left.Error())
}

// isRequest matches the start of a Kafka request of one kind.
func isRequest(key kmsg.Key) harness.Match {
	return func(request []byte) bool { return len(request) > 8 && request[4] == 0 && request[5] == byte(key) }
}

func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64) // a pattern has matched them
	return n
}
