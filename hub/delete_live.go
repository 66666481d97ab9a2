package hub

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

const beingDeleted = "its deletion is not finished; `sinkhub delete` tries again"

// deleteLive also forgets the connector's progress, which is nothing without its place in the log. The definition
// goes last, so that a deletion which fails shows in status and can be tried again.
func (h *Hub) deleteLive(ctx context.Context, c *connector, request DeleteRequest) (deleted Deleted, err error) {
	name := c.definition.Name
	if c.stored != nil {
		stored := *c.stored
		if stored.Pause != fileRemoved {
			stored.Pause, stored.PauseSince = beingDeleted, time.Now().UTC()
		}
		if err := h.store(ctx, map[string]storedDefinition{name: stored}); err != nil {
			return deleted, err
		}
		c.awaitStop(ctx)
		c.awaitPeers(ctx)
	} else if running, err := c.holdLock().Locked(capturePurpose); err != nil {
		return deleted, err
	} else if running {
		return deleted, fmt.Errorf("another process is running %s; stop it, or leave out the path to delete it from its hub", name)
	}

	patient, cancel := context.WithTimeout(ctx, 2*holdPatience)
	defer cancel()
	// With the capture's lock, no node can make again what is dropped.
	err = c.holdLock().Exclusively(patient, capturePurpose, func(ctx context.Context) (err error) {
		if deleted, err = c.dropAtSource(ctx, request.Force); err != nil {
			return err
		}
		topic := definition.ChangesTopic(name)
		if _, has := capturerOf(h.cluster.State(), topic); has {
			if err := h.cluster.DeleteTopic(topic); err != nil && !errors.Is(err, subscription.ErrNoTopic) {
				return err
			}
		}
		return c.forget(ctx)
	})
	if err == nil && c.stored != nil {
		err = h.vault.Delete(ctx, definitionPrefix+name)
		h.reconcile()
	}
	if err != nil {
		return Deleted{}, c.definition.Secrets.RedactError(err)
	}
	h.observer.gauges.Delete(gaugeKey{name, definition.ChangesTopic(name)})
	h.audit(ctx, "connector deleted", name, "left", deleted.Left)
	return deleted, h.cluster.State().Sync(ctx, 0)
}

func (c *connector) dropAtSource(ctx context.Context, force bool) (Deleted, error) {
	name, store := c.definition.Name, c.hub.captureStore(c.definition.Name)
	if err := store.state.Sync(ctx, 0); err != nil {
		return Deleted{}, err
	}
	var (
		dropped []connectors.Log
		failure error
		removed string
	)
	if len(store.kept()) == 0 {
		// Nothing was made, so a source that is down or wrongly named holds nothing up.
	} else if c.live == nil {
		failure = errors.New("its definition is not at hand; give the path of one after its name")
	} else if logs, closeLogs, err := c.hub.openLogs(c.definition); err != nil {
		failure = err
	} else {
		defer closeLogs()
		for _, log := range logs {
			if err := log.Drop(ctx); err != nil {
				failure = errors.Join(failure, err)
			} else {
				dropped = append(dropped, log)
			}
		}
	}
	left := store.leftovers(dropped)
	if failure != nil && len(left) > 0 && !force {
		return Deleted{}, fmt.Errorf("%s is stopped and not deleted, since its source could not be cleaned up: %w.\n%s\nTry again, or pass --force to delete it and leave that to you",
			name, failure, strings.Join(left, "\n"))
	}
	for _, k := range keptBy(dropped...) {
		removed += k.What + " at " + k.Server + ", "
	}
	return Deleted{Left: left, Note: fmt.Sprintf("%sits progress and the topic %s are removed, and its dead letters stay in %s",
		removed, definition.ChangesTopic(name), definition.DeadTopic(name))}, nil
}
