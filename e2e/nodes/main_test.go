// Package nodes tests several serving processes as one hub.
package nodes

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/hub"
)

// Nearly all of these tests' time is spent waiting for heartbeats and sessions, so many run at once.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "24"); err != nil {
		panic(err)
	}
	// kfake waits out its whole rebalance timeout, of 60 s, for a member that goes in the middle of one.
	harness.Patience *= 2
	servers.Main(m)
}

const (
	token      = "a-token-that-every-node-shares"
	partitions = 6
)

// cluster is a hub's brokers, and a target that only appends and knows which node is writing.
type cluster struct {
	t      *testing.T
	broker *harness.Broker
	url    string

	mu     sync.Mutex
	stored map[int]int
	// refused nodes get 503. A held node gets no answer until it is released, and waiting counts its requests.
	refused map[string]bool
	held    map[string]chan struct{}
	waiting map[string]int
	// latest is the highest record stored from each partition.
	latest [partitions]int
}

func newCluster(t *testing.T, broker *harness.Broker) *cluster {
	c := &cluster{t: t, broker: broker, stored: map[int]int{}, refused: map[string]bool{}, held: map[string]chan struct{}{}, waiting: map[string]int{}}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *cluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Records []struct{ Data struct{ N int } }
	}
	if json.NewDecoder(r.Body).Decode(&body) != nil {
		return // the node was killed
	}
	label := r.Header.Get("Node")
	c.mu.Lock()
	held := c.held[label]
	if held != nil {
		c.waiting[label]++
	}
	c.mu.Unlock()
	if held != nil {
		select {
		case <-held:
		case <-r.Context().Done():
			return
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refused[label] {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	for _, record := range body.Records {
		n := record.Data.N
		c.stored[n]++
		c.latest[n%partitions] = max(c.latest[n%partitions], n)
	}
}

func locked[T any](c *cluster, read func() T) T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return read()
}

func (c *cluster) refuse(n *node, refused bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refused[n.label] = refused
}

// hold returns once a write of the node is waiting.
func (c *cluster) hold(n *node) (release func()) {
	held := make(chan struct{})
	c.mu.Lock()
	c.held[n.label] = held
	c.mu.Unlock()
	harness.Eventually(c.t, func() error {
		return harness.Differ("a write waits", locked(c, func() bool { return c.waiting[n.label] > 0 }), true)
	})
	return func() { close(held) }
}

func (c *cluster) sink() string {
	return fmt.Sprintf(`type: http, url: %q, timeout: 5m, headers: {Node: "${LABEL}"}`, c.url)
}

// awaitStored waits for the target to hold exactly these records, and returns how many repeats it has.
func (c *cluster) awaitStored(records []int) (repeats int) {
	c.t.Helper()
	slices.Sort(records)
	harness.Eventually(c.t, func() error {
		return harness.Differ("stored", locked(c, func() []int { return slices.Sorted(maps.Keys(c.stored)) }), records)
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, times := range c.stored {
		repeats += times - 1
	}
	return repeats
}

func record(n int) *kgo.Record {
	return &kgo.Record{Partition: int32(n % partitions), Value: fmt.Appendf(nil, `{"n": %d}`, n)}
}

func numbers(from, to int) (all []int) {
	for n := from; n < to; n++ {
		all = append(all, n)
	}
	return all
}

func (c *cluster) produce(from, to int) {
	var records []*kgo.Record
	for _, n := range numbers(from, to) {
		records = append(records, record(n))
	}
	c.broker.Produce("orders", records...)
}

type node struct {
	*harness.Hub
	project *harness.Project
	label   string
	t       *testing.T
}

// project is a node's machine. One with no label cannot resolve ${LABEL}.
func (c *cluster) project(label string) *harness.Project {
	project := harness.NewProject(c.t)
	if project.Env = append(project.Env, "SINKHUB_TOKEN="+token); label != "" {
		project.Env = append(project.Env, "LABEL="+label)
	}
	return project
}

func (c *cluster) start(label string) *node { return c.startIn(c.project(label), label) }

func (c *cluster) startIn(project *harness.Project, label string, args ...string) *node {
	return &node{project.Serve(c.broker, args...), project, label, c.t}
}

// orders starts nodes, has the first apply a connector, and waits until they share it.
func (c *cluster) orders(batch string, labels ...string) (nodes []*node) {
	c.broker.CreateTopic("orders", partitions)
	for _, label := range labels {
		nodes = append(nodes, c.start(label))
	}
	nodes[0].Sinkhub("apply", nodes[0].project.Define(harness.Definition{Name: "orders", Sink: c.sink(), Batch: batch})).Exits(0)
	nodes[0].awaitShared(len(nodes))
	return nodes
}

// name is the one that the node last logged.
func (n *node) name() (name string) {
	harness.Eventually(n.t, func() error {
		log := n.Log()
		at := strings.LastIndex(log, " node=")
		if at < 0 {
			return fmt.Errorf("no name in %s", log)
		}
		name = strings.Fields(log[at+len(" node="):])[0]
		return nil
	})
	return name
}

func await[T any](n *node, path, what string, wanted func(T) bool) (value T) {
	n.t.Helper()
	harness.Eventually(n.t, func() error {
		value = *new(T)
		if code, body := n.Get("/api/v1/"+path, token); code != http.StatusOK || json.Unmarshal([]byte(body), &value) != nil || !wanted(value) {
			return fmt.Errorf("on %s, %s is not %s: %d %s", n.label, path, what, code, body)
		}
		return nil
	})
	return value
}

func (n *node) await(what string, wanted func(hub.Status) bool) hub.Status {
	n.t.Helper()
	return await(n, "connectors/orders", what, wanted)
}

func (n *node) awaitShared(nodes int) hub.Status {
	n.t.Helper()
	return n.await("evenly shared", func(s hub.Status) bool {
		return len(s.Nodes) == nodes && !slices.ContainsFunc(s.Nodes, func(n hub.NodeStatus) bool { return len(n.Partitions) != partitions/nodes }) &&
			!slices.ContainsFunc(s.Partitions, func(p hub.PartitionStatus) bool { return p.Node == "" })
	})
}

// metric adds a connector's metric up over nodes.
func metric(name string, nodes ...*node) (sum float64) {
	for _, n := range nodes {
		_, text := n.Get("/metrics", "")
		_, rest, _ := strings.Cut(text, "\nsinkhub_connector_"+name+"{")
		var labels string
		var value float64
		_, err := fmt.Sscan(rest, &labels, &value)
		harness.Must(n.t, err)
		sum += value
	}
	return sum
}
