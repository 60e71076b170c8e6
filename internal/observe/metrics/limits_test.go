package metrics_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/sim"
)

// addTopics makes 300 topics of two partitions, on each of which four groups have committed.
func addTopics(s *sim.Server, prefix string) {
	topics := make([]string, 300)
	for i := range topics {
		topics[i] = fmt.Sprint(prefix, i)
	}
	created, err := s.Admin.CreateTopics(s.T.Context(), 2, 1, nil, topics...)
	must.NoError(s.T, err)
	must.NoError(s.T, created.Error())
	for i := range 4 {
		commit(s, fmt.Sprint(prefix, i), 0, topics...)
	}
}

func TestSeriesAreBounded(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 2, Topics: []string{"z:1:2"}}, func(t *testing.T, s *sim.Server) {
		// Those of requests grow with the APIs and errors that are used, and not with the cluster.
		series := func(p page) int {
			return strings.Count(string(p), "\nkserve_") - strings.Count(string(p), "\nkserve_request")
		}
		const others = 2 // z and the offsets topic
		addTopics(s, "a")
		before := await(s, "past every limit", sums{
			`metrics_omitted kind="partition"`: 600 + others - 500, `metrics_omitted kind="topic"`: 300 + others - 250, `metrics_omitted kind="group"`: 1200 - 1000,
			`partition_replicas topic="z"`: 2,
		})
		addTopics(s, "b")
		after := await(s, "twice as large", sums{
			`metrics_omitted kind="partition"`: 1200 + others - 500, `metrics_omitted kind="topic"`: 600 + others - 250, `metrics_omitted kind="group"`: 2400 - 1000,
			"cluster_partitions": 1200 + others, "broker_leaders": 1200 + others, `partition_replicas topic="z"`: absent,
		})
		if series(after) > series(before) {
			t.Errorf("%d series have become %d", series(before), series(after))
		}

		// The last by name gets its series back once it is busy, lagged on and in trouble.
		commit(s, "z", 0, "z")
		await(s, "z is quiet", sums{`topic_size_bytes topic="z"`: absent, `group_lag_records topic="z"`: absent})
		produce(s, "z", 1)
		await(s, "z has a record", sums{`topic_produced_records_total topic="z"`: 1, `group_lag_records topic="z"`: 1})
		s.InjectInto(s.Partition("z", 0).Replicas[1], fault.Hold)
		produce(s, "z", 1)
		await(s, "z has lost a follower", sums{`partition_in_sync_replicas topic="z"`: 1})
	})
}

func TestAFifthScrapeAtOnceIsRefused(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{}, func(t *testing.T, s *sim.Server) {
		addTopics(s, "a"+strings.Repeat("-", 200)) // so that no buffer holds a scrape
		scrapeWithoutReading := func() {
			for i, want := range []int{http.StatusOK, http.StatusOK, http.StatusOK, http.StatusOK, http.StatusServiceUnavailable} {
				resp := requestMetrics(s)
				defer resp.Body.Close() // only after the last, so that all are under way at once
				if resp.StatusCode != want {
					t.Errorf("scrape %d got %s, want %d", i+1, resp.Status, want)
				}
			}
		}
		scrapeWithoutReading()
		time.Sleep(time.Second)
		await(s, "they have hung up", sums{"node_up": 1})
	})
}
