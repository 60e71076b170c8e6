package quorum

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
)

func sizeOf(t *testing.T, disk vfs.FS, name string) int64 {
	t.Helper()
	data, err := vfs.ReadFile(disk, name)
	must.NoError(t, err)
	return int64(len(data))
}

func TestReserveIsMadeWholeWithoutAnotherEntry(t *testing.T) {
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		const state = 400_000
		c.start(1)
		h := c.leader(0)
		h.disk.SetCapacity(h.disk.Used())
		for growth, want := range map[int64]bool{1000: true, state: false} {
			if fits, err := h.Reserve(t.Context(), growth); fits != want || err != nil {
				t.Errorf("room for %d more bytes: %v, %v", growth, fits, err)
			}
		}
		h.put(numbered(1, state)...)
		time.Sleep(time.Minute)
		h.disk.SetCapacity(-1)
		time.Sleep(2 * reserveRetry)
		for _, name := range []string{testLog, testLog + ".spare"} {
			if size := sizeOf(t, h.disk, name); size < capacityFor(state) {
				t.Errorf("%s has %d bytes, want %d", name, size, capacityFor(state))
			}
		}
	})
}

func TestCompactionKeepsTheReserveOfANearlyFullDisk(t *testing.T) {
	inCluster(t, nil, func(t *testing.T, c *cluster) {
		c.snapshotBytes = 100
		c.start(1)
		h := c.leader(0)
		h.disk.SetCapacity(h.disk.Used() + 10_000)
		h.disk.Intercept(func(op vfs.Op, _ string) error {
			if op == vfs.OpAllocate {
				return syscall.ENOSPC // Another writer takes whatever is freed.
			}
			return nil
		})
		h.put(numbered(3, 100)...)
		if size := sizeOf(t, h.disk, testLog); size < reserveBytes {
			t.Errorf("the log has %d bytes", size)
		}
	})
}

// The file trades places with its spare while one operation fails. Then either it is tried again, or the power goes.
func TestSwapSurvivesEachFailure(t *testing.T) {
	for _, lasting := range []bool{false, true} {
		for n, reached := int32(1), true; reached && !t.Failed(); n++ {
			inCluster(t, nil, func(t *testing.T, c *cluster) {
				c.start(1)
				h := c.leader(0)
				h.put("a")
				h.disk.SetCapacity(h.disk.Used())
				var ops atomic.Int32
				h.disk.Intercept(func(op vfs.Op, name string) error {
					if op == vfs.OpWrite && strings.HasSuffix(name, logName) {
						return syscall.ENOSPC
					}
					if op := ops.Add(1); op == n || lasting && op > n {
						return syscall.EIO
					}
					return nil
				})
				err := h.try(timeout, "b")
				if err != nil && !lasting {
					t.Errorf("operation %d failed once: %v", n, err)
				}
				reached = ops.Load() >= n
				h.powerOff(rand.New(rand.NewPCG(uint64(n), 0)))
				h.disk.Intercept(nil)
				c.start(1)
				c.leader(0).put("c")
				if got := strings.Join(h.list.items(), ""); got != "abc" && (err == nil || got != "ac") {
					t.Errorf("operation %d failed (lasting: %v): the log holds %q after %v", n, lasting, got, err)
				}
			})
		}
	}
}
