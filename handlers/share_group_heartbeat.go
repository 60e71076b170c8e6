package handlers

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// shareGroupHeartbeat serves ShareGroupHeartbeat 1. Version 0 was an early draft, which Kafka no longer serves.
func (b *Broker) shareGroupHeartbeat(ctx context.Context, c *protocol.Call, req *kmsg.ShareGroupHeartbeatRequest) protocol.Reply {
	resp := kmsg.NewPtrShareGroupHeartbeatResponse()
	result, err := b.checkAndShareHeartbeat(ctx, c, req)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
		return protocol.Reply{Body: resp}
	}
	resp.MemberID, resp.MemberEpoch, resp.HeartbeatIntervalMillis = &result.MemberID, result.Epoch, int32(result.Interval.Milliseconds())
	if result.Assignment != nil {
		resp.Assignment = new(kmsg.ShareGroupHeartbeatResponseAssignment)
		for _, t := range result.Assignment {
			resp.Assignment.TopicPartitions = append(resp.Assignment.TopicPartitions,
				kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{TopicID: t.ID, Partitions: t.Partitions})
		}
	}
	return protocol.Reply{Body: resp}
}

func (b *Broker) checkAndShareHeartbeat(
	ctx context.Context, c *protocol.Call, req *kmsg.ShareGroupHeartbeatRequest,
) (group.Heartbeat, error) {
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	if err := cmp.Or(b.checkShareProtocol(image), authorizeGroup(rights, kmsg.ACLOperationRead, req.GroupID)); err != nil {
		return group.Heartbeat{}, err
	}
	for _, name := range req.SubscribedTopicNames {
		if err := authorizeTopic(rights, kmsg.ACLOperationDescribe, name); err != nil {
			return group.Heartbeat{}, err
		}
	}
	return b.Groups.ShareHeartbeat(ctx, clientOf(c), req)
}

// checkShareProtocol refuses the APIs of KIP-932 while their feature is off.
func (b *Broker) checkShareProtocol(image *metadata.Image) error {
	if b.Config.SwitchedOff.Share {
		return errcode.New(kerr.UnsupportedVersion, "Share groups are off: remove group.share.enable=false from the broker's settings.")
	}
	if image.Features.Level(metadata.ShareVersion) == 0 {
		return errcode.New(kerr.UnsupportedVersion, "The feature share.version is off: upgrade it to level 1 or 2.")
	}
	return nil
}
