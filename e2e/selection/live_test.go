package selection_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

const live = ", read: full+changes, "

// eachWay follows each kind of log into the other kind of server.
func eachWay(t *testing.T, test func(tr *trial, source *servers.Database)) {
	t.Parallel()
	t.Run("mariadb", func(t *testing.T) { test(newTrial(t, servers.LoggedPostgreSQL), servers.LoggedMariaDB(t)) })
	t.Run("postgres", func(t *testing.T) { test(newTrial(t, servers.LoggedMariaDB), servers.LoggedPostgreSQL(t)) })
}

func TestALiveSourceFollowsEachTableInItsOwnWay(t *testing.T) {
	eachWay(t, func(tr *trial, source *servers.Database) {
		tr.exec(source, shop...)
		tr.exec(source, "CREATE TABLE tmp_1 (v int)", "CREATE TABLE unlisted (v int)", "CREATE VIEW named AS SELECT id, name FROM users")
		tr.define(at(source)+live+"tables: [users, named, '*_*'], exclude: [tmp_*], per_table: {named: {columns: [name]}, "+customers+", "+orders+"}", "")
		tr.sinkhub("check").Exits(0)
		tr.run()
		tr.expectTables("customers keys_kept named orders")
		tr.expectShop()

		tr.exec(source, "UPDATE users SET id = 11, name = 'amy' WHERE id = 1", "UPDATE users SET id = 12, country = 'DE' WHERE id = 2",
			"UPDATE users SET id = 13, country = 'FR' WHERE id = 3", "INSERT INTO users VALUES (4, 'dan', 'p', 'FR', 4), (5, 'eve', 'p', 'DE', 5), (6, 'fay', 'p', 'DE', 6)",
			"UPDATE users SET country = 'DE' WHERE id = 4", "UPDATE users SET country = NULL WHERE id = 5", "DELETE FROM users WHERE id = 6",
			"INSERT INTO tmp_1 VALUES (1)", "INSERT INTO unlisted VALUES (1)",
			"UPDATE orders_1 SET id = 2", "INSERT INTO orders_2 VALUES (2, 'c')", "DELETE FROM orders_2 WHERE id = 1",
			"CREATE TABLE orders_3 (id int PRIMARY KEY, v varchar(20))", "INSERT INTO orders_3 VALUES (2, 'd')")
		tr.run()
		tr.expectTables("customers keys_kept named orders")
		tr.expect("SELECT * FROM customers", "11,amy,1.50 12,bob,2.00 4,dan,4.00")
		tr.expect("SELECT * FROM orders", "2,a,orders_1 2,c,orders_2 2,d,orders_3")
		tr.expect("SELECT name FROM named", "ann bob cat")
		if tr.differs("SELECT id FROM named", "1 2 3") == nil {
			tr.Error("the view's id was delivered")
		}
	})
}

func TestSchemaChangesGoByTheDeliveredNames(t *testing.T) {
	tr, source := newTrial(t, servers.LoggedPostgreSQL), servers.LoggedMariaDB(t)
	tr.exec(source, shop...)
	tr.define(at(source)+live+perTable, "")
	tr.run()
	tr.exec(source, "ALTER TABLE users MODIFY name varchar(40), DROP password, ADD age int", "UPDATE users SET name = repeat('n', 30), age = 9 WHERE id = 1",
		"ALTER TABLE orders_1 ADD note text", "UPDATE orders_1 SET note = 'n'", "UPDATE orders_2 SET v = 'c'", "ALTER TABLE orders_2 ADD note text")
	tr.run()
	tr.expectShape("customers", "customer_id integer, full_name character varying(40), credit numeric(8,2), age integer, PRIMARY KEY (customer_id)")
	tr.expect("SELECT customer_id, length(full_name), age FROM customers", "1,30,9 3,3,"+harness.Null)
	tr.expect("SELECT v, note FROM orders", "a,n c,"+harness.Null)

	tr.exec(source, "ALTER TABLE users DROP country", "UPDATE users SET age = 10")
	tr.fails(`dropped the column "country"`)
	tr.expect("SELECT customer_id FROM customers", "1 3")
}

func TestTruncatingOneShardLeavesTheOthers(t *testing.T) {
	tr, source := newTrial(t, servers.LoggedPostgreSQL), servers.LoggedMariaDB(t)
	tr.exec(source, shop...)
	tr.define(at(source)+live+"truncates: apply, "+perTable, "")
	tr.run()
	tr.exec(source, "TRUNCATE orders_1")
	tr.fails("other tables' rows")
	tr.expectShop()
}

func TestARowEntersTheFilterWithAValueThatTheLogLeavesOut(t *testing.T) {
	tr, source := newTrial(t, servers.LoggedMariaDB), servers.LoggedPostgreSQL(t)
	tr.exec(source, "CREATE TABLE posts (id int PRIMARY KEY, shown boolean, body text)", "ALTER TABLE posts ALTER body SET STORAGE EXTERNAL",
		"INSERT INTO posts VALUES (1, false, repeat('a', 9000)), (2, false, repeat('b', 9001))")
	tr.define(at(source)+live+"per_table: {posts: {filter: shown, drop: [shown]}}", "")
	tr.run()
	tr.exec(source, "UPDATE posts SET shown = true, id = id * id")
	tr.run()
	tr.expect("SELECT id, length(body) FROM posts", "1,9000 4,9001")
}

func TestANewFilterOrColumnCopiesThatTableAgain(t *testing.T) {
	eachWay(t, func(tr *trial, source *servers.Database) {
		tr.exec(source, shop...)
		choose := func(entry string) { tr.define(at(source)+live+"per_table: {users: {"+entry+"}}", "") }
		choose(`columns: [id, name], filter: 'country == "DE"'`)
		tr.run()
		tr.exec(tr.target, "INSERT INTO users VALUES (99, 'ours')", "UPDATE keys_kept SET password = 'untouched'")
		tr.exec(source, "UPDATE users SET id = 13 WHERE id = 3")

		choose(`columns: [id, name], filter: 'country == "FR"'`)
		harness.Contains(tr, tr.sinkhub("run").Exits(0).Stderr, "has changed a table's target, columns or filter", "users")
		tr.expect("SELECT * FROM users", "2,bob 99,ours")
		choose(`columns: [id, name, credit]`)
		tr.run()
		tr.expect("SELECT id, name, credit FROM users", "1,ann,1.50 13,cat,3.00 2,bob,2.00 99,ours,"+harness.Null)

		tr.exec(tr.target, "UPDATE users SET name = 'untouched' WHERE id = 1")
		choose(`columns: [credit, name, id]`)
		tr.run()
		tr.expect("SELECT name FROM users WHERE id = 1", "untouched")
		tr.expect("SELECT password FROM keys_kept", "untouched")

		choose(`as: people, columns: [id]`)
		tr.run()
		tr.expect("SELECT * FROM people", "1 13 2")
	})
}

func TestALiveSourcesMistakeIsNamedBeforeAnythingIsWritten(t *testing.T) {
	tr, source := newTrial(t, servers.LoggedPostgreSQL), servers.LoggedMariaDB(t)
	tr.exec(source, shop...)
	for entry, want := range map[string]string{"user: {drop: [password]}": "matches no table", "users: {drop: [pasword]}": `no column "pasword"`} {
		tr.define(at(source)+", read: changes, per_table: {"+entry+"}", "")
		tr.fails(want)
	}
	tr.expectTables("")
}

// moveBetween has a row move between two shards with its delete last, and back with its delete first.
func (tr *trial) moveBetween(shards [2]*servers.Database, tables, names [2]string) {
	for i, db := range shards {
		tr.exec(db, "CREATE TABLE "+tables[i]+" (id int PRIMARY KEY, v varchar(20))", fmt.Sprintf("INSERT INTO %s VALUES (1, 'own%d')", tables[i], i))
	}
	tr.exec(shards[0], "INSERT INTO "+tables[0]+" VALUES (7, 'moves')")
	tr.project.Serve(nil, tr.file)
	await := func(want string) {
		tr.Helper()
		tr.await("SELECT id, v, _shard FROM orders WHERE id = 7", strings.NewReplacer("A", names[0], "B", names[1]).Replace(want))
	}
	await("7,moves,A")
	tr.exec(shards[1], "INSERT INTO "+tables[1]+" VALUES (7, 'x')")
	await("7,moves,A 7,x,B")
	tr.exec(shards[0], "DELETE FROM "+tables[0]+" WHERE id = 7")
	await("7,x,B")
	tr.exec(shards[1], "DELETE FROM "+tables[1]+" WHERE id = 7")
	await("")
	tr.exec(shards[0], "INSERT INTO "+tables[0]+" VALUES (7, 'back')")
	await("7,back,A")
	tr.expect("SELECT id, v FROM orders", "1,own0 1,own1 7,back")
}

func TestShardsInOneDatabase(t *testing.T) {
	eachWay(t, func(tr *trial, source *servers.Database) {
		tr.define(at(source)+live+"tables: [orders_*], merge_tables: true", "table: orders, create: true")
		prefix := source.Name + map[string]string{"mysql": ".", "postgres": ".public."}[source.Server.Scheme]
		tr.moveBetween([2]*servers.Database{source, source}, [2]string{"orders_1", "orders_2"}, [2]string{prefix + "orders_1", prefix + "orders_2"})
	})
}

func TestShardedDatabasesOnOneServer(t *testing.T) {
	tr, source := newTrial(t, servers.LoggedPostgreSQL), servers.LoggedMariaDB(t)
	tr.exec(source, "CREATE DATABASE shop_1", "CREATE DATABASE shop_2")
	tr.define(at(source)+live+"tables: [shop_*.orders], merge_tables: true", "")
	tables := [2]string{"shop_1.orders", "shop_2.orders"}
	tr.moveBetween([2]*servers.Database{source, source}, tables, tables)
	tr.exec(source, "CREATE DATABASE shop_3", "CREATE TABLE shop_3.orders LIKE shop_1.orders", "INSERT INTO shop_3.orders VALUES (1, 'new')")
	tr.await("SELECT v FROM orders WHERE id = 1", "new own0 own1")
}

func TestShardsWithALogEach(t *testing.T) {
	t.Parallel()
	shards := func(tr *trial, a, b *servers.Database, value string) {
		tr.define(fmt.Sprintf("type: %s, shards: [{name: east, url: %q}, {name: west, url: %q}]", a.Server.Scheme, a.URL, b.URL)+live+value, "")
	}
	t.Run("two servers with the same names", func(t *testing.T) {
		tr, east := newTrial(t, servers.LoggedPostgreSQL), servers.LoggedMariaDB(t)
		other := servers.StartMariaDB(t, servers.BinlogOptions...)
		west := other.NewDatabase(t)
		tr.exec(west, "CREATE DATABASE IF NOT EXISTS "+east.Name)
		west.URL = strings.Replace(west.URL, "/"+west.Name, "/"+east.Name, 1)
		shards(tr, east, west, "")
		table := east.Name + ".orders"
		tr.moveBetween([2]*servers.Database{east, west}, [2]string{table, table}, [2]string{"east." + table, "west." + table})
	})
	t.Run("two PostgreSQL databases", func(t *testing.T) {
		tr, east, west := newTrial(t, servers.LoggedMariaDB), servers.LoggedPostgreSQL(t), servers.LoggedPostgreSQL(t)
		shards(tr, east, west, `per_table: {orders: {shard_key: {column: _shard, value: "{server}"}}}`)
		tr.moveBetween([2]*servers.Database{east, west}, [2]string{"orders", "orders"}, [2]string{"east", "west"})
	})
}

func TestATargetWithoutTheShardKeyIsRefusedUnlessTheDefinitionDeclinesOne(t *testing.T) {
	tr, source := newTrial(t, servers.LoggedPostgreSQL), servers.LoggedMariaDB(t)
	tr.exec(source, shop...)
	tr.exec(source, "UPDATE orders_2 SET id = 2")
	tr.exec(tr.target, "CREATE TABLE orders (id int PRIMARY KEY, v text)")
	merged := at(source) + live + "tables: [orders_*], merge_tables: true"
	tr.define(merged, "table: orders")
	tr.fails(`the key of orders lacks "_shard"`, "shard_key: none")
	tr.expect("SELECT * FROM orders", "")
	tr.define(merged+", per_table: {orders_*: {shard_key: none}}", "table: orders")
	tr.run()
	tr.expect("SELECT * FROM orders", "1,a 2,b")
}
