package mysql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

type tableName struct {
	Database string `json:"database,omitempty"`
	Table    string `json:"table,omitempty"`
}

func (n tableName) source() *connectors.SourceTable {
	return &connectors.SourceTable{Database: n.Database, Table: n.Table}
}

// effect is what a statement does to rows without logging them. Each includes the one before.
type effect uint8

const (
	untouched effect = iota
	// converted is rewritten unless the columns turn out to hold all that they held before.
	converted
	rewritten
	replaced
)

type verb uint8

const (
	passes verb = iota // it changes no table
	creates
	alters
	renames
	truncates
	drops
	dropsDatabase
	writes // it changes rows, and was logged in their place
	saves
	undoes
)

// statement is as much of a logged statement as tells what became of which tables.
type statement struct {
	verb verb
	text string
	// tables are pairs if it renames. An ALTER has the table, then any others whose rows it replaces.
	tables  []tableName
	newName *tableName
	effect  effect
	// cascades says that it declares a foreign key which changes rows, and narrows a key that rows may break.
	cascades, narrows      bool
	orReplace, ifNotExists bool
	savepoint              string
	// temporary says that its session has temporary tables, which hide others of the same names.
	temporary bool
	// freed and taken are the names, in lower case, of the columns that it drops or renames, and adds.
	freed, taken []string
}

// token is a word in capitals or a sign, with its spelling. A quoted name has no word, and a string is a '.
type token struct{ word, name string }

// syntax is what a session's settings change in the reading of its statements.
type syntax struct {
	database                              string
	ansiQuotes, noBackslashes, foldsNames bool
}

var versionComment = regexp.MustCompile(`^/\*M?!\d*`)

func isWordByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// mostTokens is far above what 4,096 columns or 8,192 partitions take. Only an INSERT's values go past it.
const mostTokens = 1 << 18

func (x syntax) tokenize(text string) (tokens []token) {
	for text != "" && len(tokens) < mostTokens {
		switch c := text[0]; {
		case c <= ' ':
			text = text[1:]
		case c == '#', strings.HasPrefix(text, "--") && (len(text) == 2 || text[2] <= ' '):
			_, text, _ = strings.Cut(text, "\n")
		case strings.HasPrefix(text, "/*"):
			// The server has run what such a comment holds. It takes the ! out of one that is for later versions.
			if opening := versionComment.FindString(text); opening != "" {
				text = text[len(opening):]
			} else {
				_, text, _ = strings.Cut(text[2:], "*/")
			}
		case strings.HasPrefix(text, "*/"):
			text = text[2:]
		case c == '`', c == '"' && x.ansiQuotes:
			var name string
			name, text = unquote(text, false)
			tokens = append(tokens, token{name: name})
		case c == '\'', c == '"':
			_, text = unquote(text, !x.noBackslashes)
			tokens = append(tokens, token{word: "'"})
		case isWordByte(c):
			size := 1
			for size < len(text) && isWordByte(text[size]) {
				size++
			}
			word := token{strings.ToUpper(text[:size]), text[:size]}
			if len(tokens) > 0 && tokens[len(tokens)-1].word == "." {
				word.word = "" // even a reserved word is a name there
			}
			tokens, text = append(tokens, word), text[size:]
		default:
			tokens, text = append(tokens, token{word: text[:1]}), text[1:]
		}
	}
	return tokens
}

func unquote(text string, backslashes bool) (inside, rest string) {
	mark := text[:1]
	for i := 1; i < len(text); i++ {
		if text[i] == '\\' && backslashes || strings.HasPrefix(text[i:], mark+mark) {
			i++
		} else if text[i] == text[0] {
			return strings.ReplaceAll(text[1:i], mark+mark, mark), text[i+1:]
		}
	}
	return text[1:], ""
}

// phrase is the tokens that are yet to be read.
type phrase struct {
	syntax
	rest []token
}

func (p *phrase) at(i int, words []string) bool {
	return len(p.rest)-i >= len(words) && slices.EqualFunc(p.rest[i:i+len(words)], words, func(t token, word string) bool { return t.word == word })
}

// take passes the first of the choices that comes next. Each is one or more words.
func (p *phrase) take(choices ...string) bool {
	for _, choice := range choices {
		if words := strings.Fields(choice); p.at(0, words) {
			p.rest = p.rest[len(words):]
			return true
		}
	}
	return false
}

// find gives where the earliest of the choices is, or the end.
func (p *phrase) find(choices ...string) int {
	first := len(p.rest)
	for _, choice := range choices {
		for i, words := 0, strings.Fields(choice); i < first; i++ {
			if p.at(i, words) {
				first = i
			}
		}
	}
	return first
}

func (p *phrase) has(choices ...string) bool { return p.find(choices...) < len(p.rest) }

func (p *phrase) skipTo(choices ...string) bool {
	p.rest = p.rest[p.find(choices...):]
	return p.take(choices...)
}

func (p *phrase) name() (name string) {
	if len(p.rest) > 0 {
		name, p.rest = p.rest[0].name, p.rest[1:]
	}
	if p.foldsNames {
		return strings.ToLower(name)
	}
	return name
}

func (p *phrase) table() tableName {
	p.take(".")
	first := p.name()
	if p.take(".") {
		return tableName{first, p.name()}
	}
	return tableName{p.database, first}
}

// clause takes all before the next comma that is not in brackets.
func (p *phrase) clause() *phrase { return p.upTo(",") }

// upTo takes all before the next such word that is not in brackets.
func (p *phrase) upTo(word string) *phrase {
	end := 0
	for depth := 0; end < len(p.rest) && (depth > 0 || p.rest[end].word != word); end++ {
		switch p.rest[end].word {
		case "(":
			depth++
		case ")":
			depth--
		}
	}
	clause := &phrase{p.syntax, p.rest[:end]}
	p.rest = p.rest[min(end+1, len(p.rest)):]
	return clause
}

// parse reads a statement that a server has accepted.
func (x syntax) parse(text string) *statement {
	s, p := &statement{text: text}, &phrase{x, x.tokenize(text)}
	if p.take("SET STATEMENT") {
		p.skipTo("FOR")
	}
	s.cascades = p.has("ON DELETE CASCADE", "ON UPDATE CASCADE", "ON DELETE SET", "ON UPDATE SET")
	switch {
	case p.take("SAVEPOINT"):
		s.verb, s.savepoint = saves, strings.ToLower(p.name())
	case p.take("ROLLBACK TO SAVEPOINT", "ROLLBACK TO"):
		s.verb, s.savepoint = undoes, strings.ToLower(p.name())
	case p.take("CREATE OR REPLACE DATABASE", "CREATE OR REPLACE SCHEMA", "DROP DATABASE", "DROP SCHEMA"):
		p.take("IF EXISTS")
		s.verb, s.tables = dropsDatabase, []tableName{{Database: p.name()}}
	case p.take("CREATE"):
		s.create(p)
	case p.take("ALTER"):
		p.take("ONLINE")
		if ignores := p.take("IGNORE"); p.take("TABLE", "ONLINE TABLE") {
			if s.alter(p); ignores {
				s.effect = replaced // rows that break a new key are deleted
			}
		}
	case p.take("RENAME TABLE", "RENAME TABLES"):
		p.take("IF EXISTS")
		for s.verb = renames; len(p.rest) > 0; {
			pair := p.clause()
			from := pair.table()
			pair.skipTo("TO")
			s.tables = append(s.tables, from, pair.table())
		}
	case p.take("TRUNCATE TABLE", "TRUNCATE"):
		s.verb, s.tables = truncates, []tableName{p.table()}
	case p.take("DROP TABLE", "DROP TABLES"):
		p.take("IF EXISTS")
		for s.verb = drops; len(p.rest) > 0; {
			s.tables = append(s.tables, p.clause().table())
		}
	case p.take("DROP INDEX") && p.skipTo("ON"):
		s.verb, s.tables = alters, []tableName{p.table()}
	case p.take("INSERT", "REPLACE"):
		for p.take("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO") {
		}
		s.verb, s.tables = writes, []tableName{p.table()}
	case p.take("LOAD") && p.skipTo("INTO TABLE"):
		s.verb, s.tables = writes, []tableName{p.table()}
	case p.take("UPDATE", "DELETE", "WITH", "SELECT", "DO", "CALL"):
		// Any name may be a table's, or that of a function which writes. Those after SET are columns'.
		for s.verb, p = writes, p.upTo("SET"); len(p.rest) > 0; {
			if p.take("LOW_PRIORITY", "QUICK", "IGNORE", "FROM") {
				continue
			} else if name := p.table(); name.Table != "" {
				s.tables = append(s.tables, name)
			}
			p.skipTo(",", "JOIN", "STRAIGHT_JOIN", "FROM", "USING", "UPDATE")
		}
	}
	return s
}

func (s *statement) create(p *phrase) {
	s.orReplace = p.take("OR REPLACE")
	if p.take("UNIQUE INDEX") && p.skipTo("ON") {
		s.verb, s.tables, s.narrows = alters, []tableName{p.table()}, true
	} else if p.take("TABLE") {
		s.ifNotExists = p.take("IF NOT EXISTS")
		s.verb, s.tables = creates, []tableName{p.table()}
		// Where rows are logged, the server leaves the query out.
		if p.has("SELECT", "TABLE", "VALUES ROW", "AS VALUES") {
			s.effect = rewritten
		}
	}
}

func (s *statement) alter(p *phrase) {
	p.take("IF EXISTS")
	s.verb, s.tables = alters, []tableName{p.table()}
	if p.take("WAIT") {
		p.name()
	}
	if p.has("REORGANIZE PARTITION") && p.has("VALUES IN") {
		s.effect = replaced // rows that no new list has are deleted
	}
	for p.take("NOWAIT"); len(p.rest) > 0; {
		c := p.clause()
		s.narrows = s.narrows || c.has("UNIQUE", "PRIMARY KEY") && !c.at(0, []string{"DROP"})
		effect := s.change(c)
		s.effect = max(s.effect, effect)
	}
}

// change reads one clause of an ALTER TABLE.
func (s *statement) change(c *phrase) effect {
	switch {
	case c.take("RENAME INDEX", "RENAME KEY"):
	case c.take("RENAME COLUMN IF EXISTS", "RENAME COLUMN"):
		s.renameColumn(c)
	case c.take("RENAME TO", "RENAME AS", "RENAME =", "RENAME"):
		s.newName = new(c.table())
	case c.take("EXCHANGE PARTITION", "CONVERT PARTITION"):
		c.skipTo("TABLE")
		fallthrough
	case c.take("CONVERT TABLE"):
		s.tables = append(s.tables, c.table())
		return replaced
	case c.take("DROP PARTITION", "TRUNCATE PARTITION", "IMPORT"), c.has("ENGINE = BLACKHOLE", "ENGINE BLACKHOLE"):
		return replaced
	case c.take("CHANGE COLUMN", "CHANGE"):
		c.take("IF EXISTS")
		s.renameColumn(c)
		fallthrough
	case c.take("MODIFY"):
		if c.has("AS (", "AUTO_INCREMENT", "SERIAL") {
			return rewritten
		}
		return converted
	case c.take("CONVERT TO", "ADD PRIMARY KEY"), c.at(0, []string{"ADD", "CONSTRAINT"}) && c.has("PRIMARY KEY"): // a key's nulls become zeros
		return converted
	case c.take("ADD INDEX", "ADD KEY", "ADD UNIQUE", "ADD FULLTEXT", "ADD SPATIAL", "ADD FOREIGN", "ADD CHECK", "ADD CONSTRAINT", "ADD PARTITION"):
	case c.take("DROP INDEX", "DROP KEY", "DROP PRIMARY", "DROP FOREIGN", "DROP CHECK", "DROP CONSTRAINT"):
	case c.take("DROP COLUMN", "DROP"):
		c.take("IF EXISTS")
		s.freed = append(s.freed, strings.ToLower(c.name()))
	case c.take("ADD COLUMN", "ADD"):
		c.take("IF NOT EXISTS")
		if c.take("(") {
			for list := *c; len(list.rest) > 0; {
				s.taken = append(s.taken, strings.ToLower(list.clause().name()))
			}
		} else {
			s.taken = append(s.taken, strings.ToLower(c.name()))
		}
		// A TIMESTAMP may be NOT NULL without saying so.
		if c.has("NOT NULL", "AS (", "AS ROW", "AUTO_INCREMENT", "SERIAL", "KEY") || c.has("TIMESTAMP") && !c.has("NULL") {
			return rewritten
		}
		for c.skipTo("DEFAULT") {
			if !c.take("NULL") {
				return rewritten
			}
		}
	}
	return untouched
}

func (s *statement) renameColumn(c *phrase) {
	from := strings.ToLower(c.name())
	c.take("TO")
	if to := strings.ToLower(c.name()); to != from {
		s.effect = max(s.effect, rewritten) // the new name has values that no event gave
		s.freed = append(s.freed, from)
	}
}
