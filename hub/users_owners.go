package hub

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/hub/vault"
	"github.com/sinkhub/sinkhub/subscription"
)

const ownerPrefix = "owner/"

// ownership ends with the topic that has this ID, so that a topic made anew is not the last owner's.
// That of NAME.dead goes by the name alone, and covers the connector NAME and its progress, even once deleted.
type ownership struct {
	User    string `json:"user"`
	TopicID string `json:"topic_id,omitempty"`
}

// connectorOf names the connector whose dead letters a topic would hold.
func connectorOf(topic string) (name string, isDead bool) {
	return strings.CutSuffix(topic, definition.DeadTopic(""))
}

// ownerOf returns "" for a topic that is the admins'.
func (h *Hub) ownerOf(topic, id string) string {
	if connector, is := capturerOf(h.cluster.State(), topic); is {
		return h.holderOf(connector)
	}
	owner, _ := sealed[ownership](h, ownerPrefix+topic)
	if _, isDead := connectorOf(topic); !isDead && owner.TopicID != id {
		return ""
	}
	return owner.User
}

// holderOf returns the user who has a connector's name, or "".
func (h *Hub) holderOf(connector string) string {
	return h.ownerOf(definition.DeadTopic(connector), "")
}

// checkOwns gives ErrNoTopic for a topic that does not exist, and ErrForbidden for someone else's.
func (h *Hub) checkOwns(user, name string) (err error) {
	var topic subscription.Topic
	if _, isDead := connectorOf(name); !isDead && !subscription.IsInternal(name) {
		if topic, err = h.cluster.Topic(name); err != nil {
			return err
		}
	}
	if user == "" || h.ownerOf(name, topic.ID) != user {
		return fmt.Errorf("%w: topic %s is not %s's", ErrForbidden, name, user)
	}
	return nil
}

// checkNameIsFree refuses a name under which an admin's connector has left anything.
func (h *Hub) checkNameIsFree(ctx context.Context, name string) error {
	subscriptions, err := h.cluster.Subscriptions(ctx)
	if err != nil {
		return err
	}
	if _, err = h.cluster.Topic(definition.DeadTopic(name)); err != nil && !errors.Is(err, subscription.ErrNoTopic) {
		return err
	}
	if _, captures := capturerOf(h.cluster.State(), definition.ChangesTopic(name)); captures || err == nil || h.lookUp(name) != nil || slices.ContainsFunc(subscriptions, func(s *subscription.Subscription) bool { return s.Connector == name }) {
		return fmt.Errorf("%w: the name %s is someone else's", ErrForbidden, name)
	}
	return nil
}

// holdNames gives users the names of their new connectors.
func (h *Hub) holdNames(ctx context.Context, definitions map[string]storedDefinition) error {
	claims := map[string]ownership{}
	for name, stored := range definitions {
		if stored.Confined && h.holderOf(name) == "" {
			claims[ownerPrefix+definition.DeadTopic(name)] = ownership{User: stored.Owner}
		}
	}
	return vault.Put(ctx, h.vault, claims)
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

// mayCreate keeps a user from making a topic that the hub, or an admin's connector, is going to use.
func (h *Hub) mayCreate(topic string) error {
	name, taken := capturerOf(h.cluster.State(), topic)
	if c := h.lookUp(name); taken || c != nil && c.live != nil && c.subscription.Topic == topic {
		return fmt.Errorf("%w: the hub makes topic %s itself, for the connector %s", ErrForbidden, topic, name)
	}
	return h.checkUnreserved(topic)
}

func (h *Hub) checkUnreserved(topic string) error {
	if _, isDead := connectorOf(topic); isDead || strings.HasPrefix(topic, "_") {
		return fmt.Errorf("%w: only an admin may make a topic whose name starts with _ or ends in .dead", ErrForbidden)
	}
	for _, c := range h.all() {
		d := c.definition
		writes, _ := path.Match(placeholder.ReplaceAllString(d.WritesTopic(), "*"), topic)
		if (c.stored == nil || !c.stored.Confined) && (writes || d.Source.Topic != nil && d.Source.Topic.Topic == topic) {
			return fmt.Errorf("%w: an admin's connector uses topic %s, so only an admin may make it", ErrForbidden, topic)
		}
	}
	return nil
}

// mayWrite says whether a user has a topic, or could make it. A template is judged as each name is filled in.
func (h *Hub) mayWrite(user, topic string) error {
	if placeholder.MatchString(topic) {
		return nil
	}
	err := h.checkOwns(user, topic)
	if errors.Is(err, subscription.ErrNoTopic) {
		return h.mayCreate(topic)
	}
	return err
}

func (h *Hub) setOwner(ctx context.Context, topic string, owner ownership) error {
	if err := vault.Put(ctx, h.vault, map[string]ownership{ownerPrefix + topic: owner}); err != nil {
		return err
	}
	h.audit(ctx, "topic owner set", topic, "owner", owner.User)
	return nil
}

// Owner says whose a topic is. admin stands for all the admins.
type Owner struct {
	Owner string `json:"owner"`
}

// Chown gives a topic to a user.
func (h *Hub) Chown(ctx context.Context, name string, to Owner) (Owner, error) {
	return withVault(ctx, h, func() (Owner, error) {
		owner := ownership{User: to.Owner}
		if _, found := h.account(to.Owner); to.Owner == Admin.Name {
			owner.User = ""
		} else if !found {
			return Owner{}, noUser(to.Owner)
		}
		connector, isDead := connectorOf(name)
		capturer, isCaptured := capturerOf(h.cluster.State(), name)
		switch err := subscription.CheckTopicName(name); {
		case err != nil:
			return Owner{}, fmt.Errorf("%w: %w", ErrBadRequest, err)
		case subscription.IsInternal(name):
			return Owner{}, fmt.Errorf("%w: %s holds the hub's or Kafka's own state", ErrBadRequest, name)
		case isDead && h.lookUp(connector) != nil:
			return Owner{}, fmt.Errorf("%w: %s goes with the connector %s; delete that first, which keeps its progress", ErrBadRequest, name, connector)
		case isCaptured:
			return Owner{}, fmt.Errorf("%w: %s goes with the connector %s", ErrBadRequest, name, capturer)
		case !isDead:
			topic, err := h.cluster.Topic(name)
			if errors.Is(err, subscription.ErrNoTopic) {
				return Owner{}, fmt.Errorf("%w topic %q", ErrNotFound, name)
			} else if err != nil {
				return Owner{}, err
			}
			owner.TopicID = topic.ID
		}
		return to, h.setOwner(ctx, name, owner)
	})
}

// topicsFor is what a definition's sink may write to.
func (h *Hub) topicsFor(d *definition.Definition) connectors.Topics {
	if d.Confinement == nil {
		return topics{h.cluster}
	}
	return ownedTopics{h, d.Confinement.User}
}

type ownedTopics struct {
	hub  *Hub
	user string
}

func (t ownedTopics) Ensure(name string, partitions int) error {
	h := t.hub
	h.claiming.Lock()
	defer h.claiming.Unlock()
	err := h.checkOwns(t.user, name)
	if !errors.Is(err, subscription.ErrNoTopic) {
		return faultIfForbidden(err)
	} else if err := h.mayCreate(name); err != nil {
		return faultIfForbidden(err)
	} else if err := h.cluster.CreateTopic(name, partitions, nil); err != nil {
		return err
	}
	topic, err := h.cluster.Topic(name)
	if err != nil {
		return err
	}
	return h.setOwner(As(context.Background(), Caller{Name: t.user}), name, ownership{t.user, topic.ID})
}

func (t ownedTopics) Produce(ctx context.Context, topic string, records []connectors.Record) error {
	if err := t.hub.checkOwns(t.user, topic); err != nil {
		return faultIfForbidden(err)
	}
	return topics{t.hub.cluster}.Produce(ctx, topic, records)
}

func faultIfForbidden(err error) error {
	if errors.Is(err, ErrForbidden) {
		return connectors.TargetFault(err)
	}
	return err
}
