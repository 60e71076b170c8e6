package group_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
)

// These helpers play the members of a streams group, whose one subtopology reads the topic "t" and has the changelog "c".
// A member's process is the first letter of its id.

type streamsHeartbeat = kmsg.StreamsGroupHeartbeatRequest

const oneStandby = "group.streams.num.standby.replicas=1"

// runStreams is runGroup with the changelog, and without delays unless the settings ask for them.
func runStreams(t *testing.T, test func(t *testing.T, g *testGroup), settings ...string) {
	t.Helper()
	runGroup(t, func(t *testing.T, g *testGroup) {
		g.broker.Apply(&metadata.TopicSet{ID: metadata.UUID{2}, Name: "c"})
		g.broker.CreateTopic("c", 2)
		test(t, g)
		g.reloadStreams()
	}, append([]string{"group.streams.initial.rebalance.delay.ms=0", "group.streams.assignment.interval.ms=0"}, settings...)...)
}

// reloadStreams has a new coordinator load the log, and checks that it arrives at the same group.
func (g *testGroup) reloadStreams() {
	g.t.Helper()
	stored := func() string {
		d := g.describeStreams()
		if d == nil {
			return "absent"
		}
		text := fmt.Sprintf("%s %d %d %+v", d.State, d.Epoch, d.AssignmentEpoch, *d.Topology)
		for _, m := range d.Members {
			text += fmt.Sprint(m.MemberID, m.MemberEpoch, m.ProcessID, m.UserEndpoint, m.ClientTags, m.Assignment, m.TargetAssignment)
		}
		return text
	}
	before := stored()
	g.broker.Failover(metadata.OffsetsTopic)
	equal(g.t, "the streams group after a reload", stored(), before)
}

func (g *testGroup) describeStreams() *group.StreamsDescription {
	return g.groups.DescribeStreamsGroups(g.t.Context(), []string{g.id})[0].Value
}

// thread sends a heartbeat, and tells the answer as text: an error's name, or the epoch, any active and standby tasks, and
// the codes of the statuses.
func (g *testGroup) thread(member string, epoch int32, edits ...func(*streamsHeartbeat)) string {
	answer, err := g.rawThread(member, epoch, edits...)
	if err != nil {
		return errName(err)
	}
	text := fmt.Sprint(answer.Epoch)
	if answer.Tasks != nil {
		text += fmt.Sprintf(" %v/%v", partitionsOf(answer.Tasks.ActiveTasks), partitionsOf(answer.Tasks.StandbyTasks))
	}
	for _, status := range answer.Statuses {
		text += fmt.Sprint(" status ", status.Code)
	}
	return text
}

// rawThread sends a heartbeat. With the epoch 0 it says all that a joining member must.
func (g *testGroup) rawThread(member string, epoch int32, edits ...func(*streamsHeartbeat)) (group.StreamsHeartbeat, error) {
	req := &streamsHeartbeat{Version: 1, Group: g.id, MemberID: member, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
	if epoch == 0 {
		req.RebalanceTimeoutMillis, req.ProcessID = 20_000, new(member[:1])
		req.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{
			{SubtopologyID: "0", SourceTopics: []string{"t"}, StateChangelogTopics: []kmsg.TopicInfo{{Topic: "c"}}},
		}}
		running(nil)(req)
	}
	for _, edit := range edits {
		edit(req)
	}
	return g.groups.StreamsHeartbeat(g.t.Context(), group.Client{ID: "client", Host: "/host"}, req)
}

func partitionsOf(tasks []kmsg.TaskIDs) []int32 {
	if len(tasks) == 0 {
		return nil
	}
	return tasks[0].Partitions
}

// running states a member's active and standby tasks.
func running(active []int32, standby ...int32) func(*streamsHeartbeat) {
	ids := func(partitions []int32) []kmsg.TaskIDs {
		if len(partitions) == 0 {
			return []kmsg.TaskIDs{}
		}
		return []kmsg.TaskIDs{{SubtopologyID: "0", Partitions: partitions}}
	}
	return func(b *streamsHeartbeat) {
		b.ActiveTasks, b.StandbyTasks, b.WarmupTasks = ids(active), ids(standby), ids(nil)
	}
}
