package connectors

import "context"

// Policy is what a two-way sink does with a change that meets a row which was also written at its target.
type Policy string

// The policies.
const (
	Stop      Policy = "stop"
	Ignore    Policy = "ignore"
	Overwrite Policy = "overwrite"
)

// Standoff is a Write's error at a conflict that a person must decide. The rows before Row are stored, and
// no others. The hub delivers all that came before it, and blocks there.
type Standoff struct {
	Row  int
	Text string
}

func (s *Standoff) Error() string { return s.Text }

// OnceTruncater is a Truncater whose target has other writers, whose rows a repeat would remove.
type OnceTruncater interface {
	// TruncateOnce is Truncate, unless the target has already had this record or a later one.
	TruncateOnce(ctx context.Context, table *Table, at *Record, lease *Lease) error
}
