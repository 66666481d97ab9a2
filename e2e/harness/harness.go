// Package harness drives the built sinkhub binary as a user would: commands, a serving hub, a broker to produce
// to, and a proxy that makes the network fail. Its Kafka client is franz-go, which the product does not use.
//
// A package that uses it needs
//
//	func TestMain(m *testing.M) { harness.Main(m) }
package harness

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/e2e/servers"
)

// T is the part of testing.TB that this package uses, so that a benchmark command can supply it too.
type T interface {
	servers.T
	Failed() bool
	Logf(format string, args ...any)
}

// Patience bounds every wait. It is long because a loaded machine must not fail a test.
var Patience = 60 * time.Second

// Main runs a package's tests, stops the servers that they started, and exits.
func Main(m *testing.M) {
	// These tests mostly wait, so more run at once than there are cores. -parallel overrides this.
	if err := flag.Set("test.parallel", "12"); err != nil {
		panic(err)
	}
	servers.Main(m)
}

// Eventually polls until check returns nil, and fails with its last error if it never does.
func Eventually(t T, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Differ returns an error unless the two are deeply equal.
func Differ[V any](what string, got, want V) error {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	return fmt.Errorf("%s:\n got %.3000s\nwant %.3000s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
}

// Equal ends the test unless the two are deeply equal.
func Equal[V any](t T, what string, got, want V) {
	t.Helper()
	Must(t, Differ(what, got, want))
}

// Contains ends the test unless the text holds every part.
func Contains(t T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func tempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "sinkhub-")
	Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}
