package sqlite

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

const ownerComment = "/* " + sqlsink.OwnerMark + " */"

const tableQuery = `SELECT sql,
  EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = t.name COLLATE NOCASE) AS triggers,
  EXISTS (SELECT 1 FROM pragma_foreign_key_list(t.name) WHERE "table" = t.name COLLATE NOCASE) AS recursive,
  EXISTS (SELECT 1 FROM sqlite_schema o, pragma_foreign_key_list(o.name) f
    WHERE o.type = 'table' AND f."table" = t.name COLLATE NOCASE) AS referenced,
  EXISTS (SELECT 1 FROM pragma_foreign_key_list(t.name)) AS refers,
  (SELECT group_concat("table", char(31)) FROM pragma_foreign_key_list(t.name)) AS parents,
  (SELECT strict FROM pragma_table_list(t.name)) AS strict
FROM sqlite_schema t WHERE type = 'table' AND name = ? COLLATE NOCASE`

const indexQuery = `SELECT l.name AS "index", l."unique", l.origin, l.partial, x.name AS "column", x.coll
FROM pragma_index_list(?) l, pragma_index_xinfo(l.name) x WHERE x.key ORDER BY l.seq, x.seqno`

// SQLite shows these only in a table's SQL. A name that looks like one costs a little speed.
var (
	refusesRows    = regexp.MustCompile(`(?i)\b(CHECK|REFERENCES|AS|VIRTUAL)\b`)
	defersChecks   = regexp.MustCompile(`(?i)\bDEFERRED\b`)
	solvesConflict = regexp.MustCompile(`(?i)\bON\s+CONFLICT\b`)
)

func (d *database) Referrers(ctx context.Context, table string) (names []string, err error) {
	if err := d.open(); err != nil {
		return nil, err
	}
	found, err := d.Query(ctx, `SELECT DISTINCT o.name FROM sqlite_schema o, pragma_foreign_key_list(o.name) f
WHERE o.type = 'table' AND f."table" = ? COLLATE NOCASE ORDER BY 1`, table)
	for _, row := range found {
		names = append(names, row["name"])
	}
	return names, err
}

func (d *database) Inspect(ctx context.Context, name string) (*sqlsink.Schema, error) {
	if err := d.open(); err != nil {
		return nil, err
	}
	found, err := d.Query(ctx, tableQuery, name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, sqlsink.NoTable(name)
	}
	facts, definition := found[0], found[0]["sql"]
	t := &table{database: d, collations: map[string]string{}, solvesConflicts: solvesConflict.MatchString(definition)}
	// A deferred reference is tested at the commit, by when a later row could have excused a bad one.
	deferred := defersChecks.MatchString(definition)
	schema := &sqlsink.Schema{
		Table: connectors.Table{
			Owned: strings.Contains(definition, ownerComment), Moves: true,
			References: strings.FieldsFunc(facts["parents"], func(r rune) bool { return r == 31 }),
			Linked:     facts["triggers"] == "1" || facts["refers"] == "1" || facts["referenced"] == "1",
		},
		Runner:      t,
		Entangled:   facts["triggers"] == "1" || facts["recursive"] == "1",
		Predictable: facts["referenced"] == "0" && !refusesRows.MatchString(definition),
		Atomic:      !deferred,
		LateChecks:  deferred && facts["recursive"] == "1",
		InOrder:     true,
	}
	columns, err := d.Query(ctx, `SELECT * FROM pragma_table_xinfo(?) WHERE hidden <> 1`, name)
	if err != nil {
		return nil, err
	}
	var primary []int
	for i, c := range columns {
		column := describeType(c["type"], facts["strict"] == "1")
		column.Name, column.NotNull, column.Generated = c["name"], c["notnull"] == "1", c["hidden"] != "0"
		column.HasDefault = c["dflt_value"] != "" && !strings.EqualFold(c["dflt_value"], "NULL")
		schema.Columns = append(schema.Columns, column)
		if c["pk"] != "0" {
			primary = append(primary, i)
		}
		if isNumberAsText(&column) {
			schema.Unordered = append(schema.Unordered, i)
		}
	}
	if err := t.inspectIndexes(ctx, name, schema); err != nil {
		return nil, err
	}
	if len(primary) == 1 && !slices.ContainsFunc(schema.Unique, func(x sqlsink.Index) bool { return x.Primary }) {
		// A primary key with no index is the row ID, where SQLite would turn a null into a new number.
		schema.Unique = append(schema.Unique, sqlsink.Index{Columns: primary, Primary: true})
		schema.Columns[primary[0]].NotNull, schema.Columns[primary[0]].HasDefault = true, true
	}
	return schema, nil
}

func (t *table) inspectIndexes(ctx context.Context, name string, schema *sqlsink.Schema) error {
	parts, err := t.Query(ctx, indexQuery, name)
	for len(parts) > 0 {
		first := parts[0]
		index, plain := sqlsink.Index{Primary: first["origin"] == "pk"}, first["partial"] == "0"
		collations := map[int]string{}
		for ; len(parts) > 0 && parts[0]["index"] == first["index"]; parts = parts[1:] {
			at := schema.Find(parts[0]["column"])
			plain = plain && at >= 0
			index.Columns, collations[at] = append(index.Columns, at), parts[0]["coll"]
		}
		if !plain {
			schema.Predictable, index.Columns = false, nil
		}
		if first["unique"] == "0" {
			continue
		}
		for _, at := range index.Columns {
			column := &schema.Columns[at]
			if !strings.EqualFold(collations[at], "BINARY") {
				schema.Loose = append(schema.Loose, at)
			}
			if known, seen := t.collations[column.Name]; seen && !strings.EqualFold(known, collations[at]) {
				schema.Entangled = true
			}
			if _, seen := t.collations[column.Name]; !seen || index.Primary {
				t.collations[column.Name] = collations[at]
			}
			if isNumberAsText(column) && column.Type.Kind == connectors.Decimal && column.Type.Precision == 0 {
				column.Check = trimZeros
			}
		}
		schema.Unique = append(schema.Unique, index)
	}
	return err
}
