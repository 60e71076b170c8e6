package inspect

import (
	"errors"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/quorum"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// These errors say why a process knows nothing of its cluster's present state.
var (
	ErrNodeDown = errors.New("this node is down and cannot see the others")
	ErrCutOff   = errors.New("this node cannot see the others: either it is cut off from them, or they are down")
)

// OutOfTouch returns [ErrNodeDown] or [ErrCutOff] if the cluster has nodes in other processes, and this process can ask none of
// them. It does not wait.
func (c *Cluster) OutOfTouch() error {
	others := c.remoteNodes()
	if len(others) == 0 {
		return nil
	}
	awake := query.AwakeNodes(c)
	if len(awake) == 0 {
		return ErrNodeDown
	}
	for _, n := range awake {
		// A sole voter has no link once its brokers are gone, but it leads the quorum, so its metadata is current.
		status, _ := n.Quorum.Status()
		current := status.Leader != quorum.NoLeader && n.Quorum.Linked(status.Leader)
		if current || slices.ContainsFunc(others, n.Quorum.Linked) {
			return nil
		}
	}
	return ErrCutOff
}

// remoteNodes lists the voters and brokers that run in other processes. A node that is both is listed twice.
func (c *Cluster) remoteNodes() []ids.Node {
	nodes := slices.Clone(c.Voters())
	for _, b := range c.Metadata().Brokers() {
		nodes = append(nodes, b.ID)
	}
	local := c.Local()
	return slices.DeleteFunc(nodes, func(id ids.Node) bool { return slices.Contains(local, id) })
}
