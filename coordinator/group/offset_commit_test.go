package group_test

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestWhoMayCommitWhen(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		a, b := g.outsider(), g.outsider()
		g.form(a, b)
		wantErr(t, "before the assignment", a.commit("t", 1), kerr.RebalanceInProgress)
		a.sync()
		wantErr(t, "stable", a.commit("t", 2), nil)
		b.leave()
		wantErr(t, "while joins are collected", a.commit("t", 3), nil)
		wantErr(t, "an outsider", g.outsider().commit("t", 4), kerr.UnknownMemberID)
		wantErr(t, "a member that left", b.commit("t", 5), kerr.UnknownMemberID)
		wantErr(t, "an old generation", a.with(func(m *testMember) { m.generation-- }).commit("t", 6), kerr.IllegalGeneration)
		g.wantOffsets("after them all", "t/0=3")
		a.leave()
		wantErr(t, "an outsider, once the group is empty", g.outsider().commit("t", 8), nil)
	})
}

func TestOffsetCommitLimits(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		wantErr(t, "an endless group id", g.named("%32768s", "").outsider().commit("t", 1), kerr.InvalidGroupID)
		longest := g.named("%32767s", "")
		for _, n := range []int{40, 4000} { // above max.message.bytes, and far above
			req := longest.outsider().commitRequest("t", 0, 1)
			req.Offsets = slices.Repeat(req.Offsets, n)
			wantErr(t, "too large a commit", g.send(req), kerr.InvalidCommitOffsetSize)
		}
		wantErr(t, "the longest group id", longest.outsider().commit("t", 2), nil)
		g.reload()
		longest.wantOffsets("after a restart", "t/0=2")
	})
}

func TestGroupsAndOffsetsSurviveCompaction(t *testing.T) {
	runGroup(t, func(t *testing.T, g *testGroup) {
		m, gone := g.outsider(), g.named("gone")
		g.compactEagerly()
		gone.outsider().mustCommit("t", 1)
		wantErr(t, "deleting", gone.delete(), nil)
		g.stable(m)
		for offset := range int64(50) {
			m.mustCommit("t", offset)
			m.stayFor(time.Second)
		}
		m.stayFor(time.Minute)
		if left := len(g.log()); left > 10 {
			t.Fatalf("%d records are left", left)
		}
		g.reload()
		g.wantOffsets("the offsets", "t/0=49")
		equal(t, "the assignment", string(m.sync().Assignment), m.memberID)
		gone.wantState("the deleted group", "Dead 0")
	})
}
