package handlers_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/config/release"
	"github.com/kserve-broker/kserve/internal/sim"
	"github.com/kserve-broker/kserve/protocol"
)

func oneBrokerWith(settings ...string) sim.Layout { return sim.Layout{Brokers: 1, Settings: settings} }

func versionsRequest(version int16) *kmsg.ApiVersionsRequest {
	return &kmsg.ApiVersionsRequest{Version: version, ClientSoftwareName: "a", ClientSoftwareVersion: "1", NodeID: -1}
}

// levelsOf returns the finalized levels that a broker announces.
func levelsOf(m *sim.Machine) release.Levels {
	levels := release.Levels{}
	for _, f := range sim.Ask[*kmsg.ApiVersionsResponse](m, versionsRequest(3)).FinalizedFeatures {
		levels[f.Name] = f.MaxVersionLevel
	}
	return levels
}

func restartWith(t *testing.T, m *sim.Machine, settings ...string) {
	t.Helper()
	must.NoError(t, m.Stop())
	m.Set(settings...)
	m.Start()
	must.NoError(t, m.AwaitReady())
}

// joinCode returns the error code of a first ConsumerGroupHeartbeat.
func joinCode(m *sim.Machine) int16 {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Group, req.RebalanceTimeoutMillis = "g", 1000
	req.SubscribedTopicNames, req.Topics = []string{}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	return sim.Ask[*kmsg.ConsumerGroupHeartbeatResponse](m, req).ErrorCode
}

func TestClientsSeeTheVersionsAndLevelsOfEachRelease(t *testing.T) {
	for r := release.V4_3; r <= release.Oldest; r++ {
		sim.Run(t, oneBrokerWith("kafka.version="+r.String()), func(t *testing.T, c *sim.Cluster) {
			m, want, got := c.Node(1), r.APIs(), map[kmsg.Key]release.Versions{}
			for _, api := range sim.Ask[*kmsg.ApiVersionsResponse](m, versionsRequest(0)).ApiKeys {
				got[kmsg.Key(api.ApiKey)] = release.Versions{Min: api.MinVersion, Max: api.MaxVersion}
			}
			want[kmsg.Produce] = release.Versions{Max: want[kmsg.Produce].Max}
			served := protocol.APIs()
			delete(served, kmsg.GetTelemetrySubscriptions) // Nobody has subscribed to metrics.
			delete(served, kmsg.PushTelemetry)
			maps.DeleteFunc(want, func(key kmsg.Key, _ release.Versions) bool { return served[key].MaxFrame == 0 })
			equal(t, r.String()+"'s APIs", got, want)

			levels := r.Levels()
			maps.DeleteFunc(levels, func(_ string, level int16) bool { return level == 0 })
			equal(t, r.String()+"'s levels", levelsOf(m), levels)
		})
	}
}

func TestWhatAReleaseLackedClosesTheConnection(t *testing.T) {
	sim.Run(t, oneBrokerWith("kafka.version=3.6"), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		asCommand := protocol.NewClient(c.Net.Host(sim.ClientHost), m.Addr(), protocol.CommandClientID)
		defer asCommand.Close()
		for _, req := range []kmsg.Request{&kmsg.MetadataRequest{Version: 13}, &kmsg.DescribeTopicPartitionsRequest{}} {
			if _, err := sim.Try[kmsg.Response](m, req, time.Second); err == nil {
				t.Errorf("a client has got an answer to %T", req)
			}
			if _, err := asCommand.Do(t.Context(), req); err != nil {
				t.Errorf("a command of kserve's: %v", err)
			}
		}
		must.Value(sim.Try[kmsg.Response](m, &kmsg.MetadataRequest{Version: 12}, time.Second))
		for _, want := range []string{"has no DescribeTopicPartitions", "serves Metadata in versions 0 to 12, not 13"} {
			if !strings.Contains(c.History.String(), want) {
				t.Errorf("the log lacks %q", want)
			}
		}
	})
	sim.Run(t, oneBrokerWith("kafka.version=4.0"), func(t *testing.T, c *sim.Cluster) {
		for _, req := range []kmsg.Request{&kmsg.ProduceRequest{Version: 2, Acks: 1}, &kmsg.CreateTopicsRequest{Version: 1}} {
			if _, err := sim.Try[kmsg.Response](c.Node(1), req, time.Second); err == nil {
				t.Errorf("a client has got an answer to %T", req)
			}
		}
	})
}

// Replication, the markers of transactions and the proof of leadership all need versions that Kafka 2.8 lacks.
func TestBrokersThatActAsTheOldestReleaseReplicateAndFailOver(t *testing.T) {
	layout := threeBrokers
	layout.Settings = []string{"kafka.version=2.8"}
	sim.Run(t, layout, func(t *testing.T, c *sim.Cluster) {
		made := assigned("t", []int32{1, 2, 3})
		made.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: "min.insync.replicas", Value: new("2")}}
		wantCode(t, "the topic", createTopics(c.Node(1), 7, made)[0].ErrorCode, nil)
		for _, value := range []string{"a", "aborted", "b"} {
			if value == "b" {
				c.Node(1).Kill()
				time.Sleep(15 * time.Second)
			}
			// In the older flow, a franz-go client that still knows the dead broker retries without a pause, so no simulated time passes.
			producer := c.Client(kgo.TransactionalID("x"), kgo.DefaultProduceTopic("t"))
			must.NoError(t, producer.BeginTransaction())
			must.NoError(t, producer.ProduceSync(t.Context(), kgo.StringRecord(value)).FirstErr())
			must.NoError(t, producer.EndTransaction(t.Context(), value != "aborted"))
		}
		consumer := c.Client(kgo.ConsumeTopics("t"), kgo.ConsumerGroup("g"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		equal(t, "the records", pollValues(t, consumer, 2), []string{"a", "b"})
	})
}

func pollValues(t *testing.T, consumer *kgo.Client, count int) (values []string) {
	t.Helper()
	for len(values) < count {
		fetches := consumer.PollFetches(t.Context())
		must.NoError(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	return values
}

func TestClientsFromBeforeBatchesProduceAndConsume(t *testing.T) {
	sim.Run(t, oneBrokerWith("kafka.version=3.9"), func(t *testing.T, c *sim.Cluster) {
		newTopic(t, c.Node(1), "t", 1)
		clients := []*kversion.Versions{kversion.V0_9_0(), kversion.V0_10_0(), kversion.V0_10_2(), kversion.Stable()}
		var want []string
		for i, versions := range clients {
			for j, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression()} {
				value := fmt.Sprint(i, j, strings.Repeat("x", 300))
				producer := c.Client(kgo.MaxVersions(versions), kgo.ProducerBatchCompression(codec), kgo.DefaultProduceTopic("t"))
				must.NoError(t, producer.ProduceSync(t.Context(), kgo.StringRecord(value+"a"), kgo.StringRecord(value+"b")).FirstErr())
				want = append(want, value+"a", value+"b")
			}
		}
		for _, versions := range clients {
			// The limit falls inside of batches.
			consumer := c.Client(kgo.MaxVersions(versions), kgo.ConsumeTopics("t"), kgo.FetchMaxPartitionBytes(1100))
			if got := pollValues(t, consumer, len(want)); !slices.Equal(got, want) {
				t.Errorf("a client for %s reads %.5q", versions.VersionGuess(), got)
			}
		}
	})
}

func TestADirectoryOpensAsAnotherRelease(t *testing.T) {
	sim.Run(t, oneBrokerWith("kafka.version=3.6"), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		newTopic(t, m, "t", 1, "message.format.version=2.8")
		must.NoError(t, c.Client().ProduceSync(t.Context(), &kgo.Record{Topic: "t", Value: []byte("a")}).FirstErr())

		restartWith(t, m, "kafka.version")
		m.Produce("t", -1, "b")
		c.Eventually(func() error {
			if got := levelsOf(m); !maps.Equal(got, release.Newest.Levels()) {
				return fmt.Errorf("as 4.4, the levels are %v", got)
			}
			return nil
		})
		wantCode(t, "a setting of 4.4", alterConfigs(m, 1, kmsg.ConfigResourceTypeTopic, "t", setTo("compression.lz4.level", "3")), nil)

		restartWith(t, m, "kafka.version=3.6")
		equal(t, "the levels", levelsOf(m), release.Levels{"metadata.version": 14})
		equal(t, "the records", m.Stored("t"), []string{"a", "b"})
		equal(t, "the setting of 3.6", valueOf(m, kmsg.ConfigResourceTypeTopic, "t", "message.format.version"), "2.8")
	})
}

func TestAFeatureRisesOnlyAsFarAsItsReleaseKnows(t *testing.T) {
	sim.Run(t, oneBrokerWith("kafka.version=4.1"), func(t *testing.T, c *sim.Cluster) {
		m := c.Node(1)
		for _, beyond := range []featureUpdate{upTo("share.version", 2), upTo("streams.version", 1), upTo("metadata.version", 28)} {
			wantCode(t, beyond.Feature, updateFeatures(m, 2, beyond).ErrorCode, kerr.InvalidUpdateVersion)
		}
		wantCode(t, "the preview of share groups", updateFeatures(m, 2, upTo("share.version", 1)).ErrorCode, nil)
		equal(t, "its level", levelsOf(m)["share.version"], 1)
	})
	sim.Run(t, oneBrokerWith("kafka.version=4.1", "group.share.enable=true"), func(t *testing.T, c *sim.Cluster) {
		equal(t, "the level with group.share.enable", levelsOf(c.Node(1))["share.version"], 1)
	})
}

func TestSettingsSwitchTheConsumerProtocol(t *testing.T) {
	for settings, off := range map[string]bool{
		"kafka.version=4.0": false,
		"kafka.version=3.9": true,
		"kafka.version=3.9 group.coordinator.rebalance.protocols=classic,consumer": false,
		"group.coordinator.rebalance.protocols=CLASSIC":                            true,
		"initial.feature.levels=group.version=0":                                   true,
		"initial.feature.levels=metadata.version=3.9":                              true,
	} {
		sim.Run(t, oneBrokerWith(strings.Fields(settings)...), func(t *testing.T, c *sim.Cluster) {
			equal(t, settings+" switches it off", joinCode(c.Node(1)) == kerr.UnsupportedVersion.Code, off)
		})
	}
}

func TestSettingsSwitchShareAndStreamsGroupsOff(t *testing.T) {
	for settings, want := range map[string][2]bool{
		"kafka.version=4.2":        {false, false},
		"group.share.enable=false": {true, false},
		"group.coordinator.rebalance.protocols=classic,consumer": {false, true},
		"initial.feature.levels=metadata.version=4.1":            {true, true},
	} {
		sim.Run(t, oneBrokerWith(settings), func(t *testing.T, c *sim.Cluster) {
			share := sim.Ask[*kmsg.ShareGroupHeartbeatResponse](c.Node(1), &kmsg.ShareGroupHeartbeatRequest{Version: 1}).ErrorCode
			streams := sim.Ask[*kmsg.StreamsGroupHeartbeatResponse](c.Node(1), kmsg.NewPtrStreamsGroupHeartbeatRequest()).ErrorCode
			off := kerr.UnsupportedVersion.Code
			equal(t, settings+" switches them off", [2]bool{share == off, streams == off}, want)
		})
	}
}

func TestInitialLevelsHoldOnlyForANewCluster(t *testing.T) {
	sim.Run(t, oneBrokerWith("initial.feature.levels=metadata.version=4.0,transaction.version=1,share.version=1"), func(t *testing.T, c *sim.Cluster) {
		m, want := c.Node(1), release.Levels{"metadata.version": 25, "group.version": 1, "transaction.version": 1, "share.version": 1}
		equal(t, "the levels", levelsOf(m), want)

		wantCode(t, "an upgrade", updateFeatures(m, 2, upTo("metadata.version", 33), upTo("transaction.version", 2)).ErrorCode, nil)
		want["metadata.version"], want["transaction.version"] = 33, 2
		restartWith(t, m, "initial.feature.levels=group.version=0")
		equal(t, "the levels after a restart", levelsOf(m), want)
	})
	sim.Run(t, oneBroker, func(t *testing.T, c *sim.Cluster) {
		restartWith(t, c.Node(1), "initial.feature.levels=group.version=0")
		equal(t, "the level of a cluster that has started without", levelsOf(c.Node(1))["group.version"], 1)
	})
}
