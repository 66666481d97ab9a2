package campaign

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sinkhub/sinkhub/e2e/campaign/history"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

// table aligns the tab-separated lines that fill writes.
func table(fill func(line func(format string, args ...any))) string {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fill(func(format string, args ...any) { fmt.Fprintf(aligned, format+"\n", args...) })
	aligned.Flush()
	return text.String()
}

func (c *campaign) report() string {
	return table(func(line func(string, ...any)) {
		line("%s, seed %d: %d faults and %d checks in %s\n", c.broker, c.seed, c.struck(), c.checks, time.Since(c.began).Round(time.Second))
		line("FAULT\tSTRUCK\tMISSED")
		for _, f := range faults {
			if t := c.tallies[f.name]; t != nil {
				line("%s\t%d\t%d", f.name, t.struck, t.missed)
			}
		}
		line("\nSINK\tACKNOWLEDGED\tUNKNOWN\tEXCUSED\tLATE WRITES\tLOST\tSTALE\tINVENTED\tREPEATED")
		for _, l := range c.lanes {
			if isLive(l) {
				continue
			}
			outcomes, repeated := map[history.Outcome]int{}, fmt.Sprint(l.repeated)
			for _, w := range l.history.Writes() {
				outcomes[w.Outcome]++
			}
			if l.keyed {
				repeated = "-"
			}
			line("%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s", l.name, outcomes[history.Acknowledged]+outcomes[history.Excused], outcomes[history.Unknown],
				outcomes[history.Excused], l.overtaken, l.count(history.Lost), l.count(history.Stale), l.count(history.Invented), repeated)
		}
		line("\nSOURCE\tCHANGES\tCOPIES\tVOID RECORDS\tLATE WRITES\tLOST\tSTALE\tINVENTED\tDOUBLED\tREORDERED")
		for _, l := range c.lanes {
			if isLive(l) {
				line("%s\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d\t%d", l.name, l.live.changes, l.live.copies, l.live.void, l.overtaken,
					l.count(history.Lost), l.count(history.Stale), l.count(history.Invented), l.count(history.Doubled), l.count(history.Reordered))
			}
		}
	})
}

// conclude prints the report, and fails on any finding.
func (c *campaign) conclude() {
	c.Logf("\n%s", c.report())
	if all := c.findings(); len(all) > 0 {
		harness.Must(c, os.WriteFile(filepath.Join(c.logs, "findings.log"), []byte(strings.Join(all, "\n")+"\n"), 0o600))
		c.Errorf("%d rows are damaged; %s has them all:\n%s", len(all), c.logs, strings.Join(all[:min(len(all), 10)], "\n"))
	}
}
