package hub

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// prepare checks every log before it begins any, and brings the book in line with the definition.
func (s *scribe) prepare(logs []connectors.Log) error {
	// A blocked capture tries again and again, and must not keep the source busy with that.
	if err := connectors.Sleep(s.ctx, time.Until(s.live.nextCheck)); err != nil {
		return err
	}
	began := time.Now()
	var faults []string
	for _, log := range logs {
		findings, err := log.Check(s.ctx)
		if err != nil {
			return err
		}
		for _, finding := range findings {
			if finding.Fault {
				faults = append(faults, findingText(log, finding))
			}
		}
	}
	const shown = 5
	if len(faults) > shown {
		faults = append(faults[:shown], fmt.Sprintf("and %d more, which `sinkhub check` lists", len(faults)-shown))
	}
	if len(faults) > 0 {
		s.live.nextCheck = time.Now().Add(min(10*time.Since(began), 30*time.Second))
		return hopeless(errors.New(strings.Join(faults, "\n")))
	}
	id, request, err := s.live.store.nextRequest()
	if err != nil {
		return err
	}
	lists, err := s.listTables(logs)
	if err != nil {
		return err
	}
	first, restarts := len(s.Logs) == 0, id != "" && id != s.Answered && len(request.Tables) == 0
	for name := range maps.Clone(s.Logs) {
		if !slices.ContainsFunc(logs, func(log connectors.Log) bool { return log.Name() == name }) {
			s.logger.Warn("the definition no longer has a server of this name; its rows stay at the target, under their shard key", "log", name)
			s.add(&captured.Entry{Op: captured.Begin, Log: name})
		}
	}
	for i, log := range logs {
		tables := lists[i]
		switch _, begun := s.Logs[log.Name()]; {
		case s.Lost[log.Name()] != "" && restarts:
			err = s.begin(log, tables, request.Due)
		case begun:
			err = s.reselect(log, tables)
		case first && !s.definition.Source.Live.CopiesFirst:
			err = s.begin(log, tables, 0)
		default:
			err = s.begin(log, tables, captured.Over)
		}
		if err != nil {
			return err
		}
	}
	s.rechoose()
	if _, err := s.orderDue(); err != nil {
		return err
	}
	_, err = s.flush(&page{}, true)
	return err
}

func findingText(log connectors.Log, finding connectors.Finding) string {
	text := strings.TrimSpace(log.Name() + " " + finding.Text)
	if finding.Fix != "" {
		text = strings.TrimSuffix(text, ".") + ". Fix: " + finding.Fix
	}
	return text
}

// begin starts a log at its present end. The tables were listed before, so the log gives any that came later.
func (s *scribe) begin(log connectors.Log, tables []connectors.LoggedTable, due captured.Due) error {
	if err := s.lock.Confirm(s.ctx); err != nil {
		return err
	}
	if err := s.live.store.noteKept(s.ctx, false, log); err != nil {
		return err
	}
	from, err := log.Begin(s.ctx)
	if err != nil {
		return err
	}
	entry := &captured.Entry{Op: captured.Begin, Log: log.Name(), Place: captured.Place{From: from}}
	for _, table := range tables {
		entry.Tables = append(entry.Tables, captured.Table{Name: table.Name(), Shape: s.keep(table.SourceTable), Followed: table.Followed, Due: due})
	}
	s.add(entry)
	for _, table := range entry.Tables {
		if due == 0 && table.Followed {
			s.add(&captured.Entry{Op: format.Create, Log: log.Name(), Table: table.Name, Shape: table.Shape})
		}
	}
	s.logger.Info("following the change log", "log", log.Name(), "tables", len(tables))
	return nil
}

// reselect forgets the tables that are no longer selected, and notes the new ones that no log will tell of.
func (s *scribe) reselect(log connectors.Log, selected []connectors.LoggedTable) error {
	entry := &captured.Entry{Op: captured.Note, Log: log.Name()}
	for _, table := range selected {
		if !table.Followed {
			s.unfollowed(log.Name(), table.SourceTable, s.keep)
		}
	}
	for at, table := range s.tables {
		if at.log == log.Name() && !log.Selects(s.shapes[table.Shape]) {
			entry.Tables, s.deselected[at.name] = append(entry.Tables, captured.Table{Name: at.name}), true
		}
	}
	if len(entry.Tables) == 0 {
		return nil
	}
	s.add(entry)
	return subscription.Save(s.ctx, s.live.store.state, map[string]map[string]bool{s.live.store.deselectedKey(): s.deselected})
}

// unfollowed notes that a table is only copied, and has it copied if it is new.
func (s *scribe) unfollowed(log string, source *connectors.SourceTable, keep func(*connectors.SourceTable) string) {
	table, known := s.tables[logTable{log, source.Name()}]
	switch {
	case table.Followed:
		table.Followed = false
	case !known && s.definition.Source.Live.CopiesFirst:
		table = captured.Table{Name: source.Name(), Shape: keep(source), Due: captured.Over}
	default:
		return
	}
	s.add(&captured.Entry{Op: captured.Note, Log: log, Tables: []captured.Table{table}})
}
