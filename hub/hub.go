// Package hub runs connectors: it reads their sources, batches, converts and writes the records,
// sets aside what cannot be stored, and then has the progress committed.
package hub

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/batching"
	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/datadir"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/hub/vault"
	"github.com/sinkhub/sinkhub/subscription"
)

// DefaultMemory is the budget for records in memory.
const DefaultMemory = 256 * connectors.MB

// Hub is one process's connectors.
type Hub struct {
	cluster *subscription.Cluster
	budget  *batching.Budget
	logger  *slog.Logger
	// instance names this process in consumer groups, the same after a restart.
	instance string
	// node names its data directory, which outlasts the machine.
	node string
	// Address is where the hub can be reached, once it serves.
	Address datadir.Address
	// vault is nil for a hub that has only the definitions that it was given.
	vault      *vault.Vault
	loader     definition.Loader
	deadCounts sync.Map // by connector name, *letterIndex

	observer observer
	// StoredAt, for a broker in this process, gives the time from which retention counts a record's age.
	StoredAt func(topic string, partition int32, offset int64) time.Time

	// editing is held while stored definitions are read and changed.
	editing sync.Mutex
	// claiming is held from when a user's sink makes a topic until its owner is recorded.
	claiming sync.Mutex
	running  sync.WaitGroup

	mu         sync.Mutex
	connectors []*connector
	// stopping has deleted connectors, for which a new one of the same name must wait.
	stopping   map[string]*connector
	reconciled int64
	// serving and files are set by Serve.
	serving context.Context
	files   *watcher
}

// Options are what a hub is made from.
type Options struct {
	Cluster *subscription.Cluster
	// Definitions are this process's own, and are never stored.
	Definitions []*definition.Definition
	// Vault holds the stored definitions, which Loader reads.
	Vault  *vault.Vault
	Loader definition.Loader
	// Instance differs between living processes. Node, for a hub that serves, is its data directory's.
	Instance, Node string
	Memory         connectors.Size
	Logger         *slog.Logger
	// Anew has each job among Definitions start a new run, and leave what an unfinished one has written.
	Anew bool
	// Backfill marks their runs as a backfill's.
	Backfill bool
}

// New makes a hub. Serve or Run starts its connectors.
func New(options Options) *Hub {
	h := &Hub{
		cluster: options.Cluster, budget: batching.NewBudget(int64(options.Memory)), logger: options.Logger, instance: options.Instance,
		node: options.Node, vault: options.Vault, loader: options.Loader, stopping: map[string]*connector{},
	}
	h.observer.began, h.observer.memory = time.Now(), int64(options.Memory)
	for _, d := range options.Definitions {
		c := newConnector(h, d)
		if h.connectors = append(h.connectors, c); c.job != nil {
			c.job.anew, c.job.backfill = options.Anew, options.Backfill
		}
	}
	return h
}

// boundStop keeps silent brokers from holding up a stop for longer than a last flush may.
func (h *Hub) boundStop(ctx context.Context) (cancel func() bool) {
	return context.AfterFunc(ctx, func() { time.AfterFunc(lastFlushTime, h.cluster.Abort) })
}

func (h *Hub) env(d *definition.Definition) connectors.Env {
	var patterns []string
	for _, pattern := range d.Source.Mapping.Tables {
		patterns = append(patterns, string(pattern))
	}
	env := connectors.Env{
		Connector: d.Name, Columns: d.Sink.Mapping.DeclaredColumns(), Changes: d.Source.Changes(), Scans: d.Source.Scans,
		Includes: d.Source.Includes, Patterns: patterns, Zone: d.Source.Mapping.TimeZone.Location,
		Positions: d.Sink.Mapping.ByPosition, Topics: h.topicsFor(d), Logger: h.loggerFor(d),
	}
	if d.Source.Live == nil {
		return env
	}
	patcher, may := d.Sink.Settings.(connectors.Patcher)
	takesParts := may && patcher.Patches() || d.Publishing().On && !d.Publishing().WholeRows
	env.Live, env.WholeRows = true, !takesParts || d.Source.Mapping.Filters() || d.Steps != nil
	if d.Paired() {
		env.TwoWay, env.WholeRows, env.Conflicts, env.KeepsSchema = true, true, d.TwoWay.Conflicts, d.KeepsSchema()
	}
	if h.cluster != nil {
		store := h.captureStore(d.Name)
		named, _, _ := subscription.Load[string](store.state, store.hubKey()) // the capture reports what cannot be read
		env.Hub = cmp.Or(named, h.cluster.ID)
	}
	return env
}
