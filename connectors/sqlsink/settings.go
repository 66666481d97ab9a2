// Package sqlsink is what the SQL sinks share: their settings, what a mode means, and the plan that
// turns a batch into statements. A Driver supplies one server's catalog, syntax and errors.
package sqlsink

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The modes.
const (
	ModeUpsert    = "upsert"
	ModeReplace   = "replace"
	ModeKeepFirst = "keep-first"
	ModeAppend    = "append"
)

// Bounds on waiting for a server.
const (
	ConnectTimeout   = 10 * time.Second
	LockTimeout      = 20 * time.Second
	StatementTimeout = 2 * time.Minute
)

// Settings are those of every SQL sink.
type Settings struct {
	Table   string   `yaml:"table" required:"true" target:"true" help:"The table to write. Except in SQLite, schema.table names one in another schema."`
	Key     []string `yaml:"key" help:"The columns that identify a row, by default the primary key. They must have a unique index, and become the primary key of a created table."`
	Mode    string   `yaml:"mode" default:"upsert" enum:"upsert,replace,keep-first,append,base-log" help:"What a row does when its key is stored: upsert changes the stored row, replace also resets the columns that the row leaves out, keep-first leaves it, and append only ever inserts. base-log, for PostgreSQL and SQLite, keeps a Log, a Base and a view."`
	Version string   `yaml:"version" help:"A column that rises with each change to a row. A row older than the stored one changes nothing."`
	PreSQL  []string `yaml:"pre_sql" help:"Statements that a job runs before it writes. One that has @table runs for each target table, with its name there."`
	PostSQL []string `yaml:"post_sql" help:"The same for when every row of the run is delivered."`
	Session []string `yaml:"session" help:"SET statements for each connection. Strictness, the time zone and the character set stay as the sink needs them."`
	written []string
}

// Validate refuses settings that contradict each other.
func (s *Settings) Validate() error {
	switch {
	case s.Version != "" && (s.Mode == ModeKeepFirst || s.Mode == ModeAppend):
		return fmt.Errorf("version needs mode: upsert, because mode: %s never changes a stored row", s.Mode)
	case s.Version != "" && s.Mode == ModeReplace:
		return errors.New("version needs mode: upsert")
	case s.Mode == ModeAppend && len(s.Key) > 0:
		return errors.New("mode: append takes no key; use keep-first to insert only new keys")
	case len(slices.Compact(slices.Sorted(slices.Values(s.Key)))) < len(s.Key):
		return errors.New("key names a column twice")
	}
	return s.checkScripts()
}

// ParseURL reads a server's URL. Its errors quote none of it, since any part of a URL that is
// malformed may be a piece of the password.
func ParseURL(text string, schemes ...string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || !slices.Contains(schemes, u.Scheme) || u.Opaque != "" || strings.Contains(text, "#") ||
		strings.Contains(u.EscapedPath()+u.RawQuery, "@") {
		return nil, fmt.Errorf("url must look like %s://user:password@host:port/database, "+
			"with any of / ? # @ %% or a space inside a part percent-encoded", schemes[0])
	}
	return u, nil
}

const namePart = "(\"[^\"]+\"|`[^`]+`|[^.]+)"

var qualifiedName = regexp.MustCompile("^(?:" + namePart + `\.)??` + namePart + "$")

// SplitName reads table or schema.table. A part that holds a dot is written in quotes.
func SplitName(name string) (schema, table string) {
	parts := qualifiedName.FindStringSubmatch(name)
	if parts == nil {
		return "", name
	}
	for i, part := range parts {
		if last := len(part) - 1; last > 1 && part[0] == part[last] && (part[0] == '"' || part[0] == '`') {
			parts[i] = part[1:last]
		}
	}
	return parts[1], parts[2]
}

// Quoter is the mark that a server puts around names.
type Quoter string

// Name quotes one name.
func (q Quoter) Name(name string) string {
	mark := string(q)
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// Table quotes a table's name, which may have a schema.
func (q Quoter) Table(name string) string {
	schema, table := SplitName(name)
	if schema == "" {
		return q.Name(table)
	}
	return q.Name(schema) + "." + q.Name(table)
}

// Patches implements connectors.Patcher.
func (s *Settings) Patches() bool {
	return s.Mode != ModeReplace && s.Mode != ModeKeepFirst && s.Mode != ModeAppend
}
