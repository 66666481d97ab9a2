package avro

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/debezium"
	"github.com/sinkhub/sinkhub/connectors/format/registry"
)

// Converter is the debezium.Converter for debezium-avro. It spells schemas as Confluent's converter does.
type Converter struct {
	Registry *registry.Registrar
	// Shared says that a topic has several tables, each of which then needs subjects of its own.
	Shared bool
	body   Binary
}

// Prepare implements debezium.Converter.
func (c *Converter) Prepare(ctx context.Context, schema *debezium.Schema, topic, part string) (debezium.Writer, error) {
	declared, unfit := declare(schema, map[string]bool{})
	if unfit != nil {
		return nil, unfit
	}
	text, err := json.Marshal(declared)
	if err != nil {
		return nil, err
	}
	if c.Shared {
		part = schema.Name
	}
	header, err := c.Registry.Register(ctx, topic+"-"+part, string(text))
	return func(d debezium.Datum) []byte {
		c.body, _ = c.body[:0].value(schema, d)
		return slices.Concat(header, c.body)
	}, err
}

// declaration is an Avro type that has properties.
type declaration struct {
	Type       string            `json:"type"`
	Name       string            `json:"name,omitempty"`
	Namespace  string            `json:"namespace,omitempty"`
	Fields     []declaredField   `json:"fields,omitempty"`
	Items      any               `json:"items,omitempty"`
	Logical    string            `json:"logicalType,omitempty"`
	Precision  int               `json:"precision,omitempty"`
	Scale      *int              `json:"scale,omitempty"`
	Narrower   string            `json:"connect.type,omitempty"`
	Meaning    string            `json:"connect.name,omitempty"`
	Version    int               `json:"connect.version,omitempty"`
	Parameters map[string]string `json:"connect.parameters,omitempty"`
}

type declaredField struct {
	Name    string          `json:"name"`
	Type    any             `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

var (
	avroTypes = map[string]string{"int16": "int", "int32": "int", "int64": "long", "struct": "record"}
	avroName  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// declare gives a type's name, its declaration, or a union of null and either.
func declare(s *debezium.Schema, named map[string]bool) (_ any, err *connectors.RowError) {
	d := declaration{Type: cmp.Or(avroTypes[s.Type], s.Type), Meaning: s.Name, Version: s.Version, Parameters: s.Parameters}
	var declared any = &d
	switch scale, scaled := s.Parameters["scale"]; {
	case s.Type == "struct" && named[s.Name]:
		declared = s.Name
	case s.Type == "struct":
		dot := strings.LastIndexByte(s.Name, '.')
		named[s.Name], d.Namespace, d.Name = true, s.Name[:dot], s.Name[dot+1:]
		d.Fields, err = declareFields(s.Fields, named)
	case s.Type == "array":
		d.Items, err = declare(s.Items, named)
	case s.Type == "int16":
		d.Narrower = s.Type
	case scaled:
		digits, _ := strconv.Atoi(cmp.Or(s.Parameters["connect.decimal.precision"], "64"))
		if n, _ := strconv.Atoi(scale); n >= 0 && n <= digits { // as Avro demands
			d.Logical, d.Precision, d.Scale = "decimal", digits, &n
		}
	case s.Name == "":
		declared = d.Type
	}
	if s.Optional {
		declared = []any{"null", declared}
	}
	return declared, err
}

func declareFields(fields []debezium.Schema, named map[string]bool) (declared []declaredField, err *connectors.RowError) {
	for i := 0; i < len(fields) && err == nil; i++ {
		field := declaredField{Name: fields[i].Field}
		if !avroName.MatchString(field.Name) {
			return nil, connectors.Refuse(connectors.BadCharacter, "a name in Avro has only ASCII letters, digits and _, and starts with no digit; rename the column").In(field.Name)
		} else if fields[i].Optional {
			field.Default = json.RawMessage("null")
		}
		field.Type, err = declare(&fields[i], named)
		declared = append(declared, field)
	}
	return declared, err
}

// value adds the value that d starts with.
func (b Binary) value(s *debezium.Schema, d debezium.Datum) (_ Binary, rest debezium.Datum) {
	v, rest := d[0], d[1:]
	if v.Kind == connectors.Null {
		return b.Long(0), rest
	} else if s.Optional {
		b = b.Long(1)
	}
	switch s.Type {
	case "struct":
		for i := range s.Fields {
			b, rest = b.value(&s.Fields[i], rest)
		}
	case "array":
		if v.Int > 0 {
			b = b.Long(v.Int)
		}
		for range v.Int {
			b, rest = b.value(s.Items, rest)
		}
		b = b.Long(0)
	case "boolean":
		b = append(b, byte(v.Int))
	case "float":
		b = b.Float(float32(v.Float()))
	case "double":
		b = b.Double(v.Float())
	case "string", "bytes":
		b = b.Text(v.Text)
	default:
		b = b.Long(v.Int)
	}
	return b, rest
}
