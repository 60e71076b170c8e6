package group

import (
	"bytes"
	"slices"
	"sort"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/record"
)

// shareStates says which of a share group's partitions have state in the share coordinator. It is written before and after
// each call to that coordinator, so that a successor knows what to repeat. A partition is in at most one of the lists.
//
// It is a value: the methods change no list in place.
type shareStates struct {
	// initializing partitions may have state. They have not been assigned, so to initialize them again loses nothing.
	initializing []metadata.PartitionID // sorted
	// initialized partitions have state, and may be assigned.
	initialized []metadata.PartitionID // sorted
	// deleting topics may still have state in any partition.
	deleting []metadata.UUID
}

// lacking returns the partitions of the topics that are in none of the lists, sorted.
func (s shareStates) lacking(topics []*metadata.Topic) []metadata.PartitionID {
	topics = slices.DeleteFunc(slices.Clone(topics), func(t *metadata.Topic) bool { return slices.Contains(s.deleting, t.ID) })
	return withoutPartitions(withoutPartitions(allPartitions(topics), s.initialized), s.initializing)
}

// firstStartOffset returns the start offset for a partition without state. In a topic that the group reads already, such a
// partition has been added, and what was written to it before the group noticed must not be skipped.
func (s shareStates) firstStartOffset(topic metadata.UUID) record.Offset {
	if len(partitionsOfTopic(s.initialized, topic)) > 0 {
		return 0
	}
	return share.NoOffset
}

// beginInitializing leaves an initialized partition as it is. Otherwise a successor would wipe its state.
func (s shareStates) beginInitializing(partitions []metadata.PartitionID) shareStates {
	s.initializing = withoutPartitions(sortedPartitions(slices.Concat(s.initializing, partitions)), s.initialized)
	return s
}

func (s shareStates) endInitializing(partitions []metadata.PartitionID) shareStates {
	s.initialized = sortedPartitions(slices.Concat(s.initialized, partitions))
	s.initializing = withoutPartitions(s.initializing, s.initialized)
	return s
}

func (s shareStates) beginDeleting(topics []metadata.UUID) shareStates {
	s.deleting = sortedTopicIDs(slices.Concat(s.deleting, topics))
	doomed := func(id metadata.PartitionID) bool {
		_, found := slices.BinarySearchFunc(s.deleting, id.Topic, compareTopicIDs)
		return found
	}
	s.initializing = slices.DeleteFunc(slices.Clone(s.initializing), doomed)
	s.initialized = slices.DeleteFunc(slices.Clone(s.initialized), doomed)
	return s
}

func (s shareStates) endDeleting(deleted func(metadata.UUID) bool) shareStates {
	s.deleting = slices.DeleteFunc(slices.Clone(s.deleting), deleted)
	return s
}

// topics lists every topic that may have state, sorted.
func (s shareStates) topics() []metadata.UUID {
	ids := slices.Clone(s.deleting)
	for _, t := range slices.Concat(byTopic(s.initializing), byTopic(s.initialized)) {
		ids = append(ids, t.ID)
	}
	return sortedTopicIDs(ids)
}

func compareTopicIDs(a, b metadata.UUID) int { return bytes.Compare(a[:], b[:]) }

// sortedTopicIDs sorts a list in place, and drops its duplicates.
func sortedTopicIDs(ids []metadata.UUID) []metadata.UUID {
	slices.SortFunc(ids, compareTopicIDs)
	return slices.Compact(ids)
}

// allPartitions lists the partitions of the topics, sorted.
func allPartitions(topics []*metadata.Topic) (list []metadata.PartitionID) {
	for _, t := range topics {
		for p := range t.Partitions() {
			list = append(list, p.ID)
		}
	}
	return sortedPartitions(list)
}

// withoutPartitions returns a copy of a list without the partitions that a sorted list has.
func withoutPartitions(list, sorted []metadata.PartitionID) []metadata.PartitionID {
	return slices.DeleteFunc(slices.Clone(list), func(id metadata.PartitionID) bool {
		_, found := slices.BinarySearchFunc(sorted, id, metadata.PartitionID.Compare)
		return found
	})
}

// partitionsOfTopic returns the part of a sorted list that belongs to a topic.
func partitionsOfTopic(sorted []metadata.PartitionID, topic metadata.UUID) []metadata.PartitionID {
	from, _ := slices.BinarySearchFunc(sorted, metadata.PartitionID{Topic: topic}, metadata.PartitionID.Compare)
	rest := sorted[from:]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].Topic != topic })]
}
