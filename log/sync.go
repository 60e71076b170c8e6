package log

import (
	"errors"
	"math"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// closingSummaryBytes is how many bytes of the active segment a closing log may leave without a summary. Reading
	// that much at the next start costs less than writing and syncing a summary.
	closingSummaryBytes = 16 << 10
	// runningSummaryBytes is the same limit for a log that is synced while it runs. It bounds the synced bytes that
	// recovery reads again. It is large because each summary rewrites the segment's whole index.
	runningSummaryBytes = 64 << 20

	// unsyncedBudget is about what a disk reads in a second. Recovery after a crash reads every unsynced byte. So once
	// a manager has more than this, it syncs each log that grows and has at least minBudgetSyncBytes unsynced.
	unsyncedBudget     = 512 << 20
	minBudgetSyncBytes = 4 << 20

	// neverMs is the flush.ms from which a time.Duration would overflow.
	neverMs = math.MaxInt64 / int64(time.Millisecond)
)

// recoveryPoint is a boundary up to which the log's bytes and file names are all durable.
type recoveryPoint struct {
	base   record.Offset // the base offset of its segment
	pos    int64
	offset record.Offset
}

// applyFlushPolicy applies flush.messages and flush.ms. It must be called after any change to the log end offset, the
// recovery point or the settings.
func (l *Log) applyFlushPolicy() {
	var unsynced int64
	if len(l.segments) > 0 {
		unsynced = int64(l.active().end.offset - l.recoveryPoint.offset)
	}
	if unsynced < l.cfg.FlushMessages {
		l.flushed = l.end()
	} else {
		l.flushed = max(l.flushed, l.recoveryPoint.offset)
	}
	if unsynced > 0 && !l.flushTimed && l.cfg.FlushMs < neverMs {
		l.flushTimed = true
		l.manager.scheduler.syncAfter(l, time.Duration(l.cfg.FlushMs)*time.Millisecond)
	}
}

// countUnsynced adds to the count of unsynced bytes, and schedules a sync if the manager is over its budget. A negative
// argument removes bytes that no longer wait for a sync.
func (l *Log) countUnsynced(bytes int64) {
	l.unsynced += bytes
	if l.manager.unsynced.Add(bytes) > l.manager.maxUnsynced &&
		l.unsynced >= min(minBudgetSyncBytes, l.manager.maxUnsynced) && !l.overBudget {
		l.overBudget = true
		l.manager.scheduler.syncAfter(l, 0)
	}
}

// Flush syncs the log if flush.messages demands it for what was appended before the call. Appends
// go on meanwhile, and callers that queue up share one sync. A failure takes the log offline.
func (l *Log) Flush() error {
	l.mu.Lock()
	end, flushed, err := l.end(), l.flushed, l.err
	l.mu.Unlock()
	if err != nil || flushed == end {
		return err
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if l.Bounds().Flushed >= end {
		return nil
	}
	return l.sync()
}

// Sync makes what was appended before the call durable, whatever the topic's settings. Appends go on
// meanwhile. A failure takes the log offline.
func (l *Log) Sync() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	return l.sync()
}

// sync moves the recovery point to the present end. The caller holds syncMu.
func (l *Log) sync() error { return l.syncOrPostpone(false) }

// errPostponed reports a sync that could not open a file because no descriptor was free, and will be tried again.
var errPostponed = errors.New("the sync is postponed")

// syncOrPostpone does the work of sync. Failing to open a file loses no write. So with mayPostpone, which means that
// nobody waits for the sync, a shortage of descriptors schedules a retry instead of taking the log offline.
func (l *Log) syncOrPostpone(mayPostpone bool) error {
	l.mu.Lock()
	if l.err != nil || len(l.segments) == 0 {
		defer l.mu.Unlock()
		return l.err
	}
	active := l.active()
	target := recoveryPoint{active.base, active.end.pos, active.end.offset}
	var unsynced []*segment
	if target != l.recoveryPoint || l.newDirectory {
		unsynced = l.segments[l.segmentAt(l.recoveryPoint.base):]
	}
	newSegment, newDirectory, bytes := l.newSegment, l.newDirectory, l.unsynced
	l.newSegment, l.newDirectory, l.flushTimed = false, false, false
	recoveredEnd := l.recoveredEnd
	toRewrite := l.takeRecoveredRanges(unsynced)
	l.mu.Unlock()

	var err error
	for i := 0; i < len(toRewrite) && err == nil; i++ {
		err = l.rewriteBytes(toRewrite[i].seg, toRewrite[i].from, toRewrite[i].to)
	}
	if err == nil {
		err = l.syncFiles(unsynced, newSegment, newDirectory)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if mayPostpone && l.err == nil && vfs.OutOfDescriptors(err) {
		l.newSegment, l.newDirectory, l.recoveredEnd = l.newSegment || newSegment, l.newDirectory || newDirectory, recoveredEnd
		l.manager.scheduler.syncAfter(l, time.Second)
		return errPostponed
	}
	if err != nil || l.err != nil {
		return l.takeOffline("syncing", err)
	}
	l.overBudget = false
	l.countUnsynced(-bytes)
	if target != l.recoveryPoint {
		l.recoveryPoint = target
		l.markChanged()
	}
	l.applyFlushPolicy()
	return nil
}

// byteRange is the part of a segment between two positions.
type byteRange struct {
	seg      *segment
	from, to int64
}

// takeRecoveredRanges returns, only once, the bytes that an earlier process left unsynced. A sync of that process may
// have failed without the checkpoint recording the failure. These bytes must therefore be written again before a sync
// can make them durable.
func (l *Log) takeRecoveredRanges(unsynced []*segment) (ranges []byteRange) {
	for _, seg := range unsynced {
		s := byteRange{seg, 0, seg.end.pos}
		if seg.base == l.recoveryPoint.base {
			s.from = l.recoveryPoint.pos
		}
		if seg.base == l.recoveredEnd.base {
			s.to = min(s.to, l.recoveredEnd.pos)
		}
		if seg.base <= l.recoveredEnd.base && s.from < s.to {
			ranges = append(ranges, s)
		}
	}
	l.recoveredEnd = recoveryPoint{}
	return ranges
}

func (l *Log) syncFiles(segments []*segment, newSegment, newDirectory bool) error {
	for _, seg := range segments {
		if err := l.manager.files.with(seg.file, func(vfs.File) error { return seg.file.sync() }); err != nil {
			return err
		}
	}
	if newSegment {
		if err := l.manager.fs.SyncDir(l.manager.path(l.id)); err != nil {
			return err
		}
	}
	if newDirectory {
		return l.manager.fs.SyncDir(l.manager.dir)
	}
	return nil
}

// checkpointNow makes the log and its recovery point durable.
func (l *Log) checkpointNow() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if err := l.sync(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.updateCheckpoint()
	if err := l.manager.checkpoint.save(); err != nil {
		return l.takeOffline("saving the recovery point", err)
	}
	return nil
}

// pendingSummary is what a segment's next summary will hold.
type pendingSummary struct {
	segmentView
	epochs    epochCache
	times     segmentTimes
	producers []byte
}

// syncAndSummarize syncs the log, then summarizes the rolled segments that need it, and the active
// one if its summary lags by activeLag bytes. The caller holds syncMu.
func (l *Log) syncAndSummarize(activeLag int64) error {
	pending := l.pendingSummaries(activeLag) // before the sync, so that they describe only synced bytes
	closing := activeLag == closingSummaryBytes
	if err := l.syncOrPostpone(!closing); err != nil {
		return err
	}
	l.saveOrigin()
	l.saveAssignment()
	for _, d := range pending {
		if err := l.summarize(d); err != nil {
			// A summary only saves time, and the next sync in the background tries again.
			l.manager.logger.Warn("cannot write a segment's summary", "partition", l.id, "error", err)
			break
		}
	}
	return nil
}

func (l *Log) pendingSummaries(activeLag int64) (pending []pendingSummary) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return nil
	}
	for _, seg := range l.segments {
		lag, producers := seg.end.pos-seg.summarized(), seg.producers
		worthIt := lag >= activeLag || activeLag == closingSummaryBytes && seg.arrivalUnsaved()
		if lag == 0 || seg == l.active() && !worthIt {
			continue
		}
		if seg == l.active() {
			producers = encodeFrame(&l.producers)
		}
		pending = append(pending, pendingSummary{l.view(seg), l.epochs.between(seg.base, seg.end.offset), seg.times, producers})
	}
	return pending
}

func (l *Log) summarize(d pendingSummary) error {
	whole, err := d.wholeIndex()
	if err != nil {
		return err
	}
	head := summaryHead{base: d.seg.base, end: d.end, epochs: d.epochs, times: d.times}
	if d.summary != nil {
		// Searches open the old summary by its name, which is about to mean the new one.
		l.filesMu.Lock()
		defer l.filesMu.Unlock()
	}
	sum, err := writeSummary(l.manager.fs, d.seg.summaryPath(), head, d.producers, whole)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		d.seg.indexInMemory(l.manager.files, whole, d.end) // the file may be either of the two
		return err
	}
	d.seg.indexInMemory(l.manager.files, index{}, d.end)
	d.seg.summary = sum
	if d.seg.end == d.end {
		d.seg.producers = nil
	}
	return nil
}

// indexInMemory drops the summary, and replaces the indexes up to a boundary with the given ones.
func (s *segment) indexInMemory(files *fileCache, earlier index, upTo boundary) {
	s.dropSummary(files)
	s.entries = s.entries[countWithin(s.entries, func(b boundary) bool { return b.pos <= upTo.pos }):]
	s.aborts = abortsFrom(s.aborts, upTo.offset)
	s.index = s.after(earlier)
}

// maintain does a log's scheduled sync and writes its summaries. It returns the error that keeps the log offline, if
// any.
func (l *Log) maintain() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	err := l.syncAndSummarize(l.summaryLag())
	if errors.Is(err, ErrClosed) || errors.Is(err, errPostponed) {
		return nil
	}
	return err
}

// prepareCheckpoint updates the log's checkpoint entry. It schedules a summary if the synced part of the active segment
// has grown far beyond the last one, or if the index uses memory that is short.
func (l *Log) prepareCheckpoint() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.updateCheckpoint()
	if l.err != nil {
		return
	}
	if l.recoveryPoint.base == l.active().base && l.recoveryPoint.pos-l.active().summarized() >= runningSummaryBytes || l.indexIsCostly() {
		l.manager.scheduler.syncAfter(l, 0)
	}
}
