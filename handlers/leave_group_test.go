package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

func TestLeaveGroupAtEveryVersion(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, base *testGroup) {
		eachVersion(base.m, kmsg.LeaveGroup, func(v int16) {
			g := base.named("v%d", v)
			a, b := g.outsider(), g.outsider()
			wantCode(t, at(v, "an unknown group"), a.leave(v), kerr.UnknownMemberID)
			g.stable(a, b)
			wantCode(t, at(v, "leaving"), a.leave(v), nil)
			wantCode(t, at(v, "twice"), a.leave(v), kerr.UnknownMemberID)
			g.wantState(at(v, "with one left"), "PreparingRebalance 1")
			wantCode(t, at(v, "the last"), b.leave(v), nil)
			g.wantState(at(v, "with none"), "Empty 0")
		})
		wantCode(t, "no group", base.named("").outsider().leave(5), kerr.InvalidGroupID)
	})
}

func TestLeaveGroupAnswersEachMember(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		pending := g.outsider()
		g.stable(g.static("a"), g.static("b"))
		pending.join(9)
		resp := sim.Ask[*kmsg.LeaveGroupResponse](g.m, &kmsg.LeaveGroupRequest{Version: 5, Group: g.id, Members: []kmsg.LeaveGroupRequestMember{
			{InstanceID: new("a")}, {MemberID: "x", InstanceID: new("b")}, {InstanceID: new("c")}, {MemberID: pending.memberID},
		}})
		equal(t, "the members", resp.Members, []kmsg.LeaveGroupResponseMember{
			{InstanceID: new("a")},
			{MemberID: "x", InstanceID: new("b"), ErrorCode: kerr.FencedInstanceID.Code},
			{InstanceID: new("c"), ErrorCode: kerr.UnknownMemberID.Code},
			{MemberID: pending.memberID},
		})
		g.wantState("afterwards", "PreparingRebalance 1")
	})
}
