package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/subscription"
)

// mostLater bounds the later changes that one lot of letters keeps.
const mostLater = 256 * connectors.MB

// errUnknowable says that the source no longer shows what followed a letter.
var errUnknowable = errors.New("a newer row cannot be ruled out")

// readLater gathers every delivered change to the letters' keys that may have followed them.
func (r *replay) readLater(ctx context.Context) error {
	read := r.readTopic
	if r.connector.subscription == nil {
		read = r.readSplits
	}
	for _, l := range r.waiting() {
		for _, c := range l.changes {
			r.track(c)
		}
	}
	// A change of key brings in a key whose changes may lie in a partition that was read already.
	for known := 0; known < len(r.histories) && len(r.waiting()) > 0; {
		known, r.truncates, r.held = len(r.histories), nil, 0
		for _, h := range r.histories {
			h.changes = slices.DeleteFunc(h.changes, func(c *change) bool { return c.letter == nil })
		}
		if err := read(ctx); errors.Is(err, errUnknowable) {
			for _, l := range r.waiting() {
				l.withheld = err.Error()
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) waiting() []*replaying {
	return slices.DeleteFunc(slices.Clone(r.letters), func(l *replaying) bool { return !l.pending() })
}

func (r *replay) readTopic(ctx context.Context) error {
	cluster, name := r.connector.hub.cluster, r.connector.subscription.Topic
	progress, err := r.connector.subscription.Progress(ctx)
	if err != nil {
		return err
	}
	ahead, since := map[int32][]*replaying{}, int64(math.MaxInt64)
	var stream *connectors.Stream
	for _, l := range r.waiting() {
		switch {
		case !progress.Holds(l.belongs.incarnation) || int(l.Partition) >= len(progress.Partitions):
			l.withheld = fmt.Sprintf("topic %s was made anew or is no longer the source, so %v", l.Source, errUnknowable)
		case l.belongs.offset+1 < progress.Partitions[l.Partition].First:
			l.withheld = fmt.Sprintf("retention removed offsets %d to %d of partition %d, so %v", l.belongs.offset+1, progress.Partitions[l.Partition].First-1, l.Partition, errUnknowable)
		default:
			l.compacted = l.belongs.offset >= progress.Partitions[l.Partition].First && l.belongs.offset < progress.Furthest(int(l.Partition))
			ahead[l.Partition], since, stream = append(ahead[l.Partition], l), min(since, l.record.Time), &connectors.Stream{Name: name, Incarnation: l.belongs.incarnation}
		}
	}
	if stream == nil {
		return nil
	}
	// A version follows the latest time so far, so every record with a higher one lies from here on.
	from, err := cluster.Offsets(progress.Topic, subscription.At(time.UnixMilli(since)))
	if err != nil {
		return err
	}
	to := make([]int64, len(from))
	for partition, p := range progress.Partitions {
		own := ahead[int32(partition)]
		slices.SortStableFunc(own, func(a, b *replaying) int { return cmp.Compare(a.belongs.offset, b.belongs.offset) })
		if p.First > 0 && from[partition] <= p.First {
			if err := r.withholdAcross(partition); err != nil {
				return err
			}
		}
		if len(own) > 0 {
			from[partition] = min(from[partition], own[0].belongs.offset)
		}
		from[partition], to[partition] = max(from[partition], p.First), min(progress.Furthest(partition), p.End)
	}
	pairer, _ := r.target.decoder.(format.Pairer)
	clocks, opened := map[int32]int64{}, map[int32]connectors.Record{}
	for messages, err := range cluster.Scan(ctx, name, from, to) {
		if err != nil {
			return err
		}
		var records []connectors.Record
		for i := range messages {
			record := fromMessage(stream, &messages[i])
			r.withholdAcrossLoss(&record)
			p := record.Partition
			ahead[p], clocks[p] = passLetters(ahead[p], record.Offset, clocks[p])
			record.Version = subscription.NextVersion(clocks[p], record.Time)
			for _, l := range ahead[p] {
				if l.belongs.offset != record.Offset {
					break
				}
				record.Version = max(record.Version, l.order)
				l.order, l.compacted = record.Version, false
			}
			clocks[p] = record.Version
			if first, held := opened[p]; held {
				records = append(records, first)
				delete(opened, p)
			}
			if pairer != nil && record.Offset+1 < to[p] && pairer.Opens(&record) {
				opened[p] = record
			} else {
				records = append(records, record)
			}
		}
		if err := r.gather(ctx, records); err != nil {
			return err
		}
	}
	return nil
}

// passLetters drops the letters before an offset, and moves a clock up to them.
func passLetters(ahead []*replaying, offset, clock int64) ([]*replaying, int64) {
	for ; len(ahead) > 0 && ahead[0].belongs.offset < offset; ahead = ahead[1:] {
		clock = max(clock, ahead[0].order)
		ahead[0].order = clock
	}
	return ahead, clock
}

// withholdAcross deals with a partition that has lost records, which may have been newer than other partitions' letters.
func (r *replay) withholdAcross(partition int) error {
	cluster, name := r.connector.hub.cluster, r.connector.subscription.Topic
	configs, err := cluster.TopicConfigs(name)
	if err != nil {
		return err
	}
	kept, _ := strconv.ParseInt(configs["retention.ms"], 10, 64)
	size, _ := strconv.ParseInt(configs["retention.bytes"], 10, 64)
	for _, l := range r.waiting() {
		// Retention by age alone takes nothing that is younger than its limit.
		if int(l.Partition) != partition && (size > 0 || time.Now().UnixMilli()-l.record.Time >= kept) {
			l.withheld = fmt.Sprintf("retention may have removed later records of partition %d, so %v", partition, errUnknowable)
		}
	}
	return nil
}

// readSplits reads again what was delivered from a source. A split that cannot seek counts as later
// if it was last read after a letter was set aside.
func (r *replay) readSplits(ctx context.Context) error {
	c := r.connector
	source, err := c.definition.Source.Bounded.Open(c.hub.env(c.definition))
	if err != nil {
		return err
	}
	splits, err := source.Splits(ctx)
	if err != nil {
		return err
	}
	marks, err := c.hub.cluster.Splits(c.definition.Name).Marks(ctx)
	if err != nil {
		return err
	}
	ahead, since := map[string][]*replaying{}, int64(math.MaxInt64)
	for _, l := range r.waiting() {
		if marks[l.Source].Incarnation != l.record.Stream.Incarnation {
			l.withheld = fmt.Sprintf("%s has been replaced, so %v", l.Source, errUnknowable)
			continue
		}
		ahead[l.Source], since = append(ahead[l.Source], l), min(since, l.order)
	}
	for _, name := range slices.Sorted(maps.Keys(marks)) {
		mark := marks[name]
		if mark.Version < since {
			continue
		}
		intact := false
		switch at := slices.IndexFunc(splits, func(s connectors.Split) bool { return s.Name == name }); {
		case at < 0:
		case !mark.Seeks:
			intact, err = r.readSplit(ctx, source, splits[at], mark, ahead[name])
		case mark.Identity == splits[at].Identity:
			intact, err = true, r.readKept(ctx, source, splits[at], marks, ahead[name], since)
		}
		if err != nil {
			return err
		}
		for _, l := range r.letters {
			if !intact && l.pending() && l.order <= mark.Version {
				l.withheld = fmt.Sprintf("%s is gone or has changed, so %v", name, errUnknowable)
			}
		}
	}
	return nil
}

func (r *replay) readSplit(ctx context.Context, source connectors.Source, split connectors.Split, mark subscription.SplitMark, ahead []*replaying) (intact bool, err error) {
	stream := streamOf(split, mark)
	var (
		at          subscription.SplitMark
		records     []connectors.Record
		cost, clock int64
	)
	for record, err := range source.Read(ctx, split) {
		if err != nil {
			return false, err
		} else if record.Offset >= mark.Next {
			break
		}
		pass(&at, &record)
		if ahead, clock = passLetters(ahead, record.Offset, clock); len(ahead) == 0 {
			clock = mark.Version
		}
		record.Stream, record.Version = stream, max(clock, 1)
		if records, cost = append(records, record), cost+costOf(&record); cost >= sourceChunk {
			if err := r.gather(ctx, records); err != nil {
				return false, err
			}
			records, cost = nil, 0
		}
	}
	return at.Next == mark.Next && at.Checksum == mark.Checksum, r.gather(ctx, records)
}

// readKept reads what a split that seeks still has. The oldest records go first, so nothing later than a
// letter is missing while its own record is there.
func (r *replay) readKept(ctx context.Context, source connectors.Source, split connectors.Split, marks splitMarks, ahead []*replaying, since int64) error {
	mark, clock := marks[split.Name], marks.versionBefore(split)
	var (
		records []connectors.Record
		cost    int64
	)
	unseen, stream := slices.Clone(ahead), streamOf(split, mark)
	split.Cursor = new(connectors.Position)
	if gap, err := gapAt(ctx, source, split, ""); err != nil {
		return err
	} else if gap != nil {
		split.Cursor = &gap.Resume
	}
	for record, err := range source.Read(ctx, split) {
		if err != nil {
			return err
		} else if record.Offset >= mark.Next {
			break
		}
		ahead, clock = passLetters(ahead, record.Offset, clock)
		if clock = subscription.NextVersion(clock, record.Time); len(ahead) > 0 && ahead[0].Offset == record.Offset {
			clock = max(clock, ahead[0].order)
			unseen = slices.DeleteFunc(unseen, func(l *replaying) bool { return l.Offset == record.Offset })
		}
		if record.Stream, record.Version = stream, clock; clock < since {
			continue
		}
		if records, cost = append(records, record), cost+costOf(&record); cost >= sourceChunk {
			if err := r.gather(ctx, records); err != nil {
				return err
			}
			records, cost = nil, 0
		}
	}
	passLetters(ahead, mark.Next, clock)
	for _, l := range unseen {
		l.withheld = fmt.Sprintf("%s no longer has the record, so %v", split.Name, errUnknowable)
	}
	return r.gather(ctx, records)
}

// gather converts delivered records without writing them, and keeps the changes to the letters' keys.
func (r *replay) gather(ctx context.Context, records []connectors.Record) error {
	var failed error
	undelivered := func(record *connectors.Record, index int32) bool {
		state, err := r.ledger.stateOf(record, index)
		failed = cmp.Or(failed, err)
		return state == LetterOpen || state == LetterDiscarded
	}
	later, err := r.laterChanges(ctx, records, undelivered)
	if err != nil {
		return err
	}
	f := r.newFlush(records)
	f.worthAsking = later
	f.picks = func(id rowID, in *format.Row) bool {
		if !truncates(in) {
			return in.Change == nil || in.Change.Action.IsRow()
		}
		if to, err := r.target.routes.plan(in.Change.Source); err == nil && to.included && r.connector.definition.Source.Mapping.Truncates != "skip" {
			emptied, _ := r.target.mapper.Published(in.Change.Source)
			r.truncates = append(r.truncates, &change{
				Row:   connectors.Row{Op: connectors.Delete, Record: new(detach(&records[id.record])), Index: id.index, Change: &connectors.Change{Source: emptied}},
				table: &connectors.Table{Name: to.name},
			})
		}
		return false
	}
	f.diverts = func(batch *outgoing) bool {
		if appends(batch.Table) {
			return true
		}
		for _, c := range changesOf(batch.Batch) {
			if (r.histories[c.key.loose] != nil || r.histories[c.former.loose] != nil) && !undelivered(c.Record, c.Index) {
				r.track(c.keep())
			}
		}
		return true
	}
	if err := f.write(ctx); err != nil {
		return err
	} else if r.held > int64(mostLater) {
		return fmt.Errorf("the later changes to these keys take over %s; replay fewer letters at a time, or rewind", mostLater)
	}
	for _, o := range f.outcomes {
		if record := &records[o.record]; o.fate == refused && !undelivered(record, o.index) {
			return cmp.Or(failed, fmt.Errorf("the record at %s was delivered and no longer converts (%s), so %w", placeOf(record), o.why.Error(), errUnknowable))
		}
	}
	return failed
}
