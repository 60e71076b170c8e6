package metadata

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/config"
)

// Controllers lists the controllers of a dynamic quorum (KIP-853). The first such record raises kraft.version to 1.
// From then on the nodes take the voters from it, and not from their settings.
type Controllers struct {
	// Epoch rises with every change. It is 0 while the quorum is static.
	Epoch uint64
	// VoterChanges rises only when a voter is added or removed.
	VoterChanges uint64
	// Nodes has the voters, and the former voters that are still registered, in the order of their ids.
	Nodes []Controller
}

// Controller is a node that votes, or that has voted and is still registered.
type Controller struct {
	ID    ids.Node
	Votes bool
	// Addr is where it accepts links. It is empty in a copy of the cluster until the node has been heard from.
	Addr      string
	Directory UUID
	// InitialDirectory is the directory id that an initial controller was given when it was formatted, or zero.
	InitialDirectory UUID
	// Support is what its release understood when it last ran.
	Support Support
}

func (*Controllers) kind() kind { return kindControllers }

// Fields implements [wire.Struct].
func (r *Controllers) Fields(c *wire.Codec) {
	wire.Int(c, &r.Epoch)
	wire.Int(c, &r.VoterChanges)
	wire.Structs(c, &r.Nodes)
}

// Fields implements [wire.Struct].
func (n *Controller) Fields(c *wire.Codec) {
	wire.Int(c, &n.ID)
	c.Bool(&n.Votes)
	c.String(&n.Addr)
	wire.UUID(c, &n.Directory)
	wire.UUID(c, &n.InitialDirectory)
	c.Nested(&n.Support)
}

func (r *Controllers) apply(d *Draft) error {
	d.Controllers = *r
	d.Features.dynamicQuorum = true
	return nil
}

func (r *Controllers) records() []Record {
	if !r.Dynamic() {
		return nil
	}
	return []Record{r}
}

// Dynamic reports whether the metadata says who the voters are.
func (r *Controllers) Dynamic() bool { return r.Epoch > 0 }

// Find returns a registered controller.
func (r *Controllers) Find(id ids.Node) (Controller, bool) {
	i := slices.IndexFunc(r.Nodes, func(n Controller) bool { return n.ID == id })
	if i < 0 {
		return Controller{}, false
	}
	return r.Nodes[i], true
}

// Voters returns the controllers that vote.
func (r *Controllers) Voters() (voters []config.Voter) {
	for _, n := range r.Nodes {
		if n.Votes {
			voters = append(voters, config.Voter{ID: n.ID, Addr: n.Addr})
		}
	}
	return voters
}
