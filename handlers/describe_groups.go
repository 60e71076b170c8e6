package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// describeGroups serves DescribeGroups 0-6, which know only classic groups. A group that is named
// twice is described once.
//
//	3: authorized operations
//	4: instance ids
//	6: GROUP_ID_NOT_FOUND for an unknown group, which earlier versions only call Dead (KIP-1043)
func (b *Broker) describeGroups(ctx context.Context, c *protocol.Call, req *kmsg.DescribeGroupsRequest) protocol.Reply {
	c.Release()
	resp, ids := kmsg.NewPtrDescribeGroupsResponse(), distinct(req.Groups)
	rights := b.rightsOf(c)
	outcomes := forPermitted(ids,
		func(id string) error { return authorizeGroup(rights, kmsg.ACLOperationDescribe, id) },
		func(ids []string) []group.Outcome[group.Description] { return b.Groups.Describe(ctx, ids) })
	for i, outcome := range outcomes {
		d, err := outcome.Value, outcome.Err
		if errcode.Of(err) == kerr.GroupIDNotFound.Code {
			d.State = "Dead"
			if req.Version < 6 {
				err = nil
			}
		}
		g := kmsg.NewDescribeGroupsResponseGroup()
		g.Group, g.ErrorCode, g.ErrorMessage = ids[i], errcode.Of(err), errcode.Message(err)
		g.State, g.ProtocolType, g.Protocol = d.State, d.ProtocolType, d.Protocol
		if req.IncludeAuthorizedOperations && err == nil {
			g.AuthorizedOperations = rights.Operations(kmsg.ACLResourceTypeGroup, ids[i])
		}
		for _, m := range d.Members {
			g.Members = append(g.Members, kmsg.DescribeGroupsResponseGroupMember{
				MemberID: m.ID, InstanceID: nullIfEmpty(m.InstanceID), ClientID: m.Client.ID, ClientHost: m.Client.Host,
				ProtocolMetadata: m.Metadata, MemberAssignment: m.Assignment,
			})
		}
		resp.Groups = append(resp.Groups, g)
	}
	return protocol.Reply{Body: resp}
}
