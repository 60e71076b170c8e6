package handlers_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/sim"
)

// moveRequest gives a topic's first partition a target, or with nil cancels its move.
func moveRequest(version int16, name string, target []int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{Version: version, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
		{Topic: name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: target}}},
	}}
}

func reassign(m *sim.Machine, req *kmsg.AlterPartitionAssignmentsRequest) int16 {
	return sim.Ask[*kmsg.AlterPartitionAssignmentsResponse](m, req).Topics[0].Partitions[0].ErrorCode
}

func move(t *testing.T, m *sim.Machine, target ...int32) {
	t.Helper()
	wantCode(t, fmt.Sprint("moving to ", target), reassign(m, moveRequest(1, "t", target)), nil)
}

// moves lists the moves under way, each as "partition replicas +adding -removing".
func moves(m *sim.Machine, asked []kmsg.ListPartitionReassignmentsRequestTopic) (list []string) {
	for _, t := range sim.Ask[*kmsg.ListPartitionReassignmentsResponse](m, &kmsg.ListPartitionReassignmentsRequest{Topics: asked}).Topics {
		for _, p := range t.Partitions {
			list = append(list, fmt.Sprintf("%s-%d %v +%v -%v", t.Topic, p.Partition, p.Replicas, p.AddingReplicas, p.RemovingReplicas))
		}
	}
	return list
}

// awaitGone waits until a broker has deleted its replica of the topic t.
func awaitGone(c *sim.Cluster, id ids.Node) {
	c.T.Helper()
	c.Eventually(func() error {
		if paths, _ := c.Node(id).Segments("t", 0); len(paths) > 0 {
			return fmt.Errorf("broker %d still has %v", id, paths)
		}
		return nil
	})
}

func TestReassignmentsAtEveryVersion(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		c.Node(3).Kill()
		eachVersion(m, kmsg.AlterPartitionAssignments, func(v int16) {
			wantCode(t, at(v, "a move"), reassign(m, moveRequest(v, "t", []int32{1, 3})), nil)
			want := []string{"t-0 [1 3 2] +[3] -[2]"}
			equal(t, at(v, "all moves"), moves(c.Node(2), nil), want)
			equal(t, at(v, "those named"), moves(m, []kmsg.ListPartitionReassignmentsRequestTopic{
				{Topic: "t", Partitions: []int32{0, 7}}, {Topic: "unknown", Partitions: []int32{0}},
			}), want)
			equal(t, at(v, "none named"), moves(m, []kmsg.ListPartitionReassignmentsRequestTopic{}), nil)
			wantCode(t, at(v, "cancelling"), reassign(m, moveRequest(v, "t", nil)), nil)
			equal(t, at(v, "moves left"), moves(m, nil), nil)
			equal(t, at(v, "replicas"), replicasOf(t, c.Node(2), "t"), [][]int32{{1, 2}})
			m.Produce("t", -1, "a")
		})
	})
}

func TestReassignmentsThatChangeNothing(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		sameFactor, unknownPartition := moveRequest(1, "t", []int32{1}), moveRequest(1, "t", []int32{1})
		sameFactor.AllowReplicationFactorChange, unknownPartition.Topics[0].Partitions[0].Partition = false, 1
		for name, tc := range map[string]struct {
			req  *kmsg.AlterPartitionAssignmentsRequest
			want *kerr.Error
		}{
			"the same replicas":    {moveRequest(1, "t", []int32{1, 2}), nil},
			"an unknown topic":     {moveRequest(1, "unknown", []int32{1}), kerr.UnknownTopicOrPartition},
			"an unknown partition": {unknownPartition, kerr.UnknownTopicOrPartition},
			"no replicas":          {moveRequest(1, "t", []int32{}), kerr.InvalidReplicaAssignment},
			"a broker twice":       {moveRequest(1, "t", []int32{3, 3}), kerr.InvalidReplicaAssignment},
			"an unknown broker":    {moveRequest(1, "t", []int32{1, 7}), kerr.InvalidReplicaAssignment},
			"nothing to cancel":    {moveRequest(1, "t", nil), kerr.NoReassignmentInProgress},
			"a forbidden factor":   {sameFactor, kerr.InvalidReplicationFactor},
		} {
			wantCode(t, name, reassign(m, tc.req), tc.want)
		}
		equal(t, "replicas", replicasOf(t, m, "t"), [][]int32{{1, 2}})
	})
}

func TestMoveUnderLoadToANewBroker(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		replicatedTopic(t, c, "min.insync.replicas=2")
		var (
			sent     []string
			producer sync.WaitGroup
		)
		client := c.Client(kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0))
		ctx, stop := context.WithCancel(t.Context())
		defer producer.Wait()
		defer stop()
		producer.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				sent = append(sent, fmt.Sprint(len(sent)))
				if err := client.ProduceSync(t.Context(), kgo.StringRecord(sent[len(sent)-1])).FirstErr(); err != nil {
					t.Error(err)
				}
			}
		})
		time.Sleep(200 * time.Millisecond)
		added := c.AddBroker()
		c.AwaitReady()
		move(t, c.Node(2), 4, 2, 3)
		added.AwaitState("t", 4, 2, 3, 4)
		time.Sleep(time.Second)
		stop()
		producer.Wait()

		equal(t, "what a consumer sees", added.Consume("t"), sent)
		equal(t, "replicas", replicasOf(t, added, "t"), [][]int32{{4, 2, 3}})
		awaitGone(c, 1)
	})
}

func TestRaisingAndLoweringTheFactor(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1}, "min.insync.replicas=2")
		c.Cut(1, 2)
		c.Cut(1, 3)
		move(t, m, 1, 2, 3)
		m.Produce("t", -1, "while only the leader is in sync")
		c.Heal()
		m.AwaitState("t", 1, 1, 2, 3)

		move(t, m, 3)
		m.AwaitState("t", 3, 3)
		c.Node(3).Produce("t", -1, "alone")
		awaitGone(c, 1)
		awaitGone(c, 2)

		move(t, m, 3, 1)
		m.AwaitState("t", 3, 1, 3)
		equal(t, "the replica that came back", m.Stored("t"), []string{"while only the leader is in sync", "alone"})
	})
}

func TestCancelDeletesWhatWasCopied(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1})
		m.Produce("t", -1, "a")
		c.Cut(1, 3)
		move(t, m, 2, 3)
		m.AwaitState("t", 1, 1, 2)
		move(t, m)
		m.AwaitState("t", 1, 1)
		awaitGone(c, 2)
		m.Produce("t", -1, "b")
		equal(t, "records", m.Consume("t"), []string{"a", "b"})
	})
}

func TestMoveOutlivesItsController(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 3, Controllers: 3}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		m.Produce("t", -1, "a")
		c.Cut(1, 3)
		move(t, m, 3, 2)
		c.Node(ids.Node(quorumOf(m, 2).LeaderID)).Kill()
		c.Eventually(func() error {
			if got := moves(m, nil); !slices.Equal(got, []string{"t-0 [3 2 1] +[3] -[1]"}) {
				return fmt.Errorf("the moves are %v", got)
			}
			return nil
		})
		c.Heal()
		c.Node(3).AwaitState("t", 3, 2, 3)
		equal(t, "records", c.Node(3).Consume("t"), []string{"a"})
	})
}

func TestAdministrationWithoutAController(t *testing.T) {
	sim.Run(t, threeBrokers, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		replicatedTopic(t, c)
		c.Node(sim.FirstController).Kill()
		for name, code := range map[string]int16{
			"a move":        sim.Ask[*kmsg.AlterPartitionAssignmentsResponse](m, moveRequest(1, "t", []int32{1})).ErrorCode,
			"the moves":     sim.Ask[*kmsg.ListPartitionReassignmentsResponse](m, &kmsg.ListPartitionReassignmentsRequest{}).ErrorCode,
			"an election":   elect(m, 0, preferred, "t"),
			"a setting":     alterConfigs(m, 1, kmsg.ConfigResourceTypeTopic, "t", setTo("retention.ms", "1")),
			"unregistering": unregister(m, 3),
			"the quorum":    sim.Ask[*kmsg.DescribeQuorumResponse](m, quorumRequest(2, "__cluster_metadata", 0)).ErrorCode,
		} {
			wantCode(t, name, code, kerr.RequestTimedOut)
		}
	})
}
