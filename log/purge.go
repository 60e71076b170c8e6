package log

import (
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

const purgeName = "purge"

// NoPurgeLimit lets compaction remove every tombstone and marker that has expired.
const NoPurgeLimit record.Offset = math.MaxInt64

// ErrStale says that a log holds records whose tombstone or marker its leader may have removed. It can
// only be discarded and copied again.
var ErrStale = errors.New("the leader has removed tombstones or transaction markers that this replica has not copied")

// Purge says which tombstones and transaction markers a log may lack, because compaction removed them from
// it or from a log that it was copied from.
type Purge struct {
	// Below is an offset at and above which the log has lost no tombstone or marker.
	Below record.Offset
	// ID is chosen at random by each compaction that removes tombstones or markers. The records that those deleted or
	// aborted were removed by an earlier compaction, so a copy made entirely under one ID contains none of these
	// records. ID is 0 in a log that was never compacted.
	ID int64
}

// Fields implements [wire.Struct].
func (p *Purge) Fields(c *wire.Codec) {
	wire.Int(c, &p.Below)
	wire.Int(c, &p.ID)
}

func newPurgeID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// following returns the Purge that a log must have before it appends more batches from a leader, or reports that the
// log is stale. An empty log cannot be stale, because it has no record that a tombstone or a marker could apply to.
func (p Purge) following(leader Purge, end record.Offset, empty bool) (next Purge, stale bool) {
	switch {
	case p.ID == leader.ID:
		return Purge{max(p.Below, leader.Below), p.ID}, false
	case empty:
		return leader, false
	case end < leader.Below:
		return p, true
	case end < p.Below:
		// The replica now copies from another leader, which may still have records that the previous leader had removed
		// together with their tombstones. A new ID keeps it from resuming its copy from the previous leader.
		return Purge{end, newPurgeID()}, false
	}
	return p, false
}

// purgeFile is a log's Purge and the state of the file that stores it. Changing it takes both syncMu and mu.
type purgeFile struct {
	Purge
	exists, outdated bool
}

// Purge returns which tombstones and markers the log may lack. It is updated before compaction removes any, so a caller
// that asks after a Read gets an answer that covers everything missing from what it has read.
func (l *Log) Purge() Purge {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.purge.Purge
}

// AcceptPurge prepares the log for batches that were read from a leader with the given Purge, or returns [ErrStale].
// The zero Purge stands for any Purge that lies below this log's end offset.
func (l *Log) AcceptPurge(leader Purge) error {
	l.mu.Lock()
	idle := !l.purgeUnsaved() && leader == Purge{} && l.end() >= l.purge.Below
	l.mu.Unlock()
	if idle {
		return nil
	}
	return l.changePurge(func(own Purge) (Purge, error) {
		next, stale := own.following(leader, l.end(), l.isEmpty())
		if stale {
			return own, ErrStale
		}
		return next, nil
	})
}

// isEmpty reports whether the log has no batch, and no open transaction that began in a deleted batch. Open
// transactions do not count for a tiered log, because it would restore them from the tier after being discarded.
func (l *Log) isEmpty() bool {
	return l.startOffset == l.end() && (len(l.producers.transactions.ongoing) == 0 || l.cfg.Tier.Enabled)
}

// Discard durably empties the log, which then starts at the given offset and knows no producer.
func (l *Log) Discard(start record.Offset) error { return l.reset(start, start) }

// changePurge durably replaces the log's Purge. It calls change with mu held.
func (l *Log) changePurge(change func(Purge) (Purge, error)) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	frame, err := l.setPurge(change)
	if frame == nil {
		return err
	}
	if err := vfs.WriteAtomic(l.manager.fs, l.purgePath(), frame); err != nil {
		return &diskError{l.id, "recording what compaction removed", err}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.purge.exists, l.purge.outdated = true, false
	return nil
}

// setPurge changes the Purge in memory. It returns the new content of the file, or nil if the file need not be written.
func (l *Log) setPurge(change func(Purge) (Purge, error)) (frame []byte, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return nil, l.err
	}
	next, err := change(l.purge.Purge)
	if err != nil {
		return nil, err
	}
	if next != l.purge.Purge {
		l.purge.Purge, l.purge.outdated = next, true
	}
	if !l.purgeUnsaved() {
		return nil, nil
	}
	if len(l.segments) == 0 {
		if err := l.create(0); err != nil {
			return nil, &diskError{l.id, "starting a segment", err}
		}
	}
	return encodeFrame(&next), nil
}

// purgeUnsaved reports whether the file has to be written. The caller holds mu.
func (l *Log) purgeUnsaved() bool {
	return l.purge.outdated && (l.purge.exists || l.manager.replicas.RecordPurges())
}

func (l *Log) purgePath() string { return filepath.Join(l.manager.path(l.id), purgeName) }

// loadPurge reads the purge file. Format 1 has no such file, so if it is missing and the log shows signs of compaction,
// any committed tombstone or marker is assumed to have been removed.
func (r *recovery) loadPurge() error {
	if r.purge.exists {
		frame, err := vfs.ReadFile(r.manager.fs, r.purgePath())
		if err == nil {
			_, err = decodeFrame(frame, &r.purge.Purge)
		}
		if !isLost(err) {
			return err
		}
		r.manager.logger.Warn("taking it that any tombstone may have been removed", "file", r.purgePath(), "error", err)
	}
	compacted := max(r.saved.firstDirty, r.producers.gap)
	if compacted > r.startOffset || r.purge.exists {
		r.purge.Purge, r.purge.outdated = Purge{max(compacted, r.highWatermark), newPurgeID()}, true
	}
	return nil
}

// Replicas is what compaction must know of the other replicas of a manager's logs.
type Replicas interface {
	// PurgeLimit returns the offset at and above which a log's tombstones and markers must stay for now, because a
	// reader has not reached them yet. It is called with no lock held.
	PurgeLimit(ID) record.Offset
	// RecordPurges reports whether a log's [Purge] may be written to its directory. Until then compaction
	// removes no tombstone or marker. It must take no lock.
	RecordPurges() bool
}

// noReplicas implements Replicas for a manager whose logs have no other replicas.
type noReplicas struct{}

func (noReplicas) PurgeLimit(ID) record.Offset { return NoPurgeLimit }
func (noReplicas) RecordPurges() bool          { return true }

// purgeLimit returns the offset below which a compaction may remove tombstones and markers, given the limit that the
// replicas ask for. The caller holds mu.
func (l *Log) purgeLimit(asked record.Offset) record.Offset {
	if min(asked, l.end()) < l.purge.Below || !l.manager.replicas.RecordPurges() {
		return 0 // A replica that has not reached Below would have to start its copy again after any new ID.
	}
	return asked
}

// recordPurge writes a compacted log's purge file even if nothing was removed, so that recovery does not take the log
// for one of format 1.
func (l *Log) recordPurge() error {
	l.mu.Lock()
	idle := len(l.segments) < 2 || !l.cfg.Compact || l.purge.ID != 0 && !l.purgeUnsaved()
	l.mu.Unlock()
	if idle {
		return nil
	}
	return l.changePurge(func(own Purge) (Purge, error) {
		if own.ID == 0 {
			own.ID = newPurgeID()
		}
		return own, nil
	})
}
