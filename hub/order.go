package hub

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
	"github.com/sinkhub/sinkhub/subscription"
)

// logMark is how far a partition has seen the source's log go.
type logMark struct {
	Position string `json:"position"`
	Time     int64  `json:"time"`
	// Snapshot is where the last snapshot began, and SnapshotAt the version of its first record.
	Snapshot   string `json:"snapshot,omitempty"`
	SnapshotAt int64  `json:"snapshot_at,omitempty"`
	// SnapshotTime is the latest time of a change before that snapshot.
	SnapshotTime int64 `json:"snapshot_time,omitempty"`
	// RestartedAt is the version of the first record after the log began again, or 0.
	RestartedAt int64 `json:"restarted_at,omitempty"`
}

// logOrder decides whether changes are ordered by their place in the source's log, which tells a
// late one from a new one. A failover or a restore starts the log again at a lower place, and every
// new change would then look late; so from there on, the topic's order is used.
type logOrder struct {
	state  *subscription.State
	prefix string
	logger *slog.Logger

	// mu is needed because a batch is converted while the one before it is committed.
	mu          sync.Mutex
	marks       map[int32]logMark
	moved       map[int32]bool
	restartedAt int64
}

func (c *connector) loadLogOrder(ctx context.Context) (*logOrder, error) {
	o := &logOrder{
		state: c.hub.cluster.State(), prefix: "order/" + c.definition.Name + "/", logger: c.logger,
		marks: map[int32]logMark{}, moved: map[int32]bool{},
	}
	if !c.definition.Source.Changes() {
		return o, nil
	}
	// Marks that were saved a moment ago count too, or a restart of the log could pass unseen.
	if err := o.state.Sync(ctx, 0); err != nil {
		return nil, err
	}
	for _, key := range o.state.Keys(o.prefix) {
		var partition int32
		mark, _, err := subscription.Load[logMark](o.state, key)
		if err == nil {
			_, err = fmt.Sscan(key[len(o.prefix):], &partition)
		}
		if err != nil {
			return nil, err
		}
		o.marks[partition] = mark
		o.restart(mark.RestartedAt)
	}
	return o, nil
}

func (o *logOrder) restart(version int64) {
	if version > 0 {
		o.restartedAt = min(cmp.Or(o.restartedAt, version), version)
	}
}

func compareDigits(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(len(a)-len(b), strings.Compare(a, b))
}

// position follows the log, and returns the number that orders a change, or "" if its topic does.
func (o *logOrder) position(record *connectors.Record, at format.Position) string {
	if at.Steady {
		return at.Number
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.marks[record.Partition].Time
	if !o.usePosition(record, at) {
		return ""
	}
	mark := o.marks[record.Partition]
	if at.Snapshot && at.Interleaved && compareDigits(at.Number, mark.Snapshot) > 0 {
		mark.Snapshot, mark.SnapshotAt, mark.SnapshotTime = at.Number, record.Version, before
		o.marks[record.Partition], o.moved[record.Partition] = mark, true
	}
	// A change that follows a snapshot in the topic, and is no repeat of one from before it, is newer than it.
	if at.Number != "0" && record.Version > mark.SnapshotAt && compareDigits(at.Number, mark.Snapshot) < 0 && at.Time > mark.SnapshotTime {
		return mark.Snapshot
	}
	return at.Number
}

// orLatest gives an event that has no place in a log which has them, such as a drop, that of the last change before it.
func (o *logOrder) orLatest(record *connectors.Record, at format.Position) format.Position {
	o.mu.Lock()
	defer o.mu.Unlock()
	if latest := o.marks[record.Partition].Position; latest != "" && compareDigits(at.Number, "") == 0 {
		at.Number = latest
	}
	return at
}

// usePosition follows the log, and reports whether this change is ordered by it.
func (o *logOrder) usePosition(record *connectors.Record, at format.Position) bool {
	if o.restartedAt > 0 && record.Version >= o.restartedAt {
		return false
	}
	mark, seen := o.marks[record.Partition]
	if !seen {
		// A partition that was added goes on from the others.
		for _, other := range o.marks {
			if other.Time > mark.Time {
				mark = logMark{Position: other.Position, Time: other.Time}
			}
		}
	}
	var slack int64
	if at.Interleaved {
		slack = time.Minute.Milliseconds()
	}
	switch order := compareDigits(at.Number, mark.Position); {
	case order > 0:
		mark.Position, mark.Time = at.Number, max(mark.Time, at.Time)
	case order < 0 && at.Number != "0" && at.Time > mark.Time+slack:
		mark.RestartedAt = record.Version
		o.restart(record.Version)
		o.logger.Warn("the source's log has gone back while its clock went on, so changes are ordered by the topic from here", "at", placeOf(record))
	default:
		return true
	}
	o.marks[record.Partition], o.moved[record.Partition] = mark, true
	return mark.RestartedAt == 0 || record.Version < mark.RestartedAt
}

// save comes before each commit, so that a restart of the hub cannot hide a restart of the log.
func (o *logOrder) save(ctx context.Context) error {
	o.mu.Lock()
	moved, marks := o.moved, map[string]logMark{}
	for partition := range moved {
		marks[fmt.Sprint(o.prefix, partition)] = o.marks[partition]
	}
	o.moved = map[int32]bool{}
	o.mu.Unlock()
	if len(marks) == 0 {
		return nil
	}
	err := subscription.Save(ctx, o.state, marks)
	if err != nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		maps.Copy(o.moved, moved)
	}
	return err
}
