package canal

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/internal/message"
)

// table is what every message about one table repeats.
type table struct {
	source  *connectors.SourceTable
	columns []column
	byName  map[string]int
	adapt   func(*connectors.Value, *connectors.Column) *connectors.RowError
}

type column struct {
	name string
	kind connectors.Kind
	// labels are an ENUM's or a SET's.
	labels []string
	isSet  bool
	// width is that of a BINARY, whose padding the binlog leaves out.
	width int
}

// column tries a field's place first, which is right for every whole row.
func (t *table) column(at int, name string) *column {
	if at < len(t.columns) && t.columns[at].name == name {
		return &t.columns[at]
	} else if at, known := t.byName[name]; known {
		return &t.columns[at]
	}
	return nil
}

// jdbcTypes stands in for mysqlType where a message has only sqlType. The numbers for binary types
// other than BLOB are given to TEXT too, so they say nothing.
var jdbcTypes = map[string]string{
	"-7": "bit", "-6": "smallint", "5": "int", "4": "bigint", "-5": "bigint", "2": "decimal", "3": "decimal", "6": "double", "7": "float", "8": "double",
	"91": "date", "92": "time(6)", "93": "datetime(6)", "2004": "blob",
}

func (d *Decoder) table() (*table, *connectors.RowError) {
	types, keyNames := message.Get(d.envelope, "mysqlType"), message.Get(d.envelope, "pkNames")
	declared := len(types.Text) > len("{}")
	if !declared {
		types = message.Get(d.envelope, "sqlType")
	}
	key := message.Key{d.text("database"), d.text("table"), types.Text, keyNames.Text, strconv.FormatBool(declared)}
	if t, known := d.tables.Get(key); known {
		return t, nil
	}
	t := &table{source: d.source(), byName: map[string]int{}, adapt: message.Adapt}
	if !declared {
		t.adapt = d.adaptUndeclared
	}
	fields, err := message.AppendObject(nil, types, "the map of types")
	if err == nil {
		t.source.Key, err = message.Names(keyNames, "pkNames")
	}
	if err != nil {
		return nil, err
	}
	inRowOrder(fields, d.data[0].Value)
	for i, field := range fields {
		name, native := strings.Clone(field.Name), strings.Clone(field.Value.String())
		if !declared {
			native = jdbcTypes[native]
		}
		c, described := parseType(native)
		c.name, c.kind, t.byName[name] = name, described.Kind, i
		t.columns = append(t.columns, c)
		t.source.Columns = append(t.source.Columns, connectors.Column{Name: name, Type: described})
	}
	d.tables.Put(key, t)
	return t, nil
}

// inRowOrder sorts the types as a row has its columns, since some writers shuffle their maps.
func inRowOrder(types []format.Field, row connectors.Value) {
	fields, _ := message.AppendObject(nil, row, "a row") // a broken row is refused when it is read
	fromEnd := map[string]int{}
	for i, field := range fields {
		fromEnd[field.Name] = len(fields) - i
	}
	slices.SortStableFunc(types, func(a, b format.Field) int { return fromEnd[b.Name] - fromEnd[a.Name] })
}

var (
	typeSyntax = regexp.MustCompile(`^\s*([a-z]*)[a-z ]*(?:\(\s*(\d{1,8})\s*(?:,\s*(\d{1,8})\s*)?\))?`)
	intBits    = map[string]int{"bool": 8, "boolean": 8, "tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64, "serial": 64}
)

// parseType reads a type as MySQL declares it. One that it does not know is text.
func parseType(native string) (c column, t connectors.Type) {
	lower := strings.ToLower(native)
	parts := typeSyntax.FindStringSubmatch(lower)
	name, sized := parts[1], parts[2] != ""
	size, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	switch name {
	case "bool", "boolean", "tinyint", "smallint", "mediumint", "int", "integer", "bigint", "serial":
		unsigned := strings.Contains(lower, "unsigned") || strings.Contains(lower, "zerofill") || name == "serial"
		t = connectors.Type{Kind: connectors.Int, Bits: intBits[name], Unsigned: unsigned}
	case "bit":
		t = connectors.Type{Kind: connectors.Int, Bits: 64, Unsigned: true}
		for sized && t.Bits > 8 && t.Bits/2 >= size {
			t.Bits /= 2
		}
	case "year":
		t = connectors.Type{Kind: connectors.Int, Bits: 16}
	case "decimal", "numeric", "dec", "fixed":
		t = connectors.Type{Kind: connectors.Decimal, Precision: size, Scale: scale}
	case "float", "double", "real":
		if t = (connectors.Type{Kind: connectors.Float, Bits: 64}); name == "float" && (size <= 24 || parts[3] != "") {
			t.Bits = 32
		}
	case "date":
		t.Kind = connectors.Date
	case "time", "datetime", "timestamp":
		// Some writers leave the precision out, so none does not mean whole seconds.
		t = connectors.Type{Kind: connectors.Timestamp, Scale: min(cmp.Or(size, 6), 6), Zoned: name == "timestamp"}
		if name == "time" {
			t.Kind = connectors.Time
		}
	case "json":
		t.Kind = connectors.JSON
	case "binary", "varbinary":
		t = connectors.Type{Kind: connectors.Bytes, MaxBytes: size}
		if name == "binary" {
			c.width = min(size, 255)
		}
	case "tinyblob", "blob", "mediumblob", "longblob", "geometry", "point", "linestring", "polygon", "multipoint",
		"multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		t.Kind = connectors.Bytes
	case "enum", "set":
		t.Kind, c.isSet, c.labels = connectors.Text, name == "set", message.Labels(native)
	case "char", "varchar":
		t = connectors.Type{Kind: connectors.Text, Length: size}
	default:
		t.Kind = connectors.Text
	}
	return c, t
}

// read respells a value by its source's type. Times stay text, for the source's time_zone to place.
func (c *column) read(v *connectors.Value, arena *message.Arena) *connectors.RowError {
	switch {
	case c.labels != nil:
		return c.readLabels(v)
	case v.Kind != connectors.Text:
	case c.kind == connectors.Int || c.kind == connectors.Decimal || c.kind == connectors.Float:
		readNumber(v)
	case c.kind == connectors.Bytes:
		return readLatin1(v, c.width, arena)
	case c.kind == connectors.JSON && v.Text == "": // MySQL reads an empty document as null
		*v = connectors.Value{Kind: connectors.JSON, Text: "null"}
	case c.kind == connectors.JSON:
		return message.Document(v)
	}
	return nil
}

// readNumber leaves what is no number as text, for the target's column to judge.
func readNumber(v *connectors.Value) {
	text := v.Text
	for len(text) > 1 && text[0] == '0' && text[1]-'0' <= 9 {
		text = text[1:]
	}
	if message.IsDigits(text) {
		*v = connectors.Value{Kind: connectors.Decimal, Text: text}
	} else if number, err := format.ParseValue(text); err == nil && number.Kind == connectors.Decimal {
		*v = number
	}
}

// adaptUndeclared lets the target say which columns are binary.
func (d *Decoder) adaptUndeclared(v *connectors.Value, target *connectors.Column) *connectors.RowError {
	if v.Kind == connectors.Text && target.Type.Kind == connectors.Bytes {
		return readLatin1(v, 0, &d.arena)
	}
	return message.Adapt(v, target)
}

func readLatin1(v *connectors.Value, width int, arena *message.Arena) *connectors.RowError {
	bytes := arena.Room(max(len(v.Text), width))
	for _, r := range v.Text {
		if r > 0xff {
			return connectors.Refuse(connectors.BadCharacter, "the binary value has %q, and Canal writes one ISO-8859-1 character for each byte", r)
		}
		bytes = append(bytes, byte(r))
	}
	*v = message.Bytes(bytes[:max(len(bytes), width)])
	return nil
}

// readLabels turns an ENUM's index or a SET's mask into labels. Some writers give the labels themselves.
func (c *column) readLabels(v *connectors.Value) *connectors.RowError {
	n, err := strconv.ParseUint(v.Text, 10, 64)
	if err != nil && c.isSet && len(c.labels) == 64 {
		var signed int64 // the 64th label is a Java long's sign
		signed, err = strconv.ParseInt(v.Text, 10, 64)
		n = uint64(signed)
	}
	switch {
	case err != nil:
	case c.isSet && n>>len(c.labels) != 0, !c.isSet && n > uint64(len(c.labels)):
		return connectors.Refuse(connectors.OutOfRange, "%s is past the %d labels that the message lists for the column", v.Text, len(c.labels))
	case n == 0:
		*v = connectors.TextValue("")
	case c.isSet:
		chosen := make([]string, 0, 64)
		for i, label := range c.labels {
			if n>>i&1 != 0 {
				chosen = append(chosen, label)
			}
		}
		*v = connectors.TextValue(strings.Join(chosen, ","))
	default:
		*v = connectors.TextValue(c.labels[n-1])
	}
	return nil
}
