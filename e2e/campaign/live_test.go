package campaign

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sinkhub/sinkhub/e2e/campaign/history"
	"github.com/sinkhub/sinkhub/e2e/contract"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/servers"
	"github.com/sinkhub/sinkhub/hub"
	"github.com/sinkhub/sinkhub/hub/api"
)

// A source that is killed must not itself lose what it has sent.
var (
	durableBinlog = append(slices.Clone(servers.BinlogOptions), "--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1")
	durableWAL    = append(slices.Clone(servers.WALOptions), "--fsync=on")
	withGTIDs     = append(slices.Clone(durableBinlog), "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
)

// liveSources has every kind, by the name of its connector. A brief run takes the first two.
var liveSources = []struct {
	name     string
	start    startSQL
	options  []string
	sinkType string
}{
	{"live-mariadb", servers.StartMariaDB, durableBinlog, "postgres"},
	{"live-postgres", servers.StartPostgreSQL, durableWAL, "mysql"},
	{"live-mysql", servers.StartMySQL, withGTIDs, "mysql"},
}

// liveTables are followed. No fault has the first copied again, since a copy mends whatever came before.
var liveTables = []string{"t0", "t1", "t2", "t3", "t4"}

// liveLoad is an application that writes to a database on a server of its own.
type liveLoad struct {
	sync.Mutex
	campaign *campaign
	server   *database
	from, to *servers.Database
	// proxies has each node's way to the source.
	proxies []*harness.Proxy
	writers []*writer
	// added counts the columns that faults have added.
	added int
	// changes, void and copies count what the topic had at the last check.
	changes, void, copies int
}

func (c *campaign) newLiveLane(name string, source *servers.SQLServer, sinkType string) *lane {
	c.Cleanup(source.Close)
	load := &liveLoad{campaign: c, server: &database{SQLServer: source}, from: source.NewDatabase(c), to: c.newDatabase(sinkType)}
	load.createTables()
	for i := range 2 {
		load.writers = append(load.writers, &writer{db: load.from.DB, Rand: c.fork(), last: int64(i+1) * 1e9, recent: map[string][]int64{}})
	}
	return &lane{
		name: name, load: load, live: load, topic: &topicLoad{name: name + ".changes", broker: c.brokers.Broker},
		target: target{keyed: true, write: matching(history.TokenStart), commit: matching(`(?i)commit\b`), Target: contract.Target{
			Addr:     load.to.Server.Addr,
			Settings: func(addr string) string { return fmt.Sprintf("type: %s, url: %q", sinkType, load.to.URLVia(addr)) },
		}},
	}
}

// createTables gives each table rows for the first copy. Every other one refuses a row that lacks its large value.
func (l *liveLoad) createTables() {
	c := l.campaign
	l.from.Exec(c, "CREATE TABLE commits (id bigint PRIMARY KEY)")
	for i, table := range liveTables {
		l.from.Exec(c, fmt.Sprintf("CREATE TABLE %s (id bigint PRIMARY KEY, v bigint NOT NULL, note text, body text %s, s0 bigint, s1 bigint, s2 bigint)",
			table, []string{"NULL", "NOT NULL"}[i%2]))
		if l.server.Scheme == "postgres" { // uncompressed, so that a body is TOASTed
			l.from.Exec(c, "ALTER TABLE "+table+" ALTER body SET STORAGE EXTERNAL")
		}
		var rows []string
		for id := range int64(200) {
			rows = append(rows, rowValues(id, id%8 == 0))
		}
		l.from.Exec(c, insertInto(table, rows...))
	}
}

func (l *liveLoad) source(own *lane) string {
	url := strings.Replace(l.from.URL, l.server.Addr, "${SOURCE_"+variable(own)+"}", 1)
	return fmt.Sprintf(`type: %s, url: %q, tables: ["t*"], read: full+changes`, l.server.Scheme, url)
}

func (l *liveLoad) turn(*lane) {
	var writing sync.WaitGroup
	for _, w := range l.writers {
		writing.Go(func() {
			w.transact(w.mixed)
			w.transact(w.mixed)
		})
	}
	writing.Wait()
}

// caughtUp takes the hub's word, which the judge then holds it to.
func (l *liveLoad) caughtUp(own *lane) error {
	status, err := ask(l.campaign, api.Status, own, api.None{})
	if err != nil {
		return err
	} else if status.Stale || status.Live == nil || status.Live.Stage != hub.Following || status.Lag != 0 {
		return fmt.Errorf("its lag is %d: %+v", status.Lag, status.Live)
	}
	// Those of a target that was catching up are replayed by themselves.
	dead, err := ask(l.campaign, api.Dead, own, hub.DeadSelection{})
	if err == nil && dead.Total > 0 {
		return fmt.Errorf("%d dead letters stay open: %+v", dead.Total, dead.Groups)
	}
	return err
}

func (l *liveLoad) judge(own *lane) (verdict history.Verdict, err error) {
	if err := retry(settleTime, func() error { return l.caughtUp(own) }); err != nil {
		return verdict, fmt.Errorf("it does not catch up: %w", err)
	}
	err = retry(harness.Patience, func() error {
		made, err := l.committed()
		if err != nil {
			return err
		}
		verdict = history.Verdict{}
		for _, table := range liveTables {
			want, unread := readRows(l.from, table)
			got, err := readRows(l.to, table)
			if err := errors.Join(unread, err); err != nil {
				return err
			}
			verdict.Findings = append(verdict.Findings, history.CheckEqual(table, want, got).Findings...)
		}
		log, err := l.readChanges(own)
		verdict.Findings = append(verdict.Findings, history.CheckChanges(made, log).Findings...)
		return err
	})
	return verdict, err
}

func readRows(db *servers.Database, table string) ([]history.Row, error) {
	return (&target{Target: contract.Target{Read: func() ([]contract.Row, error) { return contract.ReadSQL(db.DB, "SELECT * FROM "+table) }}}).rows()
}

// committed asks the source which transactions it has, since a kill can take the answer to a commit.
func (l *liveLoad) committed() (byWriter [][]history.Change, err error) {
	_, rows, err := harness.Query(l.from.DB, "SELECT id FROM commits")
	stands := map[int64]bool{}
	for _, row := range rows {
		stands[number(row[0])] = true
	}
	l.changes = 0
	for _, w := range l.writers {
		var changes []history.Change
		for _, t := range w.tried {
			if stands[t.id] {
				changes = append(changes, t.changes...)
			}
		}
		byWriter, l.changes = append(byWriter, changes), l.changes+len(changes)
	}
	return byWriter, err
}

// readChanges reads the topic with none of the hub's code.
func (l *liveLoad) readChanges(own *lane) (log []history.Change, err error) {
	l.void, l.copies = 0, 0
	for _, record := range own.topic.broker.Read(own.topic.name) {
		var entry struct {
			Op, Table string
			At        int64
			Row       struct{ ID, V int64 }
		}
		if err := json.Unmarshal(record.Value, &entry); err != nil {
			return nil, fmt.Errorf("offset %d: %w", record.Offset, err)
		}
		change := history.Change{Table: strings.TrimPrefix(path.Ext("."+entry.Table), "."), Op: entry.Op, Key: entry.Row.ID, Value: entry.Row.V}
		switch {
		case entry.At != record.Offset:
			l.void++
		case entry.Op == "copy":
			l.copies++
		case entry.Op == "delete":
			change.Value = 0
			log = append(log, change)
		case entry.Op == "insert", entry.Op == "update":
			log = append(log, change)
		}
	}
	return log, nil
}
