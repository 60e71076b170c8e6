package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/txn"
)

// keepTransactions notes what the transaction coordinator of a run that is ending knows. A reset needs
// that also of a broker which has been down for some time.
func (f *Fleet) keepTransactions(r *run) {
	coordinator := r.Inspect().Txns
	if coordinator == nil || !f.wholeCluster || f.life.Err() != nil {
		return
	}
	snapshots := coordinator.Snapshots()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.transactions == nil {
		f.transactions = map[int32]txn.Snapshot{}
	}
	for shard, snapshot := range snapshots {
		if snapshot.Epoch >= f.transactions[int32(shard)].Epoch {
			f.transactions[int32(shard)] = snapshot
		}
	}
}

// lastTransactions returns, once all nodes are down, the statuses in each partition of __transaction_state.
// It leaves out a partition that may have had another leader since its snapshot.
func (f *Fleet) lastTransactions() map[int32]map[string][]byte {
	topic, statuses := f.Metadata().TopicNamed(metadata.TransactionsTopic), map[int32]map[string][]byte{}
	if topic == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for state := range topic.Partitions() {
		snapshot, last := f.transactions[state.ID.Index], state.LeaderEpoch
		if state.Leader == ids.NoNode {
			last-- // the loss of the leader has raised the epoch
		}
		if snapshot.Epoch >= last {
			statuses[state.ID.Index] = snapshot.Statuses
		}
	}
	f.transactions = nil
	return statuses
}

// awaitTransactionCoordinators waits until every partition of __transaction_state is loaded, so that
// another reset can take their snapshots, however soon it comes.
func (f *Fleet) awaitTransactionCoordinators(ctx context.Context) error {
	topic := f.Metadata().TopicNamed(metadata.TransactionsTopic)
	if topic == nil {
		return nil
	}
	for pace := backoff.New(200*time.Microsecond, 100*time.Millisecond); ; {
		loaded := int32(0)
		for _, n := range f.nodes {
			r := n.run.Load()
			if r == nil || r.Inspect().Txns == nil {
				continue
			}
			for shard, snapshot := range r.Inspect().Txns.Snapshots() {
				if snapshot.Epoch >= topic.Partition(int32(shard)).LeaderEpoch {
					loaded++
				}
			}
		}
		if loaded >= topic.Len() {
			return nil
		}
		if !pace.Sleep(ctx) {
			return fmt.Errorf("the transaction coordinators have not loaded: %w", context.Cause(ctx))
		}
	}
}
