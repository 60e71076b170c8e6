package handlers

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// shareGroupDescribe serves ShareGroupDescribe 1. A group that is named twice is described once, so that a small request
// cannot make an enormous answer.
func (b *Broker) shareGroupDescribe(ctx context.Context, c *protocol.Call, req *kmsg.ShareGroupDescribeRequest) protocol.Reply {
	c.Release()
	ids, rights, unsupported := distinct(req.GroupIDs), b.rightsOf(c), b.checkShareProtocol(b.Member.Image())
	outcomes := forPermitted(ids,
		func(id string) error {
			return cmp.Or(unsupported, authorizeGroup(rights, kmsg.ACLOperationDescribe, id))
		},
		func(ids []string) []group.Outcome[group.ShareDescription] {
			return b.Groups.DescribeShareGroups(ctx, ids)
		})
	image := b.Member.Image()
	resp := kmsg.NewPtrShareGroupDescribeResponse()
	for i, o := range outcomes {
		hidden := func(m group.ShareMemberDescription) bool { return hasUnauthorizedTopic(rights, image, m.Assignment) }
		if !rights.Unbound() && slices.ContainsFunc(o.Value.Members, hidden) {
			o.Value, o.Err = group.ShareDescription{}, errcode.New(kerr.TopicAuthorizationFailed,
				"Describing the group needs DESCRIBE on every topic that it is assigned.")
		}
		out := kmsg.NewShareGroupDescribeResponseGroup()
		out.GroupID, out.ErrorCode, out.ErrorMessage = ids[i], errcode.Of(o.Err), errcode.Message(o.Err)
		out.GroupState, out.Assignor = o.Value.State, o.Value.Assignor
		out.GroupEpoch, out.AssignmentEpoch = o.Value.Epoch, o.Value.AssignmentEpoch
		for _, m := range o.Value.Members {
			out.Members = append(out.Members, describeShareConsumer(rights, image, m))
		}
		if req.IncludeAuthorizedOperations && o.Err == nil {
			out.AuthorizedOperations = rights.Operations(kmsg.ACLResourceTypeGroup, ids[i])
		}
		resp.Groups = append(resp.Groups, out)
	}
	return protocol.Reply{Body: resp}
}

func describeShareConsumer(
	rights acl.Rights, image *metadata.Image, m group.ShareMemberDescription,
) kmsg.ShareGroupDescribeResponseGroupMember {
	out := kmsg.ShareGroupDescribeResponseGroupMember{
		MemberID: m.ID, RackID: nullIfEmpty(m.Rack), MemberEpoch: m.Epoch, ClientID: m.Client.ID, ClientHost: m.Client.Host,
		SubscribedTopicNames: slices.DeleteFunc(slices.Clone(m.Topics), func(name string) bool { return !seesTopic(rights, name) }),
	}
	for _, t := range describeAssignment(image, m.Assignment).TopicPartitions {
		out.Assignment.TopicPartitions = append(out.Assignment.TopicPartitions,
			kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition(t))
	}
	return out
}
