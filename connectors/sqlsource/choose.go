package sqlsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/mapping"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// origin finds a table or query again, on any node.
type origin struct {
	Shard int `json:"shard,omitempty"`
	// Query counts from 1.
	Query  int    `json:"query,omitempty"`
	Schema string `json:"schema,omitempty"`
	Table  string `json:"table,omitempty"`
	Alone  bool   `json:"alone,omitempty"`
}

func (s *Source) queriesOf(part *shard) []string {
	if len(part.Queries)+len(part.Tables) > 0 {
		return part.Queries
	}
	return s.settings.queries()
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// origins lists what is to be read of one shard.
func (s *Source) origins(ctx context.Context, at int) (origins []origin, err error) {
	part := s.shards[at]
	for i := range s.queriesOf(part) {
		origins = append(origins, origin{Shard: at, Query: i + 1})
	}
	names, patterns := part.Tables, s.env.Patterns
	switch {
	case len(patterns) > 0 && (len(origins) > 0 || s.settings.Table != ""):
		return nil, connectors.TargetFault(errors.New("give only one of tables, table, query and queries"))
	case len(origins) > 0:
		return origins, nil
	case slices.ContainsFunc(names, isPattern):
		names, patterns = nil, names
	case len(names) == 0 && s.settings.Table != "":
		names = []string{s.settings.Table}
	}
	for _, name := range names {
		schema, table := sqlsink.SplitName(name)
		origins = append(origins, origin{Shard: at, Schema: schema, Table: table})
	}
	if len(names) > 0 {
		return origins, nil
	}
	server, _, err := part.reach(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := server.List(ctx, slices.ContainsFunc(patterns, func(p string) bool { return strings.Contains(p, ".") }))
	if err != nil {
		return nil, err
	}
	entries, err = choose(entries, patterns, s.env.Includes, s.hides)
	for _, entry := range entries {
		origins = append(origins, origin{Shard: at, Schema: cmp.Or(entry.Schema, entry.Database), Table: entry.Table, Alone: true})
	}
	return origins, err
}

// hides reports whether a table that a pattern matches is not the user's data.
func (s *Source) hides(pattern, table string) bool {
	server, shadowed := s.shards[0].servers[0].(Shadowed)
	_, live := s.settings.Reads()
	return table == connectors.WriterMark || live && shadowed && isPattern(pattern) && server.IsShadow(table)
}

func (e *Entry) source() *connectors.SourceTable {
	return &connectors.SourceTable{Database: e.Database, Schema: e.Schema, Table: e.Table}
}

// choose keeps the entries that the patterns select, with no row among them twice unless a view is named.
func choose(entries []Entry, patterns []string, includes func(*connectors.SourceTable) bool, hides func(pattern, table string) bool) ([]Entry, error) {
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	chosen, parents := map[string]bool{}, map[string]string{}
	for _, pattern := range patterns {
		selection, found := mapping.TableSettings{Tables: []mapping.Pattern{mapping.Pattern(pattern)}}, false
		for _, entry := range entries {
			table := entry.source()
			parents[table.Name()] = entry.PartOf
			if entry.Derived && isPattern(pattern) || entry.Foreign && !strings.Contains(pattern, ".") || !selection.Includes(table) {
				continue
			}
			found, chosen[table.Name()] = true, chosen[table.Name()] || !hides(pattern, table.Table) && (includes == nil || includes(table))
		}
		if !found {
			return nil, connectors.TargetFault(fmt.Errorf("no table that this account can see matches %s", connectors.Quote(pattern)))
		}
	}
	return slices.DeleteFunc(entries, func(entry Entry) bool {
		for whole := entry.PartOf; whole != ""; whole = parents[whole] {
			if chosen[whole] {
				return true
			}
		}
		return !chosen[entry.source().Name()]
	}), nil
}
