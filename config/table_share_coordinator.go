package config

import (
	"math"
	"time"
)

const shareStateFactor = "share.coordinator.state.topic.replication.factor"

// ShareCoordinator holds the settings of the share coordinator.
type ShareCoordinator struct {
	Topic        InternalTopic
	WriteTimeout time.Duration
	// UpdatesPerSnapshot is how many updates of a share partition may follow its snapshot.
	UpdatesPerSnapshot int
	PruneInterval      time.Duration
	// ColdInterval is the age at which a snapshot is written again, so that the log can be pruned past it.
	ColdInterval time.Duration
}

var shareCoordinatorSettings = []setting{
	{name: "share.coordinator.state.topic.num.partitions", kind: integer, def: "50", check: atLeast(1),
		doc: "The number of partitions with which __share_group_state is created.",
		node: func(d *Draft, v parsed) {
			t := &d.ShareCoordinator.Topic
			t.Partitions, t.FactorSetting, t.Strict = int32(v.number), shareStateFactor, true
		}},
	{name: shareStateFactor, kind: short, def: null, check: between(1, math.MaxInt16),
		doc: "The replication factor of __share_group_state. " +
			"If unset, the topic gains a replica for each broker that registers, up to three.",
		node: func(d *Draft, v parsed) { d.ShareCoordinator.Topic.Factor = int16(v.number) }},
	{name: "share.coordinator.state.topic.min.isr", kind: short, def: null, check: between(1, math.MaxInt16),
		doc:  "The min.insync.replicas of __share_group_state. If unset, it is 2 once the topic has three replicas, and 1 before that.",
		node: func(d *Draft, v parsed) { d.ShareCoordinator.Topic.MinISR = int(v.number) }},
	{name: "share.coordinator.state.topic.segment.bytes", kind: integer, def: internalSegmentBytes, check: atLeast(1 << 20),
		doc:  "The segment.bytes with which __share_group_state is created.",
		node: func(d *Draft, v parsed) { d.ShareCoordinator.Topic.SegmentBytes = v.number }},
	{name: "share.coordinator.write.timeout.ms", kind: integer, def: "5000", check: atLeast(1),
		doc:  "How long the share coordinator's answer waits for its records to be replicated.",
		node: func(d *Draft, v parsed) { d.ShareCoordinator.WriteTimeout = v.millis() }},
	{name: "share.coordinator.snapshot.update.records.per.snapshot", kind: integer, def: "500", check: between(0, 500),
		doc:  "How many changes of a share partition are stored as updates before its whole state is stored again.",
		node: func(d *Draft, v parsed) { d.ShareCoordinator.UpdatesPerSnapshot = int(v.number) }},
	{name: "share.coordinator.state.topic.prune.interval.ms", kind: integer, def: "300000", check: atLeast(1), internal: true,
		doc:  "How often the records that snapshots have replaced are deleted from __share_group_state.",
		node: func(d *Draft, v parsed) { d.ShareCoordinator.PruneInterval = v.millis() }},
	{name: "share.coordinator.cold.partition.snapshot.interval.ms", kind: integer, def: "300000", check: atLeast(1), internal: true,
		doc:  "The age at which a share partition's snapshot is stored again, so that the records around the old one can be deleted.",
		node: func(d *Draft, v parsed) { d.ShareCoordinator.ColdInterval = v.millis() }},
}
