package rig

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Controller waits until the first broker, which must be running, knows who leads the metadata
// quorum.
func (c *Cluster) Controller(ctx context.Context) (*Node, error) {
	var id int32
	err := Await(ctx, func() error {
		conn, err := c.Dial(ctx, c.Addrs()[0])
		if err != nil {
			return err
		}
		defer conn.Close()
		id, err = conn.Controller(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.Node(id), nil
}

// AwaitInSync waits until the cluster is ready, and every broker says that all replicas of the
// topic are in sync.
func (c *Cluster) AwaitInSync(ctx context.Context, topic string) error {
	if err := c.AwaitReady(ctx); err != nil {
		return err
	}
	return Await(ctx, func() error {
		for _, addr := range c.Addrs() {
			if err := c.seesInSync(ctx, addr, topic); err != nil {
				return fmt.Errorf("topic %s, according to %s: %w", topic, addr, err)
			}
		}
		return nil
	})
}

func (c *Cluster) seesInSync(ctx context.Context, addr, topic string) error {
	conn, err := c.Dial(ctx, addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	resp, err := conn.Metadata(ctx, topic)
	if err != nil {
		return err
	}
	for _, t := range resp.Topics {
		if err := kerr.ErrorForCode(t.ErrorCode); err != nil {
			return err
		}
		for _, p := range t.Partitions {
			if p.Leader < 0 || len(p.ISR) != len(p.Replicas) {
				return fmt.Errorf("partition %d has leader %d, and the ISR %v of %v", p.Partition, p.Leader, p.ISR, p.Replicas)
			}
		}
	}
	return nil
}
