package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// initializeShareGroupState serves InitializeShareGroupState 0, for group coordinators.
func (b *Broker) initializeShareGroupState(
	ctx context.Context, c *protocol.Call, req *kmsg.InitializeShareGroupStateRequest,
) protocol.Reply {
	c.Release()
	if refusal := b.refuseShareState(c, req, req.GroupID == ""); refusal != nil {
		return protocol.Reply{Body: refusal}
	}
	resp := new(kmsg.InitializeShareGroupStateResponse)
	var calls share.Calls
	for _, t := range req.Topics {
		if len(t.Partitions) == 0 {
			continue // Only in this API does Kafka pass over such a topic.
		}
		results := make([]kmsg.InitializeShareGroupStateResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.InitializeShareGroupStateResponseTopic{TopicID: t.TopicID, Partitions: results})
		for i, p := range t.Partitions {
			calls.Go(func() {
				err := b.Shares.Initialize(ctx, req.GroupID, share.Initialization{
					Partition:  metadata.PartitionID{Topic: t.TopicID, Index: p.Partition},
					StateEpoch: p.StateEpoch, StartOffset: record.Offset(p.StartOffset),
					Once: protocol.HasTag(p.UnknownTags, protocol.OnceTag),
				})
				results[i] = kmsg.InitializeShareGroupStateResponseTopicPartition{
					Partition: p.Partition, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
				}
			})
		}
	}
	calls.Wait()
	return protocol.Reply{Body: resp}
}
