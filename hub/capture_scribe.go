package hub

import (
	"context"
	"sync"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/connectors/mapping"
	"github.com/sinkhub/sinkhub/subscription"
)

const (
	// pageSize stays under the 1 MB that Kafka takes by default.
	pageSize = 768 << 10
	// pageLinger gathers changes between writes, each of which costs the brokers a sync.
	pageLinger = 10 * time.Millisecond
)

// scribe writes a capture's records to its topic, and only then stores how far the logs have been read.
type scribe struct {
	*connector
	lock *subscription.Claim
	// ctx ends with the capture, and frees those that wait for room.
	ctx context.Context
	// largest is the most bytes that a record may have.
	largest int
	routes  *routes

	// mu guards what follows. The book is ahead of the topic by the pending records.
	mu sync.Mutex
	*book
	pending page
	shapes  map[string]*connectors.SourceTable
	mapper  *mapping.Mapper
	// deselected names the tables that were once followed. Their targets have missed the deletes since.
	deselected map[string]bool
	// stirred tells the writer of records, filled that a batch is full, and emptied closes when it takes them.
	stirred, filled, emptied chan struct{}
}

// page is the records of one write.
type page struct {
	text []byte
	ends []int
	// shapes are those that must be stored before them, by key.
	shapes map[string]*connectors.SourceTable
}

func nudge(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// room takes mu once the pending records are few enough, unless it fails.
func (s *scribe) room() error {
	for s.mu.Lock(); len(s.pending.text) >= pageSize; s.mu.Lock() {
		emptied := s.emptied
		s.mu.Unlock()
		nudge(s.filled)
		select {
		case <-emptied:
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
	return nil
}

// added takes the pending text with one more record.
func (s *scribe) added(text []byte) {
	s.pending.text, s.pending.ends = text, append(s.pending.ends, len(text))
	if s.Next++; len(s.pending.ends) == 1 {
		nudge(s.stirred)
	}
}

func (s *scribe) add(entry *captured.Entry) {
	for i := range entry.Tables {
		if table := &entry.Tables[i]; table.Shape != "" && table.Choice == (captured.Choice{}) {
			table.Choice = s.choiceOf(s.shapes[table.Shape])
		}
	}
	entry.At = s.Next
	s.enter(entry)
	s.added(append(s.pending.text, entry.Spell()...))
}

// keep names a shape, and has it stored if it is new.
func (s *scribe) keep(table *connectors.SourceTable) string {
	name := shapeName(table)
	if s.shapes[name] == nil {
		if s.pending.shapes == nil {
			s.pending.shapes = map[string]*connectors.SourceTable{}
		}
		s.shapes[name], s.pending.shapes[s.live.store.shapeKey(name)] = table, table
	}
	return name
}

// write runs until it fails. stored hears of each mark once that is durable.
func (s *scribe) write(saveEvery time.Duration, stored func(captureMark)) error {
	var (
		spare page
		saved time.Time
	)
	tick := time.NewTicker(saveEvery / 2)
	defer tick.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return s.ctx.Err()
		case <-tick.C:
		case <-s.stirred:
			select {
			case <-time.After(pageLinger):
			case <-s.filled:
			}
		}
		saves := time.Since(saved) >= saveEvery || s.hasNews()
		mark, err := s.flush(&spare, saves)
		if err != nil {
			return err
		} else if saves {
			saved = time.Now()
			stored(mark)
		}
	}
}

// hasNews reports whether a table has changed, which the pump's side should hear of soon.
func (s *scribe) hasNews() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unsaved) > 0
}

// flush writes the pending records, and perhaps the book as of them. It swaps their storage for spare's.
func (s *scribe) flush(spare *page, saves bool) (captureMark, error) {
	store, tables, gone := s.live.store, map[string]storedTable{}, []string(nil)
	s.mu.Lock()
	taken, mark := s.pending, s.clone()
	mark.Due = len(s.due) > 0
	s.pending = page{text: spare.text[:0], ends: spare.ends[:0]}
	close(s.emptied)
	s.emptied = make(chan struct{})
	if saves {
		for at := range s.unsaved {
			if table, known := s.tables[at]; known {
				tables[store.tableKey(at)] = storedTable{at.log, table}
			} else {
				gone = append(gone, store.tableKey(at))
			}
		}
		clear(s.unsaved)
	}
	s.mu.Unlock()

	if err := s.produce(taken, mark.Next); err != nil || !saves {
		*spare = taken
		return mark, err
	} else if *spare = taken; cap(taken.text) > 4*pageSize {
		*spare = page{}
	}
	if err := store.state.Sync(s.ctx, time.Second); err != nil {
		return mark, err
	} else if last, _ := store.mark(); last.equal(mark) && len(tables)+len(gone) == 0 {
		return mark, nil
	} else if len(tables)+len(gone) > 0 {
		if err := s.lock.Confirm(s.ctx); err != nil {
			return mark, err
		}
	}
	// The tables go first: reading the records after an older mark again leaves them as they are.
	if len(tables) > 0 {
		if err := subscription.Save(s.ctx, store.state, tables); err != nil {
			return mark, err
		}
	}
	if len(gone) > 0 {
		if err := store.state.Delete(s.ctx, gone...); err != nil {
			return mark, err
		}
	}
	return mark, s.saved.Save(s.ctx, s.lock.Confirm, mark)
}

// produce writes a page whose last record comes before next.
func (s *scribe) produce(p page, next int64) error {
	if len(p.shapes) > 0 {
		if err := subscription.Save(s.ctx, s.live.store.state, p.shapes); err != nil {
			return err
		}
	}
	var (
		values       [][]byte
		offset       = next - int64(len(p.ends))
		start, first int
	)
	for i, end := range p.ends {
		values, start = append(values, p.text[start:end]), end
		// A large record goes alone, so that it may take all that the topic allows.
		if i+1 < len(p.ends) && p.ends[i+1]-first <= pageSize+pageSize/8 {
			continue
		} else if err := s.hub.cluster.Append(s.ctx, s.subscription.Topic, offset, time.Now(), values); err != nil {
			return err
		}
		values, offset, first = values[:0], offset+int64(len(values)), end
	}
	return nil
}
