package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinkhub/sinkhub/connectors"
)

// readEvery gathers the statements of a migration into few readings of the catalog.
const readEvery = 100 * time.Millisecond

// tables is what a follower knows of the selected tables.
type tables struct {
	// known is as the receiver has them.
	known map[tableName]connectors.KnownTable
	// stale are those that the catalog must yet tell of. A name with no table, or no database either, stands for all.
	stale map[tableName]*staleTable
	// shadows has what was done to each table that is to replace another.
	shadows map[tableName]effect
	// renote says that the position's notes are out of date, and swept that the first reading has been given.
	renote, swept bool
	// reading are the stale tables that were read before the log ended at readAt.
	reading  []tableName
	readAt   position
	nextRead time.Time
}

type staleTable struct {
	statement string
	// altered says that the log has had DDL for it.
	created, altered bool
	// renamed says that it was known under another name, so that its target may have rows.
	renamed bool
	effect  effect
	// freed are the columns that have lost their names since the last shape was given.
	freed     []string
	notBefore time.Time
	// found is the catalog's word since the table's last statement, and timely says that it is from before readAt.
	found  *description
	timely bool
}

func byName(a, b tableName) int {
	return cmp.Or(strings.Compare(a.Database, b.Database), strings.Compare(a.Table, b.Table))
}

// takeUp starts with every table stale, since the selection may have changed.
func (f *follower) takeUp(noted notes) error {
	f.tables = tables{known: map[tableName]connectors.KnownTable{}, stale: map[tableName]*staleTable{}, shadows: map[tableName]effect{}, renote: true}
	for _, table := range f.to.Known() {
		if name := (tableName{table.Database, table.Table}); f.Selects(table.SourceTable) {
			f.known[name], f.stale[name] = table, &staleTable{}
		}
	}
	names, err := f.selected(f.ctx)
	for _, name := range names {
		f.stale[name] = &staleTable{}
	}
	for _, owed := range noted.Owed {
		if owed.Shadow {
			f.shadows[owed.tableName] = owed.Effect
		} else if owed.Table == "" || f.selects(owed.tableName) {
			f.owe(owed.tableName, owed.Effect)
			f.stale[owed.tableName].freed, f.stale[owed.tableName].altered = owed.Freed, true
		}
	}
	f.swept = len(f.stale) == 0
	return err
}

// touch says that a table may have changed here, so that what was read of it may be from before.
func (f *follower) touch(name tableName, statement string) *staleTable {
	entry := cmp.Or(f.stale[name], &staleTable{})
	// With no row between them, several statements give one shape, and any may be the rename that explains it.
	const longestStatements = 64 << 10
	if entry.statement != "" && entry.statement != statement && len(entry.statement)+len(statement) < longestStatements {
		statement = strings.TrimSuffix(entry.statement+";\n"+statement, ";\n")
	}
	entry.statement, entry.altered, entry.found, entry.timely = statement, true, nil, false
	f.stale[name], f.renote = entry, true
	f.unmap(name)
	return entry
}

func (f *follower) forget(name tableName) {
	delete(f.stale, name)
	delete(f.shadows, name)
	f.unmap(name)
	f.renote = true
}

// owe notes that a table must be copied again. The order waits for its shape, which also gathers many causes into one.
func (f *follower) owe(name tableName, what effect) {
	if f.stale[name] == nil {
		f.stale[name] = &staleTable{notBefore: time.Now().Add(time.Second)}
	}
	if entry := f.stale[name]; what > entry.effect {
		entry.effect, f.renote = what, true
	}
}

// note brings the position's notes up to date.
func (f *follower) note() {
	if !f.renote {
		return
	}
	noted := notes{Unsettled: len(f.stale) > 0}
	for name, entry := range f.stale {
		if entry.effect != untouched || len(entry.freed) > 0 {
			noted.Owed = append(noted.Owed, debt{tableName: name, Effect: entry.effect, Freed: entry.freed})
		}
	}
	for name, effect := range f.shadows {
		noted.Owed = append(noted.Owed, debt{tableName: name, Effect: effect, Shadow: true})
	}
	slices.SortFunc(noted.Owed, func(a, b debt) int { return byName(a.tableName, b.tableName) })
	f.at.notes, f.renote = noted.String(), false
}

// refresh reads the stale tables, and gives them once the log shows that they were the same where it now is.
func (f *follower) refresh() error {
	if f.reading == nil && time.Now().After(f.nextRead) {
		if err := f.readStale(); err != nil {
			return err
		}
	}
	if f.reading == nil || f.at.before(f.readAt.place) {
		return nil
	}
	for _, name := range f.reading {
		if entry := f.stale[name]; entry != nil && entry.timely {
			if err := f.giveFound(name, entry); err != nil {
				return err
			}
			delete(f.stale, name)
		}
	}
	f.reading, f.renote, f.swept = nil, true, true
	return nil
}

func (f *follower) readStale() (err error) {
	now := time.Now()
	var readers errgroup.Group
	readers.SetLimit(4)
	for _, name := range slices.SortedFunc(maps.Keys(f.stale), byName) {
		entry := f.stale[name]
		if entry.notBefore.After(now) {
			continue
		}
		if f.reading, entry.timely = append(f.reading, name), true; name.Table != "" {
			readers.Go(func() (err error) {
				entry.found, err = f.describeLogged(name)
				return err
			})
		}
	}
	err = readers.Wait()
	if f.nextRead = time.Now().Add(readEvery); err != nil || f.reading == nil {
		return err
	}
	if f.readAt, f.vars, err = f.head(f.ctx); err != nil {
		return err
	} else if f.readAt.server != f.at.server {
		return fmt.Errorf("the url leads to the server %s, and the binlog is being read from %s", f.readAt.server, f.at.server)
	}
	// If the whole server has come to log too little, one copy would follow another.
	return firstFault(settingFindings(f.vars))
}

// describeLogged takes a table that the account may not read for one that is not there, as a scan's list does.
func (f *follower) describeLogged(name tableName) (*description, error) {
	found, err := f.describe(f.ctx, name)
	if _, known := f.known[name]; errors.Is(err, connectors.ErrNoTable) || failedWith(err, noSuchDatabase) {
		return &description{}, nil
	} else if !known && failedWith(err, denied...) {
		return &description{unlisted: true}, nil
	}
	return found, err
}

func (f *follower) giveFound(name tableName, entry *staleTable) error {
	known, isKnown := f.known[name]
	switch found := entry.found; {
	case name.Table == "":
		for other := range f.known {
			if name.Database == "" || name.Database == other.Database {
				f.owe(other, entry.effect)
				f.stale[other].notBefore = time.Time{}
			}
		}
		return nil
	case found.SourceTable == nil && isKnown:
		delete(f.known, name)
		f.unmap(name)
		return f.give(connectors.LogEvent{Kind: connectors.TableDropped, Table: known.SourceTable}, 0, 0)
	case found.SourceTable == nil:
		return nil
	case isKnown || f.Follows(found.SourceTable):
		if err := firstFault(f.tableFindings(name, found, f.vars)); err != nil {
			return err
		}
		f.unmap(name)
		if err := f.giveShape(found.SourceTable, found.rowEnd, 0, 0); err != nil || f.Follows(found.SourceTable) {
			return err
		}
	}
	return f.give(connectors.LogEvent{Kind: connectors.TableUnfollowed, Table: entry.found.SourceTable}, 0, 0)
}

// giveShape gives a table's shape if it is news, with what the table is owed.
func (f *follower) giveShape(table *connectors.SourceTable, memo string, run, within int64) error {
	name := tableName{table.Database, table.Table}
	known, isKnown := f.known[name]
	entry := cmp.Or(f.stale[name], &staleTable{})
	same := isKnown && sameShape(known.SourceTable, table)
	if same {
		table = known.SourceTable
	}
	if entry.effect == converted && isKnown && !keepsValues(known.SourceTable, table) {
		entry.effect = rewritten
	}
	if isKnown && (entry.effect >= rewritten && !keepsKeys(known.SourceTable, table, entry.freed) || !f.Follows(known.SourceTable) && f.Follows(table)) {
		entry.effect = replaced
	}
	e := connectors.LogEvent{
		Kind: connectors.TableShaped, Table: table, Memo: memo, Statement: entry.statement,
		Created: entry.created && entry.effect < rewritten, Rewritten: entry.effect >= rewritten, Replaced: entry.effect == replaced,
	}
	entry.created, entry.effect, entry.freed, entry.statement, f.renote = false, untouched, nil, "", true
	if f.known[name] = (connectors.KnownTable{SourceTable: table, Memo: memo}); same && memo == known.Memo && !e.Rewritten && !e.Created {
		return nil
	}
	return f.give(e, run, within)
}

func sameShape(a, b *connectors.SourceTable) bool {
	return slices.Equal(a.Key, b.Key) && slices.EqualFunc(a.Columns, b.Columns, func(a, b connectors.Column) bool {
		return a.Name == b.Name && a.Type == b.Type && a.Native == b.Native && a.NotNull == b.NotNull
	})
}

func findColumn(table *connectors.SourceTable, name string) *connectors.Column {
	if at := slices.IndexFunc(table.Columns, func(c connectors.Column) bool { return c.Name == name }); at >= 0 {
		return &table.Columns[at]
	}
	return nil
}

// keepsValues reports whether the columns that remain read as they did.
func keepsValues(was, is *connectors.SourceTable) bool {
	return !slices.ContainsFunc(was.Columns, func(old connectors.Column) bool { return !widens(&old, findColumn(is, old.Name)) })
}

// keepsKeys reports whether a new copy's rows would replace the old ones. They would not if another column has
// taken a name that a part of the key has freed.
func keepsKeys(was, is *connectors.SourceTable, freed []string) bool {
	return !slices.ContainsFunc(was.Key, func(part string) bool {
		namesake := func(c connectors.Column) bool { return strings.EqualFold(c.Name, part) }
		return !widens(findColumn(was, part), findColumn(is, part)) || slices.Contains(freed, strings.ToLower(part)) && slices.ContainsFunc(is.Columns, namesake)
	})
}

func widens(old, now *connectors.Column) bool {
	if now == nil {
		return true
	}
	a, b := old.Type, now.Type
	charset := func(t connectors.Type) string { return strings.Split(t.Native.Collation, "_")[0] }
	switch was, is := typeName(old.Native), typeName(now.Native); {
	case now.NotNull && !old.NotNull, a.Kind != b.Kind, charset(a) != charset(b) && charset(b) != "utf8mb4":
		return false
	case old.Native == now.Native:
		return true
	case intBits[was] > 0 && intBits[is] > 0:
		return a.Unsigned == b.Unsigned && a.Bits <= b.Bits || a.Unsigned && a.Bits < b.Bits
	case was == "varchar" && is == "varchar":
		return a.Length <= b.Length
	case was == "varchar" && strings.HasSuffix(is, "text"):
		return is == "longtext" || 4*a.Length <= blobBytes[strings.TrimSuffix(is, "text")]
	case was != is:
		return is == "longtext" && strings.HasSuffix(was, "text") || is == "longblob" && strings.HasSuffix(was, "blob")
	case was == "varbinary":
		return a.MaxBytes <= b.MaxBytes
	case was == "decimal":
		return a.Scale <= b.Scale && a.Precision-a.Scale <= b.Precision-b.Scale && (a.Unsigned || !b.Unsigned)
	case was == "datetime", was == "timestamp", was == "time":
		return a.Scale <= b.Scale
	}
	return strings.HasPrefix(now.Native, strings.TrimSuffix(old.Native, ")")+",'") // more labels
}
