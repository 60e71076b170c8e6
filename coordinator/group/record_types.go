package group

import (
	"encoding/binary"
	"errors"

	"github.com/kserve-broker/kserve/coordinator"
)

// recordType is the first two bytes of a record's key. The numbers are Kafka's, and so are the names in the comments.
type recordType int16

const (
	legacyOffsetRecord      recordType = 0 // LegacyOffsetCommit
	offsetRecord            recordType = 1 // OffsetCommit
	classicGroupRecord      recordType = 2 // GroupMetadata
	groupMetadataRecord     recordType = 3 // ConsumerGroupMetadata
	memberMetadataRecord    recordType = 5 // ConsumerGroupMemberMetadata
	targetMetadataRecord    recordType = 6 // ConsumerGroupTargetAssignmentMetadata
	targetAssignmentRecord  recordType = 7 // ConsumerGroupTargetAssignmentMember
	currentAssignmentRecord recordType = 8 // ConsumerGroupCurrentMemberAssignment

	shareMemberMetadataRecord    recordType = 10 // ShareGroupMemberMetadata
	shareGroupMetadataRecord     recordType = 11 // ShareGroupMetadata
	shareTargetMetadataRecord    recordType = 12 // ShareGroupTargetAssignmentMetadata
	shareTargetAssignmentRecord  recordType = 13 // ShareGroupTargetAssignmentMember
	shareCurrentAssignmentRecord recordType = 14 // ShareGroupCurrentMemberAssignment
	shareStatesRecord            recordType = 15 // ShareGroupStatePartitionMetadata

	streamsGroupRecord          recordType = 17 // StreamsGroupMetadata
	streamsMemberRecord         recordType = 19 // StreamsGroupMemberMetadata
	streamsTargetMetadataRecord recordType = 20 // StreamsGroupTargetAssignmentMetadata
	streamsTargetRecord         recordType = 21 // StreamsGroupTargetAssignmentMember
	streamsAssignmentRecord     recordType = 22 // StreamsGroupCurrentMemberAssignment
	streamsTopologyRecord       recordType = 23 // StreamsGroupTopology
)

// replayer applies a record to a shard.
type replayer func(*shard, coordinator.Entry) error

// newReplayers returns the table of record types. It is the only place that lists the types of group.
func newReplayers() map[recordType]replayer {
	consumer := modernReplayer(newConsumerGroup)
	share := modernReplayer(newShareGroup)
	streams := modernReplayer(newStreamsGroup)
	return map[recordType]replayer{
		legacyOffsetRecord:      (*shard).replayOffset,
		offsetRecord:            (*shard).replayOffset,
		classicGroupRecord:      (*shard).replayClassic,
		groupMetadataRecord:     consumer,
		memberMetadataRecord:    consumer,
		targetMetadataRecord:    consumer,
		targetAssignmentRecord:  consumer,
		currentAssignmentRecord: consumer,

		shareMemberMetadataRecord:    share,
		shareGroupMetadataRecord:     share,
		shareTargetMetadataRecord:    share,
		shareTargetAssignmentRecord:  share,
		shareCurrentAssignmentRecord: share,
		shareStatesRecord:            share,

		streamsGroupRecord:          streams,
		streamsMemberRecord:         streams,
		streamsTargetMetadataRecord: streams,
		streamsTargetRecord:         streams,
		streamsAssignmentRecord:     streams,
		streamsTopologyRecord:       streams,
	}
}

// Replay implements [coordinator.Machine]. It ignores a record of a type that the table lacks.
func (s *shard) Replay(entry coordinator.Entry) error {
	if len(entry.Key) < 2 {
		return errors.New("its key is too short to name a record type")
	}
	if replay := s.replayers[recordType(binary.BigEndian.Uint16(entry.Key))]; replay != nil {
		return replay(s, entry)
	}
	return nil
}
