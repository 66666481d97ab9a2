package postgres

import (
	"context"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

// firstUserOID is past the built-in types, which never change.
const firstUserOID = 16384

// typeBook asks the server about each type once.
type typeBook struct {
	catalog   map[uint32]catalogType
	columns   map[field]sqlsource.Column
	spellings map[uint32]map[uint32]string
}

func newTypeBook() *typeBook {
	return &typeBook{catalog: map[uint32]catalogType{}, columns: map[field]sqlsource.Column{}, spellings: map[uint32]map[uint32]string{}}
}

func (b *typeBook) known(f field) (column sqlsource.Column, found bool) {
	column, found = b.columns[field{Type: f.Type, Modifier: f.Modifier}]
	column.Name, column.NotNull = f.Name, f.NotNull
	return column, found
}

func (b *typeBook) column(ctx context.Context, s *server, f field) (sqlsource.Column, error) {
	if column, found := b.known(f); found {
		return column, nil
	}
	kind := field{Type: f.Type, Modifier: f.Modifier}
	column, err := s.sourceColumn(ctx, b.catalog, kind)
	if err == nil {
		b.columns[kind] = column
	}
	column.Name, column.NotNull = f.Name, f.NotNull
	return column, err
}

func (b *typeBook) base(oid uint32) uint32 {
	for b.catalog[oid].Base != 0 {
		oid = b.catalog[oid].Base
	}
	return oid
}

func (b *typeBook) forgetUsersTypes() {
	maps.DeleteFunc(b.catalog, func(oid uint32, _ catalogType) bool { return oid >= firstUserOID })
	maps.DeleteFunc(b.columns, func(kind field, _ sqlsource.Column) bool { return kind.Type >= firstUserOID })
}

// spellingsQuery digests each label and each composite's fields that a type is made of. A change to one
// changes the text of stored values.
const spellingsQuery = `WITH RECURSIVE parts(type) AS (
  SELECT $1::oid
  UNION SELECT inner_type FROM parts JOIN pg_type t ON t.oid = type, LATERAL (SELECT t.typbasetype UNION ALL SELECT t.typelem
    UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
    UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)) AS x(inner_type))
SELECT oid, enumlabel::text FROM pg_enum WHERE enumtypid IN (SELECT type FROM parts)
UNION ALL SELECT t.oid, string_agg(attnum::text, ',' ORDER BY attnum) FROM parts JOIN pg_type t ON t.oid = type
  JOIN pg_attribute ON attrelid = typrelid AND attnum > 0 AND NOT attisdropped GROUP BY 1`

func (b *typeBook) addSpellings(ctx context.Context, s *server, oid uint32, to map[uint32]string) (err error) {
	if oid >= firstUserOID && b.spellings[oid] == nil {
		var (
			part uint32
			text string
		)
		b.spellings[oid] = map[uint32]string{}
		rows, _ := s.conn.Query(ctx, spellingsQuery, oid) // ForEachRow returns its error
		_, err = pgx.ForEachRow(rows, []any{&part, &text}, func() error {
			b.spellings[oid][part] = text
			return nil
		})
	}
	maps.Copy(to, b.spellings[oid])
	return err
}
