package baselog

import (
	"context"
	"fmt"

	"github.com/sinkhub/sinkhub/connectors"
)

// voidPrefix starts the name of a partition of Base whose one row holds a truncate's sequence. It sorts
// after every merge's. Such partitions only ever gain, so neither a merge nor a late writer can undo one.
const voidPrefix = "truncated_"

// Void implements connectors.Voider. The view follows at once, and the next merge drops the rows.
func (s *Sink) Void(ctx context.Context, marker *connectors.Batch) error {
	l, err := s.read(ctx, marker.Table.Name)
	if err != nil {
		return err
	}
	base, err := s.describeOwn(ctx, l.base)
	if err != nil {
		return gone(l.base, err)
	} else if err := marker.Lease.Confirm(ctx); err != nil {
		return err
	}
	sequence := marker.Rows[0].Cell(marker.Table.Find(connectors.SequenceColumn)).Text
	return s.exec(ctx, fold{s.engine, l}.fill(base, baseID(voidPrefix+sequence), map[string]string{deleteColumn: "'" + sequence + "'"}, "(SELECT 1 AS n) one"))
}

// counts is the condition that a sequence is past the last truncate.
func (f fold) counts(sequence string) string {
	return fmt.Sprintf("%s > (SELECT COALESCE(MAX(t.%s), '') FROM %s t WHERE t.%s >= '%s')",
		sequence, f.Quote(deleteColumn), f.QuoteTable(f.base.Name), f.Quote(mergedColumn), voidPrefix)
}
