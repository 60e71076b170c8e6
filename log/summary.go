package log

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	entrySize = 24
	// pageEntries makes a page of the index 3 KiB, so a lookup needs one small read. The page directory of a full
	// segment of the default size takes 48 KiB.
	pageEntries = 128
	pageSize    = frameOverhead + pageEntries*entrySize
)

// summaryHead is the part of a summary file that is read when the log opens.
type summaryHead struct {
	base           record.Offset
	end            boundary
	entries        int64
	producerBytes  int64 // 0 if the producer state is not in this file
	epochs         epochCache
	times          segmentTimes
	aborts         int64
	firstUndecided record.Offset
}

func (h *summaryHead) Fields(c *wire.Codec) {
	wire.Int(c, &h.base)
	wire.Int(c, &h.end.offset)
	wire.Int(c, &h.end.pos)
	wire.Int(c, &h.end.time)
	wire.Int(c, &h.entries)
	wire.Int(c, &h.producerBytes)
	wire.Structs(c, (*[]EpochEntry)(&h.epochs))
	wire.Int(c, &h.times.first)
	wire.Int(c, &h.times.arrived)
	wire.Int(c, &h.times.deleteHorizon)
	wire.Int(c, &h.aborts)
	wire.Int(c, &h.firstUndecided)
}

// summary is an immutable file with everything that is derived from a synced prefix of a segment: its indexes, its
// leader epochs, and the producer state at its end.
type summary struct {
	summaryHead
	headBytes int64
	file      file
	// directory holds the first entry of each page. It is kept only while the file is open, so the
	// file cache bounds its memory.
	directory atomic.Pointer[[]boundary]
}

func newSummary(path string, head summaryHead, headBytes int) *summary {
	s := &summary{summaryHead: head, headBytes: int64(headBytes)}
	s.file.path = path
	s.file.evicted = func() { s.directory.Store(nil) }
	return s
}

func writeSummary(fs vfs.FS, path string, head summaryHead, producers []byte, ix index) (*summary, error) {
	entries := ix.entries
	head.aborts, head.firstUndecided = int64(len(ix.aborts)), ix.firstUndecided
	head.entries, head.producerBytes = int64(len(entries)), int64(len(producers))
	data := encodeFrame(&head)
	s := newSummary(path, head, len(data))
	var directory []boundary
	for page := range slices.Chunk(entries, pageEntries) {
		directory = append(directory, page[0])
	}
	data = appendEntries(append(data, producers...), directory)
	data = slices.Grow(data, len(directory)*frameOverhead+len(entries)*entrySize)
	for page := range slices.Chunk(entries, pageEntries) {
		data = appendEntries(data, page)
	}
	for page := range slices.Chunk(ix.aborts, pageAborts) {
		data = appendAbortPage(data, page)
	}
	return s, vfs.WriteAtomic(fs, path, data)
}

// readSummary reads the head of a segment's summary.
func readSummary(fs vfs.FS, seg *segment) (*summary, error) {
	f, err := fs.Open(seg.summaryPath())
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	var length [4]byte
	if err := readFull(f, length[:], 0); err != nil {
		return nil, err
	}
	data := make([]byte, min(size, frameOverhead+int64(binary.BigEndian.Uint32(length[:]))))
	if err := readFull(f, data, 0); err != nil {
		return nil, err
	}
	var head summaryHead
	if _, err := decodeFrame(data, &head); err != nil {
		return nil, err
	}
	s := newSummary(seg.summaryPath(), head, len(data))
	if head.base != seg.base || head.entries < 0 || head.producerBytes < 0 || head.aborts < 0 ||
		size != s.abortsAt()+s.abortPages()*frameOverhead+head.aborts*abortSize {
		return nil, errBadFrame
	}
	return s, nil
}

func (s *summary) pages() int64       { return (s.entries + pageEntries - 1) / pageEntries }
func (s *summary) directoryAt() int64 { return s.headBytes + s.producerBytes }
func (s *summary) pagesAt() int64     { return s.directoryAt() + frameOverhead + s.pages()*entrySize }
func (s *summary) abortsAt() int64 {
	return s.pagesAt() + s.pages()*frameOverhead + s.entries*entrySize
}

func (s *summary) readProducers(files *fileCache) (producerState, error) {
	data := make([]byte, s.producerBytes)
	if err := files.with(&s.file, func(f vfs.File) error { return readFull(f, data, s.headBytes) }); err != nil {
		return producerState{}, err
	}
	var p producerState
	_, err := decodeFrame(data, &p)
	return p, err
}

// pageWith returns the index page that holds the last entry which satisfies within, or nil if no entry does. If that
// page is have, it is not read again.
func (s *summary) pageWith(files *fileCache, within func(boundary) bool, have []boundary) (page []boundary, err error) {
	if s.entries == 0 {
		return nil, nil
	}
	err = files.with(&s.file, func(f vfs.File) error {
		directory := s.directory.Load()
		if directory == nil {
			read, err := readEntries(f, s.directoryAt(), s.pages())
			if err != nil {
				return err
			}
			directory = &read
			s.directory.Store(directory)
		}
		switch n := countWithin(*directory, within); {
		case n == 0:
		case len(have) > 0 && have[0] == (*directory)[n-1]:
			page = have
		default:
			page, err = s.readPage(f, int64(n-1))
		}
		return err
	})
	return page, err
}

func (s *summary) readIndex(files *fileCache) (ix index, err error) {
	err = files.with(&s.file, func(f vfs.File) error {
		for i := range s.pages() {
			page, err := s.readPage(f, i)
			if err != nil {
				return err
			}
			ix.entries = append(ix.entries, page...)
		}
		for i := range s.abortPages() {
			page, err := s.readAbortPage(f, i)
			if err != nil {
				return err
			}
			ix.aborts = append(ix.aborts, page...)
		}
		return nil
	})
	return ix, err
}

func (s *summary) readPage(f vfs.File, i int64) ([]boundary, error) {
	return readEntries(f, s.pagesAt()+i*pageSize, min(pageEntries, s.entries-i*pageEntries))
}

func appendEntries(dst []byte, entries []boundary) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, frameOverhead)...)
	for _, e := range entries {
		dst = binary.BigEndian.AppendUint64(dst, uint64(e.offset))
		dst = binary.BigEndian.AppendUint64(dst, uint64(e.pos))
		dst = binary.BigEndian.AppendUint64(dst, uint64(e.time))
	}
	sealFrame(dst[start:])
	return dst
}

// readPayload reads a frame whose payload must have the given size.
func readPayload(f vfs.File, pos, size int64) ([]byte, error) {
	data := make([]byte, frameOverhead+size)
	if err := readFull(f, data, pos); err != nil {
		return nil, err
	}
	payload, rest, err := splitFrame(data)
	if err != nil || len(rest) > 0 {
		return nil, errBadFrame
	}
	return payload, nil
}

func readEntries(f vfs.File, pos, count int64) ([]boundary, error) {
	payload, err := readPayload(f, pos, count*entrySize)
	if err != nil {
		return nil, err
	}
	entries := make([]boundary, count)
	for i := range entries {
		e := payload[i*entrySize:]
		entries[i] = boundary{
			offset: record.Offset(binary.BigEndian.Uint64(e)),
			pos:    int64(binary.BigEndian.Uint64(e[8:])),
			time:   int64(binary.BigEndian.Uint64(e[16:])),
		}
	}
	return entries, nil
}
