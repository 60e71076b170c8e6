package quorum

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
)

func (h *host) stored() *contents {
	h.c.t.Helper()
	synctest.Wait()
	_, c, err := openLogFile(h.disk, testDir)
	must.NoError(h.c.t, err)
	return c
}

func TestCompactionBoundsTheFile(t *testing.T) {
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		c.snapshotBytes = 1000
		c.start(1)
		h, items := c.leader(0), numbered(100, 100)
		h.put(items...)
		if got := h.stored(); len(got.update.entries) > 10 || got.snapshot.index < 90 {
			t.Errorf("%d entries after a snapshot at %d", len(got.update.entries), got.snapshot.index)
		}
		h.powerOff(nil)
		c.start(1)
		c.expect(0, items...)
	})
}

func TestNodesFarBehindGetASnapshot(t *testing.T) {
	for name, tc := range map[string]struct {
		items    []string
		snapshot bool
	}{
		"a little behind": {numbered(50, 10), false},
		"many entries":    {numbered(2*keptEntries+1, 4), true},
		"many bytes":      {numbered(9, keptBytes/4), true},
	} {
		t.Run(name, func(t *testing.T) {
			inTrio(t, func(t *testing.T, c *cluster) {
				leader := c.leader(0)
				late := []*host{c.others(leader)[0], c.host(4)}
				late[0].kill()
				leader.put(tc.items...)
				c.start(late[0].id, late[1].id)
				c.expect(promptly, tc.items...)
				for _, h := range late {
					h.powerOff(nil)
					if (h.list.restores > 1) != tc.snapshot { // the first is from its own log
						t.Errorf("%s restored %d times", h.name, h.list.restores)
					}
				}
				c.start(late[0].id, late[1].id)
				leader.put("last")
				c.expect(promptly, append(tc.items, "last")...)
			})
		})
	}
}

func TestSnapshotLostWithItsLinkIsSentAgain(t *testing.T) {
	inCluster(t, []ids.Node{1}, func(_ *testing.T, c *cluster) {
		c.start(1)
		items := numbered(9, keptBytes/4)
		c.leader(0).put(items...)
		c.net.Delay("n1", "n2", 10*time.Millisecond)
		c.start(2)
		c.await(timeout, "the snapshot is under way", func() bool { return c.host(2).status().Leader == 1 })
		time.Sleep(5 * time.Millisecond)
		c.net.ResetBetween("n1", "n2")
		c.expect(eventually, items...)
	})
}

// A lone node goes through founding, appends, compactions and a restart. One operation of
// the disk fails; either that is all, or the disk is dead from then on until a power loss.
func TestEachDiskOperationFailsInTurn(t *testing.T) {
	for _, lasting := range []bool{false, true} {
		for n, reached := int32(1), true; reached && !t.Failed(); n++ {
			inCluster(t, nil, func(t *testing.T, c *cluster) {
				c.snapshotBytes = 100
				h := c.host(1)
				var ops atomic.Int32
				h.disk.Intercept(func(vfs.Op, string) error {
					if op := ops.Add(1); op == n || lasting && op > n {
						return syscall.EIO
					}
					return nil
				})
				var acked []string
				for _, items := range [][]string{numbered(5, 20), numbered(3, 21)} {
					if h.start() != nil {
						continue
					}
					time.Sleep(timeout)
					for _, item := range items {
						if err := h.try(timeout, item); err == nil {
							acked = append(acked, item)
						} else if !lasting {
							t.Errorf("operation %d failed once: %v", n, err)
						}
					}
					h.kill()
				}
				reached = ops.Load() >= n
				h.disk.Intercept(nil)
				h.powerOff(rand.New(rand.NewPCG(uint64(n), 0)))
				c.start(1)
				c.leader(0)
				if got := h.list.items(); len(got) < len(acked) || !slices.Equal(got[:len(acked)], acked) {
					t.Errorf("operation %d failed (lasting: %v): holds %q, acknowledged %q", n, lasting, got, acked)
				}
			})
		}
	}
}

func TestFullDiskLeavesRoomForSmallChanges(t *testing.T) {
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		c.snapshotBytes = 10_000
		c.start(1)
		h := c.leader(0)
		h.disk.SetCapacity(h.disk.Used())
		items := numbered(20, 50_000)
		h.put(items...)
		h.expectLogged(1, "cannot compact")
		h.kill()
		c.start(1)
		c.leader(0)

		big := numbered(1, 500_000)[0]
		if err := h.try(eventually, big); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("beyond the reserve: %v", err)
		}
		h.expectLogged(1, "cannot write the metadata log")
		c.expect(0, items...)

		h.disk.SetCapacity(-1)
		h.put("last")
		if got := h.stored(); len(got.update.entries) > 1 {
			t.Errorf("%d entries are not compacted", len(got.update.entries))
		}
		h.powerOff(nil)
		c.start(1)
		c.expect(0, append(items, big, "last")...)
	})
}

func TestLeaderWithABrokenDiskIsReplaced(t *testing.T) {
	for _, repaired := range []bool{false, true} {
		inTrio(t, func(t *testing.T, c *cluster) {
			old := c.leader(0)
			old.disk.Intercept(failing(vfs.OpSync))
			if err := old.try(timeout/2, "lost"); err == nil {
				t.Error("acknowledged without a sync")
			}
			c.leader(eventually, c.others(old)...).put("a")
			time.Sleep(eventually)
			if repaired {
				old.disk.Intercept(nil)
				c.expect(eventually, "a")
			}
			old.Close()
			if old.status().Err != nil {
				t.Errorf("closed: %v", old.status().Err)
			}
		})
	}
}

func TestLogRestoredFromAnOldCopyStopsItsNode(t *testing.T) {
	inTrio(t, func(t *testing.T, c *cluster) {
		leader := c.leader(0)
		h := c.others(leader)[0]
		old, err := vfs.ReadFile(h.disk, testLog)
		must.NoError(t, err)
		leader.put("a")
		c.expect(0, "a")
		h.kill()
		must.NoError(t, vfs.WriteAtomic(h.disk, testLog, old))
		must.NoError(t, h.disk.Remove(checkpointPath(testDir)))
		c.start(h.id)
		c.await(timeout, "it stops", func() bool { return h.status().Err != nil })
		expectError(t, h.status().Err, testLog, "copied or restored", "--refetch-metadata")
	})
}
