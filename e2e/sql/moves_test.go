package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// move changes a key in table t, and checks the refusal.
func (d *target) move(sink *sqlsink.Sink, from, to string, refused connectors.Cause) {
	d.Helper()
	table := d.describe(sink, "t")
	batch := d.batch(table, to)
	batch.Rows[0].Op, batch.Rows[0].Before = connectors.Move, d.batch(table, from).Rows[0].Cells
	if got := d.write(sink, batch)[0]; got != refused || !table.Moves {
		d.Errorf("%s to %s: refused %q, want %q; Moves is %t", from, to, got, refused, table.Moves)
	}
}

func TestAMovedRowKeepsItsValuesAndItsChildren(t *testing.T) {
	on(t, transactional, func(d *target) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, mail varchar(9) UNIQUE, kept varchar(9) NOT NULL, n int CHECK (n > 0))",
			"CREATE TABLE child (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES t (id) ON UPDATE CASCADE ON DELETE CASCADE)",
			"INSERT INTO t VALUES (1, 'a', 'mine', 1), (7, 'z', 'other', 1)", "INSERT INTO child VALUES (1, 1)")
		sink := d.open(settings{})
		for range 2 {
			d.move(sink, `{"id":1}`, `{"id":2,"mail":"a","n":2}`, "")
			d.move(sink, `{"id":2}`, `{"id":3,"n":0}`, connectors.Refused)
			d.move(sink, `{"id":2}`, `{"id":7,"n":0}`, connectors.Refused)
			d.move(sink, `{"id":2}`, `{"id":3,"mail":"z"}`, connectors.Conflict)
			d.move(sink, `{"id":8}`, `{"id":9}`, connectors.MissingValue)
			d.expect("SELECT * FROM t ORDER BY id", "2,a,mine,2 7,z,other,1")
			d.expect("SELECT * FROM child", "1,2")
		}
		d.move(sink, `{"id":8}`, `{"id":9,"kept":"new"}`, "")
		d.move(sink, `{"id":7}`, `{"id":9,"mail":"z"}`, "")
		d.expect("SELECT * FROM t WHERE id > 2", "9,z,new,NULL")

		d.exec("CREATE TABLE alone (id int PRIMARY KEY)")
		if !d.describe(sink, "child").Linked || d.describe(sink, "alone").Linked {
			d.Error("only a table with a reference is linked")
		}
		must(d, sink.Truncate(d.Context(), d.describe(sink, "t"), nil))
		d.expect("SELECT id FROM t UNION ALL SELECT id FROM child", "")
	})
}

func TestAMoveIsSplitOnlyWhereNothingCanTell(t *testing.T) {
	on(t, transactional, func(d *target) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0))", "INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4)",
			"CREATE TABLE parent (id int PRIMARY KEY)", "CREATE TABLE child (id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES parent (id))",
			"CREATE TABLE contested (id int PRIMARY KEY, n int UNIQUE)")
		sink := d.open(settings{})
		for _, name := range []string{"t", "parent", "child", "contested"} {
			if got := d.describe(sink, name).SplitsMoves; got != (name == "t" && d.kind == "postgres") {
				d.Errorf("SplitsMoves is %t for %s", got, name)
			}
		}
		table := d.describe(sink, "t")
		moves := func(to ...string) *connectors.Batch {
			batch := d.batch(table, to...)
			for i := range batch.Rows {
				batch.Rows[i].Op, batch.Rows[i].Before = connectors.Move, d.batch(table, fmt.Sprintf(`{"id":%d}`, i+1)).Rows[0].Cells
			}
			folded, _ := batch.Fold()
			return folded
		}
		if sink.Write(d.Context(), moves(`{"id":11,"n":5}`, `{"id":12,"n":0}`)) == nil {
			d.Error("a row that breaks the check was stored")
		}
		d.expect("SELECT * FROM t ORDER BY id", "1,1 2,2 3,3 4,4")
		must(d, sink.Write(d.Context(), moves(`{"id":11,"n":5}`, `{"id":1,"n":6}`, `{"id":13}`)))
		d.expect("SELECT * FROM t ORDER BY id", "1,6 4,4 11,5 13,3")
	})
}

func TestAMoveToAnotherSpellingOfALooseKeyKeepsTheRow(t *testing.T) {
	on(t, transactional, func(d *target) {
		key, from, to := "varchar(5) COLLATE utf8mb4_general_ci", "a", "A"
		switch d.kind {
		case "sqlite":
			key = "text COLLATE NOCASE"
		case "postgres":
			key, to = "bpchar", "a "
		}
		d.exec("CREATE TABLE t (shop int, id "+key+", kept int, PRIMARY KEY (shop, id))", "INSERT INTO t VALUES (1, 'a', 5), (2, 'a', 6)")
		d.move(d.open(settings{}), fmt.Sprintf(`{"shop":1,"id":%q}`, from), fmt.Sprintf(`{"shop":1,"id":%q}`, to), "")
		d.expect("SELECT * FROM t ORDER BY shop", "1,"+to+",5 2,a,6")
	})
}

func TestAMoveFollowsTheVersionAndTheMode(t *testing.T) {
	on(t, transactional, func(d *target) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 5), (2, 5), (3, 5), (4, 9)")
		sink := d.open(settings{Version: "v"})
		d.move(sink, `{"id":1}`, `{"id":11,"v":6}`, "")
		d.move(sink, `{"id":2}`, `{"id":12,"v":4}`, "") // a later row has the former key
		d.move(sink, `{"id":3}`, `{"id":4,"v":6}`, "")  // and here the new one
		d.move(sink, `{"id":2}`, `{"id":13}`, connectors.MissingValue)
		d.expect("SELECT * FROM t ORDER BY id", "2,5 4,9 11,6 12,4")

		sink = d.open(settings{Mode: sqlsink.ModeKeepFirst})
		d.move(sink, `{"id":2}`, `{"id":4,"v":1}`, "")
		d.move(sink, `{"id":11}`, `{"id":21,"v":1}`, "")
		d.expect("SELECT * FROM t ORDER BY id", "4,9 12,4 21,1")
	})
}

func TestWhereAKeyCannotChangeInOneStep(t *testing.T) {
	on(t, "analyticdb hologres mariadb postgres", func(d *target) {
		d.exec(map[string]string{
			"analyticdb": "CREATE TABLE t (id int PRIMARY KEY)", "hologres": "CREATE TABLE t (id int PRIMARY KEY)",
			"mariadb":  "CREATE TABLE t (id int PRIMARY KEY) ENGINE=MyISAM",
			"postgres": "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY)",
		}[d.kind])
		sink := d.open(settings{})
		if d.store(sink, "t", "", `{"id":1}`); d.describe(sink, "t").Moves {
			d.Error("the table takes moves")
		}
		must(d, sink.Truncate(d.Context(), d.describe(sink, "t"), nil))
		d.expect("SELECT * FROM t", "")
	})
}

func TestACreatedTableHoldsVarcharsThatPassARowsSize(t *testing.T) {
	on(t, mysqlFamily, func(d *target) {
		sink, long := d.open(settings{}), connectors.Type{Kind: connectors.Text, Length: 10_000}
		must(d, sink.CreateTable(d.Context(), "t", []connectors.Column{
			{Name: "id", Type: connectors.Type{Kind: connectors.Int, Bits: 8, Boolean: true}}, {Name: "a", Type: long}, {Name: "b", Type: long},
		}, []string{"id"}))
		d.store(sink, "t", "", fmt.Sprintf(`{"id":true,"a":%[1]q,"b":%[1]q}`, strings.Repeat("😀", long.Length)))
		d.expect("SELECT id, char_length(a), char_length(b) FROM t", "1,10000,10000")
	})
}
