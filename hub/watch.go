package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

const fileRemoved = "its file no longer defines it; its progress is kept until `sinkhub delete --purge`"

// watcher notices changes to the files of definitions that a hub was started with.
type watcher struct {
	paths []string
	// seen is the files' names, sizes and times at the last look, and taken the same when they were last applied.
	seen, taken string
	// problems are, by file, why its last change was not applied.
	problems map[string]error
}

func newWatcher(paths []string) *watcher {
	w := &watcher{}
	for _, path := range paths {
		if absolute, err := filepath.Abs(path); err == nil {
			w.paths = append(w.paths, absolute)
		}
	}
	return w
}

func (h *Hub) watches(file string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.files != nil && slices.ContainsFunc(h.files.paths, func(path string) bool { return path == file || path == filepath.Dir(file) })
}

// fileProblem is why a file's last change was not applied, or nil.
func (h *Hub) fileProblem(file string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.files == nil {
		return nil
	}
	return h.files.problems[file]
}

// look lists the files, and reports whether they have changed and then held still for a moment.
func (w *watcher) look() (files []string, changed bool, err error) {
	state := []string{"looked"}
	for _, path := range w.paths {
		found, err := definition.Files(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, false, err
		}
		files = append(files, found...)
	}
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			state = append(state, fmt.Sprint(file, info.Size(), info.ModTime().UnixNano()))
		}
	}
	before := w.seen
	w.seen = subscription.Digest(state...)
	return files, w.seen != w.taken && (w.seen == before || w.taken == ""), nil
}

// takeFiles follows the stored definitions, and stores those whose files have changed. A file that
// is wrong changes nothing.
func (h *Hub) takeFiles(ctx context.Context) error {
	h.editing.Lock()
	defer h.editing.Unlock()
	if err := h.vault.Sync(ctx, superviseEvery/2); err != nil {
		return err
	}
	files, changed, err := h.files.look()
	if err == nil && changed {
		err = h.storeFiles(As(ctx, Caller{Name: "file", Admin: true}), files)
	}
	h.reconcile()
	return err
}

func (h *Hub) storeFiles(ctx context.Context, files []string) error {
	problems, defined, changed := map[string]error{}, map[string]*definition.Definition{}, map[string]storedDefinition{}
	for _, file := range files {
		definitions, err := h.loader.Load(file)
		for _, d := range definitions {
			if other := defined[d.Name]; other != nil {
				err = errors.Join(err, definition.CheckNames([]*definition.Definition{other, d}))
				problems[other.File] = err
			}
			if holder := h.holderOf(d.Name); holder != "" {
				err = errors.Join(err, fmt.Errorf("%s: the name %s belongs to the user %s", d.Place, d.Name, holder))
			}
			defined[d.Name], err = d, errors.Join(err, h.checkStaysLive(d))
		}
		if err != nil {
			problems[file] = err
			h.logger.Error("a changed file is not applied", "cause", err)
		}
	}
	for name, d := range defined {
		// An edit through the API stands until the file's own text changes.
		stored, _, _ := h.loadStored(name)
		digest := subscription.Digest(append([]string{d.Text}, d.Paths...)...)
		if problems[d.File] != nil || stored.FileDigest == digest && stored.Pause != fileRemoved && (stored.File == d.File || stored.Node != h.node) {
			continue
		}
		stored = h.revise(stored, d, CallerOf(ctx))
		stored.File, stored.Node, stored.FileDigest = d.File, h.node, digest
		changed[name] = stored
	}
	for _, name := range h.vault.Names(definitionPrefix) {
		stored, _, _ := h.loadStored(name)
		if stored.FileDigest != "" && stored.Pause == "" && stored.Node == h.node && h.watches(stored.File) &&
			defined[name] == nil && problems[stored.File] == nil {
			stored.Pause, stored.PauseSince = fileRemoved, time.Now().UTC()
			changed[name] = stored
		}
	}
	if err := h.store(ctx, changed); err != nil {
		return err
	}
	for name, stored := range changed {
		if stored.Pause == fileRemoved {
			h.audit(ctx, "connector paused", name, "cause", fileRemoved)
			for _, note := range h.captureStore(name).leftovers(nil) {
				h.logger.Warn(note, "connector", name)
			}
		} else {
			h.audit(ctx, "connector applied", name, "file", stored.File, "revision", stored.Revision)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.files.taken, h.files.problems = h.files.seen, problems
	return nil
}
