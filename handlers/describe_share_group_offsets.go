package handlers

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

type (
	askedShareGroup = kmsg.DescribeShareGroupOffsetsRequestGroup
	askedShareTopic = kmsg.DescribeShareGroupOffsetsRequestGroupTopic
	shareOffset     = kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition
)

// describeShareGroupOffsets serves DescribeShareGroupOffsets 0-1. Null topics mean all in which the group has state, which
// only the group's coordinator knows. Any broker answers for named topics. A group that is named twice is described once.
//
//	1: lag (KIP-1226)
func (b *Broker) describeShareGroupOffsets(
	ctx context.Context, c *protocol.Call, req *kmsg.DescribeShareGroupOffsetsRequest,
) protocol.Reply {
	c.Release()
	ctx, cancel := context.WithTimeout(ctx, share.RetryLimit) // The groups are read one after another, and share this time.
	defer cancel()
	resp, rights := kmsg.NewPtrDescribeShareGroupOffsetsResponse(), b.rightsOf(c)
	for _, asked := range distinctBy(req.Groups, func(g askedShareGroup) string { return g.GroupID }) {
		err := cmp.Or(b.checkShareProtocol(b.Member.Image()), authorizeGroup(rights, kmsg.ACLOperationDescribe, asked.GroupID))
		switch {
		case err != nil:
		case asked.Topics == nil:
			asked.Topics, err = b.shareTopics(ctx, rights, asked.GroupID)
		case asked.GroupID == "" && len(asked.Topics) > 0:
			err = kerr.InvalidGroupID
		}
		out := kmsg.DescribeShareGroupOffsetsResponseGroup{
			GroupID: asked.GroupID, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		}
		if err == nil {
			out.Topics = b.shareOffsets(ctx, rights, asked)
		}
		resp.Groups = append(resp.Groups, out)
	}
	return protocol.Reply{Body: resp}
}

// shareTopics returns what a request would name for all of a group's offsets that the caller may see.
func (b *Broker) shareTopics(ctx context.Context, rights acl.Rights, id string) (topics []askedShareTopic, _ error) {
	all, err := b.Groups.SharePartitions(ctx, id)
	image := b.Member.Image()
	for _, listed := range all {
		if t := image.Topic(listed.ID); t != nil && seesTopic(rights, t.Name) {
			topics = append(topics, askedShareTopic{Topic: t.Name, Partitions: listed.Partitions})
		}
	}
	slices.SortFunc(topics, func(a, b askedShareTopic) int { return cmp.Compare(a.Topic, b.Topic) })
	return topics, err
}

// shareOffsets answers for each partition. One that does not exist has no offset, which is not an error.
func (b *Broker) shareOffsets(
	ctx context.Context, rights acl.Rights, asked askedShareGroup,
) []kmsg.DescribeShareGroupOffsetsResponseGroupTopic {
	image, topics := b.Member.Image(), make([]kmsg.DescribeShareGroupOffsetsResponseGroupTopic, len(asked.Topics))
	var partitions []metadata.PartitionID
	var answers []*shareOffset
	for i, t := range asked.Topics {
		topics[i].Topic, topics[i].Partitions = t.Topic, make([]shareOffset, len(t.Partitions))
		denied := authorizeTopic(rights, kmsg.ACLOperationDescribe, t.Topic)
		if topic := image.TopicNamed(t.Topic); topic != nil && denied == nil {
			topics[i].TopicID = topic.ID
		}
		for j, index := range t.Partitions {
			out := &topics[i].Partitions[j]
			*out = shareOffset{Partition: index, StartOffset: int64(share.NoOffset), Lag: group.UnknownLag, ErrorCode: errcode.Of(denied)}
			if id := (metadata.PartitionID{Topic: topics[i].TopicID, Index: index}); image.Partition(id) != nil {
				partitions, answers = append(partitions, id), append(answers, out)
			}
		}
	}
	for i, o := range b.Groups.ShareOffsets(ctx, asked.GroupID, partitions) {
		out := answers[i]
		out.ErrorCode, out.ErrorMessage = errcode.Of(o.Err), errcode.Message(o.Err)
		if o.Err == nil {
			out.StartOffset, out.LeaderEpoch, out.Lag = int64(o.Value.Start), int32(o.Value.LeaderEpoch), o.Value.Lag
		}
	}
	return topics
}
