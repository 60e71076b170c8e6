package handlers

import (
	"context"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// consumerGroupHeartbeat serves ConsumerGroupHeartbeat 0-1.
//
//	1: subscriptions by regular expression; the member makes up its own id (KIP-1082)
func (b *Broker) consumerGroupHeartbeat(ctx context.Context, c *protocol.Call, req *kmsg.ConsumerGroupHeartbeatRequest) protocol.Reply {
	resp := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	result, err := b.checkAndHeartbeat(ctx, c, req)
	if err != nil {
		resp.ErrorCode, resp.ErrorMessage = errcode.Of(err), errcode.Message(err)
		return protocol.Reply{Body: resp}
	}
	pause(ctx, c, heartbeatPause(c, req, result))
	resp.MemberID, resp.MemberEpoch, resp.HeartbeatIntervalMillis = &result.MemberID, result.Epoch, int32(result.Interval.Milliseconds())
	if result.Assignment != nil {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for _, t := range result.Assignment {
			resp.Assignment.Topics = append(resp.Assignment.Topics, kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{
				TopicID: t.ID, Partitions: t.Partitions,
			})
		}
	}
	return protocol.Reply{Body: resp}
}

func (b *Broker) checkAndHeartbeat(
	ctx context.Context, c *protocol.Call, req *kmsg.ConsumerGroupHeartbeatRequest,
) (group.Heartbeat, error) {
	image := b.Member.Image()
	if err := b.checkConsumerProtocol(image); err != nil {
		return group.Heartbeat{}, err
	}
	rights, client := b.ACLs.For(image, c), clientOf(c)
	if err := authorizeGroup(rights, kmsg.ACLOperationRead, req.Group); err != nil {
		return group.Heartbeat{}, err
	}
	for _, name := range req.SubscribedTopicNames {
		if err := authorizeTopic(rights, kmsg.ACLOperationDescribe, name); err != nil {
			return group.Heartbeat{}, err
		}
	}
	if isStrayJoin(c, req) {
		return group.Heartbeat{}, errcode.New(kerr.FencedMemberEpoch, "The member has left the group: join again with a full request.")
	}
	if !rights.Unbound() {
		client.Principal = c.Principal
	}
	return b.Groups.ConsumerHeartbeat(ctx, client, req)
}

// NewTopicAuthorizer returns the coordinator's [group.TopicAuthorizer]. Unlike in Kafka, each member's regular
// expression is matched with its own rights, not with those of whichever member came last.
func NewTopicAuthorizer(acls *acl.Authorizer) group.TopicAuthorizer {
	return func(image *metadata.Image, member group.Client, topic string) bool {
		host, _ := netip.ParseAddr(strings.TrimPrefix(member.Host, "/")) // not valid on a network that has only names
		return seesTopic(acls.For(image, &protocol.Call{Host: host, Identity: protocol.Identity{Principal: member.Principal}}), topic)
	}
}

// checkConsumerProtocol refuses the APIs of KIP-848 while their feature or the broker's setting is off.
func (b *Broker) checkConsumerProtocol(image *metadata.Image) error {
	if b.Config.SwitchedOff.Consumer {
		return errcode.New(kerr.UnsupportedVersion,
			"The consumer protocol is off: use group.protocol=classic, or list consumer in group.coordinator.rebalance.protocols.")
	}
	if image.Features.Level(metadata.GroupVersion) == 0 {
		return errcode.New(kerr.UnsupportedVersion,
			"The feature group.version is off: use group.protocol=classic, or upgrade the feature to level 1.")
	}
	return nil
}
