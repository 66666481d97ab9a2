package emit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/internal/message"
)

var firstWord = regexp.MustCompile(`^[a-z0-9]*`)

// jdbcTypes has MySQL's types, with their numbers in java.sql.Types.
var jdbcTypes = map[string]int{
	"tinyint": -6, "smallint": 5, "mediumint": 4, "int": 4, "bigint": -5, "bit": -7, "year": 12, "decimal": 3, "float": 7, "double": 8,
	"date": 91, "time": 92, "datetime": 93, "timestamp": 93, "char": 1, "varchar": 12, "json": 12, "enum": 4, "set": -7,
	"tinytext": 2005, "text": 2005, "mediumtext": 2005, "longtext": 2005,
	"binary": 2004, "varbinary": 2004, "tinyblob": 2004, "blob": 2004, "mediumblob": 2004, "longblob": 2004,
}

var geometries = []string{"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection"}

// IsGeometry reports whether the column's bytes are an SRID and then WKB.
func (c *Column) IsGeometry() bool { return slices.Contains(geometries, c.Base) }

// JDBCType is the column's number in java.sql.Types.
func (c *Column) JDBCType() int {
	if c.IsGeometry() {
		return -2
	}
	return jdbcTypes[c.Base]
}

// declare keeps MySQL's own type, and gives any other the nearest that holds its values.
func (c *Column) declare() {
	c.Declared = c.Type.Native.Name
	if c.Base = firstWord.FindString(c.Declared); c.Type.Native.Family != "mysql" || c.JDBCType() == 0 {
		c.Declared = nearestMySQL(c.Type)
		c.Base = firstWord.FindString(c.Declared)
	}
	if c.Base == "enum" || c.Base == "set" {
		c.Labels = message.Labels(c.Declared)
	}
}

func nearestMySQL(t connectors.Type) string {
	switch t.Kind {
	case connectors.Bool:
		return "tinyint(1)"
	case connectors.Decimal:
		if t.Precision > 0 {
			return fmt.Sprintf("decimal(%d,%d)", max(t.Precision-t.Scale, 0)+max(t.Scale, 0), max(t.Scale, 0))
		}
	case connectors.Bytes:
		return "longblob"
	case connectors.JSON:
		return "json"
	case connectors.Text:
		if t.Length == 0 {
			return "longtext"
		}
	case connectors.Timestamp, connectors.Time:
		return strings.TrimSuffix(t.String(), "(0)")
	}
	return t.String()
}
