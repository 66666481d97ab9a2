package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/hub/vault"
)

const definitionPrefix = "definition/"

// storedDefinition is a definition as the hub keeps it. Its variables are left as references.
type storedDefinition struct {
	Text string `json:"text"`
	// File is where relative paths start from, and what messages call the text.
	File string `json:"file"`
	// Author is who wrote the text. Owner is who first applied it, or the user who has its name.
	Author   Caller    `json:"author"`
	Owner    string    `json:"owner"`
	Revision int64     `json:"revision"`
	Changed  time.Time `json:"changed"`
	// Confined keeps it to what Owner, who is no admin, may reach. AdminSecret says that it has a secret which Owner did not write.
	Confined    bool `json:"confined,omitempty"`
	AdminSecret bool `json:"admin_secret,omitempty"`
	// Node is the one that stored it, which is the first choice to read a source that is not a topic.
	Node string `json:"node"`
	// FileDigest is set if Node watches File, and is that of the text that it last took from there.
	FileDigest string `json:"file_digest,omitempty"`
	// Request is what another API has asked for, if the text was translated from that. It holds no secret.
	Request string `json:"request,omitempty"`
	// Restarts is changed only so that every node starts the connector again.
	Restarts int64 `json:"restarts,omitempty"`
	// Pause says why the connector is not to run, and since when.
	Pause      string    `json:"pause,omitempty"`
	PauseSince time.Time `json:"pause_since,omitzero"`
}

func (h *Hub) loadStored(name string) (storedDefinition, bool, error) {
	if h.vault == nil {
		return storedDefinition{}, false, fmt.Errorf("%w: definitions are kept under the hub's key; reach a running hub, or set SINKHUB_TOKEN or %s",
			ErrBadRequest, vault.KeyVariable)
	}
	return vault.Get[storedDefinition](h.vault, definitionPrefix+name)
}

// store saves definitions by name, and has the connectors follow.
func (h *Hub) store(ctx context.Context, definitions map[string]storedDefinition) error {
	if len(definitions) == 0 {
		return nil
	}
	values := map[string]storedDefinition{}
	for name, stored := range definitions {
		values[definitionPrefix+name] = stored
	}
	if err := h.holdNames(ctx, definitions); err != nil {
		return err
	}
	if err := vault.Put(ctx, h.vault, values); err != nil {
		return err
	}
	h.reconcile()
	return nil
}

// Document is the text of a file of definitions.
type Document struct {
	// File names the text in messages. Relative paths start at its folder, on the hub's machine.
	File string `json:"file,omitempty"`
	Text string `json:"text"`
}

// ApplyRequest creates or changes connectors: all of them, or none if any is wrong.
type ApplyRequest struct {
	Documents []Document `json:"documents"`
	DryRun    bool       `json:"dry_run,omitempty"`
}

// Applied is what applying did, or would do, to one connector.
type Applied struct {
	Name string `json:"name"`
	// Change is created, changed or unchanged.
	Change string `json:"change"`
	// Diff is a unified diff, with secrets masked.
	Diff string `json:"diff,omitempty"`
	Note string `json:"note,omitempty"`
}

// Parse reads documents as their caller may use them. A masked secret stands for the stored one.
func (h *Hub) Parse(ctx context.Context, documents []Document) ([]*definition.Definition, error) {
	loader := h.loaderFor(CallerOf(ctx))
	loader.Previous = func(name string) *definition.Definition {
		if c, err := h.find(ctx, name); err == nil && (CallerOf(ctx).Admin || c.stored == nil || !c.stored.AdminSecret) {
			return c.definition
		}
		return nil
	}
	var (
		all      []*definition.Definition
		problems []error
	)
	for _, document := range documents {
		definitions, err := loader.Parse(cmp.Or(document.File, "definition"), []byte(document.Text))
		all, problems = append(all, definitions...), append(problems, err)
	}
	if err := errors.Join(append(problems, definition.CheckNames(all))...); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadRequest, err)
	} else if len(all) == 0 {
		return nil, fmt.Errorf("%w: there is no definition in the text", ErrBadRequest)
	}
	for _, d := range all {
		if err := h.mayDefine(ctx, d); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Apply stores definitions. A running connector takes its new one up and keeps its subscription.
func (h *Hub) Apply(ctx context.Context, request ApplyRequest) ([]Applied, error) {
	return h.apply(ctx, request, nil)
}

// apply also stores what the one definition was translated from, unless from is nil.
func (h *Hub) apply(ctx context.Context, request ApplyRequest, from *Translation) ([]Applied, error) {
	h.editing.Lock()
	defer h.editing.Unlock()
	if err := h.refresh(ctx); err != nil {
		return nil, err
	}
	definitions, err := h.Parse(ctx, request.Documents)
	if err != nil {
		return nil, err
	}
	results, changed := make([]Applied, len(definitions)), map[string]storedDefinition{}
	for i, d := range definitions {
		stored, exists, err := h.loadStored(d.Name)
		if errors.Is(err, ErrBadRequest) {
			return nil, err
		}
		if err := h.checkStaysLive(d); err != nil {
			return nil, err
		}
		results[i] = Applied{Name: d.Name, Change: "created", Diff: udiff.Unified("stored", "new", "", d.Masked)}
		if c := h.lookUp(d.Name); exists && c != nil {
			if err := h.mayUse(ctx, c); err != nil {
				return nil, err
			}
			results[i] = compare(c, stored, d)
		}
		if from != nil && from.Revision != stored.Revision {
			return nil, fmt.Errorf("%w: %s has been changed meanwhile; try again", ErrBadRequest, d.Name)
		} else if from != nil && from.Request != stored.Request {
			if stored.Request = from.Request; exists {
				results[i].Change = "changed"
			}
		}
		if results[i].Change != "unchanged" {
			changed[d.Name] = h.revise(stored, d, CallerOf(ctx))
		}
	}
	if request.DryRun {
		return results, nil
	}
	if err := h.store(ctx, changed); err != nil {
		return nil, err
	}
	for _, result := range results {
		if result.Change != "unchanged" {
			h.audit(ctx, "connector "+result.Change, result.Name, "revision", changed[result.Name].Revision)
		}
	}
	return results, nil
}

func compare(c *connector, stored storedDefinition, d *definition.Definition) Applied {
	result := Applied{Name: d.Name, Change: "changed", Diff: udiff.Unified("stored", "new", c.definition.Masked, d.Masked)}
	switch before := c.definition; {
	case stored.Text == d.Text && slices.Equal(before.Paths, d.Paths) && stored.Pause != fileRemoved:
		result.Change = "unchanged"
	case before.Source.Topic != nil && d.Source.Topic != nil && before.Source.Topic.Topic != d.Source.Topic.Topic:
		result.Note = "it reads another topic, under a subscription of its own; its progress in " + before.Source.Topic.Topic + " is kept"
	case before.Source.Live != nil && c.hub.movesSource(d):
		result.Note = "the source has another address. If that is another server, the first keeps its log for this connector; `sinkhub status` says how to drop that"
	case before.Source.Live != nil && before.Sink.Target != d.Sink.Target:
		result.Note = "the new target gets only later changes; `sinkhub recopy` sends it the rest"
	case before.Sink.Target != d.Sink.Target:
		result.Note = "the new target gets only records that are not delivered yet; `sinkhub rewind` sends it the rest"
	case result.Diff == "":
		result.Note = "a secret has changed, or where relative paths start"
	}
	return result
}

func (h *Hub) revise(stored storedDefinition, d *definition.Definition, by Caller) storedDefinition {
	stored.Text, stored.Author, stored.Owner = d.Text, by, cmp.Or(confinedTo(d), stored.Owner, by.Name)
	stored.Confined, stored.AdminSecret = d.Confinement != nil, by.Admin && h.keepsAdminSecret(d)
	stored.Revision, stored.Changed = stored.Revision+1, time.Now().UTC()
	if stored.Pause == fileRemoved {
		stored.Pause, stored.FileDigest = "", ""
	}
	if stored.FileDigest == "" { // an edit leaves a watched file's connector with its file
		stored.File, stored.Node = d.File, h.node
	}
	return stored
}

// Stored is a connector's definition, with its secrets masked.
type Stored struct {
	Name     string    `json:"name"`
	Text     string    `json:"text"`
	File     string    `json:"file"`
	Watched  bool      `json:"watched"`
	Owner    string    `json:"owner"`
	Revision int64     `json:"revision"`
	By       string    `json:"changed_by"`
	Changed  time.Time `json:"changed"`
}

// Definition returns a connector's stored definition.
func (h *Hub) Definition(ctx context.Context, name string) (Stored, error) {
	c, s, err := h.findStored(ctx, name)
	if err != nil {
		return Stored{}, err
	}
	return s.shown(c), nil
}

func (s *storedDefinition) shown(c *connector) Stored {
	return Stored{c.definition.Name, c.definition.Masked, s.File, s.FileDigest != "", s.Owner, s.Revision, s.Author.Name, s.Changed}
}

func (h *Hub) findStored(ctx context.Context, name string) (*connector, storedDefinition, error) {
	if err := h.refresh(ctx); err != nil {
		return nil, storedDefinition{}, err
	}
	c, err := h.find(ctx, name)
	if err != nil {
		return nil, storedDefinition{}, err
	}
	stored, found, err := h.loadStored(name)
	if err == nil && !found {
		err = fmt.Errorf("%w: the hub has progress for %s but no definition", ErrBadRequest, name)
	}
	return c, stored, err
}

// SetPaused stops a connector after a last flush, or lets it run again.
func (h *Hub) SetPaused(ctx context.Context, name string, paused bool) (Status, error) {
	h.editing.Lock()
	defer h.editing.Unlock()
	c, stored, err := h.findStored(ctx, name)
	if err != nil {
		return Status{}, err
	}
	if paused != (stored.Pause != "") {
		if stored.Pause == fileRemoved {
			stored.FileDigest = "" // from now on the stored text is all there is
		}
		what := "connector resumed"
		if stored.Pause, stored.PauseSince = "", time.Now().UTC(); paused {
			what, stored.Pause = "connector paused", "paused by "+CallerOf(ctx).Name
		}
		if err := h.store(ctx, map[string]storedDefinition{name: stored}); err != nil {
			return Status{}, err
		}
		h.audit(ctx, what, name)
		if c.awaitStop(ctx); paused {
			c.awaitPeers(ctx)
		}
	}
	return h.Status(ctx, name)
}

// Restart has a connector flush and start again on every node, without waiting out a pause between retries.
func (h *Hub) Restart(ctx context.Context, name string) error {
	h.editing.Lock()
	defer h.editing.Unlock()
	c, stored, err := h.findStored(ctx, name)
	if err != nil || stored.Pause != "" {
		return err
	}
	stored.Restarts++
	if err := h.store(ctx, map[string]storedDefinition{name: stored}); err != nil {
		return err
	}
	h.audit(ctx, "connector restarted", name)
	c.awaitStop(ctx)
	return nil
}

// DeleteRequest removes a connector.
type DeleteRequest struct {
	// Purge also forgets its progress, so that a connector of the same name starts afresh. A live one's always goes.
	Purge bool `json:"purge,omitempty"`
	// Force deletes a live connector even if what it has made at its source cannot be dropped.
	Force bool `json:"force,omitempty"`
}

// Deleted says what was left behind.
type Deleted struct {
	Note string `json:"note"`
	// Left tells of what a source still keeps for the connector, with the statements that drop it.
	Left []string `json:"left,omitempty"`
}

// Delete stops a connector and removes its definition. Its dead letters stay, and so does its progress unless purged.
func (h *Hub) Delete(ctx context.Context, name string, request DeleteRequest) (Deleted, error) {
	h.editing.Lock()
	defer h.editing.Unlock()
	if err := h.cluster.State().Sync(ctx, 0); err != nil {
		return Deleted{}, err
	}
	c, stored, err := h.findStored(ctx, name)
	if c == nil || err != nil && !request.Purge && !c.isLive() {
		return Deleted{}, err
	}
	switch _, watched := c.anyNode(ctx, func(r report) bool { return r.Watches }); {
	case stored.FileDigest != "" && stored.Pause != fileRemoved && watched:
		return Deleted{}, fmt.Errorf("%w: %s is defined in %s, which the hub watches and would apply again; remove it there first", ErrBadRequest, name, stored.File)
	case c.isLive():
		return h.deleteLive(ctx, c, request)
	case err == nil: // or else only its progress is left
		if err := h.vault.Delete(ctx, definitionPrefix+name); err != nil {
			return Deleted{}, err
		}
		h.reconcile()
		c.awaitStop(ctx)
		c.awaitPeers(ctx)
	}
	h.audit(ctx, "connector deleted", name, "purge", request.Purge)
	kept := "its dead letters stay in " + definition.DeadTopic(name)
	if !request.Purge {
		return Deleted{Note: "its progress is kept for a connector of the same name, and " + kept}, nil
	}
	return Deleted{Note: "its progress is forgotten, and " + kept}, c.forget(ctx)
}

func (c *connector) forget(ctx context.Context) error {
	name := c.definition.Name
	return c.hub.cluster.Forget(ctx, name, "route/"+name+"/", "order/"+name+"/", "awaited/"+name+"/", c.mergeKey(), c.flushKey(), c.hub.captureStore(name).prefix)
}
