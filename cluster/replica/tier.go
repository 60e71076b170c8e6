package replica

import (
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

// tiering is a replica's state in a tiered topic. A partition's mutex guards it.
//
// A tiered partition is the tier's segments followed by the log. The log's own start is then only where
// this replica's disk begins; [Partition.start] is where the partition does.
type tiering struct {
	// Tier is what the controller has committed.
	metadata.Tier
	// since is a metadata entry at which the partition existed.
	since uint64
	// noticed is how far the sealed segments have been brought to the chore's attention.
	noticed record.Offset
	// movedIn is the leader epoch in which the leader said that it lacks what comes next here, or NoEpoch.
	movedIn record.Epoch
	// lacks is what the replica must fetch from the store before it takes up the leadership that it was given.
	lacks lack
	// trouble is why the last visit failed.
	trouble error
}

// startOf returns where a partition starts, given where a replica's log does. If the log starts past the
// tier's end, retention took what lay between before the topic was tiered,
// and so all that is older has expired too.
func startOf(tier metadata.Tier, local record.Offset) record.Offset {
	if local <= tier.End {
		return tier.Start
	}
	return local
}

func (p *Partition) start(bounds log.Bounds) record.Offset {
	if p.tier == nil {
		return bounds.Start
	}
	return startOf(p.tier.Tier, bounds.Start)
}

// updateTier takes in what the image says of the partition's tier.
func (p *Partition) updateTier(image *metadata.Image, t *metadata.Topic) {
	if !t.Tiered() {
		if p.tier != nil {
			p.tier = nil
			p.m.tiers.forget(p)
		}
		return
	}
	if p.tier == nil {
		p.tier = &tiering{since: image.Index, movedIn: record.NoEpoch}
	}
	p.tier.lacks = lacksNothing // until meetTier has looked again
	before, now := p.tier.Tier, t.Tier(p.id.Index)
	p.tier.Tier = now
	if p.lead != nil && now.Start > before.Start {
		p.lead.wakeWaiters()
		if before.Find(now.Start) > 0 {
			p.m.tiers.sweepLater(image.Stored(p.id).Prefix())
		}
	}
	if p.lead != nil && now.End > before.End {
		signal(p.m.tiers.ownership.news) // so that a copy from before this upload is seen to be behind
	}
	p.m.tiers.enlist(p)
}

// blankInTier reports whether the log was emptied at an offset whose past the tier knows, and it does not.
func (p *Partition) blankInTier() bool {
	b := p.log.Bounds()
	return b.Start == b.End && p.tier.Start < b.End && b.End <= p.tier.End && p.log.LastEpoch() == record.NoEpoch
}

// lacksOrigin reports whether the log has lost the producers of its deleted segments, and the tier has them.
func (p *Partition) lacksOrigin() bool {
	base, lacks := p.log.LacksOrigin()
	return lacks && p.tier.Start < base && base <= p.tier.End
}

// mustRestore reports whether a follower has to start again at the tier's end before it can copy.
func (p *Partition) mustRestore() bool {
	if p.tier == nil || p.tier.Len() == 0 || p.log == nil || p.state.Leader == ids.NoNode || p.state.Leader == p.m.Config.ID {
		return false
	}
	return p.tier.movedIn == p.state.LeaderEpoch && p.log.Bounds().End < p.tier.End || p.blankInTier()
}

func (p *Partition) restoreIfDue() {
	if p.mustRestore() {
		p.m.tiers.due.add(p)
	}
}

// noticeSealed has a segment uploaded as soon as the high watermark seals it.
func (p *Partition) noticeSealed() {
	if sealed := p.log.Sealed(); sealed > p.tier.noticed {
		p.tier.noticed = sealed
		p.m.tiers.due.add(p)
	}
}

// expiredTo returns the end of the leading segments, among those that end above from, which a retention
// lets go. following is asked of each in turn for the bytes that lie past it. It returns 0 if there are none.
func expiredTo(tier metadata.Tier, from record.Offset, maxMs, maxBytes int64, now time.Time, following func(*remote.Segment) int64) (end record.Offset) {
	for seg := range tier.From(from) {
		old := maxMs >= 0 && now.UnixMilli()-seg.Newest > maxMs
		if surplus := maxBytes >= 0 && following(seg) >= maxBytes; !old && !surplus {
			break
		}
		end = seg.End
	}
	return end
}

// uploadDue reports whether the first segment of a tail has waited as long as the topic wants.
func uploadDue(cfg *config.TopicTier, tail log.Tail, now time.Time) bool {
	if !cfg.Uploads() || tail.SealedBytes == 0 {
		return false
	}
	byAge, bySize := cfg.CopyLagMs >= 0, cfg.CopyLagBytes >= 0
	return !byAge && !bySize || cfg.CopyLagMs == 0 ||
		byAge && now.UnixMilli()-tail.FirstNewest >= cfg.CopyLagMs || bySize && tail.Bytes-tail.FirstBytes >= cfg.CopyLagBytes
}
