package hub

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// keptAtSource is recorded before it is made, so that no edit of the definition can hide it.
type keptAtSource struct {
	connectors.Kept
	// Left says that its log has since been begun somewhere else.
	Left bool `json:"left,omitempty"`
}

func (s captureStore) keptKey() string { return s.prefix + "kept" }

// kept is as of the last Sync.
func (s captureStore) kept() []keptAtSource {
	all, _, _ := subscription.Load[[]keptAtSource](s.state, s.keptKey()) // the capture reports what cannot be read
	return all
}

func keptBy(logs ...connectors.Log) (all []connectors.Kept) {
	for _, log := range logs {
		if keeper, keeps := log.(connectors.Keeper); keeps {
			all = append(all, keeper.Keeps())
		}
	}
	return all
}

// noteKept records what logs keep: before they are begun or, with followed, once they have gone on from where they
// were. That shows a new address to be the same server's.
func (s captureStore) noteKept(ctx context.Context, followed bool, logs ...connectors.Log) error {
	if err := s.state.Sync(ctx, 0); err != nil {
		return err
	}
	before, all := s.kept(), s.kept()
	for _, now := range keptBy(logs...) {
		all = slices.DeleteFunc(all, func(k keptAtSource) bool { return k.Kept == now || followed && !k.Left && k.What == now.What })
		for i := range all {
			all[i].Left = all[i].Left || all[i].What == now.What
		}
		all = append(all, keptAtSource{Kept: now})
	}
	if slices.Equal(all, before) {
		return nil
	}
	return subscription.Save(ctx, s.state, map[string][]keptAtSource{s.keptKey(): all})
}

// leftovers tells of what was made at a source that none of these logs reaches.
func (s captureStore) leftovers(logs []connectors.Log) (notes []string) {
	for _, k := range s.kept() {
		if !slices.Contains(keptBy(logs...), k.Kept) {
			notes = append(notes, describeKept(k.Kept))
		}
	}
	return notes
}

func describeKept(k connectors.Kept) string {
	return fmt.Sprintf("%s keeps its log for %s, which can fill its disk. If that is not to be read again, run there: %s", k.Server, k.What, k.Drop)
}

// movesSource reports whether a live definition no longer names a server at which its connector has made something.
func (h *Hub) movesSource(d *definition.Definition) bool {
	if d.Source.Live == nil {
		return false
	}
	logs, closeLogs, err := h.openLogs(d)
	if err != nil {
		return false // the capture reports it
	}
	defer closeLogs()
	return len(h.captureStore(d.Name).leftovers(logs)) > 0
}
