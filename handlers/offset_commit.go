package handlers

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// offsetCommit serves OffsetCommit 1-10. The timestamp of version 1 is ignored.
//
//	2-4: a retention of the client's choosing
//	6: leader epochs
//	7: static members
//	9: members of the consumer protocol, and GROUP_ID_NOT_FOUND
//	10: topic ids instead of names
func (b *Broker) offsetCommit(ctx context.Context, c *protocol.Call, req *kmsg.OffsetCommitRequest) protocol.Reply {
	c.Release()
	commit := group.CommitRequest{RetentionMillis: req.RetentionTimeMillis, ByID: req.Version >= 10, Committer: group.Committer{
		Identity: group.Identity{Group: req.Group, MemberID: req.MemberID, InstanceID: deref(req.InstanceID), Generation: req.Generation},
		Version:  req.Version,
	}}
	image := b.Member.Image()
	rights := b.ACLs.For(image, c)
	denied := cmp.Or(authorizeGroup(rights, kmsg.ACLOperationRead, req.Group), b.checkZooKeeperOffsets(req.Version))
	entries := make([]offsetEntry, len(req.Topics))
	for i, t := range req.Topics {
		err := denied
		if err == nil {
			err = authorizeOffsetsTopic(rights, kmsg.ACLOperationRead, image, commit.ByID, t.Topic, t.TopicID)
		}
		topic := offsetTopic{t.Topic, t.TopicID}
		entries[i] = offsetEntry{topic, err != nil || !topic.existsIn(image), make([]offsetOutcome, len(t.Partitions))}
		for _, p := range t.Partitions {
			commit.Offsets = append(commit.Offsets, group.Offset{
				Target:   offsetTarget(t.Topic, t.TopicID, p.Partition),
				Position: group.Position{Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: deref(p.Metadata)},
				Err:      err,
			})
		}
	}
	b.Groups.Commit(ctx, commit)

	outcomes := commit.Offsets
	for _, e := range entries {
		for i := range e.partitions {
			e.partitions[i], outcomes = offsetOutcome{outcomes[0].Index, outcomes[0].Err}, outcomes[1:]
		}
	}
	resp := kmsg.NewPtrOffsetCommitResponse()
	for _, e := range arrangeOffsetAnswers(entries) {
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(e.partitions))
		for i, p := range e.partitions {
			code := errcode.Of(p.err)
			if code == kerr.GroupIDNotFound.Code && req.Version < 9 && !errors.Is(p.err, group.ErrShareGroup) {
				code = kerr.IllegalGeneration.Code
			}
			answers[i] = kmsg.OffsetCommitResponseTopicPartition{Partition: p.index, ErrorCode: code}
		}
		resp.Topics = append(resp.Topics, kmsg.OffsetCommitResponseTopic{Topic: e.topic.name, TopicID: e.topic.id, Partitions: answers})
	}
	return protocol.Reply{Body: resp}
}

func offsetTarget(topic string, id [16]byte, index int32) group.Target {
	return group.Target{Partition: group.Partition{Topic: topic, Index: index}, TopicID: id}
}
