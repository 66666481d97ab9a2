package baselog_test

import (
	"fmt"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

func TestNoLateChangeOutlivesATruncate(t *testing.T) {
	event := func(op string, position, id int) string {
		return fmt.Sprintf(`{"op":%q,"after":{"id":%d},"source":{"connector":"mysql","db":"shop","table":"t","file":"bin.000001","pos":%d,"row":0}}`, op, id, position)
	}
	// A drop has no position, and must not sort after the changes that follow it.
	const drop = `{"databaseName":"shop","source":{},"tableChanges":[{"type":"DROP","id":"\"shop\".\"t\""}]}`
	eachEngine(t, func(t *testing.T, w *warehouse) {
		broker, project := harness.Fake(t), harness.NewProject(t)
		broker.CreateTopic("shop", 1)
		file := project.Define(harness.Definition{Name: "shop", Source: "format: debezium-json, truncates: apply", Sink: w.yaml + "table: t, key: [id]"})
		deliver := func(want []string, events ...string) {
			t.Helper()
			broker.ProduceValues("shop", events...)
			project.Run(broker, file)
			harness.Equal(t, "the view", w.must("SELECT id FROM t"), want)
			project.Sinkhub("merge", "shop", file, "--brokers", broker.Addr).Exits(0)
			harness.Equal(t, "the view after a merge", w.must("SELECT id FROM t"), want)
		}
		deliver([]string{"1", "2"}, event("c", 10, 1), event("c", 20, 2))
		deliver([]string{"2"}, event("c", 30, 3), event("t", 40, 0), event("c", 50, 2), event("c", 10, 1))
		deliver([]string{"4"}, event("c", 30, 3), drop, event("c", 60, 4))
	})
}
