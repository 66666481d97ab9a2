// Package schema_test changes the tables of live sources, on real servers.
package schema_test

import (
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"testing"

	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

// trial is a live connector that is run again after each change.
type trial struct {
	*testing.T
	*harness.Sync
	// sink, if set, is the whole of the sink's settings, and to reads its target.
	sink string
	to   *sql.DB
}

// newTrial takes a source and a target such as "maria to postgres". The target may also be sqlite.
func newTrial(t *testing.T, pair string) *trial {
	t.Parallel()
	open := map[string]func(servers.T) *servers.Database{"maria": servers.LoggedMariaDB, "mysql": servers.LoggedMySQL, "postgres": servers.LoggedPostgreSQL}
	from, to, _ := strings.Cut(pair, " to ")
	tr := &trial{T: t, Sync: harness.NewSync(t, open[from](t), nil)}
	if open[to] != nil {
		tr.To = open[to](t)
		tr.to = tr.To.DB
	} else if to == "sqlite" {
		var err error
		tr.sink = "type: sqlite, path: copy.db"
		tr.to, err = sql.Open("sqlite", tr.Path("copy.db"))
		harness.Must(t, err)
		t.Cleanup(func() { _ = tr.to.Close() })
	}
	return tr
}

func each(t *testing.T, test func(*trial), pairs ...string) {
	t.Parallel()
	for _, pair := range pairs {
		t.Run(pair, func(t *testing.T) { test(newTrial(t, pair)) })
	}
}

var modify = regexp.MustCompile(`MODIFY (\w+) ([^;]+?)( NOT NULL| NULL)?(;|$)`)

// source runs statements, which are split at semicolons. MODIFY is respelled for PostgreSQL.
func (tr *trial) source(statements string) {
	tr.Helper()
	if tr.From.Server.Scheme == "postgres" {
		statements = strings.NewReplacer("datetime", "timestamp").Replace(statements)
		statements = modify.ReplaceAllStringFunc(statements, func(clause string) string {
			parts := modify.FindStringSubmatch(clause)
			text := fmt.Sprintf("ALTER %[1]s TYPE %[2]s USING %[1]s::%[2]s", parts[1], parts[2])
			if parts[3] == " NULL" {
				text += ", ALTER " + parts[1] + " DROP NOT NULL"
			}
			return text + parts[4]
		})
	}
	for statement := range strings.SplitSeq(statements, ";") {
		tr.From.Exec(tr, statement)
	}
}

func (tr *trial) target(statement string) {
	tr.Helper()
	if _, err := tr.to.Exec(statement); err != nil {
		tr.Fatalf("%s: %v", statement, err)
	}
}

func (tr *trial) define() string {
	if tr.sink == "" {
		return tr.Define()
	}
	return tr.Write("shop.yaml", fmt.Sprintf("name: shop\nsource: {type: %s, url: %q, %s}\nsink: {%s, %s}\n%s",
		tr.From.Server.Scheme, tr.From.URL, tr.Source, tr.sink, tr.Sink, tr.Rest))
}

// after makes changes at the source and delivers them, with no dead letter.
func (tr *trial) after(statements string) {
	tr.Helper()
	tr.source(statements)
	tr.run()
}

func (tr *trial) run() {
	tr.Helper()
	tr.Sinkhub("run", tr.define()).Exits(0)
}

var offered = regexp.MustCompile(`(?s)the connector goes on: (.*?)(; or |$)`)

// blocks expects these words of a run, and returns the statement that it offers.
func (tr *trial) blocks(words ...string) string {
	tr.Helper()
	_, output, _ := strings.Cut(tr.Sinkhub("run", tr.define()).Exits(1).Stderr, "shop failed: ")
	harness.Contains(tr, output, words...)
	if match := offered.FindStringSubmatch(output); match != nil {
		return match[1]
	}
	return ""
}

func spell(rows [][]string) string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, ";")
}

// holds spells the target's answer as a|b;c|d.
func (tr *trial) holds(query, want string) {
	tr.Helper()
	harness.Equal(tr, query, spell(harness.Rows(tr, tr.to, query)), want)
}

func (tr *trial) columns(table, want string) {
	tr.Helper()
	columns, _, err := harness.Query(tr.to, "SELECT * FROM "+table)
	harness.Must(tr, err)
	harness.Equal(tr, "columns of "+table, regexp.MustCompile(`_before_\d+`).ReplaceAllString(strings.Join(columns, " "), "_before_N"), want)
}

// equal compares a query's answers at both ends.
func (tr *trial) equal(query string) {
	tr.Helper()
	tr.holds(query, spell(harness.Rows(tr, tr.From.DB, query)))
}
