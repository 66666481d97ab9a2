package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
)

// rehearsal stands in for a sink. It reads the real tables, and only notes what would be done to them.
type rehearsal struct {
	connectors.Sink
	definition *definition.Definition
	created    map[string]*connectors.Table
	added      map[string][]connectors.Column
	// steps are the changes of schema, and rows the rows as they would be stored.
	steps, rows []string
	// caveats are about the tables that would be created.
	caveats []string
	cells   []PreviewRow
}

func (r *rehearsal) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	table, err := describeSink(ctx, r.Sink, name)
	if planned := r.created[name]; errors.Is(err, connectors.ErrNoTable) && planned != nil {
		table, err = new(*planned), nil
	}
	if err == nil {
		table.Columns = slices.Concat(table.Columns, r.added[name])
	}
	return table, err
}

func (r *rehearsal) CreateTable(ctx context.Context, name string, columns []connectors.Column, key []string) (err error) {
	if merger, merges := r.Sink.(connectors.Merger); merges {
		if r.created[name], err = merger.PlanTable(ctx, name, columns, key); err == nil {
			r.steps = append(r.steps, name+" will be created, as a view of a Log and a Base")
		}
		return err
	}
	step := name + " will be created"
	if planner, plans := r.Sink.(connectors.Planner); plans {
		plan, err := planner.PlanCreate(ctx, name, columns, key)
		if err != nil {
			return err
		}
		columns, step = plan.Columns, step+": "+strings.NewReplacer("(\n  ", "(", "\n)", ")", "\n  ", " ", "\n", " ").Replace(plan.Statement)
		for _, note := range plan.Notes {
			r.caveats = append(r.caveats, name+": "+note)
		}
	}
	table := &connectors.Table{Name: name, Columns: columns, Owned: true}
	if len(r.definition.Sink.Key) > 0 {
		key = r.definition.Sink.Key
	}
	for _, part := range key {
		if table.Find(part) < 0 {
			return fmt.Errorf("the key names %q, which is not among the columns", part)
		}
		table.Key = append(table.Key, table.Find(part))
	}
	r.created[name], r.steps = table, append(r.steps, step)
	return nil
}

func (r *rehearsal) AddColumn(_ context.Context, name string, column connectors.Column) error {
	r.added[name] = append(r.added[name], column)
	r.steps = append(r.steps, fmt.Sprintf("%s will get the column %s %s", name, connectors.Quote(column.Name), column.Type))
	return nil
}

func (r *rehearsal) Truncate(_ context.Context, table *connectors.Table, _ *connectors.Lease) error {
	r.steps = append(r.steps, table.Name+" will be emptied")
	return nil
}

func (r *rehearsal) Void(ctx context.Context, marker *connectors.Batch) error {
	return r.Truncate(ctx, marker.Table, nil)
}

func (r *rehearsal) Write(_ context.Context, batch *connectors.Batch) error {
	for i := range batch.Rows {
		row := &batch.Rows[i]
		text := string(batch.Table.AppendJSON(nil, row))
		if row.Verbatim {
			text = connectors.Quote(string(row.Record.Value))
		} else if row.Op == connectors.Delete {
			text = "delete " + text
		}
		if r.cells = append(r.cells, previewRow(batch.Table, row, r.definition.Secrets)); len(r.cells) > previewRows {
			r.cells = r.cells[1:]
		}
		r.rows = append(r.rows, strings.TrimSpace(batch.Table.Name+" "+text))
	}
	return nil
}

// preview takes records through the conversion that delivery uses.
func preview(ctx context.Context, to *target, records []connectors.Record, report *Report) {
	const shown = 5
	sink := to.sink.(*rehearsal)
	unlimited := *to.definition
	unlimited.MaxDeadInARow = 0
	to.steps.sparing = true
	f := newFlush(&connector{definition: &unlimited, progress: &progress{}}, to, records)
	err := f.write(ctx)
	for _, step := range sink.steps {
		report.note("sink: %s", step)
	}
	for _, caveat := range sink.caveats {
		report.warn("sink: %s", caveat)
	}
	for _, row := range sink.rows[max(len(sink.rows)-shown, 0):] {
		report.note("row: %s", clip(row))
	}
	report.Rows = append(report.Rows, sink.cells...)
	fates := map[fate]int{}
	for _, o := range f.outcomes {
		if o.index < 0 && o.fate == stored {
			continue // the delete of a former key is part of its row
		}
		if o.fate == refused {
			report.refuse(&records[o.record], o.index, o.why)
		}
		if fates[o.fate]++; o.fate == refused && fates[refused] <= shown {
			report.warn("refused: %s: %v", placeOf(&records[o.record]), o.why)
		}
	}
	if err != nil {
		report.fail("preview", err)
	} else if len(records) > 0 {
		report.note("preview of %d records: %d rows would be stored, %d filtered and %d refused", len(records), fates[stored], fates[filtered], fates[refused])
	}
}
