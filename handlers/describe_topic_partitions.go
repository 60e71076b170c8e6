package handlers

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// describeTopicPartitions serves DescribeTopicPartitions 0: topics in the order of their names, a page
// of partitions at a time (KIP-966). No topics means all. Unlike Metadata, it creates none.
func (b *Broker) describeTopicPartitions(_ context.Context, c *protocol.Call, req *kmsg.DescribeTopicPartitionsRequest) protocol.Reply {
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	resp := kmsg.NewPtrDescribeTopicPartitionsResponse()
	cursor := cmp.Or(req.Cursor, new(kmsg.DescribeTopicPartitionsRequestCursor))

	var names []string
	for _, t := range req.Topics {
		names = append(names, t.Topic)
	}
	slices.Sort(names)
	names, all := slices.Compact(names), len(names) == 0
	if cursor.Partition < 0 || req.Cursor != nil && !all && !slices.Contains(names, cursor.Topic) {
		for _, t := range req.Topics {
			refused := pagedTopic(t.Topic, kerr.InvalidRequest)
			refused.IsInternal = false
			resp.Topics = append(resp.Topics, refused)
		}
		return protocol.Reply{Body: resp}
	}
	if all {
		names = sortedTopicNames(image)
	}
	first, _ := slices.BinarySearch(names, cursor.Topic)

	// Partitions are shown as by the versions of Metadata that hide no replica.
	view := topicView{image: image, listener: c.Listener, version: 1}
	limit := max(min(req.ResponsePartitionLimit, b.Config.PartitionsPerPage()), 1)
	var denied []kmsg.DescribeTopicPartitionsResponseTopic
	for _, name := range names[first:] {
		switch {
		case all && resp.NextCursor != nil:
			return protocol.Reply{Body: resp}
		case all && !rights.Sees(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, name):
		case !all && !rights.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, name):
			denied = append(denied, pagedTopic(name, kerr.TopicAuthorizationFailed))
		case resp.NextCursor != nil:
		case limit == 0:
			resp.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
		default:
			var from int32
			if name == cursor.Topic {
				from = cursor.Partition
			}
			var out kmsg.DescribeTopicPartitionsResponseTopic
			out, resp.NextCursor = view.page(name, from, limit)
			if protocol.HasTag(req.UnknownTags, protocol.AwaitedTag) {
				tagAwaited(view.image, out)
			}
			out.AuthorizedOperations = rights.Operations(kmsg.ACLResourceTypeTopic, name)
			limit -= int32(len(out.Partitions))
			resp.Topics = append(resp.Topics, out)
		}
	}
	resp.Topics = append(resp.Topics, denied...)
	return protocol.Reply{Body: resp}
}

func sortedTopicNames(image *metadata.Image) (names []string) {
	for t := range image.Topics() {
		names = append(names, t.Name)
	}
	slices.Sort(names)
	return names
}

func pagedTopic(name string, err error) kmsg.DescribeTopicPartitionsResponseTopic {
	out := kmsg.NewDescribeTopicPartitionsResponseTopic()
	out.Topic, out.ErrorCode, out.IsInternal = &name, errcode.Of(err), metadata.IsInternal(name)
	return out
}

// page describes at most limit partitions of a topic. If more are left, it returns the cursor of the next.
func (v topicView) page(
	name string, from, limit int32,
) (kmsg.DescribeTopicPartitionsResponseTopic, *kmsg.DescribeTopicPartitionsResponseNextCursor) {
	t := v.image.TopicNamed(name)
	if t == nil {
		return pagedTopic(name, cmp.Or[error](metadata.CheckTopicName(name), kerr.UnknownTopicOrPartition)), nil
	}
	out := pagedTopic(name, nil)
	out.TopicID = t.ID
	for index := from; index < t.Len(); index++ {
		if index-from == limit {
			return out, &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: index}
		}
		state := t.Partition(index)
		p := v.describePartition(state) // a missing leader is no error here
		out.Partitions = append(out.Partitions, kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: index, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			OfflineReplicas: p.OfflineReplicas,
			// A null list would tell the client that the cluster keeps no such lists.
			EligibleLeaderReplicas: append([]int32{}, metadata.Int32s(state.Eligible)...),
			LastKnownELR:           append([]int32{}, metadata.Int32s(state.LastKnown)...),
		})
	}
	return out, nil
}

// tagAwaited adds the brokers that each partition of a page waits for.
func tagAwaited(image *metadata.Image, page kmsg.DescribeTopicPartitionsResponseTopic) {
	for i := range page.Partitions {
		p := &page.Partitions[i]
		var ids []byte
		for _, id := range image.Awaited(image.Topic(page.TopicID).Partition(p.Partition)) {
			ids = binary.BigEndian.AppendUint32(ids, uint32(id))
		}
		if len(ids) > 0 {
			p.UnknownTags.Set(protocol.AwaitedTag, ids)
		}
	}
}
