package handlers

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// heartbeat serves Heartbeat 0-4.
//
//	3: static members
func (b *Broker) heartbeat(ctx context.Context, c *protocol.Call, req *kmsg.HeartbeatRequest) protocol.Reply {
	c.Release()
	err := authorizeGroup(b.rightsOf(c), kmsg.ACLOperationRead, req.Group)
	if err == nil {
		err = b.Groups.Heartbeat(ctx, group.Identity{
			Group: req.Group, MemberID: req.MemberID, InstanceID: deref(req.InstanceID), Generation: req.Generation,
		})
	}
	resp := kmsg.NewPtrHeartbeatResponse()
	// Clients do not expect COORDINATOR_LOAD_IN_PROGRESS here. Success is safe, because all sessions start anew after the load.
	if !errors.Is(err, kerr.CoordinatorLoadInProgress) {
		resp.ErrorCode = errcode.Of(err)
	}
	return protocol.Reply{Body: resp}
}
