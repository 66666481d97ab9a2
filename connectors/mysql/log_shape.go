package mysql

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

// mostMaps bounds what is kept of a server whose tables come and go.
const mostMaps = 20_000

// tableMap is the event that describes a table before each statement's rows.
type tableMap struct {
	tableName
	selected      bool
	event, format event
	// layout is worked out for the first row, and again after DDL.
	*layout
}

// layout is how a table's logged rows become a scan's.
type layout struct {
	parser *replication.BinlogParser
	// shape is nil if the rows are not wanted, or are skipped because they cannot be given.
	skipped bool
	shape   *connectors.SourceTable
	columns []loggedColumn
	// rowEnd is the place of a system-versioned table's column, or -1, and memo its name.
	rowEnd        int
	memo          string
	before, after []connectors.Value
}

// loggedColumn is a column as the log has it.
type loggedColumn struct {
	sqlsource.Column
	// at is its place in a logged row, and kind the name of its type.
	at      int
	kind    string
	charset *charset
	// size is the bytes to which a BINARY is padded.
	size   int
	labels []connectors.Value
}

// tableMap finds an event among those seen before. The table's number is left out, as it changes with the server's cache.
func (f *follower) tableMap(e, format event) *tableMap {
	const idAndFlags = 8
	described := e.body()[idAndFlags:]
	if m := f.maps[string(described)]; m != nil {
		return m
	} else if len(f.maps) >= mostMaps {
		clear(f.maps)
	}
	database, rest := described[1:1+described[0]], described[2+described[0]:]
	m := &tableMap{tableName: tableName{string(database), string(rest[1 : 1+rest[0]])}}
	if m.selected = f.selects(m.tableName); m.selected {
		m.event, m.format = bytes.Clone(e), format
	}
	f.maps[string(described)] = m
	return m
}

func (f *follower) unmap(name tableName) {
	for _, m := range f.mapsOf[name] {
		m.layout = nil
	}
	delete(f.mapsOf, name)
}

// catalogs gives what may be known of a table beyond its map, the likeliest first.
func (f *follower) catalogs(name tableName) (all []*description, err error) {
	known, isKnown := f.known[name]
	if isKnown {
		all = append(all, &description{SourceTable: known.SourceTable, rowEnd: known.Memo})
	}
	if f.stale[name] == nil {
		f.stale[name], f.renote = &staleTable{}, true
	}
	entry := f.stale[name]
	if entry.found == nil {
		if entry.found, err = f.describeLogged(name); err != nil {
			return nil, err
		}
	}
	if entry.found.SourceTable != nil {
		if all = append(all, entry.found); entry.altered {
			slices.Reverse(all)
		}
	}
	return all, nil
}

// lay works out a map's layout.
func (f *follower) lay(m *tableMap) (*layout, error) {
	l := &layout{parser: replication.NewBinlogParser(), rowEnd: -1}
	if f.maria {
		l.parser.SetFlavor(gomysql.MariaDBFlavor)
	}
	l.parser.SetTimestampStringLocation(f.db.zone)
	l.parser.SetRenderJSONAsMySQLText(true)
	if _, err := l.parser.Parse(m.format); err != nil {
		return nil, err
	}
	clear(m.event.body()[:6]) // rows are given the same number
	parsed, err := l.parser.Parse(m.event)
	var logged []loggedColumn
	if err == nil {
		if logged, err = f.loggedColumns(parsed.Event.(*replication.TableMapEvent)); err != nil {
			return nil, err
		}
	}
	// The catalog is not asked while the table is as it was last given. A scan does not tell of MariaDB's versioning.
	known, isKnown := f.known[m.tableName]
	if entry := f.stale[m.tableName]; isKnown && logged != nil && (entry == nil || !entry.altered && !f.maria) {
		if f.refine(l, m, logged, parsed, []*description{{SourceTable: known.SourceTable, rowEnd: known.Memo}}); sameShape(l.shape, known.SourceTable) {
			return f.wanted(l), nil
		}
	}
	catalogs, err := f.catalogs(m.tableName)
	if err != nil {
		return nil, err
	}
	if logged != nil {
		f.refine(l, m, logged, parsed, catalogs)
	}
	now := f.stale[m.tableName].found
	switch {
	case !isKnown && now.unlisted:
		l.shape = nil
	case logged == nil, len(f.KeyFault(l.shape, "")) > 0:
		// These rows cannot be given. The table's next shape is either a fault, or one that can be copied.
		if now.SourceTable != nil {
			if err := firstFault(f.tableFindings(m.tableName, now, f.vars)); err != nil {
				return nil, err
			}
		}
		f.logger.Warn("rows were logged without a key, without their columns' names or with a COMPRESSED column, so the table is copied again", "table", m.source().Name())
		l.shape, l.skipped = nil, true
	}
	return f.wanted(l), nil
}

func (f *follower) wanted(l *layout) *layout {
	if l.shape != nil && !f.Follows(l.shape) {
		l.shape = nil
	}
	l.before, l.after = make([]connectors.Value, len(l.columns)), make([]connectors.Value, len(l.columns))
	return l
}

var (
	hashColumn = regexp.MustCompile(`^DB_ROW_HASH_\d+$`)
	looseKey   = regexp.MustCompile(`\n  UNIQUE KEY .*(\(\d+\)|USING HASH)| VIRTUAL`)
)

// refine gives a layout its columns, each as the first catalog has it that agrees with the log.
func (f *follower) refine(l *layout, m *tableMap, logged []loggedColumn, parsed *replication.BinlogEvent, catalogs []*description) {
	e := parsed.Event.(*replication.TableMapEvent)
	listed := func(name string) bool {
		return slices.ContainsFunc(catalogs, func(d *description) bool { return findColumn(d.SourceTable, name) != nil })
	}
	l.rowEnd, l.memo = -1, ""
	for _, name := range append(mapEach(catalogs, func(d *description) string { return d.rowEnd }), "") {
		if name == "" && f.maria && !listed("row_end") {
			name = "row_end"
		}
		if at := slices.IndexFunc(logged, func(c loggedColumn) bool { return c.Name == name && c.Native == "timestamp(6)" }); at >= 0 && l.rowEnd < 0 {
			l.rowEnd, l.memo = at, name
		}
	}
	table, byName, visible := &sqlsource.Table{Database: m.Database, Name: m.Table}, map[string]loggedColumn{}, e.VisibilityMap()
	for _, c := range logged {
		hidden := l.memo == "row_end" && (c.Name == "row_start" || c.Name == "row_end") || f.maria && hashColumn.MatchString(c.Name)
		if hidden && !listed(c.Name) || c.Name == "my_row_id" && visible != nil && !visible[c.at] {
			continue
		}
		for _, d := range catalogs {
			if f.adopt(&c, findColumn(d.SourceTable, c.Name)) {
				break
			}
		}
		table.Columns, byName[c.Name] = append(table.Columns, c.Column), c
	}
	for _, at := range e.PrimaryKey {
		if name := logged[at].Name; table.Find(name) != nil {
			table.Key = append(table.Key, name)
		}
	}
	// The log has only a key that the server could take for the primary one. If the catalog has such a key, it came later.
	if len(table.Key) == 0 && len(catalogs) > 0 {
		d := catalogs[0]
		unlogged := d.definition == "" || len(e.PrimaryKey) > 0 || looseKey.MatchString(d.definition) && !strings.Contains(d.definition, "\n  PRIMARY KEY (")
		if unlogged && !slices.ContainsFunc(d.Key, func(part string) bool { return !byName[part].NotNull }) {
			table.Key = d.Key
		}
	}
	l.shape = table.Source()
	l.columns = mapEach(l.shape.Columns, func(c connectors.Column) loggedColumn { return byName[c.Name] })
}

// adopt takes a catalog's word for a column, if it may be the one that was logged.
func (f *follower) adopt(c *loggedColumn, listed *connectors.Column) bool {
	if listed == nil || f.erase(listed.Native) != f.erase(c.Native) {
		return false
	}
	collation, checkedAsJSON := listed.Type.Native.Collation, f.maria && listed.Type.Kind == connectors.JSON
	if checkedAsJSON {
		collation = c.Type.Native.Collation
	} else if cmp.Or(collation, "binary") != cmp.Or(c.Type.Native.Collation, "binary") {
		return false
	}
	notNull := c.NotNull
	c.Column = f.db.column(f.traits, listed.Native, collation, checkedAsJSON)
	c.Name, c.NotNull, c.kind = listed.Name, notNull, typeName(listed.Native)
	return true
}

func mapEach[From, To any](all []From, turn func(From) To) (turned []To) {
	for _, one := range all {
		turned = append(turned, turn(one))
	}
	return turned
}

var (
	displayWidth = regexp.MustCompile(`^(\w*int|year|float|double)\([\d,]+\)`)
	pastPlane    = regexp.MustCompile(`[\x{10000}-\x{10FFFF}?]+`)
	storedAs     = map[string]string{"uuid": "binary(16)", "inet6": "binary(16)", "inet4": "binary(4)", "geometrycollection": "geomcollection"}
)

// erase takes from a type what the log does not tell.
func (f *follower) erase(native string) string {
	switch parts := typeSyntax.FindStringSubmatch(native); {
	case parts[1] == "enum", parts[1] == "set":
		return pastPlane.ReplaceAllString(native, "?")
	case parts[1] == "vector" && f.maria:
		floats, _ := strconv.Atoi(parts[2])
		return fmt.Sprintf("varbinary(%d)", 4*floats)
	case parts[1] == "vector":
		return "vector"
	}
	return cmp.Or(storedAs[native], displayWidth.ReplaceAllString(strings.TrimSuffix(native, " zerofill"), "$1"))
}

var (
	plainTypes = map[byte]string{
		gomysql.MYSQL_TYPE_TINY: "tinyint", gomysql.MYSQL_TYPE_SHORT: "smallint", gomysql.MYSQL_TYPE_INT24: "mediumint", gomysql.MYSQL_TYPE_LONG: "int",
		gomysql.MYSQL_TYPE_LONGLONG: "bigint", gomysql.MYSQL_TYPE_FLOAT: "float", gomysql.MYSQL_TYPE_DOUBLE: "double", gomysql.MYSQL_TYPE_YEAR: "year",
		gomysql.MYSQL_TYPE_DATE: "date", gomysql.MYSQL_TYPE_TIME: "time", gomysql.MYSQL_TYPE_DATETIME: "datetime", gomysql.MYSQL_TYPE_TIMESTAMP: "timestamp",
		gomysql.MYSQL_TYPE_JSON: "json", gomysql.MYSQL_TYPE_VECTOR: "vector",
	}
	clockTypes = map[byte]string{gomysql.MYSQL_TYPE_TIME2: "time", gomysql.MYSQL_TYPE_DATETIME2: "datetime", gomysql.MYSQL_TYPE_TIMESTAMP2: "timestamp"}
	geometries = []string{"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection"}
	blobSizes  = []string{1: "tiny", 2: "", 3: "medium", 4: "long"}
	escape     = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\x00", `\0`)
)

// loggedColumns spells a map's columns as the catalog would. It gives none if the rows cannot be read.
func (f *follower) loggedColumns(e *replication.TableMapEvent) (columns []loggedColumn, err error) {
	if len(e.ColumnName) == 0 {
		return nil, nil
	}
	// The server counts a VECTOR among the columns that have a character set, and the library does not.
	asBlobs := *e
	asBlobs.ColumnType = bytes.ReplaceAll(e.ColumnType, []byte{gomysql.MYSQL_TYPE_VECTOR}, []byte{gomysql.MYSQL_TYPE_BLOB})
	collations, labels := map[int]uint64{}, map[int][]string{}
	maps.Copy(collations, asBlobs.CollationMap())
	maps.Copy(collations, e.EnumSetCollationMap())
	maps.Copy(labels, e.EnumStrValueMap())
	maps.Copy(labels, e.SetStrValueMap())
	unsigned, shapes := e.UnsignedMap(), e.GeometryTypeMap()
	e.SignednessBitmap = nil // or the library would build that map for each row
	for i, code := range e.ColumnType {
		c, meta, collation := loggedColumn{at: i}, int(e.ColumnMeta[i]), f.collations[collations[i]]
		native := plainTypes[code]
		c.charset = collation.charset
		sized := func(binary, text string, size int) string {
			if c.charset != nil && c.charset.isBinary() {
				return fmt.Sprintf("%s(%d)", binary, size)
			} else if c.charset != nil {
				size /= c.charset.widest
			}
			return fmt.Sprintf("%s(%d)", text, size)
		}
		switch {
		case native != "":
		case clockTypes[code] != "":
			native = strings.TrimSuffix(fmt.Sprintf("%s(%d)", clockTypes[code], meta), "(0)")
		case code == gomysql.MYSQL_TYPE_NEWDECIMAL:
			native = fmt.Sprintf("decimal(%d,%d)", meta>>8, meta&0xff)
		case code == gomysql.MYSQL_TYPE_BIT:
			native = fmt.Sprintf("bit(%d)", meta>>8*8+meta&0xff)
		case code == gomysql.MYSQL_TYPE_GEOMETRY:
			native = geometries[shapes[i]]
		case code == gomysql.MYSQL_TYPE_BLOB && collation.name == "binary":
			native = blobSizes[meta] + "blob"
		case code == gomysql.MYSQL_TYPE_BLOB:
			native = blobSizes[meta] + "text"
		case code == gomysql.MYSQL_TYPE_VARCHAR:
			native = sized("varbinary", "varchar", meta)
		case e.IsEnumOrSetColumn(i):
			if native, err = f.label(&c, labels[i], e.IsSetColumn(i)); err != nil {
				return nil, err
			}
		case code == gomysql.MYSQL_TYPE_STRING:
			c.size = meta&0xff | (meta>>8&0x30^0x30)<<4 // a long one's high bits are hidden in its type
			native = sized("binary", "char", c.size)
		default:
			return nil, nil
		}
		if unsigned[i] && native != "year" {
			native += " unsigned"
		}
		if collation.name == "binary" && c.labels == nil {
			collation.name = ""
		}
		c.Column, c.kind = f.db.column(f.traits, native, collation.name, false), typeName(native)
		_, nullable := e.Nullable(i)
		c.Name, c.NotNull = string(e.ColumnName[i]), f.db.notNull(!nullable, c.Type)
		columns = append(columns, c)
	}
	return columns, nil
}

// label gives an ENUM or a SET its labels, of which one that cannot be read is Absent, and spells its type.
func (f *follower) label(c *loggedColumn, labels []string, isSet bool) (native string, err error) {
	var quoted []string
	for _, label := range labels {
		text, exact, err := c.charset.decode(f.ctx, label)
		if err != nil {
			return "", err
		}
		value := connectors.TextValue(text)
		if !exact {
			value.Kind = connectors.Absent
		}
		c.labels, quoted = append(c.labels, value), append(quoted, "'"+escape.Replace(text)+"'")
	}
	if native = "enum("; isSet {
		native = "set("
	}
	return native + strings.Join(quoted, ",") + ")", nil
}
