package replica

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// The timestamps with which ListOffsets asks for something other than a time.
const (
	LatestOffset          = -1
	EarliestOffset        = -2
	GreatestTime          = -3
	EarliestLocalOffset   = -4
	LatestTieredOffset    = -5
	EarliestPendingUpload = -6
)

// OffsetQuery is the part of a ListOffsets request that is for one partition.
type OffsetQuery struct {
	Timestamp   int64
	LeaderEpoch record.Epoch
	// Uncommitted looks up to the log end, as for a replica. AnyReplica lets a follower answer.
	Uncommitted, AnyReplica bool
	// Stable looks only up to the last stable offset, as for read_committed.
	Stable bool
	// NoLostMarker asks for OFFSET_NOT_AVAILABLE while the leader may have lost a transaction's marker.
	NoLostMarker bool
}

// notFound is the answer when no record matches.
var notFound = log.TimestampAndOffset{Offset: -1, Timestamp: -1, Epoch: record.NoEpoch}

// FindOffset answers a ListOffsets query. A query by time may have to wait for the tier.
func (p *Partition) FindOffset(ctx context.Context, q OffsetQuery) (log.TimestampAndOffset, error) {
	p.mu.Lock()
	err := p.checkRole(q.LeaderEpoch, !q.AnyReplica)
	if err == nil && q.NoLostMarker && p.mayLackMarker() {
		err = kerr.OffsetNotAvailable
	}
	if err != nil {
		p.mu.Unlock()
		return notFound, err
	}
	l, bounds, epoch := p.log, p.log.Bounds(), p.state.LeaderEpoch
	limit, unsure := bounds.HighWatermark, p.lead != nil && p.lead.MayTrailPredecessor(bounds)
	if q.Uncommitted {
		limit, unsure = bounds.End, false
	} else if q.Stable {
		limit = bounds.Stable
	}
	remote, tiered := p.m.Tier.RemotePart(p.id, p.tier, bounds), p.tier != nil
	p.mu.Unlock()

	var (
		found log.TimestampAndOffset
		ok    bool
	)
	switch q.Timestamp {
	case EarliestOffset, EarliestLocalOffset, EarliestPendingUpload:
		offset := remote.PartitionStart
		if q.Timestamp != EarliestOffset {
			offset = remote.LocalStart
		}
		if q.Timestamp == EarliestPendingUpload {
			offset = max(remote.PartitionStart, remote.End)
			if !tiered {
				return notFound, nil
			}
		}
		found, ok = remote.Describe(offset, l), true
		if offset == bounds.End {
			found.Epoch = epoch
		}
	case LatestOffset:
		found, ok = log.TimestampAndOffset{Offset: limit, Timestamp: -1, Epoch: epoch}, !unsure
	case LatestTieredOffset:
		if remote.Len() == 0 {
			return notFound, nil
		}
		found, ok = remote.Describe(remote.End-1, l), true
	default:
		// The tier's task may not have moved the log's start yet.
		if err = l.AdvanceStart(remote.PartitionStart); err == nil {
			found, ok, err = p.findByTime(ctx, l, q.Timestamp, limit)
		}
	}
	switch {
	case err != nil:
		return notFound, err
	case ok:
		return found, nil
	case unsure:
		return notFound, kerr.OffsetNotAvailable
	}
	return notFound, nil
}

// findByTime searches the disk first and the tier second. Segments may leave the disk meanwhile, so the tier is
// searched up to where the disk begins after the first search.
func (p *Partition) findByTime(
	ctx context.Context, l *log.Log, timestamp int64, limit record.Offset,
) (found log.TimestampAndOffset, ok bool, err error) {
	least := timestamp
	if timestamp != GreatestTime {
		found, ok, err = l.OffsetForTimestamp(timestamp, limit)
	} else {
		found, ok, err = l.MaxTimestamp(math.MaxInt64)
		if ok {
			least = found.Timestamp
		}
	}
	if err != nil {
		return found, false, err
	}
	p.mu.Lock()
	remote := p.m.Tier.RemotePart(p.id, p.tier, l.Bounds())
	p.mu.Unlock()
	if remote.Reaches(least) {
		earlier, exists, err := remote.Search(ctx, timestamp, timestamp == GreatestTime)
		if err != nil {
			return found, false, err
		} else if exists && earlier.Timestamp >= least {
			found, ok = earlier, true
		}
	}
	if ok && found.Offset < remote.PartitionStart {
		return found, false, kerr.OffsetNotAvailable // The record was deleted a moment ago.
	}
	// As in Kafka, there is no answer if the caller may not see the record that was found. The next best is not looked
	// for.
	return found, ok && found.Offset < limit, nil
}

// EpochEnd answers OffsetForLeaderEpoch: the greatest epoch not above the one asked for, and where
// it ends. Both are -1 for an epoch that this leader has not seen.
func (p *Partition) EpochEnd(current, asked record.Epoch) (record.Epoch, record.Offset, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkRole(current, true); err != nil {
		return record.NoEpoch, isr.UnknownOffset, err
	}
	epoch, end := p.visibleEpochEnd(asked)
	return epoch, end, nil
}

// visibleEpochEnd is epochEnd for a consumer. The epoch history reaches further back than the records, but a consumer
// can use only offsets that have records. So an epoch that ended before the log start is said to end there.
func (p *Partition) visibleEpochEnd(asked record.Epoch) (record.Epoch, record.Offset) {
	epoch, end := p.epochEnd(asked)
	if epoch == record.NoEpoch {
		return epoch, end
	}
	remote := p.m.Tier.RemotePart(p.id, p.tier, p.log.Bounds())
	if earlier, itsEnd, ok := remote.EpochEnd(asked); ok {
		epoch, end = earlier, itsEnd
	}
	if end <= remote.PartitionStart {
		return asked, remote.PartitionStart
	}
	return epoch, end
}

func (p *Partition) epochEnd(asked record.Epoch) (record.Epoch, record.Offset) {
	return isr.EndOfEpoch(asked, p.state.LeaderEpoch, p.lead != nil, p.log.EndOffsetForEpoch)
}
