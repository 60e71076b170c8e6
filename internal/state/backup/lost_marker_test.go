package backup

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/internal/fault"
)

// The marker cannot be written again while its partition has too few in-sync replicas, which makes the moment last.
func TestACutWaitsForALostMarker(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 3, "transaction.state.log.min.isr=1"), newStore()
		c.create("whole", 1, 3)
		c.create("torn", 1, 2)
		state := c.Fleet.Metadata().TopicNamed("torn").Partition(0)
		leader, follower := state.Replicas[0], state.Replicas[1]
		c.Inject(fault.Fault{Kind: fault.Stop, Broker: new(int32(follower))})
		producer := c.begin("payer")
		c.write(producer, "whole", "paid=1")
		c.write(producer, "torn", "paid=1")
		time.Sleep(10 * time.Second) // for the checkpoint of the high watermark

		segment := filepath.Join(dataDir, fmt.Sprint("broker", leader), "torn-0", "00000000000000000000.log")
		unmarked, err := vfs.ReadFile(c.Disk, segment)
		must.NoError(t, err)
		must.NoError(t, producer.EndTransaction(c.ctx(), kgo.TryCommit))
		time.Sleep(100 * time.Millisecond)
		_, err = c.Admin.AlterTopicConfigs(c.ctx(), []kadm.AlterConfig{{Name: "min.insync.replicas", Value: new("2")}}, "torn")
		must.NoError(t, err)
		c.Inject(fault.Fault{Kind: fault.Kill, Broker: new(int32(leader))})
		must.NoError(t, vfs.WriteAtomic(c.Disk, segment, unmarked))
		must.NoError(t, c.Fleet.Restart(c.ctx(), leader))
		time.Sleep(15 * time.Second)

		_, err = c.tryBackup(store)
		if err == nil {
			t.Errorf("the backup has %q", restored(t, store, 1).read("torn"))
		}
		wantError(t, err, "torn-0", "OFFSET_NOT_AVAILABLE")
		must.NoError(t, c.Fleet.HealAll(c.ctx()))
		c.backup(store)
		after := restored(t, store, 1)
		wantLines(t, after.read("whole"), "0 paid=1")
		wantLines(t, after.read("torn"), "0 paid=1")
	})
}

func TestACutDoesNotWaitForAnOpenTransactionThatANewLeaderFinds(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 3), newStore()
		c.create("orders", 1, 3)
		c.write(c.begin("payer"), "orders", "paid=1")
		must.NoError(t, c.Fleet.MoveLeader(c.ctx(), "orders", 0, c.Fleet.Metadata().TopicNamed("orders").Partition(0).Replicas[1]))
		c.backup(store)
		wantLines(t, restored(t, store, 1).read("orders"))
	})
}
