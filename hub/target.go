package hub

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/mapping"
	"github.com/sinkhub/sinkhub/hub/definition"
)

// target is an open sink, with what it takes to make rows for it.
type target struct {
	definition *definition.Definition
	sink       connectors.Sink
	decoder    format.Decoder
	mapper     *mapping.Mapper
	routes     *routes
	steps      stepper
	// passes says that the sink takes records as they are. It is known once the target is prepared.
	prepared, passes bool
	// appends says that the sink is no Truncater, and voids that it is a Voider. What stands in for it may be both.
	appends, voids bool
	// order is nil where nothing is committed.
	order  *logOrder
	tables map[string]*described
	// ages has how the rows of each of a live source's shapes are written.
	ages map[*connectors.SourceTable]*age
	// beforeCreate is set while a flush writes.
	beforeCreate func(context.Context, sample) error
	// narrower is the sink, if it is one, and warn tells the user what it says.
	narrower connectors.Narrower
	warn     func(text string)
}

// described is a table as it was read at some time.
type described struct {
	*connectors.Table
	at time.Time
	// life is how long it is trusted. Servers round in silence when a column is narrower than the
	// hub believes, so it is short: a second, or more if reading would otherwise be much of the work.
	life time.Duration
}

func (h *Hub) openTarget(d *definition.Definition) (*target, error) {
	decoder, err := h.decoderFor(d)
	if err != nil {
		return nil, err
	}
	sink, err := d.Sink.Settings.Open(h.env(d))
	if err != nil {
		return nil, err
	}
	if _, edits := sink.(connectors.Editor); !edits && d.Sink.Mapping.Create {
		_ = sink.Close()
		return nil, fmt.Errorf("a %s sink has no table to create; remove create", d.Sink.Type)
	}
	narrower, _ := sink.(connectors.Narrower)
	to := &target{
		narrower: narrower, warn: func(text string) { h.env(d).Logger.Warn(text) },
		definition: d, sink: sink, decoder: decoder, mapper: mapping.New(d.Source.Mapping, d.Sink.Mapping, d.Source.Changes()),
		routes: newRoutes(d), tables: map[string]*described{}, ages: map[*connectors.SourceTable]*age{},
	}
	to.mapper.AwaitsParts = d.Source.Live != nil && !h.env(d).WholeRows
	_, truncates := sink.(connectors.Truncater)
	_, to.voids = sink.(connectors.Voider)
	to.appends, to.mapper.Unwraps, to.mapper.Mixes = !truncates, d.Source.Live != nil, d.Sink.Mixes
	return to.withSteps(), nil
}

func (t *target) close() { _ = t.sink.Close() } // a sink keeps nothing that closing could lose

// routed reports whether the target's name depends on each record.
func (t *target) routed() bool { return mapping.IsTemplate(t.definition.Sink.Target) }

// prepare reaches the target before any record is read, and returns its notes.
func (t *target) prepare(ctx context.Context) (notes []string, err error) {
	sink := &t.definition.Sink
	name := mapping.Example(sink.Target)
	// Some tables, or their columns or key, are known only from the records; but a bad login shows now.
	awaitsRecords := t.routed() || t.creates() && t.definition.Source.NamesTables() && (len(sink.Mapping.Columns) == 0 || len(sink.Key) == 0)
	var table *described
	if awaitsRecords {
		table, err = t.describe(ctx, name)
		clear(t.tables)
	} else {
		table, err = t.refresh(ctx, name, sample{})
	}
	switch {
	case err == nil && !t.routed():
		return table.Notes, nil
	case errors.Is(err, connectors.ErrNoTable) && awaitsRecords:
		t.prepared = true
		return nil, nil
	}
	return nil, err
}

// describe reads a table and changes nothing.
func (t *target) describe(ctx context.Context, name string) (*described, error) {
	began := time.Now()
	table, err := describeSink(ctx, t.sink, name)
	if err != nil {
		return nil, err
	}
	binding, err := t.mapper.Bind(table, nil)
	if err != nil {
		return nil, connectors.TargetFault(misfit{err})
	}
	t.prepared, t.passes = true, binding.PassesRecords()
	share := 20 * time.Since(began) * time.Duration(len(t.tables))
	t.tables[name] = &described{table, began, min(max(time.Second, share), time.Minute)}
	return t.tables[name], nil
}

// misfit says that the definition does not suit a table as it is.
type misfit struct{ error }

func describeSink(ctx context.Context, sink connectors.Sink, name string) (*connectors.Table, error) {
	if describer, ok := sink.(connectors.Describer); ok {
		return describer.Describe(ctx, name)
	}
	return &connectors.Table{Name: name, Open: true, Independent: true, Columns: connectors.OriginColumns()}, nil
}

// sample is a row that a new table is to hold. It is empty before the first record.
type sample struct {
	row    *format.Row
	record *connectors.Record
}

// refresh reads a table, and first makes it if it is missing and the definition says to.
func (t *target) refresh(ctx context.Context, name string, like sample) (*described, error) {
	table, err := t.describe(ctx, name)
	editor, edits := t.sink.(connectors.Editor)
	switch {
	case err == nil:
		return t.keepChanges(ctx, table)
	case !errors.Is(err, connectors.ErrNoTable):
		return nil, err
	case !edits:
		return nil, connectors.TargetFault(err)
	case !t.creates():
		return nil, connectors.TargetFault(fmt.Errorf("%w; make it, or give the sink create: true", err))
	}
	columns, key := t.mapper.ColumnsFor(like.row, like.record)
	if len(columns) == 0 && !t.merges() {
		return nil, connectors.TargetFault(fmt.Errorf("%w, and nothing gives its columns; declare them under the sink's columns", err))
	}
	if columns, err = t.withResults(ctx, columns); err != nil {
		return nil, err
	}
	if t.beforeCreate != nil {
		if err := t.beforeCreate(ctx, like); err != nil {
			return nil, err
		}
	}
	t.warnOfNarrowing(name, columns...)
	if err := editor.CreateTable(ctx, name, columns, key); err != nil {
		return nil, err
	}
	if table, err = t.describe(ctx, name); err != nil {
		return nil, err
	}
	return t.keepChanges(ctx, table)
}

// warnOfNarrowing names each of a source's types that its new column will not wholly hold.
func (t *target) warnOfNarrowing(table string, columns ...connectors.Column) {
	if t.narrower == nil || !t.definition.Source.NamesTables() {
		return
	}
	for _, column := range columns {
		if loss := t.narrower.Narrows(column.Type); loss != "" {
			t.warn(fmt.Sprintf("the column %s of %s cannot hold every %s: %s", connectors.Quote(column.Name), table, column.Type, loss))
		}
	}
}

// keepChanges gives a keyless table of the hub's own the columns that tell an update from an insert.
func (t *target) keepChanges(ctx context.Context, table *described) (_ *described, err error) {
	if !t.definition.Source.Changes() || !table.Owned || table.Open || len(table.Key) > 0 {
		return table, nil
	}
	for _, column := range connectors.ChangeColumns() {
		if err == nil && table.Find(column.Name) < 0 {
			table, err = t.addColumn(ctx, table.Name, column)
		}
	}
	return table, opaque(err)
}

func (t *target) addColumn(ctx context.Context, name string, column connectors.Column) (*described, error) {
	editor, edits := t.sink.(connectors.Editor)
	if !edits {
		return nil, connectors.Refuse(connectors.UnknownField, "a %s sink cannot add columns", t.definition.Sink.Type)
	}
	t.warnOfNarrowing(name, column)
	if err := editor.AddColumn(ctx, name, column); err != nil {
		return nil, err
	}
	table, err := t.describe(ctx, name)
	if err == nil && table.Find(column.Name) < 0 {
		return nil, connectors.Refuse(connectors.UnknownField, "the target does not keep this name as a column's")
	}
	return table, err
}

// opaque makes any error one about the target, so that nothing takes it for a row's.
func opaque(err error) error {
	if _, aboutRow := errors.AsType[*connectors.RowError](err); aboutRow {
		return connectors.TargetFault(errors.New(err.Error()))
	}
	return err
}
