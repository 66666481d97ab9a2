package debezium

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/internal/message"
)

// Schema is a Kafka Connect schema, as its JSON converter spells it.
type Schema struct {
	// Field is the name that the schema has in its struct.
	Field string `json:"field"`
	// Type is int8, int16, int32, int64, float, double, boolean, string, bytes, array, map or struct.
	Type string `json:"type"`
	// Name is the logical type, such as io.debezium.time.Date.
	Name       string            `json:"name"`
	Parameters map[string]string `json:"parameters"`
	Fields     []Schema          `json:"fields"`
	Items      *Schema           `json:"items"`
	// Only a writer looks at the rest.
	Optional bool `json:"-"`
	Version  int  `json:"-"`
}

// Layout is a table's columns and how to read each. Make one for each schema and keep it.
type Layout struct {
	Columns []connectors.Column

	id      string
	readers []readValue
	byName  map[string]int
}

// readValue respells a value that is not null. One in an unexpected spelling is left for its column to judge.
type readValue func(v *connectors.Value, settings *Settings, arena *message.Arena) *connectors.RowError

var layouts atomic.Int64

// NewLayout takes the fields of an envelope's before or after.
func NewLayout(columns []Schema) *Layout {
	l := &Layout{id: strconv.FormatInt(layouts.Add(1), 36), byName: map[string]int{}}
	for i := range columns {
		described, read := columns[i].describe()
		l.Columns = append(l.Columns, connectors.Column{Name: columns[i].Field, Type: described})
		l.readers, l.byName[columns[i].Field] = append(l.readers, read), i
	}
	return l
}

func (l *Layout) read(fields []format.Field, settings *Settings, arena *message.Arena) *connectors.RowError {
	for i := range fields {
		field, at, known := &fields[i], i, true
		if i >= len(l.Columns) || l.Columns[i].Name != field.Name {
			at, known = l.byName[field.Name]
		}
		if known && l.readers[at] != nil && field.Value.Kind > connectors.Null {
			if err := l.readers[at](&field.Value, settings, arena); err != nil {
				return err.In(field.Name)
			}
		}
	}
	return nil
}

var plainTypes = map[string]connectors.Type{
	"int8": {Kind: connectors.Int, Bits: 8}, "int16": {Kind: connectors.Int, Bits: 16},
	"int32": {Kind: connectors.Int, Bits: 32}, "int64": {Kind: connectors.Int, Bits: 64},
	"float": {Kind: connectors.Float, Bits: 32}, "float32": {Kind: connectors.Float, Bits: 32},
	"double": {Kind: connectors.Float, Bits: 64}, "float64": {Kind: connectors.Float, Bits: 64},
	"boolean": {Kind: connectors.Bool}, "string": {Kind: connectors.Text},
}

// epochs are the logical types that count from 1970 or from midnight.
var epochs = map[string]epoch{
	"Date":           {connectors.Date, 0},
	"Time":           {connectors.Time, 3},
	"MicroTime":      {connectors.Time, 6},
	"NanoTime":       {connectors.Time, 9},
	"Timestamp":      {connectors.Timestamp, 3},
	"MicroTimestamp": {connectors.Timestamp, 6},
	"NanoTimestamp":  {connectors.Timestamp, 9},
}

// logicalType is the last part of a name that Debezium or Kafka Connect defines, or "".
func (s *Schema) logicalType() string {
	if strings.HasPrefix(s.Name, "io.debezium.") || strings.HasPrefix(s.Name, "org.apache.kafka.connect.data.") {
		return s.Name[strings.LastIndexByte(s.Name, '.')+1:]
	}
	return ""
}

func (s *Schema) parameter(name string) int {
	n, _ := strconv.ParseInt(s.Parameters[name], 10, 32)
	return int(n)
}

func (s *Schema) describe() (connectors.Type, readValue) {
	logical := s.logicalType()
	if e, counts := epochs[logical]; counts {
		return connectors.Type{Kind: e.kind, Scale: e.digits}, func(v *connectors.Value, _ *Settings, arena *message.Arena) *connectors.RowError {
			return e.read(v, arena)
		}
	}
	switch logical {
	case "Decimal":
		return s.describeDecimal()
	case "VariableScaleDecimal":
		return connectors.Type{Kind: connectors.Decimal}, withArena(readVariableDecimal)
	case "Bits":
		if length := s.parameter("length"); length > 64 {
			return connectors.Type{Kind: connectors.Bytes}, withArena(readBytes)
		}
		return connectors.Type{Kind: connectors.Int, Bits: 64, Unsigned: true}, withArena(readBits)
	case "ZonedTimestamp":
		return connectors.Type{Kind: connectors.Timestamp, Scale: 6, Zoned: true}, nil
	case "IsoDate":
		return connectors.Type{Kind: connectors.Date}, alone(dropZulu)
	case "IsoTime":
		return connectors.Type{Kind: connectors.Time, Scale: 6}, alone(dropZulu)
	case "IsoTimestamp":
		return connectors.Type{Kind: connectors.Timestamp, Scale: 6}, alone(dropZulu)
	case "MicroDuration":
		return connectors.Type{Kind: connectors.Text}, alone(readDuration)
	case "Json":
		return connectors.Type{Kind: connectors.JSON}, alone(message.Document)
	case "Uuid":
		return connectors.Type{Kind: connectors.Text, Length: 36}, nil
	}
	return s.describePlain()
}

func (s *Schema) describePlain() (connectors.Type, readValue) {
	plain, known := plainTypes[s.Type]
	switch {
	case s.Type == "bytes":
		return connectors.Type{Kind: connectors.Bytes}, withArena(readBytes)
	case s.Type == "array" && s.Items != nil:
		if _, read := s.Items.describe(); read != nil {
			return connectors.Type{Kind: connectors.JSON}, eachItem(read)
		}
	case s.Type == "string" && strings.HasSuffix(strings.ToUpper(s.Parameters["__debezium.source.column.type"]), "CHAR"):
		if length := s.parameter("__debezium.source.column.length"); length > 0 && length < 1<<16 {
			plain.Length = length
		}
	}
	if !known {
		plain.Kind = connectors.JSON
	}
	return plain, nil
}

func (s *Schema) describeDecimal() (connectors.Type, readValue) {
	described, scale := connectors.Type{Kind: connectors.Decimal}, s.parameter("scale")
	switch precision := s.parameter("connect.decimal.precision"); {
	case precision > 0 && scale >= 0 && scale <= precision:
		described.Precision, described.Scale = precision, scale
	case precision == 0 && scale == 0: // BIGINT UNSIGNED in precise mode, and the widest that every target holds
		described.Precision = 38
	}
	return described, func(v *connectors.Value, settings *Settings, arena *message.Arena) *connectors.RowError {
		if v.Kind == connectors.Text && (settings.Decimals == "text" || !mayBeBase64(v.Text)) {
			return nil
		}
		return readDecimal(v, int64(scale), arena)
	}
}

func alone(read func(*connectors.Value) *connectors.RowError) readValue {
	return func(v *connectors.Value, _ *Settings, _ *message.Arena) *connectors.RowError { return read(v) }
}

func withArena(read func(*connectors.Value, *message.Arena) *connectors.RowError) readValue {
	return func(v *connectors.Value, _ *Settings, arena *message.Arena) *connectors.RowError {
		return read(v, arena)
	}
}

func eachItem(read readValue) readValue {
	return func(v *connectors.Value, settings *Settings, arena *message.Arena) *connectors.RowError {
		items, err := message.AppendArray(nil, *v, "the value")
		array := []byte{'['}
		for i := 0; i < len(items) && err == nil; i++ {
			if i > 0 {
				array = append(array, ',')
			}
			if items[i].Value.Kind != connectors.Null {
				err = read(&items[i].Value, settings, arena)
			}
			array = items[i].Value.AppendJSON(array)
		}
		*v = connectors.Value{Kind: connectors.JSON, Text: connectors.View(append(array, ']'))}
		return err
	}
}

// epoch is a count of days, or of seconds with so many digits after the point.
type epoch struct {
	kind   connectors.Kind
	digits int
}

func (e epoch) read(v *connectors.Value, arena *message.Arena) *connectors.RowError {
	if v.Kind != connectors.Int && v.Kind != connectors.Decimal {
		return nil
	}
	unit := int64(time.Second)
	for range e.digits {
		unit /= 10
	}
	n, whole := message.Integer(*v)
	switch {
	case !whole, e.kind == connectors.Date && n != int64(int32(n)), e.kind == connectors.Time && n*unit/unit != n:
		return connectors.Refuse(connectors.OutOfRange, "%s is not a %s", connectors.Quote(v.String()), e.kind)
	case e.kind == connectors.Date:
		*v = connectors.Value{Kind: connectors.Date, Int: n}
	case e.kind == connectors.Time:
		*v = connectors.Value{Kind: connectors.Time, Int: n * unit}
	default:
		perSecond := int64(time.Second) / unit
		at := time.Unix(n/perSecond, n%perSecond*unit).UTC()
		if *v = connectors.TimestampValue(at); at.Year() >= 1 && at.Year() <= 9999 {
			// The count is a wall clock's, as if in UTC. As text it is placed by the source's time_zone.
			const layout = "2006-01-02 15:04:05.999999999"
			*v = connectors.TextValue(connectors.View(at.AppendFormat(arena.Room(len(layout)), layout)))
		}
	}
	return nil
}
