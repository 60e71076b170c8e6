package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestSyncGroupAtEveryVersion(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, base *testGroup) {
		eachVersion(base.m, kmsg.SyncGroup, func(v int16) {
			g := base.named("v%d", v)
			leader, early, omitted := g.outsider(), g.outsider(), g.outsider()
			g.form(leader, early, omitted)
			waiting := early.startSync(v)
			g.wantState(at(v, "before the leader's"), "CompletingRebalance 3")
			equal(t, at(v, "the leader"), *leader.sync(v, leader, early), kmsg.SyncGroupResponse{
				Version: v, ProtocolType: since(v, 5, new("consumer"), nil), Protocol: since(v, 5, new("range"), nil), MemberAssignment: []byte(leader.memberID),
			})
			equal(t, at(v, "the follower that waited"), string(waiting().MemberAssignment), early.memberID)
			equal(t, at(v, "the one left out"), omitted.sync(v, omitted).MemberAssignment, []byte{})
		})
	})
}

func TestSyncGroup5MustNameTheProtocolType(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		m := g.outsider()
		g.form(m)
		req := m.syncRequest(5)
		req.ProtocolType = nil
		wantCode(t, "no protocol type", sim.Ask[*kmsg.SyncGroupResponse](g.m, req).ErrorCode, kerr.InconsistentGroupProtocol)
	})
}
