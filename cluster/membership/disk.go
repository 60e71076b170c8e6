package membership

import (
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// ReportDisk tells the controller the disk's condition at once, without blocking. While the disk is stalled, the
// caller must call it several times a second: ordinary heartbeats may then be waiting for the disk, and these reports
// renew the session in their place.
func (m *Member) ReportDisk() {
	// Below format 2 the controller ignores the disk's condition, so the report would only delay the broker's
	// fencing.
	if m.Disk() == vfs.Stalled && m.Epoch() != metadata.NoBrokerEpoch && m.Store.Image().Format() >= metadata.Format2 {
		m.SendToVoters(controller.EncodeHeartbeat(m.bareHeartbeat(vfs.Stalled)))
	}
	m.heartbeatNow()
}
