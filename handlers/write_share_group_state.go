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

// writeShareGroupState serves WriteShareGroupState 0-1, for the leaders of partitions.
//
//	1: the count of completed deliveries, from which the lag follows (KIP-1226)
func (b *Broker) writeShareGroupState(ctx context.Context, c *protocol.Call, req *kmsg.WriteShareGroupStateRequest) protocol.Reply {
	c.Release()
	isEmpty := func(t kmsg.WriteShareGroupStateRequestTopic) bool { return len(t.Partitions) == 0 }
	if refusal := b.refuseShareState(c, req, req.GroupID == "" || slices.ContainsFunc(req.Topics, isEmpty)); refusal != nil {
		return protocol.Reply{Body: refusal}
	}
	resp := new(kmsg.WriteShareGroupStateResponse)
	var calls share.Calls
	for _, t := range req.Topics {
		results := make([]kmsg.WriteShareGroupStateResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.WriteShareGroupStateResponseTopic{TopicID: t.TopicID, Partitions: results})
		for i, p := range t.Partitions {
			calls.Go(func() {
				err := b.Shares.Write(ctx, shareKey(req.GroupID, t.TopicID, p.Partition), shareUpdateOf(p))
				results[i] = kmsg.WriteShareGroupStateResponseTopicPartition{
					Partition: p.Partition, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
				}
			})
		}
	}
	calls.Wait()
	return protocol.Reply{Body: resp}
}

func shareUpdateOf(p kmsg.WriteShareGroupStateRequestTopicPartition) share.Update {
	update := share.Update{
		StateEpoch: p.StateEpoch, LeaderEpoch: record.Epoch(p.LeaderEpoch),
		StartOffset: record.Offset(p.StartOffset), DeliveryCompleteCount: p.DeliveryCompleteCount,
	}
	for _, s := range p.StateBatches {
		update.Batches = append(update.Batches, share.StateBatch{
			First: record.Offset(s.FirstOffset), Last: record.Offset(s.LastOffset),
			State: share.DeliveryState(s.DeliveryState), DeliveryCount: s.DeliveryCount,
		})
	}
	return update
}
