package topic

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
)

// layouts puts rows' cells in the order of their source's columns.
type layouts struct {
	zone  *time.Location
	known emit.Memo[*connectors.SourceTable, *layout]
	// Storage that each row reuses.
	before, after, other []connectors.Value
	extra                []connectors.Column
}

// layout is a table with its source's columns, and after them the last row's other fields.
type layout struct {
	table  *emit.Table
	byName map[string]int
	// inferred has the type that holds every value so far of each such field, so that a null does not change it.
	inferred map[string]connectors.Type
}

func (ls *layouts) of(source *connectors.SourceTable) *layout {
	l, _ := ls.known.Get(source, func() (*layout, error) {
		l := &layout{inferred: map[string]connectors.Type{}}
		l.arrange(source, nil, ls.zone)
		return l, nil
	})
	return l
}

func (l *layout) arrange(source *connectors.SourceTable, extra []connectors.Column, zone *time.Location) {
	l.table, l.byName = emit.NewTable(source, slices.Concat(source.Columns, extra), zone), map[string]int{}
	for i := range l.table.Columns {
		l.byName[l.table.Columns[i].Name] = i
	}
}

// find tries a cell's own place first, which is right for every whole row.
func (l *layout) find(place int, name string) int {
	if place < len(l.table.Columns) && l.table.Columns[place].Name == name {
		return place
	} else if column, known := l.byName[name]; known {
		return column
	}
	return -1
}

// lay gives an event the table and the images of one of a batch's rows.
func (ls *layouts) lay(e *emit.Event, batch *connectors.Batch, at int) {
	row := &batch.Rows[at]
	l := ls.of(row.Change.Source)
	ls.infer(l, batch.Table, row)
	image := func(to, cells []connectors.Value) []connectors.Value {
		to = append(to[:0], make([]connectors.Value, len(l.table.Columns))...)
		for i, cell := range cells {
			if column := l.find(i, batch.Table.Columns[cell.Column].Name); column >= 0 {
				to[column] = cell
			}
		}
		return to
	}
	if e.Table = l.table; e.Kind != connectors.RowInserted {
		ls.before = image(ls.before, row.Before)
		e.Before = ls.before
	}
	if e.Kind != connectors.RowDeleted {
		ls.after = image(ls.after, row.Cells)
		e.After = ls.after
	}
	for _, other := range [...]int{at - 1, at + 1} {
		if other >= 0 && other < len(batch.Rows) && batch.Rows[other].Record == row.Record && batch.Rows[other].Index == -1-row.Index {
			ls.other = image(ls.other, batch.Rows[other].Cells)
			e.OtherKey = ls.other
		}
	}
}

// infer makes the layout hold the fields that the source gives no type for.
func (ls *layouts) infer(l *layout, from *connectors.Table, row *connectors.Row) {
	source := l.table.Source
	ls.extra = ls.extra[:0]
	for _, cells := range [...][]connectors.Value{row.Cells, row.Before} {
		for i, cell := range cells {
			name := from.Columns[cell.Column].Name
			if column := l.find(i, name); column >= 0 && column < len(source.Columns) {
				continue
			} else if !slices.ContainsFunc(ls.extra, func(c connectors.Column) bool { return c.Name == name }) {
				ls.extra = append(ls.extra, connectors.Column{Name: name})
			}
			if was, wider := l.inferred[name], widen(l.inferred[name], cell); wider != was {
				if len(l.inferred) > 4*connectors.MaxFields {
					clear(l.inferred)
				}
				l.inferred[strings.Clone(name)] = wider
			}
		}
	}
	for i := range ls.extra {
		ls.extra[i].Type = cmp.Or(l.inferred[ls.extra[i].Name], connectors.Type{Kind: connectors.Text})
	}
	if !slices.EqualFunc(ls.extra, l.table.Columns[len(source.Columns):], func(a connectors.Column, b emit.Column) bool { return a.Name == b.Name && a.Type == b.Type }) {
		l.arrange(source, ls.extra, ls.zone)
	}
}

// widen gives a type that holds a value beside those of another.
func widen(t connectors.Type, v connectors.Value) connectors.Type {
	isNumber := func(kind connectors.Kind) bool { return kind >= connectors.Int && kind <= connectors.Float }
	switch own := connectors.TypeFor(v); {
	case v.Kind <= connectors.Null || own == t:
		return t
	case t.Kind == connectors.Absent:
		return own
	case isNumber(t.Kind) && isNumber(own.Kind):
		return connectors.Type{Kind: connectors.Decimal}
	}
	return connectors.Type{Kind: connectors.JSON}
}
