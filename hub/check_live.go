package hub

import (
	"context"
	"errors"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
)

// checkLogs tests what following needs, and says how each table will be treated.
func (h *Hub) checkLogs(ctx context.Context, d *definition.Definition, report *Report) error {
	if h.cluster != nil {
		_ = h.cluster.State().Sync(ctx, 0) // a user's own login may not read it
		if err := h.mayCapture(ctx, d); errors.Is(err, ErrForbidden) {
			report.fail("log", err)
		}
	}
	logs, closeLogs, err := h.openLogs(d)
	if err != nil {
		return err
	}
	defer closeLogs()
	for _, log := range logs {
		part := strings.TrimSpace("log " + log.Name())
		findings, err := log.Check(ctx)
		if err != nil {
			return err
		}
		faulty := false
		for _, finding := range findings {
			level := Warning
			if finding.Fault {
				level, faulty = Failed, true
			}
			report.Findings = append(report.Findings, Finding{level, d.Secrets.Redact(part + ": " + finding.Text), d.Secrets.Redact(finding.Fix)})
		}
		tables, err := log.Tables(ctx)
		if err != nil {
			return err
		}
		followed := 0
		for _, table := range tables {
			switch {
			case table.Followed:
				followed++
			case d.Source.Live.CopiesFirst:
				report.warn("%s: %s is copied and not followed; `sinkhub cutover` and `sinkhub recopy` copy it again", part, table.Name())
			default:
				report.warn("%s: %s is not followed, and read: changes does not copy it", part, table.Name())
			}
		}
		if !faulty {
			report.note("%s: it can be read; tables to follow: %d", part, followed)
		}
	}
	return nil
}

// checkVacant names the targets that have rows before their tables' first copy.
func (h *Hub) checkVacant(ctx context.Context, to *target, tables []*connectors.SourceTable, report *Report) error {
	d := to.definition
	prober, probes := to.sink.(*rehearsal).Sink.(connectors.Successor)
	if !probes || !d.Source.Live.CopiesFirst {
		return nil
	}
	copied, seen, unless := map[string]bool{}, map[string]bool{}, ", unless this connector has made it already"
	if h.cluster != nil {
		known, _ := h.captureStore(d.Name).tables() // what cannot be read costs only a warning
		for at := range known {
			copied[at.name] = true
		}
		unless = ""
	}
	for _, table := range tables {
		planned, err := to.routes.plan(table)
		if err != nil || !planned.included || copied[table.Name()] || seen[planned.name] {
			continue
		}
		seen[planned.name] = true
		if has, err := prober.HasRows(ctx, planned.name); err != nil && !errors.Is(err, connectors.ErrNoTable) {
			return err
		} else if has {
			report.warn("sink: %s has rows before the first copy%s. The copy of %s overwrites those with the same key and leaves the rest; "+
				"empty it, or send the table elsewhere", planned.name, unless, table.Name())
		}
	}
	return nil
}
