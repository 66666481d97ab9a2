package subscription

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

// stateTopic holds the hub's state. Each value is {"version": stateVersion, "data": …}.
const (
	stateTopic   = "_sinkhub.state"
	stateVersion = 1
)

// State is a key-value store on a compacted topic, so that one node and many run the same code.
type State struct {
	cluster *Cluster

	// asking is held while the brokers are waited for, and mu never is, so that an outage holds up no reader.
	asking  sync.Mutex
	tail    Tail
	synced  time.Time
	ensured bool

	mu      sync.Mutex
	values  map[string][]byte
	changes int64
	// updated is closed when Sync has read something. It is nil while nobody waits.
	updated chan struct{}
	// observers hear of each write to a sealed key.
	observers []func(key string, data []byte)
}

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// Sync reads what any node has saved, unless that was done within maxAge.
func (s *State) Sync(ctx context.Context, maxAge time.Duration) error {
	asked := time.Now()
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.synced.After(asked.Add(-maxAge)) {
		return nil
	}
	began, restarted, changes, news := time.Now(), false, int64(0), map[string][]byte{}
	err := s.tail.CatchUp(ctx, s.cluster, stateTopic, func() { restarted = true }, func(r *Record) {
		if bytes.HasPrefix(r.Key, []byte(SealedPrefix)) {
			changes++
			var wrapped envelope[[]byte]
			_ = json.Unmarshal(r.Value, &wrapped) // anything else is as good as no value
			for _, observe := range s.observers {
				observe(string(r.Key), wrapped.Data)
			}
		}
		news[string(r.Key)] = slices.Clone(r.Value)
	})
	s.mu.Lock()
	if s.changes += changes; restarted {
		clear(s.values)
	}
	for key, value := range news {
		if s.values[key] = value; value == nil {
			delete(s.values, key)
		}
	}
	if s.updated != nil && len(news) > 0 {
		close(s.updated)
		s.updated = nil
	}
	s.mu.Unlock()
	if err != nil && !errors.Is(err, ErrNoTopic) {
		return fmt.Errorf("reading the hub's state: %w", err)
	}
	s.synced, s.ensured = began, s.ensured && err == nil
	return nil
}

// SealedPrefix starts the keys of what is stored encrypted.
const SealedPrefix = "sealed/"

// Observe has each Sync pass on every write to a sealed key, beginning with the oldest that the topic
// holds, and not only the last. observe must not call the State.
func (s *State) Observe(observe func(key string, data []byte)) {
	s.asking.Lock()
	defer s.asking.Unlock()
	s.observers, s.tail, s.synced = append(s.observers, observe), Tail{}, time.Time{}
}

// Changes counts the writes to sealed keys that have been read.
func (s *State) Changes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changes
}

// Updated closes when a Sync, by anyone in this process, next reads something.
func (s *State) Updated() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.updated == nil {
		s.updated = make(chan struct{})
	}
	return s.updated
}

// Keys lists the keys with a prefix as of the last Sync, in order.
func (s *State) Keys(prefix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var keys []string
	for key := range s.values {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// Load returns a key's value as of the last Sync.
func Load[T any](s *State, key string) (value T, found bool, err error) {
	s.mu.Lock()
	stored, found := s.values[key]
	s.mu.Unlock()
	if !found {
		return value, false, nil
	}
	value, err = unwrap[T](key, stored)
	return value, err == nil, err
}

func unwrap[T any](key string, stored []byte) (value T, err error) {
	var wrapped envelope[json.RawMessage]
	if err = json.Unmarshal(stored, &wrapped); err == nil && wrapped.Version != stateVersion {
		err = fmt.Errorf("it has format version %d and this sinkhub reads version %d", wrapped.Version, stateVersion)
	}
	if err == nil {
		err = json.Unmarshal(wrapped.Data, &value)
	}
	if err != nil {
		return value, fmt.Errorf("cannot read %s in topic %s: %w", key, stateTopic, err)
	}
	return value, nil
}

// Save stores values by key and returns once they are durable. Load sees them after the next Sync.
func Save[T any](ctx context.Context, s *State, values map[string]T) error {
	records := make([]Record, 0, len(values))
	for key, value := range values {
		encoded, err := json.Marshal(envelope[T]{stateVersion, value})
		if err != nil {
			return err
		}
		records = append(records, Record{Key: []byte(key), Value: encoded})
	}
	return s.write(ctx, records)
}

// Delete removes keys.
func (s *State) Delete(ctx context.Context, keys ...string) error {
	records := make([]Record, len(keys))
	for i, key := range keys {
		records[i].Key = []byte(key)
	}
	return s.write(ctx, records)
}

func (s *State) write(ctx context.Context, records []Record) error {
	err := s.ensure()
	if err == nil {
		err = s.cluster.ProduceAll(ctx, stateTopic, records)
	}
	if err != nil {
		return fmt.Errorf("saving the hub's state: %w", err)
	}
	return nil
}

func (s *State) ensure() (err error) {
	s.asking.Lock()
	defer s.asking.Unlock()
	if !s.ensured {
		err = s.cluster.EnsureLasting(stateTopic, "compact", map[string]string{"segment.bytes": "4194304"})
		s.ensured = err == nil
	}
	return err
}
