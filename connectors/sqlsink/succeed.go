package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"math/big"
	"slices"

	"github.com/sinkhub/sinkhub/connectors"
)

var _ connectors.Successor = (*Sink)(nil)

// Counting is a Driver whose server has counters.
type Counting interface {
	// Fittings takes a table's name as a statement has it.
	Fittings(ctx context.Context, quoted string) (*connectors.Fittings, error)
	// Advance spells the statement that gives a counter its Next.
	Advance(table string, counter connectors.Counter) string
	// AddCounter spells the statements that give a column one.
	AddCounter(ctx context.Context, table string, column *connectors.Column, counter connectors.Counter) ([]string, error)
}

// HasRows implements connectors.Successor.
func (s *Sink) HasRows(ctx context.Context, table string) (has bool, err error) {
	if _, err := s.driver.Inspect(ctx, table); err != nil {
		return false, err
	}
	err = s.driver.Each(ctx, "SELECT 1 FROM "+s.driver.Repeats().Quote.Table(table)+" LIMIT 1", func([]sql.RawBytes) error {
		has = true
		return nil
	})
	return has, err
}

// Succeed implements connectors.Successor.
func (s *Sink) Succeed(ctx context.Context, table string, source *connectors.Fittings) (done connectors.Succession, err error) {
	server, counts := s.driver.(Counting)
	if !counts {
		return done, nil
	}
	quote := s.driver.Repeats().Quote
	schema, err := s.driver.Inspect(ctx, table)
	if err != nil {
		return done, err
	}
	present, err := server.Fittings(ctx, quote.Table(table))
	if err != nil {
		return done, err
	}
	counters := slices.Clone(present.Counters)
	for _, theirs := range source.Counters {
		if at := slices.IndexFunc(counters, func(c connectors.Counter) bool { return c.Column == theirs.Column }); at < 0 {
			counters = append(counters, connectors.Counter{Column: theirs.Column, Next: theirs.Next, Step: theirs.Step})
		} else {
			counters[at].Next = further(counters[at].Step, counters[at].Next, theirs.Next)
		}
	}
	for _, counter := range counters {
		if counter.Next, err = s.pastStored(ctx, table, counter); err != nil {
			return done, err
		}
		var statements []string
		at := slices.IndexFunc(present.Counters, func(c connectors.Counter) bool { return c.Column == counter.Column })
		if at < 0 {
			if statements, err = server.AddCounter(ctx, table, &schema.Columns[schema.Find(counter.Column)], counter); err != nil {
				return done, err
			}
		} else if present.Counters[at].Next.Cmp(counter.Next) != 0 {
			statements = []string{server.Advance(table, counter)}
		}
		if at < 0 && !schema.Owned {
			done.Lacking = append(done.Lacking, connectors.Lack{
				Table: table, What: "a counter for " + counter.Column, Statement: script(statements...),
				Counter: !schema.Columns[schema.Find(counter.Column)].HasDefault,
			})
			continue
		} else if len(statements) > 0 {
			if err := s.driver.Script(ctx, statements); err != nil {
				return done, fmt.Errorf("the counter of %s: %w", counter.Column, err)
			}
		}
		done.Set = append(done.Set, connectors.CounterSet{Table: table, Column: counter.Column, Next: counter.Next.String(), Made: at < 0})
	}
	lacks := lackFinder{quote, table, schema, source, present}
	done.Lacking = slices.Concat(done.Lacking, lacks.defaults(), lacks.indexes(), lacks.constraints())
	return done, nil
}

// further picks the value that a counter with this step gives later.
func further(step int64, a, b *big.Int) *big.Int {
	if a.Cmp(b) < 0 == (step > 0) {
		return b
	}
	return a
}

func (s *Sink) pastStored(ctx context.Context, table string, counter connectors.Counter) (*big.Int, error) {
	quote, next, extreme := s.driver.Repeats().Quote, counter.Next, "max"
	if counter.Step < 0 {
		extreme = "min"
	}
	err := s.driver.Each(ctx, fmt.Sprintf("SELECT %s(%s) FROM %s", extreme, quote.Name(counter.Column), quote.Table(table)), func(row []sql.RawBytes) error {
		if stored, is := new(big.Rat).SetString(string(row[0])); is { // an empty table gives null
			whole := new(big.Int).Quo(stored.Num(), stored.Denom())
			next = further(counter.Step, next, whole.Add(whole, big.NewInt(counter.Step)))
		}
		return nil
	})
	return next, err
}
