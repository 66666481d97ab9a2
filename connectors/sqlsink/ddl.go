package sqlsink

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// OwnerMark is the comment on a table that the hub created, and may therefore widen.
const OwnerMark = "created by sinkhub"

// NewTable is a table to create.
type NewTable struct {
	connectors.Table
	// Unique are the origin columns of a keyless table. A server that has unique indexes gives them
	// one, so that a row which is delivered again is stored once.
	Unique []int
	// caveats has the names of the columns that each is true of.
	caveats map[string][]string
}

// Caveat notes a rare value that a column will not keep.
func (t *NewTable) Caveat(column int, text string) {
	if t.caveats == nil {
		t.caveats = map[string][]string{}
	}
	t.caveats[text] = append(t.caveats[text], t.Columns[column].Name)
}

// NoteRarities gives a Caveat to each column whose source can hold what only its own family can.
func (t *NewTable) NoteRarities(family string) {
	for i, column := range t.Columns {
		kind, from := column.Type.Kind, column.Type.Native.Family
		dated := kind == connectors.Date || kind == connectors.Timestamp
		switch {
		case from == family:
		case from == "mysql" && dated:
			t.Caveat(i, "a zero date is a dead letter, unless the source has zero_dates: as-null")
		case from == "postgres" && dated:
			t.Caveat(i, "infinity, or a year outside 1 to 9999, is a dead letter")
		case from == "postgres" && (kind == connectors.Float || kind == connectors.Decimal) && column.Native != "longtext" && column.Type.Native.Name != "money":
			t.Caveat(i, "NaN or infinity is a dead letter")
		case from == "sqlite" && kind != connectors.Text && kind != connectors.Any && kind != connectors.Bytes:
			t.Caveat(i, "a value that is not of the column's declared type is a dead letter")
		}
	}
}

// Body spells what goes between the brackets of CREATE TABLE, once each column has its Native type.
func (t *NewTable) Body(q Quoter) string {
	var lines []string
	for i, column := range t.Columns {
		line := q.Name(column.Name) + " " + column.Native
		if column.NotNull || slices.Contains(t.Key, i) {
			line += " NOT NULL"
		}
		lines = append(lines, line)
	}
	names := Statement{Table: &t.Table}
	if len(t.Key) > 0 {
		lines = append(lines, "PRIMARY KEY ("+names.Names(q, t.Key)+")")
	}
	if len(t.Unique) > 0 {
		lines = append(lines, "UNIQUE ("+names.Names(q, t.Unique)+")")
	}
	return "\n  " + strings.Join(lines, ",\n  ") + "\n"
}

func (s *Sink) layOut(name string, columns []connectors.Column, key []string) (*NewTable, error) {
	if len(s.settings.Key) > 0 || s.settings.Mode == ModeAppend {
		key = s.settings.Key
	}
	table := &NewTable{Table: connectors.Table{Name: name, Columns: slices.Clone(columns)}}
	var err error
	if table.Key, err = find(&table.Table, "key", key...); err == nil && s.settings.Version != "" {
		_, err = find(&table.Table, "version", s.settings.Version)
	}
	if err != nil {
		return nil, connectors.TargetFault(fmt.Errorf("%w among the declared columns", err))
	}
	if len(table.Key) == 0 {
		if s.settings.Version != "" || s.settings.Mode == ModeKeepFirst {
			return nil, connectors.TargetFault(fmt.Errorf("cannot create %s: version and mode: keep-first need the setting key", connectors.Quote(name)))
		}
		table.addOrigin()
	}
	return table, nil
}

// PlanCreate implements connectors.Planner.
func (s *Sink) PlanCreate(ctx context.Context, name string, columns []connectors.Column, key []string) (*connectors.Plan, error) {
	table, err := s.layOut(name, columns, key)
	if err != nil {
		return nil, err
	}
	statement, err := s.driver.Declare(ctx, table)
	plan := &connectors.Plan{Statement: statement, Columns: table.Columns[:len(columns)]}
	for _, text := range slices.Sorted(maps.Keys(table.caveats)) {
		plan.Notes = append(plan.Notes, "in "+strings.Join(table.caveats[text], ", ")+", "+text)
	}
	return plan, err
}

// CreateTable makes the table, with the setting key as its primary key.
func (s *Sink) CreateTable(ctx context.Context, name string, columns []connectors.Column, key []string) error {
	if err := s.pair.refuseDDL("table " + connectors.Quote(name)); err != nil {
		return err
	}
	table, err := s.layOut(name, columns, key)
	if err != nil {
		return err
	}
	if err = s.driver.Create(ctx, table); err == nil {
		return nil
	}
	if _, missing := s.driver.Inspect(ctx, name); missing == nil {
		return nil // another node was first
	}
	if isRefusal(err) {
		return connectors.TargetFault(fmt.Errorf("cannot create %s: %s", connectors.Quote(name), err.Error()))
	}
	return err
}

// AddColumn adds a nullable column unless the table has it.
func (s *Sink) AddColumn(ctx context.Context, table string, column connectors.Column) error {
	if column.Name == "" || strings.Contains(column.Name, "\x00") {
		return connectors.Refuse(connectors.UnknownField, "%s cannot be a column's name", connectors.Quote(column.Name))
	}
	if err := s.pair.refuseDDL("column " + connectors.Quote(column.Name) + " in " + connectors.Quote(table)); err != nil {
		return err
	}
	err := s.driver.Add(ctx, table, column)
	if err == nil {
		return nil
	}
	schema, unseen := s.driver.Inspect(ctx, table)
	switch {
	case unseen != nil:
		return unseen
	case schema.Find(column.Name) >= 0:
		return nil // another node was first
	case isRefusal(err):
		return connectors.Refuse(connectors.UnknownField, "the table cannot have this column: %v", err).In(column.Name)
	default:
		return err
	}
}

// Narrows implements connectors.Narrower.
func (s *Sink) Narrows(t connectors.Type) string { return s.driver.Narrows(t) }

// What servers' new columns commonly lack, for Narrows.
const (
	CutsToMicroseconds = "digits past the microsecond are cut"
	OnlyTimesOfDay     = "a time outside 00:00:00 to 24:00:00 is a dead letter"
)
