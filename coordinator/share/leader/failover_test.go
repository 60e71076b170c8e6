package leader_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestANewLeaderDeliversJustWhatWasNotAcknowledged(t *testing.T) {
	sim.Run(t, layoutOf(3), func(_ *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1, 2})
		q.coordinateOn(1, 2, 3)
		c.Node(1).Produce("t", -1, "v", "w", "x", "y", "z")
		a := q.consumer(1, "a")
		a.want("v/1 w/1 x/1 y/1 z/1")
		a.mustAcknowledge(1, accept, release, reject)
		c.Node(1).LosePower(nil)

		c.Node(2).AwaitState("t", 2, 2)
		b := q.consumer(2, "a")
		b.wait = time.Minute
		b.want("v/1 x/2 z/1")
	})
}

func TestAnAcknowledgementIsAnsweredOnlyOnceItIsCommitted(t *testing.T) {
	sim.Run(t, layoutOf(2), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1})
		q.coordinateOn(2)
		q.configure("share.record.lock.duration.ms=60000")
		c.Node(1).Produce("t", -1, "x", "y")
		a := q.consumer(1, "a")
		a.want("x/1 y/1")
		c.Node(2).Kill()
		sim.Equal(t, "without a coordinator", a.acknowledge(0, accept), "COORDINATOR_NOT_AVAILABLE")
		after(t, 3*time.Second, c.Node(2).Start)
		a.mustAcknowledge(0, accept)

		c.Node(1).Kill()
		c.Node(1).Start()
		c.AwaitReady()
		c.Node(1).AwaitState("t", 1, 1)
		q.consumer(1, "a").want("y/1")
	})
}

func TestADeposedLeaderNeitherDeliversNorWrites(t *testing.T) {
	sim.Run(t, layoutOf(3), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1, 2})
		q.coordinateOn(3)
		q.configure("share.record.lock.duration.ms=60000")
		c.Node(1).Produce("t", -1, "x", "y")
		old := q.consumer(1, "old")
		old.maxRecords = 1
		old.want("x/1")

		// Broker 1 still reaches the coordinator, but does not hear that it has been replaced.
		c.Cut(1, sim.FirstController)
		c.Node(2).AwaitState("t", 2, 2)
		successor := q.consumer(2, "new")
		successor.want("x/1 y/1")
		successor.mustAcknowledge(0, release, accept)

		sim.Equal(t, "an acknowledgement at broker 1", old.acknowledge(0, accept), "NOT_LEADER_FOR_PARTITION")
		successor.want("x/2")
	})
}

func TestADeposedLeaderDoesNotDeliverWhatItsSuccessorHasHadAcknowledged(t *testing.T) {
	sim.Run(t, layoutOf(3), func(_ *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1, 2})
		q.coordinateOn(3)
		old := q.consumer(1, "old")
		old.want("")
		c.Node(1).Produce("t", -1, "x")
		c.Cut(1, sim.FirstController)
		c.Node(2).AwaitState("t", 2, 2)
		successor := q.consumer(2, "new")
		successor.want("x/1")
		successor.mustAcknowledge(0, accept)
		old.want("NOT_LEADER_FOR_PARTITION")
	})
}

func TestRecordsAfterTheFirstFetchAreNotSkippedByTheNextLeader(t *testing.T) {
	sim.Run(t, layoutOf(3), func(_ *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1, 2})
		q.coordinateOn(3)
		q.startAt(0, -1)
		c.Node(1).Produce("t", -1, "before")
		q.consumer(1, "a").want("")
		c.Node(1).Produce("t", -1, "after")
		c.Node(1).Kill()
		c.Node(2).AwaitState("t", 2, 2)
		q.consumer(2, "a").want("after/1")
	})
}

func TestAParkedFetchIsSentToTheNewLeaderAtOnce(t *testing.T) {
	sim.Run(t, layoutOf(2), func(t *testing.T, c *sim.Cluster) {
		q := newQueue(c, []int32{1, 2})
		a := q.consumer(1, "a")
		a.wait = time.Hour
		after(t, time.Second, func() {
			q.ask(&kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: 1000, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
				{Topic: "t", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{2}}}},
			}, AllowReplicationFactorChange: true})
		})
		resp := a.do(a.fetchRequest()).(*kmsg.ShareFetchResponse)
		sim.Equal(t, "the answer", describe(resp), "NOT_LEADER_FOR_PARTITION")
		sim.Equal(t, "the leader", resp.Topics[0].Partitions[0].CurrentLeader.LeaderID, "2")
		sim.Equal(t, "the address", resp.NodeEndpoints[0].NodeID, "2")
		time.Sleep(5 * time.Second) // The reassignment has yet to be answered.
	})
}
