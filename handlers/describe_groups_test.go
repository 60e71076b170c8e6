package handlers_test

import (
	"math"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestDescribeGroupsAtEveryVersion(t *testing.T) {
	runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
		m := g.static("a")
		g.form(m)
		early := g.describe(6)
		equal(t, "before the assignment", []string{early.State, early.Protocol, string(early.Members[0].ProtocolMetadata)}, []string{"CompletingRebalance", "", ""})
		m.sync(5, m)
		eachVersion(g.m, kmsg.DescribeGroups, func(v int16) {
			equal(t, at(v, "a stable group"), g.describe(v), kmsg.DescribeGroupsResponseGroup{
				Group: "g", State: "Stable", ProtocolType: "consumer", Protocol: "range", AuthorizedOperations: since[int32](v, 3, 3400, math.MinInt32),
				Members: []kmsg.DescribeGroupsResponseGroupMember{{
					MemberID: m.memberID, InstanceID: since(v, 4, m.instance, nil), ClientID: early.Members[0].ClientID, ClientHost: "/" + sim.ClientHost,
					ProtocolMetadata: m.subscription, MemberAssignment: []byte(m.memberID),
				}},
			})
			unknown := g.named("x").describe(v)
			equal(t, at(v, "an unknown group's state"), unknown.State, "Dead")
			wantCode(t, at(v, "its error"), unknown.ErrorCode, since(v, 6, kerr.GroupIDNotFound, nil))
			wantCode(t, at(v, "at another broker"), g.bystander().describe(v).ErrorCode, kerr.NotCoordinator)
		})
	})
}
