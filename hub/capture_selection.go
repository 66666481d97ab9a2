package hub

import (
	"errors"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// choiceOf is what today's definition delivers of a table.
func (s *scribe) choiceOf(table *connectors.SourceTable) captured.Choice {
	to, _ := s.routes.plan(table) // the copy reports a name that does not fit
	rows, columns := s.mapper.Chooses(table)
	choice := captured.Choice{Columns: subscription.Digest(columns, to.name, to.shardColumn)}
	if rows != "" {
		choice.Rows = subscription.Digest(rows)
	}
	if to.shard != "" {
		choice.Shard = subscription.Digest(to.shard)
	}
	return choice
}

// listTables lists each log's tables, once per_table is known to suit them. A table whose choice is as it
// was is not vetted again, since it may have lost a column that the definition drops.
func (s *scribe) listTables(logs []connectors.Log) (lists [][]connectors.LoggedTable, unfit error) {
	var all []*connectors.SourceTable
	for _, log := range logs {
		tables, err := log.Tables(s.ctx)
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			if all = append(all, table.SourceTable); s.tables[logTable{log.Name(), table.Name()}].Choice != s.choiceOf(table.SourceTable) {
				unfit = errors.Join(unfit, s.mapper.Vet(table.SourceTable))
			}
		}
		lists = append(lists, tables)
	}
	if unfit = errors.Join(unfit, s.definition.Source.Mapping.Unmatched(all)); unfit != nil {
		return nil, hopeless(unfit)
	}
	return lists, nil
}

// rechoose has each table whose delivered rows an earlier definition chose copied again, where that mends them.
func (s *scribe) rechoose() {
	for at, table := range s.tables {
		shape, was := s.shapes[table.Shape], table.Choice
		if table.Choice = s.choiceOf(shape); table.Choice == was {
			continue
		}
		due, outcome := captured.Over, "it is copied again; a column that is no longer delivered keeps its values at the target until you drop it"
		switch {
		case !s.definition.Source.Live.CopiesFirst || s.definition.Paired() || table.Followed && len(shape.Key) == 0:
			due, outcome = 0, "rows already delivered stay as they were; `sinkhub recopy` copies it again"
		case !table.Followed || was.Shard != "" && table.Choice.Shard != "" && was.Shard != table.Choice.Shard:
			due, outcome = captured.Anew, "its target is emptied, and it is copied again"
		case table.Choice.Rows != was.Rows && table.Choice.Rows != "" && s.definition.Publishing().On:
			// Deletes would show subscribers the keys of rows that they never had.
			due, outcome = captured.Anew, "its subscribers are sent a TRUNCATE, and it is copied again"
		case table.Choice.Rows != was.Rows && table.Choice.Rows != "":
			due = captured.Sifted
		}
		s.logger.Warn("the definition has changed a table's target, columns or filter: "+outcome, "table", shape.FullName())
		table.Due = max(table.Due, due)
		s.add(&captured.Entry{Op: captured.Note, Log: at.log, Tables: []captured.Table{table}})
	}
}

// keep is the scribe's, for a table that is told from its namesakes in the source's other logs.
func (r *receiver) keep(table *connectors.SourceTable) string {
	if table.Server != r.log {
		table = new(*table)
		table.Server = r.log
	}
	return r.scribe.keep(table)
}
