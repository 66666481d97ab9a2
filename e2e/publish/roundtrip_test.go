package publish_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/servers"
)

// kind is a column's type and two of its values.
type kind struct{ declared, first, second string }

var mysqlKinds = []kind{
	{"tinyint", "-128", "127"}, {"tinyint(1)", "1", "5"}, {"tinyint unsigned", "0", "255"}, {"smallint unsigned", "1", "65535"},
	{"mediumint", "-8388608", "8388607"}, {"int", "-2147483648", "2147483647"}, {"int(10) unsigned zerofill", "7", "4294967295"},
	{"bigint", "-9223372036854775808", "9223372036854775807"}, {"bigint unsigned", "9223372036854775808", "18446744073709551615"},
	{"decimal(10,3)", "-0.128", "12345.110"}, {"decimal(5,0)", "0", "-32768"},
	{"decimal(65,30)", "-99999999999999999999999999999999999.999999999999999999999999999999", "0.000000000000000000000000000001"},
	{"float", "3.14", "-1.17549e-38"}, {"double", "0.1e0 + 0.2e0", "1.7976931348623157e308"}, {"double", "10000000", "0"},
	{"bit(1)", "1", "0"}, {"bit(10)", "b'1000000001'", "0"}, {"bit(64)", "0xffffffffffffffff", "1"}, {"year", "2155", "0"},
	{"date", "'1000-01-01'", "'9999-12-31'"}, {"time", "'-838:59:59'", "'838:59:59'"}, {"time(6)", "'-00:00:00.000001'", "'23:59:59.5'"},
	{"datetime", "'1000-01-01 00:00:00'", "'9999-12-31 23:59:59'"}, {"datetime(3)", "'1969-12-31 23:59:59.999'", "'2024-02-29 12:00:00.12'"},
	{"datetime(6)", "'1969-12-31 23:59:59.000001'", "'9999-12-31 23:59:59.999999'"}, {"timestamp(6) NULL", "'1970-01-02 00:00:01.5'", "'2038-01-18 03:14:07.000001'"},
	{"char(5)", "'a'", "''"}, {"varchar(20) CHARACTER SET utf8mb4", `'😀 "q" \\ \n\0'`, "' null '"}, {"varchar(9) CHARACTER SET gbk", "'杭州'", "'1234'"},
	{"text CHARACTER SET latin1", "'é€'", "REPEAT('x', 3000)"}, {"binary(4)", "0x00ff0000", "0x01"}, {"varbinary(9)", "0x80c3ff22", "''"}, {"blob", "0x5c00", "0xfe"},
	{`enum('2','it''s','a,b')`, "'it''s'", "'2'"}, {"set('a','b','c')", "'a,c'", "''"},
	{"json", `'{"a": [1.5, "é", null], "n": 9007199254740993}'`, `'"text"'`},
	{"point", "ST_GeomFromText('POINT(1 -2.5)')", "ST_GeomFromText('POINT(0 0)')"},
	{"geometry", "ST_GeomFromText('LINESTRING(0 0,1 1)', 3857)", "ST_GeomFromText('POLYGON((0 0,1 0,1 1,0 0))')"},
}

var postgresKinds = []kind{
	{"boolean", "true", "false"}, {"smallint", "-32768", "32767"}, {"integer", "-2147483648", "0"}, {"bigint", "-9223372036854775808", "9223372036854775807"},
	{"oid", "4294967295", "0"}, {"numeric(10,3)", "-0.128", "12345.110"}, {"numeric", "1e40 + 0.10", "-0.00000000000000000000000000000000000001"},
	{"numeric(3,-2)", "-12300", "0"}, {"numeric(2,5)", "0.00012", "0"}, {"money", "12.34", "-0.01"}, {"real", "3.14", "1e-37"}, {"float8", "0.1::float8 + 0.2", "-1.7976931348623157e308"},
	{"date", "'0001-01-01'", "'9999-12-31'"}, {"time", "'24:00:00'", "'00:00:00.000001'"}, {"time(3)", "'23:59:59.999'", "'00:00'"}, {"timetz", "'10:00+08'", "'00:00:01.5-03:30'"},
	{"timestamp(0)", "'0001-01-01 00:00:00'", "'1970-01-01'"}, {"timestamp", "'1969-12-31 23:59:59.000001'", "'9999-12-31 23:59:59.999999'"},
	{"timestamptz", "'1970-01-01 00:00:00Z'", "'2024-03-10 02:30:00.5+08'"}, {"interval", "'1 year 2 mons -3 days 04:05:06.7'", "'0'"},
	{"text", `E'😀 "q" \\ \n'`, "''"}, {"varchar(9)", "'1234'", "' null '"}, {"char(4)", "'a'", "'abcd'"}, {"bytea", `'\x00ff80'`, `'\x'`},
	{"uuid", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "'00000000-0000-0000-0000-000000000000'"}, {"inet", "'10.0.0.0/8'", "'::1'"}, {"mood", "'sad'", "'o,k'"},
	{"json", `'{"b": 1, "a": [1.50]}'`, `'"text"'`}, {"jsonb", `'{"n": 9007199254740993}'`, "'5'"}, {"point", "'(1,2.5)'", "'(0,0)'"}, {"int4range", "'[1,5)'", "'empty'"},
	{"integer[]", "'{{1,NULL},{3,4}}'", "'{}'"}, {"text[]", `'{"a,b","",NULL}'`, "'[0:0]={x}'"},
}

func TestEveryTypeComesBackInEveryFormat(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		database func(servers.T) *servers.Database
		kinds    []kind
	}{{"MariaDB", servers.LoggedMariaDB, mysqlKinds}, {"PostgreSQL", servers.LoggedPostgreSQL, postgresKinds}} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t, c.database)
			var columns, firsts, seconds, updates []string
			for i, k := range c.kinds {
				name := fmt.Sprintf("c%d_%s", i, strings.FieldsFunc(k.declared, func(r rune) bool { return r < '0' || r == '[' })[0])
				columns, updates = append(columns, name+" "+k.declared), append(updates, name+" = "+k.second)
				firsts, seconds = append(firsts, k.first), append(seconds, k.second)
			}
			schema := []string{
				"CREATE TABLE kinds (id int PRIMARY KEY, " + strings.Join(columns, ", ") + ")",
				"CREATE TABLE pairs (shop varchar(9), made date, note text, PRIMARY KEY (made, shop))",
			}
			if c.name == "PostgreSQL" {
				schema = append([]string{"CREATE TYPE mood AS ENUM ('sad', 'o,k')"}, schema...)
			}
			insert := func(id int, values []string) string {
				return fmt.Sprintf("INSERT INTO kinds VALUES (%d, %s)", id, strings.Join(values, ", "))
			}
			s.exec(schema...)
			s.exec(insert(1, firsts), insert(2, seconds), insert(3, firsts), insert(4, firsts), insert(5, firsts), "INSERT INTO kinds (id) VALUES (6)",
				"INSERT INTO pairs VALUES ('a', '2024-01-01', 'x'), ('b', '2024-01-01', 'y')")
			targets := map[string]*servers.Database{}
			for _, format := range formats {
				targets[format] = c.database(t)
				for _, statement := range schema {
					targets[format].Exec(t, statement)
				}
				s.publish(format, "", "partitions: 3, "+s.format(format))
				s.subscribe(format, s.format(format), targets[format])
			}
			s.run("out")
			s.exec(insert(11, firsts), insert(12, seconds), "UPDATE kinds SET "+strings.Join(updates, ", ")+" WHERE id = 3", "DELETE FROM kinds WHERE id = 4",
				"UPDATE kinds SET id = 15 WHERE id = 5", "INSERT INTO kinds (id) VALUES (16)", "UPDATE pairs SET shop = 'A' WHERE shop = 'a'", "DELETE FROM pairs WHERE shop = 'b'")
			s.run("out")
			s.run("in")
			for format, target := range targets {
				s.same(format, target, "SELECT * FROM kinds ORDER BY id")
				s.same(format, target, "SELECT * FROM pairs")
			}
		})
	}
}

func TestAValueThatAnUpdateLeavesOutIsKept(t *testing.T) {
	s := newScene(t, servers.LoggedPostgreSQL)
	const table = "CREATE TABLE docs (id int PRIMARY KEY, n int, body text, data bytea, doc jsonb)"
	s.exec(table, "ALTER TABLE docs ALTER body SET STORAGE EXTERNAL, ALTER data SET STORAGE EXTERNAL, ALTER doc SET STORAGE EXTERNAL",
		"INSERT INTO docs SELECT i, 0, repeat('x', 9000), repeat('y', 9000)::bytea, to_jsonb(repeat('z', 9000)) FROM generate_series(1, 2) i")
	targets := map[string]*servers.Database{}
	for _, format := range formats {
		targets[format] = servers.LoggedPostgreSQL(t)
		targets[format].Exec(t, table)
		s.publish(format, "", s.format(format))
		s.subscribe(format, s.format(format), targets[format])
	}
	s.run("out")
	s.exec("UPDATE docs SET id = 3 WHERE id = 2", "UPDATE docs SET n = 1 WHERE id = 1")
	s.run("out")
	s.run("in")
	for format, target := range targets {
		s.same(format, target, "SELECT * FROM docs ORDER BY id")
		messages := values(s.broker.Read(format))
		last, looksUp := messages[len(messages)-1], format == "canal-json" || format == "maxwell-json"
		if strings.Contains(last, "xxxx") != looksUp || strings.Contains(last, "__debezium_unavailable_value") != strings.HasPrefix(format, "debezium") {
			t.Errorf("the update in %s is %.300q", format, last)
		}
	}
}
