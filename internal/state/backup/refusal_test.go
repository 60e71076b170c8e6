package backup

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// smallBackup has two chunks of one partition.
func smallBackup(t *testing.T) objstore.Store {
	c, store := startWithOrders(t), newStore()
	for _, pair := range []string{"a=1", "b=2"} {
		c.write(c.client, "orders", pair)
		c.backup(store)
	}
	return store
}

func TestADamagedBackupIsRefusedByNameBeforeAnyWrite(t *testing.T) {
	simulate(t, func(t *testing.T) {
		store := smallBackup(t)
		last := chunkNames(t, store)[1]
		_, second := newest(t, store)
		manifestName := second.manifestName()
		whole := map[string]string{last: get(t, store, last), manifestName: get(t, store, manifestName)}
		refused := func(parts ...string) {
			t.Helper()
			disk := vfs.NewMem()
			_, err := Restore(t.Context(), store, 0, targetOf(t, disk, 1), new(Progress))
			wantError(t, err, parts...)
			if entries, _ := disk.List("."); len(entries) > 0 {
				t.Fatalf("it has written %v", entries)
			}
			for name, content := range whole {
				put(t, store, name, content)
			}
		}
		must.NoError(t, store.Delete(t.Context(), last))
		refused(last, "missing", "--generation")
		for name, content := range whole {
			for _, spoiled := range []string{"", content[:len(content)-1], content + "x"} {
				put(t, store, name, spoiled)
				refused(name, "damaged", "--generation")
			}
		}
		put(t, store, last, "\x01"+whole[last][1:]) // outside the batch's own CRC
		refused(last, "orders-0", "checksum")
		put(t, store, manifestName, strings.Replace(whole[manifestName], `"start":0`, `"start":1`, 1))
		refused(manifestName, "checksum")
		put(t, store, manifestName, strings.Replace(whole[manifestName], `"format":2`, `"format":3`, 1))
		refused(manifestName, "newer release")

		for want, forge := range map[string]func(*manifest){
			"is not allowed":      func(m *manifest) { m.Topics[0].Name = "../outside" },
			"shares its name":     func(m *manifest) { m.Topics = append(m.Topics, m.Topics[0]) },
			"is null":             func(m *manifest) { m.Topics[0] = nil },
			"no replica":          func(m *manifest) { m.Topics[0].ReplicationFactor = 0 },
			"impossible start":    func(m *manifest) { m.Topics[0].Partitions[0].Start = -1 },
			"does not fit":        func(m *manifest) { m.Topics[0].Partitions[0].Chunks[1].Size = 1 << 40 },
			"which is no run":     func(m *manifest) { m.Topics[0].Partitions[0].Chunks[1].Run = "/../../outside" },
			"where the manifest":  func(m *manifest) { m.Topics[0].Partitions[0].Chunks[1].Next++ },
			"to one cluster only": func(m *manifest) { m.Metadata = metadata.Encode([]metadata.Record{new(metadata.Counters)}) },
		} {
			m, by := newest(t, store)
			forge(m)
			must.NoError(t, m.save(t.Context(), store, by))
			refused(want)
		}
	})
}

func TestARestoreOverwritesNothing(t *testing.T) {
	simulate(t, func(t *testing.T) {
		store, disk := smallBackup(t), vfs.NewMem()
		restore := func() error {
			_, err := Restore(t.Context(), store, 0, targetOf(t, disk, 1), new(Progress))
			return err
		}
		must.NoError(t, disk.MkdirAll(dataDir+"/lost+found"))
		must.NoError(t, vfs.WriteAtomic(disk, dataDir+"/notes", nil))
		wantError(t, restore(), "not empty", "notes")
		must.NoError(t, disk.Remove(dataDir+"/notes"))
		lock, err := datadir.LockParent(disk, dataDir)
		must.NoError(t, err)
		wantError(t, restore(), "locked")
		lock.Close()
		disk.SetCapacity(100)
		wantError(t, restore(), "needs room")
		disk.SetCapacity(-1)
		must.NoError(t, restore())
		wantError(t, restore(), "not empty")
		wantLines(t, startOn(t, disk, 1).read("orders"), "0 a=1", "1 b=2")
	})
}

func TestARestoreThatDiesLeavesNoPartOfACluster(t *testing.T) {
	simulate(t, func(t *testing.T) {
		store := smallBackup(t)
		for _, brokers := range []int{1, 2} {
			for steps, finished := int64(0), false; !finished; steps++ {
				var taken atomic.Int64
				disk := vfs.NewMem()
				disk.Intercept(func(vfs.Op, string) error {
					if taken.Add(1) > steps {
						return errors.New("dead")
					}
					return nil
				})
				_, err := Restore(t.Context(), store, 0, targetOf(t, disk, brokers), new(Progress))
				finished = err == nil
				disk.Intercept(nil)
				if steps%2 == 0 {
					disk.PowerLoss(nil)
				}
				if _, err := datadir.HoldsNode(disk, dataDir); err != nil {
					wantError(t, err, "a restore that has not finished")
				} else if datadir.CheckEmpty(disk, dataDir) != nil {
					wantLines(t, startOn(t, disk, brokers).read("orders"), "0 a=1", "1 b=2")
				} else if finished {
					t.Fatal("a finished restore has left nothing")
				}
			}
		}
	})
}
