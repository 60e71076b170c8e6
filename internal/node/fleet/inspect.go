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
	first := f.nodes[0]
	voters := f.Metadata().Controllers.Voters()
	if len(voters) == 0 {
		voters = first.config.FirstVoters()
	}
	for _, voter := range voters {
		nodeIDs = append(nodeIDs, voter.ID)
	}
	slices.Sort(nodeIDs)
	switch r := first.run.Load(); {
	case len(nodeIDs) > 0:
	case !first.config.IsNetworked():
		return []ids.Node{first.config.ID}
	case r != nil: // The node has only bootstrap servers, and the metadata does not list the voters.
		return slices.Clone(r.Inspect().Quorum.Voters())
	}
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
