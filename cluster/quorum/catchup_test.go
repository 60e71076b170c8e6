package quorum

import (
	"context"
	"slices"
	"testing"
	"time"
)

func TestCatchUpSeesAllThatWasCommitted(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		c.start(4)
		time.Sleep(eventually)
		leader, learner := c.leader(eventually), c.host(4)
		c.net.Delay(leader.name, learner.name, 20*time.Millisecond)
		leader.put("a")
		if got := learner.list.items(); len(got) > 0 {
			t.Fatalf("the learner has %q too soon for this test", got)
		}
		for _, h := range append([]*host{learner}, c.others(learner)...) {
			err := h.CatchUp(t.Context())
			if got := h.list.items(); err != nil || !slices.Equal(got, []string{"a"}) {
				t.Errorf("node %d holds %q after it has caught up: %v", h.id, got, err)
			}
		}
	})
}

func TestLeaderWithoutAMajorityCannotCatchUp(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		leader := c.leader(eventually)
		c.isolate(leader)
		ctx, cancel := context.WithTimeout(t.Context(), eventually)
		defer cancel()
		if leader.CatchUp(ctx) == nil {
			t.Error("a leader that is cut off vouches for its log")
		}
	})
}

func TestCatchUpAsksAgainWhenItsRequestIsLost(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		leader := c.leader(eventually)
		follower := c.others(leader)[0]
		c.net.Delay(follower.name, leader.name, 20*time.Millisecond)
		time.AfterFunc(10*time.Millisecond, func() { c.net.ResetBetween(follower.name, leader.name) })
		ctx, cancel := context.WithTimeout(t.Context(), eventually)
		defer cancel()
		if err := follower.CatchUp(ctx); err != nil {
			t.Errorf("the link broke while the request was on its way: %v", err)
		}
	})
}
