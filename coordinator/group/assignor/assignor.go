// Package assignor shares the partitions of a consumer group's topics among its members.
//
// An assignor is a pure function. It gives every partition of a subscribed topic to exactly one of
// the topic's subscribers, and the same input always gives the same result. Getting the members
// there safely is the coordinator's job.
//
// It is part of the broker's insides and may change in any release.
package assignor

import "github.com/kserve-broker/kserve/cluster/metadata"

// Member is a member of the group.
type Member struct {
	ID         string
	InstanceID string // empty unless the member is static
	// Previous is what the member was last meant to have. It may name partitions that are gone, or
	// that another member's also names.
	Previous []metadata.PartitionID
}

// Topic is a topic that somebody subscribes to.
type Topic struct {
	ID         metadata.UUID
	Partitions int32
	// Subscribers are indexes into the members, ascending. There is at least one.
	Subscribers []int
}

// Func returns the partitions of each member, sorted by [metadata.PartitionID.Compare].
type Func func(members []Member, topics []Topic) [][]metadata.PartitionID

// Named returns the assignor that Kafka knows by the name, or nil.
func Named(name string) Func {
	switch name {
	case "uniform":
		return Uniform
	case "range":
		return Range
	}
	return nil
}
