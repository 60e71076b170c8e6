package handlers

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// offsetForLeaderEpoch serves OffsetForLeaderEpoch 2-4, by which a consumer checks after an
// election that the log still holds what it has read (KIP-320). A caller that claims to be
// a replica is told no more than a consumer.
func (b *Broker) offsetForLeaderEpoch(_ context.Context, c *protocol.Call, req *kmsg.OffsetForLeaderEpochRequest) protocol.Reply {
	image := b.Member.Image()
	resp, rights := kmsg.NewPtrOffsetForLeaderEpochResponse(), b.ACLs.For(image, c)
	for _, t := range req.Topics {
		topic, answers := image.TopicNamed(t.Topic), kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		var denied error
		if !rights.SeesCluster(kmsg.ACLOperationClusterAction) {
			denied = authorizeTopic(rights, kmsg.ACLOperationDescribe, t.Topic)
		}
		for _, asked := range t.Partitions {
			epoch, end := record.NoEpoch, record.Offset(-1)
			p, err := b.replica(topic, asked.Partition)
			err = cmp.Or(denied, err)
			if err == nil {
				epoch, end, err = p.EpochEnd(record.Epoch(asked.CurrentLeaderEpoch), record.Epoch(asked.LeaderEpoch))
			}
			answers.Partitions = append(answers.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: asked.Partition, ErrorCode: errcode.Of(err), LeaderEpoch: int32(epoch), EndOffset: int64(end),
			})
		}
		resp.Topics = append(resp.Topics, answers)
	}
	return protocol.Reply{Body: resp}
}
