package config

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// minInsyncReplicas must be the same on every broker, so one broker's own override never counts.
const minInsyncReplicas = "min.insync.replicas"

// topicSettings has every topic setting of Kafka 4.4, with Kafka's defaults and bounds.
var topicSettings = []setting{
	// Appending.
	{name: "max.message.bytes", broker: "message.max.bytes", kind: integer, def: "1048588", check: atLeast(0),
		doc:   "The largest batch that a producer may send, after compression.",
		topic: func(t *Topic, v parsed) { t.MaxMessageBytes = int(v.number) }},
	{name: "max.decompressed.message.bytes", broker: "max.decompressed.message.bytes", kind: integer, def: "2147483639",
		check: between(1, math.MaxInt32-8),
		doc:   "The most bytes to which a compressed batch may expand.",
		topic: func(t *Topic, v parsed) { t.MaxDecompressedBytes = int(v.number) }},
	{name: "message.timestamp.type", broker: "log.message.timestamp.type", kind: text, def: "CreateTime",
		check: oneOf("CreateTime", "LogAppendTime"),
		doc:   "Whether records keep the producer's time (CreateTime) or take the leader's (LogAppendTime).",
		topic: func(t *Topic, v parsed) { t.LogAppendTime = v.text == "LogAppendTime" }},
	{name: "message.timestamp.before.max.ms", broker: "log.message.timestamp.before.max.ms", kind: long, def: never, check: atLeast(0),
		doc:   "How far a producer's timestamp may lie behind the leader's clock.",
		topic: func(t *Topic, v parsed) { t.TimestampBeforeMaxMs = v.number }},
	{name: "message.timestamp.after.max.ms", broker: "log.message.timestamp.after.max.ms", kind: long, def: "3600000", check: atLeast(0),
		doc:   "How far a producer's timestamp may lie ahead of the leader's clock.",
		topic: func(t *Topic, v parsed) { t.TimestampAfterMaxMs = v.number }},
	{name: "flush.messages", broker: "log.flush.interval.messages", kind: long, def: never, check: atLeast(1),
		doc:   "Sync a partition once this many records are unsynced. With 1, every record is synced before its ack.",
		topic: func(t *Topic, v parsed) { t.FlushMessages = v.number }},
	{name: "flush.ms", broker: "log.flush.interval.ms", kind: long, def: never, check: atLeast(0),
		fallbacks: []fallback{{"log.flush.scheduler.interval.ms", long, never, atLeast(0), time.Millisecond}},
		doc:       "Sync a partition once a record has been unsynced for this long.",
		topic:     func(t *Topic, v parsed) { t.FlushMs = v.number }},

	// Replication.
	{name: minInsyncReplicas, broker: minInsyncReplicas, kind: integer, def: "1", check: atLeast(1),
		doc: "The fewest in-sync replicas with which a partition accepts writes with acks=all. " +
			"With fewer, consumers also see no new records.",
		topic: func(t *Topic, v parsed) { t.MinInsyncReplicas = int(v.number) }},
	{name: "unclean.leader.election.enable", broker: "unclean.leader.election.enable", kind: boolean, def: "false",
		doc:   "Whether a replica that may lack acknowledged records can become leader when no replica that has them all is available.",
		topic: func(t *Topic, v parsed) { t.UncleanLeaderElection = v.on }},
	{name: "leader.replication.throttled.replicas", kind: list, check: replicaList,
		doc:   "The replicas throttled as leaders: PARTITION:BROKER pairs, or *.",
		topic: func(t *Topic, v parsed) { t.ThrottledLeaders = parseReplicaSet(v) }},
	{name: "follower.replication.throttled.replicas", kind: list, check: replicaList,
		doc:   "The replicas throttled as followers: PARTITION:BROKER pairs, or *.",
		topic: func(t *Topic, v parsed) { t.ThrottledFollowers = parseReplicaSet(v) }},

	// Segments.
	{name: "segment.bytes", broker: "log.segment.bytes", kind: integer, def: "1073741824", check: atLeast(1 << 20),
		doc:   "The size at which a partition starts a new segment file.",
		topic: func(t *Topic, v parsed) { t.SegmentBytes = v.number }},
	{name: "internal.segment.bytes", kind: integer, def: null, check: atLeast(1), internal: true, // after segment.bytes, to win
		doc:   "Replaces segment.bytes and has no lower bound of 1 MiB. Meant for tests.",
		topic: func(t *Topic, v parsed) { t.SegmentBytes = v.number }},
	{name: "index.interval.bytes", broker: "log.index.interval.bytes", kind: integer, def: "4096", check: atLeast(0),
		doc:   "The bytes of log between two index entries.",
		topic: func(t *Topic, v parsed) { t.IndexIntervalBytes = int(v.number) }},
	{name: "segment.ms", broker: "log.roll.ms", kind: long, def: "604800000", check: atLeast(1),
		fallbacks: []fallback{{"log.roll.hours", integer, "168", atLeast(1), time.Hour}},
		doc:       "The age at which a partition starts a new segment file.",
		topic:     func(t *Topic, v parsed) { t.SegmentMs = v.number }},
	{name: "segment.jitter.ms", broker: "log.roll.jitter.ms", kind: long, def: "0", check: atLeast(0),
		fallbacks: []fallback{{"log.roll.jitter.hours", integer, "0", atLeast(0), time.Hour}},
		doc:       "The largest random time that is subtracted from segment.ms, so that partitions do not all start new segments at once.",
		topic:     func(t *Topic, v parsed) { t.SegmentJitterMs = v.number }},
	{name: "segment.index.bytes", broker: "log.index.size.max.bytes", kind: integer, def: "10485760", check: atLeast(4),
		doc: "The largest size of a segment's index."},
	{name: "preallocate", broker: "log.preallocate", kind: boolean, def: "false",
		doc: "Whether a new segment file reserves its full size."},
	{name: "file.delete.delay.ms", broker: "log.segment.delete.delay.ms", kind: long, def: "60000", check: atLeast(0),
		doc: "How long a dropped segment stays on disk."},

	// Retention and compaction.
	{name: "cleanup.policy", broker: "log.cleanup.policy", kind: list, def: "delete", check: someOf("compact", "delete"),
		doc: "How old records are removed: delete, compact, both or neither. A compacted topic refuses records without a key.",
		topic: func(t *Topic, v parsed) {
			t.Delete, t.Compact = slices.Contains(v.items, "delete"), slices.Contains(v.items, "compact")
		}},
	{name: "retention.ms", broker: "log.retention.ms", kind: long, def: "604800000", check: atLeast(-1),
		fallbacks: []fallback{
			{"log.retention.minutes", integer, null, nil, time.Minute},
			{"log.retention.hours", integer, "168", nil, time.Hour},
		},
		doc:   "How long records are kept; -1 for ever.",
		topic: func(t *Topic, v parsed) { t.RetentionMs = v.number }},
	{name: "retention.bytes", broker: "log.retention.bytes", kind: long, def: "-1",
		doc:   "How many bytes a partition keeps; -1 for all.",
		topic: func(t *Topic, v parsed) { t.RetentionBytes = v.number }},
	{name: "delete.retention.ms", broker: "log.cleaner.delete.retention.ms", kind: long, def: "86400000", check: atLeast(0),
		doc:   "How long compaction keeps a tombstone.",
		topic: func(t *Topic, v parsed) { t.DeleteRetentionMs = v.number }},
	{name: "min.compaction.lag.ms", broker: "log.cleaner.min.compaction.lag.ms", kind: long, def: "0", check: atLeast(0),
		doc:   "How long a record is safe from compaction.",
		topic: func(t *Topic, v parsed) { t.MinCompactionLagMs = v.number }},
	{name: "max.compaction.lag.ms", broker: "log.cleaner.max.compaction.lag.ms", kind: long, def: never, check: atLeast(1),
		doc:   "How long a record may wait for compaction.",
		topic: func(t *Topic, v parsed) { t.MaxCompactionLagMs = v.number }},
	{name: "min.cleanable.dirty.ratio", broker: "log.cleaner.min.cleanable.ratio", kind: double, def: "0.5", check: fraction,
		doc:   "The fraction of a partition that must be uncompacted before compaction starts.",
		topic: func(t *Topic, v parsed) { t.MinCleanableDirtyRatio = v.real }},

	// Compression.
	{name: "compression.type", broker: "compression.type", kind: text, def: "producer",
		check: oneOf("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"),
		doc:   "The codec in which batches are stored. The value producer keeps the codec that the producer chose.",
		topic: func(t *Topic, v parsed) { t.CompressionType = v.text }},
	{name: "compression.gzip.level", broker: "compression.gzip.level", kind: integer, def: "-1", check: gzipLevel,
		doc:   "The level for compression.type=gzip.",
		topic: func(t *Topic, v parsed) { t.GzipLevel = int(v.number) }},
	{name: "compression.lz4.level", broker: "compression.lz4.level", kind: integer, def: "9", check: between(1, 17),
		doc:   "The level for compression.type=lz4.",
		topic: func(t *Topic, v parsed) { t.LZ4Level = int(v.number) }},
	{name: "compression.zstd.level", broker: "compression.zstd.level", kind: integer, def: "3", check: between(-131072, 22),
		doc:   "The level for compression.type=zstd.",
		topic: func(t *Topic, v parsed) { t.ZstdLevel = int(v.number) }},

	// Tiered storage.
	{name: "remote.storage.enable", kind: boolean, def: "false",
		doc:   "Whether closed segments go to the tier, which remote.log.storage.url must name.",
		topic: func(t *Topic, v parsed) { t.Tier.Enabled = v.on }},
	{name: "remote.log.copy.disable", kind: boolean, def: "false",
		doc:   "Whether uploads are paused. What the tier holds stays readable.",
		topic: func(t *Topic, v parsed) { t.Tier.CopyDisabled = v.on }},
	{name: "remote.log.delete.on.disable", kind: boolean, def: "false",
		doc:   "Whether remote.storage.enable may be turned off, which deletes what the tier holds.",
		topic: func(t *Topic, v parsed) { t.Tier.DeleteOnDisable = v.on }},
	{name: "remote.copy.lag.ms", broker: "log.remote.copy.lag.ms", kind: long, def: "0", check: atLeast(-1),
		doc:   "The age at which a closed segment is uploaded, unless remote.copy.lag.bytes is reached first; -1 means local.retention.ms.",
		topic: func(t *Topic, v parsed) { t.Tier.CopyLagMs = v.number }},
	{name: "remote.copy.lag.bytes", broker: "log.remote.copy.lag.bytes", kind: long, def: "-1", check: atLeast(-1),
		doc: "How many bytes must follow a closed segment before it is uploaded, unless remote.copy.lag.ms is reached first; " +
			"-1 means local.retention.bytes.",
		topic: func(t *Topic, v parsed) { t.Tier.CopyLagBytes = v.number }},
	{name: "local.retention.ms", broker: "log.local.retention.ms", kind: long, def: "-2", check: atLeast(-2),
		doc:   "How long a tiered topic keeps uploaded records on local disk; -2 means the same as retention.ms.",
		topic: func(t *Topic, v parsed) { t.Tier.LocalMs = v.number }},
	{name: "local.retention.bytes", broker: "log.local.retention.bytes", kind: long, def: "-2", check: atLeast(-2),
		doc:   "How many bytes a tiered partition keeps on local disk; -2 means the same as retention.bytes.",
		topic: func(t *Topic, v parsed) { t.Tier.LocalBytes = v.number }},

	// Share groups.
	{name: DeadLetterEnable, kind: boolean, def: "false",
		doc:   "Whether share groups may use the topic for undeliverable records.",
		topic: func(t *Topic, v parsed) { t.DeadLetters = v.on }},
}

func fraction(p parsed) error {
	if p.real < 0 || p.real > 1 {
		return errors.New("must be between 0 and 1")
	}
	return nil
}

func gzipLevel(p parsed) error {
	if p.number != -1 && (p.number < 1 || p.number > 9) {
		return errors.New("must be between 1 and 9, or -1 for the codec's default")
	}
	return nil
}

func replicaList(p parsed) error {
	if p.text == "*" {
		return nil
	}
	for _, item := range p.items {
		partition, broker, _ := strings.Cut(item, ":")
		if item != "" && (!isDigits(partition) || !isDigits(broker)) {
			return errors.New("must be * or a list of PARTITION:BROKER pairs")
		}
	}
	return nil
}

func isDigits(s string) bool {
	_, err := strconv.ParseUint(s, 10, 64)
	return err == nil
}
