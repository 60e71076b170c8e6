package log

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// stagedSuffix follows the names of a compacted segment and its summary until they are committed.
	stagedSuffix = ".staged"
	swapSuffix   = ".swap"

	// stagedSyncBytes is how much compaction writes between syncs. A sync cannot be interrupted, so
	// this bounds how long a closing log waits.
	stagedSyncBytes = 16 << 20
)

// swap is a compacted segment that is committed to replace all segments from base up to end. Both are
// in its file's name, so that recovery can finish the work.
type swap struct{ base, end record.Offset }

func (s swap) name() string { return offsetName(s.base, "-") + offsetName(s.end, swapSuffix) }

func parseSwapName(name string) (swap, bool) {
	first, second, _ := strings.Cut(name, "-")
	base, hasBase := parseOffsetName(first, "")
	end, hasEnd := parseOffsetName(second, swapSuffix)
	return swap{base, end}, hasBase && hasEnd
}

// cleanSegments replaces consecutive segments with one segment that holds the records which stay.
func (c *cleaner) cleanSegments(sources []*segment) error {
	l, first := c.log, sources[0]
	filter, err := c.newBatchFilter(sources)
	if err != nil {
		return err
	}
	if len(sources) == 1 {
		if changed, err := filter.changes(first); err != nil || !changed {
			return err
		}
	}
	seg := newSegment(l.manager.path(l.id), first.base)
	s := swap{first.base, sources[len(sources)-1].end.offset}
	err = c.stageSegment(seg, sources, filter)
	if err == nil {
		err = c.stageSummary(seg, sources[len(sources)-1])
	}
	if err == nil && filter.purged > 0 {
		err = l.changePurge(func(own Purge) (Purge, error) { return Purge{max(own.Below, filter.purged), c.purgeID}, nil })
	}
	if err == nil {
		err = l.manager.fs.Rename(seg.file.path+stagedSuffix, filepath.Join(l.manager.path(l.id), s.name()))
	}
	if err != nil {
		return errors.Join(err, l.manager.remove(seg.file.path+stagedSuffix, seg.summaryPath()+stagedSuffix))
	}
	return l.replaceSegments(s, seg, sources)
}

func (c *cleaner) stageSegment(seg *segment, sources []*segment, filter *batchFilter) error {
	f, err := c.log.manager.fs.Create(seg.file.path + stagedSuffix)
	if err != nil {
		return err
	}
	defer f.Close()
	w := bufio.NewWriterSize(io.NewOffsetWriter(f, 0), scanRead)
	var synced int64
	for _, source := range sources {
		err := c.eachBatch(source, func(b record.Batch) (more bool, err error) {
			b, _, err = filter.clean(b)
			if b == nil {
				return true, err
			}
			// A consumer skips the producer's batches until it reads the abort marker, so the index entry stays exactly
			// as long as the marker does.
			if a, aborted := filter.aborted.of(b); aborted && a.marker == b.BaseOffset() {
				seg.aborts = append(seg.aborts, a)
			}
			seg.extend(b, c.cfg.IndexIntervalBytes, source.times.arrived)
			if _, err = w.Write(b); err == nil && seg.end.pos-synced >= stagedSyncBytes {
				synced, err = seg.end.pos, f.Sync()
			}
			return true, err
		})
		if err != nil {
			return err
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return f.Sync()
}

// stageSummary writes the summary of a cleaned segment. It copies the producer state from the last source segment,
// because the remaining batches are not enough to rebuild it.
func (c *cleaner) stageSummary(seg, lastSource *segment) error {
	l := c.log
	l.syncMu.Lock()
	producers, err := l.producersAfter(lastSource)
	l.syncMu.Unlock()
	if err != nil {
		return err
	}
	l.mu.Lock()
	head := summaryHead{base: seg.base, end: seg.end, epochs: l.epochs.between(seg.base, seg.end.offset), times: seg.times}
	l.mu.Unlock()
	seg.firstUndecided = producers.transactions.firstUndecided(seg.end.offset)
	sum, err := writeSummary(l.manager.fs, seg.summaryPath()+stagedSuffix, head, encodeFrame(&producers), seg.index)
	if err != nil {
		return err
	}
	sum.file.path = seg.summaryPath()
	seg.summary = sum
	seg.rewind()
	return nil
}

// replaceSegments replaces the source segments with the committed cleaned segment. Appends continue meanwhile, and
// ranges keep reading the files that they have open.
func (l *Log) replaceSegments(s swap, seg *segment, sources []*segment) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	l.mu.Lock()
	i := l.segmentAt(s.base)
	l.segments = slices.Concat(l.segments[:i], []*segment{seg}, l.segments[i+len(sources):])
	for _, source := range sources {
		source.retire(l.manager.files)
	}
	l.mu.Unlock()
	if err := l.finishSwap(s); err != nil {
		return l.takeOfflineAndReport("replacing compacted segments", err)
	}
	return nil
}

// finishSwap removes the source segments' files and gives the cleaned files their final names. It can be interrupted at
// any step and run again, and it needs no free space.
func (l *Log) finishSwap(s swap) error {
	disk, dir := l.manager.fs, l.manager.path(l.id)
	if err := disk.SyncDir(dir); err != nil {
		return err
	}
	entries, err := disk.List(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if base, ok := parseOffsetName(e.Name, segmentSuffix); ok && base > s.base && base < s.end {
			if err := l.manager.remove(l.path(base, summarySuffix), l.path(base, segmentSuffix)); err != nil {
				return err
			}
		}
	}
	summary := l.path(s.base, summarySuffix)
	if err := disk.Rename(summary+stagedSuffix, summary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := disk.SyncDir(dir); err != nil {
		return err
	}
	// A range may have the first source segment open. Windows could then replace it only by copying it, so it is
	// removed first.
	if err := l.manager.remove(l.path(s.base, segmentSuffix)); err != nil {
		return err
	}
	if err := disk.Rename(filepath.Join(dir, s.name()), l.path(s.base, segmentSuffix)); err != nil {
		return err
	}
	return disk.SyncDir(dir)
}

// listSwapped finishes any swap that a crash has interrupted, and then lists the log's directory.
func (l *Log) listSwapped() ([]vfs.Entry, error) {
	entries, err := l.manager.fs.List(l.manager.path(l.id))
	for _, e := range entries {
		if s, ok := parseSwapName(e.Name); ok {
			if err := l.finishSwap(s); err != nil {
				return nil, fmt.Errorf("finishing %s: %w", e.Name, err)
			}
			return l.listSwapped()
		}
	}
	return entries, err
}
