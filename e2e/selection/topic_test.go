package selection_test

import (
	"testing"

	"github.com/sinkhub/sinkhub/e2e/contract"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

type row = contract.Row

var users = contract.Canal{Database: "shop", Table: "users", Key: []string{"id"}, Types: map[string]string{
	"id": "int(11)", "name": "varchar(20)", "password": "varchar(20)", "country": "varchar(2)",
}}

func user(id, name, country string) row {
	return row{"id": id, "name": name, "password": "p", "country": country}
}

func onTopic(t *testing.T, entries string) *trial {
	tr := newTrial(t, servers.LoggedPostgreSQL)
	tr.broker = harness.Fake(t)
	tr.broker.CreateTopic(tr.name, 1)
	tr.define("type: topic, topic: "+tr.name+", format: canal-json, per_table: {"+entries+"}", "")
	return tr
}

func TestAChangeTopicsRowsCrossTheFilterAndChangeTheirRenamedKey(t *testing.T) {
	tr := onTopic(t, customers)
	tr.broker.ProduceValues(tr.name,
		users.Insert(user("1", "ann", "DE"), user("2", "bob", "FR"), user("3", "cat", "DE"), user("4", "dan", "DE"), user("5", "eve", "DE")),
		users.Update(row{"id": "1"}, user("11", "ann", "DE")),
		users.Update(row{"id": "2", "country": "FR"}, user("12", "bob", "DE")),
		users.Update(row{"id": "3", "country": "DE"}, user("13", "cat", "FR")),
		users.Delete(user("4", "dan", "DE")))
	tr.run()
	tr.expectShape("customers", "customer_id integer, full_name character varying(20), PRIMARY KEY (customer_id)")
	tr.expect("SELECT * FROM customers", "11,ann 12,bob 5,eve")
}

func TestAMisspeltColumnBlocksAChangeTopic(t *testing.T) {
	tr := onTopic(t, "users: {drop: [pasword]}")
	tr.broker.ProduceValues(tr.name, users.Insert(user("1", "ann", "DE")))
	tr.fails(`shop.users: it has no column "pasword"`)
	tr.expectTables("")
}

func TestAReplayedLetterIsSelectedTooAndYieldsToALaterExit(t *testing.T) {
	tr := onTopic(t, customers)
	tr.exec(tr.target, "CREATE TABLE customers (customer_id int PRIMARY KEY, full_name varchar(3))")
	tr.broker.ProduceValues(tr.name, users.Insert(user("1", "annabel", "DE"), user("2", "bobby", "DE")),
		users.Update(row{"country": "DE"}, user("2", "bobby", "FR")))
	hub := tr.project.Serve(tr.broker, tr.file)
	hub.AwaitCaughtUp(tr.broker, tr.name)
	harness.Equal(t, "dead letters", len(tr.broker.DeadLetters(tr.name)), 2)
	tr.exec(tr.target, "ALTER TABLE customers ALTER full_name TYPE text")
	hub.Sinkhub("dead", "replay", tr.name, "--yes").Exits(0)
	tr.expect("SELECT * FROM customers", "1,annabel")
	hub.Sinkhub("verify", tr.name).Exits(0)
}
