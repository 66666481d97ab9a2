package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

var errNoLog = errors.New("the hub cannot follow Hologres, which has no write-ahead log to decode; use read: full, with a cursor for new rows")

// walLog is a connectors.Log on one database's logical decoding.
type walLog struct {
	*sqlsource.Selection
	reader *reader
	slot   string
	// publication has the slot's name, unless it is a user's, which the hub never alters.
	publication string
	stored      atomic.Pointer[position]
}

var notInSlotName = regexp.MustCompile(`[^a-z0-9]+`)

// OpenLog implements sqlsource.LogDriver.
func (r *reader) OpenLog(selection *sqlsource.Selection) (connectors.Log, error) {
	if r.hologres {
		return nil, errNoLog
	}
	// A slot's name holds for the whole server, whose databases may each have a connector of one name.
	env := selection.Env
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{env.Connector, env.Hub, selection.Name(), r.config.Database}))
	slot := fmt.Sprintf("sinkhub_%.38s_%x", notInSlotName.ReplaceAllString(strings.ToLower(env.Connector), "_"), sum[:8])
	return &walLog{Selection: selection, reader: r, slot: slot, publication: cmp.Or(r.publication, slot)}, nil
}

func (l *walLog) ownsPublication() bool { return l.reader.publication == "" }

// Selects also takes a name as the server would fold it, as a scan does.
func (l *walLog) Selects(table *connectors.SourceTable) bool {
	return l.Selection.Selects(table) || l.includes(table) && slices.ContainsFunc(l.Named(), func(name string) bool {
		schema, bare := sqlsink.SplitName(strings.ToLower(name))
		return bare == table.Table && (schema == "" || schema == table.Schema)
	})
}

func (l *walLog) includes(table *connectors.SourceTable) bool {
	return l.Env.Includes == nil || l.Env.Includes(table)
}

func (l *walLog) read(ctx context.Context, work func(context.Context, *server) error) error {
	return l.reader.use(ctx, sqlsink.StatementTimeout, work)
}

// write runs work in a transaction that waits for no standby, and only briefly for a lock. None that it
// asks for holds up a reader or writer, and the wait is long enough for autovacuum to give way.
func (l *walLog) write(ctx context.Context, work func(context.Context, *server) error) error {
	return l.read(ctx, func(ctx context.Context, s *server) error {
		const opening = "ROLLBACK; BEGIN READ WRITE; SET LOCAL lock_timeout = 1500; SET LOCAL synchronous_commit = local"
		if err := s.exec(ctx, opening); err != nil {
			return err
		} else if err := work(ctx, s); err != nil {
			return err
		}
		return s.exec(ctx, "COMMIT AND CHAIN") // the lender ends a transaction
	})
}

// markPrefix is that of the logical messages by which the hub finds its place in the log.
const markPrefix = "_sinkhub_place"

// mark writes a message and gives its place. Its commit flushes all before it, so Follow soon gets there.
func (l *walLog) mark(ctx context.Context, text string) (at position, err error) {
	err = l.write(ctx, func(ctx context.Context, s *server) error {
		return s.conn.QueryRow(ctx, "SELECT system_identifier, pg_logical_emit_message(true, $1, $2::text) - '0/0' FROM pg_control_system()",
			markPrefix, text).Scan(&at.system, &at.lsn)
	})
	return at, err
}

func (l *walLog) End(ctx context.Context) (connectors.Position, error) {
	end, err := l.mark(ctx, l.slot)
	if err != nil {
		return "", err
	}
	end.polled = end.lsn
	return end.spell(), nil
}

func (l *walLog) Passed(at, end connectors.Position) bool {
	a, atErr := parsePosition(at)
	e, endErr := parsePosition(end)
	return atErr == nil && endErr == nil && a.system == e.system && a.lsn >= e.lsn && a.polled >= e.polled
}

func (l *walLog) Stored(at connectors.Position) {
	if stored, err := parsePosition(at); err == nil {
		l.stored.Store(&stored)
	}
}

func (l *walLog) Standing(ctx context.Context, at connectors.Position) (standing connectors.LogStanding, err error) {
	var slot slotState
	if err := l.read(ctx, func(ctx context.Context, s *server) error { return slot.read(ctx, s, l.slot) }); err != nil {
		return standing, err
	}
	if slot.exists {
		standing.Holder = "slot " + l.slot
	}
	if slot.restart > 0 {
		standing.Held = int64(slot.end - min(slot.restart, slot.end))
	}
	if from, err := parsePosition(at); err == nil && from.system == slot.system {
		standing.Behind = int64(slot.end - min(from.lsn, slot.end))
	}
	return standing, nil
}

// writersQuery lists the transactions that have written to some tables, and keep their locks until they are
// visible. With $2 it leaves out those that are seen not to be committing, which takes the right to see them.
const writersQuery = `WITH locks AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted)
SELECT transactionid::text::int8 FROM locks WHERE locktype = 'transactionid' AND mode = 'ExclusiveLock'
  AND virtualtransaction IN (SELECT virtualtransaction FROM locks WHERE relation = ANY ($1::oid[]) AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
  AND NOT ($2 AND EXISTS (SELECT FROM pg_stat_activity a WHERE a.pid = locks.pid AND state LIKE 'idle in transaction%'))`

func (l *walLog) writers(ctx context.Context, tables []*walTable, committing bool) (xids []uint32, err error) {
	oids := []uint32{}
	for _, table := range tables {
		for _, part := range table.family() {
			oids = append(oids, part.OID)
		}
	}
	err = l.read(ctx, func(ctx context.Context, s *server) error {
		rows, _ := s.conn.Query(ctx, writersQuery, oids, committing) // CollectRows returns its error
		xids, err = pgx.CollectRows(rows, pgx.RowTo[uint32])
		return err
	})
	return xids, err
}

// Settle waits out commits that are in the log and not yet visible, as while a standby confirms them. What
// the log will not give is no concern here, as a table is shaped only once all of that is visible.
func (l *walLog) Settle(ctx context.Context) error {
	catalog, err := l.readCatalog(ctx)
	if err != nil {
		return err
	}
	open, err := l.writers(ctx, catalog.tables, true)
	for tries := 1; err == nil && len(open) > 0; tries++ {
		if tries == 20 {
			l.Env.Logger.Warn("the copy waits for open transactions at the source", "transactions", open)
		}
		var still []uint32
		if err = connectors.Sleep(ctx, min(time.Duration(tries)*20*time.Millisecond, time.Second)); err == nil {
			still, err = l.writers(ctx, catalog.tables, true)
		}
		open = slices.DeleteFunc(open, func(xid uint32) bool { return !slices.Contains(still, xid) })
	}
	return err
}
