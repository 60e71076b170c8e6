package config

import (
	"math"
	"strings"
	"testing"
)

func overrides(pairs string) Overrides {
	o := Overrides{}
	for _, v := range given(pairs) {
		o[v.Name] = v.Text
	}
	return o
}

func TestDefaultTopic(t *testing.T) {
	want := Topic{
		Delete: true, MaxMessageBytes: 1048588, MaxDecompressedBytes: 2147483639, SegmentBytes: 1 << 30, IndexIntervalBytes: 4096,
		FlushMessages: math.MaxInt64, FlushMs: math.MaxInt64, TimestampBeforeMaxMs: math.MaxInt64, TimestampAfterMaxMs: 3600000,
		MinInsyncReplicas: 1, SegmentMs: 604800000, RetentionMs: 604800000, RetentionBytes: -1, DeleteRetentionMs: 86400000,
		MaxCompactionLagMs: math.MaxInt64, MinCleanableDirtyRatio: 0.5, CompressionType: "producer", GzipLevel: -1, LZ4Level: 9, ZstdLevel: 3,
		Tier: TopicTier{LocalMs: 604800000, LocalBytes: -1, CopyLagBytes: -1},
	}
	if got := *DefaultTopic(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTopicOverrides(t *testing.T) {
	got := *mustLoad(t, "").Topic(Dynamic{}, overrides(`cleanup.policy=compact max.message.bytes=1 max.decompressed.message.bytes=2
		segment.bytes=2000000 internal.segment.bytes=3 index.interval.bytes=4 flush.messages=5 flush.ms=6 message.timestamp.type=LogAppendTime
		message.timestamp.before.max.ms=7 message.timestamp.after.max.ms=8 min.insync.replicas=9 unclean.leader.election.enable=True
		segment.ms=10 segment.jitter.ms=11 retention.ms=12 retention.bytes=13 delete.retention.ms=14 min.compaction.lag.ms=15
		max.compaction.lag.ms=16 min.cleanable.dirty.ratio=0.25 compression.type=lz4
		compression.gzip.level=1 compression.lz4.level=2 compression.zstd.level=-3`))
	want := Topic{
		Compact: true, MaxMessageBytes: 1, MaxDecompressedBytes: 2, SegmentBytes: 3, IndexIntervalBytes: 4, FlushMessages: 5, FlushMs: 6,
		LogAppendTime: true, TimestampBeforeMaxMs: 7, TimestampAfterMaxMs: 8, MinInsyncReplicas: 9, UncleanLeaderElection: true,
		SegmentMs: 10, SegmentJitterMs: 11, RetentionMs: 12, RetentionBytes: 13, DeleteRetentionMs: 14, MinCompactionLagMs: 15,
		MaxCompactionLagMs: 16, MinCleanableDirtyRatio: 0.25, CompressionType: "lz4", GzipLevel: 1, LZ4Level: 2, ZstdLevel: -3,
		Tier: TopicTier{LocalMs: 12, LocalBytes: 13, CopyLagBytes: 13},
	}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTopicPrecedence(t *testing.T) {
	const fallback, static = "log.flush.scheduler.interval.ms=5 ", "log.flush.interval.ms=4"
	cluster, broker := overrides("log.flush.interval.ms=3"), overrides("log.flush.interval.ms=2")
	for name, tc := range map[string]struct {
		static  string
		dynamic Dynamic
		topic   string
		want    int64
	}{
		"fallback":              {fallback, Dynamic{}, "", 5},
		"static":                {fallback + static, Dynamic{}, "", 4},
		"cluster":               {static, Dynamic{Cluster: cluster}, "", 3},
		"broker":                {static, Dynamic{cluster, broker}, "", 2},
		"topic":                 {static, Dynamic{cluster, broker}, "flush.ms=1", 1},
		"invalid stored values": {static, Dynamic{cluster, broker}, "flush.ms=soon", 2},
	} {
		if got := mustLoad(t, tc.static).Topic(tc.dynamic, overrides(tc.topic)).FlushMs; got != tc.want {
			t.Errorf("%s: flush.ms is %d, want %d", name, got, tc.want)
		}
	}
}

func TestOneBrokerCannotChangeTheMinimumISR(t *testing.T) {
	d := Dynamic{Cluster: overrides("min.insync.replicas=2"), Broker: overrides("min.insync.replicas=3")}
	if got := mustLoad(t, "min.insync.replicas=4").Topic(d, nil).MinInsyncReplicas; got != 2 {
		t.Errorf("got %d, want the cluster's 2", got)
	}
}

// Apache Kafka 4.4 accepts and refuses the same values.
func TestValidateTopic(t *testing.T) {
	for pairs, want := range map[string]string{
		"cleanup.policy=":                                 "",
		"cleanup.policy=compact,delete":                   "",
		"cleanup.policy=delete,":                          "may list only compact and delete",
		"cleanup.policy=Compact":                          "may list only compact and delete",
		"segment.bytes=1048576":                           "",
		"segment.bytes=1048575":                           `segment.bytes="1048575" must be at least 1048576`,
		"retention.ms=-1 retention.bytes=-7":              "",
		"retention.ms=-2":                                 "must be at least -1",
		"retention.ms=":                                   "must be a whole number",
		"min.cleanable.dirty.ratio=1":                     "",
		"min.cleanable.dirty.ratio=1.01":                  "between 0 and 1",
		"compression.gzip.level=0":                        "between 1 and 9",
		"compression.type=none":                           "must be one of",
		"leader.replication.throttled.replicas=0:1,,1:2":  "",
		"leader.replication.throttled.replicas=*":         "",
		"leader.replication.throttled.replicas=*,0:1":     "PARTITION:BROKER",
		"remote.storage.enable=false":                     "",
		"min.compaction.lag.ms=1 max.compaction.lag.ms=1": "",
		"min.compaction.lag.ms=2 max.compaction.lag.ms=1": "must not exceed",
		"retention.mss=1":                                 `unknown topic setting "retention.mss"; the nearest is retention.ms`,
		"log.retention.ms=1":                              "which a topic calls retention.ms",
	} {
		err := new(Node).ValidateTopic(overrides(pairs))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", pairs, err, want)
		}
	}
}

func TestAnErrorDoesNotEchoAHugeName(t *testing.T) {
	if err := new(Node).ValidateTopic(Overrides{strings.Repeat("x", 1<<20): ""}); err == nil || len(err.Error()) > 400 {
		t.Errorf("got %.500v", err)
	}
}

func BenchmarkTopic(b *testing.B) {
	for b.Loop() {
		DefaultTopic()
	}
}
