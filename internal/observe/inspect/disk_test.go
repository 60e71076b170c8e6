package inspect_test

import (
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestTheOverviewNamesAFullDisk(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(_ *testing.T, s *sim.Server) {
		follower := sim.Get[inspect.PartitionList](s.API, "topics/t/partitions").Partitions[0].Replicas[2].Broker
		s.Want(fmt.Sprintf(`POST faults {"kind":"fill-disk","broker":%d}`, follower), 201, "")
		s.Want(`POST topics/t/records {"value":"a"}`, 201, `"offset":0`)
		s.Await("cluster", `"healthy":false`, fmt.Sprintf("The disk of node %d is full. Other brokers lead in its place.", follower))
		s.Await("events", fmt.Sprintf("Broker %d has a disk that is full", follower))
		s.Want("DELETE faults", 204, "")
		s.Await("cluster", `"healthy":true`)
	})
}
