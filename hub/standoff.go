package hub

import (
	"github.com/sinkhub/sinkhub/connectors"
)

// standoff is a conflict that blocks the connector, with the index of its row's outcome.
type standoff struct {
	error
	owner int32
}

func (f *flush) standOff(batch *outgoing, at *connectors.Standoff) error {
	for _, owner := range batch.owners[:at.Row] {
		f.outcomes[owner].fate = stored
	}
	return &standoff{at, batch.owners[at.Row]}
}

// haltAt ends a flush at its first standoff. Other tables' later rows are read again, and their sink knows them.
func (f *flush) haltAt(first *standoff) error {
	record := f.outcomes[first.owner].record
	f.outcomes = f.outcomes[:first.owner]
	return halt{hopeless(first.error), record}
}
