// Package postgres writes rows to PostgreSQL and Hologres.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/baselog"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// The sink types.
var (
	Postgres = connectors.SinkType{
		Name:    "postgres",
		Summary: "A table in PostgreSQL.",
		Rule:    connectors.StoreRule,
		// Narrow rows take many times their size in memory, and smaller batches keep more connections busy.
		JobSize:  connectors.MB,
		Settings: func() connectors.SinkSettings { return &Settings{} },
	}
	Hologres = connectors.SinkType{
		Name:     "hologres",
		Summary:  "A table in Hologres, written without transactions.",
		Rule:     connectors.StoreRule,
		Settings: func() connectors.SinkSettings { return &Settings{hologres: true} },
	}
)

// Settings are the sink's part of a definition.
type Settings struct {
	URL string `yaml:"url" example:"postgres://user@db.example:5432/database" required:"true" secret:"url" help:"postgres://user:password@host:port/database. It takes libpq's options, such as sslmode and sslrootcert."`
	sqlsink.Settings
	Merge    baselog.Settings `yaml:"merge" help:"How mode: base-log merges Log into Base."`
	hologres bool
	connectors.Reach
}

func checkURL(address string) error {
	u, err := sqlsink.ParseURL(address, "postgres", "postgresql")
	if err == nil && (u.Query().Has("password") || u.Query().Has("sslpassword")) {
		return errors.New("url: a password among the options would be shown; put it after the user's name, or set PGSSLPASSWORD for a key's")
	}
	return err
}

// Validate checks what needs no connection.
func (s *Settings) Validate() error {
	if err := checkURL(s.URL); err != nil {
		return err
	}
	if s.hologres && s.Mode == baselog.Mode {
		return errors.New("mode: base-log needs transactions, so it is not for Hologres; use upsert")
	}
	return s.Merge.CheckSQL(&s.Settings)
}

// Open does not connect.
func (s *Settings) Open(env connectors.Env) (connectors.Sink, error) {
	config, err := configWithin(s.Reach, s.URL)
	if err != nil {
		return nil, err
	}
	plain := &server{config: config, hologres: s.hologres, paired: env.TwoWay, session: s.Session, rests: map[string]rest{}}
	switch {
	case s.Mode == baselog.Mode:
		return baselog.New(newEngine(plain), s.Merge, s.Key, env)
	case s.hologres:
		return sqlsink.New(s.Settings, plain), nil
	default:
		return sqlsink.New(s.Settings, marked{plain}).InPair(env), nil
	}
}

// Config turns a postgres:// URL into the driver's settings, for a session in UTF-8 and UTC.
func Config(address string) (*pgx.ConnConfig, error) {
	if err := checkURL(address); err != nil {
		return nil, err
	}
	config, err := pgx.ParseConfig(address)
	if err != nil {
		// The driver's own message quotes the URL.
		if failure, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			failure.ConnString = "url"
		}
		return nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = sqlsink.ConnectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "sinkhub"
	}
	config.RuntimeParams["client_encoding"], config.RuntimeParams["timezone"] = "UTF8", "UTC"
	// Named statements would not survive a pooler, or a change to the table.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return config, nil
}

const quote = sqlsink.Quoter(`"`)

type server struct {
	config   *pgx.ConnConfig
	hologres bool
	paired   bool
	session  []string
	conn     *pgx.Conn
	lastUsed time.Time
	arrays   [][]byte // the parameters being built
	lines    []byte   // the same for COPY
	rests    map[string]rest
	// builtIn and builtInNames have the server's own types that this connection has looked up.
	builtIn      map[uint32]catalogType
	builtInNames map[field]connectors.NativeType
}

// use runs work, in bounded time, on a live connection.
func (s *server) use(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// Inside a transaction, a new connection would carry on without the rows written so far.
	if s.conn == nil || s.conn.PgConn().TxStatus() == 'I' {
		if err := s.connect(ctx); err != nil {
			return classify(err)
		}
	}
	err := classify(work(ctx))
	s.lastUsed = time.Now()
	return err
}

func (s *server) connect(ctx context.Context) (err error) {
	if s.conn != nil && !s.conn.IsClosed() && (time.Since(s.lastUsed) < time.Second || s.conn.Ping(ctx) == nil) {
		return nil
	}
	_ = s.Close()
	s.builtIn, s.builtInNames = map[uint32]catalogType{}, map[field]connectors.NativeType{}
	if s.conn, err = pgx.ConnectConfig(ctx, s.config); err != nil || len(s.session) == 0 {
		return err
	}
	for _, statement := range slices.Concat(s.session, undoSession) {
		// This way of sending takes only one statement.
		if _, err := s.conn.PgConn().ExecParams(ctx, statement, nil, nil, nil, nil).Close(); err != nil {
			_ = s.Close()
			return sqlsink.StatementError(statement, classify(err))
		}
	}
	return nil
}

// undoSession restores what values are read by, after a user's own settings.
var undoSession = []string{"SET client_encoding = 'UTF8'", "SET timezone = 'UTC'", "SET datestyle = ISO", "SET array_nulls = on", "SET standard_conforming_strings = on"}

func (s *server) Script(ctx context.Context, statements []string) error {
	own := &server{config: s.config, hologres: s.hologres, session: s.session}
	defer own.Close()
	if !s.hologres {
		// Closing would undo a transaction that they left open.
		statements = slices.Concat([]string{fmt.Sprint("SET lock_timeout = ", sqlsink.LockTimeout.Milliseconds())}, statements, []string{"COMMIT"})
	}
	return own.use(ctx, unbounded, func(ctx context.Context) error {
		for _, statement := range statements {
			if err := own.conn.PgConn().Exec(ctx, statement).Close(); err != nil {
				return sqlsink.StatementError(statement, classify(err))
			}
		}
		return nil
	})
}

func (s *server) exec(ctx context.Context, statements string) error {
	return s.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context) error {
		return s.conn.PgConn().Exec(ctx, statements).Close()
	})
}

// A deferred constraint would let a later row excuse an earlier one, depending on where batches end.
var begin = fmt.Sprintf("BEGIN; SET LOCAL lock_timeout = %d; SET LOCAL intervalstyle = postgres; SET CONSTRAINTS ALL IMMEDIATE",
	sqlsink.LockTimeout.Milliseconds())

func (s *server) Transact(ctx context.Context, work func() error) error {
	if s.hologres {
		return work()
	}
	return s.transact(ctx, begin, work)
}

func (s *server) transact(ctx context.Context, opening string, work func() error) error {
	err := s.exec(ctx, opening)
	if err == nil {
		err = work()
	}
	if err == nil {
		err = s.exec(ctx, "COMMIT")
	}
	// After anything but a bad row, a new connection also finds the new primary of a failover.
	if _, refused := errors.AsType[*connectors.RowError](err); err != nil && (!refused || s.exec(ctx, "ROLLBACK") != nil) {
		_ = s.Close()
	}
	return err
}

func (s *server) Create(ctx context.Context, table *sqlsink.NewTable) error {
	if err := s.enableVectors(ctx, table.Columns...); err != nil {
		return err
	}
	for _, column := range table.Columns {
		if err := checkName(column.Name); err != nil {
			return err
		}
	}
	if _, bare := sqlsink.SplitName(table.Name); checkName(bare) != nil {
		return checkName(bare)
	}
	statement, err := s.Declare(ctx, table)
	if err != nil {
		return err
	}
	name := quote.Table(table.Name)
	if s.paired {
		// The other direction tells conflicts by each row's former values.
		statement += "; ALTER TABLE " + name + " REPLICA IDENTITY FULL"
	}
	return s.Transact(ctx, func() error {
		if err := s.exec(ctx, statement); err != nil {
			return err
		}
		return s.exec(ctx, "COMMENT ON TABLE "+name+" IS '"+sqlsink.OwnerMark+"'")
	})
}

func (s *server) Add(ctx context.Context, table string, column connectors.Column) error {
	if err := s.enableVectors(ctx, column); err != nil {
		return err
	}
	if err := checkName(column.Name); err != nil {
		return err
	}
	native, first, err := s.declareType(ctx, column.Type)
	if err != nil {
		return err
	}
	return s.Transact(ctx, func() error {
		return s.exec(ctx, first+"ALTER TABLE "+quote.Table(table)+" ADD COLUMN "+quote.Name(column.Name)+" "+native)
	})
}

func (s *server) Empty(ctx context.Context, table string) error {
	// TRUNCATE would lock readers out, and fails on a table that is referenced.
	return s.exec(ctx, "DELETE FROM "+quote.Table(table))
}

const longestName = 63

func checkName(name string) error {
	if len(name) > longestName {
		return connectors.Refuse(connectors.TooLong, "the server would cut the name %s to %d bytes", connectors.Quote(name), longestName)
	}
	return nil
}

func (s *server) Close() error {
	if s.conn == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = s.conn.Close(ctx) // the goodbye is a courtesy; the socket closes either way
	s.conn = nil
	return nil
}
