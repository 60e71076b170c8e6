package controller

import (
	"maps"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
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

// recordSecurity records what the linked nodes say of their security. A node that is down keeps what it
// said last, until it leaves the cluster.
func (d *decision) recordSecurity() {
	members, stated := d.supportByNode(), map[ids.Node]metadata.NodeSecurity{}
	for _, n := range d.NodeSecurities() {
		if _, belongs := members[n.Node]; belongs {
			stated[n.Node] = n
		}
	}
	for _, peer := range d.quorum.Linked {
		said := nodeOf(peer)
		n := metadata.NodeSecurity{Node: peer.NodeID, Security: said.security, StaticUsers: said.staticUsers}
		if n.StaticUsers != stated[n.Node].StaticUsers {
			d.warnOfHiddenCredentials(n)
		}
		stated[n.Node] = n
	}
	var nodes []metadata.NodeSecurity
	for _, id := range slices.Sorted(maps.Keys(stated)) {
		if stated[id].Security != metadata.Unstated {
			nodes = append(nodes, stated[id])
		}
	}
	if !slices.Equal(nodes, d.NodeSecurities()) {
		d.emit(&metadata.SecuritySet{Nodes: nodes})
	}
}
