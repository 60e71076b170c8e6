package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// leaveGroup serves LeaveGroup 0-5.
//
//	3: several members at once, which may be named by their instance ids
func (b *Broker) leaveGroup(ctx context.Context, c *protocol.Call, req *kmsg.LeaveGroupRequest) protocol.Reply {
	c.Release()
	if err := authorizeGroup(b.rightsOf(c), kmsg.ACLOperationRead, req.Group); err != nil {
		return protocol.Reply{Body: &kmsg.LeaveGroupResponse{ErrorCode: errcode.Of(err)}}
	}
	var leavers []group.Leaver
	if req.Version < 3 {
		leavers = []group.Leaver{{MemberID: req.MemberID}}
	}
	for _, m := range req.Members {
		leavers = append(leavers, group.Leaver{MemberID: m.MemberID, InstanceID: deref(m.InstanceID)})
	}
	errs, err := b.Groups.Leave(ctx, req.Group, leavers)

	resp := kmsg.NewPtrLeaveGroupResponse()
	switch {
	case err != nil:
		resp.ErrorCode = errcode.Of(err)
	case req.Version < 3:
		resp.ErrorCode = errcode.Of(errs[0])
	default:
		for i, m := range req.Members {
			resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{
				MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: errcode.Of(errs[i]),
			})
		}
	}
	return protocol.Reply{Body: resp}
}
