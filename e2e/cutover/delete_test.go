package cutover_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/hub"
)

func TestDeleteLeavesNothingAndTheNameStartsAfresh(t *testing.T) {
	s := newShop(t).serve()
	harness.Equal(t, "slots and publications", made(t, s.From), "2")
	s.Source = "read: full"
	harness.Contains(t, s.hub.Sinkhub("apply", s.Define()).Exits(2).Stderr, "sinkhub delete shop")

	harness.Contains(t, s.hub.Sinkhub("delete", "shop").Exits(0).Stdout, "the slot sinkhub_shop_")
	harness.Equal(t, "slots and publications", made(t, s.From), "0")
	if listed := s.hub.Sinkhub("topic", "list").Exits(0).Stdout + s.hub.Sinkhub("status").Exits(0).Stdout; strings.Contains(listed, "shop.changes") {
		t.Errorf("the topic or the progress is left:\n%s", listed)
	}
	s.source("INSERT INTO orders VALUES (3, 'salt')")
	s.Source = "read: full+changes"
	s.hub.Sinkhub("apply", s.Define()).Exits(0)
	s.awaitIdle()
	s.source("DELETE FROM orders WHERE id = 1")
	s.AwaitEqual(orders)
}

// through has the connector reach its source by a proxy.
func (s *shop) through() *harness.Proxy {
	proxy, via := harness.NewProxy(s.t, s.From.Server.Addr), *s.From
	via.URL = via.URLVia(proxy.Addr)
	s.From = &via
	return proxy
}

func TestDeleteWithTheSourceDownGivesTheStatements(t *testing.T) {
	s := newShop(t)
	proxy := s.through()
	s.serve()
	proxy.Down()
	harness.Contains(t, s.hub.Sinkhub("delete", "shop").Exits(1).Stderr, "not deleted", "SELECT pg_drop_replication_slot('sinkhub_shop_", "--force")
	harness.Contains(t, s.status().Cause, "deletion is not finished")
	_, statements, _ := strings.Cut(s.hub.Sinkhub("delete", "shop", "--force").Exits(0).Stderr, "run there: ")
	harness.Eventually(t, func() error { _, err := s.From.DB.Exec(statements); return err })
	harness.Equal(t, "slots and publications", made(t, s.From), "0")
}

func TestRunTellsOfItsSlotAndDeleteTakesAPath(t *testing.T) {
	s := newShop(t)
	file := s.Define()
	harness.Contains(t, s.Sinkhub("run", file).Exits(0).Stderr, "keeps its log for the slot sinkhub_shop_", "sinkhub delete shop")
	s.Source = "read: full"
	harness.Contains(t, s.Sinkhub("run", s.Define()).Exits(1).Stderr, "sinkhub delete shop")
	harness.Contains(t, s.Sinkhub("delete", "shop").Exits(1).Stderr, "give the path", "pg_drop_replication_slot")
	s.Source = "read: full+changes"
	s.Sinkhub("delete", "shop", s.Define()).Exits(0)
	harness.Equal(t, "slots and publications", made(t, s.From), "0")
}

func TestASlotAtAFormerSourceIsNamed(t *testing.T) {
	s := newShop(t).serve()
	former := s.From
	s.From = servers.LoggedPostgreSQL(t)
	s.source("CREATE TABLE orders (id int PRIMARY KEY, item varchar(20))", "INSERT INTO orders VALUES (7, 'oil')")
	harness.Contains(t, s.hub.Sinkhub("apply", s.Define()).Exits(0).Stdout, "another address")
	harness.Contains(t, s.hub.AwaitBlocked("shop").Cause, "sinkhub recopy shop")
	s.hub.Sinkhub("recopy", "shop", "--yes").Exits(0)
	s.awaitIdle()
	harness.Contains(t, s.hub.Sinkhub("delete", "shop").Exits(0).Stderr, former.Name+" keeps its log", "pg_drop_replication_slot")
	harness.Equal(t, "slots and publications", made(t, s.From), "0")
}

func TestTheTopicIsItsUsersAlone(t *testing.T) {
	s := newShop(t)
	s.hub = s.Serve(nil)
	user := func(name string) func(...string) harness.Result {
		var account hub.Account
		harness.Must(t, json.Unmarshal([]byte(s.hub.Sinkhub("user", "add", name, "--json").Exits(0).Stdout), &account))
		p := *s.Project
		p.Env = append(slices.Clip(p.Env), "SINKHUB_TOKEN="+account.Token)
		return func(args ...string) harness.Result { return p.Sinkhub(append(args, "--hub", s.hub.URL)...) }
	}
	ada, bob, file, line := user("ada"), user("bob"), s.Define(), s.Write("line.json", "{}\n")

	bob("topic", "create", "shop.changes").Exits(0)
	harness.Contains(t, ada("apply", file).Exits(1).Stderr, "in other use")
	harness.Contains(t, s.hub.Sinkhub("apply", file).Exits(1).Stderr, "in other use")
	bob("topic", "delete", "shop.changes", "--yes").Exits(0)

	ada("apply", file).Exits(0)
	s.awaitIdle()
	harness.Contains(t, ada("tail", "shop.changes").Exits(0).Stdout, `"op":"begin"`)
	reader := s.Write("reader.yaml", "name: reader\nsource: {type: topic, topic: shop.changes}\nsink: {type: discard}\n")
	for _, refused := range [][]string{
		{"tail", "shop.changes"}, {"produce", "shop.changes", line}, {"topic", "delete", "shop.changes", "--yes"},
		{"apply", file}, {"apply", reader}, {"recopy", "shop", "--yes"}, {"delete", "shop"},
	} {
		bob(refused...).Exits(1)
	}
	harness.Contains(t, s.hub.Sinkhub("produce", "shop.changes", line).Exits(1).Stderr, "nothing else may write it")
	ada("recopy", "shop", "--yes").Exits(0)
	ada("delete", "shop").Exits(0)
	harness.Equal(t, "slots and publications", made(t, s.From), "0")
}
