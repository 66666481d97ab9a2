package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/subscription"
)

// previewRecords is how many records a check converts.
const previewRecords = 100

// Level is how much a finding matters.
type Level string

// The levels. Only Failed keeps a connector from running.
const (
	OK      Level = "ok"
	Warning Level = "warn"
	Failed  Level = "FAIL"
)

// Finding is one line of a check.
type Finding struct {
	Level Level  `json:"level"`
	Text  string `json:"text"`
	// Fix is the statement or setting that mends it.
	Fix string `json:"fix,omitempty"`
}

// Report is what a check found for one definition.
type Report struct {
	Name     string    `json:"name"`
	Findings []Finding `json:"findings"`
	// Fields are those of the sampled records, and Tables the targets as they are or would be made.
	Fields []SourceField `json:"fields"`
	Tables []TargetTable `json:"tables"`
	// Rows and Refused are what the sample would become, up to previewRows of each.
	Rows    []PreviewRow `json:"rows"`
	Refused []RefusedRow `json:"refused"`
	secrets definition.Secrets
}

// CheckRequest is definitions to check.
type CheckRequest struct {
	Documents []Document `json:"documents"`
}

// CheckDocuments is Check on the hub's machine, with what the caller may reach.
func (h *Hub) CheckDocuments(ctx context.Context, request CheckRequest) ([]Report, error) {
	definitions, err := h.Parse(ctx, request.Documents)
	if err != nil {
		return nil, err
	}
	for _, d := range definitions {
		if topic := d.Source.Topic; topic != nil && d.Source.Live == nil {
			if subscription.IsInternal(topic.Topic) {
				return nil, fmt.Errorf("%w: topic %s is internal", ErrForbidden, topic.Topic)
			} else if err := h.mayRead(ctx, topic.Topic); err != nil {
				return nil, err
			}
		}
	}
	return h.check(ctx, definitions), nil
}

// DescribeTarget reads the table that one definition writes, whether or not its mapping suits that table.
// Whatever keeps it from doing so is a bad request.
func (h *Hub) DescribeTarget(ctx context.Context, document Document) (*connectors.Table, error) {
	definitions, err := h.Parse(ctx, []Document{document})
	if err != nil {
		return nil, err
	}
	table, err := h.describeTarget(ctx, definitions[0])
	if err != nil {
		return nil, fmt.Errorf("%w: the target: %w", ErrBadRequest, definitions[0].Secrets.RedactError(err))
	}
	return table, nil
}

func (h *Hub) describeTarget(ctx context.Context, d *definition.Definition) (*connectors.Table, error) {
	to, err := h.openTarget(d)
	if err != nil {
		return nil, err
	}
	defer to.close()
	table, err := describeSink(ctx, to.sink, d.Sink.Target)
	lister, lists := to.sink.(connectors.TimeLister)
	if err != nil || !lists {
		return table, err
	}
	names, err := lister.TimeFields(ctx, d.Sink.Target)
	for _, name := range names {
		if table.Find(name) < 0 {
			table.Columns = append(table.Columns, connectors.Column{Name: name})
		}
		table.Columns[table.Find(name)].Type = connectors.Type{Kind: connectors.Timestamp, Scale: 9, Zoned: true}
	}
	return table, err
}

func (r *Report) add(level Level, text string) {
	r.Findings = append(r.Findings, Finding{Level: level, Text: r.secrets.Redact(text)})
}

func (r *Report) note(format string, args ...any) { r.add(OK, fmt.Sprintf(format, args...)) }
func (r *Report) warn(format string, args ...any) { r.add(Warning, fmt.Sprintf(format, args...)) }
func (r *Report) fail(part string, err error)     { r.add(Failed, part+": "+err.Error()) }

// Check reaches each definition's source and target, converts some records, and writes nothing.
// With no cluster it leaves topics out.
func Check(ctx context.Context, cluster *subscription.Cluster, definitions []*definition.Definition, logger *slog.Logger) []Report {
	return (&Hub{cluster: cluster, logger: logger}).check(ctx, definitions)
}

func (h *Hub) check(ctx context.Context, definitions []*definition.Definition) []Report {
	var reports []Report
	for _, d := range definitions {
		report := Report{
			Name: d.Name, secrets: d.Secrets,
			Fields: []SourceField{}, Tables: []TargetTable{}, Rows: []PreviewRow{}, Refused: []RefusedRow{},
		}
		if d.Source.Live != nil {
			if err := h.checkLogs(ctx, d, &report); err != nil {
				report.fail("log", err)
			}
			d = d.Copy("", nil)
		}
		var (
			records []connectors.Record
			tables  []*connectors.SourceTable
			err     error
		)
		if d.Source.Topic == nil {
			records, tables, err = h.sampleSource(ctx, d, &report)
		} else {
			records, err = h.sampleTopic(ctx, d.Source.Topic.Topic, &report)
		}
		if errors.Is(err, subscription.ErrNoTopic) &&
			slices.ContainsFunc(definitions, func(other *definition.Definition) bool { return other.WritesTopic() == d.Source.Topic.Topic }) {
			report.note("source: topic %s will be made by the connector that writes it", d.Source.Topic.Topic)
		} else if err != nil {
			report.fail("source", err)
		}
		if err := h.checkPair(ctx, d, definitions...); err != nil {
			report.fail("two_way", err)
		}
		report.listFields(ctx, h, d, records)
		if err := h.checkSink(ctx, d, records, tables, &report); err != nil {
			report.fail("sink", err)
		}
		reports = append(reports, report)
	}
	return reports
}

// sampleTopic returns the latest records of each partition.
func (h *Hub) sampleTopic(ctx context.Context, name string, report *Report) (sample []connectors.Record, err error) {
	if h.cluster == nil {
		report.warn("source: topic %s was not looked at, since no hub is running here; pass --brokers, --hub or --data-dir", name)
		return nil, nil
	}
	topic, err := h.cluster.Topic(name)
	if err != nil {
		return nil, err
	}
	report.note("source: topic %s, partitions: %d", name, topic.Partitions)
	spans, err := h.cluster.Spans(topic)
	if err != nil {
		return nil, err
	}
	share := int64(max(previewRecords/len(spans), 1))
	return h.sampleSpans(ctx, topic, spans, func(span subscription.Span) []subscription.Span {
		return []subscription.Span{{First: max(span.First, span.End-share), End: span.End}}
	})
}

// sampleSpans reads the parts that pick chooses of each partition, until it holds sampleBytes.
func (h *Hub) sampleSpans(ctx context.Context, topic subscription.Topic, spans []subscription.Span, pick func(subscription.Span) []subscription.Span) (sample []connectors.Record, err error) {
	const sampleBytes = 16 << 20
	stream, size := &connectors.Stream{Name: topic.Name, Incarnation: subscription.Digest(topic.ID)}, int64(0)
	for partition, span := range spans {
		for _, part := range pick(span) {
			if err != nil || size >= sampleBytes {
				return sample, err
			}
			err = h.scanPartition(ctx, topic.Name, int32(partition), part.First, part.End, func(r *subscription.Record) bool {
				sample = append(sample, fromMessage(stream, r))
				size += costOf(&sample[len(sample)-1])
				return size < sampleBytes
			})
		}
	}
	return sample, err
}

// sampleSource returns the first records, some of each table, and tries the start of every split.
func (h *Hub) sampleSource(ctx context.Context, d *definition.Definition, report *Report) (sample []connectors.Record, tables []*connectors.SourceTable, err error) {
	source, err := d.Source.Bounded.Open(h.env(d))
	if err != nil {
		return nil, nil, err
	}
	if closer, holds := source.(io.Closer); holds {
		defer closer.Close()
	}
	splits, tables, err := surveySource(ctx, source, report)
	if err != nil {
		return nil, nil, err
	}
	share := max(previewRecords/max(len(tables), 1), 1)
	for _, split := range splits {
		stream := &connectors.Stream{Name: split.Name, Incarnation: subscription.Digest(split.Name), Untyped: split.Untyped, Table: split.Table}
		most := min(len(sample)+share, previewRecords)
		for record, err := range source.Read(ctx, split) {
			if err != nil {
				return nil, nil, err
			} else if len(sample) == most {
				break
			}
			record.Stream = stream
			sample = append(sample, record)
		}
	}
	report.note("source: %s, parts to read: %d", d.Source.Type, len(splits))
	return sample, tables, nil
}

func (h *Hub) checkSink(ctx context.Context, d *definition.Definition, records []connectors.Record, tables []*connectors.SourceTable, report *Report) error {
	to, err := h.openTarget(d)
	if err != nil {
		return err
	}
	defer to.close()
	to.sink = &rehearsal{Sink: to.sink, definition: d, created: map[string]*connectors.Table{}, added: map[string][]connectors.Column{}}
	to.warn = func(text string) { report.warn("%s", text) }
	notes, err := to.prepare(ctx)
	if awaitsScript(to, err) {
		report.note("sink: %s is left to pre_sql, which makes it", d.Sink.Target)
		return nil
	} else if err != nil {
		return err
	}
	label := strings.TrimSpace(d.Sink.Type + " " + d.Sink.Target)
	if table := to.tables[d.Sink.Target]; table != nil && len(table.Key) > 0 {
		var key []string
		for _, column := range table.Key {
			key = append(key, table.Columns[column].Name)
		}
		label += ", keyed by " + strings.Join(key, ", ")
	}
	report.note("sink: %s; batches of %s or %s", label, d.Rule.Interval, d.Rule.Size)
	for _, note := range notes {
		report.warn("%s", note)
	}
	if scripter, is := to.sink.(*rehearsal).Sink.(connectors.Scripter); is && scripter.Resets() {
		report.note("sink: each run may first remove rows, so one that is cut short starts again whole")
	}
	unjudged := rehearseTables(ctx, to, tables, report)
	if d.Source.Live != nil {
		if err := h.checkVacant(ctx, to, slices.DeleteFunc(slices.Clone(tables), func(t *connectors.SourceTable) bool { return unjudged[t.Name()] }), report); err != nil {
			return err
		}
	}
	records = slices.DeleteFunc(records, func(r connectors.Record) bool { return r.Stream.Table != nil && unjudged[r.Stream.Table.Name()] })
	report.listTables(to)
	preview(ctx, to, records, report)
	report.listTables(to)
	return nil
}
