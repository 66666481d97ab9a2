package sqlsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Scan is one table or query on one server, with the settings applied.
type Scan struct {
	// Table is what its records are rows of.
	Table *connectors.SourceTable

	settings *Settings
	origin   origin
	label    string
	server   Driver
	serverAt int
	Dialect
	table *Table
	// query is the user's, where it is read in place of a table.
	query string
	where string
	// selected is the SELECT list, which gives columns: those of Table, then any that are only looked at.
	selected []string
	columns  []Column
	// identity is where the columns start that tell one row from another, and guards where those end.
	identity, guards int
	key              []term
	cursor           *term
}

// term is a column or expression that rows are ordered by.
type term struct {
	sql string
	Column
}

func trimStatement(text string) string { return strings.Trim(text, "; \t\r\n") }

// enclose ends the line first, in case the user's text ends in a comment.
func enclose(text string) string { return "(" + text + "\n)" }

// endsInClause matches a where that goes on with LIMIT or ORDER BY, as DataX lets it.
var endsInClause = regexp.MustCompile(`(?i)\s(limit\s+\d[\d\s,]*(offset\s+\d+)?|order\s+by\s[^()']*)$`)

func (s *Source) describe(ctx context.Context, from origin) (_ *Scan, err error) {
	if from.Shard < 0 || from.Shard >= len(s.shards) || from.Query < 0 || from.Query > len(s.queriesOf(s.shards[from.Shard])) {
		return nil, connectors.TargetFault(errors.New("the definition no longer has a shard or query of the run under way"))
	}
	part := s.shards[from.Shard]
	scan := &Scan{settings: &s.settings, origin: from, where: trimStatement(s.settings.Where), label: part.label + from.Table}
	if from.Query > 0 {
		scan.query, scan.label = trimStatement(s.queriesOf(part)[from.Query-1]), fmt.Sprint(part.label, "query ", from.Query)
	}
	defer func() { err = blame(scan.label, err) }()
	if scan.server, scan.serverAt, err = part.reach(ctx); err != nil {
		return nil, err
	}
	if scan.Dialect = scan.server.Dialect(); from.Query > 0 {
		scan.table = &Table{Name: s.env.Connector, From: enclose(scan.query) + " AS q"}
		scan.table.Columns, err = scan.server.Probe(ctx, scan.query)
	} else {
		scan.table, err = scan.server.Describe(ctx, from.Schema, from.Table, from.Alone)
	}
	if err != nil {
		return nil, err
	}
	scan.Table = &connectors.SourceTable{Database: scan.table.Database, Schema: scan.table.Schema, Table: scan.table.Name, Server: part.server}
	if from.Query == 0 {
		scan.label = part.label + scan.Table.Name()
	} else if len(part.Queries) > 0 && part.label != "" {
		scan.label = fmt.Sprintf("%s of shard %d", scan.label, from.Shard+1) // two shards may share a server
	}
	if err := scan.selectColumns(ctx); err != nil {
		return nil, err
	}
	return scan, scan.findTerms(ctx)
}

func (s *Scan) add(columns ...Column) {
	for _, column := range columns {
		s.selected, s.columns = append(s.selected, s.Quote.Name(column.Name)), append(s.columns, column)
	}
}

func (s *Scan) probe(ctx context.Context, setting, expression string) ([]Column, error) {
	columns, err := s.server.Probe(ctx, "SELECT "+expression+"\nFROM "+s.table.From+" WHERE 1 = 0")
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", setting, connectors.Quote(expression), err)
	}
	return columns, nil
}

func (s *Scan) selectColumns(ctx context.Context) error {
	wanted := s.settings.Columns
	if len(wanted) == 0 || s.query != "" {
		wanted = []string{"*"}
	}
	var plain []Column
	for _, entry := range wanted {
		named := s.dataColumns()
		if column := s.table.Find(entry); column != nil {
			named = []Column{*column}
		} else if entry != "*" {
			computed, err := s.probe(ctx, "columns", entry)
			if err != nil {
				return err
			}
			s.selected, s.columns = append(s.selected, entry+"\n"), append(s.columns, computed...)
			continue
		}
		plain = append(plain, named...)
		s.add(named...)
	}
	if len(s.columns) == 0 {
		return connectors.TargetFault(errors.New("it has no columns"))
	}
	s.nameColumns()
	if !slices.ContainsFunc(s.table.Key, func(part string) bool {
		return !slices.ContainsFunc(plain, func(c Column) bool { return c.Name == part })
	}) {
		s.Table.Key = s.table.Key
	}
	// An expression such as NOW() would make a row look new to every run.
	if s.settings.Cursor != "" && len(plain) < len(s.columns) {
		s.identity = len(s.columns)
		s.add(s.table.Columns...)
	}
	s.guards = len(s.columns)
	for _, column := range plain {
		if column.Garbled != "" {
			s.selected = append(s.selected, fmt.Sprintf(column.Garbled, s.Quote.Name(column.Name)))
			s.columns = append(s.columns, Column{Column: connectors.Column{Name: column.Name}})
		}
	}
	return nil
}

// dataColumns leaves out the origin columns that the hub gave a table with no key. A target gets its own.
func (s *Scan) dataColumns() []Column {
	if s.query != "" {
		return s.table.Columns
	}
	return s.table.dataColumns()
}

func (t *Table) dataColumns() []Column {
	origin := connectors.Table{Columns: connectors.OriginColumns()}
	data := slices.DeleteFunc(slices.Clone(t.Columns), func(c Column) bool { return origin.Find(c.Name) >= 0 })
	if len(t.Key) > 0 || len(data)+len(origin.Columns) != len(t.Columns) {
		return t.Columns
	}
	return data
}

// nameColumns gives Table the columns, each with a name of its own, which a join's need not have.
func (s *Scan) nameColumns() {
	taken := map[string]bool{}
	for _, column := range s.columns {
		name := cmp.Or(column.Name, "column")
		column.Name = name
		for n := 2; taken[column.Name]; n++ {
			column.Name = fmt.Sprint(name, "_", n)
		}
		taken[column.Name], s.Table.Columns = true, append(s.Table.Columns, column.Column)
	}
}

func (s *Scan) findTerms(ctx context.Context) error {
	find := func(setting, text string) (*term, error) {
		found := &term{}
		if column := s.table.Find(text); column != nil {
			found.sql, found.Column = s.Quote.Name(column.Name), *column
		} else if columns, err := s.probe(ctx, setting, enclose(text)); err != nil {
			return nil, err
		} else {
			found.sql, found.Column = enclose(text), columns[0]
		}
		if found.Literal == nil {
			return nil, connectors.TargetFault(fmt.Errorf("%s: %s is of type %s, which has no order", setting, connectors.Quote(text), found.Native))
		}
		return found, nil
	}
	for _, text := range s.settings.SplitKey {
		part, err := find("split_key", text)
		if err != nil {
			return err
		}
		s.key = append(s.key, *part)
	}
	for i := 0; i < len(s.table.Key) && len(s.settings.SplitKey) == 0; i++ {
		column := s.table.Find(s.table.Key[i])
		if column.Literal == nil {
			break
		}
		s.key = append(s.key, term{s.Quote.Name(column.Name), *column})
	}
	if endsInClause.MatchString(s.where) {
		s.key = nil
	}
	if s.settings.Cursor == "" {
		return nil
	}
	var err error
	s.cursor, err = find("cursor", s.settings.Cursor)
	return err
}

// from spells the rest of a SELECT of the rows that meet the user's condition and these.
func (s *Scan) from(conditions ...string) string {
	switch {
	case s.where == "" && len(conditions) == 0:
		return " FROM " + s.table.From
	case len(conditions) == 0:
		return " FROM " + s.table.From + " WHERE " + s.where + "\n"
	case s.where != "":
		conditions = append([]string{enclose(s.where)}, conditions...)
	}
	return " FROM " + s.table.From + " WHERE " + strings.Join(conditions, " AND ")
}

// each streams the rows that meet the conditions, as the driver gives them.
func (s *Scan) each(ctx context.Context, conditions []string, row func([]connectors.Value) error) error {
	query := "SELECT " + strings.Join(s.selected, ", ") + s.from(conditions...)
	if s.query != "" && s.where == "" && len(conditions) == 0 {
		query = s.query // not every query can be a subquery
	}
	return s.server.Each(ctx, query, s.columns, func(cells []connectors.Value) error {
		if len(cells) != len(s.columns) {
			return errors.New("its columns changed as it was being read")
		}
		return row(cells)
	})
}
