// Package reshape works out what a change of a source's table is, and what its target then needs.
package reshape

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Diff is how a source's table has changed, by the names of its columns.
type Diff struct {
	Added   []string `json:"added,omitempty"`
	Dropped []string `json:"dropped,omitempty"`
	Renamed []Rename `json:"renamed,omitempty"`
	// Changed are those with another type, or another answer to null.
	Changed []string `json:"changed,omitempty"`
	// Reused are the names that have passed at once to another column.
	Reused []string `json:"reused,omitempty"`
}

// Rename is a column's change of name. Unless it is Sure, one may have been dropped and the other added.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
	Sure bool   `json:"sure,omitempty"`
}

const name = "(`(?:[^`]|``)+`|\"(?:[^\"]|\"\")+\"|[\\pL\\pN_$]+)"

var (
	asides   = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|/\*[^!].*?\*/|--\s[^\n]*|` + name)
	renaming = regexp.MustCompile(`(?i)\b(?:RENAME\s+COLUMN|CHANGE(?:\s+COLUMN)?)\s+(?:IF\s+EXISTS\s+)?` + name + `\s+(?:TO\s+)?` + name)
	dropping = regexp.MustCompile(`(?i)\bDROP\s+(?:COLUMN\s+)?(?:IF\s+EXISTS\s+)?` + name + `(?:\s+(?:CASCADE|RESTRICT))?\s*(?:[,;]|$)`)
)

// Compare takes the DDL too, if the log has it.
func Compare(was, now *connectors.SourceTable, statement string) (d Diff) {
	before, after := &connectors.Table{Columns: was.Columns}, &connectors.Table{Columns: now.Columns}
	for _, column := range was.Columns {
		if at := after.Find(column.Name); at < 0 {
			d.Dropped = append(d.Dropped, column.Name)
		} else if differ(&column, &now.Columns[at]) {
			d.Changed = append(d.Changed, now.Columns[at].Name)
		}
	}
	for _, column := range now.Columns {
		if before.Find(column.Name) < 0 {
			d.Added = append(d.Added, column.Name)
		}
	}
	dropped := d.read(statement, before, after)
	if len(was.Columns) > 0 && was.Columns[0].Type.Native.Family == "postgres" {
		d.guessByPlace(before, after, dropped)
	} else {
		d.guess(before, after, dropped)
	}
	for _, name := range dropped {
		if at := after.Find(name); at >= 0 && len(d.Reused) == 0 { // it has come back at once
			d.Dropped, d.Added = append(d.Dropped, name), append(d.Added, now.Columns[at].Name)
		}
	}
	for _, r := range d.Renamed {
		if differ(&was.Columns[before.Find(r.From)], &now.Columns[after.Find(r.To)]) {
			d.Changed = append(d.Changed, r.To)
		}
	}
	return d
}

func differ(a, b *connectors.Column) bool { return a.Type != b.Type || a.NotNull != b.NotNull }

// read takes what a statement says of renames, and returns the columns that it drops.
func (d *Diff) read(statement string, before, after *connectors.Table) (dropped []string) {
	statement = asides.ReplaceAllStringFunc(statement, func(token string) string {
		if strings.ContainsRune("'/-", rune(token[0])) {
			return " "
		}
		return token
	})
	find := func(table *connectors.Table, quoted string) string {
		if mark := quoted[:1]; mark == "`" || mark == `"` {
			quoted = strings.ReplaceAll(quoted[1:len(quoted)-1], mark+mark, mark)
		}
		if at := table.Find(quoted); at >= 0 {
			return table.Columns[at].Name
		}
		return ""
	}
	for _, match := range renaming.FindAllStringSubmatch(statement, -1) {
		switch from, to := find(before, match[1]), find(after, match[2]); {
		case from == "" || to == "" || strings.EqualFold(from, to):
		case !slices.Contains(d.Added, to):
			d.reuse(to)
		case !slices.Contains(d.Dropped, from):
			d.reuse(from)
		default:
			d.pair(from, to, true)
		}
	}
	for _, match := range dropping.FindAllStringSubmatch(statement, -1) {
		if gone := find(before, match[1]); gone != "" && !slices.Contains(dropped, gone) {
			dropped = append(dropped, gone)
		}
	}
	return dropped
}

func (d *Diff) reuse(name string) {
	if !slices.Contains(d.Reused, name) {
		d.Reused = append(d.Reused, name)
	}
}

func (d *Diff) pair(from, to string, sure bool) {
	d.Dropped = slices.DeleteFunc(d.Dropped, func(name string) bool { return name == from })
	d.Added = slices.DeleteFunc(d.Added, func(name string) bool { return name == to })
	d.Renamed = append(d.Renamed, Rename{from, to, sure})
}

// place counts the columns before one that the other table has too.
func place(table, other *connectors.Table, name string) (n int) {
	for _, column := range table.Columns[:table.Find(name)] {
		if other.Find(column.Name) >= 0 {
			n++
		}
	}
	return n
}

func (d *Diff) pairInPlace(before, after *connectors.Table, dropped []string) {
	for _, from := range slices.Clone(d.Dropped) {
		at := slices.IndexFunc(d.Added, func(to string) bool { return place(after, before, to) == place(before, after, from) })
		if at >= 0 && !slices.Contains(dropped, from) {
			d.pair(from, d.Added[at], false)
		}
	}
}

// guess suspects every column that went as another came, since a rename may also move it.
func (d *Diff) guess(before, after *connectors.Table, dropped []string) {
	d.pairInPlace(before, after, dropped)
	for _, from := range slices.Clone(d.Dropped) {
		if len(d.Added) > 0 && !slices.Contains(dropped, from) {
			d.pair(from, d.Added[0], false)
		}
	}
}

// guessByPlace knows that PostgreSQL adds columns only at the end, and moves none.
func (d *Diff) guessByPlace(before, after *connectors.Table, dropped []string) {
	d.pairInPlace(before, after, dropped)
	last, lastCommon := -1, -1
	for i, column := range after.Columns {
		at := before.Find(column.Name)
		if at < 0 {
			continue
		}
		if at < last || slices.ContainsFunc(d.Added, func(added string) bool { return after.Find(added) < i }) {
			d.reuse(column.Name)
		}
		last, lastCommon = max(last, at), i
	}
	if len(d.Dropped) == 0 && len(d.Reused) == 0 {
		for i := range d.Renamed {
			d.Renamed[i].Sure = d.Renamed[i].Sure || after.Find(d.Renamed[i].To) < lastCommon
		}
	}
}

// Split takes a rename for a drop and an add.
func (d *Diff) Split(r Rename) {
	d.Renamed = slices.DeleteFunc(slices.Clone(d.Renamed), func(other Rename) bool { return other == r })
	d.Dropped, d.Added = append(d.Dropped, r.From), append(d.Added, r.To)
}

// Edit gives some columns other names. An empty one leaves the column out.
type Edit map[string]string

// Name is what becomes of one.
func (e Edit) Name(name string) string {
	if to, edited := e[name]; edited {
		return to
	}
	return name
}

// Apply returns the edited table.
func (e Edit) Apply(source *connectors.SourceTable) *connectors.SourceTable {
	if len(e) == 0 {
		return source
	}
	edited := *source
	edited.Columns, edited.Key = nil, nil
	for _, column := range source.Columns {
		if column.Name = e.Name(column.Name); column.Name != "" {
			edited.Columns = append(edited.Columns, column)
		}
	}
	for _, part := range source.Key {
		if part = e.Name(part); part != "" {
			edited.Key = append(edited.Key, part)
		}
	}
	return &edited
}
