package group

import (
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Lists of names, members and partitions are kept sorted, so that records and answers do not depend on the order of a map.

func sortedNames(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// sortedValues returns the values of a map in the order of their keys.
func sortedValues[V any](byID map[string]V) (values []V) {
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		values = append(values, byID[id])
	}
	return values
}

// sortedPartitions sorts a list in place, and drops its duplicates.
func sortedPartitions(list []metadata.PartitionID) []metadata.PartitionID {
	slices.SortFunc(list, metadata.PartitionID.Compare)
	return slices.Compact(list)
}

// existingTopics returns the topics of the names that exist, sorted by name.
func existingTopics(image *metadata.Image, names []string) (topics []*metadata.Topic) {
	for _, name := range sortedNames(names) {
		if t := image.TopicNamed(name); t != nil {
			topics = append(topics, t)
		}
	}
	return topics
}

// TopicPartitions is some partitions of one topic.
type TopicPartitions struct {
	ID         metadata.UUID
	Partitions []int32
}

// byTopic groups sorted partitions by their topics. The result is never nil.
func byTopic(partitions []metadata.PartitionID) []TopicPartitions {
	topics := []TopicPartitions{}
	for i, id := range partitions {
		if i == 0 || id.Topic != partitions[i-1].Topic {
			topics = append(topics, TopicPartitions{ID: id.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, id.Index)
	}
	return topics
}

// appendPartitions appends some partitions of one topic to a list.
func appendPartitions(list []metadata.PartitionID, topic metadata.UUID, indexes []int32) []metadata.PartitionID {
	for _, index := range indexes {
		list = append(list, metadata.PartitionID{Topic: topic, Index: index})
	}
	return list
}
