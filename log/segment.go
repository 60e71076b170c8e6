package log

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	segmentSuffix = ".log"
	summarySuffix = ".summary"
	baseDigits    = 20

	// noTime is the largest timestamp of an empty set of batches.
	noTime = math.MinInt64
)

// boundary is a place between two batches of a segment, or at either end. No field decreases from one boundary to the
// next, so one index serves searches by offset, by size and by timestamp.
type boundary struct {
	offset record.Offset // the end offset of the batch before the boundary
	pos    int64
	time   int64 // the greatest timestamp in the segment up to here
}

// after returns the boundary behind a batch that starts at b. It reads only the batch's header.
func (b boundary) after(batch record.Batch) boundary {
	if batch.Count() > 0 { // A batch that compaction has emptied keeps a timestamp that no record has.
		b.time = max(b.time, batch.MaxTimestamp())
	}
	return boundary{batch.NextOffset(), b.pos + int64(batch.Size()), b.time}
}

// segmentTimes are the times that rolling, retention and compaction use, in Unix milliseconds.
type segmentTimes struct {
	first         int64 // the timestamp of the first batch
	arrived       int64 // when the last batch without a timestamp arrived, by this node's clock; 0 if none did
	deleteHorizon int64 // the earliest delete horizon; 0 if there is none
}

// timeOf returns a batch's maximum timestamp, or now if it has none.
func timeOf(batch record.Batch, now int64) int64 {
	if t := batch.MaxTimestamp(); t >= 0 {
		return t
	}
	return now
}

// index is the in-memory part of a segment's offset index and transaction index. Readers keep using the slices without
// the lock, so their elements are never overwritten.
type index struct {
	entries []boundary
	aborts  []abortEntry // an entry takes 32 bytes, and its transaction at least 139 bytes of the log
	// firstUndecided is an offset below which every transaction has a marker at or before the segment's end.
	firstUndecided record.Offset
}

// after returns the concatenation of an earlier index and this one.
func (ix index) after(earlier index) index {
	return index{slices.Concat(earlier.entries, ix.entries), slices.Concat(earlier.aborts, ix.aborts), ix.firstUndecided}
}

// segment is one file of batches. Its base offset is the end offset of the previous segment, even if its first batch
// starts later. Recovery relies on that to see that no segment is missing.
//
// Log.mu guards the fields that change.
type segment struct {
	base  record.Offset
	file  *file
	end   boundary // bytes past it are not part of the log
	times segmentTimes
	fresh fresh

	// The summary indexes the first part of the segment, and index holds the entries for the rest.
	summary *summary
	index
	indexed int64 // position of the last entry

	producers      []byte      // the encoded producer state at end, kept from the roll until a summary holds it
	nextTruncation *truncation // nil until a Range needs it
	// lacksOrigin is set on a first segment whose base offset is not 0, while the producer state at that offset is
	// unknown.
	lacksOrigin bool
}

func newSegment(dir string, base record.Offset) *segment {
	s := &segment{base: base, file: &file{path: filepath.Join(dir, segmentName(base))}}
	s.end = s.start()
	return s
}

func segmentName(base record.Offset) string { return offsetName(base, segmentSuffix) }

func offsetName(o record.Offset, suffix string) string {
	return fmt.Sprintf("%0*d%s", baseDigits, o, suffix)
}

func parseOffsetName(name, suffix string) (record.Offset, bool) {
	digits, ok := strings.CutSuffix(name, suffix)
	if !ok || len(digits) != baseDigits {
		return 0, false
	}
	o, err := strconv.ParseUint(digits, 10, 63)
	return record.Offset(o), err == nil
}

func (s *segment) summaryPath() string {
	return strings.TrimSuffix(s.file.path, segmentSuffix) + summarySuffix
}

func (s *segment) start() boundary { return boundary{s.base, 0, noTime} }

// summarized returns how many of the segment's bytes its summary describes.
func (s *segment) summarized() int64 {
	if s.summary == nil {
		return 0
	}
	return s.summary.end.pos
}

// largestTimestamp returns the time from which the segment's age counts. A batch without a timestamp counts with its
// arrival time.
func (s *segment) largestTimestamp() int64 { return max(s.end.time, s.times.arrived) }

// arrivalUnsaved reports whether the segment has an arrival time that its summary lacks.
func (s *segment) arrivalUnsaved() bool {
	return s.times.arrived != 0 && (s.summary == nil || s.summary.times.arrived != s.times.arrived)
}

// extend advances the segment's end past a batch that is already in the file, and adds an index entry every interval
// bytes.
func (s *segment) extend(batch record.Batch, interval int, now int64) {
	if s.end.pos == 0 {
		s.times.first = timeOf(batch, now)
	}
	if s.fresh.expired(now) {
		s.fresh = fresh{s.end.pos, now}
	}
	if batch.MaxTimestamp() < 0 {
		s.times.arrived = max(s.times.arrived, now)
	}
	if horizon, ok := batch.DeleteHorizon(); ok && (s.times.deleteHorizon == 0 || horizon < s.times.deleteHorizon) {
		s.times.deleteHorizon = max(horizon, 1)
	}
	s.end = s.end.after(batch)
	if s.end.pos-s.indexed >= int64(interval) {
		s.entries = append(s.entries, s.end)
		s.indexed = s.end.pos
	}
}

// rewind forgets the batches that the summary does not describe.
func (s *segment) rewind() {
	s.end, s.times, s.index, s.producers = s.start(), segmentTimes{}, index{}, nil
	if s.summary != nil {
		s.end, s.times, s.firstUndecided = s.summary.end, s.summary.times, s.summary.firstUndecided
	}
	s.indexed = s.end.pos
}

// dropSummary stops using the summary, and leaves its file alone.
func (s *segment) dropSummary(files *fileCache) {
	if s.summary != nil {
		files.retire(&s.summary.file)
	}
	s.summary = nil
}

// retire closes the segment's files as soon as nobody uses them.
func (s *segment) retire(files *fileCache) {
	files.retire(s.file)
	s.dropSummary(files)
}
