package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestHeartbeatAtEveryVersion(t *testing.T) {
	runGroup(t, groupLayout(oneBroker), func(t *testing.T, base *testGroup) {
		eachVersion(base.m, kmsg.Heartbeat, func(v int16) {
			g := base.named("v%d", v)
			a, b := g.static("a"), g.static("b")
			wantCode(t, at(v, "an unknown group"), a.heartbeat(v), kerr.UnknownMemberID)
			g.form(a, b)
			wantCode(t, at(v, "before the assignment"), b.heartbeat(v), nil)
			a.sync(5)
			wantCode(t, at(v, "stable"), b.heartbeat(v), nil)
			stale := b.with(func(m *testMember) { m.generation-- })
			wantCode(t, at(v, "an old generation"), stale.heartbeat(v), kerr.IllegalGeneration)
			stale.memberID = "x"
			wantCode(t, at(v, "and a wrong id"), stale.heartbeat(v), since(v, 3, kerr.FencedInstanceID, kerr.UnknownMemberID))
			a.leave(5)
			wantCode(t, at(v, "while joins are collected"), b.heartbeat(v), kerr.RebalanceInProgress)
		})
		wantCode(t, "no group", base.named("").outsider().heartbeat(4), kerr.InvalidGroupID)
	})
}
