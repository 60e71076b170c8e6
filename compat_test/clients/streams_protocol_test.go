//go:build ecosystem

package clients_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/compat_test/internal/clustertest"
	"github.com/kserve-broker/kserve/compat_test/internal/kafka"
	"github.com/kserve-broker/kserve/compat_test/internal/kserve"
	"github.com/kserve-broker/kserve/compat_test/internal/raw"
	"github.com/kserve-broker/kserve/compat_test/internal/rig"
	"github.com/kserve-broker/kserve/config"
)

func TestTheStreamsProtocolCountsExactlyAcrossKills(t *testing.T) {
	c := kserve.Start(t, kserve.Options{Brokers: 3, Layout: kserve.Combined, Settings: []string{
		"min.insync.replicas=2", "offsets.topic.num.partitions=3", "transaction.state.log.num.partitions=3",
		"group.streams.heartbeat.interval.ms=200", "group.streams.min.heartbeat.interval.ms=200",
		"group.streams.session.timeout.ms=4000", "group.streams.min.session.timeout.ms=4000",
		"group.streams.initial.rebalance.delay.ms=0", "group.streams.topology.description.plugin.class=" + config.InMemoryDescriptions,
	}})
	writeStems(t, c)
	w, tools := startCounting(t, c, "testdata/JoinedCount.java"), newToolbox(t, c)
	groups := func(args string) printout {
		t.Helper()
		return tools.run(kafka.StreamsGroups, args)
	}
	const group = " --group " + wordCountID
	awaitState := func(pattern string) {
		t.Helper()
		eventuallySlowly(t, func() error {
			if state := groups("--describe --state" + group); !state.matches(pattern) {
				return fmt.Errorf("the state is %q, want a match for %s", state.text, pattern)
			}
			return nil
		})
	}
	w.awaitFlow(t)

	coordinator := findCoordinator(t, c, raw.GroupID, wordCountID)
	coordinator.Kill()
	w.awaitFlow(t)
	must.NoError(t, coordinator.Start())
	must.NoError(t, c.AwaitInSync(rig.Context(t), wordsTopic))

	// The new process gets its tasks when the old one's sessions end, and builds its stores again from the changelogs.
	w.app.Kill()
	must.NoError(t, w.app.Start())
	w.awaitFlow(t)
	w.stopInput()
	w.awaitCount(t, w.rounds.Load())

	awaitState(" Stable 2$")
	groups("--list").is(wordCountID)
	groups("--describe --members"+group).has("StreamThread-1", "StreamThread-2", `ACTIVE: \d:\[`)
	groups("--describe" + group).has(wordCountID + " " + wordsTopic + ` 2 \d+`)

	w.app.Kill()
	awaitState(" Empty 0$")
	groups("--reset-offsets --input-topic " + wordsTopic + " --to-offset 1 --execute" + group).has(wordsTopic + " 0 1")
	groups("--delete" + group).has("successful")
	groups("--list").is("")
}

// writeStems fills the table that each word is joined with. Its records are older than the words, so they are processed first.
func writeStems(t *testing.T, c *rig.Cluster) {
	t.Helper()
	// The words have 3 partitions, so the repartition topic has 2 only if it is copartitioned with this one.
	clustertest.CreateTopic(t, c, raw.Topic{Name: "stems", Partitions: 2, Factor: 3})
	var stems []*kgo.Record
	for i := range distinctWords {
		stems = append(stems, &kgo.Record{Topic: "stems", Key: fmt.Append(nil, "word-", i), Value: []byte("word")})
	}
	must.NoError(t, clustertest.NewClient(t, c).ProduceSync(rig.Context(t), stems...).FirstErr())
}
