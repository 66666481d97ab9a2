package postgres

import (
	"encoding/json"
	"slices"
)

// memo is what the catalog had of a table when it was last given. Against a later one, it shows what
// happened to the rows with no event.
type memo struct {
	Version int    `json:"v"`
	OID     uint32 `json:"oid"`
	Stamp   string `json:"stamp,omitempty"`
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
}

// damage is how far a target may differ from a table once it has had every event.
type damage int

const (
	intact damage = iota
	rewritten
	replaced
)

func newMemo(c *walCatalog, t *walTable) memo {
	m := memo{Version: memoVersion, OID: t.OID, Stamp: c.stamp(t.relation), Key: t.shape.Key, Spellings: t.spellings, Parts: map[uint32]memoPart{}}
	for _, a := range t.details.attributes {
		if m.Last = a.Number; !a.Generated {
			m.Columns = append(m.Columns, memoColumn{a.Number, a.Name, a.Type, a.Xmin})
		}
	}
	for _, part := range t.family() {
		m.Parts[part.OID] = memoPart{part.File, part.Attached}
	}
	return m
}

func (m *memo) spell() string {
	text, _ := json.Marshal(m) // it has nothing that could fail
	return string(text)
}

// damage compares a table with its memo. isEmpty tells whether a partition has never had a row.
func (m *memo) damage(c *walCatalog, t *walTable, isEmpty func(*relation) bool) damage {
	if m.Stamp != c.stamp(t.relation) || !sameSet(m.Key, t.shape.Key) {
		return replaced
	}
	worst, kept, refiled := m.Owed, 0, false
	for _, part := range t.family() {
		was, known := m.Parts[part.OID]
		switch {
		case known && (part == t.relation || was.Attached == part.Attached):
			kept++
			refiled = refiled || was.File != part.File
		case !part.details.BornAttached && slices.ContainsFunc(part.leaves(), func(leaf *relation) bool { return !isEmpty(leaf) }):
			worst = max(worst, rewritten)
		}
	}
	// Rows go unlogged with a partition that is detached, dropped, or truncated by itself, which gives it a new file.
	if kept < len(m.Parts) || refiled && t.Kind == "p" {
		return replaced
	}
	for _, a := range t.details.attributes {
		if changed := !a.Generated && m.changed(t, a, refiled); changed && slices.Contains(t.shape.Key, a.Name) {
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

// changed reports whether rows may have got values in a column. refiled says that the table has been written
// anew, which VACUUM FULL and TRUNCATE also do, but without touching the column's row in the catalog.
func (m *memo) changed(t *walTable, a attribute, refiled bool) bool {
	if at := slices.IndexFunc(m.Columns, func(c memoColumn) bool { return c.Name == a.Name }); at >= 0 {
		was := m.Columns[at]
		return was.Number != a.Number || refiled && was.Xmin != a.Xmin || was.Type != a.Type && a.Type != textOID && a.Type != varcharOID
	}
	// An old number is a column that has been renamed, or was a generated one.
	return refiled || a.Number <= m.Last || slices.ContainsFunc(t.leaves(), func(leaf *relation) bool {
		return slices.ContainsFunc(leaf.details.attributes, func(own attribute) bool { return own.Name == a.Name && own.Missing })
	})
}

func sameSet(a, b []string) bool { return len(a) == len(b) && covers(a, b) }
