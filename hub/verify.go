package hub

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/hub/reconcile"
	"github.com/sinkhub/sinkhub/subscription"
)

// VerifyRequest says what to do about a target that differs from its topic.
type VerifyRequest struct {
	Repair bool `json:"repair,omitempty"`
	// SoleWriter is the user's word that nothing else writes the target, so that a row which the
	// topic never mentions is wrongly present.
	SoleWriter bool `json:"sole_writer,omitempty"`
	// At is the scheduled time that a job's dates come from. By default it is that of its last run.
	At string `json:"at,omitempty"`
}

// Verified is how a target compares with its topic. After a repair, Equal and Remaining are of a
// second check, and the rest is what the first one found.
type Verified struct {
	Equal bool `json:"equal"`
	reconcile.Result
	Records  int64 `json:"records"`
	Filtered int64 `json:"filtered"`
	Dead     int64 `json:"dead"`
	// Repaired counts the keys that were rewritten, and Remaining those that are wrong now.
	Repaired  int64 `json:"repaired"`
	Remaining int64 `json:"remaining"`
	// Notes say what was not judged or repaired, and why.
	Notes []string     `json:"notes"`
	Job   *VerifiedJob `json:"job,omitempty"`
}

// Verify works out from a connector's topic what its target should hold, and compares the two.
func (h *Hub) Verify(ctx context.Context, name string, request VerifyRequest) (Verified, error) {
	c, err := h.findDefined(ctx, name)
	if err != nil {
		return Verified{}, err
	} else if c.definition.Job != nil {
		return h.verifyJob(ctx, c, request)
	} else if c.live != nil {
		return c.verifyLive(ctx, request)
	} else if c.subscription == nil {
		return Verified{}, fmt.Errorf("%w: %s cannot be verified, since its source is not a topic and it is no job", ErrBadRequest, name)
	} else if err := h.mayRead(ctx, c.subscription.Topic); err != nil {
		return Verified{}, err
	}
	report, err := c.verify(ctx, request)
	if errors.Is(err, ErrBadRequest) { // which quotes no setting
		return report, err
	} else if report.Repaired > 0 {
		h.audit(ctx, "repaired", name, "keys", report.Repaired)
	}
	if err == nil && report.Repaired > 0 {
		var after Verified
		after, err = c.verify(ctx, VerifyRequest{SoleWriter: request.SoleWriter})
		report.Equal, report.Remaining = after.Equal, after.Remaining
	}
	for i, note := range report.Notes {
		report.Notes[i] = c.definition.Secrets.Redact(note)
	}
	return report, c.definition.Secrets.RedactError(err)
}

// verification is one comparison of a target with its topic.
type verification struct {
	connector *connector
	target    *target
	recorder  *recorder
	stream    *connectors.Stream
	// Records from first up to synced were settled before the target was read. Those up to seen are known of.
	first, synced, seen []int64
	// marks is how far the decisions on dead letters had got.
	marks []int64
	// unfit counts the settled rows that today's definition or table refuses, and that are no dead letters.
	unfit  int64
	report Verified
}

func (v *verification) note(format string, args ...any) {
	v.report.Notes = append(v.report.Notes, fmt.Sprintf(format, args...))
}

func (c *connector) verify(ctx context.Context, request VerifyRequest) (Verified, error) {
	return c.verifyWith(ctx, request, nil)
}

// verifyWith calls touch, unless it is nil, once a copy that may differ has been read on both sides.
func (c *connector) verifyWith(ctx context.Context, request VerifyRequest, touch func(context.Context, *verification) error) (_ Verified, err error) {
	defer c.contain(&err)
	to, err := c.hub.openTarget(c.definition)
	if err != nil {
		return Verified{}, err
	}
	defer to.close()
	verifier, verifies := to.sink.(connectors.Verifier)
	if to.merges() {
		return Verified{}, fmt.Errorf("%w: a Base+Log target cannot be verified", ErrBadRequest)
	} else if !verifies {
		return Verified{}, fmt.Errorf("%w: a %s sink cannot be verified, since nothing reads it back", ErrBadRequest, c.definition.Sink.Type)
	}
	v := &verification{connector: c, target: to, report: Verified{Notes: []string{}}}
	options := reconcile.Options{SoleWriter: request.SoleWriter, Repairs: request.Repair}
	if c.definition.Job != nil {
		options = copyOptions(c.definition, request)
	} else if options.Gaps, err = v.bound(ctx); err != nil {
		return Verified{}, err
	}
	book, err := reconcile.New(options)
	if err != nil {
		return Verified{}, err
	}
	defer book.Close()
	v.recorder = newRecorder(to, verifier, book)
	if options.Copy != nil {
		err = v.compareCopy(ctx, options.SoleWriter, touch)
	} else if err = v.compare(ctx); err == nil && request.Repair && !v.report.Equal {
		err = v.repair(ctx)
	}
	return v.report, err
}

// bound fixes the records to judge by, and reports whether others may have been delivered.
func (v *verification) bound(ctx context.Context) (gaps bool, err error) {
	c := v.connector
	progress, err := c.subscription.Progress(ctx)
	if err != nil {
		return false, err
	}
	v.stream = &connectors.Stream{Name: c.subscription.Topic, Incarnation: progress.Incarnation()}
	for i, p := range progress.Partitions {
		first := p.First
		if start := progress.Start(i); start > first && c.definition.Source.Topic.Start.Moment != subscription.Earliest {
			first = start
			v.note("the connector started partition %d at offset %d, so earlier records are not judged", i, start)
		} else if first > 0 {
			v.note("retention has removed offsets 0 to %d of partition %d, so what only they wrote is not judged", first-1, i)
		}
		if since := progress.Since(i); since > first {
			first = since
			v.note("partition %d was restored or moved at offset %d, so earlier records are not judged", i, since)
		}
		if p.Problem != "" {
			v.note("partition %d: %s", i, p.Problem)
		}
		gaps = gaps || first > 0 || p.Problem != ""
		v.first, v.synced = append(v.first, first), append(v.synced, max(first, min(p.Sync.Offset, p.End)))
	}
	v.seen = v.synced
	settings, err := c.hub.cluster.TopicConfigs(c.subscription.Topic)
	if strings.Contains(settings["cleanup.policy"], "compact") {
		gaps = true
		v.note("the topic is compacted, so what only its removed records wrote is not judged")
	}
	return gaps, err
}

func (v *verification) compare(ctx context.Context) (err error) {
	r := v.recorder
	if v.marks, err = v.letterMarks(); err != nil {
		return err
	}
	if r.letters, err = v.connector.hub.deadLedger(ctx, v.connector.definition.Name); err != nil {
		return err
	}
	if err := v.expect(ctx); err != nil {
		return err
	}
	if err := v.readBack(ctx); err != nil {
		return err
	}
	if err := v.catchUp(ctx); err != nil {
		return err
	}
	v.report.Result, err = r.book.Compare(ctx)
	v.conclude()
	return err
}

func (v *verification) conclude() {
	v.report.Remaining = v.report.Wrong()
	v.report.Equal = v.report.Remaining == 0 && v.unfit == 0
}

func (v *verification) readBack(ctx context.Context) error {
	r := v.recorder
	for _, table := range r.book.Tables() {
		if len(table.Unjudged) > 0 {
			v.note("%s: the server respells %s, so those values are not compared", table.Name, strings.Join(table.Unjudged, ", "))
		}
		err := r.verifier.ReadBack(ctx, &table.Table, func(row []connectors.Stored) error { return r.book.Find(table, row) })
		if errors.Is(err, connectors.ErrNoTable) {
			v.note("%s does not exist", table.Name)
		} else if err != nil {
			return fmt.Errorf("reading %s back: %w", table.Name, err)
		}
	}
	return nil
}

func (v *verification) letterMarks() ([]int64, error) {
	cluster := v.connector.hub.cluster
	topic, err := cluster.Topic(marksTopic(v.connector.definition.Name))
	if errors.Is(err, subscription.ErrNoTopic) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return cluster.Offsets(topic, subscription.Latest)
}

// catchUp takes the keys of every record that could have reached the target by now out of the comparison.
func (v *verification) catchUp(ctx context.Context) error {
	progress, err := v.connector.subscription.Progress(ctx)
	if err != nil {
		return err
	}
	marks, err := v.letterMarks()
	if err != nil {
		return err
	}
	moved := progress.Incarnation() != v.stream.Incarnation || !slices.Equal(marks, v.marks)
	from, to := make([]int64, len(progress.Partitions)), make([]int64, len(progress.Partitions))
	copy(from, v.seen)
	for i, p := range progress.Partitions {
		to[i] = p.End
		moved = moved || i < len(v.synced) && max(p.Sync.Offset, v.first[i]) < v.synced[i]
	}
	if moved {
		return errors.New("the connector was rewound, or its dead letters replayed or discarded, during the check; run it again")
	}
	v.recorder.unsettled, v.seen = true, to
	return v.convert(ctx, from, to)
}

// repair writes with delivery stopped, and leaves alone each key that has had a record since the check began.
func (v *verification) repair(ctx context.Context) error {
	if v.connector.definition.Steps != nil {
		v.note("nothing was repaired, since the rows would lack their steps' results; rewind instead")
		return nil
	}
	if v.unfit > 0 {
		v.note("nothing was repaired, since a row that no longer converts may be the latest of its key")
		return nil
	}
	write := v.recorder.real.Write
	if rewriter, ok := v.recorder.real.(connectors.Rewriter); ok {
		write = rewriter.Rewrite
	}
	var refusal *connectors.RowError
	err := v.connector.hub.holding(ctx, v.connector, func(ctx context.Context, lease *connectors.Lease) error {
		if err := v.connector.takeOver(ctx, &target{sink: v.recorder.real}, lease); err != nil {
			return err
		}
		if err := v.catchUp(ctx); err != nil {
			return err
		}
		return v.recorder.book.Repair(ctx, v.stream, func(batch *connectors.Batch) error {
			f := v.newFlush(&target{sink: writeFunc(write)}, nil)
			f.lease, f.outcomes = lease, make([]outcome, len(batch.Rows))
			rows := &outgoing{Batch: batch}
			for i := range batch.Rows {
				rows.owners = append(rows.owners, int32(i))
			}
			err := f.send(ctx, rows)
			for _, o := range f.outcomes {
				switch o.fate {
				case stored:
					v.report.Repaired++
				case refused:
					refusal = o.why
				}
			}
			return err
		})
	})
	if refusal != nil {
		v.note("the target refused some repairs, such as: %v", refusal)
	}
	return err
}

// writeFunc is a sink that has nothing to close.
type writeFunc func(context.Context, *connectors.Batch) error

func (w writeFunc) Write(ctx context.Context, batch *connectors.Batch) error { return w(ctx, batch) }
func (writeFunc) Close() error                                               { return nil }
