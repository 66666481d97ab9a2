package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// position is a place in one server's log.
type position struct {
	system int64
	// since is the first transaction after Begin had published its tables.
	since uint64
	// lsn is past every commit that has been given, and polled is where the log ended before the
	// catalog that has been given was read.
	lsn, polled uint64
}

const positionVersion = "wal1"

func (p position) spell() connectors.Position {
	var room [96]byte
	text := append(room[:0], positionVersion...)
	for _, number := range [...]uint64{uint64(p.system), p.since, p.lsn, p.polled} {
		text = strconv.AppendUint(append(text, ':'), number, 16)
	}
	return connectors.Position(text)
}

func parsePosition(text connectors.Position) (position, error) {
	var numbers [4]uint64
	parts := strings.Split(string(text), ":")
	valid := len(parts) == 1+len(numbers) && parts[0] == positionVersion
	for i := 0; valid && i < len(numbers); i++ {
		var err error
		numbers[i], err = strconv.ParseUint(parts[i+1], 16, 64)
		valid = err == nil
	}
	if !valid {
		return position{}, &connectors.LostLog{Why: fmt.Sprintf("the stored position %s is not one of PostgreSQL's that this version reads", connectors.Quote(string(text)))}
	}
	return position{system: int64(numbers[0]), since: numbers[1], lsn: numbers[2], polled: numbers[3]}, nil
}

// snapshot says which transactions a statement could see.
type snapshot struct {
	next    uint64
	running []uint64
}

// snapshotColumns gives a snapshot's fields.
const snapshotColumns = `pg_snapshot_xmax(pg_current_snapshot())::text::int8, ARRAY(SELECT pg_snapshot_xip(pg_current_snapshot())::text::int8)`

// sees reports whether a recent transaction had ended.
func (s *snapshot) sees(xid uint32) bool {
	return s.next > 0 && int32(xid-uint32(s.next)) < 0 && !slices.ContainsFunc(s.running, func(open uint64) bool { return uint32(open) == xid })
}

// oldest is the first transaction that may not have ended.
func (s *snapshot) oldest() uint64 { return slices.Min(append([]uint64{s.next}, s.running...)) }

// widen gives a visible transaction's full ID. One from before a wraparound comes out too late.
func (s *snapshot) widen(xid uint32) uint64 { return s.next - uint64(uint32(s.next)-xid) }
