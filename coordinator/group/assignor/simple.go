package assignor

import (
	"cmp"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// SharedTopic is a topic that members of a share group subscribe to.
type SharedTopic struct {
	// Partitions are those that may be assigned.
	Partitions []metadata.PartitionID
	// Subscribers are indexes into the members, ascending. There is at least one.
	Subscribers []int
}

// Simple is the assignor of share groups. Topics that have the same subscribers are assigned together. Each of their
// partitions goes to the same number of subscribers, which is the least that leaves none of them idle. The subscribers'
// shares differ by at most one partition, and within these rules a member keeps what it had.
func Simple(members []Member, topics []SharedTopic) [][]metadata.PartitionID {
	topics = slices.Clone(topics)
	slices.SortStableFunc(topics, func(a, b SharedTopic) int { return slices.Compare(a.Subscribers, b.Subscribers) })
	result := make([][]metadata.PartitionID, len(members))
	var pooled []metadata.PartitionID
	for i, t := range topics {
		pooled = append(pooled, t.Partitions...)
		last := i+1 == len(topics) || !slices.Equal(topics[i+1].Subscribers, t.Subscribers)
		if last && len(pooled) > 0 {
			sharePool(members, t.Subscribers, pooled, result)
			pooled = nil
		}
	}
	return sorted(result)
}

// sharePool assigns partitions that all have the same subscribers, and adds them to the result.
func sharePool(members []Member, subscribers []int, partitions []metadata.PartitionID, result [][]metadata.PartitionID) {
	// In this order, a member that is given a run of partitions gets some of each topic.
	slices.SortFunc(partitions, func(a, b metadata.PartitionID) int { return cmp.Or(cmp.Compare(a.Index, b.Index), a.Compare(b)) })
	// Those who have the least from other pools are the first to get a partition more than the rest.
	subscribers = slices.Clone(subscribers)
	slices.SortStableFunc(subscribers, func(a, b int) int { return len(result[a]) - len(result[b]) })

	sharing := (len(subscribers) + len(partitions) - 1) / len(partitions)
	s := seating{partitions: partitions, seats: map[metadata.PartitionID]int{}, held: map[int][]metadata.PartitionID{}}
	for _, id := range partitions {
		s.seats[id] = sharing
	}
	quota, spare := sharing*len(partitions)/len(subscribers), sharing*len(partitions)%len(subscribers)
	for _, i := range subscribers {
		s.take(i, members[i].Previous, quota)
	}
	for _, i := range subscribers {
		if spare > 0 && len(s.held[i]) == quota && s.take(i, members[i].Previous, quota+1) {
			spare--
		}
	}
	for _, limit := range []int{quota, quota + 1} {
		for _, i := range subscribers {
			s.take(i, s.open(), limit)
		}
	}
	for i, held := range s.held {
		result[i] = append(result[i], held...)
	}
}

// seating is an assignment in the making. A partition has a seat for each member that is to share it.
type seating struct {
	partitions []metadata.PartitionID
	seats      map[metadata.PartitionID]int // counts the free ones
	held       map[int][]metadata.PartitionID
}

// open returns the partitions from the first that has a free seat.
func (s *seating) open() []metadata.PartitionID {
	for len(s.partitions) > 0 && s.seats[s.partitions[0]] == 0 {
		s.partitions = s.partitions[1:]
	}
	return s.partitions
}

// take seats a member at the wanted partitions until it has limit of them, and reports whether it has that many.
func (s *seating) take(member int, wanted []metadata.PartitionID, limit int) bool {
	for _, id := range wanted {
		held := s.held[member]
		if len(held) >= limit {
			break
		}
		// Where partitions have several seats, nobody holds more than two, so only the first can be a repetition.
		if s.seats[id] > 0 && (len(held) == 0 || held[0] != id) {
			s.seats[id]--
			s.held[member] = append(held, id)
		}
	}
	return len(s.held[member]) >= limit
}
