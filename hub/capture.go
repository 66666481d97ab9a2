package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/mapping"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
	"github.com/sinkhub/sinkhub/subscription/records"
)

const (
	capturePurpose = "capture"
	// orderEvery gathers the tables that fall due together into one copy.
	orderEvery = 250 * time.Millisecond
	// steadyAfter is how long a log must be followed before an earlier failure counts as over.
	steadyAfter = 2 * time.Second
)

// keepCapturing follows the source's logs whenever no other node does, and whatever becomes of the target.
// It returns an error only if its health gives up.
func (c *connector) keepCapturing(ctx context.Context) error {
	health := c.live.capturing
	for ctx.Err() == nil {
		var gaveUp error
		err := c.holdLock().Own(ctx, capturePurpose, c.hub.instance, func(lock *subscription.Claim) error {
			// What blocked it is then the next owner's to find.
			defer health.passed(writing)
			for owned := lock.Context(); owned.Err() == nil && gaveUp == nil; {
				if err := c.capture(lock); errors.Is(err, subscription.ErrClaimLost) {
					return nil
				} else if owned.Err() == nil && !errors.Is(err, errBeginAnew) {
					gaveUp = health.failed(owned, stagedError{fmt.Errorf("capture: %w", splitError(err)), reading})
				}
				if owned.Err() != nil {
					gaveUp = nil
				}
			}
			return nil
		})
		if err != nil && ctx.Err() == nil {
			gaveUp = health.failed(ctx, err)
		}
		if gaveUp != nil && ctx.Err() == nil {
			return gaveUp
		}
	}
	return nil
}

// openLogs does not connect.
func (h *Hub) openLogs(d *definition.Definition) (logs []connectors.Log, closeAll func(), err error) {
	source, err := d.Source.Live.Settings.Open(h.env(d))
	if err != nil {
		return nil, nil, hopeless(err)
	}
	closeAll = func() { _ = source.(io.Closer).Close() } // it was only read
	if logs, err = source.(connectors.Logged).Logs(); err != nil {
		closeAll()
		return nil, nil, hopeless(err)
	}
	return logs, closeAll, nil
}

// ensureChangesTopic returns the most bytes that one of its records may have.
func (c *connector) ensureChangesTopic(ctx context.Context) (largest int, err error) {
	name := c.subscription.Topic
	if err := c.takeChangesTopic(ctx); err != nil {
		return 0, err
	}
	if err := ensureRoomy(func(configs map[string]string) error {
		configs["cleanup.policy"] = "delete"
		return c.hub.cluster.EnsureTopic(name, 1, configs)
	}); err != nil {
		return 0, err
	}
	if topic, err := c.hub.cluster.Topic(name); err != nil {
		return 0, err
	} else if topic.Partitions != 1 {
		return 0, hopeless(fmt.Errorf("the topic %s has %d partitions, and the hub needs one to keep a log's order; delete it, or rename the connector", name, topic.Partitions))
	}
	configs, err := c.hub.cluster.TopicConfigs(name)
	largest, _ = strconv.Atoi(configs["max.message.bytes"])
	// A dead letter must have room for the record and its headers.
	return min(cmp.Or(largest, 1<<20), records.MaxBytes) - 16<<10, err
}

func (c *connector) changesSpan() (subscription.Span, error) {
	return c.hub.firstSpan(c.subscription.Topic)
}

var errBeginAnew = errors.New("a lost log is to be begun anew")

// capture runs until something fails, and always returns an error.
func (c *connector) capture(lock *subscription.Claim) (err error) {
	defer c.contain(&err)
	group, ctx := errgroup.WithContext(lock.Context())
	s := &scribe{
		connector: c, lock: lock, ctx: ctx, routes: newRoutes(c.definition), shapes: map[string]*connectors.SourceTable{},
		mapper:  mapping.New(c.definition.Source.Mapping, c.definition.Sink.Mapping, true),
		stirred: make(chan struct{}, 1), filled: make(chan struct{}, 1), emptied: make(chan struct{}),
	}
	if err := s.open(); err != nil {
		return err
	}
	logs, closeLogs, err := c.hub.openLogs(c.definition)
	if err != nil {
		return err
	}
	defer closeLogs()
	if err := s.prepare(logs); err != nil {
		return err
	}
	c.live.prepared.Store(true)
	saveEvery := time.Second
	if c.once {
		saveEvery = 100 * time.Millisecond
	}
	run := func(work func() error) {
		group.Go(func() (err error) {
			defer c.contain(&err)
			return cmp.Or(work(), ctx.Err(), io.ErrUnexpectedEOF)
		})
	}
	for _, log := range logs {
		from := s.Logs[log.Name()]
		to := &receiver{scribe: s, log: log.Name(), reached: from.From, repeats: from, encoders: map[logTable]*tableEncoder{}}
		run(func() error { return s.follow(log, to) })
	}
	began, noted := time.Now(), false
	run(s.keepOrdering)
	run(func() error {
		return s.write(saveEvery, func(mark captureMark) {
			for _, log := range logs {
				log.Stored(mark.Logs[log.Name()].From)
			}
			if time.Since(began) > steadyAfter {
				c.live.capturing.passed(writing)
				noted = noted || c.live.store.noteKept(ctx, true, logs...) == nil
				s.mu.Lock()
				defer s.mu.Unlock()
				clear(s.Lost) // as when only the url was wrong
			}
		})
	})
	err = group.Wait()
	if lost, is := errors.AsType[lostLog](err); is {
		return s.lose(lost)
	}
	return err
}

func (s *scribe) open() (err error) {
	store := s.live.store
	if err := s.hub.mayReach(s.definition); err != nil {
		return sourceError(err)
	} else if s.largest, err = s.ensureChangesTopic(s.ctx); err != nil {
		return err
	} else if s.book, err = s.readBook(s.ctx); err != nil {
		return err
	}
	for _, table := range s.tables {
		if s.shapes[table.Shape], err = store.shape(s.ctx, table.Shape); err != nil {
			return err
		}
	}
	if s.deselected, _, err = subscription.Load[map[string]bool](store.state, store.deselectedKey()); err != nil {
		return err
	} else if s.deselected == nil {
		s.deselected = map[string]bool{}
	}
	// What is made at the source bears this name, which must outlast a move to other brokers.
	if _, named, err := subscription.Load[string](store.state, store.hubKey()); named || err != nil {
		return err
	}
	return subscription.Save(s.ctx, store.state, map[string]string{store.hubKey(): s.hub.cluster.ID})
}

// lostLog is a log's *connectors.LostLog.
type lostLog struct {
	error
	log string
}

func (s *scribe) follow(log connectors.Log, to *receiver) error {
	err := log.Follow(s.ctx, to.reached, to)
	if _, lost := errors.AsType[*connectors.LostLog](err); lost {
		return lostLog{err, log.Name()}
	}
	return err
}

// lose keeps what was read before a log was lost, and notes that it may be begun anew.
func (s *scribe) lose(lost lostLog) error {
	s.ctx = s.lock.Context()
	book, err := s.readBook(s.ctx)
	if err != nil {
		return err
	}
	book.Lost[lost.log] = s.definition.Secrets.Redact(lost.Error())
	s.book, s.pending = book, page{}
	if _, err := s.flush(&page{}, true); err != nil {
		return err
	} else if id, request, _ := s.live.store.nextRequest(); id != "" && len(request.Tables) == 0 {
		return errBeginAnew
	}
	return hopeless(fmt.Errorf("%w. Nothing was skipped. `sinkhub recopy %s` copies every table again, and follows the log from its present end", lost.error, s.definition.Name))
}
