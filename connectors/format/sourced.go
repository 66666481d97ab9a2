package format

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/sinkhub/sinkhub/connectors"
)

// Sourced reads the records of a connectors.Source: JSON objects, which may be rows of their stream's table.
type Sourced struct {
	JSON
	change    Change
	respelled Respelled
}

// Decode implements Decoder.
func (d *Sourced) Decode(record *connectors.Record) ([]Row, *connectors.RowError) {
	rows, err := d.JSON.Decode(record)
	if err != nil {
		return nil, err
	}
	row, table := &rows[0], record.Stream.Table
	if row.Change = nil; table == nil {
		return rows, nil
	} else if table != d.change.Source {
		d.change, d.respelled = Change{Action: Insert, Source: table, Copied: true, Spelled: true}, RespelledIn(table)
	}
	row.Change = &d.change
	restoreKinds(row.Fields, record.Headers)
	documents, err := d.respelled.Restore(row.Fields)
	if err != nil {
		return nil, err
	} else if documents {
		row.Whole, row.Line = false, false
	}
	return rows, nil
}

// Respelled has a table's columns whose values a connectors.Speller gives as text, by name.
type Respelled map[string]connectors.Kind

// RespelledIn finds those of a table.
func RespelledIn(table *connectors.SourceTable) Respelled {
	respelled := Respelled{}
	for _, column := range table.Columns {
		if kind := column.Type.Kind; kind == connectors.Bytes || kind == connectors.JSON {
			respelled[column.Name] = kind
		}
	}
	return respelled
}

// Restore gives such values their kinds back, and reports whether any was a JSON document.
func (r Respelled) Restore(fields []Field) (documents bool, _ *connectors.RowError) {
	for i := 0; i < len(fields) && len(r) > 0; i++ {
		switch field := &fields[i]; {
		case field.Value.Kind != connectors.Text:
		case r[field.Name] == connectors.Bytes:
			decoded, err := base64.StdEncoding.DecodeString(field.Value.Text)
			if err != nil {
				return false, connectors.Refuse(connectors.Malformed, "the value is not in base64").In(field.Name)
			}
			field.Value = connectors.Value{Kind: connectors.Bytes, Text: connectors.View(decoded)}
		case r[field.Name] == connectors.JSON:
			if !json.Valid([]byte(field.Value.Text)) {
				return false, connectors.Refuse(connectors.Malformed, "the value is not a JSON document").In(field.Name)
			}
			field.Value.Kind, documents = connectors.JSON, true
		}
	}
	return documents, nil
}

// restoreKinds undoes what connectors.LooseRecord spelled.
func restoreKinds(fields []Field, headers []connectors.Header) {
	for _, header := range headers {
		at := slices.IndexFunc(fields, func(field Field) bool { return field.Name == string(header.Value) })
		if at < 0 {
			continue
		}
		switch v := &fields[at].Value; header.Key {
		case connectors.BytesHeader:
			if decoded, err := base64.StdEncoding.DecodeString(v.Text); err == nil && v.Kind == connectors.Text {
				*v = connectors.Value{Kind: connectors.Bytes, Text: connectors.View(decoded)}
			}
		case connectors.FloatHeader:
			if number, err := strconv.ParseFloat(v.Text, 64); err == nil {
				*v = connectors.FloatValue(number)
			}
		}
	}
}
