package inspect

import (
	"context"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
)

// errandPatience is how long an errand may take: the node that runs it may wait for a silent one.
const errandPatience = 2 * patience

// fanOutQuery is a query for which the node asks others in turn. It keeps bulky facts, such as a group's
// offsets, on the node that has them.
type fanOutQuery[Q, A any] struct {
	name string
	run  func(context.Context, *Cluster, *Node, Q) (A, error)
}

// from makes the query for a cluster to ask or, with nil, for a node to serve to another process.
func (e fanOutQuery[Q, A]) from(c *Cluster) query[Q, A] {
	return query[Q, A]{name: e.name, answer: func(ctx context.Context, n *Node, question Q) (A, error) {
		if c == nil {
			return e.run(ctx, &Cluster{Process: alone{n}}, n, question)
		}
		return e.run(ctx, c, n, question)
	}}
}

// alone is a process of one node, which reaches all others through the quorum's links.
type alone struct{ *Node }

func (a alone) Local() []ids.Node         { return []ids.Node{a.Config.ID} }
func (a alone) Voters() []ids.Node        { return nil } // no errand calls the roll
func (a alone) Faults() []fault.Fault     { return nil } // nor asks for these
func (a alone) Metadata() *metadata.Image { return a.Image() }

func (a alone) Awake(id ids.Node) *Node {
	if id != a.Config.ID {
		return nil
	}
	return a.Node
}
