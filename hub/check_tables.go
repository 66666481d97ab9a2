package hub

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// surveySource lists a source's splits and tables, without cutting the tables if it need not.
func surveySource(ctx context.Context, source connectors.Source, report *Report) (splits []connectors.Split, tables []*connectors.SourceTable, err error) {
	if scanner, scans := source.(connectors.Scanner); scans {
		if tables, err = scanner.Tables(ctx); err != nil {
			return nil, nil, err
		}
	}
	surveyor, surveys := source.(connectors.Surveyor)
	if !surveys {
		splits, err = source.Splits(ctx)
		return splits, tables, err
	}
	splits, notes, err := surveyor.Survey(ctx)
	for _, split := range splits {
		size, key := "size unknown", "no key"
		if split.Rows > 0 || split.Size > 0 {
			size = fmt.Sprintf("about %d rows in %.1f MB", split.Rows, float64(split.Size)/float64(connectors.MB))
		}
		if len(split.Table.Key) > 0 {
			key = "keyed by " + strings.Join(split.Table.Key, ", ")
		}
		report.note("source: %s: %d columns, %s, %s", split.Name, len(split.Table.Columns), key, size)
	}
	for _, note := range notes {
		report.warn("source: %s", note)
	}
	return splits, tables, err
}

// rehearseTables fits each source table to its target as a run would, rows or none. It returns those that
// do not fit, and those whose targets the sink's script may yet make or alter.
func rehearseTables(ctx context.Context, to *target, tables []*connectors.SourceTable, report *Report) (unjudged map[string]bool) {
	unjudged = map[string]bool{}
	if err := to.definition.Source.Mapping.Unmatched(tables); err != nil && len(tables) > 0 {
		report.fail("source", err)
	}
	for _, source := range tables {
		routed, err := to.routes.take(ctx, source)
		if err == nil && !routed.included {
			continue
		} else if err == nil && shapes(to.sink.(*rehearsal).Sink, routed.name) {
			report.note("sink: %s is left to pre_sql, which makes or alters it", routed.name)
			unjudged[source.Name()] = true
			continue
		}
		if err == nil && len(source.Columns) > 0 {
			err = rehearseTable(ctx, to, routed.name, source)
		}
		if err != nil {
			report.fail("table "+source.Name(), err)
			unjudged[source.Name()] = true
		}
	}
	return unjudged
}

func rehearseTable(ctx context.Context, to *target, name string, source *connectors.SourceTable) error {
	if err := to.mapper.Vet(source); err != nil {
		return err
	}
	table, err := to.refresh(ctx, name, sampleOf(source))
	if err != nil {
		return err
	}
	binding, err := to.mapper.Bind(table.Table, source)
	if err != nil {
		return err
	}
	return binding.Fits(source)
}

// awaitsScript reports whether the target is missing only because the sink's script has not run.
func awaitsScript(to *target, err error) bool {
	return errors.Is(err, connectors.ErrNoTable) && shapes(to.sink.(*rehearsal).Sink, to.definition.Sink.Target)
}
