package group

import (
	"context"
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica"
	"github.com/kserve-broker/kserve/protocol"
	"github.com/kserve-broker/kserve/protocol/record"
)

// watermarks has the high watermark of each of some partitions, or the reason why it is not known.
type watermarks map[metadata.PartitionID]Outcome[record.Offset]

// highWatermarks asks the leaders of some partitions, all at once and without a second attempt.
func (c *Coordinator) highWatermarks(ctx context.Context, partitions []metadata.PartitionID) watermarks {
	ctx, cancel := context.WithTimeout(ctx, c.Config.CoordinatorWriteTimeout)
	defer cancel()
	image, all := c.Replicas.Image(), watermarks{}
	byLeader := map[ids.Node][]metadata.PartitionID{}
	for _, id := range partitions {
		switch p := image.Partition(id); {
		case p == nil || image.Broker(p.Leader) == nil:
			all[id] = Outcome[record.Offset]{Err: kerr.LeaderNotAvailable}
		case p.Leader == c.Config.ID:
			offset, err := c.ownHighWatermark(ctx, id)
			all[id] = Outcome[record.Offset]{offset, err}
		default:
			all[id] = Outcome[record.Offset]{Err: kerr.NetworkException} // The leader's answer replaces this.
			byLeader[p.Leader] = append(byLeader[p.Leader], id)
		}
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for leader, led := range byLeader {
		asking.Go(func() {
			answered := c.askHighWatermarks(ctx, image, image.Broker(leader), led)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(all, answered)
		})
	}
	asking.Wait()
	return all
}

func (c *Coordinator) ownHighWatermark(ctx context.Context, id metadata.PartitionID) (record.Offset, error) {
	p, err := c.Replicas.Partition(id)
	if err != nil {
		return 0, err
	}
	found, err := p.FindOffset(ctx, replica.OffsetQuery{Timestamp: replica.LatestOffset, LeaderEpoch: -1})
	return found.Offset, err
}

// askHighWatermarks asks another broker, and returns nothing if it does not answer. Only administrators cause this, so no
// connection is kept for it.
func (c *Coordinator) askHighWatermarks(ctx context.Context, image *metadata.Image, leader *metadata.Broker,
	partitions []metadata.PartitionID,
) watermarks {
	req := &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: int32(c.Config.ID)}
	for _, t := range byTopic(sortedPartitions(partitions)) {
		asked := kmsg.ListOffsetsRequestTopic{Topic: image.Topic(t.ID).Name}
		for _, index := range t.Partitions {
			p := kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: -1, Timestamp: replica.LatestOffset}
			p.UnknownTags.Set(protocol.CommittedTag, nil)
			asked.Partitions = append(asked.Partitions, p)
		}
		req.Topics = append(req.Topics, asked)
	}
	client := protocol.NewClient(c.Dialer, leader.PeerAddr(), image.PeerClientID(c.Config.ID, leader))
	defer client.Close()
	resp, err := client.Do(ctx, req)
	if err != nil {
		return nil
	}
	answered := watermarks{}
	for _, t := range resp.(*kmsg.ListOffsetsResponse).Topics {
		for _, p := range t.Partitions {
			if topic := image.TopicNamed(t.Topic); topic != nil {
				id := metadata.PartitionID{Topic: topic.ID, Index: p.Partition}
				answered[id] = Outcome[record.Offset]{record.Offset(p.Offset), kerr.ErrorForCode(p.ErrorCode)}
			}
		}
	}
	return answered
}
