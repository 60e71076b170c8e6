package handlers

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// deleteShareGroupState serves DeleteShareGroupState 0, for group coordinators.
func (b *Broker) deleteShareGroupState(ctx context.Context, c *protocol.Call, req *kmsg.DeleteShareGroupStateRequest) protocol.Reply {
	c.Release()
	isEmpty := func(t kmsg.DeleteShareGroupStateRequestTopic) bool { return len(t.Partitions) == 0 }
	if refusal := b.refuseShareState(c, req, req.GroupID == "" || slices.ContainsFunc(req.Topics, isEmpty)); refusal != nil {
		return protocol.Reply{Body: refusal}
	}
	resp := new(kmsg.DeleteShareGroupStateResponse)
	var calls share.Calls
	for _, t := range req.Topics {
		results := make([]kmsg.DeleteShareGroupStateResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.DeleteShareGroupStateResponseTopic{TopicID: t.TopicID, Partitions: results})
		for i, p := range t.Partitions {
			calls.Go(func() {
				err := b.Shares.Delete(ctx, shareKey(req.GroupID, t.TopicID, p.Partition))
				results[i] = kmsg.DeleteShareGroupStateResponseTopicPartition{
					Partition: p.Partition, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
				}
			})
		}
	}
	calls.Wait()
	return protocol.Reply{Body: resp}
}
