package inspect_test

import (
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/sim"
)

// setStartOffset sets the start offset of share group g in partition 0 of topic t.
func setStartOffset(s *sim.Server, offset int64) {
	s.T.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset("t", 0, offset, -1)
	_, err := s.Admin.AlterShareGroupOffsets(s.T.Context(), "g", offsets)
	must.NoError(s.T, err)
}

func TestAShareGroupIsShownResetAndDeleted(t *testing.T) {
	sim.RunServer(t, sim.ServerLayout{Brokers: 3, Topics: []string{"t:1:3"}}, func(t *testing.T, s *sim.Server) {
		fillPartitions(s, 1)
		setStartOffset(s, 10)
		s.Await("groups", `"type":"share"`)
		awaitBacklog(s, `"topic_count":1,"lag":90,"lag_partial":false,"uncommitted_count":0`)

		client := s.Client()
		beat := func(epoch int32) {
			for _, member := range []string{"a", "b"} {
				req := kmsg.ShareGroupHeartbeatRequest{GroupID: "g", MemberID: member, MemberEpoch: epoch, SubscribedTopicNames: []string{"t"}}
				_, err := req.RequestWith(t.Context(), client)
				must.NoError(t, err)
			}
		}
		beat(0)
		s.Want("GET group?name=g", http.StatusOK, `"committed":10,"log_start":0,"high_watermark":100,"lag":90,"member":"a","shared_with":["b"]`)
		s.Want(`POST group/reset {"name":"g","to":"latest"}`, http.StatusConflict, "has members")
		s.Want("DELETE group?name=g", http.StatusConflict, "has members")

		beat(-1)
		s.Want(`POST group/reset {"name":"g","to":"offset","offset":60}`, http.StatusOK, `{"partitions":1,"lag":40}`)
		awaitBacklog(s, `"lag":40,`)
		s.Want("DELETE group?name=g", http.StatusNoContent, "")
		s.Want("DELETE group?name=g", http.StatusNotFound, "there is no group")
	})
}

func TestAShareGroupsLagIsNotKnownWithoutItsShareCoordinator(t *testing.T) {
	layout := sim.ServerLayout{
		Brokers: 3, Topics: []string{"t:1:3"},
		Settings: []string{"share.coordinator.state.topic.replication.factor=1", "share.coordinator.state.topic.num.partitions=1"},
	}
	sim.RunServer(t, layout, func(_ *testing.T, s *sim.Server) {
		fillPartitions(s, 1)
		setStartOffset(s, 10)
		s.InjectInto(s.Partition(metadata.ShareStateTopic, 0).Leader, fault.Stop)
		awaitBacklog(s, `"topic_count":1,"lag":null,"lag_partial":true,"uncommitted_count":0`)
		s.Await("group?name=g", `"committed":null,"log_start":0,"high_watermark":100,"lag":null`)
	})
}
