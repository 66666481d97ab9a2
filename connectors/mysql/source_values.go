package mysql

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/sqlsource"
)

const family = "mysql"

func typeName(native string) string { return typeSyntax.FindStringSubmatch(strings.ToLower(native))[1] }

func hasDate(t connectors.Type) bool {
	return t.Kind == connectors.Date || t.Kind == connectors.Timestamp
}

// notNull knows that a zero date may become a null.
func (r *reader) notNull(declared bool, t connectors.Type) bool {
	return declared && (!r.zeroAsNull || !hasDate(t))
}

var (
	typeComment  = regexp.MustCompile(` /\*[^']*\*/$`)
	plainNumber  = regexp.MustCompile(`^-?\d+(\.\d+)?(e[-+]?\d+)?$`)
	plainLiteral = regexp.MustCompile(`^[-\w:. ]*$`)
	// wholeCharsets have a Unicode character for all that a column can hold.
	wholeCharsets = []string{"", "binary", "utf8mb4", "utf8mb3", "utf8", "latin1", "ucs2", "utf16", "utf16le", "utf32"}
	// textLengths are those of MariaDB's own types.
	textLengths = map[string]int{"uuid": 36, "inet4": 15, "inet6": 45}
)

// column describes a type as SHOW COLUMNS spells it.
func (r *reader) column(t *traits, native, collation string, checkedAsJSON bool) sqlsource.Column {
	native = typeComment.ReplaceAllString(native, "")
	described, _ := t.describeType(native, collation, checkedAsJSON)
	c, name := sqlsource.Plain(described), typeName(native)
	c.Type.Native = connectors.NativeType{Family: family, Name: native, Collation: collation}
	c.Spell, c.Literal = sqlsource.As(connectors.Text), textLiteral
	switch kind := c.Type.Kind; {
	case name == "bit":
		c.Spell, c.Pick, c.Literal = spellBits, "CAST(%s AS UNSIGNED)", numberLiteral
	case kind == connectors.Int, kind == connectors.Decimal, kind == connectors.Bool:
		c.Spell, c.Literal = spellNumber, numberLiteral
	case kind == connectors.Float:
		c.Spell, c.Pick, c.Literal = spellNumber, "%s + 0e0", floatLiteral
		if digits := typeSyntax.FindStringSubmatch(native)[3]; digits != "" && c.Type.Bits == 64 {
			c.Spell = spellFixed(digits)
		}
	case hasDate(c.Type):
		r.describeDate(&c)
	case kind == connectors.JSON:
		if c.Spell, c.Literal = sqlsource.As(connectors.JSON), nil; checkedAsJSON {
			c.Type.Native = connectors.NativeType{Family: family, Name: "json", Base: native}
		}
	case kind == connectors.Bytes:
		if c.Spell, c.Literal = nil, nil; strings.HasSuffix(name, "binary") || strings.HasSuffix(name, "blob") {
			c.Pick, c.Literal = "HEX(%s)", hexLiteral("")
		}
	case name == "enum", name == "set":
		// They sort by number, and would compare with a text by label.
		c.Pick, c.Literal = "CAST(%s AS UNSIGNED)", numberLiteral
		if strings.Contains(native, "?") {
			c.Type.Native.Name = "" // the catalog shows that for a character past the basic plane
		}
	case textLengths[name] > 0:
		c.Type.Length = textLengths[name]
	case kind == connectors.Text && !r.analytic:
		describeText(&c, collation)
	}
	return c
}

func describeText(c *sqlsource.Column, collation string) {
	charset, _, _ := strings.Cut(collation, "_")
	if c.Pick, c.Literal = "HEX(%s)", hexLiteral("_"+charset+" "); charset == "" {
		c.Pick, c.Literal = "HEX(CONVERT(%s USING utf8mb4))", hexLiteral("_utf8mb4 ")
	}
	if !slices.Contains(wholeCharsets, charset) {
		// The server sends a question mark for what it cannot convert.
		c.Garbled = "CHAR_LENGTH(REPLACE(%[1]s, '?', '')) <> CHAR_LENGTH(REPLACE(CONVERT(%[1]s USING utf8mb4), '?', ''))"
	}
}

func (r *reader) describeDate(c *sqlsource.Column) {
	zoned, how := c.Type.Zoned && !r.analytic, &connectors.Reading{Zone: r.zone}
	c.Spell = func(v *connectors.Value) *connectors.RowError {
		if v.Kind = connectors.Text; r.zeroAsNull && strings.HasPrefix(v.Text, "0000-00-00") {
			*v = connectors.Value{Kind: connectors.Null}
		} else if zoned {
			sqlsource.Instant(v, how)
		}
		return nil
	}
	if !zoned {
		return
	}
	// The session of a later run may have another offset.
	c.Pick = "CONCAT(%s, '" + r.zone.String() + "')"
	c.Literal = func(picked string) string {
		const layout = "2006-01-02 15:04:05.999999"
		at, err := time.Parse(layout+"-07:00", picked)
		if err != nil {
			return "'0000-00-00 00:00:00'"
		}
		return textLiteral(at.In(r.zone).Format(layout))
	}
}

func spellBits(v *connectors.Value) *connectors.RowError {
	if v.Kind != connectors.Bytes {
		return nil
	}
	var n uint64
	for i := range len(v.Text) {
		n = n<<8 | uint64(v.Text[i])
	}
	*v = connectors.Value{Kind: connectors.Decimal, Text: strconv.FormatUint(n, 10)}
	return nil
}

// spellNumber drops the zeros that ZEROFILL adds.
func spellNumber(v *connectors.Value) *connectors.RowError {
	if v.Kind == connectors.Bytes {
		for v.Kind = connectors.Decimal; len(v.Text) > 1 && v.Text[0] == '0' && v.Text[1] != '.'; {
			v.Text = v.Text[1:]
		}
	}
	return nil
}

// spellFixed rounds a DOUBLE(M,D) as the server's text does. What it stores, logs and sends in binary is a little off.
func spellFixed(digits string) func(*connectors.Value) *connectors.RowError {
	scale, _ := strconv.Atoi(digits) // the server spelled it
	return func(v *connectors.Value) *connectors.RowError {
		if v.Kind == connectors.Float {
			rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v.Float(), 'f', scale, 64), 64)
			*v = connectors.FloatValue(rounded)
		}
		return spellNumber(v)
	}
}

func numberLiteral(picked string) string {
	if plainNumber.MatchString(picked) {
		return picked
	}
	return textLiteral(picked)
}

func floatLiteral(picked string) string {
	if !strings.Contains(picked, "e") {
		picked += "e0"
	}
	return numberLiteral(picked)
}

// textLiteral means the same in every sql_mode.
func textLiteral(picked string) string {
	if plainLiteral.MatchString(picked) {
		return "'" + picked + "'"
	}
	return "_utf8mb4 X'" + hex.EncodeToString([]byte(picked)) + "'"
}

func hexLiteral(introducer string) func(string) string {
	return func(picked string) string {
		value, _ := hex.DecodeString(picked) // the server spelled it
		return introducer + "X'" + hex.EncodeToString(value) + "'"
	}
}
