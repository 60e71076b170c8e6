package log

import (
	"slices"
	"sort"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

// EpochStart is the offset of the first batch of a leader epoch.
type EpochStart struct {
	Epoch  record.Epoch
	Offset record.Offset
}

// Fields implements [wire.Struct].
func (e *EpochStart) Fields(c *wire.Codec) {
	wire.Int(c, &e.Epoch)
	wire.Int(c, &e.Offset)
}

// epochs lists the leader epochs that have a batch in the segments, and the last of those deleted.
// Epochs and offsets both rise.
type epochs []EpochStart

func (h epochs) last() record.Epoch {
	if len(h) == 0 {
		return record.NoEpoch
	}
	return h[len(h)-1].Epoch
}

func (h *epochs) note(e EpochStart) {
	if e.Epoch > h.last() {
		*h = append(*h, e)
	}
}

// below returns the epochs that start below an offset.
func (h epochs) below(o record.Offset) epochs {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].Offset >= o })]
}

// between copies the epochs in force from one offset up to another, so that a segment's summary
// does not depend on those of the segments before it.
func (h epochs) between(from, to record.Offset) epochs {
	return slices.Clone(h.below(to)[max(len(h.below(from))-1, 0):])
}

// LastEpoch returns the leader epoch of the last batch, even if retention took it, or [record.NoEpoch].
func (l *Log) LastEpoch() record.Epoch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.last()
}

// EpochEnd returns the greatest epoch up to e among the batches (e itself if there is none), and
// the offset at which the first later epoch starts (the log's end if there is none). That
// offset may lie below the start: a follower that diverged there must not keep what it has up to it.
func (l *Log) EpochEnd(e record.Epoch) (record.Epoch, record.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	later := sort.Search(len(l.epochs), func(i int) bool { return l.epochs[i].Epoch > e })
	if later > 0 {
		e = l.epochs[later-1].Epoch
	}
	if later == len(l.epochs) {
		return e, l.end()
	}
	if later == 0 {
		// A replica that began to copy in a compacted gap cannot tell whose offsets those were.
		return e, min(l.epochs[0].Offset, l.segments[0].base)
	}
	return e, l.epochs[later].Offset
}

// FirstEpochStart returns where the earliest leader epoch that the log knows of starts, or 0. That lies past the
// log's start if the log was copied from within a gap that compaction had left.
func (l *Log) FirstEpochStart() record.Offset {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.epochs) == 0 {
		return 0
	}
	return l.epochs[0].Offset
}

// EpochAt returns the leader epoch in force at an offset. At the log's end that is the epoch of the
// last batch; outside the log, or before its first batch, it is [record.NoEpoch].
func (l *Log) EpochAt(o record.Offset) record.Epoch {
	l.mu.Lock()
	defer l.mu.Unlock()
	if o < l.start() || o > l.end() {
		return record.NoEpoch
	}
	return l.epochs.below(o + 1).last()
}
