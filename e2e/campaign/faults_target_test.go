package campaign

import (
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func cutBeforeWrite(s *strike) bool {
	l := s.takeLane(hasAddress)
	defer l.Unlock()
	request := []harness.Match{l.write, l.commit}[s.IntN(2)]
	return ambush(l.proxies, func(p *harness.Proxy) *harness.Ambush { return p.DropRequest(request) })
}

func cutAfterWrite(s *strike) bool {
	l := s.takeLane(hasAddress)
	defer l.Unlock()
	return ambush(l.proxies, func(p *harness.Proxy) *harness.Ambush { return p.DropReply(l.commit) })
}

// disconnect cuts every node off from the target.
func (l *lane) disconnect() (mend func()) { return disconnect(l.proxies) }

func disconnect(proxies []*harness.Proxy) (mend func()) {
	for _, proxy := range proxies {
		proxy.Down()
	}
	return func() {
		for _, proxy := range proxies {
			proxy.Up()
		}
	}
}

func targetDown(s *strike) bool {
	l := s.takeLane(hasAddress)
	defer l.Unlock()
	defer l.disconnect()()
	s.pause(1, 3)
	return true
}

func slowTarget(s *strike) bool {
	l := s.takeLane(hasAddress)
	defer l.Unlock()
	for _, proxy := range l.proxies {
		proxy.Slow(time.Duration(50+s.IntN(700)) * time.Millisecond)
		defer proxy.Slow(0)
	}
	s.pause(2, 4)
	return true
}

func throttleTarget(s *strike) (struck bool) {
	l := s.takeLane(throttles)
	defer l.Unlock()
	times := 1 + s.IntN(3)
	if l.throttle != nil {
		l.throttle(times)
		return true
	}
	for range times {
		if !ambush(l.proxies, func(p *harness.Proxy) *harness.Ambush { return p.Answer(l.write, l.busy) }) {
			break
		}
		struck = true
	}
	return struck
}

func restartDatabase(s *strike, crash bool) bool {
	names := slices.Sorted(maps.Keys(s.databases))
	name := names[s.IntN(len(names))]
	s.begin(name)
	s.databases[name].restart(s, crash)
	return true
}

func (db *database) restart(t servers.T, crash bool) {
	db.Lock()
	defer db.Unlock()
	if clean := db.StopSignal; crash {
		defer func() { db.StopSignal = clean }()
		// PostgreSQL's immediate shutdown takes its backends with it, as SIGKILL would not.
		db.StopSignal = map[string]syscall.Signal{"mysql": syscall.SIGKILL, "postgres": syscall.SIGQUIT}[db.Scheme]
	}
	db.Stop()
	db.Start(t)
}

func (s *strike) fill(disk *servers.Disk) {
	free, err := disk.Fill()
	harness.Must(s, err)
	s.pause(1.5, 3)
	harness.Must(s, free())
}

func isFile(l *lane) bool { return l.name == "file" }

func fillFileDisk(s *strike) bool {
	defer s.takeLane(isFile).Unlock()
	s.fill(s.fileDisk)
	return true
}

// cutFileDisk leaves the nodes running, as when the folder is on a file server.
func cutFileDisk(s *strike) bool {
	defer s.takeLane(isFile).Unlock()
	harness.Must(s, s.fileDisk.CutPower())
	harness.Must(s, s.fileDisk.PowerOn())
	return true
}
