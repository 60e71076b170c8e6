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
	rights := b.rightsOf(c)
	if err := authorizeGroup(rights, kmsg.ACLOperationDelete, req.Group); err != nil {
		return protocol.Reply{Body: &kmsg.OffsetDeleteResponse{ErrorCode: errcode.Of(err)}}
	}
	var partitions []group.Partition
	denied := make([]error, len(req.Topics))
	for i, t := range req.Topics {
		denied[i] = authorizeTopic(rights, kmsg.ACLOperationRead, t.Topic)
		if denied[i] != nil {
			continue
		}
		for _, p := range t.Partitions {
			partitions = append(partitions, group.Partition{Topic: t.Topic, Index: p.Partition})
		}
	}
	errs, err := b.Groups.DeleteOffsets(ctx, req.Group, partitions)

	resp := kmsg.NewPtrOffsetDeleteResponse()
	resp.ErrorCode = errcode.Of(err)
	if err != nil {
		return protocol.Reply{Body: resp}
	}
	image, entries := b.Member.Image(), make([]offsetEntry, len(req.Topics))
	for i, t := range req.Topics {
		topic := offsetTopic{name: t.Topic}
		entries[i] = offsetEntry{topic: topic, refused: denied[i] != nil || !topic.existsIn(image)}
		for _, p := range t.Partitions {
			if err = denied[i]; err == nil {
				err, errs = errs[0], errs[1:]
			}
			entries[i].partitions = append(entries[i].partitions, offsetOutcome{p.Partition, err})
		}
	}
	for _, e := range arrangeOffsetAnswers(entries) {
		answers := make([]kmsg.OffsetDeleteResponseTopicPartition, len(e.partitions))
		for i, p := range e.partitions {
			answers[i] = kmsg.OffsetDeleteResponseTopicPartition{Partition: p.index, ErrorCode: errcode.Of(p.err)}
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetDeleteResponseTopic{Topic: e.topic.name, Partitions: answers})
	}
	return protocol.Reply{Body: resp}
}
