package subscription

import (
	"context"
	"crypto/rand"
	"strings"
)

// Owned is a value in the state that one claim's holder writes at a time. Under a plain key, a former
// holder's write that was still on its way would replace a newer one. So each holder has a key of its own,
// and the value with the highest serial counts.
type Owned[T any] struct {
	state  *State
	prefix string
	// key is empty until a value under it is past all that others, or failed saves, can have on the way.
	key string
	// serial is the highest that is known to be stored. No write goes more than one past that.
	serial int64
}

type numbered[T any] struct {
	Serial int64 `json:"serial"`
	Value  T     `json:"value"`
}

// LoadOwned returns the value as of the last Sync. Whoever has held the claim since before that Sync may save the next.
func LoadOwned[T any](s *State, name string) (value T, owned *Owned[T], err error) {
	owned = &Owned[T]{state: s, prefix: name + "/"}
	s.mu.Lock() // a Sync could swap one key for another
	defer s.mu.Unlock()
	for key, stored := range s.values {
		if !strings.HasPrefix(key, owned.prefix) {
			continue
		}
		one, err := unwrap[numbered[T]](key, stored)
		if err != nil {
			return value, nil, err
		} else if one.Serial > owned.serial {
			value, owned.serial = one.Value, one.Serial
		}
	}
	return value, owned, nil
}

// Save returns nil once the value is durable, and every later holder will load it or a newer one.
// confirm fails unless the claim is still held.
func (o *Owned[T]) Save(ctx context.Context, confirm func(context.Context) error, value T) error {
	key, writes, former := o.key, 1, []string(nil)
	if key == "" { // the first write may tie with a late one
		key, writes, former = o.prefix+rand.Text(), 2, o.state.Keys(o.prefix)
	}
	o.key = ""
	for range writes {
		if err := confirm(ctx); err != nil {
			return err
		} else if err := Save(ctx, o.state, map[string]numbered[T]{key: {o.serial + 1, value}}); err != nil {
			return err
		}
		o.serial++
	}
	if o.key = key; len(former) > 0 {
		if err := o.state.Delete(ctx, former...); err != nil {
			return err
		}
	}
	return confirm(ctx)
}
