package campaign

import (
	"flag"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

var (
	seed       = flag.Uint64("seed", 1, "decides the workloads, and the faults' kinds, order, victims and lengths")
	faultCount = flag.Int("faults", 0, "how many faults must strike, shared among the brokers, which then run one after the other (default: a brief run)")
	brokerList = flag.String("brokers", "embedded,kfake", "the brokers to run on")
	sinkList   = flag.String("sinks", "", "the sinks and live sources to run, with commas between (default: all)")
	kindList   = flag.String("kinds", "", "the kinds of fault, with commas between (default: all)")
	allDeletes = flag.Bool("all-deletes", false, "also delete from the targets in which a late write can bring a deleted row back")
	keepLogs   = flag.Bool("keep", false, "keep the logs of a run that passes")
)

func TestMain(m *testing.M) {
	// The driver reports each idle connection that a restart of its server has closed.
	if err := mysql.SetLogger(&mysql.NopLogger{}); err != nil {
		panic(err)
	}
	harness.Main(m)
}

func list(names string) []string {
	return strings.FieldsFunc(names, func(r rune) bool { return r == ',' })
}

func fromFlags(broker string) setting {
	return setting{seed: *seed, broker: broker, sinks: list(*sinkList), kinds: list(*kindList)}
}

func TestCampaign(t *testing.T) {
	t.Parallel()
	brokers := list(*brokerList)
	for i, broker := range brokers {
		t.Run(broker, func(t *testing.T) {
			s := fromFlags(broker)
			if *faultCount > 0 {
				c := start(t, s)
				defer c.conclude()
				c.inject((*faultCount + i) / len(brokers))
				return
			}
			// A brief run shares the sinks out between the brokers, and draws each kind of fault once.
			t.Parallel()
			for at := i; *sinkList == "" && at < len(sinks); at += len(brokers) {
				s.sinks = append(s.sinks, sinks[at].name)
			}
			if *sinkList == "" {
				s.sinks = append(s.sinks, liveSources[i].name)
			}
			c := start(t, s)
			defer c.conclude()
			c.underLoad(func() { c.round(len(faults), meanGap/2) })
		})
	}
}
