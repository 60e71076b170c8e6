package handlers_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestJoinGroupAtEveryVersion(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		eachVersion(g.m, kmsg.JoinGroup, func(v int16) {
			m := g.named("v%d", v).outsider()
			if v >= 4 {
				first := m.join(v)
				equal(t, at(v, "without an id"), *first, kmsg.JoinGroupResponse{
					Version: v, ErrorCode: kerr.MemberIDRequired.Code, Generation: -1, MemberID: m.memberID, Protocol: since(v, 7, nil, new("")), Members: first.Members,
				})
			}
			var resp *kmsg.JoinGroupResponse
			equal(t, at(v, "the wait"), timed(func() { resp = m.join(v) }), 0)
			equal(t, at(v, "joining"), *resp, kmsg.JoinGroupResponse{
				Version: v, Generation: 1, ProtocolType: since(v, 7, new("consumer"), nil), Protocol: new("range"), LeaderID: m.memberID, MemberID: m.memberID,
				Members: []kmsg.JoinGroupResponseMember{{MemberID: m.memberID, ProtocolMetadata: m.subscription}},
			})
		})
	})
}

func TestStaticMemberReturnsWithoutARebalance(t *testing.T) {
	runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
		a, b := g.static("a"), g.static("b")
		g.stable(a, b)
		assignment := []byte(a.memberID)
		for v := int16(5); v <= 9; v++ {
			next := g.static("a")
			resp := next.join(v)
			equal(t, at(v, "the generation"), resp.Generation, 2)
			equal(t, at(v, "the leader"), resp.LeaderID, since(v, 9, next.memberID, a.memberID))
			equal(t, at(v, "skipping"), resp.SkipAssignment, v >= 9)
			equal(t, at(v, "the members"), len(resp.Members), since(v, 9, 2, 0))
			equal(t, at(v, "the assignment"), next.sync(5).MemberAssignment, assignment)
			wantCode(t, at(v, "the old id"), a.heartbeat(4), kerr.FencedInstanceID)
			wantCode(t, at(v, "its commit"), a.commit(g.topic, 1), kerr.FencedInstanceID)
			a = next
		}

		g.failOver()
		wantCode(t, "the latest id at the next coordinator", a.heartbeat(4), nil)
		wantCode(t, "the other member", b.heartbeat(4), nil)
	})
}

func TestFailoverNeverReusesAGeneration(t *testing.T) {
	runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.stable(a)
		g.form(a, b)
		g.failOver()
		wantCode(t, "the assignment of generation 2", a.sync(5, a, b).ErrorCode, kerr.RebalanceInProgress)
		g.stable(a, b)
		equal(t, "the generation", a.generation, 3)

		wantCode(t, "committing", b.commit(g.topic, 7), nil)
		g.failOver()
		equal(t, "the assignment after another failover", string(b.sync(5).MemberAssignment), b.memberID)
		g.wantOffsets("the offsets", "t/0=7")
		b.stayFor(classicSession + time.Second)
		g.wantState("once the silent member's session is over", "PreparingRebalance 1")
	})
}

func TestOnlyTheCoordinatorTakesJoinsAndCommits(t *testing.T) {
	runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
		wantCode(t, "a join at another broker", g.bystander().outsider().join(9).ErrorCode, kerr.NotCoordinator)
		wantCode(t, "a commit there", g.bystander().outsider().commit(g.topic, 7), kerr.NotCoordinator)
		g.wantState("after both", "Dead 0")
	})
}
