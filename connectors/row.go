// Package connectors holds what every connector shares: the row model, exact conversion, and the
// contracts for sinks and sources. It knows nothing of commits, timers or retries.
package connectors

import "strconv"

// Limits on one record. Past them the record is a dead letter.
const (
	MaxFields = 4096
	MaxDepth  = 200
)

// Stream is what records were read from: a topic or a file.
type Stream struct {
	Name string
	// Incarnation is 16 hex digits that change when the stream is made anew and reuses its offsets.
	Incarnation string
	// Untyped says that the records give every value as text, as CSV does.
	Untyped bool
	// Table is set if the records are its rows, as a Speller gives them.
	Table *SourceTable
}

// Header is one header of a record.
type Header struct {
	Key   string
	Value []byte
}

// Record is one message. Its bytes never change.
type Record struct {
	Stream    *Stream
	Partition int32
	// Spread, unless it is 0, places a record that is produced: in partition Spread-1, modulo their number.
	Spread uint32
	Offset int64
	// Time is the record's timestamp in Unix milliseconds.
	Time int64
	// Version is positive and rises with each record of a partition. It follows Time, so it also
	// orders a key that moves to another partition or incarnation. A replay never raises it.
	Version int64
	// Value is nil in a tombstone.
	Key, Value []byte
	Headers    []Header
	// Unreadable is set by a source that could not make a record of Value, such as a broken CSV line.
	Unreadable *RowError
}

// Op is what a row does to its target.
type Op uint8

const (
	// Upsert writes the cells that the row has. Absent columns keep their stored value.
	Upsert Op = iota
	// Delete removes the row with this key. Only the key's cells are certain to be there.
	Delete
	// Move is an Upsert of a row that was stored under the key in Row.Before. Only a table that
	// says Moves is given one.
	Move
)

// Row is one change to a table.
type Row struct {
	Op Op
	// Verbatim says that the record's value is this row, unchanged by any mapping.
	Verbatim bool
	// Partial says that the source has left out values that it knows the row to have. A target that
	// replaces whole rows must refuse it.
	Partial bool
	// Index counts the rows within one record. Where a change of key becomes two rows, the delete
	// of the former key has -1 minus the index.
	Index  int32
	Record *Record
	// Cells has one cell per column, in the table's order. In an open table it has only the cells
	// that are present, in the record's order.
	Cells []Value
	// Before has a Move's former key, laid out as Cells is. In a table that WantsBefore it has every
	// update's and delete's former values. One that the source does not give, or that the column
	// cannot hold, is absent.
	Before []Value
	// Change is set in a table that WantsBefore, if the row comes from a table.
	Change *Change
}

// Cell returns the row's value for a column, of kind Absent if it has none.
func (r *Row) Cell(column int) Value {
	if column < len(r.Cells) && int(r.Cells[column].Column) == column {
		return r.Cells[column]
	}
	for i := range r.Cells {
		if int(r.Cells[i].Column) == column {
			return r.Cells[i]
		}
	}
	return Value{}
}

// Origin names a row the same way on every replay: incarnation:partition:offset:index.
func (r *Row) Origin() string {
	var space [64]byte
	id := append(space[:0], r.Record.Stream.Incarnation...)
	for _, n := range [...]int64{int64(r.Record.Partition), r.Record.Offset, int64(r.Index)} {
		id = strconv.AppendInt(append(id, ':'), n, 10)
	}
	return string(id)
}

// Batch is the unit of writing: rows for one table, already checked against its columns.
// They apply in order, and a key may occur more than once. A sink must not change or keep them.
type Batch struct {
	Table *Table
	Rows  []Row
	// Lease is the writer's. It is nil for a batch that is not the hub's to deliver.
	Lease *Lease
	keys  *KeySet
	// split is what SplitMoves has made of the batch, and splitInto where each row went.
	split     *Batch
	splitInto []int32
}

// Slice returns the batch of Rows[from:to].
func (b *Batch) Slice(from, to int) *Batch {
	return &Batch{Table: b.Table, Rows: b.Rows[from:to], Lease: b.Lease}
}

// HasMove reports whether any row changes its key.
func (b *Batch) HasMove() bool {
	for i := range b.Rows {
		if b.Rows[i].Op == Move {
			return true
		}
	}
	return false
}
