package format

import (
	"cmp"
	"context"
	"slices"
	"unicode/utf8"

	"github.com/sinkhub/sinkhub/connectors"
)

// Action is what happened at the source.
type Action string

// The actions. A snapshot's row is an Insert. Those after Delete have no fields, and reach a sink as calls.
const (
	Insert   Action = "insert"
	Update   Action = "update"
	Delete   Action = "delete"
	Truncate Action = "truncate"
	Drop     Action = "drop"
	// Only the hub's own capture gives the rest.
	Create Action = "create"
	Alter  Action = "alter"
	Rename Action = "rename"
)

// IsRow reports whether the action is about one row, and not about its table.
func (a Action) IsRow() bool { return a == Insert || a == Update || a == Delete }

// Change is what a database's log says about a row, beside its values.
type Change struct {
	Action Action
	// Source is never nil, though a format may leave all of it empty.
	Source *connectors.SourceTable
	// Before has an update's former values: of the columns that changed, or of more.
	Before []Field
	// Partial says that Row.Fields lacks columns that the row has.
	Partial  bool
	Position Position

	// Only the hub's own sources give the rest. Copied marks a row of a scan.
	Copied bool
	// Spelled says that the values are a source table's own, as a connectors.Speller gives them.
	Spelled bool
	// WholeBefore says that an update's former row is Row.Fields with Before laid over it.
	WholeBefore bool
	// Transaction is the source's name for it.
	Transaction string
	// Was is the table before an Alter or a Rename, and Statement the DDL if the log has it.
	Was       *connectors.SourceTable
	Statement string
	// Rewritten says that an Alter may have changed rows, as when a column comes with a default.
	// In a Truncate it says that only some rows may have gone, and that a copy follows.
	Rewritten bool
}

// PositionDigits is the most digits that a position may have.
const PositionDigits = 40

// Position is a change's place in the source's log.
type Position struct {
	// Number is decimal digits that rise with each change to a row. It is empty if the format has no
	// such thing, and "0" for a row that lacks one in a log that has them.
	Number string
	// Time is when the change happened, in Unix milliseconds, or 0.
	Time int64
	// Interleaved says that Number can fall from one row to the next, as concurrent transactions make it.
	Interleaved bool
	// Snapshot says that Number is where a snapshot began. A transaction that was open then has lower
	// numbers and is still newer.
	Snapshot bool
	// Steady says that a hub gave Number. It then never starts again, though it may fall from one table to the next.
	Steady bool
}

// Preparer is a Decoder that needs something from outside the record, such as its schema.
type Preparer interface {
	// Prepare is called before each Decode. Its error blocks the connector and sets nothing aside.
	Prepare(ctx context.Context, record *connectors.Record) error
}

// Pairer is a Decoder for a format that spreads an update over two records.
type Pairer interface {
	// Opens reports, cheaply, whether the record is the first half of an update.
	Opens(record *connectors.Record) bool
	// DecodePair returns the update, or nothing if second is not the other half. Each is then decoded alone.
	DecodePair(first, second *connectors.Record) []Row
}

// envelopes lists fields that together mark each change format's JSON.
var envelopes = []struct {
	format string
	fields []string
}{
	{"canal-json", []string{"isDdl", "data", "table", "type"}},
	{"debezium-json", []string{"op", "after", "source"}},
	{"debezium-json", []string{"schema", "payload"}},
	{"maxwell-json", []string{"database", "table", "type", "ts", "data"}},
	{"dataworks-json", []string{"_sequence_id_", "_operation_type_"}},
}

// Envelope names the change format that a JSON object with these fields is a message of, or is "".
func Envelope(fields []Field) string {
	for _, e := range envelopes {
		if !slices.ContainsFunc(e.fields, func(name string) bool {
			return !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name && (name != "schema" || f.Value.Kind == connectors.JSON) })
		}) {
			return e.format
		}
	}
	return ""
}

// Framed is the guess for a record that starts with a schema's ID.
const Framed = "avro or protobuf, framed for a schema registry"

// Guess names the format that a record's value seems to be in, or is "".
func Guess(value []byte) string {
	fields, err := AppendObject(nil, connectors.View(value))
	switch {
	case err == nil:
		return cmp.Or(Envelope(fields), "json")
	case len(value) > 5 && value[0] == 0:
		return Framed
	case len(value) > 20 && value[0] < ' ' && value[0]%2 == 0 && !utf8.Valid(value):
		return "dts-avro"
	}
	return ""
}
