package handlers

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// alterShareGroupOffsets serves AlterShareGroupOffsets 0. Of two offsets for one partition, the last counts.
func (b *Broker) alterShareGroupOffsets(ctx context.Context, c *protocol.Call, req *kmsg.AlterShareGroupOffsetsRequest) protocol.Reply {
	c.Release()
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	refuse := func(err error) protocol.Reply {
		return protocol.Reply{Body: &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}}
	}
	if err := cmp.Or(b.checkShareProtocol(image), authorizeGroup(rights, kmsg.ACLOperationRead, req.GroupID)); err != nil {
		return refuse(err)
	}

	resp, offsets := kmsg.NewPtrAlterShareGroupOffsetsResponse(), map[metadata.PartitionID]record.Offset{}
	for _, t := range req.Topics {
		out := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: t.Topic}
		denied := authorizeTopic(rights, kmsg.ACLOperationRead, t.Topic)
		if topic := image.TopicNamed(t.Topic); topic != nil && (denied == nil || seesTopic(rights, t.Topic)) {
			out.TopicID = topic.ID
		}
		for _, p := range t.Partitions {
			id := metadata.PartitionID{Topic: out.TopicID, Index: p.Partition}
			err := cmp.Or(denied, errorUnless(image.Partition(id) != nil, kerr.UnknownTopicOrPartition))
			if err == nil {
				offsets[id] = record.Offset(p.StartOffset)
			}
			out.Partitions = append(out.Partitions,
				kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err)})
		}
		resp.Topics = append(resp.Topics, out)
	}
	failures, err := b.Groups.AlterShareOffsets(ctx, req.GroupID, offsets)
	if err != nil {
		return refuse(err)
	}
	for _, t := range resp.Topics {
		for i, p := range t.Partitions {
			if err := failures[metadata.PartitionID{Topic: t.TopicID, Index: p.Partition}]; err != nil {
				t.Partitions[i].ErrorCode, t.Partitions[i].ErrorMessage = errcode.Of(err), errcode.Message(err)
			}
		}
	}
	return protocol.Reply{Body: resp}
}
