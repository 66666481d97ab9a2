// Package topic writes rows to a topic on the hub's own brokers.
package topic

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/registry"
	"github.com/sinkhub/sinkhub/connectors/mapping"
)

// Sink is the `topic` sink.
var Sink = connectors.SinkType{
	Name:     "topic",
	Summary:  "Writes records to a topic on the hub's brokers.",
	Rule:     connectors.Rule{Interval: time.Second, Size: connectors.MB},
	Settings: func() connectors.SinkSettings { return &Settings{} },
}

// Settings is the topic sink's part of a definition.
type Settings struct {
	Topic      string   `yaml:"topic" example:"copy" required:"true" target:"true" help:"The topic to write to. It is created if it is missing."`
	Partitions int      `yaml:"partitions" default:"1" min:"1" max:"1000" help:"How many partitions the topic gets if this sink creates it."`
	Key        []string `yaml:"key" help:"The fields that make each message's key: one field as its text, several as a JSON object. By default a record keeps its key."`

	Format     string             `yaml:"format" enum:"json,canal-json,debezium-json,maxwell-json,dts-avro,debezium-avro" help:"Publishes each change of a database or a change stream in this format. json is the row with its table, _op and _sequence, and is the default for a live source."`
	OmitSchema bool               `yaml:"omit_schema" default:"false" help:"Leaves the schema out of debezium-json. A reader must then know which values are times, decimals and bytes."`
	Registry   *registry.Settings `yaml:"registry" help:"The schema registry, for debezium-avro."`
	DDLTopic   string             `yaml:"ddl_topic" help:"A topic for changes of schema. By default they go with the rows, and Debezium's to NAME.ddl."`
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func checkName(name string) error {
	if !topicName.MatchString(name) || name == "." || name == ".." {
		return fmt.Errorf("%s cannot name a topic; use up to 249 letters, digits, dots, dashes and underscores", connectors.Quote(name))
	}
	return nil
}

// Validate checks the topic's name by Kafka's rule, and the key.
func (s *Settings) Validate() error {
	if err := checkName(mapping.Example(s.Topic)); err != nil {
		return err
	}
	if err := format.CheckColumns(s.Key); err != nil && len(s.Key) > 0 {
		return fmt.Errorf("key: %w", err)
	}
	switch {
	case s.Format != "" && len(s.Key) > 0:
		return errors.New("with a format, each message has its table's key; remove key")
	case s.OmitSchema && s.Format != "debezium-json":
		return errors.New("omit_schema is for format debezium-json")
	case (s.Registry != nil) != (s.Format == "debezium-avro"):
		return errors.New("registry: {url: …} and format debezium-avro go together")
	case s.DDLTopic == "":
		return nil
	case s.Format == "":
		return errors.New("ddl_topic needs a format")
	}
	return checkName(s.DDLTopic)
}

// Open implements connectors.SinkSettings.
func (s *Settings) Open(env connectors.Env) (connectors.Sink, error) {
	to := &sink{Settings: *s, topics: env.Topics, exists: map[string]bool{}}
	if err := s.Validate(); err != nil || !s.Publishing(env.Live).On {
		return to, err
	}
	return newPublisher(to, env)
}

type sink struct {
	Settings
	topics connectors.Topics
	exists map[string]bool
}

func (s *sink) Describe(_ context.Context, name string) (*connectors.Table, error) {
	if err := checkName(name); err != nil {
		return nil, connectors.TargetFault(err)
	} else if name[0] == '_' && s.Topic[0] != '_' {
		return nil, connectors.TargetFault(fmt.Errorf("%s could be one of the brokers' own topics; exclude its table, or give the sink's topic a prefix", connectors.Quote(name)))
	}
	table := connectors.OpenTable(name, s.Key...)
	table.Raw = true
	return table, nil
}

func (s *sink) Write(ctx context.Context, batch *connectors.Batch) error {
	records := make([]connectors.Record, len(batch.Rows))
	for i := range batch.Rows {
		row := &batch.Rows[i]
		record := connectors.Record{Key: messageKey(batch.Table, row), Headers: withOrigin(row), Time: row.Record.Time}
		switch {
		case row.Op == connectors.Delete && record.Key == nil && !row.Verbatim:
			return connectors.Refuse(connectors.MissingValue, "a delete needs a message key; name its fields in the sink's key")
		case row.Op == connectors.Delete:
		case row.Verbatim:
			record.Value = row.Record.Value
		default:
			record.Value = batch.Table.AppendJSON(nil, row)
		}
		records[i] = record
	}
	return s.produce(ctx, batch.Table.Name, s.Partitions, records)
}

func (s *sink) produce(ctx context.Context, name string, partitions int, records []connectors.Record) error {
	if !s.exists[name] {
		if err := s.topics.Ensure(name, max(partitions, 1)); err != nil {
			return err
		}
	}
	err := s.topics.Produce(ctx, name, records)
	// Any failure but a bad record may mean that the topic has been deleted.
	_, badRecord := errors.AsType[*connectors.RowError](err)
	s.exists[name] = err == nil || badRecord
	return err
}

const (
	originHeader  = "sinkhub.origin"
	versionHeader = "sinkhub.version"
)

// withOrigin replaces an earlier hop's origin and version, which several rows of one record would share.
func withOrigin(row *connectors.Row) []connectors.Header {
	headers := make([]connectors.Header, 0, len(row.Record.Headers)+2)
	for _, header := range row.Record.Headers {
		if header.Key != originHeader && header.Key != versionHeader {
			headers = append(headers, header)
		}
	}
	return appendOrigin(headers, row)
}

func appendOrigin(headers []connectors.Header, row *connectors.Row) []connectors.Header {
	return append(headers, connectors.Header{Key: originHeader, Value: []byte(row.Origin())}, connectors.Header{Key: versionHeader, Value: row.AppendVersion(nil)})
}

// messageKey spells the key's cells. A row that has none, such as a tombstone, keeps its record's key.
func messageKey(table *connectors.Table, row *connectors.Row) []byte {
	var key connectors.Row
	for _, column := range table.Key {
		key.Cells = append(key.Cells, row.Cell(column))
	}
	switch {
	case !slices.ContainsFunc(key.Cells, func(cell connectors.Value) bool { return cell.Kind != connectors.Absent }):
		return row.Record.Key
	case len(key.Cells) > 1:
		return table.AppendJSON(nil, &key)
	case key.Cells[0].Kind == connectors.Bytes:
		return []byte(key.Cells[0].Text)
	default:
		return []byte(key.Cells[0].String())
	}
}

func (s *sink) Close() error { return nil }

// Confine implements connectors.Confiner.
func (s *Settings) Confine() error {
	if s.Registry != nil {
		return s.Registry.Confine()
	}
	return nil
}
