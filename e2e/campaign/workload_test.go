package campaign

import (
	"math/rand/v2"
	"slices"

	"github.com/sinkhub/sinkhub/e2e/campaign/history"
)

// workload is a connector's source, and the client that writes to it.
type workload interface {
	// source is the inside of the definition's `source: {…}`.
	source(*lane) string
	// turn makes the next few writes.
	turn(*lane)
	// judge waits until the hub has recorded all as delivered, and then reads the target. The workload stands still.
	judge(*lane) (history.Verdict, error)
}

const (
	liveKeys      = 4
	writesPerTurn = 2
)

// keys gives each key a short life and then retires it, so that damage to it stays to be seen.
type keys struct {
	random  *rand.Rand
	deletes bool
	born    int64
	// live has the next write of each key, in turn.
	live []history.Write
}

func (k *keys) next() []history.Write {
	for len(k.live) < liveKeys {
		k.born++
		k.live = append(k.live, history.Write{Key: k.born, Step: 1})
	}
	writes := slices.Clone(k.live[:writesPerTurn])
	k.live = k.live[writesPerTurn:]
	return writes
}

// follow plans what comes after these writes. An unknown one ends its key, since it could still land after the next.
func (k *keys) follow(writes []history.Write) {
	for _, w := range writes {
		if w.Outcome == history.Acknowledged && w.Step < history.Steps {
			deletes := k.deletes && !w.Delete && k.random.IntN(10) == 0
			k.live = append(k.live, history.Write{Key: w.Key, Step: w.Step + 1, Delete: deletes, Place: w.Place})
		}
	}
}
