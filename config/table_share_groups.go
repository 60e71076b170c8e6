package config

import (
	"strconv"
	"strings"
	"time"
)

const (
	shareSession       = "share.session.timeout.ms"
	shareHeartbeat     = "share.heartbeat.interval.ms"
	shareLockDuration  = "share.record.lock.duration.ms"
	shareDeliveryLimit = "share.delivery.count.limit"
	shareRecordLocks   = "share.partition.max.record.locks"
	shareOffsetReset   = "share.auto.offset.reset"
	shareIsolation     = "share.isolation.level"
	shareRenew         = "share.renew.acknowledge.enable"
	deadLetterTopic    = "errors.deadletterqueue.topic.name"
	deadLetterCopy     = "errors.deadletterqueue.copy.record.enable"

	shareMaxSize     = "group.share.max.size"
	shareMaxSessions = "group.share.max.share.sessions"
)

// ShareGroups holds the broker's settings of share groups (KIP-932). [ShareGroups.Of] gives those of one group.
type ShareGroups struct {
	MaxSize     int
	MaxSessions int

	session, heartbeat, lockDuration durationRange
	deliveryLimit, recordLocks       countRange
}

// ShareGroup holds the settings in force for one share group.
type ShareGroup struct {
	SessionTimeout     time.Duration
	HeartbeatInterval  time.Duration
	RecordLockDuration time.Duration
	DeliveryCountLimit int
	MaxRecordLocks     int // for each partition
	AutoOffsetReset    OffsetReset
	ReadCommitted      bool
	RenewEnabled       bool

	DeadLetterTopic      string // empty for none
	DeadLetterCopyRecord bool
}

// countRange is a default, with the bounds for a group's own value.
type countRange struct {
	usual, least, most int
}

// clamp is [durationRange.clamp] for a count.
func (r countRange) clamp(stored string) int {
	if stored == "" {
		return r.usual
	}
	count, _ := strconv.Atoi(strings.TrimSpace(stored))
	return min(max(count, r.least), r.most)
}

// Of returns the settings of a group with the given overrides, which [Node.AlterGroup] has checked.
func (c *ShareGroups) Of(group Overrides) ShareGroup {
	value := func(name string) string { return strings.TrimSpace(group[name]) }
	reset, _ := parseOffsetReset(value(shareOffsetReset))
	return ShareGroup{
		SessionTimeout:       c.session.clamp(group[shareSession]),
		HeartbeatInterval:    c.heartbeat.clamp(group[shareHeartbeat]),
		RecordLockDuration:   c.lockDuration.clamp(group[shareLockDuration]),
		DeliveryCountLimit:   c.deliveryLimit.clamp(group[shareDeliveryLimit]),
		MaxRecordLocks:       c.recordLocks.clamp(group[shareRecordLocks]),
		AutoOffsetReset:      reset,
		ReadCommitted:        value(shareIsolation) == "read_committed",
		RenewEnabled:         !strings.EqualFold(value(shareRenew), "false"),
		DeadLetterTopic:      value(deadLetterTopic),
		DeadLetterCopyRecord: strings.EqualFold(value(deadLetterCopy), "true"),
	}
}

var shareGroupSettings = []setting{
	{name: shareMaxSize, kind: integer, def: "200", check: between(1, 1000),
		doc:  "The most members that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.MaxSize = int(v.number) }},
	{name: shareMaxSessions, kind: integer, def: "2000", check: atLeast(1),
		doc:  "The most share sessions that a broker keeps. A share consumer has one with each broker that it reads from.",
		node: func(d *Draft, v parsed) { d.ShareGroups.MaxSessions = int(v.number) }},
	{name: "group." + shareSession, kind: integer, def: "45000", check: atLeast(1),
		doc:  "How long a member of a share group may be silent before it is removed.",
		node: func(d *Draft, v parsed) { d.ShareGroups.session.usual = v.millis() }},
	{name: "group.share.min.session.timeout.ms", kind: integer, def: "45000", check: atLeast(1),
		doc:  "The shortest session timeout that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.session.least = v.millis() }},
	{name: "group.share.max.session.timeout.ms", kind: integer, def: "60000", check: atLeast(1),
		doc:  "The longest session timeout that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.session.most = v.millis() }},
	{name: "group." + shareHeartbeat, kind: integer, def: "5000", check: atLeast(1),
		doc:  "How often the members of a share group are told to send a heartbeat.",
		node: func(d *Draft, v parsed) { d.ShareGroups.heartbeat.usual = v.millis() }},
	{name: "group.share.min.heartbeat.interval.ms", kind: integer, def: "5000", check: atLeast(1),
		doc:  "The shortest heartbeat interval that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.heartbeat.least = v.millis() }},
	{name: "group.share.max.heartbeat.interval.ms", kind: integer, def: "15000", check: atLeast(1),
		doc:  "The longest heartbeat interval that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.heartbeat.most = v.millis() }},
	{name: "group." + shareLockDuration, kind: integer, def: "30000", check: between(1000, 3600000),
		doc:  "How long a share consumer may hold a record before it is delivered again.",
		node: func(d *Draft, v parsed) { d.ShareGroups.lockDuration.usual = v.millis() }},
	{name: "group.share.min.record.lock.duration.ms", kind: integer, def: "15000", check: between(1000, 30000),
		doc:  "The shortest lock duration that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.lockDuration.least = v.millis() }},
	{name: "group.share.max.record.lock.duration.ms", kind: integer, def: "60000", check: between(30000, 3600000),
		doc:  "The longest lock duration that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.lockDuration.most = v.millis() }},
	{name: "group." + shareDeliveryLimit, kind: integer, def: "5", check: between(2, 10),
		doc:  "How often a share group is given a record before the record is archived.",
		node: func(d *Draft, v parsed) { d.ShareGroups.deliveryLimit.usual = int(v.number) }},
	{name: "group.share.min.delivery.count.limit", kind: integer, def: "2", check: between(2, 5),
		doc:  "The lowest limit on deliveries that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.deliveryLimit.least = int(v.number) }},
	{name: "group.share.max.delivery.count.limit", kind: integer, def: "10", check: between(5, 25),
		doc:  "The highest limit on deliveries that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.deliveryLimit.most = int(v.number) }},
	{name: "group." + shareRecordLocks, kind: integer, def: "2000", check: between(100, 10000),
		doc:  "The most records of one partition that a share group may have in flight.",
		node: func(d *Draft, v parsed) { d.ShareGroups.recordLocks.usual = int(v.number) }},
	{name: "group.share.min.partition.max.record.locks", kind: integer, def: "100", check: between(100, 2000),
		doc:  "The lowest limit on records in flight that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.recordLocks.least = int(v.number) }},
	{name: "group.share.max.partition.max.record.locks", kind: integer, def: "4000", check: between(2000, 10000),
		doc:  "The highest limit on records in flight that a share group may have.",
		node: func(d *Draft, v parsed) { d.ShareGroups.recordLocks.most = int(v.number) }},
}

// checkShareGroups checks the settings that bound one another.
func (d *Draft) checkShareGroups() error {
	c := &d.ShareGroups
	if c.MaxSessions < c.MaxSize {
		return d.Errorf(shareMaxSessions, "must be at least %s", d.Cite(shareMaxSize))
	}
	if err := d.checkGroupBounds(shareSession, shareHeartbeat, shareLockDuration, shareDeliveryLimit, shareRecordLocks); err != nil {
		return err
	}
	if c.heartbeat.usual >= c.session.usual {
		return d.Errorf("group."+shareHeartbeat, "must be less than %s", d.Cite("group."+shareSession))
	}
	return nil
}

// checkGroupBounds checks that the broker's default for each of the groups' settings lies within the bounds for it.
func (d *Draft) checkGroupBounds(names ...string) error {
	for _, name := range names {
		least, most := boundsOf(name)
		switch usual := d.number("group."+name, ""); {
		case usual < d.number(least, ""):
			return d.Errorf("group."+name, "must be at least %s", d.Cite(least))
		case usual > d.number(most, ""):
			return d.exceeds("group."+name, most)
		}
	}
	return nil
}
