package canal

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
)

// Encoder implements emit.Encoder, with one row a message. Its zero value is ready.
type Encoder struct {
	declarations emit.Memo[*emit.Table, string]
	text, value  []byte
}

var messageTypes = map[connectors.EventKind]string{
	connectors.RowInserted: "INSERT", connectors.RowUpdated: "UPDATE", connectors.RowDeleted: "DELETE", connectors.TableShaped: "ALTER",
	connectors.TableTruncated: "TRUNCATE", connectors.TableDropped: "ERASE", connectors.TableRenamed: "RENAME",
}

// Encode implements emit.Encoder.
func (n *Encoder) Encode(_ context.Context, to []emit.Message, e *emit.Event) ([]emit.Message, error) {
	kind := messageTypes[e.Kind]
	if e.Kind == connectors.TableShaped && e.Was == nil {
		kind = "CREATE"
	}
	value := append(append(n.value[:0], '{'), e.Table.Names...)
	value = append(append(value, `,"type":"`...), kind...)
	value = strconv.AppendInt(append(value, `","id":`...), e.Row.Record.Version, 10)
	value = strconv.AppendInt(append(value, `,"es":`...), e.Time, 10)
	value = strconv.AppendInt(append(value, `,"ts":`...), e.Sent, 10)
	if e.IsRow() {
		var err *connectors.RowError
		if value, err = n.appendRow(value, e); err != nil {
			return to, err
		}
	} else {
		value = append(value, `,"isDdl":true,"data":null,"old":null,"pkNames":null,"mysqlType":null,"sqlType":null,"sql":`...)
		value = connectors.AppendJSONString(value, e.SQL(false))
	}
	value = append(value, '}')
	n.value = value
	return append(to, emit.Message{Key: e.Key(false), Value: slices.Clone(n.value)}), nil
}

func (n *Encoder) appendRow(value []byte, e *emit.Event) ([]byte, *connectors.RowError) {
	t := e.Table
	value = append(value, `,"isDdl":false,"sql":"","data":[{`...)
	for i, v := range e.Image() {
		if v.Kind == connectors.Absent {
			continue
		} else if longer, err := n.appendValue(value, &t.Columns[i], v); err == nil {
			value = longer
		} else if e.Needs(i) {
			return nil, err
		}
	}
	if e.Kind == connectors.RowUpdated {
		value = append(value, `}],"old":[{`...)
		for i := range e.Before {
			if !e.Changed(i) {
				continue
			} else if longer, unfit := n.appendValue(value, &t.Columns[i], e.Before[i]); unfit == nil { // or it was never published
				value = longer
			}
		}
		value = append(value, "}]"...)
	} else {
		value = append(value, `}],"old":null`...)
	}
	declared, _ := n.declarations.Get(t, func() (string, error) { return declare(t), nil })
	value = append(append(value, declared...), `,"sqlType":{`...)
	for i, v := range e.Image() {
		value = strconv.AppendInt(append(emit.Comma(value), t.Columns[i].Member...), int64(sqlType(&t.Columns[i], v)), 10)
	}
	return append(value, '}'), nil
}

func declare(t *emit.Table) string {
	text := []byte(`,"pkNames":null`)
	if len(t.Key) > 0 {
		text = emit.AppendNames([]byte(`,"pkNames":`), t.KeyNames())
	}
	text = append(text, `,"mysqlType":{`...)
	for i := range t.Columns {
		text = connectors.AppendJSONString(append(emit.Comma(text), t.Columns[i].Member...), t.Columns[i].Declared)
	}
	return string(append(text, '}'))
}

// widerTypes has the number that an unsigned integer gets where its value is past the signed type.
var widerTypes = map[string]int{"tinyint": 5, "smallint": 4, "int": -5, "bigint": 3}

func sqlType(c *emit.Column, v connectors.Value) int {
	if c.Type.Unsigned && widerTypes[c.Base] != 0 {
		if v = c.Typed(v); v.Kind == connectors.Decimal || v.Kind == connectors.Int && c.Type.Bits > 0 && v.Int>>(c.Type.Bits-1) != 0 {
			return widerTypes[c.Base]
		}
	}
	return c.JDBCType()
}

func (n *Encoder) appendValue(value []byte, c *emit.Column, v connectors.Value) ([]byte, *connectors.RowError) {
	value, v = append(emit.Comma(value), c.Member...), c.Typed(v)
	text := n.text[:0]
	switch {
	case v.Kind == connectors.Null:
		return append(value, "null"...), nil
	case (v.Kind == connectors.Bytes) != (c.Type.Kind == connectors.Bytes):
		return nil, c.Unspellable(v, "Canal")
	case c.Labels != nil:
		number, listed := labelNumber(c, v.Text)
		if !listed {
			return nil, c.Unspellable(v, "Canal")
		}
		text = strconv.AppendUint(text, number, 10)
	case v.Kind == connectors.Bytes:
		for _, b := range []byte(v.Text) {
			text = utf8.AppendRune(text, rune(b))
		}
	case v.Kind == connectors.Bool:
		text = strconv.AppendInt(text, v.Int, 10)
	case v.Kind == connectors.Float:
		text = appendJavaFloat(text, v.Float(), c.Type.Bits)
	default:
		text = c.AppendText(text, v)
	}
	n.text = text
	return connectors.AppendJSONString(value, connectors.View(text)), nil
}

// labelNumber is an ENUM's index or a SET's mask.
func labelNumber(c *emit.Column, text string) (number uint64, listed bool) {
	if c.Base == "enum" || text == "" {
		at := slices.Index(c.Labels, text)
		if c.Base == "enum" {
			number = uint64(at + 1)
		}
		return number, at >= 0 || text == ""
	}
	for label := range strings.SplitSeq(text, ",") {
		at := slices.Index(c.Labels, label)
		if at < 0 {
			return 0, false
		}
		number |= 1 << at
	}
	return number, true
}

// appendJavaFloat spells a number as Java does: 1.0, 0.001, 1.0E7.
func appendJavaFloat(dst []byte, f float64, bits int) []byte {
	if bits != 32 {
		bits = 64
	}
	notation := byte('E')
	if size := math.Abs(f); size == 0 || size >= 1e-3 && size < 1e7 {
		notation = 'f'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(f, notation, -1, bits), "E")
	if dst = append(dst, digits...); !strings.Contains(digits, ".") {
		dst = append(dst, ".0"...)
	}
	if power, _ := strconv.Atoi(exponent); scientific {
		dst = strconv.AppendInt(append(dst, 'E'), int64(power), 10)
	}
	return dst
}
