// Package wal_test checks the following of PostgreSQL's log, on a real server.
package wal_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/postgres"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

// rig is a database, its log, and a receiver that writes down what it is given.
type rig struct {
	testing.TB
	db       *servers.Database
	settings postgres.SourceSettings
	env      connectors.Env
	source   connectors.Scanner
	log      connectors.Log

	cancel context.CancelFunc
	ended  chan error
	// onRow, if set, takes rows in place of the record.
	onRow func(*connectors.LogEvent)
	// onNew, if set, hears of each table that was not known.
	onNew func(table string)

	mu      sync.Mutex
	at      connectors.Position
	known   map[string]connectors.KnownTable
	events  []string
	places  []string
	pending bool
}

func newRig(t *testing.T, statements ...string) *rig {
	t.Parallel()
	return rigOn(t, servers.LoggedPostgreSQL(t), statements...)
}

func rigOn(t testing.TB, db *servers.Database, statements ...string) *rig {
	r := &rig{TB: t, db: db, env: connectors.Env{Connector: "My-Shop", Hub: "hub"}}
	r.settings.URL, r.settings.Read, r.settings.Keyless, r.settings.SplitRows = db.URL, "full+changes", "block", 100000
	r.exec(statements...)
	return r
}

func (r *rig) exec(statements ...string) {
	r.Helper()
	for _, statement := range statements {
		r.db.Exec(r, statement)
	}
}

func (r *rig) value(query string) string {
	r.Helper()
	var texts []string
	for _, row := range harness.Rows(r, r.db.DB, query) {
		texts = append(texts, strings.Join(row, ","))
	}
	return strings.Join(texts, " ")
}

func (r *rig) version() int {
	major, err := strconv.Atoi(r.value("SELECT current_setting('server_version_num')::int / 10000"))
	harness.Must(r, err)
	return major
}

func (r *rig) published() string {
	return r.value("SELECT tablename FROM pg_publication_tables ORDER BY 1")
}

// hold runs statements in a transaction that it leaves open.
func (r *rig) hold(statements string) *sql.Tx {
	r.Helper()
	tx, err := r.db.DB.Begin()
	harness.Must(r, err)
	r.Cleanup(func() { _ = tx.Rollback() })
	_, err = tx.Exec(statements)
	harness.Must(r, err)
	return tx
}

func (r *rig) open() *rig {
	r.Helper()
	source, err := r.settings.Open(r.env)
	harness.Must(r, err)
	logs, err := source.(connectors.Logged).Logs()
	harness.Must(r, err)
	r.source, r.log = source.(connectors.Scanner), logs[0]
	r.Cleanup(func() {
		r.stop()
		harness.Must(r, logs[0].Drop(context.Background()))
		_ = source.(io.Closer).Close()
	})
	return r
}

// begin does as the hub does, and follows the log until every table has its memo.
func (r *rig) begin() *rig {
	r.Helper()
	tables, err := r.open().log.Tables(r.Context())
	harness.Must(r, err)
	r.at, err = r.log.Begin(r.Context())
	harness.Must(r, err)
	r.known = map[string]connectors.KnownTable{}
	for _, table := range tables {
		if table.Followed {
			r.known[table.Name()] = connectors.KnownTable{SourceTable: table.SourceTable}
		}
	}
	r.follow()
	r.expect() // so the log's shapes are the scan's
	return r
}

func (r *rig) follow() {
	ctx, cancel := context.WithCancel(context.Background())
	ended, from := make(chan error, 1), r.position()
	r.cancel, r.ended = cancel, ended
	go func() { ended <- r.log.Follow(ctx, from, r) }()
}

func (r *rig) stop() {
	if r.cancel != nil {
		r.cancel()
		<-r.ended
		r.cancel = nil
	}
}

// offline runs statements while nothing follows the log.
func (r *rig) offline(statements ...string) {
	r.Helper()
	r.stop()
	r.exec(statements...)
	r.follow()
}

// failure waits for Follow to end.
func (r *rig) failure() error {
	r.Helper()
	select {
	case err := <-r.ended:
		r.cancel()
		r.cancel = nil
		return err
	case <-time.After(time.Minute):
		r.Fatal("Follow goes on")
		return nil
	}
}

func (r *rig) position() connectors.Position {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.at
}

func (r *rig) Reached(at connectors.Position) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.at, r.pending = at, false
	return nil
}

func (r *rig) Known() map[string]connectors.KnownTable {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.known)
}

func spell(table *connectors.SourceTable, cells []connectors.Value) string {
	return string(connectors.NewSpeller(table.Columns).Spell(cells))
}

func stored(table *connectors.SourceTable) string {
	text, _ := json.Marshal(table) // it has only texts and numbers
	return string(text)
}

// brief spells a row as {id:1,note:a}, and a long value by its length.
func brief(table *connectors.SourceTable, cells []connectors.Value) string {
	if len(cells) == 0 {
		return ""
	}
	cells = slices.Clone(cells)
	for i, cell := range cells {
		if len(cell.Text) > 100 {
			cells[i] = connectors.TextValue(fmt.Sprint(len(cell.Text), "B"))
		}
	}
	return strings.ReplaceAll(spell(table, cells), `"`, "")
}

// outline spells a table as t(id integer!, note text)[id].
func outline(table *connectors.SourceTable) string {
	var columns []string
	for _, c := range table.Columns {
		text := strings.TrimSpace(c.Name + " " + c.Native + " " + strings.ReplaceAll(c.Type.Native.Labels, "\x00", " "))
		if c.NotNull {
			text += "!"
		}
		columns = append(columns, text)
	}
	return fmt.Sprintf("%s(%s)%v", table.Table, strings.Join(columns, ", "), table.Key)
}

func (r *rig) Take(e *connectors.LogEvent) error {
	if e.Kind <= connectors.RowDeleted && r.onRow != nil {
		r.onRow(e)
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	name := e.Table.Name()
	was, known := r.known[name]
	if e.Transaction == "" && r.pending {
		r.Errorf("an event of %s with no place comes inside a transaction", name)
	}
	r.pending = e.Transaction != ""
	switch e.Kind {
	case connectors.TableShaped:
		r.known[name] = connectors.KnownTable{SourceTable: e.Table, Memo: e.Memo}
		if !known {
			r.events = append(r.events, "new "+outline(e.Table))
			if r.onNew != nil {
				r.onNew(e.Table.Table)
			}
		} else if stored(was.SourceTable) != stored(e.Table) {
			r.events = append(r.events, "shape "+outline(e.Table))
		}
		if e.Replaced {
			r.events = append(r.events, "replaced "+e.Table.Table)
		} else if e.Rewritten {
			r.events = append(r.events, "rewritten "+e.Table.Table)
		}
	case connectors.TableUnfollowed:
		if known {
			delete(r.known, name)
			r.events = append(r.events, "unfollowed "+e.Table.Table)
		}
	case connectors.TableTruncated:
		r.events = append(r.events, "truncate "+e.Table.Table)
	case connectors.TableDropped:
		delete(r.known, name)
		r.events = append(r.events, "drop "+e.Table.Table)
	case connectors.TableRenamed:
		delete(r.known, name)
		r.events = append(r.events, "rename "+e.Table.Table+" "+e.NewName.Table)
	default:
		if !known || outline(was.SourceTable) != outline(e.Table) {
			r.Errorf("a row of %s comes before its shape", outline(e.Table))
		}
		r.events = append(r.events, fmt.Sprintf("%s %s>%s", e.Table.Table, brief(e.Table, e.Before), brief(e.Table, e.After)))
		r.places = append(r.places, fmt.Sprint(e.Table.Table, " ", e.Transaction, " ", e.Index))
	}
	return nil
}

// await returns once a position is passed, with the events since the last call.
func (r *rig) await(end connectors.Position) (events []string) {
	r.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !r.log.Passed(r.position(), end); time.Sleep(5 * time.Millisecond) {
		if len(r.ended) > 0 {
			r.Fatalf("Follow: %v", r.failure())
		} else if time.Now().After(deadline) {
			r.Fatalf("at %s, not %s", r.position(), end)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	events, r.events = r.events, nil
	return events
}

func (r *rig) end() connectors.Position {
	r.Helper()
	end, err := r.log.End(r.Context())
	harness.Must(r, err)
	return end
}

func (r *rig) expect(want ...string) {
	r.Helper()
	if got := r.await(r.end()); !slices.Equal(got, want) {
		r.Fatalf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

// faults spells what Check finds, each as "text => fix".
func (r *rig) faults() (texts []string) {
	r.Helper()
	findings, err := r.log.Check(r.Context())
	harness.Must(r, err)
	for _, finding := range findings {
		if finding.Fault {
			texts = append(texts, finding.Text+" => "+finding.Fix)
		}
	}
	return texts
}
