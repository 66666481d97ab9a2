package hub

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/definition"
	"github.com/sinkhub/sinkhub/hub/reconcile"
)

// VerifiedJob is what a job's check has beside a topic's. A difference's partition is its chunk's number.
type VerifiedJob struct {
	// Scheduled is the time that the definition's dates came from.
	Scheduled time.Time `json:"scheduled"`
	// Chunks is how many the source was read in, and Differing are the first of those with missing or different rows.
	Chunks    int              `json:"chunks"`
	Differing []DifferingChunk `json:"differing"`
	// Unfit counts the source's rows that the definition or the table does not take.
	Unfit int64 `json:"unfit"`
}

// DifferingChunk is a split of the source that the target has wrong.
type DifferingChunk struct {
	Number int32  `json:"number"`
	Name   string `json:"name"`
	Bounds string `json:"bounds,omitempty"`
	Rows   int64  `json:"rows"`
}

// verifyJob compares a job's target with its source as both stand now, by the dates of one run.
func (h *Hub) verifyJob(ctx context.Context, c *connector, request VerifyRequest) (Verified, error) {
	if request.Repair {
		return Verified{}, fmt.Errorf("%w: a job is repaired by running it again", ErrBadRequest)
	}
	d, err := c.asOfRun(ctx, request.At)
	if err != nil {
		return Verified{}, err
	}
	report, err := newConnector(h, d).verify(ctx, request)
	for i, note := range report.Notes {
		report.Notes[i] = d.Secrets.Redact(note)
	}
	return report, d.Secrets.RedactError(err)
}

func copyOptions(d *definition.Definition, request VerifyRequest) reconcile.Options {
	of := &reconcile.Copy{Twins: d.Extent == definition.Part && !request.SoleWriter}
	for _, rule := range slices.Concat(d.Sink.Mapping.Mapping, d.Sink.Mapping.Set) {
		if rule.Meta != "" && rule.Meta != "value" {
			of.Unjudged = append(of.Unjudged, rule.Column)
		}
	}
	return reconcile.Options{Copy: of, SoleWriter: request.SoleWriter || d.Extent == definition.Whole}
}

func (v *verification) compareCopy(ctx context.Context, whole bool, touch func(context.Context, *verification) error) error {
	d, book := v.connector.definition, v.recorder.book
	source, err := d.Source.Bounded.Open(v.connector.hub.env(d))
	if err != nil {
		return err
	} else if closer, ok := source.(io.Closer); ok {
		defer closer.Close()
	}
	splits, err := source.Splits(ctx)
	if err != nil {
		return err
	}
	// A target that holds other rows too would differ in every checksum.
	if whole {
		book.Sum()
	}
	err = v.readBoth(ctx, source, splits)
	differs := !whole || err == nil && book.Narrow() > 0
	if whole && differs {
		err = v.readBoth(ctx, source, splits)
	}
	if err == nil && differs && touch != nil {
		err = touch(ctx, v)
	}
	if err != nil {
		return err
	}
	if v.report.Result, err = book.Compare(ctx); v.unfit > 1 {
		v.note("%d rows in all are like that", v.unfit)
	}
	job := &VerifiedJob{Scheduled: d.Scheduled, Chunks: len(splits), Differing: []DifferingChunk{}, Unfit: v.unfit}
	wrong := slices.Sorted(maps.Keys(v.report.ByPartition))
	for _, n := range wrong[:min(len(wrong), reconcile.Shown)] {
		job.Differing = append(job.Differing, DifferingChunk{n, splits[n].Name, splits[n].Bounds, v.report.ByPartition[n]})
	}
	v.report.Job = job
	v.conclude()
	return err
}

func (v *verification) readBoth(ctx context.Context, source connectors.Source, splits []connectors.Split) error {
	v.report, v.unfit = Verified{Notes: []string{}}, 0
	for number, split := range splits {
		if err := v.readSplit(ctx, source, split, int32(number)); err != nil {
			return fmt.Errorf("reading %s: %w", split.Name, err)
		}
	}
	names, err := v.targetsOf(ctx, source)
	if err != nil {
		return err
	} else if err := v.open(ctx, names); err != nil {
		return err
	}
	return v.readBack(ctx)
}

// targetsOf includes those of empty tables, which no row names.
func (v *verification) targetsOf(ctx context.Context, source connectors.Source) (names []string, err error) {
	scanner, scans := source.(connectors.Scanner)
	if !scans || !v.target.routed() {
		return v.target.routes.targets(ctx)
	}
	tables, err := scanner.Tables(ctx)
	for _, table := range tables {
		to, err := v.target.routes.take(ctx, table)
		if err != nil {
			return nil, err
		} else if to.included {
			names = append(names, to.name)
		}
	}
	return names, err
}

func (v *verification) readSplit(ctx context.Context, source connectors.Source, split connectors.Split, number int32) error {
	stream := &connectors.Stream{Name: split.Name, Incarnation: "verify", Untyped: split.Untyped, Table: split.Table}
	if split.Cursor != nil {
		split.Cursor = new(*split.Cursor) // reading moves it
	}
	var (
		records []connectors.Record
		size    int64
	)
	for record, err := range source.Read(ctx, split) {
		if err != nil {
			return err
		}
		record.Stream, record.Partition = stream, number
		if records, size = append(records, record), size+costOf(&record); size >= int64(connectors.MB) {
			if err := v.enter(ctx, records); err != nil {
				return err
			}
			records, size = records[:0], 0
		}
	}
	if err := v.enter(ctx, records); err != nil {
		return err
	}
	return ctx.Err()
}
