package hub

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// live is what a connector has that follows a database's log.
type live struct {
	store captureStore
	// The capture and a copy fail and recover apart from the pump.
	capturing, copying *health
	// prepared says that this process has captured, so the stored mark is of its definition.
	prepared atomic.Bool
	// sieve is the running pump's.
	sieve atomic.Pointer[sieve]
	// unsettled says that the target may refuse sound rows for now.
	unsettled atomic.Bool
	shapes    shapeHistory
	// refilling says that the pump has asked for a copy.
	refilling atomic.Bool
	// nextCheck is when a source that has failed its check may be checked again.
	nextCheck time.Time
	// repeating, while a pump runs, hears that it is about to write changes again which the target may have.
	repeating func(context.Context) error
	// spent is the error of a copy that would fail the same way again.
	spent error
}

// healths are those of the parts that can block a connector.
func (c *connector) healths() []*health {
	if c.live == nil {
		return []*health{c.health}
	}
	return []*health{c.live.capturing, c.live.copying, c.health}
}

// runLive is run with the capture beside it.
func (c *connector) runLive(ctx context.Context) error {
	c.live.capturing.patience, c.live.copying.patience = c.health.patience, c.health.patience
	both, stop := context.WithCancel(ctx)
	var (
		capturing sync.WaitGroup
		failure   error
	)
	capturing.Go(func() {
		defer stop()
		failure = c.keepCapturing(both)
	})
	err := c.keepDelivering(both)
	stop()
	if capturing.Wait(); failure != nil {
		return failure
	}
	return err
}
