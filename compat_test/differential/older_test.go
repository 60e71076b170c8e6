package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

// Only the scenarios in which a release differs from 4.4 are played. In the others, kserve runs the code that 4.4's answers check.
func TestKserveAnswersAsOlderReleasesDid(t *testing.T) {
	files := must.Value(filepath.Glob(filepath.Join(must.Value(fromRoot(releasesDir)), "*.txt")))
	if len(files) == 0 {
		t.Fatal("no release has been recorded")
	}
	for _, file := range files {
		release := strings.TrimSuffix(filepath.Base(file), ".txt")
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			s, amendments, err := loadOlder(regexp.MustCompile(""), release)
			must.NoError(t, err)
			amended, err := scenario.Amend(s.scenarios, amendments)
			must.NoError(t, err)
			must.NoError(t, s.checkListed())
			if len(amended) != len(amendments.Scenarios) {
				t.Errorf("%s has answers to scenarios that are gone: remove them", file)
			}
			c, err := startKserveAs(t.Context(), release)
			must.NoError(t, err)
			defer c.close()

			runs := scenario.PlayAll(t.Context(), amended, c.targets...)
			for _, err := range failures(runs) {
				t.Error(err)
			}
			for _, sc := range amended {
				if !slices.ContainsFunc(runs, func(r *scenario.Run) bool { return r.Scenario == sc && r.Skipped == "" }) {
					t.Errorf("%s was skipped, although Kafka has run it", sc.Place)
				}
			}
		})
	}
}
