package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

func (r *ISRChanges) decide(d *decision) (wire.Struct, error) {
	if _, err := d.sender(r.Sender); err != nil {
		return nil, err
	}
	results := make(codes, len(r.Changes))
	for i, proposal := range r.Changes {
		results[i] = errcode.Of(d.alterPartition(r.ID, proposal))
	}
	return &results, nil
}

func (d *decision) alterPartition(leader ids.Node, proposal ISRChange) error {
	p := d.Partition(proposal.Partition)
	switch {
	case p == nil:
		return kerr.UnknownTopicID
	case p.Leader != leader || p.LeaderEpoch != proposal.LeaderEpoch:
		return kerr.FencedLeaderEpoch
	case p.Epoch != proposal.PartitionEpoch:
		return kerr.InvalidUpdateVersion
	}
	var isr []ids.Node
	for _, member := range proposal.ISR {
		if !p.HasReplica(member.ID) || slices.Contains(isr, member.ID) {
			return kerr.InvalidRequest
		}
		// The epoch shows that the broker has not restarted, and perhaps lost records, since the
		// leader saw it in sync (KIP-903).
		if b, err := d.sender(member); !p.InISR(member.ID) && (err != nil || !b.IsActive()) {
			return kerr.IneligibleReplica
		}
		isr = append(isr, member.ID)
	}
	if !slices.Contains(isr, leader) {
		return kerr.InvalidRequest
	}
	c := d.edit(p)
	c.setISR(isr)
	// A leader proposes the ISR that it already has in order to void its earlier proposals.
	c.bumpEpoch = true
	d.commit(c)
	return nil
}

func (r *Failures) decide(d *decision) (wire.Struct, error) {
	if _, err := d.sender(r.Sender); err != nil {
		return nil, err
	}
	for _, id := range r.Partitions {
		if p := d.Partition(id); p != nil && p.HasReplica(r.ID) {
			c := d.edit(p)
			c.distrust(r.ID)
			if c.InISR(c.Leader) && slices.Contains(r.Discarding, id) {
				c.dropWiped(r.ID)
			}
			// The broker epoch does not change, so only a new leader epoch stops the leader from adding the replica
			// back because of fetches from before the failure.
			c.bumpLeaderEpoch = true
			d.commit(c)
		}
	}
	return nil, nil
}
