package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
)

func (c *tiered) upgrade() {
	for _, m := range c.machines {
		m.oldRelease = false
	}
}

// interruptUploads has each of the brokers upload a segment of a topic of its own, u1 to u3, that is never committed.
// It leaves the cluster stopped, and returns the objects.
func (c *tiered) interruptUploads(brokers ...int32) []string {
	c.T.Helper()
	before := c.Store.Names()
	for _, id := range brokers {
		c.CreateTopic(fmt.Sprint("u", id), []int32{id}, "remote.storage.enable=true", "internal.segment.bytes=220")
	}
	c.Store.Suffer(StoreFault{Delay: time.Second})
	for _, id := range brokers {
		c.Node(ids.Node(id)).Produce(fmt.Sprint("u", id), -1, words("a b c d")...)
	}
	c.Node(FirstController).Kill()
	c.wantObjects(len(before)/3 + len(brokers))
	for _, m := range c.Brokers() {
		m.Kill()
	}
	c.Store.Suffer(StoreFault{FailEvery: 1})
	return slices.DeleteFunc(c.Store.Names(), func(name string) bool { return slices.Contains(before, name) })
}

func (c *tiered) delete(topic string) {
	c.T.Helper()
	_, err := c.admin.DeleteTopic(context.Background(), topic)
	wantError(c.T, "deleting "+topic, err, nil)
}

func TestLeftoversOfFormat1DoNotLockTheOriginalOut(t *testing.T) {
	skipIfShort(t)
	deleteBoth := func(c *tiered) {
		c.delete("u2")
		c.delete("u3")
	}
	set := func(pairs ...string) func(c *tiered) {
		return func(c *tiered) {
			wantError(c.T, "altering u2", c.setOf("u2", pairs...), nil)
			wantError(c.T, "altering u3", c.setOf("u3", pairs...), nil)
		}
	}
	for name, change := range map[string]func(c *tiered){
		"the topics are deleted":       deleteBoth,
		"they are no longer tiered":    set("remote.storage.enable", "false", "remote.log.delete.on.disable", "true"),
		"their uploads are paused":     set("remote.log.copy.disable", "true"),
		"their records have expired":   set("retention.ms", "1"),
		"their leaders upload it anew": func(*tiered) {},
	} {
		for _, when := range []string{"without an upgrade", "just before the upgrade", "just after the upgrade"} {
			t.Run(name+" "+when, func(t *testing.T) {
				runTieredOn(t, Layout{OldRelease: true}, func(c *tiered) {
					c.write(7)
					leftovers := c.interruptUploads(2, 3)
					if when == "just after the upgrade" {
						c.upgrade()
					}
					c.start()
					change(c)
					c.stop()
					if when == "just before the upgrade" {
						c.upgrade()
					}
					c.Store.Suffer(StoreFault{})
					c.start()
					c.wantWorking()
					if strings.Contains(name, "deleted") {
						time.Sleep(3 * time.Minute)
						c.contents(leftovers)
						c.wantLogged("it is kept object=" + leftovers[0])
					}
				})
			})
		}
	}
}

func TestLeftoversOfATierThatWasSwitchedOffAndOnDoNotLockTheOriginalOut(t *testing.T) {
	for _, local := range []string{"local.retention.bytes=1", "local.retention.bytes=-2"} {
		runTieredOn(t, Layout{OldRelease: true}, func(c *tiered) {
			c.write(10)
			c.wantObjects(3)
			c.Store.Suffer(StoreFault{FailEvery: 1})
			wantError(t, "switching off", c.set("remote.storage.enable", "false", "remote.log.delete.on.disable", "true"), nil)
			wantError(t, "switching on", c.set("remote.storage.enable", "true", "local.retention.bytes", "1"), nil)
			c.stop()
			c.upgrade()
			c.Store.Suffer(StoreFault{})
			c.start()
			c.write(3)
			c.wantDisks(12, 13)
		}, local)
	}
}

// The leftovers begin past the end of the new tier, which has one segment of format 1.
func TestLeftoversFromBeforeATierBeganAgainDoNotLockTheOriginalOut(t *testing.T) {
	runTieredOn(t, Layout{OldRelease: true}, func(c *tiered) {
		c.write(10)
		c.wantObjects(3)
		leftovers := c.contents(c.Store.Names())
		wantError(t, "switching off", c.set("remote.storage.enable", "false", "remote.log.delete.on.disable", "true"), nil)
		c.wantObjects(0)
		wantError(t, "switching on", c.set("remote.storage.enable", "true", "remote.copy.lag.ms", "3600000", "remote.copy.lag.bytes", "400"), nil)
		c.wantObjects(1)
		c.stop()
		for name, data := range leftovers {
			wantError(t, name, c.Store.Put(t.Context(), name, strings.NewReader(data), int64(len(data))), nil)
		}
		c.upgrade()
		c.start()
		wantError(t, "ending the lag", c.set("remote.copy.lag.ms", "0", "local.retention.bytes", "1"), nil)
		c.write(3)
		c.wantDisks(12, 13)
	}, "local.retention.bytes=-2")
}

func TestACloneOfFormat1StaysBehindWhenItDeletesTheEvidence(t *testing.T) {
	for name, upgraded := range map[string]bool{"in format 1": false, "upgraded": true} {
		t.Run(name, func(t *testing.T) {
			runTieredOn(t, Layout{OldRelease: true}, func(c *tiered) {
				c.write(7)
				second := c.duplicate("clone-", blocks)
				c.write(3) // which is one segment more
				c.wantObjects(3)
				c.stop()
				for _, m := range second.machines {
					m.oldRelease = !upgraded
				}
				c.wantUnchanged(c.Store.All, func() {
					second.start()
					time.Sleep(time.Minute)
					second.deleteTopic()
					time.Sleep(time.Minute)
					second.stop()
					second.start()
				})
				if upgraded {
					second.takeover("unknown segment")
				}
				c.upgrade()
				c.start()
				c.wantWorking()
			})
		})
	}
}
