package maxcompute

import (
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxColumns = 1200
	maxLevels  = 6
)

type column struct {
	name    string
	kind    *kind
	notNull bool
}

// table is the catalog's entry for a table or view. SQLite holds the rows, with their partition columns.
type table struct {
	viewText             string
	name, comment        string
	columns, partitionBy []column
	key                  []string
	view                 bool
	partitions           map[string]bool
	sessions, blocks     []time.Time
}

func names(columns []column) string {
	var quoted []string
	for _, c := range columns {
		quoted = append(quoted, quote(c.name))
	}
	return strings.Join(quoted, ", ")
}

// storage is the SQLite class that holds a kind.
func (k *kind) storage() string {
	switch k.name {
	case "boolean", "tinyint", "smallint", "int", "bigint":
		return "integer"
	case "float", "double":
		return "real"
	case "binary":
		return "blob"
	default:
		return "text"
	}
}

// declaredPrefix makes SQLite convert nothing. The real type follows it in hex, which SQLite
// reports for each result column that comes straight from a table.
const declaredPrefix = "BLOB_"

func (c column) declaration() string {
	text := fmt.Sprintf("%[1]s %s%s CHECK (typeof(%[1]s) IN ('null', '%[4]s'))", quote(c.name), declaredPrefix, hex.EncodeToString([]byte(c.kind.String())), c.kind.storage())
	if c.notNull {
		text += " NOT NULL"
	}
	return text
}

var partitionValue = regexp.MustCompile(`^[\w$#.!@: -]{1,255}$`)

// partitionOf reads a name=value for each level.
func (t *table) partitionOf(entries []string) (values []any, err error) {
	defer catch(&err)
	require(len(entries) == len(t.partitionBy), "%s has %d partition columns", t.name, len(t.partitionBy))
	for i, c := range t.partitionBy {
		name, value, _ := strings.Cut(entries[i], "=")
		require(strings.EqualFold(name, c.name) && partitionValue.MatchString(value), "invalid partition %q", entries[i])
		if values = append(values, value); c.kind.storage() == "integer" {
			values[i] = must(strconv.ParseInt(value, 10, 64))
		}
	}
	return values, nil
}

func (t *table) spec(values []any) string {
	var entries []string
	for i, value := range values {
		entries = append(entries, fmt.Sprint(t.partitionBy[i].name, "=", value))
	}
	return strings.Join(entries, ",")
}

func (t *table) addPartition(values []any) error {
	if spec := t.spec(values); len(t.partitions) >= maxPartitions && !t.partitions[spec] {
		return fmt.Errorf("a table has at most %d partitions", maxPartitions)
	} else if spec != "" {
		t.partitions[spec] = true
	}
	return nil
}

// deletion removes the rows of the partition whose values it is given.
func (t *table) deletion() string {
	text := "DELETE FROM " + quote(t.name) + " WHERE 1"
	for _, c := range t.partitionBy {
		text += " AND " + quote(c.name) + " = ?"
	}
	return text
}

// Partitions lists a table's partitions in order, as ds=1,hh=2.
func (s *Server) Partitions(name string) []string {
	defer s.lock()()
	if t := s.tables[name]; t != nil {
		return slices.Sorted(maps.Keys(t.partitions))
	}
	return nil
}

func (x *execution) table() *table {
	name := x.name()
	require(x.tables[name] != nil, "ODPS-0130131:Table not found - table %s.%s cannot be resolved", Project, name)
	return x.tables[name]
}

func (x *execution) columns(of *table) (columns []column) {
	x.list("(", ")", func() {
		if x.accept("primary key") {
			x.list("(", ")", func() { of.key = append(of.key, x.name()) })
			return
		}
		columns = append(columns, column{x.name(), x.kind(x.hints["odps.sql.type.system.odps2"] == "true"), x.accept("not null")})
	})
	return columns
}

func (x *execution) createTable() {
	unlessThere := x.accept("if not exists")
	t := &table{name: x.name(), partitions: map[string]bool{}}
	t.columns = x.columns(t)
	if x.accept("comment") {
		t.comment = strings.Trim(x.next(), "'")
	}
	if x.accept("partitioned by") {
		t.partitionBy = x.columns(t)
	}
	if x.accept("lifecycle") {
		must(strconv.Atoi(x.next()))
	}
	x.end()
	require(len(t.columns) <= maxColumns && len(t.partitionBy) <= maxLevels, "ODPS-0130071:too many columns")
	for _, c := range t.partitionBy {
		require(intBits[c.kind.name] > 0 || c.kind.name == "string" || strings.HasSuffix(c.kind.name, "char"), "ODPS-0130071:a partition column cannot be %s", c.kind)
	}
	if unlessThere && x.tables[t.name] != nil {
		return
	}
	x.store(t)
}

func (x *execution) store(t *table) {
	var declared []string
	for _, c := range slices.Concat(t.columns, t.partitionBy) {
		declared = append(declared, c.declaration())
	}
	x.exec("CREATE TABLE " + quote(t.name) + " (" + strings.Join(declared, ", ") + ")")
	x.tables[t.name] = t
}

func (x *execution) alterTable() {
	t := x.table()
	if x.accept("add columns") {
		unlessThere := x.accept("if not exists")
		columns := t.columns
		for _, c := range x.columns(t) {
			if !unlessThere || !slices.ContainsFunc(columns, func(old column) bool { return old.name == c.name }) {
				x.exec("ALTER TABLE " + quote(t.name) + " ADD COLUMN " + c.declaration())
				columns = append(columns, c)
			}
		}
		x.end()
		require(len(columns) <= maxColumns, "ODPS-0130071:too many columns")
		t.columns = columns
		return
	}
	if x.alterColumn(t) {
		return
	}
	adding := x.accept("add")
	if !adding {
		x.expect("drop")
	}
	lenient := adding && x.accept("if not exists") || !adding && x.accept("if exists")
	x.expect("partition")
	values := must(t.partitionOf(x.partition()))
	x.end()
	require(lenient || t.partitions[t.spec(values)] != adding, "ODPS-0110061:partition %s is missing, or exists already", t.spec(values))
	if adding {
		check(t.addPartition(values))
		return
	}
	x.exec(t.deletion(), values...)
	delete(t.partitions, t.spec(values))
}

func (x *execution) drop(what string) {
	lenient, name := x.accept("if exists"), x.name()
	if x.end(); !lenient || x.tables[name] != nil {
		x.exec("DROP " + what + " " + quote(name))
		delete(x.tables, name)
	}
}
