package inspect_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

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
			sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(_ *testing.T, s *sim.Server) {
				s.Await("cluster", `"healthy":true`, `"faults":[]`)
				broker := sim.Get[inspect.PartitionList](s.API, "topics/t/partitions").Partitions[0].Replicas[tc.replica].Broker
				s.Want(fmt.Sprintf(`POST faults {"kind":%q,"broker":%d%s}`, kind, broker, tc.more), 201, "")
				s.Want("GET cluster", 200, `"severity":"error","text":"`+strings.ReplaceAll(tc.problem, "%d", fmt.Sprint(broker)))
				s.Want("GET cluster", 200, `"local":true,"text":"`+fmt.Sprintf(tc.text, broker))
				s.Want("DELETE faults", 204, "")
				s.Await("cluster", `"healthy":true`, `"faults":[]`)
			})
		})
	}
}

func TestARuleIsSaidToActOnBrokersOnly(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Controllers: 1}, func(_ *testing.T, s *sim.Server) {
		s.Want(`POST faults {"kind":"drop"}`, 201, "")
		s.Want("GET cluster", 200, `"nodes":[1,2,3],"local":true,"text":"All requests to brokers 1, 2 and 3 lose their connection."`)
	})
}

func TestTheOverviewCountsInternalTopicsApart(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:3:3"}}, func(_ *testing.T, s *sim.Server) {
		s.Client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics("t"))
		s.Await("cluster", `"topics":1,"partitions":3,"internal_topics":1,"internal_partitions":1`)
		s.Want("GET topics", 200, `"total":1`)
	})
}

func TestNoPartitionLooksWellWhileNobodyRecordsFailures(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(_ *testing.T, s *sim.Server) {
		for _, node := range sim.Get[inspect.Overview](s.API, "cluster").LocalNodes {
			s.Want(fmt.Sprintf(`POST faults {"kind":"kill","broker":%d}`, node), 201, "")
		}
		s.Want("GET cluster", 200, `"under_replicated":null,"below_minimum":null,"offline":null,"leader_imbalance":null`)
		s.Want("GET cluster", 200, `"term":null`)
	})
}
