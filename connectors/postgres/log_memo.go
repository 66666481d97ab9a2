package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"
)

// memo is what the catalog had of a table when it was last given. Against a later one, it shows what
// happened to the rows with no event.
type memo struct {
	Version int    `json:"v"`
	OID     uint32 `json:"oid"`
	Stamp   string `json:"stamp,omitempty"`
	// Horizon is past the transactions that had ended by then.
	Horizon uint64 `json:"horizon"`
	// Owed is what is known to have been missed since.
	Owed    damage       `json:"owed,omitempty"`
	Key     []string     `json:"key,omitempty"`
	Columns []memoColumn `json:"columns,omitempty"`
	// Last is the highest number that any column had.
	Last      int                 `json:"last"`
	Parts     map[uint32]memoPart `json:"parts,omitempty"`
	Spellings map[uint32]string   `json:"spellings,omitempty"`
}

const memoVersion = 1

type memoColumn struct {
	Number int    `json:"n"`
	Name   string `json:"name"`
	Type   uint32 `json:"type"`
	Xmin   uint32 `json:"xmin"`
}

// memoPart is the table itself or one of its partitions.
type memoPart struct {
	File     uint32 `json:"file,omitempty"`
	Attached uint32 `json:"attached,omitempty"`
	// Logged says that the log has had a row of it, and the catalog has yet to be read past there.
	Logged bool `json:"logged,omitempty"`
}

// damage is how far a target may differ from a table once it has had every event.
type damage int

const (
	intact damage = iota
	rewritten
	replaced
)

func newMemo(c *walCatalog, t *walTable) memo {
	m := memo{Version: memoVersion, OID: t.OID, Horizon: c.oldest(), Stamp: c.stamp(t.relation), Key: t.shape.Key, Spellings: t.spellings, Parts: map[uint32]memoPart{}}
	for _, a := range t.details.attributes {
		if m.Last = a.Number; !a.Generated {
			m.Columns = append(m.Columns, memoColumn{a.Number, a.Name, a.Type, a.Xmin})
		}
	}
	for _, part := range t.family() {
		m.Parts[part.OID] = memoPart{File: part.File, Attached: part.Attached}
	}
	return m
}

func (m *memo) spell() string {
	text, _ := json.Marshal(m) // it has nothing that could fail
	return string(text)
}

// sameBut reports whether two memos differ at most in their horizons.
func (m *memo) sameBut(other memo) bool {
	other.Horizon = m.Horizon
	return m.spell() == other.spell()
}

// rowProbe asks about a table's rows, where the catalog cannot tell. Without an answer, the worst is assumed.
type rowProbe struct {
	ctx     context.Context
	log     *walLog
	horizon uint64
}

func (p rowProbe) holds(query string) (answer bool) {
	return p.log.read(p.ctx, func(ctx context.Context, s *server) error {
		if err := s.exec(ctx, "SET LOCAL lock_timeout = 2000"); err != nil {
			return err
		}
		return s.conn.QueryRow(ctx, query).Scan(&answer)
	}) == nil && answer
}

func (p rowProbe) mayHaveRows(leaf *relation) bool {
	return !p.holds(fmt.Sprintf("SELECT pg_relation_size(%d::oid) = 0", leaf.OID))
}

// hasOldRow finds a row from before the horizon. VACUUM FULL and CLUSTER keep such rows, and TRUNCATE and ALTER keep none.
func (p rowProbe) hasOldRow(leaf *relation) bool {
	return p.holds(fmt.Sprintf(`SELECT EXISTS (SELECT FROM (SELECT tableoid, xmin FROM ONLY %s LIMIT 10000) AS x, age('%d'::xid) AS horizon
		WHERE x.tableoid = %d::oid AND age(x.xmin) > horizon AND horizon >= 0)`, leaf.sql(), uint32(p.horizon), leaf.OID))
}

// damage compares a table with its memo.
func (m *memo) damage(c *walCatalog, t *walTable, rows rowProbe) damage {
	if m.Stamp != c.stamp(t.relation) || !sameSet(m.Key, t.shape.Key) {
		return replaced
	}
	var refiled []*relation
	worst, kept := m.Owed, 0
	for _, part := range t.family() {
		was, known := m.Parts[part.OID]
		switch {
		case was.Logged && !part.details.BornAttached:
			kept, worst = kept+1, max(worst, rewritten)
		case known && (part == t.relation || was.Logged || was.Attached == part.Attached):
			if kept++; was.File != part.File {
				refiled = append(refiled, part)
			}
		case !part.details.BornAttached && slices.ContainsFunc(part.leaves(), rows.mayHaveRows):
			worst = max(worst, rewritten)
		}
	}
	remade := sync.OnceValue(func() bool {
		return slices.ContainsFunc(refiled, func(leaf *relation) bool { return !rows.hasOldRow(leaf) })
	})
	// Rows go unlogged with a partition that is detached, dropped, or truncated by itself, which gives it a new file.
	if kept < len(m.Parts) || t.Kind == "p" && remade() {
		return replaced
	}
	for _, a := range t.details.attributes {
		if changed := !a.Generated && m.changed(t, a, len(refiled) > 0, remade); changed && slices.Contains(t.shape.Key, a.Name) && !m.widensInteger(a) {
			return replaced
		} else if changed {
			worst = max(worst, rewritten)
		}
	}
	for part, text := range t.spellings {
		if was, known := m.Spellings[part]; known && was != text {
			if slices.ContainsFunc(m.Columns, func(c memoColumn) bool { return c.Type >= firstUserOID && slices.Contains(m.Key, c.Name) }) {
				return replaced
			}
			worst = max(worst, rewritten)
		}
	}
	return worst
}

// The types to which a column is changed in place with its values' text kept.
const textOID, varcharOID = 25, 1043

// changed reports whether rows may have got values in a column. refiled says that the table has a new
// file, and remade that no old row is found in it. TRUNCATE does both, but leaves the column's row in the catalog.
func (m *memo) changed(t *walTable, a attribute, refiled bool, remade func() bool) bool {
	if at := slices.IndexFunc(m.Columns, func(c memoColumn) bool { return c.Name == a.Name }); at >= 0 {
		was := m.Columns[at]
		return was.Number != a.Number || was.Xmin != a.Xmin && remade() || was.Type != a.Type && a.Type != textOID && a.Type != varcharOID
	}
	// An old number is a column that has been renamed, or was a generated one.
	return refiled || a.Number <= m.Last || slices.ContainsFunc(t.leaves(), func(leaf *relation) bool {
		return slices.ContainsFunc(leaf.details.attributes, func(own attribute) bool { return own.Name == a.Name && own.Missing })
	})
}

// widensInteger reports whether a column has become a wider integer, which keeps its values.
func (m *memo) widensInteger(a attribute) bool {
	widths := []uint32{pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID}
	return slices.ContainsFunc(m.Columns, func(was memoColumn) bool {
		from := slices.Index(widths, was.Type)
		return was.Number == a.Number && from >= 0 && slices.Index(widths, a.Type) > from
	})
}

func sameSet(a, b []string) bool { return len(a) == len(b) && covers(a, b) }
