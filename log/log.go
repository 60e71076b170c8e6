package log

import (
	"errors"
	"fmt"
	"path/filepath"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Log is the local replica of one partition. It is safe for concurrent use, but the caller must run only one of
// AppendAsLeader, AppendAsFollower, Truncate and Reset at a time.
type Log struct {
	manager *Manager
	id      ID

	// cleanMu is held throughout a compaction, and by every other operation that removes bytes or closes the log. Those
	// operations take it through pauseCleaning, which counts them in pauseRequests while they wait.
	cleanMu       sync.Mutex
	pauseRequests atomic.Int32
	// syncMu is held while syncing or writing summaries, which do not block appends, and by every operation that
	// removes bytes or files.
	syncMu sync.Mutex
	// unsavedOrigin is the encoded origin while it could not be written, as on a full disk. Changing it takes syncMu
	// and mu.
	unsavedOrigin []byte
	// setAsideErr is why records could not be set aside. No new attempt is made before setAsideRetry. syncMu guards
	// both.
	setAsideErr   error
	setAsideRetry time.Time
	// filesMu is held for reading by searches that read files without mu, and for writing while bytes or files are
	// removed or replaced.
	filesMu sync.RWMutex

	mu        sync.Mutex
	cfg       *config.Topic
	err       error      // ErrClosed or an ErrOffline, once the log is unusable
	segments  []*segment // empty until the log has a directory; appends go to the last
	recent    []boundary // the last few boundaries of the active segment, without gaps
	epochs    epochCache
	producers producerState
	purge     purgeFile

	startOffset   record.Offset // the log start offset, which may lie inside a segment or a batch
	firstDirty    record.Offset // compaction has left each key at most one record below this offset
	highWatermark record.Offset
	flushed       record.Offset
	recoveryPoint recoveryPoint
	recoveredEnd  recoveryPoint // the log's end as recovery found it; zero after the first sync
	newSegment    bool          // a segment's name may not be durable
	newDirectory  bool          // the directory's own name may not be durable
	changed       bool          // queued for the next checkpoint
	flushTimed    bool          // a sync for flush.ms is scheduled
	unsynced      int64         // bytes appended since the last sync
	overBudget    bool          // a sync is scheduled because the manager has too many unsynced bytes
	scheduled     [taskKinds]bool
}

// Bounds are a log's offsets at one moment. Start <= Stable <= HighWatermark <= End.
type Bounds struct {
	Start, HighWatermark, End record.Offset
	// Stable is the last stable offset: the high watermark, or if lower the start of the first
	// transaction whose marker does not lie below the high watermark.
	Stable record.Offset
	// Flushed equals End unless flush.messages demands a [Log.Flush]. In that case it is the offset up to which no
	// flush is needed.
	Flushed record.Offset
}

// Bounds returns the log's current offsets. It makes no system call.
func (l *Log) Bounds() Bounds {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Bounds{Start: l.startOffset, HighWatermark: l.highWatermark, Stable: l.lastStable(), End: l.end(), Flushed: l.flushed}
}

// Configure applies changed topic settings from the next append on.
func (l *Log) Configure(cfg *config.Topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cfg, l.flushTimed = cfg, false
	if l.err == nil {
		l.applyFlushPolicy()
	}
	l.scheduleTasks(false)
}

// SetHighWatermark raises the high watermark, at most to the log's end. It reaches the disk with
// the next checkpoint.
func (l *Log) SetHighWatermark(o record.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o = min(o, l.end())
	if o > l.highWatermark && l.err == nil {
		l.highWatermark = o
		l.producers.transactions.onHighWatermark(o)
		l.markChanged()
	}
}

// Close syncs the log and closes its files. Its ranges stay readable until they are released. If the log is offline,
// Close returns an error but still closes it. Closing twice does nothing.
func (l *Log) Close() error {
	defer l.pauseCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	err := l.syncAndSummarize(closingSummaryBytes)
	if errors.Is(err, ErrClosed) {
		return nil
	}
	l.closeWithoutSync()
	return err
}

// closeWithoutSync marks the log closed and gives up its files. The caller holds cleanMu and syncMu.
func (l *Log) closeWithoutSync() {
	l.filesMu.Lock()
	defer l.filesMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(l.err, ErrClosed) {
		return
	}
	l.updateCheckpoint()
	l.err = ErrClosed
	l.countUnsynced(-l.unsynced)
	l.retireSegments()
	l.manager.forget(l.id, l.truncationChains())
}

func (l *Log) retireSegments() {
	for _, seg := range l.segments {
		seg.retire(l.manager.files)
	}
}

// takeOffline takes the log offline and returns the error to report. The caller holds mu.
func (l *Log) takeOffline(doing string, cause error) error {
	if l.err != nil {
		return l.err
	}
	l.err = fmt.Errorf("%w: %w", ErrOffline, &diskError{l.id, doing, cause})
	l.manager.logger.Error("log is offline", "partition", l.id, "error", l.err)
	// The page cache outlives the process, so the checkpoint must tell the next process not to trust unsynced bytes
	// either.
	p := l.checkpointEntry()
	p.wentOffline = true
	p.epochLimit = 0 // after a failed truncation, the files may have epochs that the epoch cache has dropped
	l.manager.checkpoint.put(p)
	l.manager.saveOrRetry()
	return l.err
}

// takeOfflineAndReport is takeOffline for a caller that does not hold mu. That caller may not be the log's owner, so
// the scheduler reports the failure through ManagerOptions.Failed.
func (l *Log) takeOfflineAndReport(doing string, cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.manager.scheduler.syncAfter(l, 0)
	return l.takeOffline(doing, cause)
}

// end returns the log end offset. It is never below the start offset, even while the only segment is empty and has a
// lower base because it is about to receive a batch that straddles the start offset.
func (l *Log) end() record.Offset {
	if len(l.segments) == 0 {
		return 0
	}
	return max(l.active().end.offset, l.startOffset)
}

// path returns the path of a file of the log that is named after an offset.
func (l *Log) path(o record.Offset, suffix string) string {
	return filepath.Join(l.manager.path(l.id), offsetName(o, suffix))
}

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }

// segmentAt returns the index of the last segment that starts at or below an offset in the log.
func (l *Log) segmentAt(o record.Offset) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].base > o }) - 1
}

func (l *Log) checkpointEntry() checkpointEntry {
	return checkpointEntry{
		id: l.id, start: l.startOffset, highWatermark: l.highWatermark,
		recoveryPoint: l.recoveryPoint, firstDirty: l.firstDirty, epochLimit: l.epochs.last() + 1,
	}
}

func (l *Log) markChanged() {
	if !l.changed {
		l.changed = true
		l.manager.scheduler.checkpointLater(l)
	}
}

// updateCheckpoint puts the log's current entry into the checkpoint, and schedules a save if the entry has changed.
func (l *Log) updateCheckpoint() {
	l.changed = false
	if l.err == nil && len(l.segments) > 0 && l.manager.checkpoint.put(l.checkpointEntry()) {
		l.manager.scheduler.checkpointLater(nil)
	}
}

// Size returns the bytes in the log's segments.
func (l *Log) Size() (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		bytes += seg.end.pos
	}
	return bytes
}
