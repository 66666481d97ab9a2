package emit

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// derived marks a statement that has only what the columns show: no default, index or renamed column.
const derived = "/* derived by sinkhub */ "

// SQL is the DDL of an event about a table: the source's own, or else one made from the columns.
func (e *Event) SQL(postgres bool) string {
	d, t := dialect(postgres), e.Table
	switch {
	case e.Kind == connectors.TableTruncated:
		return "TRUNCATE TABLE " + d.table(t)
	case e.Kind == connectors.TableDropped:
		return "DROP TABLE " + d.table(t)
	case e.Kind == connectors.TableRenamed && !postgres:
		return "RENAME TABLE " + d.table(e.Was) + " TO " + d.table(t)
	case e.Kind == connectors.TableRenamed && e.Was.Source.Table == t.Source.Table:
		return "ALTER TABLE " + d.table(e.Was) + " SET SCHEMA " + d.quote(t.Source.Schema)
	case e.Kind == connectors.TableRenamed:
		return "ALTER TABLE " + d.table(e.Was) + " RENAME TO " + d.quote(t.Source.Table)
	case e.explained():
		return e.Statement
	case e.Was != nil:
		return derived + "ALTER TABLE " + d.table(t) + " " + strings.Join(d.alterations(e.Was, t), ", ")
	}
	var parts []string
	for i := range t.Columns {
		parts = append(parts, d.column(&t.Columns[i]))
	}
	if len(t.Key) > 0 {
		parts = append(parts, d.key(t))
	}
	return derived + "CREATE TABLE IF NOT EXISTS " + d.table(t) + " (" + strings.Join(parts, ", ") + ")"
}

var (
	verb      = regexp.MustCompile(`(?is)^\s*(?:/\*.*?\*/\s*)*(\w*)`)
	wordChars = regexp.MustCompile(`[\pL\pN_$]+`)
)

// explained reports whether the source's statement can account for a shaped table. Where several came before
// the table's next row, a log gives only the last.
func (e *Event) explained() bool {
	given := verb.FindStringSubmatch(e.Statement)[1]
	if e.Was == nil {
		return strings.EqualFold(given, "create")
	}
	words := wordChars.FindAllString(strings.ToLower(e.Statement), -1)
	says := func(text string) bool {
		return !slices.ContainsFunc(wordChars.FindAllString(strings.ToLower(text), -1), func(word string) bool { return !slices.Contains(words, word) })
	}
	for _, now := range e.Table.Columns {
		was := e.Was.find(now.Name)
		if was == nil && !says("add") && !says("change") && !says("rename") || (was == nil || was.Declared != now.Declared) && !says(now.Name) {
			return false
		}
	}
	return strings.EqualFold(given, "alter") && !slices.ContainsFunc(e.Was.Columns, func(was Column) bool { return e.Table.find(was.Name) == nil && !says(was.Name) })
}

// Alters reports whether there is anything to tell of an altered table.
func (e *Event) Alters() bool {
	return e.explained() || len(dialect(e.Table.Postgres).alterations(e.Was, e.Table)) > 0
}

// dialect is PostgreSQL's, or else MySQL's.
type dialect bool

func (postgres dialect) quote(name string) string {
	mark := "`"
	if postgres {
		mark = `"`
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

func (postgres dialect) table(t *Table) string {
	home := t.Database
	if postgres {
		home = t.Source.Schema
	}
	if home == "" {
		return postgres.quote(t.Source.Table)
	}
	return postgres.quote(home) + "." + postgres.quote(t.Source.Table)
}

func (postgres dialect) typeOf(c *Column) string {
	if postgres {
		return cmp.Or(c.Type.Native.Name, c.Type.String())
	}
	return c.Declared
}

func (postgres dialect) column(c *Column) string {
	text := postgres.quote(c.Name) + " " + postgres.typeOf(c)
	if c.NotNull {
		text += " NOT NULL"
	}
	return text
}

func (postgres dialect) key(t *Table) string {
	names := t.KeyNames()
	for i := range names {
		names[i] = postgres.quote(names[i])
	}
	return "PRIMARY KEY (" + strings.Join(names, ", ") + ")"
}

func (t *Table) find(name string) *Column {
	if at := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); at >= 0 {
		return &t.Columns[at]
	}
	return nil
}

func (postgres dialect) alterations(was, now *Table) (steps []string) {
	rekeyed := !slices.Equal(was.KeyNames(), now.KeyNames())
	if rekeyed && len(was.Key) > 0 && bool(postgres) {
		steps = append(steps, "DROP CONSTRAINT "+postgres.quote(was.Source.Table+"_pkey"))
	} else if rekeyed && len(was.Key) > 0 {
		steps = append(steps, "DROP PRIMARY KEY")
	}
	for i := range was.Columns {
		if name := was.Columns[i].Name; now.find(name) == nil {
			steps = append(steps, "DROP COLUMN "+postgres.quote(name))
		}
	}
	for i := range now.Columns {
		steps = append(steps, postgres.alterColumn(was.find(now.Columns[i].Name), &now.Columns[i])...)
	}
	if rekeyed && len(now.Key) > 0 {
		steps = append(steps, "ADD "+postgres.key(now))
	}
	return steps
}

func (postgres dialect) alterColumn(was, now *Column) (steps []string) {
	switch {
	case was == nil:
		return []string{"ADD COLUMN " + postgres.column(now)}
	case postgres.column(was) == postgres.column(now):
		return nil
	case !bool(postgres):
		return []string{"MODIFY COLUMN " + postgres.column(now)}
	}
	alter := "ALTER COLUMN " + postgres.quote(now.Name)
	if postgres.typeOf(was) != postgres.typeOf(now) {
		steps = append(steps, alter+" TYPE "+postgres.typeOf(now))
	}
	if now.NotNull && !was.NotNull {
		steps = append(steps, alter+" SET NOT NULL")
	} else if was.NotNull && !now.NotNull {
		steps = append(steps, alter+" DROP NOT NULL")
	}
	return steps
}
