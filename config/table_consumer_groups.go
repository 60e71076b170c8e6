package config

import (
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	consumerSession   = "consumer.session.timeout.ms"
	consumerHeartbeat = "consumer.heartbeat.interval.ms"
)

// ConsumerGroups holds the settings of groups that use the consumer protocol (KIP-848).
type ConsumerGroups struct {
	// Assignors are those that members may ask for. The first is the default.
	Assignors []string
	MaxSize   int
	// Upgrade and Downgrade say whether a group with members may move to or from the protocol.
	Upgrade, Downgrade bool

	session, heartbeat durationRange
}

// durationRange is a default, with the bounds for a group's own value.
type durationRange struct {
	usual, least, most time.Duration
}

var consumerGroupSettings = []setting{
	{name: "group.consumer.assignors", kind: list, def: "uniform,range", check: checkAssignors,
		doc: "The assignors that members of a consumer group may ask for. The first is the default.",
		node: func(d *Draft, v parsed) {
			for _, item := range v.items {
				d.ConsumerGroups.Assignors = append(d.ConsumerGroups.Assignors, assignorName(item))
			}
		}},
	{name: "group.consumer.max.size", kind: integer, def: "2147483647", check: atLeast(1),
		doc:  "The most members that a consumer group may have.",
		node: func(d *Draft, v parsed) { d.ConsumerGroups.MaxSize = int(v.number) }},
	{name: "group.consumer.migration.policy", kind: text, def: "bidirectional",
		check: func(v parsed) error {
			return oneOf("bidirectional", "upgrade", "downgrade", "disabled")(parsed{text: strings.ToLower(v.text)})
		},
		doc: "Whether a group with members may move from the classic protocol to the consumer protocol (upgrade), back (downgrade), " +
			"both ways (bidirectional) or neither (disabled).",
		node: func(d *Draft, v parsed) {
			policy := strings.ToLower(v.text)
			d.ConsumerGroups.Upgrade = policy == "bidirectional" || policy == "upgrade"
			d.ConsumerGroups.Downgrade = policy == "bidirectional" || policy == "downgrade"
		}},
	{name: "group." + consumerSession, kind: integer, def: "45000", check: atLeast(1),
		doc:  "How long a member of a consumer group may be silent before it is removed.",
		node: func(d *Draft, v parsed) { d.ConsumerGroups.session.usual = v.millis() }},
	{name: "group.consumer.min.session.timeout.ms", kind: integer, def: "45000", check: atLeast(1),
		doc:  "The shortest session timeout that a consumer group may have.",
		node: func(d *Draft, v parsed) { d.ConsumerGroups.session.least = v.millis() }},
	{name: "group.consumer.max.session.timeout.ms", kind: integer, def: "60000", check: atLeast(1),
		doc:  "The longest session timeout that a consumer group may have.",
		node: func(d *Draft, v parsed) { d.ConsumerGroups.session.most = v.millis() }},
	{name: "group." + consumerHeartbeat, kind: integer, def: "5000", check: atLeast(1),
		doc:  "How often the members of a consumer group are told to send a heartbeat.",
		node: func(d *Draft, v parsed) { d.ConsumerGroups.heartbeat.usual = v.millis() }},
	{name: "group.consumer.min.heartbeat.interval.ms", kind: integer, def: "5000", check: atLeast(1),
		doc:  "The shortest heartbeat interval that a consumer group may have.",
		node: func(d *Draft, v parsed) { d.ConsumerGroups.heartbeat.least = v.millis() }},
	{name: "group.consumer.max.heartbeat.interval.ms", kind: integer, def: "15000", check: atLeast(1),
		doc:  "The longest heartbeat interval that a consumer group may have.",
		node: func(d *Draft, v parsed) { d.ConsumerGroups.heartbeat.most = v.millis() }},
}

// assignorName returns the short name of an assignor, which Kafka also knows by its class, or "".
func assignorName(item string) string {
	const classes = "org.apache.kafka.coordinator.group.assignor."
	switch item {
	case "uniform", classes + "UniformAssignor":
		return "uniform"
	case "range", classes + "RangeAssignor":
		return "range"
	}
	return ""
}

func checkAssignors(v parsed) error {
	if len(v.items) == 0 || slices.ContainsFunc(v.items, func(item string) bool { return assignorName(item) == "" }) {
		return errors.New("must list uniform, range or both")
	}
	return nil
}

// checkConsumerGroups checks the times that bound one another.
func (d *Draft) checkConsumerGroups() error {
	c := &d.ConsumerGroups
	if err := d.checkGroupBounds(consumerSession, consumerHeartbeat); err != nil {
		return err
	}
	if c.heartbeat.usual >= c.session.usual {
		return d.Errorf("group."+consumerHeartbeat, "must be less than %s", d.Cite("group."+consumerSession))
	}
	return nil
}
