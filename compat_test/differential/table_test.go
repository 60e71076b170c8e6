package main

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

// The scenario of ApiVersions allows whatever kserve has answered when it was recorded. This test allows only the old
// versions that the manual lists.
func TestTheTableOfAPIsIsKafkas(t *testing.T) {
	kafka := recordedAPIs(t)
	for key, oldest := range map[kmsg.Key]int16{kmsg.CreateTopics: 0, kmsg.DeleteTopics: 0, kmsg.OffsetCommit: 1, kmsg.DescribeConfigs: 0} {
		kafka[key] = [2]int16{oldest, kafka[key][1]}
	}
	for _, api := range advertisedAPIs(t) {
		key, ours := kmsg.Key(api.ApiKey), [2]int16{api.MinVersion, api.MaxVersion}
		if theirs, served := kafka[key]; !served || ours != theirs {
			t.Errorf("kserve advertises %s %v, and Kafka %v (%t)", key.Name(), ours, theirs, served)
		}
		delete(kafka, key)
	}
	for _, key := range slices.Sorted(maps.Keys(kafka)) {
		t.Errorf("kserve lacks %s", key.Name())
	}
}

func advertisedAPIs(t *testing.T) []kmsg.ApiVersionsResponseApiKey {
	c := kserve.Start(t, kserve.Options{Brokers: 1})
	resp, err := clustertest.Dial(t, c, c.Addrs()[0]).Do(t.Context(), new(kmsg.ApiVersionsRequest))
	must.NoError(t, err)
	return resp.(*kmsg.ApiVersionsResponse).ApiKeys
}

// recordedAPIs returns the oldest and the newest version of each API in Kafka's recorded answer to ApiVersions 0.
func recordedAPIs(t *testing.T) map[kmsg.Key][2]int16 {
	f, err := scenario.ReadFile("scenarios/api-versions.txt")
	must.NoError(t, err)
	steps := f.Scenarios[0].Steps
	// An answer leaves out the fields that are 0.
	entry := regexp.MustCompile(`\{(?:ApiKey=(\d+))? ?(?:MinVersion=(\d+))? ?(?:MaxVersion=(\d+))?\}`)
	number := func(digits string) int16 {
		n, _ := strconv.ParseInt(digits, 10, 16)
		return int16(n)
	}
	apis := map[kmsg.Key][2]int16{}
	for _, m := range entry.FindAllStringSubmatch(steps[len(steps)-1].Kafka[0], -1) {
		apis[kmsg.Key(number(m[1]))] = [2]int16{number(m[2]), number(m[3])}
	}
	return apis
}
