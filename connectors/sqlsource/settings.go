// Package sqlsource is what the SQL sources share: their settings, the choice of tables, the cutting of
// a table into chunks, and cursors. A Driver supplies one server's catalog, syntax and values.
package sqlsource

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Settings are those of every SQL source.
type Settings struct {
	Table         string   `yaml:"table" help:"The table or view to read. Except in SQLite, schema.table names one in another schema. With no table and no query, every table that tables selects is read."`
	Query         string   `yaml:"query" help:"A SELECT to read in place of a table. Its rows bear the connector's name as their table's."`
	Queries       []string `yaml:"queries" help:"Several of them, read side by side into one target."`
	Columns       []string `yaml:"columns" help:"Names or SQL expressions, such as lower(mail) AS mail. By default every column."`
	Where         string   `yaml:"where" help:"A SQL condition that the rows must meet."`
	SplitKey      []string `yaml:"split_key" help:"The columns by which a table is cut into chunks, by default its primary key. They should have an index, and need be neither unique nor read."`
	SplitRows     int      `yaml:"split_rows" default:"100000" min:"1" help:"About how many rows a chunk has. A table is cut into 1,000 chunks at most."`
	Cursor        string   `yaml:"cursor" help:"A column or expression that rises with each new or changed row. A run then reads only the rows past the last run's."`
	CursorOverlap int      `yaml:"cursor_overlap" default:"10000" min:"1" max:"100000" help:"How many of the rows with the highest cursor the next run looks through again, for ties and late commits. Those that it has delivered are skipped."`
	Read          string   `yaml:"read" default:"full" enum:"full,changes,full+changes" help:"What is read: full is the rows as they are now, and changes is the server's change log from the first start on. Only mysql and postgres have one."`
	Keyless       string   `yaml:"keyless" default:"block" enum:"block,copy,log" help:"When changes are read, what becomes of a table with no key. With copy it is copied and not followed, as a view is. With log each change is appended as a row."`
}

// Validate refuses settings that contradict each other.
func (s *Settings) Validate() error {
	switch {
	case s.Table != "" && len(s.queries()) > 0, s.Query != "" && len(s.Queries) > 0:
		return errors.New("give only one of table, query and queries")
	case len(s.Columns) > 0 && len(s.queries()) > 0:
		return errors.New("columns is for tables; a query names its own")
	case slices.Contains(s.Queries, ""), slices.Contains(s.Columns, ""):
		return errors.New("queries or columns has an empty entry")
	}
	switch _, follows := s.Reads(); {
	case !follows:
	case len(s.queries()) > 0:
		return errors.New("a change log has tables and no queries; make a view, which is copied and not followed")
	case s.Where != "":
		return errors.New("the server cannot test a change against where; write the condition as filter")
	case len(s.Columns) > 0:
		return errors.New("a change log has every column; choose among them under per_table")
	case s.Cursor != "":
		return errors.New("a change log needs no cursor; remove it")
	}
	return nil
}

// Reads implements connectors.Follower.
func (s *Settings) Reads() (rows, changes bool) {
	return s.Read != "changes", strings.HasSuffix(s.Read, "changes")
}

func (s *Settings) queries() []string {
	if s.Query != "" {
		return []string{s.Query}
	}
	return s.Queries
}

// Servers says where a source's tables are.
type Servers struct {
	URL          string   `yaml:"url" secret:"url" help:"The server and database, as for the sink of this type."`
	FallbackURLs []string `yaml:"fallback_urls" secret:"url" help:"Servers with the same data, tried in order when url cannot be reached."`
	Shards       []Shard  `yaml:"shards" help:"In place of url, servers that each hold part of the data. If their tables' names differ, set merge_tables: true."`
}

// Shard is one server's part of the data.
type Shard struct {
	Name         string   `yaml:"name" help:"What stands for {server} in a shard key. By default the URL's host, port and database."`
	URL          string   `yaml:"url" required:"true" secret:"url" help:"The server and database."`
	FallbackURLs []string `yaml:"fallback_urls" secret:"url" help:"Servers with the same data, tried in order when url cannot be reached."`
	Tables       []string `yaml:"tables" help:"Names or patterns of this server's tables, in place of the source's."`
	Queries      []string `yaml:"queries" help:"This server's queries, in place of the source's."`
}

// URLs lists the shard's servers in the order that they are tried.
func (s *Shard) URLs() []string { return append([]string{s.URL}, s.FallbackURLs...) }

// All returns the shards, or the one that url stands for.
func (s *Servers) All() []Shard {
	if len(s.Shards) > 0 {
		return s.Shards
	}
	return []Shard{{URL: s.URL, FallbackURLs: s.FallbackURLs}}
}

// Check refuses contradictions, and passes each URL to a kind of server's own check.
func (s *Servers) Check(url func(string) error) error {
	if (s.URL == "") == (len(s.Shards) == 0) || s.URL == "" && len(s.FallbackURLs) > 0 {
		return errors.New("give either url, with any fallback_urls, or shards")
	}
	for i, shard := range s.All() {
		if len(shard.Tables) > 0 && len(shard.Queries) > 0 {
			return fmt.Errorf("shard %d has both tables and queries", i+1)
		}
		if shard.Name != "" && slices.ContainsFunc(s.Shards[:i], func(other Shard) bool { return other.Name == shard.Name }) {
			return fmt.Errorf("two shards are named %s", shard.Name)
		}
		for _, address := range shard.URLs() {
			if err := url(address); err != nil {
				return err
			}
		}
	}
	return nil
}
