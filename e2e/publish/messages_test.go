package publish_test

import (
	"encoding/binary"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

var (
	varying = regexp.MustCompile(`("(?:es|ts|ts_ms|pos|lsn)":|"id":|"_sequence":"|sinkhub\.|sinkhub\.N:)(\d{9,}|\d+,"row")`)
	place   = regexp.MustCompile(`N:\d+`)
	uuid    = regexp.MustCompile(`"_uuid":"[-0-9a-f]{36}"`)
)

// steady puts N for times and positions, and shop for the database's name.
func (s *scene) steady(text string) string {
	text = varying.ReplaceAllStringFunc(strings.ReplaceAll(text, s.from.Name, "shop"), func(found string) string {
		if parts := varying.FindStringSubmatch(found); !strings.HasSuffix(found, `"row"`) {
			return parts[1] + "N"
		}
		return `"pos":N,"row"`
	})
	return uuid.ReplaceAllString(place.ReplaceAllString(text, "N"), `"_uuid":U`)
}

// kcat reads a topic with librdkafka, as a line of key and value for each message.
func (s *scene) kcat(topic string) []string {
	s.Helper()
	out, err := exec.CommandContext(s.broker.Context(), servers.Program(s, "kcat", "kcat"),
		"-b", s.broker.Addr, "-X", "fetch.wait.max.ms=20", "-C", "-t", topic, "-e", "-q", "-Z", "-f", `%k %s\n`).Output()
	harness.Must(s, err)
	return strings.Split(strings.TrimSpace(s.steady(string(out))), "\n")
}

func (s *scene) expect(topic string, want ...string) {
	s.Helper()
	if got := s.kcat(topic); !slices.Equal(got, want) {
		s.Errorf("%s has\n%s\nwant\n%s", topic, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWhatAClientReads(t *testing.T) {
	s := newScene(t, servers.LoggedMariaDB)
	s.broker = harness.Embedded(t)
	s.exec("CREATE TABLE t (Id int unsigned PRIMARY KEY, price decimal(5,2), tags set('a','b'), at datetime(3))", "INSERT INTO t VALUES (1, 1.5, 'b', '2023-03-23 14:30:05.12')")
	for _, format := range []string{"canal-json", "maxwell-json", "debezium-avro"} {
		s.publish(format, "", s.format(format))
	}
	s.publish("rows", "", "")
	s.publish("bare", "", "format: debezium-json, omit_schema: true")
	s.publish("typed", "", `topic: "typed.{table}", format: debezium-json`)
	s.run("out")
	s.exec("UPDATE t SET price = NULL", "UPDATE t SET Id = 4294967295", "TRUNCATE t")
	s.run("out")

	const first, last = `{"database":"shop","table":"t","pk.Id":1} `, `{"database":"shop","table":"t","pk.Id":4294967295} `
	const whole = `{"database":"shop","table":"t","_uuid":U} `
	canal := func(key, kind, id, price, old string, idType int) string {
		return key + fmt.Sprintf(`{"database":"shop","table":"t","type":"%s","id":N,"es":N,"ts":N,"isDdl":false,"sql":"",`+
			`"data":[{"Id":"%s","price":%s,"tags":"2","at":"2023-03-23 14:30:05.120"}],"old":%s,"pkNames":["Id"],`+
			`"mysqlType":{"Id":"int(10) unsigned","price":"decimal(5,2)","tags":"set('a','b')","at":"datetime(3)"},`+
			`"sqlType":{"Id":%d,"price":3,"tags":-7,"at":93}}`, kind, id, price, old, idType)
	}
	s.expect("canal-json", canal(first, "INSERT", "1", `"1.50"`, "null", 4), canal(first, "UPDATE", "1", "null", `[{"price":"1.50"}]`, 4),
		canal(first, "DELETE", "1", "null", "null", 4), canal(last, "INSERT", "4294967295", "null", "null", -5),
		whole+`{"database":"shop","table":"t","type":"TRUNCATE","id":N,"es":N,"ts":N,"isDdl":true,"data":null,"old":null,"pkNames":null,`+
			"\"mysqlType\":null,\"sqlType\":null,\"sql\":\"TRUNCATE TABLE `shop`.`t`\"}")

	maxwell := func(kind, id, price, old string) string {
		return fmt.Sprintf(`{"database":"shop","table":"t","pk.id":%[2]s} {"database":"shop","table":"t","type":"%[1]s","ts":N,"position":"sinkhub.N",`+
			`"primary_key_columns":["Id"],"data":{"Id":%[2]s,"price":%s,"tags":["b"],"at":"2023-03-23 14:30:05.120"}%s}`, kind, id, price, old)
	}
	const truncate = ",\"sql\":\"TRUNCATE TABLE `shop`.`t`\"}"
	s.expect("maxwell-json", maxwell("bootstrap-insert", "1", "1.50", ""), maxwell("update", "1", "null", `,"old":{"price":1.50}`),
		maxwell("delete", "1", "null", ""), maxwell("insert", "4294967295", "null", ""),
		whole+`{"database":"shop","table":"t","type":"table-drop","ts":N,"position":"sinkhub.N"`+truncate,
		whole+`{"database":"shop","table":"t","type":"table-create","ts":N,"position":"sinkhub.N","def":{"database":"shop","table":"t","columns":[`+
			`{"type":"int","name":"Id","signed":false},{"type":"decimal","name":"price"},{"type":"set","name":"tags","enum-values":["a","b"]},`+
			`{"type":"datetime","name":"at","column-length":3}],"primary-key":["Id"]}`+truncate)

	row := func(op, id, price string) string {
		return fmt.Sprintf(`{"Id":%s,"price":%s,"tags":"b","at":"2023-03-23 14:30:05.120","_database":"shop","_table":"t","_op":"%s","_sequence":"N"}`, id, price, op)
	}
	s.expect("rows", first+row("insert", "1", "1.50"), first+row("update", "1", "null"), first+row("delete", "1", "null"), last+row("insert", "4294967295", "null"),
		whole+`{"_database":"shop","_table":"t","_op":"truncate","_sequence":"N"}`)

	image := func(id, price string) string {
		return `{"Id":` + id + `,"price":` + price + `,"tags":"b","at":1679581805120}`
	}
	key := func(id string) string { return `{"Id":` + id + `,"__dbz__physicalTableIdentifier":"out-bare.shop.t"} ` }
	event := func(op, before, after string) string {
		return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"version":"sinkhub","connector":"mysql","name":"out-bare","ts_ms":N,"snapshot":"%t","db":"shop",`+
			`"sequence":null,"table":"t","server_id":0,"gtid":null,"file":"sinkhub.N","pos":N,"row":0,"thread":null,"query":null},"op":"%s","ts_ms":N,"transaction":null}`,
			before, after, op == "r", op)
	}
	s.expect("bare", key("1")+event("r", "null", image("1", `"AJY="`)), key("1")+event("u", image("1", `"AJY="`), image("1", "null")),
		key("1")+event("d", image("1", "null"), "null"), key("1")+"NULL", key("4294967295")+event("c", "null", image("4294967295", "null")), "NULL "+event("t", "null", "null"))
	bare := s.broker.Read("bare")
	harness.Equal(t, "the new key", harness.Header(bare[2], "__debezium.newkey"), string(bare[4].Key))
	harness.Equal(t, "the old key", harness.Header(bare[4], "__debezium.oldkey"), string(bare[2].Key))
	harness.Equal(t, "marks of a copy", harness.Header(bare[0], "sinkhub.copied")+"/"+harness.Header(bare[1], "sinkhub.copied"), "true/")

	harness.Contains(t, s.kcat("typed.t")[0],
		`{"schema":{"type":"struct","fields":[{"type":"int64","optional":false,"field":"Id"}],"optional":false,"name":"out_typed.shop.t.Key"},"payload":{"Id":1}} {"schema":`,
		`{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"connect.decimal.precision":"5","scale":"2"},"field":"price"}`,
		`{"type":"string","optional":true,"name":"io.debezium.data.EnumSet","version":1,"parameters":{"allowed":"a,b"},"field":"tags"}`,
		`{"type":"int64","optional":true,"name":"io.debezium.time.Timestamp","version":1,"field":"at"}`, `"payload":{"before":null,"after":`+image("1", `"AJY="`))

	update := s.broker.Read("debezium-avro")[1]
	harness.Contains(t, s.framed(update.Key), "Id:1 ")
	harness.Contains(t, s.framed(update.Value), "op:u", "before:map[out_debezium_avro.shop.t.Value:map[Id:1 at:map[long:1679581805120] price:map[bytes.decimal:3/2] tags:map[string:b]]]")
	harness.Equal(t, "the subject", s.steady(s.registry.Schemas()[0].Subject), "debezium-avro-out_debezium_avro.shop.t.Envelope")
}

// framed reads a registry's record with goavro.
func (s *scene) framed(record []byte) string {
	s.Helper()
	return s.avro(s.registry.Schemas()[binary.BigEndian.Uint32(record[1:])-1].Text, record[5:])
}

func (s *scene) avro(schema string, body []byte) string {
	s.Helper()
	codec, err := goavro.NewCodec(schema)
	harness.Must(s, err)
	native, rest, err := codec.NativeFromBinary(body)
	harness.Must(s, err)
	harness.Equal(s, "bytes left over", len(rest), 0)
	return s.steady(fmt.Sprint(native))
}

func TestChangesOfSchemaArePassedOnAndBlockNothing(t *testing.T) {
	s := newScene(t, servers.LoggedMariaDB)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, secret int)", "CREATE TABLE plain (id int PRIMARY KEY)")
	s.publish("canal", "", "format: canal-json, drop: [secret]")
	s.publish("maxwell", "", "format: maxwell-json, ddl_topic: maxwell-ddl")
	s.publish("debezium", "", "format: debezium-json")
	s.publish("avro", "", s.format("debezium-avro"))
	s.run("out")
	s.exec("CREATE TABLE fresh (id int PRIMARY KEY)", "INSERT INTO fresh VALUES (1)", "ALTER TABLE plain ADD n int", "ALTER TABLE t MODIFY secret bigint")
	s.run("out")
	s.exec("ALTER TABLE t ADD note text")
	s.run("out")
	s.exec("DROP TABLE fresh", "RENAME TABLE t TO u")
	s.run("out")
	s.exec("INSERT INTO u VALUES (1, 2, 'x')")
	s.run("out")

	found := func(topic, pattern string) (parts []string) {
		for _, value := range values(s.broker.Read(topic)) {
			parts = append(parts, strings.Join(regexp.MustCompile(pattern).FindStringSubmatch(s.steady(value))[1:], " "))
		}
		return parts
	}
	harness.Equal(t, "Canal", found("canal", `"table":"(\w+)","type":"(\w+)".*"sql":"(.*?)"`), []string{
		"fresh CREATE CREATE TABLE fresh (id int PRIMARY KEY)", "fresh INSERT ", "plain ALTER ALTER TABLE plain ADD n int",
		"t ALTER /* derived by sinkhub */ ALTER TABLE `shop`.`t` ADD COLUMN `note` text",
		"fresh ERASE DROP TABLE `shop`.`fresh`", "u RENAME RENAME TABLE `shop`.`t` TO `shop`.`u`",
		"u CREATE /* derived by sinkhub */ CREATE TABLE IF NOT EXISTS `shop`.`u` (`id` int(11) NOT NULL, `note` text, PRIMARY KEY (`id`))", "u INSERT ",
	})
	harness.Equal(t, "Maxwell's rows", found("maxwell", `"table":"(\w+)","type":"(.*?)"`), []string{"fresh insert", "u insert"})
	harness.Equal(t, "Maxwell's DDL", found("maxwell-ddl", `"table":"(\w+)","type":"(.*?)"`),
		[]string{"fresh table-create", "plain table-alter", "t table-alter", "t table-alter", "fresh table-drop", "t table-alter", "u table-create"})
	harness.Equal(t, "Debezium's rows", found("debezium", `"op":"(\w)"`), []string{"c", "c"})
	harness.Equal(t, "Debezium's DDL", found("out-debezium.ddl", `"tableChanges":\[\{"type":"(\w+)","id":"(.*?)","table"`), []string{
		`CREATE \"shop\".\"fresh\"`, `ALTER \"shop\".\"plain\"`, `ALTER \"shop\".\"t\"`, `ALTER \"shop\".\"t\"`, `DROP \"shop\".\"fresh\"`,
		`ALTER \"shop\".\"t\",\"shop\".\"u\"`, `CREATE \"shop\".\"u\"`,
	})
	harness.Contains(t, s.framed(s.broker.Read("out-avro.ddl")[1].Value), "ddl:map[string:ALTER TABLE plain ADD n int]", "name:n optional:map[boolean:true] position:2", "primaryKeyColumnNames:map[array:[id]]")
}

func TestTheDefinitionShapesFormerValuesToo(t *testing.T) {
	s := newScene(t, servers.LoggedPostgreSQL)
	s.exec("CREATE TABLE t (id int PRIMARY KEY, city text, n int, secret text)", "ALTER TABLE t REPLICA IDENTITY FULL",
		"INSERT INTO t VALUES (1, 'in', 1, 's'), (2, 'out', 2, 's'), (3, 'out', 3, 's')")
	s.publish("shaped", `filter: 'city == "in"', per_table: {t: {as: orders, drop: [secret], rename: {id: key, n: count}}}`,
		"format: maxwell-json, set: {twice: {expr: 'count * 2'}}")
	s.run("out")
	s.exec("UPDATE t SET n = 5, secret = 'z' WHERE id = 1", "UPDATE t SET city = 'out', n = 6 WHERE id = 1", "UPDATE t SET n = 7 WHERE id = 2",
		"UPDATE t SET city = 'in' WHERE id = 2", "DELETE FROM t")
	s.run("out")
	message := func(kind, key, rest string) string {
		return fmt.Sprintf(`{"database":"shop","table":"orders","pk.key":%[2]s} {"database":"shop","table":"orders","type":"%[1]s","ts":N,"position":"sinkhub.N",`+
			`"primary_key_columns":["key"],"data":{"key":%[2]s,"city":"in",%s}}`, kind, key, rest)
	}
	s.expect("shaped", message("bootstrap-insert", "1", `"count":1,"twice":2`), message("update", "1", `"count":5,"twice":10},"old":{"count":1,"twice":2`),
		message("delete", "1", `"count":5,"twice":10`), message("insert", "2", `"count":7,"twice":14`), message("delete", "2", `"count":7,"twice":14`))
}
