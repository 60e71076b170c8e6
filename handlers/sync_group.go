package handlers

import (
	"bytes"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// syncGroup serves SyncGroup 0-5. A follower waits until the leader's assignment is stored.
//
//	3: static members
//	5: the protocol and its type, checked and returned (KIP-559)
func (b *Broker) syncGroup(ctx context.Context, c *protocol.Call, req *kmsg.SyncGroupRequest) protocol.Reply {
	resp := kmsg.NewPtrSyncGroupResponse()
	if req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil) {
		resp.ErrorCode = kerr.InconsistentGroupProtocol.Code
		return protocol.Reply{Body: resp}
	}
	resp.ErrorCode = errcode.Of(authorizeGroup(b.rightsOf(c), kmsg.ACLOperationRead, req.Group))
	if resp.ErrorCode != 0 {
		return protocol.Reply{Body: resp}
	}
	assignments := map[string][]byte{}
	for _, a := range req.GroupAssignment {
		assignments[a.MemberID] = bytes.Clone(a.MemberAssignment)
	}
	c.Release()
	synced, err := b.Groups.Sync(ctx, group.SyncRequest{
		Identity: group.Identity{
			Group: req.Group, MemberID: req.MemberID, InstanceID: deref(req.InstanceID), Generation: req.Generation,
		},
		ProtocolType: req.ProtocolType, Protocol: req.Protocol, Assignments: assignments, KafkaPython: isKafkaPython(c),
	})
	if errors.Is(err, group.ErrAssignedNothing) {
		pause(ctx, c, group.ReassignPause)
	}
	if errors.Is(err, kerr.CoordinatorLoadInProgress) {
		err = kerr.RebalanceInProgress // The load will find a rebalance in progress, and clients expect only that error here.
	}
	resp.ErrorCode = errcode.Of(err)
	if err == nil {
		resp.ProtocolType, resp.Protocol, resp.MemberAssignment = &synced.ProtocolType, &synced.Protocol, synced.Assignment
	}
	return protocol.Reply{Body: resp}
}
