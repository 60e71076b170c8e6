package inspect_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestTheOverviewSaysWhyAClusterIsUnwell(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:3", "lone:1:1"}}, func(_ *testing.T, s *sim.Server) {
		s.Await("cluster", `"healthy":true`, `"topics":2,"partitions":4`)
		lone := sim.Get[inspect.PartitionList](s.API, "topics/lone/partitions").Partitions[0].Leader
		s.Want(fmt.Sprintf(`POST faults {"kind":"kill","broker":%d}`, lone), 201, "")
		s.Await("cluster", `"offline":1`, `"under_replicated":3`, `"healthy":false`, "no leader", fmt.Sprint("wait for broker ", lone))
		s.Await("topics?unhealthy=true", `"total":2`)
		s.Await("events?topic=lone", `"kind":"offline"`)
		s.Await("events?topic=t", `"kind":"election"`)
		s.Want("GET topics/lone/records", 200, `"unavailable":[{"partition":0`)

		s.Want("DELETE faults", 204, "")
		s.Await("cluster", `"under_replicated":0,"below_minimum":0,"offline":0`)
		s.Await("events?topic=t", `"kind":"isr-grow"`)
	})
}

func TestAPartitionShowsEachReplicasEnd(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		s.Want(`POST topics/t/records {"value":"a","count":3}`, 201, `"offset":0`)
		held := sim.Get[inspect.PartitionList](s.API, "topics/t/partitions").Partitions[0].Replicas[2].Broker
		s.Want(fmt.Sprintf(`POST faults {"kind":"hold","broker":%d}`, held), 201, "")
		s.Want(`POST topics/t/records {"value":"a","count":4,"acks":1}`, 201, `"offset":3`)
		s.Await("topics/t/partitions", `"high_watermark":3,"last_stable":3,"log_end":7`, `"log_end":3,"lag":4`)
		sim.Equal(t, "records that can be read", len(sim.Get[browse.RecordPage](s.API, "topics/t/records").Records), "3")
	})
}

func TestTopicsAreMadeConfiguredAndDeleted(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3}, func(t *testing.T, s *sim.Server) {
		for _, name := range []string{"c", "a", "b"} {
			s.Want(`POST topics {"name":"`+name+`","partitions":5,"configs":{"retention.ms":"7"}}`, 201, `"partitions":5`)
		}
		page := sim.Get[inspect.TopicList](s.API, "topics?offset=1&limit=1")
		sim.Equal(t, "the second page", fmt.Sprintln(page.Total, len(page.Topics), page.Topics[0].Name), "3 1 b\n")
		s.Want("GET topics?offset=9", 200, `"topics":[]`)
		s.Want("GET topics?search=B", 200, `"total":1`)
		s.Want("GET topics/a/partitions?offset=4", 200, `"total":5,"partitions":[{"partition":4,`)

		s.Want(`PATCH topics/a/configs {"set":{"segment.ms":"5000"},"delete":["retention.ms"]}`, 204, "")
		s.Want("GET topics/a/configs", 200, `"segment.ms","value":"5000","overridden":true`)
		s.Want("GET topics/a/configs", 200, `"retention.ms","value":"604800000","overridden":false`)
		s.Want("DELETE topics/a", 204, "")
		s.Want("GET topics/a", 404, "no topic")

		s.Want("GET topics?limit=1001", 400, "1000")
		s.Want(`POST topics {"name":"a b"}`, 400, "a b")
		s.Want(`POST topics {"name":"d","replication_factor":4}`, 400, "4")
		s.Want(`PATCH topics/b/configs {"set":{"retention.ms":"soon"}}`, 400, "soon")
	})
}

func TestClientsAreListedWithTheirSoftwareAndErrors(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		s.Want(`POST faults {"kind":"error","error":"NOT_ENOUGH_REPLICAS","api":"Produce","times":1}`, 201, "")
		client := s.Client(kgo.ClientID("till"), kgo.SoftwareNameAndVersion("shop", "1.2"))
		must.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr())
		s.Await("clients?search=SHOP", `"total":1`, `"client_id":"till"`, `"software_version":"1.2"`, `"NOT_ENOUGH_REPLICAS"`)
		client.Close()
		s.Await("clients?search=till", `"connections":0`)
	})
}
