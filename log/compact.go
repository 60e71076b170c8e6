package log

import (
	"errors"
	"math"
	"slices"

	"github.com/kserve-broker/kserve/internal/config"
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
// compacted before, and nothing from limit on may be.
func dueForCompaction(rolled []*segment, cleaned, limit record.Offset, cfg *config.Topic, now int64) int {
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
		if seg.times.horizon > 0 && seg.times.horizon <= now {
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
	anchors []record.Offset // sorted: the batches that stay even when empty
	keys    *keyMap
	mapped  record.Offset // keys covers the records from Log.cleaned up to here
}

// compact removes superseded records and expired tombstones, if the topic's settings say that it is
// time. After a failure, the segments that were not yet replaced are unchanged.
func (l *Log) compact(now int64) error {
	l.cleanMu.Lock()
	defer l.cleanMu.Unlock()
	c, last, err := l.planCleaning(now)
	if c == nil {
		return err
	}
	if err = c.prepare(last); err == nil {
		c.keys = newKeyMap(l.store.cleanup.DedupeBufferBytes)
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
func (l *Log) planCleaning(now int64) (c *cleaning, last *segment, err error) {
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
	n := dueForCompaction(l.segments[:len(l.segments)-1], l.cleaned, l.highWatermark, l.cfg, now)
	if n == 0 {
		return nil, nil, nil
	}
	last = l.segments[n-1]
	return &cleaning{log: l, cfg: l.cfg, now: now, end: last.end.offset}, last, nil
}

// prepare moves the durable synced point past the segments, whose positions are about to change, and
// finds the batches from which a replica that copies the log derives its epochs and producers.
func (c *cleaning) prepare(last *segment) error {
	l := c.log
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if l.synced.base < c.end {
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
		c.anchors = append(c.anchors, e.offset)
	}
	for _, p := range then.byID {
		for _, b := range p.batches {
			c.anchors = append(c.anchors, b.first)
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

// mapKeys fills the map with the records from an offset on. It may stop inside a batch.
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
		err := c.eachBatch(seg, func(b record.Batch) (more bool, err error) {
			if b.NextOffset() > from && !b.Control() {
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

// clean returns what stays of a batch, or nil. The last batch of a segment stays even when empty: it
// shows recovery that nothing is missing, and carries readers to the next segment.
func (c *cleaning) clean(b record.Batch, segmentEnd record.Offset) (kept record.Batch, changed bool, err error) {
	if b.Control() || b.BaseOffset() >= c.mapped {
		return b, false, nil
	}
	var f record.Filter
	if fixed, _ := compressionOf(c.cfg); fixed.Codec == b.Codec() {
		f.Level = fixed.Level
	}
	// A horizon covers all of a batch, so it waits until all that they delete is gone.
	var tombstonesExpired bool
	if b.NextOffset() <= c.mapped {
		horizon, has := b.DeleteHorizon()
		tombstonesExpired = has && horizon <= c.now
		f.Horizon = c.now + min(c.cfg.DeleteRetentionMs, math.MaxInt64-c.now)
	}
	f.Keep = func(k record.Key) bool {
		// As in Kafka, a record without a key goes. It dates from before the topic was compacted.
		spent := k.Tombstone && tombstonesExpired
		return k.Bytes != nil && !spent && !c.keys.superseded(k.Bytes, k.Offset)
	}
	if kept, changed, err = c.log.store.codecs.Filter(b, f); err != nil {
		return nil, false, err
	}
	if _, anchor := slices.BinarySearch(c.anchors, b.BaseOffset()); kept.Count() == 0 && !anchor && b.NextOffset() != segmentEnd {
		return nil, true, nil
	}
	return kept, changed, nil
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
