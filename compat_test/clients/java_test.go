//go:build ecosystem

package clients_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// Tests that start a JVM do not run in parallel: each takes two cores by itself.

func TestJavaRoundTrip(t *testing.T) {
	c := startRoundTrip(t)
	want := sampleMessages()
	got, err := kafka.Program("testdata/RoundTrip.java").Run(rig.Context(t), lines(want),
		append([]string{strings.Join(c.Addrs(), ","), roundTripTopic}, codecs...)...)
	must.NoError(t, err)
	assertLines(t, "all partitions", got, strings.Repeat(lines(want), len(codecs)))
	for codec := range int32(len(codecs)) {
		assertStored(t, c, codec, want)
	}
}

func TestKafkaTopicsTool(t *testing.T) {
	c := kserve.Start(t, kserve.Options{Brokers: 3})
	run := func(args string) (string, error) {
		return kafka.Topics.Run(rig.Context(t), "", append(strings.Fields(args), "--bootstrap-server", c.Addrs()[0])...)
	}
	// expect matches all that the tool prints, with each run of white space made one blank.
	expect := func(args, pattern string) {
		t.Helper()
		out, err := run(args)
		must.NoError(t, err)
		if !regexp.MustCompile("^" + pattern + "$").MatchString(strings.Join(strings.Fields(out), " ")) {
			t.Fatalf("kafka-topics %s printed\n%s\nwant a match for\n%s", args, out, pattern)
		}
	}
	described := func(partitions int) string {
		pattern := fmt.Sprintf(`Topic: orders TopicId: [\w-]{22} PartitionCount: %d ReplicationFactor: 3 `+
			`Configs: (\S+,)?retention.ms=3600000(,\S+)?`, partitions)
		for p := range partitions {
			pattern += fmt.Sprintf(` Topic: orders Partition: %d Leader: [123] Replicas: [123],[123],[123] `+
				`Isr: [123],[123],[123] Elr:( N/A)? LastKnownElr:( N/A)?`, p)
		}
		return pattern
	}

	const create = "--create --topic orders --partitions 2 --replication-factor 3 --config retention.ms=3600000"
	expect(create, `Created topic orders\.`)
	if out, err := run(create); err == nil || !strings.Contains(err.Error(), "TopicExistsException") {
		t.Errorf("creating the topic again printed %q and gave %v, want a TopicExistsException", out, err)
	}
	expect("--list", "orders")
	expect("--describe --topic orders", described(2))
	expect("--alter --topic orders --partitions 4", "")
	expect("--describe --topic orders", described(4))
	expect("--delete --topic orders", "")
	expect("--list", "")
}

func TestKafkaDumpLogReadsSegments(t *testing.T) {
	c := startRoundTrip(t)
	var files, want []string
	for codec := range int32(len(codecs)) {
		produceWithFranzGo(t, c, codec, sampleMessages())
		replicas, err := c.Segments(roundTripTopic, codec)
		must.NoError(t, err)
		if len(replicas) == 0 {
			t.Fatalf("%s: no segment is stored", codecs[codec])
		}
		files = append(files, replicas[0]...)
		want = append(want, fmt.Sprintf(`baseOffset: 0 lastOffset: 8 count: 9 .* magic: 2 compresscodec: %s crc: \d+ isvalid: true`, codecs[codec]))
	}
	out, err := kafka.DumpLog.Run(rig.Context(t), "", "--print-data-log", "--files", strings.Join(files, ","))
	must.NoError(t, err)

	dumps := strings.Split(out, "Dumping ")[1:]
	if len(dumps) != len(want) {
		t.Fatalf("%d files were dumped, want %d:\n%.2000s", len(dumps), len(want), out)
	}
	records := []string{
		`\| offset: 0 CreateTime: 1700000000123 keySize: 3 valueSize: 5 .* key: key payload: value`,
		`\| offset: 3 CreateTime: 1700000000125 keySize: -1 valueSize: -1 `,
		`\| offset: 7 .* headerKeys: \[twice,twice,null,empty,.*\] payload: headers`,
		`\| offset: 8 CreateTime: 1700000000128 keySize: 5 valueSize: 153600 `,
	}
	for i, dump := range dumps {
		for _, pattern := range slices.Concat(want[i:i+1], records) {
			if !regexp.MustCompile(pattern).MatchString(dump) {
				t.Errorf("no match for %s in the dump of %.2000q", pattern, dump)
			}
		}
		if strings.Contains(dump, "invalid bytes") {
			t.Errorf("the tool found invalid bytes in %s", files[i])
		}
	}
}
