// Package webhook posts batches of records to an HTTP endpoint, and reads the pages of an API.
package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Sink is the `http` sink.
var Sink = connectors.SinkType{
	Name:     "http",
	Summary:  "Posts batches of records to a webhook as JSON.",
	Rule:     connectors.Rule{Interval: time.Second, Size: connectors.MB},
	Settings: func() connectors.SinkSettings { return &Settings{} },
}

// Settings is the sink's part of a definition.
type Settings struct {
	URL            string            `yaml:"url" example:"https://hooks.example/rows" required:"true" secret:"true" help:"Where to post. A user and password in it are sent as basic authentication."`
	Headers        map[string]string `yaml:"headers" secret:"true" help:"Headers for every request, such as Authorization."`
	Key            []string          `yaml:"key" help:"The fields that identify a row. Every record must have them, and a delete carries only them."`
	RequestSize    connectors.Size   `yaml:"request_size" default:"1MB" help:"The largest body to send. A record that does not fit alone is a dead letter."`
	RequestRecords int               `yaml:"request_records" default:"1000" min:"1" help:"The most records in one request."`
	MaxRefused     int               `yaml:"max_refused" default:"20" min:"0" help:"How many records in a row the endpoint may refuse before the connector blocks."`
	Timeout        time.Duration     `yaml:"timeout" default:"30s" help:"How long one request may take."`
	CAFile         string            `yaml:"ca_file" path:"true" help:"A PEM file of the certificate authorities to trust, in place of the system's."`
	connectors.Reach
}

var (
	headerName   = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	headerValue  = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
	ownedHeaders = []string{"Host", "Content-Length", "Content-Encoding", "Transfer-Encoding"}
)

// Validate checks what needs no connection.
func (s *Settings) Validate() error {
	address, err := url.Parse(s.URL)
	switch {
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "":
		return errors.New("url must look like https://host/path")
	case s.CAFile != "" && address.Scheme != "https":
		return errors.New("ca_file needs an https url")
	case s.RequestSize < connectors.KB || s.Timeout <= 0:
		return errors.New("request_size must be at least 1KB, and timeout more than 0")
	}
	for name, value := range s.Headers {
		if !headerName.MatchString(name) || slices.Contains(ownedHeaders, http.CanonicalHeaderKey(name)) {
			return fmt.Errorf("headers: %s cannot be set", connectors.Quote(name))
		} else if !headerValue.MatchString(value) {
			return fmt.Errorf("headers: the value of %s has a line break or another control character", name)
		}
	}
	if err := format.CheckColumns(s.Key); err != nil && len(s.Key) > 0 {
		return fmt.Errorf("key: %w", err)
	}
	return nil
}

// Confine implements connectors.Confiner.
func (s *Settings) Confine() error { return s.Limit(s.URL) }

// MixesTables implements connectors.Mixer.
func (*Settings) MixesTables() {}
