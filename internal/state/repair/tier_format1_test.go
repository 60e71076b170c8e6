package repair

import (
	"testing"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/log"
	"github.com/kserve-broker/kserve/log/remote"
	"github.com/kserve-broker/kserve/protocol/record"
)

func TestNoLaterOwnerInheritsSegmentsOfFormat1ThatASalvageCannotReach(t *testing.T) {
	id, key := metadata.PartitionID{Topic: metadata.UUID{1}}, remote.Key{End: 10}
	for _, upgraded := range []bool{false, true} {
		for start, want := range map[record.Offset]bool{10: true, 11: false} {
			logs := &log.Report{Logs: []*log.Findings{{ID: log.ID{Topic: "t", TopicID: id.Topic}, Start: start}}}
			s := &recovery{Draft: metadata.Empty().Edit(), base: metadata.Empty(), brokers: []*node{{logs: logs}}}
			s.apply(&metadata.TopicSet{ID: id.Topic, Name: "t", Overrides: config.Overrides{remoteStorage: "true"}})
			s.apply(&metadata.Partition{ID: id})
			s.apply(&metadata.TierChange{ID: id, Added: []*remote.Segment{{Key: key}}})
			if upgraded {
				s.apply(&metadata.FormatSet{Format: metadata.Format2})
				s.apply(&metadata.TierOwner{ID: 7, Inherited: s.Format1Ends()})
			}
			if err := s.salvageTiers(nil); err != nil || s.err != nil {
				t.Fatal(err, s.err)
			}
			next := s.TierOwner
			next.ID = 8
			next.Inherit(s.LastUploads()...)
			if !upgraded && s.Topic(id.Topic).Tiered() {
				s.apply(&metadata.TierChange{ID: id, Start: start}) // as a leader may before the upgrade
				next.Inherit(s.Format1Ends()...)
			}
			if got := next.Uploaded(id, key); got != want {
				t.Errorf("upgraded %v, with a log from %d: inherited is %v", upgraded, start, got)
			}
		}
	}
}
