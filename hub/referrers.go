package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhub/sinkhub/connectors"
)

// Emptying a table reaches the rows that refer to it: a foreign key either refuses, or deletes or changes them.

// referrers lists the tables that have a foreign key to one.
func (t *target) referrers(ctx context.Context, name string) ([]string, error) {
	sink, knows := t.sink.(connectors.Referenced)
	if !knows {
		return nil, nil
	}
	names, err := sink.Referrers(ctx, name)
	return names, opaque(err)
}

// among finds a table by a name that may be quoted, or lack its schema.
func among(names []string, table string) (name string, found bool) {
	plain := func(name string) string {
		return "." + strings.ToLower(strings.NewReplacer(`"`, "", "`", "").Replace(name))
	}
	table = plain(table)
	at := slices.IndexFunc(names, func(name string) bool { return plain(name) == table })
	if at < 0 {
		at = slices.IndexFunc(names, func(name string) bool {
			return strings.HasSuffix(plain(name), table) || strings.HasSuffix(table, plain(name))
		})
	}
	if at < 0 {
		return "", false
	}
	return names[at], true
}

// hasRows is asked of a table that refers to another.
func (t *target) hasRows(ctx context.Context, name string) (bool, error) {
	has, err := t.sink.(connectors.Referenced).HasMore(ctx, name, 0)
	return has, opaque(err)
}

// withReferrers adds to the tables that are to be emptied those of the connector's own that refer to them.
func (t *target) withReferrers(ctx context.Context, emptied, own []string) ([]string, error) {
	for i := 0; i < len(emptied); i++ {
		referrers, err := t.referrers(ctx, emptied[i])
		if err != nil {
			return nil, err
		}
		for _, referrer := range referrers {
			if name, ours := among(own, referrer); ours {
				if !slices.Contains(emptied, name) {
					emptied = append(emptied, name)
				}
			} else if has, err := t.hasRows(ctx, referrer); err != nil {
				return nil, err
			} else if has {
				return nil, fmt.Errorf("%w: at the target %s refers to %s, and no copy would bring back its rows; drop that foreign key for the time, or pass --keep-rows",
					ErrBadRequest, referrer, emptied[i])
			}
		}
	}
	return emptied, nil
}

// emptyInTurn has each table emptied after those that refer to it, and none while another's rows may depend on it.
// A ring is cut anywhere.
func (t *target) emptyInTurn(ctx context.Context, names []string, empty func(name string) error) error {
	done := map[string]bool{} // false while its referrers are being emptied
	var visit func(name string) error
	visit = func(name string) error {
		if _, met := done[name]; met {
			return nil
		}
		done[name] = false
		referrers, err := t.referrers(ctx, name)
		if err != nil {
			return err
		}
		for _, referrer := range referrers {
			if first, goes := among(names, referrer); goes {
				if err := visit(first); err != nil {
					return err
				} else if !done[first] {
					continue
				}
			}
			if has, err := t.hasRows(ctx, referrer); err != nil {
				return err
			} else if has {
				return hopeless(fmt.Errorf("%[1]s is to be emptied and copied again, and at the target %[2]s refers to %[1]s. Drop that foreign key for the time; "+
					"or if %[2]s is the connector's too, `sinkhub recopy %[3]s` with the former's source table copies both", name, referrer, t.definition.Name))
			}
		}
		done[name] = true
		return empty(name)
	}
	for _, name := range names {
		if err := visit(name); err != nil {
			return err
		}
	}
	return nil
}
