package log

import (
	"errors"
	"math"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// closingSummaryBytes is how much of the active segment a closing log leaves for the next start
	// to read: below it, that costs less than writing a summary and syncing it.
	closingSummaryBytes = 16 << 10
	// runningSummaryBytes is the same for a log that flushes as it runs. It bounds the synced bytes
	// that recovery reads again; each summary rewrites the segment's index, so it is not small.
	runningSummaryBytes = 64 << 20

	// unsyncedBudget is about what a disk reads in a second. A start after a crash reads all that was not
	// synced, so past this a store syncs each log that grows and has worthSyncing of it.
	unsyncedBudget = 512 << 20
	worthSyncing   = 4 << 20

	// neverMs is the flush.ms from which a time.Duration would overflow.
	neverMs = math.MaxInt64 / int64(time.Millisecond)
)

// syncedPoint is a boundary up to which the log's bytes and names are all durable.
type syncedPoint struct {
	base   record.Offset // of its segment
	pos    int64
	offset record.Offset
}

// applyFlushPolicy follows any change to the end, the synced point or the settings.
func (l *Log) applyFlushPolicy() {
	var unsynced int64
	if len(l.segments) > 0 {
		unsynced = int64(l.active().end.offset - l.synced.offset)
	}
	if unsynced < l.cfg.FlushMessages {
		l.flushed = l.end()
	} else {
		l.flushed = max(l.flushed, l.synced.offset)
	}
	if unsynced > 0 && !l.flushTimed && l.cfg.FlushMs < neverMs {
		l.flushTimed = true
		l.store.chores.syncAfter(l, time.Duration(l.cfg.FlushMs)*time.Millisecond)
	}
}

// countUnsynced notes bytes that were appended or, if negative, no longer wait for a sync.
func (l *Log) countUnsynced(bytes int64) {
	l.unsynced += bytes
	if l.store.unsynced.Add(bytes) > l.store.budget && l.unsynced >= min(worthSyncing, l.store.budget) && !l.overBudget {
		l.overBudget = true
		l.store.chores.syncAfter(l, 0)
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

// sync moves the synced point to the present end. The caller holds syncMu.
func (l *Log) sync() error { return l.syncOrPostpone(false) }

// errPostponed reports a sync that could not open a file for want of descriptors, and will be tried again.
var errPostponed = errors.New("the sync is postponed")

// syncOrPostpone is sync. A file that could not be opened has lost no write, so if nobody waits for the sync,
// a shortage of descriptors need not take the log offline.
func (l *Log) syncOrPostpone(mayPostpone bool) error {
	l.mu.Lock()
	if l.err != nil || len(l.segments) == 0 {
		defer l.mu.Unlock()
		return l.err
	}
	active := l.active()
	target := syncedPoint{active.base, active.end.pos, active.end.offset}
	var unsynced []*segment
	if target != l.synced || l.newDirectory {
		unsynced = l.segments[l.segmentAt(l.synced.base):]
	}
	newSegment, newDirectory, bytes := l.newSegment, l.newDirectory, l.unsynced
	l.newSegment, l.newDirectory, l.flushTimed = false, false, false
	inherited := l.inherited
	doubtful := l.takeInherited(unsynced)
	l.mu.Unlock()

	var err error
	for i := 0; i < len(doubtful) && err == nil; i++ {
		err = l.rewrite(doubtful[i].seg, doubtful[i].from, doubtful[i].to)
	}
	if err == nil {
		err = l.syncFiles(unsynced, newSegment, newDirectory)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if mayPostpone && l.err == nil && vfs.OutOfDescriptors(err) {
		l.newSegment, l.newDirectory, l.inherited = l.newSegment || newSegment, l.newDirectory || newDirectory, inherited
		l.store.chores.syncAfter(l, time.Second)
		return errPostponed
	}
	if err != nil || l.err != nil {
		return l.fail("syncing", err)
	}
	l.overBudget = false
	l.countUnsynced(-bytes)
	if target != l.synced {
		l.synced = target
		l.markChanged()
	}
	l.applyFlushPolicy()
	return nil
}

// span is some of a segment's bytes.
type span struct {
	seg      *segment
	from, to int64
}

// takeInherited returns what an earlier process left unsynced. One of its syncs may have failed on a disk
// that then refused the checkpoint too, so these bytes have to be written again before a sync can vouch for them.
func (l *Log) takeInherited(unsynced []*segment) (spans []span) {
	for _, seg := range unsynced {
		s := span{seg, 0, seg.end.pos}
		if seg.base == l.synced.base {
			s.from = l.synced.pos
		}
		if seg.base == l.inherited.base {
			s.to = min(s.to, l.inherited.pos)
		}
		if seg.base <= l.inherited.base && s.from < s.to {
			spans = append(spans, s)
		}
	}
	l.inherited = syncedPoint{}
	return spans
}

func (l *Log) syncFiles(segments []*segment, newSegment, newDirectory bool) error {
	for _, seg := range segments {
		if err := l.store.files.with(seg.file, func(vfs.File) error { return seg.file.sync() }); err != nil {
			return err
		}
	}
	if newSegment {
		if err := l.store.fs.SyncDir(l.store.path(l.id)); err != nil {
			return err
		}
	}
	if newDirectory {
		return l.store.fs.SyncDir(l.store.dir)
	}
	return nil
}

// checkpointNow makes the log and its synced point durable.
func (l *Log) checkpointNow() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if err := l.sync(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.publish()
	if err := l.store.checkpoint.save(); err != nil {
		return l.fail("saving the synced point", err)
	}
	return nil
}

// draft is what a segment's next summary will hold.
type draft struct {
	view
	epochs    epochs
	times     times
	producers []byte
}

// syncAndSummarize syncs the log, then summarizes the rolled segments that need it, and the active
// one if its summary lags by activeLag bytes. The caller holds syncMu.
func (l *Log) syncAndSummarize(activeLag int64) error {
	drafts := l.drafts(activeLag) // before the sync, so that they describe only synced bytes
	closing := activeLag == closingSummaryBytes
	if err := l.syncOrPostpone(!closing); err != nil {
		return err
	}
	l.saveOrigin()
	l.saveAssignment()
	for _, d := range drafts {
		if err := l.summarize(d); err != nil {
			// A summary only saves time, and the next sync in the background tries again.
			l.store.logger.Warn("cannot write a segment's summary", "partition", l.id, "error", err)
			break
		}
	}
	return nil
}

func (l *Log) drafts(activeLag int64) (drafts []draft) {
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
		drafts = append(drafts, draft{l.view(seg), l.epochs.between(seg.base, seg.end.offset), seg.times, producers})
	}
	return drafts
}

func (l *Log) summarize(d draft) error {
	whole, err := d.wholeIndex()
	if err != nil {
		return err
	}
	head := summaryHead{base: d.seg.base, end: d.end, epochs: d.epochs, times: d.times}
	if d.summary != nil {
		// Searches open the old summary by its name, which is about to mean the new one.
		l.cutMu.Lock()
		defer l.cutMu.Unlock()
	}
	sum, err := writeSummary(l.store.fs, d.seg.summaryPath(), head, d.producers, whole)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		d.seg.indexInMemory(l.store.files, whole, d.end) // the file may be either of the two
		return err
	}
	d.seg.indexInMemory(l.store.files, index{}, d.end)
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

// maintain does a log's background work, and returns the error that keeps it offline, if any.
func (l *Log) maintain() error {
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	err := l.syncAndSummarize(l.summaryLag())
	if errors.Is(err, ErrClosed) || errors.Is(err, errPostponed) {
		return nil
	}
	return err
}

// prepareCheckpoint publishes the log's progress, and asks for a summary if flushes have left it
// far behind.
func (l *Log) prepareCheckpoint() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.publish()
	if l.err != nil {
		return
	}
	if l.synced.base == l.active().base && l.synced.pos-l.active().summarized() >= runningSummaryBytes || l.indexIsCostly() {
		l.store.chores.syncAfter(l, 0)
	}
}
