package binlog_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

// column is a type and its values, with | between them. random gives more.
type column struct {
	native, values string
	random         func(*rand.Rand) string
}

func randomBytes(r *rand.Rand, size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = byte(r.IntN(256) * r.IntN(2))
	}
	return fmt.Sprintf("X'%x'", text)
}

func randomNumber(r *rand.Rand) string {
	plus, minus := r.Int64()>>r.IntN(63), r.Int64()>>r.IntN(63)
	return fmt.Sprint(plus-minus, ".", r.Uint64())
}
func randomFloat(r *rand.Rand) string { return fmt.Sprintf("%fe%d", r.NormFloat64(), r.IntN(60)-30) }
func randomTime(r *rand.Rand) string {
	return fmt.Sprintf("'%s%d:%d:%d.%06d'", "-"[r.IntN(2):], r.IntN(3)*r.IntN(400), r.IntN(60), r.IntN(60), r.IntN(1e6))
}
func randomInstant(r *rand.Rand) string {
	return fmt.Sprintf("FROM_UNIXTIME(%d.%06d)", 1+r.Int32N(2e9), r.IntN(1e6))
}

func columns(maria bool) []column {
	const labels = `('a', 'it''s', 'b\\c', 'é', '中')`
	all := []column{
		{"year", "0|1901|2155", nil}, {"tinyint(1)", "0|1|-128", nil}, {"int(5) zerofill", "0|42|4294967295", nil},
		{"bit(1)", "0|1", nil}, {"bit(9)", "0|511", nil}, {"bit(64)", "0|18446744073709551615|9223372036854775808", nil},
		{"decimal(65,30)", "0|-0.000000000000000000000000000001|99999999999999999999999999999999999.5", randomNumber},
		{"decimal(10,0) unsigned", "0|9999999999", randomNumber}, {"decimal(4,4)", "0|-0.0001|.9999", nil}, {"decimal(8,2) zerofill", "0|1.5", randomNumber},
		{"float", "0|-0e0|0.1|3.402823e38|1e-45|16777217", randomFloat}, {"double", "0|-0e0|0.1|1.7976931348623157e308|5e-324|1e15|1e21", randomFloat},
		{"float(7,3)", "1.1|-9999.999", randomFloat}, {"double(20,5)", "1.1|-0.00001", randomFloat},
		{"date", "'0000-00-00'|'2024-00-00'|'2024-02-30'|'0001-01-01'|'9999-12-31'", nil},
		{"binary(4)", "''|X'00'|X'0100'|X'2020'|X'ffffffff'|X'01202020'", nil}, {"binary(255)", "''|'a'", nil}, {"varbinary(300)", "''|X'0000'|X'ff20'", nil},
		{"tinyblob", "''|X'00ff'", nil}, {"blob", "X'00'", nil}, {"mediumblob", "X'00'", nil}, {"longblob", "REPEAT(X'ff', 70000)", nil},
		{"char(255)", "''|' a  '|'😀'|X'00'", nil}, {"char(0)", "''", nil}, {"varchar(10)", `''|'a '|'"\\\n'|'😀'`, nil},
		{"varchar(10) CHARSET utf8mb3 COLLATE utf8mb3_bin", "'中'", nil}, {"tinytext", "'é'", nil}, {"mediumtext", "'é'", nil}, {"longtext", "'{}'", nil},
		{"enum" + labels, "1|2|3|4|5|'none'", nil}, {"set" + labels, "0|1|31|18", nil}, {"enum" + labels + " CHARSET gbk", "4|5", nil},
		{"enum('😀', 'a😁')", "1|2", nil}, {"enum('a', 'é') CHARSET utf16", "1|2", nil}, {"set('', 'a')", "0|1|2|3", nil}, {"enum('a', 'b') CHARSET binary", "2", nil},
		{"json", `'null'|'"a, b: \\"c\\\\"'|'{"b": [1, 1.0, 1e30, -0.0, 1e-7, 18446744073709551615], "a": {}, "": [], "é<\\u0001\\b\\f\\u007f\\u2028": true}'|` +
			`JSON_ARRAY(1.50, NOW(3), CURDATE(), TIME'-01:02:03.5')|JSON_ARRAY(REPEAT('x', 70000), -70000, 1 << 40)`,
			func(r *rand.Rand) string { return "JSON_ARRAY(" + randomFloat(r) + ", " + randomNumber(r) + ")" }},
		{"geometry", "ST_GeomFromText('LINESTRING(0 0, 1 1)')", nil}, {"point", "ST_GeomFromText('POINT(1 2)', 4326)", nil},
		{"geometrycollection", "ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 2))')", nil},
	}
	for _, name := range []string{"tinyint", "smallint", "mediumint", "int", "bigint"} {
		all = append(all, column{name, "0|-1|-1e30|1e30", randomNumber}, column{name + " unsigned", "0|1e30", randomNumber})
	}
	for _, digits := range []string{"", "(1)", "(3)", "(6)"} {
		all = append(all, column{"time" + digits, "0|'-838:59:59'|'838:59:59'|'-00:00:00.5'|'-00:00:01.000001'", randomTime},
			column{"datetime" + digits, "0|'0000-00-00 01:02:03'|'2024-00-00 00:00:00.5'|'0001-01-01'|'9999-12-31 23:59:59'", randomInstant},
			column{"timestamp" + digits + " NULL", "0|'1970-01-01 00:00:01'|'2038-01-19 03:14:07'", randomInstant})
	}
	if maria {
		return append(all, column{"uuid", "'00000000-0000-0000-0000-000000000000'|'123e4567-e89b-12d3-a456-426614174000'|'123e4567-e89b-42d3-a456-426614170000'|UUID()", nil},
			column{"inet4", "'0.0.0.0'|'10.1.0.0'|'1.2.3.32'", nil},
			column{"inet6", "'::'|'::1'|'::1.2.3.4'|'::ffff:1.2.3.4'|'1::'|'1:0:2:3:4:5:6:7'|'::ffff:0:0'|'0:1:2:3:4:5:6:7'", func(r *rand.Rand) string { return randomBytes(r, 16) }})
	}
	return append(all, column{"vector(3)", "STRING_TO_VECTOR('[1, 0.5, 0]')", nil},
		column{"json", "JSON_ARRAY(X'00ff', b'101', CAST(REPEAT('x', 200) AS BINARY), CAST(REPEAT('y', 57) AS BINARY), CONCAT('base64:type15:', REPEAT('z', 99)))|CAST(NOW() AS JSON)", nil})
}

// fill gives each column a table, with a column after it whose sign and character set would show a miscount.
func (f *follower) fill(all []column, settings string) {
	for i, c := range all {
		f.exec(fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY, v %s, u int unsigned DEFAULT 4294967295, l char(1) CHARSET latin1 DEFAULT '€')", i, c.native))
	}
	f.begin(settings)
	for i, c := range all {
		values, r := append(strings.Split(c.values, "|"), "NULL"), rand.New(rand.NewPCG(1, uint64(i)))
		for n := 0; n < 150 && c.random != nil; n++ {
			values = append(values, c.random(r))
		}
		for n := range values {
			values[n] = fmt.Sprintf("(%d, %s)", n, values[n])
		}
		f.exec("SET sql_mode = 'ALLOW_INVALID_DATES'", fmt.Sprintf("INSERT IGNORE INTO t%d (id, v) VALUES %s", i, strings.Join(values, ", ")))
	}
}

// agreesWithAScan wants an insert for each row that a scan gives, and no news of any table's shape.
func (f *follower) agreesWithAScan() {
	f.Helper()
	splits, err := f.source.Splits(f.Context())
	harness.Must(f, err)
	harness.Must(f, f.follow())
	var scanned []string
	for _, split := range splits {
		for record, err := range f.source.Read(f.Context(), split) {
			harness.Must(f, err)
			if record.Unreadable != nil {
				record.Value = []byte(record.Unreadable.Error())
			}
			scanned = append(scanned, "insert "+split.Table.Table+" "+string(record.Value))
		}
	}
	counts, shown := map[string]int{}, map[string]int{}
	for _, line := range scanned {
		counts[line]++
	}
	for _, line := range f.lines {
		counts[line]--
	}
	for _, line := range slices.Sorted(slices.Values(append(scanned, f.lines...))) {
		if table := strings.Fields(line)[1]; counts[line] != 0 && shown[table] < 4 {
			shown[table]++
			f.Errorf("%s: a scan gives %+d of %.400s", f.known[f.db.Name+"."+table].Columns[1].Native, counts[line], line)
		}
	}
	if len(scanned) == 0 {
		f.Error("the scan gave no rows")
	}
}

func TestEveryTypeIsAsAScanGivesIt(t *testing.T) {
	on(t, both, func(f *follower) {
		f.fill(columns(f.maria), "")
		f.agreesWithAScan()
	})
}

func TestClocksAreAsAScanGivesThem(t *testing.T) {
	clocks := slices.DeleteFunc(columns(false), func(c column) bool { return c.native != "date" && c.native != "timestamp(3) NULL" })
	for _, settings := range []string{"zero_dates: as-null, time_zone: America/New_York", "clocks: server"} {
		t.Run(settings[:6], func(t *testing.T) {
			on(t, both, func(f *follower) {
				f.fill(clocks, settings)
				f.agreesWithAScan()
			})
		})
	}
}

func TestEveryCharacterSetIsAsAScanGivesIt(t *testing.T) {
	on(t, both, func(f *follower) {
		var all []column
		for _, row := range harness.Rows(f, f.db.DB, "SELECT character_set_name FROM information_schema.character_sets WHERE character_set_name <> 'binary'") {
			all = append(all, column{"char(20) CHARSET " + row[0], `'a?\\~ '|'€é中文ｱ가😀 '`, func(r *rand.Rand) string {
				if strings.HasPrefix(row[0], "u") && row[0] != "ujis" {
					return fmt.Sprintf("'%c'", 0x100+r.IntN(0xd000))
				}
				return fmt.Sprintf("X'%x'", []byte{[]byte{0x8f, 'a', 'a'}[r.IntN(3)], byte(0x80 + r.IntN(128)), byte(0x40 + r.IntN(192))})
			}})
		}
		f.fill(all, "")
		f.agreesWithAScan()
	})
}

func TestHiddenColumnsAndKeysAreAsAScanGivesThem(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, v int, hidden int INVISIBLE DEFAULT 3, a int AS (v + 1) VIRTUAL, b int AS (v + 2) STORED)",
			"CREATE TABLE u (id int, v int NOT NULL, w varchar(9) NOT NULL DEFAULT 'a', UNIQUE (id), UNIQUE (w, v))",
			"CREATE TABLE w (id int, v varchar(9) NOT NULL, UNIQUE (v(3)))")
		if f.maria {
			f.exec("CREATE TABLE x (id int, v text NOT NULL, UNIQUE (v))", "CREATE TABLE y (id int, v int)")
		} else {
			f.exec("CREATE TABLE x (id int PRIMARY KEY, v int, INDEX ((v + 1)))", "SET sql_generate_invisible_primary_key = ON", "CREATE TABLE y (id int, v int)")
		}
		f.begin("keyless: log")
		for _, table := range "tuwxy" {
			f.exec("INSERT INTO " + string(table) + " (id, v) VALUES (1, 2)")
		}
		f.agreesWithAScan()
		harness.Equal(f, "a unique index's key", f.known[f.db.Name+".u"].Key, []string{"w", "v"})
		f.exec("UPDATE t SET hidden = 4")
		f.gives("update t {id:1,v:2,hidden:3,a:3,b:4} {id:1,v:2,hidden:4,a:3,b:4}")
	})
}

func TestTheMapAloneDescribesATableThatIsGone(t *testing.T) {
	on(t, both, func(f *follower) {
		f.exec(pairs)
		f.begin("")
		f.exec("CREATE TABLE u (id bigint unsigned PRIMARY KEY, c char(100), d decimal(5,2) NOT NULL, s set('a', 'b') CHARSET gbk, b binary(2), w datetime(3))",
			"INSERT INTO u VALUES (~0, 'é', 1, 3, 'a', '2026-01-01')", "DROP TABLE u")
		var types []string
		f.before = func(e *connectors.LogEvent) error {
			for i := 0; i < len(e.Table.Columns) && e.Kind == connectors.TableShaped; i++ {
				types = append(types, e.Table.Columns[i].Native)
			}
			return nil
		}
		f.gives("shape u id*,c,d,s,b,w created", "insert u {id:18446744073709551615,c:é,d:1.00,s:a,b,b:YQA=,w:2026-01-01 00:00:00.000}", "drop u")
		harness.Equal(f, "types", strings.Join(types, " "), "bigint unsigned char(100) decimal(5,2) set('a','b') binary(2) datetime(3)")
	})
}
