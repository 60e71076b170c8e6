package config

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/config/source"
)

const (
	streamsSession            = "streams.session.timeout.ms"
	streamsHeartbeat          = "streams.heartbeat.interval.ms"
	streamsInitialDelay       = "streams.initial.rebalance.delay.ms"
	streamsAssignmentInterval = "streams.assignment.interval.ms"
	streamsStandbyReplicas    = "streams.num.standby.replicas"
	streamsRackAwareTags      = "streams.rack.aware.assignment.tags"
	streamsTaskOffsetInterval = "streams.task.offset.interval.ms"
	streamsRecoveryLag        = "streams.acceptable.recovery.lag"

	streamsMaxStandbyReplicas    = "group.streams.max.standby.replicas"
	streamsMinTaskOffsetInterval = "group.streams.min.task.offset.interval.ms"

	// InMemoryDescriptions is the class with which Kafka keeps the descriptions of topologies in memory.
	InMemoryDescriptions = "org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin"
	stickyAssignorClass  = "org.apache.kafka.coordinator.group.streams.assignor.StickyTaskAssignor"
)

// StreamsGroups holds the broker's settings of streams groups (KIP-1071). [StreamsGroups.Of] gives those of one group.
type StreamsGroups struct {
	MaxSize int
	// KeepDescriptions says that applications are asked for the descriptions of their topologies (KIP-1331).
	KeepDescriptions bool

	session, heartbeat, initialDelay, assignmentInterval, taskOffsetInterval durationRange

	standbyReplicas countRange
	rackAwareTags   string
	recoveryLag     int64
}

// StreamsGroup holds the settings in force for one streams group.
type StreamsGroup struct {
	SessionTimeout, HeartbeatInterval time.Duration
	InitialRebalanceDelay             time.Duration
	StandbyReplicas                   int
	RackAwareTags                     []string
	// TaskOffsetInterval and AcceptableRecoveryLag are passed on to the members.
	TaskOffsetInterval    time.Duration
	AcceptableRecoveryLag int64
}

// Of returns the settings of a group with the given overrides, which [Node.AlterGroup] has checked.
func (c *StreamsGroups) Of(group Overrides) StreamsGroup {
	tags, own := group[streamsRackAwareTags]
	if !own {
		tags = c.rackAwareTags
	}
	lag, err := strconv.ParseInt(strings.TrimSpace(group[streamsRecoveryLag]), 10, 64)
	if err != nil {
		lag = c.recoveryLag
	}
	return StreamsGroup{
		SessionTimeout:        c.session.clamp(group[streamsSession]),
		HeartbeatInterval:     c.heartbeat.clamp(group[streamsHeartbeat]),
		InitialRebalanceDelay: c.initialDelay.clamp(group[streamsInitialDelay]),
		StandbyReplicas:       c.standbyReplicas.clamp(group[streamsStandbyReplicas]),
		RackAwareTags:         source.NonEmpty(source.SplitList(tags)),
		TaskOffsetInterval:    c.taskOffsetInterval.clamp(group[streamsTaskOffsetInterval]),
		AcceptableRecoveryLag: lag,
	}
}

// StreamsAssignmentInterval returns the least time between two assignments of a streams group with the given overrides.
func (n *Node) StreamsAssignmentInterval(d Dynamic, group Overrides) time.Duration {
	usual := scope{node: n, dynamic: d}.get("group." + streamsAssignmentInterval)
	return n.StreamsGroups.assignmentInterval.clamp(cmp.Or(group[streamsAssignmentInterval], usual.text))
}

var streamsGroupSettings = []setting{
	{name: "group.streams.max.size", kind: integer, def: "2147483647", check: atLeast(1),
		doc:  "The most members that a streams group may have.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.MaxSize = int(v.number) }},
	{name: "group." + streamsSession, kind: integer, def: "45000", check: atLeast(1),
		doc:  "How long a member of a streams group may be silent before it is removed.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.session.usual = v.millis() }},
	{name: "group.streams.min.session.timeout.ms", kind: integer, def: "45000", check: atLeast(1),
		doc:  "The shortest session timeout that a streams group may have.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.session.least = v.millis() }},
	{name: "group.streams.max.session.timeout.ms", kind: integer, def: "60000", check: atLeast(1),
		doc:  "The longest session timeout that a streams group may have.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.session.most = v.millis() }},
	{name: "group." + streamsHeartbeat, kind: integer, def: "5000", check: atLeast(1),
		doc:  "How often the members of a streams group are told to send a heartbeat.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.heartbeat.usual = v.millis() }},
	{name: "group.streams.min.heartbeat.interval.ms", kind: integer, def: "5000", check: atLeast(1),
		doc:  "The shortest heartbeat interval that a streams group may have.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.heartbeat.least = v.millis() }},
	{name: "group.streams.max.heartbeat.interval.ms", kind: integer, def: "15000", check: atLeast(1),
		doc:  "The longest heartbeat interval that a streams group may have.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.heartbeat.most = v.millis() }},
	{name: "group." + streamsInitialDelay, kind: integer, def: "3000", check: atLeast(0),
		doc: "How long an empty streams group waits for further members before it assigns tasks.",
		node: func(d *Draft, v parsed) {
			d.StreamsGroups.initialDelay = durationRange{usual: v.millis(), most: math.MaxInt64}
		}},
	{name: "group." + streamsAssignmentInterval, kind: integer, def: "1000", check: atLeast(0), dynamic: true, byName: true,
		doc: "The least time between two assignments of a streams group."},
	{name: "group.streams.min.assignment.interval.ms", kind: integer, def: "0", check: atLeast(0),
		doc:  "The shortest assignment interval that a streams group may have.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.assignmentInterval.least = v.millis() }},
	{name: "group.streams.max.assignment.interval.ms", kind: integer, def: "15000", check: atLeast(0),
		doc:  "The longest assignment interval that a streams group may have.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.assignmentInterval.most = v.millis() }},
	{name: "group." + streamsStandbyReplicas, kind: integer, def: "0", check: atLeast(0),
		doc:  "How many standby tasks each stateful task of a streams group has.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.standbyReplicas.usual = int(v.number) }},
	{name: streamsMaxStandbyReplicas, kind: integer, def: "2", check: atLeast(0),
		doc:  "The most standby tasks that a streams group may have for each task.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.standbyReplicas.most = int(v.number) }},
	{name: "group." + streamsRackAwareTags, kind: list, check: distinctEntries,
		doc:  "The client tags that the members of a streams group should have. A member that lacks one is told so.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.rackAwareTags = v.text }},
	{name: "group." + streamsTaskOffsetInterval, kind: integer, def: "60000", check: atLeast(1), internal: true,
		doc:  "How often the members of a streams group are told to report how far their state has come.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.taskOffsetInterval.usual = v.millis() }},
	{name: streamsMinTaskOffsetInterval, kind: integer, def: "15000", check: atLeast(1), internal: true,
		doc: "The shortest interval between those reports that a streams group may have.",
		node: func(d *Draft, v parsed) {
			d.StreamsGroups.taskOffsetInterval.least = v.millis()
			d.StreamsGroups.taskOffsetInterval.most = math.MaxInt64
		}},
	{name: "group." + streamsRecoveryLag, kind: long, def: "10000", check: atLeast(0), internal: true,
		doc:  "The lag, in offsets, below which the members of a streams group are told to take their state as caught up.",
		node: func(d *Draft, v parsed) { d.StreamsGroups.recoveryLag = v.number }},
	{name: "group.streams.assignors", kind: list, def: "sticky", check: noPlugin("use the sticky assignor", "sticky", stickyAssignorClass),
		doc: "Any assignor but sticky stops the start, since kserve runs no Java."},
	{name: "group.streams.topology.description.plugin.class", kind: class, def: null,
		check: noPlugin("name "+InMemoryDescriptions+" instead, which kserve has built in", InMemoryDescriptions),
		doc:   "Set it to " + InMemoryDescriptions + " to keep the descriptions of streams applications' topologies.",
		node:  func(d *Draft, v parsed) { d.StreamsGroups.KeepDescriptions = v.text != "" }},
}

func distinctEntries(v parsed) error {
	distinct := slices.Compact(slices.Sorted(slices.Values(v.items)))
	if len(distinct) < len(v.items) || slices.Contains(v.items, "") {
		return errors.New("must have no entry that is empty or repeated")
	}
	return nil
}

// checkStreamsGroups checks the settings that bound one another.
func (d *Draft) checkStreamsGroups() error {
	if err := d.checkGroupBounds(streamsSession, streamsHeartbeat, streamsAssignmentInterval); err != nil {
		return err
	}
	switch c := &d.StreamsGroups; {
	case c.heartbeat.usual >= c.session.usual:
		return d.Errorf("group."+streamsHeartbeat, "must be less than %s", d.Cite("group."+streamsSession))
	case c.standbyReplicas.usual > c.standbyReplicas.most:
		return d.exceeds("group."+streamsStandbyReplicas, streamsMaxStandbyReplicas)
	case c.taskOffsetInterval.usual < c.taskOffsetInterval.least:
		return d.Errorf("group."+streamsTaskOffsetInterval, "must be at least %s", d.Cite(streamsMinTaskOffsetInterval))
	}
	return nil
}
