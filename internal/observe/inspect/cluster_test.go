package inspect_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestTheOverviewSaysWhyAClusterIsUnwell(t *testing.T) {
	run(t, func(r *rig) {
		r.Await("cluster", `"healthy":true`, `"topics":2,"partitions":4`)
		lone := sim.Get[inspect.PartitionList](r.API, "topics/lone/partitions").Partitions[0].Leader
		r.Want(fmt.Sprintf(`POST faults {"kind":"kill","broker":%d}`, lone), 201, "")
		r.Await("cluster", `"offline":1`, `"under_replicated":3`, `"healthy":false`, "no leader", fmt.Sprint("wait for broker ", lone))
		r.Await("topics?unhealthy=true", `"total":2`)
		r.Await("events?topic=lone", `"kind":"offline"`)
		r.Await("events?topic=t", `"kind":"election"`)
		r.Want("GET topics/lone/records", 200, `"unavailable":[{"partition":0`)

		r.Want("DELETE faults", 204, "")
		r.Await("cluster", `"under_replicated":0,"below_minimum":0,"offline":0`)
		r.Await("events?topic=t", `"kind":"isr-grow"`)
	}, kserve.Topic("t", 3, 3), kserve.Topic("lone", 1, 1))
}

func TestAPartitionShowsEachReplicasEnd(t *testing.T) {
	run(t, func(r *rig) {
		r.Want(`POST topics/t/records {"value":"a","count":3}`, 201, `"offset":0`)
		held := sim.Get[inspect.PartitionList](r.API, "topics/t/partitions").Partitions[0].Replicas[2].Broker
		r.Want(fmt.Sprintf(`POST faults {"kind":"hold","broker":%d}`, held), 201, "")
		r.Want(`POST topics/t/records {"value":"a","count":4,"acks":1}`, 201, `"offset":3`)
		r.Await("topics/t/partitions", `"high_watermark":3,"last_stable":3,"log_end":7`, `"log_end":3,"lag":4`)
		equal(r, "records that can be read", len(sim.Get[browse.RecordPage](r.API, "topics/t/records").Records), "3")
	}, kserve.Topic("t", 1, 3))
}

func TestTopicsAreMadeConfiguredAndDeleted(t *testing.T) {
	run(t, func(r *rig) {
		for _, name := range []string{"c", "a", "b"} {
			r.Want(`POST topics {"name":"`+name+`","partitions":5,"configs":{"retention.ms":"7"}}`, 201, `"partitions":5`)
		}
		page := sim.Get[inspect.TopicList](r.API, "topics?offset=1&limit=1")
		equal(r, "the second page", fmt.Sprintln(page.Total, len(page.Topics), page.Topics[0].Name), "3 1 b\n")
		r.Want("GET topics?offset=9", 200, `"topics":[]`)
		r.Want("GET topics?search=B", 200, `"total":1`)
		r.Want("GET topics/a/partitions?offset=4", 200, `"total":5,"partitions":[{"partition":4,`)

		r.Want(`PATCH topics/a/configs {"set":{"segment.ms":"5000"},"delete":["retention.ms"]}`, 204, "")
		r.Want("GET topics/a/configs", 200, `"segment.ms","value":"5000","overridden":true`)
		r.Want("GET topics/a/configs", 200, `"retention.ms","value":"604800000","overridden":false`)
		r.Want("DELETE topics/a", 204, "")
		r.Want("GET topics/a", 404, "no topic")

		r.Want("GET topics?limit=1001", 400, "1000")
		r.Want(`POST topics {"name":"a b"}`, 400, "a b")
		r.Want(`POST topics {"name":"d","replication_factor":4}`, 400, "4")
		r.Want(`PATCH topics/b/configs {"set":{"retention.ms":"soon"}}`, 400, "soon")
	})
}

func TestClientsAreListedWithTheirSoftwareAndErrors(t *testing.T) {
	run(t, func(r *rig) {
		r.Want(`POST faults {"kind":"error","error":"NOT_ENOUGH_REPLICAS","api":"Produce","times":1}`, 201, "")
		client := r.client(kgo.ClientID("till"), kgo.SoftwareNameAndVersion("shop", "1.2"))
		must.NoError(r.t, client.ProduceSync(r.t.Context(), kgo.StringRecord("a")).FirstErr())
		r.Await("clients?search=SHOP", `"total":1`, `"client_id":"till"`, `"software_version":"1.2"`, `"NOT_ENOUGH_REPLICAS"`)
		client.Close()
		r.Await("clients?search=till", `"connections":0`)
	}, kserve.Topic("t", 1, 3))
}
