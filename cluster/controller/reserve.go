package controller

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

// growthWarningInterval is the least time between two warnings that the metadata cannot grow. Clients retry such
// requests.
const growthWarningInterval = 10 * time.Second

// decideWithinReserve decides a request, but undoes and refuses it if the metadata would outgrow the disk space that
// the quorum has reserved. Such a log could not record the deletion that frees a full disk. base is the image from
// which the decision started.
func (t *term) decideWithinReserve(ctx context.Context, d *decision, base *metadata.Image, r request) (wire.Struct, error) {
	records, notes := len(d.records), len(d.notes)
	noted := d.noted
	body, err := r.decide(d)
	var growth int64
	switch r := r.(type) {
	case *forwarded:
		growth = growthOf(kmsg.Key(r.key), d.records[records:])
	case *TokenCreation:
		growth = growthOf(kmsg.CreateDelegationToken, d.records[records:])
	}
	if growth == 0 {
		return body, err
	}
	// If the quorum has stopped, the proposal fails and the caller tries again.
	fits, stopped := t.quorum.Reserve(ctx, d.growth+growth)
	if fits || stopped != nil {
		d.growth += growth
		return body, err
	}
	d.rewind(base, records, notes)
	d.noted = noted
	if d.now.Sub(t.refusedGrowth) >= growthWarningInterval {
		t.refusedGrowth = d.now
		d.warn("the controller's disk is full, so requests that add to the metadata are refused; topics can still be deleted")
	}
	return nil, kerr.KafkaStorageError
}

// growthOf returns how many bytes the records of an admin request may add to the metadata. Changes to a topic's
// settings and replicas count as 0, because they replace existing records and are a way to free disk space.
func growthOf(key kmsg.Key, records []metadata.Record) int64 {
	switch key {
	case kmsg.CreateTopics, kmsg.CreatePartitions, kmsg.CreateACLs, kmsg.AlterClientQuotas, kmsg.AlterUserSCRAMCredentials,
		kmsg.CreateDelegationToken:
	default:
		records = slices.DeleteFunc(slices.Clone(records), func(r metadata.Record) bool {
			switch r := r.(type) {
			case *metadata.GroupOverrides:
				return len(r.Overrides) == 0
			case *metadata.SubscriptionSet:
				return len(r.Settings) == 0
			}
			return true
		})
	}
	if len(records) == 0 {
		return 0
	}
	return int64(len(metadata.Encode(records)))
}

// rewind takes back all but the first records and notes of a decision that began with base.
func (d *decision) rewind(base *metadata.Image, records, notes int) {
	kept := d.records[:records]
	d.Draft, d.records, d.notes = base.Edit(), nil, d.notes[:notes]
	for _, r := range kept {
		d.emit(r)
	}
}

// lastStates keeps only the last record of each partition, at the position of that partition's first record. An entry
// is then never much larger than a snapshot, which the quorum's reserve relies on.
func lastStates(records []metadata.Record) []metadata.Record {
	kept := make([]metadata.Record, 0, len(records))
	places := map[metadata.PartitionID]int{}
	for _, r := range records {
		if p, ok := r.(*metadata.Partition); ok {
			if place, seen := places[p.ID]; seen {
				kept[place] = p
				continue
			}
			places[p.ID] = len(kept)
		}
		kept = append(kept, r)
	}
	return kept
}
