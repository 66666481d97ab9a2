package campaign

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
	"github.com/sinkhub/sinkhub/hub/datadir"
	"github.com/sinkhub/sinkhub/subscription"
)

// takeSource takes a live connector's source, and leaves its target to other faults.
func (s *strike) takeSource() (l *lane, release func()) {
	var sources []*liveLoad
	for _, l := range s.lanes {
		if isLive(l) {
			sources = append(sources, l.live)
		}
	}
	source := take(s, sources)
	l = s.lanes[slices.IndexFunc(s.lanes, func(l *lane) bool { return l.live == source })]
	s.begin(l.name)
	return l, source.Unlock
}

// anyLive is for a fault that can come on top of any other.
func (s *strike) anyLive() *lane {
	live := slices.DeleteFunc(slices.Clone(s.lanes), onTopic)
	l := live[s.IntN(len(live))]
	s.begin(l.name)
	return l
}

func (l *liveLoad) cut() (struck bool) {
	for _, proxy := range l.proxies {
		struck = proxy.Cut() > 0 || struck
	}
	return struck
}

func cutSource(s *strike) bool { return s.anyLive().live.cut() }

// cutSourceMidway has a large transaction trickle to the hub, and cuts the connection at about its middle.
func cutSourceMidway(s *strike) bool {
	l, release := s.takeSource()
	defer release()
	for _, proxy := range l.live.proxies {
		proxy.Slow(60 * time.Millisecond)
		defer proxy.Slow(0)
	}
	l.writing.Lock()
	l.live.writers[0].transact(l.live.writers[0].bulk)
	l.writing.Unlock()
	s.pause(0.2, 1)
	return l.live.cut()
}

func sourceDown(s *strike) bool {
	l, release := s.takeSource()
	defer release()
	defer disconnect(l.live.proxies)()
	s.pause(1, 3)
	return true
}

// hangSource sometimes outlasts the 30 s for which a binlog may be silent, but not in a brief run.
func hangSource(s *strike) bool {
	l, release := s.takeSource()
	defer release()
	for _, proxy := range l.live.proxies {
		proxy.Hang()
		defer proxy.Up()
	}
	if s.IntN(10) == 0 && *faultCount > 0 {
		s.pause(31, 33)
	} else {
		s.pause(1, 4)
	}
	return true
}

func restartSource(s *strike, crash bool) bool {
	l, release := s.takeSource()
	defer release()
	l.live.server.restart(s, crash)
	return true
}

// rotateLog also has PostgreSQL remove the files that the slot has let go.
func rotateLog(s *strike) bool {
	source := s.anyLive().live
	_, err := source.from.DB.Exec(map[string]string{"mysql": "FLUSH BINARY LOGS", "postgres": "SELECT pg_switch_wal(); CHECKPOINT"}[source.server.Scheme])
	return err == nil
}

func (s *strike) copiedTable() string { return liveTables[1+s.IntN(len(liveTables)-1)] }

func recopy(s *strike) bool {
	l, request := s.anyLive(), hub.RecopyRequest{Tables: []string{s.copiedTable()}, KeepRows: s.IntN(3) == 0, Apply: true}
	_, err := ask(s.campaign, api.Recopy, l, request)
	s.note("%+v: %v", request, err)
	return err == nil
}

func addColumn(s *strike) bool {
	l, release := s.takeSource()
	defer release()
	l.live.added++
	statement := fmt.Sprintf("ALTER TABLE %s ADD c%d int NOT NULL DEFAULT %[2]d", s.copiedTable(), l.live.added)
	_, err := l.live.from.DB.Exec(statement)
	s.note("%s: %v", statement, err)
	return err == nil
}

func produces(text string) harness.Match {
	return func(request []byte) bool {
		return isRequest(kmsg.Produce)(request) && bytes.Contains(request, []byte(text))
	}
}

func (l *lane) writesChanges() harness.Match { return produces(l.topic.name + "\x00\x00\x00\x01") }
func (l *lane) writesMark() harness.Match    { return produces("capture/" + l.name + "/mark") }

// captureLock is the group whose one member captures.
func (l *lane) captureLock() string {
	return "sinkhub-" + l.name + "-" + subscription.Digest(l.name, "")[:10] + "-capture"
}

func cutCapture(s *strike) bool {
	l := s.anyLive()
	request := []harness.Match{l.writesChanges(), l.writesChanges(), l.writesMark()}[s.IntN(3)]
	drop := []func(*harness.Proxy, harness.Match) *harness.Ambush{(*harness.Proxy).DropRequest, (*harness.Proxy).DropReply}[s.IntN(2)]
	return ambush(s.brokers.proxies, func(p *harness.Proxy) *harness.Ambush { return drop(p, request) })
}

// expelCapture leaves two nodes capturing, until the former owner hears of it.
func expelCapture(s *strike) bool {
	l := s.anyLive()
	return l.topic.expel(l.captureLock(), 0) == nil
}

// captureOwner has no node if none is known.
func (s *strike) captureOwner(l *lane) []*node {
	instance, err := l.topic.member(l.captureLock(), 0)
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n *node) bool {
		dir := datadir.Dir{Path: n.DataDir}
		text, unread := os.ReadFile(filepath.Join(dir.Path, "node.json"))
		return errors.Join(err, unread, json.Unmarshal(text, &dir)) != nil || dir.Instance() != instance
	})
}

// overtake holds one of the capture's requests and kills its node. It reports whether a successor has then
// written to the topic. The request goes on its way at letGo.
func (s *strike) overtake(l *lane, request harness.Match) (letGo func(), overtaken bool) {
	var held []*harness.Ambush
	owner := s.captureOwner(l)
	if len(owner) == 0 {
		return func() {}, false
	}
	n, release := s.takeNodeOf(owner)
	defer release()
	for _, proxy := range s.brokers.proxies {
		held = append(held, proxy.Hold(request))
	}
	caught := within(callTime, func() bool { return slices.ContainsFunc(held, (*harness.Ambush).Sprung) })
	held = slices.DeleteFunc(held, func(a *harness.Ambush) bool {
		sprung := a.Sprung()
		if !sprung {
			a.End()
		}
		return !sprung
	})
	letGo = func() {
		for _, a := range held {
			a.End()
		}
	}
	if !caught {
		return letGo, false
	}
	n.Kill()
	before, err := l.topic.ends()
	s.restart(n.Hub)
	release()
	return letGo, err == nil && retry(session*time.Second, func() error {
		now, err := l.topic.ends()
		return errors.Join(err, harness.Differ("grown", now[l.topic.name][0].At > before[l.topic.name][0].At, true))
	}) == nil
}

func lateChanges(s *strike) bool {
	l, release := s.takeSource()
	defer release()
	letGo, overtaken := s.overtake(l, l.writesChanges())
	letGo()
	return overtaken
}

// lateMark lets a former owner's position land at the worst moment: the source has been told of a later one,
// and the capture must start again before it has anything more to store.
func lateMark(s *strike) bool {
	l, release := s.takeSource()
	defer release()
	letGo, overtaken := s.overtake(l, l.writesMark())
	l.writing.Lock()
	defer l.writing.Unlock()
	s.pause(3, 3.5)
	defer disconnect(l.live.proxies)()
	s.pause(0.2, 0.3)
	letGo()
	s.pause(0.2, 0.3)
	return overtaken
}
