package quorum

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
)

func TestLearnersFollowButDoNotCount(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		leader := c.leader(0)
		leader.put("a")
		followers := c.others(leader)
		c.start(4, 5)
		c.expect(promptly, "a")
		c.expectMembers(0, "1 2 3 (4) (5)")
		followers[0].kill()
		followers[1].kill()
		if err := leader.try(eventually, "b"); !errors.Is(err, ErrNotLeader) {
			t.Errorf("with one voter and two learners: %v", err)
		}
		c.expect(0, "a")
	})
}

func TestWipedLearnerReplacesItself(t *testing.T) {
	inTrio(t, func(_ *testing.T, c *cluster) {
		c.start(4)
		c.leader(promptly).put("a")
		c.host(4).kill()
		c.host(4).wipe()
		c.start(4)
		c.expect(promptly, "a")
		c.expectMembers(0, "1 2 3 (4)")
	})
}

func TestWipedVoterDoesNotInheritItsVote(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		leader := c.leader(0)
		wiped, stale := c.others(leader)[0], c.others(leader)[1]
		stale.kill()
		leader.put("a")
		leader.kill()
		wiped.kill()
		wiped.wipe()

		// Together these two would be a majority that has never heard of the item.
		c.start(wiped.id, stale.id)
		time.Sleep(eventually)
		if w, s := wiped.status(), stale.status(); w.Votes || w.Leader != NoLeader || s.Leader != NoLeader {
			t.Fatalf("wiped: %+v, stale: %+v", w, s)
		}

		c.start(leader.id)
		c.await(timeout, "the wiped node votes", func() bool { return wiped.status().Votes })
		c.expectMembers(0, "1 2 3")
		c.expect(0, "a")
		c.leader(0).kill()
		c.leader(promptly).put("b")
		c.expect(0, "a", "b")
	})
}

func TestLoneNodeHandsOverToControllers(t *testing.T) {
	for want, controllers := range map[string][]ids.Node{
		"(1) (2) 10":       {10},
		"(1) (2) 10 11 12": {10, 11, 12},
	} {
		inCluster(t, nil, func(t *testing.T, c *cluster) {
			c.start(1)
			lone := c.leader(0)
			lone.put("a")
			lone.kill()
			all := append([]ids.Node{1, 2}, controllers...)
			for _, id := range all {
				c.host(id).voters, c.host(id).joining = votersOf(controllers...), true
			}
			c.start(all...)
			c.expectMembers(promptly, want)
			c.leader(promptly).put("b")
			c.expect(0, "a", "b")
			if s := lone.status(); s.Votes || s.ClusterID != c.host(10).clusterID {
				t.Errorf("the once lone node: %+v", s)
			}

			for _, h := range c.running() {
				h.powerOff(nil)
			}
			c.start(controllers...)
			c.leader(promptly)
			c.expect(0, "a", "b")
		})
	}
}

func TestVoteNeedsBothSidesToAgree(t *testing.T) {
	inTrio(t, func(_ *testing.T, c *cluster) {
		c.host(4).voters = votersOf(1, 2, 3, 4)
		c.start(4)
		follower := c.others(c.leader(promptly))[0]
		follower.kill()
		follower.voters = slices.DeleteFunc(votersOf(1, 2, 3), func(v config.Voter) bool { return v.ID == follower.id })
		c.start(follower.id)
		time.Sleep(eventually)
		c.expectMembers(0, "1 2 3 (4)")
	})
}

func TestForgetRemovesOnlyUnlinkedLearners(t *testing.T) {
	inTrio(t, func(_ *testing.T, c *cluster) {
		leader := c.leader(0)
		voter := c.others(leader)[0]
		c.start(4, 5, 6)
		c.expectMembers(promptly, "1 2 3 (4) (5) (6)")
		voter.kill()
		c.host(4).kill()
		c.host(5).kill()
		c.await(0, "unlinked", func() bool { return !leader.Linked(4) && !leader.Linked(5) && leader.Linked(6) })
		for _, id := range []ids.Node{voter.id, 4, 5, 6, 7} {
			leader.Forget(id)
		}
		c.expectMembers(0, "1 2 3 (6)")
		leader.put("a")
		c.start(4)
		c.expect(promptly, "a")
	})
}

func TestDescribe(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		c.start(4)
		leader := c.leader(promptly)
		c.expectMembers(0, "1 2 3 (4)")
		c.host(4).kill()
		died := time.Now()
		time.Sleep(timeout)
		leader.put("a")
		c.expect(0, "a")
		d, err := leader.Describe(t.Context())
		if err != nil || d.Leader != leader.id || d.Term != leader.status().Term || d.Commit != 4 || len(d.Members) != 4 {
			t.Fatalf("got %+v, %v", d, err)
		}
		for i, got := range d.Members {
			h := c.host(ids.Node(i + 1))
			want := Member{Peer{NodeID: h.id, DirectoryID: h.directory}, true, true, 4, time.Now(), time.Now()}
			if h.id == 4 {
				want = Member{Peer{NodeID: 4, DirectoryID: h.directory}, false, false, 3, died, died}
			}
			got.Introduction = nil // empty, as these nodes have none
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
		if _, err := c.others(leader)[0].Describe(t.Context()); !errors.Is(err, ErrNotLeader) {
			t.Errorf("at a follower: %v", err)
		}
	})
}

func TestRestartKeepsTheLastMembershipChange(t *testing.T) {
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		c.start(1)
		lone := c.leader(0)
		lone.kill()
		lone.voters, c.host(10).voters, c.host(10).joining = votersOf(10), votersOf(10), true
		c.start(1)
		c.leader(0)
		c.net.Delay("n1", "n10", time.Millisecond) // no entry of the new leader arrives in time
		c.start(10)
		for status, changed := lone.Status(); status.Votes; status, changed = lone.Status() {
			<-changed
		}
		c.host(10).kill()
		lone.powerOff(nil)
		c.start(1)
		time.Sleep(timeout)
		if lone.status().Votes {
			t.Error("the demoted node votes again")
		}
	})
}
