package kserve

import (
	"context"
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/internal/fault"
	"github.com/kserve-broker/kserve/internal/node/fleet"
)

// A Broker is one node of a cluster, which may also be a node that is only a controller. There is
// one value for each node, so two can be compared with ==. Its faults last until they are healed.
type Broker struct {
	cluster *Cluster
	info    fleet.NodeInfo
}

// Brokers returns the brokers in id order.
func (c *Cluster) Brokers() []*Broker {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(b *Broker) bool { return b.Addr() == "" })
}

// Controllers returns the nodes that are only controllers, in id order. A lone broker has none.
func (c *Cluster) Controllers() []*Broker {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(b *Broker) bool { return b.Addr() != "" })
}

// Broker returns the node with that id, or nil.
func (c *Cluster) Broker(id int32) *Broker {
	if i := slices.IndexFunc(c.nodes, func(b *Broker) bool { return b.ID() == id }); i >= 0 {
		return c.nodes[i]
	}
	return nil
}

// ID returns the node's id.
func (b *Broker) ID() int32 { return int32(b.info.ID) }

// Addr returns the broker's address as HOST:PORT, or "" for a node that is only a controller.
func (b *Broker) Addr() string { return b.info.Addr }

// String names the node.
func (b *Broker) String() string { return fmt.Sprint("node ", b.ID()) }

// Stop stops the node cleanly. It first hands over the partitions that it leads.
func (b *Broker) Stop() error { return b.inject(fault.Stop) }

// Kill ends the node as kill -9 would: its connections break, and its port refuses new ones.
func (b *Broker) Kill() error { return b.inject(fault.Kill) }

// Pause freezes the node as SIGSTOP would: its connections stay open, and nothing moves on them.
func (b *Broker) Pause() error { return b.inject(fault.Pause) }

// CutFrom lets nothing pass between the node and the others given, or with none all other nodes.
// Clients still reach it.
func (b *Broker) CutFrom(others ...*Broker) error { return b.inject(fault.Cut, others...) }

// CutFromClients lets nothing pass between the broker and clients. The other nodes still reach it.
func (b *Broker) CutFromClients() error { return b.inject(fault.CutClients) }

// HoldBack keeps the broker from copying its leaders. It leaves the ISR of a partition once it has
// lacked a record for replica.lag.time.max.ms.
func (b *Broker) HoldBack() error { return b.inject(fault.Hold) }

// FillDisk leaves no room on the node's disk. Its writes fail, and other in-sync replicas take its partitions over.
func (b *Broker) FillDisk() error { return b.inject(fault.FillDisk) }

func (b *Broker) inject(kind fault.Kind, from ...*Broker) error {
	f := fault.Fault{Kind: kind, Broker: new(b.ID())}
	for _, other := range from {
		f.From = append(f.From, other.ID())
	}
	_, err := b.cluster.inject(f)
	return err
}

// Restart starts the node again, on its port and with its data. If it runs, it first stops cleanly.
func (b *Broker) Restart() error {
	return bounded(func(ctx context.Context) error { return b.cluster.fleet.Restart(ctx, b.info.ID) })
}

// Heal ends the faults that were put on this node. If it was stopped or killed, it starts again.
func (b *Broker) Heal() error {
	for _, f := range b.cluster.Faults() {
		if f.Broker != b {
			continue
		}
		if err := b.cluster.Heal(f); err != nil {
			return err
		}
	}
	return nil
}
