package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
)

// ResetTarget says where a reset puts a group. The first of its fields that is set counts.
type ResetTarget struct {
	// Offset is the same for every partition, and Shift is a distance from the group's own offset.
	Offset, Shift *int64
	// Timestamp is [Earliest], [Latest], or a time in milliseconds, which means the first record at or after it.
	Timestamp int64
}

// Resolve returns the offsets that the target means, and the high watermarks. It keeps each offset within its
// partition's log, and takes the high watermark where no record is as late as a time. The function list must answer
// for all partitions of the reset, or fail. Only a shift needs the group's committed offsets.
func (t ResetTarget) Resolve(list func(OffsetQuery) (Offsets, error), committed Offsets) (targets, ends Offsets, err error) {
	if t.Offset != nil || t.Shift != nil {
		t.Timestamp = Earliest
	}
	ends, err = list(OffsetQuery{Timestamp: Latest})
	if err != nil || t.Timestamp == Latest {
		return maps.Clone(ends), ends, err
	}
	targets, err = list(OffsetQuery{Timestamp: t.Timestamp})
	for id, found := range targets {
		at, isCommitted := committed[id]
		switch {
		case t.Offset != nil:
			targets[id] = max(found, min(*t.Offset, ends[id]))
		case t.Shift != nil && isCommitted:
			targets[id] = at + max(found-at, min(*t.Shift, ends[id]-at)) // at + Shift could overflow
		case t.Shift != nil && *t.Shift != 0:
			return nil, nil, fmt.Errorf("the group has no offset for %s to shift: reset it to a place instead", id)
		case t.Shift != nil, found < 0:
			targets[id] = ends[id]
		}
	}
	return targets, ends, err
}

// CommitOffsets stores a group's offsets for some partitions from outside the group. A coordinator allows that only
// while the group is empty, and otherwise refuses with UNKNOWN_MEMBER_ID. A [Client] can be given [ids.NoNode] as the coordinator.
func CommitOffsets(ctx context.Context, t Transport, coordinator ids.Node, group string, partitions []Partition, offsets Offsets) error {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	for _, p := range partitions {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != p.Topic {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: p.Topic, TopicID: p.TopicID})
		}
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions,
			kmsg.OffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: offsets[p.TopicPartition], LeaderEpoch: -1})
	}
	return Apply(ctx, t, coordinator, req)
}

// SetOffsets is [CommitOffsets] for a group of any type. A share group is given start offsets, and forgets its deliveries
// in those partitions. Unlike a commit, that may succeed for some partitions and fail for others.
func SetOffsets(ctx context.Context, t Transport, g Group, name string, partitions []Partition, offsets Offsets) error {
	if g.Type != ShareGroup {
		return CommitOffsets(ctx, t, g.Coordinator, name, partitions, offsets)
	}
	req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: name}
	for _, p := range partitions {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != p.Topic {
			req.Topics = append(req.Topics, kmsg.AlterShareGroupOffsetsRequestTopic{Topic: p.Topic})
		}
		topic := &req.Topics[len(req.Topics)-1]
		topic.Partitions = append(topic.Partitions,
			kmsg.AlterShareGroupOffsetsRequestTopicPartition{Partition: p.Partition, StartOffset: offsets[p.TopicPartition]})
	}
	return Apply(ctx, t, g.Coordinator, req)
}

// HasMembers reports whether [SetOffsets] was refused because the group is not empty.
func HasMembers(err error) bool {
	return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.NonEmptyGroup)
}
