package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

const listQuery = `SELECT current_database()::text, nspname::text, relname::text, relkind NOT IN ('r', 'p'), false,
  coalesce((SELECT current_database() || '.' || wn.nspname || '.' || w.relname FROM pg_inherits JOIN pg_class w ON w.oid = inhparent
    JOIN pg_namespace wn ON wn.oid = w.relnamespace WHERE inhrelid = c.oid AND c.relispartition), '')
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname <> 'information_schema'
  AND NOT ($1 AND nspname ~ '^hologres(_|$)')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY 2, 3`

func (r *reader) List(ctx context.Context, _ bool) (entries []sqlsource.Entry, err error) {
	err = r.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context, s *server) error {
		rows, _ := s.conn.Query(ctx, listQuery, r.hologres) // CollectRows returns its error
		entries, err = pgx.CollectRows(rows, pgx.RowToStructByPos[sqlsource.Entry])
		return err
	})
	return entries, err
}

// keyIndex finds the key of the table c: its primary key, or else a unique index of NOT NULL columns.
const keyIndex = `SELECT k.indexrelid FROM pg_index k WHERE k.indrelid = c.oid AND (k.indisprimary OR
    k.indisunique AND k.indisvalid AND k.indimmediate AND k.indpred IS NULL AND k.indexprs IS NULL AND NOT EXISTS (
      SELECT FROM generate_series(0, k.indnkeyatts - 1) AS j, pg_attribute WHERE attrelid = c.oid AND attnum = k.indkey[j] AND NOT attnotnull))
  ORDER BY k.indisprimary DESC, k.indisreplident DESC, k.indnkeyatts, k.indexrelid LIMIT 1`

// indexColumns goes on with an index's OID and then "ORDER BY i)".
const indexColumns = `ARRAY(SELECT attname::text FROM pg_index, generate_series(0, indnkeyatts - 1) AS i, pg_attribute
    WHERE attrelid = c.oid AND attnum = indkey[i] AND indexrelid = `

// A name that is not there is tried as the server would fold it, had it no quotes.
const relationQuery = `SELECT c.oid, current_database()::text, nspname::text, relname::text,
  relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid), row_security_active(c.oid), sizes.*,
  ` + indexColumns + `(` + keyIndex + `) ORDER BY i),
  ARRAY(SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    JOIN pg_class x ON x.oid = indexrelid JOIN pg_am ON pg_am.oid = x.relam WHERE indrelid = c.oid AND indpred IS NULL AND (indisprimary OR amname = 'btree'))
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (
  SELECT sum(greatest(reltuples, 0))::int8, sum(greatest(relpages, 0)::int8 * 8192)::int8 FROM pg_class p
  WHERE p.oid = ANY (CASE c.relkind WHEN 'p' THEN ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid) ELSE '{}' END || c.oid)
    AND (p.relkind <> 'p' OR NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = p.oid AND p.oid = c.oid))) AS sizes
WHERE c.oid = coalesce(to_regclass($1), to_regclass(lower($1)))`

const attributeQuery = `SELECT attname::text, atttypid, atttypmod, attnotnull FROM pg_attribute
WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped`

type field struct {
	Name     string
	Type     uint32
	Modifier int
	NotNull  bool
}

func qualified(schema, name string) string {
	if schema == "" {
		return quote.Name(name)
	}
	return quote.Name(schema) + "." + quote.Name(name)
}

func (r *reader) Describe(ctx context.Context, schema, name string, alone bool) (*sqlsource.Table, error) {
	t := &sqlsource.Table{}
	return t, r.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context, s *server) error {
		var (
			oid               uint32
			inherited, hidden bool
		)
		err := s.conn.QueryRow(ctx, relationQuery, qualified(schema, name)).Scan(&oid, &t.Database, &t.Schema, &t.Name, &inherited, &hidden, &t.Rows, &t.Size, &t.Key, &t.Indexed)
		if errors.Is(err, pgx.ErrNoRows) {
			return sqlsink.NoTable(strings.TrimPrefix(schema+"."+name, "."))
		} else if err != nil {
			return err
		}
		switch t.From = qualified(t.Schema, t.Name); {
		case inherited && alone:
			t.From, t.Notes = "ONLY "+t.From, append(t.Notes, "the rows of the tables that inherit from it are read only with those tables")
		case inherited:
			t.Key, t.Notes = nil, append(t.Notes, "it is read with the tables that inherit from it, over which its primary key does not hold")
		}
		if hidden {
			t.Notes = append(t.Notes, "row security may hide rows from this account")
		}
		query := attributeQuery
		if r.live {
			query += " AND attgenerated = ''"
		}
		rows, _ := s.conn.Query(ctx, query+" ORDER BY attnum", oid) // CollectRows returns its error
		fields, err := pgx.CollectRows(rows, pgx.RowToStructByPos[field])
		if err == nil {
			t.Columns, err = s.sourceColumns(ctx, fields)
		}
		return err
	})
}

func (r *reader) Probe(ctx context.Context, query string) (columns []sqlsource.Column, err error) {
	err = r.use(ctx, sqlsink.StatementTimeout, func(ctx context.Context, s *server) error {
		statement, err := s.conn.PgConn().Prepare(ctx, "", query, nil)
		if err != nil {
			return err
		}
		var fields []field
		for _, f := range statement.Fields {
			fields = append(fields, field{Name: f.Name, Type: f.DataTypeOID, Modifier: int(f.TypeModifier)})
		}
		columns, err = s.sourceColumns(ctx, fields)
		return err
	})
	return columns, err
}

// nativeQuery gives a type's name without its schema, which a target need not have, the type under
// any domains, and the labels of an enumeration or of an array of one.
const nativeQuery = `WITH RECURSIVE chain(type, modifier, depth) AS (
  SELECT $1::oid, $2::int, 0
  UNION ALL SELECT typbasetype, typtypmod, depth + 1 FROM chain JOIN pg_type ON pg_type.oid = type WHERE typtype = 'd')
SELECT format_type(t.oid, $2::int), quote_ident(nspname) || '.',
  (SELECT format_type(type, modifier) FROM chain ORDER BY depth DESC LIMIT 1),
  ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem) ORDER BY enumsortorder)
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = $1::oid`

func (s *server) sourceColumns(ctx context.Context, fields []field) (columns []sqlsource.Column, err error) {
	types := newTypeBook()
	for _, f := range fields {
		column, err := types.column(ctx, s, f)
		if err != nil {
			return nil, err
		}
		columns = append(columns, column)
	}
	return columns, nil
}

func (s *server) sourceColumn(ctx context.Context, catalog map[uint32]catalogType, f field) (c sqlsource.Column, err error) {
	t, err := s.describeType(ctx, catalog, f.Type, f.Modifier)
	if err != nil {
		return c, err
	}
	c = t.forReading()
	c.Type.Native, err = s.nameType(ctx, field{Type: f.Type, Modifier: f.Modifier})
	c.Native = c.Type.Native.Name
	return c, err
}

func (s *server) nameType(ctx context.Context, f field) (connectors.NativeType, error) {
	if native, known := s.builtInNames[f]; known {
		return native, nil
	}
	var labels []string
	native, schema := connectors.NativeType{Family: family}, ""
	if err := s.conn.QueryRow(ctx, nativeQuery, f.Type, f.Modifier).Scan(&native.Name, &schema, &native.Base, &labels); err != nil {
		return native, err
	}
	if native.Base == native.Name {
		native.Base = ""
	}
	native.Name = strings.TrimPrefix(native.Name, schema)
	for _, label := range labels {
		native.Labels += label + "\x00"
	}
	if f.Type < firstUserOID {
		s.builtInNames[f] = native
	}
	return native, nil
}
