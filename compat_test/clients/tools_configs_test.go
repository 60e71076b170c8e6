//go:build ecosystem

package clients_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// An operator takes each of Kafka's admin tools to a cluster, which then remembers what it was told.
func TestKafkaToolsAdministerThreeBrokers(t *testing.T) {
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined, Settings: []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
		"auto.leader.rebalance.enable=false",
	}})
	clustertest.CreateTopic(t, c, raw.Topic{Name: "orders", Replicas: []int32{1, 2}})
	clustertest.WriteValues(t, clustertest.NewClient(t, c), "orders", 0, "a", "b", "c", "d", "e")
	tools := newToolbox(t, c)

	inspectAndMoveOrders(t, c, tools)
	storeWithTools(tools)
	expectStored(tools)

	controller := clustertest.ControllerOf(t, c)
	controller.Kill()
	tools.broker = c.Node(controller.ID%3 + 1).Addrs[0]
	// Only a new controller can answer a change.
	tools.run(kafka.Configs, "--alter --topic orders --add-config segment.ms=7000000").has("Completed updating config for topic orders")
	expectStored(tools)

	for _, n := range c.Nodes {
		n.Kill()
	}
	must.NoError(t, c.Start(rig.Context(t)))
	expectStored(tools)
	tools.run(kafka.Configs, "--describe --topic orders").has("segment.ms=7000000 ")
	for _, n := range c.Nodes {
		tools.run(kafka.Configs, fmt.Sprint("--describe --broker ", n.ID)).has(fmt.Sprintf("DYNAMIC_BROKER_CONFIG:log.cleaner.backoff.ms=%d000,", n.ID))
	}
	removeWithTools(tools)
}

func inspectAndMoveOrders(t *testing.T, c *rig.Cluster, tools *toolbox) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "request.json")
		must.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	tools.run(kafka.MetadataQuorum, "describe --status").has(fmt.Sprintf(`LeaderId: %d `, clustertest.ControllerOf(t, c).ID))
	tools.run(kafka.MetadataQuorum, "describe --replication").has(`Status \d .* Leader \d .* Follower \d .* Follower$`)

	tools.run(kafka.GetOffsets, "--topic orders").is("orders:0:5")
	tools.run(kafka.DeleteRecords, "--offset-json-file "+file(`{"version":1,"partitions":[{"topic":"orders","partition":0,"offset":2}]}`)).
		has("partition: orders-0 low_watermark: 2$")
	tools.run(kafka.GetOffsets, "--topic orders --time earliest").is("orders:0:2")

	plan := "--reassignment-json-file " + file(`{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[3,1]}]}`)
	tools.run(kafka.Reassign, plan+" --execute").has("Successfully started partition reassignment for orders-0")
	clustertest.AwaitISR(t, clustertest.Dial(t, c, tools.broker), "orders", 1, 3)
	tools.run(kafka.Reassign, plan+" --verify").has("orders-0 is completed")
	tools.run(kafka.LeaderElection, "--election-type preferred --topic orders --partition 0").
		has(`Successfully completed leader election \(PREFERRED\) for partitions orders-0`)
	expectTool(t, c, kafka.Topics, "--describe --topic orders", `Leader: 3 Replicas: 3,1 Isr: [13],[13] Elr: LastKnownElr:$`)
	tools.run(kafka.LogDirs, "--describe --topic-list orders --broker-list 3").has(`"broker":3`,
		regexp.QuoteMeta(`"logDir":"`+c.Node(3).Dir), `\{"partition":"orders-0","size":[1-9]\d*,"offsetLag":0,"isFuture":false\}`)
}

func storeWithTools(tools *toolbox) {
	for _, args := range []string{
		"--topic orders --add-config retention.ms=3600000,cleanup.policy=[compact,delete]",
		"--broker-defaults --add-config message.max.bytes=2000000",
		"--broker 1 --add-config log.cleaner.backoff.ms=1000,listener.name.plaintext.ssl.keystore.password=hunter2",
		"--broker 2 --add-config log.cleaner.backoff.ms=2000",
		"--broker 3 --add-config log.cleaner.backoff.ms=3000",
		"--group billing --add-config consumer.session.timeout.ms=50000",
		"--user alice --add-config SCRAM-SHA-256=[iterations=8192,password=hunter2]",
		"--user alice --add-config producer_byte_rate=1048576",
		"--client loader --add-config consumer_byte_rate=2097152",
	} {
		tools.run(kafka.Configs, "--alter "+args).has("^Completed updating")
	}
	tools.run(kafka.Configs, "--describe --broker 1").has("listener.name.plaintext.ssl.keystore.password=null sensitive=true")
	tools.run(kafka.Configs, "--describe --all --topic orders").has(
		"max.message.bytes=2000000 sensitive=false synonyms={DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=2000000, DEFAULT_CONFIG:message.max.bytes=1048588}")
	tools.run(kafka.Configs, "--describe --entity-type client-metrics").is("")
	tools.run(kafka.ACLs, "--add --allow-principal User:alice --producer --topic orders").has("^Adding ACLs for resource")
	tools.run(kafka.ACLs, "--add --deny-principal User:bob --operation Read --group bill --resource-pattern-type prefixed").has("^Adding ACLs for resource")
	tools.run(kafka.Features, "downgrade --feature transaction.version=1").is(`transaction.version was downgraded to 1\.`)
}

func expectStored(tools *toolbox) {
	tools.t.Helper()
	for args, pattern := range map[string]string{
		"--topic orders":        "cleanup.policy=compact,delete .* retention.ms=3600000 ",
		"--broker-defaults":     "DYNAMIC_DEFAULT_BROKER_CONFIG:message.max.bytes=2000000",
		"--entity-type groups":  "group billing are: consumer.session.timeout.ms=50000 ",
		"--user alice":          `'alice' are producer_byte_rate=1048576\.0 .*'alice' are SCRAM-SHA-256=iterations=8192$`,
		"--entity-type clients": `'loader' are consumer_byte_rate=2097152\.0$`,
	} {
		tools.run(kafka.Configs, "--describe "+args).has(pattern)
	}
	tools.run(kafka.ACLs, "--list").has(
		`resourceType=TOPIC, name=orders, patternType=LITERAL`, `principal=User:alice, host=\*, operation=WRITE, permissionType=ALLOW`,
		`resourceType=GROUP, name=bill, patternType=PREFIXED`, `principal=User:bob, host=\*, operation=READ, permissionType=DENY`)
	tools.run(kafka.Features, "describe").has(
		"transaction.version SupportedMinVersion: 0 SupportedMaxVersion: 2 FinalizedVersionLevel: 1 Epoch: 4", "FinalizedVersionLevel: 4.4-IV2")
}

func removeWithTools(tools *toolbox) {
	for entity, names := range map[string]string{
		"--topic orders":  "retention.ms,cleanup.policy,segment.ms",
		"--group billing": "consumer.session.timeout.ms",
		"--client loader": "consumer_byte_rate",
	} {
		tools.run(kafka.Configs, "--alter "+entity+" --delete-config "+names).has("^Completed updating")
		tools.run(kafka.Configs, "--describe "+entity).is("[^=]*")
	}
	tools.run(kafka.Configs, "--alter --user alice --delete-config SCRAM-SHA-256").has("^Completed updating")
	tools.run(kafka.Configs, "--describe --user alice").has(`producer_byte_rate=1048576\.0$`)
	tools.run(kafka.ACLs, "--remove --force --topic orders")
	tools.run(kafka.ACLs, "--list --topic orders").is("")
	tools.run(kafka.Features, "upgrade --feature transaction.version=2").is(`transaction.version was upgraded to 2\.`)
}
