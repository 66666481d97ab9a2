package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sinkhub/sinkhub/connectors"
)

const (
	noSuchDatabase = 1049
	// shortRetention is less than a long weekend.
	shortRetention = 3 * 24 * time.Hour
)

var denied = []uint16{1044, 1045, 1142, 1227}

// description is what the catalog says of a table. Its SourceTable is nil if there is none, or if only a check has asked.
type description struct {
	*connectors.SourceTable
	// definition is the CREATE TABLE with its strings emptied.
	definition string
	// rowEnd is the column that tells a system-versioned table's present rows from its history.
	rowEnd string
	// unlisted says that a scan would not list it, although it may have rows in the log.
	unlisted bool
}

var (
	stringOrName = regexp.MustCompile("`(?:[^`]|``)*`|\"(?:[^\"]|\"\")*\"|'(?:[^'\\\\]|''|\\\\.)*'")
	engineOption = regexp.MustCompile(`\n\).*? ENGINE=(\w+)`)
	rowEndColumn = regexp.MustCompile("(?m)^  `(.+)` (\\w+).* AS ROW END")
	cascading    = regexp.MustCompile("(?m)^  CONSTRAINT (`.+`) FOREIGN KEY .* REFERENCES (.+?) \\(`.* (ON (?:DELETE|UPDATE) (?:CASCADE|SET NULL))")
	compressed   = regexp.MustCompile("(?m)^  (`.+`) (\\S+) /\\*M?!\\d+ COMPRESSED\\*/")
	oldClock     = regexp.MustCompile("(?m)^  (`.+`) \\w+\\([1-6]\\) /\\* mariadb-5.3 \\*/")
)

// selects leaves out the server's own tables, as a scan's list does.
func (l *binlog) selects(name tableName) bool {
	return l.Selects(name.source()) && (name.Database == l.db.database || name.Database != "mysql" && name.Database != "sys")
}

// selected lists the tables that the definition selects and that have rows of their own.
func (l *binlog) selected(ctx context.Context) (names []tableName, err error) {
	entries, err := l.db.List(ctx, true)
	for _, entry := range entries {
		if name := (tableName{entry.Database, entry.Table}); !entry.Derived && l.selects(name) {
			names = append(names, name)
		}
	}
	return names, err
}

func (n tableName) quoted() string { return quote.Name(n.Database) + "." + quote.Name(n.Table) }

// define leaves the definition empty for what has no rows of its own.
func (l *binlog) define(ctx context.Context, name tableName) (*description, error) {
	shown, err := l.query(ctx, "SHOW CREATE TABLE "+name.quoted())
	if err != nil || len(shown) == 0 {
		return &description{}, err
	}
	d := &description{definition: stringOrName.ReplaceAllStringFunc(shown[0]["Create Table"], func(quoted string) string {
		if quoted[0] == '\'' {
			return "''"
		}
		inside, _ := unquote(quoted, false)
		return quote.Name(inside)
	})}
	if strings.Contains(d.definition, " SEQUENCE=1") || strings.EqualFold(d.engine(), "MRG_MyISAM") {
		d.definition, d.unlisted = "", true
	} else if end := rowEndColumn.FindStringSubmatch(d.definition); end != nil {
		d.rowEnd = strings.ReplaceAll(end[1], "``", "`")
	} else if _, options, _ := strings.Cut(d.definition, "\n)"); strings.Contains(options, "WITH SYSTEM VERSIONING") {
		d.rowEnd = "row_end"
	}
	return d, nil
}

func (d *description) engine() string {
	if match := engineOption.FindStringSubmatch(d.definition); match != nil {
		return match[1]
	}
	return ""
}

// describe gives a table as a scan would.
func (l *binlog) describe(ctx context.Context, name tableName) (*description, error) {
	d, err := l.define(ctx, name)
	if err != nil || d.definition == "" {
		return d, err
	}
	table, err := l.db.Describe(ctx, name.Database, name.Table, true)
	if err == nil {
		d.SourceTable = table.Source()
	}
	return d, err
}

func fault(fix, format string, args ...any) connectors.Finding {
	return connectors.Finding{Fault: true, Text: fmt.Sprintf(format, args...), Fix: fix}
}

func firstFault(findings []connectors.Finding) error {
	for _, finding := range findings {
		if finding.Fault {
			return connectors.TargetFault(errors.New(strings.TrimSuffix(finding.Text+". Fix: "+finding.Fix, ". Fix: ")))
		}
	}
	return nil
}

func (l *binlog) Check(ctx context.Context) ([]connectors.Finding, error) {
	v, err := l.variables(ctx)
	if err != nil {
		return nil, err
	}
	names, err := l.selected(ctx)
	if err != nil {
		return nil, err
	}
	findings := settingFindings(v)
	if v.on("log_bin") {
		more, err := l.accessFindings(ctx, v, names)
		if err != nil {
			return nil, err
		}
		findings = append(findings, more...)
	}
	each := make([][]connectors.Finding, len(names))
	var readers errgroup.Group
	readers.SetLimit(4)
	for i, name := range names {
		readers.Go(func() error {
			// One query is enough for a table with a primary key of its own.
			d, err := l.define(ctx, name)
			if err == nil && (!strings.Contains(d.definition, "\n  PRIMARY KEY (") || strings.Contains(d.definition, "`my_row_id`")) {
				d, err = l.describe(ctx, name)
			}
			switch {
			case failedWith(err, denied...):
				each[i] = append(each[i], fault("GRANT SELECT ON "+name.quoted()+" TO "+l.account(ctx), "the account may not read all of %s", name.source().Name()))
			case err == nil:
				each[i] = l.tableFindings(name, d, v)
			case !errors.Is(err, connectors.ErrNoTable):
				return err
			}
			return nil
		})
	}
	err = readers.Wait()
	return append(findings, slices.Concat(each...)...), err
}

func settingFindings(v variables) (findings []connectors.Finding) {
	set := func(name, value string) string {
		if v.maria() {
			return fmt.Sprintf("SET GLOBAL %s = %s; -- and the same in the server's option file", name, value)
		}
		return fmt.Sprintf("SET PERSIST %s = %s", name, value)
	}
	if !v.on("log_bin") {
		findings = append(findings, fault("restart the server with --log-bin --server-id=1", "log_bin is off, so the server keeps no binlog"))
	} else if v["server_id"] == "0" {
		findings = append(findings, fault(set("server_id", "1"), "server_id is 0, so the server gives its binlog to no one"))
	}
	for _, need := range []struct{ name, value, harm string }{
		{"binlog_format", "ROW", "statements are logged in place of their rows"},
		{"binlog_row_image", "FULL", "rows are logged without some of their columns"},
		{"binlog_row_metadata", "FULL", "rows are logged without their columns' names"},
	} {
		if has, exists := v[need.name]; !exists && need.name != "binlog_format" {
			findings = append(findings, fault("upgrade to MySQL 8.0 or MariaDB 10.5, or later", "version %s has no %s, so %s", v["version"], need.name, need.harm))
		} else if exists && has != need.value {
			findings = append(findings, fault(set(need.name, "'"+need.value+"'"), "%s is %s, so %s", need.name, has, need.harm))
		}
	}
	if options := v["binlog_row_value_options"]; options != "" {
		findings = append(findings, fault(set("binlog_row_value_options", "''"), "binlog_row_value_options is %s, so only parts of JSON values are logged", options))
	}
	seconds, _ := strconv.Atoi(v["binlog_expire_logs_seconds"]) // 0 is for ever
	days, _ := strconv.ParseFloat(v["expire_logs_days"], 64)
	if kept := time.Duration(cmp.Or(seconds, int(days*24*3600))) * time.Second; kept > 0 && kept < shortRetention {
		findings = append(findings, connectors.Finding{
			Text: fmt.Sprintf("the binlog is kept for only %v, and a longer stop means a new copy", kept), Fix: set("binlog_expire_logs_seconds", "604800"),
		})
	}
	return findings
}

func (l *binlog) account(ctx context.Context) string {
	account, _ := l.value(ctx, "CURRENT_USER()") // it is only for a hint
	at := strings.LastIndex(account, "@")
	if at < 0 {
		return "the account"
	}
	return quote.Name(account[:at]) + "@" + quote.Name(account[at+1:])
}

// accessFindings tries what following needs, since rights may come through roles.
func (l *binlog) accessFindings(ctx context.Context, v variables, names []tableName) (findings []connectors.Finding, err error) {
	status, err := l.status(ctx, v)
	if err == nil {
		_, err = l.birth(ctx, status["File"])
	}
	if failedWith(err, denied...) {
		return append(findings, fault("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+l.account(ctx), "the account may not read the binlog")), nil
	} else if err != nil {
		return nil, err
	}
	only, ignored := status["Binlog_Do_DB"], status["Binlog_Ignore_DB"]
	for _, name := range slices.CompactFunc(slices.Clone(names), func(a, b tableName) bool { return a.Database == b.Database }) {
		if only != "" && !slices.Contains(strings.Split(only, ","), name.Database) {
			findings = append(findings, fault("restart the server with --binlog-do-db="+name.Database, "binlog-do-db leaves %s out of the binlog", name.Database))
		} else if only == "" && slices.Contains(strings.Split(ignored, ","), name.Database) {
			findings = append(findings, fault("restart the server without --binlog-ignore-db="+name.Database, "binlog-ignore-db leaves %s out of the binlog", name.Database))
		}
	}
	if only+ignored != "" {
		findings = append(findings, connectors.Finding{
			Text: "the binlog is filtered by database, so it misses a TRUNCATE or other DDL that a session runs from a database that is left out",
			Fix:  "restart the server without --binlog-do-db and --binlog-ignore-db",
		})
	}
	if v.on("log_slave_updates") || v.on("log_replica_updates") {
		return findings, nil
	}
	replica, err := l.isReplica(ctx, v)
	if replica {
		findings = append(findings, fault("restart the server with --log-slave-updates", "the server is a replica, and leaves what it replicates out of its binlog"))
	}
	return findings, err
}

func (l *binlog) isReplica(ctx context.Context, v variables) (bool, error) {
	if v.maria() { // SHOW SLAVE STATUS takes a right of its own
		shown, err := l.show(ctx, "GLOBAL STATUS LIKE 'Slaves_running'")
		return cmp.Or(shown["slaves_running"], "0") != "0" || v["gtid_slave_pos"] != "" && v.on("read_only"), err
	}
	rows, err := l.query(ctx, "SHOW REPLICA STATUS")
	if failedWith(err, 1064) { // before 8.0.22
		rows, err = l.query(ctx, "SHOW SLAVE STATUS")
	}
	return len(rows) > 0, err
}

// logsCascades reports whether MySQL does what a foreign key asks above the engine, where it is logged.
func logsCascades(v variables) bool { return v["innodb_native_foreign_keys"] == "OFF" }

// refusesCascades reports whether what a foreign key does to rows would be lost.
func (l *binlog) refusesCascades(v variables) bool {
	return cmp.Or(l.db.cascades, "block") == "block" && !logsCascades(v)
}

// elsewhere are the engines whose rows change without this server's logging it.
var elsewhere = []string{"FEDERATED", "CONNECT", "SPIDER", "SPHINX", "BLACKHOLE"}

func (l *binlog) tableFindings(name tableName, d *description, v variables) (findings []connectors.Finding) {
	shown, alter := name.source().Name(), "ALTER TABLE "+name.quoted()
	if d.SourceTable != nil {
		if !l.Follows(d.SourceTable) {
			return nil
		}
		findings = l.KeyFault(d.SourceTable, alter+" ADD PRIMARY KEY (…)")
	}
	if slices.Contains(elsewhere, strings.ToUpper(d.engine())) {
		findings = append(findings, fault("list it under exclude", "%s has the engine %s, whose rows are not the ones that the binlog has", shown, d.engine()))
	}
	for _, column := range compressed.FindAllStringSubmatch(d.definition, -1) {
		findings = append(findings, fault(fmt.Sprintf("%s MODIFY %s %s …; -- as it is, without COMPRESSED", alter, column[1], column[2]),
			"the column %s of %s is COMPRESSED, which cannot be read from the binlog", column[1], shown))
	}
	if column := oldClock.FindStringSubmatch(d.definition); column != nil {
		findings = append(findings, fault("SET GLOBAL mysql56_temporal_format = ON; "+alter+" FORCE",
			"the column %s of %s is in the format of MariaDB 5.3, which cannot be read from the binlog", column[1], shown))
	}
	if end := rowEndColumn.FindStringSubmatch(d.definition); end != nil && end[2] == "bigint" {
		findings = append(findings, fault("list it under exclude", "%s is versioned by transaction, so statements are logged in place of its rows", shown))
	}
	return append(findings, l.cascadeFindings(name, d, v)...)
}

func (l *binlog) cascadeFindings(name tableName, d *description, v variables) []connectors.Finding {
	shown := name.source().Name()
	ignore := fmt.Sprintf("set cascades: ignore, which leaves such rows at the target as they were until `sinkhub recopy %s %s`, "+
		"and run that once writes have stopped", l.Env.Connector, shown)
	for _, key := range cascading.FindAllStringSubmatch(d.definition, -1) {
		x := syntax{database: name.Database}
		parent := (&phrase{x, x.tokenize(key[2])}).table()
		unlogged := fmt.Sprintf("the foreign key %s of %s has %s, and the server does not log the rows that this changes", key[1], shown, key[3])
		if l.refusesCascades(v) {
			return []connectors.Finding{fault("make the target's tables yourself, with the same foreign keys, and set cascades: target; or "+ignore, "%s", unlogged)}
		} else if l.db.cascades == "target" && !logsCascades(v) && !l.selects(parent) {
			return []connectors.Finding{fault("select that table too; or "+ignore, "%s. Nor can the target change them, as %s is not selected", unlogged, parent.source().Name())}
		}
	}
	return nil
}
