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

// LogDriver is a Driver whose server has a change log.
type LogDriver interface {
	// OpenLog does not connect. The log embeds the selection, which gives it Name, Tables and Selects.
	OpenLog(*Selection) (connectors.Log, error)
}

// Shadowed is a LogDriver whose users alter tables by building new ones and swapping them in.
type Shadowed interface {
	// IsShadow reports whether a name is of such a table. No pattern of a live source selects one.
	IsShadow(table string) bool
}

// Logs implements connectors.Logged.
func (s *Source) Logs() (logs []connectors.Log, err error) {
	for i, part := range s.shards {
		server, has := part.servers[0].(LogDriver)
		switch {
		case !has:
			return nil, errors.New("this kind of source has no change log; use read: full")
		case len(part.servers) > 1:
			return nil, errors.New("a fallback may lag behind the change log, so a copy from it could miss rows; remove fallback_urls")
		case slices.ContainsFunc(s.shards[:i], func(other *shard) bool { return other.server == part.server }):
			return nil, fmt.Errorf("two shards are both %s; make them one, or give each a name", part.server)
		case len(part.Queries) > 0:
			return nil, errors.New("a change log has tables and no queries")
		}
		log, err := server.OpenLog(&Selection{Env: s.env, Keyless: s.settings.Keyless, source: s, shard: i})
		if err != nil {
			return nil, err
		}
		logs = append(logs, log)
	}
	return logs, nil
}

// Selection is what a definition takes of one server.
type Selection struct {
	Env connectors.Env
	// Keyless is the setting: block, copy or log.
	Keyless string
	source  *Source
	shard   int
}

// Name implements part of connectors.Log.
func (s *Selection) Name() string { return s.source.shards[s.shard].server }

// Named lists the tables that the definition gives by name, for the server to find. It is empty if patterns select them.
func (s *Selection) Named() []string {
	names := s.source.shards[s.shard].Tables
	if len(names) == 0 && s.source.settings.Table != "" {
		return []string{s.source.settings.Table}
	} else if slices.ContainsFunc(names, isPattern) {
		return nil
	}
	return names
}

// Selects implements part of connectors.Log.
func (s *Selection) Selects(table *connectors.SourceTable) bool {
	names := s.source.shards[s.shard].Tables
	if len(names) == 0 && s.source.settings.Table != "" {
		names = []string{s.source.settings.Table}
	}
	if len(names) > 0 && !slices.ContainsFunc(names, isPattern) {
		return s.includes(table) && slices.ContainsFunc(names, func(name string) bool {
			schema, bare := sqlsink.SplitName(name)
			return bare == table.Table && (schema == "" && s.isHome(table) || schema == cmp.Or(table.Schema, table.Database))
		})
	} else if len(names) == 0 {
		names = s.Env.Patterns
	}
	if len(names) == 0 {
		names = []string{"*"}
	}
	return s.includes(table) && slices.ContainsFunc(names, func(pattern string) bool {
		one := mapping.TableSettings{Tables: []mapping.Pattern{mapping.Pattern(pattern)}}
		return (strings.Contains(pattern, ".") || s.isHome(table)) && one.Includes(table) && !s.source.hides(pattern, table.Table)
	})
}

func (s *Selection) includes(table *connectors.SourceTable) bool {
	return table.Table != connectors.WriterMark && (s.Env.Includes == nil || s.Env.Includes(table))
}

// isHome reports whether a table is in the URL's database.
func (s *Selection) isHome(table *connectors.SourceTable) bool {
	home := database(s.source.shards[s.shard].URL)
	return home == "" || home == table.Database
}

// Follows reports whether the changes of a selected table are wanted.
func (s *Selection) Follows(table *connectors.SourceTable) bool {
	return len(table.Key) > 0 || s.Keyless != "copy"
}

// Tables implements part of connectors.Log.
func (s *Selection) Tables(ctx context.Context) (tables []connectors.LoggedTable, err error) {
	origins, err := s.source.origins(ctx, s.shard)
	if err != nil {
		return nil, blame("the list of tables", err)
	}
	entries, err := s.source.shards[s.shard].servers[0].List(ctx, true)
	if err != nil {
		return nil, blame("the list of tables", err)
	}
	derived := map[string]bool{}
	for _, entry := range entries {
		derived[entry.source().Name()] = entry.Derived
	}
	for _, from := range origins {
		scan, err := s.source.describe(ctx, from)
		if err != nil {
			return nil, err
		}
		tables = append(tables, connectors.LoggedTable{SourceTable: scan.Table, Followed: !derived[scan.Table.Name()] && s.Follows(scan.Table)})
	}
	return tables, nil
}

// KeyFault is the finding for a followed table that has no key, unless the definition says what to do.
func (s *Selection) KeyFault(table *connectors.SourceTable, fix string) []connectors.Finding {
	if len(table.Key) > 0 || s.Keyless != "block" {
		return nil
	}
	return []connectors.Finding{{Fault: true, Fix: fix, Text: fmt.Sprintf("%s has no key, so its changes cannot be matched to rows. Give it one, list it under "+
		"exclude, or set keyless: copy to copy it without following, or keyless: log to append each change", table.Name())}}
}
