package group

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
)

// The records of a consumer group, with Kafka's names for them. A key is the type, the group id
// and, for those about a member, its id. A value is the version 0 and a flexible struct.
const (
	groupMetadataRecord     recordType = 3 // ConsumerGroupMetadata
	memberMetadataRecord    recordType = 5 // ConsumerGroupMemberMetadata
	targetMetadataRecord    recordType = 6 // ConsumerGroupTargetAssignmentMetadata
	targetAssignmentRecord  recordType = 7 // ConsumerGroupTargetAssignmentMember
	currentAssignmentRecord recordType = 8 // ConsumerGroupCurrentMemberAssignment
)

func consumerKey(kind recordType, ids ...string) []byte {
	key := kbin.AppendInt16(nil, int16(kind))
	for _, id := range ids {
		key = kbin.AppendString(key, id)
	}
	return key
}

func newConsumerValue() []byte { return kbin.AppendInt16(nil, 0) }

// principalTag marks the one field that is not Kafka's, and lies far from the tags that it hands out.
const principalTag = 10_000

// endStruct ends a flexible struct whose only tagged field is 0, which is left out if nil.
func endStruct(b, tagged []byte) []byte {
	if tagged == nil {
		return append(b, 0)
	}
	return endWithField(b, 0, tagged)
}

func endWithField(b []byte, tag uint32, field []byte) []byte {
	return append(kbin.AppendUvarint(kbin.AppendUvarint(append(b, 1), tag), uint32(len(field))), field...)
}

// readStructEnd reads the tagged fields of a struct, and returns field 0, or nil.
func readStructEnd(r *kbin.Reader) []byte { return readField(r, 0) }

func readField(r *kbin.Reader, wanted uint32) (tagged []byte) {
	for n := r.Uvarint(); n > 0 && r.Ok(); n-- {
		tag := r.Uvarint()
		if field := r.Span(int(r.Uvarint())); tag == wanted {
			tagged = field
		}
	}
	return tagged
}

func appendOptional(b []byte, s string) []byte {
	if s == "" {
		return kbin.AppendCompactNullableString(b, nil)
	}
	return kbin.AppendCompactString(b, s)
}

func readOptional(r *kbin.Reader) string { return orEmpty(r.CompactNullableString()) }

func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func encodeGroupEpoch(group string, epoch int32, topicsHash int64) coordinator.Record {
	value := endStruct(kbin.AppendInt32(newConsumerValue(), epoch), kbin.AppendInt64(nil, topicsHash))
	return coordinator.Record{Key: consumerKey(groupMetadataRecord, group), Value: value}
}

func decodeGroupEpoch(r *kbin.Reader) (epoch int32, topicsHash int64) {
	epoch = r.Int32()
	tagged := kbin.Reader{Src: readStructEnd(r)}
	return epoch, tagged.Int64()
}

func encodeAssignmentEpoch(group string, epoch int32, now time.Time) coordinator.Record {
	value := endStruct(kbin.AppendInt32(newConsumerValue(), epoch), kbin.AppendInt64(nil, now.UnixMilli()))
	return coordinator.Record{Key: consumerKey(targetMetadataRecord, group), Value: value}
}

func encodeProfile(group, member string, p *memberMetadata) coordinator.Record {
	b := appendOptional(appendOptional(newConsumerValue(), p.instanceID), p.rack)
	b = kbin.AppendCompactString(kbin.AppendCompactString(b, p.client.ID), p.client.Host)
	b = kbin.AppendCompactArrayLen(b, len(p.topics))
	for _, topic := range p.topics {
		b = kbin.AppendCompactString(b, topic)
	}
	b = kbin.AppendCompactString(b, p.pattern)
	b = appendOptional(kbin.AppendInt32(b, int32(p.rebalanceTimeout.Milliseconds())), p.assignor)
	if p.classic == nil && p.client.Principal != "" {
		return coordinator.Record{Key: consumerKey(memberMetadataRecord, group, member), Value: endWithField(b, principalTag, []byte(p.client.Principal))}
	}
	var classic []byte
	if p.classic != nil {
		const present = 1
		classic = kbin.AppendInt32([]byte{present}, int32(p.classic.sessionTimeout.Milliseconds()))
		classic = kbin.AppendCompactArrayLen(classic, len(p.classic.protocols))
		for _, protocol := range p.classic.protocols {
			classic = endStruct(kbin.AppendCompactBytes(kbin.AppendCompactString(classic, protocol.Name), protocol.Metadata), nil)
		}
		classic = endStruct(classic, nil)
	}
	return coordinator.Record{Key: consumerKey(memberMetadataRecord, group, member), Value: endStruct(b, classic)}
}

func decodeProfile(r *kbin.Reader) (p memberMetadata, err error) {
	p.instanceID, p.rack = readOptional(r), readOptional(r)
	p.client = Client{ID: r.CompactString(), Host: r.CompactString()}
	for range r.CompactArrayLen() {
		p.topics = append(p.topics, r.CompactString())
	}
	p.topics, p.pattern = sortedNames(p.topics), readOptional(r)
	p.rebalanceTimeout, p.assignor = time.Duration(r.Int32())*time.Millisecond, readOptional(r)
	p.client.Principal = string(readField(&kbin.Reader{Src: r.Src}, principalTag))
	tagged := &kbin.Reader{Src: readStructEnd(r)}
	if tagged.Int8() <= 0 {
		return p, nil
	}
	p.classic = &classicMemberMetadata{sessionTimeout: time.Duration(tagged.Int32()) * time.Millisecond}
	for range tagged.CompactArrayLen() {
		p.classic.protocols = append(p.classic.protocols, Protocol{Name: tagged.CompactString(), Metadata: slices.Clone(tagged.CompactBytes())})
		readStructEnd(tagged)
	}
	if len(p.classic.protocols) == 0 {
		return p, errors.New("a member of the classic protocol supports no protocol")
	}
	return p, tagged.Complete()
}

func sortedNames(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func encodeTarget(group, member string, target []metadata.PartitionID) coordinator.Record {
	value := endStruct(appendGrants(newConsumerValue(), assignedSince(target, 0), false), nil)
	return coordinator.Record{Key: consumerKey(targetAssignmentRecord, group, member), Value: value}
}

func encodeHolding(group, member string, h *currentAssignment) coordinator.Record {
	b := kbin.AppendInt32(kbin.AppendInt32(newConsumerValue(), h.epoch), h.previousEpoch)
	b = appendGrants(appendGrants(kbin.AppendInt8(b, int8(h.progress)), h.assigned, true), h.revoking, true)
	return coordinator.Record{Key: consumerKey(currentAssignmentRecord, group, member), Value: endStruct(b, nil)}
}

func decodeHolding(r *kbin.Reader) currentAssignment {
	h := currentAssignment{epoch: r.Int32(), previousEpoch: r.Int32(), progress: memberState(r.Int8())}
	h.assigned = readGrants(r, max(h.epoch, 0))
	h.revoking = readGrants(r, max(h.epoch, 0))
	return h
}

func appendGrants(b []byte, list assignedPartitions, withEpochs bool) []byte {
	topics := byTopic(list.partitions())
	b = kbin.AppendCompactArrayLen(b, len(topics))
	for _, t := range topics {
		b = kbin.AppendCompactArrayLen(kbin.AppendUuid(b, t.ID), len(t.Partitions))
		var epochs []byte
		if withEpochs {
			epochs = kbin.AppendCompactArrayLen(nil, len(t.Partitions))
		}
		for i, index := range t.Partitions {
			b = kbin.AppendInt32(b, index)
			if withEpochs {
				epochs = kbin.AppendInt32(epochs, list[i].since)
			}
		}
		b, list = endStruct(b, epochs), list[len(t.Partitions):]
	}
	return b
}

// readGrants gives the epoch since to the partitions that are stored without one.
func readGrants(r *kbin.Reader, since int32) (list assignedPartitions) {
	for range r.CompactArrayLen() {
		topic, first := r.Uuid(), len(list)
		for range r.CompactArrayLen() {
			list = append(list, assignedPartition{metadata.PartitionID{Topic: topic, Index: r.Int32()}, since})
		}
		if epochs := (kbin.Reader{Src: readStructEnd(r)}); int(epochs.CompactArrayLen()) == len(list)-first {
			for i := first; i < len(list); i++ {
				list[i].since = epochs.Int32()
			}
		}
	}
	slices.SortFunc(list, func(a, b assignedPartition) int { return a.Compare(b.PartitionID) })
	return list
}

func memberTombstones(group, member string) []coordinator.Record {
	return []coordinator.Record{
		{Key: consumerKey(currentAssignmentRecord, group, member)},
		{Key: consumerKey(targetAssignmentRecord, group, member)},
		{Key: consumerKey(memberMetadataRecord, group, member)},
	}
}

// TopicPartitions is some partitions of one topic.
type TopicPartitions struct {
	ID         metadata.UUID
	Partitions []int32
}

// byTopic gathers sorted partitions. The result is never nil.
func byTopic(partitions []metadata.PartitionID) []TopicPartitions {
	topics := []TopicPartitions{}
	for i, id := range partitions {
		if i == 0 || id.Topic != partitions[i-1].Topic {
			topics = append(topics, TopicPartitions{ID: id.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, id.Index)
	}
	return topics
}
