package postgres

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

// The source types.
var (
	Source = connectors.SourceType{
		Name: "postgres", Scans: true,
		Summary:  "Tables or queries in PostgreSQL.",
		Settings: func() connectors.SourceSettings { return &SourceSettings{} },
	}
	HologresSource = connectors.SourceType{
		Name: "hologres", Scans: true,
		Summary:  "Tables or queries in Hologres, read without transactions.",
		Settings: func() connectors.SourceSettings { return &SourceSettings{hologres: true} },
	}
)

// SourceSettings are the source's part of a definition.
type SourceSettings struct {
	sqlsource.Servers
	sqlsource.Settings
	Publication string `yaml:"publication" help:"When changes are read, a publication that the tables' owner has made. By default the hub keeps one of its own, for which the account must own the tables."`
	hologres    bool
	connectors.Reach
}

// Validate checks what needs no connection.
func (s *SourceSettings) Validate() error {
	switch _, live := s.Reads(); {
	case live && s.hologres:
		return errNoLog
	case !live && s.Publication != "":
		return errors.New("publication is for reading changes; set read: full+changes, or remove it")
	}
	return cmp.Or(s.Settings.Validate(), s.Check(checkURL))
}

// Confine implements connectors.Confiner.
func (s *SourceSettings) Confine() error {
	return s.Check(func(address string) error { return confine(&s.Reach, address) })
}

// Open does not connect.
func (s *SourceSettings) Open(env connectors.Env) (connectors.Source, error) {
	zone := literal(cmp.Or(env.Zone, time.UTC).String())
	if strings.Contains(zone, ":") {
		zone = "INTERVAL " + zone + " HOUR TO MINUTE" // as text, an offset would count westwards
	}
	// Settings that end with a transaction reach no other client of a pooler.
	opening := "SET LOCAL datestyle = ISO; SET LOCAL intervalstyle = postgres; SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL TIME ZONE " + zone
	if s.hologres {
		opening = strings.ReplaceAll(opening, " LOCAL", "")
	} else {
		opening = beginReading + opening
	}
	_, live := s.Reads()
	return sqlsource.New(s.Settings, s.All(), env, func(address string) (sqlsource.Driver, error) {
		config, err := configWithin(s.Reach, address)
		return &reader{config: config, hologres: s.hologres, opening: opening, live: live, publication: s.Publication}, err
	})
}

const beginReading = "BEGIN READ ONLY; "

// literal quotes a text in a way that holds whatever standard_conforming_strings is.
func literal(text string) string { return "E'" + escapeLiteral.Replace(text) + "'" }

var escapeLiteral = strings.NewReplacer(`'`, `''`, `\`, `\\`)

// reader is a sqlsource.Driver.
type reader struct {
	config   *pgx.ConnConfig
	hologres bool
	opening  string
	// live leaves generated columns out, as the log does.
	live        bool
	publication string
	mu          sync.Mutex
	idle        []*server
}

// unbounded is for a query, which may sort for hours and then wait for the sink.
const unbounded = time.Duration(math.MaxInt64)

// use lends work a connection that is set up for reading.
func (r *reader) use(ctx context.Context, limit time.Duration, work func(context.Context, *server) error) error {
	r.mu.Lock()
	s := &server{config: r.config, hologres: r.hologres}
	if last := len(r.idle) - 1; last >= 0 {
		s, r.idle = r.idle[last], r.idle[:last]
	}
	r.mu.Unlock()
	err := s.exec(ctx, r.opening)
	if err == nil {
		err = s.use(ctx, limit, func(ctx context.Context) error { return work(ctx, s) })
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == "25006" {
		err = connectors.TargetFault(err) // the query would write
	}
	if err != nil || !r.hologres && s.exec(ctx, "ROLLBACK") != nil {
		_ = s.Close()
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = append(r.idle, s)
	return nil
}

func (r *reader) Dialect() sqlsource.Dialect {
	return sqlsource.Dialect{Quote: quote, IsNull: " IS NULL", ComparesRows: !r.hologres}
}

func (r *reader) Ping(ctx context.Context) error {
	return r.use(ctx, sqlsink.ConnectTimeout, func(context.Context, *server) error { return nil })
}

func (r *reader) Each(ctx context.Context, query string, _ []sqlsource.Column, row func([]connectors.Value) error) error {
	return r.use(ctx, unbounded, func(ctx context.Context, s *server) error {
		ctx, abandon := context.WithCancel(ctx)
		defer abandon()
		result := s.conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
		cells := make([]connectors.Value, len(result.FieldDescriptions()))
		for result.NextRow() {
			for i, text := range result.Values() {
				if cells[i] = connectors.TextValue(connectors.View(text)); text == nil {
					cells[i].Kind = connectors.Null
				}
			}
			if err := row(cells); err != nil {
				abandon() // or closing the result would read all the rest
				_, _ = result.Close()
				return err
			}
		}
		_, err := result.Close()
		return err
	})
}

func (r *reader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.idle {
		_ = s.Close()
	}
	r.idle = nil
	return nil
}
