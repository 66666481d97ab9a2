package hub

import (
	"maps"
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/subscription"
)

// Totals count committed rows since the process started. A record that gives no row, or cannot be
// decoded, counts as one. Read is always the sum of the other three.
type Totals struct {
	Read      int64 `json:"read"`
	Delivered int64 `json:"delivered"`
	Filtered  int64 `json:"filtered"`
	Dead      int64 `json:"dead"`
}

func (t *Totals) add(rows Totals) {
	t.Read += rows.Delivered + rows.Filtered + rows.Dead
	t.Delivered += rows.Delivered
	t.Filtered += rows.Filtered
	t.Dead += rows.Dead
}

// progress is what a running connector tells status.
type progress struct {
	mu   sync.Mutex
	view progressView
	// included is that of a copy which runs beside the pump.
	included *progress
}

type progressView struct {
	totals Totals
	// waiting counts records that are read and not committed.
	waiting int64
	// done counts committed records, towards the expected backlog.
	done, expected int64
	// copied and toCopy are the part of those that an included copy has.
	copied, toCopy int64
	readPoints     map[int32]int64
	notes          []string
	// started is set once the target has been reached.
	started bool
	// due is when the batch that is being gathered will be written, or zero.
	due time.Time
	// turned is when it last went from busy to caught up, or back.
	turned time.Time
}

func (p *progress) update(change func(*progressView)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wasBusy := p.view.busy()
	if change(&p.view); p.view.busy() != wasBusy {
		p.view.turned = time.Now()
	}
}

func (v *progressView) busy() bool { return v.waiting > 0 || !v.started }

func (p *progress) snapshot() progressView {
	p.mu.Lock()
	defer p.mu.Unlock()
	view := p.view
	if view.readPoints = maps.Clone(view.readPoints); p.included != nil {
		other := p.included.snapshot()
		view.totals.add(other.totals)
		view.copied, view.toCopy = other.done, other.expected
		view.waiting, view.done, view.expected = view.waiting+other.waiting, view.done+other.done, view.expected+other.expected
	}
	return view
}

// include counts another's progress in, and keeps its totals when it is done.
func (p *progress) include(other *progress) (done func()) {
	p.update(func(*progressView) { p.included = other })
	return func() {
		p.update(func(v *progressView) {
			v.totals.add(other.snapshot().totals)
			p.included = nil
		})
	}
}

func (p *progress) expect(records int64) { p.update(func(v *progressView) { v.expected = records }) }

func (p *progress) setNotes(notes []string) {
	p.update(func(v *progressView) { v.notes, v.started = notes, true })
}

func (p *progress) wait(records int) { p.update(func(v *progressView) { v.waiting += int64(records) }) }

func (p *progress) readTo(marks []subscription.Mark) {
	p.update(func(v *progressView) {
		if v.readPoints == nil {
			v.readPoints = map[int32]int64{}
		}
		for _, mark := range marks {
			v.readPoints[mark.Partition] = mark.Offset
		}
	})
}

func (p *progress) committed(records int, rows Totals) {
	p.update(func(v *progressView) {
		v.waiting, v.done = v.waiting-int64(records), v.done+int64(records)
		v.totals.add(rows)
	})
}
