package hub

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/hub/vault"
	"github.com/sinkhub/sinkhub/subscription"
)

// reportEvery is how soon a node tells the others of a change.
const reportEvery = time.Second

// report is what one node knows of one connector. Each node keeps its own in the hub's state, encrypted
// because a cause can quote a record, and writes it only when it has changed.
type report struct {
	// Node is its instance name, which is in the key.
	Node string `json:"-"`
	// Runs is false for a connector that is paused, unresolved here, or whose files another node reads.
	Runs       bool   `json:"runs,omitempty"`
	Unresolved string `json:"unresolved,omitempty"`
	// Home says that this node stored the definition, and Watches that it follows its file.
	Home    bool `json:"home,omitempty"`
	Watches bool `json:"watches,omitempty"`

	Cause     string    `json:"cause,omitempty"`
	Failing   time.Time `json:"failing,omitzero"`
	LastError Failure   `json:"last_error,omitzero"`
	// Turned is when it last resumed, caught up or fell behind.
	Turned  time.Time `json:"turned,omitzero"`
	Started bool      `json:"started,omitempty"`

	Partitions []int32         `json:"partitions,omitempty"`
	ReadPoints map[int32]int64 `json:"read_points,omitempty"`
	Totals     LiveTotals      `json:"totals,omitzero"`
	Due        time.Time       `json:"due,omitzero"`
	Notes      []string        `json:"notes,omitempty"`
	// Done and Expected are the rows of a job's run, on all nodes, or of a live connector's copy.
	Done     int64 `json:"done,omitempty"`
	Expected int64 `json:"expected,omitempty"`
}

func (c *connector) report() report {
	r := report{Node: c.hub.instance, Runs: c.served && !c.standingBy.Load(), LastError: c.health.lastFailure()}
	if c.unresolved != nil {
		r.Unresolved = c.unresolved.Error()
	}
	if c.served {
		view := c.progress.snapshot()
		r.Totals = LiveTotals{view.totals, view.waiting}
		r.Totals.Read += view.waiting
		for _, part := range c.healths() {
			if cause, since := part.blocked(); cause != "" && r.Cause == "" {
				r.Cause, r.Failing = cause, since
			}
			if last := part.lastFailure(); last.Time.After(r.LastError.Time) {
				r.LastError = last
			}
		}
		if r.Runs {
			r.ReadPoints, r.Due, r.Started, r.Notes = view.readPoints, view.due, view.started, slices.Clone(view.notes)
			if c.job != nil {
				r.Done, r.Expected = view.done, view.expected
			} else {
				r.Done, r.Expected = view.copied, view.toCopy
			}
			r.Turned = lastOf(view.turned, c.health.lastResumed())
		}
	}
	if r.Runs && c.subscription != nil {
		r.Partitions = c.subscription.Held()
	}
	if s := c.stored; s != nil {
		r.Home = s.Node == c.hub.node
		r.Watches = r.Home && s.FileDigest != "" && s.Pause != fileRemoved && c.hub.watches(s.File)
		if problem := c.hub.fileProblem(s.File); problem != nil && s.FileDigest != "" {
			r.Notes = append(r.Notes, "its file's last change is not applied: "+problem.Error())
		}
	}
	return r
}

func (h *Hub) roll() subscription.Roll { return h.cluster.Roll(h.vault.ID()) }

// reportPrefix is followed by NODE/CONNECTOR.
func (h *Hub) reportPrefix() string { return "report/" + h.vault.ID() + "/" }

func (h *Hub) reporterOf(key string) string {
	node, _, _ := strings.Cut(strings.TrimPrefix(key, h.reportPrefix()), "/")
	return node
}

// attend shows the other nodes that this one is alive, and what it does, until ctx ends.
func (h *Hub) attend(ctx context.Context) {
	for h.vault.Empty() { // a hub that only lends its broker leaves nothing on it
		if !pause(ctx, reportEvery/4) {
			return
		}
	}
	h.running.Go(func() {
		for ok := true; ok; ok = pause(ctx, reportEvery) {
			if err := h.roll().Attend(ctx, h.instance); err != nil && ctx.Err() == nil {
				h.logger.Warn("other nodes cannot see this one", "cause", err)
			}
		}
	})
	if weakness := h.cluster.State().Weakness(); weakness != "" {
		h.logger.Warn("the hub's state is not safely replicated", "cause", weakness)
	}
	for written := map[string]report{}; pause(ctx, reportEvery); {
		// Each connector reports an outage of the brokers, and the next round makes up for this one.
		if h.vault.Sync(ctx, reportEvery) == nil && h.publish(ctx, written) == nil && h.roll().Leads() {
			h.doChores(ctx)
		}
	}
}

// publish brings this node's stored reports up to date. written has those that it has stored before.
func (h *Hub) publish(ctx context.Context, written map[string]report) error {
	state, prefix := h.cluster.State(), h.reportPrefix()+h.instance+"/"
	unwanted, boxes := state.Keys(prefix), map[string][]byte{}
	stored := slices.Clone(unwanted)
	for _, c := range h.all() {
		key, now := prefix+c.definition.Name, c.report()
		at, found := slices.BinarySearch(stored, key)
		if found {
			unwanted[at] = ""
		}
		if !found || !reflect.DeepEqual(written[key], now) {
			box, err := vault.Box(h.vault, key, now)
			if err != nil {
				return err
			}
			boxes[key], written[key] = box, now
		}
	}
	if len(boxes) > 0 {
		if err := subscription.Save(ctx, state, boxes); err != nil {
			clear(written)
			return err
		}
	}
	if unwanted = slices.DeleteFunc(unwanted, func(key string) bool { return key == "" }); len(unwanted) == 0 {
		return nil
	}
	for _, key := range unwanted {
		delete(written, key)
	}
	return state.Delete(ctx, unwanted...)
}

// doChores is the work that one node does for all.
func (h *Hub) doChores(ctx context.Context) {
	if mended, err := h.vault.Mend(ctx); len(mended) > 0 && err == nil {
		h.logger.Warn("records in the hub's state were forged, replayed or removed, and have been put back; "+
			"two nodes that store one name at the same moment also cause this", "names", mended)
	}
	// A node that was only cut off writes its reports again.
	keys := h.cluster.State().Keys(h.reportPrefix())
	peers, err := h.peers(ctx)
	keys = slices.DeleteFunc(keys, func(key string) bool {
		node := h.reporterOf(key)
		return node == h.instance || slices.Contains(peers, node)
	})
	if err == nil && len(keys) > 0 {
		_ = h.cluster.State().Delete(ctx, keys...) // the next round tries again
	}
}

// reporters names the other nodes that have reports, alive or not, as of the state's last Sync.
func (h *Hub) reporters() (nodes []string) {
	if h.vault == nil {
		return nil
	}
	for _, key := range h.cluster.State().Keys(h.reportPrefix()) {
		if node := h.reporterOf(key); node != h.instance && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// peers is reporters without the dead. If the brokers cannot say which those are, it leaves them in.
func (h *Hub) peers(ctx context.Context) ([]string, error) {
	nodes := h.reporters()
	if len(nodes) == 0 {
		return nil, nil
	}
	ctx, cancel := h.patient(ctx)
	defer cancel()
	present, err := through(ctx, &h.observer.calling, func(context.Context) ([]string, error) { return h.roll().Present() })
	if err != nil {
		return nodes, err
	}
	return slices.DeleteFunc(nodes, func(node string) bool { return !slices.Contains(present, node) }), nil
}

// reportsOf returns what some other nodes say of the connector.
func (c *connector) reportsOf(nodes []string) (reports []report) {
	for _, node := range nodes {
		key := c.hub.reportPrefix() + node + "/" + c.definition.Name
		box, _, _ := subscription.Load[[]byte](c.hub.cluster.State(), key)
		if r, genuine := vault.Unbox[report](c.hub.vault, key, box); genuine {
			r.Node = node
			reports = append(reports, r)
		}
	}
	return reports
}

// reports returns those of this node, if it serves, and of its peers, by name.
func (c *connector) reports(peers []string) []report {
	if c.stored == nil {
		return nil // no node serves it
	}
	reports := c.reportsOf(peers)
	if c.stopped != nil {
		reports = append(reports, c.report())
	}
	slices.SortFunc(reports, func(a, b report) int { return strings.Compare(a.Node, b.Node) })
	return reports
}

// anyNode returns the first living node's report that matches.
func (c *connector) anyNode(ctx context.Context, matches func(report) bool) (report, bool) {
	peers, _ := c.hub.peers(ctx)
	for _, r := range c.reports(peers) {
		if matches(r) {
			return r, true
		}
	}
	return report{}, false
}
