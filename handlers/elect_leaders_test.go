package handlers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

const preferred, unclean = 0, 1

var noRebalance = sim.Layout{Brokers: 3, Controllers: 1, Settings: []string{"auto.leader.rebalance.enable=false"}}

// elect asks for an election in a topic's first partition.
func elect(m *sim.Machine, version int16, kind int8, name string) int16 {
	return sim.Ask[*kmsg.ElectLeadersResponse](m, &kmsg.ElectLeadersRequest{
		Version: version, ElectionType: kind, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: name, Partitions: []int32{0}}},
	}).Topics[0].Partitions[0].ErrorCode
}

func leaderOf(t *testing.T, m *sim.Machine, name string) int32 {
	t.Helper()
	return describe(t, m, name).Partitions[0].Leader
}

func TestPreferredElectionAtEveryVersion(t *testing.T) {
	sim.Run(t, noRebalance, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(2)
		c.CreateTopic("t", []int32{1, 2})
		eachVersion(m, kmsg.ElectLeaders, func(v int16) {
			wantCode(t, at(v, "an unknown topic"), elect(m, v, preferred, "unknown"), kerr.UnknownTopicOrPartition)
			wantCode(t, at(v, "while it leads"), elect(m, v, preferred, "t"), kerr.ElectionNotNeeded)
			c.Node(1).Kill()
			m.AwaitState("t", 2, 2)
			wantCode(t, at(v, "while it is away"), elect(m, v, preferred, "t"), kerr.PreferredLeaderNotAvailable)
			c.Node(1).Start()
			m.AwaitState("t", 2, 1, 2)
			wantCode(t, at(v, "once it is back"), elect(m, v, preferred, "t"), nil)
			equal(t, at(v, "the leader"), leaderOf(t, c.Node(3), "t"), 1)
		})
		wantCode(t, "an unknown kind", elect(m, 2, 7, "t"), kerr.InvalidRequest)
	})
}

func TestElectionForAllTopicsNamesOnlyWhereOneWasNeeded(t *testing.T) {
	sim.Run(t, noRebalance, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		createTopics(m, 7, assigned("t", []int32{1, 2}, []int32{1, 2}))
		move(t, m, 2, 1)
		time.Sleep(10 * time.Minute)
		none := sim.Ask[*kmsg.ElectLeadersResponse](m, &kmsg.ElectLeadersRequest{Version: 2, Topics: []kmsg.ElectLeadersRequestTopic{}})
		equal(t, "an empty list", len(none.Topics), 0)
		equal(t, "the leader, left alone", leaderOf(t, m, "t"), 1)
		all := sim.Ask[*kmsg.ElectLeadersResponse](m, &kmsg.ElectLeadersRequest{Version: 2})
		equal(t, "a null list", all.Topics, []kmsg.ElectLeadersResponseTopic{{Topic: "t", Partitions: []kmsg.ElectLeadersResponseTopicPartition{{}}}})
		equal(t, "the leader", leaderOf(t, m, "t"), 2)
	})
}

func TestUncleanElection(t *testing.T) {
	sim.Run(t, noRebalance, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(3)
		c.CreateTopic("t", []int32{1, 2})
		c.Node(1).Produce("t", -1, "kept")
		wantCode(t, "with a leader", elect(m, 1, unclean, "t"), kerr.ElectionNotNeeded)
		c.Node(2).Kill()
		c.Node(1).Produce("t", -1, "lost")
		c.Node(1).Kill()
		m.AwaitState("t", -1)
		wantCode(t, "without a replica", elect(m, 1, unclean, "t"), kerr.EligibleLeadersNotAvailable)
		c.Node(2).Start()
		c.AwaitReady()
		time.Sleep(time.Minute)
		equal(t, "the leader, unasked", leaderOf(t, m, "t"), -1)
		wantCode(t, "with a stale replica", elect(m, 2, unclean, "t"), nil)
		equal(t, "records", c.Node(2).Consume("t"), []string{"kept"})
	})
}

func TestLeadershipReturnsByItself(t *testing.T) {
	for interval, checks := range map[int][]time.Duration{
		2:  {2 * time.Second, 4 * time.Second},
		60: {5 * time.Second, 65 * time.Second},
	} {
		layout := sim.Layout{Brokers: 2, Controllers: 1, Settings: []string{fmt.Sprint("leader.imbalance.check.interval.seconds=", interval)}}
		sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
			const margin = 500 * time.Millisecond
			m, start := c.Node(1), time.Now()
			c.CreateTopic("t", []int32{1, 2})
			leader, follower := int32(1), int32(2)
			for _, check := range checks {
				move(t, m, follower, leader)
				time.Sleep(check - margin - time.Since(start))
				equal(t, fmt.Sprint("just before ", check), leaderOf(t, m, "t"), leader)
				time.Sleep(2 * margin)
				equal(t, fmt.Sprint("just after ", check), leaderOf(t, m, "t"), follower)
				leader, follower = follower, leader
			}
		})
	}
}
