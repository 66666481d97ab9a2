package publish_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestAJobPublishesItsRowsAsASnapshot(t *testing.T) {
	s := newScene(t, servers.LoggedPostgreSQL)
	s.exec("CREATE TABLE t (id bigint PRIMARY KEY, price numeric(6,2), made date)", "INSERT INTO t VALUES (1, 9.90, '2024-02-29'), (2, NULL, NULL)",
		"CREATE TABLE keyless (n int)", "INSERT INTO keyless SELECT generate_series(1, 50)")
	to := servers.LoggedPostgreSQL(t)
	s.publish("events", "read: full", "format: debezium-json, partitions: 3")
	s.subscribe("events", "format: debezium-json", to)
	s.run("out")
	s.run("in")
	s.same("a created table", to, "SELECT id, price, made FROM t ORDER BY id")
	s.same("a created table", to, "SELECT n FROM keyless ORDER BY n")
	for _, record := range s.broker.Read("events") {
		harness.Contains(t, string(record.Value), `"op":"r"`, `"snapshot":"true"`)
		if strings.Contains(string(record.Value), "keyless") && (record.Partition != 0 || record.Key != nil) {
			t.Fatalf("a row with no key has the key %q and is in partition %d", record.Key, record.Partition)
		}
	}
}

// relay passes a topic through each format in turn, and into a table that exists.
func (s *scene) relay(topic, format string, through ...string) {
	for i, next := range through {
		hop := fmt.Sprint(topic, i)
		s.run(s.Define(harness.Definition{Name: hop, Topic: topic, Source: s.format(format), Sink: "type: topic, topic: " + hop + ", " + s.format(next)}))
		topic, format = hop, next
	}
	s.run(s.Define(harness.Definition{Name: topic + "-in", Topic: topic, Source: s.format(format), Sink: fmt.Sprintf("type: postgres, url: %q, table: products", s.from.URL)}))
}

func TestAChangeTopicIsPublishedInAnotherFormat(t *testing.T) {
	s := newScene(t, servers.LoggedPostgreSQL)
	s.exec("CREATE TABLE products (id int PRIMARY KEY, n numeric, note text, doc jsonb)")
	s.broker.CreateTopic("m", 1)
	message := func(kind, rest string) string {
		return `{"database":"d","table":"t","type":"` + kind + `","ts":1700000000,"primary_key_columns":["id"],"data":` + rest + `}`
	}
	s.broker.ProduceValues("m", message("insert", `{"id":1,"n":null,"note":null,"doc":{"a":1}}`), message("insert", `{"id":2,"n":2,"note":"x","doc":[]}`),
		message("update", `{"id":3,"n":2.50,"note":"x","doc":7},"old":{"id":2,"n":2,"doc":[]}`), message("insert", `{"id":4}`), message("delete", `{"id":4}`))
	s.relay("m", "maxwell-json", "debezium-json", "canal-json")
	harness.Equal(t, "rows", harness.Rows(t, s.from.DB, "SELECT * FROM products ORDER BY id"), [][]string{{"1", harness.Null, harness.Null, `{"a": 1}`}, {"3", "2.50", "x", "7"}})
	harness.Contains(t, string(s.broker.Read("m01")[0].Value), `"es":1700000000000`)
}

func TestStreamsThatOthersWrote(t *testing.T) {
	t.Parallel()
	for name, route := range map[string][]string{
		"canal-data":                   {"canal-json", "debezium-avro", "dts-avro", "maxwell-json"},
		"debezium-data-schema-exclude": {"debezium-json", "canal-json", "debezium-json"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(harness.Root(t), "../shared/cases/changes", name)
			messages, err := os.ReadFile(path + ".txt")
			if err != nil {
				t.Skip("there is no ../shared/cases/changes")
			}
			expected, err := os.ReadFile(path + ".expected.tsv")
			harness.Must(t, err)
			s := newScene(t, servers.LoggedPostgreSQL)
			s.exec("CREATE TABLE products (id int PRIMARY KEY, name text, description text, weight real)")
			s.broker.CreateTopic("t", 1)
			s.broker.ProduceValues("t", strings.Split(string(messages), "\n")...)
			s.relay("t", route[0], route[1:]...)
			harness.Equal(t, "rows", harness.Rows(t, s.from.DB, `SELECT string_agg(concat_ws(E'\t', id, name, description, weight), E'\n' ORDER BY id) FROM products`)[0][0],
				strings.SplitN(strings.TrimSpace(string(expected)), "\n", 2)[1])
		})
	}
}

func TestSettingsThatDoNotGoTogether(t *testing.T) {
	t.Parallel()
	p := harness.NewProject(t)
	for _, c := range [][3]string{
		{"json", "format: canal-json", "only a database or a change format"},
		{"canal-json", "format: maxwell-json, key: [id]", "remove key"},
		{"canal-json", "format: debezium-avro", "go together"},
		{"canal-json", "format: maxwell-json, omit_schema: true", "for format debezium-json"},
		{"canal-json", "format: maxwell-json, ddl_topic: t", "own topic"},
	} {
		file := p.Define(harness.Definition{Name: "t", Source: "format: " + c[0], Sink: "type: topic, topic: out, " + c[1]})
		harness.Contains(t, p.Sinkhub("run", file).Exits(2).Output(), c[2])
	}
}

func TestATableThatIsCopiedAnewIsFirstEmptied(t *testing.T) {
	s := newScene(t, servers.LoggedPostgreSQL)
	s.exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2), (3)")
	to := servers.LoggedPostgreSQL(t)
	s.subscribe("events", "format: debezium-json, truncates: apply", to)
	for _, filter := range []string{"id < 3", "id > 1"} {
		s.publish("events", "filter: "+filter, "format: debezium-json")
		s.run("out")
	}
	s.run("in")
	harness.Equal(t, "rows", harness.Rows(t, to.DB, "SELECT id FROM t ORDER BY id"), [][]string{{"2"}, {"3"}})
	records := s.broker.Read("events")
	harness.Contains(t, string(records[2].Value), `"op":"t"`)
	version := func(at int) string { return harness.Header(records[at], "sinkhub.version") }
	if version(1) >= version(2) || version(2) >= version(3) {
		t.Errorf("the TRUNCATE has the version %s, between %s and %s", version(2), version(1), version(3))
	}
}

func TestALiveSourceWithAKeyGivesRowsAndTombstones(t *testing.T) {
	s := newScene(t, servers.LoggedPostgreSQL)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 5)")
	s.publish("rows", "", "key: [id]")
	s.run("out")
	s.exec("UPDATE t SET id = 2")
	s.run("out")
	s.expect("rows", `1 {"id":1,"n":5}`, `2 {"id":2,"n":5}`, "1 NULL")
}
