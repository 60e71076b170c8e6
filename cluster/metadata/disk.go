package metadata

import (
	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
)

// Disk returns the last reported condition of a broker's disk. It is Writable for a broker that is not registered.
func (im *Image) Disk(id ids.Node) vfs.Condition {
	if b := im.Broker(id); b != nil {
		return b.Disk
	}
	return vfs.Writable
}

// CanWrite reports whether the broker is active, and its disk takes writes.
func (b *Broker) CanWrite() bool { return b.IsActive() && b.Disk == vfs.Writable }
