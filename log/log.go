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

// Log is one partition. It is safe for concurrent use, but the caller runs only one of Append,
// AppendCopied, Truncate and Reset at a time.
type Log struct {
	store *Store
	id    ID

	// cleanMu is held throughout a compaction, and by whatever else removes bytes or closes the log.
	// Those take it through excludeCleaning, which counts them in interrupters while they wait.
	cleanMu      sync.Mutex
	interrupters atomic.Int32
	// syncMu is held while syncing or summarizing, which go on beside appends, and by whatever
	// removes bytes or files.
	syncMu        sync.Mutex
	unsavedOrigin []byte // changed under both syncMu and mu; nil unless the disk was too full for it
	// keepFailure is why records could not be copied aside, which is not tried again before keepRetry. Both need syncMu.
	keepFailure error
	keepRetry   time.Time
	// cutMu is shared by searches that read files without mu, and excludes them while bytes or
	// files are removed or replaced.
	cutMu sync.RWMutex

	mu        sync.Mutex
	cfg       *config.Topic
	err       error      // ErrClosed or an ErrOffline, once the log is unusable
	segments  []*segment // empty until the log has a directory; appends go to the last
	recent    []boundary // the last few of the last segment, with none left out
	epochs    epochs
	producers producers
	purge     purgeFile

	floor         record.Offset // the start, which may lie inside a segment or a batch
	cleaned       record.Offset // no key has two records below it, as far as compaction knows
	highWatermark record.Offset
	flushed       record.Offset
	synced        syncedPoint
	inherited     syncedPoint // the end that recovery found, until the first sync
	newSegment    bool        // a segment's name may not be durable
	newDirectory  bool        // the directory's own name may not be durable
	changed       bool        // queued for the next checkpoint
	flushTimed    bool        // queued for flush.ms
	unsynced      int64       // bytes appended since the last sync
	overBudget    bool        // queued for the store's budget of those
	enlisted      [roundKinds]bool
}

// Bounds are a log's offsets at one moment. Start <= Stable <= HighWatermark <= End.
type Bounds struct {
	Start, HighWatermark, End record.Offset
	// Stable is the last stable offset: the high watermark, or if lower the start of the first
	// transaction whose marker does not lie below the high watermark.
	Stable record.Offset
	// Flushed is End, unless flush.messages demands a [Log.Flush]: then it is the end of what
	// needs none.
	Flushed record.Offset
}

// Bounds makes no system call.
func (l *Log) Bounds() Bounds {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Bounds{Start: l.start(), HighWatermark: l.highWatermark, Stable: l.stable(), End: l.end(), Flushed: l.flushed}
}

// Configure applies changed topic settings from the next append on.
func (l *Log) Configure(cfg *config.Topic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cfg, l.flushTimed = cfg, false
	if l.err == nil {
		l.applyFlushPolicy()
	}
	l.enlist(false)
}

// SetHighWatermark raises the high watermark, at most to the log's end. It reaches the disk with
// the next checkpoint.
func (l *Log) SetHighWatermark(o record.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o = min(o, l.end())
	if o > l.highWatermark && l.err == nil {
		l.highWatermark = o
		l.producers.transactions.settle(o)
		l.markChanged()
	}
}

// Close syncs the log and frees its descriptors; ranges stay readable until released. It returns an
// error if the log is offline, and is closed all the same. Closing twice does nothing.
func (l *Log) Close() error {
	defer l.excludeCleaning()()
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	err := l.syncAndSummarize(closingSummaryBytes)
	if errors.Is(err, ErrClosed) {
		return nil
	}
	l.shut()
	return err
}

// shut ends the log's use without syncing. The caller holds cleanMu and syncMu.
func (l *Log) shut() {
	l.cutMu.Lock()
	defer l.cutMu.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if errors.Is(l.err, ErrClosed) {
		return
	}
	l.publish()
	l.err = ErrClosed
	l.countUnsynced(-l.unsynced)
	l.retireSegments()
	l.store.forget(l.id, l.cutChains())
}

func (l *Log) retireSegments() {
	for _, seg := range l.segments {
		seg.retire(l.store.files)
	}
}

// fail takes the log offline and returns the error to report. The caller holds mu.
func (l *Log) fail(doing string, cause error) error {
	if l.err != nil {
		return l.err
	}
	l.err = fmt.Errorf("%w: %w", ErrOffline, &diskError{l.id, doing, cause})
	l.store.logger.Error("log is offline", "partition", l.id, "error", l.err)
	// The page cache outlives the process, so the next process must learn to distrust it too.
	p := l.progress()
	p.suspect = true
	p.epochLimit = 0 // a failed truncation leaves the epoch history shorter than the files
	l.store.checkpoint.put(p)
	l.store.saveOrRetry()
	return l.err
}

// failAndReport is fail for a caller that does not hold mu, and may not be the log's owner: the
// background tells the owner.
func (l *Log) failAndReport(doing string, cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.store.chores.syncAfter(l, 0)
	return l.fail(doing, cause)
}

func (l *Log) start() record.Offset { return l.floor }

// end is the start while the only segment is empty and waits for a batch that straddles the start.
func (l *Log) end() record.Offset {
	if len(l.segments) == 0 {
		return 0
	}
	return max(l.active().end.offset, l.floor)
}

// path returns that of the log's file which is named after an offset.
func (l *Log) path(o record.Offset, suffix string) string {
	return filepath.Join(l.store.path(l.id), offsetName(o, suffix))
}

func (l *Log) active() *segment { return l.segments[len(l.segments)-1] }

// segmentAt returns the index of the last segment that starts at or below an offset in the log.
func (l *Log) segmentAt(o record.Offset) int {
	return sort.Search(len(l.segments), func(i int) bool { return l.segments[i].base > o }) - 1
}

func (l *Log) progress() progress {
	return progress{
		id: l.id, start: l.start(), highWatermark: l.highWatermark, synced: l.synced, cleaned: l.cleaned, epochLimit: l.epochs.last() + 1,
	}
}

func (l *Log) markChanged() {
	if !l.changed {
		l.changed = true
		l.store.chores.checkpointLater(l)
	}
}

// publish hands the log's progress to the checkpoint, to be saved with the next one.
func (l *Log) publish() {
	l.changed = false
	if l.err == nil && len(l.segments) > 0 && l.store.checkpoint.put(l.progress()) {
		l.store.chores.checkpointLater(nil)
	}
}
