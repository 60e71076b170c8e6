package group_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/kserve-broker/kserve/coordinator/group"
)

func TestJoinGroupRefusals(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		g.stable(g.static("a"))
		type request = group.JoinRequest
		long := strings.Repeat("x", 1<<15)
		for name, tc := range map[string]struct {
			change func(*request)
			want   *kerr.Error
		}{
			"no group":              {func(r *request) { r.Group = "" }, kerr.InvalidGroupID},
			"an endless group id":   {func(r *request) { r.Group = long }, kerr.InvalidGroupID},
			"an endless instance":   {func(r *request) { r.InstanceID = long }, kerr.InvalidRequest},
			"too short a session":   {func(r *request) { r.SessionTimeout = 6*time.Second - 1 }, kerr.InvalidSessionTimeout},
			"the shortest session":  {func(r *request) { r.SessionTimeout = 6 * time.Second }, kerr.MemberIDRequired},
			"the longest session":   {func(r *request) { r.SessionTimeout = 30 * time.Minute }, kerr.MemberIDRequired},
			"too long a session":    {func(r *request) { r.SessionTimeout = 30*time.Minute + 1 }, kerr.InvalidSessionTimeout},
			"an invented id":        {func(r *request) { r.MemberID = "x" }, kerr.UnknownMemberID},
			"an id and a new group": {func(r *request) { r.Group, r.MemberID = "new", "x" }, kerr.UnknownMemberID},
			"another's instance":    {func(r *request) { r.MemberID, r.InstanceID = "x", "a" }, kerr.FencedInstanceID},
			"another type":          {func(r *request) { r.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
			"no common protocol":    {func(r *request) { r.Protocols[0].Name = "sticky" }, kerr.InconsistentGroupProtocol},
			"no protocol":           {func(r *request) { r.Group, r.Protocols = "new", nil }, kerr.InconsistentGroupProtocol},
			"too many protocols":    {func(r *request) { r.Protocols = slices.Repeat(r.Protocols, 65) }, kerr.InconsistentGroupProtocol},
		} {
			req := g.outsider().joinRequest(9)
			tc.change(&req)
			_, err := g.groups.Join(t.Context(), req)
			wantErr(t, name, err, tc.want)
		}
		g.wantState("after them all", "Stable 1")
		g.named("new").wantState("the group that nobody got into", "Dead 0")
	})
}

func TestWhichRejoinStartsARebalance(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.form(a, b)
		equal(t, "the leader that missed its answer", len(a.join(9).Members), 2)
		a.sync()
		equal(t, "an unchanged follower", b.join(9).Generation, 2)
		g.wantState("after it", "Stable 2")

		b.subscription = []byte("changed")
		displaced := b.startJoin(9)
		joined := b.startJoin(9)
		wantErr(t, "a join that was repeated", displaced().err, kerr.RebalanceInProgress)
		a.join(9)
		equal(t, "a changed follower", joined().Generation, 3)

		a.sync()
		joined = a.startJoin(9)
		b.join(9)
		equal(t, "an unchanged leader", joined().Generation, 4)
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
			runGroup(t, func(t *testing.T, g *testGroup) {
				late, a := g.outsider(), g.outsider()
				late.join(9)
				equal(t, "the first rebalance", timed(func() { g.form(a) }), tc.first)
				time.Sleep(tc.age)
				equal(t, "the second", timed(func() { g.form(a, g.outsider()) }), tc.second)
				if tc.second > 0 {
					wantErr(t, "the expired id", late.join(9).err, kerr.UnknownMemberID)
				}
			}, tc.settings...)
		})
	}
}

func TestOfferedIDOutlastsTheFirstRebalance(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		late, a := g.outsider(), g.outsider()
		late.join(9)
		g.form(a)
		a.leave()
		g.outsider().join(9)
		equal(t, "the wait in a group that is empty again", timed(func() { wantErr(t, "the id", late.join(9).err, nil) }), 0)
	}, noInitialDelay)
}

func TestStaticMemberKeepsItsPlaceThroughARebalance(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		a, b := g.static("a"), g.static("b")
		g.stable(a, b)
		fenced := a.startJoin(9)
		joined := g.static("a").startJoin(9)
		wantErr(t, "the join of the old incarnation", fenced().err, kerr.FencedInstanceID)
		b.stayFor(classicRebalance)
		equal(t, "the members, of which one did not join", len(joined().Members), 2)
	})
}

func TestGroupSizeLimits(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		g.stable(g.static("a"), g.static("b"))
		wantErr(t, "a third member", g.outsider().join(9).err, kerr.GroupMaxSizeReached)
		wantErr(t, "a static member's return", g.static("b").join(9).err, nil)

		crowd := g.named("crowd")
		for range 1000 {
			wantErr(t, "asking for an id", crowd.outsider().join(9).err, kerr.MemberIDRequired)
		}
		wantErr(t, "asking for one too many", crowd.outsider().join(9).err, kerr.CoordinatorLoadInProgress)
		time.Sleep(classicSession + time.Second)
		wantErr(t, "once they have expired", crowd.outsider().join(9).err, kerr.MemberIDRequired)
	}, "group.max.size=2")
}

func TestAStaticMemberIsReplacedOnlyIfThatCanBeStored(t *testing.T) {
	eachAppendFailure(t, func(t *testing.T, g *testGroup, fail func() func(), want *kerr.Error) {
		old, next := g.static("a"), g.static("a")
		g.stable(old, g.static("b"))
		mend := fail()
		wantErr(t, "a return that cannot be stored", g.static("a").join(9).err, want)
		mend()
		wantErr(t, "the member that it would have replaced", old.heartbeat(), nil)
		equal(t, "the generation after a return", next.join(9).Generation, 2)
		g.reload()
		wantErr(t, "the old id", old.heartbeat(), kerr.FencedInstanceID)
		equal(t, "the assignment of the new id", string(next.sync().Assignment), old.memberID)
	})
}
