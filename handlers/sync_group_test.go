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

func TestSyncGroupRefusals(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		a, b := g.static("a"), g.static("b")
		g.form(a, b)
		type request = kmsg.SyncGroupRequest
		for name, tc := range map[string]struct {
			change func(*request)
			want   *kerr.Error
		}{
			"no group":           {func(r *request) { r.Group = "" }, kerr.InvalidGroupID},
			"an unknown group":   {func(r *request) { r.Group = "x" }, kerr.UnknownMemberID},
			"another's instance": {func(r *request) { r.MemberID = "x" }, kerr.FencedInstanceID},
			"an old generation":  {func(r *request) { r.Generation-- }, kerr.IllegalGeneration},
			"another protocol":   {func(r *request) { r.Protocol = new("x") }, kerr.InconsistentGroupProtocol},
			"no protocol type":   {func(r *request) { r.ProtocolType = nil }, kerr.InconsistentGroupProtocol},
		} {
			req := a.syncRequest(5)
			tc.change(req)
			wantCode(t, name, sim.Ask[*kmsg.SyncGroupResponse](g.m, req).ErrorCode, tc.want)
		}
		waiting := b.startSync(5)
		a.leave(5)
		wantCode(t, "waiting for a leader that left", waiting().ErrorCode, kerr.RebalanceInProgress)
	})
}

func TestLeaderThatNeverAssignsIsRemoved(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.form(a, b)
		waiting := b.startSync(5)
		a.stayFor(classicRebalance)
		wantCode(t, "the follower", waiting().ErrorCode, kerr.RebalanceInProgress)
		equal(t, "the next leader", b.join(9).LeaderID, b.memberID)
	})
}

func TestAssignmentThatCannotBeStoredIsNotHandedOut(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.form(a, b)
		waiting := b.startSync(5)
		g.refuseAppends(true)
		wantCode(t, "the leader", a.sync(5, a, b).ErrorCode, kerr.UnknownServerError)
		wantCode(t, "the follower", waiting().ErrorCode, kerr.UnknownServerError)
		g.wantState("afterwards", "PreparingRebalance 2")
	})
}
