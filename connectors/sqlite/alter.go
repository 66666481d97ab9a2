package sqlite

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

func (*database) StoredAs(_ context.Context, table *connectors.Table, column string) (connectors.Domain, error) {
	stored := &table.Columns[table.Find(column)]
	return domain(stored), nil
}

func (*database) DeclaredAs(_ context.Context, _ *connectors.Table, _ string, of connectors.Type) (connectors.Domain, error) {
	return domain(new(describeType(nativeType(of), false))), nil
}

func domain(column *connectors.Column) connectors.Domain {
	d := connectors.Domain{Type: column.Type, Name: column.Native}
	if d.Type.Kind == connectors.Decimal && !isNumberAsText(column) && (d.Type.Precision == 0 || d.Type.Precision > 15) {
		d.Rules = []string{"15 digits"}
	} else if d.Type.Kind == connectors.Int && d.Type.Bits == 64 && d.Type.Unsigned && !isNumberAsText(column) {
		d.Type.Bits = 63
	}
	return d
}

func (d *database) Spell(ctx context.Context, table *connectors.Table, a *connectors.Alteration) ([]string, error) {
	switch a.Kind {
	case connectors.WidenColumn, connectors.RetypeColumn, connectors.AllowNull:
		return d.spellRebuild(ctx, table, a)
	case connectors.RenameTable:
		return []string{"ALTER TABLE " + quote.Name(table.Name) + " RENAME TO " + quote.Name(a.NewName)}, nil
	}
	return sqlsink.StandardAlteration(quote, quote.Name(table.Name), a), nil
}

// spellRebuild makes the table anew around its rows, since no statement changes a column's definition.
func (d *database) spellRebuild(ctx context.Context, table *connectors.Table, a *connectors.Alteration) ([]string, error) {
	if err := d.open(); err != nil {
		return nil, err
	}
	found, err := d.Query(ctx, tableQuery, table.Name)
	if err != nil || len(found) == 0 || found[0]["referenced"] == "1" { // dropping it could delete other tables' rows
		return nil, err
	}
	changed := &table.Columns[table.Find(a.Column)]
	create := redefine(found[0]["sql"], changed, a)
	attached, err := d.Query(ctx, "SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND type IN ('index', 'trigger') AND sql IS NOT NULL", table.Name)
	if err != nil || create == "" {
		return nil, err
	}
	var names, values []string
	for _, column := range table.Columns {
		value := quote.Name(column.Name)
		if column.Generated {
			continue
		} else if column.Name == changed.Name && a.Kind == connectors.WidenColumn {
			value = respell(changed, &a.As)
		}
		names, values = append(names, column.Name), append(values, value)
	}
	const rows = "_sinkhub_rebuilt"
	name := quote.Name(table.Name)
	statements := []string{
		"SAVEPOINT rebuild", "CREATE TABLE " + rows + " AS SELECT " + quote.Names(names) + " FROM " + name, "DROP TABLE " + name, create,
		"INSERT INTO " + name + " (" + quote.Names(names) + ") SELECT " + strings.Join(values, ", ") + " FROM " + rows, "DROP TABLE " + rows,
	}
	for _, other := range attached {
		statements = append(statements, other["sql"])
	}
	return append(statements, "RELEASE rebuild"), nil
}

// redefine changes one column in a CREATE TABLE. It gives "" unless it finds exactly one definition of it.
func redefine(create string, column *connectors.Column, a *connectors.Alteration) string {
	definition := regexp.MustCompile(fmt.Sprintf("(?i)[(,](?:\\s|/\\*.*?\\*/|--.*\\n)*(?:%s|[`\\[]?%s[`\\]]?)\\s+(%s)(\\s+NOT\\s+NULL)?[\\s,)]",
		regexp.QuoteMeta(quote.Name(column.Name)), regexp.QuoteMeta(column.Name), regexp.QuoteMeta(column.Native)))
	found := definition.FindAllStringSubmatchIndex(create, -1)
	switch {
	case len(found) != 1:
		return ""
	case a.Kind != connectors.AllowNull:
		return create[:found[0][2]] + a.As.Name + create[found[0][3]:]
	case found[0][4] < 0:
		return ""
	}
	return create[:found[0][4]] + create[found[0][5]:]
}

// respell gives a number that is to be kept as text the digits that the sink would write, by which a key is found.
func respell(column *connectors.Column, as *connectors.Domain) string {
	name, had := quote.Name(column.Name), max(column.Type.Scale, 0)
	if as.Type.Kind != connectors.Decimal || affinityOf(as.Name) != asText {
		return name
	}
	text := name
	if !isNumberAsText(column) && had > 0 {
		text = fmt.Sprintf("iif(%[1]s IS NULL, NULL, printf('%%.%[2]df', %[1]s))", name, had)
	}
	switch more := as.Type.Scale - had; {
	case as.Type.Precision == 0 && had > 0:
		return "rtrim(rtrim(" + text + ", '0'), '.')"
	case more > 0 && had == 0:
		return text + " || '." + strings.Repeat("0", more) + "'"
	case more > 0:
		return text + " || '" + strings.Repeat("0", more) + "'"
	}
	return text
}

func (d *database) RunUnhurried(ctx context.Context, statements []string, fenced func(func() error) error) error {
	return fenced(func() error { return d.ExecAll(ctx, statements) })
}
