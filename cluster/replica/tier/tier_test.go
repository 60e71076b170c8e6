package tier

import (
	"testing"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log/remote"
)

var tieredPartition, absentPartition = metadata.PartitionID{Topic: metadata.UUID{1}}, metadata.PartitionID{Topic: metadata.UUID{2}}

// tieredImage is at entry 100. Its partition is in leader epoch 3, and has the offsets 10 to 20 in a tier of format 1.
func tieredImage(t *testing.T, more ...metadata.Record) *metadata.Image {
	t.Helper()
	segment := &remote.Segment{Key: remote.Key{Base: 10, End: 20, Uploader: 2, Since: 5}}
	records := append([]metadata.Record{
		&metadata.TopicSet{ID: tieredPartition.Topic, Name: "t", Overrides: config.Overrides{"remote.storage.enable": "true"}},
		&metadata.Partition{ID: tieredPartition, LeaderEpoch: 3},
		&metadata.TierChange{ID: tieredPartition, Added: []*remote.Segment{segment}, Start: 10},
	}, more...)
	store := metadata.NewStore()
	if err := store.Apply(100, metadata.Encode(records)); err != nil {
		t.Fatal(err)
	}
	return store.Image()
}

// upgradedImage is that of a cluster which has left format 1 after entry 50, and whose owner is 7.
func upgradedImage(t *testing.T, more ...metadata.Record) *metadata.Image {
	owner := &metadata.TierOwner{ID: 7, Since: 50}
	owner.Inherit(tieredImage(t).Format1Ends()...)
	return tieredImage(t, append(more, &metadata.FormatSet{Format: metadata.Format2}, owner)...)
}

func TestOnlyWhatThisHistoryUploadedAndGaveUpIsAnOrphan(t *testing.T) {
	format1, upgraded := tieredImage(t), upgradedImage(t)
	for name, tc := range map[string]struct {
		id                metadata.PartitionID
		key               remote.Key
		format1, upgraded bool
	}{
		"in the tier":                     {tieredPartition, remote.Key{Base: 10, End: 20, Uploader: 2, Since: 5}, false, false},
		"past retention":                  {tieredPartition, remote.Key{Base: 0, End: 10, Uploader: 2, Since: 5}, true, true},
		"a deposed leader's, within":      {tieredPartition, remote.Key{Base: 10, End: 15, Uploader: 1, Since: 5}, false, true},
		"format 1's, beyond the tier":     {tieredPartition, remote.Key{Base: 20, End: 30, Uploader: 2, Since: 5}, false, false},
		"format 1's, in a later epoch":    {tieredPartition, remote.Key{Base: 10, End: 15, Uploader: 4, Since: 5}, false, false},
		"format 1's, of an absent topic":  {absentPartition, remote.Key{End: 10, Since: 5}, true, false},
		"the owner's, of an absent topic": {absentPartition, remote.Key{End: 10, Since: 60, Owner: 7}, false, true},
		"the owner's, of a coming topic":  {absentPartition, remote.Key{End: 10, Since: 101, Owner: 7}, false, false},
		"the owner's, given up":           {tieredPartition, remote.Key{Base: 20, End: 30, Uploader: 2, Since: 60, Owner: 7}, false, true},
		"the owner's, under way":          {tieredPartition, remote.Key{Base: 20, End: 30, Uploader: 3, Since: 60, Owner: 7}, false, false},
		"another owner's":                 {tieredPartition, remote.Key{Base: 0, End: 10, Uploader: 2, Since: 5, Owner: 8}, false, false},
	} {
		if got := orphaned(format1, tc.id, tc.key); got != tc.format1 {
			t.Errorf("%s, in format 1: orphaned is %v", name, got)
		}
		if got := orphaned(upgraded, tc.id, tc.key); got != tc.upgraded {
			t.Errorf("%s, after the upgrade: orphaned is %v", name, got)
		}
	}
}

func TestUploadsOfFormat1ShowACopyToBeBehind(t *testing.T) {
	format1, upgraded := tieredImage(t), upgradedImage(t)
	for name, tc := range map[string]struct {
		id                metadata.PartitionID
		key               remote.Key
		format1, upgraded provenance
	}{
		"in the tier":                 {tieredPartition, remote.Key{Base: 10, End: 20, Uploader: 2, Since: 5}, known, known},
		"given up":                    {tieredPartition, remote.Key{Base: 10, End: 30, Uploader: 1, Since: 5}, known, known},
		"at the tier's end":           {tieredPartition, remote.Key{Base: 20, End: 30, Uploader: 3, Since: 50}, next, next},
		"past the tier's end":         {tieredPartition, remote.Key{Base: 21, End: 30, Uploader: 2, Since: 5}, later, later},
		"in a later epoch":            {tieredPartition, remote.Key{Base: 20, End: 30, Uploader: 4, Since: 5}, later, later},
		"from after the upgrade":      {tieredPartition, remote.Key{Base: 20, End: 30, Uploader: 2, Since: 51}, next, later},
		"of a topic that was deleted": {absentPartition, remote.Key{End: 10, Since: 49}, known, known},
		"of a topic made later":       {absentPartition, remote.Key{End: 10, Since: 100}, later, later},
		"of one made after format 1":  {absentPartition, remote.Key{End: 10, Since: 50}, known, later},
	} {
		if got := provenanceOf(format1, upload{tc.id, tc.key}); got != tc.format1 {
			t.Errorf("%s, in format 1: got %d, want %d", name, got, tc.format1)
		}
		if got := provenanceOf(upgraded, upload{tc.id, tc.key}); got != tc.upgraded {
			t.Errorf("%s, after the upgrade: got %d, want %d", name, got, tc.upgraded)
		}
		for since, deletes := range map[metadata.Record]bool{
			&metadata.TopicRemoved{ID: tieredPartition.Topic}:        true,
			&metadata.TopicSet{ID: tieredPartition.Topic, Name: "t"}: true,
			&metadata.TierChange{ID: tieredPartition, Start: 40}:     true,
			&metadata.Partition{ID: tieredPartition, LeaderEpoch: 9}: false,
		} {
			want := tc.upgraded
			_, emptied := since.(*metadata.TierChange)
			if deletes && want == next || emptied && name == "past the tier's end" {
				want = known // no log is left to compare it with
			}
			if got := provenanceOf(upgradedImage(t, since), upload{tc.id, tc.key}); got != want {
				t.Errorf("%s, after the upgrade and %T: got %d, want %d", name, since, got, want)
			}
		}
	}
}

func TestFilesWrittenInOneGoShowACopyOnlyIfFormat1HasUploaded(t *testing.T) {
	emptied := &metadata.TopicRemoved{ID: tieredPartition.Topic}
	format2 := &metadata.FormatSet{Format: metadata.Format2}
	neverUploaded := &metadata.TierOwner{ID: 7, Inherited: []metadata.Inheritance{{Partition: tieredPartition}}}
	for name, tc := range map[string]struct {
		image              *metadata.Image
		backdated, inOneGo bool
	}{
		"in format 1":                    {tieredImage(t), true, true},
		"upgraded":                       {upgradedImage(t), true, true},
		"upgraded, and its topic gone":   {upgradedImage(t, emptied), true, true},
		"upgraded before any upload":     {tieredImage(t, format2, neverUploaded), true, false},
		"first tiered after the upgrade": {tieredImage(t, format2, &metadata.TierOwner{ID: 7}), false, false},
	} {
		for sign, want := range map[CopySign]bool{NoSign: false, Backdated: tc.backdated, WrittenInOneGo: tc.inOneGo} {
			if got := sign.showsCopy(tc.image); got != want {
				t.Errorf("%s, with sign %d: got %v", name, sign, got)
			}
		}
	}
}
