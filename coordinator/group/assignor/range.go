package assignor

import (
	"cmp"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Range cuts each topic into one run of partitions for each subscriber. Topics with the same
// subscribers and size are cut alike, so a member can join them by key. Static members come first,
// by instance id, and so keep their place when they return under a new member id.
func Range(members []Member, topics []Topic) [][]metadata.PartitionID {
	order := make([]int, len(members))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return comparePlaces(members[i], members[j]) })
	place := make([]int, len(members))
	for at, i := range order {
		place[i] = at
	}

	result := make([][]metadata.PartitionID, len(members))
	for _, t := range topics {
		subscribers := slices.Clone(t.Subscribers)
		slices.SortFunc(subscribers, func(i, j int) int { return place[i] - place[j] })
		next := int32(0)
		for at, i := range subscribers {
			waiting := int32(len(subscribers) - at)
			for range (t.Partitions - next + waiting - 1) / waiting {
				result[i] = append(result[i], metadata.PartitionID{Topic: t.ID, Index: next})
				next++
			}
		}
	}
	return sorted(result)
}

func comparePlaces(a, b Member) int {
	switch {
	case a.InstanceID != "" && b.InstanceID == "":
		return -1
	case a.InstanceID == "" && b.InstanceID != "":
		return 1
	}
	return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.ID, b.ID))
}

func sorted(result [][]metadata.PartitionID) [][]metadata.PartitionID {
	for _, partitions := range result {
		slices.SortFunc(partitions, metadata.PartitionID.Compare)
	}
	return result
}
