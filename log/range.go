package log

import (
	"io"
	"math"
	"sync/atomic"
	"syscall"

	"github.com/kserve-broker/kserve/protocol/record"
)

// truncation is a link in the chain of a segment's truncations. The last link stands for the truncation that has not
// happened yet. A Range keeps the link that was last when the Range was made, and so sees every later truncation.
type truncation struct {
	pos  int64 // set before next
	next atomic.Pointer[truncation]
}

// announceTruncation tells the segment's ranges that the bytes from pos on are about to be removed.
func (s *segment) announceTruncation(pos int64) {
	if c := s.nextTruncation; c != nil {
		c.pos, s.nextTruncation = pos, new(truncation)
		c.next.Store(s.nextTruncation)
	}
}

// truncationChains holds the chains of a closed log, by segment base offset. A Range may outlive its log, and must
// still see the truncations of the next log that is opened on the same files.
type truncationChains map[record.Offset]*truncation

func (l *Log) truncationChains() (chains truncationChains) {
	for _, seg := range l.segments {
		if seg.nextTruncation != nil {
			if chains == nil {
				chains = truncationChains{}
			}
			chains[seg.base] = seg.nextTruncation
		}
	}
	return chains
}

// last returns the last link of a segment's chain, or nil if the segment has no chain.
func (chains truncationChains) last(base record.Offset) *truncation {
	c := chains[base]
	for c != nil && c.next.Load() != nil {
		c = c.next.Load()
	}
	return c
}

// Range is a run of whole batches in a segment file, like a slice of Kafka's FileRecords. It keeps the file open until
// Release.
type Range struct {
	log            *Log
	file           *file
	nextTruncation *truncation
	start, end     int64
	first, next    record.Offset // the end offsets of the batch before the range, and of its own last batch
	followed       bool          // another batch follows in the segment
	epochs         epochCache    // the leader epochs of its batches; nil if the range is fresh
	committed      bool
	fresh          bool
	pinned         bool
	released       atomic.Bool
}

// Len returns the range's size in bytes.
func (r *Range) Len() int { return int(r.end - r.start) }

// Next returns the offset after the range's last batch.
func (r *Range) Next() record.Offset { return r.next }

// Shorten makes the range end after size bytes, which must be the end of the batch before the offset next.
func (r *Range) Shorten(size int, next record.Offset) {
	if size < r.Len() {
		r.end, r.next, r.followed = r.start+int64(size), next, true
	}
}

// ReadAt copies from the range as an [io.ReaderAt] does. It fails with [ErrTruncated] if any of
// the range has been removed by a truncation.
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
	case r.truncated(): // checked after the read, because a truncation is announced before it is made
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
	for c := r.nextTruncation; c.next.Load() != nil; c = c.next.Load() {
		lowest = min(lowest, c.pos)
	}
	return lowest < r.end
}

// File returns the file and the range's position in it, for sendfile. The kernel may read the pages after sendfile has
// returned, when a truncation could no longer be detected. So ok is true only for a range that was below the high
// watermark, and only on a real disk.
func (r *Range) File() (f syscall.Conn, offset int64, ok bool) {
	if !r.committed || r.released.Load() || r.truncated() {
		return nil, 0, false
	}
	f, ok = r.file.handle.(syscall.Conn)
	return f, r.start, ok
}

// Pin marks the range as part of a fetch response, which a client may be slow to read. It reports false if such
// responses keep too many files open. The first range of a response has a higher limit than the later ones.
func (r *Range) Pin(first bool) bool {
	r.pinned = r.log.manager.files.pin(r.file, first)
	return r.pinned
}

// Release ends the range's use. Calling it again does nothing.
func (r *Range) Release() {
	switch {
	case r.released.Swap(true):
	case r.pinned:
		r.log.manager.files.unpin(r.file)
	default:
		r.log.manager.files.release(r.file)
	}
}
