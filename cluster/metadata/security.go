package metadata

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
)

// Security says whether a node's settings protect anything.
type Security int8

// The values are stored.
const (
	// Unstated means that the controller has not heard from the node since the cluster reached [Format2].
	Unstated Security = 0
	// Unsecured nodes let everybody do everything.
	Unsecured Security = 1
	// Secured nodes have TLS, SASL, an authorizer or a cluster secret.
	Secured Security = 2
)

// SecuritySet holds what each node last said of its security, so that every node can tell whether any is secured.
type SecuritySet struct {
	// Nodes is in the order of the node ids.
	Nodes []NodeSecurity
}

// NodeSecurity is one node's part of a [SecuritySet].
type NodeSecurity struct {
	Node     ids.Node
	Security Security
	// StaticUsers are the users that the node's settings define. The node ignores their stored credentials.
	StaticUsers UserDigests
}

func (*SecuritySet) kind() kind { return kindSecurity }

// Fields implements [wire.Struct].
func (r *SecuritySet) Fields(c *wire.Codec) { wire.Structs(c, &r.Nodes) }

// Fields implements [wire.Struct].
func (n *NodeSecurity) Fields(c *wire.Codec) {
	wire.Int(c, &n.Node)
	wire.Int(c, &n.Security)
	c.String((*string)(&n.StaticUsers))
}

func (r *SecuritySet) apply(d *Draft) error {
	d.security = *r
	return nil
}

func (r *SecuritySet) records() []Record {
	if len(r.Nodes) == 0 {
		return nil
	}
	return []Record{r}
}

// NodeSecurities returns what the nodes have said of their security, in the order of their ids.
func (im *Image) NodeSecurities() []NodeSecurity { return im.security.Nodes }

// SecurityOf returns what a node said of its security when it last linked with the controller.
func (im *Image) SecurityOf(id ids.Node) Security {
	i := slices.IndexFunc(im.security.Nodes, func(n NodeSecurity) bool { return n.Node == id })
	if i < 0 {
		return Unstated
	}
	return im.security.Nodes[i].Security
}
