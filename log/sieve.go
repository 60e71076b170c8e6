package log

import (
	"maps"
	"math"
	"slices"

	"github.com/kserve-broker/kserve/protocol/record"
)

// abortedSet holds the aborted transactions that overlap some segments, by producer.
type abortedSet map[int64][]abort

// abortedIn reads the index for neighbouring segments.
func (c *cleaning) abortedIn(segments ...*segment) (abortedSet, error) {
	c.log.cutMu.RLock()
	defer c.log.cutMu.RUnlock()
	found, err := c.log.searchAborts(segments[0].base, segments[len(segments)-1].end.offset)
	set := abortedSet{}
	for _, a := range found {
		set[a.ProducerID] = append(set[a.ProducerID], a)
	}
	return set, err
}

// of returns the aborted transaction that a batch is a part or the marker of.
func (set abortedSet) of(b record.Batch) (abort, bool) {
	later := abortsFrom(set[b.ProducerID()], b.BaseOffset())
	if !b.Transactional() || len(later) == 0 || later[0].First > b.BaseOffset() {
		return abort{}, false
	}
	return later[0], true
}

// sieve decides, batch by batch and in order, what stays of the segments that are to become one.
type sieve struct {
	*cleaning
	last    record.Offset // the end of the segments
	aborted abortedSet
	// unfinished holds the producers whose next marker must stay, because something that stays would
	// otherwise leave a transaction open: a batch, even an empty one, or the producer state that is
	// stored with an earlier segment.
	unfinished map[int64]bool
	// purged is the end of the last tombstone or marker that went because it had expired, or 0.
	purged record.Offset
}

func (c *cleaning) newSieve(sources []*segment) (*sieve, error) {
	aborted, err := c.abortedIn(sources...)
	if err != nil {
		return nil, err
	}
	c.log.syncMu.Lock()
	before, err := c.log.producersBefore(sources[0])
	c.log.syncMu.Unlock()
	s := &sieve{cleaning: c, last: sources[len(sources)-1].end.offset, aborted: aborted, unfinished: map[int64]bool{}}
	for id, p := range before.byID {
		if p.open() {
			s.unfinished[id] = true
		}
	}
	return s, err
}

// changes reports whether anything would change in a segment. It leaves the sieve as it is.
func (s sieve) changes(seg *segment) (changed bool, err error) {
	s.unfinished = maps.Clone(s.unfinished)
	err = s.eachBatch(seg, func(b record.Batch) (more bool, err error) {
		_, changed, err = s.clean(b)
		return !changed, err
	})
	return changed, err
}

// clean returns what stays of a batch, or nil.
func (s *sieve) clean(b record.Batch) (kept record.Batch, changed bool, err error) {
	switch {
	case b.BaseOffset() >= s.mapped:
		return b, false, nil
	case b.Control():
		return s.cleanMarker(b)
	}
	kept, changed, err = s.log.store.codecs.Filter(b, s.filter(b))
	if err != nil {
		return nil, false, err
	}
	if kept.Count() == 0 && !s.anchored(b) {
		return nil, true, nil
	}
	if b.Transactional() {
		s.unfinished[b.ProducerID()] = true
	}
	return kept, changed, nil
}

// anchored reports whether a batch stays even if nothing in it is needed. The last of a segment does:
// it shows recovery that nothing is missing, and carries readers to the next segment.
func (s *sieve) anchored(b record.Batch) bool {
	_, anchor := slices.BinarySearch(s.anchors, b.BaseOffset())
	return anchor || b.NextOffset() == s.last
}

func (s *sieve) horizon() int64 { return s.now + min(s.cfg.DeleteRetentionMs, math.MaxInt64-s.now) }

// unseen reports whether this log has yet to compact a batch. Any horizon that it has is then another
// replica's, and says nothing of how long ago the records that it governs left this log.
func (s *sieve) unseen(b record.Batch) bool { return b.NextOffset() > s.cleaned }

// mayPurge reports whether a batch's tombstones or marker may go once its horizon has passed.
func (s *sieve) mayPurge(b record.Batch) bool { return !s.unseen(b) && b.NextOffset() <= s.purgeLimit }

func (s *sieve) filter(b record.Batch) (f record.Filter) {
	if fixed, _ := compressionOf(s.cfg); fixed.Codec == b.Codec() {
		f.Level = fixed.Level
	}
	// A horizon covers all of a batch, so it waits until all that they delete is gone.
	var tombstonesExpired bool
	if b.NextOffset() <= s.mapped {
		horizon, has := b.DeleteHorizon()
		tombstonesExpired = has && horizon <= s.now && s.mayPurge(b)
		f.Horizon, f.Renew = s.horizon(), s.unseen(b)
	}
	_, aborted := s.aborted.of(b)
	f.Keep = func(k record.Key) bool {
		// As in Kafka, a record without a key goes. It dates from before the topic was compacted.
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

// cleanMarker keeps a marker whole or not at all. Once nothing needs it, it gets a delete horizon,
// for the readers that have seen its transaction's records. It never goes in the compaction that
// took those, as a fetch asks for the aborted transactions only after it has read them.
func (s *sieve) cleanMarker(b record.Batch) (kept record.Batch, changed bool, err error) {
	needed := s.unfinished[b.ProducerID()] || s.anchored(b)
	delete(s.unfinished, b.ProducerID())
	f := record.Filter{Keep: func(record.Key) bool { return true }}
	if !needed {
		if horizon, has := b.DeleteHorizon(); has && horizon < s.now && s.mayPurge(b) {
			s.purged = b.NextOffset()
			return nil, true, nil
		}
		f.Horizon, f.Renew = s.horizon(), s.unseen(b)
	}
	return s.log.store.codecs.Filter(b, f)
}
