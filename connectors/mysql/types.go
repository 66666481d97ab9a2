package mysql

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsink"
)

var (
	typeSyntax = regexp.MustCompile(`^([a-z0-9]*)(?:\((\d+)(?:, ?(\d+))?\))?`)
	intBits    = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "integer": 32, "bigint": 64}
	// blobBytes goes by the prefix of TEXT and BLOB. The packet limit comes before that of the long ones.
	blobBytes = map[string]int{"tiny": 1<<8 - 1, "": 1<<16 - 1, "medium": 1<<24 - 1, "long": 0}
)

const longestTime = int64(839*time.Hour - time.Second)

// describeType reads a type as SHOW COLUMNS spells it. parsed says that the server has rules for it
// that the column's Check does not know.
func (t *traits) describeType(native, collation string, checkedAsJSON bool) (c connectors.Column, parsed bool) {
	parts := typeSyntax.FindStringSubmatch(strings.ToLower(native))
	name, unsigned := parts[1], strings.Contains(native, " unsigned")
	size, _ := strconv.Atoi(parts[2])
	scale, _ := strconv.Atoi(parts[3])
	c.Native = native
	switch name {
	case "tinyint", "smallint", "mediumint", "int", "integer", "bigint":
		c.Type = connectors.Type{Kind: connectors.Int, Bits: intBits[name], Unsigned: unsigned, Boolean: name == "tinyint" && size == 1}
	case "bit":
		c.Type = connectors.Type{Kind: connectors.Int, Bits: max(size, 1), Unsigned: true, Boolean: size <= 1}
	case "boolean":
		c.Type.Kind = connectors.Bool
	case "year":
		c.Type, c.Check = connectors.Type{Kind: connectors.Int, Bits: 16}, checkYear
	case "decimal":
		c.Type = connectors.Type{Kind: connectors.Decimal, Precision: size, Scale: scale, Unsigned: unsigned}
	case "float", "double":
		if c.Type = (connectors.Type{Kind: connectors.Float, Bits: 64, Unsigned: unsigned}); name == "float" {
			c.Type.Bits = 32
		}
		if parts[3] != "" {
			c.Check = fixedFloat(c.Type.Bits, size, scale)
		}
	case "date":
		c.Type.Kind = connectors.Date
	case "time":
		c.Type = connectors.Type{Kind: connectors.Time, Scale: size}
		c.Check = sqlsink.Between(-longestTime, longestTime, "-838:59:59 to 838:59:59")
	case "datetime", "timestamp":
		c.Type = connectors.Type{Kind: connectors.Timestamp, Scale: size, Zoned: name == "timestamp"}
		if c.Type.Zoned && t.maria && t.version >= 1105 {
			c.Check = sqlsink.Between(1, math.MaxUint32, "TIMESTAMP's range, 1970-01-01 00:00:01 to 2106-02-07 06:28:15")
		} else if c.Type.Zoned {
			c.Check = sqlsink.Between(1, math.MaxInt32, "TIMESTAMP's range, 1970-01-01 00:00:01 to 2038-01-19 03:14:07")
		}
		c.Type.Zoned = c.Type.Zoned && !t.serverClocks()
	case "binary", "varbinary":
		if c.Type = (connectors.Type{Kind: connectors.Bytes, MaxBytes: size}); name == "binary" && size > 0 {
			c.Check = unpadded(size)
		}
	case "tinyblob", "blob", "mediumblob", "longblob":
		c.Type = connectors.Type{Kind: connectors.Bytes, MaxBytes: blobBytes[strings.TrimSuffix(name, "blob")]}
	case "char", "varchar":
		c.Type = connectors.Type{Kind: connectors.Text, Length: size}
		if parsed = limitText(&c, collation, 0); name == "char" {
			c.Check = sqlsink.Both(c.Check, noTrailingSpace)
		}
	case "tinytext", "text", "mediumtext", "longtext":
		c.Type.Kind = connectors.Text
		if parsed = limitText(&c, collation, blobBytes[strings.TrimSuffix(name, "text")]); checkedAsJSON && t.maria {
			c.Type.Kind, c.Check = connectors.JSON, sqlsink.Both(c.Check, sqlsink.JSONRules{MaxDepth: 31}.Check)
		}
	case "json":
		c.Type.Kind, c.Check = connectors.JSON, sqlsink.JSONRules{MaxDepth: 100, UniqueNames: true, Keeps: keptInJSON}.Check
	case "enum":
		c.Type.Kind, c.Check = connectors.Text, sqlsink.OneOf(members(native))
	case "set":
		c.Type.Kind, c.Check = connectors.Text, subsetOf(members(native))
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
		"geometrycollection", "geomcollection", "vector":
		c.Type.Kind, parsed = connectors.Bytes, true
	default: // such as MariaDB's UUID and INET6
		c.Type.Kind, parsed = connectors.Text, true
	}
	return c, parsed
}

// nativeType names a new column's type.
func nativeType(t connectors.Type) string {
	switch t.Kind {
	case connectors.Int:
		if t.Boolean && t.Bits == 8 && !t.Unsigned {
			return "tinyint(1)"
		}
		return t.String()
	case connectors.Bool, connectors.Float, connectors.Date, connectors.JSON:
		return t.String()
	case connectors.Decimal:
		if t.Precision == 0 {
			return "decimal(65,30)"
		}
		// PostgreSQL's scale may be below zero or above the precision, and has far wider limits.
		scale := max(t.Scale, 0)
		if digits := max(t.Precision-t.Scale, 0) + scale; digits <= 65 && scale <= 30 {
			return fmt.Sprintf("decimal(%d,%d)", digits, scale)
		}
		return "longtext"
	case connectors.Time:
		return fmt.Sprintf("time(%d)", min(t.Scale, 6))
	case connectors.Timestamp: // TIMESTAMP ends in 2038
		return fmt.Sprintf("datetime(%d)", min(t.Scale, 6))
	case connectors.Bytes:
		return "longblob"
	}
	if t.Length > 0 && t.Length < 16383 {
		return t.String()
	}
	return "longtext"
}

const keyCharacters = 768

// keyType is nativeType for one of a key's columns, which share InnoDB's 3,072 bytes.
func keyType(t connectors.Type, columns int) string {
	switch share := keyCharacters / columns; {
	case t.Kind == connectors.Text && t.Length > 0 && t.Length <= keyCharacters:
		return t.String()
	case nativeType(t) == "longtext", t.Kind == connectors.Text:
		return fmt.Sprintf("varchar(%d)", share)
	case t.Kind == connectors.Bytes:
		return fmt.Sprintf("varbinary(%d)", 4*share)
	default:
		return nativeType(t)
	}
}

func (*server) Narrows(t connectors.Type) string {
	switch {
	case t.Kind == connectors.Decimal && t.Precision == 0:
		return "a number that does not fit decimal(65,30) is a dead letter"
	case (t.Kind == connectors.Time || t.Kind == connectors.Timestamp) && t.Scale > 6:
		return sqlsink.CutsToMicroseconds
	}
	return ""
}

// fitRow turns the longest VARCHARs into LONGTEXT until they fit a row's 65,535 bytes. A character
// counts as four, which is more than it may have at the source.
func fitRow(table *sqlsink.NewTable, chosen []int) {
	room := varcharRoom(len(table.Columns))
	slices.SortStableFunc(chosen, func(a, b int) int { return table.Columns[a].Type.Length - table.Columns[b].Type.Length })
	for _, i := range chosen {
		if column := &table.Columns[i]; strings.HasPrefix(column.Native, "varchar") {
			if room -= 4 * column.Type.Length; room < 0 {
				column.Native = "longtext"
			}
		}
	}
}

func varcharRoom(columns int) int {
	const rowBytes, otherColumn = 65535, 32
	return rowBytes - 4*keyCharacters - otherColumn*columns
}
