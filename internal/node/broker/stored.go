package broker

import (
	"github.com/kserve-broker/kserve/cluster/membership"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

// checkStored refuses a metadata log that is behind the broker's other files.
func (n *Node) checkStored(stored *quorum.Stored) error {
	if n.roles == nil || !stored.Readable() {
		return nil
	}
	traces := membership.Evidence{CleanEpoch: metadata.BrokerEpoch(n.opts.Dir.CleanStopEpoch())}
	traces.File, traces.Entry = n.roles.LastEntry(n.opts.Dir.ID())
	return membership.CheckStored(stored, traces)
}

// hasNoTopics reports whether the cluster has no topic.
func (n *Node) hasNoTopics() bool { return n.store.Image().PartitionCount() == 0 }
