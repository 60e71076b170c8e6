package controller

import (
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/cluster/metadata"
)

func (c *Controller) ownSecurity() metadata.Security {
	if c.Config.Security.Secured() {
		return metadata.Secured
	}
	return metadata.Unsecured
}

// registers reports whether the call is a broker's registration. Its sender's security must be recorded no later than that.
func (c call) registers() bool {
	_, ok := c.request.(*Registration)
	return ok
}

// noteSecurity records what the linked nodes say of their security. A node that is down keeps what it
// said last, until it leaves the cluster.
func (d *decision) noteSecurity() {
	stated := map[metadata.NodeID]metadata.Security{}
	for id := range d.supports() {
		stated[id] = d.SecurityOf(id)
	}
	for _, peer := range d.quorum.Linked {
		stated[peer.NodeID] = nodeOf(peer).security
	}
	var nodes []metadata.NodeSecurity
	for _, id := range slices.Sorted(maps.Keys(stated)) {
		if stated[id] != metadata.Unstated {
			nodes = append(nodes, metadata.NodeSecurity{Node: id, Security: stated[id]})
		}
	}
	if !slices.Equal(nodes, d.NodeSecurities()) {
		d.emit(&metadata.SecuritySet{Nodes: nodes})
	}
}
