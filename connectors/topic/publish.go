package topic

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/avro"
	"github.com/sinkhub/sinkhub/connectors/format/canal"
	"github.com/sinkhub/sinkhub/connectors/format/debezium"
	"github.com/sinkhub/sinkhub/connectors/format/dts"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
	"github.com/sinkhub/sinkhub/connectors/format/maxwell"
	"github.com/sinkhub/sinkhub/connectors/format/registry"
)

// Publishing implements connectors.Publisher.
func (s *Settings) Publishing(live bool) connectors.Publishing {
	on := s.Format != "" || live && len(s.Key) == 0
	return connectors.Publishing{
		On: on, Shared: on && !strings.Contains(s.Topic, "{table}"), Aside: s.DDLTopic,
		WholeRows: !strings.HasPrefix(s.Format, "debezium") && s.Format != "dts-avro",
	}
}

// publisher is the sink for a definition that publishes changes.
type publisher struct {
	*sink
	encoder emit.Encoder
	// noticeTopic takes the messages that a format keeps apart from the rows.
	noticeTopic string
	layouts     layouts
	messages    []emit.Message
}

func newPublisher(to *sink, env connectors.Env) (connectors.Sink, error) {
	p := &publisher{sink: to, noticeTopic: cmp.Or(to.DDLTopic, env.Connector+".ddl"), layouts: layouts{zone: env.Zone}}
	events := &debezium.Encoder{Name: env.Connector, Shared: to.Publishing(env.Live).Shared, NoticeTopic: p.noticeTopic}
	switch p.encoder = events; to.Format {
	case "canal-json":
		p.encoder = &canal.Encoder{}
	case "maxwell-json":
		p.encoder = &maxwell.Encoder{}
	case "dts-avro":
		p.encoder = &dts.Encoder{}
	case "debezium-json":
		events.Converter = &debezium.JSON{Bare: to.OmitSchema}
	case "debezium-avro":
		registrar, err := registry.NewRegistrar(to.Registry)
		events.Converter = &avro.Converter{Registry: registrar, Shared: events.Shared}
		return p, err
	default:
		p.encoder = emit.Rows{}
	}
	return p, nil
}

func (p *publisher) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	table, err := p.sink.Describe(ctx, name)
	if err == nil {
		table.Raw, table.WantsBefore, table.Publishes = false, true, true
	}
	return table, err
}

func (p *publisher) Write(ctx context.Context, batch *connectors.Batch) error {
	var (
		records  = make([]connectors.Record, 0, len(batch.Rows))
		owners   []int // the row of each record
		verdicts = make(connectors.Verdicts, len(batch.Rows))
		now      = time.Now().UnixMilli()
		e        emit.Event
	)
	for i := range batch.Rows {
		e = newEvent(batch.Table.Name, &batch.Rows[i], now)
		p.layouts.lay(&e, batch, i)
		records, verdicts[i] = p.appendRecords(ctx, records, &e)
		if _, unfit := errors.AsType[*connectors.RowError](verdicts[i]); verdicts[i] != nil && !unfit {
			return verdicts[i]
		}
		for len(owners) < len(records) {
			owners = append(owners, i)
		}
	}
	if len(records) == 0 {
		return verdicts.Err()
	}
	err := p.produce(ctx, batch.Table.Name, p.Partitions, records)
	outcomes, each := errors.AsType[connectors.Verdicts](err)
	if err != nil && !each {
		return err
	}
	for i, outcome := range outcomes {
		// What is to be tried again counts for more than what is refused, or a tombstone could be lost.
		if _, unfit := errors.AsType[*connectors.RowError](outcome); outcome != nil && (!unfit || verdicts[owners[i]] == nil) {
			verdicts[owners[i]] = outcome
		}
	}
	return verdicts.Err()
}

func newEvent(topic string, row *connectors.Row, now int64) emit.Event {
	change := row.Change
	return emit.Event{
		Kind: change.Kind, Topic: topic, Partial: row.Partial, Copied: change.Copied && change.Kind == connectors.RowInserted,
		Time: cmp.Or(change.Time, row.Record.Time, now), Sent: now, Transaction: change.Transaction, Row: row,
	}
}

const copiedHeader = "sinkhub.copied"

// appendRecords leaves the records' time to the broker's client, since retention goes by it.
func (p *publisher) appendRecords(ctx context.Context, to []connectors.Record, e *emit.Event) (_ []connectors.Record, err error) {
	if p.messages, err = p.encoder.Encode(ctx, p.messages[:0], e); err != nil {
		return to, err
	}
	headers, spread := appendOrigin(make([]connectors.Header, 0, 3), e.Row), spreadOf(e)
	if e.Copied {
		headers = append(headers, connectors.Header{Key: copiedHeader, Value: []byte("true")})
	}
	for _, message := range p.messages {
		to = append(to, connectors.Record{Key: message.Key, Value: message.Value, Headers: append(slices.Clip(headers), message.Headers...), Spread: spread})
	}
	return to, nil
}

// spreadOf goes by the key's values alone, as loosely as a collation might. So a row keeps its partition when
// its table is renamed, its key's type is widened, or a letter of its key changes case. What has no key goes to the first.
func spreadOf(e *emit.Event) uint32 {
	if !e.IsRow() || len(e.Table.Key) == 0 {
		return 1
	}
	var text []byte
	for _, column := range e.Table.Key {
		v := e.Table.Columns[column].Typed(e.Image()[column])
		text = append(append(text, connectors.LooseText(v)...), 0)
	}
	return crc32.ChecksumIEEE(text)>>1 + 1
}

// Announce implements connectors.Announcer.
func (p *publisher) Announce(ctx context.Context, topic string, change *connectors.TableChange) error {
	if _, err := p.Describe(ctx, topic); err != nil {
		return err
	}
	e := newEvent(topic, &connectors.Row{Record: change.Record, Index: change.Index, Change: &change.Change}, time.Now().UnixMilli())
	if e.Table, e.Statement = p.layouts.of(change.Source).table, change.Statement; change.Was != nil {
		e.Was = p.layouts.of(change.Was).table
		if e.Was.Source.Name() == e.Table.Source.Name() && (e.Kind == connectors.TableRenamed || !e.Alters()) {
			return nil // the definition hides it
		}
	}
	records, err := p.appendRecords(ctx, nil, &e)
	if err != nil || len(records) == 0 {
		return err
	}
	partitions := p.Partitions
	// A TRUNCATE changes rows, so it stays among them.
	if p.messages[0].Apart || p.DDLTopic != "" && e.Kind != connectors.TableTruncated {
		topic, partitions = p.noticeTopic, 1
	}
	err = p.produce(ctx, topic, partitions, records)
	if outcomes, each := errors.AsType[connectors.Verdicts](err); each {
		return cmp.Or(outcomes...)
	}
	return err
}
