package main

import (
	"slices"

	"github.com/kserve-broker/kserve/compat_test/internal/wander"
)

// An excuse recognises a deliberate difference. It counts only if the manual lists its id.
type excuse struct {
	id string
	// parts says that the brokers' states may differ from then on, which ends the comparison.
	parts bool
	fits  func(wander.Difference) bool
}

var excuses = []excuse{
	{"kafka-crashes", true, func(d wander.Difference) bool { return d.Last().Crashed() && !(wander.Step{Answer: d.Got}).Crashed() }},
}

// A verdict is what came of comparing two plays of a sequence.
type verdict struct {
	compared int            // how many steps
	listed   map[int]string // the ids of deliberate differences, by step
	unlisted *wander.Difference
}

func judge(kafka, got []wander.Step, listed []string) verdict {
	v := verdict{listed: map[int]string{}}
	for i := range min(len(kafka), len(got)) {
		if v.compared++; kafka[i] == got[i] {
			continue
		}
		d := wander.Difference{Steps: kafka[:i+1], Got: got[i].Answer}
		at := slices.IndexFunc(excuses, func(e excuse) bool { return slices.Contains(listed, e.id) && e.fits(d) })
		if at < 0 {
			v.unlisted = &d
			break
		}
		if v.listed[i] = excuses[at].id; excuses[at].parts {
			break
		}
	}
	return v
}
