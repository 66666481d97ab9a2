package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// wholeTable bounds a statement that reads every row.
const wholeTable = 24 * time.Hour

func (s *server) Each(ctx context.Context, query string, row func([]sql.RawBytes) error) error {
	return s.each(ctx, wholeTable, query, nil, row)
}

func (s *server) each(ctx context.Context, limit time.Duration, query string, params [][]byte, row func([]sql.RawBytes) error) error {
	var stopped error
	err := s.use(ctx, limit, func(ctx context.Context) error {
		result := s.conn.PgConn().ExecParams(ctx, query, params, nil, nil, nil)
		var cells []sql.RawBytes
		for stopped == nil && result.NextRow() {
			cells = cells[:0]
			for _, cell := range result.Values() {
				cells = append(cells, cell)
			}
			stopped = row(cells)
		}
		if stopped != nil {
			return s.Close() // or the rest of the result would have to be read
		}
		_, err := result.Close()
		return err
	})
	return cmp.Or(stopped, err)
}

func (s *server) Repeats() sqlsink.Repeats {
	return sqlsink.Repeats{Quote: quote, Exact: func(name string) string { return name + `::text COLLATE "C"` }}
}

func (s *server) RemoveRepeats(ctx context.Context, r *sqlsink.Repeats) (removed int64, err error) {
	name := quote.Table(r.Name)
	err = s.Transact(ctx, func() error {
		// Two removals at once could each keep the copy that the other deletes. This lock lets inserts by.
		if err := s.exec(ctx, "LOCK TABLE "+name+" IN SHARE UPDATE EXCLUSIVE MODE"); err != nil {
			return err
		}
		return s.use(ctx, wholeTable, func(ctx context.Context) error {
			tag, err := s.conn.Exec(ctx, "DELETE FROM "+name+" WHERE (tableoid, ctid) IN (SELECT _table, _place FROM "+
				r.Numbered("t.tableoid AS _table, t.ctid AS _place")+" WHERE _copy > 1)")
			removed = tag.RowsAffected()
			return err
		})
	})
	return removed, err
}
