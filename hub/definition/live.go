package definition

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
	"github.com/sinkhub/sinkhub/connectors/format/captured"
	"github.com/sinkhub/sinkhub/subscription"
)

// Live is a database whose change log is followed. Its changes reach the sink through Source.Topic.
type Live struct {
	// Settings open a connectors.Logged.
	Settings connectors.SourceSettings
	// CopiesFirst says that the tables which are there at the start are copied.
	CopiesFirst bool
	// job says how tables are copied, and size is the batch size for that.
	job  Job
	size connectors.Size
}

func (l *Live) copying() *Job {
	if l == nil {
		return nil
	}
	return &l.job
}

// ChangesTopic names the topic that holds what a live connector has captured.
func ChangesTopic(connector string) string { return connector + ".changes" }

// makeLive turns a source that reads a change log into the topic which that is captured to.
func (d *Definition) makeLive(top *document) (made bool, err error) {
	follower, may := d.Source.Bounded.(connectors.Follower)
	if !may {
		return false, nil
	}
	rows, changes := follower.Reads()
	switch {
	case !changes:
		return false, nil
	case d.Source.Type != "mysql" && d.Source.Type != "postgres":
		return true, fmt.Errorf("source: only mysql and postgres have a change log, so a %s source can only be read in full", d.Source.Type)
	case top.Schedule != nil:
		return true, errors.New("schedule: a change log is followed all the time; remove the schedule, or use read: full")
	case top.DeadLetters.Tolerance != Tolerance{}:
		return true, errors.New("dead_letters: only a job has a tolerance; a live source sets bad rows aside and goes on")
	case d.WritesTopic() == ChangesTopic(d.Name):
		return true, fmt.Errorf("sink: the hub captures the log to the topic %s; name another", ChangesTopic(d.Name))
	}
	live := &Live{Settings: d.Source.Bounded, CopiesFirst: rows, job: Job{Concurrency: 4}, size: d.Rule.Size}
	if top.Job != nil {
		live.job = *top.Job
	}
	if live.job.tolerance.Rows = new(allRows); top.Batch.Size == nil && d.Sink.jobSize > 0 {
		live.size = d.Sink.jobSize
	}
	d.Source.Live, d.Source.Bounded, d.Source.Scans = live, nil, false
	d.Source.Mapping.Live = true
	_, d.Sink.Mixes = d.Sink.Settings.(connectors.Mixer)
	d.Source.Topic = &TopicSettings{Topic: ChangesTopic(d.Name), Format: captured.Name, Start: Moment{subscription.Earliest}}
	return true, nil
}

// Copy is a live definition as a job that copies the named tables, or all if only is nil. A run resumes only one of the same order.
func (d *Definition) Copy(order string, only map[string]captured.Due) *Definition {
	job, live := *d, d.Source.Live
	job.Job, job.Rule.Size = new(live.job), live.size
	job.Job.Copies = subscription.Digest(live.job.Copies, order)
	job.Source.Topic, job.Source.Bounded, job.Source.Scans, job.Source.only = nil, live.Settings, true, only
	if slices.Contains(slices.Collect(maps.Values(only)), captured.Sifted) {
		job.Source.Mapping.Sifts = func(table *connectors.SourceTable) bool { return only[table.Name()] == captured.Sifted }
	}
	return &job
}

// IsCopy reports whether the definition is one that Copy has made.
func (d *Definition) IsCopy() bool { return d.Source.Live != nil && d.Job != nil }

// Includes reports whether a table is read.
func (s *Source) Includes(table *connectors.SourceTable) bool {
	return s.Mapping.Includes(table) && (s.only == nil || s.only[table.Name()] != 0)
}
