package log

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/internal/vfs"
)

// scanRead is how much a pass over a segment reads at once.
const scanRead = 256 << 10

// recovery is one log being opened. It first only reads, so that damage leaves the files as found.
type recovery struct {
	*Log
	saved   progress
	chains  cutChains
	dir     string
	sizes   []int64  // of the segments' files
	derived []string // the names of summaries and of half-written ones, sorted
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
	if b := l.Bounds(); saved.suspect || saved.cutting || b.Flushed < b.End {
		if err := l.sync(); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.publish()
	l.summarizeRolledLater()
	if saved.suspect || saved.highWatermark > l.highWatermark {
		// New batches must not come to lie below the old high watermark, nor be written twice.
		l.store.saveOrRetry()
	}
	return nil
}

func (r *recovery) load() error {
	if err := r.list(); err != nil {
		return err
	}
	if err := r.checkSyncedFiles(); err != nil {
		return err
	}
	if len(r.segments) == 0 {
		return &DamageError{r.dir, 0, errors.New("the directory has no segment")}
	}
	r.synced = r.saved.synced
	if !r.saved.vouches() {
		r.synced = syncedPoint{base: r.start(), offset: r.start()}
	}
	last, err := r.scan()
	if err != nil {
		return err
	}
	end := r.segments[last].end
	r.highWatermark = min(max(r.saved.highWatermark, r.start()), end.offset)
	r.flushed = r.synced.offset
	if err := r.repair(last); err != nil {
		return r.fail("recovering", err)
	}
	// Only the synced point tells which names are durable.
	unsure := !r.saved.vouches() || r.saved.suspect || r.saved.cutting
	r.newSegment, r.newDirectory = unsure || r.active().base != r.synced.base, unsure
	r.applyFlushPolicy()
	return nil
}

func (r *recovery) list() error {
	entries, err := r.store.fs.List(r.dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if strings.Contains(e.Name, summarySuffix) {
			r.derived = append(r.derived, e.Name)
		}
		base, ok := parseSegmentName(e.Name)
		if !ok {
			continue
		}
		seg := newSegment(r.dir, base)
		seg.nextCut = r.chains.last(base)
		f, err := r.store.fs.Open(seg.file.path)
		if err != nil {
			return err
		}
		size, err := f.Size()
		f.Close()
		if err != nil {
			return err
		}
		r.segments, r.sizes = append(r.segments, seg), append(r.sizes, size)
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
	if len(r.segments) == 0 || r.start() > r.saved.start {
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
	for i := r.rewindToSummary(r.loadSummaries()); ; i++ {
		seg := r.segments[i]
		if err := r.replay(seg, r.sizes[i], r.syncedBytes(i)); err != nil {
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
func (r *recovery) loadSummaries() int {
	for i, seg := range r.segments {
		if _, listed := slices.BinarySearch(r.derived, filepath.Base(seg.summaryPath())); !listed {
			return i
		}
		sum, err := readSummary(r.store.fs, seg)
		if err != nil {
			r.store.logger.Warn("rebuilding a summary", "file", seg.summaryPath(), "error", err)
			return i
		}
		if sum.end.pos > r.syncedBytes(i) {
			return i
		}
		seg.summary = sum
		seg.rewind()
		for _, e := range sum.epochs {
			r.epochs.note(e)
		}
		sum.epochs = nil
		if i+1 < len(r.segments) && (sum.end.pos < r.sizes[i] || sum.end.offset != r.segments[i+1].base) {
			return i
		}
	}
	return len(r.segments) - 1
}

// repair removes the summaries that were not used and all that follows the last good batch.
func (r *recovery) repair(last int) error {
	used := map[string]bool{}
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
		r.store.logger.Warn("cutting a torn tail", "file", seg.file.path, "position", seg.end.pos, "offset", seg.end.offset)
		if err := r.cutFiles(last, seg.end.pos); err != nil {
			return err
		}
	}
	if r.saved.suspect {
		for i, seg := range r.segments {
			if err := r.rewrite(seg, r.syncedBytes(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewrite writes a segment's bytes from a position on again. After a failed sync Linux keeps the
// pages readable but marks them clean, so no later sync would store them.
func (r *recovery) rewrite(seg *segment, pos int64) error {
	w := window{files: r.store.files, file: seg.file, size: seg.end.pos}
	for ; pos < w.size; pos += scanRead {
		data, err := w.bytes(pos, int(min(scanRead, w.size-pos)))
		if err != nil {
			return err
		}
		err = r.store.files.with(seg.file, func(f vfs.File) error {
			_, err := f.WriteAt(data, pos)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
