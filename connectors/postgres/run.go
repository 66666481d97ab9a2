package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// statementBytes is where a statement's arrays are split.
const statementBytes = 8 << 20

// table sends a statement's rows as one array for each column. Hologres has a fast plan for that,
// and no limit on parameters or on a query's length applies.
type table struct {
	*server
	types map[string]*columnType
	// overrides says that the table has a column which is GENERATED ALWAYS AS IDENTITY.
	overrides bool
}

func (t *table) Run(ctx context.Context, s *sqlsink.Statement) (matched int64, err error) {
	types := make([]*columnType, len(s.Columns))
	for i, column := range s.Columns {
		name := s.Table.Columns[column].Name
		if types[i] = t.types[name]; types[i] == nil {
			return 0, fmt.Errorf("the column %s is gone", connectors.Quote(name))
		}
	}
	if stored, err := t.tryCopy(ctx, s, types); stored || err != nil {
		return int64(s.Len()), err
	}
	text := t.spell(s, types)
	for len(t.arrays) < len(types) {
		t.arrays = append(t.arrays, nil)
	}
	arrays := t.arrays[:len(types)]
	for row := 0; row < s.Len(); {
		row = fill(arrays, s, types, row)
		if err := t.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context) error {
			tag, err := t.conn.PgConn().ExecParams(ctx, text, arrays, nil, nil, nil).Close()
			matched += tag.RowsAffected()
			return err
		}); err != nil {
			return 0, err
		}
	}
	return matched, nil
}

// fill encodes rows from the first on, and returns the one that it stopped before.
func fill(arrays [][]byte, s *sqlsink.Statement, types []*columnType, first int) (next int) {
	for i := range arrays {
		arrays[i] = append(arrays[i][:0], '{')
	}
	next = first
	for size := 0; next < s.Len() && size < statementBytes; next++ {
		cells := s.Cells(next)
		size = 0
		for i, column := range s.Columns {
			arrays[i] = append(types[i].appendElement(arrays[i], &cells[column]), ',')
			size += len(arrays[i])
		}
	}
	for _, array := range arrays {
		array[len(array)-1] = '}'
	}
	return next
}

// unnest spells the values of the array in a parameter.
func (t *columnType) unnest(parameter int) string {
	values := fmt.Sprintf("unnest($%d::%s[])", parameter, t.sentAs)
	if t.castTo != "" {
		values += "::" + t.castTo
	}
	return values
}

func (t *table) spell(s *sqlsink.Statement, types []*columnType) string {
	name := quote.Table(s.Table.Name) + " AS t"
	if len(s.Columns) == 0 {
		return fmt.Sprintf("INSERT INTO %s SELECT FROM generate_series(1, %d)", name, s.Len())
	}
	rows := "SELECT " + s.List(quote, s.Columns, ", ", func(column int, _ string) string {
		i := slices.Index(s.Columns, column)
		return types[i].unnest(i + 1)
	})
	if s.Verb <= sqlsink.Upsert {
		names := " (" + s.Names(quote, s.Columns) + ") "
		if t.overrides {
			names += "OVERRIDING SYSTEM VALUE "
		}
		return "INSERT INTO " + name + names + rows + s.OnConflict()
	}
	// Values go by number, since a change of key sends a column twice.
	sent := func(column int, _ string) string { return fmt.Sprint("c", column) }
	rows = "(" + rows + ") AS u (" + s.List(quote, s.Columns, ", ", sent) + ") "
	match := s.List(quote, s.Key, " AND ", func(column int, name string) string { return "t." + name + " = u." + sent(column, name) })
	if s.Version >= 0 {
		match += fmt.Sprintf(" AND (t.%s > u.%s) IS NOT TRUE", s.Names(quote, []int{s.Version}), sent(s.Version, ""))
	}
	switch s.Verb {
	case sqlsink.Update:
		set := s.List(quote, s.Set, ", ", func(column int, name string) string { return name + " = u." + sent(column, name) })
		return "UPDATE " + name + " SET " + set + " FROM " + rows + "WHERE " + match
	case sqlsink.Delete:
		return "DELETE FROM " + name + " USING " + rows + "WHERE " + match
	default:
		return "SELECT 1 FROM " + name + " WHERE EXISTS (SELECT 1 FROM " + rows + "WHERE " + match + ")"
	}
}
