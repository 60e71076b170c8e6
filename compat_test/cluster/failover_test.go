package cluster_test

import (
	"os"
	"slices"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/load"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

var (
	twoInSync = map[string]string{"min.insync.replicas": "2"}

	// ownProcesses are the layouts in which a broker can fail by itself.
	ownProcesses = map[string]kserve.Layout{
		"brokers that vote":       kserve.Combined,
		"a controller of its own": kserve.OwnController,
	}
)

func TestKilledLeaderLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for name, layout := range ownProcesses {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testKilledLeader(t, kserve.Start(t, kserve.Options{Brokers: 3, Layout: layout}))
		})
	}
}

// testKilledLeader kills the leader under load, and later restarts it.
func testKilledLeader(t *testing.T, c *rig.Cluster) {
	producer := load.Start(t, c, raw.Topic{Replicas: []int32{1, 2, 3}, Configs: twoInSync})
	c.Node(1).Kill()
	producer.AwaitProgress(t)
	clustertest.AwaitISR(t, clustertest.Dial(t, c, c.Addrs()[1]), load.Topic, 2, 3)

	must.NoError(t, c.Node(1).Start())
	producer.Verify(t)
	assertLeaderChanges(t, c, 1)
}

// assertLeaderChanges checks that partition 0 of the load was written under enough leaders.
func assertLeaderChanges(t *testing.T, c *rig.Cluster, atLeast int) {
	t.Helper()
	epochs := map[int32]bool{}
	for _, b := range clustertest.StoredBatches(t, c, load.Topic, 0) {
		epochs[b.PartitionLeaderEpoch] = true
	}
	if len(epochs) <= atLeast {
		t.Errorf("the records are of %d leader epochs, want more than %d", len(epochs), atLeast)
	}
}

// Victims are in turn the controller and the leader of partition 0, whatever else each may be.
func TestFiftyKillsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const rounds = 50
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined})
	producer := load.Start(t, c, raw.Topic{Partitions: 3, Factor: 3, Configs: twoInSync})

	var controllers, leaders, both int
	for round := range rounds {
		controller := clustertest.ControllerOf(t, c)
		leaderOf := clustertest.LeadersOf(t, c, load.Topic)
		victim := controller
		if round%2 == 1 {
			victim = c.Node(leaderOf[0])
		}
		leads := slices.Contains(leaderOf, victim.ID)
		switch {
		case leads && victim == controller:
			both++
		case leads:
			leaders++
		default:
			controllers++
		}

		victim.Kill()
		producer.AwaitProgress(t)
		must.NoError(t, victim.Start())
		producer.AwaitInSync(t)
	}
	producer.Verify(t)

	t.Logf("%d records; killed %d leaders, %d controllers, and %d that were both", producer.Acked(), leaders, controllers, both)
	// What the cluster recorded shows that the victims were what they were taken for.
	if terms := clustertest.TimesLogged(t, c, "leads the metadata quorum"); terms <= rounds/2 {
		t.Errorf("the quorum had %d leaders, want more than %d", terms, rounds/2)
	}
	assertLeaderChanges(t, c, rounds/2)
}

func TestLastReplicaServesWhileTheQuorumLives(t *testing.T) {
	t.Parallel()
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.OwnController})
	producer := load.Start(t, c, raw.Topic{Partitions: 3, Factor: 3})

	c.Node(1).Kill()
	c.Node(2).Kill()
	clustertest.AwaitISR(t, clustertest.Dial(t, c, c.Addrs()[2]), load.Topic, 3)
	producer.AwaitProgress(t)
	producer.AssertReadable(t)

	must.NoError(t, c.Node(1).Start())
	must.NoError(t, c.Node(2).Start())
	producer.Verify(t)
}

func TestEachDiskIsWipedInTurn(t *testing.T) {
	t.Parallel()
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined})
	producer := load.Start(t, c, raw.Topic{Partitions: 3, Factor: 3, Configs: twoInSync})

	for _, n := range c.Nodes {
		n.Kill()
		must.NoError(t, os.RemoveAll(n.Dir))
		producer.AwaitProgress(t)
		must.NoError(t, n.Start())
		producer.AwaitInSync(t)
	}
	// No founding disk is left. The ISR shrinks only if the two others are a majority of the voters.
	for _, n := range c.Nodes {
		n.Kill()
		producer.AwaitProgress(t)
		must.NoError(t, n.Start())
		producer.AwaitInSync(t)
	}
	producer.Verify(t)
}
