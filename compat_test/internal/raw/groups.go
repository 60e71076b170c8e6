package raw

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A KeyType says what a coordinator's key names.
type KeyType int8

// The key types of FindCoordinator.
const (
	GroupID KeyType = iota
	TransactionalID
)

// Coordinator returns the id of the broker that, in this broker's view, coordinates the key.
func (c *Conn) Coordinator(ctx context.Context, keyType KeyType, key string) (int32, error) {
	resp, err := c.Do(ctx, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: int8(keyType), CoordinatorKey: key})
	if err != nil {
		return 0, err
	}
	found := resp.(*kmsg.FindCoordinatorResponse)
	return found.NodeID, kerr.ErrorForCode(found.ErrorCode)
}

// CommitRequest commits one offset for a group without members.
func CommitRequest(group, topic string, partition int32, offset int64) *kmsg.OffsetCommitRequest {
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Version, req.Group, req.Topics = 9, group, []kmsg.OffsetCommitRequestTopic{{
		Topic:      topic,
		Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition, Offset: offset, LeaderEpoch: -1}},
	}}
	return req
}

// CommitOffset commits one partition's offset for a group that has no members.
func (c *Conn) CommitOffset(ctx context.Context, group, topic string, partition int32, offset int64) error {
	resp, err := c.Do(ctx, CommitRequest(group, topic, partition, offset))
	if err != nil {
		return err
	}
	topics := resp.(*kmsg.OffsetCommitResponse).Topics
	if len(topics) != 1 || len(topics[0].Partitions) != 1 {
		return fmt.Errorf("committed one offset, but the response holds %+v", topics)
	}
	return kerr.ErrorForCode(topics[0].Partitions[0].ErrorCode)
}

// CommittedOffsets returns, by partition, all that the group has committed for the topic.
func (c *Conn) CommittedOffsets(ctx context.Context, group, topic string) (map[int32]int64, error) {
	resp, err := c.Do(ctx, &kmsg.OffsetFetchRequest{Version: 7, Group: group})
	if err != nil {
		return nil, err
	}
	fetched, offsets := resp.(*kmsg.OffsetFetchResponse), map[int32]int64{}
	for _, t := range fetched.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, err
			}
			if t.Topic == topic {
				offsets[p.Partition] = p.Offset
			}
		}
	}
	return offsets, kerr.ErrorForCode(fetched.ErrorCode)
}
