package protocol

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// hole is a place in an encoded Fetch response where a region's bytes belong.
type hole struct {
	at     int
	size   int
	region Region
}

// outlineBytes estimates the size of a Fetch response's outline, which is its encoding without the records.
func outlineBytes(body *kmsg.FetchResponse) int {
	const perEntry = 48 // the fixed fields of a partition, which outweigh a topic's and the header
	n := perEntry
	for i := range body.Topics {
		n += len(body.Topics[i].Topic) + perEntry*(1+len(body.Topics[i].Partitions))
	}
	return n
}

// appendFetch encodes a Fetch response of version 0 to 18 as kmsg does, except that it leaves a
// hole for each region, and that absent records are empty: librdkafka and kafka-go reject null.
// Of the tagged fields it leaves out the snapshot id, which belongs to Kafka's own Raft.
func appendFetch(dst []byte, holes []hole, body *kmsg.FetchResponse, records []Region) ([]byte, []hole) {
	e := fetchEncoding{version: body.Version, flexible: body.IsFlexible()}
	if e.version >= 1 {
		dst = kbin.AppendInt32(dst, body.ThrottleMillis)
	}
	if e.version >= 7 {
		dst = kbin.AppendInt16(dst, body.ErrorCode)
		dst = kbin.AppendInt32(dst, body.SessionID)
	}
	dst = e.length(dst, len(body.Topics))
	for i := range body.Topics {
		topic := &body.Topics[i]
		dst = e.topicName(dst, topic)
		dst = e.length(dst, len(topic.Partitions))
		for j := range topic.Partitions {
			p := &topic.Partitions[j]
			dst = e.partitionState(dst, p)
			var region Region
			if len(records) > 0 {
				region, records = records[0], records[1:]
			}
			if region != nil {
				size := region.Len()
				dst = e.length(dst, size)
				holes = append(holes, hole{len(dst), size, region})
			} else {
				dst = append(e.length(dst, len(p.RecordBatches)), p.RecordBatches...)
			}
			if e.flexible {
				dst = appendPartitionTags(dst, p)
			}
		}
		dst = e.noTags(dst)
	}
	if e.flexible {
		dst = appendEndpointsTag(dst, body.Brokers)
	}
	return dst, holes
}

type fetchEncoding struct {
	version  int16
	flexible bool
}

// length encodes the length of a list or of bytes; -1 is null.
func (e fetchEncoding) length(dst []byte, n int) []byte {
	if e.flexible {
		return kbin.AppendUvarint(dst, uint32(n+1))
	}
	return kbin.AppendInt32(dst, int32(n))
}

func (e fetchEncoding) noTags(dst []byte) []byte {
	if e.flexible {
		return append(dst, 0)
	}
	return dst
}

func (e fetchEncoding) topicName(dst []byte, topic *kmsg.FetchResponseTopic) []byte {
	switch {
	case e.version >= 13:
		return kbin.AppendUuid(dst, topic.TopicID)
	case e.flexible:
		return kbin.AppendCompactString(dst, topic.Topic)
	default:
		return kbin.AppendString(dst, topic.Topic)
	}
}

// partitionState encodes the fields that come before a partition's records.
func (e fetchEncoding) partitionState(dst []byte, p *kmsg.FetchResponseTopicPartition) []byte {
	dst = kbin.AppendInt32(dst, p.Partition)
	dst = kbin.AppendInt16(dst, p.ErrorCode)
	dst = kbin.AppendInt64(dst, p.HighWatermark)
	if e.version < 4 {
		return dst
	}
	dst = kbin.AppendInt64(dst, p.LastStableOffset)
	if e.version >= 5 {
		dst = kbin.AppendInt64(dst, p.LogStartOffset)
	}
	if p.AbortedTransactions == nil {
		dst = e.length(dst, -1)
	} else {
		dst = e.length(dst, len(p.AbortedTransactions))
	}
	for _, aborted := range p.AbortedTransactions {
		dst = kbin.AppendInt64(dst, aborted.ProducerID)
		dst = kbin.AppendInt64(dst, aborted.FirstOffset)
		dst = e.noTags(dst)
	}
	if e.version >= 11 {
		dst = kbin.AppendInt32(dst, p.PreferredReadReplica)
	}
	return dst
}

// appendPartitionTags encodes the diverging epoch and the current leader, where they are set. Each
// is a tag, a size, and a structure that ends in tagged fields of its own. After them come the few that
// kserve's leaders send to their followers.
func appendPartitionTags(dst []byte, p *kmsg.FetchResponseTopicPartition) []byte {
	const divergingEpochTag, currentLeaderTag = 0, 1
	countAt := len(dst)
	dst = append(dst, 0)
	if d := &p.DivergingEpoch; d.Epoch != -1 || d.EndOffset != -1 {
		dst[countAt]++
		dst = append(dst, divergingEpochTag, 4+8+1)
		dst = kbin.AppendInt32(dst, d.Epoch)
		dst = kbin.AppendInt64(dst, d.EndOffset)
		dst = append(dst, 0)
	}
	if l := &p.CurrentLeader; l.LeaderID != -1 || l.LeaderEpoch != -1 {
		dst[countAt]++
		dst = append(dst, currentLeaderTag, 4+4+1)
		dst = kbin.AppendInt32(dst, l.LeaderID)
		dst = kbin.AppendInt32(dst, l.LeaderEpoch)
		dst = append(dst, 0)
	}
	if n := p.UnknownTags.Len(); n > 0 {
		dst[countAt] += byte(n)
		dst = p.UnknownTags.AppendEach(dst)
	}
	return dst
}

// appendEndpointsTag encodes the response's own tagged fields: the addresses of new leaders, if any.
func appendEndpointsTag(dst []byte, brokers []kmsg.FetchResponseBroker) []byte {
	const nodeEndpointsTag = 0
	if len(brokers) == 0 {
		return append(dst, 0)
	}
	field := kbin.AppendCompactArrayLen(nil, len(brokers))
	for _, b := range brokers {
		field = kbin.AppendInt32(field, b.NodeID)
		field = kbin.AppendCompactString(field, b.Host)
		field = kbin.AppendInt32(field, b.Port)
		field = kbin.AppendCompactNullableString(field, b.Rack)
		field = append(field, 0)
	}
	dst = append(dst, 1, nodeEndpointsTag)
	dst = kbin.AppendUvarint(dst, uint32(len(field)))
	return append(dst, field...)
}
