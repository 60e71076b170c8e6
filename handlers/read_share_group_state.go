package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// readShareGroupState serves ReadShareGroupState 0, for the leaders of partitions.
func (b *Broker) readShareGroupState(ctx context.Context, c *protocol.Call, req *kmsg.ReadShareGroupStateRequest) protocol.Reply {
	c.Release()
	isEmpty := func(t kmsg.ReadShareGroupStateRequestTopic) bool { return len(t.Partitions) == 0 }
	if refusal := b.refuseShareState(c, req, req.GroupID == "" || slices.ContainsFunc(req.Topics, isEmpty)); refusal != nil {
		return protocol.Reply{Body: refusal}
	}
	resp := new(kmsg.ReadShareGroupStateResponse)
	var calls share.Calls
	for _, t := range req.Topics {
		results := make([]kmsg.ReadShareGroupStateResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.ReadShareGroupStateResponseTopic{TopicID: t.TopicID, Partitions: results})
		for i, p := range t.Partitions {
			calls.Go(func() {
				state, err := b.Shares.Read(ctx, shareKey(req.GroupID, t.TopicID, p.Partition), record.Epoch(p.LeaderEpoch))
				r := kmsg.ReadShareGroupStateResponseTopicPartition{
					Partition: p.Partition, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
					StateEpoch: state.StateEpoch, StartOffset: int64(state.StartOffset),
				}
				for _, s := range state.Batches {
					r.StateBatches = append(r.StateBatches, kmsg.ReadShareGroupStateResponseTopicPartitionStateBatch{
						FirstOffset: int64(s.First), LastOffset: int64(s.Last), DeliveryState: int8(s.State), DeliveryCount: s.DeliveryCount,
					})
				}
				results[i] = r
			})
		}
	}
	calls.Wait()
	return protocol.Reply{Body: resp}
}
