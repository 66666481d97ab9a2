// Package object turns batches into whole, named objects for a folder or a bucket, reads them back,
// and removes their repeats.
package object

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sinkhub/sinkhub/connectors"
)

// Store keeps objects under keys whose folders are joined by slashes. It is safe for concurrent use,
// bounds its own waits, and marks lasting errors as target faults.
type Store interface {
	// Probe says why the folder could not be written to, as far as that shows without writing.
	Probe(ctx context.Context, folder string) error
	// Put durably stores the whole object or none of it, replacing one of the same key.
	Put(ctx context.Context, key string, content []byte) error
	Get(ctx context.Context, key string) ([]byte, error)
	// List visits every key in a folder and below it, in any order.
	List(ctx context.Context, folder string, visit func(key string)) error
	// Delete succeeds if there is no such object.
	Delete(ctx context.Context, key string) error
	// DuckDB gives what goes before a key to make its address, and a comment on how to get access.
	DuckDB() (base, comment string)
	Close() error
}

// Sink is the sink of every store.
type Sink struct {
	Store
	settings             Settings
	target               string
	connector, extension string
	codec                codec
	compression          compression
	changes, live        bool
	logger               *slog.Logger
	// reached spares a working store a request before each batch.
	reached bool
}

// NewSink makes a sink for the configured folder, target. It does not touch the store.
func NewSink(settings Settings, env connectors.Env, target string, store Store) *Sink {
	s := &Sink{Store: store, settings: settings, target: target, changes: env.Changes, live: env.Live, connector: fmt.Sprintf("%.128s", url.QueryEscape(env.Connector))}
	env.Logger = cmp.Or(env.Logger, slog.New(slog.DiscardHandler))
	s.logger = env.Logger
	s.codec, s.compression = settings.encoding(env)
	s.extension = "." + strings.Replace(cmp.Or(settings.Format, "jsonl"), "text", "txt", 1) + string(s.compression)
	return s
}

// Describe implements connectors.Describer.
func (s *Sink) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	if s.settings.plain() && s.changes {
		return nil, connectors.TargetFault(errors.New("plain text and bare CSV cannot hold a change stream"))
	} else if err := s.settings.suitsLive(); err != nil && s.live {
		return nil, connectors.TargetFault(err)
	}
	folder, err := s.folder(name)
	if err == nil && !s.reached {
		err = s.Probe(ctx, folder)
		s.reached = err == nil
	}
	if err != nil {
		return nil, err
	}
	table := connectors.OpenTable(name)
	_, table.Lines = s.codec.(jsonLines)
	table.Concurrent = true
	if table.Raw = s.settings.Format == "raw"; !table.Raw && !s.settings.plain() {
		table.Columns = connectors.OriginColumns()
	}
	return table, nil
}

// part is the rows of a batch that share a folder and a partition, with their places in the batch.
type part struct {
	place
	rows    []*connectors.Row
	indexes []int
	err     error
}

// place has a source's table where an object has one set of columns.
type place struct {
	name  Name
	table string
}

// parallelPuts hides a bucket's latency, while only a few encoded objects are in memory.
const parallelPuts = 4

// Write stores one object for each time folder, stream incarnation and partition in the batch.
func (s *Sink) Write(ctx context.Context, batch *connectors.Batch) error {
	folder, err := s.folder(batch.Table.Name)
	if err != nil {
		return err
	}
	if plain, is := s.codec.(*plainCodec); is {
		if err := plain.settle(batch); err != nil {
			return err
		}
	}
	parts, verdicts := s.split(batch, folder)
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(parallelPuts)
	for _, p := range parts {
		puts.Go(func() error {
			if p.err = ctx.Err(); p.err == nil {
				p.err = s.putRows(ctx, batch.Table, p.name, p.rows)
			}
			return p.err
		})
	}
	err = puts.Wait()
	if connectors.IsTargetFault(err) || err != nil && !slices.ContainsFunc(parts, func(p *part) bool { return p.err == nil }) {
		return err
	}
	for _, p := range parts {
		if p.err != nil {
			for _, i := range p.indexes {
				verdicts[i] = err // the first failure, which cancelled the others
			}
		}
	}
	return verdicts.Err()
}

func (s *Sink) split(batch *connectors.Batch, folder string) (parts []*part, refusals connectors.Verdicts) {
	refusals = make(connectors.Verdicts, len(batch.Rows))
	known, folderBySecond := map[place]*part{}, map[int64]string{}
	tableAt := -1
	if s.live && !batch.Table.Lines {
		tableAt = batch.Table.Find(connectors.TableColumn)
	}
	var p *part
	for i := range batch.Rows {
		row := &batch.Rows[i]
		if row.Op == connectors.Delete {
			refusals[i] = connectors.Refuse(connectors.Refused, "this target only appends and cannot apply a delete")
			continue
		} else if err := s.codec.check(batch.Table, row); err != nil {
			refusals[i] = err
			continue
		}
		name := Name{Folder: folder, Incarnation: row.Record.Stream.Incarnation, Partition: row.Record.Partition}
		if s.settings.Folders != "" {
			// Kafka gives -1 for a record with no time.
			second := max(row.Record.Time, 0) / 1000
			if name.Folder = folderBySecond[second]; name.Folder == "" {
				name.Folder = folder + s.settings.timeFolder(second*1000)
				folderBySecond[second] = name.Folder
			}
		}
		at := place{name: name}
		if tableAt >= 0 {
			at.table = row.Cell(tableAt).Text
		}
		if p == nil || p.place != at {
			if p = known[at]; p == nil {
				p = &part{place: at}
				known[at], parts = p, append(parts, p)
			}
		}
		p.rows, p.indexes = append(p.rows, row), append(p.indexes, i)
	}
	return parts, refusals
}

func (s *Sink) putRows(ctx context.Context, table *connectors.Table, name Name, rows []*connectors.Row) (err error) {
	defer connectors.Contain(&err)
	for len(rows) > 0 {
		content, taken, err := s.codec.encode(table, rows)
		if err != nil {
			return err
		}
		name.First, name.Last = rows[0].Record.Offset, rows[0].Record.Offset
		for _, row := range rows[:taken] {
			name.First, name.Last = min(name.First, row.Record.Offset), max(name.Last, row.Record.Offset)
		}
		if err := s.put(ctx, name, content); err != nil {
			return err
		}
		rows = rows[taken:]
	}
	return nil
}

func (s *Sink) put(ctx context.Context, name Name, content []byte) error {
	content = s.compression.pack(content)
	name.Digest = digest(content)
	return s.Put(ctx, s.Key(name), content)
}

// Objects names this connector's objects of a table, by incarnation, partition and first offset.
// A time folder, if given, narrows them.
func (s *Sink) Objects(ctx context.Context, table, subfolder string) ([]Name, error) {
	folder, below, err := s.subfolder(table, subfolder)
	if err != nil {
		return nil, err
	}
	var names []Name
	err = s.List(ctx, folder, func(key string) {
		// A copy that someone keeps in a folder of their own is not a repeat.
		name, ours := s.parse(key)
		if inPlace, _ := path.Match(below, strings.TrimPrefix(name.Folder, folder)); ours && inPlace {
			names = append(names, name)
		}
	})
	slices.SortFunc(names, func(a, b Name) int {
		return cmp.Or(cmp.Compare(a.Incarnation, b.Incarnation), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.First, b.First),
			cmp.Compare(a.Last, b.Last), cmp.Compare(a.Digest, b.Digest), cmp.Compare(a.Folder, b.Folder))
	})
	// An object listed twice would pass for its own repeat.
	return slices.Compact(names), err
}

// Rows reads an object back.
func (s *Sink) Rows(ctx context.Context, name Name) ([]Row, error) {
	object, err := s.read(ctx, name)
	if err != nil {
		return nil, err
	}
	return object.rows, nil
}

func (s *Sink) read(ctx context.Context, name Name) (object *decoded, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("reading %s: %w", s.Key(name), err)
		}
	}()
	content, err := s.Get(ctx, s.Key(name))
	if err != nil {
		return nil, err
	} else if digest(content) != name.Digest {
		return nil, errors.New("it has been changed: its content does not match the digest in its name")
	}
	if content, err = s.compression.unpack(content); err != nil {
		return nil, err
	}
	if object, err = s.codec.decode(name, content); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(object.rows, func(row Row) bool { return row.Offset < name.First || row.Offset > name.Last }) {
		return nil, errors.New("a row's _offset is outside the range in its name")
	}
	return object, nil
}
