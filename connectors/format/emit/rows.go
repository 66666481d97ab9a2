package emit

import (
	"context"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

// Rows writes each change as its row, with fields that say what happened to it and where.
type Rows struct{}

var (
	operations = map[connectors.EventKind]string{
		connectors.RowInserted: "insert", connectors.RowUpdated: "update", connectors.RowDeleted: "delete",
		connectors.TableTruncated: "truncate", connectors.TableDropped: "drop", connectors.TableRenamed: "rename",
	}
	ownFields = []string{"_database", "_schema", "_table", connectors.OpColumn, connectors.SequenceColumn}
)

// Encode implements Encoder.
func (Rows) Encode(_ context.Context, to []Message, e *Event) ([]Message, error) {
	if e.Kind == connectors.TableShaped { // which the rows show
		return to, nil
	}
	source, value := e.Table.Source, append(make([]byte, 0, 256), '{')
	for i, v := range e.Image() {
		column := &e.Table.Columns[i]
		if column.Member[1] == '_' && slices.Contains(ownFields, column.Name) {
			return to, connectors.Refuse(connectors.Conflict, "the hub fills a field of this name itself; rename the column, or choose a format").In(column.Name)
		} else if v.Kind != connectors.Absent {
			value = v.AppendJSON(append(Comma(value), column.Member...))
		}
	}
	for i, text := range [...]string{source.Database, source.Schema, source.Table, operations[e.Kind], string(e.Row.AppendVersion(nil))} {
		if text != "" {
			value = connectors.AppendJSONString(append(connectors.AppendJSONString(Comma(value), ownFields[i]), ':'), text)
		}
	}
	if e.Kind == connectors.TableRenamed {
		value = connectors.AppendJSONString(append(value, `,"_was":`...), e.Was.Source.Name())
	}
	return append(to, Message{Key: e.Key(false), Value: append(value, '}')}), nil
}
