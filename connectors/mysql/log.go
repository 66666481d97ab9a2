package mysql

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

// binlog is a connectors.Log. It keeps nothing at the server, and nothing between calls.
type binlog struct {
	*sqlsource.Selection
	db *reader
	// replicaID tells this reader from the server's others, which cut off one that has the same.
	replicaID uint32
}

// OpenLog implements sqlsource.LogDriver.
func (r *reader) OpenLog(selection *sqlsource.Selection) (connectors.Log, error) {
	if r.analytic {
		return nil, errors.New("AnalyticDB has no change log that the hub can follow; use read: full")
	}
	// People give their servers low numbers.
	id := crc32.ChecksumIEEE(fmt.Append(nil, selection.Env.Hub, "/", selection.Env.Connector, "/", selection.Name())) | 1<<31
	return &binlog{Selection: selection, db: r, replicaID: id}, nil
}

// Stored has nothing to tell: the server keeps its log for a time, whoever reads it.
func (*binlog) Stored(connectors.Position) {}

// Drop has nothing to remove.
func (*binlog) Drop(context.Context) error { return nil }

// variables are a server's global settings.
type variables map[string]string

func (v variables) maria() bool         { return strings.Contains(v["version"], "MariaDB") }
func (v variables) on(name string) bool { return v[name] == "ON" }
func (v variables) hasGTIDs() bool      { return v.maria() || v.on("gtid_mode") }

func (v variables) identity() string {
	if v.maria() {
		return mariaPrefix + v["server_id"]
	}
	return v["server_uuid"]
}

func (l *binlog) query(ctx context.Context, query string, args ...any) ([]map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, sqlsink.StatementTimeout)
	defer cancel()
	return l.db.Query(ctx, query, args...)
}

func (l *binlog) value(ctx context.Context, expression string, args ...any) (string, error) {
	rows, err := l.query(ctx, "SELECT "+expression+" AS v", args...)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0]["v"], nil
}

func (l *binlog) show(ctx context.Context, what string) (variables, error) {
	rows, err := l.query(ctx, "SHOW "+what)
	shown := variables{}
	for _, row := range rows {
		shown[strings.ToLower(row["Variable_name"])] = row["Value"]
	}
	return shown, err
}

func (l *binlog) variables(ctx context.Context) (variables, error) {
	return l.show(ctx, `GLOBAL VARIABLES WHERE variable_name IN ('version', 'server_id', 'server_uuid', 'gtid_mode', 'read_only', 'log_bin',
  'binlog_format', 'binlog_row_image', 'binlog_row_metadata', 'binlog_row_value_options', 'log_slave_updates', 'log_replica_updates',
  'binlog_expire_logs_seconds', 'expire_logs_days', 'lower_case_table_names', 'innodb_native_foreign_keys', 'gtid_slave_pos')`)
}

func failedWith(err error, numbers ...uint16) bool {
	failure, is := errors.AsType[*driver.MySQLError](err)
	return is && slices.Contains(numbers, failure.Number)
}

// status gives the row that names the log's last file.
func (l *binlog) status(ctx context.Context, v variables) (map[string]string, error) {
	var major, minor int
	_, _ = fmt.Sscanf(v["version"], "%d.%d", &major, &minor) // an unreadable version counts as an old one
	statement := "SHOW MASTER STATUS"
	if !v.maria() && major*100+minor >= 802 {
		statement = "SHOW BINARY LOG STATUS"
	}
	rows, err := l.query(ctx, statement)
	if err != nil {
		return nil, err
	} else if len(rows) == 0 {
		return nil, connectors.TargetFault(errors.New("the server keeps no binlog; start it with --log-bin"))
	}
	return rows[0], nil
}

// head is where the log ends. Its offset may be past transactions that a scan cannot see yet.
func (l *binlog) head(ctx context.Context) (at position, v variables, err error) {
	if v, err = l.variables(ctx); err != nil {
		return at, nil, err
	}
	status, err := l.status(ctx, v)
	if err != nil {
		return at, nil, err
	}
	at.server, at.file = v.identity(), status["File"]
	at.offset, _ = strconv.ParseInt(status["Position"], 10, 64) // the server spelled it
	executed := status["Executed_Gtid_Set"]
	if v.maria() {
		executed, err = l.value(ctx, "@@global.gtid_binlog_pos")
	}
	if err == nil && v.hasGTIDs() {
		at.gtids, err = parseGTIDs(v.maria(), executed)
	}
	return at, v, err
}

func (l *binlog) Begin(ctx context.Context) (connectors.Position, error) {
	at, _, err := l.head(ctx)
	if err != nil {
		return "", err
	}
	if at.born, err = l.birth(ctx, at.file); err != nil {
		return "", err
	}
	at.notes = notes{Unsettled: true}.String()
	return at.spell(), l.Settle(ctx)
}

func (l *binlog) End(ctx context.Context) (connectors.Position, error) {
	at, _, err := l.head(ctx)
	return at.spell(), err
}

func (l *binlog) Passed(at, end connectors.Position) bool {
	here, noted, err := parsePosition(at)
	if err != nil || noted.Unsettled {
		return false
	}
	there, _, err := parsePosition(end)
	return err == nil && here.reaches(&there)
}

// Settle waits for the transactions that are in the log, and that their engines have not yet committed.
func (l *binlog) Settle(ctx context.Context) error {
	end, v, err := l.head(ctx)
	if err != nil {
		return err
	}
	var owned []string
	settled := func() (bool, error) {
		switch {
		case v.maria():
			shown, err := l.show(ctx, "STATUS LIKE 'binlog_snapshot_%'")
			visible := place{file: shown["binlog_snapshot_file"]}
			visible.offset, _ = strconv.ParseInt(shown["binlog_snapshot_position"], 10, 64) // the server spelled it
			return !visible.before(end.place), err
		case v.hasGTIDs():
			// A GTID is owned from before it is logged until it is committed.
			text, err := l.value(ctx, "@@global.gtid_owned")
			if owned == nil {
				owned = ownedGTIDs(text)
			}
			return !slices.ContainsFunc(ownedGTIDs(text), func(id string) bool { return slices.Contains(owned, id) }), err
		}
		// Commits keep the log's order, so none is from before end once as many have been logged since.
		later, err := l.countAfter(ctx, end.place)
		if err != nil {
			return false, err
		}
		shown, err := l.show(ctx, "GLOBAL STATUS LIKE 'ongoing_anonymous_transaction_count'")
		ongoing, _ := strconv.Atoi(shown["ongoing_anonymous_transaction_count"]) // the server spelled it
		return ongoing <= later, err
	}
	for pause, began := time.Millisecond, time.Now(); time.Since(began) < sqlsink.StatementTimeout; pause = min(2*pause, 200*time.Millisecond) {
		if done, err := settled(); done || err != nil {
			return err
		}
		time.Sleep(pause) // the next query sees whether ctx has ended
	}
	return fmt.Errorf("a transaction that is in the binlog has not been committed after %v", sqlsink.StatementTimeout)
}

// ownedGTIDs splits a text such as uuid:7#12:8#15 into its numbers, each with its thread.
func ownedGTIDs(text string) []string {
	return slices.DeleteFunc(append([]string{""}, strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' })...),
		func(part string) bool { return !strings.Contains(part, "#") })
}

// files lists the log's files, each with its size for an offset.
func (l *binlog) files(ctx context.Context) (files []place, err error) {
	rows, err := l.query(ctx, "SHOW BINARY LOGS")
	for _, row := range rows {
		size, _ := strconv.ParseInt(row["File_size"], 10, 64) // the server spelled it
		files = append(files, place{row["Log_name"], size})
	}
	return files, err
}

func (l *binlog) Standing(ctx context.Context, at connectors.Position) (standing connectors.LogStanding, err error) {
	here, _, err := parsePosition(at)
	if err != nil {
		return standing, err
	}
	files, err := l.files(ctx)
	for _, end := range files {
		if end.file == here.file {
			standing.Behind += max(end.offset-here.offset, 0)
		} else if here.before(end) {
			standing.Behind += end.offset
		}
	}
	return standing, err
}

func lost(format string, args ...any) error {
	return &connectors.LostLog{Why: fmt.Sprintf(format, args...)}
}

// verify refuses a position that the server would take although it is not of this log.
func (l *binlog) verify(ctx context.Context, from, end *position, v variables) error {
	if from.server != end.server {
		switch {
		case from.gtids == nil || end.gtids == nil || !end.gtids.knows(from.gtids):
			return lost("the position is in the binlog of the server %s, and this is %s, which has no GTIDs in common with it", from.server, end.server)
		case end.gtids.covers(from.gtids):
			return nil
		case v.on("read_only"):
			return fmt.Errorf("the replica %s has not yet applied all that was read from %s", end.server, from.server)
		}
		return lost("the server %s lacks transactions that were read from %s", end.server, from.server)
	}
	files, err := l.files(ctx)
	if err != nil {
		return err
	}
	anew := lost("the binlog has been reset or cut short since %s was read, or this is another server with the same ID", from.file)
	if at := slices.IndexFunc(files, func(f place) bool { return f.file == from.file }); at >= 0 {
		if born, err := l.birth(ctx, from.file); err != nil {
			return err
		} else if born != from.born || files[at].offset < from.offset {
			return anew
		}
		return nil
	} else if len(files) == 0 || !from.before(files[0]) {
		return anew
	}
	purged := lost("the binlog file %s has been purged", from.file)
	if from.gtids == nil {
		return purged
	}
	// No harm is done if the files that are left start exactly here.
	var text string
	if v.maria() {
		text, err = l.value(ctx, "BINLOG_GTID_POS(?, 4)", files[0].file)
	} else {
		text, err = l.value(ctx, "@@global.gtid_purged")
	}
	if err != nil {
		return err
	}
	if gone, err := parseGTIDs(v.maria(), text); err != nil {
		return err
	} else if !gone.covers(from.gtids) || !from.gtids.covers(gone) {
		return purged
	}
	return nil
}
