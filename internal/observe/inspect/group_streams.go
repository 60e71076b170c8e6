package inspect

import (
	"fmt"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/group/topology"
)

// StreamThread is what a member of a streams group has beyond a consumer.
type StreamThread struct {
	Process string `json:"process"`
	// Endpoint is the address for interactive queries, or empty.
	Endpoint string `json:"endpoint"`
	Active   Tasks  `json:"active"`
	Standby  Tasks  `json:"standby"`
}

// Tasks counts some tasks, and names the first 100 as Kafka Streams does, as in "0_3".
type Tasks struct {
	Count int      `json:"count"`
	Names []string `json:"names"`
}

func describeThread(t *group.ThreadSnapshot) *StreamThread {
	if t == nil {
		return nil
	}
	return &StreamThread{Process: t.Process, Endpoint: t.Endpoint, Active: describeTasks(t.Active), Standby: describeTasks(t.Standby)}
}

func describeTasks(list []topology.Task) Tasks {
	tasks := Tasks{Count: len(list), Names: []string{}}
	for _, task := range list[:min(len(list), maxAssigned)] {
		tasks.Names = append(tasks.Names, fmt.Sprintf("%.100s_%d", task.Subtopology, task.Partition))
	}
	return tasks
}
