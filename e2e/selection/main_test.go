// Package selection_test chooses tables, columns and rows through the binary, on real servers.
package selection_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

// trial is one connector and its target.
type trial struct {
	*testing.T
	project *harness.Project
	target  *servers.Database
	// name is the connector's, and differs from trial to trial as their servers are shared.
	name, file string
	// broker is nil for the one inside.
	broker *harness.Broker
}

func newTrial(t *testing.T, target func(servers.T) *servers.Database) *trial {
	t.Parallel()
	db := target(t)
	return &trial{T: t, project: harness.NewProject(t), target: db, name: db.Server.Scheme + db.Name}
}

func at(db *servers.Database) string {
	return fmt.Sprintf("type: %s, url: %q", db.Server.Scheme, db.URL)
}

// define takes the insides of YAML flow mappings.
func (tr *trial) define(source, sink string) {
	tr.file = tr.project.Write("c.yaml", fmt.Sprintf("name: %s\nsource: {%s}\nsink: {%s, %s}\nbatch: {interval: 50ms}\n", tr.name, source, at(tr.target), sink))
}

func (tr *trial) exec(db *servers.Database, statements ...string) {
	tr.Helper()
	for _, statement := range statements {
		db.Exec(tr, statement)
	}
}

func (tr *trial) sinkhub(args ...string) harness.Result {
	tr.Helper()
	if args = append(args, tr.file); tr.broker != nil {
		args = append(args, "--brokers", tr.broker.Addr)
	}
	return tr.project.Sinkhub(args...)
}

func (tr *trial) run() {
	tr.Helper()
	tr.sinkhub("run").Exits(0)
}

// fails expects a run to give up with these words.
func (tr *trial) fails(words ...string) {
	tr.Helper()
	harness.Contains(tr, tr.sinkhub("run", "--give-up-after", "1ms").Exits(1).Output(), words...)
}

// differs compares a query's sorted rows, spelled as "1,a 2,b".
func (tr *trial) differs(query, want string) error {
	_, table, err := harness.Query(tr.target.DB, query)
	if err != nil {
		return err
	}
	var rows []string
	for _, cells := range table {
		rows = append(rows, strings.Join(cells, ","))
	}
	slices.Sort(rows)
	return harness.Differ(query, strings.Join(rows, " "), want)
}

func (tr *trial) expect(query, want string) {
	tr.Helper()
	harness.Must(tr, tr.differs(query, want))
}

func (tr *trial) await(query, want string) {
	tr.Helper()
	harness.Eventually(tr, func() error { return tr.differs(query, want) })
}

func (tr *trial) expectTables(want string) {
	tr.Helper()
	tr.expect("SELECT table_name FROM information_schema.tables WHERE table_schema IN ('public', '"+tr.target.Name+"')", want)
}

// expectShape compares a PostgreSQL table's columns and key.
func (tr *trial) expectShape(table, want string) {
	tr.Helper()
	tr.expect(fmt.Sprintf(`SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum) || ', ' ||
		(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = '%[1]s'::regclass AND contype = 'p')
		FROM pg_attribute WHERE attrelid = '%[1]s'::regclass AND attnum > 0 AND NOT attisdropped`, table), want)
}

// shop has a table to rename, one to leave as it is, and two shards whose ids collide.
var shop = []string{
	"CREATE TABLE users (id int PRIMARY KEY, name varchar(20), password varchar(20), country varchar(2), credit decimal(8,2))",
	"INSERT INTO users VALUES (1, 'ann', 'p', 'DE', 1.5), (2, 'bob', 'p', 'FR', 2), (3, 'cat', 'p', 'DE', 3)",
	"CREATE TABLE keys_kept (id int PRIMARY KEY, password varchar(20))",
	"INSERT INTO keys_kept VALUES (1, 'kept')",
	"CREATE TABLE orders_1 (id int PRIMARY KEY, v varchar(20))",
	"CREATE TABLE orders_2 (id int PRIMARY KEY, v varchar(20))",
	"INSERT INTO orders_1 VALUES (1, 'a')",
	"INSERT INTO orders_2 VALUES (1, 'b')",
}

const (
	customers = `users: {as: customers, drop: [password, country], rename: {id: customer_id, name: full_name}, filter: 'country == "DE"'}`
	orders    = `orders_*: {as: orders, shard_key: {column: shard, value: "{table}"}}`
	perTable  = "per_table: {" + customers + ", " + orders + "}"
)

func (tr *trial) expectShop() {
	tr.Helper()
	tr.expect("SELECT * FROM customers", "1,ann,1.50 3,cat,3.00")
	tr.expect("SELECT * FROM keys_kept", "1,kept")
	tr.expect("SELECT * FROM orders", "1,a,orders_1 1,b,orders_2")
}
