package elasticsearch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sinkhub/sinkhub/connectors"
)

type sink struct {
	Settings
	client *client
	zone   *time.Location
	// adopts says that changes are stored under their source's key.
	adopts bool
	// mappings holds what has been read of each index since the last Describe.
	mappings map[string]*mapping
	unmapped map[sighting]bool
	// forgetful has the indexes whose gc_deletes the server would not raise.
	forgetful map[string]bool
	// readFirst says that most documents of the last batch were stored already, so offering them as new is a waste.
	readFirst bool
}

// Open implements connectors.SinkSettings.
func (s *Settings) Open(env connectors.Env) (connectors.Sink, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	zone, _ := time.LoadLocation(s.IndexZone) // Validate has loaded it
	client, err := newClient(&s.Connection)
	if err != nil {
		return nil, err
	}
	client.requestSize = int(s.RequestSize)
	adopts := (env.Changes || env.Scans) && s.mayAdopt()
	return &sink{
		Settings: *s, client: client, zone: zone, adopts: adopts,
		mappings: map[string]*mapping{}, unmapped: map[sighting]bool{}, forgetful: map[string]bool{},
	}, nil
}

// mayAdopt is false where a delete, which carries only the key, would not say which shard or index has the document.
func (s *Settings) mayAdopt() bool {
	return len(s.Key) == 0 && !s.DataStream && s.Routing == "" && !timePart.MatchString(s.Index)
}

// Patches implements connectors.Patcher.
func (s *Settings) Patches() bool {
	return s.Mode != "replace" && s.Routing+s.TimeField == "" && (len(s.Key) > 0 || s.mayAdopt())
}

func (s *sink) Close() error {
	s.client.connections.CloseIdleConnections()
	return nil
}

func (s *sink) keyed() bool  { return len(s.Key) > 0 || s.adopts }
func (s *sink) merges() bool { return s.keyed() && s.Mode != "replace" }

// indexOf is in lower case, as every index's name must be and a source table's need not.
func (s *sink) indexOf(name string, at time.Time) string {
	return strings.ToLower(indexAt(name, at.In(s.zone)))
}

func (s *sink) Describe(ctx context.Context, name string) (*connectors.Table, error) {
	clear(s.mappings)
	index := s.indexOf(name, time.Now())
	if !validIndex(index) {
		return nil, connectors.TargetFault(fmt.Errorf("%s cannot name an index; exclude its table, or change the sink's index", connectors.Quote(index)))
	}
	m, err := s.mappingOf(ctx, index)
	if err != nil {
		return nil, err
	}
	table := s.table(name)
	table.AdoptsKey, table.Judges = s.adopts, true
	if m.indexes == 0 && !timePart.MatchString(name) {
		table.Notes = append(table.Notes, index+" does not exist yet. The server will make it, and guess the type of each field that no template gives.")
	}
	if s.forgetful[index] && !m.remembersDeletes {
		table.Notes = append(table.Notes, "The server would not raise index.gc_deletes on "+index+
			", so an insert that arrives over a minute after a later delete can bring its document back. Set it to "+deleteMemory+".")
	}
	return table, nil
}

// Dedup has nothing to remove: a repeat has the _id of its first copy.
func (s *sink) Dedup(ctx context.Context, table *connectors.Table, request connectors.DedupRequest) (connectors.DedupResult, error) {
	if len(request.Key) > 0 {
		return connectors.DedupResult{}, fmt.Errorf("to keep one document for each %v, give the sink that key", request.Key)
	}
	m, err := s.mappingOf(ctx, s.indexOf(table.Name, time.Now()))
	if err != nil {
		return connectors.DedupResult{}, err
	}
	note := "# Each document's _id is its record's origin, so a repeat lands on its first copy.\n"
	if s.adopts {
		note = "# Each document's _id is its row's key, or its record's origin if it has none, so a repeat lands on its first copy.\n"
	}
	if m.indexes > 1 {
		if request.Count || request.Apply {
			return connectors.DedupResult{}, fmt.Errorf("%s has rolled over, and repeats between its %d indexes cannot be counted or removed; they share an _id", table.Name, m.indexes)
		}
		note += "# A record that was repeated across a rollover is in two indexes under the same _id.\n"
	}
	return connectors.DedupResult{Query: note + "GET /" + strings.ToLower(timePart.ReplaceAllString(table.Name, "*")) + "/_search\n"}, nil
}
