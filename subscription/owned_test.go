package subscription

import (
	"context"
	"errors"
	"testing"
)

func TestAFormerHoldersLateValueReplacesNoNewerOne(t *testing.T) {
	_, cluster := fakeCluster(t, 1)
	ctx, state := t.Context(), cluster.State()
	held := func(context.Context) error { return nil }
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	load := func(want string) *Owned[string] {
		t.Helper()
		must(state.Sync(ctx, 0))
		got, owned, err := LoadOwned[string](state, "mark")
		if must(err); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		return owned
	}
	must(load("").Save(ctx, held, "first"))
	for range 8 { // a tie would go by a map's order
		former, successor := load("first"), load("first")
		must(successor.Save(ctx, held, "newer"))
		// It was confirmed before the takeover, and its write lands only now.
		asked := 0
		err := former.Save(ctx, func(context.Context) error {
			if asked++; asked > 1 {
				return ErrClaimLost
			}
			return nil
		}, "late")
		if !errors.Is(err, ErrClaimLost) {
			t.Fatalf("got %v, want a lost claim", err)
		}
		must(load("newer").Save(ctx, held, "first"))
	}
	if load("first"); len(state.Keys("mark/")) != 1 {
		t.Fatalf("former holders' keys stay: %v", state.Keys("mark/"))
	}
}
