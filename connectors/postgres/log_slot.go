package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhub/sinkhub/connectors"
)

// SQLSTATEs that the log expects.
const (
	noTable       = "42P01"
	noColumn      = "42703"
	noObject      = "42704"
	noSchema      = "3F000"
	noRight       = "42501"
	noOperator    = "42883"
	alreadyThere  = "42710"
	lockTimedOut  = "55P03"
	inUse         = "55006"
	notInThatMode = "55000"
)

func failedWith(err error, codes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, failure.Code)
}

// slotState is a slot and the log that it is in.
type slotState struct {
	system                  int64
	end, restart, confirmed uint64
	exists, lost            bool
}

const slotQuery = `SELECT system_identifier,
  CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - '0/0',
  coalesce(restart_lsn - '0/0', 0), coalesce(confirmed_flush_lsn - '0/0', 0), slot_name IS NOT NULL, coalesce(wal_status = 'lost', false)
FROM pg_control_system() LEFT JOIN pg_replication_slots ON slot_name = $1 AND database = current_database()`

func (t *slotState) read(ctx context.Context, s *server, name string) error {
	return s.conn.QueryRow(ctx, slotQuery, name).Scan(&t.system, &t.end, &t.restart, &t.confirmed, &t.exists, &t.lost)
}

// holds makes sure that the slot has every change from a position on. The server itself would skip to what it has.
func (l *walLog) holds(ctx context.Context, from position) (slot slotState, err error) {
	if err := l.read(ctx, func(ctx context.Context, s *server) error { return slot.read(ctx, s, l.slot) }); err != nil {
		return slot, err
	}
	switch at := pglogrepl.LSN(from.lsn); {
	case slot.system != from.system:
		err = lostLog("this is another server: its system identifier is %d, and changes were read from %d", slot.system, from.system)
	case !slot.exists:
		err = lostLog("the replication slot %s is gone, as after a failover or when it is dropped", l.slot)
	case slot.lost:
		err = lostLog("the server has removed WAL that the replication slot %s still needed; see max_slot_wal_keep_size", l.slot)
	case slot.confirmed > from.lsn:
		err = lostLog("the replication slot %s has been moved on to %s, and changes were read only up to %s", l.slot, pglogrepl.LSN(slot.confirmed), at)
	case slot.end < from.lsn:
		err = lostLog("the server's WAL ends at %s, and changes were read up to %s, so it has been restored to an earlier time", pglogrepl.LSN(slot.end), at)
	}
	return slot, err
}

func lostLog(format string, args ...any) error {
	return &connectors.LostLog{Why: fmt.Sprintf(format, args...)}
}

func (l *walLog) lostPublication() error {
	return lostLog("the publication %s has been dropped, so changes since then cannot be read", l.publication)
}

// replicate opens a replication connection that prints values as a scan's does.
func (l *walLog) replicate(ctx context.Context) (*pgconn.PgConn, error) {
	config := l.reader.config.Config.Copy()
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, classify(err)
	}
	settings := strings.ReplaceAll(strings.TrimPrefix(l.reader.opening, beginReading), "SET LOCAL ", "SET ")
	if err := conn.Exec(ctx, settings+"; SET statement_timeout = 0; SET lock_timeout = 0").Close(); err != nil {
		_ = conn.Conn().Close()
		return nil, classify(err)
	}
	return conn, nil
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx) // the socket closes either way
}

// seize runs work until it no longer finds the slot in use, and ends the session that has it if that is this account's.
func (l *walLog) seize(ctx context.Context, work func() error) error {
	for tries := 0; ; tries++ {
		err := work()
		if !failedWith(err, inUse) || tries == 10 {
			return err
		}
		err = l.read(ctx, func(ctx context.Context, s *server) error {
			_, err := s.conn.Exec(ctx, `SELECT pg_terminate_backend(pid, 2000) FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid
				WHERE slot_name = $1 AND usename = session_user`, l.slot)
			return err
		})
		if err != nil {
			return err
		}
	}
}

func (l *walLog) Begin(ctx context.Context) (connectors.Position, error) {
	catalog, err := l.readCatalog(ctx)
	if err != nil {
		return "", err
	} else if err := blocking(l.tableFindings(catalog)); err != nil {
		return "", err
	} else if err := l.Drop(ctx); err != nil {
		return "", err
	}
	// The publication must be older than the slot, which decodes by the catalog as it was.
	if l.ownsPublication() {
		statement := "CREATE PUBLICATION " + quote.Name(l.publication)
		for i, table := range catalog.tables {
			if i == 0 {
				statement += " FOR TABLE ONLY " + table.sql()
			} else {
				statement += ", ONLY " + table.sql()
			}
		}
		statement += " WITH (publish_via_partition_root = true)"
		if err := l.write(ctx, func(ctx context.Context, s *server) error { return s.exec(ctx, statement) }); err != nil {
			return "", fmt.Errorf("publishing the tables: %w", err)
		}
	}
	var start position
	err = l.read(ctx, func(ctx context.Context, s *server) error {
		return s.conn.QueryRow(ctx, "SELECT system_identifier, pg_snapshot_xmax(pg_current_snapshot())::text::int8 FROM pg_control_system()").Scan(&start.system, &start.since)
	})
	if err != nil {
		return "", err
	}
	conn, err := l.replicate(ctx)
	if err != nil {
		return "", err
	}
	defer hangUp(conn)
	slow := time.AfterFunc(5*time.Second, func() {
		l.Env.Logger.Warn("the new replication slot waits for the source's open transactions to end", "slot", l.slot)
	})
	defer slow.Stop()
	made, err := pglogrepl.CreateReplicationSlot(ctx, conn, l.slot, "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Mode: pglogrepl.LogicalReplication, SnapshotAction: "NOEXPORT_SNAPSHOT"})
	if err != nil {
		return "", fmt.Errorf("creating the replication slot %s: %w", l.slot, classify(err))
	}
	lsn, err := pglogrepl.ParseLSN(made.ConsistentPoint)
	start.lsn = uint64(lsn)
	return start.spell(), err
}

func (l *walLog) Drop(ctx context.Context) error {
	// The publication goes first: it is what could fail the application's writes.
	err := l.write(ctx, func(ctx context.Context, s *server) error {
		return s.exec(ctx, "DROP PUBLICATION IF EXISTS "+quote.Name(l.slot))
	})
	return errors.Join(err, l.seize(ctx, func() error {
		return l.read(ctx, func(ctx context.Context, s *server) error {
			_, err := s.conn.Exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1", l.slot)
			return err
		})
	}))
}

// alterPublication adds or drops a table. One that is locked or has changed meanwhile waits for the next poll.
func (l *walLog) alterPublication(ctx context.Context, verb string, table *relation) error {
	err := l.write(ctx, func(ctx context.Context, s *server) error { return s.exec(ctx, l.alteration(verb, table)) })
	if failedWith(err, lockTimedOut, alreadyThere, noTable, noSchema, noObject) {
		return nil
	}
	return err
}

func (l *walLog) alteration(verb string, table *relation) string {
	return fmt.Sprintf("ALTER PUBLICATION %s %s TABLE ONLY %s", quote.Name(l.publication), verb, table.sql())
}

// plainLiteral quotes a text for a replication command, which has no escapes.
func plainLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
