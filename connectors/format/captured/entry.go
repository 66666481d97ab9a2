// Package captured is the format of a live connector's own topic: one JSON object for each event of a
// database's change log. A record counts only at the offset that it names, so one that a former owner
// of the log sends late is void.
package captured

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Name is the format's, and version that of its records.
const (
	Name    = "captured"
	version = 1
)

// The operations that are not a format.Action, and give no row.
const (
	// Begin starts a log at Entry.From, with Entry.Tables in place of all that were known. With no From, it ends the log.
	Begin format.Action = "begin"
	// Note changes what is known of Entry.Tables.
	Note format.Action = "note"
	// Copy orders a copy.
	Copy format.Action = "copy"
)

// Due says how a table is to be copied.
type Due uint8

// A copy is written Over the target's rows, or Anew after they are removed. One that is Sifted is
// written over them, and deletes each row that the filter leaves out.
const (
	Over Due = iota + 1
	Sifted
	Anew
)

// Choice has digests of what the definition delivers of a table. Rows is empty with no filter, and Shard with no shard key.
type Choice struct {
	Rows    string `json:"rows,omitempty"`
	Columns string `json:"columns"`
	Shard   string `json:"shard,omitempty"`
}

// Table is what is known of one table of a log.
type Table struct {
	Name string `json:"name"`
	// Shape names its stored SourceTable. It is empty for a table that is to be forgotten.
	Shape    string `json:"shape,omitempty"`
	Memo     string `json:"memo,omitempty"`
	Followed bool   `json:"followed,omitempty"`
	Choice   Choice `json:"choice,omitzero"`
	// Due is set until a copy has been ordered.
	Due Due `json:"due,omitempty"`
	// Anew is the offset of the last order that emptied its target.
	Anew int64 `json:"anew,omitempty"`
}

// Order is a copy that must be made before its tables' later changes are applied.
type Order struct {
	Tables map[string]Due `json:"tables"`
	// All says that no followed table is left out.
	All bool `json:"all,omitempty"`
	// Asked is the ID of the request that it answers.
	Asked string `json:"asked,omitempty"`
}

// Place is where an event stands in its log.
type Place struct {
	// From is where its transaction can be read from. Only the first record of one has it.
	From        connectors.Position `json:"from,omitempty"`
	Transaction string              `json:"tx,omitempty"`
	Index       int64               `json:"n,omitempty"`
}

// Entry is a record without its rows. A row's record also has row and, in an update, before and whole.
type Entry struct {
	Version int           `json:"v"`
	Op      format.Action `json:"op"`
	At      int64         `json:"at"`
	Log     string        `json:"log,omitempty"`
	Place
	Time  int64  `json:"time,omitempty"`
	Table string `json:"table,omitempty"`
	Shape string `json:"shape,omitempty"`
	// Was is the shape before an alter or a rename.
	Was       string  `json:"was,omitempty"`
	Rewritten bool    `json:"rewritten,omitempty"`
	Statement string  `json:"sql,omitempty"`
	Tables    []Table `json:"tables,omitempty"`
	Order     *Order  `json:"order,omitempty"`
}

// Spell gives the record of an entry that has no row.
func (e *Entry) Spell() []byte {
	e.Version = version
	text, _ := json.Marshal(e) // it has only texts and numbers
	return text
}

// ReadEntry returns nil for a record that is void, or is none of this format's.
func ReadEntry(value []byte, offset int64) *Entry {
	entry := &Entry{}
	if json.Unmarshal(value, entry) != nil || entry.Version != version || entry.At != offset {
		return nil
	}
	return entry
}

var (
	opening      = `{"v":` + strconv.Itoa(version) + `,"op":"`
	alterOpening = []byte(opening + string(format.Alter) + `"`)
	beginOpening = []byte(opening + string(Begin) + `"`)
	orderOpening = []byte(opening + string(Copy) + `"`)
)

// ReadAlter is quick for a record that is none.
func ReadAlter(value []byte, offset int64) *Entry {
	if !bytes.HasPrefix(value, alterOpening) {
		return nil
	}
	return ReadEntry(value, offset)
}

// ReadBegin is quick for a record that is none.
func ReadBegin(value []byte, offset int64) *Entry {
	if !bytes.HasPrefix(value, beginOpening) {
		return nil
	}
	return ReadEntry(value, offset)
}

// ReadOrder is quick for a record that is none.
func ReadOrder(value []byte, offset int64) *Order {
	if !bytes.HasPrefix(value, orderOpening) {
		return nil
	} else if entry := ReadEntry(value, offset); entry != nil {
		return entry.Order
	}
	return nil
}
