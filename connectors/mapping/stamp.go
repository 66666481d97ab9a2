package mapping

import (
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format"
)

// stamp is a column that the hub fills itself.
type stamp struct {
	column int
	get    stampValue
}

type stampValue func(m *Mapper, in *format.Row, row *connectors.Row) connectors.Value

var stampValues = map[string]stampValue{
	connectors.IncarnationColumn: func(_ *Mapper, _ *format.Row, r *connectors.Row) connectors.Value {
		return connectors.TextValue(r.Record.Stream.Incarnation)
	},
	connectors.PartitionColumn: func(_ *Mapper, _ *format.Row, r *connectors.Row) connectors.Value {
		return connectors.IntValue(int64(r.Record.Partition))
	},
	connectors.OffsetColumn: func(_ *Mapper, _ *format.Row, r *connectors.Row) connectors.Value {
		return connectors.IntValue(r.Record.Offset)
	},
	connectors.RowColumn: func(_ *Mapper, _ *format.Row, r *connectors.Row) connectors.Value {
		return connectors.IntValue(int64(r.Index))
	},
	connectors.TableColumn: func(_ *Mapper, in *format.Row, _ *connectors.Row) connectors.Value {
		return connectors.TextValue(in.Change.Source.Name())
	},
	connectors.OpColumn:       opOf,
	connectors.SequenceColumn: sequenceOf,
}

// stampsColumn leaves _op and _sequence to the records where they are a plain stream's own fields.
func (m *Mapper) stampsColumn(table *connectors.Table, column *connectors.Column) bool {
	name := strings.ToLower(column.Name)
	if name == connectors.TableColumn {
		return m.Mixes
	}
	return m.changes || table.Logs || name != connectors.OpColumn && name != connectors.SequenceColumn
}

func opOf(_ *Mapper, in *format.Row, _ *connectors.Row) connectors.Value {
	switch {
	case in.Op == connectors.Delete:
		return connectors.TextValue(string(format.Delete))
	case in.Change != nil:
		return connectors.TextValue(string(in.Change.Action))
	}
	return connectors.TextValue("upsert")
}

// sequenceOf is 1, the source's position, the record's version and the row's index; or, where the
// source's positions cannot be used, 2 and the last two. Each part has a fixed number of digits, so
// every collation sorts them alike.
func sequenceOf(m *Mapper, in *format.Row, row *connectors.Row) connectors.Value {
	text := append(make([]byte, 0, 1+format.PositionDigits+26), '2')
	if c := in.Change; c != nil && c.Position.Number != "" && m.Position != nil {
		if number := m.Position(row.Record, c.Position); number != "" {
			text = appendPadded(append(text[:0], '1'), number, format.PositionDigits)
		}
	}
	text = appendPadded(text, strconv.FormatInt(row.Record.Version, 10), 19)
	text = appendPadded(text, strconv.Itoa(int(max(row.Index, -1-row.Index))), 7)
	// The delete of a former key comes first, for a target that takes both keys as one.
	if text = append(text, '1'); row.Index < 0 {
		text[len(text)-1] = '0'
	}
	return connectors.TextValue(connectors.View(text))
}

func appendPadded(text []byte, digits string, width int) []byte {
	for range width - len(digits) {
		text = append(text, '0')
	}
	return append(text, digits...)
}
