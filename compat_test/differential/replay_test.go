package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

//go:generate go test -run TestKserveAnswersAsKafkaDid -update

var update = flag.Bool("update", false, "write the manual's table of APIs")

func TestMain(m *testing.M) {
	defer kserve.RemoveBinary()
	m.Run()
}

func TestKserveAnswersAsKafkaDid(t *testing.T) {
	s, err := loadSuite(regexp.MustCompile(""))
	must.NoError(t, err)
	must.NoError(t, s.checkListed())
	c, err := startKserve(t.Context())
	must.NoError(t, err)
	defer c.close()

	runs := scenario.PlayAll(t.Context(), s.scenarios, c.targets...)
	for _, err := range failures(runs) {
		t.Error(err)
	}
	compared, shown := map[scenario.APIVersion]bool{}, map[string]bool{}
	for _, r := range runs {
		if r.Skipped != "" {
			t.Errorf("%s was skipped: %s", r.Scenario.Place, r.Skipped)
		}
		for _, asked := range r.Asked {
			compared[asked] = true
		}
		listed, _ := r.Verdict()
		for _, id := range listed {
			shown[id] = true
		}
	}
	_, total := tallies(runs)
	t.Logf("%d scenarios agree and %d show a listed difference, in %d runs", total[agrees], total[differsAsListed], len(runs))

	for _, id := range s.listed {
		if !shown[id] {
			t.Errorf("the manual lists the difference %s, but no scenario shows it", id)
		}
	}
	advertised := c.targets[0].APIs
	for key, api := range advertised {
		for v := api.MinVersion; v <= api.MaxVersion; v++ {
			if !compared[scenario.APIVersion{Key: key, Version: v}] {
				t.Errorf("no scenario compares %s %d", key.Name(), v)
			}
		}
	}
	checkTable(t, advertised)
}

// checkTable holds the manual's table to what kserve advertises.
func checkTable(t *testing.T, advertised map[kmsg.Key]kmsg.ApiVersionsResponseApiKey) {
	const before, after = "make generate -->\n", "<!-- End of the table."
	table := "\n| Key | API | kserve | Kafka 4.4 |\n|--:|---|---|---|\n"
	for _, key := range slices.Sorted(maps.Keys(advertised)) {
		kafka, ours := scenario.KafkaVersions(key), []int16(nil)
		for v := advertised[key].MinVersion; v <= advertised[key].MaxVersion; v++ {
			if key != kmsg.Produce || v >= kafka[0] {
				ours = append(ours, v)
			}
		}
		table += fmt.Sprintf("| %d | %s | %s | %s |\n", key, key.Name(), scenario.Spans(ours), scenario.Spans(kafka))
	}
	path, err := fromRoot(manualPage)
	must.NoError(t, err)
	page, err := os.ReadFile(path)
	must.NoError(t, err)
	head, rest, _ := strings.Cut(string(page), before)
	_, tail, _ := strings.Cut(rest, after)
	switch want := head + before + table + "\n" + after + tail; {
	case *update:
		must.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	case string(page) != want:
		t.Errorf("the table of APIs in %s is stale: run make generate", manualPage)
	}
}

func TestAWrongAnswerFailsItsAPI(t *testing.T) {
	f, err := scenario.Parse("f.txt", `scenario right
> ListOffsets@1 Topics=[{Topic=$t Partitions=[{Partition=1}]}]
< Topics=[{Topic=$t Partitions=[{Partition=1 ErrorCode=UNKNOWN_TOPIC_OR_PARTITION}]}]
scenario wrong in one field
> DeleteRecords Topics=[{Topic=$t Partitions=[{Partition=1}]}]
< Topics=[{Topic=$t Partitions=[{Partition=1 LowWatermark=7 ErrorCode=UNKNOWN_TOPIC_OR_PARTITION}]}]
scenario beyond this broker
needs three-brokers
> Metadata
`)
	must.NoError(t, err)
	c := &clusters{targets: []*scenario.Target{{Addr: kserve.Start(t, kserve.Options{Brokers: 1}).Addrs()[0]}}}
	must.NoError(t, c.open(t.Context()))
	defer c.close()
	var out strings.Builder
	if report(&out, scenario.PlayAll(t.Context(), f.Scenarios, c.targets...)) == nil {
		t.Error("the run has passed")
	}
	for _, want := range []string{"f.txt:5: wrong in one field", "ListOffsets pass 1 0 0 0", "DeleteRecords FAIL 0 0 1 0", "Metadata not run 0 0 0 1"} {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("the report lacks %q:\n%s", want, &out)
		}
	}
}
