package fleet

import (
	"slices"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
)

// Inspect returns the whole cluster, as this process can see it.
func (f *Fleet) Inspect() *inspect.Cluster { return f.inspected }

// Local implements [inspect.Process].
func (f *Fleet) Local() []config.NodeID {
	ids := make([]config.NodeID, len(f.members))
	for i, m := range f.members {
		ids[i] = m.config.ID
	}
	return ids
}

// Voters implements [inspect.Process].
func (f *Fleet) Voters() (ids []config.NodeID) {
	first := f.members[0].config
	if len(first.Voters) == 0 {
		return []config.NodeID{first.ID}
	}
	for _, voter := range first.Voters {
		ids = append(ids, voter.ID)
	}
	slices.Sort(ids)
	return ids
}

// Awake implements [inspect.Process].
func (f *Fleet) Awake(id config.NodeID) *inspect.Node {
	for _, m := range f.members {
		if m.config.ID == id {
			if r, err := f.running(m); err == nil {
				return r.Inspect()
			}
		}
	}
	return nil
}
