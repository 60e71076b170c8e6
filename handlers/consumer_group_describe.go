package handlers

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// consumerGroupDescribe serves ConsumerGroupDescribe 0-1. A group that is named twice is described
// once, so that a small request cannot make an enormous answer.
//
//	1: which protocol each member speaks
func (b *Broker) consumerGroupDescribe(ctx context.Context, c *protocol.Call, req *kmsg.ConsumerGroupDescribeRequest) protocol.Reply {
	c.Release()
	ids := distinct(req.Groups)
	outcomes := b.Groups.DescribeConsumerGroups(ctx, ids)
	image := b.Member.Image()
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	for i, o := range outcomes {
		out := kmsg.NewConsumerGroupDescribeResponseGroup()
		out.Group, out.ErrorCode, out.ErrorMessage = ids[i], errcode.Of(o.Err), errcode.Message(o.Err)
		out.State, out.AssignorName, out.Epoch, out.AssignmentEpoch = o.Value.State, o.Value.Assignor, o.Value.Epoch, o.Value.AssignmentEpoch
		for _, m := range o.Value.Members {
			out.Members = append(out.Members, describeConsumer(image, m))
		}
		if req.IncludeAuthorizedOperations && o.Err == nil {
			out.AuthorizedOperations = groupOperations
		}
		resp.Groups = append(resp.Groups, out)
	}
	return protocol.Reply{Body: resp}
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
			out.TopicPartitions = append(out.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: t.ID, Topic: t.Name, Partitions: assigned.Partitions})
		}
	}
	return out
}
