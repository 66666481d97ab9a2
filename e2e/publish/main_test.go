// Package publish_test follows real databases into topics, and reads those with the hub's own decoders and
// with clients that share no code with it.
package publish_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/e2e/standin/registry"
)

func TestMain(m *testing.M) { harness.Main(m) }

var formats = []string{"canal-json", "debezium-json", "maxwell-json", "dts-avro", "debezium-avro"}

// scene is a database, a broker and a registry. Its definitions are in the folders out and in.
type scene struct {
	*testing.T
	*harness.Project
	broker   *harness.Broker
	registry *registry.Server
	from     *servers.Database
}

func newScene(t *testing.T, database func(servers.T) *servers.Database) *scene {
	t.Parallel()
	return &scene{t, harness.NewProject(t), harness.Fake(t), registry.Start(t), database(t)}
}

func (s *scene) exec(statements ...string) {
	s.Helper()
	for _, statement := range statements {
		s.from.Exec(s, statement)
	}
}

func (s *scene) format(name string) string {
	if name == "debezium-avro" {
		return fmt.Sprintf("format: %s, registry: {url: %q}", name, s.registry.URL)
	}
	return "format: " + name
}

// publish defines a connector from the database to the topic of its own name.
func (s *scene) publish(name, source, sink string) string {
	if !strings.Contains(source, "read:") {
		source = "read: full+changes, " + source
	}
	if !strings.HasPrefix(sink, "topic: ") {
		sink = "topic: " + name + ", " + sink
	}
	return s.Write("out/"+name+".yaml", fmt.Sprintf("name: out-%s\nsource: {type: %s, url: %q, %s}\nsink: {type: topic, %s}\nbatch: {interval: 20ms}\n",
		name, s.from.Server.Scheme, s.from.URL, source, sink))
}

// subscribe defines a connector from a topic to a database.
func (s *scene) subscribe(topic, source string, to *servers.Database) {
	s.Write("in/"+topic+".yaml", fmt.Sprintf("name: in-%s\nsource: {type: topic, topic: %[1]s, %s}\nsink: {type: %s, url: %q}\n", topic, source, to.Server.Scheme, to.URL))
}

// run runs a folder's definitions until they have caught up, and none may set a row aside.
func (s *scene) run(folder string) {
	s.Helper()
	for name, summary := range s.RunAll(s.broker, folder) {
		if summary.Dead > 0 {
			s.Errorf("%s set rows aside: %v", name, s.broker.DeadLetters(name))
		}
	}
}

// same compares a query's result on the source and on a target.
func (s *scene) same(what string, to *servers.Database, query string) {
	s.Helper()
	columns, want, err := harness.Query(s.from.DB, query)
	harness.Must(s, err)
	got := harness.Rows(s, to.DB, query)
	if len(want) == 0 || len(got) != len(want) {
		s.Errorf("%s: %s gives %d rows, and the source %d", what, query, len(got), len(want))
		return
	}
	for i := range want {
		for j, column := range columns {
			if got[i][j] != want[i][j] {
				s.Errorf("%s: %s of row %s is %.80q, want %.80q", what, column, want[i][0], got[i][j], want[i][j])
			}
		}
	}
}

// values gives each message of a topic as text.
func values(records []*kgo.Record) (texts []string) {
	for _, record := range records {
		texts = append(texts, string(record.Value))
	}
	return texts
}
