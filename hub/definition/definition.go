// Package definition reads connector definitions from strict YAML, and derives the JSON Schema and
// the settings reference from the same declarations.
package definition

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/avro"
	"github.com/sinkhub/sinkhub/connectors/format/canal"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/connectors/format/dataworks"
	"github.com/sinkhub/sinkhub/connectors/format/debezium"
	"github.com/sinkhub/sinkhub/connectors/format/dts"
	"github.com/sinkhub/sinkhub/connectors/format/maxwell"
	"github.com/sinkhub/sinkhub/connectors/format/protobuf"
	"github.com/sinkhub/sinkhub/connectors/format/registry"
	"github.com/sinkhub/sinkhub/connectors/mapping"
	"github.com/sinkhub/sinkhub/connectors/steps"
	"github.com/sinkhub/sinkhub/subscription"
)

// Definition is one connector, with its variables resolved.
type Definition struct {
	Name string
	// Place is the file and line where it starts.
	Place string
	File  string
	// Text is its YAML, with variables unresolved, and Masked the same with no secret in it.
	Text, Masked string
	// Paths are the files and folders that it names, made absolute.
	Paths        []string
	secretValues map[string]secretValue
	Source       Source
	Sink         Sink
	Rule         connectors.Rule
	// Steps is nil if there are none.
	Steps *steps.Chain
	// InFlight is how many batches may be under way at once.
	InFlight int
	// MaxDeadInARow is 0 for no limit.
	MaxDeadInARow int
	// TwoWay is nil unless the definition is one direction of a pair.
	TwoWay *TwoWay
	// Job is nil unless the source is copied in runs.
	Job     *Job
	Extent  Extent
	Secrets Secrets
	// Confinement is nil for an admin's definition.
	Confinement *Confinement
	// Schedule is nil if there is none.
	Schedule *Schedule
	// Scheduled is the time that its scheduling variables came from; At gives it another. Unless
	// TimeGiven, that is only when it was loaded, and an unfinished run should keep its own.
	Scheduled time.Time
	TimeGiven bool
	loader    *Loader
	// dated are the texts that depend on the scheduled time.
	dated     []string
	variables scope
}

// Source is a topic or a bounded source.
type Source struct {
	Type    string
	Mapping mapping.SourceSettings
	// One of these is set.
	Topic   *TopicSettings
	Bounded connectors.SourceSettings
	// Scans says that Bounded opens a connectors.Scanner.
	Scans bool
	// Live is set beside Topic for a database whose log is followed, and beside Bounded in its Copy.
	Live *Live
	only map[string]captured.Due
}

// NamesTables reports whether each row comes with its table's name, and so can be routed and make a table.
func (s *Source) NamesTables() bool {
	typed, may := s.Bounded.(connectors.Tabler)
	return s.Scans || s.Changes() || may && typed.GivesTables()
}

// Changes reports whether the source is a stream of inserts, updates and deletes.
func (s *Source) Changes() bool { return s.Live != nil || s.Topic != nil && s.Topic.changes() }

// Sink is a definition's target.
type Sink struct {
	Type     string
	Mapping  mapping.SinkSettings
	Settings connectors.SinkSettings
	// Target is the name of the table, index or the like, if the sink has such a setting.
	// It may be a template; see mapping.Route.
	Target string
	// Key is the sink's setting of that name, if it has one.
	Key []string
	// Mixes says that a live source's tables may share a target, in which each row names its own.
	Mixes bool
	// jobSize is its type's.
	jobSize connectors.Size
}

// DeadTopic names the topic that holds a connector's dead letters.
func DeadTopic(connector string) string { return connector + ".dead" }

// topLevel is what messages call the outermost mapping.
const topLevel = "the definition"

type document struct {
	Name        string           `yaml:"name" required:"true" help:"The connector's name: up to 100 letters, digits, dots, dashes and underscores. Progress is kept under it."`
	Schedule    *Schedule        `yaml:"schedule" short:"true" help:"When serve runs the job: a cron line, or these settings."`
	Source      *yaml.Node       `yaml:"source" required:"true" help:"Where records come from."`
	Steps       []steps.Settings `yaml:"steps" help:"Calls to an OpenAI-compatible endpoint, each of which adds a field to the rows that pass the filter."`
	Sink        *yaml.Node       `yaml:"sink" required:"true" help:"Where rows go."`
	Batch       batch            `yaml:"batch" help:"When a batch is written. Each sink has its own default."`
	Job         *Job             `yaml:"job" help:"Copies the source in runs. A source of tables always is; with this, so are files, all of them in each run."`
	TwoWay      *TwoWay          `yaml:"two_way" short:"true" help:"For a live source whose target another definition delivers back: true, or these settings."`
	DeadLetters struct {
		MaxInARow int `yaml:"max_in_a_row" default:"1000" min:"0" help:"Block rather than set this many rows aside one after another, since the definition is then likelier to be wrong than the data. 0 never blocks. A job goes by its tolerance instead."`
		Tolerance
	} `yaml:"dead_letters" help:"Rows that cannot be stored go to the topic NAME.dead."`
}

type batch struct {
	Interval time.Duration    `yaml:"interval" help:"How long the oldest record waits."`
	Size     *connectors.Size `yaml:"size" help:"The size of keys and values that is written at once, up to 1GB."`
	InFlight int              `yaml:"in_flight" default:"4" min:"1" max:"16" help:"How many batches of a backlog may be under way at once, each on a connection of its own. Past two, they are held to 8MB in all. Batches that share a key are still written in order."`
}

func (b *batch) Validate() error {
	if b.Size != nil && (*b.Size < 1 || *b.Size > connectors.GB) {
		return errors.New("size must be between 1B and 1GB")
	}
	return nil
}

var connectorName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,99}$`)

func (d *document) Validate() error {
	if !connectorName.MatchString(d.Name) {
		return fmt.Errorf("the name %q must start with a letter or digit, and have up to 100 of those, dots, dashes and underscores", d.Name)
	}
	return nil
}

type typeSetting struct {
	Type string `yaml:"type" required:"true" help:"The kind of system."`
}

// TopicSettings are those of the source type topic.
type TopicSettings struct {
	Topic      string              `yaml:"topic" required:"true" help:"The topic to read."`
	Format     string              `yaml:"format" default:"json" enum:"json,csv,raw,canal-json,debezium-json,maxwell-json,dataworks-json,dts-avro,avro,protobuf,debezium-avro" help:"json is one object a record. raw gives one field, value, with the record's bytes. avro and protobuf are rows framed for a schema registry. The others are streams of database changes."`
	CSV        *format.CSVSettings `yaml:"csv" help:"How to read format csv."`
	Debezium   *debezium.Settings  `yaml:"debezium" help:"How to read Debezium events that come without their schema."`
	Registry   *registry.Settings  `yaml:"registry" help:"The schema registry, for the formats avro, protobuf and debezium-avro."`
	Start      Moment              `yaml:"start" default:"earliest" help:"Where a new connector starts: earliest, latest or a time such as 2025-06-01T00:00:00Z."`
	Tombstones string              `yaml:"tombstones" default:"dead" enum:"dead,delete,skip" help:"What a record with no value means. For delete, the record's key is the value of the key column, or a JSON object of the key's fields."`
}

// Validate checks the topic's name and its format's settings.
func (t *TopicSettings) Validate() error {
	if (t.Format == "csv") != (t.CSV != nil) {
		return errors.New("format: csv and csv: {columns: […]} go together")
	}
	if t.Debezium != nil && !strings.HasPrefix(t.Format, "debezium") {
		return fmt.Errorf("the settings under debezium do not apply to format %s", t.Format)
	}
	if framed := slices.Contains([]string{"avro", "protobuf", "debezium-avro"}, t.Format); framed != (t.Registry != nil) {
		return errors.New("registry: {url: …} goes together with format avro, protobuf or debezium-avro")
	}
	if t.Tombstones == "delete" && t.changes() {
		return fmt.Errorf("format %s has deletes of its own and skips tombstones; remove tombstones: delete", t.Format)
	}
	_, err := t.Decoder()
	return errors.Join(subscription.CheckTopicName(t.Topic), err)
}

func (t *TopicSettings) changes() bool {
	return !slices.Contains([]string{"json", "csv", "raw", "avro", "protobuf"}, t.Format)
}

// Decoder makes a decoder for the topic's records.
func (t *TopicSettings) Decoder() (decoder format.Decoder, err error) {
	switch t.Format {
	case "canal-json":
		return &canal.Decoder{}, nil
	case "debezium-json":
		return debezium.NewDecoder(t.Debezium), nil
	case "maxwell-json":
		return &maxwell.Decoder{}, nil
	case "dataworks-json":
		return &dataworks.Decoder{}, nil
	case "dts-avro":
		return &dts.Decoder{}, nil
	case "debezium-avro":
		return avro.NewDebezium(t.Registry, t.Debezium)
	case "avro":
		return avro.New(t.Registry, t.Tombstones)
	case "protobuf":
		return protobuf.New(t.Registry, t.Tombstones)
	case "csv":
		decoder, err = format.NewCSV(*t.CSV)
	case "raw":
		decoder = &format.Raw{}
	default:
		decoder = &format.JSON{}
	}
	return &format.Tombstones{Decoder: decoder, Policy: t.Tombstones}, err
}

// Moment is a place in a topic as users write it.
type Moment struct{ subscription.Moment }

// UnmarshalText reads earliest, latest or a time, which is in UTC unless it has an offset.
func (m *Moment) UnmarshalText(text []byte) error {
	switch string(text) {
	case "earliest":
		m.Moment = subscription.Earliest
	case "latest":
		m.Moment = subscription.Latest
	default:
		at := connectors.TextValue(string(text))
		instant := connectors.Column{Type: connectors.Type{Kind: connectors.Timestamp, Scale: 9}}
		if instant.Convert(&at, &connectors.Reading{}) != nil {
			return fmt.Errorf("%q is not earliest, latest or a time such as 2025-06-01T00:00:00Z", text)
		}
		m.Moment = subscription.At(at.Time())
	}
	return nil
}
