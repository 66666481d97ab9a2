package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// Summary is what one connector did in a run.
type Summary struct {
	Name string `json:"name"`
	Totals
	Error string `json:"error,omitempty"`
	// Run is a job's. Its totals, which are also the summary's, include what was copied before it was resumed.
	Run *Run `json:"run,omitempty"`
	// Kept tells of what a live connector's source keeps for its next run.
	Kept []string `json:"kept,omitempty"`
}

// Run delivers until each connector has caught up with its source's end as it stood when the
// connector began. One that reads a topic waits for those that write it. Each bears failures for patience.
func (h *Hub) Run(ctx context.Context, patience time.Duration) []Summary {
	defer h.boundStop(ctx)()
	summaries := make([]Summary, len(h.connectors))
	done := map[*connector]chan struct{}{}
	for _, c := range h.connectors {
		c.once, c.health.patience, done[c] = true, patience, make(chan struct{})
	}
	var running sync.WaitGroup
	for i, c := range h.connectors {
		running.Go(func() {
			defer close(done[c])
			for _, upstream := range h.connectors {
				// In a ring nobody can go first, so nobody waits.
				if upstream.feeds(c) && !h.leadsTo(c, upstream, nil) {
					<-done[upstream]
				}
			}
			err := c.runAlone(ctx)
			summaries[i] = Summary{Name: c.definition.Name, Totals: c.progress.snapshot().totals}
			if err != nil {
				summaries[i].Error = c.definition.Secrets.Redact(err.Error())
			}
			if c.isLive() {
				summaries[i].Kept = h.captureStore(c.definition.Name).leftovers(nil)
			}
			if c.job != nil && c.job.run.ID != "" {
				c.leaveRun(ctx, summaries[i].Error)
				summaries[i].Run, summaries[i].Totals = &c.job.run, c.job.run.Totals
			}
		})
	}
	running.Wait()
	return summaries
}

func (c *connector) feeds(other *connector) bool {
	return other.subscription != nil && slices.Contains(
		[]string{c.definition.WritesTopic(), definition.DeadTopic(c.definition.Name)}, other.subscription.Topic)
}

func (h *Hub) leadsTo(from, to *connector, visited []*connector) bool {
	return from == to || slices.ContainsFunc(h.connectors, func(next *connector) bool {
		return from.feeds(next) && !slices.Contains(visited, next) && h.leadsTo(next, to, append(visited, from))
	})
}

// runAlone keeps out a second run on this machine, which the brokers would take for a restart.
func (c *connector) runAlone(ctx context.Context) error {
	lock := flock.New(filepath.Join(os.TempDir(), "sinkhub-"+subscription.Digest(c.hub.cluster.ID, c.hub.instance, c.subscriptionID())+".lock"))
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("locking the run: %w", err)
	} else if !locked {
		return errors.New("another `sinkhub run` on this machine is running this connector")
	}
	defer lock.Close()
	defer os.Remove(lock.Path())
	err := c.run(ctx)
	if err == nil && ctx.Err() != nil && (c.job == nil || c.job.run.State != RunSucceeded) {
		return errors.New("stopped by a signal; the next run goes on from here")
	}
	return err
}

// Done returns how many records a run has read, and how many it knows of so far. Commits would stand
// still while a slow source fills a batch.
func (h *Hub) Done() (done, expected int64) {
	for _, c := range h.connectors {
		view := c.progress.snapshot()
		done, expected = done+view.done+view.waiting, expected+max(view.expected, view.done+view.waiting)
	}
	return done, expected
}
