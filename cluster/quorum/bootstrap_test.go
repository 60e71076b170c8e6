package quorum

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
)

func TestLoneNodeLeadsWithoutATimer(t *testing.T) {
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		h := c.host(0)
		var syncs atomic.Int32
		h.disk.Intercept(func(op vfs.Op, _ string) error {
			if op == vfs.OpSync {
				syncs.Add(1)
			}
			return nil
		})
		c.start(0)
		synctest.Wait()
		if got, want := h.status(), (Status{ClusterID: h.clusterID, Term: 2, Leading: true, Votes: true, Listed: true}); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		if len(h.clusterID) != 22 || syncs.Load() != 2 {
			t.Errorf("cluster id %q after %d file syncs, want 22 characters after 2", h.clusterID, syncs.Load())
		}
		h.put("a")
		ticking, _ := runOnLoop(t.Context(), h.Node, func(l *loop, p promise[bool]) { p.resolve(l.ticking, nil) })
		if ticking {
			t.Error("an idle lone node runs Raft's clock")
		}

		h.powerOff(nil)
		c.start(0)
		c.leader(0)
		c.expect(0, "a")
	})
}

func TestFoundingWaitsForEveryVoter(t *testing.T) {
	inCluster(t, []ids.Node{1, 2, 3}, func(t *testing.T, c *cluster) {
		c.start(1, 2, 4)
		time.Sleep(eventually)
		for _, h := range c.running() {
			if got := h.status(); got != (Status{Leader: NoLeader}) {
				t.Errorf("%s without voter 3: %+v", h.name, got)
			}
		}
		c.host(1).expectLogged(1, "cannot reach a voter")
		c.start(3)
		c.leader(promptly, c.host(1), c.host(2), c.host(3)).put("a")
		c.expect(maxRedial, "a")
		for _, h := range c.running() {
			if s := h.status(); s.ClusterID != c.host(1).clusterID || h.clusterID != s.ClusterID || s.Votes != (h.id != 4) {
				t.Errorf("%s: %+v, saved %q", h.name, s, h.clusterID)
			}
		}
	})
}

func TestClusterIsNeverFoundedTwice(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		id := c.host(3).status().ClusterID
		for _, h := range c.running() {
			h.kill()
		}
		c.host(1).wipe()
		c.host(2).wipe()
		c.start(1, 2)
		time.Sleep(eventually)
		c.start(3)
		time.Sleep(eventually)
		for _, h := range c.running() {
			// Two of three disks are gone, and with them the majority.
			if s := h.status(); s.ClusterID != id || s.Leader != NoLeader || s.Votes != (h.id == 3) {
				t.Errorf("%s: %+v, want cluster %s with no leader", h.name, s, id)
			}
		}
	})
}

func TestJoiningNodeNeverFounds(t *testing.T) {
	inCluster(t, []ids.Node{1}, func(t *testing.T, c *cluster) {
		c.host(1).joining = true
		c.start(1)
		time.Sleep(eventually)
		if got := c.host(1).status(); got != (Status{Leader: NoLeader}) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestWholeClusterRestartsPromptly(t *testing.T) {
	inTrio(t, func(_ *testing.T, c *cluster) {
		c.leader(0).put("a", "b")
		for _, order := range [][]ids.Node{{1, 2, 3}, {3, 2, 1}, {2, 3, 1}} {
			for _, h := range c.running() {
				h.powerOff(nil)
			}
			for _, id := range order {
				c.start(id)
				time.Sleep(3 * time.Millisecond)
			}
			c.leader(promptly)
			c.expect(0, "a", "b")
		}
	})
}

func TestLogThatIsNotThisNodesIsRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*host)
		want   string
	}{
		"log missing":       {func(h *host) { h.disk = vfs.NewMem() }, "is missing, but the data directory belongs to cluster"},
		"another cluster":   {func(h *host) { h.clusterID = "other" }, "but the data directory to cluster other"},
		"another directory": {func(h *host) { h.directory[1]++ }, "was written in another data directory"},
		"another node":      {func(h *host) { h.id = 7 }, "this is node 7"},
	} {
		t.Run(name, func(t *testing.T) {
			inCluster(t, []ids.Node{1}, func(t *testing.T, c *cluster) {
				c.start(1)
				h := c.leader(0)
				h.kill()
				tc.change(h)
				expectError(t, h.start(), testLog, tc.want, "kserve repair")
				expectError(t, h.start(), tc.want) // and not a port that is still taken
			})
		})
	}
}

func TestClusterIDIsSavedAfterACrashInBetween(t *testing.T) {
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		c.start(1)
		h := c.leader(0)
		h.kill()
		id := h.clusterID
		h.clusterID = ""
		c.start(1)
		c.leader(0)
		if h.clusterID != id {
			t.Errorf("saved %q, want %q", h.clusterID, id)
		}
	})
}

func TestVoterStartedAloneSaysSo(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		h := c.host(2)
		h.kill()
		h.voters = nil
		c.start(2)
		synctest.Wait()
		expectError(t, h.status().Err, "voters are nodes [1 2 3]", "started alone")
	})
}

func TestMachineErrorIsFatal(t *testing.T) {
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		c.start(1)
		h := c.leader(0)
		expectError(t, h.try(timeout, poison), "left the quorum")
		s := h.status()
		expectError(t, s.Err, "metadata entry 3", "unknown record")
		if s.Leading {
			t.Error("still leading")
		}
	})
}
