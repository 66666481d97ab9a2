package postgres

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhub/sinkhub/connectors"
)

// readTuple reads a row in place, where pglogrepl would allocate twice for each value. One that was
// stored apart and has not changed is Absent.
func readTuple(data []byte, cells []connectors.Value) (_ []connectors.Value, rest []byte, ok bool) {
	if len(data) < 2 {
		return nil, nil, false
	}
	count := int(binary.BigEndian.Uint16(data))
	for data = data[2:]; len(cells) < count; {
		switch {
		case len(data) > 0 && data[0] == pglogrepl.TupleDataTypeNull:
			cells, data = append(cells, connectors.Value{Kind: connectors.Null}), data[1:]
		case len(data) > 0 && data[0] == pglogrepl.TupleDataTypeToast:
			cells, data = append(cells, connectors.Value{}), data[1:]
		case len(data) >= 5 && data[0] == pglogrepl.TupleDataTypeText && uint64(binary.BigEndian.Uint32(data[1:])) <= uint64(len(data)-5):
			end := 5 + int(binary.BigEndian.Uint32(data[1:]))
			cells, data = append(cells, connectors.TextValue(connectors.View(data[5:end]))), data[end:]
		default:
			return nil, nil, false
		}
	}
	return cells, data, true
}

// readChange reads the former and the new row of a change, each of which is empty or has this many columns.
func (d *decoding) readChange(data []byte, width int) (ok bool) {
	d.old, d.new = d.old[:0], d.new[:0]
	if len(data) > 0 && (data[0] == pglogrepl.UpdateMessageTupleTypeKey || data[0] == pglogrepl.UpdateMessageTupleTypeOld) {
		if d.old, data, ok = readTuple(data[1:], d.old); !ok || len(d.old) != width {
			return false
		}
	}
	if len(data) > 0 && data[0] == pglogrepl.UpdateMessageTupleTypeNew {
		if d.new, data, ok = readTuple(data[1:], d.new); !ok || len(d.new) != width {
			return false
		}
	}
	return ok && len(data) == 0
}

func (f *follower) row(ctx context.Context, kind pglogrepl.MessageType, data []byte) error {
	if f.step(); len(data) < 4 || f.id == "" {
		return errMalformed
	} else if f.echo {
		f.described = nil
		return nil
	}
	// A partition is described right before the first of its rows, which are sent as its table's.
	oid, last := binary.BigEndian.Uint32(data), f.described
	d, err := f.decoderOf(ctx, oid)
	if err == nil && d.table != nil && last != nil && last.RelationID != oid {
		err = f.meetPartition(d.table, last.RelationID)
	}
	if err != nil || d.table == nil {
		return err
	}
	sent := f.relations[oid]
	if !f.readChange(data[4:], len(sent.Columns)) {
		return errMalformed
	} else if d.unusable || !f.arrange(d, kind) {
		return f.owe(d.table, replaced)
	}
	if f.lacksValues(d, kind) {
		if err := f.lookUp(ctx, d); err != nil {
			return err
		}
	}
	if d.outgrown(f.before) || d.outgrown(f.after) {
		if d, err = f.widen(ctx, sent); err != nil {
			return err
		}
	}
	f.event = connectors.LogEvent{Kind: connectors.RowUpdated, Table: d.table.shape, Transaction: f.id, Index: f.steps * eventsPerStep, Time: f.time}
	switch kind {
	case pglogrepl.MessageTypeInsert:
		f.event.Kind, f.event.After = connectors.RowInserted, f.spell(d, f.after)
	case pglogrepl.MessageTypeDelete:
		f.event.Kind, f.event.Before = connectors.RowDeleted, f.spell(d, f.before)
	default:
		f.event.Before, f.event.After = f.spell(d, f.before), f.spell(d, f.after)
	}
	return f.to.Take(&f.event)
}

// arrange fills before and after with the server's texts, and reports whether they have the key.
func (f *follower) arrange(d *decoder, kind pglogrepl.MessageType) bool {
	f.before, f.after = f.before[:0], f.after[:0]
	for i := range d.columns {
		c := &d.columns[i]
		var was, is connectors.Value
		if len(f.new) > 0 {
			is = f.new[c.at]
		}
		// Outside the identity, a null stands for a value that was not logged.
		if len(f.old) > 0 && (c.identity || f.old[c.at].Kind != connectors.Null) {
			was = f.old[c.at]
		}
		if is.Kind == connectors.Absent && was.Kind != connectors.Null {
			is = was
		}
		if kind != pglogrepl.MessageTypeInsert {
			f.before = append(f.before, was)
		}
		if kind != pglogrepl.MessageTypeDelete {
			f.after = append(f.after, is)
		}
	}
	if kind == pglogrepl.MessageTypeInsert {
		return true
	}
	for _, at := range d.key {
		if len(f.old) == 0 && len(f.after) > 0 {
			f.before[at] = f.after[at]
		}
		if f.before[at].Kind <= connectors.Null {
			return false
		}
	}
	return true
}

func (f *follower) spell(d *decoder, cells []connectors.Value) []connectors.Value {
	for i := range cells {
		if c := &d.columns[i]; c.Spell != nil && cells[i].Kind > connectors.Null {
			if err := c.Spell(&cells[i]); err != nil {
				f.event.Unreadable = err.In(c.Name)
			}
		}
	}
	return cells
}

// outgrown reports whether a row has a null or a label that the table's shape does not allow.
func (d *decoder) outgrown(cells []connectors.Value) (found bool) {
	for i := range cells {
		switch c := &d.columns[i]; {
		case cells[i].Kind == connectors.Null:
			found = found || c.NotNull
		case c.labels != nil:
			c.eachLabel(cells[i], func(label string) { found = found || !c.labels[label] })
		}
	}
	return found
}

func (c *sentColumn) eachLabel(cell connectors.Value, visit func(string)) {
	switch {
	case cell.Kind <= connectors.Null:
	case c.Type.Kind == connectors.JSON:
		arrayToJSON(cell.Text, func(item *connectors.Value) { visit(item.Text) })
	default:
		visit(cell.Text)
	}
}

// widen shapes a table so that the present row fits it. A label that has been renamed since is added as it was.
func (f *follower) widen(ctx context.Context, sent *sentRelation) (_ *decoder, err error) {
	f.types.forgetUsersTypes()
	d := sent.decoder
	sent.decoder, err = f.newDecoder(ctx, sent, func(known *connectors.Column, now connectors.Column) {
		at := slices.IndexFunc(d.columns, func(c sentColumn) bool { return c.Name == known.Name })
		for _, cells := range [][]connectors.Value{f.before, f.after} {
			if len(cells) == 0 {
				continue
			}
			known.NotNull = known.NotNull && cells[at].Kind != connectors.Null
			if c, labels := &d.columns[at], &known.Type.Native.Labels; c.labels != nil {
				c.eachLabel(cells[at], func(label string) {
					if !hasLabel(*labels, label) && covers(strings.Split(now.Type.Native.Labels, "\x00"), strings.Split(*labels, "\x00")) {
						*labels = now.Type.Native.Labels
					}
					if !hasLabel(*labels, label) {
						*labels += label + "\x00"
					}
				})
			}
		}
	})
	return sent.decoder, err
}

func hasLabel(labels, label string) bool { return strings.Contains("\x00"+labels, "\x00"+label+"\x00") }

// lacksValues reports whether the new row leaves out a value that the target cannot keep from the former one.
func (f *follower) lacksValues(d *decoder, kind pglogrepl.MessageType) bool {
	return len(d.key) > 0 && slices.ContainsFunc(f.after, func(v connectors.Value) bool { return v.Kind == connectors.Absent }) &&
		(f.Env.WholeRows || kind == pglogrepl.MessageTypeInsert || slices.ContainsFunc(d.key, func(at int) bool { return f.before[at].Text != f.after[at].Text }))
}

// lookUp fills the new row from the table as it is now. Later changes mend a value that is too new, or delete the row.
func (f *follower) lookUp(ctx context.Context, d *decoder) error {
	var (
		missing         []int
		names, matching []string
	)
	for i, c := range d.columns {
		if f.after[i].Kind == connectors.Absent {
			missing, names = append(missing, i), append(names, c.Name)
		}
	}
	for _, at := range d.key {
		// A bare literal takes the column's type as it is now.
		matching = append(matching, quote.Name(d.columns[at].Name)+" = "+literal(f.after[at].Text))
	}
	from := qualified(d.table.shape.Schema, d.table.shape.Table)
	if now := f.catalog.relations[d.table.memo.OID]; now == nil || now.Kind != "p" {
		from = "ONLY " + from
	}
	var result *pgconn.Result
	err := f.await(ctx)
	if err == nil {
		err = f.read(ctx, func(ctx context.Context, s *server) error {
			query := fmt.Sprintf("SELECT %s FROM %s WHERE %s", quotedList(names), from, strings.Join(matching, " AND "))
			result = s.conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil).Read()
			if _, unfit := errors.AsType[*connectors.RowError](classify(result.Err)); unfit || failedWith(result.Err, noTable, noSchema, noColumn, noOperator) {
				return nil // the table has changed since
			}
			return result.Err
		})
	}
	if err != nil {
		return fmt.Errorf("looking up a row of %s: %w", d.table.shape.Name(), err)
	} else if result.Err != nil {
		return f.owe(d.table, rewritten)
	}
	for i := 0; i < len(missing) && len(result.Rows) > 0; i++ {
		c, text := &d.columns[missing[i]], result.Rows[0][i]
		switch {
		case result.FieldDescriptions[i].DataTypeOID != c.base:
			return f.owe(d.table, rewritten)
		case text != nil:
			f.after[missing[i]] = connectors.TextValue(connectors.View(text))
		case !c.NotNull:
			f.after[missing[i]].Kind = connectors.Null
		}
	}
	return nil
}

// await returns once a new statement sees the present transaction.
func (f *follower) await(ctx context.Context) (err error) {
	for wait := time.Duration(0); err == nil && !f.visible.sees(f.xid); wait = min(2*wait+time.Millisecond, time.Second) {
		if err = connectors.Sleep(ctx, wait); err == nil {
			err = f.read(ctx, func(ctx context.Context, s *server) error {
				return s.conn.QueryRow(ctx, "SELECT "+snapshotColumns).Scan(&f.visible.next, &f.visible.running)
			})
		}
	}
	return err
}

func (f *follower) truncate(ctx context.Context, oids []uint32) error {
	for _, oid := range oids {
		if f.step(); f.echo {
			f.described = nil
			continue
		}
		d, err := f.decoderOf(ctx, oid)
		if err == nil && d.table != nil {
			err = f.to.Take(&connectors.LogEvent{Kind: connectors.TableTruncated, Table: d.table.shape, Transaction: f.id, Index: f.steps * eventsPerStep, Time: f.time})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
