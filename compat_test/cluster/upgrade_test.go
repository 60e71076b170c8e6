//go:build ecosystem

package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/load"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestReleasedClusterUpgradesOneNodeAtATimeUnderLoad(t *testing.T) {
	released, err := kserve.BuildRelease(t.Context(), kserve.Format1Release, t.TempDir())
	must.NoError(t, err)
	for name, layout := range ownProcesses {
		t.Run(name, func(t *testing.T) { testUpgrade(t, layout, released) })
	}
}

func testUpgrade(t *testing.T, layout kserve.Layout, released string) {
	c, err := kserve.Prepare(kserve.Options{Brokers: 3, Layout: layout})
	must.NoError(t, err)
	current := c.Node(1).Command[0]
	for _, n := range c.Nodes {
		n.Command[0] = released
	}
	c.StartFor(t)
	producer := load.Start(t, c, raw.Topic{Partitions: 3, Factor: 3, Configs: twoInSync})
	clustertest.CreateTopic(t, c, raw.Topic{Name: "ledger", Partitions: 3, Factor: 3})

	steps := 0
	restart := func(n *rig.Node, binary string) {
		must.NoError(t, n.Stop(rig.Context(t)))
		producer.AwaitProgress(t)
		n.Command[0] = binary
		must.NoError(t, n.Start())
		producer.AwaitInSync(t)
		commitToEveryPartition(t, c, fmt.Sprint(steps))
		steps++
	}
	last := c.Nodes[len(c.Nodes)-1]
	// Until all are upgraded, any node can go back. The last one is the only voter where there is one.
	restart(last, current)
	restart(c.Node(1), current)
	restart(last, released)
	for _, n := range c.Nodes[1:] {
		if n == last {
			must.NoError(t, haveFormat(c, 1))
		}
		restart(n, current)
	}
	must.NoError(t, rig.Await(rig.Context(t), func() error { return haveFormat(c, 2) }))
	restart(c.Node(2), current)
	producer.Verify(t)
	for p := range int32(3) {
		for i, r := range clustertest.Consume(t, c, "ledger", p, steps) {
			if string(r.Value) != fmt.Sprint(i) {
				t.Errorf("partition %d has %q as the record of transaction %d", p, r.Value, i)
			}
		}
	}

	n := c.Node(1)
	must.NoError(t, n.Stop(rig.Context(t)))
	n.Command[0] = released
	must.NoError(t, n.Start())
	if err := n.AwaitExit(rig.Context(t)); err == nil || clustertest.TimesLogged(t, c, "has format 2, but this kserve reads only up to 1") != 1 {
		t.Errorf("the released binary did not refuse an upgraded directory: %v", err)
	}
}

// commitToEveryPartition makes the coordinator and the leaders, of whichever releases, talk to each other.
func commitToEveryPartition(t *testing.T, c *rig.Cluster, value string) {
	t.Helper()
	client := clustertest.NewClient(t, c, kgo.TransactionalID("ledger"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	must.NoError(t, client.BeginTransaction())
	for p := range int32(3) {
		must.NoError(t, client.ProduceSync(rig.Context(t), &kgo.Record{Topic: "ledger", Partition: p, Value: []byte(value)}).FirstErr())
	}
	must.NoError(t, client.EndTransaction(rig.Context(t), kgo.TryCommit))
}

func haveFormat(c *rig.Cluster, format int) error {
	for _, n := range c.Nodes {
		identity, err := os.ReadFile(filepath.Join(n.Dir, "identity"))
		if !strings.HasPrefix(string(identity), fmt.Sprintf("format=%d\n", format)) {
			return fmt.Errorf("node %d has the identity %q, want format %d: %w", n.ID, identity, format, err)
		}
	}
	return nil
}
