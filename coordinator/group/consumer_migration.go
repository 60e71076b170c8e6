package group

import (
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// consumerGroupToJoin returns the consumer group with an id. It creates a missing group, and converts a classic one.
func (s *shard) consumerGroupToJoin(e *coordinator.Event, id string) (*consumerGroup, error) {
	classic, isClassic := s.groups[id].(*classicGroup)
	if s.groups[id] != nil && !isClassic {
		return s.consumerGroup(id)
	}
	if err := s.admitGroup(e, id); err != nil {
		return nil, err
	}
	records, err := newConsumerGroup(s, id).firstRecords(e, classic)
	if err != nil {
		return nil, err
	}
	switch err := e.Append(records...); {
	case errors.Is(err, kerr.MessageTooLarge):
		return nil, cannotUpgrade(id, "it would exceed max.message.bytes of __consumer_offsets")
	case err != nil:
		return nil, err
	case isClassic:
		classic.retire(e)
	}
	s.groups[id].resume(e)
	return s.consumerGroup(id)
}

// firstRecords returns the records that create the group in place of a classic group, which may be nil.
func (g *consumerGroup) firstRecords(e *coordinator.Event, classic *classicGroup) ([]coordinator.Record, error) {
	switch {
	case classic == nil:
		return []coordinator.Record{g.epochRecord(firstGroupEpoch, 0)}, nil
	case classic.empty():
		return append(classic.tombstones(), g.epochRecord(firstGroupEpoch, 0)), nil
	}
	return g.upgrade(e, classic)
}

func cannotUpgrade(id, reason string) error {
	return errcode.New(kerr.GroupIDNotFound, "The classic group %s cannot become a consumer group while it has members: %s.", id, reason)
}

// upgrade returns the records of a consumer group in which the members of a classic one go on as
// they are, with the generation as their epoch.
func (g *consumerGroup) upgrade(e *coordinator.Event, classic *classicGroup) ([]coordinator.Record, error) {
	s, id := g.shard, g.id
	switch {
	case !s.config.ConsumerGroups.Upgrade:
		return nil, cannotUpgrade(id, "group.consumer.migration.policy forbids it")
	case classic.protocolType != consumerProtocolType:
		return nil, cannotUpgrade(id, "they are not consumers")
	case len(classic.members) > s.consumerGroupLimit():
		return nil, cannotUpgrade(id, "they are more than group.consumer.max.size")
	}
	epoch, bytes := max(classic.generation, firstGroupEpoch), s.memberMetadataBytes
	var (
		records    []coordinator.Record
		subscribed []string
		taken      []metadata.PartitionID
	)
	for _, m := range sortedValues(classic.members) {
		p, owned, err := classicSubscription(e.Image, m.protocols)
		assigned, plain := decodeClassicAssignment(e.Image, m.assignment)
		if err != nil || !plain {
			return nil, cannotUpgrade(id, "their assignor exchanges data that only it understands")
		}
		p.instanceID, p.client, p.rebalanceTimeout, p.classic.sessionTimeout = m.instanceID, m.client, m.rebalanceTimeout, m.sessionTimeout

		// Between the two rounds of a cooperative rebalance, a member may still be consuming what it
		// owned when it joined and was then not assigned.
		current := currentAssignment{
			memberEpochs: memberEpochs{classic.generation, classic.generation, memberStable},
			assigned:     assignedSince(assigned, classic.generation),
		}
		current.revoking = assignedSince(slices.DeleteFunc(owned.partitions, current.assigned.has), classic.generation)
		if len(current.revoking) > 0 {
			current.state = memberUnrevoked
		}
		stored := g.record(memberMetadataRecord, p.fields, m.id)
		bytes += storedSize(stored)
		records = append(records, stored, g.targetRecord(m.id, assigned), g.assignmentRecord(m.id, current))
		subscribed, taken = append(subscribed, p.topics...), append(taken, assigned...)
	}
	if bytes > maxMemberMetadataBytes {
		return nil, cannotUpgrade(id, "the consumer groups in its partition of __consumer_offsets leave no room")
	}
	var hash int64 // A hash of 0 calls for a new target. The true hash keeps the classic leader's assignment.
	if topics := existingTopics(e.Image, subscribed); classic.state == classicStable && coversOnce(taken, topics) {
		hash = hashTopics(topics)
	}
	epochs := []coordinator.Record{g.epochRecord(epoch, hash), g.assignmentEpochRecord(epoch, e.Now)}
	return slices.Concat(classic.tombstones(), epochs, records), nil
}

// coversOnce reports whether a list has each partition of the topics once, and no other. It sorts the list.
func coversOnce(partitions []metadata.PartitionID, topics []*metadata.Topic) bool {
	var all []metadata.PartitionID
	for _, t := range topics {
		for index := range t.Len() {
			all = append(all, metadata.PartitionID{Topic: t.ID, Index: index})
		}
	}
	slices.SortFunc(partitions, metadata.PartitionID.Compare)
	return slices.Equal(partitions, sortedPartitions(all))
}

// downgrade turns the group into a classic one, and reports whether it has. All members but the
// leaver, who may be nil, speak the classic protocol. If the settings forbid it, or the group is
// too large for one batch, they are served by the consumer group as before.
func (g *consumerGroup) downgrade(e *coordinator.Event, leaver *consumerMember) (bool, error) {
	s := g.shard
	if g.classics == 0 || g.classics > s.config.Groups.MaxSize || !s.config.ConsumerGroups.Downgrade {
		return false, nil
	}
	// The group is stored as waiting for its leader's assignment, so whichever coordinator resumes it starts a rebalance.
	classic := newClassicGroup(s, g.id)
	classic.state, classic.since, classic.generation, classic.protocolType = classicCompleting, e.Now, g.epoch, consumerProtocolType
	for _, m := range g.members {
		if m != leaver {
			classic.add(&classicMember{
				id: m.id, instanceID: m.instanceID, client: m.client,
				sessionTimeout: m.classic.sessionTimeout, rebalanceTimeout: m.rebalanceTimeout, protocols: m.classic.protocols,
				assignment: encodeClassicAssignment(e.Image, m),
			})
		}
	}
	classic.leader = slices.Min(slices.Collect(maps.Keys(classic.members)))
	classic.protocol = classic.selectProtocol()
	switch err := e.Append(append(g.tombstones(), classic.record())...); {
	case errors.Is(err, kerr.MessageTooLarge):
		return false, nil
	case err != nil:
		return false, err
	}
	replayed := s.groups[g.id].(*classicGroup)
	for id, m := range replayed.members {
		m.protocols = classic.members[id].protocols // The record holds only the selected protocol.
	}
	replayed.resume(e)
	replayed.interrupted = false // The members' assignments are still valid.
	return true, nil
}
