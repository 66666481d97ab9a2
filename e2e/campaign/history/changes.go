package history

import (
	"fmt"
	"maps"
	"slices"
)

// The harms that only a log of changes can come to.
const (
	Doubled   Harm = "doubled"
	Reordered Harm = "reordered"
)

// Change is one row's insert, update or delete. No two are alike.
type Change struct {
	Table, Op string
	// Key is the row's after the change. Value is 0 in a delete.
	Key, Value int64
}

func (c Change) String() string {
	return fmt.Sprintf("%s of %s %d (%d)", c.Op, c.Table, c.Key, c.Value)
}

// CheckChanges judges a log that must hold each committed change once, and each writer's in their order.
func CheckChanges(byWriter [][]Change, log []Change) (verdict Verdict) {
	type turn struct{ writer, index int }
	made, seen, latest := map[Change]turn{}, map[Change]bool{}, make([]int, len(byWriter))
	for writer, changes := range byWriter {
		for index, change := range changes {
			made[change] = turn{writer, index}
		}
	}
	for _, change := range log {
		switch at, known := made[change]; {
		case !known:
			verdict.add(Invented, change.String(), "the topic has it, and nobody committed it")
		case seen[change]:
			verdict.add(Doubled, change.String(), "the topic has it again")
		case at.index < latest[at.writer]:
			verdict.add(Reordered, change.String(), "the topic has it after the %s", byWriter[at.writer][latest[at.writer]])
		default:
			latest[at.writer] = at.index
		}
		seen[change] = true
	}
	for _, change := range slices.Concat(byWriter...) {
		if !seen[change] {
			verdict.add(Lost, change.String(), "the topic lacks it")
		}
	}
	return verdict
}

// CheckEqual judges a table against its source. Each has a row for each id.
func CheckEqual(table string, source, target []Row) (verdict Verdict) {
	left := map[string]Row{}
	for _, row := range target {
		if left[row["id"]] != nil {
			verdict.add(Invented, table+" "+row["id"], "the target has two rows")
		}
		left[row["id"]] = row
	}
	for _, want := range source {
		subject, got := table+" "+want["id"], left[want["id"]]
		if delete(left, want["id"]); got == nil {
			verdict.add(Lost, subject, "the target lacks %.40v", want)
		} else if !maps.Equal(got, want) {
			verdict.add(Stale, subject, "the target has %.40v for %.40v", got, want)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(left)) {
		verdict.add(Stale, table+" "+id, "only the target has %.40v", left[id])
	}
	return verdict
}
