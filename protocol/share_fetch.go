package protocol

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// appendShareFetch is appendFetch for a ShareFetch response of version 1 or 2, which has no tagged fields.
func appendShareFetch(dst []byte, holes []hole, body *kmsg.ShareFetchResponse, records []Region) ([]byte, []hole) {
	e := fetchEncoding{flexible: true}
	dst = kbin.AppendInt32(dst, body.ThrottleMillis)
	dst = kbin.AppendInt16(dst, body.ErrorCode)
	dst = kbin.AppendCompactNullableString(dst, body.ErrorMessage)
	dst = kbin.AppendInt32(dst, body.AcquisitionLockTimeoutMillis)
	dst = e.length(dst, len(body.Topics))
	for _, topic := range body.Topics {
		dst = kbin.AppendUuid(dst, topic.TopicID)
		dst = e.length(dst, len(topic.Partitions))
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			dst = appendSharePartitionState(dst, p)
			var region Region
			if len(records) > 0 {
				region, records = records[0], records[1:]
			}
			dst, holes = e.records(dst, holes, region, p.Records)
			dst = e.length(dst, len(p.AcquiredRecords))
			for _, acquired := range p.AcquiredRecords {
				dst = kbin.AppendInt64(dst, acquired.FirstOffset)
				dst = kbin.AppendInt64(dst, acquired.LastOffset)
				dst = kbin.AppendInt16(dst, acquired.DeliveryCount)
				dst = e.noTags(dst)
			}
			dst = e.noTags(dst)
		}
		dst = e.noTags(dst)
	}
	dst = e.length(dst, len(body.NodeEndpoints))
	for _, node := range body.NodeEndpoints {
		dst = appendEndpoint(dst, kmsg.FetchResponseBroker(node))
	}
	return e.noTags(dst), holes
}

// appendSharePartitionState encodes the fields that come before a partition's records.
func appendSharePartitionState(dst []byte, p *kmsg.ShareFetchResponseTopicPartition) []byte {
	dst = kbin.AppendInt32(dst, p.Partition)
	dst = kbin.AppendInt16(dst, p.ErrorCode)
	dst = kbin.AppendCompactNullableString(dst, p.ErrorMessage)
	dst = kbin.AppendInt16(dst, p.AcknowledgeErrorCode)
	dst = kbin.AppendCompactNullableString(dst, p.AcknowledgeErrorMessage)
	dst = kbin.AppendInt32(dst, p.CurrentLeader.LeaderID)
	dst = kbin.AppendInt32(dst, p.CurrentLeader.LeaderEpoch)
	return append(dst, 0)
}
