package metadata

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/config"
)

// Draft is an image being changed. It reads as the image that the records so far lead to, and
// leaves the image that it started from untouched. A topic that is read from a draft may show the
// changes that the draft makes to its partitions later.
type Draft struct {
	Image
	changes  *Changes
	owner    *draftID
	ownsLoad bool
}

// Edit starts a draft of the next image.
func (im *Image) Edit() *Draft {
	return &Draft{Image: *im, changes: &Changes{All: true}, owner: new(draftID)}
}

// Apply applies a record, which the draft keeps. It fails only for a record that names something
// absent or that the cluster's format does not have, which no controller writes.
func (d *Draft) Apply(r Record) error {
	if needed := r.kind().format(); needed > d.Format() {
		return fmt.Errorf("a record of kind %d needs format %d, but the cluster has format %d", r.kind(), needed, d.Format())
	}
	return r.apply(d)
}

func (r *Counters) apply(d *Draft) error {
	if r.StaticMinISR != d.Counters.StaticMinISR {
		d.changes.all()
	}
	d.Counters = *r
	return nil
}

func (b *Broker) apply(d *Draft) error {
	d.brokers = slices.Clone(d.brokers)
	if i, found := d.findBroker(b.ID); found {
		d.brokers[i] = b
	} else {
		d.brokers = slices.Insert(d.brokers, i, b)
	}
	d.changes.Brokers = true
	return nil
}

func (r *BrokerRemoved) apply(d *Draft) error {
	i, found := d.findBroker(r.ID)
	if !found {
		return fmt.Errorf("removal of the unknown broker %d", r.ID)
	}
	d.brokers = slices.Concat(d.brokers[:i], d.brokers[i+1:])
	d.changes.Brokers = true
	return nil
}

func (r *BrokerOverrides) apply(d *Draft) error {
	overrides := map[ids.Node]config.Overrides{}
	maps.Copy(overrides, d.overrides)
	overrides[r.Broker] = r.Overrides
	if len(r.Overrides) == 0 {
		delete(overrides, r.Broker)
	}
	d.overrides, d.minISR = overrides, minISROf(overrides[ids.NoNode])
	d.changes.all()
	return nil
}

// apply notes no change: a coordinator reads a group's settings whenever it needs them.
func (r *GroupOverrides) apply(d *Draft) error {
	if len(r.Overrides) == 0 {
		d.groups = d.groups.Delete(r.Group)
	} else {
		d.groups = d.groups.Set(r.Group, r.Overrides)
	}
	return nil
}

func (r *TopicSet) apply(d *Draft) error {
	t := &Topic{ID: r.ID, Name: r.Name, Overrides: r.Overrides, minISR: minISROf(r.Overrides)}
	if old := d.Topic(r.ID); old != nil {
		t.partitions = old.partitions
		if t.Tiered() {
			t.tiers = old.tiers
		} else {
			d.dropTiers(old)
		}
	} else {
		d.names = d.names.Set(r.Name, r.ID)
	}
	d.topics = d.topics.Set(r.ID, t)
	d.changes.topic(r.ID)
	return nil
}

func (r *TopicRemoved) apply(d *Draft) error {
	t := d.Topic(r.ID)
	if t == nil {
		return fmt.Errorf("removal of the unknown topic %s", r.ID)
	}
	for p := range t.Partitions() {
		d.count(p, -1)
	}
	d.dropTiers(t)
	d.topics, d.names = d.topics.Delete(t.ID), d.names.Delete(t.Name)
	d.changes.topic(r.ID)
	return nil
}

func (p *Partition) apply(d *Draft) error {
	old := d.Topic(p.ID.Topic)
	if old == nil || p.ID.Index < 0 || p.ID.Index > old.Len() {
		return fmt.Errorf("partition %d of topic %s has no place in the image", p.ID.Index, p.ID.Topic)
	}
	if before := old.Partition(p.ID.Index); before != nil {
		d.count(before, -1)
	}
	d.own(old).partitions.set(p, d.owner)
	d.count(p, +1)
	d.changes.partition(p.ID)
	return nil
}

// count adds a partition to the totals, or with n = -1 takes it away.
func (d *Draft) count(p *Partition, n int) {
	if !d.ownsLoad {
		load := map[ids.Node]Load{}
		maps.Copy(load, d.load)
		d.load, d.ownsLoad = load, true
	}
	d.partitions += n
	for _, id := range p.Replicas {
		load := d.load[id]
		load.Replicas += n
		if id == p.Leader {
			load.Leads += n
		}
		d.load[id] = load
	}
}

// minISROf reads a value that the controller has validated. It returns 0 if there is none.
func minISROf(overrides config.Overrides) int {
	n, _ := strconv.Atoi(strings.TrimSpace(overrides[MinISRKey]))
	return n
}
