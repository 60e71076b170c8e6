//go:build unix

package cluster_test

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/load"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// What the controller logs of a broker that went away without a word.
const (
	fencedNote  = "is fenced"
	uncleanNote = "after an unclean stop"
)

var allLayouts = map[string]kserve.Layout{
	"one process":             kserve.OneProcess,
	"brokers that vote":       kserve.Combined,
	"a controller of its own": kserve.OwnController,
}

func assertNeverLogged(t *testing.T, c *rig.Cluster, text string) {
	t.Helper()
	if times := clustertest.TimesLogged(t, c, text); times > 0 {
		t.Errorf("the nodes logged %q %d times", text, times)
	}
}

func TestRollingRestartShowsTheProducerNoError(t *testing.T) {
	t.Parallel()
	for name, layout := range ownProcesses {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: layout})
			producer := load.StartWith(t, c, raw.Topic{Partitions: 3, Factor: 3, Configs: twoInSync}) // franz-go's own patience must do
			for _, n := range c.Nodes {
				must.NoError(t, n.Stop(rig.Context(t)))
				producer.AwaitProgress(t)
				must.NoError(t, n.Start())
				producer.AwaitInSync(t)
			}
			producer.Verify(t)
			assertNeverLogged(t, c, fencedNote)
			assertNeverLogged(t, c, uncleanNote)
		})
	}
}

// The limit is a promise of the product, so this test measures time. It is not parallel, and
// .ci/run gives it the machine to itself.
func TestInterruptEndsAWholeClusterInTime(t *testing.T) {
	const limit = 2 * time.Second
	for name, layout := range allLayouts {
		t.Run(name, func(t *testing.T) {
			c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: layout})
			producer := load.Start(t, c, raw.Topic{Partitions: 3, Factor: 3, Configs: twoInSync})
			ctx := rig.Context(t)

			began := time.Now()
			for _, n := range c.Nodes {
				must.NoError(t, n.Interrupt())
			}
			for _, n := range c.Nodes {
				must.NoError(t, n.AwaitExit(ctx))
			}
			elapsed := time.Since(began)
			t.Log("stopped in", elapsed)
			if elapsed > limit {
				t.Errorf("the cluster took %v to stop, want at most %v", elapsed, limit)
			}

			must.NoError(t, c.Start(ctx))
			producer.Verify(t)
			assertNeverLogged(t, c, uncleanNote)
		})
	}
}

// As after a power failure that only the leader's page cache did not survive.
func TestAcknowledgedRecordsOutliveTheLeadersTail(t *testing.T) {
	t.Parallel()
	for name, layout := range allLayouts {
		for minimum, configs := range map[string]map[string]string{"default minimum": nil, "two in sync": twoInSync} {
			t.Run(name+", "+minimum, func(t *testing.T) {
				t.Parallel()
				c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: layout})
				producer := load.Start(t, c, raw.Topic{Replicas: []int32{1, 2, 3}, Configs: configs})

				// Frozen first, so that no node sees another die and shrinks the ISR.
				for _, n := range c.Nodes {
					must.NoError(t, n.Freeze())
				}
				for _, n := range c.Nodes {
					n.Kill()
				}
				replicas, err := c.Segments(load.Topic, 0)
				must.NoError(t, err)
				segment := replicas[0][0]
				info, err := os.Stat(segment)
				must.NoError(t, err)
				must.NoError(t, os.Truncate(segment, info.Size()/3)) // far more than the load's window

				restartLeaderFirst(t, c, layout)
				producer.Verify(t)
			})
		}
	}
}

// restartLeaderFirst lets broker 1 register before broker 2 runs, which tempts the controller to
// trust it. Where the layout allows, it is the only replica at first.
func restartLeaderFirst(t *testing.T, c *rig.Cluster, layout kserve.Layout) {
	t.Helper()
	early := []*rig.Node{c.Node(1)}
	if layout != kserve.OneProcess {
		early = append(early, c.Nodes[len(c.Nodes)-1]) // which completes the quorum
	}
	for _, n := range early {
		must.NoError(t, n.Start())
	}
	must.NoError(t, c.Node(1).AwaitReadyLine(rig.Context(t)))
	for _, n := range c.Nodes {
		if !slices.Contains(early, n) {
			must.NoError(t, n.Start())
		}
	}
}

// As when a laptop sleeps. The controller wakes first, to sessions that all look expired.
func TestWakingControllerFencesNobody(t *testing.T) {
	t.Parallel()
	const session = 4 * time.Second
	for name, layout := range ownProcesses {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: layout, Settings: []string{
				fmt.Sprint("broker.session.timeout.ms=", session.Milliseconds()), "broker.heartbeat.interval.ms=200",
			}})
			producer := load.Start(t, c, raw.Topic{Partitions: 3, Factor: 3})
			controller := clustertest.ControllerOf(t, c)
			others := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *rig.Node) bool { return n == controller })

			for _, n := range append(others, controller) {
				must.NoError(t, n.Freeze())
			}
			time.Sleep(session + session/10)
			must.NoError(t, controller.Thaw())
			time.Sleep(session / 20)
			for _, n := range others {
				must.NoError(t, n.Thaw())
			}

			clustertest.CreateTopic(t, c, raw.Topic{Name: "decided-after-waking", Partitions: 1, Factor: 3})
			producer.Verify(t)
			assertNeverLogged(t, c, fencedNote)
		})
	}
}
