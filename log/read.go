package log

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// readRequest holds the arguments of a Read.
type readRequest struct {
	from, limit record.Offset
	maxBytes    int64
	atLeastOne  bool
}

// before reports whether a boundary lies at or before the start of the first batch to return.
func (r readRequest) before(b boundary) bool { return b.offset <= r.from }

// fits reports whether the result may extend to the boundary b. The first batch reaches from start to second.
func (r readRequest) fits(b, start, second boundary) bool {
	return b.offset <= r.limit && (b.pos-start.pos <= r.maxBytes || r.atLeastOne && b.pos <= second.pos)
}

// Read returns whole batches from one segment. They begin with the batch that holds from, or the next batch if from
// lies in a gap. All lie below limit, and together they take at most maxBytes, except that with atLeastOne the first
// may be larger. Read returns nil if there is no such batch, and OFFSET_OUT_OF_RANGE if from is outside [Start, End].
func (l *Log) Read(from, limit record.Offset, maxBytes int, atLeastOne bool) (*Range, error) {
	req := readRequest{from, limit, int64(maxBytes), atLeastOne}
	if r, done, err := l.readRecent(req); done {
		return r, err
	}
	return l.readCold(req)
}

// readable reports whether a request has any batch to look at. The caller holds mu.
func (l *Log) readable(req readRequest) (bool, error) {
	if l.err != nil {
		return false, l.err
	}
	if req.from < l.startOffset || req.from > l.end() {
		return false, errcode.New(kerr.OffsetOutOfRange,
			"offset %d is outside %s, which reaches from %d to %d", req.from, l.id, l.startOffset, l.end())
	}
	return req.from < min(req.limit, l.end()), nil
}

// readRecent finds the range among the boundaries in Log.recent. It reports done unless the request begins before them.
func (l *Log) readRecent(req readRequest) (r *Range, done bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if ok, err := l.readable(req); !ok {
		return nil, true, err
	}
	n := countWithin(l.recent, req.before)
	if n == 0 {
		return nil, false, nil
	}
	start, rest := l.recent[n-1], l.recent[n:]
	n = countWithin(rest, func(b boundary) bool { return req.fits(b, start, rest[0]) })
	if n > 0 {
		r, err = l.newRange(l.active(), start, rest[n-1])
	}
	return r, true, err
}

func (l *Log) readCold(req readRequest) (*Range, error) {
	l.filesMu.RLock()
	defer l.filesMu.RUnlock()
	l.mu.Lock()
	if ok, err := l.readable(req); !ok {
		l.mu.Unlock()
		return nil, err
	}
	v := l.view(l.segments[l.segmentAt(req.from)])
	l.mu.Unlock()

	start, second, err := v.seek(req.before)
	if err != nil {
		return nil, l.searchFailed(err)
	}
	if !req.fits(second, start, second) {
		return nil, nil
	}
	end := second
	if second.offset < req.limit && second.pos-start.pos+record.HeaderSize <= req.maxBytes {
		end, _, err = v.seek(func(b boundary) bool { return req.fits(b, start, second) })
		if err != nil {
			return nil, l.searchFailed(err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newRange(v.seg, start, end)
}

func (l *Log) newRange(seg *segment, start, end boundary) (*Range, error) {
	if err := l.manager.files.acquire(seg.file); err != nil {
		return nil, &diskError{l.id, "reading", err}
	}
	if seg.nextTruncation == nil {
		seg.nextTruncation = new(truncation)
	}
	r := &Range{
		log: l, file: seg.file, nextTruncation: seg.nextTruncation,
		start: start.pos, end: end.pos, first: start.offset, next: end.offset, committed: end.offset <= l.highWatermark,
		followed: end.pos < seg.end.pos,
		fresh:    start.pos >= seg.fresh.pos && !seg.fresh.expired(time.Now().UnixMilli()),
	}
	if !r.fresh {
		r.epochs = l.epochs.between(start.offset, end.offset)
	}
	return r, nil
}
