package connectors

import (
	"context"
	"errors"
)

// A job cannot read a split again into a table with no key, unless it first takes back the rows of
// the reading that was cut short. These help it to.

// Withdrawer is a sink that can remove exactly the rows of some streams.
type Withdrawer interface {
	// Withdraw removes a table's rows whose Stream.Incarnation is among those given.
	Withdraw(ctx context.Context, table string, incarnations map[string]bool) error
}

// Prober is a Truncater that can tell whether a table has more than so many rows, without reading them all.
type Prober interface {
	HasMore(ctx context.Context, table string, than int64) (bool, error)
}

// Referenced is a Prober whose tables may have foreign keys.
type Referenced interface {
	Prober
	// Referrers lists the tables that have a foreign key to one. A table that is missing has none.
	Referrers(ctx context.Context, table string) ([]string, error)
}

type harmless struct{ error }

func (h harmless) Unwrap() error { return h.error }

// Harmless marks the error of a Write that can be tried again with no row stored twice, as when nothing was committed.
func Harmless(err error) error { return harmless{err} }

// IsHarmless reports whether err was marked with Harmless.
func IsHarmless(err error) bool {
	_, marked := errors.AsType[harmless](err)
	return marked
}
