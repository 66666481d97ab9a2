package history

import (
	"slices"
	"testing"
)

func wantHarms(t *testing.T, name string, verdict Verdict, want ...Harm) {
	t.Helper()
	var got []Harm
	for _, finding := range verdict.Findings {
		got = append(got, finding.Harm)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", name, verdict.Findings, want)
	}
}

func TestALogHasEachChangeOnceAndInOrder(t *testing.T) {
	a, b, other := Change{"t", "insert", 1, 1}, Change{"t", "update", 1, 2}, Change{"t", "insert", 2, 3}
	made := [][]Change{{a, b}, {other}}
	wantHarms(t, "writers interleave", CheckChanges(made, []Change{a, other, b}))
	wantHarms(t, "a gap", CheckChanges(made, []Change{other, b}), Lost)
	wantHarms(t, "a repeat", CheckChanges(made, []Change{a, b, a, other}), Doubled)
	wantHarms(t, "a swap", CheckChanges(made, []Change{b, a, other}), Reordered)
	wantHarms(t, "rolled back", CheckChanges(made[:1], []Change{a, b, other}), Invented)
}

func TestATableEqualsItsSource(t *testing.T) {
	one, two := Row{"id": "1", "v": "a"}, Row{"id": "2"}
	source := []Row{one, two}
	wantHarms(t, "equal", CheckEqual("t", source, []Row{two, one}))
	wantHarms(t, "missing", CheckEqual("t", source, []Row{two}), Lost)
	wantHarms(t, "a null", CheckEqual("t", source, []Row{{"id": "1"}, two}), Stale)
	wantHarms(t, "deleted", CheckEqual("t", source[:1], source), Stale)
	wantHarms(t, "twice", CheckEqual("t", source, []Row{one, one, two}), Invented)
}
