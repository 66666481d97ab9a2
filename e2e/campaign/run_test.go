package campaign

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/e2e/campaign/history"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/hub/api"
)

const (
	// faultsPerRound strike between two quiet points, meanGap apart on average.
	faultsPerRound = 80
	meanGap        = 800 * time.Millisecond
	// settleTime is how long the hub may take to recover. It covers a rebalance that waits out its 60 s.
	settleTime = 2 * time.Minute
)

// setting is what a campaign is run on.
type setting struct {
	seed   uint64
	broker string // embedded or kfake
	// sinks and kinds name the ones to use. None means all.
	sinks, kinds []string
	// binary is empty for the one under test.
	binary string
}

type campaign struct {
	*testing.T
	setting
	random  *rand.Rand
	began   time.Time
	logs    string
	journal *log.Logger

	brokers   brokers
	nodes     []*node
	lanes     []*lane
	databases map[string]*database
	fileDisk  *servers.Disk
	// leaving is held by a fault that outlasts a node's session, so that some node is left to take over.
	leaving sync.Mutex

	// deck has the kinds still to be drawn before it is shuffled again.
	deck    []*fault
	mutex   sync.Mutex
	tallies map[string]*tally
	checks  int
}

// tally counts the faults of one kind. One that missed found nothing to strike.
type tally struct{ struck, missed int }

// start sets everything up, and returns once a first check has passed.
func start(t *testing.T, s setting) *campaign {
	c := &campaign{T: t, setting: s, random: rand.New(rand.NewPCG(s.seed, 0)), databases: map[string]*database{}, tallies: map[string]*tally{}}
	c.openLogs()
	switch s.broker {
	case "embedded":
		c.startEmbedded()
	case "kfake":
		c.startFake()
	default:
		t.Fatalf("the broker %q is neither embedded nor kfake", s.broker)
	}
	for _, sink := range sinks {
		if len(s.sinks) == 0 || slices.Contains(s.sinks, sink.name) {
			l := &lane{name: sink.name, target: sink.setUp(c)}
			l.topic = newTopicLoad(c, c.brokers.Broker, l.name)
			l.load, l.keys = l.topic, keys{random: c.fork(), deletes: l.keyed && (!l.forgets || *allDeletes)}
			c.lanes = append(c.lanes, l)
		}
	}
	for _, live := range liveSources {
		if len(s.sinks) == 0 || slices.Contains(s.sinks, live.name) {
			c.lanes = append(c.lanes, c.newLiveLane(live.name, live.start(c, live.options...), live.sinkType))
		}
	}
	for _, l := range c.lanes {
		l.findings = map[string]history.Finding{}
	}
	if len(c.lanes) < len(s.sinks) {
		t.Fatalf("not all of %v are sinks of the campaign", s.sinks)
	}
	c.startNodes()
	c.began = time.Now()
	c.underLoad(func() { time.Sleep(time.Second) })
	return c
}

func (c *campaign) openLogs() {
	var err error
	c.logs, err = os.MkdirTemp("", "sinkhub-campaign-")
	harness.Must(c, err)
	file, err := os.Create(filepath.Join(c.logs, "faults.log"))
	harness.Must(c, err)
	c.journal = log.New(file, "", log.Ltime|log.Lmicroseconds|log.LUTC)
	c.Logf("seed %d, logs in %s", c.seed, c.logs)
	c.Cleanup(func() {
		if file.Close(); !c.Failed() && !*keepLogs {
			os.RemoveAll(c.logs)
		}
	})
}

// fork gives a goroutine a source of its own, so that timing does not change what the others draw.
func (c *campaign) fork() *rand.Rand { return rand.New(rand.NewPCG(c.random.Uint64(), 0)) }

// underLoad runs the workloads for as long as during takes. Then comes a quiet point, and a check of every target.
func (c *campaign) underLoad(during func()) {
	var working sync.WaitGroup
	quiet := make(chan struct{})
	for _, l := range c.lanes {
		working.Go(func() {
			for {
				select {
				case <-quiet:
					return
				case <-time.After(turnEvery):
					l.turn()
				}
			}
		})
	}
	func() {
		defer working.Wait()
		defer close(quiet)
		during()
	}()
	if c.Failed() {
		c.FailNow()
	}

	c.journal.Print("quiet point")
	for _, l := range c.lanes {
		working.Go(func() {
			if err := l.check(); err != nil {
				status, unknown := ask(c, api.Status, l, api.None{})
				c.Errorf("%s: %v; it is %s: %s (%v)", l.name, err, status.State, status.Cause, unknown)
			}
			c.journal.Printf("checked %s: %d findings", l.name, len(l.findings))
		})
	}
	working.Wait()
	for _, n := range c.nodes {
		c.alive(n.Hub)
	}
	if c.checks++; c.Failed() {
		c.FailNow()
	}
}

// inject runs rounds until so many faults have struck, or a check finds damage.
func (c *campaign) inject(faults int) {
	for c.struck() < faults && len(c.findings()) == 0 {
		before := c.struck()
		// A few more than are due, since some will miss.
		c.underLoad(func() { c.round(min(faultsPerRound, (faults-before)*9/8+1), meanGap) })
		c.Logf("%d faults in %s", c.struck(), time.Since(c.began).Round(time.Second))
		if c.checks > 10 && c.struck() == 0 {
			c.Fatalf("no fault finds anything to strike")
		}
	}
}

// round starts faults, which overlap, and returns once all are mended.
func (c *campaign) round(count int, gap time.Duration) {
	hand := make([]*fault, count)
	for i := range hand {
		hand[i] = c.draw()
	}
	// The round would otherwise end in a wait for one of these.
	slices.SortStableFunc(hand[count/2:], func(a, b *fault) int { return b.lasts - a.lasts })
	var striking sync.WaitGroup
	for _, f := range hand {
		s := &strike{campaign: c, Rand: c.fork(), kind: f.name}
		striking.Go(func() {
			struck := f.strike(s)
			s.note("over; struck: %t", struck)
			c.mutex.Lock()
			defer c.mutex.Unlock()
			if struck {
				c.tallies[f.name].struck++
			} else {
				c.tallies[f.name].missed++
			}
		})
		time.Sleep(time.Duration(c.random.Int64N(int64(2 * gap))))
	}
	striking.Wait()
	time.Sleep(2 * turnEvery)
}

// draw deals from a deck that has each kind as often as its weight. The first deck has each once, so that a short run meets all.
func (c *campaign) draw() *fault {
	if len(c.deck) == 0 {
		for i := range faults {
			f := &faults[i]
			if len(c.kinds) > 0 && !slices.Contains(c.kinds, f.name) || f.needs != nil && !f.needs(c) {
				continue
			}
			copies := f.weight
			c.mutex.Lock()
			if c.tallies[f.name] == nil {
				c.tallies[f.name], copies = &tally{}, 1
			}
			c.mutex.Unlock()
			c.deck = append(c.deck, slices.Repeat([]*fault{f}, copies)...)
		}
		if len(c.deck) == 0 {
			c.Fatalf("none of the faults %v can strike here", c.kinds)
		}
		c.random.Shuffle(len(c.deck), func(i, j int) { c.deck[i], c.deck[j] = c.deck[j], c.deck[i] })
	}
	f := c.deck[0]
	c.deck = c.deck[1:]
	return f
}

func (c *campaign) struck() (total int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, t := range c.tallies {
		total += t.struck
	}
	return total
}

func (c *campaign) findings() (all []string) {
	for _, l := range c.lanes {
		for _, finding := range l.findings {
			all = append(all, fmt.Sprintf("%s: %s", l.name, finding))
		}
	}
	slices.Sort(all)
	return all
}
