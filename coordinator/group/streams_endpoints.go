package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Endpoint says where a member answers interactive queries, and for which partitions of its input topics it has state.
// The members of one process each have an entry, with the same address.
type Endpoint struct {
	Address         kmsg.Endpoint
	Active, Standby []InputPartitions
}

// InputPartitions is some partitions of one of an application's input topics.
type InputPartitions struct {
	Topic   string
	Indexes []int32
}

// endpoints lists the members that have an endpoint. The result is never nil.
func (g *streamsGroup) endpoints(image *metadata.Image) []Endpoint {
	endpoints := []Endpoint{}
	for _, m := range sortedValues(g.members) {
		if m.endpoint != nil {
			endpoints = append(endpoints, Endpoint{
				Address: kmsg.Endpoint{Host: m.endpoint.host, Port: m.endpoint.port},
				Active:  g.inputsOf(image, m.assigned.ids(activeRole)),
				Standby: g.inputsOf(image, m.assigned.ids(standbyRole)),
			})
		}
	}
	return endpoints
}

// inputsOf returns the partitions that some tasks read. An input may have fewer partitions than its subtopology has tasks.
func (g *streamsGroup) inputsOf(image *metadata.Image, tasks []kmsg.TaskIDs) (inputs []InputPartitions) {
	for _, ids := range tasks {
		s := g.topology.Subtopology(ids.SubtopologyID)
		if s == nil {
			continue
		}
		for _, t := range existingTopics(image, s.Inputs()) {
			if end, _ := slices.BinarySearch(ids.Partitions, t.Len()); end > 0 {
				inputs = append(inputs, InputPartitions{t.Name, ids.Partitions[:end]})
			}
		}
	}
	return inputs
}
