package handlers

import (
	"context"
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// The replica ids of a client, and of a tool that accepts a follower's answer.
const consumerReplicaID, debuggingReplicaID = -1, -2

// listOffsets serves ListOffsets 1-11.
//
//	0: a list of offsets, only as a release before 4.0
//	4: leader epochs
//	5: OFFSET_NOT_AVAILABLE
//	7: the greatest time
//	8, 9, 11: the earliest local, the latest tiered and the earliest not yet uploaded offset
func (b *Broker) listOffsets(ctx context.Context, c *protocol.Call, req *kmsg.ListOffsetsRequest) protocol.Reply {
	req.Topics = joinTopics(req.Topics, func(t *kmsg.ListOffsetsRequestTopic) (topicRef, *[]kmsg.ListOffsetsRequestTopicPartition) {
		return topicRef{name: t.Topic}, &t.Partitions
	})
	times := map[namedPartition]int{}
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			times[namedPartition{t.Topic, p.Partition}]++
		}
	}

	ctx, cancel := context.WithTimeout(ctx, tierSearchTimeout(req))
	defer cancel()
	image := b.Member.Image()
	resp, rights := kmsg.NewPtrListOffsetsResponse(), b.ACLs.For(image, c)
	// A replica is also told of offsets that are not committed. As in a fetch, it needs no right on the topic.
	asReplica := req.ReplicaID != consumerReplicaID
	falseReplica := asReplica && !rights.MayReplicate()
	for _, t := range req.Topics {
		topic, answers := image.TopicNamed(t.Topic), kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		refused := falseReplica || !asReplica && authorizeTopic(rights, kmsg.ACLOperationDescribe, t.Topic) != nil
		for _, p := range t.Partitions {
			out := kmsg.NewListOffsetsResponseTopicPartition()
			out.Partition = p.Partition
			switch k := (namedPartition{t.Topic, p.Partition}); {
			case times[k] == 0:
				continue
			case refused:
				out.ErrorCode = kerr.TopicAuthorizationFailed.Code
			case times[k] == 1 && req.Version == 0:
				offsets, err := b.oldStyleOffsets(ctx, topic, p, req)
				out.OldStyleOffsets, out.ErrorCode = offsets, errcode.Of(err)
			case times[k] == 1:
				found, err := b.findOffset(ctx, topic, p, req)
				if err == nil && protocol.HasTag(p.UnknownTags, protocol.LostStartTag) {
					err = b.tagLostStart(topic, &out)
				}
				out.ErrorCode = errcode.Of(err)
				if err == nil {
					out.Offset, out.Timestamp, out.LeaderEpoch = int64(found.Offset), found.Timestamp, int32(found.Epoch)
				}
			default:
				out.ErrorCode, times[k] = kerr.InvalidRequest.Code, 0 // A repeated partition is answered only once.
			}
			if out.ErrorCode == kerr.OffsetNotAvailable.Code && req.Version < 5 {
				out.ErrorCode = kerr.LeaderNotAvailable.Code
			}
			answers.Partitions = append(answers.Partitions, out)
		}
		if len(answers.Partitions) > 0 {
			resp.Topics = append(resp.Topics, answers)
		}
	}
	return protocol.Reply{Body: resp}
}

func (b *Broker) findOffset(
	ctx context.Context, t *metadata.Topic, asked kmsg.ListOffsetsRequestTopicPartition, req *kmsg.ListOffsetsRequest,
) (log.TimestampAndOffset, error) {
	if !isIsolationLevel(req.IsolationLevel) {
		return log.TimestampAndOffset{}, kerr.InvalidRequest
	}
	if !isValidTimestamp(req.Version, asked.Timestamp) {
		return log.TimestampAndOffset{}, kerr.UnsupportedVersion
	}
	p, err := b.replica(t, asked.Partition)
	if err != nil {
		return log.TimestampAndOffset{}, err
	}
	return p.FindOffset(ctx, replica.OffsetQuery{
		Timestamp: asked.Timestamp, LeaderEpoch: record.Epoch(asked.CurrentLeaderEpoch),
		Uncommitted: req.ReplicaID != consumerReplicaID && !protocol.HasTag(asked.UnknownTags, protocol.CommittedTag),
		AnyReplica:  req.ReplicaID == debuggingReplicaID, Stable: req.IsolationLevel != 0,
		NoLostMarker: protocol.HasTag(asked.UnknownTags, protocol.NoLostMarkerTag),
	})
}

func (b *Broker) tagLostStart(t *metadata.Topic, out *kmsg.ListOffsetsResponseTopicPartition) error {
	p, err := b.replica(t, out.Partition)
	if err != nil {
		return err
	}
	lost, err := p.LostStart()
	if lost.From < lost.Next {
		from := binary.BigEndian.AppendUint64(nil, uint64(lost.From))
		out.UnknownTags.Set(protocol.LostStartTag, binary.BigEndian.AppendUint64(from, uint64(lost.Next)))
	}
	return err
}

// tierSearchTimeout bounds the wait for the tier. From version 10, a request has a timeout of its own.
func tierSearchTimeout(req *kmsg.ListOffsetsRequest) time.Duration {
	if req.Version >= 10 && req.TimeoutMillis > 0 {
		return time.Duration(req.TimeoutMillis) * time.Millisecond
	}
	return 30 * time.Second
}

// isValidTimestamp reports whether a timestamp has a meaning at a version.
func isValidTimestamp(version int16, timestamp int64) bool {
	switch timestamp {
	case replica.GreatestTime:
		return version >= 7
	case replica.EarliestLocalOffset:
		return version >= 8
	case replica.LatestTieredOffset:
		return version >= 9
	case replica.EarliestPendingUpload:
		return version >= 11
	}
	return timestamp >= replica.EarliestOffset
}
