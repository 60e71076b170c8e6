package log

import (
	"errors"
	"math"
	"slices"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

var errInterrupted = errors.New("compaction gave way to another change")

// excludeCleaning takes cleanMu, which a running compaction gives up after its present batch. It
// returns the function that unlocks.
func (l *Log) excludeCleaning() (unlock func()) {
	l.interrupters.Add(1)
	l.cleanMu.Lock()
	l.interrupters.Add(-1)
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

// dueForCompaction returns how many of the rolled segments to compact now. All below cleaned has been
// compacted before, and nothing from limit on may be. From purgeLimit on, tombstones stay even if they have expired.
func dueForCompaction(rolled []*segment, cleaned, limit, purgeLimit record.Offset, cfg *config.Topic, now int64) int {
	var cleanable, withExpiredTombstones int
	var bytes, dirtyBytes int64
	var late bool
	for _, seg := range rolled {
		dirty := seg.end.offset > cleaned
		if seg.end.offset > limit || dirty && cfg.MinCompactionLagMs > 0 && now-seg.newest() < cfg.MinCompactionLagMs {
			break
		}
		cleanable, bytes = cleanable+1, bytes+seg.end.pos
		if dirty {
			dirtyBytes, late = dirtyBytes+seg.end.pos, late || overdue(seg, cfg, now)
		}
		if seg.times.horizon > 0 && seg.times.horizon <= now && seg.end.offset <= purgeLimit {
			withExpiredTombstones = cleanable
		}
	}
	if late || dirtyBytes > 0 && float64(dirtyBytes) >= cfg.MinCleanableDirtyRatio*float64(bytes) {
		return cleanable
	}
	return withExpiredTombstones
}

// cleaning is one compaction of a log's leading segments. It holds Log.cleanMu, so they stay as they
// are, and it reads them with no other lock.
type cleaning struct {
	log     *Log
	cfg     *config.Topic
	now     int64
	end     record.Offset   // of the last segment to compact
	anchors []record.Offset // sorted: the batches that stay even when empty, and markers that stay
	keys    *keyMap
	mapped  record.Offset // keys covers the records from Log.cleaned up to here
	// cleaned is Log.cleaned as the compaction found it. A delete horizon past it was set by another replica.
	cleaned record.Offset
	// purgeLimit is the offset from which on tombstones and markers stay. If any goes, the log's Purge gets purgeID.
	purgeLimit record.Offset
	purgeID    int64
}

// compact removes superseded and aborted records, and expired tombstones and markers, if the topic's
// settings say that it is time. After a failure, the segments that were not yet replaced are unchanged.
func (l *Log) compact(now int64) error {
	purgeLimit := l.store.replicas.PurgeLimit(l.id)
	l.cleanMu.Lock()
	defer l.cleanMu.Unlock()
	if err := l.recordPurge(); err != nil {
		return err
	}
	c, last, err := l.planCleaning(now, purgeLimit)
	if c == nil {
		return err
	}
	if err = c.prepare(last); err == nil {
		c.keys = newKeyMap(l.store.memory.Part(8, l.store.cleanup.Load().DedupeBufferBytes))
	}
	for err == nil && c.mapped < c.end {
		err = c.pass()
	}
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		return l.searchFailed(err)
	}
	return err
}

// planCleaning returns nil if there is nothing to do, and otherwise also the last segment to compact.
func (l *Log) planCleaning(now int64, purgeLimit record.Offset) (c *cleaning, last *segment, err error) {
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
	n := dueForCompaction(l.segments[:len(l.segments)-1], l.cleaned, l.stable(), purgeLimit, l.cfg, now)
	if n == 0 {
		return nil, nil, nil
	}
	last = l.segments[n-1]
	c = &cleaning{log: l, cfg: l.cfg, now: now, end: last.end.offset, cleaned: l.cleaned, purgeLimit: purgeLimit, purgeID: newPurgeID()}
	return c, last, nil
}

// prepare moves the durable synced point past the segments, whose positions are about to change, and
// finds the batches from which a replica that copies the log derives its epochs and producers.
func (c *cleaning) prepare(last *segment) error {
	l := c.log
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.mu.Lock()
	// What goes depends on markers that may lie past the segments, so a power loss must not take them.
	unsynced := l.synced.base < c.end || l.synced.offset < l.producers.transactions.settled
	l.mu.Unlock()
	if unsynced {
		if err := l.sync(); err != nil {
			return err
		}
	}
	// The state at the end of the segments counts, as later batches may yet be truncated.
	then, err := l.producersAfter(last)
	if err != nil {
		return err
	}
	l.mu.Lock()
	for _, e := range l.epochs {
		c.anchors = append(c.anchors, e.Offset)
	}
	for _, p := range then.byID {
		for _, b := range p.batches {
			c.anchors = append(c.anchors, b.first)
		}
		if p.marker != noOffset {
			c.anchors = append(c.anchors, p.marker)
		}
	}
	l.publish()
	l.mu.Unlock()
	slices.Sort(c.anchors)
	return l.store.checkpoint.save()
}

// pass maps as many keys as fit, and rewrites the segments up to there. It goes from the oldest, so
// that a tombstone never disappears before the values that it deletes.
func (c *cleaning) pass() error {
	l := c.log
	l.mu.Lock()
	segments, from := slices.Clone(l.segments[:l.segmentAt(c.end)]), l.cleaned
	l.mu.Unlock()
	if err := c.mapKeys(segments, from); err != nil {
		return err
	}
	segments = slices.DeleteFunc(segments, func(seg *segment) bool { return seg.base >= c.mapped })
	for len(segments) > 0 {
		n := mergeable(segments, c.cfg)
		if err := c.rewrite(segments[:n]); err != nil {
			return err
		}
		segments = segments[n:]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleaned = max(l.cleaned, c.mapped)
	l.markChanged()
	return nil
}

// mergeable returns how many of the segments become one. Retention waits for a segment's newest record,
// so where it applies, merging must not go on feeding new records to an old segment.
func mergeable(segments []*segment, cfg *config.Topic) int {
	var size int64
	for i, seg := range segments {
		size += seg.end.pos
		spansRetention := cfg.Delete && cfg.RetentionMs >= 0 && seg.newest()-segments[0].times.first > cfg.RetentionMs
		if i > 0 && (size > cfg.SegmentBytes || spansRetention) {
			return i
		}
	}
	return len(segments)
}

// mapKeys fills the map with the committed records from an offset on. It may stop inside a batch.
func (c *cleaning) mapKeys(segments []*segment, from record.Offset) error {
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
			if _, void := aborted.of(b); b.NextOffset() > from && !b.Control() && !void {
				err = c.log.store.codecs.EachKey(b, put)
			}
			return c.mapped == c.end, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachBatch calls f with a segment's checked batches, for as long as it asks for more.
func (c *cleaning) eachBatch(seg *segment, f func(record.Batch) (more bool, err error)) error {
	w := window{files: c.log.store.files, file: seg.file, size: seg.end.pos, ahead: scanRead}
	for at := seg.start(); at.pos < w.size; {
		if c.log.interrupters.Load() > 0 || c.log.store.stopping() {
			return errInterrupted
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
