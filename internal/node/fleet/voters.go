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
	joined := func(m *member) bool { return m.dir.ClusterID() != "" }
	if len(f.members) == 1 || !slices.ContainsFunc(f.members, joined) {
		return nil
	}
	var brokers, controllers []string
	for _, m := range f.members {
		if m.config.IsBroker {
			brokers = append(brokers, m.dir.QuorumPath())
		} else {
			controllers = append(controllers, m.dir.QuorumPath())
		}
	}
	noneIsNew := !slices.ContainsFunc(f.members, func(m *member) bool { return !joined(m) })
	if noneIsNew && (len(controllers) > 1 || quorum.CheckpointsAgree(disk, controllers[0], brokers)) {
		return nil
	}
	var nodes []quorum.StoppedNode
	for _, m := range f.members {
		log, err := quorum.Read(disk, m.dir.QuorumPath())
		if err != nil {
			return m.blame(err)
		}
		nodes = append(nodes, quorum.StoppedNode{Owner: quorum.Owner{NodeID: m.config.ID, DirectoryID: m.dir.ID()}, Log: log})
	}
	if stranding := quorum.FindLostVoter(nodes); stranding != nil {
		return fmt.Errorf("%s: %s", stranding.Cause, config.RepairAdvice(root))
	}
	return nil
}
