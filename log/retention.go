package log

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/kserve-broker/kserve/protocol/record"
)

// exceedsSegmentMs reports whether a batch is more than segment.ms newer than the first batch of the active segment. As
// in Kafka, the records' own timestamps count, so replicas roll at the same offsets however late they copy.
func (l *Log) exceedsSegmentMs(first int64, b record.Batch, now int64) bool {
	limit := l.cfg.SegmentMs
	if jitter := min(l.cfg.SegmentJitterMs, limit); jitter > 0 {
		// The jitter is derived from the partition and the base offset, so it stays the same for the segment's whole
		// life.
		seed := binary.BigEndian.Uint64(l.id.TopicID[8:]) + uint64(l.id.Partition)
		limit -= int64(rand.NewPCG(seed, uint64(l.active().base)).Uint64() % uint64(jitter))
	}
	return timeOf(b, now)-first > limit
}

// appliesRetention reports whether the log applies retention itself. A tiered log does not, because only its owner
// knows which segments have been uploaded.
func (l *Log) appliesRetention() bool { return l.cfg.Delete && !l.cfg.Tier.Enabled }

// needsRetention reports whether retention may ever find work without another append.
func (l *Log) needsRetention() bool {
	first := l.segments[0]
	limited := l.appliesRetention() && (l.cfg.RetentionMs >= 0 || l.cfg.RetentionBytes >= 0)
	return first.end.pos > 0 && (limited || first.end.offset <= l.startOffset)
}

// expired returns the end offset of the oldest segments that the log may delete now, if there are any.
func (l *Log) expired(now int64) (end record.Offset, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.deletableEnd(now, l.appliesRetention())
}

// Expired returns the end offset of the segments that are past retention, or 0. The owner of a tiered log calls it.
func (l *Log) Expired(now int64) record.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	end, _ := l.deletableEnd(now, true)
	return end
}

// deletableEnd returns the end offset of the oldest segments that lie below the start offset or, with byRetention, are
// past retention.ms or retention.bytes. It stops at the high watermark. The caller holds mu.
func (l *Log) deletableEnd(now int64, byRetention bool) (end record.Offset, found bool) {
	if l.err != nil {
		return 0, false
	}
	var size int64
	for _, seg := range l.segments {
		size += seg.end.pos
	}
	for _, seg := range l.segments {
		size -= seg.end.pos
		old := l.cfg.RetentionMs >= 0 && now-seg.largestTimestamp() > l.cfg.RetentionMs
		surplus := l.cfg.RetentionBytes >= 0 && size >= l.cfg.RetentionBytes
		unwanted := seg.end.offset <= l.startOffset || byRetention && (old || surplus)
		if !unwanted || seg.end.pos == 0 || seg.end.offset > l.highWatermark {
			break
		}
		end, found = seg.end.offset, true
	}
	return end, found
}

// deleteOldSegments deletes the segments that are past retention.
func (l *Log) deleteOldSegments(now int64) error {
	if _, found := l.expired(now); !found {
		return l.saveArrivalTimes()
	}
	defer l.pauseCleaning()()
	if end, found := l.expired(now); found { // The log may have been truncated before the lock was taken.
		return l.deleteBelow(end)
	}
	return nil
}

// saveArrivalTimes writes the active segment's summary if the arrival time of its records without a timestamp is known
// only in memory. Otherwise every restart would reset their age.
func (l *Log) saveArrivalTimes() error {
	l.mu.Lock()
	unsaved := l.err == nil && len(l.segments) > 0 && l.active().arrivalUnsaved()
	l.mu.Unlock()
	if !unsaved {
		return nil
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.syncAndSummarize(0)
}

// expireProducers removes the producers that have not written for producer.id.expiration.ms.
func (l *Log) expireProducers(now int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producers.expire(l.manager.producerCutoff(now))
	return nil
}

// producerCutoff returns the time at or before which a producer's last write makes it expired.
func (m *Manager) producerCutoff(now int64) int64 {
	expiration := m.cleanup.Load().ProducerExpiration
	if expiration <= 0 {
		return noTime
	}
	return now - expiration.Milliseconds()
}
