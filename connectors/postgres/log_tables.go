package postgres

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// tracked is a table as the receiver knows it.
type tracked struct {
	shape *connectors.SourceTable
	memo  memo
	// told is the memo that the receiver has.
	told string
	// changedBy is the last transaction that showed something of it which the catalog had not, or 0.
	changedBy uint32
}

// tableSet is the tables that are being followed.
type tableSet struct {
	byName map[string]*tracked
	byOID  map[uint32]*tracked
	// catalog is the last that was given, or before that the first that was read.
	catalog *walCatalog
	// settled says that the tables are as it has them.
	settled bool
	// horizon is a later one for every memo, from the last poll that found them all to hold.
	horizon uint64
	// vacated has the names of tables that have gone, whose rows a target may still have.
	vacated map[string]bool
}

// recall takes up where the receiver is.
func (f *follower) recall(known map[string]connectors.KnownTable) {
	f.tableSet = tableSet{byName: map[string]*tracked{}, byOID: map[uint32]*tracked{}, vacated: map[string]bool{}}
	for name, table := range known {
		if !f.Selects(table.SourceTable) {
			continue
		}
		t := &tracked{shape: table.SourceTable, told: table.Memo}
		if json.Unmarshal([]byte(table.Memo), &t.memo) == nil && t.memo.Version == memoVersion {
			f.byOID[t.memo.OID] = t
		} else {
			t.memo = memo{}
		}
		f.byName[name] = t
	}
}

// adopt matches with the catalog the tables that the receiver knows only from a listing.
func (f *follower) adopt() {
	for _, table := range f.catalog.tables {
		t := f.byName[table.shape.Name()]
		if t == nil || t.memo.OID != 0 || f.byOID[table.OID] != nil {
			continue
		}
		t.memo, f.byOID[table.OID] = newMemo(f.catalog, table), t
		if t.told != "" || !f.catalog.publishedBefore(table.relation, f.at.since) {
			t.memo.Stamp = "" // nothing shows that it has been followed unbroken
		} else if !sameShape(t.shape, table.shape) || slices.ContainsFunc(table.details.attributes, func(a attribute) bool { return f.catalog.widen(a.Xmin) >= f.at.since }) {
			t.memo.Owed = rewritten
		}
	}
}

func (s *tableSet) track(t *tracked) { s.byName[t.shape.Name()], s.byOID[t.memo.OID] = t, t }

func (s *tableSet) forget(t *tracked) {
	delete(s.byName, t.shape.Name())
	delete(s.byOID, t.memo.OID)
	s.vacated[t.shape.Name()] = true
}

func sameShape(a, b *connectors.SourceTable) bool {
	return a.Name() == b.Name() && slices.Equal(a.Key, b.Key) && slices.EqualFunc(a.Columns, b.Columns, func(x, y connectors.Column) bool {
		return x.Name == y.Name && x.Type == y.Type && x.Native == y.Native && x.NotNull == y.NotNull
	})
}

// announce gives a table's shape and memo, unless the receiver has them.
func (f *follower) announce(t *tracked, shape *connectors.SourceTable, harm damage) error {
	same, note := sameShape(t.shape, shape), t.memo.spell()
	if same && note == t.told && harm == intact {
		return nil
	} else if !same {
		t.shape = shape
	}
	if t.told == "" && f.vacated[shape.Name()] {
		harm = replaced
	}
	delete(f.vacated, shape.Name())
	t.told = note
	return f.give(connectors.LogEvent{Kind: connectors.TableShaped, Table: t.shape, Memo: note, Rewritten: harm >= rewritten, Replaced: harm == replaced})
}

// owe notes that changes of a table are being missed. It is copied again once the catalog has been read past here.
func (f *follower) owe(t *tracked, harm damage) error {
	f.settled, t.changedBy = false, f.xid
	if t.memo.Owed >= harm {
		return nil
	}
	t.memo.Owed = harm
	return f.announce(t, t.shape, intact)
}

// meetPartition notes that rows come from a partition, which may be dropped or truncated before any poll sees it.
func (f *follower) meetPartition(t *tracked, oid uint32) error {
	if _, known := t.memo.Parts[oid]; known {
		return nil
	}
	f.settled, t.changedBy = false, f.xid
	t.memo.Parts[oid] = memoPart{File: oid, Logged: true} // a table's first file has its number
	return f.announce(t, t.shape, intact)
}

// apply gives what a poll has found, and reports whether the stream must start again.
func (f *follower) apply(ctx context.Context, p *poll) (stale bool, err error) {
	if p.fault != nil {
		return false, p.fault
	}
	if p.catalog != f.catalog || !f.settled {
		f.catalog, f.settled = p.catalog, true
		f.types.forgetUsersTypes()
		for oid, sent := range f.relations {
			sent.decoder = nil
			if table := p.catalog.byOID[oid]; table != nil && !slices.ContainsFunc(table.leaves(), func(leaf *relation) bool { return leaf.Identity != "f" }) {
				sent.partial = false
			}
		}
		if err := f.retire(p); err != nil {
			return false, err
		} else if stale, err = f.reshape(ctx, p); err != nil {
			return false, err
		} else if err := f.giveUnfollowed(p.catalog); err != nil {
			return false, err
		}
	}
	if f.settled {
		f.at.polled, f.horizon = max(f.at.polled, p.started), p.oldest()
	} else if len(p.held) == 0 {
		signal(f.wantPoll)
	}
	return stale, nil
}

// outdated reports whether the log has shown more of a table than a poll could see.
func (f *follower) outdated(p *poll, t *tracked) bool {
	if t.changedBy != 0 && !p.sees(t.changedBy) {
		f.settled = false
		return true
	}
	t.changedBy = 0
	return false
}

// retire gives the tables that no longer have their names.
func (f *follower) retire(p *poll) error {
	for _, name := range slices.Sorted(maps.Keys(f.byName)) {
		t := f.byName[name]
		now, event := p.catalog.relations[t.memo.OID], connectors.LogEvent{Kind: connectors.TableDropped, Table: t.shape}
		if now != nil && p.catalog.named(now).Name() != name {
			event.Kind, event.NewName = connectors.TableRenamed, p.catalog.named(now)
		} else if p.catalog.byOID[t.memo.OID] != nil || p.catalog.unfollowed[t.memo.OID] != nil {
			continue
		}
		if f.outdated(p, t) {
			continue
		}
		f.forget(t)
		if err := f.give(event); err != nil {
			return err
		}
	}
	return nil
}

func (f *follower) reshape(ctx context.Context, p *poll) (stale bool, err error) {
	c := p.catalog
	// A table that has lost its key, under keyless: copy, gets one last copy.
	tables := slices.Clone(c.tables)
	for oid, table := range c.unfollowed {
		if f.byOID[oid] != nil {
			tables = append(tables, table)
		}
	}
	for _, table := range tables {
		t, harm := f.byOID[table.OID], intact
		if t != nil && f.outdated(p, t) {
			continue
		} else if p.held[table.OID] || f.byName[table.shape.Name()] != t {
			f.settled = false
			continue
		}
		next := newMemo(c, table)
		if t == nil {
			t = &tracked{shape: table.shape}
		} else {
			harm = t.memo.damage(c, table, rowProbe{ctx, f.walLog, max(t.memo.Horizon, f.horizon)})
			// A new horizon alone is not worth a record.
			if t.memo.sameBut(next) {
				next.Horizon = t.memo.Horizon
			}
		}
		stale = stale || f.leavesStreamStale(table, &t.memo, &next)
		t.memo = next
		f.track(t)
		if err := f.announce(t, table.shape, harm); err != nil {
			return false, err
		}
	}
	return stale, nil
}

// giveUnfollowed tells of the tables that are only copied, each once no followed table has its name.
func (f *follower) giveUnfollowed(c *walCatalog) error {
	for _, oid := range slices.Sorted(maps.Keys(c.unfollowed)) {
		shape := c.unfollowed[oid].shape
		if t := f.byName[shape.Name()]; t != nil && len(t.shape.Key) > 0 {
			continue
		} else if err := f.give(connectors.LogEvent{Kind: connectors.TableUnfollowed, Table: shape}); err != nil {
			return err
		}
	}
	return nil
}

// leavesStreamStale reports whether a running stream may keep its old idea of which tables it publishes. Before
// May 2025, servers did so after a transaction that was open as a table was published, and 14 does for partitions.
func (f *follower) leavesStreamStale(table *walTable, was, is *memo) bool {
	major, minor := f.catalog.version/10000, f.catalog.version%10000
	if was.Stamp != is.Stamp && is.Stamp != "" && !f.catalog.publishedBefore(table.relation, f.at.since) {
		return major == 14 || minor < map[int]int{15: 13, 16: 9, 17: 5}[major]
	}
	return major == 14 && table.Kind == "p" && !maps.Equal(was.Parts, is.Parts)
}
