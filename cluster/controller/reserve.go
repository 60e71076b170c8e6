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

// growthWarningInterval paces the log's warnings of refused growth, which clients retry.
const growthWarningInterval = 10 * time.Second

// decideWithinReserve decides a request, unless it makes the metadata larger than this node could keep on a full disk.
// A log that has outgrown its reserve could not record the deletion that makes room. The decision began with base.
func (t *term) decideWithinReserve(ctx context.Context, d *decision, base *metadata.Image, r request) (wire.Struct, error) {
	records, notes := len(d.records), len(d.notes)
	noted := d.noted
	body, err := r.decide(d)
	if r.kind() != kindForwarded {
		return body, err
	}
	growth := growthOf(kmsg.Key(r.(*forwarded).key), d.records[records:])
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

// growthOf returns how many bytes the records of an admin request may add to the metadata. Changes to a topic's settings
// and replicas count for nothing: they are a way to make room, and replace what is there.
func growthOf(key kmsg.Key, records []metadata.Record) int64 {
	switch key {
	case kmsg.CreateTopics, kmsg.CreatePartitions, kmsg.CreateACLs, kmsg.AlterClientQuotas, kmsg.AlterUserSCRAMCredentials:
	default:
		records = slices.DeleteFunc(slices.Clone(records), func(r metadata.Record) bool {
			group, ok := r.(*metadata.GroupOverrides)
			return !ok || len(group.Overrides) == 0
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

// lastStates leaves one record for each partition: its last, in the place of its first. An entry is then never much
// larger than a snapshot, which the quorum's reserve counts on.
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
