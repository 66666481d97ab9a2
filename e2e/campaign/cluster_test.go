package campaign

import (
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
)

const (
	nodeCount = 3
	token     = "the-token-that-the-campaign's-nodes-share"
)

// Each part below has a lock, which a fault holds while it has the part in its hands.

// brokers is the Kafka under the hub. Every client reaches it through the proxies.
type brokers struct {
	sync.Mutex
	*harness.Broker
	proxies []*harness.Proxy
	// process and disk are the embedded broker's.
	process *harness.Hub
	disk    *servers.Disk
}

type node struct {
	sync.Mutex
	*harness.Hub
	index  int
	client api.Client
	// away is set while a fault has it.
	away atomic.Bool
}

type database struct {
	sync.Mutex
	*servers.SQLServer
}

// newDisk returns a folder on a disk that can fail, or a plain one if this machine cannot make such a disk.
func (c *campaign) newDisk(disk **servers.Disk) (folder string) {
	var err error
	if *disk, err = servers.NewDisk(c, 256); err != nil {
		c.Logf("there will be no full disk and no power loss: %v", err)
		return c.TempDir()
	}
	return (*disk).Path
}

func (c *campaign) newProject() *harness.Project {
	project := harness.NewProject(c)
	project.Binary = c.binary
	return project
}

// startEmbedded starts a hub that has no connectors, for the broker inside it.
func (c *campaign) startEmbedded() {
	b, addr := &c.brokers, servers.Loopback(servers.FreePort(c))
	b.proxies = []*harness.Proxy{harness.NewProxy(c, addr)}
	b.process = c.newProject().NewHub(nil, filepath.Join(c.newDisk(&b.disk), "data"), filepath.Join(c.logs, "broker.log"),
		"--kafka-listen", addr, "--kafka-advertise", b.proxies[0].Addr)
	b.process.Start()
	b.Broker = harness.Connect(c, b.proxies[0].Addr)
}

// proxied is a listener that gives its proxy's address as its own, which is how kfake comes to advertise that.
type proxied struct {
	net.Listener
	proxy *harness.Proxy
}

func (l proxied) Addr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(l.proxy.Addr))
}

func (c *campaign) startFake() {
	b := &c.brokers
	b.Broker = harness.Fake(c, kfake.NumBrokers(3), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		if err != nil {
			return nil, err
		}
		proxy := harness.NewProxy(c, listener.Addr().String())
		b.proxies = append(b.proxies, proxy)
		return proxied{listener, proxy}, nil
	}))
	// kfake miscounts a group once a member leaves while it waits for its assignment. The rebalance then
	// ends only by its timeout, and a minute of that would spare the connector a whole round's faults.
	b.Cluster.ControlKey(kmsg.JoinGroup.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		request.(*kmsg.JoinGroupRequest).RebalanceTimeoutMillis = (session + 2) * 1000
		return nil, nil, false
	})
}

// variable names a lane's address in its definition. Each node resolves it to a proxy of its own.
func variable(l *lane) string { return "ADDR_" + strings.ToUpper(strings.ReplaceAll(l.name, "-", "_")) }

// startNodes applies the definitions through one node, and waits until every connector has subscribed.
func (c *campaign) startNodes() {
	var project *harness.Project
	for i := range nodeCount {
		project = c.newProject()
		project.Env = append(project.Env, "SINKHUB_TOKEN="+token)
		for _, l := range c.lanes {
			if l.Addr != "" {
				l.proxies = append(l.proxies, harness.NewProxy(c, l.Addr))
				project.Env = append(project.Env, variable(l)+"="+l.proxies[i].Addr)
			}
			if isLive(l) {
				l.live.proxies = append(l.live.proxies, harness.NewProxy(c, l.live.server.Addr))
				project.Env = append(project.Env, "SOURCE_"+variable(l)+"="+l.live.proxies[i].Addr)
			}
		}
		listen := servers.Loopback(servers.FreePort(c))
		n := &node{index: i, client: api.Client{URL: "http://" + listen, Token: token}}
		n.Hub = project.NewHub(c.brokers.Broker, project.Path("data"), filepath.Join(c.logs, fmt.Sprintf("node%d.log", i)), "--listen", listen)
		n.Start()
		c.nodes = append(c.nodes, n)
	}
	for _, l := range c.lanes {
		interval := "500ms"
		if strings.Contains(l.name, "maxcompute") {
			interval = "2s" // three nodes must stay within a table's 500 uploads in 5 minutes
		}
		// The settings are made with a real address, since a URL would escape the variable's braces.
		settings := l.Settings(l.Addr)
		if hasAddress(l) {
			settings = strings.ReplaceAll(settings, l.Addr, "${"+variable(l)+"}")
		}
		project.Write(filepath.Join("definitions", l.name+".yaml"), fmt.Sprintf("name: %s\nsource: {%s}\nsink: {%s}\nbatch: {interval: %s}\n",
			l.name, l.load.source(l), settings, interval))
	}
	project.Sinkhub("apply", "definitions", "--hub", c.nodes[nodeCount-1].client.URL).Exits(0)
	for _, l := range c.lanes {
		harness.Eventually(c, func() error {
			status, err := ask(c, api.Status, l, api.None{})
			if l.topic.group = status.SubscriptionID; err == nil && l.topic.group == "" {
				return fmt.Errorf("%s has not subscribed: %s", l.name, status.Cause)
			} else if err == nil && isLive(l) && (status.Live == nil || status.Live.Stage == hub.Starting) {
				// An earlier change would be copied, and not be in the topic.
				return fmt.Errorf("%s does not follow its log: %s", l.name, status.Cause)
			}
			return err
		})
	}
}

// restart starts a process again until it stays, as a service manager would. A node ends if no broker answers.
func (c *campaign) restart(process *harness.Hub) {
	harness.Must(c, retry(settleTime, process.TryStart))
}

// alive ends the run if a process has died by itself.
func (c *campaign) alive(process *harness.Hub) {
	if err := process.Ended(); err != nil {
		c.Fatalf("%v; see %s", err, process.LogPath)
	}
}

// retry returns nil as soon as try does, or else try's last error.
func retry(limit time.Duration, try func() error) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(250 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}
