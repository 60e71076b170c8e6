package sim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDeadProcessIsFencedAtOnceAndASilentHostInTime(t *testing.T) {
	for _, layout := range []Layout{{Brokers: 3, Controllers: 1}, {Brokers: 3}} {
		Run(t, layout, func(t *testing.T, c *Cluster) {
			c.CreateTopic("t", []int32{1, 2, 3})
			start := time.Now()
			c.Node(1).Kill() // where the brokers vote, it founded the cluster and is the controller
			c.Node(3).AwaitState("t", 2, 2, 3)
			if took := time.Since(start); took > 200*time.Millisecond {
				t.Errorf("failover after a kill took %v", took)
			}

			c.Node(1).Start()
			c.Node(3).AwaitState("t", 2, 1, 2, 3)
			time.Sleep(5 * time.Minute) // by when the preferred leader is back
			c.Node(3).AwaitState("t", 1, 1, 2, 3)
			start = time.Now()
			c.isolate(1)
			c.Node(3).AwaitState("t", 2, 2, 3)
			if took := time.Since(start); took < 7*time.Second || took > 13*time.Second {
				t.Errorf("failover after silence took %v, want about a session", took)
			}
		})
	}
}

func TestCleanStopHandsOver(t *testing.T) {
	Run(t, Layout{Brokers: 3}, func(t *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2, 3})
		start := time.Now()
		wantError(t, "the stop", c.Node(1).Stop(), nil)
		if desc, _ := c.Node(2).Describe("t"); desc.Partitions[0].Leader != 2 || time.Since(start) > 0 {
			t.Fatalf("after %v the leader is %d", time.Since(start), desc.Partitions[0].Leader)
		}
		c.Node(2).Kill()
		start = time.Now()
		wantError(t, "a stop without a quorum", c.Node(3).Stop(), nil)
		if took := time.Since(start); took > 100*time.Millisecond {
			t.Fatalf("a stop without a quorum took %v", took)
		}
	})
}

func TestLeaderThatLostItsTailDoesNotLeadAgain(t *testing.T) {
	Run(t, Layout{Brokers: 3, Controllers: 1}, func(t *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2, 3})
		c.Node(1).Produce("t", -1, "a", "b")
		c.isolate(1) // so that it is back before anyone has noticed
		c.Node(1).LosePower(nil)
		wantLog(t, "its disk", c.Node(1).Stored("t"), "")
		c.Node(1).Start()
		c.Heal()
		c.Node(2).AwaitState("t", 2, 1, 2, 3)
		wantLog(t, "its disk, later", c.Node(1).Stored("t"), "a b")
	})
}

func TestWholeClusterRecoversToTheMostCompleteLog(t *testing.T) {
	Run(t, Layout{Brokers: 3}, func(t *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2, 3})
		c.Node(1).Produce("t", -1, "a", "b")
		c.isolate(1, 2, 3)
		c.Node(1).LosePower(nil)
		c.Node(2).Kill()
		c.Node(3).LosePower(nil)
		c.Heal()
		start := time.Now()
		for _, m := range c.Machines() {
			m.Start()
		}
		c.AwaitReady()
		c.Node(1).AwaitState("t", 2, 1, 2, 3)
		if took := time.Since(start); took > time.Second {
			t.Errorf("recovery took %v", took)
		}
		wantLog(t, "the log", c.Node(2).Consume("t"), "a b")
	})
}

func TestUncleanElectionTradesRecordsForAvailability(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1}, func(t *testing.T, c *Cluster) {
		c.CreateTopic("safe", []int32{1, 2})
		c.CreateTopic("t", []int32{1, 2}, "unclean.leader.election.enable=true")
		c.Node(1).Produce("t", -1, "a")
		wantError(t, "the stop", c.Node(2).Stop(), nil)
		c.Node(1).Produce("t", -1, "lost")
		c.Node(1).Kill()
		c.Node(2).Start()
		c.Node(2).AwaitState("t", 2, 2)
		c.Node(2).Produce("t", -1, "b")
		time.Sleep(time.Minute)
		c.Node(2).AwaitState("safe", -1)

		c.Node(1).Start()
		c.Node(2).AwaitState("t", 2, 1, 2)
		wantLog(t, "the old leader", c.Node(1).Stored("t"), "a b")
	})
}

func TestDamagedReplicaIsCopiedAgainButAnOnlyCopyIsKept(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1}, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		c.CreateTopic("alone", []int32{1})
		for _, topic := range []string{"t", "alone"} {
			m.Produce(topic, -1, "a", "b")
		}
		wantError(t, "the stop", m.Close(), nil)
		for _, topic := range []string{"t", "alone"} {
			paths, _ := m.Segments(topic, 0)
			f, _ := m.Disk.Open(paths[0])
			_, err := f.WriteAt([]byte("rot"), 30)
			wantError(t, "the damage", err, nil)
		}
		m.Start()
		c.Node(2).AwaitState("t", 2, 1, 2)
		wantLog(t, "the new copy", m.Stored("t"), "a b")
		time.Sleep(time.Minute)
		m.AwaitState("alone", -1)
		if batches, _ := m.Batches("alone", 0); len(batches) != 2 {
			t.Errorf("%d batches are left of the only copy", len(batches))
		}
		if !strings.Contains(c.History.String(), "alone-0/00000000000000000000.log is damaged at byte 0") {
			t.Error("the log does not name the file and the position")
		}
	})
}

func TestFollowerTooManyRecordsBehindLeavesAtOnce(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1, Settings: []string{"replica.lag.max.messages=3"}}, func(t *testing.T, c *Cluster) {
		leader := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		leader.Produce("t", -1, "a")
		c.Cut(1, 2)
		leader.Produce("t", 1, "b", "c", "d")
		time.Sleep(10 * time.Second)
		wantLog(t, "three behind", leader.Consume("t"), "a")
		leader.Produce("t", 1, "e")
		letEventsRun()
		wantLog(t, "four behind", leader.Consume("t"), "a b c d e")
	})
}

func TestWhatWorksWithoutAQuorum(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1}, func(t *testing.T, c *Cluster) {
		leader := c.Node(1)
		c.CreateTopic("t", []int32{1, 2})
		c.Node(FirstController).Kill()
		time.Sleep(time.Minute)
		leader.Produce("t", -1, "a")
		wantLog(t, "reading", leader.Consume("t"), "a")
		wantError(t, "readiness", leader.Ready(), nil)
		deletion := Ask[*kmsg.DeleteTopicsResponse](leader, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"other"}})
		wantError(t, "an admin request", kerr.ErrorForCode(deletion.Topics[0].ErrorCode), kerr.RequestTimedOut)

		c.Node(2).Kill()
		wantError(t, "acks=-1 with a dead follower", produceAll(leader, "t", 2*time.Minute, plain, "b").result(), kerr.RequestTimedOut)
		c.Node(FirstController).Start()
		leader.Produce("t", -1, "c")
		wantLog(t, "with the quorum back", leader.Consume("t"), "a b c")
	})
}

func TestFullDisk(t *testing.T) {
	Run(t, Layout{Brokers: 1}, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1})
		c.CreateTopic("ballast", []int32{1})
		m.Produce("t", -1, "a")
		m.Produce("ballast", -1, strings.Repeat("x", 100_000))
		m.Disk.SetCapacity(m.Disk.Used() + 10)
		for i := range 3 {
			wantError(t, fmt.Sprint("write ", i), produceAll(m, "t", time.Second, plain, "refused").result(), kerr.KafkaStorageError)
		}
		if n := strings.Count(c.History.String(), "the disk refused"); n != 1 {
			t.Errorf("the full disk was logged %d times, want once", n)
		}
		wantLog(t, "reading", m.Consume("t"), "a")
		deletion := Ask[*kmsg.DeleteTopicsResponse](m, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"ballast"}})
		wantError(t, "deleting a topic", kerr.ErrorForCode(deletion.Topics[0].ErrorCode), nil)
		m.Produce("t", -1, "b")
		wantLog(t, "with room again", m.Consume("t"), "a b")
	})
}
