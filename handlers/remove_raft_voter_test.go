package handlers_test

import (
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/sim"
)

var dynamicTrio = sim.Layout{Brokers: 1, Controllers: 3, Dynamic: true}

func removeVoter(m *sim.Machine, req *kmsg.RemoveRaftVoterRequest) int16 {
	return sim.Ask[*kmsg.RemoveRaftVoterResponse](m, req).ErrorCode
}

func TestRemoveRaftVoterTakesTheLeadersVoteButNotTheLast(t *testing.T) {
	sim.Run(t, dynamicTrio, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		leader := func() *sim.Machine { return c.Node(ids.Node(quorumOf(m, 2).LeaderID)) }
		type request = kmsg.RemoveRaftVoterRequest
		for name, tc := range map[string]struct {
			edit func(*request)
			want *kerr.Error
		}{
			"another cluster":   {func(r *request) { r.ClusterID = new("other") }, kerr.InconsistentClusterID},
			"no node id":        {func(r *request) { r.VoterID = -1 }, kerr.InvalidRequest},
			"no directory id":   {func(r *request) { r.VoterDirectoryID = [16]byte{} }, kerr.InvalidRequest},
			"an observer":       {func(r *request) { r.VoterID, r.VoterDirectoryID = 1, m.DirectoryID() }, kerr.VoterNotFound},
			"another directory": {func(r *request) { r.VoterDirectoryID[0]++ }, kerr.VoterNotFound},
		} {
			req := leader().RemoveVoterRequest()
			tc.edit(req)
			wantCode(t, name, removeVoter(m, req), tc.want)
		}
		for range 2 {
			old := leader()
			wantCode(t, "removing the leader", removeVoter(m, old.RemoveVoterRequest()), nil)
			old.Kill() // The others must not need it any more.
		}
		wantCode(t, "removing the last", removeVoter(m, leader().RemoveVoterRequest()), kerr.VoterNotFound)
		equal(t, "the voters", memberIDs(quorumOf(m, 2).CurrentVoters), []int32{int32(leader().ID)})
	})
}

func TestNoRemovalLeavesAQuorumThatCannotCommit(t *testing.T) {
	sim.Run(t, dynamicTrio, func(t *testing.T, c *sim.Cluster) {
		m, dead := c.Node(1), c.Node(103)
		directory := dead.DirectoryID()
		dead.Kill()
		c.Node(101).Kill() // The next controller has never heard from the dead voter.
		c.Node(102).Kill()
		c.Node(101).Start()
		c.Node(102).Start()
		time.Sleep(5 * time.Second)
		for _, id := range []ids.Node{101, 102} {
			wantCode(t, "removing a live voter", removeVoter(m, c.Node(id).RemoveVoterRequest()), kerr.RequestTimedOut)
		}
		equal(t, "the dead voter's directory", quorumOf(m, 2).CurrentVoters[2].ReplicaDirectoryID, directory)
		wantCode(t, "removing the dead voter", removeVoter(m, dead.RemoveVoterRequest()), nil)
		equal(t, "the voters", c.Voters(), []ids.Node{101, 102})
	})
}

func TestVotersThatAreRemovedAtOnceLeaveOne(t *testing.T) {
	sim.Run(t, dynamicTrio, func(t *testing.T, c *sim.Cluster) {
		var callers sync.WaitGroup
		for _, id := range c.Voters() {
			req := c.Node(id).RemoveVoterRequest()
			callers.Go(func() { removeVoter(c.Node(1), req) })
		}
		callers.Wait()
		equal(t, "the listed voters", len(c.Voters()), 1)
		equal(t, "Raft's voters", memberIDs(quorumOf(c.Node(1), 2).CurrentVoters), []int32{int32(c.Voters()[0])})
	})
}

func TestAnInitialControllerIsRemovedByTheDirectoryIDThatItWasGiven(t *testing.T) {
	layout := dynamicTrio
	layout.Settings = []string{"initial.controllers=101@n101:9093,102@n102:9093,103@n103:9093:BwAAAAAAAAAAAAAAAAAAAA"}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		wantCode(t, "removing", removeVoter(c.Node(1), &kmsg.RemoveRaftVoterRequest{VoterID: 103, VoterDirectoryID: [16]byte{7}}), nil)
	})
}
