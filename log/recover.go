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

// recovery is the state of a log that is being opened. Apart from finishing a committed swap, recovery checks the log
// before it writes anything, so that the files of a damaged log stay as they were found.
type recovery struct {
	*Log
	saved    checkpointEntry
	chains   truncationChains
	dir      string
	sizes    []int64    // of the segments' files
	derived  []string   // the names of summaries, origins, and half-written or staged files, sorted
	gone     []*segment // the segments below the origin, whose deletion was interrupted
	hasStart bool       // the directory has a start file
}

// recover loads a log that has a directory. The caller holds syncMu.
func (l *Log) recover(saved checkpointEntry, chains truncationChains) error {
	r := recovery{Log: l, saved: saved, chains: chains, dir: l.manager.path(l.id)}
	l.mu.Lock()
	err := r.load()
	l.mu.Unlock()
	if err != nil {
		return err
	}
	if start := l.startOffset; l.active().end.offset < start || l.segments[0].base > start {
		// A power loss has taken every batch up to the start offset, or a reset was interrupted.
		if err := l.truncateFully(start, start); err != nil {
			return err
		}
	}
	if b := l.Bounds(); saved.wentOffline || saved.truncating || b.Flushed < b.End {
		if err := l.sync(); err != nil {
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.updateCheckpoint()
	l.summarizeRolledLater()
	l.scheduleTasks(true)
	if saved.wentOffline || saved.highWatermark > l.highWatermark || saved.firstDirty > l.firstDirty {
		// Save the new entry now. After another crash, the old one would put new batches below the high watermark, or
		// have the unsynced bytes rewritten a second time.
		l.manager.saveOrRetry()
	}
	return nil
}

func (r *recovery) load() error {
	if err := r.list(); err != nil {
		return err
	}
	// The start offset may have advanced since the checkpoint was saved, and segments below it need not exist.
	if r.hasStart && r.saved.hasSyncedData() {
		r.saved.start = r.startOffset
	}
	if err := r.checkSyncedFiles(); err != nil {
		return err
	}
	if len(r.segments) == 0 {
		return &DamageError{r.dir, 0, errors.New("the directory has no segment")}
	}
	base := r.segments[0].base
	r.recoveryPoint = r.saved.recoveryPoint
	if !r.saved.hasSyncedData() {
		r.recoveryPoint = recoveryPoint{base: base, offset: base}
	}
	if !r.hasStart || base > r.startOffset && r.sizes[0] > 0 {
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
	// A summary may be newer than the checkpoint. It omits the transactions whose markers were below the high watermark
	// at that time, so the high watermark must not be set lower than those markers.
	r.highWatermark = max(min(r.saved.highWatermark, end.offset), r.startOffset, r.producers.transactions.replicatedEnd)
	r.producers.transactions.onHighWatermark(r.highWatermark)
	r.firstDirty = min(r.saved.firstDirty, r.highWatermark)
	if err := r.loadPurge(); err != nil {
		return err
	}
	r.flushed = r.recoveryPoint.offset
	if !r.saved.wentOffline {
		r.recoveredEnd = recoveryPoint{r.segments[last].base, end.pos, end.offset}
	}
	if err := r.repair(last); err != nil {
		return r.takeOffline("recovering", err)
	}
	// Only the recovery point shows which file and directory names are durable.
	unsure := !r.saved.hasSyncedData() || r.saved.wentOffline || r.saved.truncating
	r.newSegment, r.newDirectory = unsure || r.active().base != r.recoveryPoint.base, unsure
	r.applyFlushPolicy()
	return nil
}

// restoreStart determines the log start offset if there is no start file, or if the segments begin after the offset
// that it names.
func (r *recovery) restoreStart() error {
	from := r.startOffset
	r.startOffset = r.segments[0].base
	if r.saved.hasSyncedData() {
		r.startOffset = r.saved.start
	}
	if !r.hasStart {
		return nil // The file is made when the start next moves.
	}
	return r.moveStartFile(from, r.startOffset)
}

func (r *recovery) list() error {
	entries, err := r.listSwapped()
	if err != nil {
		return err
	}
	var origins []record.Offset
	for _, e := range entries {
		if start, ok := parseOffsetName(e.Name, startSuffix); ok {
			r.startOffset, r.hasStart = start, true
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
		seg.nextTruncation = r.chains.last(base)
		r.segments = append(r.segments, seg)
	}
	if err := r.readSizes(); err != nil {
		return err
	}
	for _, base := range slices.Backward(origins) {
		if i := r.segmentAt(base); base <= r.startOffset && i >= 0 && r.segments[i].base == base {
			r.gone, r.segments, r.sizes = r.segments[:i:i], r.segments[i:], r.sizes[i:]
			break
		}
	}
	if len(r.segments) > 0 && r.segments[0].base > 0 {
		r.segments[0].lacksOrigin = !slices.Contains(origins, r.segments[0].base)
	}
	return nil
}

// readSizes finds the sizes of the segments' files. The last stays open, as it is about to be read.
func (r *recovery) readSizes() error {
	r.sizes = make([]int64, len(r.segments))
	for i, seg := range r.segments {
		f, err := r.manager.fs.Open(seg.file.path)
		if err != nil {
			return err
		}
		r.sizes[i], err = f.Size()
		if seg == r.active() {
			r.manager.files.adopt(seg.file, f)
			r.manager.files.release(seg.file)
		} else {
			f.Close()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkSyncedFiles checks that the first and the last segment which the checkpoint records as synced exist. scan
// notices a segment that is missing between them.
func (r *recovery) checkSyncedFiles() error {
	if !r.saved.hasSyncedData() {
		return nil
	}
	synced := r.saved.recoveryPoint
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

// syncedBytes returns how much of the i-th segment lies before the recovery point.
func (r *recovery) syncedBytes(i int) int64 {
	switch base := r.segments[i].base; {
	case base < r.recoveryPoint.base:
		return r.sizes[i]
	case base == r.recoveryPoint.base:
		return r.recoveryPoint.pos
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
			if next.base > r.recoveryPoint.base {
				return i, nil
			}
			return 0, &DamageError{seg.file.path, seg.end.pos,
				fmt.Errorf("the segment ends at offset %d, but the next starts at %d", seg.end.offset, next.base)}
		}
	}
}

// loadSummaries loads the segments that have a usable summary and so need no scan. It returns the index of the first
// segment that may need one.
func (r *recovery) loadSummaries() (int, error) {
	for i, seg := range r.segments {
		if _, listed := slices.BinarySearch(r.derived, filepath.Base(seg.summaryPath())); !listed {
			return i, nil
		}
		sum, err := readSummary(r.manager.fs, seg)
		if err != nil && !isLost(err) {
			return 0, err
		} else if err != nil {
			r.manager.logger.Warn("rebuilding a summary", "file", seg.summaryPath(), "error", err)
			return i, nil
		}
		if sum.end.pos > r.syncedBytes(i) {
			return i, nil
		}
		seg.summary = sum
		seg.rewind()
		for _, e := range sum.epochs {
			r.epochs.assign(e)
		}
		sum.epochs = nil
		if i+1 < len(r.segments) && (sum.end.pos < r.sizes[i] || sum.end.offset != r.segments[i+1].base) {
			return i, nil
		}
	}
	return len(r.segments) - 1, nil
}

// repair removes the derived files that were not used, the segments before the origin, and everything after the last
// good batch.
func (r *recovery) repair(last int) error {
	if len(r.gone) > 0 { // After a kill, the start file that allows their removal may not be durable.
		if err := r.manager.fs.SyncDir(r.dir); err != nil {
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
		if err := r.truncateTail(last); err != nil {
			return err
		}
	}
	if r.saved.wentOffline {
		for i, seg := range r.segments {
			if err := r.rewriteBytes(seg, r.syncedBytes(i), seg.end.pos); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewriteBytes writes a segment's bytes between two positions again. After a failed sync, Linux keeps the pages
// readable but marks them clean, so no later sync would store them.
func (l *Log) rewriteBytes(seg *segment, pos, end int64) error {
	w := segmentReader{files: l.manager.files, file: seg.file, size: end}
	for ; pos < w.size; pos += scanRead {
		data, err := w.bytes(pos, int(min(scanRead, w.size-pos)))
		if err != nil {
			return err
		}
		err = l.manager.files.with(seg.file, func(f vfs.File) error {
			_, err := f.WriteAt(data, pos)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
