package hub

import (
	"cmp"
	"context"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// rowKey names a row. Keys that a collation may take as one are alike in loose.
type rowKey struct{ exact, loose string }

func keyOfCells(table *connectors.Table, cells []connectors.Value) rowKey {
	exact, loose := table.Name, table.Name
	for _, column := range table.Key {
		cell := (&connectors.Row{Cells: cells}).Cell(column)
		text := connectors.KeyText(cell)
		exact += " " + table.Columns[column].Name + "=" + strconv.Quote(text)
		if cell.Kind == connectors.Text && table.LooseKey {
			text = connectors.LooseText(cell)
		}
		loose += "\x00" + text
	}
	return rowKey{exact, loose}
}

// keyedAs is a published row's table as its subscribers have it.
func keyedAs(table *connectors.Table, row *connectors.Row) *connectors.Table {
	if !table.Publishes {
		return table
	}
	keyed := &connectors.Table{Name: table.Name + " " + row.Change.Source.Name(), Columns: table.Columns, Open: true}
	for _, name := range row.Change.Source.Key {
		keyed.Key = append(keyed.Key, table.Find(name))
	}
	return keyed
}

// change is a converted row: a letter's, or one that was delivered.
type change struct {
	connectors.Row
	table *connectors.Table
	// former is set in a Move.
	key, former rowKey
	letter      *replaying
}

func changesOf(batch *connectors.Batch) []*change {
	changes := make([]*change, len(batch.Rows))
	for i, row := range batch.Rows {
		if changes[i] = (&change{Row: row, table: batch.Table, key: keyOfCells(keyedAs(batch.Table, &row), row.Cells)}); batch.Table.Publishes && len(row.Change.Source.Key) == 0 {
			changes[i].key.exact += " " + row.Origin() // each is a row of its own
			changes[i].key.loose = changes[i].key.exact
		} else if row.Op == connectors.Move {
			changes[i].former = keyOfCells(batch.Table, row.Before)
		}
	}
	return changes
}

// keep takes a change out of storage that the next batch reuses.
func (c *change) keep() *change {
	c.Record, c.Cells, c.Before = new(detach(c.Record)), slices.Clone(c.Cells), slices.Clone(c.Before)
	for _, cells := range [][]connectors.Value{c.Cells, c.Before} {
		for i := range cells {
			cells[i].Text = strings.Clone(cells[i].Text)
		}
	}
	return c
}

func (c *change) cost() int64 { return 2*costOf(c.Record) + 48*int64(len(c.Cells)) }

// named finds a cell by its column's name, since an open table numbers its columns as it meets them.
func (c *change) named(name string) connectors.Value {
	if column := c.table.Find(name); column >= 0 {
		return c.Cell(column)
	}
	return connectors.Value{}
}

// hides reports whether nothing of an earlier change to the row shows after this one.
func (c *change) hides(earlier *change) bool {
	return c.table.Raw || c.table.Replaces || !slices.ContainsFunc(earlier.Cells, func(cell connectors.Value) bool {
		return cell.Kind != connectors.Absent && c.named(earlier.table.Columns[cell.Column].Name).Kind == connectors.Absent
	})
}

// compareVersions goes by the table's version column, and is 0 without one.
func (c *change) compareVersions(other *change) int {
	a, b := c.named(c.table.Version), other.named(c.table.Version)
	if c.table.Version == "" || a.Kind <= connectors.Null || b.Kind <= connectors.Null {
		return 0
	}
	x, isNumber := new(big.Rat).SetString(string(a.AppendText(nil)))
	if y, both := new(big.Rat).SetString(string(b.AppendText(nil))); isNumber && both {
		return x.Cmp(y)
	}
	return cmp.Or(cmp.Compare(a.Int, b.Int), cmp.Compare(a.Nanos, b.Nanos))
}

func (c *change) order() int64 {
	if c.letter != nil {
		return c.letter.order
	}
	return c.Record.Version
}

func compareChanges(a, b *change) int {
	return cmp.Or(cmp.Compare(a.order(), b.order()), cmp.Compare(a.Record.Partition, b.Record.Partition),
		cmp.Compare(a.Record.Offset, b.Record.Offset), cmp.Compare(max(a.Index, -1-a.Index), max(b.Index, -1-b.Index)))
}

// keyHistory is the changes to a key, and to every key that its row came from or went to.
type keyHistory struct {
	keys    []string
	changes []*change
}

// track adds a change to its keys' history.
func (r *replay) track(c *change) {
	keys := []string{c.key.loose, c.former.loose}
	if c.letter != nil {
		keys = append(keys, c.letter.changes[0].key.loose) // a letter is closed as one
	}
	var into *keyHistory
	for _, key := range keys {
		if key != "" && r.histories[key] == nil {
			r.histories[key] = &keyHistory{keys: []string{key}}
		}
		if from := r.histories[key]; into == nil {
			into = from
		} else if from != nil && from != into {
			into.keys, into.changes = append(into.keys, from.keys...), append(into.changes, from.changes...)
			for _, key := range from.keys {
				r.histories[key] = into
			}
		}
	}
	// A busy key keeps only the changes that still show.
	if n := len(into.changes); n > 0 && c.letter == nil && c.Op == connectors.Upsert && c.table.Version == "" && !c.table.KeepsFirst {
		if last := into.changes[n-1]; last.letter == nil && last.Op == c.Op && last.key == c.key && strandOf(last.Record) == strandOf(c.Record) && c.hides(last) {
			into.changes, r.held = into.changes[:n-1], r.held-last.cost()
		}
	}
	into.changes, r.held = append(into.changes, c), r.held+c.cost()
}

// owed is what the target lacks for one key: a delete, changes that make one row, or the first and then the second.
type owed struct {
	erase  *change
	layers []*change
	// carries says that a Move has brought along values which no change gives.
	carries bool
}

// fold plays a history as if the given letters had been delivered in their turn, and returns what must
// be written to get there. The reason is set instead if that cannot be known.
func (h *keyHistory) fold(letters []*replaying, truncates []*change) (debts []*owed, reason string) {
	changes := slices.Concat(h.changes, truncates)
	changes = slices.DeleteFunc(changes, func(c *change) bool {
		return c.letter != nil && !c.letter.settled && !slices.Contains(letters, c.letter)
	})
	slices.SortStableFunc(changes, compareChanges)
	due := func(c *change) bool { return c.letter != nil && !c.letter.settled }
	changes = changes[slices.IndexFunc(changes, due):]
	if len(changes) == 1 && changes[0].letter.compacted {
		return nil, "compaction removed the record and whatever followed it, so " + errUnknowable.Error()
	} else if len(changes) == 1 {
		return []*owed{{layers: changes}}, ""
	}
	byKey, spelled := map[string]*owed{}, map[string]string{}
	begin := func(key rowKey, debt *owed) { byKey[key.exact], debts = debt, append(debts, debt) }
	for _, c := range changes {
		for _, key := range []rowKey{c.key, c.former} {
			if first := cmp.Or(spelled[key.loose], key.exact); first != key.exact {
				return nil, "the target may take " + first + " and " + key.exact + " as one key, so " + errUnknowable.Error()
			}
			spelled[key.loose] = key.exact
		}
		debt := byKey[c.key.exact]
		if c.key.exact == "" { // a truncate
			for _, debt := range byKey {
				if last := debt.last(); last != nil && last.table.Name == c.table.Name && (!last.table.Publishes || last.Change.Source.Name() == c.Change.Source.Name()) {
					*debt = owed{}
				}
			}
			continue
		} else if debt == nil {
			debt = &owed{}
			begin(c.key, debt)
		}
		if c.Op == connectors.Move {
			*debt = owed{carries: due(c) && c.Partial}
			if from := byKey[c.former.exact]; from != nil {
				debt.layers, debt.carries, *from = from.layers, debt.carries || from.carries, owed{}
			}
			if due(c) {
				begin(c.former, &owed{erase: &change{Row: connectors.Row{Op: connectors.Delete, Record: c.Record, Index: -1 - c.Index, Cells: c.Before}, table: c.table}})
			}
		}
		debt.add(c, due(c))
	}
	for _, debt := range debts {
		if debt.carries {
			return nil, "its key changed, it leaves out columns, and other changes follow it; rewind instead"
		} else if n := len(debt.layers); n > 0 && debt.layers[n-1].Op == connectors.Move {
			arrived := *debt.layers[n-1]
			arrived.Op, arrived.Before = connectors.Upsert, nil
			debt.layers[n-1] = &arrived
		}
	}
	return debts, ""
}

func (o *owed) last() *change {
	if len(o.layers) > 0 {
		return o.layers[len(o.layers)-1]
	}
	return o.erase
}

// add applies a change as the target would have. One that is not due is in the target already.
func (o *owed) add(c *change, due bool) {
	if last := o.last(); last != nil && c.table.WantsBefore && !c.table.Publishes && c.Op != connectors.Move && last.Op != connectors.Move {
		// A two-way target passes over a change that does not find its row, so it may still be as the letter left it.
		if c, due = new(*c), true; c.Op != connectors.Delete || last.Before != nil {
			c.Before, c.Change = last.Before, last.Change
		}
	}
	if last := o.last(); last != nil {
		if newer := c.compareVersions(last); newer < 0 {
			return
		} else if newer > 0 && !due {
			*o = owed{carries: o.carries} // the target itself would now turn the older row away
		}
	}
	o.carries = o.carries && (c.Partial || c.table.KeepsFirst)
	switch {
	case c.Op == connectors.Delete && due:
		*o = owed{erase: c}
	case c.Op == connectors.Delete:
		*o = owed{}
	case o.last() == nil && !due, c.table.KeepsFirst && len(o.layers) > 0:
	default:
		if o.layers = slices.DeleteFunc(o.layers, c.hides); c.table.Whole(&c.Row) && !c.table.KeepsFirst {
			o.erase = nil
		}
		if due || o.last() != nil {
			o.layers = append(o.layers, c)
		}
	}
}

// layOver makes one row of changes, for a table that is given any column that it lacks if it is open.
func layOver(table *connectors.Table, layers []*change) connectors.Row {
	row := layers[len(layers)-1].Row
	lay := func(cells []connectors.Value, from *connectors.Table, given []connectors.Value) []connectors.Value {
		for column := len(cells); column < len(table.Columns) && !table.Open; column++ {
			cells = append(cells, connectors.Value{Column: uint16(column)})
		}
		for _, cell := range given {
			column := table.Find(from.Columns[cell.Column].Name)
			if column < 0 && table.Open {
				column, table.Columns = len(table.Columns), append(table.Columns, from.Columns[cell.Column])
			}
			if cell.Column = uint16(column); column < 0 || cell.Kind == connectors.Absent {
				continue
			}
			if at := slices.IndexFunc(cells, func(v connectors.Value) bool { return v.Column == cell.Column }); at >= 0 {
				cells[at] = cell
			} else {
				cells = append(cells, cell)
			}
		}
		return cells
	}
	if row.Cells = nil; row.Before != nil {
		row.Before = lay(nil, layers[len(layers)-1].table, row.Before)
	}
	for _, layer := range layers {
		row.Cells, row.Partial = lay(row.Cells, layer.table, layer.Cells), row.Partial && layer.Partial
	}
	row.Verbatim = row.Verbatim && len(layers) == 1
	return row
}

// repayment is letters of one history, with what they come to.
type repayment struct {
	history *keyHistory
	letters []*replaying
	debts   []*owed
	why     *connectors.RowError
}

// writeFolded writes each key once, so that no older value is ever seen.
func (r *replay) writeFolded(ctx context.Context) error {
	waiting := r.waiting()
	slices.SortStableFunc(waiting, func(a, b *replaying) int { return compareChanges(a.changes[0], b.changes[0]) })
	var round []*repayment
	byHistory := map[*keyHistory]*repayment{}
	for _, l := range waiting {
		h := r.histories[l.changes[0].key.loose]
		if byHistory[h] == nil {
			byHistory[h] = &repayment{history: h}
			round = append(round, byHistory[h])
		}
		byHistory[h].letters = append(byHistory[h].letters, l)
	}
	return r.repay(ctx, round)
}

func (r *replay) repay(ctx context.Context, round []*repayment) error {
	for _, p := range round {
		var reason string
		p.debts, reason = p.history.fold(p.letters, r.truncates)
		for _, l := range p.letters {
			l.withheld = reason
		}
	}
	// A former key goes only once its row is stored under the new one.
	for _, erasing := range []bool{false, true} {
		if err := r.writeDebts(ctx, round, erasing); err != nil {
			return err
		}
	}
	var halves [2][]*repayment
	for _, p := range round {
		if half := len(p.letters) / 2; p.why != nil && half > 0 {
			// One letter that the target refuses must not take its key's others with it.
			halves[0] = append(halves[0], &repayment{history: p.history, letters: p.letters[:half]})
			halves[1] = append(halves[1], &repayment{history: p.history, letters: p.letters[half:]})
			continue
		}
		for _, l := range p.letters {
			l.why, l.settled = p.why, p.why == nil && l.withheld == ""
		}
	}
	for i := 0; i < len(halves) && len(halves[i]) > 0; i++ {
		if err := r.repay(ctx, halves[i]); err != nil {
			return err
		}
	}
	return nil
}

// writeDebts sends the debts that begin with a delete, or the others.
func (r *replay) writeDebts(ctx context.Context, round []*repayment, erasing bool) error {
	f := r.newFlush(nil)
	var (
		batches []*outgoing
		payers  []*repayment
		sources = map[*outgoing]*connectors.Table{}
		size    int64
	)
	for _, p := range round {
		for _, debt := range p.debts {
			last := debt.last()
			if p.why != nil || last == nil || erasing != (debt.erase != nil) {
				continue
			}
			if n := len(batches); n == 0 || !sameTable(sources[batches[n-1]], last.table) || size >= int64(r.connector.definition.Rule.Size) {
				table := *last.table
				table.Columns = slices.Clone(table.Columns)
				batches, size = append(batches, &outgoing{Batch: &connectors.Batch{Table: &table}}), 0
				sources[batches[n]] = last.table
			}
			batch := batches[len(batches)-1]
			var rows []connectors.Row
			if erasing {
				rows = append(rows, layOver(batch.Table, []*change{debt.erase}))
			}
			if len(debt.layers) > 0 {
				rows = append(rows, layOver(batch.Table, debt.layers))
				if missing := batch.Table.Missing(&rows[len(rows)-1]); erasing && missing != nil {
					p.why, rows = connectors.Refuse(connectors.MissingValue, "after this delete, the key's later changes have no value for it").In(missing.Name), nil
				}
			}
			for _, row := range rows {
				batch.Rows, batch.owners = append(batch.Rows, row), append(batch.owners, int32(len(payers)))
				payers, size = append(payers, p), size+costOf(row.Record)
			}
		}
	}
	f.outcomes = make([]outcome, len(payers))
	for _, batch := range batches {
		if err := f.send(ctx, batch); err != nil {
			return err
		}
	}
	for i, p := range payers {
		p.why = cmp.Or(p.why, f.outcomes[i].why)
	}
	return nil
}

// sameTable keeps the batches of an open table apart, which bounds their columns.
func sameTable(a, b *connectors.Table) bool {
	return a == b || !a.Open && a.Name == b.Name && len(a.Columns) == len(b.Columns)
}
