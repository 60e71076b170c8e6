package kserve

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/fault"
)

// A Partition is where a partition's replicas are, as the controller has it at one moment.
type Partition struct {
	// Leader is the leader's id, or -1 if there is none.
	Leader int32
	// Replicas starts with the preferred leader. ISR is those that are in sync, in id order.
	Replicas, ISR []int32
}

// Partition describes a partition.
func (c *Cluster) Partition(topic string, partition int32) (Partition, error) {
	t := c.fleet.Metadata().TopicNamed(topic)
	if t == nil {
		return Partition{}, fmt.Errorf("kserve: there is no topic %q", topic)
	}
	p := t.Partition(partition)
	if p == nil {
		return Partition{}, fmt.Errorf("kserve: topic %s has no partition %d, but 0 to %d", topic, partition, t.Len()-1)
	}
	return Partition{int32(p.Leader), metadata.Int32s(p.Replicas), slices.Sorted(slices.Values(metadata.Int32s(p.ISR)))}, nil
}

// failoverPatience is far more than a controller takes to notice a node that was killed.
const failoverPatience = 5 * time.Second

// Leader returns the broker that leads a partition. If that broker has just been killed, it waits for
// the election. It fails if the partition has no leader.
func (c *Cluster) Leader(topic string, partition int32) (*Broker, error) {
	deadline := time.Now().Add(failoverPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		p, err := c.Partition(topic, partition)
		switch leader := c.Broker(p.Leader); {
		case err != nil:
			return nil, err
		case p.Leader < 0 || leader != nil && leader.isDown() && time.Now().After(deadline):
			return nil, fmt.Errorf("kserve: partition %d of %s has no leader: restart one of its replicas, %v",
				partition, topic, p.Replicas)
		case leader == nil:
			return nil, fmt.Errorf("kserve: partition %d of %s is led by broker %d, which runs in another process",
				partition, topic, p.Leader)
		case !leader.isDown():
			return leader, nil
		}
		time.Sleep(pause)
	}
}

func (b *Broker) isDown() bool {
	return slices.ContainsFunc(b.cluster.fleet.Faults(), func(f fault.Fault) bool {
		return (f.Kind == fault.Kill || f.Kind == fault.Stop) && *f.Broker == b.ID()
	})
}

// MoveLeader makes a replica that is in sync the leader of a partition, and its preferred one.
func (c *Cluster) MoveLeader(topic string, partition int32, to *Broker) error {
	return bounded(func(ctx context.Context) error {
		return c.fleet.MoveLeader(ctx, topic, partition, ids.Node(to.ID()))
	})
}
