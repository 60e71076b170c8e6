package handlers_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDeleteGroupsAtEveryVersion(t *testing.T) {
	runGroup(t, groupLayout(threeBrokers), func(t *testing.T, g *testGroup) {
		eachVersion(g.m, kmsg.DeleteGroups, func(v int16) {
			m := g.outsider()
			wantCode(t, at(v, "an unknown group"), g.delete(v), kerr.GroupIDNotFound)
			g.stable(m)
			m.commit(g.topic, 1)
			wantCode(t, at(v, "with a member"), g.delete(v), kerr.NonEmptyGroup)
			m.leave(5)
			wantCode(t, at(v, "at another broker"), g.bystander().delete(v), kerr.NotCoordinator)
			wantCode(t, at(v, "without members"), g.delete(v), nil)
			g.wantOffsets(at(v, "its offsets"))
		})
		g.failOver()
		g.wantState("at the next coordinator", "Dead 0")
	})
}
