package hub

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/mapping"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

const maxTargets = 10_000

// route is a source table and the target that it was the first to be written to.
type route struct {
	Server   string `json:"server,omitempty"`
	Database string `json:"database,omitempty"`
	Schema   string `json:"schema,omitempty"`
	Table    string `json:"table,omitempty"`
	Target   string `json:"target"`
}

func (r route) source() *connectors.SourceTable {
	return &connectors.SourceTable{Server: r.Server, Database: r.Database, Schema: r.Schema, Table: r.Table}
}

// routes sends each source table to its target, and keeps two from sharing one by accident.
// Which table has which target is stored, so that this holds across batches, restarts and nodes.
type routes struct {
	definition *definition.Definition
	// state is nil when nothing is to be stored.
	state *subscription.State
	// mu guards the rest, since batches in flight share them.
	mu sync.Mutex
	// owners is by the target's name in lower case, since some servers ignore case.
	owners map[string]route
	// loaded says that owners has had every stored route.
	loaded bool
	// known has the target of each source table met so far, keyed by a route that has none.
	known map[route]destination
	// shards has the table that each value of a target's shard key stands for.
	shards map[destination]route
}

type destination struct {
	name     string
	included bool
	// shardColumn and shard are the name and value of the table's shard key, if it has one.
	shardColumn, shard string
	// published is the table's name in a topic that keeps its tables apart.
	published string
}

func newRoutes(d *definition.Definition) *routes {
	return &routes{definition: d, owners: map[string]route{}, known: map[route]destination{}, shards: map[destination]route{}}
}

func (r *routes) prefix() string { return "route/" + r.definition.Name + "/" }

// load reads the stored routes that today's definition still makes. Once it has read them all, it reads only
// that of the target, if one is named.
func (r *routes) load(ctx context.Context, target string) error {
	if r.state == nil {
		return nil
	}
	if err := r.state.Sync(ctx, 0); err != nil {
		return err
	}
	keys := []string{r.prefix() + strings.ToLower(target)}
	if target == "" || !r.loaded {
		keys = r.state.Keys(r.prefix())
	}
	for _, key := range keys {
		owner, found, err := subscription.Load[route](r.state, key)
		if err != nil {
			return err
		} else if !found {
			continue
		}
		if to, err := r.plan(owner.source()); err == nil && to.included && to.name == owner.Target {
			r.owners[strings.ToLower(owner.Target)] = owner
		}
	}
	r.loaded = true
	return nil
}

// targets lists the tables that the connector has written, or the one that it names.
func (r *routes) targets(ctx context.Context) ([]string, error) {
	if name := r.definition.Sink.Target; !mapping.IsTemplate(name) {
		return []string{name}, nil
	}
	err := r.load(ctx, "")
	var names []string
	for owner := range maps.Values(r.owners) {
		names = append(names, owner.Target)
	}
	slices.Sort(names)
	return names, err
}

// plan says where the definition sends a table. Its error is a *connectors.RowError, unless the definition is at fault.
func (r *routes) plan(source *connectors.SourceTable) (destination, error) {
	if !r.definition.Source.Mapping.Includes(source) {
		return destination{}, nil
	}
	place, err := r.definition.Source.Mapping.Place(source)
	if err != nil {
		return destination{}, hopeless(err)
	}
	name, unfit := mapping.Route(r.definition.Sink.Target, place.Table)
	if unfit != nil {
		return destination{}, unfit
	}
	if d := r.definition; d.WritesTopic() != "" && d.Source.Topic != nil && (name == d.Source.Topic.Topic || name == definition.DeadTopic(d.Name)) {
		return destination{}, connectors.Refuse(connectors.Conflict, "its table would go to %s, which is this connector's own topic", name)
	}
	to := destination{name: name, included: true, shardColumn: place.ShardColumn, shard: place.Shard}
	if r.definition.Publishing().Shared {
		to.published = place.Table.Name()
	}
	return to, nil
}

// rival returns the other table that has a target, if one has.
func (r *routes) rival(source *connectors.SourceTable, name string) (other *connectors.SourceTable) {
	if owner, taken := r.owners[strings.ToLower(name)]; taken && owner.Table != "" && source.Table != "" && owner.source().Name() != source.Name() {
		return owner.source()
	}
	return nil
}

// displaced reports whether a table's target is another's.
func (r *routes) displaced(ctx context.Context, source *connectors.SourceTable, name string) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := r.load(ctx, name)
	return r.rival(source, name) != nil && !r.definition.Source.Mapping.Merges(source) && !r.definition.Sink.Mixes, err
}

// take returns a table's destination, and makes the target its own.
func (r *routes) take(ctx context.Context, source *connectors.SourceTable) (destination, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := route{Server: source.Server, Database: source.Database, Schema: source.Schema, Table: source.Table}
	to, known := r.known[key]
	if known {
		return to, nil
	}
	to, err := r.plan(source)
	if err == nil && to.included {
		err = r.claim(ctx, source, key, to)
	}
	if err != nil {
		return to, err
	}
	if len(r.known) > 10*maxTargets {
		clear(r.known)
		clear(r.shards)
	}
	r.known[key] = to
	return to, nil
}

// mayShare says why a table cannot have a target beside those that have it already.
func (r *routes) mayShare(source *connectors.SourceTable, claim route, to destination) error {
	twin, taken := r.shards[to]
	if owner, has := r.owners[strings.ToLower(to.name)]; has && !taken && to.shardColumn != "" {
		theirs, _ := r.plan(owner.source())
		owner.Target = ""
		twin, taken = owner, theirs == to
	}
	if taken && twin != claim && to.shardColumn == "" {
		return fmt.Errorf("tables %s and %s would both be published as %s; merge them with a shard_key", twin.source().FullName(), source.FullName(), to.published)
	} else if taken && twin != claim {
		return fmt.Errorf("tables %s and %s would both go to %s with the %s %s; give their shard_key a value that tells them apart",
			twin.source().FullName(), source.FullName(), to.name, to.shardColumn, connectors.Quote(to.shard))
	}
	other := r.rival(source, to.name)
	if other == nil || to.published != "" {
		return nil
	}
	switch theirs, _ := r.plan(other); {
	case theirs.shardColumn != to.shardColumn:
		return fmt.Errorf("tables %s and %s would both go to %s, so they need the same shard_key", other.Name(), source.Name(), cmp.Or(to.name, "one target"))
	case to.shardColumn == "" && !r.definition.Source.Mapping.MergeTables && !r.definition.Sink.Mixes:
		return fmt.Errorf("tables %s and %s would both go to %s. Pick one with the source's tables, give each its own target with a name such as "+
			"\"{database}_{table}\" or under per_table, or merge them with a shard_key or merge_tables: true", other.Name(), source.Name(), cmp.Or(to.name, "one target"))
	}
	return nil
}

func (r *routes) claim(ctx context.Context, source *connectors.SourceTable, claim route, to destination) error {
	// A run meets all of its tables at once, and the next may rightly have others, as with a date in their names.
	if r.definition.Job == nil || r.definition.IsCopy() {
		if err := r.load(ctx, to.name); err != nil {
			return err
		}
	}
	if err := r.mayShare(source, claim, to); err != nil {
		return hopeless(err)
	} else if to.shardColumn != "" || to.published != "" && !r.definition.Source.Mapping.Merges(source) {
		r.shards[to] = claim
	}
	key := strings.ToLower(to.name)
	if owner, taken := r.owners[key]; taken && (owner.Table != "" || source.Table == "") {
		return nil
	} else if len(r.owners) >= maxTargets {
		return hopeless(fmt.Errorf("a connector can write at most %d tables; narrow the source's tables", maxTargets))
	}
	claim.Target = to.name
	if r.state != nil && !r.isStored(key, claim) {
		if err := subscription.Save(ctx, r.state, map[string]route{r.prefix() + key: claim}); err != nil {
			return err
		}
	}
	r.owners[key] = claim
	return nil
}

func (r *routes) isStored(key string, claim route) bool {
	stored, _, _ := subscription.Load[route](r.state, r.prefix()+key)
	return stored == claim
}

// release frees a target for another table, once its own has gone by that name.
func (r *routes) release(ctx context.Context, source *connectors.SourceTable, name string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := strings.ToLower(name)
	if err := r.load(ctx, name); err != nil || r.owners[key].source().FullName() != source.FullName() {
		return err
	}
	delete(r.owners, key)
	clear(r.known)
	clear(r.shards)
	if r.state == nil {
		return nil
	}
	return r.state.Delete(ctx, r.prefix()+key)
}
