package hub

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/connectors/mapping"
)

// converter turns a flush's records into batches. A change of schema ends a batch, so what the
// sink sees is an ordered list of writes and schema changes.
type converter struct {
	*flush
	began time.Time
	lanes
	mapped mapping.Mapped
	// openers are, by partition, the first halves of updates whose second is still to come.
	openers map[int32]*connectors.Record
	// refusals counts rows refused one after another, to stop early in a streak.
	refusals int
	// unasked has the rows that are converted without the steps' results.
	unasked map[rowID]bool
}

// write converts and writes the rows that are not settled. Whatever happens, f.outcomes says how far it got.
func (f *flush) write(ctx context.Context) error {
	defer f.target.mapper.Release()
	f.target.beforeCreate = f.beforeCreate
	defer func() { f.target.beforeCreate = nil }()
	if !f.target.prepared {
		if _, err := f.target.prepare(ctx); err != nil {
			return err
		}
	}
	limit := f.streakLimit()
	c := &converter{
		flush: f, began: time.Now(), refusals: min(f.refusalsBefore, max(limit-1, 0)),
		lanes: lanes{byName: map[string]*lane{}}, openers: map[int32]*connectors.Record{},
	}
	defer c.release()
	defer f.target.forgetAnswers()
	if err := c.ask(ctx); err != nil {
		return err
	}
	at := 0
	for ; at < len(f.records) && (limit == 0 || c.refusals < limit); at++ {
		if err := c.record(ctx, at); err != nil {
			return err
		}
	}
	f.complete, f.endsRefused = at == len(f.records), c.refusals > 0
	return c.sendLast(ctx)
}

// wholeRecord stands for the one row of a record that is passed on undecoded.
var wholeRecord = []format.Row{{Whole: true}}

func (c *converter) record(ctx context.Context, at int) error {
	if err := c.meetOrder(ctx, at); err != nil {
		return err
	}
	rows, err := c.decode(ctx, at)
	if err == nil && len(rows) == 0 {
		c.settle(outcome{rowID: rowID{record: int32(at)}, fate: filtered})
	}
	for i, passedWhole := 0, false; i < len(rows) && err == nil && !passedWhole; i++ {
		passedWhole, err = c.row(ctx, rowID{int32(at), int32(i)}, &rows[i])
		// A wide table takes far more memory in cells than its records do, and one record may hold many rows.
		if err == nil && c.target.mapper.Held() > max(c.size, int64(32*connectors.MB)) {
			err = c.sendAll(ctx)
			c.target.mapper.Release()
		}
	}
	return err
}

func (c *converter) decode(ctx context.Context, at int) ([]format.Row, error) {
	record, t := &c.records[at], c.target
	if record.Unreadable != nil {
		return []format.Row{{Err: record.Unreadable}}, nil
	}
	if t.passes && !t.routed() && !t.definition.Source.Mapping.Selects() {
		to, err := c.lane(ctx, t.definition.Sink.Target, nil, sample{})
		if err != nil || to.binding.Passes(record) {
			return wholeRecord, err
		}
	}
	if preparer, ok := t.decoder.(format.Preparer); ok {
		if err := preparer.Prepare(ctx, record); err != nil {
			return nil, opaque(err)
		}
	}
	if pairer, ok := t.decoder.(format.Pairer); ok && !t.passes {
		if rows, paired := c.pair(pairer, at); paired {
			return rows, nil
		}
	}
	rows, why := t.decoder.Decode(record)
	if why != nil {
		rows = []format.Row{{Err: why}}
	}
	return rows, nil
}

// pair gives an update that spans two records of a partition at the second, and nothing at the first.
func (c *converter) pair(pairer format.Pairer, at int) (rows []format.Row, paired bool) {
	record := &c.records[at]
	if first := c.openers[record.Partition]; first != nil {
		delete(c.openers, record.Partition)
		return pairer.DecodePair(first, record), true
	}
	for next := at + 1; next < len(c.records) && (next > at+1 || pairer.Opens(record)); next++ {
		if second := &c.records[next]; second.Partition == record.Partition {
			if paired = len(pairer.DecodePair(record, second)) > 0; paired {
				c.openers[record.Partition] = record
			}
			break
		}
	}
	return nil, paired
}

func (c *converter) settle(o outcome) {
	if c.outcomes = append(c.outcomes, o); o.fate == refused {
		c.refusals++
	} else if o.fate != filtered {
		c.refusals = 0
	}
}

// row settles or queues one decoded row. passedWhole says that its whole record went instead.
func (c *converter) row(ctx context.Context, id rowID, in *format.Row) (passedWhole bool, err error) {
	record := &c.records[id.record]
	sieve := c.sieve()
	if c.picks != nil && !c.picks(id, in) || sieve != nil && in.Change != nil && !sieve.takes(record.Offset, in.Change, c.target.empties()) {
		c.settle(outcome{rowID: id, fate: filtered})
		return false, nil
	}
	before, settled := c.earlier[id]
	if settled && before.fate == refused {
		c.settle(before)
		return false, nil
	}
	to, err := c.route(ctx, id, in)
	if to != nil && to.binding.Passes(record) {
		in, passedWhole = &wholeRecord[0], true
	}
	if err == nil && to != nil {
		if in.Err != nil {
			err = in.Err
		} else {
			c.aim(id)
			err = c.convert(ctx, to, in, record, id.index)
		}
	}
	why, unfit := errors.AsType[*connectors.RowError](err)
	switch {
	case settled && (unfit || err == nil && to == nil):
		c.settle(before)
	case unfit:
		c.settle(outcome{rowID: id, fate: refused, why: c.withHint(why, record)})
	case err != nil:
		return false, err
	case to == nil || len(c.mapped.Rows) == 0:
		c.settle(outcome{rowID: id, fate: filtered})
	default:
		c.markOverlap(record)
		return passedWhole, c.queue(ctx, to, id.record)
	}
	return passedWhole, nil
}

// convert maps a row into c.mapped, reading the table again or widening it if that helps.
func (c *converter) convert(ctx context.Context, to *lane, in *format.Row, record *connectors.Record, index int32) error {
	for {
		unfit := to.binding.Map(in, record, index, &c.mapped)
		switch wanted := c.mapped.Wanted; {
		case unfit == nil && (!c.mapped.DroppedNull || to.settledSchema):
			return nil
		case unfit == nil:
			// An earlier batch, or another node, may just have added the column and given this key a value in it.
			to.settledSchema = true
			if err := c.rebind(ctx, to, func() (*described, error) {
				if err := c.turn.awaitFirst(); err != nil {
					return nil, err
				}
				return c.target.refresh(ctx, to.name, sample{in, record})
			}); err != nil {
				return opaque(err)
			}
		case !to.table.Open && to.table.at.Before(c.began):
			// Nothing is set aside on the word of an old description.
			if err := c.rebind(ctx, to, func() (*described, error) { return c.target.refresh(ctx, to.name, sample{in, record}) }); err != nil {
				return opaque(err)
			}
		case wanted != nil:
			err := c.rebind(ctx, to, func() (*described, error) {
				if err := c.turn.awaitFirst(); err != nil {
					return nil, err
				}
				return c.target.addColumn(ctx, to.name, *wanted)
			})
			if never, ok := errors.AsType[*connectors.RowError](err); ok && !connectors.IsTargetFault(err) {
				return never.In(wanted.Name)
			} else if err != nil {
				return opaque(err)
			}
		default:
			return unfit
		}
	}
}

// queue adds c.mapped to a lane's batch: a row, and perhaps the delete of its former key.
func (c *converter) queue(ctx context.Context, to *lane, record int32) error {
	for i, row := range c.mapped.Rows {
		if table := to.binding.Table; i > 0 && (table.Judges || len(table.Key) > 0 && !table.Logs && !table.Raw) {
			// The former key stays if the target refuses the row under its new one.
			if err := c.sendAll(ctx); err != nil || c.outcomes[len(c.outcomes)-1].fate != stored {
				return err
			}
		}
		id := rowID{record, row.Index}
		if before, settled := c.earlier[id]; settled {
			c.settle(before)
			continue
		}
		if err := c.enter(ctx, to); err != nil {
			return err
		}
		to.batch.Rows, to.batch.owners = append(to.batch.Rows, row), append(to.batch.owners, int32(len(c.outcomes)))
		c.settle(outcome{rowID: id})
	}
	return nil
}

// withHint says which format a refused record seems to be in, if that is not the definition's.
func (c *converter) withHint(why *connectors.RowError, record *connectors.Record) *connectors.RowError {
	topic := c.target.definition.Source.Topic
	if topic == nil || topic.Format == "raw" || c.target.definition.Source.Live != nil {
		return why
	}
	// A record whose envelope was read is in the right format, whatever is wrong with its fields.
	guess := format.Guess(record.Value)
	framed := guess == format.Framed && (strings.Contains(topic.Format, "avro") && topic.Format != "dts-avro" || strings.Contains(topic.Format, "protobuf"))
	if guess == "" || guess == topic.Format || framed || topic.Format != "json" && why.Cause != connectors.Malformed {
		return why
	}
	hinted := *why
	hinted.Detail += "; the record looks like " + guess + ", and the source's format is " + topic.Format
	return &hinted
}
