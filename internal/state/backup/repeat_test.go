package backup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/internal/fault"
)

const eagerCleaner = "log.cleaner.backoff.ms=1000"

var eagerCompaction = []string{"cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0", "delete.retention.ms=1000"}

// compact has the cleaner deal with all that the topic holds, tombstones included.
func (c *cluster) compact(topic string) {
	for range 4 {
		time.Sleep(5 * time.Second)
		c.write(c.client, topic, "roll=1")
	}
	time.Sleep(5 * time.Second)
}

// wantSame restores the newest generation, and compares it with the cluster.
func (c *cluster) wantSame(store objstore.Store, topic string) {
	c.T.Helper()
	wantLines(c.T, restored(c.T, store, 1).read(topic), c.read(topic)...)
}

func TestARepeatReadsOnlyWhatIsNew(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.create("orders", 1, 1)
		c.writeChunks("orders", 1)
		c.backup(store)
		c.write(c.client, "orders", "new=1")
		var progress Progress
		taken, err := Take(c.ctx(), c.source(), store, Options{}, &progress)
		must.NoError(t, err)
		if taken.CopiedBytes == 0 || taken.CopiedBytes > 100 || progress.Status() != (Status{"copying", 1, 1, taken.CopiedBytes}) {
			t.Errorf("one small record took %+v, %+v", taken, progress.Status())
		}
		for i := range 2 * maxSmallChunks {
			c.write(c.client, "orders", fmt.Sprint("new=", i))
			c.backupKeeping(store, 1)
		}
		if n := len(chunkNames(t, store)); n > maxSmallChunks+1 {
			t.Errorf("small repeats have left %d chunks", n)
		}
		c.wantSame(store, "orders")
	})
}

func TestARepeatNoticesAnotherLog(t *testing.T) {
	empty := func(c *cluster) { // as by an unclean election: the topic's id stays
		must.NoError(c.T, c.Fleet.Reset(c.ctx()))
		c.client = c.newClient()
	}
	for name, change := range map[string]func(*cluster, objstore.Store){
		"made again": func(c *cluster, _ objstore.Store) {
			_, err := c.Admin.DeleteTopic(c.ctx(), "orders")
			must.NoError(c.T, err)
			c.create("orders", 1, 1)
			c.write(c.newClient(), "orders", "x=1", "y=2", "z=3")
		},
		"shorter": func(c *cluster, _ objstore.Store) {
			empty(c)
			c.write(c.client, "orders", "x=1")
		},
		"longer": func(c *cluster, _ objstore.Store) {
			empty(c)
			c.write(c.client, "orders", "x=1", "y=2")
			c.write(c.client, "orders", "z=3")
		},
		"later start": func(c *cluster, _ objstore.Store) {
			c.write(c.client, "orders", "x=1")
			c.deleteBelow("orders", 2)
		},
		"a lost chunk": func(c *cluster, s objstore.Store) { must.NoError(c.T, s.Delete(c.ctx(), chunkNames(c.T, s)[0])) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				c, store := startWithOrders(t), newStore()
				c.write(c.client, "orders", "a=1", "b=2")
				c.backup(store)
				change(c, store)
				c.backup(store)
				c.wantSame(store, "orders")
			})
		})
	}
}

func TestARepeatFollowsCompaction(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1, eagerCleaner), newStore()
		c.create("table", 1, 1, eagerCompaction...)
		c.write(c.client, "table", "deleted=1")
		c.write(c.client, "table", "kept=1")
		c.backup(store)
		c.write(c.client, "table", "other=1")
		if taken := c.backup(store); taken.CopiedBytes > 100 {
			t.Errorf("one small record took %+v", taken)
		}
		c.write(c.client, "table", "deleted")
		c.compact("table")
		if left := strings.Join(c.read("table"), " "); strings.Contains(left, "deleted") {
			t.Fatalf("compaction has left %s", left)
		}
		c.backup(store)
		c.wantSame(store, "table")
	})
}

func TestWhatHappensDuringABackup(t *testing.T) {
	for name, tc := range map[string]struct {
		brokers  int
		settings []string
		event    func(*cluster)
	}{
		"the leader dies": {2, nil, func(c *cluster) {
			c.Inject(fault.Fault{Kind: fault.Kill, Broker: new(int32(c.Fleet.Metadata().TopicNamed("big").Partition(0).Leader))})
		}},
		"the tier fails for a while": {1, nil, func(c *cluster) {
			c.Inject(fault.Fault{Kind: fault.Error, API: "Fetch", Error: "KAFKA_STORAGE_ERROR", Times: 5})
		}},
		"the start overtakes it": {1, nil, func(c *cluster) { c.deleteBelow("big", 14) }},
		"a key moves past the end": {1, eagerCompaction, func(c *cluster) {
			c.write(c.client, "big", "big13=new")
			c.compact("big")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				c, store := start(t, tc.brokers, eagerCleaner), newStore()
				c.create("big", 1, int16(tc.brokers), tc.settings...)
				c.writeChunks("big", 1)
				c.backup(midway(store, func() { tc.event(c) }))
				c.wantSame(store, "big")
			})
		})
	}
}

func TestALogThatIsReplacedDuringABackupIsNotSpliced(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := startWithOrders(t), newStore()
		c.writeChunks("orders", 1)
		c.backup(midway(store, func() {
			must.NoError(t, c.Fleet.Reset(c.ctx()))
			c.client = c.newClient()
			for i := range 15 {
				c.write(c.client, "orders", fmt.Sprint("other=", i))
			}
		}))
		c.wantSame(store, "orders")
	})
}

func TestATopicThatIsDeletedDuringABackupIsLeftOut(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := start(t, 1), newStore()
		c.create("big", 1, 1)
		c.writeChunks("big", 1)
		c.commit("reader", "big", 1, "")
		taken := c.backupKeeping(midway(store, func() {
			_, err := c.Admin.DeleteTopic(c.ctx(), "big")
			must.NoError(t, err)
		}), 1)
		if taken.Topics+taken.Groups+len(chunkNames(t, store)) > 0 {
			t.Errorf("got %+v, with %q", taken, chunkNames(t, store))
		}
	})
}

func TestABackupIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T) {
		const sameID = "cluster.id=MkU3OEVBNTcwNTJENDM2Qk"
		c, store := start(t, 2, sameID), newStore()
		c.create("lone", 1, 1)
		c.write(c.client, "lone", "a=1")
		c.backup(store)

		_, err := start(t, 2, sameID).tryBackup(store)
		wantError(t, err, "another cluster", "MkU3OEVBNTcwNTJENDM2Qk")
		mixed := c.source()
		mixed.Client = start(t, 1).client
		_, err = Take(c.ctx(), mixed, store, Options{}, new(Progress))
		wantError(t, err, "--http and --bootstrap-server")
		c.write(c.client, "lone", "b=2")
		old := chunkNames(t, store)[0]
		_, err = c.tryBackup(midway(store, func() { must.NoError(t, store.Delete(c.ctx(), old)) }))
		wantError(t, err, old, "deleted during the backup")
		c.Inject(fault.Fault{Kind: fault.Kill, Broker: new(int32(c.Fleet.Metadata().TopicNamed("lone").Partition(0).Leader))})
		_, err = c.tryBackup(store)
		wantError(t, err, "lone-0", "kserve health")
		c.Inject(fault.Fault{Kind: fault.Kill, Broker: new(int32(1001))})
		time.Sleep(10 * time.Second)
		_, err = c.tryBackup(store)
		wantError(t, err, "no controller")

		must.NoError(t, c.Fleet.HealAll(c.ctx()))
		c.write(c.client, "lone", "c=3")
		_, err = c.tryBackup(midway(store, func() { c.backup(store) }))
		wantError(t, err, errRaced.Error())
		wantGenerations(t, store, 1, 2) // the chunk that was deleted is back
	})
}
