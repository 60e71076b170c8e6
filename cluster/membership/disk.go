package membership

import (
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// ReportDisk has the controller learn the condition of the disk now. It never blocks. While the disk is stalled it is
// to be called several times a second, since it then stands in for the heartbeats, which may wait for the disk.
func (m *Member) ReportDisk() {
	// Below format 2 the controller would keep the session and move nothing.
	if m.Disk() == vfs.Stalled && m.Epoch() != metadata.NoBrokerEpoch && m.Store.Image().Format() >= metadata.Format2 {
		m.Tell(controller.EncodeHeartbeat(m.bareHeartbeat(vfs.Stalled)))
	}
	m.heartbeatNow()
}
