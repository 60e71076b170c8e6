package isr

import (
	"slices"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/protocol/record"
)

// TruncationPoint returns where a follower cuts its log after the leader has answered that an epoch ends at leaderEnd. If
// the follower's log lacks that epoch, the logs may part earlier still, and the next fetch finds that out (KIP-279).
//
// The follower's high watermark does not choose the place. It trails the leader's, so cutting back to it would drop
// acknowledged records from a replica that may be elected a moment later (KIP-101).
func TruncationPoint(epoch record.Epoch, leaderEnd record.Offset, own EpochHistory) record.Offset {
	_, ownEnd := own(epoch)
	return min(ownEnd, leaderEnd)
}

// Cut is a leader's demand that a follower drop records from its log.
type Cut struct {
	Follower ids.Node
	// Bounds are those of the follower's log.
	Bounds log.Bounds
	// To is the offset from which the leader lacks the follower's records.
	To record.Offset
	// Epoch is the leader epoch of the first batch that the follower would lose, or [record.NoEpoch] if that is not known.
	Epoch record.Epoch
}

// Verdict is what a follower does about a [Cut].
type Verdict int

const (
	// Obey drops records that were never committed, or that an unclean election has given up.
	Obey Verdict = iota
	// SetAside cuts the log but keeps a copy of the records. They may have been acknowledged, and the leader will never have them.
	SetAside
	// Dispute leaves the log as it is, and asks the controller to compare it with the leader's.
	Dispute
)

// Judge decides what the follower does. It gives up a committed record only if an unclean election has overruled it.
// Below format 2 the kind of an election is not recorded and no controller hears a dispute, so it sets such records aside.
func (c Cut) Judge(elections metadata.Elections, format metadata.Format) Verdict {
	overruled := slices.Contains(elections.Overruled, c.Follower)
	protected := c.To < c.Bounds.HighWatermark && !overruled
	switch {
	case overruled && elections.RecoveredIn > max(c.Epoch, 0):
		return SetAside // The records are from before a recovery, or may be if their epoch is not known.
	case c.To >= c.Bounds.End:
		return Obey // The leader's log continues this one and starts later, so all that is here has been deleted.
	case protected && format >= metadata.Format2 && !slices.Contains(elections.Heard, c.Follower):
		return Dispute
	case protected, c.Epoch != record.NoEpoch && c.Epoch < elections.RecoveredIn:
		return SetAside
	}
	return Obey
}
