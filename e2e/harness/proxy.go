package harness

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkhub/sinkhub/e2e/servers"
)

// Proxy stands between the hub and a server of the test's own, and fails as networks do.
type Proxy struct {
	Addr string

	target   string
	mutex    sync.Mutex
	listener net.Listener
	open     map[*link]bool
	ambushes []*Ambush
	delay    atomic.Int64
	flowing  chan struct{} // closed unless the proxy hangs
	trap     atomic.Pointer[trap]
	t        T
}

// link is one connection through the proxy.
type link struct {
	client, server net.Conn
	// held is set while an ambush keeps a request back, and late from then on.
	held, late atomic.Bool
	// unanswered is set once the next reply is to be lost.
	unanswered atomic.Bool
}

func (l *link) close() {
	l.client.Close()
	l.server.Close()
}

type trap struct {
	stored func() bool
	sprung chan struct{}
}

// NewProxy forwards a loopback port to the target's address.
func NewProxy(t T, target string) *Proxy {
	t.Helper()
	p := &Proxy{Addr: servers.Loopback(servers.FreePort(t)), target: target, open: map[*link]bool{}, flowing: make(chan struct{}), t: t}
	p.Up()
	t.Cleanup(p.Down)
	return p
}

// Up ends an outage or a hang.
func (p *Proxy) Up() {
	p.t.Helper()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.release()
	if p.listener == nil {
		// A child that was being forked when the proxy went down holds the port until it execs.
		Eventually(p.t, func() (err error) {
			p.listener, err = net.Listen("tcp", p.Addr)
			return err
		})
		go p.accept(p.listener)
	}
}

// Down cuts every connection and refuses new ones.
func (p *Proxy) Down() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.listener != nil {
		p.listener.Close()
		p.listener = nil
	}
	p.cut()
	p.release()
}

// Cut closes every connection, and returns how many there were.
func (p *Proxy) Cut() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.cut()
}

func (p *Proxy) cut() (count int) {
	for l := range p.open {
		if !l.held.Load() { // a held request is past the place of the cut
			l.close()
			count++
		}
	}
	return count
}

// Slow delays whatever passes in either direction. Zero ends it.
func (p *Proxy) Slow(delay time.Duration) { p.delay.Store(int64(delay)) }

// Hang keeps connections open and passes nothing on.
func (p *Proxy) Hang() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.release()
	p.flowing = make(chan struct{})
}

func (p *Proxy) release() {
	select {
	case <-p.flowing:
	default:
		close(p.flowing)
	}
}

// LoseReply asks stored before passing on each reply, and the first time it says yes cuts every connection instead.
// So whatever the protocol, what is lost is the word that the write succeeded. The channel closes at the cut.
func (p *Proxy) LoseReply(stored func() bool) <-chan struct{} {
	set := &trap{stored: stored, sprung: make(chan struct{})}
	p.trap.Store(set)
	return set.sprung
}

func (p *Proxy) losesReply() bool {
	set := p.trap.Load()
	if set == nil || !set.stored() {
		return false
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.trap.CompareAndSwap(set, nil) {
		p.cut()
		close(set.sprung)
	}
	return true
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial("tcp", p.target)
		if err != nil {
			client.Close()
			continue
		}
		l := &link{client: client, server: server}
		p.mutex.Lock()
		p.open[l] = true
		if p.listener != listener { // it went down meanwhile
			client.Close()
		}
		p.mutex.Unlock()
		go p.forward(l, client, server, func(request []byte) bool { return p.losesRequest(l, request) })
		go p.forward(l, server, client, func([]byte) bool { return l.unanswered.Load() || p.losesReply() })
	}
}

func (p *Proxy) forward(l *link, from, to net.Conn, lost func([]byte) bool) {
	defer func() {
		if l.late.Load() && from == l.client {
			time.Sleep(time.Second) // a server may drop a request whose sender has hung up
		}
		l.close()
		p.mutex.Lock()
		defer p.mutex.Unlock()
		delete(p.open, l)
	}()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		time.Sleep(time.Duration(p.delay.Load()))
		p.mutex.Lock()
		flowing := p.flowing
		p.mutex.Unlock()
		<-flowing
		if err != nil || lost(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
