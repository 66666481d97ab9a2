package mysql

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sinkhub/sinkhub/connectors"
)

// heldBytes is the most that is kept of a transaction until its end shows which parts count. A larger
// one is read a second time.
const heldBytes = 4 << 20

// step is an event that changes something.
type step struct {
	// ordinal counts the transaction's steps from 0, whichever tables are selected.
	ordinal int64
	// run counts likewise, but is the same for steps in a row that have one table's rows. So it does not depend
	// on how a server cuts rows into events.
	run int64
	// A step has either rows of a table or a statement.
	table     *tableMap
	rows      event
	statement *statement
}

// transaction is a group of events that the server logged together.
type transaction struct {
	id     gtid
	start  place
	millis int64
	// open is set from its first event to its last, and enclosed if it is more than one statement.
	open, enclosed bool

	count int64
	// runs counts those of the steps so far, and last is the table of the last step if that had rows.
	runs int64
	last tableName
	// steps are those of selected tables, whose events are in held. There are none if it has overflowed.
	steps      []step
	held       []byte
	overflowed bool
	// undone are the ranges of ordinals that were rolled back, and savepoints where each would start.
	undone     [][2]int64
	savepoints map[string]int64
	// marked says that the other connector of a two-way pair wrote it.
	marked bool

	// xid is an XA transaction's. It either prepares that, or decides one that was prepared before.
	xid               string
	prepares, decides bool
	rollsBack         bool
}

func (t *transaction) name() string {
	if t.id.number == 0 {
		return t.start.file + ":" + strconv.FormatInt(t.start.offset, 10)
	}
	return string(t.id.appendTo(make([]byte, 0, 64)))
}

func (t *transaction) counts(s *step) bool {
	return s.table == nil && s.statement.verb != writes ||
		!t.marked && !slices.ContainsFunc(t.undone, func(span [2]int64) bool { return span[0] <= s.ordinal && s.ordinal < span[1] })
}

// number gives the next step its place.
func (t *transaction) number(s step) step {
	var table tableName
	if s.table != nil {
		table = s.table.tableName
	}
	if s.table == nil || table != t.last {
		t.runs++
	}
	s.ordinal, s.run = t.count, t.runs-1
	t.count, t.last = t.count+1, table
	return s
}

func (t *transaction) hold(s step) error {
	size := len(s.rows)
	if s.statement != nil {
		size = len(s.statement.text)
	}
	if t.overflowed = t.overflowed || len(t.held)+size > heldBytes || len(t.steps) > heldBytes/64; t.overflowed {
		t.steps = nil
		return nil
	}
	t.held = append(t.held, s.rows...)
	s.rows = t.held[len(t.held)-len(s.rows):]
	t.steps = append(t.steps, s)
	return nil
}

// grouper reads a stream's events into transactions.
type grouper struct {
	*stream
	*follower
	transaction
	// mapped has the tables of the statement at hand.
	mapped []mappedTable
}

type mappedTable struct {
	id uint64
	*tableMap
}

func tableID(e event) uint64 { return little.Uint64(e.body()) & (1<<48 - 1) }

// read takes one event, passes on any step in it, and reports whether it ended a transaction.
func (g *grouper) read(pass func(step) error) (ended bool, err error) {
	was := g.transaction.open
	e, err := g.next()
	if err != nil {
		return false, err
	}
	t, before := &g.transaction, place{g.file, g.offset - g.size}
	switch e.kind() {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		if was {
			return false, fmt.Errorf("the binlog's transaction at %s:%d has no end", t.start.file, t.start.offset)
		}
		return false, g.begin(e, before)
	case replication.TABLE_MAP_EVENT:
		g.mapped = append(g.mapped, mappedTable{tableID(e), g.tableMap(e, g.format)})
	case replication.WRITE_ROWS_EVENTv1, replication.UPDATE_ROWS_EVENTv1, replication.DELETE_ROWS_EVENTv1,
		replication.WRITE_ROWS_EVENTv2, replication.UPDATE_ROWS_EVENTv2, replication.DELETE_ROWS_EVENTv2, replication.PARTIAL_UPDATE_ROWS_EVENT,
		replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1, replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1, replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1:
		err = g.rows(e, pass)
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		err = g.statement(e, pass)
	case replication.XID_EVENT:
		t.open = false
	case replication.XA_PREPARE_LOG_EVENT:
		onePhase := e.body()[0] != 0
		t.open, t.prepares = false, !onePhase
	case replication.INCIDENT_EVENT:
		return false, lost("the server has noted at %s:%d that changes are missing from its binlog", before.file, before.offset)
	case replication.FORMAT_DESCRIPTION_EVENT:
		t.open, was = false, false // a crash cut the last file short, and the server rolled that transaction back
	}
	if ended = was && !t.open; ended && g.maria {
		t.millis = 1000 * int64(max(e.seconds(), uint32(t.millis/1000)))
	}
	return ended, err
}

func (g *grouper) begin(e event, at place) error {
	t := &g.transaction
	*t = transaction{start: at, open: true, steps: t.steps[:0], held: t.held[:0], millis: 1000 * int64(e.seconds())}
	if e.kind() == replication.MARIADB_GTID_EVENT {
		var first replication.MariadbGTIDEvent
		err := first.Decode(e.body())
		t.id, t.enclosed = gtid{domain: first.GTID.DomainID, server: e.serverID(), number: first.GTID.SequenceNumber}, !first.IsStandalone()
		return err
	}
	var first replication.GtidTaggedLogEvent
	var err error
	if e.kind() == replication.GTID_TAGGED_LOG_EVENT {
		err = first.Decode(e.body())
	} else {
		err = first.GTIDEvent.Decode(e.body())
	}
	t.id = gtid{tag: first.Tag, number: uint64(first.GNO)}
	if copy(t.id.source[:], first.SID); first.OriginalCommitTimestamp > 0 {
		t.millis = int64(first.OriginalCommitTimestamp / 1000)
	}
	return err
}

func (g *grouper) rows(e event, pass func(step) error) error {
	at := slices.IndexFunc(g.mapped, func(m mappedTable) bool { return m.id == tableID(e) })
	var table *tableMap
	if at >= 0 {
		table = g.mapped[at].tableMap
	}
	// The library would forget the table at a statement's end, and have to parse it again.
	if flags := &e.body()[6]; *flags&replication.RowsEventStmtEndFlag != 0 {
		g.mapped, *flags = g.mapped[:0], *flags&^replication.RowsEventStmtEndFlag
	}
	t := &g.transaction
	if table == nil || !t.open {
		return errors.New("the binlog has rows with no table or no transaction")
	}
	t.marked = t.marked || t.count == 0 && g.Env.TwoWay && table.Table == connectors.WriterMark
	if s := t.number(step{table: table, rows: e}); table.selected && !t.marked {
		return pass(s)
	}
	return nil
}

func (g *grouper) statement(e event, pass func(step) error) error {
	t := &g.transaction
	var query replication.QueryEvent
	switch body := e.body(); e.kind() {
	case replication.MARIADB_QUERY_COMPRESSED_EVENT:
		parsed, err := g.parser.Parse(e)
		if err != nil {
			return err
		}
		query = *parsed.Event.(*replication.QueryEvent)
	case replication.EXECUTE_LOAD_QUERY_EVENT:
		const common, own = 13, 13 // bytes of its header
		body = slices.Concat(body[:common], body[common+own:])
		fallthrough
	default:
		if err := query.Decode(body); err != nil {
			return err
		}
	}
	switch text := query.Query; {
	case string(text) == "BEGIN", bytes.HasPrefix(text, []byte("XA START ")):
		t.enclosed = true
	case string(text) == "COMMIT":
		t.open = false
	case string(text) == "ROLLBACK":
		t.open, t.undone = false, append(t.undone, [2]int64{0, t.count})
	case bytes.HasPrefix(text, []byte("XA ")):
		verb, xid, _ := strings.Cut(string(text[len("XA "):]), " ")
		if t.xid = strings.ToLower(xid); verb != "END" {
			t.open, t.decides, t.rollsBack = false, true, verb == "ROLLBACK"
		}
	default:
		s, err := g.readStatement(&query)
		if err != nil {
			return err
		}
		s.temporary = little.Uint16(e[17:])&replication.LOG_EVENT_THREAD_SPECIFIC_F != 0
		switch t.open = t.open && t.enclosed; s.verb {
		case passes:
		case saves:
			if t.savepoints == nil {
				t.savepoints = map[string]int64{}
			}
			t.savepoints[s.savepoint] = t.count
		case undoes:
			// A savepoint that was set before the first change is not logged.
			t.undone = append(t.undone, [2]int64{t.savepoints[s.savepoint], t.count})
		default:
			return pass(t.number(step{statement: s}))
		}
	}
	return nil
}
