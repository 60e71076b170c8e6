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

// consumerGroupDescribe serves ConsumerGroupDescribe 0-1. A group that is named twice is described
// once, so that a small request cannot make an enormous answer.
//
//	1: which protocol each member speaks
func (b *Broker) consumerGroupDescribe(ctx context.Context, c *protocol.Call, req *kmsg.ConsumerGroupDescribeRequest) protocol.Reply {
	c.Release()
	ids, rights, unsupported := distinct(req.Groups), b.rightsOf(c), b.checkConsumerProtocol(b.Member.Image())
	outcomes := forPermitted(ids,
		func(id string) error {
			return cmp.Or(unsupported, authorizeGroup(rights, kmsg.ACLOperationDescribe, id))
		},
		func(ids []string) []group.Outcome[group.ConsumerDescription] {
			return b.Groups.DescribeConsumerGroups(ctx, ids)
		})
	image := b.Member.Image()
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	for i, o := range outcomes {
		if !rights.Unbound() && assignsUnauthorizedTopic(rights, image, o.Value) {
			o.Value, o.Err = group.ConsumerDescription{}, errcode.New(kerr.TopicAuthorizationFailed,
				"Describing the group needs DESCRIBE on every topic that it is assigned.")
		}
		out := kmsg.NewConsumerGroupDescribeResponseGroup()
		out.Group, out.ErrorCode, out.ErrorMessage = ids[i], errcode.Of(o.Err), errcode.Message(o.Err)
		out.State, out.AssignorName = o.Value.State, o.Value.Assignor
		out.Epoch, out.AssignmentEpoch = o.Value.Epoch, o.Value.AssignmentEpoch
		for _, m := range o.Value.Members {
			m.Topics = slices.DeleteFunc(slices.Clone(m.Topics), func(name string) bool { return !seesTopic(rights, name) })
			out.Members = append(out.Members, describeConsumer(image, m))
		}
		if req.IncludeAuthorizedOperations && o.Err == nil {
			out.AuthorizedOperations = rights.Operations(kmsg.ACLResourceTypeGroup, ids[i])
		}
		resp.Groups = append(resp.Groups, out)
	}
	return protocol.Reply{Body: resp}
}

// assignsUnauthorizedTopic reports whether a group is assigned a topic that the caller may not describe.
func assignsUnauthorizedTopic(rights acl.Rights, image *metadata.Image, d group.ConsumerDescription) bool {
	return slices.ContainsFunc(d.Members, func(m group.ConsumerMemberDescription) bool {
		return hasUnauthorizedTopic(rights, image, slices.Concat(m.Assignment, m.Target))
	})
}

func hasUnauthorizedTopic(rights acl.Rights, image *metadata.Image, topics []group.TopicPartitions) bool {
	return slices.ContainsFunc(topics, func(listed group.TopicPartitions) bool {
		t := image.Topic(listed.ID)
		return t != nil && authorizeTopic(rights, kmsg.ACLOperationDescribe, t.Name) != nil
	})
}

func describeConsumer(image *metadata.Image, m group.ConsumerMemberDescription) kmsg.ConsumerGroupDescribeResponseGroupMember {
	const classicMember, consumerMember = 0, 1
	out := kmsg.ConsumerGroupDescribeResponseGroupMember{
		MemberID: m.ID, InstanceID: nullIfEmpty(m.InstanceID), RackID: nullIfEmpty(m.Rack), MemberEpoch: m.Epoch,
		ClientID: m.Client.ID, ClientHost: m.Client.Host, SubscribedTopics: m.Topics, SubscribedTopicRegex: &m.Pattern,
		Assignment: describeAssignment(image, m.Assignment), TargetAssignment: describeAssignment(image, m.Target),
		MemberType: consumerMember,
	}
	if m.Classic {
		out.MemberType = classicMember
	}
	return out
}

// describeAssignment leaves out topics that have been deleted.
func describeAssignment(image *metadata.Image, topics []group.TopicPartitions) (out kmsg.Assignment) {
	for _, assigned := range topics {
		if t := image.Topic(assigned.ID); t != nil {
			out.TopicPartitions = append(out.TopicPartitions, kmsg.AssignmentTopicPartition{
				TopicID: t.ID, Topic: t.Name, Partitions: assigned.Partitions,
			})
		}
	}
	return out
}
