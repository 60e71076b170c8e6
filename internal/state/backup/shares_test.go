package backup

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/share"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/sim"
)

const fewShareShards = "share.coordinator.state.topic.num.partitions=2"

// startQueueAt sets the start offset of a share group in partition 0, which creates the group.
func (c *cluster) startQueueAt(group, topic string, offset int64) {
	c.T.Helper()
	req := &kmsg.AlterShareGroupOffsetsRequest{GroupID: group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: offset}}},
	}}
	resp, err := req.RequestWith(c.ctx(), c.client)
	must.NoError(c.T, err)
	must.NoError(c.T, kerr.ErrorForCode(resp.ErrorCode))
	must.NoError(c.T, kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode))
}

// queueState returns the start offset and the lag of each of a share group's partitions.
func (c *cluster) queueState(group string) (state [][2]int64) {
	c.T.Helper()
	req := &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{{GroupID: group}}}
	resp, err := req.RequestWith(c.ctx(), c.client)
	must.NoError(c.T, err)
	for _, t := range resp.Groups[0].Topics {
		for _, p := range t.Partitions {
			must.NoError(c.T, kerr.ErrorForCode(p.ErrorCode))
			state = append(state, [2]int64{p.StartOffset, p.Lag})
		}
	}
	return state
}

// work polls a share group once, and accepts the records that have one of the given keys. It returns each record's key and
// delivery count.
func (c *cluster) work(group, topic string, accepted ...string) (got []string) {
	c.T.Helper()
	client := c.newClient(kgo.ShareGroup(group), kgo.ConsumeTopics(topic), kgo.FetchMaxWait(time.Hour))
	defer client.Close()
	for _, r := range client.PollFetches(c.ctx()).Records() {
		got = append(got, fmt.Sprint(string(r.Key), r.DeliveryCount()))
		if slices.Contains(accepted, string(r.Key)) {
			r.Ack(kgo.AckAccept)
		}
	}
	return got
}

func TestAShareGroupGoesOnWhereItWas(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 3, fewShareShards), newStore()
		c.create("jobs", 1, 3)
		c.create("gone", 1, 3)
		c.write(c.client, "jobs", "a=", "b=", "c=", "d=", "e=")
		for _, group := range []string{"workers", "deleted"} {
			c.startQueueAt(group, "jobs", 0)
		}
		c.startQueueAt("workers", "gone", 0)
		c.startQueueAt("ahead", "jobs", 99)
		wantLines(t, c.work("workers", "jobs", "a", "c", "e"), "a1", "b1", "c1", "d1", "e1")
		must.Value(c.Admin.DeleteGroup(c.ctx(), "deleted"))
		must.Value(c.Admin.DeleteTopic(c.ctx(), "gone"))
		if got := c.backup(store); got.Topics != 1 || got.Groups != 2 {
			t.Errorf("the backup reports %+v", got)
		}

		r := restored(t, store, 1)
		sim.Equal(t, "the groups", must.Value(r.Admin.ListGroupsByType(r.ctx(), []string{"share"})).Groups(), "[ahead workers]")
		sim.Equal(t, "the lag of workers", r.queueState("workers")[0][1], "2")
		wantLines(t, r.work("workers", "jobs", "b", "d"), "b2", "d2")
		r.write(r.client, "jobs", "f=")
		wantLines(t, r.work("ahead", "jobs"), "f1")
	})
}

func TestShareStateThatIsPrunedAfterTheCutIsNotLost(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1, "share.coordinator.state.topic.num.partitions=1", "share.coordinator.state.topic.prune.interval.ms=100"), newStore()
		c.create("jobs", 1, 1)
		c.write(c.client, "jobs", "a=", "b=")
		c.startQueueAt("workers", "jobs", 1)

		// With no transactions in the cluster, the third export follows the choice of the ends.
		from := c.source()
		from.Exporter = &exportHook{Exporter: from.Exporter, at: 3, do: func() {
			c.startQueueAt("workers", "jobs", 2)
			time.Sleep(time.Second)
		}}
		must.Value(Take(c.ctx(), from, store, Options{}, new(Progress)))
		sim.Equal(t, "the start and the lag", restored(t, store, 1).queueState("workers"), "[[2 0]]")
	})
}

// exportHook calls a function before one of a backup's exports.
type exportHook struct {
	Exporter
	calls atomic.Int32
	at    int32
	do    func()
}

func (h *exportHook) Export(ctx context.Context, since inspect.Point) (inspect.Export, error) {
	if h.calls.Add(1) == h.at {
		h.do()
	}
	return h.Exporter.Export(ctx, since)
}

func TestImpossibleShareStateIsRefused(t *testing.T) {
	jobs := topicID(metadata.NewUUID())
	for name, state := range map[string]shareState{
		"an unknown partition":     {Topic: jobs, Partition: 1},
		"a batch that is reversed": {Topic: jobs, Batches: []stateBatch{{5, 4, share.Archived, 1}}},
		"batches that overlap":     {Topic: jobs, Batches: []stateBatch{{1, 4, share.Archived, 1}, {4, 5, share.Available, 1}}},
	} {
		m := &manifest{Metadata: metadata.Empty().Portable(), Topics: []*topic{
			{Name: "jobs", ID: jobs, ReplicationFactor: 1, Partitions: make([]partition, 1)},
			{Name: metadata.ShareStateTopic, ID: topicID{1}, ReplicationFactor: 1, Partitions: []partition{{Shares: []shareState{state}}}},
		}}
		t.Run(name, func(t *testing.T) { wantError(t, m.check(), "has a state of share group") })
	}
}

func TestAStreamsGroupFindsItsOffsetsAgain(t *testing.T) {
	join := func(c *cluster) {
		req := &kmsg.StreamsGroupHeartbeatRequest{
			Group: "app", MemberID: "m", ProcessID: new("p"), RebalanceTimeoutMillis: 60_000,
			ActiveTasks: []kmsg.TaskIDs{}, StandbyTasks: []kmsg.TaskIDs{}, WarmupTasks: []kmsg.TaskIDs{},
			Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{
				Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{"in"}}},
			},
		}
		sim.Equal(c.T, "the offset", c.committed("app", "in"), `1 0 "kept"`)
		resp, err := req.RequestWith(c.ctx(), c.client.Broker(1))
		must.NoError(c.T, err)
		must.NoError(c.T, kerr.ErrorForCode(resp.ErrorCode))
		sim.Equal(c.T, "the streams groups", must.Value(c.Admin.ListGroupsByType(c.ctx(), []string{"streams"})).Groups(), "[app]")
		sim.Equal(c.T, "the offset", c.committed("app", "in"), `1 0 "kept"`)
	}
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.create("in", 1, 1)
		c.write(c.client, "in", "a=1", "b=2")
		c.commit("app", "in", 1, "kept")
		join(c)
		c.backup(store)
		join(restored(t, store, 1))
	})
}
