package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// walCatalog is the database at one moment. It is read without a lock on any table, and never changes.
type walCatalog struct {
	snapshot
	server, database, account string
	version                   int
	publication               publication
	// relations has every table, and tables those that are to be followed.
	relations map[uint32]*relation
	tables    []*walTable
	byOID     map[uint32]*walTable
	// unfollowed has the selected tables that are only copied.
	unfollowed map[uint32]*walTable
}

// publication is a row of pg_publication. Its OID is 0 if there is none.
type publication struct {
	OID, Xmin                      uint32
	AllTables, AllChanges, ViaRoot bool
}

// relation is a table, a partition or a foreign table.
type relation struct {
	OID                          uint32
	Schema, Name, Kind, Identity string
	File                         uint32
	Unlogged, Inherited          bool
	Readable, Owned, Hidden      bool
	// Parent is the table that it is a partition of, and Attached the transaction that made it one.
	Parent, Attached uint32
	// Listed is the transaction that added it to the publication, or 0.
	Listed   uint32
	Filtered bool

	partitions []*relation
	details    details
}

// details are read only for selected tables and their partitions.
type details struct {
	Key, IdentityKey    []string
	KeyIndex            string
	Primary, Deferrable bool
	// BornAttached says that it was created as a partition, so that it brought no rows.
	BornAttached bool

	attributes []attribute
}

// attribute is a column. Missing says that older rows take its value from the catalog.
type attribute struct {
	Table  uint32
	Number int
	field
	Xmin               uint32
	Generated, Missing bool
}

// walTable is a selected table.
type walTable struct {
	*relation
	shape *connectors.SourceTable
	// spellings has what decides the text of its columns' values, such as enumerations' labels.
	spellings map[uint32]string
}

func (r *relation) sql() string { return qualified(r.Schema, r.Name) }

// family lists the table and its partitions at every depth.
func (r *relation) family() []*relation {
	all := []*relation{r}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].partitions...)
	}
	return all
}

// leaves lists those of the family that hold rows.
func (r *relation) leaves() []*relation {
	return slices.DeleteFunc(r.family(), func(part *relation) bool { return part.Kind == "p" })
}

func (c *walCatalog) named(r *relation) *connectors.SourceTable {
	return &connectors.SourceTable{Server: c.server, Database: c.database, Schema: r.Schema, Table: r.Name}
}

// hasAncestor reports whether the table is a partition, at any depth, of one that passes a test.
func (c *walCatalog) hasAncestor(r *relation, test func(*relation) bool) bool {
	parent := c.relations[r.Parent]
	return parent != nil && (test(parent) || c.hasAncestor(parent, test))
}

// stamp changes whenever the table may have been out of the publication. It is empty while it is.
func (c *walCatalog) stamp(r *relation) string {
	if r.Listed == 0 && !c.publication.AllTables {
		return ""
	}
	return fmt.Sprint(c.publication.OID, ".", c.publication.Xmin, ".", r.Listed)
}

// publishedBefore reports whether the table has been published, unbroken, since before a transaction.
func (c *walCatalog) publishedBefore(r *relation, xid uint64) bool {
	return c.stamp(r) != "" && c.widen(c.publication.Xmin) < xid && (r.Listed == 0 || c.widen(r.Listed) < xid)
}

const publicationQuery = `SELECT oid, xmin::text::int8, puballtables, pubinsert AND pubupdate AND pubdelete AND pubtruncate, pubviaroot
FROM pg_publication WHERE pubname = $1`

// Row filters and column lists came with version 15.
const relationsQuery = `SELECT c.oid, nspname::text, relname::text, relkind::text, relreplident::text, relfilenode, relpersistence <> 'p',
  relkind = 'r' AND relhassubclass AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
  coalesce(has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'), true), pg_has_role(relowner, 'USAGE'),
  relrowsecurity AND row_security_active(c.oid), coalesce(i.inhparent, 0), coalesce(i.xmin::text::int8, 0), coalesce(p.xmin::text::int8, 0),
  coalesce(to_jsonb(p) ->> 'prqual', to_jsonb(p) ->> 'prattrs') IS NOT NULL
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace LEFT JOIN pg_inherits i ON relispartition AND inhrelid = c.oid
  LEFT JOIN pg_publication_rel p ON prrelid = c.oid AND prpubid = $1
WHERE relkind IN ('r', 'p', 'f') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
  AND ($2 OR NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'))
ORDER BY 2, 3`

// Attaching a table rewrites the rows of all its own columns, and never that of ctid.
const detailsQuery = `SELECT c.oid, ` + indexColumns + `chosen.indexrelid ORDER BY i),
  ` + indexColumns + `(SELECT indexrelid FROM pg_index WHERE indrelid = c.oid AND indisreplident AND indisvalid LIMIT 1) ORDER BY i),
  coalesce((SELECT relname::text FROM pg_class WHERE oid = chosen.indexrelid), ''), coalesce(chosen.indisprimary, false), coalesce(NOT chosen.indimmediate, false),
  relispartition AND EXISTS (SELECT FROM pg_attribute born, pg_attribute a WHERE born.attrelid = c.oid AND born.attnum = -1
    AND a.attrelid = c.oid AND a.attnum > 0 AND a.attinhcount > 0 AND a.xmin = born.xmin AND a.cmin = born.cmin)
FROM pg_class c LEFT JOIN LATERAL (SELECT * FROM pg_index WHERE indexrelid = (` + keyIndex + `) LIMIT 1) AS chosen ON true
WHERE c.oid = ANY ($1::oid[])`

const attributesQuery = `SELECT attrelid, attnum, attname::text, atttypid, atttypmod, attnotnull, xmin::text::int8, attgenerated <> '', atthasmissing
FROM pg_attribute WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY 1, 2`

func (l *walLog) readCatalog(ctx context.Context) (*walCatalog, error) {
	c := &walCatalog{server: l.Name(), relations: map[uint32]*relation{}, byOID: map[uint32]*walTable{}, unfollowed: map[uint32]*walTable{}}
	err := l.read(ctx, func(ctx context.Context, s *server) error {
		if err := s.exec(ctx, "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL jit = off"); err != nil {
			return err
		}
		p := &c.publication
		err := s.conn.QueryRow(ctx, "SELECT current_database()::text, current_user::text, current_setting('server_version_num')::int, "+snapshotColumns).
			Scan(&c.database, &c.account, &c.version, &c.next, &c.running)
		if err == nil {
			err = s.conn.QueryRow(ctx, publicationQuery, l.publication).Scan(&p.OID, &p.Xmin, &p.AllTables, &p.AllChanges, &p.ViaRoot)
		}
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return err
		}
		selected, err := l.readRelations(ctx, s, c)
		if err != nil {
			return err
		} else if err := c.readDetails(ctx, s, selected); err != nil {
			return err
		}
		types := newTypeBook()
		for _, r := range selected {
			table, err := c.shape(ctx, s, types, r)
			if err != nil {
				return err
			} else if r.Inherited && len(l.Named()) > 0 {
				table.shape.Key = nil // a scan reads its heirs with it
			}
			if l.Follows(table.shape) {
				c.tables, c.byOID[r.OID] = append(c.tables, table), table
			} else {
				c.unfollowed[r.OID] = table
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading the catalog: %w", err)
	}
	return c, nil
}

// readRelations reads every table, and returns those that a scan would read.
func (l *walLog) readRelations(ctx context.Context, s *server, c *walCatalog) (selected []*relation, err error) {
	var names []string
	for _, name := range l.Named() {
		names = append(names, qualified(sqlsink.SplitName(name)))
	}
	rows, _ := s.conn.Query(ctx, relationsQuery, c.publication.OID, len(names) > 0) // CollectRows returns its error
	all, err := pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[relation])
	if err != nil {
		return nil, err
	}
	rows, _ = s.conn.Query(ctx, "SELECT coalesce(to_regclass(n)::oid, to_regclass(lower(n))::oid, 0) FROM unnest($1::text[]) AS n", names)
	named, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	for _, r := range all {
		c.relations[r.OID] = r
	}
	matches := func(r *relation) bool { return l.Selection.Selects(c.named(r)) }
	for _, r := range all {
		if parent := c.relations[r.Parent]; parent != nil {
			parent.partitions = append(parent.partitions, r)
		}
		if r.Kind != "f" && (slices.Contains(named, r.OID) && l.includes(c.named(r)) || len(names) == 0 && matches(r) && !c.hasAncestor(r, matches)) {
			selected = append(selected, r)
		}
	}
	return selected, err
}

func (c *walCatalog) readDetails(ctx context.Context, s *server, selected []*relation) error {
	oids := []uint32{}
	for _, table := range selected {
		for _, part := range table.family() {
			oids = append(oids, part.OID)
		}
	}
	var (
		oid uint32
		d   details
		a   attribute
	)
	rows, _ := s.conn.Query(ctx, detailsQuery, oids) // ForEachRow returns its error
	_, err := pgx.ForEachRow(rows, []any{&oid, &d.Key, &d.IdentityKey, &d.KeyIndex, &d.Primary, &d.Deferrable, &d.BornAttached}, func() error {
		c.relations[oid].details, d = d, details{}
		return nil
	})
	if err != nil {
		return err
	}
	rows, _ = s.conn.Query(ctx, attributesQuery, oids)
	_, err = pgx.ForEachRow(rows, []any{&a.Table, &a.Number, &a.Name, &a.Type, &a.Modifier, &a.NotNull, &a.Xmin, &a.Generated, &a.Missing}, func() error {
		of := &c.relations[a.Table].details
		of.attributes = append(of.attributes, a)
		return nil
	})
	return err
}

// shape describes a table as a scan does.
func (c *walCatalog) shape(ctx context.Context, s *server, types *typeBook, r *relation) (*walTable, error) {
	table := &walTable{relation: r, shape: c.named(r), spellings: map[uint32]string{}}
	for _, a := range r.details.attributes {
		if a.Generated {
			continue
		}
		column, err := types.column(ctx, s, a.field)
		if err == nil {
			err = types.addSpellings(ctx, s, a.Type, table.spellings)
		}
		if err != nil {
			return nil, err
		}
		table.shape.Columns = append(table.shape.Columns, column.Column)
	}
	if hasColumns(table.shape, r.details.Key) {
		table.shape.Key = r.details.Key
	}
	if origin := connectors.OriginColumns(); len(r.details.Key) == 0 && hasColumns(table.shape, columnNames(origin)) {
		table.shape.Columns = slices.DeleteFunc(table.shape.Columns, func(c connectors.Column) bool { return findColumn(origin, c.Name) >= 0 })
	}
	return table, nil
}

func findColumn(columns []connectors.Column, name string) int {
	return slices.IndexFunc(columns, func(c connectors.Column) bool { return c.Name == name })
}

func columnNames(columns []connectors.Column) (names []string) {
	for _, column := range columns {
		names = append(names, column.Name)
	}
	return names
}

func hasColumns(table *connectors.SourceTable, names []string) bool {
	return covers(columnNames(table.Columns), names)
}

func covers(all, some []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}
