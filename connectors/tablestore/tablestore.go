// Package tablestore reads and writes the rows of a wide-column table in Alibaba Cloud Tablestore.
package tablestore

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/aliyun"
	"github.com/sinkhub/sinkhub/connectors/mapping"
)

// Sink is the `tablestore` sink.
var Sink = connectors.SinkType{
	Name:     "tablestore",
	Summary:  "Updates, replaces and deletes rows in a Tablestore table.",
	Rule:     connectors.StoreRule,
	Settings: func() connectors.SinkSettings { return &Settings{} },
}

// The service's limits.
const (
	maxKeyColumns   = 4
	maxKeyBytes     = 1 << 10
	maxValueBytes   = 2 << 20
	maxColumns      = 1024
	maxReadRows     = 100
	maxRequestRows  = 200
	maxRequestBytes = 4 << 20
)

const (
	modePut     = "put"
	deletesMark = "mark"
)

// Settings is the Tablestore sink's part of a definition.
type Settings struct {
	aliyun.Settings
	Instance string   `yaml:"instance" required:"true" help:"The Tablestore instance."`
	Table    string   `yaml:"table" required:"true" target:"true" help:"The table to write."`
	Key      []string `yaml:"key" help:"The primary key of a created table: up to four of the declared columns, the partition key first. A table that exists gives its own."`
	Mode     string   `yaml:"mode" default:"update" enum:"update,put" help:"update changes the columns that a record has and keeps the others. put replaces the whole row."`
	Deletes  string   `yaml:"deletes" default:"remove" enum:"remove,mark" help:"remove deletes the row. mark leaves its key with _sinkhub_deleted: true, so that no insert that arrives late can bring it back."`
	Truncate bool     `yaml:"truncate" help:"Before each run of a job, delete every row."`
}

var instanceName = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9-]*$`)

// Validate checks what needs no connection.
func (s *Settings) Validate() error {
	switch {
	case len(s.Key) > maxKeyColumns:
		return fmt.Errorf("key has %d columns, and Tablestore allows %d", len(s.Key), maxKeyColumns)
	case len(slices.Compact(slices.Sorted(slices.Values(s.Key)))) < len(s.Key):
		return errors.New("key names a column twice")
	}
	return cmp.Or(checkNames(s.Instance, append([]string{mapping.Example(s.Table)}, s.Key...)), s.Settings.Validate())
}

func checkNames(instance string, names []string) error {
	if !instanceName.MatchString(instance) {
		return fmt.Errorf("%s cannot name an instance; use letters, digits and dashes", connectors.Quote(instance))
	}
	for _, name := range names {
		if !validName(name) {
			return fmt.Errorf("%s cannot name a table or a column; %s", connectors.Quote(name), nameRule)
		}
	}
	return nil
}

const nameRule = "Tablestore takes up to 255 letters, digits and underscores, with no digit first"

func validName(name string) bool {
	for i, c := range []byte(name) {
		if letter := c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_'; !letter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != "" && len(name) <= 255
}

// Patches implements connectors.Patcher.
func (s *Settings) Patches() bool { return s.Mode != modePut }

// Open implements connectors.SinkSettings.
func (s *Settings) Open(env connectors.Env) (connectors.Sink, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	return &sink{
		settings: *s,
		declared: env.Columns,
		indexed:  map[string]bool{},
		service:  newService(s.Settings, s.Instance),
	}, nil
}

type sink struct {
	settings Settings
	declared []connectors.Column
	service  service
	// indexed says which tables had a secondary index when they were last described.
	indexed map[string]bool
}

func (s *sink) Close() error {
	s.service.transport.CloseIdleConnections()
	return nil
}
