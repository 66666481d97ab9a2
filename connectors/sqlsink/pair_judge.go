package sqlsink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// The bytes of a row that a message shows, and that the marks table keeps.
const longestShown, longestNote = 500, 16 << 10

// What becomes of a change that does not find the row it expects.
const (
	ignored     = "ignored"
	overwritten = "overwritten"
	// overtaken is a change that a copy may have brought already, and kept a copied row that was stored with other values.
	overtaken = "overtaken"
	kept      = "kept"
)

// verdict is how a change stands to the target's rows. It is taken as two: it leaves one key and arrives at
// one, which are the same unless it is a Move. So both sides of a pair decide each key alike.
type verdict struct {
	// from and to are the rows at those keys, or nil.
	from, to []connectors.Value
	// leaves and arrives say that those halves are still to be done, and meet nothing in their way.
	leaves, arrives bool
	// problem is empty unless some half does. theirs is the row that it meets, if any.
	problem string
	theirs  []connectors.Value
	clashes [][]connectors.Value
	// doubtful says that another spelling of the key could have misled the verdict.
	doubtful bool
}

// conflict is a change that did not find the row it expected.
type conflict struct {
	row              *connectors.Row
	place            int64
	problem, outcome string
	theirs           [][]connectors.Value
}

// judges reports whether there is anything to compare a row with. A repair's rows are written as they are.
func (x *exchange) judges(row *connectors.Row) bool { return row.Change != nil && len(x.Key) > 0 }

// holds reports whether a stored row has all the values that are given.
func (x *exchange) holds(stored, given []connectors.Value) bool {
	if stored == nil {
		return false
	}
	for i, selection := range x.selections() {
		if given == nil || given[i].Kind == connectors.Absent || stored[i].Kind == connectors.Absent || selection.Unjudged {
			continue
		}
		want, got, as := given[i], stored[i], x.Columns[i].Type
		if !as.Holds(want, got) && (selection.Spell == nil || min(want.Kind, got.Kind) == connectors.Null || !as.Holds(selection.Spell(want), selection.Spell(got))) {
			return false
		}
	}
	return true
}

func (x *exchange) judge(row *connectors.Row) (v verdict) {
	if !x.judges(row) {
		return verdict{arrives: true}
	}
	v.to = x.stored[x.keyOf(row.Cells)]
	switch {
	case row.Op == connectors.Move:
		x.judgeMove(row, &v)
	case row.Op == connectors.Delete:
		v.from, v.to = v.to, nil
		if v.leaves = x.holds(v.from, row.Before); !v.leaves && v.from != nil {
			v.problem, v.theirs = "a delete found other values than the source had", v.from
		}
		v.doubtful = v.from == nil
	case row.Before == nil:
		if v.arrives = v.to == nil; !v.arrives && !x.holds(v.to, row.Cells) {
			v.problem, v.theirs = "an insert found its key with other values", v.to
		}
	case v.to == nil:
		v.problem = "an update found no row"
	default:
		if v.arrives = x.holds(v.to, row.Before); !v.arrives && !x.holds(v.to, row.Cells) {
			v.problem, v.theirs = "an update found other values than the source had", v.to
		}
	}
	v.doubtful = v.doubtful || v.problem != ""
	return v
}

func (x *exchange) judgeMove(row *connectors.Row, v *verdict) {
	v.from = x.stored[x.keyOf(row.Before)]
	if v.from != nil && v.to != nil && x.keyOf(v.from) == x.keyOf(v.to) {
		v.to = nil // the server takes both keys for one
	}
	v.leaves, v.arrives = x.holds(v.from, row.Before), v.to == nil
	switch {
	case v.from != nil && !v.leaves:
		v.problem, v.theirs = "a change of key found other values than the source had", v.from
		v.arrives = v.arrives && (!x.LooseKey || !strings.EqualFold(x.keyOf(row.Before), x.keyOf(row.Cells)))
	case v.to != nil && !x.holds(v.to, row.Cells):
		v.problem, v.theirs = "a change of key found its new key with other values", v.to
	case v.from == nil && v.to == nil:
		v.problem = "a change of key found no row"
	}
}

// resolve turns a verdict into steps, or into a standoff.
func (x *exchange) resolve(at int, v *verdict) error {
	row := &x.batch.Rows[at]
	if v.problem == "" && len(v.clashes) == 0 {
		return x.plan(row, v)
	}
	c := conflict{row: row, place: placeOf(row), problem: cmp.Or(v.problem, "a row with another key has the same value in a unique index"), theirs: v.clashes}
	if v.theirs != nil {
		c.theirs = append([][]connectors.Value{v.theirs}, v.clashes...)
	}
	switch policy := cmp.Or(x.decision, x.pair.env.Conflicts); {
	case row.Change.Overlaps && x.inOrder():
		c.outcome = overtaken
	case row.Change.Copied && policy != connectors.Overwrite:
		// A copy that resumes meets its own older rows, which the changes then bring up to date.
		c.outcome = kept
	case policy == connectors.Ignore:
		c.outcome = ignored
	case policy == connectors.Overwrite:
		c.outcome, v.leaves, v.arrives = overwritten, v.from != nil, row.Op != connectors.Delete
		for _, other := range v.clashes {
			x.steps = append(x.steps, step{Row: connectors.Row{Op: connectors.Delete, Cells: typed(x.batch.Table, other)}})
		}
	case !x.inOrder():
		return connectors.Refuse(connectors.Conflict, "%s", c.describe(x.batch.Table, longestShown))
	default:
		x.standoff = &connectors.Standoff{Row: at, Text: fmt.Sprintf("conflict in %s. To take the source's row, run at the target: "+
			"UPDATE %s SET outcome = 'overwrite' WHERE outcome = 'stop' AND target = '%s'; to keep the target's, set it to 'ignore'. "+
			"If the other direction has stopped at this row too, decide the opposite there; if not, you may also edit the target's row to be the source's. "+
			"To decide every conflict one way, set two_way: {conflicts: overwrite} in one definition and ignore in the other",
			c.describe(x.batch.Table, longestShown), x.marks.table.Name, strings.ReplaceAll(x.marks.about, "'", "''"))}
		return nil
	}
	v.arrives = v.arrives && (len(v.clashes) == 0 || c.outcome == overwritten)
	x.conflicts = append(x.conflicts, c)
	return x.plan(row, v)
}

// plan adds the steps for the halves that are to be done, and notes their effect.
func (x *exchange) plan(row *connectors.Row, v *verdict) error {
	if !x.judges(row) {
		x.steps = append(x.steps, step{Row: *row})
		return nil
	}
	next, former := step{Row: *row}, row.Cells
	if row.Op == connectors.Move {
		former = row.Before
	}
	switch {
	case v.leaves && !v.arrives:
		next.Row = connectors.Row{Op: connectors.Delete, Cells: former}
	case !v.arrives:
		return nil
	case !v.leaves:
		if next.Op, next.fresh = connectors.Upsert, v.to == nil; next.fresh && row.Partial {
			return connectors.Refuse(connectors.MissingValue, "no row has this key, and the change leaves out some of its values")
		}
	}
	if x.steps = append(x.steps, next); v.leaves {
		x.stored[x.keyOf(former)] = nil
	}
	if v.arrives {
		// A column that the row leaves out is not compared until it has been read again.
		x.stored[x.keyOf(row.Cells)] = row.Cells
	}
	return nil
}

// typed gives a stored row's values the kinds of their columns.
func typed(table *connectors.Table, stored []connectors.Value) []connectors.Value {
	cells := slices.Clone(stored)
	for i := range cells {
		cells[i] = table.Columns[i].Type.ReadAs(cells[i])
		cells[i].Column = uint16(i)
	}
	return cells
}

// describe names the table, the key and both sides' rows, each cut to a length.
func (c *conflict) describe(table *connectors.Table, longest int) string {
	spell := func(cells []connectors.Value) string {
		return clip(string(table.AppendJSON(nil, &connectors.Row{Cells: cells})), longest)
	}
	var key []connectors.Value
	for _, column := range table.Key {
		key = append(key, c.row.Cells[column])
	}
	source := "added " + spell(c.row.Cells)
	if c.row.Op == connectors.Delete {
		source = "deleted " + spell(c.row.Before)
	} else if c.row.Before != nil {
		source = "changed " + spell(c.row.Before) + " to " + spell(c.row.Cells)
	}
	var theirs []string
	for _, stored := range c.theirs {
		theirs = append(theirs, spell(typed(table, stored)))
	}
	return fmt.Sprintf("%s at %s: %s. The source %s, and the target has %s", table.Name, spell(key), c.problem, source, cmp.Or(strings.Join(theirs, " and "), "no such row"))
}

func clip(text string, longest int) string {
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
