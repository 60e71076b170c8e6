package fleet

import (
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/config"
)

// checkVoters refuses a whole cluster whose voters have lost metadata that its brokers have. It comes before any
// node starts, so that no voter writes to an older log and no broker follows it.
func (f *Fleet) checkVoters(disk vfs.FS, root string) error {
	joined := func(n *node) bool { return n.dir.ClusterID() != "" }
	if len(f.nodes) == 1 || !slices.ContainsFunc(f.nodes, joined) {
		return nil
	}
	var brokers, controllers []string
	for _, n := range f.nodes {
		if n.config.IsBroker {
			brokers = append(brokers, n.dir.QuorumPath())
		} else {
			controllers = append(controllers, n.dir.QuorumPath())
		}
	}
	noneIsNew := !slices.ContainsFunc(f.nodes, func(n *node) bool { return !joined(n) })
	if noneIsNew && (len(controllers) > 1 || quorum.CheckpointsAgree(disk, controllers[0], brokers)) {
		return nil
	}
	var nodes []quorum.StoppedNode
	for _, n := range f.nodes {
		log, err := quorum.Read(disk, n.dir.QuorumPath())
		if err != nil {
			return n.wrapError(err)
		}
		nodes = append(nodes, quorum.StoppedNode{Owner: quorum.Owner{NodeID: n.config.ID, DirectoryID: n.dir.ID()}, Log: log})
	}
	if stranding := quorum.FindLostVoter(nodes); stranding != nil {
		return fmt.Errorf("%s: %s", stranding.Cause, config.RepairAdvice(root))
	}
	return nil
}
