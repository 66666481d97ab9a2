package campaign

import (
	"testing"

	"github.com/sinkhub/sinkhub/e2e/campaign/history"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

func TestTheCheckerReportsABrokenHub(t *testing.T) {
	t.Parallel()
	for _, m := range []struct {
		name, sink, fault string
		harm              history.Harm
		edits             []harness.Edit
	}{
		{"commit-first", "postgres", "node-kill", history.Lost, []harness.Edit{
			{File: "hub/pump.go", Old: "p.progress.wait(int(next.count))", New: "p.progress.wait(int(next.count)); _ = p.feed.commit(p.writes, true)"},
		}},
		{"no-fence", "postgres", "late-write-frozen", history.Stale, []harness.Edit{
			{File: "hub/fence.go", Old: "Ask: ask", New: "Ask: nil"},
			{File: "hub/pump.go", Old: "if from.lost() {", New: "if false {"},
			{File: "hub/fence.go", Old: "if !fences {", New: "if fences = false; !fences {"},
		}},
		{"resume-at-end", "live-postgres", "source-down", history.Lost, []harness.Edit{
			{File: "hub/capture.go", Old: "from := s.Logs[log.Name()]", New: "from := s.Logs[log.Name()]; if s.Next > 9 { from.From, _ = log.End(ctx) }"},
		}},
	} {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			c := start(t, setting{
				seed: *seed, broker: "kfake", sinks: []string{m.sink}, kinds: []string{m.fault}, binary: harness.Mutant(t, m.name, m.edits...),
			})
			// A held commit keeps its row locks, behind which even a hub that does not fence must wait.
			c.lanes[0].commit = c.lanes[0].write
			// Not every fault meets a write at the moment that does harm.
			const mostFaults = 15
			for range mostFaults {
				if c.underLoad(func() { c.round(1, meanGap) }); c.lanes[0].count(m.harm) > 0 {
					t.Logf("\n%s\n%s", c.report(), c.findings()[0])
					return
				}
			}
			t.Fatalf("no row is reported as %s:\n%s", m.harm, c.report())
		})
	}
}
