// Package binlog_test follows the binlogs of real MariaDB and MySQL servers.
package binlog_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/discard"
	"github.com/sinkhub/sinkhub/connectors/mysql"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/hub/definition"
)

func TestMain(m *testing.M) { harness.Main(m) }

const both = "mariadb mysql"

// follower is a database, its log, and a receiver that spells each event as a line.
type follower struct {
	testing.TB
	db     *servers.Database
	maria  bool
	twoWay bool
	source connectors.Scanner
	log    connectors.Log

	at, end connectors.Position
	known   map[string]connectors.KnownTable
	lines   []string
	// places has each line's transaction and index.
	places []string
	// before is called with each event, if it is set.
	before func(*connectors.LogEvent) error
}

func on(t *testing.T, kinds string, test func(*follower)) {
	t.Parallel()
	for kind := range strings.FieldsSeq(kinds) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(newFollower(t, kind))
		})
	}
}

func newFollower(t testing.TB, kind string) *follower {
	if kind == "mariadb" {
		return &follower{TB: t, db: servers.LoggedMariaDB(t), maria: true}
	}
	return &follower{TB: t, db: servers.LoggedMySQL(t)}
}

// exec runs the statements in one session, which then ends.
func (f *follower) exec(statements ...string) {
	f.Helper()
	f.db.DB.SetMaxIdleConns(0)
	conn, err := f.db.DB.Conn(f.Context())
	harness.Must(f, err)
	defer conn.Close()
	for _, statement := range statements {
		if _, err := conn.ExecContext(f.Context(), statement); err != nil {
			f.Fatalf("%.300s: %v", statement, err)
		}
	}
}

func (f *follower) open(url, settings string) {
	f.Helper()
	catalog := connectors.Catalog{Sources: []connectors.SourceType{mysql.Source}, Sinks: []connectors.SinkType{discard.Sink}}
	all, err := definition.Loader{Catalog: catalog}.Parse("live.yaml",
		fmt.Appendf(nil, "name: live\nsource: {type: mysql, url: %q, read: changes, %s}\nsink: {type: discard}\n", url, settings))
	harness.Must(f, err)
	given := all[0].Source
	env := connectors.Env{Connector: f.Name(), Includes: given.Mapping.Includes, Zone: given.Mapping.TimeZone.Location, TwoWay: f.twoWay}
	for _, pattern := range given.Mapping.Tables {
		env.Patterns = append(env.Patterns, string(pattern))
	}
	source, err := given.Live.Settings.Open(env)
	harness.Must(f, err)
	f.Cleanup(func() { source.(io.Closer).Close() })
	logs, err := source.(connectors.Logged).Logs()
	harness.Must(f, err)
	f.source, f.log = source.(connectors.Scanner), logs[0]
}

// begin starts as the hub does.
func (f *follower) begin(settings string) {
	f.Helper()
	f.open(f.db.URL, settings)
	f.restart()
}

func (f *follower) restart() {
	f.Helper()
	tables, err := f.log.Tables(f.Context())
	harness.Must(f, err)
	f.known = map[string]connectors.KnownTable{}
	for _, table := range tables {
		if table.Followed {
			f.known[table.Name()] = connectors.KnownTable{SourceTable: table.SourceTable}
		}
	}
	f.at, err = f.log.Begin(f.Context())
	harness.Must(f, err)
}

var errCaughtUp = errors.New("caught up")

func (f *follower) Known() map[string]connectors.KnownTable { return maps.Clone(f.known) }

func (f *follower) Reached(at connectors.Position) error {
	if f.at = at; f.log.Passed(at, f.end) {
		return errCaughtUp
	}
	return nil
}

func (f *follower) Take(e *connectors.LogEvent) error {
	if f.before != nil {
		if err := f.before(e); err != nil {
			return err
		}
	}
	words := []string{[]string{"", "insert", "update", "delete", "shape", "truncate", "drop", "rename", "unfollowed"}[e.Kind], e.Table.Table}
	switch e.Kind {
	case connectors.TableShaped:
		f.known[e.Table.Name()] = connectors.KnownTable{SourceTable: e.Table, Memo: e.Memo}
		var names []string
		for _, column := range e.Table.Columns {
			names = append(names, column.Name+map[bool]string{true: "*"}[slices.Contains(e.Table.Key, column.Name)])
		}
		words = append(words, strings.Join(names, ","), map[bool]string{true: "created"}[e.Created],
			map[bool]string{true: "rewritten"}[e.Rewritten && !e.Replaced], map[bool]string{true: "replaced"}[e.Replaced])
	case connectors.TableRenamed:
		words = append(words, e.NewName.Table)
		fallthrough
	case connectors.TableDropped:
		delete(f.known, e.Table.Name())
	}
	for _, row := range [][]connectors.Value{e.Before, e.After} {
		if row != nil && e.Table != f.known[e.Table.Name()].SourceTable {
			f.Errorf("a row of %s has a shape that was not given", e.Table.Name())
		} else if row != nil && e.Unreadable == nil {
			words = append(words, string(connectors.NewSpeller(e.Table.Columns).Spell(row)))
		}
	}
	if e.Unreadable != nil {
		words = append(words, e.Unreadable.Error())
	}
	f.lines = append(f.lines, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "))
	f.places = append(f.places, fmt.Sprint(e.Transaction, " ", e.Index))
	return nil
}

// follow reads up to the log's present end, in a call of its own.
func (f *follower) follow() (err error) {
	ctx, cancel := context.WithTimeout(f.Context(), 90*time.Second)
	defer cancel()
	f.lines, f.places = nil, nil
	if f.end, err = f.log.End(ctx); err == nil {
		err = f.log.Follow(ctx, f.at, f)
	}
	if errors.Is(err, errCaughtUp) {
		return nil
	}
	return err
}

// gives follows the log, and compares the lines without their quotation marks.
func (f *follower) gives(want ...string) {
	f.Helper()
	harness.Must(f, f.follow())
	if got := strings.ReplaceAll(strings.Join(f.lines, "\n"), `"`, ""); got != strings.Join(want, "\n") {
		f.Errorf("the log gave\n%.3000s\nand not\n%s", got, strings.Join(want, "\n"))
	}
}

func (f *follower) loses(why string) {
	f.Helper()
	err := f.follow()
	if _, lost := errors.AsType[*connectors.LostLog](err); !lost || !strings.Contains(err.Error(), why) || len(f.lines) > 0 {
		f.Errorf("got %v after %q, and wanted a lost log: %s", err, f.lines, why)
	}
}

// findings gives a line for each, which starts with ! for a fault.
func (f *follower) findings() (text string) {
	f.Helper()
	findings, err := f.log.Check(f.Context())
	harness.Must(f, err)
	for _, finding := range findings {
		text += map[bool]string{true: "!"}[finding.Fault] + finding.Text + " → " + finding.Fix + "\n"
	}
	return text
}
