// Package cutover_test does what an operator does with a live connector, through the built binary.
package cutover_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/hub"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	orders = "SELECT id, item FROM orders ORDER BY id"
	users  = "SELECT id, name FROM users ORDER BY id"
)

// shop is a live connector with two small tables.
type shop struct {
	*harness.Sync
	t   *testing.T
	hub *harness.Hub
}

// newShop reads PostgreSQL, whose slots are what an operator must look after.
func newShop(t *testing.T) *shop {
	t.Parallel()
	s := &shop{Sync: harness.NewSync(t, servers.LoggedPostgreSQL(t), servers.LoggedPostgreSQL(t)), t: t}
	s.source("CREATE TABLE orders (id int PRIMARY KEY, item varchar(20))", "INSERT INTO orders VALUES (1, 'tea'), (2, 'rice')",
		"CREATE TABLE users (id int PRIMARY KEY, name varchar(20))", "INSERT INTO users VALUES (1, 'ada')")
	return s
}

func (s *shop) source(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		s.From.Exec(s.t, statement)
	}
}

func (s *shop) serve() *shop {
	s.t.Helper()
	s.hub = s.Serve(nil)
	s.hub.Sinkhub("apply", s.Define()).Exits(0)
	s.awaitIdle()
	return s
}

func (s *shop) awaitIdle() {
	s.t.Helper()
	s.hub.Await("shop", "idle", func(status harness.Status) bool { return status.State == "idle" })
	s.AwaitEqual(orders)
}

func (s *shop) status() (status hub.Status) {
	s.t.Helper()
	_, body := s.hub.Get("/api/v1/connectors/shop", s.hub.Token())
	harness.Must(s.t, json.Unmarshal([]byte(body), &status))
	return status
}

func (s *shop) await(what string, wanted func(hub.Status) bool) (status hub.Status) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		if status = s.status(); !wanted(status) {
			text, _ := json.Marshal(status)
			return fmt.Errorf("not %s: %s", what, text)
		}
		return nil
	})
	return status
}

// made counts the slots and publications in a database.
func made(t *testing.T, db *servers.Database) string {
	t.Helper()
	return harness.Rows(t, db.DB, "SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()) + (SELECT count(*) FROM pg_publication)")[0][0]
}
