package log

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

const (
	// maxRecent bounds the batch boundaries that a log remembers for readers near its end, which costs 1.5 KiB per log.
	// A busy log remembers at least half as many. A reader that is further behind needs a small read from disk.
	maxRecent = 64
	// maxUnsyncedGap is the largest gap in offsets that recovery accepts past the recovery point. A batch's CRC does
	// not cover its base offset, and garbage in that field nearly always makes a larger gap.
	maxUnsyncedGap = math.MaxInt32
)

// AppendInfo says where a batch lies in the log.
type AppendInfo struct {
	First, Next record.Offset
	Timestamp   int64 // the batch's maximum timestamp
	Duplicate   bool  // the batch was a retry: nothing was written, and the other fields describe the original
}

// AppendAsLeader appends a batch, and writes its base offset and leader epoch into it. The batch must have passed
// [record.Codecs.Check], or have been built by this broker. To honour flush.messages, the caller calls [Log.Flush]
// afterwards.
func (l *Log) AppendAsLeader(b record.Batch, epoch record.Epoch) (AppendInfo, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.err != nil:
		return AppendInfo{}, l.err
	case int64(len(b)) > l.cfg.SegmentBytes:
		return AppendInfo{}, errcode.New(kerr.RecordListTooLarge,
			"a batch of %d bytes exceeds the segment.bytes of %s, %d: send smaller batches", len(b), l.id, l.cfg.SegmentBytes)
	case epoch < l.epochs.last():
		return AppendInfo{}, errcode.New(kerr.NotLeaderForPartition,
			"%s cannot take a batch of leader epoch %d after one of epoch %d", l.id, epoch, l.epochs.last())
	}
	now := time.Now().UnixMilli()
	original, err := l.producers.check(b, l.manager.producerCutoff(now))
	if err != nil {
		return AppendInfo{}, err
	}
	if original != nil {
		return AppendInfo{original.first, original.next, original.timestamp, true}, nil
	}
	err = l.admitProducer(b, now)
	if err != nil {
		return AppendInfo{}, err
	}
	b.SetBaseOffset(l.end())
	b.SetLeaderEpoch(epoch)
	if err := l.write(b, now); err != nil {
		return AppendInfo{}, err
	}
	return AppendInfo{First: b.BaseOffset(), Next: b.NextOffset(), Timestamp: b.MaxTimestamp()}, nil
}

// AppendAsFollower appends a leader's batches unchanged, and ignores a partial batch at the end. If a checksum is
// wrong, or an offset or an epoch decreases, it stores nothing. It stops before the first batch whose leader epoch is
// later than epoch, and returns [ErrNewerEpoch]. After a disk error, the batches already written to earlier segments
// stay.
//
// An empty log also accepts a first batch that begins below its start offset, because the leader's log start offset may
// lie inside a batch.
func (l *Log) AppendAsFollower(batches []byte, epoch record.Epoch) error {
	bounds := l.Bounds()
	end, last := bounds.End, l.LastEpoch()
	b, _, err := record.Split(batches)
	if err == nil && bounds.Start == end && 0 <= b.BaseOffset() && b.BaseOffset() < end && end < b.NextOffset() {
		end, last = b.BaseOffset(), record.NoEpoch
	}
	size, hasLargeGap, checkErr := checkFetched(batches, end, last, epoch)
	if size > 0 && end < bounds.End {
		if err := l.reset(bounds.Start, end); err != nil {
			return err
		}
	}
	l.mu.Lock()
	err = l.err
	if err == nil && size > 0 {
		err = l.write(batches[:size], time.Now().UnixMilli())
	}
	l.mu.Unlock()
	if err == nil && hasLargeGap {
		err = l.checkpointNow()
	}
	if err == nil && checkErr != nil {
		err = fmt.Errorf("copying to %s: %w", l.id, checkErr)
	}
	return err
}

// checkFetched validates a leader's batches. It returns how many bytes to store, and whether their offsets have a gap
// larger than maxUnsyncedGap.
func checkFetched(batches []byte, end record.Offset, last, newest record.Epoch) (size int, hasLargeGap bool, err error) {
	for size < len(batches) {
		b, _, err := record.Split(batches[size:])
		if errors.Is(err, record.ErrIncomplete) {
			break
		}
		if err == nil {
			err = checkStored(b, end, last)
		}
		if err != nil {
			return 0, false, err
		}
		if b.LeaderEpoch() > newest {
			return size, hasLargeGap, ErrNewerEpoch
		}
		hasLargeGap = hasLargeGap || b.BaseOffset()-end > maxUnsyncedGap
		size, end, last = size+len(b), b.NextOffset(), b.LeaderEpoch()
	}
	return size, hasLargeGap, nil
}

// checkStored checks that a batch is intact and may follow a log with the given end and last epoch.
func checkStored(b record.Batch, end record.Offset, last record.Epoch) error {
	if err := b.Verify(); err != nil {
		return err
	}
	if b.LeaderEpoch() < last {
		return errcode.New(kerr.CorruptMessage, "a batch of leader epoch %d follows one of epoch %d", b.LeaderEpoch(), last)
	}
	return checkOffsets(b, end)
}

func checkOffsets(b record.Batch, end record.Offset) error {
	if b.BaseOffset() < end || b.NextOffset() <= b.BaseOffset() {
		return errcode.New(kerr.CorruptMessage, "a batch of offsets %d to %d follows the end offset %d",
			b.BaseOffset(), b.LastOffset(), end)
	}
	return nil
}

// write stores whole, checked batches with one system call for each segment that they reach.
func (l *Log) write(batches []byte, now int64) error {
	for len(batches) > 0 {
		b := record.Batch(batches)
		if err := l.maybeRoll(b, now); err != nil {
			return &diskError{l.id, "starting a segment", err}
		}
		used, first, size := l.active().end.pos, l.active().times.first, b.Size()
		if used == 0 {
			first = timeOf(b, now)
		}
		for size < len(b) && l.fitsInActive(used+int64(size), first, b[size:], now) {
			size += b[size:].Size()
		}
		if err := l.writeToActive(batches[:size], now); err != nil {
			return err
		}
		batches = batches[size:]
	}
	return nil
}

// fitsInActive reports whether a batch may be appended to the active segment, which has used bytes and whose first
// batch has the timestamp first.
func (l *Log) fitsInActive(used, first int64, b record.Batch, now int64) bool {
	return used == 0 || used+int64(b.Size()) <= l.cfg.SegmentBytes && !l.exceedsSegmentMs(first, b, now)
}

func (l *Log) writeToActive(batches []byte, now int64) error {
	seg := l.active()
	if err := l.manager.files.acquire(seg.file); err != nil {
		return &diskError{l.id, "appending", err}
	}
	defer l.manager.files.release(seg.file)
	if _, err := seg.file.handle.WriteAt(batches, seg.end.pos); err != nil {
		if undoErr := l.truncateSegment(seg, seg.end.pos); undoErr != nil {
			return l.takeOffline("undoing a failed append", errors.Join(err, undoErr))
		}
		return &diskError{l.id, "appending", err}
	}
	if len(l.recent) == 0 {
		l.recent = append(l.recent, seg.end)
	}
	for b := record.Batch(batches); len(b) > 0; b = b[b.Size():] {
		l.applyBatch(seg, b, now)
		if len(l.recent) == maxRecent {
			l.recent = slices.Delete(l.recent, 0, maxRecent/2)
		}
		l.recent = append(l.recent, seg.end)
	}
	l.countUnsynced(int64(len(batches)))
	l.applyFlushPolicy()
	l.scheduleTasks(false)
	return nil
}

// applyBatch updates the producer state, the epoch cache and the indexes for one more batch. The leader's appends, the
// follower's appends and recovery all use it, so they derive the same state.
func (l *Log) applyBatch(seg *segment, b record.Batch, now int64) {
	l.producers.update(b, seg.end.offset, now, &seg.index)
	l.epochs.assign(EpochEntry{b.LeaderEpoch(), b.BaseOffset()})
	seg.extend(b, l.cfg.IndexIntervalBytes, now)
}

// maybeRoll creates the first segment, or rolls a new one if the batch does not fit in the active segment.
func (l *Log) maybeRoll(b record.Batch, now int64) error {
	if len(l.segments) == 0 {
		return l.create(0)
	}
	if seg := l.active(); !l.fitsInActive(seg.end.pos, seg.times.first, b, now) {
		return l.roll()
	}
	return nil
}

// create gives the log its directory and first segment.
func (l *Log) create(start record.Offset) error {
	if err := l.manager.makeDirectory(l.id, start); err != nil {
		return err
	}
	l.segments = []*segment{newSegment(l.manager.path(l.id), start)}
	l.newDirectory = true
	l.startEmptyAt(start)
	return nil
}

func (l *Log) startEmptyAt(start record.Offset) {
	base := l.active().base
	l.startOffset, l.highWatermark, l.flushed, l.recoveryPoint = start, start, start, recoveryPoint{base: base, offset: base}
}

// roll starts a new segment. The scheduler syncs the old segment and writes its summary later.
func (l *Log) roll() error {
	next := newSegment(l.manager.path(l.id), l.end())
	handle, err := l.manager.fs.Create(next.file.path)
	if err != nil {
		return err
	}
	l.manager.files.adopt(next.file, handle)
	l.manager.files.release(next.file)
	l.snapshotProducers(l.active())
	l.segments, l.recent, l.newSegment = append(l.segments, next), l.recent[:0], true
	l.manager.scheduler.syncAfter(l, 0)
	l.scheduleTasks(false)
	return nil
}
