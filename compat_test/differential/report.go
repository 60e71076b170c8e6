package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

// failures describes the first run of each scenario that fails.
func failures(runs []*scenario.Run) (errs []error) {
	failed := map[*scenario.Scenario]bool{}
	for _, r := range runs {
		if _, err := r.Verdict(); err != nil && !failed[r.Scenario] {
			errs, failed[r.Scenario] = append(errs, err), true
		}
	}
	return errs
}

// outcome is how a scenario went, over all its versions. The worst counts.
type outcome int

const (
	skipped outcome = iota
	agrees
	differsAsListed
	fails
)

func outcomeOf(r *scenario.Run) outcome {
	switch listed, err := r.Verdict(); {
	case r.Skipped != "":
		return skipped
	case err != nil:
		return fails
	case len(listed) > 0:
		return differsAsListed
	}
	return agrees
}

// tally counts scenarios by their outcome.
type tally [fails + 1]int

// tallies counts the scenarios of each API, and all of them.
func tallies(runs []*scenario.Run) (byAPI map[string]tally, total tally) {
	worst := map[*scenario.Scenario]outcome{}
	for _, r := range runs {
		worst[r.Scenario] = max(worst[r.Scenario], outcomeOf(r))
	}
	byAPI = map[string]tally{}
	for s, o := range worst {
		t := byAPI[s.Subject()]
		t[o]++
		total[o]++
		byAPI[s.Subject()] = t
	}
	return byAPI, total
}

// report prints the failures and then the table, and returns an error if there are any.
func report(w io.Writer, runs []*scenario.Run) error {
	for _, err := range failures(runs) {
		fmt.Fprintf(w, "%v\n\n", err)
	}
	byAPI, total := tallies(runs)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name string, t tally) {
		verdict := map[bool]string{true: "FAIL"}[t[fails] > 0]
		if t[agrees]+t[differsAsListed] > 0 {
			verdict = cmp.Or(verdict, "pass")
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\n", name, cmp.Or(verdict, "not run"), t[agrees], t[differsAsListed], t[fails], t[skipped])
	}
	fmt.Fprintln(table, "API\tResult\tAgree\tListed difference\tFail\tSkipped")
	for _, name := range slices.Sorted(maps.Keys(byAPI)) {
		row(name, byAPI[name])
	}
	row("All scenarios", total)
	if err := table.Flush(); err != nil || total[fails] == 0 {
		return err
	}
	return fmt.Errorf("%d scenarios fail", total[fails])
}
