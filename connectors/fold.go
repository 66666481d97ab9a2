package connectors

import "slices"

// Fold splits moves and merges each key's changes column by column, where that cannot change the outcome.
// into gives, for each row of b, the row of the result that stands for it. It is nil if the result is b.
func (b *Batch) Fold() (folded *Batch, into []int32) {
	folded, into = b.SplitMoves().mergeKeys()
	if b.splitInto == nil {
		return folded, into
	} else if into == nil {
		return folded, b.splitInto
	}
	for i, at := range b.splitInto {
		into[i] = into[at] // at is never less than i
	}
	return folded, into[:len(b.Rows)]
}

// SplitMoves gives each Move that its table allows as a delete and an upsert, which can share statements
// with other rows. The batch's rows must not change afterwards.
func (b *Batch) SplitMoves() *Batch {
	if b.split != nil {
		return b.split
	} else if !b.Table.SplitsMoves || len(b.Rows) == 1 || !b.HasMove() {
		return b
	}
	b.split, b.splitInto = &Batch{Table: b.Table, Rows: make([]Row, 0, len(b.Rows)+len(b.Rows)/16), Lease: b.Lease}, make([]int32, len(b.Rows))
	for i, row := range b.Rows {
		if row.Op == Move && !row.Partial && b.Table.Whole(&row) {
			b.split.Rows = append(b.split.Rows, Row{Op: Delete, Index: -1 - row.Index, Record: row.Record, Cells: row.Before})
			row.Op, row.Before = Upsert, nil
		}
		b.splitInto[i], b.split.Rows = int32(len(b.split.Rows)), append(b.split.Rows, row)
	}
	return b.split
}

func (b *Batch) mergeKeys() (folded *Batch, into []int32) {
	if !b.Table.Foldable || b.Table.WantsBefore {
		return b, nil
	}
	keys := b.Keys()
	if keys.Distinct || keys.Unsure || b.HasMove() {
		return b, nil
	}
	folded, into = &Batch{Table: b.Table, Rows: make([]Row, 0, len(b.Rows)), Lease: b.Lease}, make([]int32, len(b.Rows))
	for i, previous := range keys.previous {
		if previous >= 0 && b.Table.merge(&folded.Rows[into[previous]], &b.Rows[i]) {
			into[i] = into[previous]
		} else {
			into[i], folded.Rows = int32(len(folded.Rows)), append(folded.Rows, b.Rows[i])
		}
	}
	return folded, into
}

// merge makes earlier stand for both rows, if one row can.
func (t *Table) merge(earlier, later *Row) bool {
	switch {
	case !t.SameKey(earlier, later):
		return false
	case earlier.Op == Upsert && t.Missing(earlier) != nil:
		// It is a dead letter unless its row is stored, which only the target knows.
		return false
	case later.Op == Delete || t.Whole(later):
		*earlier = *later
		return true
	case earlier.Op == Delete:
		// The delete is what returns the absent columns to their defaults.
		return false
	}
	cells := slices.Clone(earlier.Cells)
	for _, cell := range later.Cells {
		if cell.Kind == Absent {
			continue
		}
		at := int(cell.Column)
		if t.Open {
			at = slices.IndexFunc(cells, func(v Value) bool { return v.Column == cell.Column })
		}
		if at < 0 {
			cells = append(cells, cell)
		} else {
			cells[at] = cell
		}
	}
	*earlier = *later
	earlier.Cells, earlier.Verbatim = cells, false
	return true
}
