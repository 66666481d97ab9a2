package hub

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// order writes one order for the tables that are due and, if it has an ID, those of a request.
func (s *scribe) order(id string, request copyRequest) {
	order := &captured.Order{Tables: map[string]captured.Due{}, All: true, Asked: id}
	targetOf := func(table captured.Table) string {
		to, _ := s.routes.plan(s.shapes[table.Shape]) // the copy reports a name that does not fit
		return to.name
	}
	emptied := map[string]bool{}
	for _, table := range s.tables {
		due := table.Due
		if id != "" && (len(request.Tables) == 0 || slices.Contains(request.Tables, table.Name)) {
			due = max(due, request.Due)
		}
		if due != 0 {
			order.Tables[table.Name] = max(order.Tables[table.Name], due)
		}
		if due == captured.Anew && s.definition.Source.Mapping.Merges(s.shapes[table.Shape]) {
			emptied[targetOf(table)] = true
		}
	}
	for _, table := range s.tables {
		if len(emptied) > 0 && emptied[targetOf(table)] { // its rows go with the others'
			order.Tables[table.Name] = captured.Anew
		}
		order.All = order.All && (!table.Followed || order.Tables[table.Name] != 0)
	}
	s.add(&captured.Entry{Op: captured.Copy, Order: order})
}

// orderDue orders the copies that are due or asked for. It returns the ID of a request whose order is stored.
func (s *scribe) orderDue() (answered string, err error) {
	id, request, err := s.live.store.nextRequest()
	mark, _ := s.live.store.mark()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		return "", err
	case id != "" && id != s.Answered && (len(s.Lost) == 0 || len(request.Tables) > 0):
		s.order(id, request)
	case len(s.due) > 0:
		s.order("", copyRequest{})
	}
	if id != mark.Answered {
		return "", nil
	}
	return id, nil
}

func (s *scribe) keepOrdering() error {
	for store := s.live.store; pause(s.ctx, orderEvery); {
		if err := store.state.Sync(s.ctx, time.Second); err != nil {
			return err
		}
		answered, err := s.orderDue()
		if err == nil && answered != "" {
			err = store.state.Delete(s.ctx, store.askedPrefix()+answered)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// askCopy has the capture's owner order a copy.
func (c *connector) askCopy(ctx context.Context, request copyRequest) error {
	id := fmt.Sprintf("%019d", time.Now().UnixNano())
	return subscription.Save(ctx, c.live.store.state, map[string]copyRequest{c.live.store.askedPrefix() + id: request})
}

// awaitCaptured returns, once the topic has all that the source has committed by now, an offset that is past it.
func (c *connector) awaitCaptured(ctx context.Context) (int64, error) {
	var (
		store = c.live.store
		logs  []connectors.Log
		ends  = map[string]connectors.Position{}
	)
	for ; ctx.Err() == nil; pause(ctx, gatePoll/4) {
		if c.once && !c.live.prepared.Load() {
			continue // the last run's mark may be at an idle log's end, while a new definition is still to order a copy
		} else if err := store.state.Sync(ctx, 0); err != nil {
			return 0, err
		}
		mark, err := store.mark()
		switch {
		case err != nil:
			return 0, err
		case len(mark.Logs) == 0 || len(store.state.Keys(store.askedPrefix())) > 0:
			continue
		case logs == nil:
			var closeLogs func()
			if logs, closeLogs, err = c.hub.openLogs(c.definition); err != nil {
				return 0, err
			}
			defer closeLogs()
		}
		behind := false
		for _, log := range logs {
			at, begun := mark.Logs[log.Name()]
			if _, asked := ends[log.Name()]; begun && !asked {
				if ends[log.Name()], err = log.End(ctx); err != nil {
					return 0, splitError(err)
				}
			}
			behind = behind || !begun || !log.Passed(at.From, ends[log.Name()])
		}
		if !behind && !mark.Due {
			return mark.Next, nil
		}
	}
	return 0, ctx.Err()
}
