package maxwell

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
)

// Encoder implements emit.Encoder. Its zero value is ready.
type Encoder struct{ value []byte }

var rowTypes = map[connectors.EventKind]string{connectors.RowInserted: "insert", connectors.RowUpdated: "update", connectors.RowDeleted: "delete"}

// Encode implements emit.Encoder.
func (n *Encoder) Encode(_ context.Context, to []emit.Message, e *emit.Event) ([]emit.Message, error) {
	if !e.IsRow() {
		return appendDDL(to, e), nil
	}
	t, kind := e.Table, rowTypes[e.Kind]
	if e.Copied {
		kind = "bootstrap-insert"
	}
	value := open(n.value[:0], e, t, kind, e.Time/1000)
	if len(t.Key) > 0 {
		value = emit.AppendNames(append(value, `,"primary_key_columns":`...), t.KeyNames())
	}
	value = append(value, `,"data":{`...)
	for i, v := range e.Image() {
		longer, err := appendValue(value, &t.Columns[i], v)
		if err == nil {
			value = longer
		} else if e.Needs(i) {
			return to, err
		}
	}
	if e.Kind == connectors.RowUpdated {
		value = append(value, `},"old":{`...)
		for i := range e.Before {
			if !e.Changed(i) {
				continue
			} else if longer, unfit := appendValue(value, &t.Columns[i], e.Before[i]); unfit == nil { // or it was never published
				value = longer
			}
		}
	}
	value = append(value, "}}"...)
	n.value = value
	return append(to, emit.Message{Key: e.Key(true), Value: slices.Clone(n.value)}), nil
}

func open(value []byte, e *emit.Event, t *emit.Table, kind string, ts int64) []byte {
	file, place := e.Binlog()
	return fmt.Appendf(value, `{%s,"type":"%s","ts":%d,"position":"%s:%d"`, t.Names, kind, ts, file, place)
}

func appendValue(value []byte, c *emit.Column, v connectors.Value) ([]byte, *connectors.RowError) {
	if v.Kind == connectors.Absent {
		return value, nil
	}
	value, v = append(emit.Comma(value), c.Member...), c.Typed(v)
	switch {
	case v.Kind == connectors.Null:
	case v.Kind == connectors.JSON && strings.TrimSpace(v.Text) == "null", (v.Kind == connectors.Bytes) != (c.Type.Kind == connectors.Bytes):
		return nil, c.Unspellable(v, "Maxwell") // it would be read as SQL's NULL, or as base64
	case c.Base == "set" && v.Text == "":
		return append(value, "[]"...), nil
	case c.Base == "set":
		return emit.AppendNames(value, strings.Split(v.Text, ",")), nil
	}
	return c.AppendJSON(value, v), nil
}

// appendDDL gives a TRUNCATE, for which Maxwell has no message, as a drop and a create.
func appendDDL(to []emit.Message, e *emit.Event) []emit.Message {
	add := func(kind string, named, old, now *emit.Table) {
		value := open(nil, e, named, kind, e.Time)
		if old != nil {
			value = appendDefinition(append(value, `,"old":`...), old)
		}
		if now != nil {
			value = appendDefinition(append(value, `,"def":`...), now)
		}
		value = connectors.AppendJSONString(append(value, `,"sql":`...), e.SQL(false))
		to = append(to, emit.Message{Key: e.Key(true), Value: append(value, '}')})
	}
	if e.Kind == connectors.TableDropped || e.Kind == connectors.TableTruncated {
		add("table-drop", e.Table, nil, nil)
	}
	if e.Was != nil {
		add("table-alter", e.Was, e.Was, e.Table)
	} else if e.Kind != connectors.TableDropped {
		add("table-create", e.Table, nil, e.Table)
	}
	return to
}

func appendDefinition(value []byte, t *emit.Table) []byte {
	value = append(append(append(value, '{'), t.Names...), `,"columns":[`...)
	for i := range t.Columns {
		c := &t.Columns[i]
		value = connectors.AppendJSONString(fmt.Appendf(emit.Comma(value), `{"type":%q,"name":`, c.Base), c.Name)
		switch kind := c.Type.Kind; {
		case strings.HasSuffix(c.Base, "int") && !c.IsGeometry():
			value = strconv.AppendBool(append(value, `,"signed":`...), !c.Type.Unsigned)
		case kind == connectors.Time || kind == connectors.Timestamp:
			value = fmt.Appendf(value, `,"column-length":%d`, c.Type.Scale)
		case c.Labels != nil:
			value = emit.AppendNames(append(value, `,"enum-values":`...), c.Labels)
		case c.Type.Native.Family == "mysql" && c.Type.Native.Collation != "":
			charset, _, _ := strings.Cut(c.Type.Native.Collation, "_")
			value = connectors.AppendJSONString(append(value, `,"charset":`...), charset)
		}
		value = append(value, '}')
	}
	return append(emit.AppendNames(append(value, `],"primary-key":`...), t.KeyNames()), '}')
}
