package metrics_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/sim"
)

const (
	examples = "../../../examples/monitoring/"
	manual   = "../../../docs/metrics.md"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must.NoError(t, err)
	return string(text)
}

// fullPage scrapes a cluster in which every metric has a series.
func fullPage(t *testing.T) (p page) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3", "lone:1:1"}}, func(t *testing.T, s *sim.Server) {
		produce(s, "t", 1)
		commit(s, "billing", 0, "t")
		s.InjectInto(s.Partition("lone", 0).Replicas[0], fault.Stop)
		if _, err := s.Admin.CreateTopic(t.Context(), 1, 1, nil, "t"); err == nil {
			t.Fatal("a topic was made twice")
		}
		p = await(s, "a broker is stopped", sums{"partition_offline": 1, "group_lag_records": 1})
	})
	return p
}

// families maps the name of each of kserve's metrics to its type and its labels, as the manual has them.
func (p page) families() map[string]string {
	families := map[string]string{}
	label := regexp.MustCompile(`(\w+)="`)
	for _, m := range regexp.MustCompile(`(?m)^# TYPE (kserve_\w+) (\w+)\n(.*)`).FindAllStringSubmatch(string(p), -1) {
		var labels []string
		for _, l := range label.FindAllStringSubmatch(m[3], -1) {
			if l[1] != "le" {
				labels = append(labels, l[1])
			}
		}
		families[m[1]] = m[2] + " by " + strings.Join(labels, ", ")
	}
	return families
}

func TestTheManualAndTheExamplesNameWhatExists(t *testing.T) {
	p := fullPage(t)
	served, listed := p.families(), map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(kserve_\\w+)` \\| (\\w+) \\|([^|]*)\\|").FindAllStringSubmatch(read(t, manual), -1) {
		listed[row[1]] = row[2] + " by " + strings.TrimSpace(row[3])
	}
	either := maps.Clone(served)
	maps.Copy(either, listed)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		if served[name] != listed[name] {
			t.Errorf("%s is served as %q, and listed as %q", name, served[name], listed[name])
		}
	}

	for _, path := range []string{manual, examples + "alerts.yml", examples + "dashboard.json"} {
		names := regexp.MustCompile(`\b(kserve|process|go)_\w+`).FindAllString(read(t, path), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", path)
		}
		for _, name := range names {
			if served[name] == "" && !strings.Contains(string(p), "\n"+name+"{") && !strings.Contains(string(p), "\n"+name+" ") {
				t.Errorf("%s names %s, which is not served", path, name)
			}
		}
	}
}
