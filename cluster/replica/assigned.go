package replica

import "github.com/kserve-broker/kserve/log"

// LastAssigned is as [log.Store.LastAssigned].
func (m *Manager) LastAssigned(directory [16]byte) (log.ID, uint64) {
	return m.logs.LastAssigned(directory)
}
