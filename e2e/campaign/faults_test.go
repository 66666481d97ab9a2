package campaign

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

// fault is one kind of accident.
type fault struct {
	name   string
	weight int
	// lasts ranks the kinds that take long.
	lasts int
	// needs is nil for a fault that any campaign can have.
	needs func(*campaign) bool
	// strike returns when the fault is mended, and reports whether it met anything.
	strike func(*strike) bool
}

// The kinds that wait out a session are rare, so that a long run spends its time on faults and not on waiting.
var faults = []fault{
	{"node-kill", 6, 0, nil, killNode},
	{"node-dead", 1, 2, nil, killNodeForLong},
	{"node-stop", 3, 0, nil, stopNode},
	{"node-freeze", 5, 0, nil, freezeNode},
	{"late-write-killed", 3, 2, networked, func(s *strike) bool { return lateWrite(s, false) }},
	{"late-write-frozen", 2, 2, nil, func(s *strike) bool { return lateWrite(s, true) }},
	{"rebalance-storm", 8, 0, nil, rebalanceStorm},

	{"target-cut-before", 10, 0, networked, cutBeforeWrite},
	{"target-cut-after", 12, 0, networked, cutAfterWrite},
	{"target-down", 5, 0, networked, targetDown},
	{"target-slow", 6, 0, networked, slowTarget},
	{"target-throttle", 6, 0, func(c *campaign) bool { return slices.ContainsFunc(c.lanes, throttles) }, throttleTarget},
	{"database-restart", 2, 1, hasDatabase, func(s *strike) bool { return restartDatabase(s, false) }},
	{"database-crash", 2, 1, hasDatabase, func(s *strike) bool { return restartDatabase(s, true) }},
	{"target-disk-full", 2, 0, hasFileDisk, fillFileDisk},
	{"target-power-loss", 2, 0, hasFileDisk, cutFileDisk},

	{"broker-cut-before", 4, 0, nil, func(s *strike) bool { return cutBroker(s, (*harness.Proxy).DropRequest) }},
	{"broker-cut-after", 6, 0, nil, func(s *strike) bool { return cutBroker(s, (*harness.Proxy).DropReply) }},
	{"broker-freeze", 2, 0, nil, freezeBroker},
	{"broker-kill", 1, 1, embedded, killBroker},
	{"broker-disk-full", 1, 0, hasBrokerDisk, fillBrokerDisk},
	{"broker-power-loss", 1, 1, hasBrokerDisk, cutBrokerDisk},
	{"leader-move", 4, 0, fake, moveLeaders},
	{"coordinator-move", 3, 0, fake, moveCoordinators},

	{"partitions-added", 3, 0, hasTopic, addPartition},
	{"topic-made-anew", 2, 2, hasTopic, remakeTopic},
	{"retention-passes", 3, 2, hasTopic, passRetention},
	{"flipped-byte", 2, 2, func(c *campaign) bool { return embedded(c) && hasTopic(c) }, flipByte},

	{"source-cut", 5, 0, hasLive, cutSource},
	{"source-cut-midway", 2, 1, hasLive, cutSourceMidway},
	{"source-down", 3, 0, hasLive, sourceDown},
	{"source-hang", 3, 1, hasLive, hangSource},
	{"source-restart", 2, 1, hasLive, func(s *strike) bool { return restartSource(s, false) }},
	{"source-crash", 3, 1, hasLive, func(s *strike) bool { return restartSource(s, true) }},
	{"log-rotation", 4, 0, hasLive, rotateLog},
	{"recopy", 4, 0, hasLive, recopy},
	{"column-added", 3, 0, hasLive, addColumn},
	{"capture-cut", 5, 0, hasLive, cutCapture},
	{"capture-expelled", 3, 0, hasLive, expelCapture},
	{"late-changes", 2, 2, hasLive, lateChanges},
	{"late-mark", 2, 2, hasLive, lateMark},
}

func embedded(c *campaign) bool      { return c.brokers.process != nil }
func fake(c *campaign) bool          { return !embedded(c) }
func hasBrokerDisk(c *campaign) bool { return c.brokers.disk != nil }
func hasFileDisk(c *campaign) bool   { return c.fileDisk != nil }
func hasDatabase(c *campaign) bool   { return len(c.databases) > 0 }
func hasTopic(c *campaign) bool      { return slices.ContainsFunc(c.lanes, onTopic) }
func hasLive(c *campaign) bool       { return slices.ContainsFunc(c.lanes, isLive) }
func networked(c *campaign) bool     { return slices.ContainsFunc(c.lanes, hasAddress) }

func hasAddress(l *lane) bool { return l.Addr != "" }
func onTopic(l *lane) bool    { return l.live == nil }
func isLive(l *lane) bool     { return l.live != nil }
func throttles(l *lane) bool  { return l.throttle != nil || l.busy != "" }

// strike is one fault under way.
type strike struct {
	*campaign
	*rand.Rand
	kind, victim string
}

func (s *strike) note(format string, args ...any) {
	s.journal.Printf("%s %s: %s", s.kind, s.victim, fmt.Sprintf(format, args...))
}

func (s *strike) begin(victim string) {
	s.victim = victim
	s.note("begins")
}

// pause sleeps for between so many seconds.
func (s *strike) pause(least, most float64) {
	time.Sleep(time.Duration((least + s.Float64()*(most-least)) * float64(time.Second)))
}

type locker interface {
	TryLock() bool
}

// take locks the first that is free, in an order of the strike's own. If none is, it waits for one.
func take[P locker](s *strike, parts []P) P {
	order := s.Perm(len(parts))
	for {
		for _, i := range order {
			if parts[i].TryLock() {
				return parts[i]
			}
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// takeLane takes one of the lanes that fit. There must be one, and the caller unlocks it.
func (s *strike) takeLane(fits func(*lane) bool) *lane {
	l := take(s, slices.DeleteFunc(slices.Clone(s.lanes), func(l *lane) bool { return !fits(l) }))
	s.begin(l.name)
	return l
}

// within polls for a condition, and reports whether it came.
func within(limit time.Duration, met func() bool) bool {
	for deadline := time.Now().Add(limit); !met(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// ambush sets one in each proxy, and reports whether any was sprung in time.
func ambush(proxies []*harness.Proxy, set func(*harness.Proxy) *harness.Ambush) bool {
	var all []*harness.Ambush
	for _, proxy := range proxies {
		a := set(proxy)
		defer a.End()
		all = append(all, a)
	}
	return within(12*time.Second, func() bool { return slices.ContainsFunc(all, (*harness.Ambush).Sprung) })
}
