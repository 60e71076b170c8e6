package group

import (
	"cmp"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/flexible"
)

// principalTag marks the one field that is not Kafka's. It lies far from the tags that Kafka hands out.
const principalTag = 10_000

// consumerGroupMetadata is the value of a groupMetadataRecord.
type consumerGroupMetadata struct {
	epoch      int32
	topicsHash int64
}

func (v *consumerGroupMetadata) fields(c *flexible.Codec) {
	c.Int32(&v.epoch)
	c.End(flexible.Tag{Code: func(c *flexible.Codec) { c.Int64(&v.topicsHash) }})
}

func (g *consumerGroup) epochRecord(epoch int32, topicsHash int64) coordinator.Record {
	return g.record(groupMetadataRecord, (&consumerGroupMetadata{epoch, topicsHash}).fields)
}

func (p *memberMetadata) fields(c *flexible.Codec) {
	c.NullableString(&p.instanceID)
	c.NullableString(&p.rack)
	c.String(&p.client.ID)
	c.String(&p.client.Host)
	flexible.Array(c, &p.topics, (*flexible.Codec).String)
	c.String(&p.pattern)
	codeMillis(c, &p.rebalanceTimeout)
	c.NullableString(&p.assignor)
	c.End(
		flexible.Tag{Omit: p.classic == nil, Code: p.classicFields},
		flexible.Tag{Number: principalTag, Omit: p.classic != nil || p.client.Principal == "", Code: func(c *flexible.Codec) {
			c.Rest(&p.client.Principal)
		}})
}

// classicFields codes a nullable struct, which begins with a byte that says whether it is there.
func (p *memberMetadata) classicFields(c *flexible.Codec) {
	present := int8(1)
	c.Int8(&present)
	if present <= 0 {
		return
	}
	p.classic = cmp.Or(p.classic, new(classicMemberMetadata))
	codeMillis(c, &p.classic.sessionTimeout)
	flexible.Array(c, &p.classic.protocols, func(c *flexible.Codec, protocol *Protocol) {
		c.String(&protocol.Name)
		c.Bytes(&protocol.Metadata)
		c.End()
	})
	c.End()
}

func codeMillis(c *flexible.Codec, d *time.Duration) {
	millis := int32(d.Milliseconds())
	c.Int32(&millis)
	*d = time.Duration(millis) * time.Millisecond
}

func (g *consumerGroup) targetRecord(memberID string, target []metadata.PartitionID) coordinator.Record {
	return g.record(targetAssignmentRecord, (&storedTarget{storedTopicsOf(target)}).fields, memberID)
}

// storedTarget is the value of a targetAssignmentRecord.
type storedTarget struct{ topics []storedTopic }

func (v *storedTarget) fields(c *flexible.Codec) {
	flexible.Array(c, &v.topics, codeTopic)
	c.End()
}

func (g *consumerGroup) assignmentRecord(memberID string, a currentAssignment) coordinator.Record {
	return g.record(currentAssignmentRecord, (&storedAssignment{a.memberEpochs, a.assigned.stored(), a.revoking.stored()}).fields, memberID)
}

// storedAssignment is the value of a currentAssignmentRecord.
type storedAssignment struct {
	memberEpochs
	assigned, revoking []storedTopic
}

func (v *storedAssignment) fields(c *flexible.Codec) {
	c.Int32(&v.epoch)
	c.Int32(&v.previousEpoch)
	c.Int8((*int8)(&v.state))
	flexible.Array(c, &v.assigned, codeTopic)
	flexible.Array(c, &v.revoking, codeTopic)
	c.End()
}

// storedTopic is one topic of a stored assignment. A target has no epochs.
type storedTopic struct {
	TopicPartitions
	epochs []int32
}

func codeTopic(c *flexible.Codec, t *storedTopic) {
	c.UUID((*[16]byte)(&t.ID))
	flexible.Array(c, &t.Partitions, (*flexible.Codec).Int32)
	c.End(flexible.Tag{Omit: t.epochs == nil, Code: func(c *flexible.Codec) { flexible.Array(c, &t.epochs, (*flexible.Codec).Int32) }})
}

func storedTopicsOf(partitions []metadata.PartitionID) (topics []storedTopic) {
	for _, t := range byTopic(partitions) {
		topics = append(topics, storedTopic{TopicPartitions: t})
	}
	return topics
}

func (list assignedPartitions) stored() []storedTopic {
	topics := storedTopicsOf(list.partitions())
	for i, t := range topics {
		for _, p := range list[:len(t.Partitions)] {
			topics[i].epochs = append(topics[i].epochs, p.since)
		}
		list = list[len(t.Partitions):]
	}
	return topics
}

// restorePartitions gives the member's epoch to the partitions that are stored without one.
func restorePartitions(topics []storedTopic, memberEpoch int32) (list assignedPartitions) {
	for _, t := range topics {
		if len(t.epochs) != len(t.Partitions) {
			t.epochs = slices.Repeat([]int32{max(memberEpoch, 0)}, len(t.Partitions))
		}
		for i, index := range t.Partitions {
			list = append(list, assignedPartition{metadata.PartitionID{Topic: t.ID, Index: index}, t.epochs[i]})
		}
	}
	return list.sorted()
}
