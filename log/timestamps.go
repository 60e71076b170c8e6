package log

import "github.com/kserve-broker/kserve/protocol/record"

// Found is a record that was looked up by time.
type Found struct {
	Offset    record.Offset
	Timestamp int64
	Epoch     record.Epoch
}

// FirstAtOrAfter finds the first record from the start up to limit whose timestamp is at least the given one.
func (l *Log) FirstAtOrAfter(timestamp int64, limit record.Offset) (Found, bool, error) {
	l.cutMu.RLock()
	defer l.cutMu.RUnlock()
	return l.firstAtOrAfter(timestamp, limit)
}

func (l *Log) firstAtOrAfter(timestamp int64, limit record.Offset) (Found, bool, error) {
	start := l.Bounds().Start
	for from := start; ; {
		v, ok, err := l.viewReaching(timestamp, from, limit)
		if !ok {
			return Found{}, false, err
		}
		found, ok, err := v.firstAtOrAfter(timestamp, start, limit)
		if err != nil {
			return Found{}, false, l.searchFailed(err)
		}
		if ok {
			return found, true, nil
		}
		from = v.end.offset
	}
}

// viewReaching returns the first segment that overlaps [from, limit) and reaches a timestamp.
func (l *Log) viewReaching(timestamp int64, from, limit record.Offset) (view, bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		if l.err == nil && seg.end.offset > from && seg.base < limit && seg.end.pos > 0 && seg.end.time >= timestamp {
			return l.view(seg), true, nil
		}
	}
	return view{}, false, l.err
}

func (v *view) firstAtOrAfter(timestamp int64, start, limit record.Offset) (found Found, ok bool, err error) {
	at, _, err := v.seek(func(b boundary) bool { return b.time < timestamp || b.offset <= start })
	if err != nil {
		return found, false, err
	}
	// The first batch has the record, unless the time was reached below the start, or its header claims
	// one that none of its records has.
	for !ok && at.pos < v.end.pos && at.offset < limit {
		header, err := v.header(at)
		if err != nil {
			return found, false, err
		}
		next, epoch := at.after(header), header.LeaderEpoch()
		if header.MaxTimestamp() >= timestamp {
			err = v.eachTime(at, func(offset record.Offset, time int64) bool {
				if time >= timestamp && offset >= start && offset < limit {
					found, ok = Found{offset, time, epoch}, true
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

// eachTime walks the records of the batch at a boundary.
func (v *view) eachTime(at boundary, f func(record.Offset, int64) bool) error {
	v.log.store.readers.enter()
	defer v.log.store.readers.leave()
	b, err := v.batch(at, record.NoEpoch)
	if err != nil {
		return err
	}
	return v.log.store.codecs.EachTime(b, f)
}

// Latest finds the first record with the greatest timestamp, among those from the start on whose
// batches lie wholly below limit.
func (l *Log) Latest(limit record.Offset) (Found, bool, error) {
	l.cutMu.RLock()
	defer l.cutMu.RUnlock()
	greatest := int64(noTime)
	var straddling []view
	l.mu.Lock()
	start, err := l.start(), l.err
	for _, seg := range l.segments {
		if seg.base >= start && seg.end.offset <= limit {
			greatest = max(greatest, seg.end.time)
		} else if seg.end.offset > start && seg.base < limit {
			straddling = append(straddling, l.view(seg))
		}
	}
	l.mu.Unlock()
	if err != nil {
		return Found{}, false, err
	}
	for i := range straddling {
		time, err := straddling[i].greatestTime(start, limit)
		if err != nil {
			return Found{}, false, l.searchFailed(err)
		}
		greatest = max(greatest, time)
	}
	if greatest == noTime {
		return Found{}, false, nil
	}
	return l.firstAtOrAfter(greatest, limit)
}

// greatestTime is that of the records which Latest considers in a segment, or noTime.
func (v *view) greatestTime(start, limit record.Offset) (int64, error) {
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
	// The index holds a time that may be a deleted record's.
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
