//go:build ecosystem

package clients_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/load"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// An operator adds broker 4 to a cluster under load, and moves broker 1's replica to it.
func TestKafkaToolsMoveAReplicaToANewBroker(t *testing.T) {
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined, Settings: []string{"auto.leader.rebalance.enable=false"}})
	producer := load.Start(t, c, raw.Topic{Replicas: []int32{1, 2, 3}, Configs: map[string]string{"min.insync.replicas": "2"}})
	// A throttle lets one fetch through before it acts, which must not be enough to catch up.
	joiner, err := kserve.AddBroker(c, "replica.fetch.max.bytes=1024")
	must.NoError(t, err)
	must.NoError(t, joiner.Start())
	producer.AwaitInSync(t)

	expectTool(t, c, kafka.MetadataQuorum, "describe --status",
		fmt.Sprintf(`LeaderId: %d `, clustertest.ControllerOf(t, c).ID),
		`CurrentVoters: \[\{"id": 1,.*\{"id": 2,.*\{"id": 3,.* CurrentObservers: \[\{"id": 4,[^{]*$`)

	plan := filepath.Join(t.TempDir(), "plan.json")
	must.NoError(t, os.WriteFile(plan, []byte(`{"version":1,"partitions":[{"topic":"load","partition":0,"replicas":[4,2,3]}]}`), 0o600))
	reassign := func(args string, patterns ...string) {
		t.Helper()
		expectTool(t, c, kafka.Reassign, "--reassignment-json-file "+plan+" "+args, patterns...)
	}
	const started = "Successfully started partition reassignment for load-0"

	reassign("--execute --throttle 1024", `"replicas":\[1,2,3\]`, "throttle limit was set to 1024 B/s", started)
	expectTool(t, c, kafka.Reassign, "--list", `load-0: replicas: [1-4,]{7}\. adding: 4\. removing: 1\.`)
	reassign("--verify", "load-0 is still in progress")
	reassign("--cancel", "Successfully cancelled partition reassignment for: load-0", "Clearing topic-level throttles on topic load")
	awaitReplicas(t, c, 2, 3, 1) // as in Kafka, the order of the target outlasts it

	reassign("--execute --throttle 100000000", started)
	awaitReplicas(t, c, 4, 2, 3)
	reassign("--verify", "load-0 is completed", "Clearing broker-level throttles on brokers 1,2,3,4")

	// A restart takes leadership from the preferred replica, if it had it, and the tool returns it.
	must.NoError(t, joiner.Stop(rig.Context(t)))
	must.NoError(t, joiner.Start())
	producer.AwaitInSync(t)
	expectTool(t, c, kafka.LeaderElection, "--election-type preferred --topic load --partition 0",
		`Successfully completed leader election \(PREFERRED\) for partitions load-0`)
	clustertest.Eventually(t, func() error {
		if leader := clustertest.LeadersOf(t, c, load.Topic)[0]; leader != joiner.ID {
			return fmt.Errorf("the leader is %d, want %d", leader, joiner.ID)
		}
		return nil
	})
	producer.Verify(t)
}

// expectTool looks for each pattern in what the tool prints, with each run of white space made
// one blank.
func expectTool(t *testing.T, c *rig.Cluster, tool kafka.Program, args string, patterns ...string) {
	t.Helper()
	out, err := tool.Run(rig.Context(t), "", append([]string{"--bootstrap-server", c.Addrs()[0]}, strings.Fields(args)...)...)
	must.NoError(t, err)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(strings.Join(strings.Fields(out), " ")) {
			t.Fatalf("%s %s printed\n%s\nwant a match for\n%s", tool, args, out, pattern)
		}
	}
}

func awaitReplicas(t *testing.T, c *rig.Cluster, want ...int32) {
	t.Helper()
	ctx, conn := rig.Context(t), clustertest.Dial(t, c, c.Addrs()[0])
	clustertest.Eventually(t, func() error {
		p, err := conn.Partition(ctx, load.Topic)
		if err == nil && !slices.Equal(p.Replicas, want) {
			return fmt.Errorf("the replicas are %v, want %v", p.Replicas, want)
		}
		return err
	})
}
