package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/cluster/metadata"
)

func startAll(machines ...*Machine) {
	for _, m := range machines {
		m.Start()
	}
}

func (c *Cluster) wantLogged(words string) {
	c.T.Helper()
	if !strings.Contains(c.History.String(), words) {
		c.T.Fatalf("no node has logged %q", words)
	}
}

// The copies of the followers find the original leader's address in their metadata.
func TestFollowersOfACopyDoNotVouchForTheOriginal(t *testing.T) {
	Run(t, Layout{Brokers: 3}, func(t *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2, 3}, "min.insync.replicas=2")
		leader := c.Node(1)
		leader.Produce("t", -1, "a")
		second := c.Copy("copy-")
		c.isolate(2, 3)
		startAll(second.Node(2), second.Node(3))
		time.Sleep(2 * time.Second)
		_, err := leader.Send(ProduceRequest("t", -1, 3*time.Second, plain, "b"))
		wantError(t, "a write that only the copy could fetch", err, kerr.RequestTimedOut)
		wantLog(t, "the copy of broker 2", second.Node(2).Stored("t"), "a")
		c.wantLogged("belongs to a copy of this cluster")

		c.Heal()
		leader.Produce("t", -1, "c")
		leader.AwaitState("t", 1, 1, 2, 3)
		wantLog(t, "broker 2", c.Node(2).Stored("t"), "a b c")
	})
}

func TestCopySendsNoClientToTheOriginal(t *testing.T) {
	Run(t, Layout{Brokers: 3}, func(t *testing.T, c *Cluster) {
		second := c.Copy("copy-")
		startAll(second.Node(1), second.Node(2))
		second.AwaitReady()
		for _, b := range Ask[*kmsg.MetadataResponse](second.Node(1), &kmsg.MetadataRequest{Version: 12}).Brokers {
			if !strings.HasPrefix(b.Host, "copy-") {
				t.Errorf("the copy sends clients to %s", b.Host)
			}
		}
	})
}

func TestOnlyAQuorumOfCopiesChangesTheLineage(t *testing.T) {
	Run(t, Layout{Brokers: 3}, func(t *testing.T, c *Cluster) {
		lineage := c.Metadata().Lineage()
		for _, m := range c.Machines() { // each voter moves to another disk in turn
			if err := m.Stop(); err != nil {
				t.Fatal(err)
			}
			old := m.Disk
			m.Disk = vfs.NewMem()
			if err := CopyTree(m.Disk, old, DataDir); err != nil {
				t.Fatal(err)
			}
			m.Start()
			c.AwaitReady()
		}
		for _, m := range c.Machines() {
			m.Kill()
		}
		second := c.Copy("copy-")
		startAll(second.Machines()...)
		second.AwaitReady()
		startAll(c.Machines()...)
		c.AwaitReady()

		original, copied := c.Metadata(), second.Metadata()
		if lineage == (metadata.UUID{}) || original.Lineage() != lineage || copied.Lineage() == lineage {
			t.Errorf("the lineage %v became %v, and the copy has %v", lineage, original.Lineage(), copied.Lineage())
		}
		if original.Includes(copied.Mark()) || copied.Includes(original.Mark()) {
			t.Error("one of the two histories includes the other")
		}
	})
}

// Each side first sees the other only as a caller: one as a copy, and the other as ahead on another lineage.
func TestVoterJoinsAQuorumThatWasCopiedWithoutIt(t *testing.T) {
	Run(t, Layout{Brokers: 3}, func(t *testing.T, c *Cluster) {
		second := c.Copy("copy-")
		startAll(second.Node(1), second.Node(2))
		second.AwaitReady()
		second.Node(3).Start()
		time.Sleep(time.Second)
		if err := second.Node(3).Ready(); err != nil || strings.Contains(c.History.String(), "refusing a link") {
			t.Fatalf("after a second it says %v, or a link was refused aloud", err)
		}
	})
}

func TestCopyOfABrokerDoesNotDisplaceIt(t *testing.T) {
	Run(t, Layout{Brokers: 2, Controllers: 1}, func(t *testing.T, c *Cluster) {
		c.CreateTopic("t", []int32{1, 2})
		epoch := c.Metadata().Broker(1).Epoch
		second := c.Node(1).Copy("copy-")
		second.Start()
		time.Sleep(10 * time.Second)
		if err := second.Fleet.Node().Err(); err == nil || !strings.Contains(err.Error(), "node 1 is running already") {
			t.Fatalf("the copy has not stopped, but says %v", err)
		}

		c.Cut(1, FirstController) // for long enough to drop the link, but not the session
		c.Node(1).Copy("other-").Start()
		time.Sleep(5 * time.Second)
		c.Heal()
		time.Sleep(10 * time.Second)
		if b := c.Metadata().Broker(1); b.Epoch != epoch || !b.IsActive() {
			t.Fatalf("broker 1 is %+v", b)
		}
		c.Node(1).Produce("t", -1, "a")
	})
}

// The copy has deleted a topic and has the higher Raft term when one of its nodes is given the original's voters.
func TestNodeOfACopyThatWentItsOwnWayIsRefused(t *testing.T) {
	for name, originalMovesOn := range map[string]bool{"the original is idle": false, "the original has moved on": true} {
		t.Run(name, func(t *testing.T) {
			Run(t, Layout{Brokers: 1, Controllers: 1}, func(t *testing.T, c *Cluster) {
				c.CreateTopic("t", []int32{1})
				if err := c.Node(1).Stop(); err != nil {
					t.Fatal(err)
				}
				second := c.Copy("copy-")
				startAll(second.Machines()...)
				second.AwaitReady()
				stray := second.Node(1)
				Ask[*kmsg.DeleteTopicsResponse](stray, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"t"}})
				stray.Kill()
				if originalMovesOn {
					for range 10 {
						c.Node(1).Start()
						c.AwaitReady()
						c.Node(1).Kill()
					}
				}
				c.Node(FirstController).Kill() // so that it has not met the real broker in this run
				c.Node(FirstController).Start()
				time.Sleep(15 * time.Second)
				before := c.Metadata()
				stray.cluster = c
				stray.Set("controller.quorum.voters=" + c.voters())
				stray.Start()
				time.Sleep(10 * time.Second)
				if after := c.Node(FirstController).Fleet.Node().Metadata(); after.Index != before.Index || stray.Ready() == nil {
					t.Errorf("the original went from entry %d to %d, and the stray node says %v", before.Index, after.Index, stray.Ready())
				}
				c.wantLogged("have different histories")
				c.Node(1).Start()
				c.AwaitReady()
			})
		})
	}
}

func TestCopyOfAStoppedVoterDoesNotVoteFromElsewhere(t *testing.T) {
	const id ids.Node = 3
	for name, upgraded := range map[string]bool{"its directory is known": false, "the format rose while it was down": true} {
		t.Run(name, func(t *testing.T) {
			Run(t, Layout{Brokers: 3, OldRelease: upgraded}, func(t *testing.T, c *Cluster) {
				restart := func(m *Machine) {
					m.Kill()
					m.oldRelease = false
					m.Start()
					c.AwaitReady()
				}
				restart(c.Node(1))
				restart(c.Node(id))
				c.Node(id).Kill()
				restart(c.Node(2))
				second := c.Copy("copy-")
				second.Node(3).Set(c.votersWithCopyOf(3))
				second.Node(id).Start()
				time.Sleep(10 * time.Second)
				if second.Node(id).Ready() == nil {
					t.Error("the copy has joined")
				}
				c.wantLogged("voter 3 runs on another data directory than before")
				c.Node(id).Start()
				c.AwaitReady()
			})
		})
	}
}

func TestEmptyDirectoryElsewhereDoesNotReplaceANodeThatIsCutOff(t *testing.T) {
	for name, layout := range map[string]Layout{"a voter": {Brokers: 3}, "a learner": {Brokers: 3, Controllers: 1}} {
		t.Run(name, func(t *testing.T) {
			Run(t, layout, func(t *testing.T, c *Cluster) {
				letEventsRun()
				before := c.Metadata().Broker(3)
				second := c.Copy("copy-")
				second.Node(3).Set(c.votersWithCopyOf(3))
				second.Node(3).Wipe()
				c.isolate(3) // for long enough to drop the links, but not the session
				second.Node(3).Start()
				time.Sleep(7 * time.Second)
				if after := c.Node(1).Fleet.Node().Metadata().Broker(3); after.Directory != before.Directory {
					t.Errorf("broker 3 has been replaced by %+v", after)
				}
				second.Node(3).Kill()
				c.Heal()
				c.AwaitReady()
			})
		})
	}
}
