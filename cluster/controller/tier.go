package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/protocol/record"
)

// MaxTieredSegments bounds what the metadata holds of the tier, at about 150 MB on every node. Past it
// uploads are refused with POLICY_VIOLATION, and segments stay on disk.
const MaxTieredSegments = 1_000_000

// TierChange is a leader's request to raise its partition's start, or to add one segment that it has uploaded.
type TierChange struct {
	metadata.TierChange
	Sender      Sender
	LeaderEpoch record.Epoch
}

// Fields implements [wire.Struct].
func (r *TierChange) Fields(c *wire.Codec) {
	c.Nested(&r.TierChange)
	r.Sender.Fields(c)
	wire.Int(c, &r.LeaderEpoch)
}

func (*TierChange) kind() kind { return kindTierChange }

// decide accepts a segment only from the current leader, and only if it starts where the tier ends. An upload that
// fails either check can never pass it later, so any broker may delete it.
func (r *TierChange) decide(d *decision) (wire.Struct, error) {
	if _, err := d.sender(r.Sender); err != nil {
		return nil, err
	}
	p := d.Partition(r.ID)
	switch {
	case p == nil:
		return nil, kerr.UnknownTopicID
	case p.Leader != r.Sender.ID || p.LeaderEpoch != r.LeaderEpoch || !d.Topic(r.ID.Topic).Tiered():
		return nil, kerr.FencedLeaderEpoch
	}
	switch tier := d.Topic(r.ID.Topic).Tier(r.ID.Index); {
	case len(r.Added) == 0 && r.Start <= tier.Start:
		return nil, nil
	case len(r.Added) == 0:
	case len(r.Added) > 1 || r.Added[0].End <= r.Added[0].Base || len(r.Added[0].Epochs) == 0 || r.Added[0].Uploader != r.LeaderEpoch:
		return nil, kerr.InvalidRequest
	case r.Added[0].Base != tier.End:
		return nil, kerr.InvalidUpdateVersion
	case d.TieredSegments() >= MaxTieredSegments:
		return nil, kerr.PolicyViolation
	}
	d.emit(&r.TierChange)
	for _, seg := range r.Added {
		d.inheritLate(r.ID, seg.Key)
	}
	return nil, nil
}

// checkTier checks a topic's next settings.
func (d *decision) checkTier(name string, before, next config.Overrides) error {
	if metadata.IsInternal(name) && next.Tiered() {
		return errcode.New(kerr.InvalidConfig, "%s cannot be tiered: its coordinator loads it from the disk.", name)
	}
	if err := d.cfg.CheckTier(d.Dynamic(ids.NoNode), before, next); err != nil {
		return errcode.New(kerr.InvalidConfig, "%v", err)
	}
	return nil
}

// followTierSetting does what a change of remote.storage.enable calls for. before is nil for a new topic.
func (d *decision) followTierSetting(before, after *metadata.Topic) {
	if counters := d.Counters; after.Tiered() && counters.TierID == (metadata.UUID{}) {
		counters.TierID = metadata.NewUUID()
		d.emit(&counters)
		d.ensureTierOwner()
	}
	if before != nil && before.Tiered() && !after.Tiered() {
		// The tier's end goes back to 0, so only a new leader epoch keeps the uploads in progress from being accepted
		// later.
		for p := range after.Partitions() {
			c := d.edit(p)
			c.bumpLeaderEpoch = true
			d.commit(c)
		}
	}
}
