package replica

import (
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
)

// LastEntry is as [log.Store.LastEntry].
func (m *Manager) LastEntry(directory [16]byte) (string, uint64) {
	return m.logs.LastEntry(directory)
}

// evidence names an image of format 2, and this broker's data directory in it.
func (m *Manager) evidence(image *metadata.Image) log.Assignment {
	mark := image.Mark()
	return log.Assignment{Term: mark.Term, Index: mark.Index, Directory: image.Broker(m.Config.ID).Directory}
}
