package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	// DefaultCutoverTime bounds a cutover, whose check reads every row twice.
	DefaultCutoverTime = time.Hour
	// leastQuiet is how long the source must be seen to take no writes.
	leastQuiet = 2 * time.Second
	// runPatience is how long a cutover that runs the connector itself bears a failure.
	runPatience = 10 * time.Second
)

// CutoverRequest asks whether an application can be switched to a live connector's target.
type CutoverRequest struct {
	// Timeout is a duration such as 10m.
	Timeout string `json:"timeout,omitempty"`
}

// Cutover is what was found and done.
type Cutover struct {
	Safe bool `json:"safe"`
	// Reasons say why it is not safe.
	Reasons []string `json:"reasons"`
	// CaughtUp says that the target got all that the source had when the cutover began.
	CaughtUp bool `json:"caught_up"`
	// Recopied are the tables that are not followed, which were copied again.
	Recopied []string  `json:"recopied"`
	Verified *Verified `json:"verified,omitempty"`
	// Counters are set, and Lacking is looked for, only once nothing else is against the switch.
	Counters []connectors.CounterSet `json:"counters"`
	Lacking  []connectors.Lack       `json:"lacking"`
}

type cutover struct {
	*connector
	Cutover
	// doing is for when the time runs out.
	doing string
}

func (o *cutover) against(format string, args ...any) {
	o.Reasons = append(o.Reasons, o.definition.Secrets.Redact(fmt.Sprintf(format, args...)))
}

// Cutover waits until the target has caught up, verifies it, sets its counters, and says whether it is safe to
// switch. The connector goes on following. A hub that was given the definition runs it for that long.
func (h *Hub) Cutover(ctx context.Context, name string, request CutoverRequest) (Cutover, error) {
	limit, err := time.ParseDuration(cmp.Or(request.Timeout, DefaultCutoverTime.String()))
	if err != nil || limit <= 0 {
		return Cutover{}, fmt.Errorf("%w: the timeout %q is not a duration such as 10m", ErrBadRequest, request.Timeout)
	}
	c, err := h.findLive(ctx, name)
	if err != nil {
		return Cutover{}, err
	}
	o := &cutover{connector: c, Cutover: Cutover{Reasons: []string{}, Recopied: []string{}, Counters: []connectors.CounterSet{}, Lacking: []connectors.Lack{}}}
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if err := o.carryOut(timed); ctx.Err() != nil {
		return Cutover{}, ctx.Err()
	} else if err != nil && timed.Err() != nil {
		o.against("the time of %s ran out while %s", limit, o.doing)
	} else if err != nil {
		o.against("%s: %v", o.doing, err)
	}
	o.Safe = len(o.Reasons) == 0
	h.audit(ctx, "cutover", name, "safe", o.Safe, "counters", len(o.Counters))
	return o.Cutover, nil
}

func (o *cutover) carryOut(ctx context.Context) (err error) {
	defer o.contain(&err)
	start, err := o.catchUp(ctx)
	if err != nil {
		return err
	}
	quietUntil := time.Now().Add(leastQuiet)
	o.CaughtUp = true
	if err := o.copyUnfollowed(ctx); err != nil {
		return err
	}
	o.doing = "verifying"
	verified, err := o.verifyLive(ctx, VerifyRequest{})
	if err != nil {
		return err
	} else if o.Verified = &verified; !verified.Equal {
		o.against("the target differs from the source in %d of its rows; `sinkhub recopy %s TABLE` copies a table again", verified.Wrong()+verified.Job.Unfit, o.definition.Name)
	}
	pause(ctx, time.Until(quietUntil))
	if err := o.judge(ctx, start); err != nil || len(o.Reasons) > 0 {
		return err
	}
	o.doing = "setting the counters"
	if err := o.succeed(ctx); err != nil {
		return err
	}
	return o.judge(ctx, start) // rebuilding a table can take long
}

// judge looks for dead letters, and for writes at the source since an offset.
func (o *cutover) judge(ctx context.Context, since int64) error {
	end, err := o.catchUp(ctx)
	if err != nil {
		return err
	}
	written, err := o.tallyChanges(ctx, since, end)
	if err != nil {
		return err
	} else if len(written.tables) > 0 {
		o.against("the source is still being written: %s changed during the cutover. Stop the application's writes, and run it again", listSome(sortedKeys(written.tables)))
	}
	dead, err := o.hub.countDead(ctx, o.definition.Name)
	if dead > 0 {
		o.against("there are dead letters (%d); see `sinkhub dead list %s`", dead, o.definition.Name)
	}
	return err
}

func (o *cutover) copyUnfollowed(ctx context.Context) error {
	known, err := o.live.store.tables()
	for _, table := range known {
		if !table.Followed && o.definition.Source.Live.CopiesFirst && !o.definition.Paired() {
			o.Recopied = append(o.Recopied, table.Name)
		}
	}
	if err != nil || len(o.Recopied) == 0 {
		return err
	}
	o.Recopied = sortedSet(o.Recopied)
	if err := o.askCopy(ctx, copyRequest{Tables: o.Recopied, Due: captured.Anew}); err != nil {
		return err
	}
	_, err = o.catchUp(ctx)
	return err
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// catchUp returns an offset before which the topic has, and the target too, all that the source has committed by now.
func (o *cutover) catchUp(ctx context.Context) (end int64, err error) {
	o.doing = "waiting for the target to catch up"
	if running, err := o.holdLock().Locked(capturePurpose); err != nil {
		return 0, err
	} else if !running && o.stored == nil {
		c := newConnector(o.hub, o.definition)
		c.once, c.health.patience = true, runPatience
		if err := c.runAlone(ctx); err != nil {
			return 0, err
		}
		return c.ends[0], nil
	}
	watched, stop := context.WithCancelCause(ctx)
	defer o.start(watched, func(ctx context.Context) error { stop(o.awaitStandstill(ctx)); return nil }).stop()
	if end, err = o.awaitCaptured(watched); err == nil {
		err = o.awaitApplied(watched, end)
	}
	if err != nil && watched.Err() != nil {
		return 0, context.Cause(watched)
	}
	return end, err
}

// awaitApplied has the pump flush, whatever its batch interval, until it is past an offset and has no copy or repair to make.
func (c *connector) awaitApplied(ctx context.Context, end int64) error {
	store := c.live.store
	if err := subscription.Save(ctx, store.state, map[string][]int64{c.flushKey(): {end}}); err != nil {
		return err
	}
	for ; ctx.Err() == nil; pause(ctx, gatePoll/4) {
		progress, err := c.subscription.Progress(ctx)
		if err != nil {
			return err
		} else if progress.Partitions[0].Sync.Offset < end {
			continue
		} else if copying, err := c.isCopying(ctx); err != nil {
			return err
		} else if copying {
			continue
		}
		if now, _, err := subscription.LoadOwned[rounds](store.state, store.roundsKey()); err != nil || now.Unsettled == nil {
			return err
		} else if dead, err := c.hub.countDead(ctx, c.definition.Name); err != nil || dead == 0 {
			return err
		}
	}
	return ctx.Err()
}

// awaitStandstill returns why waiting is of no use, once that has been so for a while.
func (c *connector) awaitStandstill(ctx context.Context) error {
	for moving := time.Now(); ; {
		why := ""
		if now := c.hub.lookUp(c.definition.Name); now == nil {
			return errors.New("the connector was deleted")
		} else if now.stored != nil && now.stored.Pause != "" {
			return fmt.Errorf("the connector is not running: %s", now.stored.Pause)
		} else if blocked, is := now.anyNode(ctx, func(r report) bool { return r.Cause != "" }); is {
			why = "the connector is blocked: " + blocked.Cause
		} else if running, err := c.isDelivering(ctx); err == nil && !running {
			why = "nothing is running the connector; start `sinkhub serve`, or give the path of its definition"
		}
		if why == "" {
			moving = time.Now()
		} else if time.Since(moving) > unattended {
			return errors.New(why)
		}
		if !pause(ctx, 2*gatePoll) {
			return ctx.Err()
		}
	}
}
