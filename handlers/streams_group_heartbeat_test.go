package handlers_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestInternalTopicsAreCreatedWithTheMembersRights(t *testing.T) {
	sim.Run(t, guarded(oneBroker, noStreamsDelay, "group.streams.assignment.interval.ms=0"), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "app-in", 3)
		locate(m, 6, 0, "app")
		txnSettle()
		allow(t, m, "alice", kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, "app*")
		allow(t, m, "alice", kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, "app*")
		join := func(group string, changelog kmsg.TopicInfo) *kmsg.StreamsGroupHeartbeatResponse {
			defer txnSettle()
			return askAs(t, m, "alice", streamsJoin(group, "a", "app-in", changelog)).(*kmsg.StreamsGroupHeartbeatResponse)
		}
		wantDetail := func(what string, resp *kmsg.StreamsGroupHeartbeatResponse, want string) {
			t.Helper()
			if len(resp.Status) != 1 || !strings.Contains(resp.Status[0].StatusDetail, want) {
				t.Errorf("%s: got %+v, want a status with %q", what, resp, want)
			}
		}
		changelog := kmsg.TopicInfo{Topic: "app-changelog"}
		wantDetail("without the right", join("app", changelog), "needs the operation CREATE")
		equal(t, "the topic is missing", c.Metadata().TopicNamed(changelog.Topic) == nil, true)

		allow(t, m, "alice", kmsg.ACLOperationCreate, kmsg.ACLResourceTypeTopic, "app*")
		wantDetail("with the right", join("app", changelog), "yet to be created: app-changelog.")
		equal(t, "the tasks", join("app", changelog).ActiveTasks, []kmsg.TaskIDs{{SubtopologyID: "0", Partitions: []int32{0, 1, 2}}})

		invalid := kmsg.TopicInfo{Topic: "app-invalid", Configs: []kmsg.TopicInfoConfig{{Key: "retention.ms", Value: "soon"}}}
		wantDetail("with an invalid setting", join("app2", invalid), "retention.ms")
	})
}

func TestTheStreamsProtocolCanBeTurnedOff(t *testing.T) {
	refusesAll := func(t *testing.T, m *sim.Machine) {
		for _, req := range []kmsg.Request{streamsJoin("g", "a", "t"), &kmsg.StreamsGroupDescribeRequest{Groups: []string{"g"}}} {
			wantErrors(t, kmsg.NameForKey(req.Key()), sim.Ask[kmsg.Response](m, req), kerr.UnsupportedVersion)
		}
	}
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		wantCode(t, "lowering the feature", updateFeatures(c.Node(1), 2, downTo("streams.version", 0)).ErrorCode, nil)
		refusesAll(t, c.Node(1))
	})
	without := sim.Layout{Brokers: 1, Settings: []string{"group.coordinator.rebalance.protocols=classic,consumer"}}
	sim.Run(t, without, func(t *testing.T, c *sim.Cluster) { refusesAll(t, c.Node(1)) })
}
