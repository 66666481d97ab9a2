package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

// columnType is a type, and how values are sent to it.
type columnType struct {
	connectors.Column
	// sentAs is the type of the array's elements, and castTo the type that they then become, if any.
	// Neither has a length: a cast would cut to it in silence, where storing refuses.
	sentAs, castTo string
	// element is set for an array.
	element *columnType
	// parsed says that the server may refuse a value that passes conversion.
	parsed bool
	// loose says that different texts may be equal.
	loose bool
}

// catalogType is a row of pg_type.
type catalogType struct {
	Name, Cast          string
	Base                uint32 // of a domain
	BaseModifier        int
	NotNull, HasDefault bool
	Element             uint32 // of an array
	IsEnum              bool
}

const typeQuery = `SELECT typname::text,
  CASE nspname WHEN 'pg_catalog' THEN '' ELSE quote_ident(nspname) || '.' END || quote_ident(typname),
  typbasetype, typtypmod, typnotnull, typdefault IS NOT NULL,
  CASE WHEN typcategory = 'A' AND typdelim = ',' THEN typelem ELSE 0 END, typtype = 'e'
FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE t.oid = $1`

func (s *server) describeType(ctx context.Context, catalog map[uint32]catalogType, oid uint32, modifier int) (*columnType, error) {
	entry, known := catalog[oid]
	if !known {
		entry, known = s.builtIn[oid]
	}
	if !known {
		rows, _ := s.conn.Query(ctx, typeQuery, oid) // CollectOneRow returns its error
		var err error
		if entry, err = pgx.CollectOneRow(rows, pgx.RowToStructByPos[catalogType]); err != nil {
			return nil, err
		} else if oid < firstUserOID {
			s.builtIn[oid] = entry
		}
	}
	catalog[oid] = entry
	if entry.Base != 0 {
		t, err := s.describeType(ctx, catalog, entry.Base, entry.BaseModifier)
		if err == nil {
			t.parsed, t.NotNull, t.HasDefault = true, t.NotNull || entry.NotNull, entry.HasDefault
		}
		return t, err
	}
	t := &columnType{sentAs: "text", castTo: entry.Cast}
	t.Type.Kind = connectors.Text
	var err error
	switch {
	case entry.Element != 0:
		t.element, err = s.describeType(ctx, catalog, entry.Element, modifier)
		t.Type.Kind, t.Check, t.parsed, t.loose = connectors.JSON, t.checkArray, true, true
	case vectorBits[entry.Name] > 0:
		t.describeVector(entry.Name, modifier)
	case entry.IsEnum:
		var labels []string
		rows, _ := s.conn.Query(ctx, "SELECT enumlabel::text FROM pg_enum WHERE enumtypid = $1 ORDER BY enumsortorder", oid)
		labels, err = pgx.CollectRows(rows, pgx.RowTo[string])
		t.Check = sqlsink.OneOf(labels)
	case entry.Cast == "money":
		t.sentAs, t.parsed, t.Type = "numeric", true, connectors.Type{Kind: connectors.Decimal, Precision: 19}
		err = s.conn.QueryRow(ctx, "SELECT scale(0::money::numeric)").Scan(&t.Type.Scale)
	case t.describeBuiltIn(entry.Cast, modifier):
		t.sentAs, t.castTo, t.Keeps = entry.Cast, "", rarities(t.Type)
		if s.hologres && entry.Name == "timestamptz" {
			t.Type.Scale = min(t.Type.Scale, 3)
		}
	default:
		t.parsed, t.loose, t.Check = entry.Name != "citext", true, sqlsink.Both(noNUL, parsedCheck(entry.Name, modifier))
	}
	return t, err
}

// describeBuiltIn reports whether conversion knows every rule of the type, named as quote_ident does.
func (t *columnType) describeBuiltIn(name string, modifier int) bool {
	const header = 4 // what the server adds to a declared length
	digits := modifier
	if modifier < 0 {
		digits = 6
	}
	switch name {
	case "bool":
		t.Type.Kind = connectors.Bool
	case "int2", "int4", "int8":
		t.Type = connectors.Type{Kind: connectors.Int, Bits: 8 * int(name[3]-'0')}
	case "oid":
		t.Type = connectors.Type{Kind: connectors.Int, Bits: 32, Unsigned: true}
	case "float4", "float8":
		t.Type = connectors.Type{Kind: connectors.Float, Bits: 8 * int(name[5]-'0')}
	case `"numeric"`:
		if t.Type.Kind = connectors.Decimal; modifier >= header {
			// The scale is eleven bits with a sign.
			t.Type.Precision, t.Type.Scale = (modifier-header)>>16, ((modifier-header)&0x7ff^1024)-1024
		}
	case "text", `"varchar"`, "bpchar":
		t.Type.Length, t.Check, t.loose = max(modifier-header, 0), noNUL, name == "bpchar"
	case "name":
		t.Type.MaxBytes, t.Check = longestName, noNUL
	case `"char"`:
		t.Type.MaxBytes, t.Check = 1, noNUL
	case "uuid":
		t.Type.Length, t.Check = len("urn:uuid:")+36, canonicalUUID // its longest spelling
	case "bytea":
		t.Type.Kind = connectors.Bytes
	case "json", `"json"`:
		t.Type.Kind = connectors.JSON
	case "jsonb":
		t.Type.Kind, t.Check = connectors.JSON, sqlsink.JSONRules{NoNUL: true, UniqueNames: true, Keeps: fitsNumeric}.Check
		t.loose = true
	case "date":
		t.Type.Kind = connectors.Date
	case `"time"`:
		t.Type, t.Check = connectors.Type{Kind: connectors.Time, Scale: digits}, sqlsink.TimeOfDay
	case `"timestamp"`, "timestamptz":
		t.Type = connectors.Type{Kind: connectors.Timestamp, Scale: digits, Zoned: name == "timestamptz"}
	default:
		return false
	}
	return true
}

// nativeType names a new column's type.
func (s *server) nativeType(t connectors.Type) string {
	switch t.Kind {
	case connectors.Bool, connectors.Date:
		return t.String()
	case connectors.Int:
		bits := t.Bits
		if t.Unsigned {
			bits++
		}
		switch {
		case bits > 64:
			return "numeric(20,0)"
		case bits > 32 || t.Bits == 0:
			return "bigint"
		case bits > 16:
			return "integer"
		}
		return "smallint"
	case connectors.Decimal:
		if t.Precision == 0 && s.hologres {
			return "numeric(38,18)"
		}
		return t.String()
	case connectors.Float:
		if t.Bits == 32 {
			return "real"
		}
		return "double precision"
	case connectors.Bytes:
		return "bytea"
	case connectors.JSON:
		if t.Vector {
			return s.nativeVector(t)
		} else if t.Native.Base == "longtext" {
			return "json" // as in MariaDB, the text is kept
		}
		return "jsonb"
	case connectors.Time, connectors.Timestamp:
		name := t.Kind.String()
		if t.Zoned {
			name += "tz"
		}
		if t.Scale >= 6 {
			return name
		}
		return fmt.Sprintf("%s(%d)", name, t.Scale)
	case connectors.Text:
		return t.String()
	default:
		return "text"
	}
}

func (s *server) Narrows(t connectors.Type) string {
	switch {
	case t.Native.Family == family && !s.hologres:
		return ""
	case t.Kind == connectors.Time && t.Scale > 6:
		return sqlsink.OnlyTimesOfDay + ", and " + sqlsink.CutsToMicroseconds
	case t.Kind == connectors.Time:
		return sqlsink.OnlyTimesOfDay
	case s.hologres && t.Kind == connectors.Decimal && t.Precision == 0:
		return "a number that does not fit numeric(38,18) is a dead letter"
	case s.hologres && t.Zoned && t.Scale > 3:
		return "a time with digits past the millisecond is a dead letter, unless the sink has time_precision: cut"
	case t.Kind == connectors.Timestamp && t.Scale > 6:
		return sqlsink.CutsToMicroseconds
	}
	return ""
}
