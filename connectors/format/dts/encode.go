package dts

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/avro"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
)

// Encoder implements emit.Encoder. Its zero value is ready.
type Encoder struct {
	descriptions emit.Memo[*emit.Table, avro.Binary]
	value        avro.Binary
}

var rowOperations = map[connectors.EventKind]int64{connectors.RowInserted: opInsert, connectors.RowUpdated: opUpdate, connectors.RowDeleted: opDelete}

// Encode implements emit.Encoder.
func (n *Encoder) Encode(_ context.Context, to []emit.Message, e *emit.Event) ([]emit.Message, error) {
	t, engine, operation := e.Table, int64(mysql), rowOperations[e.Kind]
	if t.Postgres {
		engine = postgres
	}
	if !e.IsRow() {
		operation = opDDL
	} else if e.Copied {
		operation = opInit
	}
	version := e.Row.Record.Version
	position := fmt.Sprintf("%d@%d", version&(1<<32-1), version>>32)
	b := n.value[:0].Long(0).Long(version).Long(e.Time / 1000).Text(position).Text(position).Text(e.Transaction)
	b = b.Long(engine).Text(emit.LogName).Long(operation)
	if e.IsRow() {
		described, _ := n.descriptions.Get(t, func() (avro.Binary, error) { return describe(t), nil })
		b = appendImage(appendImage(append(b, described...), t, e.Before), t, e.After)
	} else {
		b = b.Long(1).Text(objectName(t.Source)).Long(0).Long(0).Long(0).Long(0).Long(asString).Text(e.SQL(t.Postgres))
	}
	// A reader whose schema ends before bornTimestamp leaves it unread.
	n.value = b.Long(e.Sent)
	return append(to, emit.Message{Key: e.Key(false), Value: slices.Clone(n.value)}), nil
}

func objectName(source *connectors.SourceTable) string {
	parts := []string{source.Database, source.Schema, source.Table}
	if source.Schema == "" {
		parts = []string{source.Database, source.Table}
	}
	for i := range parts {
		parts[i] = strings.ReplaceAll(parts[i], ".", `\u002E`)
	}
	return strings.Join(parts, ".")
}

// describe gives a record's objectName, processTimestamps, tags and fields.
func describe(t *emit.Table) avro.Binary {
	b := avro.Binary{}.Long(1).Text(objectName(t.Source)).Long(0)
	if len(t.Key) > 0 {
		b = b.Long(1).Text("pk_uk_info").Text(string(emit.AppendNames([]byte(`{"PRIMARY":`), t.KeyNames())) + "}")
	}
	b = b.Long(0).Long(asArray).Long(int64(len(t.Columns)))
	for i := range t.Columns {
		b = b.Text(t.Columns[i].Name).Long(typeNumber(t, &t.Columns[i]))
	}
	return b.Long(0)
}

// mysqlNumbers and postgresNumbers go by MySQL's name for a type. TEXT has VARCHAR's number, since a
// consumer takes BLOB's for bytes.
var (
	mysqlNumbers = map[string]int64{
		"tinyint": 1, "smallint": 2, "int": 3, "float": mysqlFloat, "double": 5, "timestamp": 7, "bigint": 8, "mediumint": 9, "date": mysqlDate,
		"time": mysqlTime, "datetime": 12, "year": mysqlYear, "bit": mysqlBit, "json": 245, "decimal": 246, "enum": 247, "set": 248, "char": 254,
	}
	postgresNumbers = map[string]int64{
		"tinyint": 21, "smallint": 21, "int": 23, "bigint": 20, "float": 700, "double": 701, "decimal": 1700, "varchar": 1043, "longtext": 25,
		"longblob": 17, "json": postgresJSON, "date": 1082, "time": 1083, "datetime": 1114, "timestamp": 1184,
	}
)

func typeNumber(t *emit.Table, c *emit.Column) int64 {
	switch number, listed := mysqlNumbers[c.Base]; {
	case t.Postgres && c.Type.Kind == connectors.Bool:
		return postgresBool
	case t.Postgres:
		return postgresNumbers[c.Base]
	case listed:
		return number
	case c.IsGeometry():
		return 255
	case c.Type.Kind == connectors.Bytes:
		return 252
	}
	return 253
}

func appendImage(b avro.Binary, t *emit.Table, image []connectors.Value) avro.Binary {
	if len(image) == 0 {
		return b.Long(0)
	}
	b = b.Long(asArray).Long(int64(len(image)))
	for i, v := range image {
		b = appendValue(b, &t.Columns[i], t.Columns[i].Typed(v), t.Postgres)
	}
	return b.Long(0)
}

func appendValue(b avro.Binary, c *emit.Column, v connectors.Value, fromPostgres bool) avro.Binary {
	switch {
	case v.Kind == connectors.Absent:
		return b.Long(emptyObject).Long(1)
	case v.Kind == connectors.Null:
		return b.Long(nullValue)
	case v.Kind == connectors.Bool && fromPostgres:
		return b.Long(textObject).Text("BOOL").Text(v.String()[:1])
	case v.Kind == connectors.Bool:
		return b.Long(integerValue).Long(1).Text(strconv.FormatInt(v.Int, 10))
	case v.Kind == connectors.Int && c.Base == "year":
		return appendParts(b.Long(dateTimeValue), 0, v.Int)
	case v.Kind == connectors.Int, v.Kind == connectors.Decimal && c.Type.Kind == connectors.Int:
		return b.Long(integerValue).Long(int64(c.Type.Bits+7) / 8).Text(v.String())
	case v.Kind == connectors.Decimal:
		return b.Long(decimalValue).Text(v.Text).Long(int64(c.Type.Precision)).Long(int64(c.Type.Scale))
	case v.Kind == connectors.Float:
		return b.Long(floatValue).Double(v.Float()).Long(0).Long(0)
	case v.Kind == connectors.Bytes && c.IsGeometry():
		return b.Long(binaryGeometry).Text(strings.ToUpper(c.Base)).Text(v.Text)
	case v.Kind == connectors.Bytes:
		return b.Long(binaryObject).Text("BLOB").Text(v.Text)
	case c.Type.Kind == connectors.Text && c.Labels == nil:
		return b.Long(characterValue).Text("utf8mb4").Text(v.Text)
	}
	if longer, fits := appendTime(b, c, v, fromPostgres); fits {
		return longer
	}
	return b.Long(textObject).Text(strings.ToUpper(c.Base)).Text(v.String())
}

// offCalendar matches MySQL's dates that have a zero in them.
var offCalendar = regexp.MustCompile(`^(\d{4})-(\d\d)-(\d\d)(?: (\d\d):(\d\d):(\d\d)(?:\.(\d{1,6}))?)?$`)

// appendTime reports false for a value that is no time, or that the record's times cannot hold.
func appendTime(b avro.Binary, c *emit.Column, v connectors.Value, fromPostgres bool) (avro.Binary, bool) {
	at, micros := v.Time(), int64(v.Nanos/1000)
	parts := []int64{int64(at.Year()), int64(at.Month()), int64(at.Day()), int64(at.Hour()), int64(at.Minute()), int64(at.Second()), micros}
	switch kind := c.Type.Kind; {
	case v.Kind == connectors.Date:
		return appendParts(b.Long(dateTimeValue), 0, parts[:3]...), true
	case v.Kind == connectors.Time && v.Int%1000 == 0:
		seconds := v.Int / int64(time.Second)
		return appendParts(b.Long(dateTimeValue), 3, seconds/3600, seconds/60%60, seconds%60, v.Int/1000%1e6), true
	case v.Kind == connectors.Text && (kind == connectors.Date || kind == connectors.Timestamp):
		return appendOffCalendar(b, c, v.Text)
	case v.Kind != connectors.Timestamp || v.Nanos%1000 != 0:
		return b, false
	case !c.Type.Zoned:
		return appendParts(b.Long(dateTimeValue), 0, parts...), true
	case fromPostgres || v.Int <= 0: // MySQL's Timestamp of 0 is the zero date
		return appendParts(b.Long(zonedValue), 0, parts...).Text("GMT+0:00"), true
	}
	return b.Long(timestampValue).Long(v.Int).Long(micros), true
}

func appendOffCalendar(b avro.Binary, c *emit.Column, text string) (avro.Binary, bool) {
	found := offCalendar.FindStringSubmatch(text)
	switch {
	case found == nil:
		return b, false
	case c.Type.Zoned && strings.Trim(text, "0-: .") == "":
		return b.Long(timestampValue).Long(0).Long(0), true
	case c.Type.Zoned:
		return b, false
	case found[4] == "":
		found = found[:4]
	default:
		found[7] += "000000"[len(found[7]):]
	}
	parts := make([]int64, len(found)-1)
	for i := range parts {
		parts[i], _ = strconv.ParseInt(found[i+1], 10, 64)
	}
	return appendParts(b.Long(dateTimeValue), 0, parts...), true
}

// appendParts adds a DateTime that has only some of its seven parts, from the one at first on.
func appendParts(b avro.Binary, first int, parts ...int64) avro.Binary {
	for i := range 7 {
		if i < first || i >= first+len(parts) {
			b = b.Long(0)
		} else {
			b = b.Long(1).Long(parts[i-first])
		}
	}
	return b
}
