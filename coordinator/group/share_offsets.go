package group

import (
	"context"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/record"
)

// UnknownLag is the lag in a partition where a share group has no start offset.
const UnknownLag = -1

// ShareOffset is how far a share group has come in a partition.
type ShareOffset struct {
	// Start is the first offset whose delivery is not complete, or [share.NoOffset].
	Start       record.Offset
	LeaderEpoch record.Epoch
	// Lag counts the offsets from Start to the high watermark whose delivery is not complete (KIP-1226).
	Lag int64
}

// SharePartitions lists the partitions in which a group has state. Only a share group has any.
func (c *Coordinator) SharePartitions(ctx context.Context, id string) ([]TopicPartitions, error) {
	return run(ctx, c, id, func(s *shard, _ *coordinator.Event) ([]TopicPartitions, error) {
		if g, isShare := s.groups[id].(*shareGroup); isShare {
			return byTopic(g.states.initialized), nil
		}
		return nil, nil
	})
}

// ShareOffsets returns a group's offset in each partition. It asks the share coordinators and the partitions' leaders, so this
// broker need not coordinate the group.
func (c *Coordinator) ShareOffsets(ctx context.Context, id string, partitions []metadata.PartitionID) []Outcome[ShareOffset] {
	summaries, errs := c.persister.Summarize(ctx, id, partitions)
	var started []metadata.PartitionID
	for i, s := range summaries {
		if errs[i] == nil && s.StartOffset != share.NoOffset && s.DeliveryCompleteCount != share.UnknownCount {
			started = append(started, partitions[i])
		}
	}
	// The leaders are asked last. Otherwise a group that keeps up would seem to be beyond the end.
	ends := c.highWatermarks(ctx, started)
	offsets := make([]Outcome[ShareOffset], len(partitions))
	for i, s := range summaries {
		o := &offsets[i]
		o.Value, o.Err = ShareOffset{Start: s.StartOffset, LeaderEpoch: s.LeaderEpoch, Lag: UnknownLag}, errs[i]
		if end, asked := ends[partitions[i]]; asked {
			o.Value.Lag, o.Err = int64(end.Value-s.StartOffset)-int64(s.DeliveryCompleteCount), end.Err
		}
	}
	return offsets
}

// SharedProgress is what a share group's [Progress] has besides its start offsets.
type SharedProgress struct {
	// Completed counts the offsets from each start offset on whose delivery is complete.
	Completed map[metadata.PartitionID]int64
	// Unknown has the partitions whose share coordinator has not answered.
	Unknown map[metadata.PartitionID]bool

	group      string
	partitions []metadata.PartitionID
}

// AddShareOffsets fills in the progress of those groups that are share groups. It waits for their share coordinators until
// the context ends.
func (c *Coordinator) AddShareOffsets(ctx context.Context, groups ...Progress) {
	var calls share.Calls
	for _, g := range groups {
		if g.Shared != nil {
			calls.Go(func() { c.addShareOffsets(ctx, g) })
		}
	}
	calls.Wait()
}

func (c *Coordinator) addShareOffsets(ctx context.Context, g Progress) {
	shared := g.Shared
	shared.Completed, shared.Unknown = map[metadata.PartitionID]int64{}, map[metadata.PartitionID]bool{}
	summaries, errs := c.persister.Summarize(ctx, shared.group, shared.partitions)
	for i, id := range shared.partitions {
		switch s := summaries[i]; {
		case errs[i] != nil:
			shared.Unknown[id] = true
		case s.StartOffset != share.NoOffset:
			g.Committed[id], shared.Completed[id] = int64(s.StartOffset), int64(max(s.DeliveryCompleteCount, 0))
		}
	}
}
