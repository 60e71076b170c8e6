package replica

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// cursor is where a follower stands in a partition.
type cursor struct {
	p *Partition
	position
	throttling throttling
}

// cursor returns where to fetch from, if the replica follows the given leader. The leader counts that position towards
// acknowledgements, so the log is first synced if flush.messages demands it.
func (p *Partition) cursor(leader ids.Node) (cursor, bool) {
	p.flushIfDue()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil || p.log == nil || p.state.Leader != leader || p.tier.MustRestore(p.log, p.state, p.m.Config.ID) {
		return cursor{}, false
	}
	self, bounds := p.m.Config.ID, p.log.Bounds()
	c := cursor{p: p, throttling: throttlingOf(p.cfg.Load().ThrottledFollowers.Has(p.id.Index, self), p.state.InISR(self))}
	c.position = position{maxBytes: int(p.m.Config.ReplicaFetchMaxBytes), Position: isr.Position{
		Offset: bounds.End, LogStart: p.tier.PartitionStart(bounds), LeaderEpoch: p.state.LeaderEpoch, LastEpoch: p.log.LastEpoch(),
	}}
	if c.throttling == held {
		_, c.maxBytes = p.m.followerThrottle.allowance(c.maxBytes)
	}
	return c, true
}

// follow acts on the leader's answer to a fetch that was made at the given position. After an error the caller pauses
// before it fetches the partition again.
func (p *Partition) follow(at position, answer *kmsg.FetchResponseTopicPartition) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil || p.log == nil || p.state.LeaderEpoch != at.LeaderEpoch || p.log.Bounds().End != at.Offset {
		return nil // The replica has changed since the fetch was sent.
	}
	if p.tier != nil {
		p.tier.MovedIn = record.NoEpoch
		defer p.restoreIfDue()
	}
	if usable, err := p.followPurge(answer); !usable {
		return err
	}
	switch answer.ErrorCode {
	case 0:
	case kerr.OffsetOutOfRange.Code:
		// The leader has deleted the records that come next here, so this log starts again where the leader's starts.
		return p.handleLogError(p.reset(record.Offset(answer.LogStartOffset)))
	case kerr.OffsetMovedToTieredStorage.Code:
		if p.tier == nil {
			return kerr.OffsetMovedToTieredStorage // This broker has yet to learn that the topic is tiered.
		}
		p.tier.MovedIn = at.LeaderEpoch
		return nil
	case kerr.KafkaStorageError.Code, kerr.UnknownServerError.Code, kerr.CorruptMessage.Code:
		return kerr.ErrorForCode(answer.ErrorCode)
	default:
		return nil // One of the two brokers has yet to learn of a change. The leader reads again when it has.
	}
	if d := answer.DivergingEpoch; d.EndOffset >= 0 {
		return p.handleLogError(p.truncate(record.Epoch(d.Epoch), record.Offset(d.EndOffset), gapEndOf(answer)))
	}

	var full error
	if len(answer.RecordBatches) > 0 {
		switch err := p.log.AppendAsFollower(answer.RecordBatches, at.LeaderEpoch); {
		case err == nil || errors.Is(err, log.ErrNewerEpoch):
			p.count(replicationBytesIn, len(answer.RecordBatches))
		case vfs.IsFull(err) && !errors.Is(err, log.ErrOffline):
			full = err // The start must still follow the leader's, since that is what makes room.
		default:
			return p.handleLogError(err)
		}
	}
	// Only now is the whole log known to be a prefix of the leader's.
	before := p.log.Bounds()
	p.log.SetHighWatermark(record.Offset(answer.HighWatermark))
	if record.Offset(answer.LogStartOffset) > before.Start && p.logID.Topic == metadata.ShareStateTopic {
		// The leader has pruned its log. See [Partition.Prune] for why the sync comes first.
		if err := p.log.Sync(); err != nil {
			return p.handleLogError(err)
		}
	}
	err := p.log.AdvanceStart(record.Offset(answer.LogStartOffset))
	if p.log.Bounds() != before {
		p.consumers.wake()
	}
	return p.handleLogError(cmp.Or(err, full))
}

// reset empties the log, which then starts at the given offset.
func (p *Partition) reset(start record.Offset) error {
	if err := p.prepareCut(start, p.log.Bounds().Start); err != nil {
		return err
	}
	return p.log.Reset(start)
}

// truncate cuts the log where it parts from the leader's, in which epoch ends at leaderEnd. The records that it cuts
// below gapEnd do not count as lost (see gapTag).
func (p *Partition) truncate(epoch record.Epoch, leaderEnd, gapEnd record.Offset) error {
	to, bounds := isr.TruncationPoint(epoch, leaderEnd, p.log.EndOffsetForEpoch), p.log.Bounds()
	defer p.consumers.wake()
	if err := p.prepareCut(max(to, gapEnd), to); err != nil {
		return err
	}
	// Unlike Reset, Truncate keeps the producer state at the log start, which a tiered replica would otherwise have to
	// fetch from the store.
	if to < bounds.Start || to == bounds.Start && p.tier == nil {
		return p.log.Reset(to)
	}
	return p.log.Truncate(to)
}

// prepareCut decides whether the log may lose its batches from the offset from on, given that the leader lacks the
// records from the offset to on. It sets the batches aside if need be. After an error the caller must leave the log as
// it is.
func (p *Partition) prepareCut(to, from record.Offset) error {
	bounds, leader := p.log.Bounds(), p.state.Leader
	cut := isr.Cut{Follower: p.m.Config.ID, Bounds: bounds, To: to, Epoch: p.log.EpochAt(max(from, bounds.Start))}
	switch verdict := cut.Judge(p.state.Elections, p.m.Image().Format()); {
	case verdict == isr.Dispute:
		p.m.dispute(p)
		return fmt.Errorf("broker %d leads without the committed records from offset %d to %d, which this replica keeps",
			leader, to, bounds.HighWatermark)
	case verdict == isr.SetAside:
		return p.log.TruncateAndSetAside(from, fmt.Sprintf("they may have been acknowledged, but broker %d leads without them", leader))
	case to < bounds.HighWatermark:
		p.m.Logger.Warn("dropping committed records, which an unclean election has given up",
			"partition", p.logID.String(), "from", to, "to", bounds.HighWatermark)
	case to < bounds.End:
		p.m.Logger.Debug("dropping records that the leader lacks", "partition", p.logID.String(), "from", to, "to", bounds.End)
	}
	return nil
}
