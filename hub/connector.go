package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// connector keeps one definition running.
type connector struct {
	hub        *Hub
	definition *definition.Definition
	logger     *slog.Logger
	health     *health
	progress   *progress
	// subscription is nil for a bounded source.
	subscription *subscription.Subscription
	// live is nil unless the topic is fed from a database's log.
	live *live
	// job is nil unless the source is copied in runs. tally, if set, hears of rows as they are settled.
	job   *job
	tally func([]connectors.Record, []outcome)

	// stored is nil for a definition that was given to this process, and unresolved is why it cannot be used here.
	stored     *storedDefinition
	unresolved error
	grounds    grounds
	// served says that this process runs it. stop ends that, and stopped closes after its last commit.
	served  bool
	stop    context.CancelFunc
	stopped chan struct{}
	// Under serve, a bounded source is read while this node has lock, and otherwise it is standingBy.
	lock       *subscription.Claim
	standingBy atomic.Bool

	// once makes the connector stop when it has caught up with ends, which are fixed when first read.
	once       bool
	ends       []int64
	deadInARow int
	// flushNow tells the pump that a merge is waiting for its batch.
	flushNow   chan struct{}
	deadLogged time.Time
	gate       gate
}

func newConnector(h *Hub, d *definition.Definition) *connector {
	c := &connector{hub: h, definition: d, logger: h.loggerFor(d), progress: &progress{}, flushNow: make(chan struct{}), stop: func() {}}
	c.health = &health{logger: c.logger, secrets: d.Secrets}
	if d.Source.Topic != nil {
		c.subscription = h.cluster.Subscription(d.Name, d.Source.Topic.Topic)
		c.health.awaited = c.subscription.Awaited
	} else if d.Job != nil {
		c.job = &job{store: h.cluster.Job(d.Name), runs: h.runBook(d.Name)}
		c.health.awaited = c.job.store.Group.Awaited
	}
	if d.Source.Live != nil && !d.IsCopy() {
		c.subscription.Remedy = recopyRemedy(d.Name)
		c.live = &live{store: h.captureStore(d.Name), capturing: &health{logger: c.logger, secrets: d.Secrets}, copying: &health{logger: c.logger, secrets: d.Secrets}}
	}
	return c
}

// hasOneReader reports whether only one node at a time reads the source. Nodes share a job unless it names a path.
func (c *connector) hasOneReader() bool {
	return c.subscription == nil && (c.job == nil || len(c.definition.Paths) > 0)
}

func (c *connector) subscriptionID() string {
	if c.subscription != nil {
		return c.subscription.ID
	}
	return c.hub.cluster.Splits(c.definition.Name).ID
}

// persist starts the connector again after each failure, until ctx ends or its health gives up.
func (c *connector) persist(ctx context.Context) error {
	for {
		err := c.attempt(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		if err := c.health.failed(ctx, err); err != nil {
			return err
		}
	}
}

func (c *connector) attempt(ctx context.Context) (err error) {
	defer c.contain(&err)
	if err := c.hub.cluster.State().Sync(ctx, superviseEvery); err != nil {
		return err
	} else if err := c.hub.checkStaysLive(c.definition); err != nil {
		return hopeless(err)
	}
	if c.subscription != nil {
		// Subscribing comes before the target, so that an outage does not move a start of "latest".
		if err := c.subscribe(ctx); err != nil {
			return err
		}
	}
	if err := c.hub.ensureDeadTopic(c.definition.Name); err != nil {
		return err
	} else if c.job != nil {
		return c.followJob(ctx)
	}
	if err := c.hub.checkPair(ctx, c.definition); err != nil {
		return err
	}
	target, err := c.hub.openTarget(c.definition)
	if err != nil {
		return hopeless(err)
	}
	defer target.close()
	target.routes.state = c.hub.cluster.State()
	timed, returned := c.health.await(ctx, 0)
	notes, err := target.prepare(timed)
	if returned(); err != nil {
		return err
	}
	c.progress.setNotes(notes)
	if c.subscription != nil {
		return c.followTopic(ctx, target)
	}
	return c.followSource(ctx, target)
}

// contain turns a panic into this connector's error, and spares the others.
func (c *connector) contain(err *error) {
	if cause := recover(); cause != nil {
		c.logger.Error("panic", "stack", string(debug.Stack()))
		*err = hopeless(fmt.Errorf("a fault in sinkhub itself, which is in the log: %v", cause))
	}
}

func (c *connector) subscribe(ctx context.Context) error {
	err := c.hub.mayReach(c.definition)
	if err == nil && c.live != nil {
		_, err = c.ensureChangesTopic(ctx)
	}
	if err == nil {
		err = c.createSubscription(ctx)
	}
	if err != nil {
		return sourceError(err)
	}
	progress, err := c.subscription.Progress(ctx)
	if err == nil {
		err = c.subscription.Problem(progress)
	}
	if err == nil && c.once && c.ends == nil && c.live == nil {
		var backlog int64
		for _, p := range progress.Partitions {
			c.ends, backlog = append(c.ends, p.End), backlog+p.Lag()
		}
		c.progress.expect(backlog)
	}
	return sourceError(err)
}

// createSubscription takes a start of "latest" for "earliest" if any node has waited for the topic,
// since every record is then newer than the connector.
func (c *connector) createSubscription(ctx context.Context) error {
	start, state := c.definition.Source.Topic.Start.Moment, c.hub.cluster.State()
	if start == subscription.Earliest || c.stored == nil {
		return c.subscription.Create(ctx, start)
	} else if err := state.Sync(ctx, 0); err != nil {
		return err
	}
	key := "awaited/" + c.definition.Name + "/" + c.subscription.Topic
	if _, awaited, _ := subscription.Load[bool](state, key); awaited && start == subscription.Latest {
		start = subscription.Earliest
	}
	err := c.subscription.CreateOnce(ctx, start)
	if errors.Is(err, subscription.ErrNoTopic) && start == subscription.Latest {
		return cmp.Or(subscription.Save(ctx, state, map[string]bool{key: true}), err)
	}
	return err
}

// sourceError marks the errors of a topic that waiting a little will not mend.
func sourceError(err error) error {
	if errors.Is(err, ErrForbidden) || errors.Is(err, subscription.ErrNoTopic) || errors.Is(err, subscription.ErrUndecided) || errors.Is(err, subscription.ErrReplaced) ||
		subscription.IsUnreadable(err) {
		return hopeless(err)
	}
	return err
}

func (h *Hub) decoderFor(d *definition.Definition) (format.Decoder, error) {
	if d.Source.Live != nil && !d.IsCopy() {
		return captured.NewDecoder(h.captureStore(d.Name).shape), nil
	} else if d.Source.Topic != nil {
		return d.Source.Topic.Decoder()
	}
	return &format.Sourced{}, nil
}
