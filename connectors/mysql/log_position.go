package mysql

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"

	"github.com/sinkhub/sinkhub/connectors"
)

const (
	positionVersion = "1"
	mariaPrefix     = "mariadb-"
	noGTIDs         = "-"
	// firstOffset is past a file's magic number.
	firstOffset = 4
)

// place is an offset in one server's files.
type place struct {
	file   string
	offset int64
}

// before knows that a file's number may outgrow its six digits.
func (p place) before(other place) bool {
	return cmp.Or(len(p.file)-len(other.file), strings.Compare(p.file, other.file), cmp.Compare(p.offset, other.offset)) < 0
}

// position is a place between transactions. It is spelled as: version server file born offset gtids notes.
type position struct {
	server string
	place
	// born is when the file was begun, which tells it from one of the same name after a reset.
	born uint32
	// gtids is nil on a server that has none.
	gtids *gtids
	notes string
}

// notes are what a follower has yet to tell of the log before a position.
type notes struct {
	// Unsettled says that some table's shape has yet to come from the catalog.
	Unsettled bool   `json:"unsettled,omitempty"`
	Owed      []debt `json:"owed,omitempty"`
}

// debt is what became of a table's rows with no event.
type debt struct {
	tableName
	Effect effect   `json:"effect"`
	Freed  []string `json:"freed,omitempty"`
	// Shadow says that the table is being built to replace another.
	Shadow bool `json:"shadow,omitempty"`
}

func (n notes) String() string {
	if !n.Unsettled && len(n.Owed) == 0 {
		return ""
	}
	text, _ := json.Marshal(n) // it has only texts and numbers
	return string(text)
}

func (p *position) spell() connectors.Position {
	text := append(append(make([]byte, 0, 256), positionVersion+" "...), p.server...)
	text = append(append(text, ' '), url.PathEscape(p.file)...)
	text = strconv.AppendUint(append(text, ' '), uint64(p.born), 10)
	text = append(strconv.AppendInt(append(text, ' '), p.offset, 10), ' ')
	if p.gtids == nil {
		text = append(text, noGTIDs...)
	} else {
		text = p.gtids.appendTo(text)
	}
	return connectors.Position(append(append(text, ' '), p.notes...))
}

func parsePosition(text connectors.Position) (p position, noted notes, err error) {
	unknown := func() error {
		return connectors.TargetFault(fmt.Errorf("the stored position %s is not one that this version reads", connectors.Quote(string(text))))
	}
	parts := strings.SplitN(string(text), " ", 7)
	if len(parts) < 7 || parts[0] != positionVersion {
		return p, noted, unknown()
	}
	file, badFile := url.PathUnescape(parts[2])
	born, badTime := strconv.ParseUint(parts[3], 10, 32)
	offset, badOffset := strconv.ParseInt(parts[4], 10, 64)
	p = position{server: parts[1], place: place{file, offset}, born: uint32(born), notes: parts[6]}
	if parts[5] != noGTIDs {
		p.gtids, err = parseGTIDs(strings.HasPrefix(p.server, mariaPrefix), parts[5])
	}
	// Without a file's name the server would start at the oldest that it has.
	if errors.Join(err, badFile, badTime, badOffset, json.Unmarshal([]byte(cmp.Or(p.notes, "{}")), &noted)) != nil || file == "" {
		return p, noted, unknown()
	}
	return p, noted, nil
}

func (p *position) reaches(end *position) bool {
	if p.server == end.server {
		return !p.before(end.place)
	}
	return p.gtids != nil && end.gtids != nil && p.gtids.covers(end.gtids)
}

// gtid names a transaction of either family. Its number is 0 if it is anonymous.
type gtid struct {
	source         uuid.UUID
	tag            gomysql.Tag
	domain, server uint32
	number         uint64
}

func (g *gtid) appendTo(text []byte) []byte {
	if g.source == uuid.Nil {
		text = strconv.AppendUint(text, uint64(g.domain), 10)
		text = append(strconv.AppendUint(append(text, '-'), uint64(g.server), 10), '-')
	} else if text = append(append(text, g.source.String()...), ':'); g.tag != (gomysql.Tag{}) {
		text = append(append(text, g.tag.String()...), ':')
	}
	return strconv.AppendUint(text, g.number, 10)
}

// gtids are the transactions before a position.
type gtids struct {
	// domains has the last transaction of each of MariaDB's.
	domains []gtid
	// set is MySQL's, but for the run of numbers from first to last, which grows at no cost. opening spells all but last.
	set         *gomysql.MysqlGTIDSet
	first, last gtid
	opening     []byte
}

func parseGTIDs(maria bool, text string) (*gtids, error) {
	g := &gtids{}
	if !maria {
		set, err := gomysql.ParseMysqlGTIDSet(text)
		g.set, _ = set.(*gomysql.MysqlGTIDSet)
		return g, err
	}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		id, err := gomysql.ParseMariadbGTID(part)
		if err != nil {
			return nil, err
		}
		g.add(gtid{domain: id.DomainID, server: id.ServerID, number: id.SequenceNumber})
	}
	return g, nil
}

func (g *gtids) domain(id uint32) int {
	return slices.IndexFunc(g.domains, func(last gtid) bool { return last.domain == id })
}

func (g *gtids) add(id gtid) {
	if g.set == nil {
		if at := g.domain(id.domain); at >= 0 {
			g.domains[at] = id
		} else {
			g.domains = append(g.domains, id)
		}
		return
	}
	if g.last.number == 0 || id.number != g.last.number+1 || id.source != g.last.source || id.tag != g.last.tag {
		g.set, g.first = g.whole(), id
		if g.opening = []byte(g.set.String()); len(g.opening) > 0 {
			g.opening = append(g.opening, ',')
		}
		g.opening = append(id.appendTo(g.opening), '-')
	}
	g.last = id
}

// whole is MySQL's set with the run in it.
func (g *gtids) whole() *gomysql.MysqlGTIDSet {
	if g.last.number == 0 {
		return g.set
	}
	set, _ := gomysql.ParseMysqlGTIDSet(string(g.appendTo(nil))) // it is of our spelling
	return set.(*gomysql.MysqlGTIDSet)
}

func (g *gtids) appendTo(text []byte) []byte {
	if g.last.number > 0 {
		return strconv.AppendUint(append(text, g.opening...), g.last.number, 10)
	} else if g.set != nil {
		return append(text, g.set.String()...)
	}
	for i := range g.domains {
		if i > 0 {
			text = append(text, ',')
		}
		text = g.domains[i].appendTo(text)
	}
	return text
}

func (g *gtids) covers(other *gtids) bool {
	if g.set != nil || other.set != nil {
		return g.set != nil && other.set != nil && g.whole().Contain(other.whole())
	}
	return !slices.ContainsFunc(other.domains, func(id gtid) bool {
		at := g.domain(id.domain)
		return at < 0 || g.domains[at].number < id.number
	})
}

// knows reports whether the two may have some history in common. MariaDB then tests that itself.
func (g *gtids) knows(other *gtids) bool {
	if g.set != nil && other.set != nil {
		for source := range *other.whole() {
			if len((*g.whole())[source]) > 0 {
				return true
			}
		}
	}
	return slices.ContainsFunc(other.domains, func(id gtid) bool { return g.domain(id.domain) >= 0 })
}
