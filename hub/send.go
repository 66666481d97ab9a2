package hub

import (
	"context"
	"errors"
	"fmt"

	"github.com/sinkhub/sinkhub/connectors"
)

// outgoing is a batch, with the index of each row's outcome.
type outgoing struct {
	*connectors.Batch
	owners []int32
}

func (o *outgoing) slice(from, to int) *outgoing {
	return &outgoing{o.Slice(from, to), o.owners[from:to]}
}

// send writes a batch and records each row's fate. It returns nil only if every row has one.
func (f *flush) send(ctx context.Context, batch *outgoing) error {
	if len(batch.Rows) == 0 {
		return nil
	}
	var err error
	folded, into := batch.Fold()
	if f.diverts == nil || !f.diverts(batch) {
		err = f.target.write(ctx, f.lease, folded)
	}
	if verdicts, ok := errors.AsType[connectors.Verdicts](err); ok {
		if len(verdicts) != len(folded.Rows) {
			return fmt.Errorf("the sink gave %d verdicts for %d rows", len(verdicts), len(folded.Rows))
		}
		return f.inDoubt(batch.Table, f.judge(ctx, batch, verdicts, into))
	}
	if at, stands := errors.AsType[*connectors.Standoff](err); stands {
		return f.standOff(batch, at)
	}
	why, bad := errors.AsType[*connectors.RowError](err)
	switch {
	case err == nil:
		for _, owner := range batch.owners {
			f.outcomes[owner].fate = stored
		}
		return nil
	case !bad || connectors.IsTargetFault(err):
		return f.inDoubt(batch.Table, opaque(err))
	case len(batch.Rows) == 1:
		return f.refuse(batch.owners[0], why)
	}
	// The halves are cut from the unfolded rows, so a bad change does not take its key's others with it.
	half := len(batch.Rows) / 2
	if err := f.send(ctx, batch.slice(0, half)); err != nil {
		return err
	}
	return f.send(ctx, batch.slice(half, len(batch.Rows)))
}

var errStreak = errors.New("too many rows in a row cannot be stored, so the definition or the table is probably wrong")

// refuse sets one row aside, and stops the search for more once they make a streak.
func (f *flush) refuse(owner int32, why *connectors.RowError) error {
	f.outcomes[owner].fate, f.outcomes[owner].why = refused, why
	f.bears(why)
	length, limit := 0, f.streakLimit()
	for i := owner; i >= 0 && length < limit && f.outcomes[i].fate != stored && f.outcomes[i].fate != pending; i-- {
		if f.outcomes[i].fate == refused {
			length++
		}
	}
	if limit > 0 && length == limit {
		return errStreak
	} else if f.pastTolerance() {
		return errTooDirty
	}
	return nil
}

// judge applies a verdict for each folded row to the rows that it stands for.
func (f *flush) judge(ctx context.Context, batch *outgoing, verdicts connectors.Verdicts, into []int32) error {
	merged := make([]int32, len(verdicts))
	for _, at := range into {
		merged[at]++
	}
	var (
		retry  error
		unfold []int
		keys   = batch.Keys().Hashes
		// held are the keys with a row that is to be written again. Their later rows must follow it,
		// stored or not, or the retry would leave the older one standing.
		held = map[uint64]bool{}
	)
	if keys == nil {
		keys = make([]uint64, len(batch.Rows))
	}
	for i, owner := range batch.owners {
		at := int32(i)
		if into != nil {
			at = into[i]
		}
		why, bad := errors.AsType[*connectors.RowError](verdicts[at])
		switch {
		case verdicts[at] != nil && !bad:
			if retry == nil {
				retry = verdicts[at]
			}
			held[keys[i]] = len(batch.Table.Key) > 0
		case held[keys[i]] || bad && merged[at] > 1:
			held[keys[i]], unfold = true, append(unfold, i)
		case bad:
			f.outcomes[owner].fate, f.outcomes[owner].why = refused, why
			f.bears(why)
		default:
			f.outcomes[owner].fate = stored
		}
	}
	for i := 0; i < len(unfold) && retry == nil; i++ {
		retry = f.send(ctx, batch.slice(unfold[i], unfold[i]+1))
	}
	return retry
}
