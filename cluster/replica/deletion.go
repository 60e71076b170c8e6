package replica

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/replica/isr"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// Deletion is a move of the leader's log start that the followers have yet to copy.
type Deletion struct {
	p     *Partition
	lead  *leadership
	start record.Offset
	// tiered says that the partition's start is kept in the metadata, where Wait has yet to move it.
	tiered bool
}

// DeleteRecords moves the leader's log start up to an offset, or with -1 to the high watermark.
func (p *Partition) DeleteRecords(offset record.Offset) (Deletion, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.checkRole(record.NoEpoch, true); err != nil {
		return Deletion{}, err
	}
	if cfg := p.cfg.Load(); cfg.Compact && !cfg.Delete {
		return Deletion{}, errcode.New(kerr.PolicyViolation,
			"Records of %s cannot be deleted while its cleanup.policy is compact alone.", p.logID)
	}
	if offset == LatestOffset {
		offset = p.lead.HighWatermark
	}
	if offset < 0 || offset > p.lead.HighWatermark {
		return Deletion{}, kerr.OffsetOutOfRange
	}
	if p.tier == nil {
		if err := p.log.AdvanceStart(offset); err != nil {
			return Deletion{}, p.handleLogError(err)
		}
		p.wakeAll()
	}
	return Deletion{p: p, lead: p.lead, start: offset, tiered: p.tier != nil}, nil
}

// Prune moves the start of a coordinator's log up to an offset. It syncs the log first, because a loss of power could
// otherwise take the records that replace the deleted ones.
func (p *Partition) Prune(epoch record.Epoch, below record.Offset) error {
	p.mu.Lock()
	err := p.checkRole(epoch, true)
	l := p.log
	p.mu.Unlock()
	if err != nil {
		return err
	}
	err = l.Sync()

	p.mu.Lock()
	defer p.mu.Unlock()
	if roleErr := p.checkRole(epoch, true); roleErr != nil {
		return roleErr
	}
	if err == nil {
		err = l.AdvanceStart(below)
	}
	if err != nil {
		return p.handleLogError(err)
	}
	p.wakeAll()
	return nil
}

// Wait returns the low watermark, the least log start among the live replicas, once it has reached the deletion's
// offset. Electing any of those replicas then cannot bring the records back.
func (d Deletion) Wait(ctx context.Context, deadline time.Time) (lowWatermark record.Offset, err error) {
	if d.tiered {
		if err := d.p.m.Tier.Commit(ctx, d.lead.Epoch, metadata.TierChange{ID: d.p.id, Start: d.start}); err != nil {
			return isr.UnknownOffset, err
		}
	}
	err = await(ctx, deadline, func() (<-chan struct{}, error) {
		p := d.p
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.lead != d.lead {
			return nil, kerr.NotLeaderForPartition
		}
		lowWatermark = p.lead.LowWatermark(p.tier.PartitionStart(p.log.Bounds()), p.m.image.Load())
		if lowWatermark < d.start {
			return p.lead.nextMove(), nil
		}
		return nil, nil
	})
	if err != nil {
		return isr.UnknownOffset, err
	}
	return lowWatermark, nil
}
