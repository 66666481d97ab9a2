package selection_test

import (
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestAJobCopiesAndVerifiesEachTableInItsOwnWay(t *testing.T) {
	tr, source := newTrial(t, servers.LoggedPostgreSQL), servers.LoggedMariaDB(t)
	tr.exec(source, shop...)
	tr.define(at(source)+", "+perTable, "")
	preview := tr.sinkhub("check").Exits(0).Output()
	harness.Contains(t, preview, "customers", "customer_id", "shard")
	tr.run()
	tr.expectTables("customers keys_kept orders")
	tr.expectShape("customers", "customer_id integer, full_name character varying(20), credit numeric(8,2), PRIMARY KEY (customer_id)")
	tr.expectShape("orders", "id integer, v character varying(20), shard character varying(255), PRIMARY KEY (id, shard)")
	tr.expectShop()

	hub := tr.project.Serve(nil, tr.file)
	hub.Await(tr.name, "a finished run", func(s harness.Status) bool { return hub.Sinkhub("verify", tr.name).State.ExitCode() == 0 })
	tr.exec(source, "UPDATE users SET password = 'new', name = IF(id = 2, 'new', name)")
	hub.Sinkhub("verify", tr.name).Exits(0)
	tr.exec(source, "UPDATE orders_2 SET v = 'new'")
	harness.Contains(t, hub.Sinkhub("verify", tr.name).Exits(1).Output(), "orders_2")
}

func TestAMistakeIsNamedBeforeAnythingIsWritten(t *testing.T) {
	tr, source := newTrial(t, servers.LoggedPostgreSQL), servers.LoggedMariaDB(t)
	tr.exec(source, shop...)
	for entries, want := range map[string]string{
		"user: {drop: [password]}":       `"user", which matches no table`,
		"users: {drop: [pasword]}":       `no column "pasword"`,
		"users: {columns: [name]}":       `"id" is in its key`,
		"users: {rename: {name: id}}":    `"name" is renamed to "id"`,
		"users: {as: keys_kept}":         "would both go to keys_kept",
		"users: {filter: 'land == 1'}":   `no column "land", which is under filter`,
		orders + ", users: {as: orders}": "need the same shard_key",
		`orders_*: {as: orders, shard_key: {column: shard, value: "{database}"}}`: "a value that tells them apart",
	} {
		tr.define(at(source)+", per_table: {"+entries+"}", "")
		harness.Contains(t, tr.sinkhub("check").Exits(1).Output(), want)
		tr.fails(want)
	}
	for entries, want := range map[string]string{
		"users: {rename: {name: a, country: A}}":    "are both renamed to",
		"users: {columns: [id], drop: [name]}":      "columns or drop, not both",
		"users: {as: ods.users}":                    "takes a plain name",
		"users: {as: people}":                       "has no {table}",
		"'users[': {drop: [name]}":                  "is not a pattern",
		"users: {shard_key: {column: s, value: x}}": "must be made of",
	} {
		tr.define(at(source)+", per_table: {"+entries+"}", "table: one")
		harness.Contains(t, tr.sinkhub("run").Exits(2).Output(), "c.yaml:2", want)
	}
	tr.expectTables("")
}
