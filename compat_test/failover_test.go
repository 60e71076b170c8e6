package compat

import (
	"os"
	"slices"
	"testing"

	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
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
	load := startLoad(t, c, raw.Topic{Replicas: []int32{1, 2, 3}, Configs: twoInSync})
	c.Node(1).Kill()
	load.awaitProgress(t)
	awaitISR(t, dial(t, c, c.Addrs()[1]), loadTopic, 2, 3)

	check(t, c.Node(1).Start())
	load.verify(t)
	assertLeaderChanges(t, c, 1)
}

// assertLeaderChanges checks that partition 0 of the load was written under enough leaders.
func assertLeaderChanges(t *testing.T, c *rig.Cluster, atLeast int) {
	t.Helper()
	epochs := map[int32]bool{}
	for _, b := range storedBatches(t, c, loadTopic, 0) {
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
	load := startLoad(t, c, raw.Topic{Partitions: 3, Factor: 3, Configs: twoInSync})

	var controllers, leaders, both int
	for round := range rounds {
		controller := controllerOf(t, c)
		leaderOf := leadersOf(t, c, loadTopic)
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
		load.awaitProgress(t)
		check(t, victim.Start())
		load.awaitInSync(t)
	}
	load.verify(t)

	t.Logf("%d records; killed %d leaders, %d controllers, and %d that were both", load.sent, leaders, controllers, both)
	// What the cluster recorded shows that the victims were what they were taken for.
	if terms := timesLogged(t, c, "leads the metadata quorum"); terms <= rounds/2 {
		t.Errorf("the quorum had %d leaders, want more than %d", terms, rounds/2)
	}
	assertLeaderChanges(t, c, rounds/2)
}

// leadersOf returns the leader of each partition.
func leadersOf(t *testing.T, c *rig.Cluster, topic string) []int32 {
	t.Helper()
	resp, err := dial(t, c, c.Addrs()[0]).Metadata(rig.Context(t), topic)
	check(t, err)
	leaders := make([]int32, len(resp.Topics[0].Partitions))
	for _, p := range resp.Topics[0].Partitions {
		leaders[p.Partition] = p.Leader
	}
	return leaders
}

func TestLastReplicaServesWhileTheQuorumLives(t *testing.T) {
	t.Parallel()
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.OwnController})
	load := startLoad(t, c, raw.Topic{Partitions: 3, Factor: 3})

	c.Node(1).Kill()
	c.Node(2).Kill()
	awaitISR(t, dial(t, c, c.Addrs()[2]), loadTopic, 3)
	load.awaitProgress(t)
	load.assertReadable(t)

	check(t, c.Node(1).Start())
	check(t, c.Node(2).Start())
	load.verify(t)
}

func TestEachDiskIsWipedInTurn(t *testing.T) {
	t.Parallel()
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined})
	load := startLoad(t, c, raw.Topic{Partitions: 3, Factor: 3, Configs: twoInSync})

	for _, n := range c.Nodes {
		n.Kill()
		check(t, os.RemoveAll(n.Dir))
		load.awaitProgress(t)
		check(t, n.Start())
		load.awaitInSync(t)
	}
	// No founding disk is left. The ISR shrinks only if the two others are a majority of the voters.
	for _, n := range c.Nodes {
		n.Kill()
		load.awaitProgress(t)
		check(t, n.Start())
		load.awaitInSync(t)
	}
	load.verify(t)
}
