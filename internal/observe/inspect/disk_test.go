package inspect_test

import (
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

func TestTheOverviewNamesAFullDisk(t *testing.T) {
	run(t, func(r *rig) {
		follower := sim.Get[inspect.PartitionList](r.API, "topics/t/partitions").Partitions[0].Replicas[2].Broker
		r.Want(fmt.Sprintf(`POST faults {"kind":"fill-disk","broker":%d}`, follower), 201, "")
		r.Want(`POST topics/t/records {"value":"a"}`, 201, `"offset":0`)
		r.Await("cluster", `"healthy":false`, fmt.Sprintf("The disk of node %d is full. Other brokers lead in its place.", follower))
		r.Await("events", fmt.Sprintf("Broker %d has a disk that is full", follower))
		r.Want("DELETE faults", 204, "")
		r.Await("cluster", `"healthy":true`)
	}, kserve.Topic("t", 1, 3))
}
