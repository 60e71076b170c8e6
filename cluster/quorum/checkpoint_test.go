package quorum

import (
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
)

func TestWhatALogLacks(t *testing.T) {
	earlier := progressOf(hardState{term: 5, vote: 7, commit: 8}, position{5, 10})
	for name, tc := range map[string]struct {
		hard hardState
		last position
		want string
	}{
		"the same":                         {hardState{5, 7, 8}, position{5, 10}, ""},
		"further":                          {hardState{5, 7, 9}, position{5, 11}, ""},
		"an entry less":                    {hardState{5, 7, 8}, position{5, 9}, "entries up to 10"},
		"less committed":                   {hardState{5, 7, 7}, position{5, 10}, "entries up to 10"},
		"no vote":                          {hardState{5, 0, 8}, position{5, 10}, "its vote in term 5"},
		"an earlier term":                  {hardState{4, 7, 8}, position{4, 10}, "term 5"},
		"a later leader replaced the tail": {hardState{6, 0, 8}, position{4, 9}, ""},
	} {
		if got := progressOf(tc.hard, tc.last).lacks(earlier); got != tc.want {
			t.Errorf("%s: lacks %q, want %q", name, got, tc.want)
		}
	}
}

func (h *host) file() []byte {
	h.c.t.Helper()
	data, err := vfs.ReadFile(h.disk, testLog)
	must.NoError(h.c.t, err)
	return data
}

func (h *host) owner() Owner { return Owner{h.id, h.directory, h.clusterID} }

func (h *host) read() *Stored {
	h.c.t.Helper()
	s, err := Read(h.disk, testDir)
	must.NoError(h.c.t, err)
	return s
}

func TestShortLogIsRefused(t *testing.T) {
	for name, end := range map[string]func(*host){
		"killed": (*host).kill,
		"stopped, then out of power": func(h *host) {
			h.Close()
			h.powerOff(nil)
		},
	} {
		inCluster(t, nil, func(t *testing.T, c *cluster) {
			c.start(1)
			h := c.leader(0)
			h.put("a", "b", "c")
			end(h)
			used := h.read().file.end
			whole := h.file()[:used]
			for size := range used {
				for _, short := range [][]byte{whole[:size], slices.Concat(whole[:size], make([]byte, 1000))} {
					if slices.Equal(short[:min(len(short), len(whole))], whole) {
						continue // only zeros were zeroed
					}
					must.NoError(t, vfs.WriteAtomic(h.disk, testLog, short))
					if err := h.start(); err == nil {
						t.Fatalf("%s: started on %d of %d bytes", name, size, used)
					} else {
						expectError(t, err, testLog, "kserve repair --data-dir data")
					}
				}
			}
			must.NoError(t, vfs.WriteAtomic(h.disk, testLog, whole))
			c.start(1)
			c.expect(0, "a", "b", "c")
		})
	}
}

func TestVoterCannotForgetItsVote(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		old := c.leader(0)
		others := c.others(old)
		before := [][]byte{others[0].file(), others[1].file()}
		old.kill()
		c.leader(eventually)
		for i, h := range others {
			h.kill()
			must.NoError(t, vfs.WriteAtomic(h.disk, testLog, before[i]))
			expectError(t, h.start(), "put back to an older state")
		}
	})
}

func TestFrameTornBeforeItsSyncIsNoFault(t *testing.T) {
	for seed := range uint64(20) {
		inCluster(t, nil, func(t *testing.T, c *cluster) {
			c.start(1)
			h := c.leader(0)
			h.put("a")
			h.disk.Intercept(func(op vfs.Op, name string) error {
				if op == vfs.OpSync && name == testLog {
					return syscall.EIO
				}
				return nil
			})
			expectError(t, h.try(timeout, numbered(1, 2000)[0]), "deadline")
			h.Close() // which makes the checkpoint durable, as the kernel may at any time
			h.powerOff(rand.New(rand.NewPCG(seed, 0)))
			h.disk.Intercept(nil)
			c.start(1)
			c.leader(0)
			if h.list.items()[0] != "a" {
				t.Errorf("seed %d: holds %.20q", seed, h.list.items())
			}
		})
	}
}

func TestAChangeTakesOneSync(t *testing.T) {
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		c.start(1)
		h := c.leader(0)
		var syncs atomic.Int32
		h.disk.Intercept(func(op vfs.Op, _ string) error {
			if op == vfs.OpSync || op == vfs.OpSyncDir {
				syncs.Add(1)
			}
			return nil
		})
		h.put(numbered(10, 5)...)
		if got := syncs.Load(); got != 10 {
			t.Errorf("10 changes took %d syncs", got)
		}
	})
}

func TestRejoiningVoterVotesOnlyOnceItHasTheLog(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		leader := c.leader(0)
		stale, damaged := c.others(leader)[0], c.others(leader)[1]
		stale.kill()
		leader.put("a")
		leader.kill()
		damaged.kill()
		damaged.directory[1]++
		must.NoError(t, damaged.read().Rejoin(damaged.owner()))

		c.start(stale.id, damaged.id)
		time.Sleep(eventually)
		if got := stale.status().Leader; got != NoLeader {
			t.Fatalf("node %d was elected without a committed entry", got)
		}
		c.start(leader.id)
		c.expect(eventually, "a")
		c.expectMembers(eventually, "1 2 3")
	})
}

func TestOlderSoleVoterStopsAndLeavesItsLearnersAlone(t *testing.T) {
	// A voter that first runs alone comes as far as its learners, in another term.
	for _, restartsAlone := range []int{0, 5} {
		inCluster(t, []ids.Node{1}, func(t *testing.T, c *cluster) {
			c.start(1, 2, 3)
			c.expectMembers(eventually, "1 (2) (3)")
			voter := c.host(1)
			older := voter.file()
			voter.put("a", "b")
			c.expect(promptly, "a", "b")
			for _, h := range c.running() {
				h.kill()
			}
			must.NoError(t, vfs.WriteAtomic(voter.disk, testLog, older))
			must.NoError(t, voter.disk.Remove(checkpointPath(testDir)))
			for range restartsAlone {
				clear(c.history)
				c.start(1)
				c.leader(0)
				voter.kill()
			}
			learned := c.host(2).file()
			clear(c.history)
			voter.serve = nil
			c.start(1)
			c.leader(0)
			clear(c.history)
			c.start(2, 3)
			c.await(2*timeout, "the voter stops", func() bool { return voter.status().Err != nil })
			expectError(t, voter.status().Err, "older state", "kserve repair --data-dir data --rebuild-voter")
			if !slices.Equal(c.host(2).file(), learned) {
				t.Error("a learner's log has changed")
			}
		})
	}
}
