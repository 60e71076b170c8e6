//go:build ecosystem

package browser_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestAStreamsGroupShowsItsTasksOrWhyItHasNone(t *testing.T) {
	c := startConsole(t, "offsets.topic.num.partitions=1",
		"group.streams.initial.rebalance.delay.ms=0", "group.streams.assignment.interval.ms=0")
	client := c.client(t)
	found := kadm.NewClient(client).FindGroupCoordinators(rig.Context(t), "app")["app"]
	must.NoError(t, found.Err)
	join := func() {
		req := kmsg.StreamsGroupHeartbeatRequest{
			Group: "app", MemberID: "a", ProcessID: new("<b>process</b>"), RebalanceTimeoutMillis: 60_000,
			ActiveTasks: []kmsg.TaskIDs{}, StandbyTasks: []kmsg.TaskIDs{}, WarmupTasks: []kmsg.TaskIDs{},
			Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{
				Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{"orders"}}},
			},
		}
		_, err := req.RequestWith(rig.Context(t), client.Broker(int(found.NodeID)))
		must.NoError(t, err)
	}
	join()
	p := c.open(t, "#/groups")
	p.Click("app")
	p.See("Not ready", "No task can run. Source topics are missing: orders")

	_, err := kadm.NewClient(client).CreateTopic(rig.Context(t), 2, 1, nil, "orders")
	must.NoError(t, err)
	p.Gone("No task can run")
	join()
	p.SeeIn("tr", "<b>process</b>", "0_0, 0_1", "none")
	p.Shot("streams-group")
}
