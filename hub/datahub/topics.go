package datahub

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/vault"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	topicPrefix  = vaultPrefix + "topic/"
	schemaPrefix = vaultPrefix + "schema/"

	maxShards    = 256
	maxLifecycle = 3650
	dayMillis    = 24 * 60 * 60 * 1000
	extendMode   = "extend"
)

// topic is a Kafka topic as DataHub's clients see it. Name is the Kafka name, and a shard is a partition.
type topic struct {
	subscription.Topic
	// project and shortName are in lower case.
	project, shortName string
	// fields is nil for a BLOB topic, as one made on the Kafka side is.
	fields []field
	details
}

// details is what is stored of a topic beside its schema. They are stored apart, so that a change
// of comment on one node cannot undo a field appended on another.
type details struct {
	about
	ExpandMode string
}

// ofTopic is a stored value that ends with the topic that has this ID.
type ofTopic[T any] struct {
	TopicID string `json:"topic_id"`
	Value   T      `json:"value"`
}

func load[T any](s *Server, prefix string, t subscription.Topic, otherwise T) (T, error) {
	stored, found, err := vault.Get[ofTopic[T]](s.vault, prefix+t.Name)
	if !found || stored.TopicID != t.ID {
		return otherwise, err
	}
	return stored.Value, nil
}

func save[T any](ctx context.Context, s *Server, prefix string, t subscription.Topic, value T) error {
	return put(ctx, s, prefix+t.Name, ofTopic[T]{t.ID, value})
}

func (s *Server) topicRoutes() {
	s.route(http.MethodPost, topicPath, "create", s.createTopic)
	s.route(http.MethodPost, topicPath, "", s.createTopic)
	s.topicRoute(http.MethodGet, "", "", s.getTopic)
	s.topicRoute(http.MethodPut, "", "", s.updateTopic)
	s.topicRoute(http.MethodDelete, "", "", s.deleteTopic)
	s.topicRoute(http.MethodPost, "", "AppendField", s.appendField)
	for _, action := range []string{"ListSchema", "GetSchema", "RegisterSchema", "DeleteSchema"} {
		s.topicRoute(http.MethodPost, "", action, notServed("a topic has one schema and no schema registry; use GetTopic and AppendField"))
	}
}

// topic finds one that the caller may use.
func (s *Server) topic(ctx context.Context, project, name string) (_ *topic, err error) {
	t := &topic{}
	if t.project, t.shortName, err = foldNames(project, name); err != nil {
		return nil, err
	}
	if t.Topic, err = s.cluster.Topic(t.project + "." + t.shortName); errors.Is(err, subscription.ErrNoTopic) {
		t.Topic, err = s.otherSpelling(ctx, t.project, t.shortName)
	}
	if err != nil {
		return nil, err
	} else if !s.hub.MayUseTopic(ctx, t.Topic) {
		return nil, fail(noPermission, "topic %s is not yours", t.Name)
	} else if err := hub.CheckProducible(ctx, s.cluster, t.Name); err != nil {
		return nil, fail(noPermission, "%v", err)
	} else if t.fields, err = load[[]field](s, schemaPrefix, t.Topic, nil); err != nil {
		return nil, err
	}
	t.details, err = load(s, topicPrefix, t.Topic, details{ExpandMode: extendMode})
	return t, err
}

func (p project) spellings(name string) []subscription.Topic {
	return slices.DeleteFunc(slices.Clone(p.topics), func(t subscription.Topic) bool {
		_, folded, _ := splitName(t.Name)
		return folded != name
	})
}

// otherSpelling finds a topic that was made on the Kafka side with capitals, dashes or more dots.
func (s *Server) otherSpelling(ctx context.Context, project, name string) (subscription.Topic, error) {
	p, err := s.project(ctx, project)
	switch found := p.spellings(name); {
	case err != nil:
		return subscription.Topic{}, err
	case len(found) == 0:
		return subscription.Topic{}, fail(noSuchTopic, "project %s has no topic %s", project, name)
	case len(found) > 1:
		return subscription.Topic{}, fail(invalidParameter, "%s.%s could be any of %d Kafka topics, which differ only in capitals, dots and dashes", project, name, len(found))
	default:
		return found[0], nil
	}
}

func retention(days int) (string, error) {
	if days < 1 || days > maxLifecycle {
		return "", fail(invalidParameter, "Lifecycle must be from 1 to %d days", maxLifecycle)
	}
	return strconv.FormatInt(int64(days)*dayMillis, 10), nil
}

type newTopic struct {
	ShardCount, Lifecycle                         int
	RecordType, RecordSchema, Comment, ExpandMode string
	EnableSchemaRegistry                          bool
}

func (n *newTopic) check() (fields []field, err error) {
	n.RecordType, n.ExpandMode = strings.ToUpper(n.RecordType), strings.ToLower(n.ExpandMode)
	switch {
	case n.ShardCount < 1 || n.ShardCount > maxShards:
		err = fail(invalidParameter, "ShardCount must be from 1 to %d", maxShards)
	case n.ExpandMode != "" && n.ExpandMode != "split" && n.ExpandMode != extendMode:
		err = fail(invalidParameter, "ExpandMode must be split or extend")
	case n.EnableSchemaRegistry:
		err = fail(operationDenied, "a topic has one schema and no schema registry")
	case n.RecordType == "TUPLE":
		fields, err = parseSchema(n.RecordSchema)
	case n.RecordType != "BLOB":
		err = fail(invalidParameter, "RecordType must be TUPLE or BLOB")
	}
	return fields, cmp.Or(err, checkComment(n.Comment))
}

func (s *Server) createTopic(r *request) (any, error) {
	if r.action != "" && r.action != "create" {
		return nil, fail(invalidParameter, "a topic has no action %q", r.action)
	}
	var asked newTopic
	project, name, err := foldNames(r.PathValue("project"), r.PathValue("topic"))
	if err := cmp.Or(err, r.decode(&asked)); err != nil {
		return nil, err
	}
	fields, err := asked.check()
	millis, badLifecycle := retention(asked.Lifecycle)
	if err := cmp.Or(err, badLifecycle); err != nil {
		return nil, err
	}
	s.editing.Lock()
	defer s.editing.Unlock()
	p, err := s.project(r.Context(), project)
	if err != nil {
		return nil, err
	} else if len(p.spellings(name)) > 0 {
		return nil, fail(topicAlreadyExist, "project %s has a topic %s already", project, name)
	}
	prepare := func(ctx context.Context, t subscription.Topic) error {
		if err := save(ctx, s, schemaPrefix, t, fields); err != nil {
			return err
		}
		return save(ctx, s, topicPrefix, t, details{newAbout(ctx, asked.Comment), asked.ExpandMode})
	}
	// Kafka's usual 1 MB is less than one string of DataHub's, but a managed cluster may allow no more.
	configs := map[string]string{"retention.ms": millis, "max.message.bytes": strconv.Itoa(2 * maxBody)}
	if err = s.hub.CreateTopic(r.Context(), project+"."+name, asked.ShardCount, configs, prepare); subscription.IsRefusedSetting(err) {
		delete(configs, "max.message.bytes")
		err = s.hub.CreateTopic(r.Context(), project+"."+name, asked.ShardCount, configs, prepare)
	}
	return nil, err
}

func (s *Server) getTopic(_ *request, t *topic) (any, error) {
	configs, err := s.cluster.TopicConfigs(t.Name)
	reply := struct {
		details
		ShardCount         int
		Lifecycle          int64
		RecordType, Status string
		RecordSchema       string `json:",omitempty"`
	}{details: t.details, ShardCount: t.Partitions, Lifecycle: -1, RecordType: "BLOB", Status: "on"}
	if millis, err := strconv.ParseInt(configs["retention.ms"], 10, 64); err == nil && millis > 0 {
		reply.Lifecycle = (millis-1)/dayMillis + 1
	}
	if t.fields != nil {
		reply.RecordType, reply.RecordSchema = "TUPLE", schemaText(t.fields)
	}
	return reply, err
}

func (s *Server) updateTopic(r *request, t *topic) (any, error) {
	var asked struct {
		Comment   string
		Lifecycle int
	}
	if err := r.decode(&asked); err != nil {
		return nil, err
	} else if err := checkComment(asked.Comment); err != nil {
		return nil, err
	}
	if asked.Lifecycle != 0 {
		if millis, err := retention(asked.Lifecycle); err != nil {
			return nil, err
		} else if err := s.cluster.SetTopicConfig(t.Name, "retention.ms", millis); err != nil {
			return nil, err
		}
		s.hub.Audit(r.Context(), "topic lifecycle set", t.Name, "days", asked.Lifecycle)
	}
	t.Comment, t.LastModifyTime = cmp.Or(asked.Comment, t.Comment), time.Now().Unix()
	return nil, save(r.Context(), s, topicPrefix, t.Topic, t.details)
}

func (s *Server) deleteTopic(r *request, t *topic) (any, error) {
	ctx := context.WithoutCancel(r.Context())
	if err := s.dropConnectors(ctx, t); err != nil {
		return nil, err
	} else if err := s.dropSubscriptions(ctx, t); err != nil {
		return nil, err
	}
	s.editing.Lock()
	defer s.editing.Unlock()
	if err := s.cluster.DeleteTopic(t.Name); err != nil {
		return nil, err
	}
	s.hub.Audit(ctx, "topic deleted", t.Name)
	return nil, s.vault.Delete(ctx, topicPrefix+t.Name, schemaPrefix+t.Name)
}

func (s *Server) appendField(r *request, t *topic) (any, error) {
	var asked struct {
		FieldName, FieldComment string
		FieldType               fieldType
	}
	if err := r.decode(&asked); err != nil {
		return nil, err
	} else if t.fields == nil {
		return nil, fail(operationDenied, "%s is a BLOB topic, which has no fields", t.Name)
	}
	ctx, added := r.Context(), field{Name: asked.FieldName, Type: asked.FieldType, Comment: asked.FieldComment, Appended: true}
	if _, err := withField(t.fields, added); err != nil {
		return nil, err
	}
	// Batches carry fields by position, so two nodes must never give one position to two fields.
	err := s.cluster.Subscription(schemaPrefix, t.Name).Exclusively(ctx, "append", func(ctx context.Context) error {
		if err := s.vault.Sync(ctx, 0); err != nil {
			return err
		}
		fields, err := load(s, schemaPrefix, t.Topic, t.fields)
		if err != nil {
			return err
		} else if t.fields, err = withField(fields, added); err != nil {
			return err
		}
		return save(ctx, s, schemaPrefix, t.Topic, t.fields)
	})
	if err != nil {
		return nil, err
	}
	s.hub.Audit(ctx, "field appended", t.Name, "field", asked.FieldName)
	return nil, nil
}
