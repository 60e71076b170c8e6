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

// Aborted is an aborted transaction.
type Aborted struct {
	ProducerID int64
	First      record.Offset
}

// abort is an entry of the aborted index. It belongs to the segment that holds its marker, and a
// segment's entries are in the order of their markers.
type abort struct {
	Aborted
	marker record.Offset
	// decided ends a search: no transaction with a later marker begins below it.
	decided record.Offset
}

// abortsFrom returns the entries whose marker lies at or above an offset.
func abortsFrom(aborts []abort, o record.Offset) []abort {
	return aborts[sort.Search(len(aborts), func(i int) bool { return aborts[i].marker >= o }):]
}

// Aborted lists, by first offset, the aborted transactions that begin below to and whose marker
// lies at or above from. If the start has passed from, as it may have since a Read, the list could be
// short, so that is OFFSET_OUT_OF_RANGE.
func (l *Log) Aborted(from, to record.Offset) ([]Aborted, error) {
	found, err := l.findAborts(from, to)
	return byFirstOffset(found), err
}

// Aborts is the part of an aborted index that bears on some offsets.
type Aborts []abort

// Fields implements [wire.Struct].
func (a *Aborts) Fields(c *wire.Codec) {
	wire.List(c, (*[]abort)(a), func(c *wire.Codec, a *abort) {
		wire.Int(c, &a.ProducerID)
		wire.Int(c, &a.First)
		wire.Int(c, &a.marker)
		wire.Int(c, &a.decided)
	})
}

// Within answers as [Log.Aborted] does.
func (a Aborts) Within(from, to record.Offset) []Aborted {
	s := abortSearch{from: from, to: to}
	s.take(a)
	return byFirstOffset(s.found)
}

func byFirstOffset(found []abort) []Aborted {
	if len(found) == 0 {
		return nil
	}
	list := make([]Aborted, len(found))
	for i, a := range found {
		list[i] = a.Aborted
	}
	slices.SortFunc(list, func(a, b Aborted) int { return cmp.Compare(a.First, b.First) })
	return list
}

// abortSearch collects the entries that overlap a range of offsets, in the order of their markers.
type abortSearch struct {
	from, to record.Offset
	found    []abort
	done     bool
}

func (s *abortSearch) take(aborts []abort) {
	for _, a := range abortsFrom(aborts, s.from) {
		if s.done {
			return
		}
		if a.First < s.to {
			s.found = append(s.found, a)
		}
		s.done = a.decided >= s.to
	}
}

// needs reports whether a summary has entries that the search must read.
func (s *abortSearch) needs(sum *summary) bool {
	return sum != nil && sum.aborts > 0 && sum.end.offset > s.from
}

// leave ends the search of a segment with the entries that it has in memory.
func (s *abortSearch) leave(ix *index) {
	s.take(ix.aborts)
	s.done = s.done || ix.decided >= s.to
}

// findAborts answers from memory if it can, and then waits for no change to the files.
func (l *Log) findAborts(from, to record.Offset) ([]abort, error) {
	s := abortSearch{from: from, to: to}
	l.mu.Lock()
	ok, err := l.readable(request{from: from, limit: to})
	cold := ok && l.searchMemory(&s, l.segmentAt(from)) < len(l.segments)
	l.mu.Unlock()
	if !cold {
		return s.found, err
	}
	l.cutMu.RLock()
	defer l.cutMu.RUnlock()
	l.mu.Lock()
	ok, err = l.readable(request{from: from, limit: to})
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

// searchMemory goes through the segments from the i-th on. It returns the index of the first whose
// summary must be read, or their number once the search is over. The caller holds mu.
func (l *Log) searchMemory(s *abortSearch, i int) int {
	for ; i < len(l.segments) && !s.done; i++ {
		if s.needs(l.segments[i].summary) {
			return i
		}
		s.leave(&l.segments[i].index)
	}
	return len(l.segments)
}

// searchAborts takes a from that lies in a segment. The caller holds cutMu.
func (l *Log) searchAborts(from, to record.Offset) ([]abort, error) {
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
		s.leave(&v.index)
		l.mu.Lock()
	}
	l.mu.Unlock()
	return s.found, nil
}

func (s *summary) abortPages() int64 { return (s.aborts + pageAborts - 1) / pageAborts }

// searchAborts finds the first page that matters by bisection, and reads on until the search is done.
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
			search.take(page)
		}
		return nil
	})
}

func (s *summary) readAbortPage(f vfs.File, i int64) ([]abort, error) {
	page := make([]abort, min(pageAborts, s.aborts-i*pageAborts))
	payload, err := readPayload(f, s.abortsAt()+i*abortPageSize, int64(len(page))*abortSize)
	if err != nil {
		return nil, err
	}
	for i := range page {
		field := func(n int) record.Offset { return record.Offset(binary.BigEndian.Uint64(payload[i*abortSize+n*8:])) }
		page[i] = abort{Aborted{int64(field(0)), field(1)}, field(2), field(3)}
	}
	return page, nil
}

func appendAbortPage(dst []byte, page []abort) []byte {
	start := len(dst)
	dst = append(dst, make([]byte, frameOverhead)...)
	for _, a := range page {
		dst = binary.BigEndian.AppendUint64(dst, uint64(a.ProducerID))
		dst = binary.BigEndian.AppendUint64(dst, uint64(a.First))
		dst = binary.BigEndian.AppendUint64(dst, uint64(a.marker))
		dst = binary.BigEndian.AppendUint64(dst, uint64(a.decided))
	}
	sealFrame(dst[start:])
	return dst
}
