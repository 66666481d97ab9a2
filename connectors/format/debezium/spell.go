package debezium

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
	"github.com/sinkhub/sinkhub/connectors/format/internal/message"
)

// Datum is a value of a Schema, laid flat. A struct is Present and then its fields, and an array is its
// length and then its items. Null stands alone for any of them.
type Datum []connectors.Value

var (
	// Present opens a struct.
	Present = connectors.Value{Kind: connectors.JSON}
	null    = connectors.Value{Kind: connectors.Null}
)

// spelling adds a typed value that is not null, or reports that the column's schema cannot hold it.
type spelling func(to Datum, v connectors.Value) (_ Datum, fits bool)

func logical(of, name string, parameters map[string]string) Schema {
	return Schema{Type: of, Name: "io.debezium." + name, Version: 1, Parameters: parameters}
}

// schemaFor follows Debezium's defaults, but for those that lose values.
func schemaFor(c *emit.Column, postgres bool) (Schema, spelling) {
	switch t := c.Type; t.Kind {
	case connectors.Bool:
		return Schema{Type: "boolean"}, only(connectors.Bool)
	case connectors.Int:
		return integerSchema(c)
	case connectors.Decimal:
		if t.Precision == 0 {
			schema := logical("struct", "data.VariableScaleDecimal", nil)
			schema.Fields = []Schema{{Field: "scale", Type: "int32"}, {Field: "value", Type: "bytes"}}
			return schema, spellVariableDecimal
		}
		schema, spell := decimalSchema(t.Scale)
		schema.Parameters["connect.decimal.precision"] = strconv.Itoa(t.Precision)
		return schema, spell
	case connectors.Float:
		if t.Bits == 32 {
			return Schema{Type: "float"}, spellFloat
		}
		return Schema{Type: "double"}, spellFloat
	case connectors.Date, connectors.Time, connectors.Timestamp:
		return timeSchema(t, postgres)
	case connectors.Bytes:
		if c.IsGeometry() {
			return geometrySchema(c.Base == "point")
		}
		return Schema{Type: "bytes"}, spellText(connectors.Bytes)
	case connectors.JSON:
		return logical("string", "data.Json", nil), spellText(connectors.JSON)
	}
	return textSchema(c), spellText(connectors.Text)
}

func only(kind connectors.Kind) spelling {
	return func(to Datum, v connectors.Value) (Datum, bool) { return append(to, v), v.Kind == kind }
}

func textSchema(c *emit.Column) Schema {
	allowed := func(labels []string) map[string]string {
		return map[string]string{"allowed": strings.ReplaceAll(strings.ReplaceAll(strings.Join(labels, "\x00"), ",", `\,`), "\x00", ",")}
	}
	switch native := c.Type.Native; {
	case c.Base == "enum":
		return logical("string", "data.Enum", allowed(c.Labels))
	case c.Base == "set":
		return logical("string", "data.EnumSet", allowed(c.Labels))
	case native.Labels != "":
		return logical("string", "data.Enum", allowed([]string{strings.TrimSuffix(native.Labels, "\x00")}))
	case native.Name == "uuid":
		return logical("string", "data.Uuid", nil)
	case native.Name == "xml":
		return logical("string", "data.Xml", nil)
	}
	return Schema{Type: "string"}
}

// spellText refuses the placeholder's own text, which a reader would take for no value at all.
func spellText(kind connectors.Kind) spelling {
	return func(to Datum, v connectors.Value) (Datum, bool) {
		fits := v.Kind == kind && !isUnavailable(format.Field{Value: v})
		if kind == connectors.JSON {
			v.Kind = connectors.Text
		}
		return append(to, v), fits
	}
}

func spellFloat(to Datum, v connectors.Value) (Datum, bool) {
	if v.Kind == connectors.Text && (v.Text == "NaN" || strings.TrimPrefix(v.Text, "-") == "Infinity") {
		f, _ := strconv.ParseFloat(v.Text, 64)
		v = connectors.FloatValue(f)
	}
	return append(to, v), v.Kind == connectors.Float
}

func integerSchema(c *emit.Column) (Schema, spelling) {
	bits := c.Type.Bits
	if bits == 0 {
		bits = 64
	}
	switch {
	case c.Base == "year":
		return logical("int32", "time.Year", nil), only(connectors.Int)
	case c.Base == "bit" && bits == 1:
		return Schema{Type: "boolean"}, func(to Datum, v connectors.Value) (Datum, bool) {
			return append(to, connectors.BoolValue(v.Int != 0)), v.Kind == connectors.Int
		}
	case c.Base == "bit":
		return logical("bytes", "data.Bits", map[string]string{"length": strconv.Itoa(bits)}), func(to Datum, v connectors.Value) (Datum, bool) {
			n, err := strconv.ParseUint(v.String(), 10, 64)
			return append(to, message.Bytes(binary.LittleEndian.AppendUint64(nil, n)[:(bits+7)/8])), err == nil && v.Kind != connectors.Text
		}
	case c.Type.Unsigned:
		bits++
	}
	switch {
	case bits <= 16:
		return Schema{Type: "int16"}, only(connectors.Int)
	case bits <= 32:
		return Schema{Type: "int32"}, only(connectors.Int)
	case bits <= 64:
		return Schema{Type: "int64"}, only(connectors.Int)
	}
	return decimalSchema(0) // as bigint.unsigned.handling.mode=precise
}

func decimalSchema(scale int) (Schema, spelling) {
	schema := Schema{Type: "bytes", Name: "org.apache.kafka.connect.data.Decimal", Version: 1, Parameters: map[string]string{"scale": strconv.Itoa(scale)}}
	return schema, func(to Datum, v connectors.Value) (Datum, bool) {
		unscaled, fits := unscale(v, scale)
		return append(to, unscaled), fits
	}
}

func spellVariableDecimal(to Datum, v connectors.Value) (Datum, bool) {
	_, fraction, _ := strings.Cut(v.Text, ".")
	unscaled, fits := unscale(v, len(fraction))
	return append(to, Present, connectors.IntValue(int64(len(fraction))), unscaled), fits
}

// unscale gives a number without its point, as the shortest big-endian two's-complement integer.
func unscale(v connectors.Value, scale int) (_ connectors.Value, fits bool) {
	if v.Kind != connectors.Decimal && v.Kind != connectors.Int {
		return v, false
	}
	whole, fraction, _ := strings.Cut(v.String(), ".")
	digits := whole + fraction + strings.Repeat("0", max(scale-len(fraction), 0))
	if over := len(fraction) - scale; over > 0 {
		kept := max(len(digits)-over, 0)
		if strings.Trim(digits[kept:], "0") != "" {
			return v, false
		}
		digits = digits[:kept]
	}
	var n big.Int
	n.SetString(digits, 10) // none is zero
	negative := n.Sign() < 0
	if negative {
		n.Not(&n)
	}
	bytes := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; i < len(bytes) && negative; i++ {
		bytes[i] = ^bytes[i]
	}
	return message.Bytes(bytes), true
}

func timeSchema(t connectors.Type, postgres bool) (Schema, spelling) {
	of, prefix, unit := "int64", "", int64(1e6)
	switch {
	case t.Kind == connectors.Date:
		return logical("int32", "time.Date", nil), func(to Datum, v connectors.Value) (Datum, bool) {
			return append(to, connectors.IntValue(v.Int)), v.Kind == connectors.Date
		}
	case t.Zoned:
		return logical("string", "time.ZonedTimestamp", nil), func(to Datum, v connectors.Value) (Datum, bool) {
			return append(to, connectors.TextValue(v.String())), v.Kind == connectors.Timestamp || strings.TrimPrefix(v.Text, "-") == "infinity"
		}
	case t.Scale > 6:
		prefix, unit = "Nano", 1
	case t.Scale > 3 || t.Kind == connectors.Time && !postgres:
		prefix, unit = "Micro", 1e3
	case t.Kind == connectors.Time:
		of = "int32"
	}
	if t.Kind == connectors.Time {
		return logical(of, "time."+prefix+"Time", nil), func(to Datum, v connectors.Value) (Datum, bool) {
			count := v.Int / unit
			return append(to, connectors.IntValue(count)), v.Kind == connectors.Time && v.Int%unit == 0 && (of == "int64" || count == int64(int32(count)))
		}
	}
	perSecond := 1e9 / unit
	return logical(of, "time."+prefix+"Timestamp", nil), func(to Datum, v connectors.Value) (Datum, bool) {
		fits := v.Kind == connectors.Timestamp && int64(v.Nanos)%unit == 0 && max(v.Int, -v.Int) < math.MaxInt64/perSecond
		return append(to, connectors.IntValue(v.Int*perSecond+int64(v.Nanos)/unit)), fits
	}
}

func geometrySchema(point bool) (Schema, spelling) {
	const sridSize, pointSize = 4, 25
	schema := logical("struct", "data.geometry.Geometry", nil)
	schema.Fields = []Schema{{Field: "wkb", Type: "bytes", Optional: point}, {Field: "srid", Type: "int32", Optional: true}}
	if point {
		schema.Name = "io.debezium.data.geometry.Point"
		schema.Fields = append([]Schema{{Field: "x", Type: "double"}, {Field: "y", Type: "double"}}, schema.Fields...)
	}
	return schema, func(to Datum, v connectors.Value) (Datum, bool) {
		bytes := []byte(v.Text)
		if v.Kind != connectors.Bytes || len(bytes) <= sridSize || point && (len(bytes) != pointSize || bytes[sridSize] != 1) {
			return to, false
		}
		to = append(to, Present)
		for at := pointSize - 16; point && at < pointSize; at += 8 {
			to = append(to, connectors.FloatValue(math.Float64frombits(binary.LittleEndian.Uint64(bytes[at:]))))
		}
		srid := connectors.IntValue(int64(int32(binary.LittleEndian.Uint32(bytes))))
		if srid.Int == 0 {
			srid = null
		}
		return append(to, message.Bytes(bytes[sridSize:]), srid), true
	}
}
