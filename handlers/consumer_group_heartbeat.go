package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// consumerGroupHeartbeat serves ConsumerGroupHeartbeat 0-1.
//
//	1: subscriptions by regular expression; the member makes up its own id (KIP-1082)
func (b *Broker) consumerGroupHeartbeat(ctx context.Context, c *protocol.Call, req *kmsg.ConsumerGroupHeartbeatRequest) protocol.Reply {
	resp := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	beat, err := b.Groups.ConsumerHeartbeat(ctx, clientOf(c), req)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
		return protocol.Reply{Body: resp}
	}
	resp.MemberID, resp.MemberEpoch, resp.HeartbeatIntervalMillis = &beat.MemberID, beat.Epoch, int32(beat.Interval.Milliseconds())
	if beat.Assignment != nil {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for _, t := range beat.Assignment {
			resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: t.ID, Partitions: t.Partitions})
		}
	}
	return protocol.Reply{Body: resp}
}
