package replica

import (
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/record"
)

// cut is a leader's demand that a follower drop the end of its log.
type cut struct {
	follower ids.Node
	// to is where the log would end, and epoch that of the first batch that it would lose.
	to, highWatermark record.Offset
	epoch             record.Epoch
}

// verdict is what a follower does about a cut.
type verdict int

const (
	// drop is for records that were never committed, or that an unclean election has given up.
	drop verdict = iota
	// keepAside is for records that may have been acknowledged, and that the leader will never have.
	keepAside
	// dispute leaves the log as it is, and has the controller compare it with the leader's.
	dispute
)

// judge decides a cut. Below format 2 an election's kind is not recorded, and no controller hears a dispute.
func (c cut) judge(elections metadata.Elections, format metadata.Format) verdict {
	protected := c.to < c.highWatermark && !slices.Contains(elections.Overruled, c.follower)
	switch {
	case protected && format >= metadata.Format2 && !slices.Contains(elections.Heard, c.follower):
		return dispute
	case protected, c.lostToRecovery(elections), c.epoch != record.NoEpoch && c.epoch < elections.RecoveredIn:
		return keepAside
	}
	return drop
}

// lostToRecovery reports whether the records are from before a recovery, and an unclean election has passed over
// their replica. Those of an unknown epoch may be.
func (c cut) lostToRecovery(elections metadata.Elections) bool {
	return slices.Contains(elections.Overruled, c.follower) && elections.RecoveredIn > max(c.epoch, 0)
}

// admitCut readies the log to end at an offset, by losing its batches from another one on. After an error the
// caller must leave the log as it is.
func (p *Partition) admitCut(to, from record.Offset) error {
	bounds := p.log.Bounds()
	c := cut{follower: p.m.Config.ID, to: to, highWatermark: bounds.HighWatermark, epoch: p.log.EpochAt(max(from, bounds.Start))}
	if to >= bounds.End && !c.lostToRecovery(p.state.Elections) {
		return nil // The leader's log goes on from this one and starts later, so all that is here has been deleted.
	}
	switch c.judge(p.state.Elections, p.m.image.Load().Format()) {
	case dispute:
		p.m.dispute(p)
		return fmt.Errorf("broker %d leads without the committed records from offset %d to %d, which this replica keeps",
			p.state.Leader, to, bounds.HighWatermark)
	case keepAside:
		return p.log.TruncateKeeping(from, fmt.Sprintf("they may have been acknowledged, but broker %d leads without them", p.state.Leader))
	case drop:
	}
	if to < bounds.HighWatermark {
		p.m.Logger.Warn("dropping committed records, which an unclean election has given up",
			"partition", p.logID.String(), "from", to, "to", bounds.HighWatermark)
	} else {
		p.m.Logger.Debug("dropping records that the leader lacks", "partition", p.logID.String(), "from", to, "to", bounds.End)
	}
	return nil
}
