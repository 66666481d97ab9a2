package maxcompute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/baselog"
)

func (s *Settings) checkMode() error {
	switch {
	case s.Mode == baselog.Mode && len(s.Partition) > 0:
		return errors.New("mode: base-log partitions its tables itself; remove partition")
	case s.Mode != baselog.Mode && len(s.Key) > 0:
		return errors.New("key needs mode: base-log, because a MaxCompute table only appends")
	}
	return s.Merge.Check(s.Mode, s.Table)
}

// engine is a baselog.Engine. Its sink has no partition formats, so each row names its partition.
type engine struct{ *Sink }

// Describe refuses the types that Pick has no aggregate for. The hub makes no such column itself.
func (e engine) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	table, err := e.Sink.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, column := range table.Columns {
		if kind := column.Type.Kind; kind == connectors.JSON || kind == connectors.Any {
			return nil, connectors.TargetFault(fmt.Errorf("mode: base-log cannot merge %s.%s, which is %s; keep it as a STRING", name, column.Name, column.Native))
		}
	}
	return table, nil
}

func (e engine) Exec(ctx context.Context, statement string) error {
	_, err := e.client.Run(ctx, statement+";")
	return err
}

func (e engine) Values(ctx context.Context, query string) ([]string, error) {
	text, err := e.client.Run(ctx, query+";")
	_, rows, _ := strings.Cut(text, "\n")
	return strings.Fields(strings.ReplaceAll(rows, `"`, "")), err
}

func (e engine) ViewText(ctx context.Context, name string) (string, error) {
	schema, err := e.client.Schema(ctx, name)
	if err != nil {
		return "", err
	}
	return schema.ViewText, nil
}

func (e engine) Partitions(ctx context.Context, table baselog.Partitioned) (values []string, err error) {
	text, err := e.client.Run(ctx, "SHOW PARTITIONS "+Quote(table.Name)+";")
	for _, line := range strings.Fields(strings.ReplaceAll(text, `"`, "")) {
		if value, found := strings.CutPrefix(line, table.By+"="); found {
			values = append(values, value)
		}
	}
	return values, err
}

// Detach has nothing to do, since a view holds no table in place.
func (engine) Detach(context.Context, string) (before, after []string, err error) {
	return nil, nil, nil
}

// Exclusively has no lock to take. Each statement is harmless beside another node's.
func (engine) Exclusively(_ context.Context, _ string, work func() error) error { return work() }

func (engine) Quote(column string) string    { return Quote(column) }
func (engine) QuoteTable(name string) string { return Quote(name) }
func (engine) CheckColumn(name string) error { return checkName("column", name) }
func (engine) MaxColumns() int               { return 500 }
func (engine) SequenceType() string          { return "STRING" }
func (engine) Position() string              { return "INSTR" }

func (engine) Sibling(name, suffix string) (string, error) {
	return name + suffix, checkName("table", name+suffix)
}

func (engine) TypeOf(column connectors.Column) string {
	return cmp.Or(strings.TrimSuffix(column.Native, partitionMark), TypeName(column.Type))
}

func (engine) Pick(column connectors.Column, value, condition string) string {
	aggregate := "MAX"
	if column.Type.Kind == connectors.Bool {
		aggregate = "BOOL_AND" // MAX takes no boolean
	}
	return fmt.Sprintf("%s(CASE WHEN %s THEN %s END)", aggregate, condition, value)
}

func (engine) Whole(table *connectors.Table) string {
	if _, partition := split(table); len(partition) > 0 {
		return Quote(table.Name) + " WHERE " + Quote(partition[0].Name) + " IS NOT NULL"
	}
	return Quote(table.Name)
}

// Create sets no lifecycle, which would remove an idle table's only Base.
func (engine) Create(table baselog.Partitioned, columns []string, _ [][]string) []string {
	return []string{fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) COMMENT '%s' PARTITIONED BY (%s STRING)",
		Quote(table.Name), strings.Join(columns, ", "), ownedComment, Quote(table.By))}
}

func (engine) AddColumn(table, declaration string) string {
	return fmt.Sprintf("ALTER TABLE %s ADD COLUMNS IF NOT EXISTS (%s)", Quote(table), declaration)
}

func (engine) Fill(table baselog.Partitioned, partition string, _ []string, values, from string) []string {
	return []string{fmt.Sprintf("INSERT OVERWRITE TABLE %s PARTITION (%s = '%s')\nSELECT %s\nFROM %s", Quote(table.Name), Quote(table.By), partition, values, from)}
}

func (engine) ReplaceView(name, query string) []string {
	return []string{"CREATE OR REPLACE VIEW " + Quote(name) + " AS\n" + query}
}

func (engine) Drop(table baselog.Partitioned, partitions []string) (statements []string) {
	for _, partition := range partitions {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s DROP IF EXISTS PARTITION (%s = '%s')", Quote(table.Name), Quote(table.By), partition))
	}
	return statements
}
