package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// Announce implements sqlsink.Announcer.
func (m marked) Announce(ctx context.Context) error {
	return m.exec(ctx, "SELECT pg_logical_emit_message(true, '"+connectors.WriterMark+"', '')")
}

// Lock implements sqlsink.Locker.
func (t *table) Lock(ctx context.Context, s *sqlsink.Statement, list string, visit func([]sql.RawBytes) error) error {
	types := make([]*columnType, len(s.Key))
	var values, match []string
	for i, column := range s.Key {
		name := s.Table.Columns[column].Name
		types[i] = t.types[name]
		// The list names its columns bare, so these must differ from them.
		values = append(values, fmt.Sprintf("%s AS _sinkhub_%d", types[i].unnest(i+1), i))
		match = append(match, fmt.Sprintf("t.%s = u._sinkhub_%d", quote.Name(name), i))
	}
	arrays := make([][]byte, len(types))
	for row := 0; row < s.Len(); {
		first := row
		row = fill(arrays, s, types, row)
		query := fmt.Sprintf("SELECT u._sinkhub_row, %s FROM (SELECT generate_series(%d, %d) AS _sinkhub_row, %s) AS u JOIN %s AS t ON %s FOR NO KEY UPDATE OF t",
			list, first, row-1, strings.Join(values, ", "), quote.Table(s.Table.Name), strings.Join(match, " AND "))
		if err := t.each(ctx, sqlsink.StatementTimeout, query, arrays, visit); err != nil {
			return err
		}
	}
	return nil
}
