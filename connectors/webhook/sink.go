package webhook

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinkhub/sinkhub/connectors"
)

type sink struct {
	Settings
	connector string
	endpoint  *endpoint
	// streak counts the dead letters since the endpoint last took a record.
	streak int
}

// Open implements connectors.SinkSettings.
func (s *Settings) Open(env connectors.Env) (connectors.Sink, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	endpoint, err := newEndpoint(s)
	if err != nil {
		return nil, err
	}
	return &sink{Settings: *s, connector: env.Connector, endpoint: endpoint}, nil
}

func (s *sink) Describe(_ context.Context, name string) (*connectors.Table, error) {
	table := connectors.OpenTable(name, s.Key...)
	table.Judges = true
	table.Notes = []string{"The endpoint is not called until there are records. It may get one twice, with the same id."}
	return table, nil
}

func (s *sink) Close() error {
	s.endpoint.client.CloseIdleConnections()
	return nil
}

// record is a row as JSON, and its place in the batch.
type record struct {
	row  int
	text []byte
	// refusal is what the endpoint said of the record alone.
	refusal *connectors.RowError
}

// delivery is one batch on its way.
type delivery struct {
	*sink
	lease    *connectors.Lease
	opening  []byte
	verdicts connectors.Verdicts
	// suspects were refused alone. They are to blame only once the endpoint takes something after them.
	suspects []record
	// taken is the last record that the endpoint took, if any.
	taken []record
	posts int
}

const closing = "]}"

var errUnsent = errors.New("not sent")

func (s *sink) Write(ctx context.Context, batch *connectors.Batch) error {
	return s.deliverAs(ctx, "upsert", batch)
}

// Void implements connectors.Voider.
func (s *sink) Void(ctx context.Context, marker *connectors.Batch) error {
	if err := marker.Lease.Confirm(ctx); err != nil {
		return err
	}
	return s.deliverAs(ctx, "truncate", marker)
}

// deliverAs gives each row that is no delete this op.
func (s *sink) deliverAs(ctx context.Context, op string, batch *connectors.Batch) error {
	d := &delivery{sink: s, lease: batch.Lease, verdicts: make(connectors.Verdicts, len(batch.Rows))}
	d.opening = append(connectors.AppendJSONString([]byte(`{"connector":`), s.connector), `,"records":[`...)
	err := d.deliver(ctx, d.encode(op, batch))
	for i, verdict := range d.verdicts {
		if errors.Is(verdict, errUnsent) {
			d.verdicts[i] = err
		}
	}
	return d.verdicts.Err()
}

func (d *delivery) room() int { return int(d.RequestSize) - len(d.opening) - len(closing) }

func (d *delivery) encode(usual string, batch *connectors.Batch) []record {
	var text []byte
	records := make([]record, 0, len(batch.Rows))
	for i := range batch.Rows {
		row, op := &batch.Rows[i], usual
		if row.Op == connectors.Delete {
			op = "delete"
		}
		text = connectors.AppendJSONString(append(text[len(text):], `{"id":`...), row.Origin())
		text = append(append(append(row.AppendVersion(append(text, `,"version":"`...)), `","op":"`...), op...), '"')
		if row.Partial {
			text = append(text, `,"partial":true`...)
		}
		if text = append(batch.Table.AppendJSON(append(text, `,"data":`...), row), '}'); len(text) > d.room() {
			d.verdicts[i] = connectors.Refuse(connectors.TooLong, "the record is %d bytes as JSON and does not fit a request_size of %s", len(text), d.RequestSize)
		} else {
			d.verdicts[i], records = errUnsent, append(records, record{row: i, text: text})
		}
	}
	return records
}

// deliver sends records in order, and stops at the first failure that is not a record's.
func (d *delivery) deliver(ctx context.Context, records []record) error {
	for len(records) > 0 {
		count, size := 1, len(records[0].text)
		for ; count < min(len(records), d.RequestRecords); count++ {
			if size += len(",") + len(records[count].text); size > d.room() {
				break
			}
		}
		if err := d.send(ctx, records[:count]); err != nil {
			return err
		}
		records = records[count:]
	}
	if len(d.suspects) == 0 {
		return nil
	}
	// Nothing follows the suspects, so try what should pass: the latest record again, or no records.
	err := d.post(ctx, d.taken)
	if _, refused := errors.AsType[*connectors.RowError](err); refused {
		return connectors.TargetFault(fmt.Errorf("%s, also to a request that it should take, so no record is to blame", d.suspects[0].refusal.Detail))
	} else if err == nil {
		d.streak += len(d.suspects)
		d.blame()
	}
	return err
}

// send halves a refused request until it has found the records that are refused alone.
func (d *delivery) send(ctx context.Context, records []record) error {
	err := d.post(ctx, records)
	refusal, refused := errors.AsType[*connectors.RowError](err)
	switch {
	case err == nil:
		for _, r := range records {
			d.verdicts[r.row] = nil
		}
		d.streak, d.taken = 0, records[len(records)-1:]
		d.blame()
		return nil
	case !refused:
		return err
	case len(records) > 1:
		if err := d.send(ctx, records[:len(records)/2]); err != nil {
			return err
		}
		return d.send(ctx, records[len(records)/2:])
	case d.streak+len(d.suspects) >= d.MaxRefused:
		return connectors.TargetFault(fmt.Errorf("%s, to more records in a row than max_refused (%d) allows", refusal.Detail, d.MaxRefused))
	}
	d.suspects = append(d.suspects, record{row: records[0].row, refusal: refusal})
	return nil
}

func (d *delivery) blame() {
	for _, suspect := range d.suspects {
		d.verdicts[suspect.row] = suspect.refusal
	}
	d.suspects = nil
}

func (d *delivery) post(ctx context.Context, records []record) error {
	// The hub has confirmed the lease for the first request.
	if d.posts++; d.posts > 1 {
		if err := d.lease.Confirm(ctx); err != nil {
			return err
		}
	}
	size := len(d.opening) + len(closing)
	for _, r := range records {
		size += len(r.text) + len(",")
	}
	body := append(make([]byte, 0, size), d.opening...)
	for n, r := range records {
		if n > 0 {
			body = append(body, ',')
		}
		body = append(body, r.text...)
	}
	return d.endpoint.post(ctx, append(body, closing...))
}
