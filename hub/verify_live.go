package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// capturePatience is how long a check waits for the capture to have what changed while the tables were read.
const capturePatience = time.Minute

var errNotCopied = errors.New("a copy is due or under way, so the target cannot be judged yet; `sinkhub status` shows how far it is")

// verifyLive compares the source's tables with the target. A key that has a change in the topic, from the sync
// point before the reading to the source's position after it, is in flight and is not judged.
func (c *connector) verifyLive(ctx context.Context, request VerifyRequest) (Verified, error) {
	if request.Repair {
		return Verified{}, fmt.Errorf("%w: a live connector's table is repaired by `sinkhub recopy %s TABLE`", ErrBadRequest, c.definition.Name)
	}
	progress, err := c.subscription.Progress(ctx)
	if err != nil && !errors.Is(err, subscription.ErrNoSubscription) && !errors.Is(err, subscription.ErrNoTopic) {
		return Verified{}, err
	} else if err != nil {
		return Verified{}, errNotCopied
	}
	synced := max(progress.Partitions[0].Sync.Offset, progress.Partitions[0].First)
	if copying, err := c.isCopying(ctx); err != nil {
		return Verified{}, err
	} else if copying {
		return Verified{}, errNotCopied
	}
	only, notes, err := c.comparable(ctx)
	if err != nil {
		return Verified{}, err
	}
	// Nothing else writes a migration's target, so a row that the source lacks is a delete that was missed.
	request.SoleWriter = request.SoleWriter || c.definition.Extent != definition.Part
	report, err := newConnector(c.hub, c.definition.Copy("verify", only)).verifyWith(ctx, request, func(ctx context.Context, v *verification) error {
		return c.touchInFlight(ctx, v, progress, synced)
	})
	if errors.Is(err, ErrBadRequest) { // which quotes no setting
		return report, err
	}
	report.Notes = append(report.Notes, notes...)
	for i, note := range report.Notes {
		report.Notes[i] = c.definition.Secrets.Redact(note)
	}
	return report, c.definition.Secrets.RedactError(err)
}

// isCopying reports whether the capture has not begun, or a copy is asked for, due or among the rounds.
func (c *connector) isCopying(ctx context.Context) (bool, error) {
	store := c.live.store
	if err := store.state.Sync(ctx, 0); err != nil {
		return false, err
	}
	mark, markErr := store.mark()
	now, _, err := subscription.LoadOwned[rounds](store.state, store.roundsKey())
	id, _, _ := store.nextRequest()
	return len(mark.Logs) == 0 || mark.Due || id != "" && id != mark.Answered || len(now.Queue) > 0, errors.Join(markErr, err)
}

// comparable lists the tables whose targets should equal them, or is nil if all should.
func (c *connector) comparable(ctx context.Context) (only map[string]captured.Due, notes []string, err error) {
	known, err := c.live.store.tables()
	only = map[string]captured.Due{}
	var logged, unfollowed []string
	for _, table := range known {
		shape, err := c.live.store.shape(ctx, table.Shape)
		if err != nil {
			return nil, nil, err
		} else if table.Followed && len(shape.Key)+len(c.definition.Sink.Key) == 0 {
			logged = append(logged, table.Name)
		} else if only[table.Name] = captured.Over; !table.Followed {
			unfollowed = append(unfollowed, table.Name)
		}
	}
	if len(unfollowed) > 0 {
		notes = append(notes, "not followed, so they differ if they have changed since they were copied: "+listSome(sortedSet(unfollowed)))
	}
	if len(logged) == 0 {
		return nil, notes, err
	}
	return only, append(notes, "not compared, since they have no key and their targets are logs of changes: "+listSome(sortedSet(logged))), err
}

// touchInFlight takes out of a comparison each key that has changed at the source since an offset was delivered.
func (c *connector) touchInFlight(ctx context.Context, v *verification, progress *subscription.Progress, from int64) error {
	running, err := c.holdLock().Locked(capturePurpose)
	if err != nil {
		return err
	} else if running {
		patient, cancel := context.WithTimeout(ctx, capturePatience)
		defer cancel()
		_, err = c.awaitCaptured(patient)
	}
	if !running || err != nil {
		v.note("the source's latest changes may not be captured, as when the connector is not running, and those count as differences")
	}
	span, err := c.changesSpan()
	if err != nil {
		return err
	}
	if changes, err := c.tallyChanges(ctx, from, span.End); err != nil {
		return err
	} else if len(changes.orders) > 0 {
		return errNotCopied
	}
	to, err := c.hub.openTarget(c.definition)
	if err != nil {
		return err
	}
	defer to.close()
	touching := &verification{connector: c, target: to, stream: &connectors.Stream{Name: c.subscription.Topic, Incarnation: progress.Incarnation()}}
	touching.recorder = newRecorder(to, to.sink.(connectors.Verifier), v.recorder.book)
	touching.recorder.unsettled = true
	return touching.convert(ctx, []int64{from}, []int64{span.End})
}
