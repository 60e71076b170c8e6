package replica

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// cursor is where a follower stands in a partition.
type cursor struct {
	p *Partition
	position
	pacing pacing
}

// cursor returns where to fetch from, if the replica follows the given leader. The leader counts
// the position towards acknowledgements, so it is offered only once flush.messages is met.
func (p *Partition) cursor(leader ids.Node) (cursor, bool) {
	p.flushIfDue()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil || p.log == nil || p.state.Leader != leader || p.mustRestore() {
		return cursor{}, false
	}
	self, bounds := p.m.Config.ID, p.log.Bounds()
	c := cursor{p: p, pacing: pacingOf(p.cfg.Load().ThrottledFollowers.Has(p.id.Index, self), p.state.InISR(self))}
	c.position = position{
		offset: bounds.End, logStart: p.start(bounds), maxBytes: int(p.m.Config.ReplicaFetchMaxBytes),
		leaderEpoch: p.state.LeaderEpoch, lastEpoch: p.log.LastEpoch(),
	}
	if c.pacing == held {
		_, c.maxBytes = p.m.followerThrottle.allowance(c.maxBytes)
	}
	return c, true
}

// follow acts on the leader's answer to a fetch made at the given position. An error asks for a
// pause before the next fetch.
func (p *Partition) follow(at position, answer *kmsg.FetchResponseTopicPartition) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil || p.log == nil || p.state.LeaderEpoch != at.leaderEpoch || p.log.Bounds().End != at.offset {
		return nil // overtaken by events
	}
	if p.tier != nil {
		p.tier.movedIn = record.NoEpoch
		defer p.restoreIfDue()
	}
	if usable, err := p.meetPurge(answer); !usable {
		return err
	}
	switch answer.ErrorCode {
	case 0:
	case kerr.OffsetOutOfRange.Code:
		// The leader no longer has what comes next here, so start again where its log starts.
		return p.note(p.reset(record.Offset(answer.LogStartOffset)))
	case kerr.OffsetMovedToTieredStorage.Code:
		if p.tier == nil {
			return kerr.OffsetMovedToTieredStorage // this broker's image is behind
		}
		p.tier.movedIn = at.leaderEpoch
		return nil
	case kerr.KafkaStorageError.Code, kerr.UnknownServerError.Code, kerr.CorruptMessage.Code:
		return kerr.ErrorForCode(answer.ErrorCode)
	default:
		return nil // one of the two has yet to learn of a change, and the leader will look again
	}
	if d := answer.DivergingEpoch; d.EndOffset >= 0 {
		return p.note(p.truncate(record.Epoch(d.Epoch), record.Offset(d.EndOffset), gapEndOf(answer)))
	}

	var full error
	if len(answer.RecordBatches) > 0 {
		switch err := p.log.AppendCopied(answer.RecordBatches, at.leaderEpoch); {
		case err == nil || errors.Is(err, log.ErrNewerEpoch):
			p.count(replicationBytesIn, len(answer.RecordBatches))
		case vfs.IsFull(err) && !errors.Is(err, log.ErrOffline):
			full = err // The start must still follow the leader's, since that is what makes room.
		default:
			return p.note(err)
		}
	}
	// Only now is the whole log known to be a prefix of the leader's.
	before := p.log.Bounds()
	p.log.SetHighWatermark(record.Offset(answer.HighWatermark))
	err := p.log.AdvanceStart(record.Offset(answer.LogStartOffset))
	if p.log.Bounds() != before {
		p.consumers.wake()
	}
	return p.note(cmp.Or(err, full))
}

// reset empties the log, which then starts at the given offset.
func (p *Partition) reset(start record.Offset) error {
	if err := p.admitCut(start, p.log.Bounds().Start); err != nil {
		return err
	}
	return p.log.Reset(start)
}

// truncate cuts the log where it parts from the leader's, in which epoch ends at leaderEnd. If this
// log lacks that epoch, the next fetch compares an earlier one. Nothing is lost below gapEnd (see gapTag).
//
// The high watermark does not choose the place. A follower's trails the leader's, so cutting back to it would
// drop acknowledged records from a replica that may be elected a moment later (KIP-101, KIP-279).
func (p *Partition) truncate(epoch record.Epoch, leaderEnd, gapEnd record.Offset) error {
	_, ownEnd := p.log.EpochEnd(epoch)
	to, bounds := min(ownEnd, leaderEnd), p.log.Bounds()
	defer p.consumers.wake()
	if err := p.admitCut(max(to, gapEnd), to); err != nil {
		return err
	}
	// Truncate keeps the state at the start, which a tiered replica would otherwise have to fetch from the store.
	if to < bounds.Start || to == bounds.Start && p.tier == nil {
		return p.log.Reset(to)
	}
	return p.log.Truncate(to)
}
