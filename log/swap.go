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

// rewrite replaces neighbouring segments with one that holds what stays of them.
func (c *cleaning) rewrite(sources []*segment) error {
	l, first := c.log, sources[0]
	sv, err := c.newSieve(sources)
	if err != nil {
		return err
	}
	if len(sources) == 1 {
		if changed, err := sv.changes(first); err != nil || !changed {
			return err
		}
	}
	seg := newSegment(l.store.path(l.id), first.base)
	s := swap{first.base, sources[len(sources)-1].end.offset}
	err = c.stageSegment(seg, sources, sv)
	if err == nil {
		err = c.stageSummary(seg, sources[len(sources)-1])
	}
	if err == nil && sv.purged > 0 {
		err = l.changePurge(func(own Purge) (Purge, error) { return Purge{max(own.Below, sv.purged), c.purgeID}, nil })
	}
	if err == nil {
		err = l.store.fs.Rename(seg.file.path+stagedSuffix, filepath.Join(l.store.path(l.id), s.name()))
	}
	if err != nil {
		return errors.Join(err, l.store.remove(seg.file.path+stagedSuffix, seg.summaryPath()+stagedSuffix))
	}
	return l.install(s, seg, sources)
}

func (c *cleaning) stageSegment(seg *segment, sources []*segment, sv *sieve) error {
	f, err := c.log.store.fs.Create(seg.file.path + stagedSuffix)
	if err != nil {
		return err
	}
	defer f.Close()
	w := bufio.NewWriterSize(io.NewOffsetWriter(f, 0), scanRead)
	var synced int64
	for _, source := range sources {
		err := c.eachBatch(source, func(b record.Batch) (more bool, err error) {
			b, _, err = sv.clean(b)
			if b == nil {
				return true, err
			}
			// A client skips the producer's batches until it meets the marker, so the two stay or go together.
			if a, aborted := sv.aborted.of(b); aborted && a.marker == b.BaseOffset() {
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

// stageSummary carries over the producer state, which the batches that stay no longer tell in full.
func (c *cleaning) stageSummary(seg, lastSource *segment) error {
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
	seg.decided = producers.transactions.decided(seg.end.offset)
	sum, err := writeSummary(l.store.fs, seg.summaryPath()+stagedSuffix, head, encodeFrame(&producers), seg.index)
	if err != nil {
		return err
	}
	sum.file.path = seg.summaryPath()
	seg.summary = sum
	seg.rewind()
	return nil
}

// install puts a committed segment in its sources' place. Appends go on meanwhile, and ranges keep
// reading the files that they have open.
func (l *Log) install(s swap, seg *segment, sources []*segment) error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	l.cutMu.Lock()
	defer l.cutMu.Unlock()
	l.mu.Lock()
	i := l.segmentAt(s.base)
	l.segments = slices.Concat(l.segments[:i], []*segment{seg}, l.segments[i+len(sources):])
	for _, source := range sources {
		source.retire(l.store.files)
	}
	l.mu.Unlock()
	if err := l.finishSwap(s); err != nil {
		return l.failAndReport("replacing compacted segments", err)
	}
	return nil
}

// finishSwap may be cut short and repeated at any step. It needs no free space.
func (l *Log) finishSwap(s swap) error {
	disk, dir := l.store.fs, l.store.path(l.id)
	if err := disk.SyncDir(dir); err != nil {
		return err
	}
	entries, err := disk.List(dir)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if base, ok := parseOffsetName(e.Name, segmentSuffix); ok && base > s.base && base < s.end {
			if err := l.store.remove(l.path(base, summarySuffix), l.path(base, segmentSuffix)); err != nil {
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
	// A range may have the first source open, and Windows could replace it only by way of a copy.
	if err := l.store.remove(l.path(s.base, segmentSuffix)); err != nil {
		return err
	}
	if err := disk.Rename(filepath.Join(dir, s.name()), l.path(s.base, segmentSuffix)); err != nil {
		return err
	}
	return disk.SyncDir(dir)
}

// listSwapped lists the log's directory, having finished the swap that a crash left, if any.
func (l *Log) listSwapped() ([]vfs.Entry, error) {
	entries, err := l.store.fs.List(l.store.path(l.id))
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
