package mysql

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

// SHOW CREATE TABLE gives a line to each column, index and constraint. It is also the only place where every
// server gives a fresh counter and quotes a default. A source's session may have ANSI_QUOTES.
const (
	shownName = "(?:`(?:[^`]|``)*`|\"(?:[^\"]|\"\")*\")"
	shownList = shownName + "(?:, ?" + shownName + ")*"
)

var (
	oneName     = regexp.MustCompile(shownName)
	textsInLine = regexp.MustCompile(`'(?:[^'\\]|''|\\.)*'|` + shownName)
	columnLine  = regexp.MustCompile(`^` + shownName)
	indexLine   = regexp.MustCompile(`^(?:(PRIMARY|UNIQUE|FULLTEXT|SPATIAL|VECTOR) )?KEY (?:(` + shownName + `) )?(?:\((` + shownList + `)\))?`)
	foreignLine = regexp.MustCompile(`^CONSTRAINT ` + shownName + ` FOREIGN KEY \((` + shownList + `)\) REFERENCES ((?:` + shownName + `\.)?` + shownName + `) \((` + shownList + `)\)(.*)`)
	checkLine   = regexp.MustCompile(`^CONSTRAINT ` + shownName + ` CHECK \((.*)\)`)
	nextValue   = regexp.MustCompile(`\n\)[^'\n]* AUTO_INCREMENT=(\d+)`)
	// These are matched on a line whose texts are blanked.
	defaultClause   = regexp.MustCompile(` DEFAULT (.+?)(?: ON UPDATE | COMMENT | CHECK \(| INVISIBLE| /\*|$)`)
	generatedClause = regexp.MustCompile(` GENERATED ALWAYS AS \((.*)\) (?:VIRTUAL|STORED)`)
	checkClause     = regexp.MustCompile(` CHECK \((.*)\)`)
)

func namesIn(list string) (names []string) {
	for _, quoted := range oneName.FindAllString(list, -1) {
		mark := quoted[:1]
		names = append(names, strings.ReplaceAll(quoted[1:len(quoted)-1], mark+mark, mark))
	}
	return names
}

// shownLines gives nothing for a view.
func (s *server) shownLines(ctx context.Context, table string) (lines []string, next *big.Int, err error) {
	shown, err := s.Query(ctx, "SHOW CREATE TABLE "+table)
	if err != nil || len(shown) == 0 {
		return nil, nil, err
	}
	definition := shown[0]["Create Table"]
	if next = big.NewInt(1); nextValue.MatchString(definition) {
		next.SetString(nextValue.FindStringSubmatch(definition)[1], 10)
	}
	for line := range strings.Lines(definition) {
		if inner, is := strings.CutPrefix(line, "  "); is {
			lines = append(lines, strings.TrimRight(inner, ",\n"))
		}
	}
	return lines, next, nil
}

// FittingsOf implements sqlsource.FittedDriver.
func (r *reader) FittingsOf(ctx context.Context, table *sqlsource.Table) (*connectors.Fittings, error) {
	kinds, err := r.Query(ctx, "SELECT 1 FROM information_schema.views WHERE table_schema = ? AND table_name = ?", table.Database, table.Name)
	if err != nil || len(kinds) > 0 { // showing a view takes a further right
		return &connectors.Fittings{Family: family}, err
	}
	fittings, err := r.Fittings(ctx, table.From)
	for i := 0; err == nil && i < len(fittings.ForeignKeys); i++ {
		to := &fittings.ForeignKeys[i].Table
		to.Database = cmp.Or(to.Database, table.Database)
	}
	return fittings, err
}

// Fittings implements sqlsink.Counting.
func (s *server) Fittings(ctx context.Context, quoted string) (*connectors.Fittings, error) {
	ctx, cancel := context.WithTimeout(ctx, sqlsink.StatementTimeout)
	defer cancel()
	lines, next, err := s.shownLines(ctx, quoted)
	f := &connectors.Fittings{Family: family}
	for _, line := range lines {
		readShownLine(f, line, next)
	}
	if err != nil || s.analytic {
		return f, err
	}
	names := append([]string{""}, namesIn(quoted)...)
	database, bare := names[len(names)-2], names[len(names)-1]
	triggers, err := s.Query(ctx, "SELECT trigger_name AS name FROM information_schema.triggers WHERE event_object_table = ? "+
		"AND event_object_schema = IF(? = '', database(), ?) ORDER BY 1", bare, database, database)
	for _, trigger := range triggers {
		f.Triggers = append(f.Triggers, trigger["name"])
	}
	return f, err
}

func readShownLine(f *connectors.Fittings, line string, next *big.Int) {
	if m := foreignLine.FindStringSubmatch(line); m != nil {
		table := append([]string{""}, namesIn(m[2])...)
		f.ForeignKeys = append(f.ForeignKeys, connectors.ForeignKey{
			Columns: namesIn(m[1]), To: namesIn(m[3]), Actions: m[4], Table: connectors.SourceTable{Database: table[len(table)-2], Table: table[len(table)-1]},
		})
	} else if m := checkLine.FindStringSubmatch(line); m != nil {
		f.Checks = append(f.Checks, m[1])
	} else if m := indexLine.FindStringSubmatch(line); m != nil {
		index := connectors.Index{Name: strings.Join(namesIn(m[2]), ""), Unique: m[1] == "PRIMARY" || m[1] == "UNIQUE", Definition: line}
		if index.Unique || m[1] == "" {
			index.Columns = namesIn(m[3])
		}
		f.Indexes = append(f.Indexes, index)
	} else if name := columnLine.FindString(line); name != "" {
		readShownColumn(f, namesIn(name)[0], line, next)
	}
}

func readShownColumn(f *connectors.Fittings, name, line string, next *big.Int) {
	blanked := textsInLine.ReplaceAllStringFunc(line, func(text string) string { return strings.Repeat("_", len(text)) })
	clause := func(pattern *regexp.Regexp) string {
		if at := pattern.FindStringSubmatchIndex(blanked); at != nil {
			return line[at[2]:at[3]]
		}
		return ""
	}
	if check := clause(checkClause); check != "" && !strings.HasPrefix(check, "json_valid(") { // which is MariaDB's JSON type
		f.Checks = append(f.Checks, check)
	}
	filling := connectors.Default{Column: name, Expression: clause(defaultClause), OnUpdate: strings.Contains(blanked, " ON UPDATE ")}
	if computed := clause(generatedClause); computed != "" {
		filling.Expression, filling.Generated = computed, true
	} else if filling.Expression == "NULL" {
		filling.Expression = ""
	}
	if strings.Contains(blanked, " AUTO_INCREMENT") {
		f.Counters = append(f.Counters, connectors.Counter{Column: name, Next: next, Step: 1})
	} else if filling.Expression != "" || filling.OnUpdate {
		f.Defaults = append(f.Defaults, filling)
	}
}

// Advance implements sqlsink.Counting.
func (*server) Advance(table string, counter connectors.Counter) string {
	return fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %s", quote.Table(table), counter.Next)
}

// AddCounter implements sqlsink.Counting. The column must lead an index.
func (s *server) AddCounter(ctx context.Context, table string, column *connectors.Column, counter connectors.Counter) ([]string, error) {
	lines, next, err := s.shownLines(ctx, quote.Table(table))
	if err != nil {
		return nil, err
	}
	var present connectors.Fittings
	modify := ""
	for _, line := range lines {
		if readShownLine(&present, line, next); columnLine.FindString(line) == quote.Name(column.Name) {
			modify = strings.Replace(line, " DEFAULT NULL", "", 1)
		}
	}
	// The server would number the rows in which the column is null.
	nulls, err := s.Query(ctx, fmt.Sprintf("SELECT 1 FROM %s WHERE %s IS NULL LIMIT 1", quote.Table(table), quote.Name(column.Name)))
	switch {
	case err != nil:
		return nil, err
	case len(present.Counters) > 0 || counter.Step < 0 || len(nulls) > 0:
		return nil, fmt.Errorf("%s cannot be an AUTO_INCREMENT, of which a table has one that counts up and is never null; fill it in the application", column.Name)
	case !slices.ContainsFunc(present.Indexes, func(i connectors.Index) bool { return len(i.Columns) > 0 && i.Columns[0] == column.Name }):
		modify += " AUTO_INCREMENT, ADD INDEX (" + quote.Name(column.Name) + ")"
	default:
		modify += " AUTO_INCREMENT"
	}
	// Without that mode it would also renumber a row whose value is 0.
	return []string{
		"SET sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_VALUE_ON_ZERO')",
		fmt.Sprintf("ALTER TABLE %s MODIFY %s, AUTO_INCREMENT = %s", quote.Table(table), modify, counter.Next),
	}, nil
}
