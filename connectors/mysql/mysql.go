// Package mysql writes rows to MySQL, MariaDB, RDS and AnalyticDB for MySQL.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// The sink types.
var (
	MySQL = connectors.SinkType{
		Name:     "mysql",
		Summary:  "A table in MySQL, MariaDB or ApsaraDB RDS for MySQL.",
		Rule:     connectors.DatabaseRule,
		Settings: func() connectors.SinkSettings { return &Settings{} },
	}
	AnalyticDB = connectors.SinkType{
		Name:     "analyticdb",
		Summary:  "A table in AnalyticDB for MySQL 3.0, written without transactions or session settings.",
		Rule:     connectors.DatabaseRule,
		Settings: func() connectors.SinkSettings { return &Settings{analytic: true} },
	}
)

// Settings are the sink's part of a definition.
type Settings struct {
	URL string `yaml:"url" example:"mysql://user@db.example:3306/database" required:"true" secret:"url" help:"mysql://user:password@host:port/database. Its options are tls, tls-ca, tls-cert, tls-key and socket."`
	sqlsink.Settings
	ClockSettings
	analytic bool
	connectors.Reach
}

// Validate checks what needs no connection.
func (s *Settings) Validate() error {
	if _, _, err := parseURL(s.URL); err != nil {
		return err
	}
	if s.Mode == "base-log" {
		return fmt.Errorf("mode: %s is for MaxCompute, PostgreSQL and SQLite; use upsert", s.Mode)
	}
	if s.analytic && len(s.Session) > 0 {
		return errors.New("session: AnalyticDB takes no SET")
	}
	return s.Settings.Validate()
}

// Open does not connect.
func (s *Settings) Open(env connectors.Env) (connectors.Sink, error) {
	config, err := Config(s.URL)
	if err != nil {
		return nil, err
	}
	if s.Confined() {
		config.DialFunc = connectors.DialConfined
	}
	var opening []string
	if !s.analytic {
		opening = append(slices.Clone(s.Session), writingSession+s.zone("+00:00"))
	}
	if len(s.Session) > 0 {
		opening = append(opening, undoSession)
	}
	if env.TwoWay {
		opening = append(opening, pairSession)
	}
	connector, err := newConnector(config, opening)
	if err != nil {
		return nil, err
	}
	plain := &server{Pool: sqlsink.Pool{DB: sql.OpenDB(connector), Classify: classify}, analytic: s.analytic, ClockSettings: s.ClockSettings, config: config, opening: opening}
	if s.analytic {
		return sqlsink.New(s.Writing(env.Positions), plain), nil
	}
	return sqlsink.New(s.Writing(env.Positions), newMarked(plain)).InPair(env), nil
}

// writingSession comes after a user's own settings. STRICT_TRANS_TABLES would let MyISAM coerce every row
// of a statement but the first.
var writingSession = fmt.Sprintf("SET NAMES utf8mb4, sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', "+
	"autocommit = 1, sql_quote_show_create = 1, innodb_lock_wait_timeout = %[1]v, lock_wait_timeout = %[1]v, time_zone = ", sqlsink.LockTimeout.Seconds())

// undoSession restores what else upserts and the fence rely on.
const undoSession = "SET unique_checks = 1, completion_type = 0, sql_auto_is_null = 0, sql_select_limit = " + noLimit

const quote = sqlsink.Quoter("`")

type server struct {
	sqlsink.Pool
	ClockSettings
	analytic bool
	config   *driver.Config
	opening  []string
	text     []byte // the statement being built
}

func (s *server) Transact(ctx context.Context, work func() error) error {
	if s.analytic {
		return work()
	}
	return s.Pool.Transact(ctx, work)
}

func (s *server) Create(ctx context.Context, table *sqlsink.NewTable) error {
	statement, err := s.Declare(ctx, table)
	if err == nil {
		_, err = s.Exec(ctx, statement)
	}
	return err
}

func (s *server) Add(ctx context.Context, table string, column connectors.Column) error {
	if err := basicPlane(&connectors.Value{Text: column.Name}); err != nil {
		return err
	}
	traits, err := s.declaringTraits(ctx)
	if err == nil {
		_, err = s.Exec(ctx, "ALTER TABLE "+quote.Table(table)+" ADD COLUMN "+quote.Name(column.Name)+" "+cmp.Or(traits.sameType(column.Type, false), nativeType(column.Type)))
	}
	return err
}

func (s *server) Script(ctx context.Context, statements []string) error {
	config := s.config.Clone()
	config.ReadTimeout, config.MultiStatements = 0, true
	connector, err := newConnector(config, s.opening)
	if err != nil {
		return err
	}
	pool := sqlsink.Pool{DB: sql.OpenDB(connector), Classify: classify}
	defer pool.Close()
	if !s.analytic {
		statements = append(statements, "COMMIT") // or closing would undo a transaction that they left open
	}
	return pool.Script(ctx, statements)
}

func (s *server) Empty(ctx context.Context, table string) error {
	// TRUNCATE needs the right to drop the table, and fails on one that is referenced.
	verb := "DELETE FROM "
	if s.analytic {
		verb = "TRUNCATE TABLE " // its DELETE needs a primary key
	} else if alone, err := s.refersOnlyToItself(ctx, table); err != nil {
		return err
	} else if alone {
		// The server checks row by row, so one that a later row refers to could not go. Each comment is for one kind of server.
		verb = "/*M! SET STATEMENT foreign_key_checks = 0 FOR */ DELETE /*+ SET_VAR(foreign_key_checks = OFF) */ FROM "
	}
	_, err := s.Exec(ctx, verb+quote.Table(table))
	return err
}

// refersOnlyToItself reports whether a table has a foreign key to itself, and no other's rows can refer to it.
func (s *server) refersOnlyToItself(ctx context.Context, table string) (alone bool, err error) {
	referrers, err := s.Referrers(ctx, table)
	database, bare := sqlsink.SplitName(table)
	for _, referrer := range referrers {
		if theirs, name := sqlsink.SplitName(referrer); name == bare && theirs == database {
			alone = true
		} else if rows, err := s.Query(ctx, "SELECT 1 FROM "+quote.Table(referrer)+" LIMIT 1"); err != nil || len(rows) > 0 {
			return false, err
		}
	}
	return alone, err
}
