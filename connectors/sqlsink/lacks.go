package sqlsink

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// lackFinder names what a source's table has and its target does not.
type lackFinder struct {
	quote           Quoter
	table           string
	schema          *Schema
	source, present *connectors.Fittings
}

func script(statements ...string) string { return strings.Join(statements, "; ") + ";" }

// lack has no statement if change is empty.
func (f *lackFinder) lack(what, change string) connectors.Lack {
	lack := connectors.Lack{Table: f.table, What: what}
	if change != "" {
		lack.Statement = script("ALTER TABLE " + f.quote.Table(f.table) + " " + change)
	}
	return lack
}

func (f *lackFinder) names(columns []string) string {
	quoted := make([]string, len(columns))
	for i, column := range columns {
		quoted[i] = f.quote.Name(column)
	}
	return strings.Join(quoted, ", ")
}

var (
	// A backslash means different things to different servers.
	plainConstant = regexp.MustCompile(`^(?i)(-?\d+(?:\.\d+)?|true|false|'(?:[^'\\]|'')*')(?:::[\w ."]+(?:\([\d,]+\))?)?$`)
	theTime       = regexp.MustCompile(`^(?i)(now|current_timestamp|localtimestamp)(\(\d*\))?$`)
)

// spellDefault gives "" for an expression that may mean something else at the target.
func (f *lackFinder) spellDefault(column *connectors.Column, expression string) string {
	constant, kind := plainConstant.FindStringSubmatch(expression), column.Type.Kind
	switch {
	case f.source.Family == f.present.Family:
		return expression
	case theTime.MatchString(expression) && kind == connectors.Timestamp && f.present.Family == "mysql":
		return fmt.Sprintf("(CURRENT_TIMESTAMP(%d))", column.Type.Scale)
	case theTime.MatchString(expression) && kind == connectors.Timestamp:
		return "CURRENT_TIMESTAMP"
	case constant == nil || kind == connectors.Bytes || strings.HasPrefix(constant[1], "'0000-"):
		return ""
	case f.present.Family == "mysql":
		return "(" + constant[1] + ")" // which a text or JSON column needs
	case constant[1][0] == '\'':
		return constant[1]
	}
	return "'" + constant[1] + "'" // which a boolean takes as well as a number does
}

func (f *lackFinder) defaults() (lacks []connectors.Lack) {
	for _, wanted := range f.source.Defaults {
		var had connectors.Default
		if at := slices.IndexFunc(f.present.Defaults, func(d connectors.Default) bool { return d.Column == wanted.Column }); at >= 0 {
			had = f.present.Defaults[at]
		}
		if wanted.Undelivered {
			if !had.Generated {
				lacks = append(lacks, f.undelivered(wanted))
			}
			continue
		}
		switch column := &f.schema.Columns[f.schema.Find(wanted.Column)]; {
		case wanted.Generated && !had.Generated:
			lacks = append(lacks, f.lack(fmt.Sprintf("the expression that computes %s: %s", wanted.Column, wanted.Expression), ""))
		case wanted.Expression != "" && had.Expression == "" && !column.HasDefault:
			change := f.spellDefault(column, wanted.Expression)
			if change != "" {
				change = "ALTER COLUMN " + f.quote.Name(wanted.Column) + " SET DEFAULT " + change
			}
			lacks = append(lacks, f.lack(fmt.Sprintf("the default of %s: %s", wanted.Column, wanted.Expression), change))
		}
		if wanted.OnUpdate && !had.OnUpdate {
			lacks = append(lacks, f.lack("ON UPDATE CURRENT_TIMESTAMP for "+wanted.Column, ""))
		}
	}
	return lacks
}

// undelivered is a generated column that the target does not have, or has with nothing to fill it.
func (f *lackFinder) undelivered(wanted connectors.Default) connectors.Lack {
	name, change := f.quote.Name(wanted.Column), ""
	if f.source.Family == f.present.Family {
		if change = fmt.Sprintf("ADD COLUMN %s %s GENERATED ALWAYS AS (%s) STORED", name, wanted.Type, wanted.Expression); f.schema.Find(wanted.Column) >= 0 {
			change = "DROP COLUMN " + name + ", " + change
		}
	}
	lack := f.lack(fmt.Sprintf("the generated column %s %s: %s", wanted.Column, wanted.Type, wanted.Expression), change)
	lack.Values = true
	return lack
}

func (f *lackFinder) indexes() (lacks []connectors.Lack) {
	for _, wanted := range f.source.Indexes {
		if slices.ContainsFunc(f.present.Indexes, func(had connectors.Index) bool { return serves(had, wanted) }) {
			continue
		}
		lack, columns := f.lack("the index "+wanted.Definition, ""), f.names(wanted.Columns)
		switch {
		case len(wanted.Columns) == 0:
		case wanted.Unique:
			lack = f.lack("a unique index on "+strings.Join(wanted.Columns, ", "), "ADD UNIQUE ("+columns+")")
		case f.present.Family == "mysql":
			lack = f.lack("an index on "+strings.Join(wanted.Columns, ", "), "ADD INDEX ("+columns+")")
		default:
			lack.What, lack.Statement = "an index on "+strings.Join(wanted.Columns, ", "), script("CREATE INDEX ON "+f.quote.Table(f.table)+" ("+columns+")")
		}
		if f.present.Family == "mysql" && slices.ContainsFunc(wanted.Columns, f.isUnbounded) {
			lack.What, lack.Statement = lack.What+", for which its columns need a length", ""
		}
		lacks = append(lacks, lack)
	}
	return lacks
}

func (f *lackFinder) isUnbounded(column string) bool {
	native := f.schema.Columns[f.schema.Find(column)].Native
	return strings.HasSuffix(native, "text") || strings.HasSuffix(native, "blob") || native == "json"
}

func serves(had, wanted connectors.Index) bool {
	switch {
	case len(wanted.Columns) == 0:
		return len(had.Columns) == 0 && had.Name == wanted.Name
	case wanted.Unique:
		return had.Unique && slices.Equal(slices.Sorted(slices.Values(had.Columns)), slices.Sorted(slices.Values(wanted.Columns)))
	}
	return len(had.Columns) >= len(wanted.Columns) && slices.Equal(had.Columns[:len(wanted.Columns)], wanted.Columns)
}

// constraints go by how many there are where servers would respell them.
func (f *lackFinder) constraints() (lacks []connectors.Lack) {
	for _, wanted := range f.source.ForeignKeys {
		if slices.ContainsFunc(f.present.ForeignKeys, func(had connectors.ForeignKey) bool { return slices.Equal(had.Columns, wanted.Columns) }) {
			continue
		}
		change := ""
		if len(wanted.To) > 0 {
			change = strings.TrimSpace(fmt.Sprintf("ADD FOREIGN KEY (%s) REFERENCES %s (%s) %s", f.names(wanted.Columns), f.quote.Table(wanted.Table.Table), f.names(wanted.To), wanted.Actions))
		}
		lacks = append(lacks, f.lack(fmt.Sprintf("the foreign key from %s to %s", strings.Join(wanted.Columns, ", "), wanted.Table.Name()), change))
	}
	for _, check := range f.source.Checks {
		if len(f.present.Checks) >= len(f.source.Checks) || slices.Contains(f.present.Checks, check) {
			continue
		}
		if f.source.Family == f.present.Family {
			lacks = append(lacks, f.lack("the check "+check, "ADD CHECK ("+check+")"))
		} else {
			lacks = append(lacks, f.lack("the check "+check, ""))
		}
	}
	for _, trigger := range f.source.Triggers {
		if !slices.Contains(f.present.Triggers, trigger) {
			lacks = append(lacks, f.lack("the trigger "+trigger, ""))
		}
	}
	return lacks
}
