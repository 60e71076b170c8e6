package log

import "github.com/kserve-broker/kserve/protocol/record"

// Found is a record that was looked up by time.
type Found struct {
	Offset    record.Offset
	Timestamp int64
	Epoch     record.Epoch
}

// FirstAtOrAfter finds the first record below limit whose timestamp is at least the given one.
func (l *Log) FirstAtOrAfter(timestamp int64, limit record.Offset) (Found, bool, error) {
	l.cutMu.RLock()
	defer l.cutMu.RUnlock()
	return l.firstAtOrAfter(timestamp, limit)
}

func (l *Log) firstAtOrAfter(timestamp int64, limit record.Offset) (Found, bool, error) {
	for from := record.Offset(0); ; {
		v, ok, err := l.viewReaching(timestamp, from, limit)
		if !ok {
			return Found{}, false, err
		}
		found, ok, err := v.firstAtOrAfter(timestamp, limit)
		if err != nil {
			return Found{}, false, l.searchFailed(err)
		}
		if ok {
			return found, true, nil
		}
		from = v.end.offset
	}
}

// viewReaching returns the first segment that starts in [from, limit) and reaches a timestamp.
func (l *Log) viewReaching(timestamp int64, from, limit record.Offset) (view, bool, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		if l.err == nil && seg.base >= from && seg.base < limit && seg.end.pos > 0 && seg.end.time >= timestamp {
			return l.view(seg), true, nil
		}
	}
	return view{}, false, l.err
}

func (v *view) firstAtOrAfter(timestamp int64, limit record.Offset) (found Found, ok bool, err error) {
	at, _, err := v.seek(func(b boundary) bool { return b.time < timestamp })
	if err != nil {
		return found, false, err
	}
	// The first batch has the record, unless its header claims a time that none of its records has.
	for !ok && at.pos < v.end.pos && at.offset < limit {
		b, err := v.batch(at, record.NoEpoch)
		if err != nil {
			return found, false, err
		}
		if at = at.after(b); b.MaxTimestamp() < timestamp {
			continue
		}
		err = v.log.store.codecs.EachTime(b, func(offset record.Offset, time int64) bool {
			if time >= timestamp && offset < limit {
				found, ok = Found{offset, time, b.LeaderEpoch()}, true
			}
			return !ok
		})
		if err != nil {
			return found, false, err
		}
	}
	return found, ok, nil
}

// Latest finds the first record with the greatest timestamp, among the batches wholly below limit.
func (l *Log) Latest(limit record.Offset) (Found, bool, error) {
	l.cutMu.RLock()
	defer l.cutMu.RUnlock()
	greatest := int64(noTime)
	var straddling view
	l.mu.Lock()
	for _, seg := range l.segments {
		if seg.end.offset <= limit {
			greatest = max(greatest, seg.end.time)
		} else if seg.base < limit {
			straddling = l.view(seg)
		}
	}
	err := l.err
	l.mu.Unlock()
	if err != nil {
		return Found{}, false, err
	}
	if straddling.seg != nil {
		at, _, err := straddling.seek(func(b boundary) bool { return b.offset <= limit })
		if err != nil {
			return Found{}, false, l.searchFailed(err)
		}
		greatest = max(greatest, at.time)
	}
	if greatest == noTime {
		return Found{}, false, nil
	}
	return l.firstAtOrAfter(greatest, limit)
}
