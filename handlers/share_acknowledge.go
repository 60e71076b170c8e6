package handlers

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/share/inflight"
	"github.com/kserve-broker/kserve/coordinator/share/leader"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxShareMemberID is the length of a UUID in its usual spelling.
const maxShareMemberID = 36

// shareAcknowledge serves ShareAcknowledge 1-2.
//
//	2: renewing locks (KIP-1222)
func (b *Broker) shareAcknowledge(ctx context.Context, c *protocol.Call, req *kmsg.ShareAcknowledgeRequest) protocol.Reply {
	consumer := leader.Consumer{Group: deref(req.GroupID), Member: deref(req.MemberID)}
	err := b.checkShareConsumer(c, consumer)
	if err == nil && req.ShareSessionEpoch == leader.OpeningEpoch {
		err = errcode.New(kerr.InvalidShareSessionEpoch, "Only a ShareFetch can open a share session.")
	}
	var session *leader.Session
	if err == nil {
		session, err = b.SharePartitions.Continue(consumer, req.ShareSessionEpoch, nil, nil)
	}
	if err != nil {
		return protocol.Reply{Body: &kmsg.ShareAcknowledgeResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}}
	}

	var acks []leader.PartitionAcknowledgements
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			acks = append(acks, acknowledgementsOf(t.TopicID, p.Partition, p.AcknowledgementBatches))
		}
	}
	outcomes := b.acknowledge(ctx, c, consumer, acks, req.IsRenewAck)
	if req.ShareSessionEpoch == leader.ClosingEpoch {
		b.SharePartitions.End(ctx, session)
	}

	resp := &kmsg.ShareAcknowledgeResponse{AcquisitionLockTimeoutMillis: b.lockMillis(consumer.Group)}
	var leaders leaderHints
	for _, o := range outcomes {
		p := kmsg.ShareAcknowledgeResponseTopicPartition{
			Partition: o.partition.Index, ErrorCode: errcode.Of(o.err), ErrorMessage: errcode.Message(o.err),
		}
		p.CurrentLeader.LeaderID, p.CurrentLeader.LeaderEpoch = b.hintAtLeader(c, &leaders, o.partition, o.err)
		resp.Topics = append(resp.Topics, kmsg.ShareAcknowledgeResponseTopic{
			TopicID: o.partition.Topic, Partitions: []kmsg.ShareAcknowledgeResponseTopicPartition{p},
		})
	}
	resp.Topics = joinTopics(resp.Topics,
		func(t *kmsg.ShareAcknowledgeResponseTopic) (topicRef, *[]kmsg.ShareAcknowledgeResponseTopicPartition) {
			return topicRef{id: t.TopicID}, &t.Partitions
		})
	for _, a := range leaders {
		resp.NodeEndpoints = append(resp.NodeEndpoints, kmsg.ShareAcknowledgeResponseNodeEndpoint(a))
	}
	return protocol.Reply{Body: resp}
}

// checkShareConsumer returns why a consumer may not fetch or acknowledge, or nil. As in Kafka, a partition's leader does
// not ask whether it is a member of the group.
func (b *Broker) checkShareConsumer(c *protocol.Call, consumer leader.Consumer) error {
	image := b.Member.Image()
	if err := b.checkShareProtocol(image); err != nil {
		return err
	}
	if err := authorizeGroup(b.ACLs.For(image, c), kmsg.ACLOperationRead, consumer.Group); err != nil {
		return err
	}
	if consumer.Member == "" || len(consumer.Member) > maxShareMemberID {
		return errcode.New(kerr.InvalidRequest, "The member id must have between 1 and %d characters.", maxShareMemberID)
	}
	return nil
}

// checkSharePartition returns why a consumer may not read a partition or acknowledge its records, or nil.
func (b *Broker) checkSharePartition(c *protocol.Call, id metadata.PartitionID, refusal protocol.Refusal) error {
	image := b.Member.Image()
	t := image.Topic(id.Topic)
	if t == nil {
		return kerr.UnknownTopicID
	}
	return cmp.Or(
		refusal.Of(t.Name),
		authorizeTopic(b.ACLs.For(image, c), kmsg.ACLOperationRead, t.Name),
		errorUnless(t.Partition(id.Index) != nil, kerr.UnknownTopicOrPartition),
	)
}

// acknowledgementBatch is the type that kmsg has once for each of the two requests.
type acknowledgementBatch = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch

func acknowledgementsOf[B acknowledgementBatch | kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch](
	topic metadata.UUID, index int32, batches []B,
) leader.PartitionAcknowledgements {
	acks := leader.PartitionAcknowledgements{Partition: metadata.PartitionID{Topic: topic, Index: index}}
	for _, given := range batches {
		batch := acknowledgementBatch(given)
		offsets := inflight.Span{First: record.Offset(batch.FirstOffset), Last: record.Offset(batch.LastOffset)}
		acks.Batches = append(acks.Batches, inflight.Acknowledgement{Span: offsets, Types: batch.AcknowledgeTypes})
	}
	return acks
}

// acknowledged is the outcome of a partition's acknowledgements.
type acknowledged struct {
	partition metadata.PartitionID
	err       error
}

// acknowledge returns an outcome for each partition, once those that succeed are committed. A partition that is named
// twice takes both lists, where Kafka silently drops the first.
func (b *Broker) acknowledge(
	ctx context.Context, c *protocol.Call, consumer leader.Consumer, acks []leader.PartitionAcknowledgements, mayRenew bool,
) []acknowledged {
	acks = joinBy(acks, func(a *leader.PartitionAcknowledgements) (metadata.PartitionID, *[]inflight.Acknowledgement) {
		return a.Partition, &a.Batches
	})
	var before, after protocol.Refusal
	if refusal := protocol.RefusalIn(ctx); refusal.After {
		after = refusal
	} else {
		before = refusal
	}
	outcomes := make([]acknowledged, len(acks))
	var valid []leader.PartitionAcknowledgements
	for i, a := range acks {
		err := b.checkSharePartition(c, a.Partition, before)
		if !errors.Is(err, kerr.UnknownTopicID) {
			err = cmp.Or(inflight.Check(a.Batches, mayRenew), err)
		}
		outcomes[i] = acknowledged{a.Partition, err}
		if err == nil && len(a.Batches) > 0 {
			valid = append(valid, a)
		}
	}
	c.Park() // If there is no room for that, the request keeps its memory while it waits.
	errs := b.SharePartitions.Acknowledge(ctx, consumer, valid)
	for i, a := range acks {
		if outcomes[i].err == nil && len(a.Batches) > 0 {
			outcomes[i].err, errs = errs[0], errs[1:]
		}
		outcomes[i].err = cmp.Or(after.Of(b.Member.Image().TopicName(a.Partition.Topic)), outcomes[i].err)
	}
	return outcomes
}

// hintAtLeader returns a partition's leader and its epoch if an error sends the consumer elsewhere, and adds the leader's
// address to the hints. For other errors both are 0, as in Kafka.
func (b *Broker) hintAtLeader(c *protocol.Call, hints *leaderHints, id metadata.PartitionID, err error) (node, epoch int32) {
	if !errors.Is(err, kerr.NotLeaderForPartition) && !errors.Is(err, kerr.FencedLeaderEpoch) {
		return 0, 0
	}
	image := b.Replicas.Image()
	state := image.Partition(id)
	if state == nil {
		return -1, -1
	}
	hints.add(image, int32(state.Leader), b.Addresses.For(c))
	return int32(state.Leader), int32(state.LeaderEpoch)
}

// lockMillis returns for how long a group's consumers hold the records that they acquire.
func (b *Broker) lockMillis(group string) int32 {
	return int32(b.SharePartitions.Settings(group).RecordLockDuration.Milliseconds())
}
