package sqlsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Source reads tables through Drivers. It is a connectors.Scanner, Resumer, Surveyor and Logged.
type Source struct {
	settings Settings
	env      connectors.Env
	shards   []*shard
}

// New returns a source that has not yet connected. open makes the driver for one URL.
func New(settings Settings, shards []Shard, env connectors.Env, open func(url string) (Driver, error)) (connectors.Source, error) {
	s := &Source{settings: settings, env: env}
	if env.Logger == nil {
		s.env.Logger = slog.New(slog.DiscardHandler)
	}
	for _, given := range shards {
		part := &shard{Shard: given}
		if len(shards) > 1 {
			part.label, part.server = place(given.URL)+" ", cmp.Or(given.Name, place(given.URL))
		}
		s.shards = append(s.shards, part)
		for _, address := range given.URLs() {
			server, err := open(address)
			if err != nil {
				return nil, errors.Join(err, s.Close())
			}
			part.servers = append(part.servers, server)
		}
	}
	return s, nil
}

func place(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Host + u.Query().Get("socket") + u.Query().Get("host") + u.Path
}

func database(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(u.Path, "/")
}

// Close drops every connection.
func (s *Source) Close() (err error) {
	for _, part := range s.shards {
		for _, server := range part.servers {
			err = errors.Join(err, server.Close())
		}
	}
	return err
}

// Scans describes every table and query that the settings select.
func (s *Source) Scans(ctx context.Context) (scans []*Scan, err error) {
	seen := map[string]bool{}
	for i, part := range s.shards {
		origins, err := s.origins(ctx, i)
		if err != nil {
			return nil, blame(part.label+"the list of tables", err)
		}
		for _, from := range origins {
			scan, err := s.describe(ctx, from)
			if err != nil {
				return nil, err
			}
			if !seen[scan.label] {
				seen[scan.label], scans = true, append(scans, scan)
			}
		}
	}
	return scans, nil
}

// Tables implements connectors.Scanner.
func (s *Source) Tables(ctx context.Context) (tables []*connectors.SourceTable, err error) {
	scans, err := s.Scans(ctx)
	for _, scan := range scans {
		if !slices.ContainsFunc(tables, func(t *connectors.SourceTable) bool { return t.Name() == scan.Table.Name() }) {
			tables = append(tables, scan.Table)
		}
	}
	return tables, err
}

// Splits implements connectors.Source. It leaves out no row for its cursor.
func (s *Source) Splits(ctx context.Context) (splits []connectors.Split, err error) {
	scans, err := s.Scans(ctx)
	for _, scan := range scans {
		chunks, err := scan.Cut(ctx, Span{})
		if err != nil {
			return nil, blame(scan.label, err)
		}
		splits = append(splits, scan.Splits(chunks)...)
	}
	return splits, err
}

// Survey implements connectors.Surveyor.
func (s *Source) Survey(ctx context.Context) (splits []connectors.Split, notes []string, err error) {
	scans, err := s.Scans(ctx)
	for _, scan := range scans {
		split := scan.Splits([]Chunk{{Rows: scan.table.Rows}})[0]
		split.Name, split.Size = scan.label, scan.table.Size
		splits = append(splits, split)
		for _, note := range scan.table.Notes {
			notes = append(notes, scan.label+": "+note)
		}
		if len(scan.key) > 0 && !scan.indexed() {
			notes = append(notes, fmt.Sprintf("%s: no index orders the split key, so each of up to %d chunks reads every row", scan.label, mostUnindexed))
		}
	}
	if len(s.shards) > 1 {
		notes = append(notes, "without a shard_key, rows of different shards that have the same key become one row of a keyed target; a run fails if that leaves a SQL table short of rows")
	}
	if s.settings.Cursor != "" && err == nil {
		window, _ := s.cursorLimits(len(scans))
		notes = append(notes, fmt.Sprintf("the cursor does not see a delete, a change that leaves %s below the last run's top %d rows, "+
			"or a row that commits so late that it lands there", strings.TrimSpace(s.settings.Cursor), window))
	}
	return splits, notes, err
}
