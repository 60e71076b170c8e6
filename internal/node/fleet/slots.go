package fleet

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// NodeSlots returns the nodes that a fleet with these [Options] counts starts in an empty data directory.
func NodeSlots(first ids.Node, brokers, controllers int) ([]datadir.NodeSlot, error) {
	members, err := plan(&config.Node{ID: first, IsBroker: true}, brokers, controllers)
	if err != nil {
		return nil, err
	}
	if len(members) == 1 {
		return []datadir.NodeSlot{{ID: first, Broker: true, Votes: true}}, nil
	}
	slots := make([]datadir.NodeSlot, len(members))
	for i, m := range members {
		slots[i] = datadir.NodeSlot{ID: m.config.ID, Broker: m.config.IsBroker, Votes: !m.config.IsBroker, Dir: m.name()}
	}
	return slots, nil
}
