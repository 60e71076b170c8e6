package controller

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestTheTierGrowsOnlyAtItsEndAndByItsLeader(t *testing.T) {
	w := newPartition(t, "remote.storage.enable=true")
	upload := func(by ids.Node, epoch record.Epoch, base, end record.Offset, want error) {
		t.Helper()
		seg := &remote.Segment{Key: remote.Key{Base: base, End: end, Uploader: epoch}, Size: 1, Epochs: []log.EpochEntry{{}}}
		r := TierChange{metadata.TierChange{ID: w.id, Added: []*remote.Segment{seg}}, w.as(by), epoch}
		if _, err := r.decide(w.decision); !errors.Is(err, want) {
			t.Errorf("broker %d in epoch %d adds %d to %d: got %v, want %v", by, epoch, base, end, err, want)
		}
	}
	upload(1, 0, 0, 5, nil)
	upload(1, 0, 0, 5, kerr.InvalidUpdateVersion)
	upload(1, 0, 6, 9, kerr.InvalidUpdateVersion)
	upload(2, 0, 5, 9, kerr.FencedLeaderEpoch)
	w.fence(1)
	upload(1, 0, 5, 9, kerr.FencedLeaderEpoch)
	upload(2, 0, 5, 9, kerr.FencedLeaderEpoch)
	upload(2, 1, 5, 9, nil)
	w.do(&TierChange{metadata.TierChange{ID: w.id, Start: 6}, w.as(2), 1})

	snapshot := metadata.NewStore()
	if err := snapshot.Apply(1, metadata.Encode(w.records)); err != nil {
		t.Fatal(err)
	}
	if err := snapshot.Restore(1, snapshot.Snapshot()); err != nil {
		t.Fatal(err)
	}
	image := snapshot.Image()
	if tier := image.Topic(w.id.Topic).Tier(0); tier.Start != 6 || tier.End != 9 || tier.Bytes != 1 || image.TieredSegments() != 1 {
		t.Errorf("from a snapshot, the tier is %+v", tier)
	}
}

func TestATierHasAnOwnerFromFormat2AndIsTakenOverOnce(t *testing.T) {
	w := newPartition(t, "remote.storage.enable=true")
	w.followTierSetting(nil, w.Topic(w.id.Topic))
	upload := func(base record.Offset, owner remote.Owner) remote.Key {
		seg := &remote.Segment{Key: remote.Key{Base: base, End: base + 5, Owner: owner}, Size: 1, Epochs: []log.EpochEntry{{}}}
		w.do(&TierChange{metadata.TierChange{ID: w.id, Added: []*remote.Segment{seg}}, w.as(1), 0})
		return seg.Key
	}
	known := []remote.Key{upload(0, remote.NoOwner)}
	if _, err := (&TierClaim{Sender: w.as(1)}).decide(w.decision); !errors.Is(err, kerr.InvalidRequest) || w.TierOwner.ID != remote.NoOwner {
		t.Fatalf("in format 1, a claim gets %v and the owner is %d", err, w.TierOwner.ID)
	}
	w.emit(&metadata.FormatSet{Format: metadata.Format2})
	w.beginTerm()
	first := w.TierOwner.ID
	known = append(known, upload(5, remote.NoOwner), upload(10, first)) // the first was under way at the upgrade

	takeover := &TierClaim{Sender: w.as(2), Owner: first, Override: []remote.Owner{first}}
	w.do(takeover)
	second := w.TierOwner.ID
	w.do(takeover)
	if first == remote.NoOwner || second == first || w.TierOwner.ID != second {
		t.Fatalf("the owners were %d, %d and %d", first, second, w.TierOwner.ID)
	}

	snapshot := metadata.NewStore()
	if err := errors.Join(snapshot.Apply(1, metadata.Encode(w.records)), snapshot.Restore(1, snapshot.Snapshot())); err != nil {
		t.Fatal(err)
	}
	image := snapshot.Image()
	for _, k := range known {
		if !image.TierOwner.Uploaded(w.id, k) || !image.Topic(w.id.Topic).Tier(0).Has(k) {
			t.Errorf("%+v was not inherited", k)
		}
	}
	for _, k := range []remote.Key{{Base: 10, End: 15}, {Base: 15, End: 20, Owner: first}} {
		if image.TierOwner.Uploaded(w.id, k) {
			t.Errorf("%+v was inherited", k)
		}
	}
}
