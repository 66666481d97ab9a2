package hub

import (
	"errors"
	"sync"

	"github.com/sinkhub/sinkhub/connectors"
)

// tableKeys has the keys that a write touches, by its tables' names in lower case.
type tableKeys map[string]*connectors.KeySet

func (k tableKeys) overlaps(other tableKeys) bool {
	for name, keys := range k {
		if theirs := other[name]; theirs != nil && keys.Overlaps(theirs) {
			return true
		}
	}
	return false
}

// turn keeps each key's order while batches are written side by side. A batch goes ahead of an
// earlier one only if they share no key. Anything else waits until every earlier batch is settled.
// A nil turn is always first.
type turn struct {
	earlier []*turn
	// keys is set when declared closes: those of the batch's last write, or nil if nothing may pass it.
	keys                               tableKeys
	first, declared, written, canceled chan struct{}
	canceling                          sync.Once
}

var errCanceled = errors.New("an earlier batch has failed")

func newTurn(earlier []*turn) *turn {
	t := &turn{
		earlier: earlier,
		first:   make(chan struct{}), declared: make(chan struct{}), written: make(chan struct{}), canceled: make(chan struct{}),
	}
	if len(earlier) == 0 {
		t.begin()
	}
	return t
}

func (t *turn) begin()  { close(t.first) }
func (t *turn) cancel() { t.canceling.Do(func() { close(t.canceled) }) }
func (t *turn) finish() { close(t.written) }

// await returns when event fires or the batch is the oldest, and says which.
func (t *turn) await(event <-chan struct{}) (isFirst bool, err error) {
	if t == nil {
		return true, nil
	}
	select {
	case <-t.first: // which stays true for the oldest batch, whatever else has happened
		return true, nil
	default:
	}
	select {
	case <-t.first:
		return true, nil
	case <-t.canceled:
		return false, errCanceled
	case <-event:
		return false, nil
	}
}

// awaitFirst comes before any change to the target but a batch's last write.
func (t *turn) awaitFirst() error {
	_, err := t.await(nil)
	return err
}

// awaitKeys comes before a batch's last write. keys is nil if the rows must keep their order with all others.
func (t *turn) awaitKeys(keys tableKeys) error {
	if t == nil {
		return nil
	}
	earlier := t.earlier
	t.keys, t.earlier = keys, nil // or every batch would keep all before it alive
	close(t.declared)
	if keys == nil {
		return t.awaitFirst()
	}
	for _, other := range earlier {
		isFirst, err := t.await(other.declared)
		if !isFirst && err == nil && (other.keys == nil || other.keys.overlaps(keys)) {
			isFirst, err = t.await(other.written)
		}
		if isFirst || err != nil {
			return err
		}
	}
	return nil
}
