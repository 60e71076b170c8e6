package handlers

import (
	"bytes"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// joinGroup serves JoinGroup 0-9. It waits until the group's next generation is formed.
//
//	1: a rebalance timeout apart from the session timeout
//	4: a new member is sent back with its id first (KIP-394)
//	5: static members (KIP-345)
//	7: the protocol type in the response, and a null protocol after an error
//	9: a static leader that returns is told to skip the assignment (KIP-814)
func (b *Broker) joinGroup(ctx context.Context, c *protocol.Call, req *kmsg.JoinGroupRequest) protocol.Reply {
	join := group.JoinRequest{
		Identity: group.Identity{Group: req.Group, MemberID: req.MemberID, InstanceID: deref(req.InstanceID)},
		Client:   clientOf(c), ProtocolType: req.ProtocolType, Version: req.Version, KafkaPython: isKafkaPython(c),
		SessionTimeout: millis(req.SessionTimeoutMillis), RebalanceTimeout: millis(req.RebalanceTimeoutMillis),
	}
	if req.Version == 0 || join.RebalanceTimeout < 0 {
		join.RebalanceTimeout = join.SessionTimeout
	}
	for _, p := range req.Protocols {
		join.Protocols = append(join.Protocols, group.Protocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)})
	}
	c.Release()
	joined, err := group.Joined{}, authorizeGroup(b.rightsOf(c), kmsg.ACLOperationRead, req.Group)
	if err == nil {
		joined, err = b.Groups.Join(ctx, join)
	}

	resp := kmsg.NewPtrJoinGroupResponse()
	resp.ErrorCode, resp.MemberID = errcode.Of(err), joined.MemberID
	if err != nil {
		resp.Generation = -1
		if req.Version < 7 {
			resp.Protocol = new("")
		}
		return protocol.Reply{Body: resp}
	}
	resp.Generation, resp.ProtocolType, resp.Protocol = joined.Generation, &joined.ProtocolType, &joined.Protocol
	resp.LeaderID, resp.SkipAssignment = joined.Leader, joined.SkipAssignment
	for _, m := range joined.Members {
		resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
			MemberID: m.ID, InstanceID: nullIfEmpty(m.InstanceID), ProtocolMetadata: m.Metadata,
		})
	}
	return protocol.Reply{Body: resp}
}
