//go:build ecosystem

package clients_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Kafka's tools and kserve's stand-ins take the same lines to the same broker, and print the same
// words. Where a line has NAME, each side has a name of its own, so that both can make the change.
func TestStandInsPrintWhatKafkasToolsPrint(t *testing.T) {
	c := kserve.Start(t, kserve.Options{Brokers: 1, Settings: []string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
		"group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=1",
	}})
	binary, err := kserve.Binary()
	must.NoError(t, err)
	theirs := newToolbox(t, c)
	ours := func(stdin, tool, args string) string {
		cmd := exec.Command(binary, append([]string{"tool", "kafka-" + tool, "--bootstrap-server", theirs.broker}, strings.Fields(args)...)...)
		cmd.Stdin = strings.NewReader(stdin)
		out, err := rig.Run(rig.Context(t), cmd)
		must.NoError(t, err)
		return out
	}
	ours("", "topics", "--create --topic orders --partitions 1 --config retention.ms=7000000")
	ours("h:1,i:-\tann\ttea\n-\t-\tcafé\nh:\tcy\t-\n", "console-producer", "--topic orders --property parse.key=true --property parse.headers=true --property null.marker=-")
	ours("", "console-consumer", "--topic orders --group billing --from-beginning --max-messages 2")

	programs := map[string]kafka.Program{
		"topics": kafka.Topics, "configs": kafka.Configs, "acls": kafka.ACLs, "get-offsets": kafka.GetOffsets, "consumer-groups": kafka.ConsumerGroups,
		"metadata-quorum": kafka.MetadataQuorum,
	}
	// The metadata log moves on between two looks, and Java lists a set's members in no order.
	moving := regexp.MustCompile(`HighWatermark: +\d+|Consumer group 'billing' has no active members\.`)
	words := func(tool, text string) []string {
		fields := strings.Fields(moving.ReplaceAllString(text, ""))
		if tool == "acls" {
			slices.Sort(fields)
		}
		return fields
	}
	for _, line := range []string{
		"topics --create --topic NAME --replica-assignment 1,1", "topics --create --topic NAME --if-not-exists", "topics --alter --topic NAME --partitions 3",
		"topics --list", "topics --describe --topic orders", "topics --describe --at-min-isr-partitions --topic ord.*", "topics --describe --unavailable-partitions",
		"get-offsets --topic orders", "get-offsets --topic-partitions NAME:1-3 --time earliest",
		"configs --alter --entity-type topics --entity-name NAME --add-config cleanup.policy=[compact,delete],segment.ms=7000000", "configs --describe --topic NAME",
		"configs --alter --broker-defaults --add-config log.retention.ms=9000000", "configs --describe --entity-type brokers --entity-default",
		"configs --alter --user NAME --add-config SCRAM-SHA-256=[iterations=8192,password=secret]",
		"configs --alter --user NAME --add-config producer_byte_rate=1024", "configs --describe --user NAME",
		"configs --alter --user NAME --client-defaults --add-config consumer_byte_rate=2048", "configs --describe --user NAME --client-defaults",
		"configs --alter --entity-type client-metrics --entity-name NAME --add-config metrics=[a,b],interval.ms=60000",
		"configs --describe --client-metrics NAME", "configs --describe --entity-type client-metrics",
		"configs --alter --broker-logger 1 --add-config kafka.log=WARN", "configs --describe --entity-type broker-loggers --entity-name 1",
		"acls --add --allow-principal User:NAME --producer --consumer --topic NAME --group NAME", "acls --list", "acls --list --principal User:NAME",
		"acls --remove --force --topic NAME", "acls --list",
		"consumer-groups --list", "consumer-groups --list --state", "consumer-groups --describe --group billing", "consumer-groups --describe --group billing --state",
		"consumer-groups --reset-offsets --group billing --all-topics --shift-by -1 --dry-run",
		"consumer-groups --reset-offsets --group NAME --topic NAME:1 --to-earliest --execute", "consumer-groups --delete --group NAME",
		"metadata-quorum describe --status", "topics --delete --topic NAME", "topics --list --exclude-internal",
	} {
		tool, args, _ := strings.Cut(line, " ")
		want := strings.ReplaceAll(theirs.run(programs[tool], strings.ReplaceAll(args, "NAME", "javas")).text, "javas", "NAME")
		got := strings.ReplaceAll(ours("", tool, strings.ReplaceAll(args, "NAME", "stand-in")), "stand-in", "NAME")
		got = strings.ReplaceAll(got, "javas", "NAME")
		if !slices.Equal(words(tool, got), words(tool, strings.ReplaceAll(want, "stand-in", "NAME"))) {
			t.Errorf("kafka-%s printed\n%s\nand Kafka's\n%s", line, got, want)
		}
	}

	consume := "--topic orders --partition 0 --offset earliest --max-messages 3"
	for _, column := range []string{"timestamp", "partition", "offset", "headers", "key"} {
		consume += " --formatter-property print." + column + "=true"
	}
	want, err := kafka.ConsoleConsumer.Run(rig.Context(t), "", strings.Fields("--bootstrap-server "+theirs.broker+" "+consume)...)
	must.NoError(t, err)
	if got := ours("", "console-consumer", consume); got != want {
		t.Errorf("kafka-console-consumer printed\n%s\nand Kafka's\n%s", got, want)
	}
}
