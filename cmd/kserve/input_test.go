package main

import (
	"strings"
	"testing"
)

func TestNumbersAreDecimal(t *testing.T) {
	addr := launch(t, t.TempDir(), anyPort+"--ephemeral --log-level error --set offsets.topic.num.partitions=1").ready()[0]
	own, topics := caller{t, "-b " + addr}, toolCaller(t, "kafka-topics", addr)
	groups, consumer := toolCaller(t, "kafka-consumer-groups", addr), toolCaller(t, "kafka-console-consumer", addr)

	topics.ok("--create --topic t --partitions 011", "")
	own.feed(strings.Join(strings.Split("abcdefghijkl", ""), "\n"), "produce t --partition 010")
	own.ok("consume t --partition 10 --offset 010 --exit-at-end", exactly("k\nl\n"))
	consumer.ok("--topic t --partition 010 --offset 0 --max-messages 010", "^a\n.*j\n$")
	const reset = "--reset-offsets --group g --topic t:010 "
	groups.ok(reset+"--to-offset 010 --execute", "g t 10 10\n")
	groups.ok(reset+"--shift-by -010", "g t 10 0\n")
	groups.ok(reset+"--to-datetime 2200-01-01T00:00:00.000+0100", "g t 10 12\n")
	groups.fails(reset+"--to-datetime 20260131", "--to-datetime must be like")
	groups.fails("--reset-offsets --group g --topic t:0,x --to-earliest", `"x" is not a whole number`)
	for _, number := range []string{"0x10", "0b1", "0o7", "1_0"} {
		groups.fails(reset+"--to-offset "+number, "decimal digits")
		own.expect(nil, "consume t --max-messages "+number, exitUsage, "decimal digits")
		own.expect(nil, "fault kill "+number+" --http "+addr, exitUsage, "decimal digits")
		caller{t, anyPort}.expect(nil, "--ephemeral --brokers "+number, exitUsage, "decimal digits")
	}
	toolCaller(t, "kafka-configs", addr).fails("--alter --entity-type users --entity-name a --add-config producer_byte_rate=1_0", "to numbers")
}

func TestProduceRefusesWhatRetentionWouldDelete(t *testing.T) {
	const seconds, dated = `{"key":"k","value":1,"timestamp":1767225600}`, `{"key":"k","value":1,"timestamp":"2001-01-01 01:00:00+0100"}`
	addr := launch(t, t.TempDir(), anyPort+"--ephemeral --log-level error --user admin:pw --user writer:pw --set super.users=User:admin "+
		"--set authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer --seed "+writeFile(t, `
topics:
  - weekly
  - {name: kept, configs: {retention.ms: -1}}
  - {name: compacted, configs: {cleanup.policy: compact}}
acls:
  - {principal: "User:writer", operations: write, topic: "*"}`)).ready()[0]
	admin, writer := caller{t, "--user admin:pw -b " + addr}, caller{t, "--user writer:pw -b " + addr}

	for _, topic := range []string{"weekly", "unborn"} {
		admin.expect(strings.NewReader(`{"value":1}`+"\n"+seconds), "produce --json "+topic, exitFailure,
			"line 2: .*seconds.* 1767225600000.*retention.ms=-1; nothing was written")
		admin.expect(strings.NewReader(dated), "produce --json "+topic, exitFailure, "would delete the record at once")
	}
	admin.expect(strings.NewReader("[\n"+dated+"\n]"), "produce --json kept", exitFailure, "line 1: this is a JSON array")
	admin.fails("topics describe unborn", "does not exist")
	admin.feed(seconds, "produce --json compacted")
	admin.feed(seconds, "produce --json kept")
	writer.feed(dated+"\n"+`{"value":1}`, "produce --json kept")
	writer.expect(strings.NewReader(seconds), "produce --json weekly", exitFailure, "seconds.*DescribeConfigs")
	admin.ok("consume kept --from-beginning --exit-at-end --print timestamp", "^1970-01-21.*\n2001-01-01T00:00:00.000Z\t1\n2")

	forEver := caller{t, "-b " + launch(t, t.TempDir(), anyPort+"--ephemeral --log-level error --set log.retention.hours=-1").ready()[0]}
	forEver.feed(dated, "produce --json unborn")
}
