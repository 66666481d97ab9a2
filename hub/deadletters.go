package hub

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
	"github.com/sinkhub/sinkhub/subscription/records"
)

// A dead letter is the original key, value and headers, followed by headers with this prefix.
const (
	deadHeader  = records.DeadHeader
	deadVersion = "1"
	maxDetail   = 2000
	// maxCopies bounds the letters of one record, each of which holds all of it.
	maxCopies = 1 << 30
)

// ensureDeadTopic makes a topic that never expires, and that takes a record of any size that a
// source topic is likely to, with the headers added.
func (h *Hub) ensureDeadTopic(connector string) error {
	return ensureRoomy(func(configs map[string]string) error {
		return h.cluster.EnsureLasting(definition.DeadTopic(connector), "delete", configs)
	})
}

// ensureRoomy makes a topic for records as large as the brokers allow. Managed services cap the size.
func ensureRoomy(ensure func(configs map[string]string) error) (err error) {
	for _, size := range []connectors.Size{64 * connectors.MB, 8 * connectors.MB, 2 * connectors.MB} {
		if err = ensure(map[string]string{"max.message.bytes": strconv.Itoa(int(size))}); !subscription.IsRefusedSetting(err) {
			break
		}
	}
	return err
}

// overflowing finds the first outcome of a record whose letters would pass maxCopies, and the error to block with.
func (f *flush) overflowing(outcomes []outcome) (start int, err error) {
	if f.connector.definition.MaxDeadInARow == 0 {
		return 0, nil
	}
	var letters int64
	for i := range outcomes {
		o := &outcomes[i]
		if o.record != outcomes[start].record {
			start, letters = i, 0
		}
		if o.fate != refused {
			continue
		}
		record := &f.records[o.record]
		if letters++; letters*costOf(record) > maxCopies {
			return start, hopeless(fmt.Errorf("%d or more rows of the record at %s cannot be stored, and their dead letters, which each hold the whole record, "+
				"would take over %d GB. One of them: %v. Fix the definition, or fix the table and then pause and resume the connector. "+
				"To store the letters all the same, set dead_letters.max_in_a_row: 0", letters, placeOf(record), maxCopies>>30, o.why))
		}
	}
	return 0, nil
}

func (f *flush) storeDeadLetters(ctx context.Context, outcomes []outcome) error {
	// One record of many bad rows is copied for each, so letters go out in bounded lots.
	const lotSize = 4 << 20
	var (
		letters []subscription.Record
		owners  []*outcome
		size    int64
	)
	for i := range outcomes {
		if o := &outcomes[i]; o.fate == refused && !o.lettered {
			whole := (i == 0 || outcomes[i-1].record != o.record) && (i+1 == len(outcomes) || outcomes[i+1].record != o.record)
			letters, owners = append(letters, f.deadLetter(o, whole)), append(owners, o)
			size += costOf(&f.records[o.record])
		}
		if len(letters) == 0 || size < lotSize && i+1 < len(outcomes) {
			continue
		}
		if err := f.produceDeadLetters(ctx, letters, owners); err != nil {
			return fmt.Errorf("storing dead letters: %w", err)
		}
		letters, owners, size = nil, nil, 0
	}
	return f.closeLetters(ctx, outcomes)
}

// closeLetters marks the letters whose rows were read again, as after a rewind, and are now delivered.
func (f *flush) closeLetters(ctx context.Context, outcomes []outcome) error {
	gate := &f.connector.gate
	if len(gate.lettered) == 0 {
		return nil
	}
	var marks []letterMark
	for i := range outcomes {
		o, record := &outcomes[i], &f.records[outcomes[i].record]
		if highest, some := gate.lettered[strandOf(record)]; !some || record.Offset > highest || o.fate == refused {
			continue
		}
		mark, err := gate.ledger.find(record, o.index)
		if err != nil {
			return err
		} else if mark.State != LetterReplayed && mark.origin == originOf(record, o.index) {
			mark.State = LetterReplayed
			marks = append(marks, mark)
		}
	}
	return gate.ledger.save(ctx, marks)
}

func (f *flush) produceDeadLetters(ctx context.Context, letters []subscription.Record, owners []*outcome) (err error) {
	c := f.connector
	// The topic may have been deleted since the connector started.
	if err := c.hub.ensureDeadTopic(c.definition.Name); err != nil {
		return err
	}
	failures := c.hub.cluster.Produce(ctx, definition.DeadTopic(c.definition.Name), letters)
	for i, o := range owners {
		if o.lettered = failures == nil || failures[i] == nil; !o.lettered {
			err = failures[i]
		}
	}
	if err == nil {
		c.logDeadLetters(len(letters), &f.records[owners[0].record], owners[0].why)
	}
	return err
}

// logDeadLetters speaks at most once a minute; the topic has them all.
func (c *connector) logDeadLetters(count int, first *connectors.Record, why *connectors.RowError) {
	if time.Since(c.deadLogged) > time.Minute {
		c.deadLogged = time.Now()
		c.logger.Warn("set aside", "rows", count, "first", placeOf(first), "cause", c.definition.Secrets.Redact(why.Error()))
	}
}

func (f *flush) deadLetter(o *outcome, whole bool) subscription.Record {
	record := &f.records[o.record]
	row := connectors.Row{Record: record, Index: o.index}
	detail := f.connector.definition.Secrets.Redact(o.why.Detail)
	letter := toMessage(record)
	letter.Time = 0
	for _, header := range [][2]string{
		{"version", deadVersion},
		{"origin", row.Origin()},
		{"source", record.Stream.Name},
		{"partition", strconv.Itoa(int(record.Partition))},
		{"offset", strconv.FormatInt(record.Offset, 10)},
		{"row", strconv.Itoa(int(o.index))},
		{"time", strconv.FormatInt(record.Time, 10)},
		{"record_version", strconv.FormatInt(record.Version, 10)},
		{"whole", strconv.FormatBool(whole)},
		{"untyped", strconv.FormatBool(record.Stream.Untyped)},
		{"unreadable", strconv.FormatBool(record.Unreadable != nil)},
		{"cause", string(o.why.Cause)},
		{"column", clip(o.why.Column)},
		{"detail", clip(detail)},
	} {
		letter.Headers = append(letter.Headers, subscription.Header{Key: deadHeader + header[0], Value: []byte(header[1])})
	}
	if job := f.connector.job; job != nil && job.order != nil {
		letter.Headers = append(letter.Headers, subscription.Header{Key: deadHeader + "order", Value: fmt.Appendf(nil, "%s:%d", job.order.incarnation, job.order.offset)})
	}
	return letter
}

func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxDetail)], "") }

// Letter is a dead letter. Bytes that are not UTF-8 are in the field that ends in _base64.
type Letter struct {
	Origin      string           `json:"origin"`
	State       LetterState      `json:"state"`
	Source      string           `json:"source"`
	Partition   int32            `json:"partition"`
	Offset      int64            `json:"offset"`
	Row         int32            `json:"row"`
	Time        time.Time        `json:"time"`
	Cause       connectors.Cause `json:"cause"`
	Column      string           `json:"column"`
	Detail      string           `json:"detail"`
	Key         *string          `json:"key"`
	KeyBase64   []byte           `json:"key_base64,omitempty"`
	Value       *string          `json:"value"`
	ValueBase64 []byte           `json:"value_base64,omitempty"`
	Headers     []LetterHeader   `json:"headers,omitempty"`
}

// LetterHeader is one of the original record's headers.
type LetterHeader struct {
	Key         string  `json:"key"`
	Value       *string `json:"value"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

// placeBits is the room for an offset, below the partition, in a letter's place in the dead-letter topic.
const placeBits = 40

// letter is a Letter with the record as delivery saw it.
type letter struct {
	Letter
	record        connectors.Record
	place, copies int64
	// whole says that the row stood for all of its record, which another format may read as many.
	whole bool
	// belongs is its record's own place, or for a row that a live connector has copied, that of the order.
	belongs orderPlace
	copied  bool
}

// readLetter takes the last set of headers as ours: the record may have been another connector's dead letter.
func readLetter(m *subscription.Record) (_ *letter, ours bool) {
	own := map[string]string{}
	original := *m
	for i, header := range slices.Backward(m.Headers) {
		if name, marked := strings.CutPrefix(header.Key, deadHeader); marked {
			if own[name], original.Headers = string(header.Value), m.Headers[:i]; name == "version" {
				break
			}
		}
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(own[name], 10, 64)
		return n
	}
	original.Partition, original.Offset, original.Time, original.Version = int32(number("partition")), number("offset"), number("time"), number("record_version")
	incarnation, _, _ := strings.Cut(own["origin"], ":")
	l := &letter{
		Letter: Letter{
			Origin: own["origin"], Source: own["source"], Partition: original.Partition, Offset: original.Offset, Row: int32(number("row")),
			Time: time.UnixMilli(min(max(original.Time, 0), 1<<42)).UTC(), Cause: connectors.Cause(own["cause"]), Column: own["column"], Detail: own["detail"],
		},
		record: fromMessage(&connectors.Stream{Name: own["source"], Incarnation: incarnation, Untyped: own["untyped"] == "true"}, &original),
		place:  int64(m.Partition)<<placeBits | m.Offset, whole: own["whole"] == "true",
	}
	l.belongs = orderPlace{incarnation, l.Offset}
	if topic, offset, copied := strings.Cut(own["order"], ":"); copied {
		l.copied, l.belongs.incarnation = true, topic
		l.belongs.offset, _ = strconv.ParseInt(offset, 10, 64)
	}
	if own["unreadable"] == "true" {
		l.record.Unreadable = &connectors.RowError{Cause: l.Cause, Column: l.Column, Detail: l.Detail}
	}
	return l, l.Origin != ""
}

// show cuts the record's bytes at a limit, unless that is 0.
func (l *letter) show(limit int) Letter {
	shown := l.Letter
	shown.Key, shown.KeyBase64 = spell(l.record.Key, limit)
	shown.Value, shown.ValueBase64 = spell(l.record.Value, limit)
	for _, header := range l.record.Headers {
		text, binary := spell(header.Value, limit)
		shown.Headers = append(shown.Headers, LetterHeader{header.Key, text, binary})
	}
	return shown
}
