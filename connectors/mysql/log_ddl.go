package mysql

import (
	"cmp"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sinkhub/sinkhub/connectors"
)

// shadowName matches the tables that gh-ost, pt-online-schema-change and Alibaba's DMS build, and those they retire.
var shadowName = regexp.MustCompile(`^_.+_(gho|ghc|ghk|del|new|old)$|^tp_\d+_(ogt|ogl|del)_.`)

// IsShadow implements sqlsource.Shadowed.
func (*reader) IsShadow(table string) bool { return shadowName.MatchString(table) }

// swapTime is how long a table may be away while its shadow is renamed in a second statement.
const swapTime = 3 * time.Second

// readStatement goes by the settings of the session that ran it.
func (f *follower) readStatement(query *replication.QueryEvent) (*statement, error) {
	const flags, sqlMode, autoIncrement, charsets, catalog = 0, 1, 3, 4, 6 // the first of the settings, which is all that is needed
	const ansiQuotes, noBackslashEscapes = 1 << 2, 1 << 20
	x := syntax{database: string(query.Schema), foldsNames: f.vars["lower_case_table_names"] == "1"}
	text := string(query.Query)
	for vars := query.StatusVars; len(vars) > 0; {
		switch vars[0] {
		case flags, autoIncrement:
			vars = vars[5:]
		case catalog:
			vars = vars[2+vars[1]:]
		case sqlMode:
			mode := little.Uint64(vars[1:])
			x.ansiQuotes, x.noBackslashes, vars = mode&ansiQuotes != 0, mode&noBackslashEscapes != 0, vars[9:]
		case charsets:
			var err error
			if text, _, err = f.collations[uint64(little.Uint16(vars[1:]))].charset.decode(f.ctx, text); err != nil {
				return nil, err
			}
			fallthrough
		default:
			vars = nil
		}
	}
	return x.parse(strings.ToValidUTF8(text, "\uFFFD")), nil
}

// apply gives what a statement is known to have done, and notes the tables whose shapes it may have changed.
func (f *follower) apply(s *statement, run int64) error {
	var within int64
	give := func(kind connectors.EventKind, name tableName) error {
		known := f.known[name]
		if within++; known.SourceTable == nil {
			return nil
		} else if kind == connectors.TableDropped {
			delete(f.known, name)
		}
		return f.give(connectors.LogEvent{Kind: kind, Table: known.SourceTable, Statement: s.text}, run, within-1)
	}
	drop := func(name tableName) error {
		f.forget(name)
		return give(connectors.TableDropped, name)
	}
	if s.temporary && (s.verb == truncates || s.verb == renames || s.newName != nil) {
		// Only the catalog and a copy can tell which table it meant.
		for _, name := range append(s.tables, *cmp.Or(s.newName, &s.tables[0])) {
			if f.selects(name) {
				f.touch(name, s.text)
				f.owe(name, replaced)
			}
		}
		return nil
	}
	switch s.verb {
	case creates:
		if s.orReplace {
			if err := drop(s.tables[0]); err != nil {
				return err
			}
		}
		f.create(s)
	case alters:
		if f.alter(s); s.newName != nil {
			return f.rename(s, s.tables[0], *s.newName, run, 0)
		}
	case renames:
		for i := 0; i < len(s.tables); i += 2 {
			if err := f.rename(s, s.tables[i], s.tables[i+1], run, int64(i)); err != nil {
				return err
			}
		}
	case truncates:
		if entry := f.stale[s.tables[0]]; entry != nil && entry.renamed && f.known[s.tables[0]].SourceTable == nil {
			f.owe(s.tables[0], replaced)
		}
		return give(connectors.TableTruncated, s.tables[0])
	case drops:
		for _, name := range s.tables {
			if err := drop(name); err != nil {
				return err
			}
		}
	case dropsDatabase:
		// The statement lists no tables, so each one's index comes from its name.
		index := func(name tableName) int64 { return int64(crc32.ChecksumIEEE([]byte(name.Table)) >> 1) }
		names := slices.Concat(slices.Collect(maps.Keys(f.known)), slices.Collect(maps.Keys(f.stale)), slices.Collect(maps.Keys(f.shadows)))
		slices.SortFunc(names, func(a, b tableName) int {
			return cmp.Or(cmp.Compare(index(a), index(b)), strings.Compare(a.Table, b.Table))
		})
		for _, name := range slices.Compact(slices.DeleteFunc(names, func(name tableName) bool { return name.Database != s.tables[0].Database })) {
			within = max(within, index(name))
			if err := drop(name); err != nil {
				return err
			}
		}
	case writes:
		f.write(s)
	}
	return nil
}

func (f *follower) isShadow(name tableName) bool {
	return shadowName.MatchString(name.Table) && !f.selects(name)
}

// unlogged is what a statement's foreign key may do to rows, even if it is gone again before the catalog is read.
func (f *follower) unlogged(s *statement) effect {
	if s.cascades && f.refusesCascades(f.vars) {
		return replaced
	}
	return s.effect
}

func (f *follower) create(s *statement) {
	name := s.tables[0]
	_, known := f.known[name]
	if f.isShadow(name) {
		f.shadows[name], f.renote = untouched, true
	} else if f.selects(name) && (!known || !s.ifNotExists) {
		// MySQL logs IF NOT EXISTS even if it did, so the table is new only if none can have been overlooked.
		isNew := f.unlogged(s) == untouched && (!s.ifNotExists || f.stale[name] == nil && f.swept)
		entry := f.touch(name, s.text)
		if entry.created = entry.created || isNew; known {
			f.owe(name, f.unlogged(s))
		}
	}
}

func (f *follower) alter(s *statement) {
	name, effect := s.tables[0], f.unlogged(s)
	var freed []string
	if entry := f.stale[name]; entry != nil {
		if freed = entry.freed; effect == converted && entry.effect == converted {
			effect = rewritten // the shape between the two is not known
		}
	}
	// A column that takes another's name may look like it, and has other values.
	freed = append(freed, s.freed...)
	if slices.ContainsFunc(s.taken, func(column string) bool { return slices.Contains(freed, column) }) {
		effect = max(effect, rewritten)
	}
	if was, watched := f.shadows[name]; watched {
		if s.narrows {
			effect = replaced // the tools copy with INSERT IGNORE
		} else if was == converted && effect == converted {
			effect = rewritten
		}
		f.shadows[name], f.renote = max(was, effect), true
	}
	for i, name := range s.tables {
		if !f.selects(name) {
			continue
		}
		if entry := f.touch(name, s.text); i == 0 {
			entry.freed = freed
		}
		f.owe(name, effect)
	}
}

func (f *follower) rename(s *statement, from, to tableName, run, within int64) error {
	known, isKnown := f.known[from]
	carried := cmp.Or(f.stale[from], &staleTable{})
	selected := f.selects(to)
	switch {
	case from == to:
		return nil
	case f.isShadow(to) && isKnown:
		f.touch(from, s.text).notBefore = time.Now().Add(swapTime)
		return nil
	case f.isShadow(from) && selected:
		effect, watched := f.shadows[from]
		if !watched {
			effect = replaced // it was built before the log was followed
		}
		f.forget(from)
		f.touch(to, "").notBefore = time.Time{}
		f.owe(to, effect)
		return nil
	}
	if f.forget(from); selected {
		entry := f.touch(to, s.text)
		entry.created, entry.effect, entry.freed = carried.created, carried.effect, carried.freed
		entry.renamed = isKnown || carried.renamed
		if _, taken := f.known[to]; taken && !isKnown {
			entry.created, entry.effect = false, replaced // its namesake has gone to a shadow's name
		}
	}
	if !isKnown {
		return nil
	}
	delete(f.known, from)
	renamed := connectors.LogEvent{Kind: connectors.TableRenamed, Table: known.SourceTable, NewName: to.source(), Statement: s.text}
	if err := f.give(renamed, run, within); err != nil || !selected || carried.altered {
		return err
	}
	moved := *known.SourceTable
	moved.Database, moved.Table = to.Database, to.Table
	return f.giveShape(&moved, known.Memo, run, within+1)
}

// write has tables copied again for a statement that was logged in place of its rows. Triggers, views and
// functions, which this account cannot see, may have carried it to any table of the databases that it names.
func (f *follower) write(s *statement) {
	for name := range f.known {
		whole := tableName{Database: name.Database}
		if f.stale[whole] == nil && slices.ContainsFunc(s.tables, func(named tableName) bool { return named.Database == name.Database }) {
			f.logger.Warn("a session has logged a statement in place of its rows, so the database's tables are copied again",
				"database", name.Database, "transaction", f.given.Transaction)
			f.owe(whole, replaced)
		}
	}
	for name, entry := range f.stale {
		if slices.ContainsFunc(s.tables, func(named tableName) bool { return named.Database == name.Database }) {
			entry.created = false
		}
	}
}
