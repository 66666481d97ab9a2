package mysql

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// charsets has a server's collations by the numbers that the log gives.
type charsets struct{ collations map[uint64]collation }

type collation struct {
	name string
	// charset is nil for a number that the server does not list.
	charset *charset
}

// charset turns text into UTF-8. It asks the server for each character once, because no table of ours would
// agree with a scan in every one of them.
type charset struct {
	name string
	// widest is the most bytes that a character has.
	widest int
	log    *binlog
	// characters has an empty text for one that Unicode lacks.
	characters map[string]string
}

func (l *binlog) readCharsets(ctx context.Context, t *traits) (*charsets, error) {
	from := "id AS id, collation_name AS name FROM information_schema.collations"
	if t.maria && t.version >= 1010 {
		from = "id AS id, full_collation_name AS name FROM information_schema.collation_character_set_applicability"
	}
	rows, err := l.query(ctx, "SELECT character_set_name AS charset, maxlen AS widest, "+from+" JOIN information_schema.character_sets USING (character_set_name)")
	all, sets := &charsets{map[uint64]collation{}}, map[string]*charset{}
	for _, row := range rows {
		name := row["charset"]
		if sets[name] == nil {
			widest, _ := strconv.Atoi(row["widest"]) // the server spelled it
			sets[name] = &charset{name: name, widest: widest, log: l, characters: map[string]string{}}
		}
		id, _ := strconv.ParseUint(row["id"], 10, 64)
		all.collations[id] = collation{row["name"], sets[name]}
	}
	return all, err
}

func (c *charset) isBinary() bool { return c.name == "binary" }

// keepsASCII reports whether a byte below 128 that starts a character is that character.
func (c *charset) keepsASCII() bool {
	return c.name != "swe7" && c.name != "ucs2" && !strings.HasPrefix(c.name, "utf")
}

// width is the bytes of the first character.
func (c *charset) width(text string) int {
	lead, width := text[0], 1
	switch name := c.name; {
	case c.widest == 1:
	case name == "utf32", name == "utf16" && lead&0xfc == 0xd8, name == "utf16le" && len(text) > 1 && text[1]&0xfc == 0xd8:
		width = 4
	case !c.keepsASCII():
		width = 2
	case lead <= 0x80, (name == "sjis" || name == "cp932") && 0xa0 <= lead && lead < 0xe0:
	case name == "gb18030" && len(text) > 1 && '0' <= text[1] && text[1] <= '9':
		width = 4
	case c.widest == 3 && lead == 0x8f:
		width = 3
	default:
		width = 2
	}
	return min(width, len(text))
}

// decode puts a question mark for what has no Unicode character, as the server does, and then is not exact.
func (c *charset) decode(ctx context.Context, text string) (decoded string, exact bool, err error) {
	if c == nil || c.isBinary() || strings.HasPrefix(c.name, "utf8") {
		return text, c != nil, nil
	}
	ascii := c.keepsASCII()
	if ascii && !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text, true, nil
	}
	out, unknown, exact := make([]byte, 0, 2*len(text)), map[string]bool{}, true
	for rest := text; rest != ""; {
		if ascii && rest[0] < utf8.RuneSelf {
			out, rest = append(out, rest[0]), rest[1:]
			continue
		}
		code := rest[:c.width(rest)]
		character, known := c.characters[code]
		if !known {
			unknown[code] = true
		} else if character == "" {
			character, exact = "?", false
		}
		out, rest = append(out, character...), rest[len(code):]
	}
	if len(unknown) == 0 {
		return string(out), exact, nil
	}
	var codes []string
	for code := range unknown {
		codes = append(codes, strings.Clone(code))
	}
	for some := range slices.Chunk(codes, 500) {
		if err := c.learn(ctx, some); err != nil {
			return "", false, err
		}
	}
	return c.decode(ctx, text)
}

func (c *charset) learn(ctx context.Context, codes []string) error {
	var asked []string
	for i, code := range codes {
		asked = append(asked, fmt.Sprintf("HEX(CONVERT(CONVERT(X'%x' USING %s) USING utf8mb4)) AS c%d", code, quote.Name(c.name), i))
	}
	rows, err := c.log.query(ctx, "SELECT "+strings.Join(asked, ", "))
	if err != nil {
		return err
	}
	for i, code := range codes {
		character, _ := hex.DecodeString(rows[0][fmt.Sprint("c", i)]) // the server spelled it
		if !utf8.Valid(character) || strings.Contains(string(character), "?") && strings.Trim(code, "\x00") != "?" {
			character = nil
		}
		c.characters[code] = string(character)
	}
	return nil
}
