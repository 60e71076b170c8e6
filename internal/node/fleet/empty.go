package fleet

import (
	"context"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// restartEmpty ends every fault, and restarts all nodes without their partitions' logs. The metadata
// stays, so topics keep their ids and leader epochs only rise. It returns once every partition has a
// leader and a full ISR. The caller is inside [Fleet.exclusively], and has the whole cluster.
func (f *Fleet) restartEmpty(ctx context.Context) error {
	if err := f.checkStarted(); err != nil {
		return err
	}
	// All lose the network at once, so that no controller sees a broker go. They then stop cleanly,
	// and so keep their places in the ISRs: logs that are all empty are all in sync.
	var running []*member
	var views []*fault.View
	for _, m := range f.members {
		if r := m.run.Load(); r != nil {
			r.muted.Store(true)
			running, views = append(running, m), append(views, r.network)
		}
	}
	f.board.Sever(views...)
	f.rules.Clear()
	f.enforce(nil)
	_ = f.each(running, func(m *member) error {
		f.reserve(m)
		_ = f.finish(m) // after an unclean stop, a replica merely has to join its ISR again
		return nil
	})
	statuses := f.lastTransactions()
	for _, m := range f.members {
		m.roster.Forget()
		m.config.Transactions.ResetBelow = f.Metadata().Counters.NextProducerID
		m.config.Transactions.BeforeReset = statuses
	}
	if err := f.revive(f.members, (*datadir.Dir).RemoveLogs); err != nil {
		// Those that run may be empty and the others not, and they must never meet.
		f.end(err)
		return err
	}
	return f.settle(ctx, fullyReplicated)
}

// holdClients makes clients wait until release is called, across any restart. Ask and replication go
// on. It does nothing where nodes cannot be told from clients.
func (f *Fleet) holdClients() (release func()) {
	f.board.BarClients(f.wholeCluster)
	return func() { f.board.BarClients(false) }
}

func fullyReplicated(image *metadata.Image) bool {
	for p := range image.Partitions() {
		if p.Leader == ids.NoNode || len(p.ISR) < len(p.Replicas) {
			return false
		}
	}
	return true
}
