package log

import (
	"slices"
	"sort"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/record"
)

// EpochEntry is the offset of the first batch of a leader epoch.
type EpochEntry struct {
	Epoch  record.Epoch
	Offset record.Offset
}

// Fields implements [wire.Struct].
func (e *EpochEntry) Fields(c *wire.Codec) {
	wire.Int(c, &e.Epoch)
	wire.Int(c, &e.Offset)
}

// epochCache lists the leader epochs that have a batch in the segments, preceded by the last epoch of the deleted
// segments. Both the epochs and the offsets increase.
type epochCache []EpochEntry

func (h epochCache) last() record.Epoch {
	if len(h) == 0 {
		return record.NoEpoch
	}
	return h[len(h)-1].Epoch
}

func (h *epochCache) assign(e EpochEntry) {
	if e.Epoch > h.last() {
		*h = append(*h, e)
	}
}

// below returns the epochs that start below an offset.
func (h epochCache) below(o record.Offset) epochCache {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].Offset >= o })]
}

// between copies the epochs in force from one offset up to another, so that a segment's summary
// does not depend on those of the segments before it.
func (h epochCache) between(from, to record.Offset) epochCache {
	return slices.Clone(h.below(to)[max(len(h.below(from))-1, 0):])
}

// LastEpoch returns the leader epoch of the last batch, even if retention has deleted that batch, or [record.NoEpoch].
func (l *Log) LastEpoch() record.Epoch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.epochs.last()
}

// EndOffsetForEpoch returns the largest epoch in the log that is at most e, or e itself if there is none. It also
// returns the offset at which the next epoch starts, or the log end offset if there is no later epoch. That offset may
// lie below the log start offset: a follower that diverged there must not keep its records up to the start offset.
func (l *Log) EndOffsetForEpoch(e record.Epoch) (record.Epoch, record.Offset) {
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
		// A replica that began to copy inside a gap left by compaction does not know which epoch the offsets in that
		// gap had.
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
	if o < l.startOffset || o > l.end() {
		return record.NoEpoch
	}
	return l.epochs.below(o + 1).last()
}
