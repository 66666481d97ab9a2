package subscription

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhub/sinkhub/subscription/records"
)

// Header is one header of a record.
type Header struct {
	Key   string
	Value []byte
}

// Record is one message of a topic.
type Record struct {
	Partition int32
	// Spread, unless it is 0, places a record that is produced: in partition Spread-1, modulo their number.
	Spread uint32
	Offset int64
	// Time is in Unix milliseconds.
	Time int64
	// Version rises with each record of a partition and follows Time; see NextVersion.
	Version    int64
	Key, Value []byte
	Headers    []Header
}

// What holding a record or a header costs beyond its bytes.
const (
	RecordOverhead = 128
	HeaderOverhead = 48
)

// Mark is a place in a partition: the next offset to read, and the version of the record before it.
type Mark struct {
	Partition int32
	Offset    int64
	Version   int64
}

// cursor is a reader's progress in one partition.
type cursor struct {
	Mark
	// end is where reading stops, or noEnd.
	end int64
	// Records from offset floorFrom on get versions above floor. It carries versions over a rewind.
	floorFrom, floor int64
}

const noEnd = 1<<63 - 1

// versionAt is the least version of a record with this timestamp, leaving room for a million
// records in each millisecond.
func versionAt(millis int64) int64 { return min(millis, 1<<42) << 20 }

// NextVersion is one step of a hybrid logical clock. The clock is committed with the offset, so a
// replay finds the same versions again.
func NextVersion(previous, millis int64) int64 { return max(previous+1, versionAt(millis)) }

func (c *cursor) advance(offset, millis int64) int64 {
	if offset >= c.floorFrom {
		c.Version = max(c.Version, c.floor)
	}
	c.Offset, c.Version = offset+1, NextVersion(c.Version, millis)
	return c.Version
}

// unreadable is a batch or record that no retry will make readable.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

// IsUnreadable reports whether reading has met something that only a person can decide to pass.
func IsUnreadable(err error) bool { return errors.As(err, new(unreadable)) }

// refuse names the place to go on from, which only a person may choose.
func (c *cursor) refuse(next int64, why error) error {
	return unreadable{fmt.Errorf("%w; to go on without it, rewind with --partition %d --to %d", why, c.Partition, next)}
}

var errLegacyFormat = errors.New("its records are in a message format from before Kafka 0.11")

// The layout of a record batch.
const (
	lengthAt, lengthEnd, magicAt, checkedFrom = 8, 12, 16, 21

	codecBits, appendTimeBit, transactionalBit, controlBit = 0x07, 0x08, 0x10, 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// take passes on the committed records of fetched batches, and moves past all that they held. It
// decompresses one batch at a time. keep is called once the cursor has moved past the record.
func (c *cursor) take(batches []byte, waiting []abortedTransaction, keep func(*Record) error) error {
	slices.SortFunc(waiting, func(a, b abortedTransaction) int { return cmp.Compare(a.FirstOffset, b.FirstOffset) })
	aborted := map[int64]bool{}
	for len(batches) > magicAt && c.Offset < c.end {
		if batches[magicAt] != 2 {
			return unreadable{errLegacyFormat}
		}
		size := lengthEnd + int64(binary.BigEndian.Uint32(batches[lengthAt:]))
		if size > int64(len(batches)) {
			return nil // a reply may end inside a batch
		}
		var batch kmsg.RecordBatch
		if batch.ReadFrom(batches[:size]) != nil || uint32(batch.CRC) != crc32.Checksum(batches[checkedFrom:size], castagnoli) {
			return errors.New("a record batch does not match its CRC")
		}
		batches = batches[size:]
		next := batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
		for ; len(waiting) > 0 && waiting[0].FirstOffset < next; waiting = waiting[1:] {
			aborted[waiting[0].ProducerID] = true
		}
		switch {
		case batch.Attributes&controlBit != 0:
			// The marker ends its producer's transaction, whichever way it went.
			delete(aborted, batch.ProducerID)
		case batch.NumRecords == 0 || next <= c.Offset || batch.FirstOffset >= c.end:
		case batch.Attributes&transactionalBit == 0 || !aborted[batch.ProducerID]:
			if err := c.takeBatch(&batch, next, keep); err != nil {
				return err
			}
		}
		c.Offset = max(c.Offset, min(next, c.end))
	}
	return nil
}

func (c *cursor) takeBatch(batch *kmsg.RecordBatch, next int64, keep func(*Record) error) error {
	rest, err := records.Inflate(byte(batch.Attributes&codecBits), batch.Records)
	if err != nil {
		return c.refuse(next, err)
	}
	var (
		in     records.Record
		record Record
	)
	for range batch.NumRecords {
		if !in.Parse(rest) || in.Offset < 0 || in.Offset > int64(batch.LastOffsetDelta) {
			return c.refuse(next, errors.New("the rest of the batch is malformed"))
		}
		rest = rest[len(in.Encoded):]
		offset := batch.FirstOffset + in.Offset
		if offset < c.Offset || offset >= c.end {
			continue
		}
		if err := in.CheckLimits(); err != nil {
			return c.refuse(offset+1, err)
		}
		millis := batch.FirstTimestamp + in.Time
		if batch.Attributes&appendTimeBit != 0 {
			millis = batch.MaxTimestamp
		}
		millis = max(millis, 0)
		record = Record{Partition: c.Partition, Offset: offset, Time: millis, Version: c.advance(offset, millis), Key: in.Key, Value: in.Value}
		if in.HeaderCount > 0 {
			record.Headers = make([]Header, 0, in.HeaderCount)
			for name, value := range in.Headers() {
				record.Headers = append(record.Headers, Header{string(name), value})
			}
		}
		if err := keep(&record); err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return c.refuse(next, errors.New("the batch holds more records than it counts"))
	}
	return nil
}

// cost is what holding the record is charged.
func (r *Record) cost() int64 {
	cost := len(r.Key) + len(r.Value) + RecordOverhead
	for _, header := range r.Headers {
		cost += len(header.Key) + len(header.Value) + HeaderOverhead
	}
	return int64(cost)
}
