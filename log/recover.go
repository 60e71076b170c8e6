package log

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

// scanRead is how much a pass over a segment reads at once.
const scanRead = 256 << 10

// recovery is one log being opened. Apart from finishing a committed swap it first only reads, so that
// damage leaves the files as found.
type recovery struct {
	*Log
	saved    progress
	chains   cutChains
	dir      string
	sizes    []int64    // of the segments' files
	derived  []string   // the names of summaries, origins, and half-written or staged files, sorted
	gone     []*segment // below the origin: their deletion was cut short
	hasStart bool       // the directory names its start
}

// recover loads a log that has a directory. The caller holds syncMu.
func (l *Log) recover(saved progress, chains cutChains) error {
	r := recovery{Log: l, saved: saved, chains: chains, dir: l.store.path(l.id)}
	l.mu.Lock()
	err := r.load()
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if start := l.floor; l.active().end.offset < start || l.segments[0].base > start {
		// A power loss took all up to the start, or a reset was cut short.
		if err := l.empty(start, start); err != nil {
			return err
		}
	}
	if b := l.Bounds(); saved.suspect || saved.cutting || b.Flushed < b.End {
		if err := l.sync(); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.publish()
	l.summarizeRolledLater()
	l.enlist(true)
	if saved.suspect || saved.highWatermark > l.highWatermark || saved.cleaned > l.cleaned {
		// New batches must not come to lie below the old high watermark, nor be written twice.
		l.store.saveOrRetry()
	}
	return nil
}

func (r *recovery) load() error {
	if err := r.list(); err != nil {
		return err
	}
	// The start may have moved since the checkpoint, which vouches for nothing below it.
	if r.hasStart && r.saved.vouches() {
		r.saved.start = r.floor
	}
	if err := r.checkSyncedFiles(); err != nil {
		return err
	}
	if len(r.segments) == 0 {
		return &DamageError{r.dir, 0, errors.New("the directory has no segment")}
	}
	base := r.segments[0].base
	r.synced = r.saved.synced
	if !r.saved.vouches() {
		r.synced = syncedPoint{base: base, offset: base}
	}
	if !r.hasStart || base > r.floor && r.sizes[0] > 0 {
		if err := r.restoreStart(); err != nil {
			return err
		}
	}
	r.highWatermark = r.saved.highWatermark
	last, err := r.scan()
	if err != nil {
		return err
	}
	end := r.segments[last].end
	// A summary may be newer than the checkpoint, and has forgotten the transactions that were settled.
	r.highWatermark = max(min(r.saved.highWatermark, end.offset), r.start(), r.producers.transactions.settled)
	r.producers.transactions.settle(r.highWatermark)
	r.cleaned = min(r.saved.cleaned, r.highWatermark)
	if err := r.loadPurge(); err != nil {
		return err
	}
	r.flushed = r.synced.offset
	if !r.saved.suspect {
		r.inherited = syncedPoint{r.segments[last].base, end.pos, end.offset}
	}
	if err := r.repair(last); err != nil {
		return r.fail("recovering", err)
	}
	// Only the synced point tells which names are durable.
	unsure := !r.saved.vouches() || r.saved.suspect || r.saved.cutting
	r.newSegment, r.newDirectory = unsure || r.active().base != r.synced.base, unsure
	r.applyFlushPolicy()
	return nil
}

// restoreStart works out the start if no file names it, or the segments begin after it.
func (r *recovery) restoreStart() error {
	from := r.floor
	r.floor = r.segments[0].base
	if r.saved.vouches() {
		r.floor = r.saved.start
	}
	if !r.hasStart {
		return nil // The file is made when the start next moves.
	}
	return r.moveStartFile(from, r.floor)
}

func (r *recovery) list() error {
	entries, err := r.listSwapped()
	if err != nil {
		return err
	}
	var origins []record.Offset
	for _, e := range entries {
		if start, ok := parseOffsetName(e.Name, startSuffix); ok {
			r.floor, r.hasStart = start, true
		} else if base, ok := parseOffsetName(e.Name, originSuffix); ok {
			origins = append(origins, base)
		} else if e.Name == purgeName {
			r.purge.exists = true
		}
		if strings.Contains(e.Name, summarySuffix) || strings.Contains(e.Name, originSuffix) || strings.HasSuffix(e.Name, stagedSuffix) {
			r.derived = append(r.derived, e.Name)
		}
		base, ok := parseOffsetName(e.Name, segmentSuffix)
		if !ok {
			continue
		}
		seg := newSegment(r.dir, base)
		seg.nextCut = r.chains.last(base)
		r.segments = append(r.segments, seg)
	}
	if err := r.measure(); err != nil {
		return err
	}
	for _, base := range slices.Backward(origins) {
		if i := r.segmentAt(base); base <= r.floor && i >= 0 && r.segments[i].base == base {
			r.gone, r.segments, r.sizes = r.segments[:i:i], r.segments[i:], r.sizes[i:]
			break
		}
	}
	if len(r.segments) > 0 && r.segments[0].base > 0 {
		r.segments[0].lacksOrigin = !slices.Contains(origins, r.segments[0].base)
	}
	return nil
}

// measure finds the sizes of the segments' files. The last stays open, as it is about to be read.
func (r *recovery) measure() error {
	r.sizes = make([]int64, len(r.segments))
	for i, seg := range r.segments {
		f, err := r.store.fs.Open(seg.file.path)
		if err != nil {
			return err
		}
		r.sizes[i], err = f.Size()
		if seg == r.active() {
			r.store.files.adopt(seg.file, f)
			r.store.files.release(seg.file)
		} else {
			f.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkSyncedFiles looks for the first and the last segment that the checkpoint vouches for. The
// scan notices any that is missing between them.
func (r *recovery) checkSyncedFiles() error {
	if !r.saved.vouches() {
		return nil
	}
	synced := r.saved.synced
	if len(r.segments) == 0 || r.segments[0].base > r.saved.start {
		return &DamageError{filepath.Join(r.dir, segmentName(r.saved.start)), 0, fs.ErrNotExist}
	}
	i := r.segmentAt(synced.base)
	if i < 0 || r.segments[i].base != synced.base {
		return &DamageError{filepath.Join(r.dir, segmentName(synced.base)), 0, fs.ErrNotExist}
	}
	if r.sizes[i] < synced.pos {
		return &DamageError{r.segments[i].file.path, r.sizes[i], fmt.Errorf("the file ends here, but %d bytes were synced", synced.pos)}
	}
	return nil
}

// syncedBytes returns how much of the i-th segment lies before the synced point.
func (r *recovery) syncedBytes(i int) int64 {
	switch base := r.segments[i].base; {
	case base < r.synced.base:
		return r.sizes[i]
	case base == r.synced.base:
		return r.synced.pos
	}
	return 0
}

// scan derives the log's state, and returns the index of the last segment that survives.
func (r *recovery) scan() (int, error) {
	i, err := r.loadSummaries()
	if err == nil {
		i, err = r.rewindToSummary(i)
	}
	if err != nil {
		return 0, err
	}
	for ; ; i++ {
		seg := r.segments[i]
		if err := r.replay(seg, r.sizes[i], r.syncedBytes(i), r.saved); err != nil {
			return 0, err
		}
		if i == len(r.segments)-1 {
			return i, nil
		}
		if next := r.segments[i+1]; seg.end.pos < r.sizes[i] || seg.end.offset != next.base {
			if next.base > r.synced.base {
				return i, nil
			}
			return 0, &DamageError{seg.file.path, seg.end.pos,
				fmt.Errorf("the segment ends at offset %d, but the next starts at %d", seg.end.offset, next.base)}
		}
	}
}

// loadSummaries takes from their summaries the segments that need no scan. It returns the index of
// the first that may need one.
func (r *recovery) loadSummaries() (int, error) {
	for i, seg := range r.segments {
		if _, listed := slices.BinarySearch(r.derived, filepath.Base(seg.summaryPath())); !listed {
			return i, nil
		}
		sum, err := readSummary(r.store.fs, seg)
		if err != nil && !lost(err) {
			return 0, err
		} else if err != nil {
			r.store.logger.Warn("rebuilding a summary", "file", seg.summaryPath(), "error", err)
			return i, nil
		}
		if sum.end.pos > r.syncedBytes(i) {
			return i, nil
		}
		seg.summary = sum
		seg.rewind()
		for _, e := range sum.epochs {
			r.epochs.note(e)
		}
		sum.epochs = nil
		if i+1 < len(r.segments) && (sum.end.pos < r.sizes[i] || sum.end.offset != r.segments[i+1].base) {
			return i, nil
		}
	}
	return len(r.segments) - 1, nil
}

// repair removes the derived files that were not used, and all that precedes the origin or follows the
// last good batch.
func (r *recovery) repair(last int) error {
	if len(r.gone) > 0 { // After a kill, the start that allows their removal may not be durable.
		if err := r.store.fs.SyncDir(r.dir); err != nil {
			return err
		}
	}
	if err := r.removeSegments(r.gone); err != nil {
		return err
	}
	used := map[string]bool{r.path(r.segments[0].base, originSuffix): true}
	for _, seg := range r.segments[:last+1] {
		used[seg.summaryPath()] = seg.summary != nil
	}
	for _, name := range r.derived {
		if path := filepath.Join(r.dir, name); !used[path] {
			if err := r.removeDurably(path); err != nil {
				return err
			}
		}
	}
	if seg := r.segments[last]; last < len(r.segments)-1 || seg.end.pos < r.sizes[last] {
		if err := r.cutTail(last); err != nil {
			return err
		}
	}
	if r.saved.suspect {
		for i, seg := range r.segments {
			if err := r.rewrite(seg, r.syncedBytes(i), seg.end.pos); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewrite writes a segment's bytes between two positions again. After a failed sync Linux keeps the
// pages readable but marks them clean, so no later sync would store them.
func (l *Log) rewrite(seg *segment, pos, end int64) error {
	w := window{files: l.store.files, file: seg.file, size: end}
	for ; pos < w.size; pos += scanRead {
		data, err := w.bytes(pos, int(min(scanRead, w.size-pos)))
		if err != nil {
			return err
		}
		err = l.store.files.with(seg.file, func(f vfs.File) error {
			_, err := f.WriteAt(data, pos)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
