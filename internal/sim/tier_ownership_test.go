package sim

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/kserve-broker/kserve/log/remote"
)

// copyAs is how a second cluster comes by its disks.
type copyAs bool

const (
	files  copyAs = false
	blocks copyAs = true
)

func (c *tiered) duplicate(prefix string, as copyAs) *tiered {
	second := c.Copy(prefix)
	for i, m := range second.machines {
		if as == blocks {
			m.Disk = c.machines[i].Disk.Clone()
		}
	}
	return &tiered{Cluster: second, admin: kadm.NewClient(second.Client()), next: c.next}
}

// start starts every node with the given settings, and waits until the topic, if it is still there, is in sync.
func (c *tiered) start(settings ...string) {
	c.T.Helper()
	for _, m := range c.machines {
		m.Settings = settings
		m.Start()
	}
	c.AwaitReady()
	c.Eventually(func() error {
		if t := c.Metadata().TopicNamed("t"); t != nil && len(t.Partition(0).ISR) < 3 {
			return fmt.Errorf("the ISR is %v", t.Partition(0).ISR)
		}
		return nil
	})
	letEventsRun()
}

func (c *tiered) stop() {
	c.T.Helper()
	for _, m := range slices.Backward(c.machines) {
		wantError(c.T, "the stop", m.Close(), nil)
	}
}

func (c *tiered) deleteTopic() {
	c.T.Helper()
	c.delete("t")
}

// contents returns the named objects.
func (c *tiered) contents(names []string) map[string]string {
	c.T.Helper()
	all := map[string]string{}
	for _, name := range names {
		data, err := c.Store.Read(name)
		wantError(c.T, name, err, nil)
		all[name] = string(data)
	}
	return all
}

// wantUnchanged checks that some work, and a sweep after it, leave the objects that list names as they were.
func (c *tiered) wantUnchanged(list func() []string, work func()) {
	c.T.Helper()
	before := c.contents(list())
	work()
	time.Sleep(3 * time.Minute)
	if after := c.contents(list()); !maps.Equal(before, after) {
		c.T.Fatalf("the store had %q, and has %q", slices.Sorted(maps.Keys(before)), slices.Sorted(maps.Keys(after)))
	}
}

// takeover waits until every broker says why it leaves the store alone, and returns the setting that they name.
func (c *tiered) takeover(reason string) (setting string) {
	c.T.Helper()
	c.Eventually(func() error {
		for _, m := range c.Brokers() {
			stats := m.Fleet.Node().Inspect().Replicas.Tier.Stats()
			setting = regexp.MustCompile(`remote\.log\.storage\.takeover=\w+`).FindString(stats.Trouble)
			if !stats.ReadOnly || setting == "" || !strings.Contains(stats.Trouble, reason) {
				return fmt.Errorf("broker %d has %+v", m.ID, stats)
			}
		}
		return nil
	})
	c.wantLogged(setting)
	return setting
}

// wantWorking checks that new records reach the tier, and that all can be read.
func (c *tiered) wantWorking() {
	c.T.Helper()
	c.write(3)
	c.wantDisks(c.next-1, c.next)
	c.wantReadable(c.leader(), 0)
}

// doHarm does, in two runs, all by which a cluster that owned its tier would add to it or delete from it.
func (c *tiered) doHarm(reason string) {
	c.T.Helper()
	c.start()
	c.takeover(reason)
	onDisk := c.leader().Stored("t")
	c.write(6)
	time.Sleep(time.Minute)
	c.wantDisks(c.next-6-len(onDisk), c.next)
	c.wantReadable(c.leader(), 0)
	wantError(c.T, "a short retention", c.set("retention.ms", "1000"), nil)
	time.Sleep(3 * time.Minute)
	c.stop()
	c.start()
	c.deleteTopic()
}

func TestACopyLeavesTheTierToTheOriginal(t *testing.T) {
	skipIfShort(t)
	const copied = "copied or moved"
	for name, story := range map[string]func(c *tiered){
		"taken while it runs, and started beside it": func(c *tiered) {
			c.write(7)
			second := c.duplicate("copy-", files)
			c.wantWorking()
			c.wantUnchanged(c.Store.All, func() { second.doHarm(copied) })
		},
		"taken after the last upload, and started first": func(c *tiered) {
			c.write(7)
			c.stop()
			c.wantUnchanged(c.Store.All, func() { c.duplicate("copy-", files).doHarm(copied) })
			c.start()
		},
		"taken before the first claim, and started first": func(c *tiered) {
			c.Store.Suffer(StoreFault{FailEvery: 1})
			c.write(7)
			c.stop()
			c.dropClaims()
			c.Store.Suffer(StoreFault{})
			c.wantUnchanged(c.Store.All, func() { c.duplicate("copy-", files).doHarm(copied) })
			c.start()
		},
		"a clone that is behind, started while the original is down": func(c *tiered) {
			c.write(7)
			second := c.duplicate("clone-", blocks)
			c.wantWorking()
			c.stop()
			c.wantUnchanged(c.Store.All, func() { second.doHarm("behind its store") })
			c.start()
		},
		"a clone that is not behind, started beside the idle original": func(c *tiered) {
			c.write(7)
			time.Sleep(time.Minute)
			second := c.duplicate("clone-", blocks)
			c.wantUnchanged(c.Store.Names, func() { second.doHarm("behind its store") })
			second.stop()
			c.stop()
			c.wantUnchanged(c.Store.All, func() { second.start() })
			c.start()
		},
		"a clone that is behind a store without claims": func(c *tiered) {
			c.write(7)
			second := c.duplicate("clone-", blocks)
			c.wantWorking()
			c.stop()
			c.dropClaims()
			c.wantUnchanged(c.Store.All, func() {
				second.start()
				second.takeover("unknown segment")
				second.write(6)
				second.stop()
				second.start()
				second.takeover("unknown segment")
				second.write(3)
			})
			c.start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			runTiered(t, func(c *tiered) {
				story(c)
				c.wantWorking()
			})
		})
	}
}

func (c *tiered) dropClaims() {
	for _, name := range c.Store.All() {
		if _, isClaim := remote.ParseClaim(name); isClaim {
			wantError(c.T, name, c.Store.Delete(context.Background(), name), nil)
		}
	}
}

func TestASlowStoreDoesNotLetACloneWin(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(7)
		time.Sleep(time.Minute)
		second := c.duplicate("clone-", blocks)
		c.Store.Suffer(StoreFault{Delay: 5 * time.Second})
		second.start()
		second.takeover("behind its store")
		c.wantWorking()
	})
}

func TestATakeoverKeepsWhatItDoesNotKnowAndStopsTheFormerOwner(t *testing.T) {
	skipIfShort(t)
	for name, as := range map[string]copyAs{"a copy": files, "a clone": blocks} {
		t.Run(name, func(t *testing.T) {
			runTiered(t, func(c *tiered) {
				c.write(7)
				second, shared := c.duplicate("second-", as), c.Store.Names()
				c.wantWorking()
				second.start()
				setting := second.takeover("")
				c.wantWorking() // which must not change the token
				unknown := slices.DeleteFunc(c.Store.Names(), func(name string) bool { return slices.Contains(shared, name) })
				kept := c.contents(unknown)

				second.stop()
				second.start(setting)
				second.wantWorking()
				second.wantWorking()
				for _, name := range unknown {
					c.wantLogged(name)
				}
				c.takeover("another copy of this cluster has claimed")
				c.wantUnchanged(c.Store.All, func() {
					c.write(6)
					c.deleteTopic()
				})

				third := second.duplicate("third-", files)
				c.wantUnchanged(c.Store.All, func() {
					third.start(setting)
					third.takeover("copied or moved")
				})

				second.stop()
				second.start(setting)
				second.deleteTopic()
				time.Sleep(3 * time.Minute)
				if left := c.contents(c.Store.Names()); !maps.Equal(left, kept) {
					c.T.Errorf("the store has %q, want the former owner's %q", c.Store.Names(), unknown)
				}
			})
		})
	}
}

func TestASegmentThatTheFormerOwnerHasDeletedStaysOnDisk(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(7)
		second := c.duplicate("second-", files)
		c.deleteBelow(3)
		c.wantObjects(1)
		second.start()
		setting := second.takeover("")
		second.stop()
		second.start(setting)
		wantError(t, "a short local retention", second.set("local.retention.bytes", "1"), nil)
		time.Sleep(time.Minute)
		second.wantReadable(second.leader(), 0)
	}, "local.retention.bytes=-2")
}

func TestAnInterruptedUploadDoesNotStopAClusterWhoseStoreHasNoClaims(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(7)
		c.interruptUploads(2, 3)
		c.Store.Suffer(StoreFault{})
		c.dropClaims()
		c.start()
		c.wantWorking()
		c.wantObjects(5)
	})
}

func TestAnIdleTierWritesNothingAndKeepsOneClaim(t *testing.T) {
	runTiered(t, func(c *tiered) {
		c.write(7)
		c.stop()
		c.start()
		c.wantWorking()
		time.Sleep(time.Minute)
		index := c.Metadata().Index
		c.wantUnchanged(c.Store.All, func() {})
		if claims := c.Store.Claims(); len(claims) != 1 || c.Metadata().Index != index {
			t.Errorf("the claims are %+v, and the metadata has gone from %d to %d", claims, index, c.Metadata().Index)
		}
	})
}

func TestAStoreIsNotTouchedBeforeATopicIsTiered(t *testing.T) {
	Run(t, Layout{Brokers: 1, Tiered: true}, func(t *testing.T, c *Cluster) {
		c.Store.Suffer(StoreFault{FailEvery: 1})
		c.CreateTopic("t", []int32{1})
		time.Sleep(time.Hour)
		if calls := c.Store.calls.Load(); calls > 0 {
			t.Errorf("the store has had %d calls", calls)
		}
	})
}
