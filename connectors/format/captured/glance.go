package captured

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/sinkhub/sinkhub/connectors/format"
)

var atMember, timeMember, tableMember = []byte(`,"at":`), []byte(`,"time":`), []byte(`,"table":"`)

// Glance gives a change's table, and its commit time or 0, without reading its rows. The table is nil for a
// record that is void or changes nothing, and may share the record's storage.
func Glance(value []byte, offset int64) (table []byte, millis int64) {
	rest, ours := bytes.CutPrefix(value, []byte(opening))
	op, rest, _ := bytes.Cut(rest, []byte{'"'})
	if action := format.Action(op); !ours || action == Begin || action == Note || action == Copy {
		return nil, 0
	}
	// A quote within a text is escaped, so these are found only as members, and the rows come after them.
	head, name, named := bytes.Cut(rest, tableMember)
	if !named || numberAfter(head, atMember) != offset {
		return nil, 0
	}
	if table, _, _ = bytes.Cut(name, []byte{'"'}); bytes.IndexByte(table, '\\') >= 0 {
		var text string
		if json.NewDecoder(bytes.NewReader(rest[len(rest)-len(name)-1:])).Decode(&text) != nil {
			return nil, 0
		}
		table = []byte(text)
	}
	return table, numberAfter(head, timeMember)
}

// IsRow reports whether a record is an insert, an update or a delete, without reading it.
func IsRow(value []byte) bool {
	rest, ours := bytes.CutPrefix(value, []byte(opening))
	op, _, _ := bytes.Cut(rest, []byte{'"'})
	return ours && format.Action(op).IsRow()
}

func numberAfter(text, member []byte) int64 {
	_, digits, _ := bytes.Cut(text, member)
	digits, _, _ = bytes.Cut(digits, []byte{','})
	number, _ := strconv.ParseInt(string(digits), 10, 64) // 0 stands for none
	return number
}
