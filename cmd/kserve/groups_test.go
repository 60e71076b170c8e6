package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve"
	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/kservetest"
)

func TestGroupCommandsCoverEveryPartition(t *testing.T) {
	addr := launch(t, t.TempDir(), anyPort+"--ephemeral --log-level error --set offsets.topic.num.partitions=1 "+
		"--set group.initial.rebalance.delay.ms=0 --topic work:3 --topic other:1").ready()[0]
	c := caller{t, "-b " + addr}
	tool := toolCaller(t, "kafka-consumer-groups", addr)
	for p := range 3 {
		c.feed(strings.Repeat(fmt.Sprintf(`{"value":"a","partition":%d}`+"\n", p), 100), "produce work --json")
	}

	for protocol, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		member, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr), kgo.ConsumerGroup(protocol), kgo.ConsumeTopics("work"),
			kgo.DisableAutoCommit())...)
		must.NoError(t, err)
		t.Cleanup(member.Close)
		must.NoError(t, member.PollFetches(t.Context()).Err())
		c.ok("groups describe "+protocol, `\nwork 2 - 100 100 \S+ no commit\n\nThe lag is 300\.\n`)
		member.Close()
		c.ok("groups describe "+protocol, `\nwork 2 - 100 100 - no commit\n\nThe lag is 300\.\n`)
		c.ok("groups reset --dry-run --to earliest "+protocol, "TO\nwork 0 - 0\nwork 1 - 0\nwork 2 - 0\n$")
		tool.fails("--reset-offsets --all-topics --to-earliest --execute --group "+protocol, "has no offsets")
		tool.ok("--delete-offsets --topic work --group "+protocol, "")
		c.ok("groups describe "+protocol, "\nThe lag is not known")
		c.ok("groups describe --json "+protocol, `"offsets":\[\],"lag":null}`)
	}

	client, err := kgo.NewClient(kgo.SeedBrokers(addr))
	must.NoError(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	var commits, starts kadm.Offsets
	commits.AddOffset("work", 0, 10, -1)
	commits.AddOffset("work", 1, 107, -1)
	must.NoError(t, admin.CommitAllOffsets(t.Context(), "g", commits))
	starts.AddOffset("work", 0, 90, -1)
	_, err = admin.DeleteRecords(t.Context(), starts)
	must.NoError(t, err)
	c.ok("groups describe g", "\nwork 0 10 100 10 - out of range: the log starts at 90\n"+
		"work 1 107 100 100 - out of range: beyond the end\nwork 2 - 100 100 - no commit\n\nThe lag is 210")
	c.ok("groups describe g --json", `"out_of_range":true,"log_start":90,"committed":10,"high_watermark":100,"lag":10,.*"lag":210}`)

	// Kafka's tool knows only the partitions that have an offset, and subtracts whatever that is.
	tool.ok("--describe --group g", "\ng work 0 10 100 90 - - -\ng work 1 107 100 -7 - - -\n$")
	tool.ok("--reset-offsets --group g --all-topics --to-earliest", "\ng work 0 90\ng work 1 0\n$")

	c.ok("groups reset g --to earliest", "\nwork 0 10 90\nwork 1 107 0\nwork 2 - 0\n$")
	c.ok("groups reset g --partition 1 --to 40", "TO\nwork 1 0 40\n$")
	c.ok("groups reset g --topic work --partition 2,0 --partition 2 --to latest", "TO\nwork 0 90 100\nwork 2 0 100\n$")
	c.fails("groups reset g --partition 1,3 --to 0", `topic "work" has no partition 3: its last is 2`)
	c.fails("groups reset g --topic work --topic other --partition 0 --to 0", "name one with --topic")
	c.ok("groups describe g", "MEMBER\nwork 0 100 100 0 -\nwork 1 40 100 60 -\nwork 2 100 100 0 -\n\nThe lag is 60.\n$")
}

func TestGroupCommandsSayWhatTheyCannotKnow(t *testing.T) {
	cluster := kservetest.New(t, kserve.Brokers(2), kserve.Topic("work", 2, 1),
		kserve.Set("offsets.topic.num.partitions", "2"), kserve.Set("offsets.topic.replication.factor", "1"))
	c := caller{t, "-b " + strings.Join(cluster.Addrs(), ",")}
	c.feed(`{"value":"a","partition":0}`+"\n"+`{"value":"a","partition":1}`, "produce work --json")
	c.ok("groups reset g --topic work --to earliest", "")
	var described []struct{ Coordinator int32 }
	must.NoError(t, json.Unmarshal([]byte(c.ok("groups describe g --json", `"lag":2}`)), &described))
	coordinator := cluster.Broker(described[0].Coordinator)
	other := cluster.Broker(3 - coordinator.ID())
	must.NoError(t, other.Stop())

	c = caller{t, "-b " + coordinator.Addr()}
	c.ok("groups describe g", `0 - - - no leader answers\n.*The lag is at least 1\. No leader answers for 1 partition`)
	c.ok("groups describe g --json", `"lag_partial":true,.*"lag":1}\]\n`)
	out, err := c.command("groups list").CombinedOutput()
	if err != nil || !strings.Contains(string(out), "Groups may be missing") {
		t.Errorf("groups list: %v: %s", err, out)
	}
}

func TestAnOffsetBetweenTheHighWatermarkAndTheLogEndIsInRange(t *testing.T) {
	cluster := kservetest.New(t, kserve.Brokers(2),
		kserve.Set("offsets.topic.num.partitions", "1"), kserve.Set("offsets.topic.replication.factor", "1"))
	c := caller{t, "-b " + cluster.Broker(1).Addr()}
	c.ok("topics create work --partitions 1 --replication-factor 2 --config min.insync.replicas=2", "")
	c.feed("committed\n", "produce work")
	// Below its minimum, the partition takes writes with acks=1, and its high watermark stays.
	must.NoError(t, cluster.Broker(2).Stop())
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Broker(1).Addr()), kgo.DefaultProduceTopic("work"),
		kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	must.NoError(t, err)
	defer client.Close()
	must.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord("waiting")).FirstErr())

	for offset, want := range map[int64]string{2: "\nwork 0 2 1 0 -\n", 3: "\nwork 0 3 1 1 - out of range: beyond the end\n"} {
		var commits kadm.Offsets
		commits.AddOffset("work", 0, offset, -1)
		must.NoError(t, kadm.NewClient(client).CommitAllOffsets(t.Context(), "g", commits))
		c.ok("groups describe g", want)
	}
}
