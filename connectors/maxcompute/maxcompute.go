// Package maxcompute reads MaxCompute tables, and appends to them through Batch Tunnel, the one upload
// path on which a lost reply can be resolved.
package maxcompute

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/aliyun"
	"github.com/sinkhub/sinkhub/connectors/baselog"
	"github.com/sinkhub/sinkhub/connectors/mapping"
)

// MaxCompute is the sink type.
var MaxCompute = connectors.SinkType{
	Name: "maxcompute", Summary: "Appends to a MaxCompute table through Batch Tunnel.",
	Rule: connectors.WarehouseRule, Settings: func() connectors.SinkSettings { return &Settings{} },
}

// Settings are the sink's part of a definition.
type Settings struct {
	aliyun.Settings
	Project        string           `yaml:"project" required:"true" help:"The MaxCompute project."`
	Schema         string           `yaml:"schema" help:"The table's schema, in a project that has schemas."`
	Table          string           `yaml:"table" required:"true" target:"true" help:"The table to append to."`
	Mode           string           `yaml:"mode" default:"append" enum:"append,base-log" help:"append adds each row. base-log keeps a keyed table as a Log, a Base and a view."`
	Key            []string         `yaml:"key" example:"-" help:"The columns that identify a row in mode: base-log, by default the source's key."`
	Merge          baselog.Settings `yaml:"merge" help:"How mode: base-log merges Log into Base."`
	TunnelEndpoint string           `yaml:"tunnel_endpoint" help:"Tunnel's address. By default the project is asked for it."`
	TunnelQuota    string           `yaml:"tunnel_quota" help:"The name of an exclusive Tunnel resource group."`
	Partition      []string         `yaml:"partition" help:"Partition columns in order. NAME takes the field of that name; NAME=FORMAT takes a time, with %Y %m %d %H %M; NAME=VALUE is fixed."`
	Truncate       bool             `yaml:"truncate" help:"Before each run of a job, empty the table, or its one fixed partition."`
	PartitionTime  string           `yaml:"partition_time" enum:"record,system,event" default:"record" help:"The time that formats show: the record's timestamp, the time of writing, or the column named by event_time."`
	EventTime      string           `yaml:"event_time" help:"The column that holds the time, for partition_time: event."`
	EventTimeIn    string           `yaml:"event_time_in" enum:"column,field,header" default:"column" help:"Where event_time is: in a column, or for a time that is not stored, in a field of a JSON record or in a header."`
	EventTimeUnit  string           `yaml:"event_time_unit" enum:"s,ms,us,ns" help:"What event_time counts, if its column is a number."`
	PartitionRange time.Duration    `yaml:"partition_range" default:"1m" help:"The time is rounded down to this many whole minutes since midnight, such as 15m."`
	PartitionZone  string           `yaml:"partition_zone" default:"UTC" help:"The time zone of partition values, such as Asia/Shanghai."`
	Uploads        int              `yaml:"uploads_per_5m" default:"450" min:"3" max:"500" help:"The most uploads to a table in five minutes. MaxCompute allows 500, so divide it among a table's writers."`
}

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,127}$`)

func checkName(what, name string) error {
	if !plainName.MatchString(name) {
		return fmt.Errorf("%s %s is not a MaxCompute name: up to 128 letters, digits and underscores, with no digit first", what, connectors.Quote(name))
	}
	return nil
}

// Validate checks what needs no connection.
func (s *Settings) Validate() error {
	_, err := newLayout(s)
	table, _ := mapping.Route(s.Table, &connectors.SourceTable{Database: "database", Schema: "schema", Table: "table"})
	return errors.Join(s.checkProject(), s.checkMode(), s.checkTruncate(), checkName("table", table), err)
}

// checkProject checks the settings that a Client goes by.
func (s *Settings) checkProject() (err error) {
	if s.Schema != "" {
		err = errors.Join(err, checkName("schema", s.Schema))
	}
	if s.TunnelEndpoint != "" && (aliyun.Settings{Endpoint: s.TunnelEndpoint}).Validate() != nil {
		err = errors.Join(err, errors.New("tunnel_endpoint must be a host, or an http:// or https:// address with no user or query"))
	}
	return errors.Join(s.Settings.Validate(), checkName("project", s.Project), err)
}

// Open makes no request.
func (s *Settings) Open(env connectors.Env) (connectors.Sink, error) {
	layout, err := newLayout(s)
	if err != nil {
		return nil, err
	}
	sink := &Sink{client: NewClient(s), layout: layout, declared: connectors.Table{Columns: env.Columns}, live: env.Live}
	if s.Mode == baselog.Mode {
		return baselog.New(engine{sink}, s.Merge, s.Key, env)
	}
	return sink, nil
}

// Sink appends batches to tables of one project.
type Sink struct {
	client *Client
	layout *layout
	// live says that new tables are to keep a log's changes, and declared has the definition's columns.
	live     bool
	declared connectors.Table
	// unfinished is the last write, if it left rows to be tried again.
	unfinished attempt
}

// Close has nothing to release: no connection outlives its request.
func (*Sink) Close() error { return nil }

// Patches implements connectors.Patcher.
func (s *Settings) Patches() bool { return s.Mode == baselog.Mode }
