package group

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// consumerGroup is a group of the consumer protocol (KIP-848). To the [modernGroup] it adds static members, subscriptions
// by regular expression, members of the classic protocol, and the rule that a partition has one owner at a time.
// A member's target is sorted.
type consumerGroup struct {
	modernGroup[*consumerMember, []metadata.PartitionID]

	// Replay derives these fields from the members. They do not depend on the order of the records.
	static    map[string]*consumerMember   // by instance id
	owners    map[metadata.PartitionID]int // counts the members that have the partition or have yet to revoke it
	patterns  map[string]*topicPattern     // by expression
	protocols map[string]int               // counts the members of the classic protocol that support each protocol
	classics  int                          // counts the members of the classic protocol
}

func newConsumerGroup(s *shard, id string) *consumerGroup {
	g := &consumerGroup{
		static: map[string]*consumerMember{}, owners: map[metadata.PartitionID]int{},
		patterns: map[string]*topicPattern{}, protocols: map[string]int{},
	}
	g.modernGroup = newModernGroup[*consumerMember, []metadata.PartitionID](s, id, g, modernRecordTypes{
		groupMetadata: groupMetadataRecord, targetMetadata: targetMetadataRecord,
		memberMetadata: memberMetadataRecord, targetAssignment: targetAssignmentRecord, currentAssignment: currentAssignmentRecord,
	})
	return g
}

// consumerGroup returns a group of the consumer protocol, or GROUP_ID_NOT_FOUND.
func (s *shard) consumerGroup(id string) (*consumerGroup, error) {
	return groupAs[*consumerGroup](s.groups[id], id, "consumer")
}

func (g *consumerGroup) newMember(id string) *consumerMember {
	return &consumerMember{memberCore: memberCore{id: id}}
}

// memberOrInstance returns the member that a request comes from. If the request has an instance id, that must be the member's.
func (g *consumerGroup) memberOrInstance(id, instanceID string) (*consumerMember, error) {
	return g.memberOrStatic(id, instanceID, g.static)
}

func (g *consumerGroup) summary() Summary {
	return Summary{Listing{ID: g.id, ProtocolType: consumerProtocolType, State: g.state(), Type: "consumer"}, len(g.members)}
}

func (g *consumerGroup) yieldsToClassic() bool { return g.empty() }

func (g *consumerGroup) validateCommit(_ *coordinator.Event, by Committer) (partitionCheck, error) {
	m, err := g.committer(by)
	if m == nil {
		return nil, err
	}
	if !by.Transactional && m.classic == nil && by.Version < firstCommitWithEpoch {
		return nil, kerr.UnsupportedVersion
	}
	return m.validateCommitEpoch(by, m.wrongEpoch(), m.heldSince)
}

func (g *consumerGroup) validateFetch(memberID *string, epoch int32) error {
	return g.validateFetchEpoch(memberID, epoch, (*consumerMember).wrongEpoch)
}

func (g *consumerGroup) validateOffsetDelete() error { return nil }

func (g *consumerGroup) subscribedTo(topic string) bool {
	for _, p := range g.patterns {
		if p.matches(topic) {
			return true
		}
	}
	return g.subscribers[topic] > 0
}
