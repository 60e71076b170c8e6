package group_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/coordinator/group"
)

func TestRebalanceCollectsEveryMemberAndVotes(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		a, b, c := g.outsider(), g.outsider(), g.outsider()
		a.protocols, b.protocols, c.protocols = []string{"range", "sticky"}, []string{"own", "sticky", "range"}, []string{"sticky", "range"}
		g.stable(a)
		joinB, joinC := b.startJoin(3), c.startJoin(3)
		g.wantState("while a has not joined", "PreparingRebalance 3")
		leader, follower := a.join(3), joinB()
		joinC()
		equal(t, "the protocol", leader.Protocol, "sticky")
		equal(t, "the members that each is told of", []int{len(leader.Members), len(follower.Members)}, []int{3, 0})
		equal(t, "the leader", follower.Leader, a.memberID)
		equal(t, "the generations", []int32{a.generation, b.generation, c.generation}, []int32{2, 2, 2})
	})
}

func TestRebalanceTimeoutRemovesThoseWhoDoNotJoin(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.stable(a)
		joined := b.startJoin(3)
		a.stayFor(classicRebalance - time.Second)
		g.wantState("three sessions later", "PreparingRebalance 2")
		equal(t, "the rest of the wait", timed(func() { equal(t, "the leader", joined().Leader, b.memberID) }), time.Second)
		wantErr(t, "the idler", a.heartbeat(), kerr.UnknownMemberID)
	})
}

func TestInitialDelayIsExtendedForNewcomers(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		equal(t, "alone", timed(func() { g.named("alone").outsider().join(3) }), 3*time.Second)
		first := g.outsider().startJoin(3)
		time.Sleep(time.Second)
		equal(t, "a second later", timed(func() { g.outsider().join(3) }), 5*time.Second)
		equal(t, "the members of the first generation", len(first().Members), 2)
	}, "group.initial.rebalance.delay.ms=3000")
}

func TestGenerationThatCannotBeStoredIsNotAnnounced(t *testing.T) {
	eachAppendFailure(t, func(t *testing.T, g *testGroup, fail func() func(), want *kerr.Error) {
		a, b := g.outsider(), g.outsider()
		g.stable(a)
		mend := fail()
		joined := b.startJoin(3)
		wantErr(t, "the old member", a.join(3).err, want)
		wantErr(t, "the new member", joined().err, want)
		mend()
		g.wantState("without the member that never learnt its id", "PreparingRebalance 1")
		equal(t, "the next generation", a.join(3).Generation, 2)
	})
}

func TestAGenerationIsAnnouncedOnlyOnceItIsCommitted(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		release := g.broker.HoldCommits(metadata.OffsetsTopic)
		joined := g.outsider().startJoin(3)
		wantErr(t, "joining while nothing commits", joined().err, kerr.CoordinatorNotAvailable)
		release()
		g.wantState("the generation that nobody heard of", "CompletingRebalance 1")
	})
}

func TestSyncGroupRefusals(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		a, b := g.static("a"), g.static("b")
		g.form(a, b)
		type request = group.SyncRequest
		for name, tc := range map[string]struct {
			change func(*request)
			want   *kerr.Error
		}{
			"no group":           {func(r *request) { r.Group = "" }, kerr.InvalidGroupID},
			"an unknown group":   {func(r *request) { r.Group = "x" }, kerr.UnknownMemberID},
			"another's instance": {func(r *request) { r.MemberID = "x" }, kerr.FencedInstanceID},
			"an old generation":  {func(r *request) { r.Generation-- }, kerr.IllegalGeneration},
			"another protocol":   {func(r *request) { r.Protocol = new("x") }, kerr.InconsistentGroupProtocol},
		} {
			req := a.syncRequest()
			tc.change(&req)
			_, err := g.groups.Sync(t.Context(), req)
			wantErr(t, name, err, tc.want)
		}
		waiting := b.startSync()
		a.leave()
		wantErr(t, "waiting for a leader that left", waiting().err, kerr.RebalanceInProgress)
	})
}

func TestLeaderThatNeverAssignsIsRemoved(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.form(a, b)
		waiting := b.startSync()
		a.stayFor(classicRebalance)
		wantErr(t, "the follower", waiting().err, kerr.RebalanceInProgress)
		equal(t, "the next leader", b.join(9).Leader, b.memberID)
	})
}

func TestAssignmentThatCannotBeStoredIsNotHandedOut(t *testing.T) {
	eachAppendFailure(t, func(t *testing.T, g *testGroup, fail func() func(), want *kerr.Error) {
		a, b := g.outsider(), g.outsider()
		g.form(a, b)
		waiting := b.startSync()
		fail()
		wantErr(t, "the leader", a.sync(a, b).err, want)
		wantErr(t, "the follower", waiting().err, want)
		g.wantState("afterwards", "PreparingRebalance 2")
	})
}

func TestSessionCountsFromTheLastHeartbeatOrCommit(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		m := g.outsider()
		g.stable(m)
		m.stayFor(time.Minute)
		time.Sleep(classicSession - time.Second)
		wantErr(t, "committing", m.commit("t", 1), nil)
		time.Sleep(classicSession - time.Millisecond)
		g.wantState("just before the timeout", "Stable 1")
		time.Sleep(2 * time.Millisecond)
		g.wantState("just after it", "Empty 0")
	})
}
