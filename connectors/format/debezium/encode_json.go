package debezium

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
)

// JSON is the Converter for debezium-json.
type JSON struct {
	// Bare leaves out the schema.
	Bare bool
	text []byte
}

// Prepare implements Converter.
func (j *JSON) Prepare(_ context.Context, schema *Schema, _, _ string) (Writer, error) {
	var opening, closing []byte
	if !j.Bare {
		opening, closing = append(schema.appendJSON([]byte(`{"schema":`)), `,"payload":`...), []byte("}")
	}
	return func(d Datum) []byte {
		j.text, _ = schema.appendValue(j.text[:0], d)
		return slices.Concat(opening, j.text, closing)
	}, nil
}

func (s *Schema) appendJSON(dst []byte) []byte {
	dst = fmt.Appendf(dst, `{"type":%q`, s.Type)
	if s.Type == "struct" {
		dst = append(dst, `,"fields":[`...)
		for i := range s.Fields {
			dst = s.Fields[i].appendJSON(emit.Comma(dst))
		}
		dst = append(dst, ']')
	} else if s.Items != nil {
		dst = s.Items.appendJSON(append(dst, `,"items":`...))
	}
	if dst = strconv.AppendBool(append(dst, `,"optional":`...), s.Optional); s.Name != "" {
		dst = connectors.AppendJSONString(append(dst, `,"name":`...), s.Name)
	}
	if s.Version > 0 {
		dst = fmt.Appendf(dst, `,"version":%d`, s.Version)
	}
	if s.Parameters != nil {
		parameters, _ := json.Marshal(s.Parameters) // which are strings
		dst = append(append(dst, `,"parameters":`...), parameters...)
	}
	if s.Field != "" {
		dst = connectors.AppendJSONString(append(dst, `,"field":`...), s.Field)
	}
	return append(dst, '}')
}

// appendValue writes the value that d starts with.
func (s *Schema) appendValue(dst []byte, d Datum) (_ []byte, rest Datum) {
	v, rest := d[0], d[1:]
	switch {
	case v.Kind == connectors.Null:
	case s.Type == "struct":
		dst = append(dst, '{')
		for i := range s.Fields {
			dst, rest = s.Fields[i].appendValue(append(connectors.AppendJSONString(emit.Comma(dst), s.Fields[i].Field), ':'), rest)
		}
		return append(dst, '}'), rest
	case s.Type == "array":
		dst = append(dst, '[')
		for range v.Int {
			dst, rest = s.Items.appendValue(emit.Comma(dst), rest)
		}
		return append(dst, ']'), rest
	case v.Kind != connectors.Float || math.IsNaN(v.Float()):
	case math.IsInf(v.Float(), 0):
		v = connectors.TextValue(strings.TrimPrefix(v.String(), "+") + "inity")
	default:
		return appendFloat(dst, v.Float(), s.Type == "float"), rest
	}
	return v.AppendJSON(dst), rest
}

// appendFloat keeps a point in a whole number, by which a reader with no schema tells it from an integer.
func appendFloat(dst []byte, f float64, single bool) []byte {
	bits := 64
	if single {
		bits = 32
	}
	text := strconv.FormatFloat(f, 'g', -1, bits)
	if dst = append(dst, text...); !strings.ContainsAny(text, ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}
