package backup

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator"
	"github.com/kserve-broker/kserve/coordinator/group"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/record"
)

// restoredEpoch is the epoch of a restored share group, and the state epoch of its share partitions.
const restoredEpoch = 1

// shareState is a share group's progress in one partition. The group id is bytes, because a client need not send UTF-8.
type shareState struct {
	Group     []byte        `json:"group"`
	Topic     topicID       `json:"topic_id"`
	Partition int32         `json:"partition"`
	Start     record.Offset `json:"start"`
	Batches   []stateBatch  `json:"batches,omitempty"`
}

// stateBatch is a [share.StateBatch] in a manifest.
type stateBatch struct {
	First         record.Offset       `json:"first"`
	Last          record.Offset       `json:"last"`
	State         share.DeliveryState `json:"state"`
	DeliveryCount int16               `json:"delivery_count"`
}

// shareReader is the [extractor] for __share_group_state.
type shareReader struct{ *share.StateReader }

func (r shareReader) storeIn(p *partition) {
	for _, s := range r.States() {
		state := shareState{Group: []byte(s.Group), Topic: topicID(s.Partition.Topic), Partition: s.Partition.Index, Start: s.StartOffset}
		for _, b := range s.Batches {
			state.Batches = append(state.Batches, stateBatch(b))
		}
		p.Shares = append(p.Shares, state)
	}
}

func (s shareState) stored() share.StoredState {
	stored := share.StoredState{
		Key:   share.Key{Group: string(s.Group), Partition: metadata.PartitionID{Topic: metadata.UUID(s.Topic), Index: s.Partition}},
		State: share.State{StateEpoch: restoredEpoch, StartOffset: s.Start},
	}
	for _, b := range s.Batches {
		stored.Batches = append(stored.Batches, share.StateBatch(b))
	}
	return stored
}

// fits reports whether the state is for one of the topics' partitions, and can be written as a record.
func (s shareState) fits(topics map[topicID]*topic) bool {
	return topics[s.Topic].has(s.Partition) && len(s.Group) <= math.MaxInt16
}

// dropSupersededShares removes the share state of the groups that have committed offsets. Such a group has changed its type
// while the logs were being cut, and can be restored with only one.
func (m *manifest) dropSupersededShares() {
	committing, partitions := map[string]bool{}, partitionsOf(m.Topics...)
	for _, at := range partitions {
		for _, c := range at.partition().Commits {
			committing[string(c.Group)] = true
		}
	}
	for _, at := range partitions {
		at.partition().Shares = slices.DeleteFunc(at.partition().Shares, func(s shareState) bool { return committing[string(s.Group)] })
	}
}

// shareGroups returns the share partitions of each share group.
func (m *manifest) shareGroups() map[string][]metadata.PartitionID {
	groups := map[string][]metadata.PartitionID{}
	for _, at := range partitionsOf(m.Topics...) {
		for _, s := range at.partition().Shares {
			key := s.stored().Key
			groups[key.Group] = append(groups[key.Group], key.Partition)
		}
	}
	return groups
}

// writeShares writes share state, without what it says of offsets past a partition's end. The group would otherwise skip the
// new records that get those offsets.
func (w *logWriter) writeShares(r replicas, states []shareState) error {
	for _, s := range states {
		stored := s.stored()
		stored.State = stored.Below(w.topics[s.Topic].Partitions[s.Partition].end())
		if err := w.writeRecords(r, s.Group, stored.Record(time.Now())); err != nil {
			return err
		}
	}
	return nil
}

// writeShareGroups writes the share groups that belong in a partition of __consumer_offsets. They have no members, and know that
// their state is initialized. The coordinator would otherwise replace that state when the first member joins.
func (w *logWriter) writeShareGroups(r replicas, at partitionRef) error {
	if at.topic.Name != metadata.OffsetsTopic {
		return nil
	}
	for _, id := range slices.Sorted(maps.Keys(w.shareGroups)) {
		if coordinator.ShardAmong(id, int32(len(at.topic.Partitions))) != coordinator.Shard(at.index) {
			continue
		}
		if err := w.writeRecords(r, []byte(id), group.ShareGroupRecords(id, restoredEpoch, w.shareGroups[id], w.image)...); err != nil {
			return err
		}
	}
	return nil
}
