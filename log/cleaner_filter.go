package log

import (
	"maps"
	"math"
	"slices"

	"github.com/kserve-broker/kserve/protocol/record"
)

// abortedSet holds the aborted transactions that overlap some segments, by producer.
type abortedSet map[int64][]abortEntry

// abortedIn returns the aborted transactions that overlap the given consecutive segments.
func (c *cleaner) abortedIn(segments ...*segment) (abortedSet, error) {
	c.log.filesMu.RLock()
	defer c.log.filesMu.RUnlock()
	found, err := c.log.searchAborts(segments[0].base, segments[len(segments)-1].end.offset)
	set := abortedSet{}
	for _, a := range found {
		set[a.ProducerID] = append(set[a.ProducerID], a)
	}
	return set, err
}

// of returns the aborted transaction that a batch belongs to, as data or as its marker.
func (set abortedSet) of(b record.Batch) (abortEntry, bool) {
	later := abortsFrom(set[b.ProducerID()], b.BaseOffset())
	if !b.Transactional() || len(later) == 0 || later[0].First > b.BaseOffset() {
		return abortEntry{}, false
	}
	return later[0], true
}

// batchFilter decides which batches and records stay when a group of segments is cleaned into one. It must see the
// batches in order.
type batchFilter struct {
	*cleaner
	last    record.Offset // the end offset of the group
	aborted abortedSet
	// ongoing holds the producers whose next marker must stay, because without it their transaction would look open.
	// The transaction has either a batch that stays, even an empty one, or is open in the producer state that is stored
	// with an earlier segment.
	ongoing map[int64]bool
	// purged is the end offset of the last expired tombstone or marker that was removed, or 0.
	purged record.Offset
}

func (c *cleaner) newBatchFilter(sources []*segment) (*batchFilter, error) {
	aborted, err := c.abortedIn(sources...)
	if err != nil {
		return nil, err
	}
	c.log.syncMu.Lock()
	before, err := c.log.producersBefore(sources[0])
	c.log.syncMu.Unlock()
	s := &batchFilter{cleaner: c, last: sources[len(sources)-1].end.offset, aborted: aborted, ongoing: map[int64]bool{}}
	for id, p := range before.byID {
		if p.inTransaction() {
			s.ongoing[id] = true
		}
	}
	return s, err
}

// changes reports whether cleaning would change anything in a segment. It works on a copy of the filter.
func (s batchFilter) changes(seg *segment) (changed bool, err error) {
	s.ongoing = maps.Clone(s.ongoing)
	err = s.eachBatch(seg, func(b record.Batch) (more bool, err error) {
		_, changed, err = s.clean(b)
		return !changed, err
	})
	return changed, err
}

// clean returns what stays of a batch, or nil if the whole batch is removed.
func (s *batchFilter) clean(b record.Batch) (kept record.Batch, changed bool, err error) {
	switch {
	case b.BaseOffset() >= s.mapped:
		return b, false, nil
	case b.Control():
		return s.cleanMarker(b)
	}
	kept, changed, err = s.log.manager.codecs.Filter(b, s.recordFilter(b))
	if err != nil {
		return nil, false, err
	}
	if kept.Count() == 0 && !s.mustRetain(b) {
		return nil, true, nil
	}
	if b.Transactional() {
		s.ongoing[b.ProducerID()] = true
	}
	return kept, changed, nil
}

// mustRetain reports whether a batch stays even if none of its records is needed. The last batch of the group always
// stays, because it shows recovery that nothing is missing and moves readers on to the next segment.
func (s *batchFilter) mustRetain(b record.Batch) bool {
	_, retained := slices.BinarySearch(s.retained, b.BaseOffset())
	return retained || b.NextOffset() == s.last
}

func (s *batchFilter) deleteHorizon() int64 {
	return s.now + min(s.cfg.DeleteRetentionMs, math.MaxInt64-s.now)
}

// isDirty reports whether this log has not compacted a batch before. If such a batch has a delete horizon, another
// replica has set it, and it does not show how long ago this log removed the records that the batch deletes.
func (s *batchFilter) isDirty(b record.Batch) bool { return b.NextOffset() > s.firstDirty }

// mayPurge reports whether a batch's tombstones or marker may be removed once its delete horizon has passed.
func (s *batchFilter) mayPurge(b record.Batch) bool {
	return !s.isDirty(b) && b.NextOffset() <= s.purgeLimit
}

func (s *batchFilter) recordFilter(b record.Batch) (f record.Filter) {
	if fixed, _ := compressionOf(s.cfg); fixed.Codec == b.Codec() {
		f.Level = fixed.Level
	}
	// A delete horizon applies to a whole batch. It is set only if all of the batch is in the offset map, because only
	// then are all the records that its tombstones delete removed.
	var tombstonesExpired bool
	if b.NextOffset() <= s.mapped {
		horizon, has := b.DeleteHorizon()
		tombstonesExpired = has && horizon <= s.now && s.mayPurge(b)
		f.Horizon, f.Renew = s.deleteHorizon(), s.isDirty(b)
	}
	_, aborted := s.aborted.of(b)
	f.Keep = func(k record.Key) bool {
		// As in Kafka, a record without a key is removed. It was written before the topic became a compacted one.
		if k.Bytes == nil || aborted || s.keys.superseded(k.Bytes, k.Offset) {
			return false
		}
		if k.Tombstone && tombstonesExpired {
			s.purged = max(s.purged, k.Offset+1)
			return false
		}
		return true
	}
	return f
}

// cleanMarker keeps or removes a transaction marker. A marker that is no longer needed first gets a delete horizon, for
// the sake of consumers that have read its transaction's records. It is never removed by the same compaction as those
// records, because a fetch looks up the aborted transactions only after it has read the records.
func (s *batchFilter) cleanMarker(b record.Batch) (kept record.Batch, changed bool, err error) {
	needed := s.ongoing[b.ProducerID()] || s.mustRetain(b)
	delete(s.ongoing, b.ProducerID())
	f := record.Filter{Keep: func(record.Key) bool { return true }}
	if !needed {
		if horizon, has := b.DeleteHorizon(); has && horizon < s.now && s.mayPurge(b) {
			s.purged = b.NextOffset()
			return nil, true, nil
		}
		f.Horizon, f.Renew = s.deleteHorizon(), s.isDirty(b)
	}
	return s.log.manager.codecs.Filter(b, f)
}
