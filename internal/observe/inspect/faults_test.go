package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestAFaultIsAProblemBeforeAnyWriteHasFailed(t *testing.T) {
	for kind, tc := range map[string]struct {
		replica       int
		more          string
		problem, text string
	}{
		"fill-disk":   {0, "", "The disk of node %d is full", "Node %d has a full disk."},
		"cut-clients": {0, "", "A fault has cut broker %d off from clients", "Node %d is cut off from clients."},
		"cut":         {0, "", "A fault has cut node %d off from other nodes. Writes with acks=all wait", "Node %d is cut off from all"},
		"hold":        {1, "", "A fault holds broker %d back from copying. Writes with acks=all wait", "Node %d is held back."},
		"drop":        {0, `,"api":"Produce"`, "1 fault rule makes", "Produce requests to broker %d lose their connection."},
	} {
		t.Run(kind, func(t *testing.T) {
			run(t, func(r *rig) {
				r.Await("cluster", `"healthy":true`, `"faults":[]`)
				broker := sim.Get[inspect.PartitionList](r.API, "topics/t/partitions").Partitions[0].Replicas[tc.replica].Broker
				r.Want(fmt.Sprintf(`POST faults {"kind":%q,"broker":%d%s}`, kind, broker, tc.more), 201, "")
				r.Want("GET cluster", 200, `"severity":"error","text":"`+strings.ReplaceAll(tc.problem, "%d", fmt.Sprint(broker)))
				r.Want("GET cluster", 200, `"local":true,"text":"`+fmt.Sprintf(tc.text, broker))
				r.Want("DELETE faults", 204, "")
				r.Await("cluster", `"healthy":true`, `"faults":[]`)
			}, kserve.Topic("t", 1, 3))
		})
	}
}

func TestARuleIsSaidToActOnBrokersOnly(t *testing.T) {
	run(t, func(r *rig) {
		r.Want(`POST faults {"kind":"drop"}`, 201, "")
		r.Want("GET cluster", 200, `"nodes":[1,2,3],"local":true,"text":"All requests to brokers 1, 2 and 3 lose their connection."`)
	}, kserve.Controllers(1))
}

func TestTheOverviewCountsInternalTopicsApart(t *testing.T) {
	run(t, func(r *rig) {
		r.client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"))
		r.Await("cluster", `"topics":1,"partitions":3,"internal_topics":1,"internal_partitions":1`)
		r.Want("GET topics", 200, `"total":1`)
	}, kserve.Topic("t", 3, 3))
}

func TestNoPartitionLooksWellWhileNobodyRecordsFailures(t *testing.T) {
	run(t, func(r *rig) {
		for _, node := range sim.Get[inspect.Overview](r.API, "cluster").LocalNodes {
			r.Want(fmt.Sprintf(`POST faults {"kind":"kill","broker":%d}`, node), 201, "")
		}
		r.Want("GET cluster", 200, `"under_replicated":null,"below_minimum":null,"offline":null,"leader_imbalance":null`)
		r.Want("GET cluster", 200, `"term":null`)
	}, kserve.Topic("t", 1, 3))
}
