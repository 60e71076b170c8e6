//go:build ecosystem

package clients_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// testShareGroupTools runs kafka-share-groups, in the JVM that has run the other tools.
func testShareGroupTools(t *testing.T, c *rig.Cluster, tools *toolbox) {
	createEverywhere(t, c, "jobs", 1)
	client := clustertest.NewClient(t, c)
	clustertest.WriteValues(t, client, "jobs", 0, "a", "b", "c", "d", "e")
	groups := func(args string) printout {
		t.Helper()
		return tools.run(kafka.ShareGroups, args)
	}
	beat := func(epoch int32) {
		t.Helper()
		req := kmsg.ShareGroupHeartbeatRequest{GroupID: "workers", MemberID: "m", MemberEpoch: epoch, SubscribedTopicNames: []string{"jobs"}}
		resp, err := req.RequestWith(rig.Context(t), client)
		must.NoError(t, err)
		must.NoError(t, kerr.ErrorForCode(resp.ErrorCode))
	}

	groups("--reset-offsets --group workers --topic jobs --to-earliest --execute").has("workers jobs 0 0$")
	groups("--describe --group workers").has("GROUP TOPIC PARTITION START-OFFSET LAG workers jobs 0 0 5$")
	beat(0)
	groups("--list").is("workers")
	groups("--describe --state --group workers").has(`workers 127\.0\.0\.1:\d+ \(\d\) Stable 1$`)
	groups("--describe --members --group workers").has(`workers m /127\.0\.0\.1 \S+ 1 jobs:0$`)
	beat(-1)
	groups("--list --state empty").is("GROUP STATE workers Empty")
	groups("--reset-offsets --group workers --all-topics --to-latest --execute").has("workers jobs 0 5$")
	groups("--describe --group workers").has("workers jobs 0 5 0$")
	groups("--delete-offsets --group workers --topic jobs").has("jobs Successful")
	groups("--delete --group workers").has("successful")
	groups("--list").is("")
}

// wantShareRecords checks what kafka-dump-log makes of the records that testShareGroupTools left.
func wantShareRecords(dump printout) {
	const (
		key  = `key: \{"type":"%d","data":\{"groupId":"workers"[^}]*\}\} payload: \{"version":"0","data":\{`
		jobs = `\[\{"topicId":"[\w-]{22}","topicName":"jobs"`
	)
	dump.has(
		fmt.Sprintf(key, 10)+`"rackId":null,[^{]*"subscribedTopicNames":\["jobs"\]`,
		fmt.Sprintf(key, 11)+`"epoch":2,"metadataHash":-?\d+`,
		fmt.Sprintf(key, 12)+`"assignmentEpoch":2`,
		fmt.Sprintf(key, 13)+`"topicPartitions":\[\{"topicId":"[\w-]{22}","partitions":\[0\]`,
		fmt.Sprintf(key, 14)+`"memberEpoch":2,[^{]*"assignedPartitions":\[\{"topicId":"[\w-]{22}","partitions":\[0\]`,
		fmt.Sprintf(key, 15)+`"initializingTopics":\[\],"initializedTopics":`+jobs+`,"partitions":\[0\]`,
		fmt.Sprintf(key, 15)+`[^{]*"deletingTopics":`+jobs)
}
