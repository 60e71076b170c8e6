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
	// Below is an offset from which on it lacks none.
	Below record.Offset
	// ID is drawn by each compaction that removes any. The records that they governed went in an earlier
	// one, so a copy that was made wholly under one ID has none of those. It is 0 in a log that was never compacted.
	ID int64
}

// Fields implements [wire.Struct].
func (p *Purge) Fields(c *wire.Codec) {
	wire.Int(c, &p.Below)
	wire.Int(c, &p.ID)
}

func newPurgeID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// following returns what a log's Purge must be before it takes more batches from a leader. A blank log
// holds nothing that a tombstone or a marker could govern.
func (p Purge) following(leader Purge, end record.Offset, blank bool) (next Purge, stale bool) {
	switch {
	case p.ID == leader.ID:
		return Purge{max(p.Below, leader.Below), p.ID}, false
	case blank:
		return leader, false
	case end < leader.Below:
		return p, true
	case end < p.Below:
		// The copy goes on from another log, which may still have records that the first had lost
		// together with their tombstones. It can therefore never go back to the first.
		return Purge{end, newPurgeID()}, false
	}
	return p, false
}

// purgeFile is a log's Purge, and how that stands to its file. It changes under both syncMu and mu.
type purgeFile struct {
	Purge
	exists, outdated bool
}

// Purge returns what the log may lack. It moves before compaction removes anything, so a caller that
// asks after a Read learns of all that is missing from what it has read.
func (l *Log) Purge() Purge {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.purge.Purge
}

// Follow readies the log for batches that were read from a log with the given Purge, or returns [ErrStale].
// The zero Purge stands for any that lies below this log's end.
func (l *Log) Follow(leader Purge) error {
	l.mu.Lock()
	idle := !l.purgeUnsaved() && leader == Purge{} && l.end() >= l.purge.Below
	l.mu.Unlock()
	if idle {
		return nil
	}
	return l.changePurge(func(own Purge) (Purge, error) {
		next, stale := own.following(leader, l.end(), l.blank())
		if stale {
			return own, ErrStale
		}
		return next, nil
	})
}

// blank reports whether the log has no batch, and no transaction open from a deleted one. What a tiered
// log knows of transactions comes from the tier, and would come back if it were discarded.
func (l *Log) blank() bool {
	return l.start() == l.end() && (len(l.producers.transactions.open) == 0 || l.cfg.Tier.Enabled)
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
	if err := vfs.WriteAtomic(l.store.fs, l.purgePath(), frame); err != nil {
		return &diskError{l.id, "recording what compaction removed", err}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.purge.exists, l.purge.outdated = true, false
	return nil
}

// setPurge returns the content to give the file, or nil if that may stay as it is.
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
	return l.purge.outdated && (l.purge.exists || l.store.replicas.RecordPurges())
}

func (l *Log) purgePath() string { return filepath.Join(l.store.path(l.id), purgeName) }

// loadPurge reads the file. Without one, a log that shows signs of compaction may lack any tombstone or
// marker that is committed: format 1 has no such file.
func (r *recovery) loadPurge() error {
	if r.purge.exists {
		frame, err := vfs.ReadFile(r.store.fs, r.purgePath())
		if err == nil {
			_, err = decodeFrame(frame, &r.purge.Purge)
		}
		if !lost(err) {
			return err
		}
		r.store.logger.Warn("taking it that any tombstone may have been removed", "file", r.purgePath(), "error", err)
	}
	compacted := max(r.saved.cleaned, r.producers.gap)
	if compacted > r.start() || r.purge.exists {
		r.purge.Purge, r.purge.outdated = Purge{max(compacted, r.highWatermark), newPurgeID()}, true
	}
	return nil
}

// Replicas is what compaction must know of the other replicas of a store's logs.
type Replicas interface {
	// PurgeLimit returns the offset from which on a log's tombstones and markers must stay for now, because
	// someone is still reading up to them. It is called with no lock held.
	PurgeLimit(ID) record.Offset
	// RecordPurges reports whether a log's [Purge] may be written to its directory. Until then compaction
	// removes no tombstone or marker. It must take no lock.
	RecordPurges() bool
}

// noReplicas is the Replicas of a store that stands alone.
type noReplicas struct{}

func (noReplicas) PurgeLimit(ID) record.Offset { return NoPurgeLimit }
func (noReplicas) RecordPurges() bool          { return true }

// purgeLimit returns the offset below which a compaction may remove tombstones and markers, given the one
// that the replicas ask for. The caller holds mu.
func (l *Log) purgeLimit(asked record.Offset) record.Offset {
	if min(asked, l.end()) < l.purge.Below || !l.store.replicas.RecordPurges() {
		return 0 // A copy that has not reached Below would have to start again after any new ID.
	}
	return asked
}

// recordPurge gives the log a file even if nothing was removed, so that it is not taken for one of format 1.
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
