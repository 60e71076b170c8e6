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
	// maxRecent bounds the boundaries kept for readers near the end, at 1.5 KiB a log. At least half
	// as many are kept; a reader further behind pays a small read for that many batches.
	maxRecent = 64
	// maxUnsyncedGap is the widest jump in offsets that recovery believes past the synced point. A
	// batch's checksum leaves out its base offset, and garbage there nearly always jumps further.
	maxUnsyncedGap = math.MaxInt32
)

// Appended says where a batch lies in the log.
type Appended struct {
	First, Next record.Offset
	Timestamp   int64 // the batch's greatest
	Duplicate   bool  // the batch was a retry: nothing was written, and the rest describes the original
}

// Append adds a batch as the leader, stamping its offset and epoch in place. The batch must have
// passed [record.Codecs.Check], or be one that this broker built. Append leaves what flush.messages demands to [Log.Flush].
func (l *Log) Append(b record.Batch, epoch record.Epoch) (Appended, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.err != nil:
		return Appended{}, l.err
	case int64(len(b)) > l.cfg.SegmentBytes:
		return Appended{}, errcode.New(kerr.RecordListTooLarge,
			"a batch of %d bytes exceeds the segment.bytes of %s, %d: send smaller batches", len(b), l.id, l.cfg.SegmentBytes)
	case epoch < l.epochs.last():
		return Appended{}, errcode.New(kerr.NotLeaderForPartition,
			"%s cannot take a batch of leader epoch %d after one of epoch %d", l.id, epoch, l.epochs.last())
	}
	now := time.Now().UnixMilli()
	original, err := l.producers.check(b, l.store.producerCutoff(now))
	if err != nil {
		return Appended{}, err
	}
	if original != nil {
		return Appended{original.first, original.next, original.timestamp, true}, nil
	}
	err = l.admitProducer(b, now)
	if err != nil {
		return Appended{}, err
	}
	b.SetBaseOffset(l.end())
	b.SetLeaderEpoch(epoch)
	if err := l.write(b, now); err != nil {
		return Appended{}, err
	}
	return Appended{First: b.BaseOffset(), Next: b.NextOffset(), Timestamp: b.MaxTimestamp()}, nil
}

// AppendCopied adds a leader's batches as they are, ignoring a cut-off last one. If a checksum is
// wrong, or offsets or epochs go back, it stores nothing. It stops before the first batch newer than
// epoch and returns [ErrNewerEpoch]. After a disk error, those that went into an earlier segment stay.
//
// An empty log also takes a first batch that straddles its start, as a leader's start may lie inside one.
func (l *Log) AppendCopied(batches []byte, epoch record.Epoch) error {
	bounds := l.Bounds()
	end, last := bounds.End, l.LastEpoch()
	if b, _, err := record.Split(batches); err == nil && bounds.Start == end && 0 <= b.BaseOffset() && b.BaseOffset() < end && end < b.NextOffset() {
		end, last = b.BaseOffset(), record.NoEpoch
	}
	size, leaps, verdict := checkCopied(batches, end, last, epoch)
	if size > 0 && end < bounds.End {
		if err := l.reset(bounds.Start, end); err != nil {
			return err
		}
	}
	l.mu.Lock()
	err := l.err
	if err == nil && size > 0 {
		err = l.write(batches[:size], time.Now().UnixMilli())
	}
	l.mu.Unlock()
	if err == nil && leaps {
		err = l.checkpointNow()
	}
	if err == nil && verdict != nil {
		err = fmt.Errorf("copying to %s: %w", l.id, verdict)
	}
	return err
}

// checkCopied returns how many bytes to store, and whether they have a gap above maxUnsyncedGap.
func checkCopied(batches []byte, end record.Offset, last, newest record.Epoch) (size int, leaps bool, err error) {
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
			return size, leaps, ErrNewerEpoch
		}
		leaps = leaps || b.BaseOffset()-end > maxUnsyncedGap
		size, end, last = size+len(b), b.NextOffset(), b.LeaderEpoch()
	}
	return size, leaps, nil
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
		if err := l.makeRoom(b, now); err != nil {
			return &diskError{l.id, "starting a segment", err}
		}
		used, first, size := l.active().end.pos, l.active().times.first, b.Size()
		if used == 0 {
			first = timeOf(b, now)
		}
		for size < len(b) && l.joins(used+int64(size), first, b[size:], now) {
			size += b[size:].Size()
		}
		if err := l.writeToActive(batches[:size], now); err != nil {
			return err
		}
		batches = batches[size:]
	}
	return nil
}

// joins reports whether a batch belongs in the active segment, given its size and its first time.
func (l *Log) joins(used, first int64, b record.Batch, now int64) bool {
	return used == 0 || used+int64(b.Size()) <= l.cfg.SegmentBytes && !l.outlives(first, b, now)
}

func (l *Log) writeToActive(batches []byte, now int64) error {
	seg := l.active()
	if err := l.store.files.acquire(seg.file); err != nil {
		return &diskError{l.id, "appending", err}
	}
	defer l.store.files.release(seg.file)
	if _, err := seg.file.handle.WriteAt(batches, seg.end.pos); err != nil {
		if undoErr := l.shorten(seg, seg.end.pos); undoErr != nil {
			return l.fail("undoing a failed append", errors.Join(err, undoErr))
		}
		return &diskError{l.id, "appending", err}
	}
	if len(l.recent) == 0 {
		l.recent = append(l.recent, seg.end)
	}
	for b := record.Batch(batches); len(b) > 0; b = b[b.Size():] {
		l.note(seg, b, now)
		if len(l.recent) == maxRecent {
			l.recent = slices.Delete(l.recent, 0, maxRecent/2)
		}
		l.recent = append(l.recent, seg.end)
	}
	l.countUnsynced(int64(len(batches)))
	l.applyFlushPolicy()
	l.enlist(false)
	return nil
}

// note derives all state from one more batch. Appending, copying and recovering all come here.
func (l *Log) note(seg *segment, b record.Batch, now int64) {
	l.producers.note(b, seg.end.offset, now, &seg.index)
	l.epochs.note(EpochStart{b.LeaderEpoch(), b.BaseOffset()})
	seg.extend(b, l.cfg.IndexIntervalBytes, now)
}

// makeRoom makes sure of an active segment that the batch may join.
func (l *Log) makeRoom(b record.Batch, now int64) error {
	if len(l.segments) == 0 {
		return l.create(0)
	}
	if seg := l.active(); !l.joins(seg.end.pos, seg.times.first, b, now) {
		return l.roll()
	}
	return nil
}

// create gives the log its directory and first segment.
func (l *Log) create(start record.Offset) error {
	if err := l.store.makeDirectory(l.id, start); err != nil {
		return err
	}
	l.segments = []*segment{newSegment(l.store.path(l.id), start)}
	l.newDirectory = true
	l.startEmptyAt(start)
	return nil
}

func (l *Log) startEmptyAt(start record.Offset) {
	base := l.active().base
	l.floor, l.highWatermark, l.flushed, l.synced = start, start, start, syncedPoint{base: base, offset: base}
}

// roll starts a new segment, and leaves syncing and summarizing the old one to the background.
func (l *Log) roll() error {
	next := newSegment(l.store.path(l.id), l.end())
	handle, err := l.store.fs.Create(next.file.path)
	if err != nil {
		return err
	}
	l.store.files.adopt(next.file, handle)
	l.store.files.release(next.file)
	l.keepProducers(l.active())
	l.segments, l.recent, l.newSegment = append(l.segments, next), l.recent[:0], true
	l.store.chores.syncAfter(l, 0)
	l.enlist(false)
	return nil
}
