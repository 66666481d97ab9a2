package search_test

import (
	"cmp"
	"fmt"
	"net/http"
	"testing"

	"github.com/sinkhub/sinkhub/e2e/contract"
	"github.com/sinkhub/sinkhub/e2e/harness"
	"github.com/sinkhub/sinkhub/e2e/targets"
)

func TestALiveSource(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ index, settings string }{"merged by key": {}, "appended by year": {"-%Y", ", mode: replace"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, prefix := targets.OpenSearch(t), targets.SearchIndexName()
			// The wildcard for the years matches this one too.
			_, err := server.Call(http.MethodPut, prefix+"-users-kept/_doc/1", "{}")
			harness.Must(t, err)
			target := contract.LiveTarget{
				Settings: fmt.Sprintf("type: elasticsearch, url: %q, index: '%s-{table}%s'%s", server, prefix, c.index, c.settings),
				Read: func(table string) ([]contract.Row, error) {
					hits, err := server.Hits(prefix + "-" + table + "*")
					var text []byte
					for _, hit := range hits {
						if hit.Index != prefix+"-users-kept" {
							text = append(text, hit.Source...)
						}
					}
					rows, malformed := contract.ReadJSON(text)
					return rows, cmp.Or(err, malformed)
				},
			}
			contract.RunLive(t, target)
			kept, err := server.Hits(prefix + "-users-kept")
			harness.Must(t, err)
			harness.Equal(t, "documents in another's index", len(kept), 1)
		})
	}
}
