package definition

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/subscription"
)

// Job is what a definition that is copied in runs has beside a connector's settings.
type Job struct {
	Concurrency    int             `yaml:"concurrency" default:"4" min:"1" max:"64" help:"How many splits each node reads side by side."`
	RowsPerSecond  int             `yaml:"rows_per_second" min:"0" help:"The most rows that all nodes together read in a second. 0 is no limit."`
	BytesPerSecond connectors.Size `yaml:"bytes_per_second" help:"The most bytes, such as 10MB, that all nodes together read in a second. A row counts as its JSON does. 0 is no limit."`
	// Copies changes with anything that decides which rows go where, and Writes with the sink's settings. Neither depends on a secret.
	Copies, Writes string
	// tolerance comes from dead_letters.
	tolerance Tolerance
}

// Tolerance returns how many dirty rows a run bears.
func (j *Job) Tolerance() Tolerance { return j.tolerance }

// Tolerance is how many of a run's rows may be set aside. If both limits are given, both hold.
type Tolerance struct {
	Rows     *RowLimit `yaml:"tolerate" help:"For a job: how many rows of a run may be set aside before it fails, or all. By default none."`
	Fraction *Fraction `yaml:"tolerate_fraction" help:"For a job: the share of a run's rows, from 0 to 1, that may be set aside. It is judged when all are read."`
}

// Most is the number of dirty rows past which a run fails at once.
func (t Tolerance) Most() int64 {
	switch {
	case t.Rows != nil:
		return int64(*t.Rows)
	case t.Fraction != nil && *t.Fraction > 0:
		return math.MaxInt64
	}
	return 0
}

// RowLimit is a number of rows, or all.
type RowLimit int64

const allRows RowLimit = math.MaxInt64

// UnmarshalText reads a whole number or the word all.
func (l *RowLimit) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if string(text) == "all" {
		n = int64(allRows)
	} else if err != nil || n < 0 {
		return fmt.Errorf("%q is neither a number of rows nor all; a share goes under tolerate_fraction", text)
	}
	*l = RowLimit(n)
	return nil
}

// Fraction is a number from 0 to 1.
type Fraction float64

// UnmarshalText reads a number such as 0.02.
func (f *Fraction) UnmarshalText(text []byte) error {
	share, err := strconv.ParseFloat(string(text), 64)
	if err != nil || !(share >= 0 && share <= 1) {
		return fmt.Errorf("%q is not a number from 0 to 1; write 2%% as 0.02", text)
	}
	*f = Fraction(share)
	return nil
}

// makeJob gives a definition its Job if it is one: if its source scans, or it has a job's settings.
func (d *Definition) makeJob(top *document) error {
	if live, err := d.makeLive(top); live {
		return err
	}
	tolerance := top.DeadLetters.Tolerance
	scripted, scripts := d.Sink.Settings.(connectors.Scripted)
	switch isJob := top.Job != nil || top.Schedule != nil || d.Source.Scans; {
	case !isJob && tolerance != (Tolerance{}):
		return errors.New("dead_letters: only a job has a tolerance; to copy this source in runs, add job: {}")
	case !isJob && scripts && scripted.Script() != "":
		return fmt.Errorf("sink: %s applies to each run of a job; to copy this source in runs, add job: {}", scripted.Script())
	case !isJob:
		return nil
	case d.Source.Topic != nil:
		return errors.New("a topic has no end, so it cannot be a job's source")
	case top.Job == nil:
		top.Job = &Job{Concurrency: 4}
	}
	// The tolerance alone says when there are too many.
	d.Job, d.MaxDeadInARow = top.Job, 0
	if d.Job.tolerance = tolerance; top.Batch.Size == nil && d.Sink.jobSize > 0 {
		d.Rule.Size = d.Sink.jobSize
	}
	return nil
}

// fingerprint digests some top-level sections, with their variables resolved. It leaves out their keys that are ignored.
func (d *decoder) fingerprint(document *yaml.Node, ignored []string, sections ...string) string {
	parts := slices.Clone(d.paths)
	var add func(*yaml.Node)
	add = func(node *yaml.Node) {
		node = resolveAlias(node)
		text, _ := d.variables.expand(node.Value, false, func(string) error { return nil }) // it has been expanded before
		parts = append(parts, d.secrets.Redact(text), strconv.Itoa(len(node.Content)))
		for _, inner := range node.Content {
			add(inner)
		}
	}
	for pair := range slices.Chunk(document.Content, 2) {
		if slices.Contains(sections, pair[0].Value) {
			section := *resolveAlias(pair[1])
			if section.Kind == yaml.MappingNode {
				section.Content = slices.Concat(slices.DeleteFunc(slices.Collect(slices.Chunk(section.Content, 2)), func(setting []*yaml.Node) bool {
					return slices.Contains(ignored, setting[0].Value)
				})...)
			}
			add(&section)
		}
	}
	return subscription.Digest(parts...)
}
