package group

import (
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/flexible"
)

// shareGroupMetadata is the value of a shareGroupMetadataRecord.
type shareGroupMetadata struct {
	epoch      int32
	topicsHash int64
}

func (v *shareGroupMetadata) fields(c *flexible.Codec) {
	c.Int32(&v.epoch)
	c.Int64(&v.topicsHash)
	c.End()
}

func (g *shareGroup) epochRecord(epoch int32, topicsHash int64) coordinator.Record {
	return g.record(shareGroupMetadataRecord, (&shareGroupMetadata{epoch, topicsHash}).fields)
}

func (p *shareMemberMetadata) fields(c *flexible.Codec) {
	c.NullableString(&p.rack)
	c.String(&p.client.ID)
	c.String(&p.client.Host)
	flexible.Array(c, &p.topics, (*flexible.Codec).String)
	c.End()
}

func (g *shareGroup) targetRecord(memberID string, target []metadata.PartitionID) coordinator.Record {
	return g.record(shareTargetAssignmentRecord, (&storedTarget{storedTopicsOf(target)}).fields, memberID)
}

// storedShareAssignment is the value of a shareCurrentAssignmentRecord.
type storedShareAssignment struct {
	memberEpochs
	assigned []storedTopic
}

func (v *storedShareAssignment) fields(c *flexible.Codec) {
	c.Int32(&v.epoch)
	c.Int32(&v.previousEpoch)
	c.Int8((*int8)(&v.state))
	flexible.Array(c, &v.assigned, codeTopic)
	c.End()
}

func (g *shareGroup) assignmentRecord(memberID string, a shareAssignment) coordinator.Record {
	return g.record(shareCurrentAssignmentRecord, (&storedShareAssignment{a.memberEpochs, storedTopicsOf(a.assigned)}).fields, memberID)
}

// storedShareStates is the value of a shareStatesRecord. A topic that is being deleted has no list of partitions.
type storedShareStates struct {
	initializing, initialized, deleting []namedTopic
}

// namedTopic has a topic's name for those who read the log. Replay goes by the id.
type namedTopic struct {
	TopicPartitions
	name string
}

func (v *storedShareStates) fields(c *flexible.Codec) {
	for _, topics := range []*[]namedTopic{&v.initializing, &v.initialized} {
		flexible.Array(c, topics, func(c *flexible.Codec, t *namedTopic) {
			c.UUID((*[16]byte)(&t.ID))
			c.String(&t.name)
			flexible.Array(c, &t.Partitions, (*flexible.Codec).Int32)
			c.End()
		})
	}
	flexible.Array(c, &v.deleting, func(c *flexible.Codec, t *namedTopic) {
		c.UUID((*[16]byte)(&t.ID))
		c.String(&t.name)
		c.End()
	})
	c.End()
}

// statesRecord leaves out the topics that have been deleted. The share coordinator drops their state by itself.
func (g *shareGroup) statesRecord(image *metadata.Image, s shareStates) coordinator.Record {
	named := func(topics []TopicPartitions) (kept []namedTopic) {
		for _, listed := range topics {
			if t := image.Topic(listed.ID); t != nil {
				kept = append(kept, namedTopic{listed, t.Name})
			}
		}
		return kept
	}
	var deleting []TopicPartitions
	for _, id := range s.deleting {
		deleting = append(deleting, TopicPartitions{ID: id})
	}
	value := storedShareStates{named(byTopic(s.initializing)), named(byTopic(s.initialized)), named(deleting)}
	return g.record(shareStatesRecord, value.fields)
}

func (v *storedShareStates) restore() (s shareStates) {
	partitions := func(topics []namedTopic) (list []metadata.PartitionID) {
		for _, t := range topics {
			list = appendPartitions(list, t.ID, t.Partitions)
		}
		return sortedPartitions(list)
	}
	s.initialized = partitions(v.initialized)
	s.initializing = withoutPartitions(partitions(v.initializing), s.initialized) // Kafka may list a partition as both.
	for _, t := range v.deleting {
		s.deleting = append(s.deleting, t.ID)
	}
	return s
}

func (g *shareGroup) tombstones() []coordinator.Record {
	return slices.Insert(g.modernGroup.tombstones(), 0, coordinator.Record{Key: modernKey(shareStatesRecord, g.id)})
}

func (g *shareGroup) isBlank() bool { return g.modernGroup.isBlank() && g.statesBytes == 0 }

// replay treats a tombstone as a record with the zero value.
func (g *shareGroup) replay(kind recordType, memberID string, r coordinator.Record) (err error) {
	switch kind {
	case shareGroupMetadataRecord:
		var value shareGroupMetadata
		err = flexible.Decode(r.Value, value.fields)
		g.epoch, g.topicsHash = value.epoch, value.topicsHash
	case shareTargetMetadataRecord:
		err = g.replayTargetMetadata(r)
	case shareTargetAssignmentRecord:
		var value storedTarget
		err = flexible.Decode(r.Value, value.fields)
		g.replayTarget(memberID, r, restorePartitions(value.topics, 0).partitions())
	case shareCurrentAssignmentRecord:
		var value storedShareAssignment
		err = flexible.Decode(r.Value, value.fields)
		m := g.replayMember(kind, memberID, r)
		m.shareAssignment = shareAssignment{value.memberEpochs, restorePartitions(value.assigned, 0).partitions()}
	case shareStatesRecord:
		var value storedShareStates
		err = flexible.Decode(r.Value, value.fields)
		g.shard.memberMetadataBytes += storedSize(r) - g.statesBytes
		g.states, g.statesBytes = value.restore(), storedSize(r)
		g.topicsSeen = 0 // The next heartbeat finds out whether more can be assigned.
	default:
		var value shareMemberMetadata
		err = flexible.Decode(r.Value, value.fields)
		value.topics = sortedNames(value.topics)
		m := g.replayMember(kind, memberID, r)
		g.countSubscription(m.topics, -1)
		g.countSubscription(value.topics, +1)
		m.shareMemberMetadata = value
	}
	return err
}
