package campaign

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
)

// session is how long the brokers wait for a silent member, in seconds.
const session = 10

func (s *strike) takeNode() (n *node, release func()) { return s.takeNodeOf(s.nodes) }

func (s *strike) takeNodeOf(nodes []*node) (n *node, release func()) {
	n = take(s, nodes)
	n.away.Store(true)
	release = sync.OnceFunc(func() {
		n.away.Store(false)
		n.Unlock()
	})
	s.begin(strings.TrimSpace(fmt.Sprint(s.victim, " node", n.index)))
	if err := n.Ended(); err != nil {
		s.Errorf("%v; see %s", err, n.LogPath)
		s.restart(n.Hub)
	}
	return n, release
}

func killNode(s *strike) bool {
	n, release := s.takeNode()
	defer release()
	n.Kill()
	s.pause(0, 1)
	s.restart(n.Hub)
	return true
}

func killNodeForLong(s *strike) bool {
	s.leaving.Lock()
	defer s.leaving.Unlock()
	n, release := s.takeNode()
	defer release()
	n.Kill()
	s.pause(session+1, session+3)
	s.restart(n.Hub)
	return true
}

func stopNode(s *strike) bool {
	n, release := s.takeNode()
	defer release()
	n.Terminate()
	s.restart(n.Hub)
	return true
}

func freezeNode(s *strike) bool {
	n, release := s.takeNode()
	defer release()
	defer n.Freeze()()
	s.pause(0.2, 4)
	return true
}

// lateWrite holds a write of one node to every target, and freezes or kills that node. Once a successor has
// written newer rows of the same keys, the held writes go on their way, and a frozen node wakes to finish them.
func lateWrite(s *strike, frozen bool) bool {
	if frozen {
		s.leaving.Lock()
		defer s.leaving.Unlock()
	}
	n, release := s.takeNode()
	defer release()
	held := map[*lane]*harness.Ambush{}
	for _, l := range s.lanes {
		if hasAddress(l) {
			held[l] = l.proxies[n.index].Hold([]harness.Match{l.write, l.commit}[s.IntN(2)])
		}
	}
	caught := func() int {
		return len(slices.DeleteFunc(slices.Collect(maps.Values(held)), func(a *harness.Ambush) bool { return !a.Sprung() }))
	}
	within(session*time.Second, func() bool { return 2*caught() >= len(held) }) // its groups may be rebalancing
	within(2*time.Second, func() bool { return caught() == len(held) })
	for l, write := range held {
		if !write.Sprung() {
			write.End()
			delete(held, l)
		}
	}
	if frozen {
		defer n.Freeze()()
	} else {
		n.Kill()
		s.restart(n.Hub)
		release()
	}

	for _, write := range held {
		defer write.End()
	}
	if frozen && len(held) == 0 {
		s.pause(session, session+1) // a target with no address may still have been frozen in mid-write
	}
	time.Sleep(liveKeys * turnEvery) // in which each key of a held write gets a newer one
	return s.awaitOvertaking(slices.Collect(maps.Keys(held))) > 0 || frozen
}

// awaitOvertaking counts the lanes that commit all that has been written so far. It does not wait long for the
// slower half: a successor may be held up by another fault, or by the locks of the very write that is held.
func (s *strike) awaitOvertaking(lanes []*lane) (count int) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*session*time.Second)
	defer cancel()
	var waiting sync.WaitGroup
	for _, l := range lanes {
		waiting.Go(func() {
			passed, err := l.topic.mark()
			for ; err != nil || passed() != nil; time.Sleep(2 * turnEvery) {
				if ctx.Err() != nil {
					return
				} else if err != nil {
					passed, err = l.topic.mark()
				}
			}
			s.note("the write to %s is overtaken", l.name)
			s.mutex.Lock()
			defer s.mutex.Unlock()
			l.overtaken++
			if count++; count == (len(lanes)+1)/2 {
				time.AfterFunc(2*time.Second, cancel)
			}
		})
	}
	waiting.Wait()
	return count
}

func rebalanceStorm(s *strike) (struck bool) {
	l := s.takeLane(func(*lane) bool { return true })
	defer l.Unlock()
	for range 3 + s.IntN(5) {
		struck = l.topic.expel(l.topic.group, s.IntN(nodeCount)) == nil || struck
		s.pause(0.1, 0.8)
	}
	return struck
}
