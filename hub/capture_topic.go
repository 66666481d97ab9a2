package hub

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// topicKey is set from before the connector's topic is made until after it is deleted. Without it, a topic
// of that name is an ordinary one.
func (s captureStore) topicKey() string { return s.prefix + "topic" }

// capturerOf names the live connector whose topic this is, as of the state's last Sync.
func capturerOf(state *subscription.State, topic string) (connector string, is bool) {
	connector, may := strings.CutSuffix(topic, definition.ChangesTopic(""))
	if may {
		_, is, _ = subscription.Load[bool](state, newCaptureStore(state, connector).topicKey())
	}
	return connector, is
}

// CheckProducible refuses a live connector's topic, which only its capture may write or change.
func CheckProducible(ctx context.Context, cluster *subscription.Cluster, topic string) error {
	if strings.HasSuffix(topic, definition.ChangesTopic("")) {
		_ = cluster.State().Sync(ctx, superviseEvery) // a user's own login may not read it
	}
	if connector, is := capturerOf(cluster.State(), topic); is {
		return fmt.Errorf("%w: topic %s holds what the connector %s has captured, and nothing else may write it", ErrForbidden, topic, connector)
	}
	return nil
}

// isLive also holds for a connector whose definition is not at hand.
func (c *connector) isLive() bool {
	name, is := capturerOf(c.hub.cluster.State(), definition.ChangesTopic(c.definition.Name))
	return c.live != nil || is && (c.subscription == nil || c.subscription.Topic == definition.ChangesTopic(name))
}

// mayCapture says whether a live definition has its topic or may take it: one that is missing, or empty and its owner's.
func (h *Hub) mayCapture(ctx context.Context, d *definition.Definition) error {
	state, name, user := h.cluster.State(), d.Source.Topic.Topic, confinedTo(d)
	if _, has := capturerOf(state, name); has {
		return nil
	}
	topic, err := h.cluster.Topic(name)
	switch missing := errors.Is(err, subscription.ErrNoTopic); {
	case missing && user == "":
		return nil
	case missing:
		return h.checkUnreserved(name)
	case err != nil:
		return err
	}
	spans, err := h.cluster.Spans(topic)
	if err == nil {
		err = state.Sync(ctx, 0) // another node may have just made it
	}
	if _, has := capturerOf(state, name); has || err != nil {
		return err
	} else if h.TopicOwner(topic) != user || len(spans) != 1 || spans[0].End > 0 {
		return fmt.Errorf("%w: %s would capture its source's log to the topic %s, which is in other use; give the connector another name", ErrForbidden, d.Name, name)
	}
	return nil
}

// takeChangesTopic comes before the topic is made.
func (c *connector) takeChangesTopic(ctx context.Context) error {
	store := c.live.store
	if err := store.state.Sync(ctx, 0); err != nil {
		return err
	} else if _, has := capturerOf(store.state, c.subscription.Topic); has {
		return nil
	} else if err := c.hub.mayCapture(ctx, c.definition); err != nil {
		return sourceError(err)
	} else if err := subscription.Save(ctx, store.state, map[string]bool{store.topicKey(): true}); err != nil {
		return err
	}
	return store.state.Sync(ctx, 0)
}

// checkStaysLive refuses a definition that would stop following a log and leave the source keeping it.
func (h *Hub) checkStaysLive(d *definition.Definition) error {
	if _, was := capturerOf(h.cluster.State(), definition.ChangesTopic(d.Name)); !was || d.Source.Live != nil {
		return nil
	}
	return fmt.Errorf("%w: %s follows a change log, which its source may be keeping for it, and this definition does not. "+
		"First run `sinkhub delete %[2]s` with the definition as it was, or use another name", ErrBadRequest, d.Name)
}
