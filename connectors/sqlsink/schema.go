package sqlsink

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Schema is a table as its server has it, before the settings give it a key and a mode.
type Schema struct {
	// Table needs its Columns, Owned, Moves, Linked, TimeDigits and Notes.
	connectors.Table
	Runner Runner
	Unique []Index
	// Loose lists the columns in which different texts can be equal.
	Loose []int
	// Opaque lists the loose columns whose equal spellings differ by more than case and trailing spaces.
	Opaque []int
	// Identity lists the columns that the server numbers, and that only a key may override.
	Identity []int
	// Unordered lists the columns that the server does not sort by value, so cannot be a version.
	Unordered []int

	// Entangled says that writing a row can touch or depend on another: a trigger, a self-reference.
	Entangled bool
	// Predictable says that, unique indexes aside, the server stores each row that passes conversion
	// and that skipping a change which a later one replaces has no other effect.
	Predictable bool
	// Unwatched says that, unless the table is Linked, nothing can tell a row that was deleted and inserted
	// from one that was updated. A server that hides references from other tables cannot promise that.
	Unwatched bool
	// Atomic says that a batch can be one transaction.
	Atomic bool
	// InOrder says that a statement applies its rows in turn, so that a key may repeat in it.
	InOrder bool
	// LateChecks says that constraints between rows are tested only when a statement ends. Each row
	// then needs a statement of its own, or a later row could excuse it.
	LateChecks bool
	// PlainUpsert says that an upsert cannot have a condition.
	PlainUpsert bool
}

// Index is a unique index or another constraint that two rows can break.
type Index struct {
	// Columns is empty if the index cannot serve as a key, as a partial one cannot.
	Columns []int
	Primary bool
	// Prefix says that only the start of some column is compared.
	Prefix bool
}

func (x Index) covers(columns []int) bool {
	return len(columns) > 0 && !slices.ContainsFunc(columns, func(c int) bool { return !slices.Contains(x.Columns, c) })
}

func (s *Schema) uniqueOn(columns []int) bool {
	return slices.ContainsFunc(s.Unique, func(x Index) bool { return len(x.Columns) == len(columns) && x.covers(columns) })
}

// target is a schema with the settings applied.
type target struct {
	*Schema
	// skipsRepeats says that a keyless table is unique on its origin columns.
	skipsRepeats bool
	// contested says that a row can collide with one that has another key.
	contested bool
	// selected is kept by selections.
	selected []Selection
}

func (s *Settings) resolve(schema *Schema) (*target, error) {
	table := &schema.Table
	key, err := s.keyOf(schema)
	if err != nil {
		return nil, err
	}
	table.Key, table.Version, table.Moves = key, s.Version, table.Moves && len(key) > 0
	for _, i := range schema.Identity {
		table.Columns[i].Generated = !slices.Contains(key, i)
	}
	for _, i := range key {
		column := &table.Columns[i]
		if column.Generated {
			return nil, fmt.Errorf("the key column %s is computed by the server; set key or mode: append", connectors.Quote(column.Name))
		}
		column.NotNull = true
		// No UPDATE may set an identity.
		table.Moves = table.Moves && !slices.Contains(schema.Identity, i)
		table.LooseKey = table.LooseKey || slices.Contains(schema.Loose, i)
	}
	if err := s.checkVersion(schema); err != nil {
		return nil, err
	}

	t := &target{Schema: schema}
	if len(key) == 0 {
		if t.skipsRepeats = table.HasOrigin() && schema.uniqueOn(originOf(table)); t.skipsRepeats {
			key = originOf(table)
		} else {
			table.Notes = append(table.Notes, repeatsNote(schema))
		}
	}
	for _, index := range schema.Unique {
		t.contested = t.contested || index.Prefix || !index.covers(key)
		table.LooseKey = table.LooseKey || index.Prefix && index.covers(table.Key)
	}
	if table.LooseKey {
		table.Notes = append(table.Notes, "the key is not compared exactly, so texts such as \"a\", \"A\" and \"a \" may name one row")
	}
	opaque := slices.ContainsFunc(key, func(i int) bool { return slices.Contains(schema.Opaque, i) })
	table.Independent = !t.contested && !schema.Entangled && !opaque
	table.Judges = len(table.Key) == 0 && (!schema.Predictable || !table.Independent)
	table.KeepsFirst, table.Replaces = s.Mode == ModeKeepFirst, s.Mode == ModeReplace && len(table.Key) > 0
	table.Moves, table.AppendsByChoice = table.Moves && !table.Replaces, s.Mode == ModeAppend
	table.SplitsMoves = table.Moves && table.Independent && schema.Atomic && schema.Unwatched && !table.Linked &&
		len(schema.Identity) == 0 && !table.KeepsFirst && s.Version == ""
	table.Foldable = table.Independent && schema.Predictable && len(table.Key) > 0 && !table.KeepsFirst && !table.Replaces && s.Version == ""
	return t, nil
}

func repeatsNote(schema *Schema) string {
	const origin = "_incarnation, _partition, _offset and _row"
	switch {
	case len(schema.Unique) > 0:
		return "rows are appended, so one that is delivered again can be stored twice or be a dead letter; " +
			"a unique index on the columns " + origin + " prevents both"
	case schema.HasOrigin():
		return "rows are appended, so repeats are possible; `sinkhub dedup` hides or removes them"
	default:
		return "rows are appended, so repeats are possible; for `sinkhub dedup` to remove them, add the columns " +
			"_incarnation varchar(32), _partition int, _offset bigint and _row int, or name a key"
	}
}

func originOf(table *connectors.Table) []int {
	var columns []int
	for _, column := range connectors.OriginColumns() {
		columns = append(columns, table.Find(column.Name))
	}
	return columns
}

func (s *Settings) keyOf(schema *Schema) ([]int, error) {
	if s.Mode == ModeAppend {
		return nil, nil
	}
	if len(s.Key) > 0 {
		key, err := find(&schema.Table, "key", s.Key...)
		if err == nil && !schema.uniqueOn(key) {
			err = fmt.Errorf("key: no unique index has exactly the columns %s", strings.Join(s.Key, ", "))
		}
		return key, err
	}
	if key, applies := s.writtenKey(schema); applies && s.Version == "" {
		return key, nil
	}
	for _, index := range schema.Unique {
		if index.Primary && len(index.Columns) == 0 {
			return nil, errors.New("the primary key is deferrable, so no upsert can use it; set key or mode: append")
		} else if index.Primary {
			return index.Columns, nil
		}
	}
	if s.Mode == ModeKeepFirst || s.Version != "" {
		return nil, errors.New("version and mode: keep-first need a primary key, or the setting key")
	}
	return nil, nil
}

func (s *Settings) checkVersion(schema *Schema) error {
	if s.Version == "" {
		return nil
	}
	found, err := find(&schema.Table, "version", s.Version)
	if err != nil {
		return err
	}
	column := &schema.Columns[found[0]]
	switch {
	case column.Generated || slices.Contains(schema.Key, found[0]):
		return fmt.Errorf("version: the column %s is computed or is part of the key", connectors.Quote(column.Name))
	case column.Type.Kind == connectors.JSON || slices.Contains(schema.Unordered, found[0]):
		return fmt.Errorf("version: the server does not sort %s by value; use an integer or a time", column.Native)
	}
	return nil
}

func find(table *connectors.Table, setting string, names ...string) ([]int, error) {
	columns := make([]int, len(names))
	for i, name := range names {
		if columns[i] = table.Find(name); columns[i] < 0 {
			return nil, fmt.Errorf("%s: there is no column %s", setting, connectors.Quote(name))
		}
	}
	return columns, nil
}
