package hub

import (
	"context"
	"maps"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/hub/survey"
)

const previewRows = 100

// SourceField is a field of the sampled records.
type SourceField struct {
	Name string `json:"name"`
	// Type holds every sampled value.
	Type string `json:"type"`
	// Always says that every sampled row has it, and not as null.
	Always  bool   `json:"always"`
	Example string `json:"example"`
}

// TargetTable is a table that rows go to. An open one takes any field.
type TargetTable struct {
	Name    string         `json:"name"`
	Open    bool           `json:"open"`
	Columns []TargetColumn `json:"columns"`
}

// TargetColumn is one column, with its type as the target spells it.
type TargetColumn struct {
	Name      string `json:"name"`
	Type      string `json:"type"`
	Key       bool   `json:"key"`
	Required  bool   `json:"required"`
	Generated bool   `json:"generated"`
}

// PreviewRow is a row as it would be stored. Values are text, so that no reader rounds a number.
type PreviewRow struct {
	Table     string        `json:"table"`
	Partition int32         `json:"partition"`
	Offset    int64         `json:"offset"`
	Delete    bool          `json:"delete,omitempty"`
	Cells     []PreviewCell `json:"cells"`
	// Record is set where the target takes the record as it is.
	Record string `json:"record,omitempty"`
}

// PreviewCell is a value, or null. A column that the row leaves alone has no cell.
type PreviewCell struct {
	Column string  `json:"column"`
	Value  *string `json:"value"`
}

// RefusedRow would be a dead letter.
type RefusedRow struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Row       int32  `json:"row"`
	Cause     string `json:"cause"`
	Column    string `json:"column,omitempty"`
	Detail    string `json:"detail"`
	Record    string `json:"record"`
}

// shown is text from a record, short enough for a report.
func shown(text string, secrets definition.Secrets) string {
	if text = secrets.Redact(text); len(text) > maxDetail {
		return clip(text) + "…"
	}
	return text
}

func previewRow(table *connectors.Table, row *connectors.Row, secrets definition.Secrets) PreviewRow {
	out := PreviewRow{Table: table.Name, Partition: row.Record.Partition, Offset: row.Record.Offset, Delete: row.Op == connectors.Delete, Cells: []PreviewCell{}}
	if row.Verbatim {
		out.Record = shown(string(row.Record.Value), secrets)
	}
	for _, value := range row.Cells {
		if value.Kind == connectors.Absent {
			continue
		}
		cell := PreviewCell{Column: table.Columns[value.Column].Name}
		if value.Kind != connectors.Null {
			cell.Value = new(shown(string(value.AppendText(nil)), secrets))
		}
		out.Cells = append(out.Cells, cell)
	}
	return out
}

func (r *Report) refuse(record *connectors.Record, row int32, why *connectors.RowError) {
	if len(r.Refused) < previewRows {
		r.Refused = append(r.Refused, RefusedRow{
			record.Partition, record.Offset, row, string(why.Cause), clip(why.Column), shown(why.Detail, r.secrets), shown(string(record.Value), r.secrets),
		})
	}
}

// listFields needs no target, so that a mapping can be begun while that is wrong. The preview reports what cannot be decoded.
func (r *Report) listFields(ctx context.Context, h *Hub, d *definition.Definition, records []connectors.Record) {
	decoder, err := h.decoderFor(d)
	if err != nil {
		return
	}
	for _, table := range survey.Read(ctx, decoder, records).Tables {
		for _, field := range table.Fields {
			if !slices.ContainsFunc(r.Fields, func(listed SourceField) bool { return listed.Name == field.Name }) {
				r.Fields = append(r.Fields, SourceField{field.Name, field.Type().String(), len(field.Values) == table.Rows, shown(field.Example(), r.secrets)})
			}
		}
	}
}

// listTables keeps the last list if a failed preview has made the target forget its tables.
func (r *Report) listTables(to *target) {
	if len(to.tables) > 0 {
		r.Tables = nil
	}
	for _, name := range slices.Sorted(maps.Keys(to.tables)) {
		table := to.tables[name]
		listed := TargetTable{Name: name, Open: table.Open, Columns: []TargetColumn{}}
		for i, column := range table.Columns {
			if column.Native == "" {
				column.Native = column.Type.String()
			}
			listed.Columns = append(listed.Columns, TargetColumn{column.Name, column.Native, slices.Contains(table.Key, i), column.Required(), column.Generated})
		}
		r.Tables = append(r.Tables, listed)
	}
}
