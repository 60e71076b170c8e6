package controller

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/base/wire"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol"
)

// unsetFactorTag is kserve's own tagged field of a topic in CreateTopics. Its presence means that nobody chose the
// replication factor: it was derived from the number of brokers, and may grow.
const unsetFactorTag = 10_000

// MarkFactorUnset marks the request for an internal topic, so that the controller adds replicas as brokers register.
func MarkFactorUnset(want *kmsg.CreateTopicsRequestTopic) { want.UnknownTags.Set(unsetFactorTag, nil) }

// InternalTopicSettings is what one node's settings say of an internal topic. Zero stands for unset.
type InternalTopicSettings struct {
	Topic  string
	Factor int
	MinISR int
}

// Fields implements [wire.Struct].
func (s *InternalTopicSettings) Fields(c *wire.Codec) {
	c.String(&s.Topic)
	wire.Int(c, &s.Factor)
	wire.Int(c, &s.MinISR)
}

// InternalTopicSettingsOf returns a node's settings for every internal topic.
func InternalTopicSettingsOf(cfg *config.Node) (all []InternalTopicSettings) {
	for name, t := range cfg.InternalTopics() {
		all = append(all, InternalTopicSettings{name, int(t.Factor), t.MinISR})
	}
	return all
}

// placementOf returns the placement of a new topic's partitions.
func (d *decision) placementOf(want kmsg.CreateTopicsRequestTopic) metadata.Placement {
	unset := want.ReplicationFactor == -1 && len(want.ReplicaAssignment) == 0 || protocol.HasTag(want.UnknownTags, unsetFactorTag)
	switch {
	case !d.recordsPlacement(want.Topic):
		return metadata.UnknownPlacement
	case unset && want.ReplicationFactor < config.UsualInternalFactor:
		return metadata.GrowingPlacement
	}
	return metadata.FixedPlacement
}

func (d *decision) recordsPlacement(topic string) bool {
	return d.Format() >= metadata.Format2 && metadata.IsInternal(topic)
}

// setPlacement changes a partition's placement. It does nothing unless the topic is internal and the format records
// placements.
func (d *decision) setPlacement(c *partitionChange, placement metadata.Placement) {
	if c.Placement != placement && d.recordsPlacement(d.Topic(c.ID.Topic).Name) {
		c.Placement, c.bumpEpoch = placement, true
	}
}

// growInternalTopics adds replicas to the internal topics that were created while there were too few brokers.
func (d *decision) growInternalTopics() {
	if d.Format() < metadata.Format2 {
		return
	}
	topics := d.cfg.InternalTopics()
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		t := d.TopicNamed(name)
		if t == nil || len(indexesOf(t, mayGrow)) == 0 {
			continue
		}
		set, heard := d.settingsOf(name)
		if !heard {
			continue
		}
		d.respectEarlierChoice(t)
		d.addReplicas(d.Topic(t.ID), cmp.Or(set.Factor, config.UsualInternalFactor))
		d.finishGrowth(d.Topic(t.ID), topics[name].Strict && set.MinISR == 0)
	}
}

func mayGrow(p *metadata.Partition) bool {
	return p.Placement == metadata.GrowingPlacement || p.Placement == metadata.UnknownPlacement && p.Factor() < config.UsualInternalFactor
}

// settingsOf returns the lowest values that any node's settings give for a topic. It reports false until every live
// broker has sent a heartbeat, because the controller's own settings may not include the brokers'.
func (d *decision) settingsOf(topic string) (least InternalTopicSettings, heard bool) {
	all := InternalTopicSettingsOf(d.cfg)
	for _, b := range d.Brokers() {
		told := d.sessions[b.ID].internalTopics
		if b.Live() && told == nil {
			return least, false
		}
		all = append(all, told...)
	}
	leastSet := func(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	for _, s := range all {
		if s.Topic == topic {
			least.Factor, least.MinISR = leastSet(least.Factor, s.Factor), leastSet(least.MinISR, s.MinISR)
		}
	}
	return least, true
}

// respectEarlierChoice marks the partitions of unknown placement as fixed if an operator must have chosen their
// replicas. A topic that merely had too few brokers has all its partitions on the same brokers, and none is being
// reassigned.
func (d *decision) respectEarlierChoice(t *metadata.Topic) {
	unknown := indexesOf(t, func(p *metadata.Partition) bool { return p.Placement == metadata.UnknownPlacement })
	chosen := slices.ContainsFunc(unknown, func(index int32) bool {
		p, first := t.Partition(index), t.Partition(unknown[0])
		return p.Moving() || len(p.Replicas) != len(first.Replicas) || len(without(p.Replicas, first.Replicas...)) > 0
	})
	if chosen {
		d.fixPlacements(t, unknown)
	}
}

func (d *decision) fixPlacements(t *metadata.Topic, indexes []int32) {
	for _, index := range indexes {
		c := d.edit(t.Partition(index))
		d.setPlacement(c, metadata.FixedPlacement)
		d.commit(c)
	}
}

// addReplicas starts the moves that bring a topic's partitions closer to a factor. A move leaves the
// minimum ISR as it is until the new replicas are in sync, so no write fails for it.
func (d *decision) addReplicas(t *metadata.Topic, factor int) {
	var candidates []*candidate
	moved := 0
	for p := range t.Partitions() {
		if !mayGrow(p) || p.Leader == ids.NoNode {
			continue
		}
		// A move would wait for ever for a broker that has been unregistered.
		departed := filter(p.Adding, func(id ids.Node) bool { return d.Broker(id) == nil })
		target := without(p.Replicas, departed...)
		if len(departed) == 0 && (len(target) >= factor || len(target) >= len(d.Brokers())) {
			continue
		}
		if candidates == nil {
			candidates = candidatesFor(&d.Image, t)
		}
		target = extend(candidates, target, factor, func(c *candidate) bool { return c.CanWrite() && !mayHaveLeft(p, c) })
		if slices.Equal(target, p.Replicas) {
			continue
		}
		c := d.edit(p)
		d.setPlacement(c, metadata.GrowingPlacement)
		c.Replicas = preferLeastLeading(candidates, target)
		c.Adding = union(without(p.Adding, departed...), without(target, p.Replicas...))
		c.bumpLeaderEpoch = len(departed) > 0
		d.commit(c)
		moved++
	}
	if moved > 0 {
		d.info("topic %s: adding replicas to %d partitions, as it was created with fewer brokers", t.Name, moved)
	}
}

// mayHaveLeft reports whether an operator may have emptied a broker, in order to remove it, before placements
// were recorded. A partition that has one replica takes any broker all the same.
func mayHaveLeft(p *metadata.Partition, c *candidate) bool {
	return p.Placement == metadata.UnknownPlacement && p.Factor() > 1 && c.cluster.Replicas == 0
}

// finishGrowth marks a topic's placements as fixed once it has reached the usual replication factor. With fitMinISR
// it also raises min.insync.replicas to suit that factor, but only when every partition can meet it.
func (d *decision) finishGrowth(t *metadata.Topic, fitMinISR bool) {
	fitting, small := config.FittingMinISR(config.UsualInternalFactor), false
	for p := range t.Partitions() {
		short := p.Factor() < config.UsualInternalFactor
		if mayGrow(p) && (short || p.Moving()) || !short && len(p.ISR) < fitting {
			return
		}
		small = small || short
	}
	growing := indexesOf(t, mayGrow)
	d.fixPlacements(t, growing)
	if !fitMinISR || small || len(growing) == 0 || t.Overrides[metadata.MinISRKey] != strconv.Itoa(config.FittingMinISR(1)) {
		return
	}
	overrides := maps.Clone(t.Overrides)
	overrides[metadata.MinISRKey] = strconv.Itoa(fitting)
	d.reconfigure(&metadata.TopicSet{ID: t.ID, Name: t.Name, Overrides: overrides}, slices.Values([]*metadata.Topic{t}))
	d.info("topic %s has grown to %d replicas, and its %s to %d", t.Name, config.UsualInternalFactor, metadata.MinISRKey, fitting)
}
