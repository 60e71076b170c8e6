package config

import (
	"math"
	"time"
)

// Groups holds the settings of classic groups and of committed offsets.
type Groups struct {
	InitialRebalanceDelay time.Duration
	// InitialRebalanceDelaySet says that the user gave the delay. If not, the coordinator paces some clients'
	// first rebalance.
	InitialRebalanceDelaySet bool

	MinSessionTimeout, MaxSessionTimeout time.Duration
	MaxSize                              int

	OffsetMetadataMaxBytes                  int
	OffsetsRetention, OffsetsRetentionCheck time.Duration
}

// longestRetentionMinutes is a century, which is as good as for ever and still fits a time.Duration.
const longestRetentionMinutes = 100 * 365 * 24 * 60

const initialRebalanceDelay = "group.initial.rebalance.delay.ms"

var groupSettings = []setting{
	{name: initialRebalanceDelay, kind: integer, def: "0", check: atLeast(0),
		doc: "How long an empty classic group waits for further members before its first rebalance.",
		node: func(d *Draft, v parsed) {
			d.Groups.InitialRebalanceDelay = v.millis()
			_, d.Groups.InitialRebalanceDelaySet = d.static[initialRebalanceDelay]
		}},
	{name: "group.min.session.timeout.ms", kind: integer, def: "6000", check: atLeast(0),
		doc:  "The shortest session timeout that a member of a classic group may ask for.",
		node: func(d *Draft, v parsed) { d.Groups.MinSessionTimeout = v.millis() }},
	{name: "group.max.session.timeout.ms", kind: integer, def: "1800000", check: atLeast(1),
		doc:  "The longest session timeout that a member of a classic group may ask for.",
		node: func(d *Draft, v parsed) { d.Groups.MaxSessionTimeout = v.millis() }},
	{name: "group.max.size", kind: integer, def: "2147483647", check: atLeast(1),
		doc:  "The most members that a classic group may have.",
		node: func(d *Draft, v parsed) { d.Groups.MaxSize = int(v.number) }},
	{name: "offset.metadata.max.bytes", kind: integer, def: "4096", check: between(0, math.MaxInt16),
		doc:  "The longest text that may be committed with an offset.",
		node: func(d *Draft, v parsed) { d.Groups.OffsetMetadataMaxBytes = int(v.number) }},
	{name: "offsets.retention.minutes", kind: integer, def: "10080", check: atLeast(1),
		doc: "How long offsets are kept once their group is empty, or no longer subscribes to their topic.",
		node: func(d *Draft, v parsed) {
			d.Groups.OffsetsRetention = time.Duration(min(v.number, longestRetentionMinutes)) * time.Minute
		}},
	{name: "offsets.retention.check.interval.ms", kind: long, def: "600000", check: atLeast(1),
		doc:  "How often expired offsets and empty groups are removed.",
		node: func(d *Draft, v parsed) { d.Groups.OffsetsRetentionCheck = v.millis() }},
}
