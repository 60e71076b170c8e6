package fleet

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// NodeSlots returns the nodes that a fleet would start in an empty data directory, given the numbers of
// brokers and controllers in its [Options].
func NodeSlots(first ids.Node, brokers, controllers int) ([]datadir.NodeSlot, error) {
	nodes, err := plan(&config.Node{ID: first, IsBroker: true}, brokers, controllers)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 1 {
		return []datadir.NodeSlot{{ID: first, Broker: true, Votes: true}}, nil
	}
	slots := make([]datadir.NodeSlot, len(nodes))
	for i, n := range nodes {
		slots[i] = datadir.NodeSlot{ID: n.config.ID, Broker: n.config.IsBroker, Votes: !n.config.IsBroker, Dir: n.name()}
	}
	return slots, nil
}
