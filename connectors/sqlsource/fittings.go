package sqlsource

import (
	"context"

	"github.com/sinkhub/sinkhub/connectors"
)

// FittedDriver is a Driver that can read a table's fittings.
type FittedDriver interface {
	FittingsOf(ctx context.Context, table *Table) (*connectors.Fittings, error)
}

// Fittings implements connectors.Fitted.
func (s *Source) Fittings(ctx context.Context) (map[string][]*connectors.Fittings, error) {
	scans, err := s.Scans(ctx)
	all := map[string][]*connectors.Fittings{}
	for _, scan := range scans {
		if server, reads := scan.server.(FittedDriver); reads && scan.query == "" {
			fittings, err := server.FittingsOf(ctx, scan.table)
			if err != nil {
				return nil, blame("the counters and indexes of "+scan.label, err)
			}
			all[scan.Table.Name()] = append(all[scan.Table.Name()], fittings)
		}
	}
	return all, err
}
