package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// offsetDelete serves OffsetDelete 0.
func (b *Broker) offsetDelete(ctx context.Context, c *protocol.Call, req *kmsg.OffsetDeleteRequest) protocol.Reply {
	c.Release()
	var partitions []group.Partition
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			partitions = append(partitions, group.Partition{Topic: t.Topic, Index: p.Partition})
		}
	}
	errs, err := b.Groups.DeleteOffsets(ctx, req.Group, partitions)

	resp := kmsg.NewPtrOffsetDeleteResponse()
	if resp.ErrorCode = errcode.Of(err); err != nil {
		return protocol.Reply{Body: resp}
	}
	for _, t := range req.Topics {
		answers := make([]kmsg.OffsetDeleteResponseTopicPartition, len(t.Partitions))
		for i, p := range t.Partitions {
			answers[i] = kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(errs[i])}
		}
		errs = errs[len(answers):]
		resp.Topics = append(resp.Topics, kmsg.OffsetDeleteResponseTopic{Topic: t.Topic, Partitions: answers})
	}
	return protocol.Reply{Body: resp}
}
