//go:build ecosystem

package clients_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

func TestKafkaToolsManageGroups(t *testing.T) { testGroupTools(t, startThreeBrokers(t)) }

func testGroupTools(t *testing.T, c *rig.Cluster) {
	createEverywhere(t, c, "orders", 1)
	client := clustertest.NewClient(t, c)
	clustertest.WriteValues(t, client, "orders", 0, "a", "b", "c", "d", "e")
	tools, idler := newToolbox(t, c), newMember(t, c, javaApp)
	groups := func(args string) printout {
		t.Helper()
		return tools.run(kafka.ConsumerGroups, args)
	}
	awaitState := func(group, pattern string) {
		t.Helper()
		eventuallySlowly(t, func() error {
			if state := groups("--describe --state --group " + group); !state.matches(pattern) {
				return fmt.Errorf("the state is %q, want a match for %s", state.text, pattern)
			}
			return nil
		})
	}

	tools.run(kafka.ConsoleConsumer, "--topic orders --partition 0 --offset 3 --max-messages 2").is("d e")

	// Each group is named after its protocol.
	for group, assignor := range map[string]string{"classic": "range", "consumer": "uniform"} {
		protocol := "group.protocol=" + group
		console := func(args string) printout {
			t.Helper()
			return tools.run(kafka.ConsoleConsumer, "--topic orders --group "+group+" --command-property "+protocol+" "+args)
		}
		const offsetsHead = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID "
		console("--from-beginning --max-messages 2").is("a b")
		console("--max-messages 1").is("c")

		idler.join(group, "orders", protocol, "client.id=idler", "enable.auto.commit=false")
		awaitState(group, group+` 127\.0\.0\.1:\d+ \(\d\) `+assignor+" Stable 1$")
		const who = `\S+ /127\.0\.0\.1 idler`
		groups("--describe --group " + group).is(offsetsHead + group + " orders 0 3 5 2 " + who)
		groups("--describe --members --verbose --group " + group).has(group + " " + who + ` 1 \S+ orders:0 `)
		groups("--list --type " + group + " --state stable").is("GROUP TYPE STATE " + group + " (?i:" + group + ") Stable")
		groups("--delete --group " + group).has("GroupNotEmptyException")
		groups("--delete-offsets --topic orders --group " + group).has("orders 0 Error: .* actively subscribed")
		idler.leave()
		awaitState(group, " Empty 0$")

		groups("--reset-offsets --topic orders --to-offset 1 --execute --group " + group).
			is("GROUP TOPIC PARTITION NEW-OFFSET " + group + " orders 0 1")
		groups("--describe --group " + group).has(offsetsHead + group + " orders 0 1 5 4 - - -$")
		console("--max-messages 1").is("b")
		awaitState(group, " Empty 0$")
	}
	groups("--list").is("(classic consumer|consumer classic)")

	testShareGroupTools(t, c, tools)
	testOffsetsTopicIsReadable(t, c, tools, client)

	groups("--delete-offsets --topic orders --group classic").has("orders 0 Successful$")
	awaitOffsets(t, client, "classic", "orders", -1)
	groups("--delete --group classic --group consumer").has("Deletion of requested consumer groups .* was successful")
	groups("--list").is("")
	awaitOffsets(t, client, "consumer", "orders", -1)
}

// testOffsetsTopicIsReadable has Kafka decode the records that testGroupTools left.
func testOffsetsTopicIsReadable(t *testing.T, c *rig.Cluster, tools *toolbox, client *kgo.Client) {
	const topic = "__consumer_offsets"
	offsets := formatted(t, tools, client, topic, "OffsetsMessageFormatter")
	for _, group := range []string{"classic", "consumer"} {
		offsets.has(`"data":\{"group":"` + group + `","topic":"orders","partition":0\}\},` +
			`"value":\{"version":\d,"data":\{"offset":3,"leaderEpoch":-1,"metadata":"","commitTimestamp":\d{13}`)
	}
	formatted(t, tools, client, topic, "GroupMetadataMessageFormatter").has(
		`"data":\{"group":"classic"\}\},"value":\{"version":\d,"data":\{"protocolType":"consumer","generation":\d+,"protocol":"range",[^{]*` +
			`"members":\[\{"memberId":"idler-[^"]+","groupInstanceId":null,"clientId":"idler","clientHost":"/127\.0\.0\.1",`)

	var files []string
	for _, end := range usedPartitions(t, client, topic) {
		clustertest.StoredBatches(t, c, topic, end.Partition)
		replicas, err := c.Segments(topic, end.Partition)
		must.NoError(t, err)
		files = append(files, replicas[0]...)
	}
	dump := tools.runOffline(kafka.DumpLog, "--offsets-decoder --files "+strings.Join(files, ","))
	const key = `key: \{"type":"%d","data":\{"groupId":"consumer"[^}]*\}\} payload: \{"version":"\d","data":\{`
	dump.has(
		fmt.Sprintf(key, 3)+`"epoch":\d+`,
		fmt.Sprintf(key, 5)+`[^{]*"clientId":"idler",[^{]*"subscribedTopicNames":\["orders"\]`,
		fmt.Sprintf(key, 7)+`"topicPartitions":\[\{"topicId":"[\w-]{22}","partitions":\[0\]`,
		fmt.Sprintf(key, 8)+`"memberEpoch":\d+,[^{]*"assignedPartitions":\[\{"topicId":"[\w-]{22}","partitions":\[0\]`)
	wantShareRecords(dump)
	if dump.matches("Error at offset|Unknown record type") {
		t.Errorf("kafka-dump-log could not decode every record:\n%s", dump.text)
	}
}

// formatted passes an internal topic through one of Kafka's formatters. The topic must hold no
// transaction markers, which would count as records that never come.
func formatted(t *testing.T, tools *toolbox, client *kgo.Client, topic, formatter string) printout {
	t.Helper()
	all := printout{t: t, command: formatter}
	for _, end := range usedPartitions(t, client, topic) {
		part := tools.run(kafka.ConsoleConsumer, fmt.Sprintf(
			"--topic %s --partition %d --offset earliest --max-messages %d --formatter org.apache.kafka.tools.consumer.%s",
			topic, end.Partition, end.Offset, formatter))
		all.text += part.text
	}
	return all
}

// usedPartitions lists the ends of the partitions that hold records.
func usedPartitions(t *testing.T, client *kgo.Client, topic string) (used []kadm.ListedOffset) {
	t.Helper()
	ends, err := kadm.NewClient(client).ListEndOffsets(rig.Context(t), topic)
	must.NoError(t, err)
	must.NoError(t, ends.Error())
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			used = append(used, end)
		}
	})
	return used
}
