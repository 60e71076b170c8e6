package log

import (
	"io"
	"math"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// request is the arguments of a Read.
type request struct {
	from, limit record.Offset
	maxBytes    int64
	atLeastOne  bool
}

// before holds up to the start of the first batch to return.
func (r request) before(b boundary) bool { return b.offset <= r.from }

// fits holds up to the end of the last batch to return, given the first batch's start and end.
func (r request) fits(b, start, second boundary) bool {
	return b.offset <= r.limit && (b.pos-start.pos <= r.maxBytes || r.atLeastOne && b.pos <= second.pos)
}

// Read returns whole batches of one segment, from the one that holds from (or the next after a
// gap), all below limit and together at most maxBytes. With atLeastOne, the first may be larger. It
// returns nil if there are none, and OFFSET_OUT_OF_RANGE if from is outside [Start, End].
func (l *Log) Read(from, limit record.Offset, maxBytes int, atLeastOne bool) (*Range, error) {
	req := request{from, limit, int64(maxBytes), atLeastOne}
	if r, done, err := l.readRecent(req); done {
		return r, err
	}
	return l.readCold(req)
}

// readable reports whether a request has any batch to look at. The caller holds mu.
func (l *Log) readable(req request) (bool, error) {
	if l.err != nil {
		return false, l.err
	}
	if req.from < l.start() || req.from > l.end() {
		return false, errcode.New(kerr.OffsetOutOfRange,
			"offset %d is outside %s, which reaches from %d to %d", req.from, l.id, l.start(), l.end())
	}
	return req.from < min(req.limit, l.end()), nil
}

// readRecent answers from memory if it can.
func (l *Log) readRecent(req request) (r *Range, done bool, err error) {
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
	if n = countWithin(rest, func(b boundary) bool { return req.fits(b, start, rest[0]) }); n > 0 {
		r, err = l.newRange(l.active(), start, rest[n-1])
	}
	return r, true, err
}

func (l *Log) readCold(req request) (*Range, error) {
	l.cutMu.RLock()
	defer l.cutMu.RUnlock()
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
		if end, _, err = v.seek(func(b boundary) bool { return req.fits(b, start, second) }); err != nil {
			return nil, l.searchFailed(err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newRange(v.seg, start, end)
}

func (l *Log) newRange(seg *segment, start, end boundary) (*Range, error) {
	if err := l.store.files.acquire(seg.file); err != nil {
		return nil, &diskError{l.id, "reading", err}
	}
	if seg.nextCut == nil {
		seg.nextCut = new(cut)
	}
	return &Range{
		log: l, file: seg.file, nextCut: seg.nextCut,
		start: start.pos, end: end.pos, next: end.offset, committed: end.offset <= l.highWatermark,
	}, nil
}

// cut is a link in the chain of a segment's truncations. The last link is the one yet to happen. A
// range holds the link that was last when it was made, and so sees every later truncation.
type cut struct {
	pos  int64 // set before next
	next atomic.Pointer[cut]
}

// announceCut tells the segment's ranges that the bytes from pos on are about to go.
func (s *segment) announceCut(pos int64) {
	if c := s.nextCut; c != nil {
		c.pos, s.nextCut = pos, new(cut)
		c.next.Store(s.nextCut)
	}
}

// Range is whole batches in a segment file, which it keeps open until Release.
type Range struct {
	log        *Log
	file       *file
	nextCut    *cut
	start, end int64
	next       record.Offset
	committed  bool
	released   atomic.Bool
}

// Len returns the range's size in bytes.
func (r *Range) Len() int { return int(r.end - r.start) }

// Next returns the offset after the range's last batch.
func (r *Range) Next() record.Offset { return r.next }

// ReadAt copies from the range as an [io.ReaderAt] does. It fails with [ErrTruncated] if any of
// the range has been cut from the log.
func (r *Range) ReadAt(p []byte, off int64) (int, error) {
	if r.released.Load() {
		return 0, ErrClosed
	}
	if off < 0 || off > r.end-r.start {
		return 0, io.EOF
	}
	n := int(min(int64(len(p)), r.end-r.start-off))
	err := readFull(r.file.handle, p[:n], r.start+off)
	switch {
	case r.truncated(): // asked after the copy, since a cut is announced before it is made
		return 0, ErrTruncated
	case err != nil:
		return 0, &diskError{r.log.id, "reading", err}
	case n < len(p):
		return n, io.EOF
	}
	return n, nil
}

func (r *Range) truncated() bool {
	lowest := int64(math.MaxInt64)
	for c := r.nextCut; c.next.Load() != nil; c = c.next.Load() {
		lowest = min(lowest, c.pos)
	}
	return lowest < r.end
}

// File returns the file and the range's position in it, for sendfile. That reads the pages after it
// returns, so ok holds only for a range that was below the high watermark, on a real disk.
func (r *Range) File() (f syscall.Conn, offset int64, ok bool) {
	if !r.committed || r.released.Load() || r.truncated() {
		return nil, 0, false
	}
	f, ok = r.file.handle.(syscall.Conn)
	return f, r.start, ok
}

// FirstCodec reads the compression of the range's first batch.
func (r *Range) FirstCodec() (record.Codec, error) {
	header := make(record.Batch, record.HeaderSize)
	if _, err := r.ReadAt(header, 0); err != nil {
		return 0, err
	}
	return header.Codec(), nil
}

// Release ends the range's use. Calling it again does nothing.
func (r *Range) Release() {
	if !r.released.Swap(true) {
		r.log.store.files.release(r.file)
	}
}
