package backup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/base/vfs"
)

// wholeGenerations verifies every generation, and returns their numbers.
func wholeGenerations(t *testing.T, store objstore.Store) (numbers []int) {
	t.Helper()
	list, err := List(t.Context(), store)
	must.NoError(t, err)
	for _, g := range list {
		_, err := Verify(t.Context(), store, g.Generation, new(Progress))
		must.NoError(t, err)
		numbers = append(numbers, g.Generation)
	}
	return numbers
}

func wantGenerations(t *testing.T, store objstore.Store, want ...int) {
	t.Helper()
	if got := wholeGenerations(t, store); !slices.Equal(got, want) {
		t.Fatalf("got generations %v, want %v", got, want)
	}
}

func objects(t *testing.T, store objstore.Store) map[string]string {
	all := map[string]string{}
	must.NoError(t, store.List(t.Context(), "", func(name string) error {
		all[name] = get(t, store, name)
		return nil
	}))
	return all
}

func storeWith(t *testing.T, all map[string]string) objstore.Store {
	store := newStore()
	for name, content := range all {
		put(t, store, name, content)
	}
	return store
}

// replaceOrders leaves the topic with one new record, so that the next generation needs no earlier chunk.
func (c *cluster) replaceOrders() {
	c.T.Helper()
	_, end := c.span("orders")
	c.write(c.client, "orders", fmt.Sprint("n=", end))
	c.deleteBelow("orders", end)
}

func TestGenerationsShareChunksAndOnlyKeepDeletes(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := startWithOrders(t), newStore()
		c.write(c.client, "orders", "a=1", "b=2")
		c.backup(store)
		c.write(c.client, "orders", "c=3")
		c.backup(store)
		before := objects(t, store)
		c.replaceOrders()
		c.backup(store)
		for name, content := range before {
			wantLines(t, []string{get(t, store, name)}, content)
		}
		list, err := List(t.Context(), store)
		must.NoError(t, err)
		counts := fmt.Sprint(list[0].Records, list[1].Records, list[2].Records, len(chunkNames(t, store)), list[2].Losses)
		wantLines(t, []string{counts}, "2 3 1 3 []")
		wantLines(t, restoredFrom(t, store, 1, 1).read("orders"), "0 a=1", "1 b=2")
		wantLines(t, restored(t, store, 1).read("orders"), "3 n=3")

		strangers := []string{"chunks/notes.txt", "generations/1.json", "other/" + chunkNames(t, store)[0]}
		for _, name := range strangers {
			put(t, store, name, "not ours")
		}
		c.backupKeeping(store, 3)
		wantGenerations(t, store, 2, 3, 4)
		if taken := c.backupKeeping(store, 2); !slices.Equal(taken.Pruned, []int{2, 3}) || len(chunkNames(t, store)) != 1 {
			t.Errorf("got %+v, with %q", taken, chunkNames(t, store))
		}
		wantGenerations(t, store, 4, 5)
		for _, name := range strangers {
			get(t, store, name)
		}
		_, err = Verify(t.Context(), store, 3, new(Progress))
		wantError(t, err, "no generation 3", "--list")
	})
}

func TestLostRecordsAreNamedWithTheGenerationThatHasThem(t *testing.T) {
	for name, tc := range map[string]struct {
		policy  string
		written int
	}{"empty": {"delete", 0}, "shorter": {"delete", 1}, "grown again": {"delete", 5}, "compacted and grown again": {"compact", 5}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				c, store := start(t, 2), newStore()
				c.create("orders", 1, 1, "cleanup.policy="+tc.policy)
				c.write(c.client, "orders", "a=1", "b=2", "c=3")
				c.backup(store)
				leader := c.Fleet.Metadata().TopicNamed("orders").Partition(0).Leader
				c.stop()
				must.NoError(t, c.Disk.RemoveAll(fmt.Sprint(dataDir, "/broker", leader)))
				c = startOn(t, c.Disk, 2)
				time.Sleep(time.Minute)
				for range tc.written {
					c.write(c.client, "orders", "x=1")
				}
				const want = "[{orders 0 {0 3 1 2}}]"
				second, third := c.backupKeeping(store, 1), c.backup(store)
				outcome, err := Restore(t.Context(), store, 0, targetOf(t, vfs.NewMem(), 1), new(Progress))
				must.NoError(t, err)
				wantLines(t, []string{fmt.Sprint(second.Losses), fmt.Sprint(third.Losses), fmt.Sprint(outcome.Losses)}, want, want, want)
				wantLines(t, restoredFrom(t, store, 1, 1).read("orders"), "0 a=1", "1 b=2", "2 c=3")
				last, err := c.take(store, Options{Keep: 2, GiveUp: []int{1}})
				must.NoError(t, err)
				wantLines(t, []string{fmt.Sprint(last.Losses)}, "[]")
				wantGenerations(t, store, 3, 4)
			})
		})
	}
}

func TestADamagedManifestHidesNoOtherAndStopsAPrune(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := startWithOrders(t), newStore()
		for range 2 {
			c.replaceOrders()
			c.backup(store)
		}
		_, second := newest(t, store)
		whole := get(t, store, second.manifestName())
		put(t, store, second.manifestName(), whole[1:])
		_, err := Verify(t.Context(), store, 0, new(Progress))
		wantError(t, err, second.manifestName(), "damaged", "--generation")
		list, err := List(t.Context(), store)
		if err != nil || len(list) != 2 || list[0].Records != 1 || !strings.Contains(list[1].Error, "damaged") {
			t.Fatalf("got %+v, %v", list, err)
		}
		wantLines(t, restoredFrom(t, store, 1, 1).read("orders"), "0 n=0")

		c.replaceOrders()
		wantLines(t, c.backup(store).Notes, "generation 2 cannot be restored, as "+second.manifestName()+" is damaged")
		_, err = c.take(store, Options{Keep: 1})
		wantError(t, err, "generation 4 is whole", second.manifestName())
		put(t, store, second.manifestName(), whole)
		wantGenerations(t, store, 1, 2, 3, 4)
	})
}

// asFormat1 returns a store's one generation as format 1 has it.
func asFormat1(t *testing.T, store objstore.Store) map[string]string {
	m, by := newest(t, store)
	old := newStore()
	for _, at := range partitionsOf(m.Topics...) {
		for i := range at.partition().Chunks {
			c := &at.partition().Chunks[i]
			content := get(t, store, c.name(at))
			c.Run, c.Records = "", nil
			put(t, old, c.name(at), content)
		}
	}
	m.History, m.TopicDefaults = manifest{}.History, nil
	must.NoError(t, m.save(t.Context(), store, by))
	put(t, old, rootName, strings.Replace(get(t, store, by.manifestName()), `"format":2`, `"format":1`, 1))
	return objects(t, old)
}

func TestAKillAtAnyStepLeavesWholeGenerations(t *testing.T) {
	for _, format := range []int{1, 2} {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				c, first := startWithOrders(t), newStore()
				c.replaceOrders()
				c.backup(first)
				found := objects(t, first)
				if format == 1 {
					found = asFormat1(t, first)
				}
				c.replaceOrders()
				for changes, err := 0, errKilled; err != nil; changes++ {
					store := storeWith(t, found)
					_, err = c.take(dying(store, changes), Options{Keep: 1})
					if err != nil && !errors.Is(err, errKilled) {
						t.Fatal(err)
					}
					left := wholeGenerations(t, store)
					if changes > 0 && !strings.HasPrefix(get(t, store, rootName), `{"format":2`) {
						t.Fatalf("after %d changes, a kserve of format 1 would still write here", changes)
					}
					stored := len(chunkNames(t, store))
					taken := c.backupKeeping(store, 1)
					wantGenerations(t, store, left[len(left)-1]+1)
					if len(chunkNames(t, store)) != 1 || stored == 2 && taken.CopiedBytes > 0 {
						t.Fatalf("after %d changes, the next run gives %+v and leaves %q", changes, taken, chunkNames(t, store))
					}
				}
			})
		})
	}
}

func TestABackupOfFormat1BecomesTheFirstGeneration(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := startWithOrders(t), newStore()
		c.write(c.client, "orders", "a=1")
		c.backup(store)
		store = storeWith(t, asFormat1(t, store))
		wantGenerations(t, store, 1)
		if taken := c.backup(store); taken.CopiedBytes != 0 || taken.Records != 1 {
			t.Errorf("got %+v", taken)
		}
		c.replaceOrders()
		c.backup(store)
		wantGenerations(t, store, 1, 2, 3)
		wantLines(t, restoredFrom(t, store, 1, 1).read("orders"), "0 a=1")
		wantLines(t, []string{get(t, store, rootName)}, `{"format":2}`)
	})
}

// Before each change that one run makes, others run from start to end, and all of them prune.
func TestRunsAtTheSameTimeLeaveWholeGenerations(t *testing.T) {
	for _, killed := range []bool{false, true} {
		t.Run(fmt.Sprint("killed ", killed), func(t *testing.T) {
			simulate(t, func(t *testing.T) {
				c := startWithOrders(t)
				for step, reached := int64(1), true; reached; step++ {
					store := newStore()
					c.replaceOrders()
					c.backup(store)
					c.replaceOrders()
					c.backup(store)
					c.write(c.client, "orders", "more=1")
					var changes atomic.Int64
					_, err := c.take(hooked{store, func(string) error {
						switch n := changes.Add(1); {
						case n == step:
							c.replaceOrders()
							c.backupKeeping(store, 1)
						case n > step && killed:
							return errKilled
						}
						return nil
					}}, Options{Keep: 1})
					if err != nil && !errors.Is(err, errRaced) && !errors.Is(err, errKilled) {
						t.Fatalf("step %d: %v", step, err)
					}
					wholeGenerations(t, store)
					c.wantSame(store, "orders")
					reached = changes.Load() >= step
				}
			})
		})
	}
}

func TestAPruneLeavesTheChunksOfARunThatIsUnderWay(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c, store := startWithOrders(t), newStore()
		for range 2 {
			c.replaceOrders()
			c.backup(store)
		}
		c.write(c.client, "orders", "more=1")
		c.backup(hooked{store, func(name string) error {
			if !strings.HasPrefix(name, generationPrefix) {
				return nil
			}
			_, err := prune(t.Context(), store, 2, 1, nil) // as the run before may still be doing
			return err
		}})
		wantGenerations(t, store, 2, 3)
	})
}
