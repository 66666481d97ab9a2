package baselog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// Relational is the part of an Engine that PostgreSQL and SQLite share. A partition is the rows
// with one value in an indexed column.
type Relational struct {
	connectors.Sink
	connectors.Describer
	connectors.Alterer
	driver sqlsink.Driver
	table  func(name string) string
}

// NewRelational writes through a driver, whose transactions it shares.
func NewRelational(driver sqlsink.Driver, quoteTable func(string) string) Relational {
	plain := sqlsink.New(sqlsink.Settings{Mode: sqlsink.ModeUpsert}, driver)
	return Relational{plain, plain, plain, driver, quoteTable}
}

// CheckSQL is Check for a SQL sink.
func (s *Settings) CheckSQL(sink *sqlsink.Settings) error {
	if sink.Mode == Mode && sink.Version != "" {
		return errors.New("version needs mode: upsert, because mode: base-log orders changes by their sequence")
	}
	return errors.Join(sink.Validate(), s.Check(sink.Mode, sink.Table))
}

const quote = sqlsink.Quoter(`"`)

// Quote implements Dialect.
func (Relational) Quote(column string) string { return quote.Name(column) }

// Values implements Engine.
func (r Relational) Values(ctx context.Context, query string) (values []string, err error) {
	err = r.driver.Each(ctx, query, func(row []sql.RawBytes) error {
		values = append(values, string(row[0]))
		return nil
	})
	return values, err
}

// QuoteAll lists names.
func (r Relational) QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = r.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// QuoteTable implements Dialect.
func (r Relational) QuoteTable(name string) string { return r.table(name) }

// Whole implements Dialect.
func (r Relational) Whole(table *connectors.Table) string { return r.table(table.Name) }

// AddColumn implements Dialect.
func (r Relational) AddColumn(table, declaration string) string {
	return "ALTER TABLE " + r.table(table) + " ADD COLUMN " + declaration
}

// Fill implements Dialect.
func (r Relational) Fill(table Partitioned, partition string, columns []string, values, from string) []string {
	return []string{fmt.Sprintf("INSERT INTO %s (%s, %s)\nSELECT %s, '%s'\nFROM %s", r.table(table.Name), r.QuoteAll(columns), r.Quote(table.By), values, partition, from)}
}

// Drop implements Dialect.
func (r Relational) Drop(table Partitioned, partitions []string) []string {
	if len(partitions) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("DELETE FROM %s WHERE %s BETWEEN '%s' AND '%s'", r.table(table.Name), r.Quote(table.By), partitions[0], partitions[len(partitions)-1])}
}

// Partitions steps through the index from each value to the next, rather than read every row.
func (r Relational) Partitions(ctx context.Context, table Partitioned) ([]string, error) {
	return r.Values(ctx, fmt.Sprintf("WITH RECURSIVE _found (p) AS (SELECT MIN(%s) FROM %s UNION ALL "+
		"SELECT (SELECT MIN(t.%[1]s) FROM %[2]s t WHERE t.%[1]s > _found.p) FROM _found WHERE p IS NOT NULL) "+
		"SELECT p FROM _found WHERE p IS NOT NULL", r.Quote(table.By), r.table(table.Name)))
}
