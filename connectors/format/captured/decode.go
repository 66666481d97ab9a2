package captured

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// Decoder reads the format. It is a format.Preparer, since shapes are stored apart from the records.
type Decoder struct {
	load   func(ctx context.Context, shape string) (*connectors.SourceTable, error)
	shapes map[string]*shape

	// copied reads a copy's dead letters, which are replayed among the changes.
	copied format.Sourced

	// prepared is the record that envelope was read from.
	prepared []byte
	envelope
	fields []format.Field
	change format.Change
	rows   [1]format.Row
}

type shape struct {
	table *connectors.SourceTable
	kinds format.Respelled
}

// envelope is a record's members, with its rows still as text.
type envelope struct {
	op                     format.Action
	version, at, time      int64
	transaction, statement string
	shape, was             string
	row, before            string
	whole, rewritten       bool
	unreadable             connectors.RowError
	err                    *connectors.RowError
}

// NewDecoder is given a way to find a stored shape.
func NewDecoder(load func(ctx context.Context, shape string) (*connectors.SourceTable, error)) *Decoder {
	return &Decoder{load: load, shapes: map[string]*shape{}}
}

func (d *Decoder) open(value []byte) {
	d.prepared, d.envelope = value, envelope{}
	d.fields, d.err = format.AppendObject(d.fields[:0], connectors.View(value))
	number := func(v *connectors.Value) int64 {
		if v.Kind == connectors.Int {
			return v.Int
		}
		n, _ := strconv.ParseInt(v.Text, 10, 64)
		return n
	}
	for i := range d.fields {
		switch v := &d.fields[i].Value; d.fields[i].Name {
		case "v":
			d.version = number(v)
		case "op":
			d.op = format.Action(v.Text)
		case "at":
			d.at = number(v)
		case "time":
			d.time = number(v)
		case "tx":
			d.transaction = v.Text
		case "sql":
			d.statement = v.Text
		case "shape":
			d.shape = v.Text
		case "was":
			d.was = v.Text
		case "row":
			d.row = v.Text
		case "before":
			d.before = v.Text
		case "whole":
			d.whole = v.Int != 0
		case "rewritten":
			d.rewritten = v.Int != 0
		case "cause":
			d.unreadable.Cause = connectors.Cause(v.Text)
		case "column":
			d.unreadable.Column = v.Text
		case "detail":
			d.unreadable.Detail = v.Text
		}
	}
}

// Prepare implements format.Preparer.
func (d *Decoder) Prepare(ctx context.Context, record *connectors.Record) error {
	if record.Stream.Table != nil {
		return nil
	} else if d.open(record.Value); d.err != nil || d.at != record.Offset {
		return nil
	} else if d.version > version {
		return connectors.TargetFault(fmt.Errorf("the change at offset %d has format version %d, and this sinkhub reads version %d", d.at, d.version, version))
	}
	for _, name := range [...]string{d.shape, d.was} {
		if name == "" || d.shapes[name] != nil {
			continue
		}
		table, err := d.load(ctx, name)
		if errors.Is(err, ErrNoShape) {
			return connectors.TargetFault(fmt.Errorf("the change at offset %d: %w", d.at, err))
		} else if err != nil {
			return err
		}
		d.shapes[name] = &shape{table, format.RespelledIn(table)}
	}
	return nil
}

// ErrNoShape says that a record names a shape which is not stored.
var ErrNoShape = errors.New("the hub's state lacks the columns of its table")

// Decode implements format.Decoder.
func (d *Decoder) Decode(record *connectors.Record) ([]format.Row, *connectors.RowError) {
	if record.Stream.Table != nil {
		return d.copied.Decode(record)
	} else if len(record.Value) == 0 || len(d.prepared) != len(record.Value) || &d.prepared[0] != &record.Value[0] {
		d.open(record.Value)
	}
	d.prepared = nil
	table := d.shapes[d.shape]
	switch {
	case d.err != nil:
		return nil, d.err
	case d.version != version:
		return nil, connectors.Refuse(connectors.Malformed, "the record is no change that the hub has captured; only the hub may write to this topic")
	case d.at != record.Offset, d.op == Begin, d.op == Note, d.op == Copy:
		return nil, nil
	case table == nil:
		return nil, connectors.Refuse(connectors.Malformed, "%v", ErrNoShape)
	}
	row, change := &d.rows[0], &d.change
	*change = format.Change{
		Action: d.op, Source: table.table, Before: change.Before[:0], Position: format.Position{Time: d.time},
		Spelled: true, WholeBefore: d.whole, Transaction: d.transaction, Statement: d.statement, Rewritten: d.rewritten,
	}
	*row = format.Row{Fields: row.Fields[:0], Change: change}
	switch was := d.shapes[d.was]; {
	case d.op.IsRow():
		d.readRow(table)
	case d.op == format.Create, d.op == format.Truncate, d.op == format.Drop:
	case (d.op == format.Alter || d.op == format.Rename) && was != nil:
		change.Was = was.table
	default:
		return nil, connectors.Refuse(connectors.Malformed, "the change's op is %s", connectors.Quote(string(d.op)))
	}
	return d.rows[:], nil
}

func (d *Decoder) readRow(table *shape) {
	row, change := &d.rows[0], &d.change
	read := func(fields []format.Field, text string) []format.Field {
		if row.Err == nil {
			fields, row.Err = format.AppendObject(fields, text)
		}
		if row.Err == nil {
			_, row.Err = table.kinds.Restore(fields)
		}
		return fields
	}
	if row.Fields = read(row.Fields, d.row); d.before != "" {
		change.Before = read(change.Before, d.before)
	}
	if change.Partial = len(row.Fields) < len(table.table.Columns); d.op == format.Delete {
		row.Op, row.KeyOnly = connectors.Delete, change.Partial && len(row.Fields) > 0
	}
	if d.unreadable.Cause != "" {
		row.Err = new(d.unreadable)
	}
}
