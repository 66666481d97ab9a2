package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
)

// pollInterval is how often the catalog is looked at. A large one is given at most a tenth of the time.
const pollInterval = time.Second

// pollRest is the least time between two looks that are asked for.
const pollRest = 20 * time.Millisecond

// poll is one look at the catalog, which the log does not tell of.
type poll struct {
	catalog *walCatalog
	snapshot
	// started is where the log ended before the look, and due is past every commit that it saw.
	started, due uint64
	// held has the tables that cannot be shaped yet, as some of their changes could still be missed.
	held map[uint32]bool
	// fault keeps a table from being followed.
	fault error
}

// poller watches the catalog and keeps the publication to it, however long the receiver takes.
type poller struct {
	*walLog
	since uint64
	// proven has each table's stamp under which the log has all that a scan could now miss.
	proven map[uint32]string
	// draining has the transactions that wrote to a table before it was published.
	draining map[uint32]draining
	digest   string
	last     poll
}

type draining struct {
	stamp string
	xids  []uint32
}

// digestQuery changes with any row of the catalogs that matter.
const digestQuery = `SELECT count(*) || '.' || sum(xmin::text::int8), ` + snapshotColumns + ` FROM (
  SELECT xmin FROM pg_class WHERE relpersistence <> 't' AND relkind IN ('r', 'p', 'f', 'i', 'I')
  UNION ALL SELECT xmin FROM pg_attribute WHERE attnum > 0 AND attrelid IN (SELECT oid FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't' AND relkind IN ('r', 'p', 'c'))
  UNION ALL SELECT xmin FROM pg_type WHERE typtype IN ('d', 'e', 'r') UNION ALL SELECT xmin FROM pg_enum
  UNION ALL SELECT xmin FROM pg_index WHERE indisunique AND indrelid IN (SELECT oid FROM pg_class WHERE relpersistence <> 't' AND relkind IN ('r', 'p'))
  UNION ALL SELECT xmin FROM pg_inherits UNION ALL SELECT xmin FROM pg_namespace
  UNION ALL SELECT xmin FROM pg_publication UNION ALL SELECT xmin FROM pg_publication_rel) AS x`

// run sends polls until ctx ends. One that has not been taken gives way to the next.
func (p *poller) run(ctx context.Context, polls chan *poll, wanted <-chan struct{}, sent func()) error {
	for wait := pollInterval; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-wanted:
		case <-time.After(wait):
		}
		began := time.Now()
		next, err := p.look(ctx)
		if err != nil {
			return err
		}
		if wait = pollInterval; next.catalog == p.last.catalog && len(next.held) == 0 {
			wait = min(max(wait, 10*time.Since(began)), 10*pollInterval)
		}
		p.last = *next
		select {
		case <-polls:
		default:
		}
		polls <- next
		sent()
		_ = connectors.Sleep(ctx, pollRest) // its end is met above
	}
}

func (p *poller) look(ctx context.Context) (*poll, error) {
	next, digest := &poll{catalog: p.last.catalog, fault: p.last.fault, due: p.last.due}, p.digest
	err := p.read(ctx, func(ctx context.Context, s *server) error {
		if err := s.conn.QueryRow(ctx, "SELECT pg_current_wal_flush_lsn() - '0/0', "+snapshotColumns).Scan(&next.started, &next.next, &next.running); err != nil {
			return err
		} else if next.next == p.last.next && slices.Equal(next.running, p.last.running) {
			return nil // no transaction has ended
		}
		return s.conn.QueryRow(ctx, digestQuery).Scan(&digest, &next.next, &next.running)
	})
	if next.due = max(next.due, next.started); err != nil || digest == p.digest && len(p.last.held) == 0 {
		return next, err
	}
	p.digest = digest
	if next.catalog, err = p.publish(ctx); err != nil {
		return nil, err
	}
	next.snapshot, next.fault = next.catalog.snapshot, blocking(p.tableFindings(next.catalog))
	if next.held, err = p.hold(ctx, next.catalog); err != nil {
		return nil, err
	}
	// A commit may be visible before it is flushed, so only a mark is sure to be past it.
	end, err := p.mark(ctx, "")
	next.due = end.lsn
	return next, err
}

// publish makes the hub's own publication list the tables that can be followed, and returns the catalog after that.
func (p *poller) publish(ctx context.Context) (*walCatalog, error) {
	c, err := p.readCatalog(ctx)
	switch {
	case err != nil:
		return nil, err
	case c.publication.OID == 0:
		return nil, p.lostPublication()
	case !p.ownsPublication():
		return c, nil
	}
	altered := false
	for _, r := range c.relations {
		if table := c.byOID[r.OID]; r.Listed != 0 && (table == nil || c.failsWrites(table)) {
			if err := p.alterPublication(ctx, "DROP", r); err != nil {
				return nil, err
			}
			altered = true
		}
	}
	for _, table := range c.tables {
		if table.Listed == 0 && blocking(p.findingsOf(c, table)) == nil {
			if err := p.alterPublication(ctx, "ADD", table.relation); err != nil {
				return nil, err
			}
			altered = true
		}
	}
	if altered {
		return p.readCatalog(ctx)
	}
	return c, nil
}

// hold finds the tables that are not yet published, or that a transaction from before then may still change.
func (p *poller) hold(ctx context.Context, c *walCatalog) (map[uint32]bool, error) {
	held := map[uint32]bool{}
	for _, r := range c.relations {
		if p.ownsPublication() && r.Listed != 0 && c.byOID[r.OID] == nil {
			held[r.OID] = true // it was locked, and is still to be unpublished
		}
	}
	for _, table := range c.tables {
		stamp := c.stamp(table.relation)
		if stamp == "" || blocking(p.findingsOf(c, table)) != nil {
			held[table.OID] = true
			continue
		} else if p.proven[table.OID] == stamp || c.publishedBefore(table.relation, p.since) {
			continue
		}
		open := p.draining[table.OID]
		if open.stamp != stamp {
			xids, err := p.writers(ctx, []*walTable{table}, false)
			if err != nil {
				return nil, err
			} else if open = (draining{stamp, xids}); len(xids) > 0 {
				p.Env.Logger.Info("a newly published table waits for its open transactions to end", "table", table.shape.Name(), "transactions", xids)
			}
		}
		if open.xids = slices.DeleteFunc(open.xids, c.sees); len(open.xids) > 0 {
			p.draining[table.OID], held[table.OID] = open, true
		} else {
			delete(p.draining, table.OID)
			p.proven[table.OID] = stamp
		}
	}
	return held, nil
}
