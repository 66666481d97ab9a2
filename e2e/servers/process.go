package servers

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

const (
	nobody       = 65534
	startTimeout = 3 * time.Minute
)

// Server is one server process and its folder. To add a kind of server, call New, prepare the folder with Run,
// fill in the fields and call Start.
type Server struct {
	Dir        string
	Command    []string
	Env        []string
	Ready      func() error // nil once the server answers
	StopSignal syscall.Signal

	credential *syscall.Credential
	process    *os.Process
	exited     <-chan struct{}
}

var open sync.Map

// New makes a server's folder. One that refuses root runs as nobody when the tests run as root.
func New(t T, refusesRoot bool) *Server {
	t.Helper()
	// Not t.TempDir: a server may outlive the test, and a socket's path must be short.
	dir, err := os.MkdirTemp("", "sinkhub-")
	must(t, err)
	s := &Server{Dir: dir, StopSignal: syscall.SIGTERM}
	open.Store(s, true)
	if refusesRoot && os.Geteuid() == 0 {
		s.credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, os.Chown(dir, nobody, nobody))
	}
	return s
}

func (s *Server) command(words []string) *exec.Cmd {
	command := exec.Command(words[0], words[1:]...)
	command.Dir = s.Dir
	command.Env = append(os.Environ(), s.Env...)
	command.SysProcAttr = &syscall.SysProcAttr{Credential: s.credential}
	return command
}

// Run runs a set-up command in the server's folder, as the server's user.
func (s *Server) Run(t T, words ...string) {
	t.Helper()
	must(t, run(s.command(words)))
}

// Start starts the server, or starts it again after Stop, and waits until it is ready.
func (s *Server) Start(t T) {
	t.Helper()
	log, err := os.Create(filepath.Join(s.Dir, "server.log"))
	must(t, err)
	defer log.Close()
	command := s.command(s.Command)
	command.Stdout, command.Stderr = log, log
	s.exited, err = Spawn(command)
	must(t, err)
	s.process = command.Process

	deadline := time.After(startTimeout)
	for err = s.Ready(); err != nil; err = s.Ready() {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.exited:
		case <-deadline:
		}
		output, _ := os.ReadFile(log.Name())
		t.Fatalf("%s did not start: %v\n%s", s.Command[0], err, tail(output))
	}
}

// PID returns the id of a running server's process.
func (s *Server) PID() int { return s.process.Pid }

// Stop shuts the server down and keeps its data.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	_ = s.process.Signal(s.StopSignal)
	select {
	case <-s.exited:
	case <-time.After(20 * time.Second):
		_ = s.process.Kill()
		<-s.exited
	}
	s.process = nil
}

// Close stops the server and removes its data.
func (s *Server) Close() {
	s.Stop()
	os.RemoveAll(s.Dir)
	open.Delete(s)
}

// CloseAll closes every server that this process has made.
func CloseAll() {
	var closing sync.WaitGroup
	for s := range open.Range {
		closing.Go(s.(*Server).Close)
	}
	closing.Wait()
}

// Spawn starts a command that, on Linux, dies with this process. The channel closes once it has been waited for.
func Spawn(command *exec.Cmd) (exited <-chan struct{}, err error) {
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	dieWithParent(command.SysProcAttr)
	started, done := make(chan error), make(chan struct{})
	go func() {
		// The kernel ties the child to the thread that started it, so that thread must stay.
		runtime.LockOSThread()
		defer close(done)
		err := command.Start()
		started <- err
		if err == nil {
			_ = command.Wait()
		}
	}()
	return done, <-started
}

var reservedPorts sync.Map

// FreePort reserves a loopback port until this process ends. It lies below the range that the kernel hands
// to clients, so it stays free while its server is stopped.
func FreePort(t T) int {
	t.Helper()
	cache, err := CacheDir()
	must(t, err)
	dir := filepath.Join(cache, "ports")
	must(t, os.MkdirAll(dir, 0o755))
	for range 1000 {
		port := 21000 + rand.IntN(2000)
		lock := flock.New(filepath.Join(dir, fmt.Sprint(port)))
		if held, err := lock.TryLock(); err != nil || !held {
			continue
		}
		// Listening to try the port would lend it to any child that is being forked just then.
		taken, err := net.Dial("tcp", Loopback(port))
		if err != nil {
			reservedPorts.Store(port, lock)
			return port
		}
		taken.Close()
		lock.Close()
	}
	t.Fatalf("no free port")
	return 0
}

// Loopback returns the address of a port on this machine.
func Loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }
