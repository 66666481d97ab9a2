package elasticsearch

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/sinkhub/sinkhub/connectors"
)

// Truncate deletes every document, and keeps the index with its mapping. A delete by query that
// arrived late would take a successor's documents too.
func (s *sink) Truncate(ctx context.Context, table *connectors.Table, lease *connectors.Lease) error {
	index := strings.ToLower(timePart.ReplaceAllString(table.Name, "*"))
	timed, own := strings.Contains(index, "*"), indexesOf(table.Name)
	search := esapi.SearchRequest{Index: []string{index}, Source: []string{"false"}, SeqNoPrimaryTerm: new(true)}
	return s.client.scroll(ctx, search, func(hits []hit) error {
		written := map[string]bool{}
		if !timed {
			written[index] = true
		}
		hits = slices.DeleteFunc(hits, func(h hit) bool {
			if timed && own.MatchString(h.Index) {
				written[h.Index] = true
			}
			return timed && !written[h.Index] // the wildcard may match another's index
		})
		for name := range written {
			if err := s.rememberDeletes(ctx, name); err != nil {
				return err
			}
		}
		if err := lease.Confirm(ctx); err != nil {
			return err
		}
		if err := cmp.Or(s.client.bulk(ctx, len(hits), func(dst []byte, i int) []byte {
			return appendAction(dst, "delete", address{hits[i].Index, hits[i].ID, hits[i].Routing}, hits[i].condition)
		})...); err != nil {
			return fmt.Errorf("some documents of %s could not be deleted: %w", index, err)
		}
		return nil
	})
}

var timeDigits = strings.NewReplacer("%Y", `\d{4}`, "%m", `[01]\d`, "%d", `[0-3]\d`, "%H", `[0-2]\d`)

// indexesOf matches the indexes that a name with times in it gives, and those behind data streams of such names.
func indexesOf(name string) *regexp.Regexp {
	pattern := timeDigits.Replace(regexp.QuoteMeta(name))
	return regexp.MustCompile(`(?i)^(` + pattern + `|\.ds-` + pattern + `-([\d.]{10}-)?\d{6})$`)
}
