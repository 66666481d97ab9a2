package mysql

import (
	"cmp"
	"context"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

const listQuery = `SELECT table_schema AS db, table_name AS name, table_type AS kind, engine AS engine FROM information_schema.tables
WHERE table_type <> 'SEQUENCE' AND `

func (r *reader) List(ctx context.Context, everywhere bool) (entries []sqlsource.Entry, err error) {
	ctx, cancel := context.WithTimeout(ctx, sqlsink.StatementTimeout)
	defer cancel()
	scope := "table_schema = database()"
	if everywhere || r.database == "" {
		scope = "(" + scope + " OR table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema'))"
	}
	tables, err := r.Query(ctx, listQuery+scope+" ORDER BY 1, 2")
	for _, t := range tables {
		entries = append(entries, sqlsource.Entry{
			Database: t["db"], Table: t["name"], Foreign: everywhere && r.database != "" && t["db"] != r.database,
			Derived: strings.HasSuffix(t["kind"], "VIEW") || strings.EqualFold(t["engine"], "MRG_MyISAM"),
		})
	}
	return entries, err
}

func (r *reader) Describe(ctx context.Context, database, name string, _ bool) (*sqlsource.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, sqlsink.StatementTimeout)
	defer cancel()
	table := &sqlsource.Table{Database: cmp.Or(database, r.database), Name: name}
	if table.Database == "" {
		return nil, connectors.TargetFault(errors.New("the url names no database, so write the table as database.table"))
	}
	table.From = quote.Name(table.Database) + "." + quote.Name(name)
	traits, err := r.traits(ctx)
	if err != nil {
		return nil, err
	}
	columns, err := r.Query(ctx, "SHOW FULL COLUMNS FROM "+table.From)
	if err != nil {
		return nil, err
	}
	definition := ""
	if traits.maria {
		// It needs more rights than reading does. Without them JSON is read as the text that it is.
		shown, err := r.Query(ctx, "SHOW CREATE TABLE "+table.From)
		if err != nil && !connectors.IsTargetFault(err) {
			return nil, err
		} else if len(shown) > 0 {
			definition = strings.ReplaceAll(shown[0]["Create Table"], `"`, "`")
		}
	}
	for _, c := range columns {
		if c["Field"] == "my_row_id" && strings.Contains(c["Extra"], "INVISIBLE") {
			continue // the key that MySQL gives a table which has none
		}
		column := r.column(traits, c["Type"], c["Collation"], strings.Contains(definition, "CHECK (json_valid("+quote.Name(c["Field"])+"))"))
		column.Name, column.NotNull = c["Field"], r.notNull(c["Null"] == "NO", column.Type)
		table.Columns = append(table.Columns, column)
		if r.analytic && c["Key"] == "PRI" {
			table.Key, table.Indexed = append(table.Key, column.Name), append(table.Indexed, column.Name)
		}
	}
	sizes, err := r.Query(ctx, "SELECT table_rows AS n, data_length AS size FROM information_schema.tables WHERE table_schema = ? AND table_name = ?", table.Database, name)
	if len(sizes) > 0 {
		table.Rows, _ = strconv.ParseInt(sizes[0]["n"], 10, 64) // a view has neither
		table.Size, _ = strconv.ParseInt(sizes[0]["size"], 10, 64)
	}
	if err != nil || r.analytic {
		return table, err
	}
	return table, r.describeIndexes(ctx, table)
}

func (r *reader) describeIndexes(ctx context.Context, table *sqlsource.Table) error {
	parts, err := r.Query(ctx, "SHOW INDEX FROM "+table.From)
	for _, part := range parts {
		name := part["Column_name"]
		column := table.Find(name)
		// The server finds no range of an ENUM or a SET through an index.
		if column != nil && part["Seq_in_index"] == "1" && part["Sub_part"] == "" && part["Index_type"] == "BTREE" &&
			!slices.Contains([]string{"enum", "set"}, typeName(column.Native)) {
			table.Indexed = append(table.Indexed, name)
		}
	}
	table.Key = firstKey(table, parts)
	return err
}

// firstKey gives the primary key, which the server lists first, or else the first unique index of NOT NULL columns.
func firstKey(table *sqlsource.Table, parts []map[string]string) (key []string) {
	whole := true
	for i, part := range parts {
		if name := part["Column_name"]; table.Find(name) != nil {
			key, whole = append(key, name), whole && part["Non_unique"] == "0" && part["Null"] == ""
		} else if name != "row_end" { // which a system-versioned table adds
			whole = false
		}
		if i+1 < len(parts) && parts[i+1]["Key_name"] == part["Key_name"] {
			continue
		} else if whole {
			return key
		}
		key, whole = nil, true
	}
	return nil
}

var unsignedFirst = regexp.MustCompile(`^unsigned (.*)`)

// Probe runs the query, since the driver does not pass on what preparing it tells, and asks for no rows.
func (r *reader) Probe(ctx context.Context, query string) (columns []sqlsource.Column, err error) {
	conn, err := r.DB.Conn(ctx)
	if err != nil {
		return nil, classify(err)
	}
	defer conn.Close()
	err = conn.Raw(func(raw any) error {
		defer raw.(sqldriver.Conn).Close() // with its limit, and any rows that a LIMIT of the query's own gives
		if !r.analytic {
			if _, err := raw.(sqldriver.ExecerContext).ExecContext(ctx, "SET sql_select_limit = 0", nil); err != nil {
				return err
			}
		}
		rows, err := raw.(sqldriver.QueryerContext).QueryContext(ctx, query, nil)
		if err != nil {
			return err
		}
		for i, name := range rows.Columns() {
			native := unsignedFirst.ReplaceAllString(strings.ToLower(rows.(sqldriver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)), "$1 unsigned")
			switch precision, scale, _ := rows.(sqldriver.RowsColumnTypePrecisionScale).ColumnTypePrecisionScale(i); native {
			case "decimal":
				if precision <= 65 && scale <= 30 {
					native = fmt.Sprintf("decimal(%d,%d)", max(precision, scale, 1), scale)
				}
			case "time", "datetime", "timestamp":
				native = fmt.Sprintf("%s(%d)", native, min(scale, 6))
			case "bit":
				native = "bit(64)"
			case "binary", "varbinary", "tinyblob", "blob", "mediumblob":
				native = "longblob"
			case "char", "varchar", "tinytext", "text", "mediumtext", "set", "null", "":
				native = "longtext" // a result does not say how long
			}
			column := r.column(&traits{}, native, "", false)
			if native == "enum" || native == "decimal" || native == "vector" {
				column.Type.Native.Name = ""
			}
			column.Name = name
			columns = append(columns, column)
		}
		return nil
	})
	return columns, classifyReading(err)
}
