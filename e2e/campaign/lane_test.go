package campaign

import (
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/e2e/campaign/history"
	"github.com/sinkhub/sinkhub/e2e/harness"
)

const turnEvery = 250 * time.Millisecond

// lane is one connector, with its workload and its target.
type lane struct {
	sync.Mutex
	target
	name string
	load workload
	// topic is what the connector reads. It is the workload, unless live is.
	topic *topicLoad
	live  *liveLoad
	// proxies has each node's way to the target, if it has an address.
	proxies []*harness.Proxy

	// writing is held for each turn of the workload, and by whoever needs it to stand still.
	writing sync.Mutex
	keys    keys
	history history.History

	// findings keeps whatever any check has found, since a later replay could mend it.
	findings map[string]history.Finding
	repeated int
	// overtaken counts the held writes that were let go after a successor's newer ones.
	overtaken int
}

func (l *lane) turn() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.load.turn(l)
}

func (l *lane) check() error {
	verdict, err := l.load.judge(l)
	if err != nil {
		return err
	}
	for _, finding := range verdict.Findings {
		if _, known := l.findings[finding.Subject]; !known {
			l.findings[finding.Subject] = finding
		}
	}
	l.repeated = verdict.Repeated
	return nil
}

func (l *lane) count(harm history.Harm) (count int) {
	for _, finding := range l.findings {
		if finding.Harm == harm {
			count++
		}
	}
	return count
}
