package publish_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

// subscriber applies Debezium's events in each partition's order. A wary one passes over those that it has had.
type subscriber struct {
	rows       map[string]string
	versions   map[string]string
	positions  map[string]int64
	partitions map[string]int32
}

func (s *scene) apply(topic string, wary bool) (rows map[string]string, partitions int) {
	c := subscriber{map[string]string{}, map[string]string{}, map[string]int64{}, map[string]int32{}}
	used := map[int32]bool{}
	for _, record := range s.broker.Read(topic) {
		key, version := string(record.Key), harness.Header(record, "sinkhub.version")
		if first, met := c.partitions[key]; met && first != record.Partition {
			s.Fatalf("%s is in partitions %d and %d", key, first, record.Partition)
		}
		c.partitions[key], used[record.Partition] = record.Partition, true
		var event struct {
			Before, After *struct{ ID, N int }
			Source        struct {
				Table string
				LSN   int64
			}
		}
		if record.Value == nil || wary && version <= c.versions[key] {
			continue
		}
		harness.Must(s, json.Unmarshal(record.Value, &event))
		if wary && event.Source.LSN <= c.positions[key] {
			s.Fatalf("the position of %s goes from %d to %d", key, c.positions[key], event.Source.LSN)
		}
		if c.versions[key], c.positions[key] = version, event.Source.LSN; event.After == nil {
			delete(c.rows, fmt.Sprint(event.Source.Table, event.Before.ID))
		} else {
			c.rows[fmt.Sprint(event.Source.Table, event.After.ID)] = fmt.Sprint(event.After.N)
		}
	}
	return c.rows, len(used)
}

func TestSubscribersEndEqualThroughKills(t *testing.T) {
	s := newScene(t, servers.LoggedPostgreSQL)
	for _, table := range []string{"a", "b"} {
		s.exec("CREATE TABLE "+table+" (id int PRIMARY KEY, n int)", "INSERT INTO "+table+" SELECT i, 0 FROM generate_series(1, 3000) i")
	}
	s.broker.CreateTopic("events", 4)
	hub := s.Serve(s.broker, s.publish("events", "", "format: debezium-json, omit_schema: true"))
	random := rand.New(rand.NewPCG(1, 2))
	for n := 1; n <= 600; n++ {
		table, id := []string{"a", "b"}[n%2], 1+random.IntN(40)
		s.exec(fmt.Sprintf([]string{
			"UPDATE %s SET n = %[3]d WHERE id = %[2]d", "UPDATE %s SET n = %[3]d WHERE id %% 50 = %[2]d", "DELETE FROM %s WHERE id = %d AND %d > 0",
			"INSERT INTO %s VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET n = excluded.n", "UPDATE %s SET id = -%[3]d WHERE id = %[2]d",
		}[random.IntN(5)], table, id, n))
		if n == 250 { // so that the later kills come among changes
			harness.Eventually(t, func() error { return harness.Differ("a copy is done", strings.Contains(hub.Log(), "copied"), true) })
		}
		if n%150 == 0 {
			hub.Kill()
			hub.Start()
		}
	}
	want := map[string]string{}
	for _, row := range harness.Rows(t, s.from.DB, "SELECT 'a' || id, n FROM a UNION ALL SELECT 'b' || id, n FROM b") {
		want[row[0]] = row[1]
	}
	for _, wary := range []bool{false, true} {
		harness.Eventually(t, func() error {
			if got, partitions := s.apply("events", wary); !maps.Equal(got, want) || partitions != 4 {
				return fmt.Errorf("a subscriber (wary: %t) has other rows: %d from %d partitions, for %d", wary, len(got), partitions, len(want))
			}
			return nil
		})
	}
}

func TestWhatAFormatCannotSpellIsSetAside(t *testing.T) {
	s := newScene(t, servers.LoggedMariaDB)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, d date, at timestamp NULL, doc json, note text)")
	for _, format := range formats {
		s.publish(format, "read: changes", s.format(format))
	}
	s.run("out")
	s.exec("SET STATEMENT sql_mode = '' FOR INSERT INTO t (id, d, at) VALUES (1, '2024-00-00', NULL), (2, NULL, '0000-00-00')",
		"INSERT INTO t (id, doc) VALUES (3, 'null')", "INSERT INTO t (id, note) VALUES (4, '__debezium_unavailable_value')",
		"UPDATE t SET d = '2024-01-01' WHERE id = 1", "DELETE FROM t WHERE id > 1")
	summaries := s.RunAll(s.broker, "out")
	for format, want := range map[string][]string{
		"canal-json": nil, "dts-avro": nil, "maxwell-json": {"doc"}, "debezium-json": {"d", "at", "note"}, "debezium-avro": {"d", "at", "note"},
	} {
		var columns []string
		if summaries["out-"+format].Dead > 0 {
			for _, letter := range s.broker.DeadLetters("out-" + format) {
				columns = append(columns, letter.Column)
			}
		}
		harness.Equal(t, "the columns that "+format+" refuses", columns, want)
		harness.Equal(t, "the changes in "+format, summaries["out-"+format].Delivered, 8-len(want))
	}
	harness.Contains(t, strings.Join(values(s.broker.Read("canal-json")), ""), `"d":"2024-00-00"`, `"at":"0000-00-00 00:00:00"`, `"doc":"null"`)
}

func TestAReplayedLetterNeverFollowsANewerChange(t *testing.T) {
	s := newScene(t, servers.LoggedPostgreSQL)
	s.exec("CREATE TABLE a (id int PRIMARY KEY, body text)", "CREATE TABLE b (LIKE a INCLUDING ALL)")
	admin := kadm.NewClient(s.broker.Client())
	limit := func(bytes string) {
		_, err := admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &bytes}}, "rows")
		harness.Must(t, err)
	}
	s.broker.CreateTopic("rows", 1)
	limit("2000")
	file := s.publish("rows", "", "")
	s.run("out")
	s.exec("INSERT INTO a SELECT i, repeat('x', 3000) FROM generate_series(1, 3) i", "UPDATE a SET body = 'newer' WHERE id = 1", "DELETE FROM a WHERE id = 2",
		"INSERT INTO b VALUES (3, 'other')", "TRUNCATE b")
	harness.Equal(t, "dead letters", s.Project.Run(s.broker, file).Dead, 3)
	limit("100000")
	s.Serve(s.broker, file).Sinkhub("dead", "replay", "out-rows", "--yes").Exits(0)
	var got []string
	for _, value := range values(s.broker.Read("rows")) {
		var row struct {
			ID    int
			Body  string
			Table string `json:"_table"`
			Op    string `json:"_op"`
		}
		harness.Must(t, json.Unmarshal([]byte(value), &row))
		got = append(got, fmt.Sprintf("%s %s %d %.5s", row.Op, row.Table, row.ID, row.Body))
	}
	harness.Equal(t, "messages", got, []string{"update a 1 newer", "delete a 2 ", "insert b 3 other", "truncate b 0 ", "insert a 3 xxxxx"})
}

func TestARegistryThatFailsSetsNothingAside(t *testing.T) {
	s := newScene(t, servers.LoggedPostgreSQL)
	s.exec("CREATE TABLE t (id int PRIMARY KEY)")
	file := s.publish("events", "read: changes", s.format("debezium-avro"))
	s.run("out")
	s.registry.FailWith.Store(http.StatusConflict)
	s.exec("INSERT INTO t VALUES (1)")
	hub := s.Serve(s.broker, file)
	harness.Contains(t, hub.AwaitBlocked("out-events").Cause, "compatibility")
	s.registry.FailWith.Store(0)
	hub.Await("out-events", "caught up", func(status harness.Status) bool {
		return status.State != "blocked" && status.Lag == 0 && status.Dead == 0
	})
	harness.Equal(t, "messages", len(s.broker.Read("events")), 1)
}
