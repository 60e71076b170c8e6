package query

import (
	"context"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
)

// FanOutTimeout is how long a [FanOut] may take, since the node that runs it may itself wait for a silent node.
const FanOutTimeout = 2 * Timeout

// FanOut is a query for which the node asks other nodes in turn. Bulky facts, such as a group's
// offsets, then stay on the node that has them.
type FanOut[Q, A any] struct {
	Name string
	Run  func(context.Context, Process, *Node, Q) (A, error)
}

// From returns the query for a process to ask. With nil, it returns the query for a node to serve to other processes.
func (f FanOut[Q, A]) From(p Process) Query[Q, A] {
	return Query[Q, A]{Name: f.Name, Answer: func(ctx context.Context, n *Node, question Q) (A, error) {
		if p == nil {
			return f.Run(ctx, alone{n}, n, question)
		}
		return f.Run(ctx, p, n, question)
	}}
}

// alone is a process of one node, which reaches all others through the quorum's links.
type alone struct{ *Node }

func (a alone) Local() []ids.Node         { return []ids.Node{a.Config.ID} }
func (a alone) Voters() []ids.Node        { return nil } // no fan-out needs the voters
func (a alone) Faults() []fault.Fault     { return nil } // or the faults
func (a alone) Metadata() *metadata.Image { return a.Image() }

func (a alone) Awake(id ids.Node) *Node {
	if id != a.Config.ID {
		return nil
	}
	return a.Node
}
