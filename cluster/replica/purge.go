package replica

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// This file carries purges between leaders and followers. isr/stale.go says what a purge is, and has the rules.

// purgeTag is the tagged field that carries a [log.Purge] in a partition of a Fetch response. Kafka numbers its own tags from 0.
const purgeTag = 10_000

// purgeLimits implements [log.Replicas] for the manager's logs.
type purgeLimits struct{ m *Manager }

func (l purgeLimits) RecordPurges() bool { return l.m.recordsPurges() }

func (l purgeLimits) PurgeLimit(id log.ID) record.Offset {
	p := l.m.hosted(metadata.PartitionID{Topic: id.TopicID, Index: id.Partition})
	if p == nil {
		return 0 // The role of the replica is not known yet.
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.scans > 0:
		return 0
	case p.lead != nil:
		return p.lead.PurgeLimit(l.m.image.Load(), time.Now())
	}
	return log.NoPurgeLimit
}

func (m *Manager) recordsPurges() bool { return m.image.Load().Format() >= metadata.Format2 }

// countScan adds to the number of scans under way. While there is one, no tombstone or marker is purged.
func (p *Partition) countScan(delta int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.scans += delta
}

// purgeFor returns what a follower at an offset has to know of this leader's purge, or nil.
func (p *Partition) purgeFor(offset record.Offset) *log.Purge {
	purge := p.lead.PurgeToTell(p.log.Purge())
	if offset >= purge.Below && !p.expectsPurge() {
		return nil
	}
	return new(purge) // Returning a copy keeps the usual call from allocating.
}

// expectsPurge reports whether the topic is compacted in a cluster of format 1. A leader that tells no purge may then
// be of a release that knows none, so newer leaders always tell theirs.
func (p *Partition) expectsPurge() bool { return p.cfg.Load().Compact && !p.m.recordsPurges() }

// refuseStale returns OFFSET_OUT_OF_RANGE if a follower's log may be stale and the follower may be of
// format 1. Such a follower ignores the purge, but on that error it starts again at the leader's start.
func (p *Partition) refuseStale(f *isr.Follower, at position, res *readResult) error {
	if p.m.recordsPurges() {
		return nil
	}
	purge := p.lead.PurgeToTell(p.log.Purge())
	if !f.MustCopyAgain(at.Position, res.logStart, purge, p.state) || p.tier != nil {
		return nil
	}
	res.purge = new(purge)
	return kerr.OffsetOutOfRange
}

// followPurge prepares a follower's log for the records of an answer. If the log is stale, followPurge deals with that,
// and reports that the answer must not be used.
func (p *Partition) followPurge(answer *kmsg.FetchResponseTopicPartition) (usable bool, err error) {
	purge, told, err := purgeOf(answer)
	switch {
	case err != nil:
	case told && answer.ErrorCode == kerr.OffsetOutOfRange.Code:
		err = log.ErrStale // See refuseStale.
	case len(answer.RecordBatches) == 0:
	case !told && p.expectsPurge():
		err = p.log.AcceptPurge(p.guessPurge(answer))
	default:
		err = p.log.AcceptPurge(purge)
	}
	if errors.Is(err, log.ErrStale) {
		return false, p.discardStale(record.Offset(answer.LogStartOffset))
	}
	return err == nil, p.handleLogError(err)
}

// purgeOf returns the purge that an answer tells, or the zero Purge if it tells none.
func purgeOf(answer *kmsg.FetchResponseTopicPartition) (_ log.Purge, told bool, err error) {
	var field []byte
	answer.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == purgeTag {
			field = value
		}
	})
	if field == nil {
		return log.Purge{}, false, nil
	}
	var purge log.Purge
	if err := wire.Decode(field, &purge); err != nil {
		return log.Purge{}, false, fmt.Errorf("reading what the leader's compaction has removed: %w", err)
	}
	return purge, true, nil
}

// guessPurge makes up the purge of a leader of format 1, which tells none. Wherever the leader's batches show that it
// has compacted, it may have removed a tombstone. One copy from the start up to the high watermark counts as made under
// one purge ID.
func (p *Partition) guessPurge(answer *kmsg.FetchResponseTopicPartition) log.Purge {
	const unknownID = -1
	bounds := p.log.Bounds()
	epochID := unknownID - 1 - int64(p.state.LeaderEpoch)
	if bounds.Start == bounds.End {
		p.guessedID = epochID
	}
	copying := p.guessedID == epochID
	below, end := compactedBelow(answer.RecordBatches, bounds.End)
	if end >= record.Offset(answer.HighWatermark) {
		p.guessedID = 0
	}
	switch {
	case copying:
		return log.Purge{Below: below, ID: epochID}
	case below > 0:
		return log.Purge{Below: below, ID: unknownID}
	}
	return log.Purge{}
}

// compactedBelow looks at batches that follow a log's end. It returns the end of the last offsets in them that have no
// record, or 0 if all have one. It also returns where the batches end.
func compactedBelow(batches []byte, logEnd record.Offset) (below, end record.Offset) {
	for end = logEnd; ; {
		b, rest, err := record.Split(batches)
		if err != nil {
			return below, end
		}
		if record.Offset(b.Count()) < b.NextOffset()-b.BaseOffset() {
			below = b.NextOffset()
		} else if b.BaseOffset() > end {
			below = b.BaseOffset()
		}
		batches, end = rest, b.NextOffset()
	}
}

// discardStale empties a stale log. No committed record is given up, because the leader has found that its own log
// continues this one. If the controller still counts on the replica, the replica goes offline instead. That makes the
// controller commit that it no longer does, and the leader's next answer then leads here again.
func (p *Partition) discardStale(leaderStart record.Offset) error {
	if isr.CountedOn(p.state, p.m.Config.ID) {
		p.fail(log.ErrStale)
		p.failure.discarding = true
		return nil
	}
	p.m.Logger.Warn("discarding a replica that may have missed tombstones or transaction markers, to copy it again",
		"partition", p.logID.String(), "leader", p.state.Leader, "log_end", p.log.Bounds().End)
	defer p.consumers.wake()
	return p.handleLogError(p.log.Discard(leaderStart))
}

// mayBeStale reports whether a follower has to turn consumers away. Out of sync, a compacted log may hold keys
// that were deleted long ago, or lack a key altogether because only its latest value is left to copy.
func (p *Partition) mayBeStale(bounds log.Bounds) bool {
	if p.lead != nil || p.state.InISR(p.m.Config.ID) {
		return false
	}
	return p.cfg.Load().Compact || p.log.Purge().Below > bounds.Start
}
