// Package dts reads and writes the Avro records of Alibaba Cloud's Data Transmission Service.
package dts

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/internal/message"
)

// rememberedTables bounds Decoder.tables.
const rememberedTables = 1000

// Decoder reads the format dts-avro. Its zero value is ready.
type Decoder struct {
	entry   entry
	tables  map[string]table
	columns []connectors.Column
	change  format.Change
	rows    [1]format.Row
}

// table is the last description of a source table, which most of its records share.
type table struct {
	keys   string
	source *connectors.SourceTable
}

var actions = map[int]format.Action{opInsert: format.Insert, opInit: format.Insert, opUpdate: format.Update, opDelete: format.Delete}

// Decode implements format.Decoder.
func (d *Decoder) Decode(record *connectors.Record) ([]format.Row, *connectors.RowError) {
	m := &d.entry
	if record.Value == nil {
		return nil, connectors.Refuse(connectors.Tombstone, "the record has no value, which DTS never sends")
	} else if err := m.read(record.Value); err != nil {
		return nil, err
	}
	action, isRow := actions[m.operation]
	if m.operation == opDDL {
		return statementRows(m), nil
	} else if !isRow && (m.operation != opFill || len(m.after) == 0) {
		return nil, nil
	}

	source, err := d.source()
	row := &d.rows[0]
	d.change = format.Change{Action: action, Source: source, Before: d.change.Before[:0], Position: format.Position{Time: m.seconds * 1000}}
	*row = format.Row{Fields: row.Fields[:0], Change: &d.change, Adapt: message.Adapt, Err: err}
	switch {
	case err != nil:
	case !isRow:
		row.Err = connectors.Refuse(connectors.Malformed, "the operation FILL has no documented meaning")
	case m.engine == mongoDB || m.engine == redis:
		row.Err = connectors.Refuse(connectors.Malformed, "changes from MongoDB and Redis are commands rather than rows")
	case action == format.Delete:
		row.Op = connectors.Delete
		row.Fields, row.Err = m.appendImage(row.Fields, m.before)
	default:
		row.Err = d.upsert(row)
	}
	d.change.Partial = len(row.Fields) < len(m.fields)
	return d.rows[:], nil
}

func (d *Decoder) upsert(row *format.Row) (err *connectors.RowError) {
	m, key := &d.entry, d.change.Source.Key
	if d.change.Action == format.Update && len(m.before) > 0 {
		for i := range min(len(m.fields), len(m.before), len(m.after)) {
			isKey := slices.Contains(key, m.fields[i].name)
			// A minimal row image has an unchanged key only among the former values.
			if m.after[i] == (cell{}) && (isKey || len(key) == 0) {
				m.after[i] = m.before[i]
			}
			// An update may be what mends a value that could not be read.
			if m.before[i].err != nil && !isKey {
				m.before[i] = cell{}
			}
		}
		if d.change.Before, err = m.appendImage(d.change.Before, m.before); err != nil {
			return err
		}
	}
	row.Fields, err = m.appendImage(row.Fields, m.after)
	return err
}

func (m *entry) appendImage(fields []format.Field, image []cell) ([]format.Field, *connectors.RowError) {
	if len(image) != len(m.fields) || len(image) == 0 {
		return fields, connectors.Refuse(connectors.Malformed, "the record has %d fields and an image of %d values", len(m.fields), len(image))
	}
	for i := range image {
		if c := &image[i]; c.err != nil {
			return fields, c.err.In(m.fields[i].name)
		} else if c.value.Kind != connectors.Absent {
			fields = append(fields, format.Field{Name: m.fields[i].name, Value: c.value})
		}
	}
	return fields, nil
}

// named reads objectName: database, database.table or database.schema.table, with dots in a name escaped.
func named(object string) *connectors.SourceTable {
	parts := strings.SplitN(strings.Clone(object), ".", 3)
	for i := range parts {
		parts[i] = strings.ReplaceAll(parts[i], `\u002E`, ".")
	}
	source := &connectors.SourceTable{Database: parts[0]}
	if len(parts) > 1 {
		source.Table = parts[len(parts)-1]
	}
	if len(parts) > 2 {
		source.Schema = parts[1]
	}
	return source
}

// source describes the message's table. It copies each name, so as not to keep a record alive.
func (d *Decoder) source() (*connectors.SourceTable, *connectors.RowError) {
	m, image := &d.entry, d.entry.after
	if m.operation == opDelete {
		image = m.before
	}
	d.columns = d.columns[:0]
	for i, f := range m.fields[:min(len(m.fields), len(image))] {
		of := image[i].of
		if m.engine == mysql && (of == bigint || of.Kind == connectors.Absent) {
			of = cmp.Or(mysqlTypes[f.typeNumber], of)
		}
		if of.Kind != connectors.Absent { // otherwise a later row adds the column
			d.columns = append(d.columns, connectors.Column{Name: f.name, Type: of})
		}
	}
	last, known := d.tables[m.object]
	if known && last.keys == m.keys && slices.EqualFunc(last.source.Columns, d.columns, func(a, b connectors.Column) bool { return a.Name == b.Name && a.Type == b.Type }) {
		return last.source, nil
	}

	source := named(m.object)
	var keys map[string][]string
	if m.keys != "" && json.Unmarshal([]byte(m.keys), &keys) != nil {
		return source, connectors.Refuse(connectors.Malformed, "the tag pk_uk_info, %s, does not list keys", connectors.Quote(m.keys))
	}
	source.Key, source.Columns = keys["PRIMARY"], slices.Clone(d.columns)
	for i := range source.Columns {
		source.Columns[i].Name = strings.Clone(source.Columns[i].Name)
	}
	if d.tables == nil || len(d.tables) >= rememberedTables {
		d.tables = map[string]table{}
	}
	d.tables[strings.Clone(m.object)] = table{strings.Clone(m.keys), source}
	return source, nil
}
