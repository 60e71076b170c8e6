package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// readShareGroupStateSummary serves ReadShareGroupStateSummary 0-1, for group coordinators.
//
//	1: the count of completed deliveries (KIP-1226)
func (b *Broker) readShareGroupStateSummary(
	ctx context.Context, c *protocol.Call, req *kmsg.ReadShareGroupStateSummaryRequest,
) protocol.Reply {
	c.Release()
	isEmpty := func(t kmsg.ReadShareGroupStateSummaryRequestTopic) bool { return len(t.Partitions) == 0 }
	if refusal := b.refuseShareState(c, req, req.GroupID == "" || slices.ContainsFunc(req.Topics, isEmpty)); refusal != nil {
		return protocol.Reply{Body: refusal}
	}
	resp := new(kmsg.ReadShareGroupStateSummaryResponse)
	var calls share.Calls
	for _, t := range req.Topics {
		results := make([]kmsg.ReadShareGroupStateSummaryResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.ReadShareGroupStateSummaryResponseTopic{TopicID: t.TopicID, Partitions: results})
		for i, p := range t.Partitions {
			calls.Go(func() {
				summary, err := b.Shares.Summarize(ctx, shareKey(req.GroupID, t.TopicID, p.Partition))
				if err != nil {
					summary.DeliveryCompleteCount = share.UnknownCount
				}
				results[i] = kmsg.ReadShareGroupStateSummaryResponseTopicPartition{
					Partition: p.Partition, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
					StateEpoch: summary.StateEpoch, LeaderEpoch: int32(summary.LeaderEpoch),
					StartOffset: int64(summary.StartOffset), DeliveryCompleteCount: summary.DeliveryCompleteCount,
				}
			})
		}
	}
	calls.Wait()
	return protocol.Reply{Body: resp}
}
