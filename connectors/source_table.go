package connectors

import (
	"encoding/json"
	"slices"
	"strings"
)

// SourceTable is the table that rows come from. It never changes once it has been handed on.
type SourceTable struct {
	Database, Schema, Table string
	// Server is set if the source has several. Tables of one Name on them are shards of one table.
	Server string `json:",omitempty"`
	// Key and Columns are empty if the source does not give them.
	Key     []string
	Columns []Column
	// Open says that rows may have fields beyond Columns.
	Open bool `json:",omitempty"`
}

// Name is the table's name with its database and schema, as far as they are known.
func (s *SourceTable) Name() string {
	return strings.Join(slices.DeleteFunc([]string{s.Database, s.Schema, s.Table}, func(part string) bool { return part == "" }), ".")
}

// FullName is Name after the server, if the source has several.
func (s *SourceTable) FullName() string { return strings.TrimPrefix(s.Server+"."+s.Name(), ".") }

// Speller makes records' values from a table's rows. Each is a JSON object, so that a dead letter can be
// read, and format.Sourced gets back what JSON has no kind for.
type Speller struct {
	openings []string
	slab     []byte
}

// NewSpeller returns a Speller for rows with these columns.
func NewSpeller(columns []Column) *Speller {
	s := &Speller{}
	for _, column := range columns {
		s.openings = append(s.openings, string(AppendJSONString([]byte{','}, column.Name))+":")
	}
	return s
}

// Spell copies a row that has a cell for each column. A number may be given as Decimal, and a time as
// Text, with no zone if it is a wall clock's. A column of kind Bytes or JSON needs values of that kind.
func (s *Speller) Spell(cells []Value) []byte {
	const slabSize, leastRoom = 64 << 10, 2 << 10
	if cap(s.slab) < leastRoom {
		s.slab = make([]byte, 0, slabSize)
	}
	text := s.Append(s.slab, cells)
	s.slab = text[len(text):]
	return slices.Clip(text)
}

// Append is Spell into the caller's storage.
func (s *Speller) Append(text []byte, cells []Value) []byte {
	start := len(text)
	for i := range cells {
		switch v := &cells[i]; {
		case v.Kind == Absent:
		case v.Kind == JSON && !isContainer(v.Text):
			// A document such as null would be taken for the value that it spells.
			text = AppendJSONString(append(text, s.openings[i]...), v.Text)
		case v.Kind == JSON:
			text = append(append(text, s.openings[i]...), v.Text...)
		default:
			text = v.AppendJSON(append(text, s.openings[i]...))
		}
	}
	if len(text) == start {
		text = append(text, ',')
	}
	text[start] = '{'
	return append(text, '}')
}

func isContainer(doc string) bool {
	return len(doc) > 1 && (doc[0] == '{' || doc[0] == '[') && doc[len(doc)-1] > ' ' && json.Valid([]byte(doc))
}
