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

// hasRecords reports whether a response is one of those whose records a [Reply] may hold in regions.
func hasRecords(body kmsg.Response) bool {
	return body.Key() == kmsg.Fetch.Int16() || body.Key() == kmsg.ShareFetch.Int16()
}

// outlineBytes estimates the size of such a response's outline, which is its encoding without the records.
func outlineBytes(body kmsg.Response) int {
	const perEntry = 48 // the fixed fields of a partition, which outweigh a topic's and the header
	n := perEntry
	switch body := body.(type) {
	case *kmsg.FetchResponse:
		for i := range body.Topics {
			n += len(body.Topics[i].Topic) + perEntry*(1+len(body.Topics[i].Partitions))
		}
	case *kmsg.ShareFetchResponse:
		for i := range body.Topics {
			n += perEntry * (1 + len(body.Topics[i].Partitions))
		}
	}
	return n
}

func appendOutline(dst []byte, holes []hole, body kmsg.Response, records []Region) ([]byte, []hole) {
	if share, ok := body.(*kmsg.ShareFetchResponse); ok {
		return appendShareFetch(dst, holes, share, records)
	}
	return appendFetch(dst, holes, body.(*kmsg.FetchResponse), records)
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
			dst, holes = e.records(dst, holes, region, p.RecordBatches)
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

// records encodes a partition's records: as a hole for the region if there is one, and otherwise as the given bytes.
func (e fetchEncoding) records(dst []byte, holes []hole, region Region, inline []byte) ([]byte, []hole) {
	if region == nil {
		return append(e.length(dst, len(inline)), inline...), holes
	}
	size := region.Len()
	dst = e.length(dst, size)
	return dst, append(holes, hole{len(dst), size, region})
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
		field = appendEndpoint(field, b)
	}
	dst = append(dst, 1, nodeEndpointsTag)
	dst = kbin.AppendUvarint(dst, uint32(len(field)))
	return append(dst, field...)
}

func appendEndpoint(dst []byte, b kmsg.FetchResponseBroker) []byte {
	dst = kbin.AppendInt32(dst, b.NodeID)
	dst = kbin.AppendCompactString(dst, b.Host)
	dst = kbin.AppendInt32(dst, b.Port)
	dst = kbin.AppendCompactNullableString(dst, b.Rack)
	return append(dst, 0)
}
