package log

import (
	"errors"
	"math"
	"slices"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

var errCleaningAborted = errors.New("compaction was aborted for another change to the log")

// pauseCleaning takes cleanMu. A running compaction aborts after its current batch and releases the lock. pauseCleaning
// returns the function that unlocks.
func (l *Log) pauseCleaning() (unlock func()) {
	l.pauseRequests.Add(1)
	l.cleanMu.Lock()
	l.pauseRequests.Add(-1)
	return l.cleanMu.Unlock
}

// needsCompaction reports whether compaction may ever find work without another append.
func (l *Log) needsCompaction() bool {
	return l.cfg.Compact && (len(l.segments) > 1 || l.cfg.MaxCompactionLagMs < math.MaxInt64 && l.active().end.pos > 0)
}

// overdue reports whether a segment's first record has waited for max.compaction.lag.ms.
func overdue(seg *segment, cfg *config.Topic, now int64) bool {
	return seg.end.pos > 0 && now-seg.times.first > cfg.MaxCompactionLagMs
}

// dueForCompaction returns how many of the rolled segments to compact now. The offsets below firstDirty have been
// compacted before, and those from limit on must not be compacted. From purgeLimit on, tombstones stay even if they
// have expired.
func dueForCompaction(rolled []*segment, firstDirty, limit, purgeLimit record.Offset, cfg *config.Topic, now int64) int {
	var cleanable, withExpiredTombstones int
	var bytes, dirtyBytes int64
	var late bool
	for _, seg := range rolled {
		dirty := seg.end.offset > firstDirty
		if seg.end.offset > limit || dirty && cfg.MinCompactionLagMs > 0 && now-seg.largestTimestamp() < cfg.MinCompactionLagMs {
			break
		}
		cleanable, bytes = cleanable+1, bytes+seg.end.pos
		if dirty {
			dirtyBytes, late = dirtyBytes+seg.end.pos, late || overdue(seg, cfg, now)
		}
		if seg.times.deleteHorizon > 0 && seg.times.deleteHorizon <= now && seg.end.offset <= purgeLimit {
			withExpiredTombstones = cleanable
		}
	}
	if late || dirtyBytes > 0 && float64(dirtyBytes) >= cfg.MinCleanableDirtyRatio*float64(bytes) {
		return cleanable
	}
	return withExpiredTombstones
}

// cleaner runs one compaction of a log's oldest segments. It holds Log.cleanMu, so those segments do not change, and it
// reads them without any other lock.
type cleaner struct {
	log *Log
	cfg *config.Topic
	now int64
	// end is the end offset of the last segment to compact.
	end record.Offset
	// retained has the sorted base offsets of the batches that must stay even when empty, and of the markers that must
	// stay.
	retained []record.Offset
	keys     *offsetMap
	// mapped is the offset up to which keys covers the records, beginning at Log.firstDirty.
	mapped record.Offset
	// firstDirty is Log.firstDirty as it was when the compaction began. A delete horizon past it was set by another
	// replica.
	firstDirty record.Offset
	// Tombstones and markers from purgeLimit on must stay. If the compaction removes any, purgeID becomes the ID of the
	// log's Purge.
	purgeLimit record.Offset
	purgeID    int64
}

// compact removes superseded and aborted records, and expired tombstones and markers, if the topic's
// settings say that it is time. After a failure, the segments that were not yet replaced are unchanged.
func (l *Log) compact(now int64) error {
	purgeLimit := l.manager.replicas.PurgeLimit(l.id)
	l.cleanMu.Lock()
	defer l.cleanMu.Unlock()
	if err := l.recordPurge(); err != nil {
		return err
	}
	c, last, err := l.newCleaner(now, purgeLimit)
	if c == nil {
		return err
	}
	if err = c.prepare(last); err == nil {
		c.keys = newOffsetMap(l.manager.memory.Part(8, l.manager.cleanup.Load().DedupeBufferBytes))
	}
	for err == nil && c.mapped < c.end {
		err = c.pass()
	}
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		return l.searchFailed(err)
	}
	return err
}

// newCleaner returns a cleaner and the last segment that it is to compact, or nil if no compaction is due.
func (l *Log) newCleaner(now int64, purgeLimit record.Offset) (c *cleaner, last *segment, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil || len(l.segments) == 0 || !l.cfg.Compact {
		return nil, nil, nil
	}
	if overdue(l.active(), l.cfg, now) {
		if err := l.roll(); err != nil {
			return nil, nil, err
		}
	}
	purgeLimit = l.purgeLimit(purgeLimit)
	n := dueForCompaction(l.segments[:len(l.segments)-1], l.firstDirty, l.lastStable(), purgeLimit, l.cfg, now)
	if n == 0 {
		return nil, nil, nil
	}
	last = l.segments[n-1]
	c = &cleaner{
		log: l, cfg: l.cfg, now: now, end: last.end.offset,
		firstDirty: l.firstDirty, purgeLimit: purgeLimit, purgeID: newPurgeID(),
	}
	return c, last, nil
}

// prepare durably moves the recovery point past the segments, because the positions in them are about to change. It
// also finds the batches to retain: those from which a follower that copies the log derives its leader epochs and
// producer state.
func (c *cleaner) prepare(last *segment) error {
	l := c.log
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	// Which records are removed depends on markers that may lie past these segments, so those markers must be durable
	// too.
	unsynced := l.recoveryPoint.base < c.end || l.recoveryPoint.offset < l.producers.transactions.replicatedEnd
	l.mu.Unlock()
	if unsynced {
		if err := l.sync(); err != nil {
			return err
		}
	}
	// Use the producer state at the end of these segments, because later batches may still be truncated.
	snapshot, err := l.producersAfter(last)
	if err != nil {
		return err
	}
	l.mu.Lock()
	for _, e := range l.epochs {
		c.retained = append(c.retained, e.Offset)
	}
	for _, p := range snapshot.byID {
		for _, b := range p.batches {
			c.retained = append(c.retained, b.first)
		}
		if p.lastMarker != noOffset {
			c.retained = append(c.retained, p.lastMarker)
		}
	}
	l.updateCheckpoint()
	l.mu.Unlock()
	slices.Sort(c.retained)
	return l.manager.checkpoint.save()
}

// pass puts as many keys as fit into the offset map, and cleans the segments up to the last mapped offset. It begins
// with the oldest segment, so that a tombstone never disappears before the values that it deletes.
func (c *cleaner) pass() error {
	l := c.log
	l.mu.Lock()
	segments, from := slices.Clone(l.segments[:l.segmentAt(c.end)]), l.firstDirty
	l.mu.Unlock()
	if err := c.buildOffsetMap(segments, from); err != nil {
		return err
	}
	segments = slices.DeleteFunc(segments, func(seg *segment) bool { return seg.base >= c.mapped })
	for len(segments) > 0 {
		n := groupSize(segments, c.cfg)
		if err := c.cleanSegments(segments[:n]); err != nil {
			return err
		}
		segments = segments[n:]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.firstDirty = max(l.firstDirty, c.mapped)
	l.markChanged()
	return nil
}

// groupSize returns how many of the leading segments are merged into one. Retention deletes a segment only when its
// newest record has expired. If retention applies, a group therefore spans no more than retention.ms, or repeated
// merges could keep old records for ever.
func groupSize(segments []*segment, cfg *config.Topic) int {
	var size int64
	for i, seg := range segments {
		size += seg.end.pos
		spansRetention := cfg.Delete && cfg.RetentionMs >= 0 && seg.largestTimestamp()-segments[0].times.first > cfg.RetentionMs
		if i > 0 && (size > cfg.SegmentBytes || spansRetention) {
			return i
		}
	}
	return len(segments)
}

// buildOffsetMap fills the offset map with the committed records from an offset on. If the map fills up, it may stop
// inside a batch.
func (c *cleaner) buildOffsetMap(segments []*segment, from record.Offset) error {
	c.keys.clear()
	c.mapped = c.end
	put := func(k record.Key) bool {
		if k.Offset >= from && k.Bytes != nil && !c.keys.put(k.Bytes, k.Offset) {
			c.mapped = k.Offset
		}
		return c.mapped == c.end
	}
	for _, seg := range segments {
		if seg.end.offset <= from || c.mapped < c.end {
			continue
		}
		aborted, err := c.abortedIn(seg)
		if err != nil {
			return err
		}
		err = c.eachBatch(seg, func(b record.Batch) (more bool, err error) {
			if _, isAborted := aborted.of(b); b.NextOffset() > from && !b.Control() && !isAborted {
				err = c.log.manager.codecs.EachKey(b, put)
			}
			return c.mapped == c.end, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachBatch verifies a segment's batches and calls f with each, until f returns false or the compaction must abort.
func (c *cleaner) eachBatch(seg *segment, f func(record.Batch) (more bool, err error)) error {
	w := segmentReader{files: c.log.manager.files, file: seg.file, size: seg.end.pos, readAhead: scanRead}
	for at := seg.start(); at.pos < w.size; {
		if c.log.pauseRequests.Load() > 0 || c.log.manager.stopping() {
			return errCleaningAborted
		}
		b, err := w.batch(at, record.NoEpoch)
		if err != nil {
			return err
		}
		at = at.after(b)
		if more, err := f(b); err != nil || !more {
			return err
		}
	}
	return nil
}
