package inspect_test

import (
	"fmt"
	"testing"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
)

func TestTheOverviewNamesAFullDisk(t *testing.T) {
	run(t, func(r *rig) {
		follower := get[inspect.PartitionList](r, "topics/t/partitions").Partitions[0].Replicas[2].Broker
		r.want(fmt.Sprintf(`POST faults {"kind":"fill-disk","broker":%d}`, follower), 201, "")
		r.want(`POST topics/t/records {"value":"a"}`, 201, `"offset":0`)
		r.await("cluster", `"healthy":false`, fmt.Sprintf("The disk of node %d is full. Other brokers lead in its place.", follower))
		r.await("events", fmt.Sprintf("Broker %d has a disk that is full", follower))
		r.want("DELETE faults", 204, "")
		r.await("cluster", `"healthy":true`)
	}, kserve.Topic("t", 1, 3))
}
