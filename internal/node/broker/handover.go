package broker

import (
	"context"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/cluster/quorum"
)

// handoverLimit bounds a handover: a stop must end even if the cluster does not answer.
const handoverLimit = 5 * time.Second

// Handover moves the node's partition leaderships away, and then the quorum's, for a clean stop.
// It gives up at once when most of the voters are gone, as when a whole cluster is stopping.
func (n *Node) Handover(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handoverLimit)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		n.awaitQuorum(ctx, func(quorum.Status) bool { return !n.reachesMajority() })
		cancel()
	})

	if n.member != nil && n.opts.Config.ControlledShutdown && n.member.Leave(ctx) != nil {
		n.opts.Logger.Info("stopping without a handover, as no controller answered")
		return
	}
	n.quorum.TransferLeadership(ctx)
}

func (n *Node) reachesMajority() bool {
	voters, linked := n.quorum.Voters(), 0
	for _, id := range voters {
		if n.quorum.Linked(id) {
			linked++
		}
	}
	return 2*linked > len(voters)
}
