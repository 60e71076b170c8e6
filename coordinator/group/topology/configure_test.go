package topology_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

type (
	subtopology = topology.Subtopology
	internal    = []topology.InternalTopic
)

// outcome tells what becomes of a topology on the given topics.
func outcome(subtopologies []subtopology, existing map[string]int32) string {
	t := &topology.Topology{Subtopologies: subtopologies}
	var c *topology.Configured
	err := t.Check()
	if err == nil {
		c, err = t.Configure(existing)
	}
	switch {
	case errors.Is(err, kerr.StreamsInvalidTopology):
		return "invalid"
	case c.Problem == nil:
		return fmt.Sprint("tasks ", c.Tasks)
	}
	text := fmt.Sprint("status ", c.Problem.Code)
	for _, missing := range c.Missing {
		text += fmt.Sprintf(" %s=%d", missing.Name, missing.Partitions)
	}
	return text
}

func TestConfiguringATopology(t *testing.T) {
	// The first subtopology reads what the last one writes, so one pass does not size it.
	chain := []subtopology{
		{ID: "0", RepartitionSources: internal{{Name: "r"}}, RepartitionSinks: []string{"s"}},
		{ID: "1", RepartitionSources: internal{{Name: "s"}}, Changelogs: internal{{Name: "c"}}},
		{ID: "2", Sources: []string{"t", "u"}, RepartitionSinks: []string{"r"}},
	}
	join := func(fixed int32) []subtopology {
		return []subtopology{{ID: "0", Sources: []string{"t"}, RepartitionSinks: []string{"r"}}, {
			ID: "1", Sources: []string{"u"}, RepartitionSources: internal{{Name: "r", Partitions: fixed}},
			CopartitionGroups: []topology.CopartitionGroup{{Sources: []int16{0}, RepartitionSources: []int16{0}}},
		}}
	}
	plain := []subtopology{{ID: "0", Sources: []string{"t"}}}
	for name, tc := range map[string]struct {
		subtopologies []subtopology
		existing      map[string]int32
		want          string
	}{
		"a source is missing":          {chain, map[string]int32{"t": 2}, "status 1"},
		"the largest input decides":    {chain, map[string]int32{"t": 2, "u": 3}, "status 3 c=3 r=3 s=3"},
		"some topics exist":            {chain, map[string]int32{"t": 2, "u": 3, "r": 3}, "status 3 c=3 s=3"},
		"a changelog is too small":     {chain, map[string]int32{"t": 2, "u": 3, "c": 2}, "status 2"},
		"all topics exist":             {chain, map[string]int32{"t": 2, "u": 3, "r": 3, "s": 3, "c": 3}, "tasks map[0:3 1:3 2:3]"},
		"a join sizes a repartition":   {join(0), map[string]int32{"t": 5, "u": 3}, "status 3 r=3"},
		"a fixed count suits the join": {join(3), map[string]int32{"t": 5, "u": 3}, "status 3 r=3"},
		"a fixed count does not":       {join(4), map[string]int32{"t": 5, "u": 3}, "status 2"},
		"a negative count":             {join(-1), nil, "invalid"},
		"nobody writes a repartition":  {chain[:2], nil, "invalid"},
		"as many tasks as may be":      {plain, map[string]int32{"t": 100_000}, "tasks map[0:100000]"},
		"too many tasks":               {plain, map[string]int32{"t": 100_001}, "invalid"},
		"too many topics":              {[]subtopology{{Sources: slices.Repeat([]string{"t"}, 10_001)}}, nil, "invalid"},
	} {
		if got := outcome(tc.subtopologies, tc.existing); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}
