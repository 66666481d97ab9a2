package campaign

import (
	"flag"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

var (
	soak     = flag.Bool("soak", false, "run TestSoak")
	soakTime = flag.Duration("soak-time", 30*time.Minute, "how long the soak is measured, on each broker at once")
)

// churn has faults that open and close connections and sessions, and leave every process running.
var churn = []string{
	"rebalance-storm", "target-cut-before", "target-cut-after", "target-down", "target-throttle", "database-restart",
	"broker-cut-before", "broker-cut-after", "leader-move", "coordinator-move",
}

// gauge is a figure that must stay flat: the last third's may pass the first's by a tenth, and by slack.
type gauge struct {
	name, metric string
	unit, slack  float64
}

var gauges = []gauge{
	{"resident MB", "process_resident_memory_bytes", 1 << 20, 4},
	{"live heap MB", "go_gc_heap_live_bytes", 1 << 20, 2},
	{"goroutines", "go_goroutines", 1, 5},
	{"open files", "process_open_fds", 1, 5},
}

func (g gauge) judge(samples []float64) (thirds [3]float64, grew bool) {
	for i := range thirds {
		part := slices.Sorted(slices.Values(samples[i*len(samples)/3 : (i+1)*len(samples)/3]))
		thirds[i] = part[len(part)/2]
	}
	return thirds, thirds[2] > 1.1*thirds[0]+g.slack
}

func TestGrowthIsToldFromNoise(t *testing.T) {
	for _, c := range []struct {
		samples []float64
		grew    bool
	}{
		{[]float64{100, 90, 104, 300, 100, 100, 98, 400, 105}, false},
		{[]float64{100, 104, 108, 112, 116, 120, 124, 128, 132}, true},
	} {
		_, grew := gauge{slack: 5}.judge(c.samples)
		harness.Equal(t, fmt.Sprint("growth in ", c.samples), grew, c.grew)
	}
}

// watched is one process and its samples, by gauge.
type watched struct {
	*harness.Hub
	name, token string
	samples     map[gauge][]float64
}

func (w *watched) sample(t *testing.T) {
	code, metrics := w.Get("/metrics", w.token)
	for _, g := range gauges {
		found := regexp.MustCompile(`(?m)^` + g.metric + ` (\S+)$`).FindStringSubmatch(metrics)
		if code != http.StatusOK || found == nil {
			t.Fatalf("%s gives no %s: %d %.200s", w.name, g.metric, code, metrics)
		}
		value, err := strconv.ParseFloat(found[1], 64)
		harness.Must(t, err)
		w.samples[g] = append(w.samples[g], value/g.unit)
	}
}

func TestSoak(t *testing.T) {
	if !*soak {
		t.Skip("it runs with -soak")
	}
	for _, broker := range list(*brokerList) {
		t.Run(broker, func(t *testing.T) {
			t.Parallel()
			s := fromFlags(broker)
			if len(s.kinds) == 0 {
				s.kinds = churn
			}
			for at := 0; *sinkList == "" && at < len(sinks); at++ { // live sources join only by name
				s.sinks = append(s.sinks, sinks[at].name)
			}
			start(t, s).soak()
		})
	}
}

func (c *campaign) soak() {
	defer c.conclude()
	var processes []*watched
	for _, n := range c.nodes {
		processes = append(processes, &watched{n.Hub, fmt.Sprint("node", n.index), token, map[gauge][]float64{}})
	}
	if embedded(c) {
		processes = append(processes, &watched{c.brokers.process, "broker", c.brokers.process.Token(), map[gauge][]float64{}})
	}
	const faultsPerCheck, leastSamples = 9, 9
	for warm, taken := time.Now().Add(*soakTime/30), 0; time.Since(warm) < *soakTime || taken < leastSamples; {
		c.underLoad(func() {
			over := make(chan struct{})
			defer func() { <-over }()
			go func() {
				defer close(over)
				c.round(faultsPerCheck, 3*time.Second)
			}()
			for {
				select {
				case <-over:
					return
				case now := <-time.After(time.Second):
					if now.After(warm) {
						for _, p := range processes {
							p.sample(c.T)
						}
						taken++
					}
				}
			}
		})
	}
	c.Logf("from %d samples\n%s", len(processes[0].samples[gauges[0]]), table(func(line func(string, ...any)) {
		line("PROCESS\tGAUGE\tFIRST THIRD\tSECOND\tLAST")
		for _, p := range processes {
			for _, g := range gauges {
				thirds, grew := g.judge(p.samples[g])
				if line("%s\t%s\t%.1f\t%.1f\t%.1f", p.name, g.name, thirds[0], thirds[1], thirds[2]); grew {
					c.Errorf("%s: %s grew from %.1f to %.1f", p.name, g.name, thirds[0], thirds[2])
				}
			}
		}
	}))
}
