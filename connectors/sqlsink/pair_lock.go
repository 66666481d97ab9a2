package sqlsink

import (
	"context"
	"database/sql"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Locker is a Runner that can read rows and hold them until its transaction ends.
type Locker interface {
	Selector
	// Lock visits each stored row whose Key columns equal those of one of the statement's rows. The cells
	// are that row's number, and then the list's.
	Lock(ctx context.Context, statement *Statement, list string, visit func([]sql.RawBytes) error) error
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

// lookup plans a verb for the stored rows that agree with these in some columns.
func (t *target) lookup(verb Verb, columns []int, rows []connectors.Row) *Statement {
	return &Statement{Verb: verb, Table: &t.Table, Columns: columns, Key: columns, Version: -1, batch: rows, rows: upTo(len(rows))}
}

// lock finds and holds the stored rows that agree with these in some columns. visit may keep the cells.
func (t *target) lock(ctx context.Context, columns []int, rows []connectors.Row, visit func(row int, stored []connectors.Value) error) error {
	if len(rows) == 0 {
		return nil
	}
	selections := t.selections()
	return t.Runner.(Locker).Lock(ctx, t.lookup(Count, columns, rows), listOf(selections), func(cells []sql.RawBytes) error {
		row, err := strconv.Atoi(string(cells[0]))
		stored := make([]connectors.Value, len(selections))
		for i := 0; i < len(stored) && err == nil; i++ {
			stored[i], err = selections[i].read(&t.Columns[i], cells[i+1])
			stored[i].Column, stored[i].Text = uint16(i), strings.Clone(stored[i].Text)
		}
		if err != nil {
			return err
		}
		return visit(row, stored)
	})
}

func (x *exchange) keyOf(cells []connectors.Value) string {
	var key []byte
	for _, column := range x.Key {
		start := len(key)
		key = x.Columns[column].Type.AppendKey(key, cells[column])
		key = binary.BigEndian.AppendUint32(key, uint32(len(key)-start))
	}
	return connectors.View(key)
}

// lockRows reads the rows that some changes are about into x.stored.
func (x *exchange) lockRows(ctx context.Context, rows []connectors.Row) error {
	var wanted []connectors.Row
	x.stored = make(map[string][]connectors.Value, len(rows))
	want := func(cells []connectors.Value) {
		key := x.keyOf(cells)
		if _, known := x.stored[key]; !known {
			x.stored[key], wanted = nil, append(wanted, connectors.Row{Cells: cells})
		}
	}
	for i := range rows {
		if row := &rows[i]; x.judges(row) {
			if row.Op == connectors.Move {
				want(row.Before)
			}
			want(row.Cells)
		}
	}
	return x.lock(ctx, x.Key, wanted, func(i int, stored []connectors.Value) error {
		x.stored[x.keyOf(wanted[i].Cells)] = stored
		return nil
	})
}

// findClashes looks, once the server has refused a row, for others that have its values in a unique index.
func (x *exchange) findClashes(ctx context.Context, row *connectors.Row, v *verdict) error {
	// A copy's rows are of different ages, so a clash in or with it is no conflict. The hub mends that dead letter later.
	if !x.careful || !x.judges(row) || row.Op == connectors.Delete || row.Change.Overlaps || row.Change.Copied {
		return nil
	}
	for _, index := range x.Unique {
		if len(index.Columns) == 0 || index.covers(x.Key) || slices.ContainsFunc(index.Columns, func(c int) bool { return row.Cells[c].Kind <= connectors.Null }) {
			continue
		}
		if err := x.lock(ctx, index.Columns, []connectors.Row{*row}, func(_ int, other []connectors.Value) error {
			isOther := func(own []connectors.Value) bool { return own != nil && x.keyOf(own) == x.keyOf(other) }
			if !isOther(v.from) && !isOther(v.to) && !slices.ContainsFunc(v.clashes, isOther) {
				v.clashes = append(v.clashes, other)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
