package handlers_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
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

func TestJoinGroupRefusals(t *testing.T) {
	runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
		g.stable(g.static("a"))
		type request = kmsg.JoinGroupRequest
		long := strings.Repeat("x", 1<<15)
		for name, tc := range map[string]struct {
			change func(*request)
			want   *kerr.Error
		}{
			"no group":              {func(r *request) { r.Group = "" }, kerr.InvalidGroupID},
			"an endless group id":   {func(r *request) { r.Group = long }, kerr.InvalidGroupID},
			"an endless instance":   {func(r *request) { r.InstanceID = &long }, kerr.InvalidRequest},
			"too short a session":   {func(r *request) { r.SessionTimeoutMillis = 5999 }, kerr.InvalidSessionTimeout},
			"the shortest session":  {func(r *request) { r.SessionTimeoutMillis = 6000 }, kerr.MemberIDRequired},
			"the longest session":   {func(r *request) { r.SessionTimeoutMillis = 1800000 }, kerr.MemberIDRequired},
			"too long a session":    {func(r *request) { r.SessionTimeoutMillis = 1800001 }, kerr.InvalidSessionTimeout},
			"an invented id":        {func(r *request) { r.MemberID = "x" }, kerr.UnknownMemberID},
			"an id and a new group": {func(r *request) { r.Group, r.MemberID = "new", "x" }, kerr.UnknownMemberID},
			"another's instance":    {func(r *request) { r.MemberID, r.InstanceID = "x", new("a") }, kerr.FencedInstanceID},
			"another type":          {func(r *request) { r.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
			"no common protocol":    {func(r *request) { r.Protocols[0].Name = "sticky" }, kerr.InconsistentGroupProtocol},
			"no protocol":           {func(r *request) { r.Group, r.Protocols = "new", nil }, kerr.InconsistentGroupProtocol},
			"too many protocols":    {func(r *request) { r.Protocols = slices.Repeat(r.Protocols, 65) }, kerr.InconsistentGroupProtocol},
		} {
			req := g.outsider().joinRequest(9)
			tc.change(req)
			wantCode(t, name, sim.Ask[*kmsg.JoinGroupResponse](g.m, req).ErrorCode, tc.want)
		}
		wantCode(t, "at another broker", g.bystander().outsider().join(9).ErrorCode, kerr.NotCoordinator)
		g.wantState("after them all", "Stable 1")
		g.named("new").wantState("the group that nobody got into", "Dead 0")
	})
}

func TestRebalanceCollectsEveryMemberAndVotes(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		a, b, c := g.outsider(), g.outsider(), g.outsider()
		a.protocols, b.protocols, c.protocols = []string{"range", "sticky"}, []string{"own", "sticky", "range"}, []string{"sticky", "range"}
		g.stable(a)
		joinB, joinC := b.startJoin(3), c.startJoin(3)
		g.wantState("while a has not joined", "PreparingRebalance 3")
		leader, follower := a.join(3), joinB()
		joinC()
		equal(t, "the protocol", *leader.Protocol, "sticky")
		equal(t, "the members that each is told of", []int{len(leader.Members), len(follower.Members)}, []int{3, 0})
		equal(t, "the leader", follower.LeaderID, a.memberID)
		equal(t, "the generations", []int32{a.generation, b.generation, c.generation}, []int32{2, 2, 2})
	})
}

func TestWhichRejoinStartsARebalance(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.form(a, b)
		equal(t, "the leader that missed its answer", len(a.join(9).Members), 2)
		a.sync(5)
		equal(t, "an unchanged follower", b.join(9).Generation, 2)
		g.wantState("after it", "Stable 2")

		b.subscription = []byte("changed")
		displaced := b.startJoin(9)
		joined := b.startJoin(9)
		wantCode(t, "a join that was repeated", displaced().ErrorCode, kerr.RebalanceInProgress)
		a.join(9)
		equal(t, "a changed follower", joined().Generation, 3)

		a.sync(5)
		joined = a.startJoin(9)
		b.join(9)
		equal(t, "an unchanged leader", joined().Generation, 4)
	})
}

func TestRebalanceTimeoutRemovesThoseWhoDoNotJoin(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.stable(a)
		joined := b.startJoin(3)
		a.stayFor(classicRebalance - time.Second)
		g.wantState("three sessions later", "PreparingRebalance 2")
		equal(t, "the rest of the wait", timed(func() { equal(t, "the leader", joined().LeaderID, b.memberID) }), time.Second)
		wantCode(t, "the idler", a.heartbeat(4), kerr.UnknownMemberID)
	})
}

func TestOfferedIDHoldsUpOnlyLaterRebalances(t *testing.T) {
	for name, tc := range map[string]struct {
		settings []string
		// age is the time between the first generation and the second rebalance.
		age, first, second time.Duration
	}{
		"by default, while the group is new": {age: 3*time.Second - time.Millisecond},
		"by default, later":                  {age: 3 * time.Second, second: classicSession - 3*time.Second},
		"with a delay of 0":                  {settings: []string{noInitialDelay}, second: classicSession},
		"with a delay": {
			settings: []string{"group.initial.rebalance.delay.ms=1000"}, first: time.Second, second: classicSession - time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			runGroup(t, groupLayout(oneBroker, tc.settings...), func(t *testing.T, g *testGroup) {
				late, a := g.outsider(), g.outsider()
				late.join(9)
				equal(t, "the first rebalance", timed(func() { g.form(a) }), tc.first)
				time.Sleep(tc.age)
				equal(t, "the second", timed(func() { g.form(a, g.outsider()) }), tc.second)
				if tc.second > 0 {
					wantCode(t, "the expired id", late.join(9).ErrorCode, kerr.UnknownMemberID)
				}
			})
		})
	}
}

func TestOfferedIDOutlastsTheFirstRebalance(t *testing.T) {
	runGroup(t, groupLayout(oneBroker, noInitialDelay), func(t *testing.T, g *testGroup) {
		late, a := g.outsider(), g.outsider()
		late.join(9)
		g.form(a)
		wantCode(t, "leaving", a.leave(3), nil)
		g.outsider().join(9)
		equal(t, "the wait in a group that is empty again", timed(func() { wantCode(t, "the id", late.join(9).ErrorCode, nil) }), 0)
	})
}

func TestInitialDelayIsExtendedForNewcomers(t *testing.T) {
	runGroup(t, groupLayout(oneBroker, "group.initial.rebalance.delay.ms=3000"), func(t *testing.T, g *testGroup) {
		equal(t, "alone", timed(func() { g.named("alone").outsider().join(3) }), 3*time.Second)
		first := g.outsider().startJoin(3)
		time.Sleep(time.Second)
		equal(t, "a second later", timed(func() { g.outsider().join(3) }), 5*time.Second)
		equal(t, "the members of the first generation", len(first().Members), 2)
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

		g.refuseAppends(true)
		wantCode(t, "a return that cannot be stored", g.static("a").join(9).ErrorCode, kerr.UnknownServerError)
		g.refuseAppends(false)
		wantCode(t, "the member that it would have replaced", a.heartbeat(4), nil)
		g.failOver()
		wantCode(t, "the latest id at the next coordinator", a.heartbeat(4), nil)
		wantCode(t, "the other member", b.heartbeat(4), nil)
	})
}

func TestStaticMemberKeepsItsPlaceThroughARebalance(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		a, b := g.static("a"), g.static("b")
		g.stable(a, b)
		fenced := a.startJoin(9)
		joined := g.static("a").startJoin(9)
		wantCode(t, "the join of the old incarnation", fenced().ErrorCode, kerr.FencedInstanceID)
		b.stayFor(classicRebalance)
		equal(t, "the members, of which one did not join", len(joined().Members), 2)
	})
}

func TestGroupSizeLimits(t *testing.T) {
	runGroup(t, groupLayout(oneBroker, "group.max.size=2"), func(t *testing.T, g *testGroup) {
		g.stable(g.static("a"), g.static("b"))
		wantCode(t, "a third member", g.outsider().join(9).ErrorCode, kerr.GroupMaxSizeReached)
		wantCode(t, "a static member's return", g.static("b").join(9).ErrorCode, nil)

		crowd := g.named("crowd")
		for range 1000 {
			wantCode(t, "asking for an id", crowd.outsider().join(9).ErrorCode, kerr.MemberIDRequired)
		}
		wantCode(t, "asking for one too many", crowd.outsider().join(9).ErrorCode, kerr.CoordinatorLoadInProgress)
		time.Sleep(classicSession + time.Second)
		wantCode(t, "once they have expired", crowd.outsider().join(9).ErrorCode, kerr.MemberIDRequired)
	})
}

func TestGenerationThatCannotBeStoredIsNotAnnounced(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.stable(a)
		g.refuseAppends(true)
		joined := b.startJoin(3)
		wantCode(t, "the old member", a.join(3).ErrorCode, kerr.UnknownServerError)
		wantCode(t, "the new member", joined().ErrorCode, kerr.UnknownServerError)
		g.refuseAppends(false)
		g.wantState("without the member that never learnt its id", "PreparingRebalance 1")
		equal(t, "the next generation", a.join(3).Generation, 2)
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
