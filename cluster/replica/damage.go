package replica

import (
	"slices"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Damage names the replicas of a broker that are known not to be whole. Each list has names such as orders-0, in order.
type Damage struct {
	// Offline are those whose log has failed.
	Offline []string
	// Corrupt are still served, for lack of another copy in sync, although a read has met a corrupt batch.
	Corrupt []string
}

// corruptBatch is where a read of a log has met a batch that cannot be served.
type corruptBatch struct {
	log    *log.Log
	offset record.Offset
}

// isIn reports whether a log still has the batch.
func (b *corruptBatch) isIn(l *log.Log) bool {
	if b == nil || b.log != l {
		return false
	}
	bounds := l.Bounds()
	return bounds.Start <= b.offset && b.offset < bounds.End
}

// noteCorrupt remembers the last corrupt batch of the log, since retention removes that one last. The caller holds the mutex.
func (p *Partition) noteCorrupt(offset record.Offset) {
	if !p.corrupt.isIn(p.log) || offset > p.corrupt.offset {
		p.corrupt = &corruptBatch{p.log, offset}
	}
}

// Damage returns what is known so far. It reads no log.
func (m *Manager) Damage() Damage {
	var d Damage
	for _, p := range m.Partitions() {
		if !p.lockUnlessStalled() {
			continue
		}
		switch {
		case p.state == nil: // It has been removed meanwhile.
		case p.log == nil:
			d.Offline = append(d.Offline, p.logID.String())
		case p.corrupt.isIn(p.log):
			d.Corrupt = append(d.Corrupt, p.logID.String())
		}
		p.mu.Unlock()
	}
	slices.Sort(d.Offline)
	slices.Sort(d.Corrupt)
	return d
}
