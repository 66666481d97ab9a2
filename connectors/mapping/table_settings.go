package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// TableRule is one entry of per_table.
type TableRule struct {
	Pattern  Pattern
	As       string            `yaml:"as" help:"The name that stands for {table} in the sink's target."`
	Columns  []string          `yaml:"columns" help:"The only columns to deliver."`
	Drop     []string          `yaml:"drop" help:"Or the columns to leave out."`
	Rename   map[string]string `yaml:"rename" help:"The new name of each column that is to have one."`
	Filter   Expression        `yaml:"filter" help:"An expression over the source's columns, delivered or not. The target has the rows for which it is true."`
	ShardKey *ShardKey         `yaml:"shard_key" short:"true" help:"A column to add to the key, which says what table a row came from. Tables that have one may share a target."`
}

// ShardKey is a column that tells the rows of merged tables apart.
type ShardKey struct {
	Column string `yaml:"column" required:"true" help:"Its name, or none to merge a live source's tables by their own keys."`
	Value  string `yaml:"value" help:"Text with {server}, {database}, {schema} and {table}. By default all that the table has, joined by dots."`
}

const (
	// DefaultShardKey is the column that a live source's merged tables get unless they name another.
	DefaultShardKey = "_shard"
	noShardKey      = "none"
	longestShard    = 255
)

var shardPlaceholder = regexp.MustCompile(`\{[^{}]*\}`)

func shardParts(source *connectors.SourceTable) map[string]string {
	return map[string]string{"{server}": source.Server, "{database}": source.Database, "{schema}": source.Schema, "{table}": source.Table}
}

// Validate checks that the value can differ from table to table.
func (k *ShardKey) Validate() error {
	holes := shardPlaceholder.FindAllString(k.Value, -1)
	unknown := func(hole string) bool {
		_, known := shardParts(&connectors.SourceTable{})[hole]
		return !known
	}
	if k.Value != "" && (len(holes) == 0 || slices.ContainsFunc(holes, unknown)) {
		return fmt.Errorf("the value %q must be made of {server}, {database}, {schema} or {table}", k.Value)
	}
	return nil
}

func (k *ShardKey) valueFor(source *connectors.SourceTable) (value string, err error) {
	if k.Value == "" {
		value = source.FullName()
	} else {
		value = shardPlaceholder.ReplaceAllStringFunc(k.Value, func(hole string) string {
			part := shardParts(source)[hole]
			if part == "" {
				err = fmt.Errorf("it has nothing for %s in the value of its shard_key", hole)
			}
			return part
		})
	}
	return value, err
}

// Validate checks what can be known without the table.
func (r *TableRule) Validate() error {
	if err := new(Pattern).UnmarshalText([]byte(r.Pattern)); err != nil {
		return err
	}
	switch {
	case r.As != "" && !isPlainName(r.As):
		return fmt.Errorf("as takes a plain name, not %q; a schema or a prefix goes in the sink's target, as in ods.{table}", r.As)
	case r.Columns != nil && r.Drop != nil:
		return errors.New("give columns or drop, not both")
	case r.Columns != nil && len(r.Columns) == 0:
		return errors.New("columns is empty; to leave the table out, list it under exclude")
	}
	_, err := combine([]*TableRule{r})
	return err
}

// tableRules are all that per_table says of one table.
type tableRules struct {
	entries []*TableRule
	as      string
	renames []rename
	shard   *ShardKey
}

type rename struct{ from, to string }

// combine lets every entry that matches apply, so that a narrow one never undoes a wide one's drop or filter.
func combine(entries []*TableRule) (rules tableRules, err error) {
	rules.entries = entries
	for _, entry := range entries {
		if entry.As != "" && cmp.Or(rules.as, entry.As) != entry.As {
			return rules, fmt.Errorf("it is named both %s and %s", rules.as, entry.As)
		} else if entry.ShardKey != nil && *cmp.Or(rules.shard, entry.ShardKey) != *entry.ShardKey {
			return rules, errors.New("it is given two different shard keys")
		}
		rules.as, rules.shard = cmp.Or(rules.as, entry.As), cmp.Or(rules.shard, entry.ShardKey)
		for from, to := range entry.Rename {
			rules.renames = append(rules.renames, rename{from, to})
		}
	}
	slices.SortFunc(rules.renames, func(a, b rename) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	rules.renames = slices.Compact(rules.renames)
	for i, r := range rules.renames {
		if r.to == "" {
			return rules, fmt.Errorf("the column %q is renamed to nothing", r.from)
		} else if !rules.keeps(r.from) {
			return rules, fmt.Errorf("the column %q is renamed and not delivered; columns and drop take the source's names", r.from)
		}
		for _, earlier := range rules.renames[:i] {
			if strings.EqualFold(earlier.from, r.from) {
				return rules, fmt.Errorf("the column %q is renamed to both %q and %q", r.from, earlier.to, r.to)
			} else if strings.EqualFold(earlier.to, r.to) {
				return rules, fmt.Errorf("the columns %q and %q are both renamed to %q", earlier.from, r.from, r.to)
			}
		}
	}
	return rules, nil
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func (r *tableRules) keeps(column string) bool {
	return !slices.ContainsFunc(r.entries, func(entry *TableRule) bool {
		return hasName(entry.Drop, column) || entry.Columns != nil && !hasName(entry.Columns, column)
	})
}

// nameOf is what a column is delivered as, or "" if it is not.
func (r *tableRules) nameOf(column string) string {
	if !r.keeps(column) {
		return ""
	} else if at := slices.IndexFunc(r.renames, func(r rename) bool { return strings.EqualFold(r.from, column) }); at >= 0 {
		return r.renames[at].to
	}
	return column
}

func (s *TableSettings) rulesFor(source *connectors.SourceTable) (tableRules, error) {
	var entries []*TableRule
	for i := range s.PerTable {
		if entry := &s.PerTable[i]; entry.Pattern.matches(source) {
			entries = append(entries, entry)
		}
	}
	rules, err := combine(entries)
	if rules.shard == nil && s.widensKeys(source) {
		rules.shard = &ShardKey{Column: DefaultShardKey}
	} else if rules.shard != nil && rules.shard.Column == noShardKey {
		rules.shard = nil
	}
	return rules, err
}

// widensKeys holds for a live source's merged tables. When a row moves between two of them, the delete may
// come after the insert, and under the tables' own key it would remove the row for good.
func (s *TableSettings) widensKeys(source *connectors.SourceTable) bool {
	return s.Live && (s.MergeTables || source.Server != "")
}

// Placement is what the definition says of a table's target.
type Placement struct {
	// Table is the source's table, under the name that is to fill the target's.
	Table *connectors.SourceTable
	// ShardColumn and Shard are its shard key's name and value, if it has one.
	ShardColumn, Shard string
}

// Place says where per_table puts a table.
func (s *TableSettings) Place(source *connectors.SourceTable) (place Placement, err error) {
	rules, err := s.rulesFor(source)
	if place.Table = source; rules.as != "" {
		place.Table = &connectors.SourceTable{Database: source.Database, Schema: source.Schema, Table: rules.as}
	}
	if err == nil && rules.shard != nil {
		place.ShardColumn = rules.shard.Column
		place.Shard, err = rules.shard.valueFor(source)
	}
	return place, blameEntry(source, err)
}

func blameEntry(source *connectors.SourceTable, err error) error {
	if err != nil {
		err = fmt.Errorf("per_table does not suit %s: %w", cmp.Or(source.Name(), "the table"), err)
	}
	return err
}

// Merges reports whether a table's target may hold other tables' rows.
func (s *TableSettings) Merges(source *connectors.SourceTable) bool {
	rules, _ := s.rulesFor(source)
	return s.MergeTables || source.Server != "" || rules.shard != nil
}

// Unmatched names the entries of per_table that apply to none of the tables.
func (s *TableSettings) Unmatched(tables []*connectors.SourceTable) (err error) {
	for _, entry := range s.PerTable {
		if !slices.ContainsFunc(tables, func(table *connectors.SourceTable) bool { return entry.Pattern.matches(table) && s.Includes(table) }) {
			err = errors.Join(err, fmt.Errorf("per_table has %s, which matches no table that the source selects", connectors.Quote(string(entry.Pattern))))
		}
	}
	return err
}

// Filters reports whether any row may be left out for its values.
func (s *SourceSettings) Filters() bool {
	return s.Filter.Program != nil || slices.ContainsFunc(s.PerTable, func(r TableRule) bool { return r.Filter.Program != nil })
}

// projects reports whether any table's columns may be changed.
func (s *TableSettings) projects() bool {
	return slices.ContainsFunc(s.PerTable, func(r TableRule) bool {
		return len(r.Columns)+len(r.Drop)+len(r.Rename) > 0 || r.ShardKey != nil
	})
}

// KeepsName reports whether a table is delivered under its own name.
func (s *TableSettings) KeepsName(source *connectors.SourceTable) bool {
	rules, _ := s.rulesFor(source)
	return rules.as == ""
}
