package hub

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// RecopyRequest asks a live connector to copy tables again.
type RecopyRequest struct {
	// Tables are the source's, with or without their database and schema. None stands for all.
	Tables []string `json:"tables,omitempty"`
	// KeepRows writes over the target's rows, so those that the source no longer has stay.
	KeepRows bool `json:"keep_rows,omitempty"`
	Apply    bool `json:"apply,omitempty"`
}

// Recopy is a copy that was asked for, or would be.
type Recopy struct {
	// Tables are the source's, and Emptied the target's that first lose their rows.
	Tables  []string `json:"tables"`
	Emptied []string `json:"emptied"`
	Notes   []string `json:"notes"`
	Applied bool     `json:"applied"`
}

func (h *Hub) findLive(ctx context.Context, name string) (*connector, error) {
	c, err := h.findDefined(ctx, name)
	if err != nil {
		return nil, err
	} else if c.live == nil {
		return nil, fmt.Errorf("%w: %s does not follow a database's change log", ErrBadRequest, name)
	}
	return c, h.cluster.State().Sync(ctx, 0)
}

// Recopy works out what a new copy does, and asks for it if told to. A copy of every table also gets past a
// lost log, and past changes that retention has taken.
func (h *Hub) Recopy(ctx context.Context, name string, request RecopyRequest) (Recopy, error) {
	c, err := h.findLive(ctx, name)
	if err != nil {
		return Recopy{}, err
	}
	store := c.live.store
	mark, err := store.mark()
	if err != nil {
		return Recopy{}, err
	} else if len(mark.Logs) == 0 {
		return Recopy{}, fmt.Errorf("%w: %s has not begun to follow its source, so its first copy is still to come", ErrBadRequest, name)
	}
	move, err := c.subscription.PlanMove(ctx, subscription.SyncPoint)
	if err != nil {
		return Recopy{}, err
	}
	gap := c.subscription.Problem(move.Progress) != nil || store.lostRound(move.Progress.Partitions[0].First)
	if len(request.Tables) > 0 && (gap || len(mark.Lost) > 0) {
		return Recopy{}, fmt.Errorf("%w: changes are lost, and may be of any table; name none, to copy them all", ErrBadRequest)
	}
	plan, ask, err := c.planRecopy(ctx, request)
	if err != nil {
		return Recopy{}, err
	}
	if len(mark.Lost) > 0 {
		plan.Notes = append(plan.Notes, "the lost log is followed again from its present end")
	}
	if gap {
		plan.Notes = append(plan.Notes, "the copy takes the place of the changes that are gone from "+c.subscription.Topic)
	}
	if plan.Applied = request.Apply; !request.Apply {
		return plan, nil
	}
	// The request is stored before anything is given up for it.
	if err := c.askCopy(ctx, ask); err != nil {
		return Recopy{}, err
	}
	h.audit(ctx, "copy asked for", name, "tables", len(plan.Tables), "emptied", len(plan.Emptied))
	if len(mark.Lost) > 0 { // as at another server, whose tables may have other names
		if err := store.state.Delete(ctx, store.state.Keys(newRoutes(c.definition).prefix())...); err != nil {
			return Recopy{}, err
		}
	}
	if gap || len(mark.Lost) > 0 {
		if err := subscription.Save(ctx, store.state, map[string]int64{store.replacedKey(): move.Progress.Partitions[0].End}); err != nil {
			return Recopy{}, err
		} else if err := move.Apply(ctx); err != nil {
			return Recopy{}, err
		}
		c.awaitGeneration(ctx, move.Generation())
	}
	if running, err := c.holdLock().Locked(capturePurpose); err == nil && !running {
		plan.Notes = append(plan.Notes, "nothing is running "+name+" now; the copy is made when it next runs")
	}
	return plan, nil
}

// replacedKey has the offset before which rounds are dropped at the next move, as a copy of every table follows.
func (s captureStore) replacedKey() string { return s.prefix + "replaced" }

// lostRound reports whether retention has taken changes that a round still has to apply.
func (s captureStore) lostRound(first int64) bool {
	now, _, _ := subscription.LoadOwned[rounds](s.state, s.roundsKey())
	return slices.ContainsFunc(now.Queue, func(r round) bool {
		return r.Caught == nil && r.At+1 < first || r.Caught != nil && r.Caught.Offset < first
	})
}

func (c *connector) planRecopy(ctx context.Context, request RecopyRequest) (plan Recopy, ask copyRequest, err error) {
	known, err := c.live.store.tables()
	if err != nil {
		return plan, ask, err
	}
	if ask.Tables, err = resolveTables(request.Tables, known); err != nil {
		return plan, ask, fmt.Errorf("%w: %w", ErrBadRequest, err)
	}
	if ask.Due = captured.Anew; request.KeepRows {
		ask.Due = captured.Over
	}
	to, err := c.hub.openTarget(c.definition)
	if err != nil {
		return plan, ask, c.definition.Secrets.RedactError(err)
	}
	defer to.close()
	targetOf, chosen, emptied := map[string]string{}, map[string]bool{}, map[string]bool{}
	for _, table := range known {
		shape, err := c.live.store.shape(ctx, table.Shape)
		if err != nil {
			return plan, ask, err
		}
		planned, _ := to.routes.plan(shape) // the copy reports a name that does not fit
		if targetOf[table.Name] = planned.name; len(ask.Tables) > 0 && !slices.Contains(ask.Tables, table.Name) {
			continue
		} else if chosen[table.Name] = true; !to.empties() {
			continue
		} else if !request.KeepRows {
			emptied[planned.name] = true
		} else if len(shape.Key)+len(c.definition.Sink.Key) == 0 {
			return plan, ask, fmt.Errorf("%w: %s has no key, so a copy that keeps the target's rows would store each again", ErrBadRequest, table.Name)
		}
	}
	all, err := to.withReferrers(ctx, sortedKeys(emptied), slices.Sorted(maps.Values(targetOf)))
	if errors.Is(err, ErrBadRequest) {
		return plan, ask, err
	} else if err != nil {
		return plan, ask, c.definition.Secrets.RedactError(err)
	}
	notes := []string{}
	if referring := all[len(emptied):]; len(referring) > 0 {
		notes = append(notes, "foreign keys at the target take along "+listSome(referring))
	}
	for _, target := range all {
		emptied[target] = true
	}
	for name, target := range targetOf {
		if emptied[target] { // merged tables' rows go together
			chosen[name] = true
		}
	}
	if len(ask.Tables) > 0 {
		ask.Tables = sortedKeys(chosen)
	}
	plan = Recopy{Tables: sortedKeys(chosen), Emptied: sortedKeys(emptied), Notes: notes}
	if request.KeepRows {
		plan.Notes = append(plan.Notes, "rows that the target has and the source no longer does will stay")
	} else if !to.empties() {
		plan.Notes = append(plan.Notes, "the target only appends, so its rows will stay; a truncate before the copy tells its readers that they no longer count")
	}
	return plan, ask, nil
}

func sortedKeys[V any](m map[string]V) []string {
	return append([]string{}, slices.Sorted(maps.Keys(m))...)
}

// resolveTables gives each name in full. Letter case counts only where it tells tables apart.
func resolveTables(asked []string, known map[logTable]captured.Table) (full []string, err error) {
	set := map[string]bool{}
	for at := range known {
		set[at.name] = true
	}
	names := sortedKeys(set)
	for _, name := range asked {
		var found []string
		for _, matches := range []func(string) bool{
			func(n string) bool { return n == name },
			func(n string) bool { return strings.HasSuffix(n, "."+name) },
			func(n string) bool { return strings.HasSuffix(strings.ToLower("."+n), strings.ToLower("."+name)) },
		} {
			if len(found) == 0 {
				found = slices.DeleteFunc(slices.Clone(names), func(n string) bool { return !matches(n) })
			}
		}
		switch {
		case len(names) == 0:
			return nil, fmt.Errorf("the connector has no table %q, nor any other", name)
		case len(found) == 0:
			var short []string
			for _, n := range names {
				parts := strings.Split(n, ".")
				short = append(short, strings.Join(parts[max(len(parts)-1-strings.Count(name, "."), 0):], "."))
			}
			return nil, fmt.Errorf("the connector has no table %q; did you mean %q?", name, definition.Nearest(name, short))
		case len(found) > 1:
			return nil, fmt.Errorf("%q may be %s; give its full name", name, listSome(found))
		}
		full = append(full, found[0])
	}
	return full, nil
}

func listSome(names []string) string {
	const mostNamed = 8
	if len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}

func recopyRemedy(name string) string {
	return "Nothing was skipped. `sinkhub recopy " + name + "` copies every table again, and goes on from there"
}

// judgeLiveMove refuses a move that would lose changes of unknown tables or a copy, and says what any other loses.
func (c *connector) judgeLiveMove(ctx context.Context, move *subscription.Move) (effect string, err error) {
	name, progress, p := c.definition.Name, move.Progress, move.Progress.Partitions[0]
	if p.Sync.Offset < p.First || p.Sync.Offset > p.End || !progress.Holds(progress.Incarnation()) {
		return "", fmt.Errorf("%w: changes that the target needs are gone from %s, and no move brings them back. %s", ErrBadRequest, c.subscription.Topic, recopyRemedy(name))
	} else if move.To[0] <= move.From[0] {
		return "", nil
	}
	passed, err := c.tallyChanges(ctx, move.From[0], move.To[0])
	switch {
	case err != nil:
		return "", err
	case len(passed.orders) > 0:
		return "", fmt.Errorf("%w: the move would pass a copy that is ordered at offset %d; move no further than that", ErrBadRequest, passed.orders[0].At)
	case len(passed.tables) == 0:
		return "", nil
	}
	return fmt.Sprintf("The target never gets these changes of %s, and may differ from the source until `sinkhub recopy %s TABLE…` copies each again.",
		listSome(sortedKeys(passed.tables)), name), nil
}
