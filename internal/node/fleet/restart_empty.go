package fleet

import (
	"context"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/txn"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// restartEmpty ends every fault, and restarts all nodes without their partitions' logs. The metadata
// stays, so topics keep their ids and leader epochs only rise. It returns once every partition has a
// leader and a full ISR. The caller is inside [Fleet.exclusively], and the fleet is the whole cluster.
func (f *Fleet) restartEmpty(ctx context.Context) error {
	if err := f.checkStarted(); err != nil {
		return err
	}
	// All lose the network at once, so that no controller sees a broker go. They then stop cleanly,
	// and so keep their places in the ISRs: logs that are all empty are all in sync.
	var running []*node
	var views []*fault.View
	for _, n := range f.nodes {
		if r := n.run.Load(); r != nil {
			r.muted.Store(true)
			running, views = append(running, n), append(views, r.network)
		}
	}
	f.network.Sever(views...)
	f.rules.Clear()
	f.setFaults(nil)
	_ = f.each(running, func(n *node) error {
		f.reserve(n)
		_ = f.closeRun(n) // after an unclean stop, a replica merely has to join its ISR again
		return nil
	})
	f.lastReset = txn.Reset{NextProducerID: f.Metadata().Counters.NextProducerID, Statuses: f.lastTransactions()}
	for _, n := range f.nodes {
		n.clientList.Forget()
	}
	if err := f.startAgain(f.nodes, (*datadir.Dir).RemoveLogs); err != nil {
		// The nodes that run may be empty and the others not. They must never replicate from each other.
		f.end(err)
		return err
	}
	return f.awaitServing(ctx, fullyReplicated)
}

// holdClients makes clients wait until release is called, across any restart. Ask and replication go on.
// It does nothing if other processes run nodes, because their connections cannot be told from those of clients.
func (f *Fleet) holdClients() (release func()) {
	f.network.BarClients(f.wholeCluster)
	return func() { f.network.BarClients(false) }
}

func fullyReplicated(image *metadata.Image) bool {
	for p := range image.Partitions() {
		if p.Leader == ids.NoNode || len(p.ISR) < len(p.Replicas) {
			return false
		}
	}
	return true
}
