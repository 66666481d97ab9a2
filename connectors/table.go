package connectors

import (
	"slices"
	"strings"
)

// Table is a target as its sink describes it: a SQL table, an index, a folder of files.
type Table struct {
	Name    string
	Columns []Column
	// Key indexes the columns that identify a row. A table without one only appends.
	Key []int

	// Open tables take every field: the hub adds a column of kind Any for each name that it meets.
	Open bool
	// KeyIgnoresCase lets a field match an open table's key column in any letter case.
	KeyIgnoresCase bool
	// Raw tables store records as bytes. The hub decodes only if a key, filter or mapping needs it.
	Raw bool
	// NoTombstones says that a raw table cannot store one, so the source's tombstones setting applies.
	NoTombstones bool
	// Lines tables store each row as a line of JSON. Where the record is that line already, the row
	// is Verbatim and its cells are only those that the hub fills.
	Lines bool
	// Owned tables were created by the hub, which may therefore add columns to them.
	Owned bool

	// AppendsByChoice says that the definition asks for appending, where others only lack a key.
	AppendsByChoice bool

	// Independent says that rows with different keys may be written in any order. A second unique
	// index, a reference to the same table or a trigger makes it false.
	Independent bool
	// Foldable says that the table is independent, that the last change to a key wins, and that the
	// target stores every row that passes conversion. Otherwise folding could hide a bad row.
	Foldable bool
	// KeepsFirst says that a stored row is never changed, and Replaces that a row takes its place whole.
	KeepsFirst, Replaces bool
	// LooseKey says that the target may take different texts as one key, as SQL collations do.
	LooseKey bool

	// Concurrent says that several instances of the sink gain by writing at once, rows with different
	// keys to an independent table.
	Concurrent bool
	// Moves says that the sink can change a row's key in one step, and so takes Move rows.
	Moves bool
	// SplitsMoves says that a whole row's Move may also be a delete and an upsert in one batch: the table is
	// independent, nothing else notices a delete, and a batch is stored whole or not at all.
	SplitsMoves bool
	// WantsBefore asks for Row.Change and Row.Before. Such a table's rows are never folded.
	WantsBefore bool
	// Publishes says that an open table with no key, which WantsBefore, passes each change on under its source's
	// key. A change of key is a delete and then an insert, and a delete's Cells are its former values.
	Publishes bool
	// Logs says that the sink appends each change and orders them by SequenceColumn. It stores every
	// row that passes conversion.
	Logs bool
	// Judges says that a table without a key may refuse a row that passes conversion.
	Judges bool
	// Linked says that rows depend on other tables' rows, as by a foreign key or a trigger, so that
	// the order of writes to different tables matters.
	Linked bool
	// References names the tables that its foreign keys point to, so that a job loads those first.
	References []string
	// Ephemeral says that nothing is kept, so that a row which is written twice does no harm.
	Ephemeral bool
	// AdoptsKey says that an open table with no key takes that of a change's source table.
	AdoptsKey bool
	// Version names a column that orders a key's changes. A delete carries it if the source gave it.
	Version string

	// TimeDigits is the most fractional digits that any time column of this server can keep.
	// Finer ones are cut, except in a key. Zero means nine.
	TimeDigits int
	// Notes are things that a user should know about this target. `check` and `status` show them.
	Notes []string
}

// Column is one column of a table.
type Column struct {
	Name string
	Type Type
	// Native is the type as the target spells it, for messages and casts.
	Native  string
	NotNull bool
	// HasDefault says that the target fills the column when an insert leaves it out.
	HasDefault bool
	// Generated columns are computed by the target and cannot be written.
	Generated bool
	// Filled columns get their values from the sink, so no position stands for them.
	Filled bool
	// Check holds the target's own rules, such as a character set. It sees each converted value that
	// is not null, and may rewrite it in an equal spelling.
	Check func(*Value) *RowError `json:"-"`
	// Keeps says which texts of a source's table the column stores although its kind has no such value, as NaN.
	Keeps func(text string) bool `json:"-"`
}

// Required reports whether a new row must give this column.
func (c *Column) Required() bool { return c.NotNull && !c.HasDefault && !c.Generated }

// The hub fills columns with these names itself, in any table that has them.
const (
	IncarnationColumn = "_incarnation"
	PartitionColumn   = "_partition"
	OffsetColumn      = "_offset"
	RowColumn         = "_row"
	// OpColumn is insert, update, delete, truncate, or upsert for a record that is no change.
	OpColumn = "_op"
	// SequenceColumn is digits that sort, as text, in the order that a key's changes happened.
	SequenceColumn = "_sequence"
	// TableColumn names the source's table. It is filled only for a Mixer.
	TableColumn = "_table"
)

// ChangeColumns are what a target that only appends needs to hold a stream of changes.
func ChangeColumns() []Column {
	return []Column{
		{Name: OpColumn, Type: Type{Kind: Text, Length: 8}},
		{Name: SequenceColumn, Type: Type{Kind: Text, Length: 80}},
	}
}

// WithChangeColumns adds to a Mixer's fixed columns those that its source needs and that they lack.
func (e *Env) WithChangeColumns(columns []Column) []Column {
	table, needed := Table{Columns: slices.Clone(columns)}, ChangeColumns()
	if e.Live {
		needed = append(needed, Column{Name: TableColumn, Type: Type{Kind: Text}})
	}
	for _, column := range needed {
		if e.Changes && len(columns) > 0 && table.Find(column.Name) < 0 {
			table.Columns = append(table.Columns, column)
		}
	}
	return table.Columns
}

// OriginColumns are the columns that make repeats in an append-only target removable.
func OriginColumns() []Column {
	return []Column{
		{Name: IncarnationColumn, Type: Type{Kind: Text, Length: 32}},
		{Name: PartitionColumn, Type: Type{Kind: Int, Bits: 32}},
		{Name: OffsetColumn, Type: Type{Kind: Int, Bits: 64}},
		{Name: RowColumn, Type: Type{Kind: Int, Bits: 32}},
	}
}

// OpenTable describes a target with no fixed schema, whose rows are identified by the given fields.
func OpenTable(name string, key ...string) *Table {
	table := &Table{Name: name, Open: true, Independent: true}
	for i, field := range key {
		table.Columns = append(table.Columns, Column{Name: field, Type: Type{Kind: Any}, NotNull: true})
		table.Key = append(table.Key, i)
	}
	return table
}

// Find returns the index of the column with this name, or -1. Unless the table is open, letter case
// is ignored when no name matches exactly and only one matches that way.
func (t *Table) Find(name string) int {
	exact := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
	if exact >= 0 {
		return exact
	} else if t.Open {
		return t.FindKey(name)
	}
	found := -1
	for i := range t.Columns {
		if strings.EqualFold(t.Columns[i].Name, name) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

// FindKey returns the key column that KeyIgnoresCase lets this name stand for, or -1.
func (t *Table) FindKey(name string) int {
	for _, column := range t.Key {
		if t.KeyIgnoresCase && strings.EqualFold(t.Columns[column].Name, name) {
			return column
		}
	}
	return -1
}

// HasOrigin reports whether the table has every origin column.
func (t *Table) HasOrigin() bool {
	return !slices.ContainsFunc(OriginColumns(), func(c Column) bool { return t.Find(c.Name) < 0 })
}

// Missing returns a required column that the row lacks, or nil. Such a row can only update.
func (t *Table) Missing(row *Row) *Column {
	for i := range t.Columns {
		if column := &t.Columns[i]; column.Required() && row.Cell(i).Kind == Absent {
			return column
		}
	}
	return nil
}

// Whole reports whether the row gives every column that can be written.
func (t *Table) Whole(row *Row) bool {
	if t.Open {
		return false
	}
	for i := range t.Columns {
		if row.Cells[i].Kind == Absent && !t.Columns[i].Generated {
			return false
		}
	}
	return true
}
