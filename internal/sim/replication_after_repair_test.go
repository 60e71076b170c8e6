package sim

import (
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/state/repair"
)

func TestLastReplicaThatARepairHasCutDoesNotLeadAlone(t *testing.T) {
	Run(t, threeBrokers, func(t *testing.T, c *Cluster) {
		m := c.Node(1)
		c.CreateTopic("t", []int32{1, 2, 3})
		m.Produce("t", -1, "a", "b")
		c.stopInTurn()
		segment := partitionDir("t", 0) + "/00000000000000000000.log"
		data, err := vfs.ReadFile(m.Disk, segment)
		wantError(t, "the read", err, nil)
		data[len(data)-1]++
		wantError(t, "the damage", vfs.WriteAtomic(m.Disk, segment, data), nil)
		_, err = repair.Run(t.Context(), repair.Request{FS: m.Disk, Dir: DataDir, Steps: []repair.Step{{Action: repair.Cut, Partition: "t-0"}}})
		wantError(t, "the repair", err, nil)

		m.Start()
		time.Sleep(time.Minute)
		m.AwaitState("t", ids.NoNode)
		startAll(c.Node(2), c.Node(3))
		c.wantEverywhere("t", "a b")
	})
}
