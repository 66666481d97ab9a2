package mysql

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

// The source types.
var (
	Source = connectors.SourceType{
		Name: "mysql", Scans: true,
		Summary:  "Tables or queries in MySQL, MariaDB or ApsaraDB RDS for MySQL.",
		Settings: func() connectors.SourceSettings { return &SourceSettings{} },
	}
	AnalyticDBSource = connectors.SourceType{
		Name: "analyticdb", Scans: true,
		Summary:  "Tables or queries in AnalyticDB for MySQL 3.0, read without session settings.",
		Settings: func() connectors.SourceSettings { return &SourceSettings{analytic: true} },
	}
)

// SourceSettings are the source's part of a definition.
type SourceSettings struct {
	sqlsource.Servers
	sqlsource.Settings
	ClockSettings
	Session   []string `yaml:"session" help:"SET statements for each connection. The character set, sql_mode and, unless clocks is server, the time zone stay as the source needs them."`
	ZeroDates string   `yaml:"zero_dates" default:"keep" enum:"keep,as-null" help:"What becomes of 0000-00-00. With keep, MySQL and text columns store it, and for any other it is a dead letter."`
	Cascades  string   `yaml:"cascades" default:"block" enum:"block,target,ignore" help:"When changes are read, what becomes of a foreign key with CASCADE or SET NULL on a server that does not log what those change. target says that the target has the same keys, and ignore that it may keep such rows as they were."`
	analytic  bool
	connectors.Reach
}

// Validate checks what needs no connection.
func (s *SourceSettings) Validate() error {
	return cmp.Or(s.Settings.Validate(), s.Check(func(address string) error {
		_, _, err := parseURL(address)
		return err
	}))
}

// Confine implements connectors.Confiner.
func (s *SourceSettings) Confine() error {
	return s.Check(func(address string) error { return confine(&s.Reach, address) })
}

// Open does not connect.
func (s *SourceSettings) Open(env connectors.Env) (connectors.Source, error) {
	return sqlsource.New(s.Settings, s.All(), env, func(address string) (sqlsource.Driver, error) { return s.newReader(address, env.Zone) })
}

// readingMode keeps what changes the meaning of a user's SQL, and drops what would pad a CHAR or refuse a zero date as a bound.
const readingMode = `CONCAT_WS(',', 'ALLOW_INVALID_DATES', IF(FIND_IN_SET('ANSI_QUOTES', @@sql_mode), 'ANSI_QUOTES', NULL),
  IF(FIND_IN_SET('PIPES_AS_CONCAT', @@sql_mode), 'PIPES_AS_CONCAT', NULL),
  IF(FIND_IN_SET('NO_BACKSLASH_ESCAPES', @@sql_mode), 'NO_BACKSLASH_ESCAPES', NULL))`

const noLimit = "18446744073709551615"

func (s *SourceSettings) newReader(address string, zone *time.Location) (*reader, error) {
	config, err := Config(address)
	if err != nil {
		return nil, err
	}
	if s.Confined() {
		config.DialFunc = connectors.DialConfined
	}
	// A query may sort for hours before its first row. Keep-alives notice a server that is gone.
	config.ReadTimeout, config.RejectReadOnly = 0, false
	// A zone's name needs tables that few servers have. Values are read back with the same offset, so they are exact.
	now := time.Now().In(cmp.Or(zone, time.UTC))
	_, offset := now.Zone()
	r := &reader{config: config, cascades: s.Cascades, database: config.DBName, zone: time.FixedZone(now.Format("-07:00"), offset), zeroAsNull: s.ZeroDates == "as-null"}
	var opening []string
	if !s.analytic {
		opening = []string{
			// The server would drop a client that takes no rows for a minute, as when the sink stalls.
			fmt.Sprintf("SET NAMES utf8mb4, time_zone = %s, sql_mode = %s, sql_select_limit = %s, net_write_timeout = 31536000, autocommit = 1, sql_quote_show_create = 1",
				s.zone(r.zone.String()), readingMode, noLimit),
			"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
		}
	}
	connector, err := newConnector(config, slices.Concat(s.Session, opening))
	if err != nil {
		return nil, err
	}
	r.server = &server{Pool: sqlsink.Pool{DB: sql.OpenDB(connector), Classify: classify}, analytic: s.analytic, ClockSettings: s.ClockSettings}
	r.DB.SetMaxIdleConns(16)
	return r, nil
}

// reader is a sqlsource.Driver.
type reader struct {
	*server
	config     *driver.Config
	cascades   string
	database   string
	zone       *time.Location
	zeroAsNull bool
}

// Dialect avoids IS NULL, which also finds zero dates.
func (r *reader) Dialect() sqlsource.Dialect {
	if r.analytic {
		return sqlsource.Dialect{Quote: quote, IsNull: " IS NULL"}
	}
	return sqlsource.Dialect{Quote: quote, IsNull: " <=> NULL"}
}

func (r *reader) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sqlsink.ConnectTimeout)
	defer cancel()
	return classify(r.DB.PingContext(ctx))
}

func (r *reader) Each(ctx context.Context, query string, columns []sqlsource.Column, row func([]connectors.Value) error) error {
	// As text a FLOAT has only six digits.
	prepared := !r.analytic && slices.ContainsFunc(columns, func(c sqlsource.Column) bool { return c.Type.Kind == connectors.Float && c.Type.Bits == 32 })
	// Closing only the result would read all the rest of it.
	err := sqlsource.Stream(ctx, r.DB, query, prepared, sqldriver.Conn.Close, row)
	if errors.Is(err, driver.ErrInvalidConn) {
		return fmt.Errorf("the connection was lost before the last row: %w", err)
	}
	return classifyReading(err)
}

// classifyReading knows that a statement which would write, or is wrong for the data, stays so.
func classifyReading(err error) error {
	if failure, ok := errors.AsType[*driver.MySQLError](err); ok && slices.Contains([]string{"21", "25", "42"}, string(failure.SQLState[:2])) {
		return connectors.TargetFault(classify(err))
	}
	return classify(err)
}
