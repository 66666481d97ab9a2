package harness

import (
	"fmt"

	"github.com/sinkhub/sinkhub/e2e/servers"
)

// Sync is a live connector, named shop, from one database to another.
type Sync struct {
	*Project
	From, To *servers.Database
	// Source and Sink are further settings, as the insides of flow mappings. Rest is further top-level lines.
	Source, Sink, Rest string
}

// NewSync follows every table, and flushes often.
func NewSync(t T, from, to *servers.Database) *Sync {
	return &Sync{Project: NewProject(t), From: from, To: to, Source: "read: full+changes", Rest: "batch: {interval: 50ms}\n"}
}

// Define stores the definition as it now stands, and returns its file's name.
func (s *Sync) Define() string {
	s.t.Helper()
	return s.Write("shop.yaml", fmt.Sprintf("name: shop\nsource: {type: %s, url: %q, %s}\nsink: {type: %s, url: %q, %s}\n%s",
		s.From.Server.Scheme, s.From.URL, s.Source, s.To.Server.Scheme, s.To.URL, s.Sink, s.Rest))
}

// Differs says how a query's results on the two databases differ, or is nil.
func (s *Sync) Differs(query string) error {
	_, want, err := Query(s.From.DB, query)
	if err != nil {
		return err
	}
	_, got, err := Query(s.To.DB, query)
	if err != nil {
		return err
	}
	for i := range min(len(got), len(want)) {
		if err := Differ(fmt.Sprintf("row %d of %s", i+1, query), got[i], want[i]); err != nil {
			return err
		}
	}
	return Differ("rows of "+query, len(got), len(want))
}

// AwaitEqual waits until each query gives the same on both databases.
func (s *Sync) AwaitEqual(queries ...string) {
	s.t.Helper()
	for _, query := range queries {
		Eventually(s.t, func() error { return s.Differs(query) })
	}
}
