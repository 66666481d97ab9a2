// Package maxwell reads and writes the JSON messages of Maxwell's daemon.
package maxwell

import (
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/format/internal/message"
)

// Decoder implements format.Decoder. Its zero value is ready.
type Decoder struct {
	envelope, data, old, key, parts []format.Field
	keyNames                        []byte

	rows    message.Rows
	sources message.Cache[*connectors.SourceTable]
	arena   message.Arena
	adapt   func(*connectors.Value, *connectors.Column) *connectors.RowError
}

// actions has every type of message, with no action for those that change no row.
var actions = map[string]format.Action{
	"insert": format.Insert, "bootstrap-insert": format.Insert, "update": format.Update, "delete": format.Delete, "table-drop": format.Drop,
	"bootstrap-start": "", "bootstrap-complete": "", "heartbeat": "",
	"table-create": "", "table-alter": "", "database-create": "", "database-alter": "", "database-drop": "",
}

// Decode implements format.Decoder.
func (d *Decoder) Decode(record *connectors.Record) (_ []format.Row, err *connectors.RowError) {
	if record.Value == nil {
		return nil, nil
	}
	if d.envelope, err = format.AppendObject(d.envelope[:0], connectors.View(record.Value)); err != nil {
		return nil, err
	}
	action, known := actions[message.Text(d.envelope, "type")]
	switch {
	case !known || action != "" && !message.Has(d.envelope, "data") && !message.Has(d.envelope, "table"):
		return nil, connectors.Refuse(connectors.Malformed, "the record is not a Maxwell message, which has data and a type such as insert")
	case action == "":
		return nil, nil
	}
	d.data, d.old = d.data[:0], d.old[:0]
	if action != format.Drop {
		if err = d.readImages(action); err != nil {
			return nil, err
		}
	}
	source, err := d.source(record)
	if err != nil {
		return nil, err
	}
	if d.adapt == nil {
		d.adapt = d.adaptValue
	}
	d.rows.Reset()
	row := d.rows.Add(action, source)
	row.Fields, row.Change.Before, row.Adapt = d.data, d.old, d.adapt
	row.Change.WholeBefore, row.Change.Copied = len(d.old) > 0, message.Text(d.envelope, "type") == "bootstrap-insert"
	if row.Change.Position.Time, _ = message.Integer(message.Get(d.envelope, "ts")); action != format.Drop {
		row.Change.Position.Time *= 1000
	}
	if action != format.Drop && len(d.data) == 0 {
		row.Err = connectors.Refuse(connectors.Malformed, "the %s has no data", action)
	}
	return d.rows.All(), nil
}

func (d *Decoder) readImages(action format.Action) (err *connectors.RowError) {
	if d.data, err = message.AppendObject(d.data, message.Get(d.envelope, "data"), "data"); err != nil || action != format.Update || len(d.data) == 0 {
		return err
	}
	d.old, err = message.AppendObject(d.old, message.Get(d.envelope, "old"), "old")
	for _, former := range d.old {
		// With output_nulls=false, this is the only sign that a column became NULL.
		if !message.Has(d.data, former.Name) {
			d.data = append(d.data, format.Field{Name: former.Name, Value: connectors.Value{Kind: connectors.Null}})
		}
	}
	return err
}

func (d *Decoder) source(record *connectors.Record) (_ *connectors.SourceTable, err *connectors.RowError) {
	listed := message.Get(d.envelope, "primary_key_columns")
	if d.keyNames = d.keyNames[:0]; listed.Kind <= connectors.Null {
		d.readKeyNames(connectors.View(record.Key))
	}
	key := message.Key{message.Text(d.envelope, "database"), message.Text(d.envelope, "table"), listed.Text, connectors.View(d.keyNames)}
	source, known := d.sources.Get(key)
	if known {
		return source, nil
	}
	source = message.NewSource(key[0], "", key[1])
	if source.Key, err = message.Names(listed, "primary_key_columns"); err != nil {
		return nil, err
	}
	if len(d.keyNames) > 0 {
		source.Key = strings.Split(string(d.keyNames[1:]), "\x00")
	}
	d.sources.Put(key, source)
	return source, nil
}

// readKeyNames reads {"pk.id":1} or ["db","table",[{"id":1}]]. Any other key names no columns.
func (d *Decoder) readKeyNames(key string) {
	var err *connectors.RowError
	switch {
	case strings.HasPrefix(key, "{"):
		d.key, err = format.AppendObject(d.key[:0], key)
		for i := 0; i < len(d.key) && err == nil; i++ {
			if name, found := strings.CutPrefix(d.key[i].Name, "pk."); found {
				d.addKeyName(name)
			}
		}
	case strings.HasPrefix(key, "["):
		if d.key, err = format.AppendArray(d.key[:0], key); err != nil || len(d.key) != 3 {
			return
		}
		d.parts, err = message.AppendArray(d.parts[:0], d.key[2].Value, "the key")
		for i := 0; i < len(d.parts) && err == nil; i++ {
			if d.key, err = message.AppendObject(d.key[:0], d.parts[i].Value, "the key"); len(d.key) == 1 && d.key[0].Name != "_uuid" {
				d.addKeyName(d.key[0].Name)
			}
		}
	}
}

// addKeyName restores the letter case that the record's key has lost.
func (d *Decoder) addKeyName(name string) {
	if at := slices.IndexFunc(d.data, func(f format.Field) bool { return strings.EqualFold(f.Name, name) }); at >= 0 {
		name = d.data[at].Name
	}
	d.keyNames = append(append(d.keyNames, 0), name...)
}

// adaptValue lets the target's column say what a value is, since the message has no types.
func (d *Decoder) adaptValue(v *connectors.Value, column *connectors.Column) *connectors.RowError {
	switch {
	case column.Type.Kind == connectors.Bytes:
		return d.arena.Base64(v)
	case v.Kind == connectors.JSON && strings.HasPrefix(column.Native, "set("):
		labels, err := message.Names(*v, "the SET")
		if err != nil {
			return connectors.Refuse(connectors.WrongType, "%s", err.Detail)
		}
		*v = connectors.TextValue(strings.Join(labels, ","))
	default:
		message.BitString(v, column)
	}
	return nil
}
