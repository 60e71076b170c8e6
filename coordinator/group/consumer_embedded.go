package group

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

// Consumers of the classic protocol embed their subscriptions and assignments in it as bytes, which
// a consumer group must understand. A later version than this one only adds fields at the end.
const newestEmbeddedVersion = 3

// classicSubscription reads what a consumer of the classic protocol subscribes to and owns. A consumer
// that rebalances eagerly owns nothing when it joins.
func classicSubscription(image *metadata.Image, protocols []Protocol) (memberMetadata, ownership, error) {
	var subscription kmsg.ConsumerMemberMetadata
	if len(protocols) == 0 || subscription.ReadFrom(protocols[0].Metadata) != nil || subscription.Version < 0 {
		return memberMetadata{}, ownership{}, kerr.InconsistentGroupProtocol
	}
	p := memberMetadata{
		topics: sortedNames(subscription.Topics), rack: orEmpty(subscription.Rack), classic: &classicMemberMetadata{protocols: protocols},
	}
	var owned []metadata.PartitionID
	for _, t := range subscription.OwnedPartitions {
		owned = appendNamed(owned, image, t.Topic, t.Partitions)
	}
	return p, ownership{stated: true, partitions: sortedPartitions(owned)}, nil
}

// decodeClassicAssignment returns the partitions in the bytes, and reports whether they hold nothing else.
func decodeClassicAssignment(image *metadata.Image, embedded []byte) (partitions []metadata.PartitionID, plain bool) {
	var assignment kmsg.ConsumerMemberAssignment
	if len(embedded) > 0 && assignment.ReadFrom(embedded) != nil {
		return nil, false
	}
	for _, t := range assignment.Topics {
		partitions = appendNamed(partitions, image, t.Topic, t.Partitions)
	}
	return sortedPartitions(partitions), len(assignment.UserData) == 0
}

// encodeClassicAssignment returns a member's assignment in the version of its subscription.
func encodeClassicAssignment(image *metadata.Image, m *consumerMember) []byte {
	subscription := kbin.Reader{Src: m.classic.protocols[0].Metadata}
	assignment := kmsg.ConsumerMemberAssignment{Version: min(subscription.Int16(), newestEmbeddedVersion)}
	for _, assigned := range byTopic(m.assigned.partitions()) {
		if t := image.Topic(assigned.ID); t != nil {
			assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{
				Topic: t.Name, Partitions: assigned.Partitions,
			})
		}
	}
	return assignment.AppendTo(nil)
}

// appendNamed appends partitions of a named topic, unless the topic does not exist.
func appendNamed(list []metadata.PartitionID, image *metadata.Image, topic string, indexes []int32) []metadata.PartitionID {
	if t := image.TopicNamed(topic); t != nil {
		return appendPartitions(list, t.ID, indexes)
	}
	return list
}
