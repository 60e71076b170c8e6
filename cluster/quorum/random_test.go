package quorum

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
)

var seeds = flag.Uint64("seeds", 5, "how many seeds TestRandomFaults runs")

// The seed fixes the faults. Raft draws its timeouts itself, so runs of one seed still differ.
func TestRandomFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			inCluster(t, []ids.Node{1, 2, 3}, func(t *testing.T, c *cluster) {
				c.snapshotBytes = 1000
				c.start(1, 2, 3, 4)
				c.leader(promptly)
				r, w := rand.New(rand.NewPCG(seed, 0)), &writers{acked: map[string]uint64{}}
				for range 80 {
					w.write(c, r)
					time.Sleep(time.Duration(r.IntN(4000)) * time.Microsecond) // the fault meets proposals in flight
					c.fault(r)
					time.Sleep(time.Duration(r.Int64N(int64(timeout) >> r.IntN(8))))
					if r.IntN(12) == 0 {
						c.repair()
					}
				}
				leader := c.repair()
				w.Wait()
				items := leader.list.items()
				c.expect(eventually, items...)
				for item, index := range w.acked {
					if !slices.Contains(items, item) || c.history[index] != item {
						t.Errorf("%s was acknowledged at %d, which holds %q", item, index, c.history[index])
					}
				}
				if len(w.acked) == 0 || len(slices.Compact(slices.Sorted(slices.Values(items)))) != len(items) {
					t.Errorf("%d acknowledged, and applied: %q", len(w.acked), items)
				}
			})
		})
	}
}

type writers struct {
	sync.WaitGroup
	last int

	mu    sync.Mutex
	acked map[string]uint64
}

// write starts a few proposals at every node that believes it leads.
func (w *writers) write(c *cluster, r *rand.Rand) {
	count := 1 + r.IntN(5)
	for _, h := range c.running() {
		node, status := h.Node, h.status()
		if status.Err != nil {
			c.t.Fatalf("%s: %v", h.name, status.Err)
		}
		for i := 0; i < count && status.Leading; i++ {
			w.last++
			item := fmt.Sprint("item-", w.last)
			w.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), eventually)
				defer cancel()
				if index, err := node.Propose(ctx, status.Term, []byte(item)); err == nil {
					w.mu.Lock()
					defer w.mu.Unlock()
					w.acked[item] = index
				}
			})
		}
	}
}

func (c *cluster) fault(r *rand.Rand) {
	h, other := c.host(ids.Node(1+r.IntN(4))), c.host(ids.Node(1+r.IntN(4)))
	power := rand.New(rand.NewPCG(r.Uint64(), 0))
	switch r.IntN(14) {
	case 0:
		h.kill()
	case 1:
		h.powerOff(power)
	case 2:
		for id := range ids.Node(4) {
			c.host(id + 1).powerOff(power)
		}
		c.revive()
	case 3:
		c.net.Cut(h.name, other.name)
	case 4:
		c.isolate(h)
	case 5:
		c.net.ResetBetween(h.name, other.name)
	case 6:
		c.net.Delay(h.name, other.name, time.Duration(r.IntN(5))*time.Millisecond)
	case 7:
		h.disk.Intercept(failing([]vfs.Op{vfs.OpWrite, vfs.OpSync, vfs.OpSyncDir, vfs.OpRename}[r.IntN(4)]))
	case 8:
		if h.Node != nil {
			h.TransferLeadership(c.t.Context())
		}
	case 9:
		// A disk may be lost only while the others are whole: see repair.
		c.repair()
		h.kill()
		h.wipe()
		c.revive()
	case 10, 11:
		c.net.HealAll()
	default:
		c.revive()
	}
}

func (c *cluster) revive() {
	for id := range ids.Node(4) {
		h := c.host(id + 1)
		h.disk.Intercept(nil)
		if h.Node == nil {
			c.start(h.id)
		}
	}
}

// repair ends all faults, and waits until every wiped node has its place again and all know it.
func (c *cluster) repair() (leader *host) {
	c.t.Helper()
	c.net.HealAll()
	c.revive()
	c.await(eventually, "a whole cluster", func() bool {
		leader = c.leader(eventually)
		return leader.members() == "1 2 3 (4)" && leader.try(timeout, "") == nil &&
			!slices.ContainsFunc(c.running(), func(h *host) bool { return h.status().Votes != (h.id != 4) })
	})
	time.Sleep(promptly)
	return leader
}
