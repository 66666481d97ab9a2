package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
)

// HasMore implements connectors.Prober.
func (s *Sink) HasMore(ctx context.Context, table string, than int64) (more bool, err error) {
	query := "SELECT 1 FROM " + s.driver.Repeats().Quote.Table(table) + " LIMIT 1"
	if than > 0 {
		query += fmt.Sprint(" OFFSET ", than)
	}
	err = s.driver.Each(ctx, query, func([]sql.RawBytes) error {
		more = true
		return nil
	})
	return more, err
}

// Referrers implements connectors.Referenced.
func (s *Sink) Referrers(ctx context.Context, table string) ([]string, error) {
	return s.driver.Referrers(ctx, table)
}
