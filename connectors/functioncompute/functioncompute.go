// Package functioncompute invokes an Alibaba Cloud function with the event that DataHub sends.
package functioncompute

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/aliyun"
	"github.com/sinkhub/sinkhub/connectors/mapping"
)

// Sink is the `function-compute` sink.
var Sink = connectors.SinkType{
	Name:     "function-compute",
	Summary:  "Invokes a function in Function Compute with DataHub's event.",
	Rule:     connectors.StoreRule,
	Settings: func() connectors.SinkSettings { return &Settings{} },
}

// Settings is the Function Compute sink's part of a definition.
type Settings struct {
	aliyun.Settings
	AccountID    string        `yaml:"account_id" help:"The Alibaba Cloud account's ID, for its own endpoint in the region. The internal endpoint needs it."`
	Function     string        `yaml:"function" required:"true" target:"true" help:"The function to invoke. One made under Function Compute 2.0 is named service$function."`
	Qualifier    string        `yaml:"qualifier" default:"LATEST" help:"The function's version or alias."`
	Invocation   string        `yaml:"invocation" default:"sync" enum:"sync,async" help:"sync waits until the function has run. async waits only until the event is queued, and keeps no order."`
	Project      string        `yaml:"project" default:"sinkhub" help:"The project named in the event's eventSourceARN."`
	Topic        string        `yaml:"topic" help:"The topic named there, by default the source's."`
	Encoding     string        `yaml:"encoding" default:"text" enum:"text,base64" help:"How a record's content is put in data. With text, a record that is not UTF-8 is a dead letter."`
	Timeout      time.Duration `yaml:"timeout" default:"5m" help:"How long to wait for one invocation. Allow more than the function's own timeout."`
	IsolateAfter int           `yaml:"isolate_after" min:"0" max:"100" help:"Makes a dead letter of a record on which the function has failed this many times alone. By default a failing function blocks the connector."`
}

var (
	functionName = regexp.MustCompile(`^[\w-]+(\$[\w-]+)?$`)
	accountID    = regexp.MustCompile(`^\d*$`)
)

func (s *Settings) async() bool { return s.Invocation == "async" }

func (s *Settings) url() string {
	public := "fcv3." + s.Region + ".aliyuncs.com"
	if s.AccountID != "" {
		public = s.AccountID + "." + s.Region + ".fc.aliyuncs.com"
	}
	return s.URL(public, s.AccountID+"."+s.Region+"-internal.fc.aliyuncs.com")
}

// Validate checks what needs no connection.
func (s *Settings) Validate() error {
	switch {
	case !functionName.MatchString(mapping.Example(s.Function)):
		return fmt.Errorf("%s cannot name a function; use letters, digits, dashes and underscores", connectors.Quote(s.Function))
	case !accountID.MatchString(s.AccountID):
		return errors.New("account_id must be all digits")
	case s.Internal && s.Endpoint == "" && s.AccountID == "":
		return errors.New("internal: true needs account_id, which is part of the internal endpoint")
	case s.async() && s.IsolateAfter > 0:
		return errors.New("isolate_after needs invocation: sync, since an async call does not say whether the function failed")
	case strings.Count(s.url(), "/") > 2:
		return errors.New("endpoint must be the invoke API's host, with no path")
	case s.Timeout <= 0:
		return errors.New("timeout must be more than zero")
	}
	return s.Settings.Validate()
}

// MixesTables implements connectors.Mixer.
func (*Settings) MixesTables() {}

// Open implements connectors.SinkSettings.
func (s *Settings) Open(env connectors.Env) (connectors.Sink, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	if len(env.Columns) > 0 && s.Encoding == "base64" {
		return nil, errors.New("encoding: base64 is for whole records; with columns, declare the binary ones as bytes")
	}
	return &sink{settings: *s, tuple: env.WithChangeColumns(env.Columns), service: newService(s), found: map[string]bool{}, failures: map[string]int{}}, nil
}

type sink struct {
	settings Settings
	// tuple is the fields of each record's data. With none, data is the record's content.
	tuple   []connectors.Column
	service *service
	// found has the functions that have been looked up. After that, invoking one says whether it is there.
	found map[string]bool
	// failures counts, by origin, how often the function has failed on one record of the current batch.
	failures map[string]int
}

const repeatsNote = "The function can be given a record more than once. It can tell a repeat by the record's origin field."

func (s *sink) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	if !functionName.MatchString(name) {
		return nil, connectors.TargetFault(fmt.Errorf("%s cannot name a function; exclude its table", connectors.Quote(name)))
	} else if !s.found[name] {
		if err := s.service.lookUp(ctx, name); err != nil {
			return nil, err
		}
		s.found[name] = true
	}
	blob := len(s.tuple) == 0
	return &connectors.Table{
		Name: name, Columns: slices.Clone(s.tuple), Open: blob, Raw: blob, NoTombstones: true, Judges: true,
		Notes: []string{repeatsNote},
	}, nil
}

// Dedup implements connectors.Deduper, to say where repeats are removed instead.
func (s *sink) Dedup(context.Context, *connectors.Table, connectors.DedupRequest) (connectors.DedupResult, error) {
	return connectors.DedupResult{}, errors.New("a function stores nothing that could be queried; have it skip each record whose origin field it has seen")
}

func (s *sink) Close() error {
	s.service.http.CloseIdleConnections()
	return nil
}
