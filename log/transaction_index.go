package log

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sort"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	abortSize = 32
	// pageAborts makes a summary's page of aborts 4 KiB.
	pageAborts    = 128
	abortPageSize = frameOverhead + pageAborts*abortSize
)

// AbortedTxn is an aborted transaction, as a fetch response lists it.
type AbortedTxn struct {
	ProducerID int64
	First      record.Offset
}

// abortEntry is an entry of the transaction index. It belongs to the segment that holds its marker, and a segment's
// entries are in the order of their markers.
type abortEntry struct {
	AbortedTxn
	marker record.Offset
	// firstUndecided lets a search stop early: no transaction with a later marker begins below this offset.
	firstUndecided record.Offset
}

// abortsFrom returns the entries whose marker lies at or above an offset.
func abortsFrom(aborts []abortEntry, o record.Offset) []abortEntry {
	return aborts[sort.Search(len(aborts), func(i int) bool { return aborts[i].marker >= o }):]
}

// Aborted lists the aborted transactions that begin below to and whose marker lies at or above from, sorted by first
// offset. The log start offset may have passed from since the caller's Read. The list could then be incomplete, so
// Aborted returns OFFSET_OUT_OF_RANGE.
func (l *Log) Aborted(from, to record.Offset) ([]AbortedTxn, error) {
	found, err := l.findAborts(from, to)
	return byFirstOffset(found), err
}

// Aborts is the part of a transaction index that overlaps a range of offsets.
type Aborts []abortEntry

// Fields implements [wire.Struct].
func (a *Aborts) Fields(c *wire.Codec) {
	wire.List(c, (*[]abortEntry)(a), func(c *wire.Codec, a *abortEntry) {
		wire.Int(c, &a.ProducerID)
		wire.Int(c, &a.First)
		wire.Int(c, &a.marker)
		wire.Int(c, &a.firstUndecided)
	})
}

// Within returns the transactions that [Log.Aborted] would return for the same offsets.
func (a Aborts) Within(from, to record.Offset) []AbortedTxn {
	s := abortSearch{from: from, to: to}
	s.collect(a)
	return byFirstOffset(s.found)
}

func byFirstOffset(found []abortEntry) []AbortedTxn {
	if len(found) == 0 {
		return nil
	}
	list := make([]AbortedTxn, len(found))
	for i, a := range found {
		list[i] = a.AbortedTxn
	}
	slices.SortFunc(list, func(a, b AbortedTxn) int { return cmp.Compare(a.First, b.First) })
	return list
}

// abortSearch collects the entries that overlap a range of offsets, in the order of their markers.
type abortSearch struct {
	from, to record.Offset
	found    []abortEntry
	done     bool
}

func (s *abortSearch) collect(aborts []abortEntry) {
	for _, a := range abortsFrom(aborts, s.from) {
		if s.done {
			return
		}
		if a.First < s.to {
			s.found = append(s.found, a)
		}
		s.done = a.firstUndecided >= s.to
	}
}

// needs reports whether a summary has entries that the search must read.
func (s *abortSearch) needs(sum *summary) bool {
	return sum != nil && sum.aborts > 0 && sum.end.offset > s.from
}

// finishSegment searches the entries that a segment has in memory, which follow those in its summary.
func (s *abortSearch) finishSegment(ix *index) {
	s.collect(ix.aborts)
	s.done = s.done || ix.firstUndecided >= s.to
}

// findAborts returns the index entries that overlap a range of offsets. It takes filesMu only if it must read a
// summary, so a search near the end of the log does not wait for a truncation or a compaction.
func (l *Log) findAborts(from, to record.Offset) ([]abortEntry, error) {
	s := abortSearch{from: from, to: to}
	l.mu.Lock()
	ok, err := l.readable(readRequest{from: from, limit: to})
	cold := ok && l.searchMemory(&s, l.segmentAt(from)) < len(l.segments)
	l.mu.Unlock()
	if !cold {
		return s.found, err
	}
	l.filesMu.RLock()
	defer l.filesMu.RUnlock()
	l.mu.Lock()
	ok, err = l.readable(readRequest{from: from, limit: to})
	l.mu.Unlock()
	if !ok {
		return nil, err
	}
	found, err := l.searchAborts(from, to)
	if err != nil {
		return nil, l.searchFailed(err)
	}
	return found, nil
}

// searchMemory searches the in-memory indexes from the i-th segment on. It returns the index of the first segment whose
// summary must be read, or the number of segments if the search is complete. The caller holds mu.
func (l *Log) searchMemory(s *abortSearch, i int) int {
	for ; i < len(l.segments) && !s.done; i++ {
		if s.needs(l.segments[i].summary) {
			return i
		}
		s.finishSegment(&l.segments[i].index)
	}
	return len(l.segments)
}

// searchAborts searches both the summaries and memory. The offset from must lie in a segment. The caller holds filesMu.
func (l *Log) searchAborts(from, to record.Offset) ([]abortEntry, error) {
	s := abortSearch{from: from, to: to}
	l.mu.Lock()
	for i := l.searchMemory(&s, l.segmentAt(from)); i < len(l.segments); i = l.searchMemory(&s, i+1) {
		v := l.view(l.segments[i])
		l.mu.Unlock()
		before := s
		if err := v.summary.searchAborts(v.files, &s); err != nil {
			if err := v.reindex(err); err != nil {
				return nil, err
			}
			s = before
		}
		s.finishSegment(&v.index)
		l.mu.Lock()
	}
	l.mu.Unlock()
	return s.found, nil
}

func (s *summary) abortPages() int64 { return (s.aborts + pageAborts - 1) / pageAborts }

// searchAborts finds the first relevant page by binary search, and reads pages from there until the search is done.
func (s *summary) searchAborts(files *fileCache, search *abortSearch) error {
	return files.with(&s.file, func(f vfs.File) error {
		first := int64(0)
		for last := s.abortPages() - 1; first < last; {
			middle := (first + last) / 2
			page, err := s.readAbortPage(f, middle)
			if err != nil {
				return err
			}
			if page[len(page)-1].marker < search.from {
				first = middle + 1
			} else {
				last = middle
			}
		}
		for i := first; i < s.abortPages() && !search.done; i++ {
			page, err := s.readAbortPage(f, i)
			if err != nil {
				return err
			}
			search.collect(page)
		}
		return nil
	})
}

func (s *summary) readAbortPage(f vfs.File, i int64) ([]abortEntry, error) {
	page := make([]abortEntry, min(pageAborts, s.aborts-i*pageAborts))
	payload, err := readPayload(f, s.abortsAt()+i*abortPageSize, int64(len(page))*abortSize)
	if err != nil {
		return nil, err
	}
	for i := range page {
		field := func(n int) record.Offset { return record.Offset(binary.BigEndian.Uint64(payload[i*abortSize+n*8:])) }
		page[i] = abortEntry{AbortedTxn{int64(field(0)), field(1)}, field(2), field(3)}
	}
	return page, nil
}

func appendAbortPage(dst []byte, page []abortEntry) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, frameOverhead)...)
	for _, a := range page {
		dst = binary.BigEndian.AppendUint64(dst, uint64(a.ProducerID))
		dst = binary.BigEndian.AppendUint64(dst, uint64(a.First))
		dst = binary.BigEndian.AppendUint64(dst, uint64(a.marker))
		dst = binary.BigEndian.AppendUint64(dst, uint64(a.firstUndecided))
	}
	sealFrame(dst[start:])
	return dst
}
