package log

import (
	"io"
	"math"
	"sync/atomic"
	"syscall"

	"github.com/kserve-broker/kserve/protocol/record"
)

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

// cutChains are a closed log's chains, by segment. A range may outlive its log, and must still see
// the truncations of the next log that is opened on the same files.
type cutChains map[record.Offset]*cut

func (l *Log) cutChains() (chains cutChains) {
	for _, seg := range l.segments {
		if seg.nextCut != nil {
			if chains == nil {
				chains = cutChains{}
			}
			chains[seg.base] = seg.nextCut
		}
	}
	return chains
}

// last returns the cut that is yet to happen to a segment, or nil if no range waits for it.
func (chains cutChains) last(base record.Offset) *cut {
	c := chains[base]
	for c != nil && c.next.Load() != nil {
		c = c.next.Load()
	}
	return c
}

// Range is whole batches in a segment file, which it keeps open until Release.
type Range struct {
	log         *Log
	file        *file
	nextCut     *cut
	start, end  int64
	first, next record.Offset // where the batch before it ends, and where its own last one does
	followed    bool          // by another batch in the segment
	epochs      epochs        // of its batches, unless it is fresh
	committed   bool
	fresh       bool
	lent        bool
	released    atomic.Bool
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

// Lend readies the range for a fetch answer, which a client may be slow to take. It reports false if such answers
// keep too many files open. The first range of an answer gets its file where later ones do not.
func (r *Range) Lend(first bool) bool {
	r.lent = r.log.store.files.lend(r.file, first)
	return r.lent
}

// Release ends the range's use. Calling it again does nothing.
func (r *Range) Release() {
	switch {
	case r.released.Swap(true):
	case r.lent:
		r.log.store.files.takeBack(r.file)
	default:
		r.log.store.files.release(r.file)
	}
}
