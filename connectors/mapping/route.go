package mapping

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sinkhub/sinkhub/connectors"
)

// TableSettings are about a source that carries many tables.
type TableSettings struct {
	Tables         []Pattern   `yaml:"tables" help:"The tables of a change stream to deliver, as patterns such as orders_* or shop.*. By default all."`
	Exclude        []Pattern   `yaml:"exclude" help:"Patterns of tables to leave out."`
	MergeTables    bool        `yaml:"merge_tables" default:"false" help:"Let rows of several tables go to one target, as the shards of one table do."`
	PerTable       []TableRule `yaml:"per_table" keyed:"true" help:"By name or pattern, a table's own name at the target, columns and filter. Every entry that matches applies."`
	Truncates      string      `yaml:"truncates" default:"block" enum:"block,apply,skip" help:"What TRUNCATE and DROP TABLE in a change stream do. apply removes every row of the target."`
	DroppedColumns string      `yaml:"dropped_columns" default:"keep" enum:"keep,apply,block" help:"What a live source's DROP COLUMN does. keep leaves the target's column and lets it take null; apply drops it."`
	Renames        string      `yaml:"renames" default:"block" enum:"block,keep" help:"What a live source's rename of a column or a table does. keep leaves the target's as it is, and adds one with the new name."`
	// Live says that the hub itself follows the source's change log.
	Live bool
	// Sifts, in a copy, says of which tables the target may hold rows that the filter leaves out. Those are deleted.
	Sifts func(*connectors.SourceTable) bool
}

// Pattern matches a table's name, alone or after its schema or database. * stands for any text.
type Pattern string

// UnmarshalText checks the pattern.
func (p *Pattern) UnmarshalText(text []byte) error {
	if _, err := path.Match(string(text), ""); err != nil || len(text) == 0 {
		return fmt.Errorf("%q is not a pattern such as orders_* or shop.*", text)
	}
	*p = Pattern(text)
	return nil
}

func (p Pattern) matches(source *connectors.SourceTable) bool {
	names := []string{source.Table}
	if strings.Contains(string(p), ".") {
		names = append(names, source.Name(), source.Database+"."+source.Table, source.Schema+"."+source.Table)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		// path.Match keeps * from passing a slash, which means nothing in a table's name.
		matched, _ := path.Match(strings.ReplaceAll(string(p), "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
		return matched
	})
}

// Selects reports whether some tables may be left out.
func (s *TableSettings) Selects() bool { return len(s.Tables)+len(s.Exclude) > 0 }

// Includes reports whether a table's rows are delivered.
func (s *TableSettings) Includes(source *connectors.SourceTable) bool {
	matches := func(p Pattern) bool { return p.matches(source) }
	return (len(s.Tables) == 0 || slices.ContainsFunc(s.Tables, matches)) && !slices.ContainsFunc(s.Exclude, matches)
}

// longestName is not part of plainName, where it would cost megabytes.
const longestName = 200

var (
	placeholder = regexp.MustCompile(`\{(database|schema|table)\}`)
	// A name from a message must not be able to add a schema, a folder or a wildcard to its target.
	plainName = regexp.MustCompile(`^[\pL\pN_$][\pL\pM\pN_$ -]*$`)
)

func isPlainName(name string) bool {
	return plainName.MatchString(name) && utf8.RuneCountInString(name) <= longestName
}

// IsTemplate reports whether a target's name depends on the source's table.
func IsTemplate(target string) bool { return placeholder.MatchString(target) }

// Example is a name that a target's template can give, for checking the rest of it.
func Example(target string) string { return placeholder.ReplaceAllString(target, "sinkhub") }

// Route fills {database}, {schema} and {table} in a target's name.
func Route(target string, source *connectors.SourceTable) (name string, err *connectors.RowError) {
	name = placeholder.ReplaceAllStringFunc(target, func(hole string) string {
		part := map[string]string{"{database}": source.Database, "{schema}": source.Schema, "{table}": source.Table}[hole]
		if part == "" {
			err = connectors.Refuse(connectors.MissingValue, "the message has nothing for %s in the target's name", hole)
		} else if !isPlainName(part) {
			err = connectors.Refuse(connectors.BadCharacter, "%s cannot be part of a target's name; give that table another under per_table", connectors.Quote(part))
		}
		return part
	})
	return name, err
}
