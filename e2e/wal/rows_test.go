package wal_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

const (
	plainTable = "CREATE TABLE t (id int PRIMARY KEY, note text)"
	// large is stored apart from its row.
	large      = "repeat('x', 5000)"
	largeTable = "CREATE TABLE t (id int PRIMARY KEY, n int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL"
)

func TestRowsComeInOrder(t *testing.T) {
	r := newRig(t, plainTable, "INSERT INTO t VALUES (9, 'before')", "CREATE VIEW v AS TABLE t").begin()
	r.exec("INSERT INTO t VALUES (1, 'a'), (2, NULL)", "UPDATE t SET note = 'b' WHERE id = 1", "UPDATE t SET id = 3 WHERE id = 2",
		"BEGIN; DELETE FROM t; ROLLBACK", "BEGIN; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; DELETE FROM t WHERE id = 1; COMMIT", "TRUNCATE t")
	r.expect("t >{id:1,note:a}", "t >{id:2,note:null}", "t {id:1}>{id:1,note:b}", "t {id:2}>{id:3,note:null}", "t {id:1}>", "truncate t")
	r.offline("INSERT INTO t VALUES (4, 'c')")
	r.expect("t >{id:4,note:c}")
}

func TestPlacesAreTheSameWhateverIsSelected(t *testing.T) {
	r := newRig(t, plainTable, "CREATE TABLE u (id int PRIMARY KEY)").begin()
	from := r.position()
	r.exec("INSERT INTO u VALUES (1); INSERT INTO t VALUES (1); INSERT INTO u VALUES (2); ALTER TABLE t ADD n int; INSERT INTO t VALUES (2)")
	r.await(r.end())
	r.stop()
	want := slices.DeleteFunc(r.places, func(place string) bool { return place[0] == 'u' })
	r.at, r.places, r.env.Patterns = from, nil, []string{"t"}
	r.open().follow()
	r.await(r.end())
	harness.Equal(t, "rows", len(r.places), 2)
	harness.Equal(t, "places", fmt.Sprint(r.places), fmt.Sprint(want))
	harness.Equal(t, "published", r.published(), "t")
}

func TestLoggedRowsEqualScannedOnes(t *testing.T) {
	values := map[string][]string{
		"bool": {"t", "f"}, "int2": {"-32768"}, "int8": {"9223372036854775807"}, "oid": {"4294967295"},
		"float4": {"0.1", "NaN", "-Infinity", "1.17549435e-38"}, "float8": {"0.30000000000000004", "1e300", "-0"},
		"numeric": {"NaN", "Infinity", "123456789012345678901234567890.000000000000000000001"}, "numeric(10,3)": {"1.5"}, "money": {"-1234.56"},
		"text": {"", `é😀"\`, "a\nb"}, "varchar(9)": {"a "}, "char(5)": {"ab"}, "name": {"n"}, `"char"`: {"c"}, "bytea": {`\x00ff5c`, ""},
		"json": {`{"a": 1,  "a": 2}`, "null", `"s"`}, "jsonb": {`[1.0, {"b": null}]`}, "xml": {"<a/>"}, "uuid": {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		"date": {"2024-02-03", "infinity", "0044-03-15 BC"}, "time(3)": {"24:00:00", "01:02:03.456"}, "timetz": {"01:02:03+05:45"},
		"timestamp": {"2024-02-03 04:05:06.000007", "-infinity"}, "timestamptz": {"2024-02-03 04:05:06.7+02", "infinity", "1850-01-01 00:00:00+00", "12000-01-01"},
		"interval": {"1 year 2 mons -3 days 04:05:06.7"}, "inet": {"10.0.0.1/8"}, "macaddr": {"08:00:2b:01:02:03"}, "bit(3)": {"101"}, "varbit": {"1"},
		"point": {"(0.1,0.30000000000000004)"}, "tsvector": {"a b"}, "tstzrange": {"[2024-01-01,2024-02-01)"}, "int4multirange": {"{[1,3)}"},
		"int[]": {"{{1,NULL},{3,4}}", "[0:1]={1,2}", "{}"}, "text[]": {`{"a,b","NULL",NULL}`}, "timestamptz[]": {`{"2024-02-03 04:05:06+02"}`},
		"bytea[]": {`{"\\x00"}`}, "float8[]": {"{NaN,0.1}"}, "mood": {"sad"}, "mood[]": {"{sad,ok}"}, "price": {"1.20"}, "blob": {`\x01`}, "pair": {`(1,"2024-01-02")`},
	}
	r := newRig(t, "CREATE TYPE mood AS ENUM ('sad', 'ok')", "CREATE DOMAIN price AS numeric(6,2)", "CREATE DOMAIN blob AS bytea", "CREATE TYPE pair AS (n int, day date)")
	for _, setting := range []string{"datestyle = 'SQL, DMY'", "intervalstyle = iso_8601", "extra_float_digits = -3", "bytea_output = escape", "client_encoding = LATIN1"} {
		r.exec("ALTER DATABASE " + r.db.Name + " SET " + setting)
	}
	columns, rows := "id int PRIMARY KEY", []string{"0", "1", "2", "3", "4"}
	for kind, texts := range values {
		columns += fmt.Sprintf(", %q %s", "c "+strings.Trim(kind, `"`), kind)
		for i := range rows {
			if i < len(texts) {
				rows[i] += ", '" + texts[i] + "'"
			} else {
				rows[i] += ", NULL"
			}
		}
	}
	r.exec("CREATE TABLE t ("+columns+")", "ALTER TABLE t REPLICA IDENTITY FULL")
	var inserted, deleted, scanned []string
	r.onRow = func(e *connectors.LogEvent) {
		if e.Kind == connectors.RowInserted {
			inserted = append(inserted, spell(e.Table, e.After))
		} else {
			deleted = append(deleted, spell(e.Table, e.Before))
		}
	}
	r.env.Zone, _ = time.LoadLocation("America/St_Johns")
	r.begin().exec("INSERT INTO t VALUES (" + strings.Join(rows, "), (") + ")")
	splits, err := r.source.Splits(t.Context())
	harness.Must(t, err)
	for record, err := range r.source.Read(t.Context(), splits[0]) {
		harness.Must(t, err)
		scanned = append(scanned, string(record.Value))
	}
	r.exec("DELETE FROM t")
	r.expect()
	harness.Equal(t, "rows", len(scanned), len(rows))
	harness.Equal(t, "inserted", strings.Join(inserted, "\n"), strings.Join(scanned, "\n"))
	harness.Equal(t, "deleted", strings.Join(deleted, "\n"), strings.Join(scanned, "\n"))
}

func TestUnchangedLargeValues(t *testing.T) {
	r := newRig(t, largeTable, "INSERT INTO t VALUES (1, 0, "+large+"), (5, 0, "+large+")").begin()
	r.exec("UPDATE t SET n = 1 WHERE id = 1", "UPDATE t SET id = 2 WHERE id = 1")
	r.expect("t {id:1}>{id:1,n:1}", "t {id:1}>{id:2,n:1,body:5000B}")
	r.offline("UPDATE t SET id = 3 WHERE id = 2", "UPDATE t SET id = 4 WHERE id = 3")
	r.expect("t {id:2}>{id:3,n:1}", "t {id:3}>{id:4,n:1,body:5000B}")

	r.stop()
	r.env.WholeRows = true
	r.open().follow()
	r.exec("UPDATE t SET n = 2 WHERE id = 4")
	r.expect("t {id:4}>{id:4,n:2,body:5000B}")
	r.offline("ALTER TABLE t REPLICA IDENTITY FULL", "UPDATE t SET n = NULL WHERE id = 4", "DELETE FROM t WHERE id = 4")
	r.expect("t {id:4,n:2,body:5000B}>{id:4,n:null,body:5000B}", "t {id:4,n:null,body:5000B}>")

	// The value cannot be looked up under its old name.
	r.offline("ALTER TABLE t REPLICA IDENTITY DEFAULT", "UPDATE t SET id = 6", "ALTER TABLE t RENAME body TO words")
	r.expect("t {id:5}>{id:6,n:0}", "shape t(id integer!, n integer, words text)[id]", "rewritten t")
}

func TestALargeKey(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id text PRIMARY KEY, n int); ALTER TABLE t ALTER id SET STORAGE EXTERNAL", "INSERT INTO t VALUES (repeat('k', 2500), 0)").begin()
	r.exec("UPDATE t SET n = 1", "DELETE FROM t")
	r.expect("t {id:2500B}>{id:2500B,n:1}", "t {id:2500B}>")
}

func TestOtherIdentities(t *testing.T) {
	r := newRig(t,
		"CREATE TABLE u (n int, b int NOT NULL, a int NOT NULL); CREATE UNIQUE INDEX u_key ON u (a, b); ALTER TABLE u REPLICA IDENTITY USING INDEX u_key",
		"CREATE TABLE w (id int PRIMARY KEY, day int NOT NULL); CREATE UNIQUE INDEX w_key ON w (day, id); ALTER TABLE w REPLICA IDENTITY USING INDEX w_key",
		"CREATE TABLE k (n int, note text); ALTER TABLE k REPLICA IDENTITY FULL",
		"INSERT INTO u VALUES (0, 1, 2); INSERT INTO w VALUES (1, 1); INSERT INTO k VALUES (1, NULL)")
	r.settings.Keyless = "log"
	r.begin().exec("UPDATE u SET n = 1", "UPDATE u SET a = 3", "UPDATE w SET id = 2", "DELETE FROM w", "UPDATE k SET n = 2")
	r.expect("u {b:1,a:2}>{n:1,b:1,a:2}", "u {b:1,a:2}>{n:1,b:1,a:3}", "w {id:1,day:1}>{id:2,day:1}", "w {id:2,day:1}>", "k {n:1,note:null}>{n:2,note:null}")
	harness.Equal(t, "shape", outline(r.Known()[r.db.Name+".public.u"].SourceTable), "u(n integer, b integer!, a integer!)[a b]")
}

func TestRowsThatWereLoggedWithoutTheirKeyAreCopied(t *testing.T) {
	r := newRig(t, "CREATE TABLE t (id int PRIMARY KEY, code int NOT NULL UNIQUE)", "INSERT INTO t VALUES (1, 1)").begin()
	r.offline("ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key", "UPDATE t SET id = 2", "ALTER TABLE t REPLICA IDENTITY DEFAULT", "INSERT INTO t VALUES (3, 3)")
	r.expect("t >{id:3,code:3}", "replaced t")
}

func TestTwoWayPassesOverTheOtherWritersTransactions(t *testing.T) {
	r := newRig(t, plainTable)
	r.env.TwoWay = true
	harness.Contains(t, fmt.Sprint(r.open().faults()), `=> ALTER TABLE "public"."t" REPLICA IDENTITY FULL`)
	r.exec("ALTER TABLE t REPLICA IDENTITY FULL")
	mark := "SELECT pg_logical_emit_message(true, '" + connectors.WriterMark + "', '')"
	r.begin().exec(mark+"; INSERT INTO t VALUES (1); TRUNCATE t", "INSERT INTO t VALUES (2); "+mark+"; INSERT INTO t VALUES (3)",
		"SELECT pg_logical_emit_message(true, 'other', ''); INSERT INTO t VALUES (4)")
	r.expect("t >{id:2,note:null}", "t >{id:3,note:null}", "t >{id:4,note:null}")
}
