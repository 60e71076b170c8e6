package backup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/internal/state/repair"
)

func TestAScheduleNeverDeletesTheLastCopyOfLostRecords(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 2), newStore()
		c.create("orders", 1, 1)
		loseDisk := func() {
			leader := c.Fleet.Metadata().TopicNamed("orders").Partition(0).Leader
			c.stop()
			must.NoError(t, c.Disk.RemoveAll(fmt.Sprint(dataDir, "/broker", leader)))
			c = startOn(t, c.Disk, 2)
			time.Sleep(time.Minute)
		}
		for _, pair := range []string{"a=1", "b=2"} {
			c.write(c.client, "orders", pair)
			c.backupKeeping(store, 1)
			loseDisk()
			c.backupKeeping(store, 1)
			c.backupKeeping(store, 1)
		}
		// The deletion decides nothing about records that the topic had lost before.
		_, err := c.Admin.DeleteTopic(c.ctx(), "orders")
		must.NoError(t, err)
		c.backupKeeping(store, 1)
		wantLines(t, []string{fmt.Sprint(c.backupKeeping(store, 1).Spared)}, "[1 4]")
		wantGenerations(t, store, 1, 4, 8)
		wantLines(t, restoredFrom(t, store, 1, 1).read("orders"), "0 a=1")
		wantLines(t, restoredFrom(t, store, 4, 1).read("orders"), "0 b=2")

		_, err = c.take(store, Options{Keep: 1, GiveUp: []int{9}})
		wantError(t, err, "no generation 9", "--list")
		_, err = c.take(store, Options{GiveUp: []int{1}})
		must.NoError(t, err)
		wantGenerations(t, store, 1, 4, 8, 9)
		c.backupKeeping(store, 1)
		wantGenerations(t, store, 4, 10)
		_, err = c.take(store, Options{Keep: 1, GiveUp: []int{1, 4}})
		must.NoError(t, err)
		wantGenerations(t, store, 11)
	})
}

func TestLostFirstSegmentsAreToldFromDeletedOnes(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.create("orders", 1, 1, "segment.bytes=1048576")
		for range 4 {
			c.write(c.client, "orders", "k="+strings.Repeat("x", 900_000)) // a segment each
		}
		c.backup(store)
		c.deleteBelow("orders", 1)
		c.stop()
		must.NoError(t, c.Disk.Remove(dataDir+"/orders-0/00000000000000000001.log"))
		cut := repair.Step{Action: repair.Cut, Partition: "orders-0"}
		_, err := repair.Run(t.Context(), repair.Request{FS: c.Disk, Dir: dataDir, Steps: []repair.Step{cut}})
		must.NoError(t, err)
		c = startOn(t, c.Disk, 1)
		for range 2 {
			wantLines(t, []string{fmt.Sprint(c.backupKeeping(store, 1).Losses)}, "[{orders 0 {1 2 1 2}}]")
		}
		c.deleteBelow("orders", 3)
		c.backupKeeping(store, 1)
		wantGenerations(t, store, 1, 4)
	})
}

func TestTheLastGenerationOfAHistoryThatWasLeftIsSpared(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.stop()
		older := copyOfDirectory(t, c.Disk)
		c = startOn(t, c.Disk, 1)
		c.create("orders", 1, 1)
		c.write(c.client, "orders", "a=1")
		c.backup(store)
		c.stop()

		moved := startOn(t, copyOfDirectory(t, c.Disk), 1)
		_, err := moved.take(store, Options{Keep: 1, TakeOver: 1})
		must.NoError(t, err)
		wantGenerations(t, store, 2)

		putBack := startOn(t, older, 1)
		for range 2 {
			_, err = putBack.take(store, Options{Keep: 1, TakeOver: 2})
			must.NoError(t, err)
		}
		wantGenerations(t, store, 2, 4)
		wantLines(t, restoredFrom(t, store, 2, 1).read("orders"), "0 a=1")
	})
}
