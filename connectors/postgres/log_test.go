package postgres

import (
	"errors"
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
)

func FuzzReadChange(f *testing.F) {
	f.Add([]byte("K\x00\x02t\x00\x00\x00\x011nN\x00\x02t\x00\x00\x00\x012u"))
	f.Add([]byte("N\x00\x02t\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var d decoding
		if !d.readChange(data, 2) {
			return
		}
		size := 0
		for _, row := range [][]connectors.Value{d.old, d.new} {
			size += min(len(row), 1) * 3
			for _, cell := range row {
				if size++; cell.Kind == connectors.Text {
					size += 4 + len(cell.Text)
				}
			}
		}
		if size != len(data) {
			t.Errorf("%v and %v account for %d bytes of %d", d.old, d.new, size, len(data))
		}
	})
}

func FuzzPosition(f *testing.F) {
	f.Add("wal1:ffffffffffffffff:2:3:4")
	f.Add("wal1:1:2:3")
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parsePosition(connectors.Position(text))
		if _, lost := errors.AsType[*connectors.LostLog](err); lost {
			return
		} else if again, err := parsePosition(at.spell()); err != nil || again != at {
			t.Errorf("%q is %v, and then %v: %v", text, at, again, err)
		}
	})
}

func TestSnapshotsSpanAWraparound(t *testing.T) {
	s := snapshot{next: 1<<32 + 10, running: []uint64{1<<32 - 5}}
	for xid, want := range map[uint32]bool{1<<32 - 6: true, 1<<32 - 5: false, 9: true, 10: false} {
		if s.sees(xid) != want {
			t.Errorf("sees(%d) is not %v", xid, want)
		}
	}
	if early, late := s.widen(1<<32-6), s.widen(9); early != 1<<32-6 || late != 1<<32+9 {
		t.Errorf("they widen to %d and %d", early, late)
	}
}
