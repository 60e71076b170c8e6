package fleet

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/query"
)

// Inspect returns the whole cluster, as this process can see it.
func (f *Fleet) Inspect() *inspect.Cluster { return f.inspected }

// Local implements [query.Process].
func (f *Fleet) Local() []ids.Node {
	nodeIDs := make([]ids.Node, len(f.nodes))
	for i, n := range f.nodes {
		nodeIDs[i] = n.config.ID
	}
	return nodeIDs
}

// Voters implements [query.Process].
func (f *Fleet) Voters() (nodeIDs []ids.Node) {
	first := f.nodes[0].config
	if len(first.Voters) == 0 {
		return []ids.Node{first.ID}
	}
	for _, voter := range first.Voters {
		nodeIDs = append(nodeIDs, voter.ID)
	}
	slices.Sort(nodeIDs)
	return nodeIDs
}

// Awake implements [query.Process].
func (f *Fleet) Awake(id ids.Node) *query.Node {
	for _, n := range f.nodes {
		if n.config.ID == id {
			if r, err := f.running(n); err == nil {
				return r.Inspect()
			}
		}
	}
	return nil
}
