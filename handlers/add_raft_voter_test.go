package handlers_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/internal/sim"
)

func addVoter(m *sim.Machine, req *kmsg.AddRaftVoterRequest) int16 {
	return sim.Ask[*kmsg.AddRaftVoterResponse](m, req).ErrorCode
}

func kraftVersion(m *sim.Machine) int16 {
	req := &kmsg.ApiVersionsRequest{Version: 4, ClientSoftwareName: "test", ClientSoftwareVersion: "1"}
	req.Default()
	for _, f := range sim.Ask[*kmsg.ApiVersionsResponse](m, req).FinalizedFeatures {
		if f.Name == "kraft.version" {
			return f.MaxVersionLevel
		}
	}
	return 0
}

func setKRaftVersion(m *sim.Machine, level int16, upgradeType int8) int16 {
	return sim.Ask[*kmsg.UpdateFeaturesResponse](m, &kmsg.UpdateFeaturesRequest{
		Version:        1,
		FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "kraft.version", MaxVersionLevel: level, UpgradeType: upgradeType}},
	}).ErrorCode
}

func TestAddRaftVoterAtEveryVersion(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 3, Controllers: 1, Dynamic: true}, func(t *testing.T, c *sim.Cluster) {
		m := c.Node(3)
		equal(t, "kraft.version", kraftVersion(m), 1)
		eachVersion(m, kmsg.AddRaftVoter, func(v int16) {
			added := c.Node(ids.Node(v + 1))
			type request = kmsg.AddRaftVoterRequest
			for name, tc := range map[string]struct {
				edit func(*request)
				want *kerr.Error
			}{
				"another cluster":        {func(r *request) { r.ClusterID = new("other") }, kerr.InconsistentClusterID},
				"no node id":             {func(r *request) { r.VoterID = -1 }, kerr.InvalidRequest},
				"no directory id":        {func(r *request) { r.VoterDirectoryID = [16]byte{} }, kerr.InvalidRequest},
				"another listener":       {func(r *request) { r.Listeners[0].Name = "OTHER" }, kerr.InvalidRequest},
				"no host":                {func(r *request) { r.Listeners[0].Host = "" }, kerr.InvalidRequest},
				"a voter's id":           {func(r *request) { r.VoterID = 101 }, kerr.DuplicateVoter},
				"an unknown node":        {func(r *request) { r.VoterID = 9 }, kerr.RequestTimedOut},
				"another directory":      {func(r *request) { r.VoterDirectoryID[0]++ }, kerr.RequestTimedOut},
				"a closed port":          {func(r *request) { r.Listeners[0].Port = 1 }, kerr.RequestTimedOut},
				"the port for clients":   {func(r *request) { r.Listeners[0].Port = 9092 }, kerr.RequestTimedOut},
				"another node's address": {func(r *request) { r.Listeners[0].Host = m.Host }, kerr.RequestTimedOut},
			} {
				req := added.AddVoterRequest()
				req.Version = v
				tc.edit(req)
				wantCode(t, at(v, name), addVoter(m, req), tc.want)
			}
			req := added.AddVoterRequest()
			req.Version = v
			wantCode(t, at(v, "adding"), addVoter(m, req), nil)
			wantCode(t, at(v, "again"), addVoter(m, req), kerr.DuplicateVoter)
		})
		equal(t, "the voters", memberIDs(quorumOf(m, 2).CurrentVoters), []int32{1, 2, 101})
		equal(t, "their addresses", len(sim.Ask[*kmsg.DescribeQuorumResponse](m, quorumRequest(2, "__cluster_metadata", 0)).Nodes), 3)
	})
}

func TestANodeThatDoesNotKeepUpGetsNoVote(t *testing.T) {
	sim.Run(t, sim.Layout{Brokers: 2, Controllers: 1, Dynamic: true}, func(t *testing.T, c *sim.Cluster) {
		c.Cut(2, sim.FirstController)
		time.Sleep(1500 * time.Millisecond) // It is silent, but its link is still open.
		resp := sim.Ask[*kmsg.AddRaftVoterResponse](c.Node(1), c.Node(2).AddVoterRequest())
		wantCode(t, "adding", resp.ErrorCode, kerr.RequestTimedOut)
		if resp.ErrorMessage == nil || !strings.Contains(*resp.ErrorMessage, "has not caught up") {
			t.Errorf("got %+v, want a refusal for lagging", resp)
		}
		equal(t, "the voters", c.Voters(), []ids.Node{101})
	})
}

func TestOnlyAnUpgradeOfKRaftVersionLetsVotersChange(t *testing.T) {
	const upgrade, downgrade = 1, 2
	sim.Run(t, sim.Layout{Brokers: 1, Controllers: 3}, func(t *testing.T, c *sim.Cluster) {
		m, down := c.Node(1), c.Node(103)
		equal(t, "kraft.version", kraftVersion(m), 0)
		wantCode(t, "adding", addVoter(m, m.AddVoterRequest()), kerr.UnsupportedVersion)
		down.Kill()
		time.Sleep(5 * time.Second)
		wantCode(t, "while a voter is down", setKRaftVersion(m, 1, upgrade), kerr.InvalidUpdateVersion)
		down.Start()
		c.AwaitReady()
		wantCode(t, "upgrading", setKRaftVersion(m, 1, upgrade), nil)
		equal(t, "kraft.version", kraftVersion(m), 1)
		wantCode(t, "downgrading", setKRaftVersion(m, 0, downgrade), kerr.InvalidUpdateVersion)
		wantCode(t, "adding a node that is only a broker", addVoter(m, m.AddVoterRequest()), kerr.RequestTimedOut)
		wantCode(t, "removing", removeVoter(m, down.RemoveVoterRequest()), nil)
	})
}
