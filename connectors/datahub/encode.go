package datahub

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	sdk "github.com/aliyun/aliyun-datahub-sdk-go/datahub"

	"github.com/sinkhub/sinkhub/connectors"
)

var fieldTypes = map[sdk.FieldType]connectors.Type{
	sdk.BOOLEAN:   {Kind: connectors.Bool},
	sdk.TINYINT:   {Kind: connectors.Int, Bits: 8},
	sdk.SMALLINT:  {Kind: connectors.Int, Bits: 16},
	sdk.INTEGER:   {Kind: connectors.Int, Bits: 32},
	sdk.BIGINT:    {Kind: connectors.Int, Bits: 64},
	sdk.FLOAT:     {Kind: connectors.Float, Bits: 32},
	sdk.DOUBLE:    {Kind: connectors.Float, Bits: 64},
	sdk.DECIMAL:   {Kind: connectors.Decimal},
	sdk.STRING:    {Kind: connectors.Text, MaxBytes: maxStringBytes},
	sdk.JSON:      {Kind: connectors.JSON, MaxBytes: maxStringBytes},
	sdk.TIMESTAMP: {Kind: connectors.Timestamp, Scale: 6, Zoned: true},
}

// The SDK's default reader would give null for these values, and no error.
var fieldChecks = map[sdk.FieldType]func(*connectors.Value) *connectors.RowError{
	sdk.BIGINT: func(v *connectors.Value) *connectors.RowError {
		if v.Int == math.MinInt64 {
			return connectors.Refuse(connectors.OutOfRange, "DataHub's BIGINT starts at %d", -math.MaxInt64)
		}
		return nil
	},
	sdk.TIMESTAMP: func(v *connectors.Value) *connectors.RowError {
		if v.Int < 0 {
			return connectors.Refuse(connectors.OutOfRange, "%s is before 1970, where DataHub's TIMESTAMP starts", v)
		}
		return nil
	},
}

// columnsOf types a schema's fields. A declared type narrows a STRING, or a DECIMAL if it is an exact number.
func columnsOf(schema *sdk.RecordSchema, declared []connectors.Column) ([]connectors.Column, error) {
	var columns []connectors.Column
	for _, field := range schema.Fields {
		kind, known := fieldTypes[field.Type]
		if !known {
			return nil, fmt.Errorf("field %s has the unknown type %s", connectors.Quote(field.Name), connectors.Quote(string(field.Type)))
		}
		for _, d := range declared {
			exact := d.Type.Kind == connectors.Int || d.Type.Kind == connectors.Decimal
			if strings.EqualFold(d.Name, field.Name) && (field.Type == sdk.STRING || field.Type == sdk.DECIMAL && exact) {
				kind, kind.MaxBytes = d.Type, maxStringBytes
			}
		}
		columns = append(columns, connectors.Column{
			Name: field.Name, Type: kind, Native: string(field.Type), NotNull: !field.AllowNull, Check: fieldChecks[field.Type],
		})
	}
	return columns, nil
}

// spell gives a cell as the protobuf encoding carries it.
func spell(cell connectors.Value, column *connectors.Column) string {
	switch {
	case column.Native == string(sdk.TIMESTAMP):
		return strconv.FormatInt(cell.Time().UnixMicro(), 10)
	case cell.Kind == connectors.Float && column.Type.Bits == 32:
		return sdk.Float(cell.Float()).String()
	}
	return cell.String()
}

// tableAttribute names a live source's table where a TUPLE topic has no field for it. It is the Native of a last column that is no field.
const tableAttribute = "sinkhub.table"

// encode makes a row's record, and says how many bytes of a request it takes at most.
func encode(table *connectors.Table, row *connectors.Row) (record sdk.IRecord, size int, _ *connectors.RowError) {
	const framing = 16 // the tags and lengths round one value
	switch {
	case row.Op == connectors.Delete || row.Verbatim && row.Record.Value == nil:
		return nil, 0, connectors.Refuse(connectors.Tombstone, "DataHub has no record without a value")
	case row.Verbatim:
		record, size = sdk.NewBlobRecord(row.Record.Value), len(row.Record.Value)
	case table.Open:
		data := table.AppendJSON(nil, row)
		record, size = sdk.NewBlobRecord(data), len(data)
	default:
		values := make([]sdk.DataType, len(table.Columns))
		for i := range values {
			if cell := row.Cell(i); cell.Kind != connectors.Absent && cell.Kind != connectors.Null {
				text := spell(cell, &table.Columns[i])
				values[i], size = sdk.String(text), size+len(text)
			}
		}
		tuple, last := &sdk.TupleRecord{Values: values}, len(values)-1
		if last >= 0 && table.Columns[last].Native == tableAttribute {
			tuple.Values = values[:last]
			tuple.SetAttribute(tableAttribute, row.Cell(last).Text)
		}
		record, size = tuple, size+framing*len(values)
	}
	for _, header := range row.Record.Headers {
		setAttribute(record, strings.ToValidUTF8(header.Key, "\ufffd"), header.Value)
	}
	setAttribute(record, keyAttribute, row.Record.Key)
	record.SetAttribute("sinkhub.origin", row.Origin())
	record.SetAttribute("sinkhub.version", string(row.AppendVersion(nil)))
	for name, value := range record.GetAttributes() {
		size += len(name) + len(value) + framing
	}
	if size += 3 * framing; size > maxRequestBytes {
		return nil, 0, connectors.Refuse(connectors.TooLong, "the record takes %d bytes, and a request to DataHub holds %d", size, maxRequestBytes)
	}
	return record, size, nil
}

// setAttribute keeps bytes that are not text, which an attribute must be, under a name of their own.
func setAttribute(record sdk.IRecord, name string, value []byte) {
	if !utf8.Valid(value) {
		record.SetAttribute(name+".base64", base64.StdEncoding.EncodeToString(value))
	} else if value != nil {
		record.SetAttribute(name, string(value))
	}
}

// partitionKey is what a program would pass to the SDK's SetPartitionKey.
func partitionKey(table *connectors.Table, row *connectors.Row, columns []int) string {
	if len(columns) == 0 {
		return string(row.Record.Key)
	}
	parts := make([]string, len(columns))
	for i, column := range columns {
		parts[i] = spell(row.Cell(column), &table.Columns[column])
	}
	if key := strings.Join(parts, ","); key != "" {
		return key
	}
	return "," // the SDK takes "" for no key
}
