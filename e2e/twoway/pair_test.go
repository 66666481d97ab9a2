package twoway_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

// pair is the connectors out, from a to b, and back.
type pair struct {
	*testing.T
	sync *harness.Sync
	a, b *servers.Database
	hub  *harness.Hub
}

func newPair(t *testing.T, a, b string) *pair {
	t.Parallel()
	p := &pair{T: t, a: kinds[a](t), b: kinds[b](t)}
	p.sync = harness.NewSync(t, p.a, p.b)
	return p
}

func (p *pair) create(db *servers.Database, table, columns string) {
	statement := "CREATE TABLE " + table + " (" + columns + ")"
	if db.Server.Scheme == "postgres" {
		statement += "; ALTER TABLE " + table + " REPLICA IDENTITY FULL"
	}
	db.Exec(p, statement)
}

func (p *pair) define(name, source, twoWay string) {
	from, to := p.a, p.b
	if name == "back" {
		from, to = to, from
	}
	p.sync.Write("pair/"+name+".yaml", fmt.Sprintf("name: %s\nsource: {type: %s, url: %q, %s}\nsink: {type: %s, url: %q}\nbatch: {interval: 20ms}\ntwo_way: %s\n",
		name, from.Server.Scheme, from.URL, source, to.Server.Scheme, to.URL, twoWay))
}

func (p *pair) serve(out, back string) {
	p.define("out", "read: full+changes, truncates: apply", out)
	p.define("back", "read: changes", back)
	p.hub = p.sync.Serve(nil, "pair")
}

// records are the changes that a direction has captured.
func (p *pair) records(name string) (all []record) {
	for _, r := range harness.Connect(p, p.hub.Brokers[0]).Read(name + ".changes") {
		all = append(all, record{})
		harness.Must(p, json.Unmarshal(r.Value, &all[len(all)-1]))
	}
	return all
}

type record struct {
	Op, Table string
	Row       struct{ ID int }
}

// awaitTable returns once a table is copied to b, and followed there.
func (p *pair) awaitTable(table string) {
	p.Helper()
	p.hub.Subscription("back")
	harness.Eventually(p, func() error {
		if !strings.Contains(p.hub.Log(), "copied") || !slices.ContainsFunc(p.records("back"), func(r record) bool { return strings.HasSuffix(r.Table, "."+table) }) {
			return errors.New("the table is not ready")
		}
		return nil
	})
}

func (p *pair) await(query, want string) {
	p.Helper()
	for _, db := range []*servers.Database{p.a, p.b} {
		p.awaitOn(db, query, want)
	}
}

func (p *pair) awaitOn(db *servers.Database, query, want string) {
	p.Helper()
	harness.Eventually(p, func() error {
		_, rows, err := harness.Query(db.DB, query)
		return errors.Join(err, harness.Differ(query+" on "+db.Name, join(rows), want))
	})
}

func (p *pair) blocked(name, cause string) {
	p.Helper()
	p.hub.Await(name, "blocked: "+cause, func(s harness.Status) bool { return s.State == "blocked" && strings.Contains(s.Cause, cause) })
}

// fence returns once each side has all that the other has committed.
func (p *pair) fence() {
	p.Helper()
	for _, db := range []*servers.Database{p.a, p.b} {
		n := fmt.Sprint(rand.Int32())
		db.Exec(p, "INSERT INTO fences VALUES ("+n+")")
		p.await("SELECT id FROM fences WHERE id = "+n, n)
	}
	for _, name := range []string{"out", "back"} {
		p.hub.Await(name, "caught up", func(s harness.Status) bool { return s.Lag == 0 && s.Dead == 0 && s.State != "blocked" })
	}
}

// expectQuiet sends a row each way, twice. An echo of anything would be captured before the last of them.
func (p *pair) expectQuiet() {
	p.Helper()
	p.fence()
	count := func(name string) int {
		return len(slices.DeleteFunc(p.records(name), func(r record) bool { return r.Op == "note" }))
	}
	out, back := count("out"), count("back")
	p.fence()
	p.fence()
	harness.Equal(p, "records after four more rows", []int{count("out"), count("back")}, []int{out + 2, back + 2})
	// Every transaction of a sink changes its marks.
	marks := func() string {
		const all = "SELECT * FROM _sinkhub_marks ORDER BY stream, target, place"
		return spell(p.T, p.a, all) + spell(p.T, p.b, all)
	}
	before := marks()
	time.Sleep(500 * time.Millisecond)
	harness.Equal(p, "marks", marks(), before)
}

// load runs statements on a database until it is stopped. Each one's done is called if it has committed.
func (p *pair) load(db *servers.Database, count *atomic.Int64, next func() (statement string, done func())) (stop func()) {
	var (
		over    atomic.Bool
		running sync.WaitGroup
	)
	running.Go(func() {
		for !over.Load() {
			statement, done := next()
			if _, err := db.DB.Exec(statement); err == nil {
				done()
			} else if text := strings.ToLower(err.Error()); !strings.Contains(text, "deadlock") && !strings.Contains(text, "duplicate") {
				p.Error(statement, err)
				return
			}
			count.Add(1)
			time.Sleep(2 * time.Millisecond)
		}
	})
	stop = func() { over.Store(true); running.Wait() }
	p.Cleanup(stop)
	return stop
}

// killAmid kills the hub each time that it is delivering, while count goes on rising.
func (p *pair) killAmid(count *atomic.Int64, times int) {
	for range times {
		const progress = "SELECT max(applied) FROM _sinkhub_marks WHERE target = 't'"
		began, a, b := count.Load(), spell(p.T, p.a, progress), spell(p.T, p.b, progress)
		harness.Eventually(p, func() error {
			if count.Load() < began+200 || spell(p.T, p.a, progress) == a || spell(p.T, p.b, progress) == b {
				return errors.New("nothing is delivered")
			}
			return nil
		})
		p.hub.Kill()
		p.hub.Start()
	}
}

func (p *pair) fill(rows int) {
	p.create(p.a, "t", "id int PRIMARY KEY, v varchar(9)")
	p.create(p.a, "fences", "id int PRIMARY KEY")
	var values []string
	for id := range rows {
		values = append(values, fmt.Sprintf("(%d, '0')", id))
	}
	p.a.Exec(p, "INSERT INTO t VALUES "+strings.Join(values, ","))
}

// ownKeys writes the even or the odd keys, and keeps what they should hold. Values recur, so that a repeat could pass for new.
func ownKeys(model map[int]int, parity int) func() (string, func()) {
	random := rand.New(rand.NewPCG(1, uint64(parity)))
	return func() (string, func()) {
		id, other, v := 2*random.IntN(150)+parity, 2*random.IntN(150)+parity, random.IntN(3)
		_, exists := model[id]
		switch _, taken := model[other]; {
		case !exists:
			return fmt.Sprintf("INSERT INTO t (id, v) VALUES (%d, '%d')", id, v), func() { model[id] = v }
		case random.IntN(5) == 0:
			return fmt.Sprint("DELETE FROM t WHERE id = ", id), func() { delete(model, id) }
		case !taken:
			return fmt.Sprintf("UPDATE t SET id = %d WHERE id = %d", other, id), func() { model[other] = model[id]; delete(model, id) }
		}
		return fmt.Sprintf("UPDATE t SET v = '%d' WHERE id = %d", v, id), func() { model[id] = v }
	}
}

const allRows = "SELECT id, ':', v FROM t ORDER BY id"

func TestEachSideWritesItsOwnKeys(t *testing.T) {
	t.Parallel()
	for _, sides := range [][2]string{{"mariadb", "postgres"}, {"postgres", "mysql"}, {"mysql", "mariadb"}, {"postgres", "postgres"}} {
		t.Run(sides[0]+"-"+sides[1], func(t *testing.T) {
			p := newPair(t, sides[0], sides[1])
			p.fill(200)
			models, count := [2]map[int]int{{}, {}}, new(atomic.Int64)
			for id := range 200 {
				models[id%2][id] = 0
			}
			stopA := p.load(p.a, count, ownKeys(models[0], 0)) // also while the table is copied
			p.serve("true", "true")
			p.awaitTable("t")
			p.awaitTable("fences")
			stopB := p.load(p.b, count, ownKeys(models[1], 1))
			p.awaitOn(p.a, "SELECT count(*) FROM _sinkhub_marks WHERE target = 't'", "1")
			p.killAmid(count, 2)
			p.a.Exec(p, "ALTER TABLE t ADD COLUMN note varchar(9)")
			p.a.Exec(p, "INSERT INTO t VALUES (1000, '0', 'later')")
			p.killAmid(count, 1)
			stopA()
			stopB()

			p.expectQuiet()
			want := map[int]int{1000: 0}
			maps.Copy(want, models[0])
			maps.Copy(want, models[1])
			var rows []string
			for _, id := range slices.Sorted(maps.Keys(want)) {
				rows = append(rows, fmt.Sprint(id, ":", want[id]))
			}
			p.await(allRows, strings.Join(rows, " "))
			p.await("SELECT id, note FROM t WHERE note IS NOT NULL", "1000later")
			p.await("SELECT count(*) FROM _sinkhub_marks WHERE outcome <> ''", "0")
			for parity, name := range []string{"out", "back"} {
				for _, r := range p.records(name) {
					if strings.HasSuffix(r.Table, ".t") && r.Row.ID != 0 && r.Row.ID%2 != parity {
						t.Fatalf("%s has captured the other side's %s of %d", name, r.Op, r.Row.ID)
					}
				}
			}
		})
	}
}

// A copy's rows are of different ages, so a value that moves from row to row can clash with itself.
func TestAUniqueValueThatMovesDuringTheCopy(t *testing.T) {
	p := newPair(t, "postgres", "mariadb")
	for _, db := range []*servers.Database{p.a, p.b} {
		p.create(db, "t", "id int PRIMARY KEY, v int UNIQUE")
		p.create(db, "fences", "id int PRIMARY KEY")
	}
	p.a.Exec(t, "INSERT INTO t SELECT n, n FROM generate_series(0, 39) AS n")
	free, turn := 40, 0
	stop := p.load(p.a, new(atomic.Int64), func() (string, func()) {
		return fmt.Sprintf("UPDATE t SET v = %d WHERE id = %d", free, turn%40), func() { free, turn = turn%41, turn+1 }
	})
	p.define("out", "read: full+changes, split_rows: 4", "true\njob: {concurrency: 1, rows_per_second: 40}")
	p.define("back", "read: changes", "true")
	p.hub = p.sync.Serve(nil, "pair")
	p.awaitTable("t")
	p.a.Exec(t, "INSERT INTO fences VALUES (-1)")
	p.await("SELECT id FROM fences", "-1")
	stop()
	p.expectQuiet()
	p.sync.AwaitEqual(allRows)
}

func TestBothSidesWriteTheSameKeys(t *testing.T) {
	t.Parallel()
	for _, c := range [][4]string{{"mariadb", "postgres", "overwrite", "ignore"}, {"mysql", "postgres", "ignore", "overwrite"}} {
		t.Run(strings.Join(c[:], "-"), func(t *testing.T) {
			p := newPair(t, c[0], c[1])
			p.fill(100)
			p.serve("{conflicts: "+c[2]+"}", "{conflicts: "+c[3]+"}")
			p.awaitTable("t")
			p.awaitTable("fences")
			p.fence()
			var stops []func()
			count := new(atomic.Int64)
			for side, db := range []*servers.Database{p.a, p.b} {
				// No row goes back to what it was: values never recur, and the keys that are deleted are not added again.
				random, n := rand.New(rand.NewPCG(2, uint64(side))), 0
				stops = append(stops, p.load(db, count, func() (string, func()) {
					n++
					v := fmt.Sprint("ab"[side:side+1], n)
					var statement string
					switch kind := random.IntN(40); {
					case kind == 0:
						statement = fmt.Sprint("DELETE FROM t WHERE id = ", random.IntN(30))
					case kind == 1:
						statement = fmt.Sprintf("UPDATE t SET id = %d WHERE id = %d", 1000+2*n+side, 30+random.IntN(30))
					case kind < 6:
						statement = fmt.Sprintf("INSERT INTO t VALUES (%d, '%s')", 100+random.IntN(100), v)
					default:
						statement = fmt.Sprintf("UPDATE t SET v = '%s' WHERE id = %d", v, random.IntN(200))
					}
					return statement, func() {}
				}))
			}
			p.killAmid(count, 3)
			for _, stop := range stops {
				stop()
			}
			p.expectQuiet()
			p.sync.AwaitEqual(allRows)
			outcomes := map[string]string{"overwrite": "overwritten", "ignore": "ignored"}
			const decided = "SELECT DISTINCT outcome FROM _sinkhub_marks WHERE outcome <> ''"
			p.awaitOn(p.b, decided, outcomes[c[2]])
			p.awaitOn(p.a, decided, outcomes[c[3]])
			harness.Contains(t, p.hub.Log(), "conflicts were overwritten", "conflicts were ignored")
		})
	}
}

func TestStopBlocksBothWaysUntilItIsDecided(t *testing.T) {
	p := newPair(t, "postgres", "mariadb")
	p.fill(3)
	p.serve("true", "{conflicts: stop}")
	p.awaitTable("t")
	p.awaitTable("fences")
	p.fence()
	p.hub.Kill()
	for _, statement := range []string{"UPDATE t SET v = 'before' WHERE id = 0", "INSERT INTO fences VALUES (-1)", "UPDATE t SET v = 'a' WHERE id = 1", "UPDATE t SET v = 'after' WHERE id = 2"} {
		p.a.Exec(t, statement)
	}
	p.b.Exec(t, "UPDATE t SET v = 'b' WHERE id = 1")
	p.hub.Start()

	status := p.hub.Await("out", "stopped", func(s harness.Status) bool { return s.State == "blocked" && s.Lag == 2 })
	harness.Contains(t, status.Cause, `conflict in t at {"id":1}`, `changed {"id":1,"v":"0"} to {"id":1,"v":"a"}, and the target has {"id":1,"v":"b"}`)
	harness.Equal(t, "rows", spell(t, p.b, allRows)+" "+spell(t, p.b, "SELECT min(id) FROM fences"), "0:before 1:b 2:0 -1")
	p.blocked("back", `the target has {"id":1,"v":"a"}`)

	_, advice, _ := strings.Cut(status.Cause, "run at the target: ")
	advice, _, _ = strings.Cut(advice, ";")
	p.b.Exec(t, advice)
	p.a.Exec(t, strings.Replace(advice, "overwrite", "ignore", 1))
	p.await(allRows, "0:before 1:a 2:after")

	// A dead letter is replayed although later changes have passed it.
	p.b.Exec(t, "ALTER TABLE t ADD CONSTRAINT good CHECK (v <> 'bad')")
	p.a.Exec(t, "UPDATE t SET v = 'bad' WHERE id = 0; UPDATE t SET v = 'last' WHERE id = 2")
	p.hub.Await("out", "past a dead letter", func(s harness.Status) bool { return s.Dead == 1 && s.Lag == 0 })
	p.b.Exec(t, "ALTER TABLE t DROP CONSTRAINT good")
	p.hub.Sinkhub("dead", "replay", "out", "--yes").Exits(0)
	p.await(allRows, "0:bad 1:a 2:last")
	p.expectQuiet()
}

func TestSchemaChangesGoOneWay(t *testing.T) {
	p := newPair(t, "mariadb", "postgres")
	p.fill(2)
	p.serve("true", "true")
	p.awaitTable("t")
	p.awaitTable("fences")

	// The types are not the same on both sides, and neither may take the other's for a change.
	p.create(p.a, "later", "id int unsigned PRIMARY KEY, n tinyint")
	p.a.Exec(t, "INSERT INTO later VALUES (1, 1)")
	p.awaitTable("later")
	p.b.Exec(t, "INSERT INTO later VALUES (2, 2)")
	p.await("SELECT id, n FROM later ORDER BY id", "11 22")
	harness.Contains(t, spell(t, p.a, "SHOW CREATE TABLE later"), "unsigned", "tinyint")

	const defaulted = "ALTER TABLE t ADD COLUMN n int NOT NULL DEFAULT 5"
	p.a.Exec(t, defaulted)
	p.blocked("out", `the column "n" to `+p.a.Name+".t with a value for every row")
	p.b.Exec(t, "UPDATE t SET v = 'b' WHERE id = 1")
	p.b.Exec(t, defaulted)
	p.b.Exec(t, "INSERT INTO t (id, v) VALUES (2, 'b')")
	p.await("SELECT id, v, n FROM t ORDER BY id", "005 1b5 2b5")

	p.b.Exec(t, "ALTER TABLE t ADD COLUMN own int")
	p.b.Exec(t, "UPDATE t SET own = 7 WHERE id = 0")
	p.blocked("back", `the target has no column "own"`)
	p.a.Exec(t, "ALTER TABLE t ADD COLUMN own int")
	p.await("SELECT own FROM t WHERE id = 0", "7")

	// The other side's rows still have a dropped column, until it goes there too.
	p.a.Exec(t, "ALTER TABLE t DROP COLUMN own")
	p.b.Exec(t, "UPDATE t SET v = 'c' WHERE id = 0")
	p.blocked("back", `the target has no column "own"`)
	p.b.Exec(t, "ALTER TABLE t DROP COLUMN own")
	p.await("SELECT v FROM t WHERE id = 0", "c")

	p.a.Exec(t, "TRUNCATE later")
	p.await("SELECT count(*) FROM later", "0")
	p.expectQuiet()
	harness.Equal(t, "the last change to later on b", slices.ContainsFunc(p.records("back"), func(r record) bool { return r.Op == "delete" }), false)
}

// Each side spells these values its own way, and neither may take that for another row.
func TestNoTypeMakesAConflict(t *testing.T) {
	t.Parallel()
	mysql := [][2]string{
		{"bigint unsigned", "18446744073709551615"}, {"decimal(30,10)", "1.50"}, {"float", "0.1"}, {"double", "1e-300"}, {"tinyint(1)", "1"},
		{"char(5)", "'é'"}, {"text CHARACTER SET latin1", "'€ '"}, {"text", "''"}, {"binary(4)", "x'0061'"}, {"blob", "x'ff00'"}, {"bit(10)", "b'101'"},
		{"enum('a','b')", "'b'"}, {"set('a','b')", "'b,a'"}, {"json", `'{"b": 1.0, "a": [null]}'`}, {"date", "'2024-02-29'"}, {"time(3)", "'01:02:03.5'"},
		{"datetime(6)", "'2024-01-02 03:04:05.000010'"}, {"timestamp(3) NULL", "'2024-01-02 03:04:05.1'"}, {"year", "2024"}, {"int", "NULL"},
	}
	postgres := [][2]string{
		{"boolean", "true"}, {"numeric", "1.500"}, {"numeric(9,2)", "-0.5"}, {"real", "0.1"}, {"char(5)", "'é'"}, {"bytea", `'\xff00'`},
		{"text", "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) AS n)"}, {"uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'"},
		{"jsonb", `'{"b": 1.0, "a": [null]}'`}, {"json", `'{"b":  1, "a": "é"}'`}, {"int[]", "'{1,NULL}'"}, {"text[]", `'{"a b",c}'`}, {"interval", "'1 day 2 hours'"},
		{"inet", "'10.0.0.1/8'"}, {"time", "'01:02:03.5'"}, {"timestamptz", "'2024-01-02 03:04:05.1+02'"}, {"timestamp", "'2024-01-02 03:04:05'"},
	}
	for _, sides := range [][2]string{{"mariadb", "postgres"}, {"mysql", "mariadb"}, {"postgres", "mysql"}} {
		t.Run(sides[0]+"-"+sides[1], func(t *testing.T) {
			p, types := newPair(t, sides[0], sides[1]), mysql
			if sides[0] == "postgres" {
				types = postgres
			}
			columns, values := "id int PRIMARY KEY, n int", "1, 0"
			for i, c := range types {
				columns, values = fmt.Sprintf("%s, c%d %s", columns, i, c[0]), values+", "+c[1]
			}
			p.create(p.a, "t", columns)
			p.a.Exec(t, "INSERT INTO t VALUES ("+values+")")
			p.serve("true", "true")
			p.awaitTable("t")
			for n, db := range []*servers.Database{p.a, p.b, p.a, p.b} {
				db.Exec(t, "UPDATE t SET n = n + 1")
				p.await("SELECT n FROM t", fmt.Sprint(n+1))
			}
			p.b.Exec(t, "DELETE FROM t")
			p.await("SELECT count(*) FROM t", "0")
		})
	}
}

func TestUnsoundPairsAreBlocked(t *testing.T) {
	p := newPair(t, "postgres", "postgres")
	p.fill(1)
	p.create(p.b, "t", "id int PRIMARY KEY, v varchar(9)")
	p.serve("false", "false")
	p.blocked("out", "back writes the same tables in the other direction")
	harness.Contains(t, p.sync.Sinkhub("check", "pair").Exits(1).Stdout, "give both two_way: true")
	p.define("back", "read: changes", "{conflicts: overwrite}")
	p.blocked("back", "give both two_way: true")
	p.define("out", "read: full+changes", "{conflicts: overwrite}")
	p.blocked("out", "would swap values")
	p.define("back", "read: full+changes", "true")
	p.blocked("out", "only one of them may copy")

	// Different tables may go different ways with no setting.
	p.define("out", "read: full+changes, tables: [t]", "false")
	p.define("back", "read: changes, exclude: [t]", "false")
	p.awaitOn(p.b, allRows, "0:0")
}

func TestDefinitionsThatCannotBePaired(t *testing.T) {
	t.Parallel()
	project := harness.NewProject(t)
	const database = `type: mysql, url: "mysql://app@127.0.0.1:1/shop"`
	for _, c := range [][4]string{
		{"read: full", database, "true", "read: changes or full+changes"},
		{"read: changes", "type: sqlite, path: a.db", "true", "needs a mysql or postgres sink"},
		{"read: changes", database + ", mode: keep-first", "true", "remove the sink's mode"},
		{"read: changes, filter: id > 1", database, "true", "remove filter"},
		{"read: changes, merge_tables: true", database + ", table: t", "true", "merged tables"},
		{"read: changes", database, "{conflicts: overwrit}", `did you mean "overwrite"`},
		{"read: changes", database, "ignore", "two_way: {conflicts: ignore}"},
	} {
		file := project.Write("a.yaml", fmt.Sprintf("name: a\nsource: {%s, %s}\nsink: {%s}\ntwo_way: %s\n", database, c[0], c[1], c[2]))
		harness.Contains(t, project.Sinkhub("check", file).Exits(2).Stderr, c[3])
	}
}
