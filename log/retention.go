package log

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/kserve-broker/kserve/protocol/record"
)

// outlives reports whether a batch comes too long after the active segment's first to join it. As in
// Kafka the records' own times count, so replicas roll alike however late they copy.
func (l *Log) outlives(first int64, b record.Batch, now int64) bool {
	limit := l.cfg.SegmentMs
	if jitter := min(l.cfg.SegmentJitterMs, limit); jitter > 0 {
		// Drawn from what names the segment, so that it holds for all of the segment's life.
		seed := binary.BigEndian.Uint64(l.id.TopicID[8:]) + uint64(l.id.Partition)
		limit -= int64(rand.NewPCG(seed, uint64(l.active().base)).Uint64() % uint64(jitter))
	}
	return timeOf(b, now)-first > limit
}

// retains reports whether the log applies retention itself. Of a log that feeds a tier, only its owner
// knows what may go.
func (l *Log) retains() bool { return l.cfg.Delete && !l.cfg.Tier.Enabled }

// needsRetention reports whether retention may ever find work without another append.
func (l *Log) needsRetention() bool {
	first := l.segments[0]
	limited := l.retains() && (l.cfg.RetentionMs >= 0 || l.cfg.RetentionBytes >= 0)
	return first.end.pos > 0 && (limited || first.end.offset <= l.floor)
}

// expired returns the end of the leading segments that retention lets go, if there are any.
func (l *Log) expired(now int64) (end record.Offset, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unwanted(now, l.retains())
}

// Expired returns the end of the segments that are past retention, or 0, for the owner of a log that feeds a tier.
func (l *Log) Expired(now int64) record.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	end, _ := l.unwanted(now, true)
	return end
}

func (l *Log) unwanted(now int64, byRetention bool) (end record.Offset, found bool) {
	if l.err != nil {
		return 0, false
	}
	var size int64
	for _, seg := range l.segments {
		size += seg.end.pos
	}
	for _, seg := range l.segments {
		size -= seg.end.pos
		old := l.cfg.RetentionMs >= 0 && now-seg.newest() > l.cfg.RetentionMs
		surplus := l.cfg.RetentionBytes >= 0 && size >= l.cfg.RetentionBytes
		unwanted := seg.end.offset <= l.floor || byRetention && (old || surplus)
		if !unwanted || seg.end.pos == 0 || seg.end.offset > l.highWatermark {
			break
		}
		end, found = seg.end.offset, true
	}
	return end, found
}

// retain deletes the segments that are past retention.
func (l *Log) retain(now int64) error {
	if _, found := l.expired(now); !found {
		return l.saveArrivalTimes()
	}
	defer l.excludeCleaning()()
	if end, found := l.expired(now); found { // A truncation may have come between.
		return l.advance(end)
	}
	return nil
}

// saveArrivalTimes summarizes the active segment if only memory knows when its records without a
// time arrived. Otherwise every restart would make them new again.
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

// expireProducers forgets the producers that have not written for producer.id.expiration.ms.
func (l *Log) expireProducers(now int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.producers.expire(l.store.producerCutoff(now))
	return nil
}

// producerCutoff returns the time up to which a producer's last write has expired.
func (s *Store) producerCutoff(now int64) int64 {
	expiration := s.cleanup.Load().ProducerExpiration
	if expiration <= 0 {
		return noTime
	}
	return now - expiration.Milliseconds()
}
