package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

// decoding is what one stream has said of its tables, and the room in which its rows are read.
type decoding struct {
	relations map[uint32]*sentRelation
	// described is the table whose description came last, if no row has come since.
	described *sentRelation
	typeNames map[uint32]*pglogrepl.TypeMessage
	types     *typeBook

	old, new      []connectors.Value
	before, after []connectors.Value
	event         connectors.LogEvent
	// visible is the last snapshot that a lookup had.
	visible snapshot
}

func newDecoding() decoding {
	return decoding{relations: map[uint32]*sentRelation{}, typeNames: map[uint32]*pglogrepl.TypeMessage{}, types: newTypeBook()}
}

// sentRelation is a table as it was at this place in the log.
type sentRelation struct {
	*pglogrepl.RelationMessage
	// partial says that a partition has logged less of a former row than all of it.
	partial bool
	// decoder is made for the next row.
	decoder *decoder
}

// decoder reads a table's rows. If it has no table, they are passed over.
type decoder struct {
	table   *tracked
	columns []sentColumn
	key     []int
	// whole says that a former row has every column.
	whole bool
	// unusable says that the log does not name these rows by their key, so that only a copy can give them.
	unusable bool
}

type sentColumn struct {
	sqlsource.Column
	// at is its place in a row as it is sent.
	at int
	// base is its type under any domains, which is what a query says it is.
	base     uint32
	identity bool
	// labels has an enumeration's, and those that were looked for in vain.
	labels map[string]bool
}

const fullIdentity, defaultIdentity = 'f', 'd'

func (f *follower) noteRelation(message *pglogrepl.RelationMessage) {
	sent := &sentRelation{RelationMessage: message}
	if was := f.relations[message.RelationID]; was != nil {
		sent.partial = was.partial && was.ReplicaIdentity == fullIdentity
	}
	// A partition is described right after the table that its rows are sent as.
	if root := f.described; root != nil && message.ReplicaIdentity != fullIdentity {
		table, part := f.catalog.relations[root.RelationID], f.catalog.relations[message.RelationID]
		if table != nil && table.Kind == "p" && f.byOID[message.RelationID] == nil && (part == nil || part.Kind == "r") {
			root.partial = true
		}
	}
	f.relations[message.RelationID], f.described = sent, sent
}

// decoderOf first gives whatever the table's description shows to have happened.
func (f *follower) decoderOf(ctx context.Context, oid uint32) (d *decoder, err error) {
	sent := f.relations[oid]
	if f.described = nil; sent == nil {
		return nil, errMalformed
	} else if sent.decoder == nil {
		sent.decoder, err = f.newDecoder(ctx, sent, nil)
	}
	return sent.decoder, err
}

// find returns the followed table that a description is of, or nil.
func (f *follower) find(sent *sentRelation) (*tracked, error) {
	name := &connectors.SourceTable{Server: f.catalog.server, Database: f.catalog.database, Schema: sent.Namespace, Table: sent.RelationName}
	t, now := f.byOID[sent.RelationID], f.catalog.byOID[sent.RelationID]
	if t != nil && t.shape.Name() == name.Name() {
		return t, nil
	} else if t != nil {
		return f.rename(t, name)
	}
	// With read: changes nothing is copied, so the rows that come before the first poll is due are needed.
	if f.at.polled == 0 && now != nil && now.shape.Name() == name.Name() && f.byName[name.Name()] == nil && f.catalog.publishedBefore(now.relation, f.at.since) {
		t = &tracked{shape: now.shape, memo: newMemo(f.catalog, now)}
		f.track(t)
	}
	return t, nil
}

// rename goes on with a table under its new name, or returns nil. Its target may be renamed with its rows, and a
// copy over those would not make up for a delete that was passed over.
func (f *follower) rename(t *tracked, name *connectors.SourceTable) (*tracked, error) {
	f.forget(t)
	f.settled = false
	err := f.give(connectors.LogEvent{Kind: connectors.TableRenamed, Table: t.shape, NewName: name})
	// Only the catalog can tell whether a bare name still finds it in another schema.
	if err != nil || !f.Selects(name) || f.byName[name.Name()] != nil || name.Schema != t.shape.Schema && len(f.Named()) > 0 {
		return nil, err
	}
	moved := *t.shape
	moved.Schema, moved.Table = name.Schema, name.Table
	t = &tracked{shape: &moved, memo: t.memo, changedBy: f.xid}
	f.track(t)
	return t, nil
}

// newDecoder shapes a table by its description. That has no NOT NULL and no labels, so they stay as they were
// known until the catalog is due, or until a row shows otherwise and amend is called for its columns.
func (f *follower) newDecoder(ctx context.Context, sent *sentRelation, amend func(known *connectors.Column, now connectors.Column)) (*decoder, error) {
	t, err := f.find(sent)
	if t == nil {
		return &decoder{}, err
	}
	d := &decoder{table: t, whole: sent.ReplicaIdentity == fullIdentity && !sent.partial}
	shape := &connectors.SourceTable{Server: t.shape.Server, Database: t.shape.Database, Schema: t.shape.Schema, Table: t.shape.Table}
	var identity []string
	for at, given := range sent.Columns {
		known := findColumn(t.shape.Columns, given.Name)
		if known < 0 && f.leavesOut(t, given.Name) {
			continue
		}
		column, gone, err := f.typeOf(ctx, field{Name: given.Name, Type: given.DataType, Modifier: int(given.TypeModifier)})
		if err != nil {
			return nil, err
		}
		if now := column.Column; known >= 0 {
			was := t.shape.Columns[known]
			column.NotNull = was.NotNull
			if sameButLabels(was.Type, now.Type) || gone && slices.ContainsFunc(t.memo.Columns, func(c memoColumn) bool { return c.Name == given.Name && c.Type == given.DataType }) {
				column.Column = was
			}
			if amend != nil {
				amend(&column.Column, now)
			}
		}
		c := sentColumn{Column: column, at: at, base: f.types.base(given.DataType), identity: given.Flags&1 != 0 && !sent.partial}
		if labels := column.Type.Native.Labels; labels != "" {
			c.labels = map[string]bool{}
			for label := range strings.SplitSeq(strings.TrimSuffix(labels, "\x00"), "\x00") {
				c.labels[label] = true
			}
		}
		if given.Flags&1 != 0 {
			identity = append(identity, given.Name)
		}
		d.columns, shape.Columns = append(d.columns, c), append(shape.Columns, column.Column)
	}
	if shape.Key = f.keyOf(t, sent, identity); len(shape.Key) == 0 && (f.Keyless != "log" || !d.whole || len(t.shape.Key) > 0) {
		d.unusable = true
		return d, nil
	}
	for _, name := range shape.Key {
		at := findColumn(shape.Columns, name)
		d.key, d.columns[at].identity = append(d.key, at), true
	}
	if !sameShape(t.shape, shape) {
		f.settled, t.changedBy = false, f.xid
	} else if t.told != "" {
		return d, nil
	}
	return d, f.announce(t, shape, intact)
}

func sameButLabels(a, b connectors.Type) bool {
	a.Native.Labels = b.Native.Labels
	return a == b
}

// leavesOut reports whether a scan leaves out a column that the log has.
func (f *follower) leavesOut(t *tracked, name string) bool {
	now := f.catalog.byOID[t.memo.OID]
	return now != nil && findColumn(now.shape.Columns, name) < 0 && slices.ContainsFunc(now.details.attributes, func(a attribute) bool { return a.Name == name })
}

// keyOf returns a key that the log names rows by.
func (f *follower) keyOf(t *tracked, sent *sentRelation, identity []string) []string {
	keys := [][]string{t.shape.Key}
	if now := f.catalog.byOID[t.memo.OID]; now != nil && len(t.shape.Key) > 0 {
		keys = append(keys, now.shape.Key)
	}
	for _, key := range keys {
		if covers(identity, key) && (sent.ReplicaIdentity != defaultIdentity || len(key) == len(identity)) {
			return key
		}
	}
	return nil
}

// typeOf describes a column. A type that has been dropped since is read as the built-in one that it stood on, or as text.
func (f *follower) typeOf(ctx context.Context, of field) (column sqlsource.Column, gone bool, err error) {
	if column, found := f.types.known(of); found {
		return column, false, nil
	}
	err = f.read(ctx, func(ctx context.Context, s *server) error {
		if column, err = f.types.column(ctx, s, of); !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		base := "text"
		if name := f.typeNames[of.Type]; name != nil && name.Namespace == "" {
			base = name.Name
		} else if name != nil && strings.HasPrefix(name.Name, "_") {
			base = "_text"
		}
		gone, of.Modifier = true, -1
		if err := s.conn.QueryRow(ctx, "SELECT $1::text::regtype::oid", qualified("pg_catalog", base)).Scan(&of.Type); err != nil {
			return err
		}
		column, err = f.types.column(ctx, s, of)
		return err
	})
	return column, gone, err
}
