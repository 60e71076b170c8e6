package fleet

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
)

// A NodeSlot is a node's place in a cluster that has yet to start.
type NodeSlot struct {
	ID            ids.Node
	Broker, Votes bool
	// Dir is its subdirectory of the data directory, or "" if it has that itself.
	Dir string
}

// NodeSlots returns the nodes that a fleet with these [Options] counts starts in an empty data directory.
func NodeSlots(first ids.Node, brokers, controllers int) ([]NodeSlot, error) {
	members, err := plan(&config.Node{ID: first, IsBroker: true}, brokers, controllers)
	if err != nil {
		return nil, err
	}
	if len(members) == 1 {
		return []NodeSlot{{ID: first, Broker: true, Votes: true}}, nil
	}
	seats := make([]NodeSlot, len(members))
	for i, m := range members {
		seats[i] = NodeSlot{ID: m.config.ID, Broker: m.config.IsBroker, Votes: !m.config.IsBroker, Dir: m.name()}
	}
	return seats, nil
}
