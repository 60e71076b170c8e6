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

	// noTime is the greatest timestamp among no batches.
	noTime = math.MinInt64
)

// boundary is a place between two batches of a segment, or at either end. No field ever falls from
// one boundary to the next, so one index serves searches by offset, by size and by time.
type boundary struct {
	offset record.Offset // the end of the log up to here
	pos    int64
	time   int64 // the greatest timestamp in the segment up to here
}

// after returns the boundary behind a batch that starts at b. It reads only the batch's header.
func (b boundary) after(batch record.Batch) boundary {
	if batch.Count() > 0 { // An emptied batch keeps a time that no record has.
		b.time = max(b.time, batch.MaxTimestamp())
	}
	return boundary{batch.NextOffset(), b.pos + int64(batch.Size()), b.time}
}

// times are what rolling, retention and compaction know of a segment's age, in Unix milliseconds.
type times struct {
	first   int64 // of its first batch
	arrived int64 // by this node's clock, when the last batch without a time came; 0 if none did
	horizon int64 // the earliest delete horizon; 0 if there is none
}

// timeOf returns a batch's greatest time, or now if it has none.
func timeOf(batch record.Batch, now int64) int64 {
	if t := batch.MaxTimestamp(); t >= 0 {
		return t
	}
	return now
}

// index is what memory holds of a segment's two indexes. Readers keep using the slices without the
// lock, so their elements are never overwritten.
type index struct {
	entries []boundary
	aborts  []abort // 32 bytes for each aborted transaction, which takes at least 139 in the log
	// decided is an offset below which every transaction has its marker by the segment's end.
	decided record.Offset
}

// after returns the index with that of the batches before it put in front.
func (ix index) after(earlier index) index {
	return index{slices.Concat(earlier.entries, ix.entries), slices.Concat(earlier.aborts, ix.aborts), ix.decided}
}

// segment is one file of batches. Its base is the end of the segment before it, also when its first
// batch starts later: that is how recovery knows that nothing between the two is missing.
//
// Log.mu guards the fields that change.
type segment struct {
	base  record.Offset
	file  *file
	end   boundary // bytes past it are not part of the log
	times times
	fresh fresh

	// The indexes are in summary as far as that reaches, and in index from there on.
	summary *summary
	index
	indexed int64 // position of the last entry

	producers []byte // the encoded state at end, from the roll until a summary holds it
	nextCut   *cut   // nil until a Range needs it
	// lacksOrigin is set on a first segment whose base is not 0, while the state at that base is unknown.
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

// newest returns the time from which the segment's age counts.
func (s *segment) newest() int64 { return max(s.end.time, s.times.arrived) }

// arrivalUnsaved reports whether the segment has an arrival time that its summary lacks.
func (s *segment) arrivalUnsaved() bool {
	return s.times.arrived != 0 && (s.summary == nil || s.summary.times.arrived != s.times.arrived)
}

// extend moves the end past a batch that is in the file, indexing every interval bytes.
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
	if horizon, ok := batch.DeleteHorizon(); ok && (s.times.horizon == 0 || horizon < s.times.horizon) {
		s.times.horizon = max(horizon, 1)
	}
	s.end = s.end.after(batch)
	if s.end.pos-s.indexed >= int64(interval) {
		s.entries = append(s.entries, s.end)
		s.indexed = s.end.pos
	}
}

// rewind forgets the batches that the summary does not describe.
func (s *segment) rewind() {
	s.end, s.times, s.index, s.producers = s.start(), times{}, index{}, nil
	if s.summary != nil {
		s.end, s.times, s.decided = s.summary.end, s.summary.times, s.summary.decided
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

// retire gives up the segment's descriptors.
func (s *segment) retire(files *fileCache) {
	files.retire(s.file)
	s.dropSummary(files)
}
