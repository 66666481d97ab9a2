package debezium

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
)

// Converter writes values in one encoding, as Kafka Connect's converters do.
type Converter interface {
	// Prepare returns the writer of a schema's values. part is key or value.
	Prepare(ctx context.Context, schema *Schema, topic, part string) (Writer, error)
}

// Writer gives a value's bytes.
type Writer func(Datum) []byte

// Encoder implements emit.Encoder.
type Encoder struct {
	Converter Converter
	// Name is what Debezium calls the topic prefix.
	Name string
	// Shared says that several tables have one topic, so that a key must name its table.
	Shared bool
	// NoticeTopic is where changes of schema go.
	NoticeTopic string

	plans   emit.Memo[planKey, *plan]
	notices emit.Memo[bool, *plan]
	datum   Datum
}

// planKey tells apart the rows of a table that need schemas of their own.
type planKey struct {
	table *emit.Table
	// omitted has a byte for each column, which is 1 if the event does not mention it. Mostly it is empty.
	omitted string
}

type plan struct {
	key, value Writer
	// spellings is nil for an omitted column.
	spellings []spelling
}

// tableField is the field that Debezium's topic routing adds to a key.
const tableField = "__dbz__physicalTableIdentifier"

var operations = map[connectors.EventKind]string{
	connectors.RowInserted: "c", connectors.RowUpdated: "u", connectors.RowDeleted: "d", connectors.TableTruncated: "t",
}

// Encode implements emit.Encoder.
func (n *Encoder) Encode(ctx context.Context, to []emit.Message, e *emit.Event) ([]emit.Message, error) {
	op, inRows := operations[e.Kind]
	if !inRows {
		return n.notice(ctx, to, e)
	} else if e.Copied {
		op = "r"
	}
	key := planKey{e.Table, omitted(e)}
	p, err := n.plans.Get(key, func() (*plan, error) { return n.plan(ctx, e.Topic, key) })
	if err != nil {
		return to, err
	}
	datum, unfit := p.appendImages(append(n.datum[:0], Present), e)
	if unfit != nil {
		return to, unfit
	}
	n.datum = append(n.appendSource(datum, e), connectors.TextValue(op), connectors.IntValue(e.Sent), null)
	message := emit.Message{Value: p.value(n.datum)}
	if !e.IsRow() || p.key == nil {
		return append(to, message), nil
	} else if message.Key, unfit = n.key(p, e.Table, e.Image()); unfit != nil {
		return to, unfit
	}
	if e.OtherKey != nil {
		name := "__debezium.oldkey"
		if e.Kind == connectors.RowDeleted {
			name = "__debezium.newkey"
		}
		if other, unfit := n.key(p, e.Table, e.OtherKey); unfit == nil {
			message.Headers = []connectors.Header{{Key: name, Value: other}}
		}
	}
	if to = append(to, message); e.Kind == connectors.RowDeleted {
		to = append(to, emit.Message{Key: message.Key})
	}
	return to, nil
}

// omitted finds the absent values that no placeholder can stand for. Null in their place would be taken for a value.
func omitted(e *emit.Event) string {
	var marks []byte
	for i, v := range e.After {
		if v.Kind == connectors.Absent && (placeholder(&e.Table.Columns[i]).Kind == connectors.Absent || e.Kind == connectors.RowInserted && !e.Partial) {
			if marks == nil {
				marks = make([]byte, len(e.After))
			}
			marks[i] = 1
		}
	}
	return string(marks)
}

func placeholder(c *emit.Column) connectors.Value {
	switch kind := c.Type.Kind; {
	case kind == connectors.Text || kind == connectors.JSON:
		return connectors.TextValue(unavailable)
	case kind == connectors.Bytes && !c.IsGeometry():
		return connectors.Value{Kind: connectors.Bytes, Text: unavailable}
	}
	return connectors.Value{}
}

var notInName = regexp.MustCompile(`\W`)

// recordName is made of what Avro allows in a name.
func (n *Encoder) recordName(source *connectors.SourceTable, last string) string {
	parts := []string{n.Name, source.Database, source.Table, last}
	if source.Schema != "" {
		parts[1] = source.Schema
	}
	for i := range parts {
		if parts[i] = notInName.ReplaceAllString(parts[i], "_"); parts[i] == "" || parts[i][0] <= '9' {
			parts[i] = "_" + parts[i]
		}
	}
	return strings.Join(parts, ".")
}

func (n *Encoder) plan(ctx context.Context, topic string, key planKey) (p *plan, err error) {
	t := key.table
	p = &plan{spellings: make([]spelling, len(t.Columns))}
	row := Schema{Type: "struct", Optional: true, Name: n.recordName(t.Source, "Value")}
	keySchema := Schema{Type: "struct", Name: n.recordName(t.Source, "Key"), Fields: make([]Schema, len(t.Key))}
	for i := range t.Columns {
		if key.omitted != "" && key.omitted[i] == 1 {
			continue
		}
		var field Schema
		field, p.spellings[i] = schemaFor(&t.Columns[i], t.Postgres)
		part := slices.Index(t.Key, i)
		// A delete may have only its key.
		field.Field, field.Optional = t.Columns[i].Name, part < 0
		if row.Fields = append(row.Fields, field); part >= 0 {
			keySchema.Fields[part] = field
		}
	}
	before, after := row, row
	before.Field, after.Field = "before", "after"
	envelope := Schema{Type: "struct", Name: n.recordName(t.Source, "Envelope"), Version: 1, Fields: []Schema{
		before, after, sourceSchema(t.Postgres), {Field: "op", Type: "string"}, {Field: "ts_ms", Type: "int64", Optional: true},
		{Field: "transaction", Type: "struct", Optional: true, Name: "event.block", Version: 1, Fields: fields("id:string total_order:int64 data_collection_order:int64")},
	}}
	if p.value, err = n.Converter.Prepare(ctx, &envelope, topic, "value"); err != nil || len(t.Key) == 0 {
		return p, err
	} else if n.Shared {
		keySchema.Fields = append(keySchema.Fields, Schema{Field: tableField, Type: "string"})
	}
	p.key, err = n.Converter.Prepare(ctx, &keySchema, topic, "key")
	return p, err
}

// fields reads a list such as "id:string count:int64?", in which ? marks what is optional.
func fields(list string) (schemas []Schema) {
	for field := range strings.FieldsSeq(list) {
		name, of, _ := strings.Cut(field, ":")
		of, optional := strings.CutSuffix(of, "?")
		schemas = append(schemas, Schema{Field: name, Type: of, Optional: optional})
	}
	return schemas
}

func (p *plan) appendValue(to Datum, t *emit.Table, column int, v connectors.Value) (Datum, *connectors.RowError) {
	c := &t.Columns[column]
	if v = c.Typed(v); v.Kind == connectors.Null {
		return append(to, null), nil
	} else if longer, fits := p.spellings[column](to, v); fits {
		return longer, nil
	}
	return to, c.Unspellable(v, "Debezium")
}

func (p *plan) appendImages(to Datum, e *emit.Event) (_ Datum, err *connectors.RowError) {
	if to, err = p.appendBefore(to, e); err != nil || e.After == nil {
		return append(to, null), err
	}
	to = append(to, Present)
	for i := 0; i < len(e.After) && err == nil; i++ {
		switch v := e.After[i]; {
		case p.spellings[i] == nil:
		case v.Kind == connectors.Absent:
			to = append(to, placeholder(&e.Table.Columns[i]))
		default:
			to, err = p.appendValue(to, e.Table, i, v)
		}
	}
	return to, err
}

// appendBefore gives an update's former row only if all of it can be given, and a delete's with null for the rest.
func (p *plan) appendBefore(to Datum, e *emit.Event) (Datum, *connectors.RowError) {
	t, none := e.Table, to
	if e.Before == nil {
		return append(none, null), nil
	}
	to = append(to, Present)
	for i, v := range e.Before {
		if p.spellings[i] == nil {
			continue
		}
		var err *connectors.RowError
		if v.Kind != connectors.Absent {
			if to, err = p.appendValue(to, t, i, v); err == nil {
				continue
			}
		}
		if err != nil && (len(t.Key) == 0 || slices.Contains(t.Key, i)) {
			return to, err
		} else if e.Kind == connectors.RowUpdated {
			return append(none, null), nil
		}
		to = append(to, null)
	}
	return to, nil
}

func (n *Encoder) key(p *plan, t *emit.Table, image []connectors.Value) (_ []byte, err *connectors.RowError) {
	n.datum = append(n.datum[:0], Present)
	for _, column := range t.Key {
		if n.datum, err = p.appendValue(n.datum, t, column, image[column]); err != nil {
			return nil, err
		}
	}
	if n.Shared {
		n.datum = append(n.datum, connectors.TextValue(n.Name+"."+t.Source.Name()))
	}
	return p.key(n.datum), nil
}

func connectorName(fromPostgres bool) string {
	if fromPostgres {
		return postgres
	}
	return mysql
}

func sourceSchema(fromPostgres bool) Schema {
	own := "table:string? server_id:int64 gtid:string? file:string pos:int64 row:int32 thread:int64? query:string?"
	if fromPostgres {
		own = "schema:string table:string txId:int64? lsn:int64? xmin:int64?"
	}
	snapshot := logical("string", "data.Enum", map[string]string{"allowed": "true,last,false,incremental"})
	snapshot.Field, snapshot.Optional = "snapshot", true
	return Schema{Field: "source", Type: "struct", Name: "io.debezium.connector." + connectorName(fromPostgres) + ".Source", Fields: slices.Concat(
		fields("version:string connector:string name:string ts_ms:int64"), []Schema{snapshot}, fields("db:string sequence:string? "+own))}
}

func (n *Encoder) appendSource(to Datum, e *emit.Event) Datum {
	text, number, source := connectors.TextValue, connectors.IntValue, e.Table.Source
	to = append(to, Present, text(emit.LogName), text(connectorName(e.Table.Postgres)), text(n.Name), number(e.Time),
		text(strconv.FormatBool(e.Copied)), text(source.Database), null)
	if e.Table.Postgres {
		return append(to, text(source.Schema), text(source.Table), null, number(e.Row.Record.Version), null)
	}
	file, place := e.Binlog()
	return append(to, text(source.Table), number(0), null, text(file), number(place), number(int64(max(e.Row.Index, -1-e.Row.Index))), null, null)
}
