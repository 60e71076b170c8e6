package log

import "github.com/kserve-broker/kserve/protocol/record"

// TimestampAndOffset is a record that was looked up by timestamp.
type TimestampAndOffset struct {
	Offset    record.Offset
	Timestamp int64
	Epoch     record.Epoch
}

// OffsetForTimestamp finds the first record below limit whose timestamp is at least the given one. It ignores the
// records below the log start offset.
func (l *Log) OffsetForTimestamp(timestamp int64, limit record.Offset) (TimestampAndOffset, bool, error) {
	l.filesMu.RLock()
	defer l.filesMu.RUnlock()
	return l.offsetForTimestamp(timestamp, limit)
}

func (l *Log) offsetForTimestamp(timestamp int64, limit record.Offset) (TimestampAndOffset, bool, error) {
	start := l.Bounds().Start
	for from := start; ; {
		v, ok, err := l.viewReaching(timestamp, from, limit)
		if !ok {
			return TimestampAndOffset{}, false, err
		}
		found, ok, err := v.offsetForTimestamp(timestamp, start, limit)
		if err != nil {
			return TimestampAndOffset{}, false, l.searchFailed(err)
		}
		if ok {
			return found, true, nil
		}
		from = v.end.offset
	}
}

// viewReaching returns the first segment that overlaps [from, limit) and whose largest timestamp is at least the given
// one.
func (l *Log) viewReaching(timestamp int64, from, limit record.Offset) (segmentView, bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		if l.err == nil && seg.end.offset > from && seg.base < limit && seg.end.pos > 0 && seg.end.time >= timestamp {
			return l.view(seg), true, nil
		}
	}
	return segmentView{}, false, l.err
}

func (v *segmentView) offsetForTimestamp(timestamp int64, start, limit record.Offset) (found TimestampAndOffset, ok bool, err error) {
	at, _, err := v.seek(func(b boundary) bool { return b.time < timestamp || b.offset <= start })
	if err != nil {
		return found, false, err
	}
	// The record is normally in the first batch. It is in a later one if the timestamp was only reached below the log
	// start offset, or if a header claims a timestamp that none of the batch's records has.
	for !ok && at.pos < v.end.pos && at.offset < limit {
		header, err := v.header(at)
		if err != nil {
			return found, false, err
		}
		next, epoch := at.after(header), header.LeaderEpoch()
		if header.MaxTimestamp() >= timestamp {
			err = v.eachTime(at, func(offset record.Offset, time int64) bool {
				if time >= timestamp && offset >= start && offset < limit {
					found, ok = TimestampAndOffset{offset, time, epoch}, true
				}
				return !ok
			})
		}
		at = next
		if err != nil {
			return found, false, err
		}
	}
	return found, ok, nil
}

// eachTime calls f with the offset and timestamp of each record in the batch at a boundary.
func (v *segmentView) eachTime(at boundary, f func(record.Offset, int64) bool) error {
	v.log.manager.readers.enter()
	defer v.log.manager.readers.leave()
	b, err := v.batch(at, record.NoEpoch)
	if err != nil {
		return err
	}
	return v.log.manager.codecs.EachTime(b, f)
}

// MaxTimestamp finds the first record with the largest timestamp. It considers the records from the log start offset on
// whose batches lie wholly below limit.
func (l *Log) MaxTimestamp(limit record.Offset) (TimestampAndOffset, bool, error) {
	l.filesMu.RLock()
	defer l.filesMu.RUnlock()
	greatest := int64(noTime)
	var straddling []segmentView
	l.mu.Lock()
	start, err := l.startOffset, l.err
	for _, seg := range l.segments {
		if seg.base >= start && seg.end.offset <= limit {
			greatest = max(greatest, seg.end.time)
		} else if seg.end.offset > start && seg.base < limit {
			straddling = append(straddling, l.view(seg))
		}
	}
	l.mu.Unlock()
	if err != nil {
		return TimestampAndOffset{}, false, err
	}
	for i := range straddling {
		time, err := straddling[i].greatestTime(start, limit)
		if err != nil {
			return TimestampAndOffset{}, false, l.searchFailed(err)
		}
		greatest = max(greatest, time)
	}
	if greatest == noTime {
		return TimestampAndOffset{}, false, nil
	}
	return l.offsetForTimestamp(greatest, limit)
}

// greatestTime returns the largest timestamp among the segment's records that MaxTimestamp considers, or noTime.
func (v *segmentView) greatestTime(start, limit record.Offset) (int64, error) {
	end, _, err := v.seek(func(b boundary) bool { return b.offset <= limit })
	if err != nil || v.seg.base >= start {
		return end.time, err
	}
	first, at, err := v.seek(func(b boundary) bool { return b.offset <= start })
	if err != nil || at.pos > end.pos {
		return noTime, err
	}
	if end.time > at.time {
		return end.time, nil
	}
	// The timestamp in the index may belong to a record below the log start offset, so the batches are read.
	at.time = noTime
	err = v.eachTime(first, func(offset record.Offset, time int64) bool {
		if offset >= start {
			at.time = max(at.time, time)
		}
		return true
	})
	for err == nil && at.pos < end.pos {
		var header record.Batch
		header, err = v.header(at)
		if err == nil {
			at = at.after(header)
		}
	}
	return at.time, err
}
