package mysql

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"

	"github.com/sinkhub/sinkhub/connectors"
)

// giveRows gives the rows of one event.
func (f *follower) giveRows(s *step) (err error) {
	m := s.table
	fresh := m.layout == nil
	if fresh {
		if m.layout, err = f.lay(m); err != nil {
			return err
		}
		f.mapsOf[m.tableName] = append(f.mapsOf[m.tableName], m)
	}
	if entry := f.stale[m.tableName]; m.skipped || m.shape == nil && entry != nil && entry.altered {
		f.owe(m.tableName, replaced)
	}
	if m.shape == nil {
		return nil
	}
	if fresh || m.shape != f.known[m.tableName].SourceTable {
		if err := f.giveShape(m.shape, m.memo, s.run, f.images); err != nil {
			return err
		}
		m.shape = f.known[m.tableName].SourceTable
	}
	clear(s.rows.body()[:6])
	parsed, err := m.parser.Parse(s.rows)
	if err != nil {
		return connectors.TargetFault(fmt.Errorf("the rows of %s in the transaction %s cannot be read: %w", m.shape.Name(), f.given.Transaction, err))
	}
	e := parsed.Event.(*replication.RowsEvent)
	f.rowsEvent = s.rows
	for i, kind := 0, e.Type(); i < len(e.Rows); i++ {
		row := connectors.LogEvent{Table: m.shape}
		if kind != replication.EnumRowsEventTypeInsert {
			if row.Before, err = f.image(m.layout, m.before, e, i, &row); err != nil {
				return err
			} else if kind != replication.EnumRowsEventTypeDelete {
				i++
			}
		}
		if kind != replication.EnumRowsEventTypeDelete {
			if row.After, err = f.image(m.layout, m.after, e, i, &row); err != nil {
				return err
			}
		}
		switch {
		case row.Before != nil && row.After != nil:
			row.Kind = connectors.RowUpdated
		case row.Before != nil:
			row.Kind = connectors.RowDeleted
		case row.After != nil:
			row.Kind = connectors.RowInserted
		default:
			continue // history
		}
		if len(e.SkippedColumns[i]) > 0 || s.rows.kind() == replication.PARTIAL_UPDATE_ROWS_EVENT {
			if !f.complete(m, &row, e.SkippedColumns[i]) {
				continue
			}
		}
		if err := f.give(row, s.run, f.images+int64(i)+1); err != nil {
			return err
		}
	}
	f.images += int64(len(e.Rows))
	return nil
}

// complete deals with a row that a session has logged in part, and reports whether any of it can be given.
func (f *follower) complete(m *tableMap, row *connectors.LogEvent, skipped []int) bool {
	absent, moved, nameless := false, false, false
	for i := range m.columns {
		c, isKey := &m.columns[i], slices.Contains(m.shape.Key, m.columns[i].Name)
		if row.Kind == connectors.RowUpdated && slices.Contains(skipped, c.at) {
			row.After[i] = row.Before[i]
		}
		if row.After != nil && row.After[i].Kind == connectors.Absent {
			absent, nameless = true, nameless || isKey
			// An update leaves the rest alone, but an insert's defaults and a changed part of a document are not known.
			moved = moved || row.Before == nil || !slices.Contains(skipped, c.at)
		}
		if isKey && row.Before != nil {
			nameless = nameless || row.Before[i].Kind == connectors.Absent
			moved = moved || row.After != nil && row.After[i] != row.Before[i]
		}
	}
	if nameless || m.rowEnd >= 0 {
		f.owe(m.tableName, replaced)
	} else if absent && (moved || f.Env.WholeRows) {
		f.owe(m.tableName, rewritten)
	}
	return !nameless
}

// image fills cells from a logged row. It gives none for a row of a system-versioned table's history.
func (f *follower) image(l *layout, cells []connectors.Value, e *replication.RowsEvent, at int, row *connectors.LogEvent) ([]connectors.Value, error) {
	logged, skipped := e.Rows[at], e.SkippedColumns[at]
	if l.rowEnd >= 0 {
		end, _ := logged[l.rowEnd].(string)
		if until, err := time.ParseInLocation(time.DateTime, end, f.db.zone); err == nil && until.Unix() != math.MaxInt32 && until.Unix() != math.MaxUint32 {
			return nil, nil
		}
	}
	for i := range l.columns {
		c, cell := &l.columns[i], &cells[i]
		if logged[c.at] == nil {
			if *cell = (connectors.Value{Kind: connectors.Null}); slices.Contains(skipped, c.at) {
				cell.Kind = connectors.Absent
			}
			continue
		}
		exact, err := f.cell(c, logged[c.at], cell)
		if err != nil {
			return nil, err
		} else if !exact {
			row.Unreadable = connectors.Refuse(connectors.BadCharacter, "the text has bytes that its character set gives no Unicode character for").In(c.Name)
		}
		if c.Spell != nil && cell.Kind != connectors.Absent {
			if refusal := c.Spell(cell); refusal != nil {
				row.Unreadable = refusal.In(c.Name)
			}
		}
	}
	return cells, nil
}

// cell makes of the library's value what the driver gives a scan.
func (f *follower) cell(c *loggedColumn, logged any, cell *connectors.Value) (exact bool, err error) {
	var text string
	switch v := logged.(type) {
	case int8:
		return c.number(int64(v), cell), nil
	case int16:
		return c.number(int64(v), cell), nil
	case int32:
		return c.number(int64(v), cell), nil
	case int64:
		return c.number(v, cell), nil
	case int:
		return c.number(int64(v), cell), nil
	case float32:
		*cell = connectors.Value{Kind: connectors.Decimal, Text: strconv.FormatFloat(float64(v), 'g', -1, 32)}
		return true, nil
	case float64:
		*cell = connectors.FloatValue(v)
		return true, nil
	case string:
		text = v
	case []byte:
		text = connectors.View(v)
	default: // a change to part of a JSON document
		*cell = connectors.Value{}
		return true, nil
	}
	exact = true
	switch c.kind {
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		text, exact, err = c.charset.decode(f.ctx, text)
	case "binary", "uuid", "inet4", "inet6":
		text = unpack(c.kind, text+strings.Repeat("\x00", c.size-len(text)))
	case "json":
		text = spellJSON(text, f.rowsEvent)
	case "timestamp":
		if f.db.serverClocks() {
			text, err = f.serverClock(text)
		}
	}
	*cell = connectors.Value{Kind: connectors.Bytes, Text: text}
	return exact, err
}

// number reads an integer that the library has taken for a signed one.
func (c *loggedColumn) number(n int64, cell *connectors.Value) (exact bool) {
	switch {
	case c.labels == nil:
		if c.Type.Unsigned && c.Type.Bits < 64 {
			n &= 1<<c.Type.Bits - 1
		}
		if *cell = connectors.IntValue(n); n < 0 && c.Type.Unsigned {
			*cell = connectors.Value{Kind: connectors.Decimal, Text: strconv.FormatUint(uint64(n), 10)}
		}
	case n == 0:
		*cell = connectors.TextValue("")
	case c.kind == "enum":
		*cell = connectors.TextValue(c.labels[n-1].Text)
		return c.labels[n-1].Kind != connectors.Absent
	default:
		var text []byte
		exact = true
		for i, label := range c.labels {
			if n>>i&1 == 0 {
				continue
			} else if len(text) > 0 {
				text = append(text, ',')
			}
			text, exact = append(text, label.Text...), exact && label.Kind != connectors.Absent
		}
		*cell = connectors.TextValue(string(text))
		return exact
	}
	return true
}

// unpack spells one of MariaDB's own types as that server does.
func unpack(kind, packed string) string {
	switch kind {
	case "uuid":
		return uuid.UUID([]byte(packed)).String()
	case "inet4":
		return netip.AddrFrom4([4]byte([]byte(packed))).String()
	case "binary":
		return packed
	}
	// Unlike RFC 5952, it also shortens a lone zero, and has a dotted end for any address that starts with 96 zeros.
	var groups []string
	gap, longest := 0, 0
	for i, run := 0, 0; i < 8; i++ {
		groups = append(groups, strconv.FormatUint(uint64(packed[2*i])<<8|uint64(packed[2*i+1]), 16))
		if run++; groups[i] != "0" {
			run = 0
		} else if run > longest {
			gap, longest = i+1-run, run
		}
	}
	if longest == 0 {
		return strings.Join(groups, ":")
	} else if gap == 0 && (longest == 6 || longest == 5 && groups[5] == "ffff") {
		groups = append(groups[:6], unpack("inet4", packed[12:]))
	}
	return strings.Join(groups[:gap], ":") + "::" + strings.Join(groups[gap+longest:], ":")
}

// needlessEscapes are those that the library has and MySQL does not.
var needlessEscapes = map[string]string{`\u003c`: "<", `\u003e`: ">", `\u0026`: "&", `\u2028`: "\u2028", `\u2029`: "\u2029"}

// spellJSON turns the library's spelling of a document into MySQL's, which reads an empty one as null.
func spellJSON(compact string, logged event) string {
	if compact == "" {
		return "null"
	}
	text, quoted := make([]byte, 0, len(compact)+len(compact)/4), false
	for i := 0; i < len(compact); i++ {
		switch text = append(text, compact[i]); compact[i] {
		case '\\':
			if plain, needless := needlessEscapes[compact[i:min(i+6, len(compact))]]; needless {
				text, i = append(text[:len(text)-1], plain...), i+5
			} else {
				text, i = append(text, compact[i+1]), i+1
			}
		case '"':
			// A binary value is broken into lines. A string that only looks like one is in the event as it is.
			if quoted = !quoted; quoted && strings.HasPrefix(compact[i+1:], "base64:type") {
				if parts := opaqueValue.FindStringSubmatch(compact[i+1:]); parts != nil && !strings.Contains(connectors.View(logged), parts[1]+parts[2]) {
					text = append(append(text, parts[1]...), bytes.Join(slices.Collect(slices.Chunk([]byte(parts[2]), 76)), []byte(`\n`))...)
					i += len(parts[1]) + len(parts[2])
				}
			}
		case ',', ':':
			if !quoted {
				text = append(text, ' ')
			}
		}
	}
	return connectors.View(text)
}

var opaqueValue = regexp.MustCompile(`^(base64:type\d+:)([\w+/=]+)"`)

// serverClock shows a TIMESTAMP in the server's own zone, whose rules only the server knows.
func (f *follower) serverClock(text string) (string, error) {
	const quarter = 15 * 60 // zones change their offsets only at these
	at, err := time.ParseInLocation(time.DateTime, text[:len(time.DateTime)], f.db.zone)
	if err != nil {
		return text, nil //nolint:nilerr // a zero date is the same everywhere
	}
	offset, known := f.serverOffsets[at.Unix()/quarter]
	if !known {
		shown, err := f.value(f.ctx, "TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME(?))", at.Unix())
		if err != nil {
			return "", err
		} else if len(f.serverOffsets) > 100_000 {
			clear(f.serverOffsets)
		}
		clock, _ := strconv.ParseInt(shown, 10, 64) // the server spelled it
		offset = clock - at.Unix()
		f.serverOffsets[at.Unix()/quarter] = offset
	}
	return time.Unix(at.Unix()+offset, 0).UTC().Format(time.DateTime) + text[len(time.DateTime):], nil
}
