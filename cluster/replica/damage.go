package replica

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/protocol/errcode"

	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Damage names the replicas of a broker that are known not to be whole. Each list has names such as orders-0, in order.
type Damage struct {
	// Offline lists the replicas whose log has failed.
	Offline []string
	// Corrupt lists the replicas in which a read has met a corrupt batch. They are still served, because no other copy
	// is in sync.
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

// Damage returns the damage that has been found so far. It reads no log.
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

// checkRecords checks records that were read from a log, and releases them if it returns an error. It may wait for the
// disk, so the caller does not hold the partition's mutex.
//
// A damaged replica goes offline if another one is in sync, and is then copied again. The only in-sync replica goes on
// serving all but the damaged batch, so the records may end sooner than they did.
func (p *Partition) checkRecords(l *log.Log, records *log.Range) error {
	err := records.Check()
	if err == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	other := func(id ids.Node) bool { return id != p.m.Config.ID }
	damage, damaged := errors.AsType[*log.DamageError](err)
	switch {
	case p.log != l:
		err = kerr.NotLeaderForPartition
	case !damaged || slices.ContainsFunc(p.state.ISR, other):
		err = p.handleLogError(err)
	default:
		p.noteCorrupt(records.Next())
		if records.Len() > 0 {
			return nil
		}
		p.m.warn("a damaged batch is not served", p, err)
		err = errcode.New(kerr.CorruptMessage, "%s", damage.Fault())
	}
	records.Release()
	return err
}
