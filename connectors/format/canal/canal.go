// Package canal reads and writes Canal's flat JSON messages, as Canal, Alibaba DTS and TiCDC write them.
package canal

import (
	"regexp"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/internal/message"
)

// Decoder implements format.Decoder. Its zero value is ready.
type Decoder struct {
	envelope, data, old, cells []format.Field

	rows   message.Rows
	tables message.Cache[*table]
	arena  message.Arena
}

var actions = map[string]format.Action{"INSERT": format.Insert, "INIT": format.Insert, "UPDATE": format.Update, "DELETE": format.Delete}

// Decode implements format.Decoder.
func (d *Decoder) Decode(record *connectors.Record) (_ []format.Row, err *connectors.RowError) {
	if record.Value == nil {
		return nil, nil
	}
	if d.envelope, err = format.AppendObject(d.envelope[:0], connectors.View(record.Value)); err != nil {
		return nil, err
	}
	d.rows.Reset()
	kind, isDDL := strings.ToUpper(d.text("type")), message.Get(d.envelope, "isDdl")
	action, hasRows := actions[kind]
	switch {
	case kind == "" || !message.Has(d.envelope, "data") && !message.Has(d.envelope, "table") && isDDL.Kind == connectors.Absent:
		return nil, connectors.Refuse(connectors.Malformed, "the record is not a Canal message, which has a type and data")
	case hasRows:
		err = d.readRows(action)
	case kind == "TRUNCATE":
		d.rows.Add(format.Truncate, d.source())
	case kind == "ERASE":
		d.readDrop()
	case isDDL.String() != "true" && !isStatement(kind):
		err = connectors.Refuse(connectors.Malformed, "%s is not a type of Canal message", connectors.Quote(d.text("type")))
	}
	if err != nil {
		return nil, err
	}
	return d.rows.All(), nil
}

func isStatement(kind string) bool {
	switch kind {
	case "CREATE", "ALTER", "RENAME", "CINDEX", "DINDEX", "QUERY", "DDL", "GTID", "XACOMMIT", "XAROLLBACK", "MHEARTBEAT", "TIDB_WATERMARK":
		return true
	}
	return false
}

func (d *Decoder) text(name string) string { return message.Text(d.envelope, name) }

func (d *Decoder) source() *connectors.SourceTable {
	return message.NewSource(d.text("database"), "", d.text("table"))
}

func (d *Decoder) readRows(action format.Action) (err *connectors.RowError) {
	if d.data, err = message.AppendArray(d.data[:0], message.Get(d.envelope, "data"), "data"); err != nil {
		return err
	}
	if d.old, err = message.AppendArray(d.old[:0], message.Get(d.envelope, "old"), "old"); err != nil {
		return err
	}
	if action == format.Delete && len(d.data) == 0 {
		d.data, d.old = d.old, d.data
	}
	switch {
	case len(d.data) == 0:
		d.rows.Add(action, d.source()).Err = connectors.Refuse(connectors.MissingValue,
			"the %s has no rows, so its changes are unknown; the source must log with binlog_format=ROW", d.text("type"))
		return nil
	case action == format.Update && len(d.old) > 0 && len(d.old) != len(d.data):
		// Canal leaves a row in which nothing changed out of old, and then no key change can be placed.
		if err = d.alignOld(); err != nil {
			d.rows.Add(action, d.source()).Err = err
			return nil
		}
	}
	t, err := d.table()
	if err != nil {
		return err
	}
	d.cells = d.cells[:0]
	values, copied := 0, strings.EqualFold(d.text("type"), "INIT")
	at, _ := message.Integer(message.Get(d.envelope, "es"))
	for i := range d.data {
		if err := format.CheckSize(len(d.data), values); err != nil {
			return err
		}
		row := d.rows.Add(action, t.source)
		row.Adapt, row.Change.Copied = t.adapt, copied
		row.Change.Position.Time = at
		if row.Fields, row.Err = d.readImage(t, d.data[i].Value); row.Err == nil && len(row.Fields) == 0 {
			row.Err = connectors.Refuse(connectors.Malformed, "row %d of the message has no columns", i+1)
		}
		if action == format.Update && row.Err == nil {
			row.Change.Partial = len(row.Fields) < len(t.columns)
			if i < len(d.old) {
				row.Change.Before, row.Err = d.readImage(t, d.old[i].Value)
				row.Change.WholeBefore = len(row.Change.Before) > 0
			}
		}
		values += len(row.Fields) + len(row.Change.Before)
	}
	return nil
}

// alignOld drops an old that cannot be paired with data, if it is certain that no key changed.
func (d *Decoder) alignOld() *connectors.RowError {
	key, err := message.Names(message.Get(d.envelope, "pkNames"), "pkNames")
	moved := len(key) == 0
	for i := 0; i < len(d.old) && err == nil; i++ {
		d.cells, err = message.AppendObject(d.cells[:0], d.old[i].Value, "a row")
		for _, name := range key {
			moved = moved || message.Has(d.cells, name)
		}
	}
	if err == nil && moved {
		return connectors.Refuse(connectors.Malformed, "data has %d rows and old has %d, so it is unknown which row's key changed", len(d.data), len(d.old))
	}
	d.old = d.old[:0]
	return err
}

func (d *Decoder) readImage(t *table, image connectors.Value) (fields []format.Field, err *connectors.RowError) {
	d.cells = format.RoomForRow(d.cells)
	start := len(d.cells)
	d.cells, err = message.AppendObject(d.cells, image, "a row")
	fields = d.cells[start:len(d.cells):len(d.cells)]
	for i := 0; i < len(fields) && err == nil; i++ {
		if c := t.column(i, fields[i].Name); c != nil && fields[i].Value.Kind != connectors.Null {
			if err = c.read(&fields[i].Value, &d.arena); err != nil {
				return nil, err.In(c.name)
			}
		}
	}
	return fields, err
}

const identifier = "(`(?:[^`]|``)+`|[^\\s`,.;]+)"

var (
	comment   = regexp.MustCompile(`(?s)/\*.*?\*/`)
	temporary = regexp.MustCompile(`(?i)^\s*DROP\s+(/\*!\d*\s*)?TEMPORARY\b`)
	nextTable = regexp.MustCompile("^\\s*,\\s*(?:" + identifier + "\\.)?" + identifier)
	firstDrop = regexp.MustCompile("(?i)^\\s*DROP\\s+TABLES?\\s+(?:IF\\s+EXISTS\\s+)?(?:" + identifier + "\\.)?" + identifier)
)

// readDrop takes further tables from the statement, since the message names only its first.
func (d *Decoder) readDrop() {
	sql := d.text("sql")
	if temporary.MatchString(sql) {
		return
	}
	d.rows.Add(format.Drop, d.source())
	sql = comment.ReplaceAllString(sql, " ")
	rest := sql[len(firstDrop.FindString(sql)):]
	for next := nextTable.FindStringSubmatch(rest); next != nil; next = nextTable.FindStringSubmatch(rest) {
		database := d.text("database")
		if next[1] != "" {
			database = unquote(next[1])
		}
		d.rows.Add(format.Drop, message.NewSource(database, "", unquote(next[2])))
		rest = rest[len(next[0]):]
	}
}

func unquote(name string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(name, "`"), "`"), "``", "`")
}
