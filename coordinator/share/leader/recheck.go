package leader

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/protocol/record"
)

// recheckWait is how long a fetch waits to hear whether the loaded state of its partitions is still the stored one.
const recheckWait = time.Second

// storedState is what a leader has last read from the coordinator, or written to it.
type storedState struct {
	epoch int32
	start record.Offset
	// hasComplete says that some offsets from start on are acknowledged or archived.
	hasComplete bool
	// inDoubt says that a later write is under way, or has failed.
	inDoubt bool
}

func summarize(state share.State) storedState {
	complete := func(b share.StateBatch) bool { return b.State == share.Acknowledged || b.State == share.Archived }
	return storedState{epoch: state.StateEpoch, start: state.StartOffset, hasComplete: slices.ContainsFunc(state.Batches, complete)}
}

// isReplacedBy reports whether the coordinator has another state by now. The epoch alone does not show that, because a group
// that was deleted counts its epochs from the start again.
func (s storedState) isReplacedBy(now share.Summary) bool {
	if now.StateEpoch != s.epoch || now.StartOffset < s.start {
		return true
	}
	return !s.inDoubt && (now.StartOffset != s.start || s.hasComplete && now.DeliveryCompleteCount == 0)
}

// recheck drops those of a group's loaded partitions whose state has been reset or deleted since. That is allowed only in a
// group without members, but a consumer that hangs keeps its partitions loaded. So each consumer that arrives has them checked.
// If the coordinator does not answer, the partition finds out with its next write.
func (m *Manager) recheck(ctx context.Context, group string, arrivals []metadata.PartitionID) {
	var (
		partitions []*partition
		ids        []metadata.PartitionID
		before     []storedState
	)
	for _, id := range arrivals {
		p := m.loaded(share.Key{Group: group, Partition: id})
		if stored, ok := p.lastStored(); ok {
			partitions, ids, before = append(partitions, p), append(ids, id), append(before, stored)
		}
	}
	if len(ids) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, recheckWait)
	defer cancel()
	summaries, errs := m.Persister.Summarize(ctx, group, ids)
	for i, p := range partitions {
		after, _ := p.lastStored()
		before[i].inDoubt = before[i].inDoubt || after != before[i]
		if errs[i] == nil && before[i].isReplacedBy(summaries[i]) {
			m.drop(p, kerr.NotLeaderForPartition)
		}
	}
}

// lastStored reports false for a partition that is nil or still loading.
func (p *partition) lastStored() (storedState, bool) {
	if p == nil {
		return storedState{}, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stored, p.window != nil
}
