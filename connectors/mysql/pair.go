package mysql

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// pairSession takes no gap locks, on which two writers that each look for a new key and then add it would deadlock.
const pairSession = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"

// lockRows is fewer than lookupRows, since each row that is found is tested against half of the keys.
const lockRows = 100

// Lock implements sqlsink.Locker.
func (t *table) Lock(ctx context.Context, s *sqlsink.Statement, list string, visit func([]sql.RawBytes) error) error {
	var numbers, matches []byte
	for row := range s.Len() {
		start := len(matches)
		matches = t.appendLookup(matches, s, s.Cells(row))
		numbers = fmt.Appendf(numbers, " WHEN %s THEN %d", matches[start:], row)
		if row+1 < s.Len() && (row+1)%lockRows != 0 {
			matches = append(matches, " OR "...)
			continue
		}
		if err := t.Each(ctx, fmt.Sprintf("SELECT CASE%s END, %s FROM %s WHERE %s FOR UPDATE", numbers, list, quote.Table(s.Table.Name), matches), visit); err != nil {
			return err
		}
		numbers, matches = numbers[:0], matches[:0]
	}
	return nil
}
