package emit

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
)

// Table is a source's table, arranged for writing. It never changes.
type Table struct {
	Source  *connectors.SourceTable
	Columns []Column
	// Key indexes Columns.
	Key      []int
	Postgres bool
	// Database is for formats that have no schemas, and Names is it and the table as members of a JSON object.
	Database, Names string
}

// Column is one column, with its type as MySQL would declare it.
type Column struct {
	connectors.Column
	// Declared is such as decimal(10,2) unsigned, and Base its first word.
	Declared, Base string
	// Labels are an ENUM's or a SET's.
	Labels []string
	// Member opens the column's member of a JSON object.
	Member string

	typed   connectors.Column
	reading connectors.Reading
}

// NewTable takes the source's columns, and others in their place or after them. zone is that of instants that name none.
func NewTable(source *connectors.SourceTable, columns []connectors.Column, zone *time.Location) *Table {
	t := &Table{Source: source, Database: source.Database, Postgres: source.Schema != ""}
	if source.Schema != "" && source.Schema != "public" {
		t.Database += "." + source.Schema
	}
	t.Names = `"database":` + string(connectors.AppendJSONString(nil, t.Database)) + `,"table":` + string(connectors.AppendJSONString(nil, source.Table))
	for _, column := range columns {
		t.Columns = append(t.Columns, newColumn(column, zone))
	}
	for _, name := range source.Key {
		if at := slices.IndexFunc(columns, func(c connectors.Column) bool { return c.Name == name }); at >= 0 {
			t.Key = append(t.Key, at)
		}
	}
	return t
}

func newColumn(from connectors.Column, zone *time.Location) Column {
	c := Column{Column: from, Member: string(connectors.AppendJSONString(nil, from.Name)) + ":"}
	if kind := c.Type.Kind; kind <= connectors.Null || kind == connectors.Any {
		c.Type = connectors.Type{Kind: connectors.Text}
	}
	c.declare()
	c.typed.Type = connectors.Type{Kind: c.Type.Kind, Bits: c.Type.Bits, Boolean: c.Type.Boolean, Scale: 9}
	if c.Type.Kind == connectors.Int {
		c.typed.Type.Unsigned = c.Type.Unsigned
	} else if c.Type.Zoned {
		c.reading.Zone = zone
	}
	return c
}

// KeyNames lists the key's columns.
func (t *Table) KeyNames() (names []string) {
	for _, at := range t.Key {
		names = append(names, t.Columns[at].Name)
	}
	return names
}

// Typed gives a value the column's kind. One that has no such spelling, as a zero date or NaN, comes back as text.
func (c *Column) Typed(v connectors.Value) connectors.Value {
	if typed := v; v.Kind <= connectors.Null || c.typed.Convert(&typed, &c.reading) == nil {
		return typed
	} else if v.Kind == connectors.Bytes {
		return v
	} else if v.Kind == connectors.Float && math.IsInf(v.Float(), 0) {
		return connectors.TextValue(strings.TrimPrefix(v.String(), "+") + "inity")
	}
	return connectors.TextValue(v.String())
}

// AppendText spells a typed value as MySQL prints it, with an instant in UTC and bytes in base64.
func (c *Column) AppendText(dst []byte, v connectors.Value) []byte {
	switch v.Kind {
	case connectors.Float:
		if c.Type.Bits == 32 {
			short, _ := strconv.ParseFloat(strconv.FormatFloat(v.Float(), 'g', -1, 32), 64)
			v = connectors.FloatValue(short)
		}
	case connectors.Timestamp:
		return c.pad(v.Time().AppendFormat(dst, "2006-01-02 15:04:05.999999999"), len(dst))
	case connectors.Time:
		return c.pad(v.AppendText(dst), len(dst))
	}
	return v.AppendText(dst)
}

// pad gives the time that starts at from as many decimals as the column has.
func (c *Column) pad(dst []byte, from int) []byte {
	point := slices.Index(dst[from:], '.')
	if point < 0 && c.Type.Scale > 0 {
		point, dst = len(dst)-from, append(dst, '.')
	}
	for point >= 0 && len(dst)-from-point <= c.Type.Scale {
		dst = append(dst, '0')
	}
	return dst
}

// AppendJSON is AppendText as a JSON value.
func (c *Column) AppendJSON(dst []byte, v connectors.Value) []byte {
	switch v.Kind {
	case connectors.Float:
		return c.AppendText(dst, v)
	case connectors.Timestamp, connectors.Time:
		return append(c.AppendText(append(dst, '"'), v), '"')
	}
	return v.AppendJSON(dst)
}

// Unspellable refuses a value that a format has no way to give.
func (c *Column) Unspellable(v connectors.Value, format string) *connectors.RowError {
	return connectors.Refuse(connectors.WrongType, "%s has no spelling for %s in a column of type %s",
		format, connectors.Quote(v.String()), cmp.Or(c.Type.Native.Name, c.Declared)).In(c.Name)
}
