package debezium

import (
	"context"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/emit"
)

func (n *Encoder) planNotice(ctx context.Context, fromPostgres bool) (p *plan, err error) {
	const own = "io.debezium.connector.schema."
	column := Schema{Type: "struct", Name: own + "Column", Version: 1, Fields: fields("name:string jdbcType:int32 typeName:string typeExpression:string? position:int32 optional:boolean?")}
	table := Schema{Field: "table", Type: "struct", Optional: true, Name: own + "Table", Version: 1, Fields: []Schema{
		{Field: "primaryKeyColumnNames", Type: "array", Optional: true, Items: &Schema{Type: "string"}}, {Field: "columns", Type: "array", Items: &column},
	}}
	change := Schema{Type: "struct", Name: own + "Change", Version: 1, Fields: append(fields("type:string id:string"), table)}
	name := "io.debezium.connector." + connectorName(fromPostgres) + ".SchemaChange"
	value := Schema{Type: "struct", Name: name + "Value", Version: 1, Fields: slices.Concat([]Schema{sourceSchema(fromPostgres)},
		fields("ts_ms:int64 databaseName:string? schemaName:string? ddl:string?"), []Schema{{Field: "tableChanges", Type: "array", Items: &change}})}
	p = &plan{}
	if p.value, err = n.Converter.Prepare(ctx, &value, n.NoticeTopic, "value"); err == nil {
		p.key, err = n.Converter.Prepare(ctx, &Schema{Type: "struct", Name: name + "Key", Version: 1, Fields: fields("databaseName:string")}, n.NoticeTopic, "key")
	}
	return p, err
}

// notice writes a change of schema.
func (n *Encoder) notice(ctx context.Context, to []emit.Message, e *emit.Event) ([]emit.Message, error) {
	t, text := e.Table, connectors.TextValue
	p, err := n.notices.Get(t.Postgres, func() (*plan, error) { return n.planNotice(ctx, t.Postgres) })
	if err != nil {
		return to, err
	}
	kind, id, schema := "CREATE", tableID(t.Source), null
	if e.Kind == connectors.TableDropped {
		kind = "DROP"
	} else if e.Was != nil {
		kind = "ALTER"
	}
	if e.Kind == connectors.TableRenamed {
		id = tableID(e.Was.Source) + "," + id
	}
	if t.Postgres {
		schema = text(t.Source.Schema)
	}
	value := append(n.appendSource(Datum{Present}, e), connectors.IntValue(e.Sent), text(t.Source.Database), schema, text(e.SQL(t.Postgres)),
		connectors.IntValue(1), Present, text(kind), text(id))
	if e.Kind == connectors.TableDropped {
		value = append(value, null)
	} else {
		value = appendTable(value, t)
	}
	return append(to, emit.Message{Key: p.key(Datum{Present, text(t.Source.Database)}), Value: p.value(value), Apart: true}), nil
}

func tableID(source *connectors.SourceTable) string {
	parts := slices.DeleteFunc([]string{source.Database, source.Schema, source.Table}, func(part string) bool { return part == "" })
	return `"` + strings.Join(parts, `"."`) + `"`
}

func appendTable(to Datum, t *emit.Table) Datum {
	text, number := connectors.TextValue, func(n int) connectors.Value { return connectors.IntValue(int64(n)) }
	to = append(to, Present, number(len(t.Key)))
	for _, name := range t.KeyNames() {
		to = append(to, text(name))
	}
	to = append(to, number(len(t.Columns)))
	for i := range t.Columns {
		c := &t.Columns[i]
		name, expression := c.Base, c.Declared
		if native := c.Type.Native.Name; t.Postgres && native != "" {
			name, _, _ = strings.Cut(native, "(")
			expression = native
		}
		to = append(to, Present, text(c.Name), number(c.JDBCType()), text(strings.ToUpper(name)), text(expression), number(i+1), connectors.BoolValue(!c.NotNull))
	}
	return to
}
