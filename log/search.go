package log

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxSearchRead bounds one read of a search, should index.interval.bytes be huge.
const maxSearchRead = 64 << 10

// countWithin returns how many of the boundaries satisfy within. Throughout this package, a within function must be
// true for a segment's boundaries up to some point, and false for all later ones.
func countWithin(boundaries []boundary, within func(boundary) bool) int {
	return sort.Search(len(boundaries), func(i int) bool { return !within(boundaries[i]) })
}

// segmentReader reads a segment through a buffer.
type segmentReader struct {
	files     *fileCache
	file      *file
	size      int64 // the reader never reads past this position
	readAhead int   // the minimum size of a read
	buf       []byte
	pos       int64 // the file position of buf
}

// bytes returns the n bytes at pos, which must lie below size. They are valid until the next call.
func (w *segmentReader) bytes(pos int64, n int) ([]byte, error) {
	if pos < w.pos || pos+int64(n) > w.pos+int64(len(w.buf)) {
		size := int(min(int64(max(n, w.readAhead)), w.size-pos))
		w.pos, w.buf = pos, slices.Grow(w.buf[:0], size)[:size]
		if err := w.files.with(w.file, func(f vfs.File) error { return readFull(f, w.buf, pos) }); err != nil {
			w.buf = nil
			if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
				return nil, w.damage(pos, err)
			}
			return nil, err
		}
	}
	return w.buf[pos-w.pos:][:n], nil
}

// header returns the header of the batch at a boundary. It checks that the batch's format, size and offsets are
// possible there.
func (w *segmentReader) header(at boundary) (record.Batch, error) {
	if w.size-at.pos < record.HeaderSize {
		return nil, w.damage(at.pos, errors.New("the segment ends inside a batch's header"))
	}
	data, err := w.bytes(at.pos, record.HeaderSize)
	if err != nil {
		return nil, err
	}
	b := record.Batch(data)
	if b.Magic() != 2 || b.Size() < record.HeaderSize || int64(b.Size()) > w.size-at.pos {
		return nil, w.damage(at.pos, fmt.Errorf("a batch claims format %d and %d bytes, with %d left in the segment",
			b.Magic(), b.Size(), w.size-at.pos))
	}
	if err := checkOffsets(b, at.offset); err != nil {
		return nil, w.damage(at.pos, err)
	}
	return b, nil
}

// batch returns the whole batch at a boundary. It verifies the CRC, and that the leader epoch is not below last.
func (w *segmentReader) batch(at boundary, last record.Epoch) (record.Batch, error) {
	header, err := w.header(at)
	if err != nil {
		return nil, err
	}
	b, err := w.bytes(at.pos, header.Size())
	if err != nil {
		return nil, err
	}
	if err := checkStored(b, at.offset, last); err != nil {
		return nil, w.damage(at.pos, err)
	}
	return b, nil
}

func (w *segmentReader) damage(pos int64, cause error) error {
	return &DamageError{w.file.path, pos, cause}
}

// segmentView is a snapshot of a segment that can be searched without Log.mu. Its user holds Log.filesMu or Log.syncMu,
// so the bytes that it covers do not change.
type segmentView struct {
	segmentReader
	log     *Log
	seg     *segment
	end     boundary
	summary *summary
	index
	interval int
	page     []boundary // the page of the summary's index that was read last
}

// view returns a snapshot of a segment. The caller holds mu.
func (l *Log) view(seg *segment) segmentView {
	interval := l.cfg.IndexIntervalBytes
	return segmentView{
		segmentReader: segmentReader{
			files: l.manager.files, file: seg.file, size: seg.end.pos,
			readAhead: min(interval, maxSearchRead) + record.HeaderSize,
		},
		log: l, seg: seg, end: seg.end, summary: seg.summary, index: seg.index, interval: interval,
	}
}

// seek returns the last boundary that satisfies within, or the segment's start if none does. It also returns the next
// boundary, which at the segment's end is the same one.
func (v *segmentView) seek(within func(boundary) bool) (at, next boundary, err error) {
	if v.end.pos == 0 || within(v.end) {
		return v.end, v.end, nil
	}
	at, err = v.lookUp(within)
	if err != nil {
		return at, at, err
	}
	for {
		header, err := v.header(at)
		if err != nil {
			return at, at, err
		}
		next = at.after(header)
		switch {
		case next.offset > v.end.offset: // the CRC does not cover offsets, and readers would wait for this one for ever
			return at, at, v.damage(at.pos,
				fmt.Errorf("a batch claims to end at offset %d, in a segment that ends at %d", next.offset, v.end.offset))
		case !within(next):
			return at, next, nil
		}
		at = next
	}
}

// lookUp returns the last indexed boundary that satisfies within.
func (v *segmentView) lookUp(within func(boundary) bool) (boundary, error) {
	if n := countWithin(v.entries, within); n > 0 {
		return v.entries[n-1], nil
	}
	if v.summary == nil {
		return v.seg.start(), nil
	}
	if within(v.summary.end) {
		return v.summary.end, nil
	}
	var err error
	v.page, err = v.summary.pageWith(v.files, within, v.page)
	if err != nil {
		if err := v.reindex(err); err != nil {
			return boundary{}, err
		}
		return v.lookUp(within)
	}
	if n := countWithin(v.page, within); n > 0 {
		return v.page[n-1], nil
	}
	return v.seg.start(), nil
}

// wholeIndex returns the entries of the summary and of memory together.
func (v *segmentView) wholeIndex() (index, error) {
	if v.summary == nil {
		return v.index, nil
	}
	stored, err := v.summary.readIndex(v.files)
	if err != nil {
		err = v.reindex(err)
		return v.index, err
	}
	return v.after(stored), nil
}

// reindex replaces a summary that cannot be read with an index in memory, built from the segment.
func (v *segmentView) reindex(cause error) error {
	l, bad := v.log, v.summary
	l.manager.logger.Warn("rebuilding an index", "file", bad.file.path, "error", cause)
	rebuilt := segment{end: v.seg.start()}
	w := segmentReader{files: v.files, file: v.file, size: bad.end.pos, readAhead: scanRead}
	for rebuilt.end.pos < w.size {
		header, err := w.header(rebuilt.end)
		if err != nil {
			return err
		}
		rebuilt.extend(header, v.interval, 0)
	}
	if bad.aborts > 0 {
		var err error
		_, rebuilt.aborts, err = l.rebuildProducers(v.seg, bad.end.pos)
		if err != nil {
			return err
		}
	}
	v.summary, v.index = nil, v.after(rebuilt.index)
	producers, err := bad.readProducers(v.files)

	l.mu.Lock()
	defer l.mu.Unlock()
	if v.seg.summary == bad {
		if err == nil && v.seg != l.active() && v.seg.end == bad.end {
			v.seg.producers = encodeFrame(&producers)
		}
		v.seg.indexInMemory(v.files, rebuilt.index, bad.end)
		l.manager.scheduler.syncAfter(l, 0)
	}
	return nil
}

// searchFailed converts the error of a search into the error to return to the caller. If the search has found damage,
// it takes the log offline. The caller does not hold mu.
func (l *Log) searchFailed(err error) error {
	if _, damaged := errors.AsType[*DamageError](err); !damaged {
		return &diskError{l.id, "reading", err}
	}
	return l.takeOfflineAndReport("reading", err)
}
