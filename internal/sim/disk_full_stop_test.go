package sim

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/vfs"
)

func TestAStopOnAFullDiskSaysWhetherTheRecordsAreSafe(t *testing.T) {
	const safe, unsafe = "every record is safe on disk", "may survive only on other replicas"
	for name, tc := range map[string]struct {
		op         vfs.Op
		file, want string
	}{
		"the checkpoint": {vfs.OpWrite, "logs.checkpoint", safe},
		"the marker":     {vfs.OpCreate, "clean-stop", safe},
		"a log":          {vfs.OpSync, "0.log", unsafe},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, Layout{Brokers: 1}, func(t *testing.T, c *Cluster) {
				c.CreateTopic("t", []int32{1})
				m := c.Node(1)
				m.Produce("t", -1, "a")
				m.Disk.Intercept(func(op vfs.Op, name string) error {
					if op == tc.op && strings.Contains(name, tc.file) {
						return syscall.ENOSPC
					}
					return nil
				})
				if got := fmt.Sprint(m.Stop()); !strings.Contains(got, tc.want) || !strings.Contains(got, "start the node again") {
					t.Errorf("the stop says %q, want %q and the remedy", got, tc.want)
				}
				m.Disk.Intercept(nil)
				if tc.want == safe {
					m.Disk.PowerLoss(rand.New(rand.NewPCG(1, 2)))
					m.Start()
					c.AwaitReady()
					time.Sleep(time.Second)
					wantLog(t, "after a power loss", m.Consume("t"), "a")
				}
			})
		})
	}
}
