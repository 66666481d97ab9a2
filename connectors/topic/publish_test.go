package topic

import (
	"testing"

	"github.com/sinkhub/sinkhub/connectors"
)

// inserts makes a batch with a row for each value of a key, of a table with a few other columns.
func inserts(table string, key connectors.Type, values ...connectors.Value) *connectors.Batch {
	source := &connectors.SourceTable{Database: "shop", Table: table, Key: []string{"id"}, Columns: []connectors.Column{
		{Name: "id", Type: key}, {Name: "name", Type: connectors.Type{Kind: connectors.Text}},
		{Name: "price", Type: connectors.Type{Kind: connectors.Decimal, Precision: 10, Scale: 2}}, {Name: "made", Type: connectors.Type{Kind: connectors.Timestamp, Scale: 3}},
	}}
	batch := &connectors.Batch{Table: &connectors.Table{Name: "out", Columns: source.Columns}}
	for _, id := range values {
		batch.Rows = append(batch.Rows, connectors.Row{
			Record: &connectors.Record{Stream: &connectors.Stream{}, Version: 1 << 60}, Change: &connectors.Change{Kind: connectors.RowInserted, Source: source},
			Cells: []connectors.Value{id, {Column: 1, Kind: connectors.Text, Text: "a scooter"}, {Column: 2, Kind: connectors.Decimal, Text: "12.50"},
				{Column: 3, Kind: connectors.Text, Text: "2024-01-02 03:04:05.678"}},
		})
	}
	return batch
}

func publishing(t testing.TB, format string) (connectors.Sink, *topics) {
	brokers := &topics{}
	sink, err := (&Settings{Topic: "out", Format: format}).Open(connectors.Env{Topics: brokers, Live: true})
	if err != nil {
		t.Fatal(err)
	}
	return sink, brokers
}

// The numbers are CRC-32 of the text and a NUL, halved, plus 1. If they changed, a key would change partitions.
func TestARowKeepsItsPartitionHoweverItsKeyIsSpelled(t *testing.T) {
	sink, brokers := publishing(t, "debezium-json")
	text, decimal := connectors.Type{Kind: connectors.Text}, connectors.Type{Kind: connectors.Decimal}
	for want, batches := range map[uint32][]*connectors.Batch{
		1760516454: {
			inserts("a", connectors.Type{Kind: connectors.Int, Bits: 32}, connectors.IntValue(7)),
			inserts("renamed", decimal, connectors.Value{Kind: connectors.Decimal, Text: "7.00"}), inserts("a", text, connectors.TextValue("7")),
		},
		1744642380: {inserts("a", text, connectors.TextValue("cafe"), connectors.TextValue("CAFÉ "))},
	} {
		for _, batch := range batches {
			if err := sink.Write(t.Context(), batch); err != nil || len(brokers.produced) != len(batch.Rows) {
				t.Fatal(err, brokers.produced)
			}
			for _, record := range brokers.produced {
				if record.Spread != want {
					t.Errorf("%s is placed by %d, want %d", record.Key, record.Spread, want)
				}
			}
		}
	}
}

func BenchmarkPublish(b *testing.B) {
	ids := make([]connectors.Value, 1000)
	for i := range ids {
		ids[i] = connectors.IntValue(int64(i))
	}
	batch := inserts("t", connectors.Type{Kind: connectors.Int, Bits: 64}, ids...)
	for _, format := range []string{"json", "canal-json", "maxwell-json", "debezium-json", "dts-avro"} {
		b.Run(format, func(b *testing.B) {
			sink, _ := publishing(b, format)
			for b.Loop() {
				if err := sink.Write(b.Context(), batch); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*len(ids))/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
