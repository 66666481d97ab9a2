package maxcompute

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aliyun/aliyun-odps-go-sdk/odps"
	"github.com/aliyun/aliyun-odps-go-sdk/odps/tableschema"

	"github.com/sinkhub/sinkhub/connectors"
)

const (
	ownedComment = "Created by sinkhub"
	maxColumns   = 1200
	ddlTimeout   = 5 * time.Minute
	// partitionMark ends the Native of a partition column, so that a Table says all that Write needs.
	partitionMark = " PARTITION"
)

// Schema reads a table's definition, or gives an error that wraps connectors.ErrNoTable.
func (c *Client) Schema(ctx context.Context, name string) (*tableschema.TableSchema, error) {
	if err := checkName("table", name); err != nil {
		return nil, connectors.TargetFault(err)
	}
	table := odps.NewTable(c.api(ctx), c.settings.Project, c.settings.Schema, name)
	err := classify(table.Load())
	if r, ok := errors.AsType[*refusal](err); ok && r.status == http.StatusNotFound && r.code != "NoSuchProject" {
		return nil, fmt.Errorf("%s.%s: %w (%.200s)", c.settings.Project, name, connectors.ErrNoTable, r.message)
	} else if err != nil {
		return nil, err
	}
	schema := table.Schema()
	schema.Comment = table.Comment()
	return &schema, nil
}

// Describe gives the data columns and then the partition columns.
func (s *Sink) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	schema, err := s.client.Schema(ctx, name)
	if err != nil {
		return nil, err
	}
	table, err := s.describe(name, schema)
	if err != nil {
		return nil, connectors.TargetFault(fmt.Errorf("table %s: %w", name, err))
	}
	return table, nil
}

func (s *Sink) describe(name string, schema *tableschema.TableSchema) (*connectors.Table, error) {
	if schema.IsVirtualView || schema.IsMaterializedView || schema.IsExternal || len(schema.PrimaryKeys) > 0 {
		return nil, errors.New("it is a view, an external table or a Delta table with a primary key; Batch Tunnel writes only ordinary tables")
	}
	table := &connectors.Table{Name: name, Owned: schema.Comment == ownedComment, Independent: true}
	for i, stored := range slices.Concat(schema.Columns, schema.PartitionColumns) {
		if stored.GenerateExpression != nil {
			return nil, fmt.Errorf("column %s is computed by MaxCompute, which is not supported", stored.Name)
		}
		column := newCodec(stored.Name, stored.Type).Column
		column.NotNull = stored.NotNull
		if i >= len(schema.Columns) {
			column.Native += partitionMark
			s.layout.guard(&column)
			column.Filled = s.layout.format(column.Name) != ""
		}
		table.Columns = append(table.Columns, column)
	}
	if !table.HasOrigin() {
		table.Notes = append(table.Notes, "repeats are possible; to make them removable run: ALTER TABLE "+Quote(name)+
			" ADD COLUMNS (`_incarnation` STRING, `_partition` INT, `_offset` BIGINT, `_row` INT); or give dedup a --key")
	}
	return table, s.layout.suits(table)
}

// split returns a described table's data columns and partition columns.
func split(table *connectors.Table) (stored, partition []connectors.Column) {
	at := len(table.Columns)
	for at > 0 && strings.HasSuffix(table.Columns[at-1].Native, partitionMark) {
		at--
	}
	return table.Columns[:at], table.Columns[at:]
}

// CreateTable makes a table with origin columns, partitioned as the settings say.
func (s *Sink) CreateTable(ctx context.Context, name string, columns []connectors.Column, _ []string) error {
	var stored []string
	partition := make([]string, len(s.layout.levels))
	for i, level := range s.layout.levels {
		partition[i] = Quote(level.name) + " STRING"
	}
	for _, column := range connectors.ChangeColumns() {
		if s.live && (&connectors.Table{Columns: columns}).Find(column.Name) < 0 {
			columns = append(slices.Clip(columns), column)
		}
	}
	for _, column := range withOrigin(columns) {
		text, err := declaration(column)
		switch at := s.layout.find(column.Name); {
		case err != nil:
			return connectors.TargetFault(err)
		case at >= 0:
			partition[at] = text
		case column.NotNull && (!s.live || s.declared.Find(column.Name) >= 0): // a delete may give only its key
			stored = append(stored, text+" NOT NULL")
		default:
			stored = append(stored, text)
		}
	}
	statement := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) COMMENT '%s'", Quote(name), strings.Join(stored, ", "), ownedComment)
	if len(partition) > 0 {
		statement += " PARTITIONED BY (" + strings.Join(partition, ", ") + ")"
	}
	return s.alter(ctx, statement)
}

// AddColumn adds a nullable column, unless another node just has.
func (s *Sink) AddColumn(ctx context.Context, name string, column connectors.Column) error {
	text, err := declaration(column)
	if err != nil {
		return connectors.Refuse(connectors.UnknownField, "%v", err).In(column.Name)
	}
	schema, err := s.client.Schema(ctx, name)
	if err != nil {
		return err
	} else if len(schema.Columns) >= maxColumns {
		return connectors.Refuse(connectors.UnknownField, "the table has MaxCompute's limit of %d columns", maxColumns).In(column.Name)
	}
	return s.alter(ctx, fmt.Sprintf("ALTER TABLE %s ADD COLUMNS IF NOT EXISTS (%s)", Quote(name), text))
}

func (s *Sink) alter(ctx context.Context, statement string) error {
	ctx, cancel := context.WithTimeout(ctx, ddlTimeout)
	defer cancel()
	_, err := s.client.Run(ctx, statement+";")
	return err
}

func declaration(column connectors.Column) (string, error) {
	return Quote(column.Name) + " " + TypeName(column.Type), checkName("column", column.Name)
}

// TypeName is the MaxCompute type that holds every value of t. Where there is none, it is STRING.
func TypeName(t connectors.Type) string {
	switch {
	case t.Kind == connectors.Int && t.Unsigned && t.Bits == 64:
		return "DECIMAL(20,0)"
	case t.Kind == connectors.Int && t.Unsigned:
		return "BIGINT"
	case t.Kind == connectors.Decimal && t.Precision == 0:
		return "DECIMAL(38,18)"
	case t.Kind == connectors.Bytes:
		return "BINARY"
	case t.Kind == connectors.Timestamp && t.Zoned:
		return "TIMESTAMP"
	case t.Kind == connectors.Timestamp:
		return "TIMESTAMP_NTZ"
	case t.Kind == connectors.Bool, t.Kind == connectors.Int, t.Kind == connectors.Float, t.Kind == connectors.Date,
		t.Kind == connectors.Decimal && t.Precision <= 38 && t.Scale <= 18,
		t.Kind == connectors.Text && t.Length > 0 && t.Length <= 65535:
		return strings.ToUpper(t.String())
	default:
		return "STRING"
	}
}
